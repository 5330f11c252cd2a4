"""Latent class analysis."""

import json
from typing import Any

from latentia import _core, options
from latentia.data.design import Design, DesignColumns
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes, NaValues
from latentia.data.predictors import Predictors
from latentia.data.responses import read_responses
from latentia.data.rows import Rows
from latentia.errors import DataError, ModelError, listing
from latentia.results.fit import announce
from latentia.results.mixture import MixtureFit
from latentia.results.mixture_table import Layout
from latentia.syntax.formula import parse_formula

MAX_CLASSES = 100
MAX_STARTS = 1_000_000
MAX_PARAMETERS = 1_000_000
MAX_COEFFICIENTS = 1_000
#: Draws × parameters.
MAX_DRAWN_VALUES = 20_000_000


def lca(
    data: Any,
    n_classes: int,
    *,
    items: options.Names | None = None,
    membership: str | None = None,
    n_starts: int | None = None,
    max_iter: int = 5000,
    seed: int = 0,
    na_values: NaValues = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    information: str = "observed",
    se: str | None = None,
    bootstrap: int | None = None,
    sampling_weights: str | None = None,
    frequency: str | None = None,
    cluster: str | None = None,
    strata: str | None = None,
    **unknown: object,
) -> MixtureFit:
    """Fit a latent class model to categorical items.

    Parameters
    ----------
    data : DataFrame
        One row per respondent, from pandas or polars. Missing answers are taken to be missing at random.
    n_classes : int
        The number of classes.
    items : list of str, optional
        The columns to model; by default all that have no other role. Their values are only labels.
    membership : str, optional
        Covariates of class membership, as the right-hand side of an R formula: ``"age * sex"``.
    n_starts : int, optional
        The exact number of random starts. By default 50, and up to 1,000 if they disagree.
    max_iter : int, default 5000
        The most iterations of one start, EM and Newton steps together.
    seed : int, default 0
        The seed of the starts and of the bootstrap.
    na_values : list or dict, optional
        The codes of missing values, for all columns or by column.
    n_jobs : int, optional
        The number of threads; by default one per core. It never changes the result.
    progress : bool, optional
        Whether to show a progress bar; by default once a fit has taken 2 s.
    information : {"observed", "first_order"}
        The information matrix behind ``se="standard"``. poLCA uses ``"first_order"``.
    se : {"standard", "robust", "bootstrap", "none"}, optional
        By default ``"robust"``, the sandwich, with sampling weights, clusters or strata.
    bootstrap : int, default 1000
        The number of draws for ``se="bootstrap"``.
    sampling_weights, frequency, cluster, strata : str, optional
        The columns that describe the sampling design.

    Returns
    -------
    MixtureFit
        The fit, with classes in order from largest to smallest.

    Examples
    --------
    >>> fit = lca(datasets.carcinoma(), 3)
    >>> fit.class_sizes.round(2).tolist()
    [0.44, 0.37, 0.18]
    """
    options.refuse_unknown("lca", unknown, lca.__annotations__)
    n_classes = options.whole("n_classes", n_classes, 1, MAX_CLASSES)
    n_starts = None if n_starts is None else options.whole("n_starts", n_starts, 1, MAX_STARTS)
    starts = {
        "n_starts": n_starts,
        "max_iter": options.whole("max_iter", max_iter, 1, 10**9),
        "seed": options.seed(seed),
    }
    runtime = options.Runtime.of(n_jobs)

    frame = Frame(data)
    rows, codes = Rows(frame.index), MissingCodes(na_values, frame)
    survey = DesignColumns(
        frame,
        rows,
        codes,
        sampling_weights=sampling_weights,
        frequency=frequency,
        cluster=cluster,
        strata=strata,
    )
    predictors = _membership(membership, n_classes, frame, codes)
    names = _items(items, frame, [*survey.names.values(), *(predictors.columns if predictors else [])])
    responses, coding, warnings = read_responses(frame, rows, codes, names, predictors)
    design, layout = survey.design(), Layout(coding, n_classes)
    _check_size(layout, design.n_obs(rows.n_used), se)
    errors = _standard_errors(se, information, design)
    n_draws = _count_draws(bootstrap, errors, layout)

    spec = {
        "n_classes": n_classes,
        "levels": [len(levels) for levels in coding.levels],
        "order": sorted(range(len(names)), key=names.__getitem__),
        "starts": starts,
        "variance": errors if errors in ("first_order", "sandwich") else "observed",
    }
    text = json.dumps(spec)
    with runtime.tracked(progress, n_starts, "start") as tracked:
        found = _core.fit_lca(text, responses, design, tracked)
    found["draws"] = None
    if n_draws and found["converged"]:
        with runtime.tracked(progress, n_draws, "draw") as tracked:
            found["draws"] = _core.resample_lca(text, responses, design, found["params"], n_draws, tracked)
    fit = MixtureFit.of(found, text, layout, responses, rows, design, errors, runtime)
    fit.warnings[:0] = warnings
    announce(fit)
    return fit


