"""Choosing the number of classes: every class model in several sizes, with tests between them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from latentia import _core, options
from latentia.data.responses import Responses
from latentia.errors import LatentiaError, ModelError
from latentia.models.classes import MAX_CLASSES, CommonOptions, Reader, fit_classes
from latentia.results.comparison import Candidate, Column, Comparison
from latentia.results.mixture import MixtureFit, choice
from latentia.workers import check_executor, spread

DRAWS = 100
MAX_DRAWS = 1_000_000
#: The most starts of the larger model in one draw, unless `n_starts` says otherwise.
STARTS_PER_DRAW = 50
#: Frequency weights are written out as rows for the bootstrap test, up to this many values.
MAX_EXPANDED = 200_000_000
#: A larger model whose log-likelihood is lower by more than this has missed its maximum.
SAME_LOGLIK = 1e-3

Rows = dict[tuple[int, str | None], Candidate[MixtureFit]]


@dataclass
class Pair:
    """Fits with K − 1 and K classes, and the measures of the latter's row."""

    smaller: MixtureFit
    larger: MixtureFit
    measures: dict[str, float]
    n_starts: int

    @property
    def ratio(self) -> float:
        return max(2 * ((self.larger.loglik or 0) - (self.smaller.loglik or 0)), 0.0)


def is_list(value: object) -> bool:
    """Whether an option asks for a comparison."""
    return (
        isinstance(value, Iterable)
        and not isinstance(value, str | bytes | Mapping)
        and getattr(value, "ndim", 1) > 0
    )


def fit_or_compare(
    data: Any, n_classes: object, read: Reader | Mapping[str, Reader], common: CommonOptions
) -> MixtureFit | Comparison[MixtureFit]:
    """One fit, or a comparison if `n_classes` is a list or there is a reader for each `covariance`."""
    has_tasks = (
        common.get("n_starts") != 1 or is_list(n_classes) or str(common.get("se")).lower() == "bootstrap"
    )
    check_executor(
        common.get("executor"), has_tasks, "this fit has one start and no bootstrap. Leave it out."
    )
    if not is_list(n_classes) and not isinstance(read, Mapping):
        return fit_classes(data, options.whole("n_classes", n_classes, 1, MAX_CLASSES), read, common)
    readers: dict[Any, Reader] = dict(read) if isinstance(read, Mapping) else {None: read}
    sizes = check_sizes(n_classes)
    n_draws = _count_draws(common, is_list(n_classes), len(readers))
    each = common.copy()
    if str(common.get("se")).lower() != "bootstrap":
        each["bootstrap"] = None
    rows = _fit_all(data, sizes, readers, each)
    pairs = []
    if is_list(n_classes):
        # Each test is against one class fewer, even if that model is not in the list.
        hidden = [size - 1 for size in sizes if size > 1 and size - 1 not in sizes]
        quick: CommonOptions = {**each, "se": "none", "bootstrap": None, "information": "observed"}
        pairs = _pairs(
            rows, rows | _fit_all(data, hidden, readers, quick, required=False), common.get("n_starts")
        )
    notes = _bootstrap(pairs, n_draws, common)
    for pair in pairs:
        _vuong(pair)
    varying = [is_list(n_classes), isinstance(read, Mapping)]
    keys = [Column("n_classes", "Classes"), Column("covariance", "Covariance")]
    candidates = {key if all(varying) else key[varying.index(True)]: row for key, row in rows.items()}
    return choice.comparison(
        [key for key, varies in zip(keys, varying, strict=True) if varies], candidates, notes
    )


def check_sizes(n_classes: Any, option: str = "n_classes") -> list[int]:
    given = list(islice(n_classes, MAX_CLASSES + 1)) if is_list(n_classes) else [n_classes]
    sizes = sorted(options.whole(option, size, 1, MAX_CLASSES) for size in given)
    if not sizes or len(set(sizes)) < len(sizes):
        raise ModelError(f"{option} must list different numbers of classes, not {sizes}.")
    return sizes


def _count_draws(common: CommonOptions, has_tests: bool, n_variants: int) -> int:
    if (given := common.get("bootstrap")) is None:
        return DRAWS if n_variants == 1 else 0
    if not has_tests and given and str(common.get("se")).lower() != "bootstrap":
        raise ModelError(
            "bootstrap gives the draws of the test between numbers of classes. Make n_classes a list."
        )
    return options.whole("bootstrap", given, 0, MAX_DRAWS)


