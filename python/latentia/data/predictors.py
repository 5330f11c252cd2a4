"""The design matrix of a formula, with treatment contrasts as in R's ``model.matrix``."""

import itertools
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Flags, Floats
from latentia.data.categorical import MAX_CATEGORIES, holds_categories, match_labels, read_labels
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import (
    LARGEST,
    distinct_values,
    mostly_numbers,
    read_numeric,
    rounded_range,
    screen,
    screen_new,
)
from latentia.data.polynomials import Polynomials
from latentia.data.rows import Rows
from latentia.data.splines import Spline
from latentia.errors import DataError, ModelError, listing, quoted
from latentia.syntax.expression import Node
from latentia.syntax.formula import Formula, Term, Variable

MAX_COLUMNS = 500
#: A column is collinear if the earlier ones leave less than this share of its size, which is rounding error.
_COLLINEAR = 1e-13

_OPERATORS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_COMPARISONS = {"<": np.less, ">": np.greater, "<=": np.less_equal, ">=": np.greater_equal, "==": np.equal}


@dataclass
class Predictors:
    """A formula with the coding of the rows that it was fitted to. There is no intercept column."""

    formula: Formula
    #: The levels of each categorical variable, by its position. The first is the reference.
    levels: dict[int, list[Any]] = field(default_factory=dict)
    names: list[str] = field(default_factory=list)
    #: The recurrence of each orthogonal polynomial, by its position.
    polynomials: dict[int, Polynomials] = field(default_factory=dict)
    #: The least and greatest fitted value of each numeric column.
    limits: dict[str, tuple[float, float]] = field(default_factory=dict)
    splines: dict[int, Spline] = field(default_factory=dict)

    @classmethod
    def of(cls, formula: Formula, frame: Frame, codes: MissingCodes) -> "Predictors":
        """Find which variables are categorical. Then call `missing`, drop rows, and call `learn`."""
        require_columns(formula.variables, frame)
        predictors = cls(formula)
        frame.require(predictors.columns)
        for position, variable in enumerate(formula.variables):
            node = variable.node
            if variable.degree or position in formula.offsets:
                continue
            if variable.is_factor or (node.is_name and _is_factor(node.token.text, frame, codes)):
                predictors.levels[position] = []
        return predictors

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(token.text for token in self.formula.columns()))

    @property
    def term_names(self) -> list[str]:
        """For each of `names`, its term in the formula."""
        return [":".join(self.formula.variables[j].label for j, _ in column) for column in self._layout()]

    def missing(self, frame: Frame, codes: MissingCodes) -> Flags:
        """Whether each row lacks a value."""
        frame.require(self.columns)
        missing = np.zeros(frame.n_rows, dtype=bool)
        for position in self.levels:
            name = self._factor_column(position)
            missing |= read_labels(name, frame.column(name), codes)[0] < 0
        for name in self.numeric_columns():
            missing |= np.isnan(read_numeric(frame, [name], codes)[:, 0])
        return missing

    def learn(self, frame: Frame, rows: Rows, codes: MissingCodes) -> None:
        """Check the rows in use, and take the levels and column names from them."""
        for name in self.numeric_columns():
            screen(column := rows.select(read_numeric(frame, [name], codes)), [name], codes)
            self.limits[name] = rounded_range(column)
        for position in self.levels:
            name = self._factor_column(position)
            positions, levels = read_labels(name, frame.column(name), codes)
            used = [levels[code] for code in np.flatnonzero(np.bincount(rows.select(positions)))]
            if not 2 <= len(used) <= MAX_CATEGORIES:
                raise DataError(
                    f"covariate {quoted(name)} has {len(used):,} level(s) in the rows used "
                    f"({listing(used, 3)}). A categorical covariate needs from 2 to {MAX_CATEGORIES}."
                )
            self.levels[position] = _with_reference(used, self.formula.variables[position])
        count = sum(math.prod(map(len, self._choices(term))) for term in self.formula.terms)
        if count > MAX_COLUMNS:
            raise ModelError(
                f"{self.formula.source.what} makes {count:,} columns; the limit is {MAX_COLUMNS}."
            )
        for position, variable in enumerate(self.formula.variables):
            if variable.degree and not variable.raw:
                values = evaluate(variable, frame, rows, codes)
                counts = np.ones(len(values)) if frame.counts is None else rows.select(frame.counts)
                self._learn_basis(position, variable, values, counts)
        self.names = [":".join(self._name(*part) for part in column) for column in self._layout()]

    def matrix(self, frame: Frame, rows: Rows, codes: MissingCodes, only: list[int] | None = None) -> Floats:
        """The rows in use × `names`, or `only` those at these positions."""
        layout, names = [dict(column) for column in self._layout()], self.names
        variables = dict(enumerate(self.formula.variables))
        if only is not None:
            layout, names = [layout[j] for j in only], [names[j] for j in only]
            variables = {position: variables[position] for column in layout for position in column}
        read = {token.text for variable in variables.values() for token in variable.columns()}
        for name, limits in self.limits.items():
            if name in read:
                screen_new(rows.select(read_numeric(frame, [name], codes)[:, 0]), name, limits, codes)
        values, mask = np.ones((rows.n_used, len(names)), order="F"), rows.mask()
        for position, variable in variables.items():
            with np.errstate(all="ignore"):
                if position in self.levels:
                    name = self._factor_column(position)
                    found = rows.in_order(match_labels(frame, name, self.levels[position], codes, mask))
                else:
                    found = _evaluate(variable.node, frame, rows, codes)
                for target, column in zip(values.T, layout, strict=True):
                    if position in column:
                        target *= self._coded(position, column[position], found)
        for name, target in zip(names, values.T, strict=True):
            _check_finite(target, f"{self.formula.source.what} term {quoted(name)}", frame, rows)
        return values

    def offset(self, frame: Frame, rows: Rows, codes: MissingCodes) -> Floats:
        """The sum of the offsets of each row in use."""
        parts = (evaluate(self.formula.variables[j], frame, rows, codes) for j in self.formula.offsets)
        return sum(parts, np.zeros(rows.n_used))

    def column_terms(self) -> list[Term]:
        """The term behind each of `names`."""
        return [tuple(position for position, _ in column) for column in self._layout()]

    def columns_using(self, covariates: set[str]) -> list[int]:
        """The positions in `names` of those that depend on any of these."""
        uses = [any(token.text in covariates for token in own.columns()) for own in self.formula.variables]
        return [j for j, term in enumerate(self.column_terms()) if any(uses[position] for position in term)]

    def notes(self) -> list[str]:
        """For a summary."""
        labels = [
            (self.formula.variables[position].label, levels[0]) for position, levels in self.levels.items()
        ]
        return [f"The reference level of {label} is {level!r}." for label, level in labels]

    def _learn_basis(self, position: int, variable: Variable, values: Floats, counts: Floats) -> None:
        if variable.function == "ns":
            self.splines[position] = Spline.of(values, counts, variable)
            return
        self.polynomials[position] = found = Polynomials.of(values, counts, variable.degree, variable.label)
        if variable.function == "scale":
            found.lengths[1] /= math.sqrt(counts.sum() - 1)

    def _name(self, position: int, code: int | None) -> str:
        variable = self.formula.variables[position]
        if code is None or variable.degree == 1:
            return variable.label
        return variable.label + str(code if variable.degree else self.levels[position][code])

    def _coded(self, position: int, code: int | None, values: Any) -> Any:
        """One column of a variable. `code` is a level or a degree."""
        if code is None:
            return values
        if position in self.splines:
            return self.splines[position].column(values, code)
        if position in self.polynomials:
            return self.polynomials[position].column(values, code)
        return values == code if position in self.levels else values**code

    def _factor_column(self, position: int) -> str:
        return self.formula.variables[position].columns()[0].text

    def numeric_columns(self) -> list[str]:
        numeric = (variable for j, variable in enumerate(self.formula.variables) if j not in self.levels)
        return list(dict.fromkeys(token.text for variable in numeric for token in variable.columns()))

    def _choices(self, term: Term) -> list[list[int | None]]:
        """Each variable's levels in a term. The reference is left out if an earlier term covers it."""
        terms = self.formula.terms
        earlier = [(), *terms[: terms.index(term)]]
        # Without an intercept, the first factor stands in for it.
        factors = ((other, position) for other in terms for position in other if position in self.levels)
        whole = None if self.formula.intercept else next(factors, None)

        def levels(position: int) -> list[int | None]:
            if position not in self.levels:
                return [*range(1, self.formula.variables[position].degree + 1)] or [None]
            covered = (term, position) != whole and any({*term} - {position} <= {*other} for other in earlier)
            return list(range(covered, len(self.levels[position])))

        return [levels(position) for position in term]

    def _layout(self) -> list[list[tuple[int, int | None]]]:
        """For each column, its variables and their levels. A term's first variable varies fastest."""
        return [
            list(zip(term, reversed(choice), strict=True))
            for term in self.formula.terms
            for choice in itertools.product(*reversed(self._choices(term)))
        ]


