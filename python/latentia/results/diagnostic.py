"""The accuracy of diagnostic tests without a gold standard, from a two-class fit."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Floats
from latentia.errors import ModelError, listing, quoted, suggestion
from latentia.results.class_names import class_position
from latentia.results.fit import flat_frame
from latentia.results.intervals import Draws, wald_columns
from latentia.results.mixture.groups import PerGroup

if TYPE_CHECKING:
    from latentia.results.mixture import MixtureFit

_MEASURES = ["sensitivity", "specificity", "ppv", "npv"]


def diagnostic_accuracy(
    fit: "MixtureFit",
    *,
    positive: object = None,
    diseased: int | str | None = None,
    level: float = 0.95,
    **unknown: object,
) -> pd.DataFrame:
    """Prevalence, and each test's sensitivity, specificity and predictive values, from two classes.

    Parameters
    ----------
    positive : value, list or dict
        The result, or results, that count as positive: for all tests, or by test.
    diseased : int or str, optional
        The class that has the condition, by number or name. By default the one in which every test is
        positive more often; if the tests disagree, it must be given.
    level : float, default 0.95
        The coverage of the intervals: percentile after a bootstrap, else from the logit scale.

    Returns
    -------
    DataFrame
        One row per group, test and measure. It names the positive results and the diseased class.
    """
    options.refuse_unknown("diagnostic_accuracy", unknown, diagnostic_accuracy.__annotations__)
    level = options.proportion("level", level)
    _check(fit)
    groups: list[int | None] = [*range(len(fit.group_labels))] or [None]
    chosen = _positive(positive, _results(fit, groups[0]))
    sums = [_sums(fit, chosen, group) for group in groups]
    if diseased is None:
        ill = _diseased(np.hstack([part[:, 1:] @ fit.est for part in sums]), list(chosen) * len(groups))
    else:
        ill = class_position(fit.class_names, "diseased", diseased)
    names = [("", "prevalence", "")]
    names += [(test, measure, ", ".join(levels)) for test, levels in chosen.items() for measure in _MEASURES]
    columns = dict(zip(["test", "measure", "positive"], map(list, zip(*names, strict=True)), strict=True))
    tables = []
    for group, part in zip(groups, sums, strict=True):
        label = {} if group is None else {"group": [fit.group_labels[group]] * len(names)}
        found = _inference(fit, np.vstack([part[ill], part[1 - ill, 1:]]), level)
        tables.append(flat_frame({**label, **columns, "diseased_class": ill + 1, **found}))
    return pd.concat(tables, ignore_index=True)


def _check(fit: "MixtureFit") -> None:
    if fit.n_classes != 2:
        raise ModelError(f"diagnostic_accuracy() needs two classes, and this fit has {fit.n_classes}.")
    if not (fit.converged and fit.is_identified):
        raise ModelError(
            "diagnostic_accuracy() needs a fit that converged and is identified. That takes three tests, or "
            "two tests in groups that differ in prevalence."
        )
    if isinstance(fit.measurement, PerGroup):
        raise ModelError(
            "diagnostic_accuracy() needs tests that are alike in all groups: measurement='equal'."
        )


def _results(fit: "MixtureFit", group: int | None) -> dict[str, dict[str, list[int]]]:
    """For each categorical item and level, the row of its probability in each class."""
    results: dict[str, dict[str, list[int]]] = {}
    is_share = np.zeros(len(fit.est), dtype=bool)
    is_share[fit.layout.within] = fit.measurement.shares()
    for position, row in enumerate(fit.parameters):
        if row.op == "|" and is_share[position] and row.group in (None, group):
            results.setdefault(row.lhs, {}).setdefault(row.rhs, []).append(position)
    if not results:
        raise ModelError("diagnostic_accuracy() needs categorical tests, fitted by lca().")
    return results


def _sums(fit: "MixtureFit", chosen: dict[str, list[str]], group: int | None) -> Floats:
    """For each class, the table's rows that add up to its size and to each test's share of positives."""
    sums, results = np.zeros((2, 1 + len(chosen), len(fit.est))), _results(fit, group)
    sizes = [
        j
        for j, row in enumerate(fit.parameters)
        if (row.lhs, row.op, row.group) == ("class_size", ":=", group)
    ]
    sums[[0, 1], 0, sizes] = 1
    for j, (test, levels) in enumerate(chosen.items(), 1):
        for result in levels:
            sums[[0, 1], j, results[test][result]] = 1
    return sums


def _positive(positive: object, results: dict[str, dict[str, list[int]]]) -> dict[str, list[str]]:
    if positive is None or (isinstance(positive, Mapping) and not positive):
        test, levels = next(iter(results.items()))
        raise ModelError(
            f"say which result is positive, as positive=<value> or a dict by test. {quoted(test)} has the "
            f"results {listing(levels)}."
        )
    chosen = {}
    for key, values in (
        positive.items() if isinstance(positive, Mapping) else dict.fromkeys(results, positive).items()
    ):
        if (test := str(key)) not in results:
            raise ModelError(
                f"positive names {quoted(test)}, which is not a test.{suggestion(test, results)}"
            )
        chosen[test] = list(dict.fromkeys(_level(value, results[test]) for value in options.several(values)))
        if not set() < set(chosen[test]) < set(results[test]):
            raise ModelError(
                f"positive={quoted(values)} must be some, but not all, of the results of {quoted(test)}: "
                f"{listing(results[test])}."
            )
    return chosen


def _level(value: Any, levels: Mapping[str, object]) -> str:
    """As the table writes it. 1, 1.0 and True are one value."""
    spellings = [value]
    if isinstance(value, int) or (
        isinstance(value, float | np.number | np.bool_) and float(value).is_integer()
    ):
        spellings += [int(value), *([bool(value)] if value in (0, 1) else [])]
    return next((text for text in map(str, spellings) if text in levels), str(value))


def _diseased(positives: Floats, tests: list[str]) -> int:
    """The class, from 0."""
    in_second = positives[1] > positives[0]
    if in_second.all() or (positives[0] > positives[1]).all():
        return int(in_second[0])
    sides = [[test for test, side in zip(tests, in_second, strict=True) if side == k] for k in (0, 1)]
    raise ModelError(
        f"the tests disagree on which class is diseased: positive results of {listing(sides[0])} point to "
        f"class 1, and those of {listing(sides[1])} to class 2. Check positive, or pass diseased=1 or 2."
    )


def _measures(basics: Any) -> Any:
    """From the prevalence and each test's rates of true and then of false positives, as rows."""
    prevalence, (true, false) = basics[:1], np.split(basics[1:], 2)
    hits, alarms = prevalence * true, (1 - prevalence) * false
    misses, clears = prevalence * (1 - true), (1 - prevalence) * (1 - false)
    with np.errstate(invalid="ignore"):
        by_test = np.stack([true, 1 - false, hits / (hits + alarms), clears / (clears + misses)], axis=1)
    return np.concatenate([prevalence, by_test.reshape(-1, *basics.shape[1:])])


