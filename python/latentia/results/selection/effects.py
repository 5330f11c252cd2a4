"""Average marginal effects, with standard errors by the delta method."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia.arrays import Flags, Floats, product
from latentia.data.frame import Frame
from latentia.data.numeric import read_numeric
from latentia.data.pair import changed
from latentia.data.rows import Rows
from latentia.errors import DataError
from latentia.results.fit import flat_frame
from latentia.results.intervals import wald_columns

if TYPE_CHECKING:
    from latentia.results.selection.fit import SelectionFit

#: Of a covariate's range, on each side.
_STEP = 1e-6


def average_effects(fit: "SelectionFit", data: Any, level: float) -> pd.DataFrame:
    frame, weights = _averaged(fit, data)
    sides, changes = [], []
    for label, name, low, high, span in _contrasts(fit, frame):
        lower, upper = (
            _totals(fit, changed(frame, fit.pair.covariates, name, at), weights) for at in (low, high)
        )
        for prediction in lower:
            if name in fit.pair.first.predictors.columns or prediction != "probability":
                sides.append((prediction, label))
                changes.append((upper[prediction] - lower[prediction]) / span)
    table = np.reshape(changes, (-1, len(fit.core_params) + 1))
    se = np.full(len(table), np.nan)
    if fit.core_covariance is not None and not fit.deficiency:
        se = np.sqrt(np.abs((product(table[:, 1:], fit.core_covariance) * table[:, 1:]).sum(axis=1)))
    names = {"lhs": [lhs for lhs, _ in sides], "op": ["~"] * len(sides), "rhs": [rhs for _, rhs in sides]}
    effects = flat_frame(names | wald_columns(table[:, 0], se, level))
    order = np.argsort(pd.factorize(effects["lhs"])[0], kind="stable")
    return effects.take(order[np.any(table, axis=1)[order]]).reset_index(drop=True)


def _averaged(fit: "SelectionFit", data: Any) -> tuple[Frame, Floats]:
    """The covariates of the rows that have them all, and those rows' weights."""
    if data is None and fit.snapshot.frame is None:
        raise DataError("a saved fit holds no frame. Pass the rows to average over: fit.effects(data).")
    frame, rows, codes = fit._open(fit.snapshot.frame if data is None else data)
    weights = np.ones(frame.n_rows)
    if data is None:
        own = fit.design.weights()
        weights = 0 * weights
        weights[fit.rows.select(np.arange(frame.n_rows))] = fit.arrays["known"] * (1 if own is None else own)
    is_used: Flags = weights > 0
    for equation in (fit.pair.first, fit.pair.second):
        is_used &= ~equation.predictors.missing(fit.pair.under(frame, True), codes)
    if not is_used.any():
        raise DataError("no row has all the covariates.")
    columns = {name: frame.column(name).array[is_used] for name in fit.pair.covariates}
    return Frame(pd.DataFrame(columns, index=rows.index[is_used])), weights[is_used] / weights[is_used].sum()


def _contrasts(fit: "SelectionFit", frame: Frame) -> Iterator[tuple[str, str, Any, Any, Any]]:
    """A label, a column, its two settings, and the distance between them."""
    levels, limits = dict[str, list[Any]](), dict[str, tuple[float, float]]()
    for predictors in (fit.pair.second.predictors, fit.pair.first.predictors):
        variables, limits = predictors.formula.variables, limits | predictors.limits
        levels |= {variables[j].columns()[0].text: own for j, own in predictors.levels.items()} | levels
    for name in fit.pair.covariates:
        if name in levels:
            yield from ((f"{name}{level}", name, levels[name][0], level, 1.0) for level in levels[name][1:])
            continue
        values, (low, high) = read_numeric(frame, [name], fit._open(frame)[2])[:, 0], limits[name]
        if high == low + 1 and np.isin(values, [low, high]).all():
            yield name, name, low, high, 1.0
        else:
            # A step within each value's size stays in the domain of a logarithm.
            step = max(_STEP * (high - low), 1e3 * np.spacing(abs(high)))
            step = min(step, 1e-3 * values.min()) if values.min() > 0 else step
            yield name, name, values - step, values + step, 2 * step


def _totals(fit: "SelectionFit", frame: Frame, weights: Floats) -> dict[str, Floats]:
    """The mean of each prediction, followed by its derivatives."""
    totals: dict[str, Floats] = {}
    for arrays, quantities in fit._tables(frame, Rows(frame.index)):
        found = fit._ask({"totals": list(quantities.values())}, arrays | {"weights": weights})
        totals |= zip(quantities, found["values"], strict=True)
    return totals