def require_columns(variables: list[Variable], frame: Frame) -> None:
    for variable in variables:
        for token in variable.columns():
            if token.text not in frame:
                problem = f"uses {quoted(token.text)}, which is not a column of the data."
                raise variable.source.error(token, problem, frame.hint(token.text))


def evaluate(variable: Variable, frame: Frame, rows: Rows, codes: MissingCodes) -> Floats:
    """A numeric variable in the rows in use, where it must be finite."""
    with np.errstate(all="ignore"):
        values: Floats = _evaluate(variable.node, frame, rows, codes) + np.zeros(rows.n_used)
    _check_finite(values, f"{variable.source.what} term {quoted(variable.label)}", frame, rows)
    return values


def _check_finite(values: Floats, what: str, frame: Frame, rows: Rows) -> None:
    if not (valid := np.abs(values) <= LARGEST).all():
        first = int(np.argmin(valid))
        row = frame.row(int(rows.select(np.arange(frame.n_rows))[first]))
        raise DataError(f"{what} is {values[first]:g} in row {row}. Change the term, or drop such rows.")


def _with_reference(levels: list[Any], variable: Variable) -> list[Any]:
    """The levels, with that of ``relevel()`` first. As in R, a number is a position."""
    if (reference := variable.reference) is None:
        return levels
    found = [
        level
        for position, level in enumerate(levels, 1)
        if (position if isinstance(reference, int) else str(level)) == reference
    ]
    if not found:
        advice = " A number counts the levels from 1: put a level in quotes." * isinstance(reference, int)
        raise DataError(
            f"{quoted(variable.label)} asks for a level that the rows used do not have. They have "
            f"{listing(levels)}.{advice}"
        )
    return [found[0], *(level for level in levels if level != found[0])]