def _membership(text: str | None, n_classes: int, frame: Frame, codes: MissingCodes) -> Predictors | None:
    if text is None:
        return None
    formula = parse_formula(text, "membership")
    if not formula.intercept:
        raise ModelError("membership needs its intercept, which sets the class sizes. Remove the 0 or -1.")
    return Predictors.of(formula, frame, codes)


def _items(items: options.Names | None, frame: Frame, taken: list[str]) -> list[str]:
    names = (
        [name for name in frame.names if name not in taken]
        if items is None
        else options.names("items", items)
    )
    if both := [name for name in names if name in taken]:
        raise ModelError(f"{listing(both)} cannot be an item and also a covariate or part of the design.")
    if not names:
        raise ModelError("there are no items to fit.")
    return names


def _check_size(layout: Layout, n_obs: int, se: str | None) -> None:
    if layout.n_classes > n_obs:
        raise DataError(f"{layout.n_classes} classes cannot be fitted to {n_obs} observations.")
    for count, most, what in [
        (layout.n_logits, MAX_COEFFICIENTS, "membership coefficients"),
        (layout.n_free, MAX_PARAMETERS, "parameters"),
    ]:
        if count > most:
            raise ModelError(f"the model has {count:,} {what}; the limit is {most:,}.")
    if layout.n_free > _core.MOST_FOR_NEWTON and str(se).lower() in ("standard", "robust", "bootstrap"):
        raise ModelError(
            f"se={se!r} is limited to {_core.MOST_FOR_NEWTON:,} parameters, and the model has "
            f"{layout.n_free:,}."
        )


def _standard_errors(se: str | None, information: str, design: Design) -> str:
    """One of "observed", "first_order", "sandwich", "bootstrap" and "none"."""
    information = options.choice("information", information, ["observed", "first_order"])
    default = "robust" if design.is_complex else "standard"
    aliases = {"robust_huber_white": "robust", "sandwich": "robust"}
    kind = (
        default
        if se is None
        else options.choice("se", se, ["standard", "robust", "bootstrap", "none"], aliases)
    )
    if kind == "standard" and design.is_complex:
        raise ModelError("se='standard' is wrong with sampling weights, clusters or strata. Use se='robust'.")
    if kind != "standard" and information != "observed":
        raise ModelError(f"information={information!r} applies to se='standard' only, not to se={kind!r}.")
    return {"standard": information, "robust": "sandwich"}.get(kind, kind)


def _count_draws(bootstrap: int | None, errors: str, layout: Layout) -> int:
    if errors == "bootstrap":
        most = MAX_DRAWN_VALUES // layout.probabilities.stop
        return options.whole("bootstrap", 1000 if bootstrap is None else bootstrap, 2, most)
    if bootstrap is not None:
        raise ModelError("bootstrap gives the number of draws. Ask for them with se='bootstrap'.")
    return 0
