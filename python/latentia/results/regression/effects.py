"""Average marginal effects."""

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Floats
from latentia.data.categorical import read_labels
from latentia.data.frame import Frame
from latentia.data.numeric import read_numeric
from latentia.errors import DataError, ModelError, quoted
from latentia.results.regression import averages
from latentia.results.regression.averages import Averages
from latentia.results.regression.varied import Varied
from latentia.syntax.expression import Node

if TYPE_CHECKING:
    from latentia.results.regression.formula_fit import FormulaFit
    from latentia.specs.regression.reading import Reading

#: Averages of these rows, each with its usual share times a factor.
Average = Callable[[pd.DataFrame, Any], Averages]


def marginal_effects(fit: "FormulaFit", variables: object, by: object, at: object, data: Any) -> Averages:
    reading, by, at = fit.reading, options.names("by", by), averages.given_values(fit.reading, at)
    names = [averages.require_covariate(reading, name) for name in options.names("variables", variables)]
    if not (names := names or term_columns(reading)):
        raise ModelError("the model has no covariates, so it has no marginal effects.")
    if both := [name for name in by if name in at]:
        raise ModelError(f"{quoted(both[0])} is in both by and at. Keep one.")
    rows, weights = averages.rows_to_average(fit, data, by)
    groups, cells = _groups(reading, rows, by)
    shares, parts = weights / np.bincount(cells, weights)[cells], []

    varied = Varied(reading)

    def average(name: str, setting: dict[Any, Any], changed: pd.DataFrame, factor: Any) -> Averages:
        covariates = varied.covariates(changed, {name, *setting})
        return Averages.of(fit, "response", covariates, groups, cells, shares * factor).named(**setting)

    settings = averages.crossed(at, 1000).to_dict("records") if at else [{}]
    for name in names:
        levels = [] if name in at and name in reading.moments else _levels(reading, name, rows)
        for setting in settings:
            own, fixed = partial(average, name, setting), with_values(rows, setting)
            if not levels:
                parts.append(slope(own, reading, fixed, name).named(variable=name, contrast="slope"))
                continue
            first, *others = (own(with_values(fixed, {name: level}), 1.0) for level in levels)
            for level, other in zip(levels[1:], others, strict=True):
                parts.append(other.less(first).named(variable=name, contrast=f"{level} - {levels[0]}"))
    return Averages.joined(parts)


def term_columns(reading: "Reading") -> list[str]:
    """The covariates that are in a term, and not only in an offset."""
    formulas = (part.predictors.formula for part in reading.parts.values())
    variables = (own.variables[j] for own in formulas for term in own.terms for j in term)
    return list(dict.fromkeys(token.text for variable in variables for token in variable.columns()))


def with_values(rows: pd.DataFrame, values: dict[Any, Any]) -> pd.DataFrame:
    changed = rows.copy(deep=False)
    for name, value in values.items():
        changed[name] = value
    return changed


def slope(average: Average, reading: "Reading", rows: pd.DataFrame, name: str) -> Averages:
    """A central difference. Steps are powers of 2, so that adding one is exact."""
    variables = (
        variable for part in reading.parts.values() for variable in part.predictors.formula.variables
    )
    uses = {use for variable in variables for use in _uses(variable.node, name)}
    if name in averages.factor_levels(reading) or "comparison" in uses:
        raise ModelError(f"{quoted(name)} enters the model in steps, so it has no slope. Use contrasts().")
    values = read_numeric(Frame(rows), [name], reading.codes)[:, 0]
    sizes: Floats = np.full(len(values), reading.moments[name][1])
    if "pole" in uses:
        sizes = np.where(values == 0, sizes, np.minimum(sizes, np.abs(values)))
    step = np.exp2(np.round(np.log2(sizes) + math.log2(1e-4)))
    above, below = (average(with_values(rows, {name: values + sign * step}), 0.5 / step) for sign in (1, -1))
    return above.less(below)


def _uses(node: Node, name: str) -> set[str]:
    """Whether the column is in a "comparison", or in something that may have a "pole" at 0."""
    if node.is_name:
        return {"name"} if node.token.text == name else set()
    uses = {use for operand in node.operands for use in _uses(operand, name)}
    has_pole = (
        (node.kind == "call" and node.token.text in ("log", "log2", "log10", "sqrt"))
        or (node.kind == "power" and not node.operands[1].token.text.isdecimal())
        or any(operator.text == "/" for operator in node.operators)
    )
    return uses | {"pole" if has_pole else node.kind} if uses else uses


def _levels(reading: "Reading", name: str, rows: pd.DataFrame) -> list[Any]:
    """Those of a factor or of a 0/1 column; none for any other number."""
    if levels := averages.factor_levels(reading).get(name):
        return levels
    values = read_numeric(Frame(rows), [name], reading.codes)
    return [0, 1] if tuple(reading.extremes(name)) == (0, 1) and ((values == 0) | (values == 1)).all() else []


def _groups(reading: "Reading", rows: pd.DataFrame, by: list[str]) -> tuple[pd.DataFrame, Any]:
    """The combinations of `by` that occur, and each row's."""
    if not by:
        return averages.crossed({}), np.zeros(len(rows), dtype=np.intp)
    found = [read_labels(name, rows[name], reading.codes) for name in by]
    for name, (codes, _) in zip(by, found, strict=True):
        if (codes < 0).any():
            raise DataError(f"column {quoted(name)} of by has missing values.")
    distinct, cells = np.unique(np.column_stack([codes for codes, _ in found]), axis=0, return_inverse=True)
    if len(distinct) > averages.MAX_CELLS:
        raise DataError(f"by makes {len(distinct):,} groups; the limit is {averages.MAX_CELLS:,}.")
    columns = {name: [found[j][1][code] for code in distinct[:, j]] for j, name in enumerate(by)}
    return pd.DataFrame(columns), cells.ravel()