def _is_factor(name: str, frame: Frame, codes: MissingCodes) -> bool:
    """Categoricals are, unless they hold measurements. So is text, unless most of it is numbers."""
    column = frame.column(name)
    if pd.isna(column.array[:1])[0] and column.isna().all():
        raise DataError(f"column {quoted(name)} has no observed values. Leave it out of the model.")
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind in "fiubmMc":
        return holds_categories(column)
    values = distinct_values(name, column)[1][:1000]
    return not mostly_numbers([value for value in values if value not in ("", *codes.of(name))])


def _evaluate(node: Node, frame: Frame, rows: Rows, codes: MissingCodes) -> Any:
    if node.is_name:
        return rows.select(read_numeric(frame, [node.token.text], codes)[:, 0])
    if node.kind == "number":
        return np.float64(node.token.text)
    operands = (_evaluate(operand, frame, rows, codes) for operand in node.operands)
    result = next(operands)
    if node.kind == "power":
        return result ** next(operands)
    if node.kind == "comparison":
        other = next(operands)
        holds = _COMPARISONS[node.operators[0].text](result, other)
        return np.where(np.isnan(result) | np.isnan(other), np.nan, holds)
    if node.kind == "call" and node.token.text != "I":
        return getattr(np, node.token.text)(result)  # The parser admits only `FUNCTIONS`.
    for operator, operand in zip(node.operators, operands, strict=True):
        result = _OPERATORS[operator.text](result, operand)
    return -result if node.kind == "negate" else result


