"""The design matrix of a formula, with treatment contrasts as in R's ``model.matrix``."""

import itertools
import math
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Flags, Floats
from latentia.data.categorical import MAX_CATEGORIES, match_labels, read_labels
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import LARGEST, distinct_values, read_numeric, screen
from latentia.data.rows import Rows
from latentia.errors import DataError, ModelError, listing, quoted
from latentia.syntax.expression import Node
from latentia.syntax.formula import Formula, Term

MAX_COLUMNS = 500
#: A column is collinear if the earlier ones leave less than this share of its size, which is rounding error.
_COLLINEAR = 1e-13

_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?\s*")
_OPERATORS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}


@dataclass
class Predictors:
    """A formula with the coding of the rows that it was fitted to. There is no intercept column."""

    formula: Formula
    #: The levels of each categorical variable, by its position. The first is the reference.
    levels: dict[int, list[Any]] = field(default_factory=dict)
    names: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, formula: Formula, frame: Frame, codes: MissingCodes) -> "Predictors":
        """Find which variables are categorical. Then call `missing`, drop rows, and call `learn`."""
        for token in formula.columns():
            if token.text not in frame:
                problem = f"uses {quoted(token.text)}, which is not a column of the data."
                raise formula.source.error(token, problem, frame.hint(token.text))
        predictors = cls(formula)
        frame.require(predictors.columns)
        for position, (_, node) in enumerate(formula.variables):
            if _is_factor(node.token.text, frame, codes) if node.is_name else node.token.text == "factor":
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
        for name in self._numeric_columns():
            missing |= np.isnan(read_numeric(frame, [name], codes)[:, 0])
        return missing

    def learn(self, frame: Frame, rows: Rows, codes: MissingCodes) -> None:
        """Check the rows in use, and take the levels and column names from them."""
        for name in self._numeric_columns():
            screen(rows.select(read_numeric(frame, [name], codes)), [name], codes)
        for position in self.levels:
            name = self._factor_column(position)
            positions, levels = read_labels(name, frame.column(name), codes)
            used = [levels[code] for code in np.flatnonzero(np.bincount(rows.select(positions)))]
            if not 2 <= len(used) <= MAX_CATEGORIES:
                raise DataError(
                    f"covariate {quoted(name)} has {len(used):,} level(s) in the rows used "
                    f"({listing(used, 3)}). A categorical covariate needs from 2 to {MAX_CATEGORIES}."
                )
            self.levels[position] = used
        count = sum(math.prod(map(len, self._choices(term))) for term in self.formula.terms)
        if count > MAX_COLUMNS:
            raise ModelError(
                f"{self.formula.source.what} makes {count:,} columns; the limit is {MAX_COLUMNS}."
            )
        self.names = [
            ":".join(
                self.formula.variables[position].label
                + ("" if code is None else str(self.levels[position][code]))
                for position, code in column
            )
            for column in self._layout()
        ]

    def matrix(self, frame: Frame, rows: Rows, codes: MissingCodes) -> Floats:
        """The rows in use × `names`."""
        values, mask = np.ones((rows.n_used, len(self.names)), order="F"), rows.mask()
        layout = [dict(column) for column in self._layout()]
        for position, (_, node) in enumerate(self.formula.variables):
            with np.errstate(all="ignore"):
                if position in self.levels:
                    name = self._factor_column(position)
                    variable = match_labels(frame, name, self.levels[position], codes, mask)
                    if mask is not None:  # The rows in use may be in another order than the caller's.
                        variable = variable[rows.select(np.cumsum(mask) - 1)]
                else:
                    variable = _evaluate(node, frame, rows, codes)
                for target, column in zip(values.T, layout, strict=True):
                    if position in column:
                        target *= variable if column[position] is None else variable == column[position]
        for name, target in zip(self.names, values.T, strict=True):
            if not (valid := np.abs(target) <= LARGEST).all():
                first = int(np.argmin(valid))
                row = frame.row(int(rows.select(np.arange(frame.n_rows))[first]))
                raise DataError(
                    f"{self.formula.source.what} term {quoted(name)} is {target[first]:g} in row {row}. "
                    "Change the term, or drop such rows."
                )
        return values

    def _factor_column(self, position: int) -> str:
        return self.formula.variables[position].columns()[0].text

    def _numeric_columns(self) -> list[str]:
        numeric = (variable for j, variable in enumerate(self.formula.variables) if j not in self.levels)
        return list(dict.fromkeys(token.text for variable in numeric for token in variable.columns()))

    def _choices(self, term: Term) -> list[list[int | None]]:
        """Each variable's levels in a term. The reference is left out if an earlier term covers it."""
        earlier = self.formula.terms[: self.formula.terms.index(term)] + [()] * self.formula.intercept

        def levels(position: int) -> list[int | None]:
            covered = any({*term} - {position} <= {*other} for other in earlier)
            return list(range(covered, len(self.levels[position])))

        return [levels(position) if position in self.levels else [None] for position in term]

    def _layout(self) -> list[list[tuple[int, int | None]]]:
        """For each column, its variables and their levels. A term's first variable varies fastest."""
        return [
            list(zip(term, reversed(choice), strict=True))
            for term in self.formula.terms
            for choice in itertools.product(*reversed(self._choices(term)))
        ]


def _is_factor(name: str, frame: Frame, codes: MissingCodes) -> bool:
    """Categoricals are, and text unless most of it is numbers, where the rest is an error to report."""
    column = frame.column(name)
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind in "fiubmMc":
        return isinstance(column.dtype, pd.CategoricalDtype)
    values = [
        value for value in distinct_values(name, column)[1][:1000] if value not in ("", *codes.of(name))
    ]
    return 2 * sum(isinstance(value, str) and not _NUMBER.fullmatch(value) for value in values) > len(values)


def _evaluate(node: Node, frame: Frame, rows: Rows, codes: MissingCodes) -> Any:
    if node.is_name:
        return rows.select(read_numeric(frame, [node.token.text], codes)[:, 0])
    if node.kind == "number":
        return np.float64(node.token.text)
    operands = (_evaluate(operand, frame, rows, codes) for operand in node.operands)
    result = next(operands)
    if node.kind == "power":
        return result ** next(operands)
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
    def whiten(cls, values: Floats, names: list[str]) -> "Basis":
        """Orthogonalize `values` in place, by Gram and Schmidt's method applied twice."""
        n_rows, triangle = len(values), np.eye(len(names) + 1)
        for position, column in enumerate(values.T):
            earlier, entries = values[:, :position], triangle[:, position + 1]
            size = _root_mean_square(column)
            for _ in range(2):
                mean = column.mean()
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
