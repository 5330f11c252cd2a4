"""The checks of a class model."""

from typing import TYPE_CHECKING

import numpy as np

from latentia import _core
from latentia.diagnosis import checks
from latentia.diagnosis.influence import of_rows, require_room
from latentia.errors import quoted
from latentia.results.findings import Finding, Influence, Skipped
from latentia.results.mixture.groups import PerGroup

if TYPE_CHECKING:
    from latentia.results.mixture.fit import MixtureFit

LEAST_ENTROPY = 0.6
LEAST_RESIDUAL = 3.84
#: The chance of a false alarm of local dependence, over all pairs.
FALSE_ALARM = 0.005


def findings(fit: "MixtureFit") -> list[Finding | Skipped]:
    found = checks.attempt(fit, "sparse cells", lambda: _sparse_cells(fit))
    if fit.converged and fit.entropy < LEAST_ENTROPY:
        found.append(
            Finding(
                "overlapping classes",
                f"The entropy is {fit.entropy:.2f}, so many observations could belong to more than one "
                "class.",
                "Do not treat the likeliest class as known: use three_step() or membership=, or fit fewer "
                "classes.",
            )
        )
    if fit.converged and len(fit.measurement.item_columns()) > 1 and fit.n_classes > 1:
        found += checks.attempt(fit, "local dependence", lambda: _dependence(fit))
    return found


def influence(fit: "MixtureFit") -> Influence | str:
    if not fit.is_identified:
        return "the model is not identified"
    layout, table = fit.layout, fit.table
    # A probability near a bound always rests on a few rows.
    left_out = table.held | table.diverging | np.array([row.free is None for row in fit.parameters])
    left_out[layout.within] |= fit.measurement.shares()
    rows = np.flatnonzero(~left_out).tolist()
    require_room(len(fit.responses.covariates), len(rows))
    if fit.found["uncertainty"] is None:
        return "the fit has no information matrix"
    slopes = np.asfortranarray(layout.changes(fit.found, np.eye(layout.n_core))[rows].T)
    changes = _core.mixture_influence(
        fit.spec, fit.responses, fit.design, fit.core_params, slopes, fit.runtime
    )
    if changes is None:
        return "the information matrix has no inverse"
    bounds = fit.responses.bounds
    return (
        of_rows(fit, changes, rows) if bounds is None else of_rows(fit, changes, rows, bounds[:-1], "subject")
    )


def _sparse_cells(fit: "MixtureFit") -> list[Finding]:
    measurement = fit.measurement.inner if isinstance(fit.measurement, PerGroup) else fit.measurement
    counts = {}
    for item, (column, levels) in measurement.answer_columns().items():
        weights = None if fit.design.frequency is None else fit.responses.per_row(fit.design.frequency)
        # The code of a missing answer is past every level.
        counts[item] = dict(
            zip(levels, np.bincount(fit.responses.codes[:, column], weights, len(levels)), strict=False)
        )
    return checks.sparse(counts)


def _dependence(fit: "MixtureFit") -> list[Finding]:
    table = fit.bivariate_residuals()
    # Beside probabilities of 0 or 1 the score can be large where the pair's table is fitted well.
    table = table[(table["pvalue"] < FALSE_ALARM / max(len(table), 1)) & ~(table["bvr"] < LEAST_RESIDUAL)]
    if table.empty:
        return []
    pair = [str(table[side].iloc[0]) for side in ("lhs", "rhs")]
    others = f" So are {len(table) - 1} other pairs: see bivariate_residuals()." * (len(table) > 1)
    is_simple = not fit.measurement.joined() and not (fit.call and fit.call.given("direct"))
    is_joinable = is_simple and set(pair) <= set(fit.measurement.answer_columns())
    return [
        Finding(
            "local dependence",
            f"{quoted(pair[0])} and {quoted(pair[1])} are associated within the classes (score test "
            f"{table['score'].iloc[0]:.1f} on {table['df'].iloc[0]} df).{others}",
            "Add a class, let the pair depend on each other, or leave out one of the two.",
            names=pair,
            options={"dependent": [pair]} if is_joinable else {},
        )
    ]