@dataclass
class Basis:
    """Coordinates in which the columns of a design matrix are centred, uncorrelated and of unit variance.

    With an intercept as the first column of both, ``original = whitened @ triangle``.
    """

    triangle: Floats

    @classmethod
    def whiten(cls, values: Floats, names: list[str], centre: bool = True) -> "Basis":
        """Orthogonalize `values` in place, by Gram and Schmidt's method applied twice.

        Without `centre` there is no implicit intercept, and the columns get a mean square of 1.
        """
        n_rows, triangle = len(values), np.eye(len(names) + 1)
        for position, column in enumerate(values.T):
            earlier, entries = values[:, :position], triangle[:, position + 1]
            size = _root_mean_square(column)
            for _ in range(2):
                mean = column.mean() if centre else 0.0
                column -= mean
                # einsum, unlike BLAS, starts no threads, whose number would change the rounding.
                shares = np.einsum("ij,i->j", earlier, column) / n_rows
                column -= np.einsum("ij,j->i", earlier, shares)
                entries[0] += mean
                entries[1 : position + 1] += shares
            entries[position + 1] = _root_mean_square(column)
            if entries[position + 1] <= _COLLINEAR * size:
                raise _collinear(triangle[1 : position + 1, 1 : position + 2], names)
            column /= entries[position + 1]
        return cls(triangle)

    def recentre(self, whitened: Floats, weights: Floats | None) -> None:
        """Move the origin to the weighted means of the `whitened` rows, which change in place."""
        if weights is not None and whitened.size:
            means = np.einsum("i,ij->j", weights, whitened) / weights.sum()
            whitened -= means
            self.triangle[0, 1:] += means @ self.triangle[1:, 1:]

    def apply(self, values: Floats) -> Floats:
        """Whiten new rows in place, as the fitted ones were."""
        for position, column in enumerate(values.T):
            entries = self.triangle[:, position + 1]
            column -= entries[0]
            column -= np.einsum("ij,j->i", values[:, :position], entries[1 : position + 1])
            column /= entries[position + 1]
        return values

    def original(self, whitened: Floats) -> Floats:
        values: Floats = self.triangle[0, 1:] + whitened @ self.triangle[1:, 1:]
        return values

    def to_original(self) -> Floats:
        """The matrix that turns coefficients of the whitened columns into those of the original ones."""
        return np.linalg.inv(self.triangle).astype(np.float64)


def _root_mean_square(column: Floats) -> float:
    return math.sqrt(np.einsum("i,i", column, column) / len(column))


def _collinear(triangle: Floats, names: list[str]) -> DataError:
    """`triangle` ends with the column that the others determine."""
    sizes = np.linalg.norm(triangle, axis=0)
    parts = np.abs(np.linalg.solve(triangle[:, :-1], triangle[:, -1])) * sizes[:-1]
    others = [names[position] for position in np.flatnonzero(parts > 1e-6 * sizes[-1])]
    state = f"collinear with {listing(others)}" if others else "constant"
    return DataError(f"covariate {quoted(names[len(triangle)])} is {state} in the rows used. Leave it out.")