def _inference(fit: "MixtureFit", basis: Floats, level: float) -> dict[str, Floats]:
    """A measure of 0 or 1 is on its bound, and has no interval."""
    basics = (basis @ fit.est).clip(0, 1)
    est = _measures(basics)
    known = np.where(est * (1 - est) > 1e-12, 1.0, np.nan)
    if fit.draws is not None:
        draws = Draws(_measures((basis @ fit.draws.values).clip(0, 1)))
        columns = draws.columns(est, known * draws.standard_errors(), level)
        return {"est": est, "se": columns["se"]} | {
            end: columns[end].clip(0, 1) for end in ("ci_lower", "ci_upper")
        }
    se = np.full(len(est), np.nan)
    if fit.core_covariance is not None:
        # A complex step gives the derivatives of a rational function exactly.
        slopes = _measures(basics[:, None] + 1e-30j * np.eye(len(basics))).imag @ basis * 1e30
        variances = np.einsum(
            "ij,ij->i", slopes @ fit.layout.covariance(fit.found, fit.core_covariance), slopes
        )
        se = known * np.sqrt(np.maximum(variances, 0))
    inside = known * est
    logits = wald_columns(np.log(inside / (1 - inside)), se / (inside * (1 - inside)), level)
    return {"est": est, "se": se} | {
        end: 0.5 + 0.5 * np.tanh(logits[end] / 2) for end in ("ci_lower", "ci_upper")
    }