def _fit_all(
    data: Any, sizes: list[int], readers: dict[Any, Reader], common: CommonOptions, required: bool = True
) -> Rows:
    """An error that every row has is one of the call, so it is raised."""
    rows: Rows = {}
    errors = []
    for size in sizes:
        for variant, read in readers.items():
            try:
                rows[size, variant] = choice.candidate(fit_classes(data, size, read, common))
            except LatentiaError as error:
                errors.append(error)
                rows[size, variant] = Candidate(None, problem="cannot be fitted", error=str(error))
    if required and len(errors) == len(rows):
        raise errors[0]
    return rows


def _pairs(rows: Rows, known: Rows, n_starts: int | None) -> list[Pair]:
    pairs = []
    for (size, variant), row in rows.items():
        below = known.get((size - 1, variant))
        if row.fit is None or row.problem or below is None or below.fit is None:
            continue
        if row.measures["logl"] < below.measures["logl"] - SAME_LOGLIK:
            row.problem = "worse than fewer classes"
        elif not below.problem:
            pairs.append(Pair(below.fit, row.fit, row.measures, int(n_starts or STARTS_PER_DRAW)))
            row.measures |= {"lr": pairs[-1].ratio, "lr_npar": row.fit.n_params - below.fit.n_params}
    return pairs


def _vuong(pair: Pair) -> None:
    fit = pair.larger
    # The test rests on the variance of the units' scores, which a few long series do not give.
    n_units = fit.design.n_obs(len(fit.responses.covariates))
    if fit.n_params <= min(_core.MOST_FOR_NEWTON, n_units - 1) and (
        test := _core.vuong_test(pair, fit.responses, fit.design, fit.runtime)
    ):
        (pvalue, weights), (original, _) = test
        pair.measures |= {
            "vlmr_pvalue": pvalue,
            "vuong_pvalue": original,
            "vlmr_mean": weights.sum(),
            "vlmr_sd": math.sqrt(2 * (weights**2).sum()),
        }


def _bootstrap(pairs: list[Pair], n_draws: int, common: CommonOptions) -> list[str]:
    """Add the bootstrap test to each pair's row. Returns the note on why there is none."""
    if not pairs:
        return []
    fit, is_asked = pairs[0].larger, common.get("bootstrap") is not None
    if not n_draws:
        return (
            []
            if is_asked
            else [f"With several structures, the bootstrap test runs only on request: bootstrap={DRAWS}."]
        )
    if obstacle := _obstacle(fit):
        if is_asked and fit.standard_errors != "bootstrap":
            raise ModelError(f"there can be no bootstrap test: {obstacle}. Leave bootstrap out.")
        return [f"There is no bootstrap test: {obstacle}."]
    tests = [(pair, _expanded(pair.larger)) for pair in pairs]
    with fit.runtime.tracked(common.get("progress"), n_draws * len(pairs), "draw") as tracked:
        found = spread(common.get("executor"), _core.bootstrap_ratios)(tests, n_draws, tracked)
    for pair, ratios in zip(pairs, found, strict=True):
        n_valid, n_above = np.isfinite(ratios).sum(), (ratios >= pair.ratio - SAME_LOGLIK).sum()
        pvalue = (1 + n_above) / (1 + n_valid) if n_valid else math.nan
        pair.measures |= {"blrt_pvalue": pvalue, "blrt_draws": n_valid, "blrt_failed": n_draws - n_valid}
    return []


def _obstacle(fit: MixtureFit) -> str:
    if fit.design.is_complex:
        return "its draws are simple random samples, unlike data with weights, clusters or strata"
    width = fit.responses.codes.shape[1] + fit.responses.values.shape[1]
    if fit.design.frequency is not None and fit.n_obs * width > MAX_EXPANDED:
        return f"the frequencies stand for more than {MAX_EXPANDED:,} values, too many to draw"
    return ""


def _expanded(fit: MixtureFit) -> Responses:
    """The fit's data with each unit as often as its frequency, since each copy is drawn anew."""
    responses, frequency = fit.responses, fit.design.frequency
    if frequency is None:
        return responses
    units = np.repeat(np.arange(len(frequency)), frequency.astype(np.intp))
    groups = None if responses.groups is None else responses.groups[units]
    return replace(responses.take(units)[0], groups=groups, n_groups=responses.n_groups)
