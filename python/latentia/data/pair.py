"""Two formulas and a frame, as the tables of the core's selection models."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia.arrays import Flags, Floats
from latentia.data.equation import Equation
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.outcome import Outcome
from latentia.data.predictors import Predictors
from latentia.data.rows import Rows
from latentia.errors import DataError, ModelError, quoted
from latentia.syntax.formula import parse_regression

if TYPE_CHECKING:
    from latentia.data.source import Source


@dataclass
class Pair:
    """How the fitted rows were read, so that new rows can be read alike. It holds no rows."""

    first_outcome: Outcome
    first: Equation
    second_outcome: Outcome
    second: Equation
    #: Whether the second outcome is seen only where the first is a success.
    selected: bool

    @classmethod
    def of(cls, formulas: dict[str, str], family: str, selected: bool, source: "Source") -> "Pair":
        """`formulas` has the two by the names of their arguments."""
        parts: list[Any] = []
        for (what, text), own in zip(formulas.items(), ("binomial", family), strict=True):
            response, formula = parse_regression(text, what=what)
            outcome = single_outcome(Outcome(response, own), what)
            predictors = Predictors.of(formula, source.frame, source.codes)
            parts += [outcome, Equation(response.label, predictors)]
        pair = cls(parts[0], parts[1], parts[2], parts[3], selected)
        pair._check_roles(*formulas)
        return pair

    @property
    def is_binary(self) -> bool:
        return self.second_outcome.family == "binomial"

    @property
    def treatment(self) -> str | None:
        """The column of the first outcome, if the second equation uses it."""
        name = self.first_outcome.columns[0]
        return name if name in self.second.predictors.columns and not self.selected else None

    @property
    def covariates(self) -> list[str]:
        names = dict.fromkeys([*self.first.predictors.columns, *self.second.predictors.columns])
        return [name for name in names if name != self.treatment]

    def excluded(self) -> Flags:
        """For each term of the first equation, whether it uses a column that the second lacks."""
        predictors, shared = self.first.predictors, self.second.predictors.columns
        is_own = [
            any(token.text not in shared for token in variable.columns())
            for variable in predictors.formula.variables
        ]
        terms = [()] * predictors.formula.intercept + predictors.column_terms()
        return np.array([any(is_own[position] for position in term) for term in terms], dtype=bool)

    def learn(self, source: "Source") -> dict[str, Any]:
        """Drop the rows that cannot be used, take the coding from the rest, and return their tables."""
        frame, rows, codes = source.frame, source.rows, source.codes
        has_first, has_second = (
            ~outcome.missing(frame, codes) for outcome in (self.first_outcome, self.second_outcome)
        )
        if self.selected or self.treatment:
            rows.drop(~has_first, f"no {self.first.lhs}")
        rows.drop(~has_first & ~has_second, "no outcome")
        rows.drop(self.first.predictors.missing(frame, codes), "a missing covariate")
        is_complete = ~self.second.predictors.missing(frame, codes)
        if self.selected:
            is_chosen = np.zeros(frame.n_rows, dtype=bool)
            is_chosen[rows.select(np.arange(frame.n_rows))] = (
                learned(self.first_outcome, source, has_first) == 1
            )
            has_second &= is_chosen
        rows.drop(~is_complete & (has_second | (not self.selected)), "a missing covariate")
        first = learned(self.first_outcome, source, has_first)
        second = learned(self.second_outcome, source, has_second)
        arrays = {"outcomes": np.array([first, second]).T, "first": self.first.learn(frame, rows, codes)}
        is_seen, seen = rows.select(has_second), within(rows, has_second)
        columns = self.second.learn(frame, seen, codes)
        if not self.is_binary:
            self.second.learn_scale(
                second[is_seen] - self.second.predictors.offset(frame, seen, codes), columns
            )
        arrays |= self._offset("first", frame, rows, codes)
        arrays |= {
            "second": np.zeros((rows.n_used, columns.shape[1]), order="F"),
            "known": np.zeros(len(first)),
        }
        self._fill(arrays, is_seen, {"second": columns} | self._offset("second", frame, seen, codes))
        # These rows are only for predictions, so their values need not be valid.
        with suppress(DataError):
            if (rest := within(rows, is_complete & ~has_second)).n_used:
                self._fill(arrays, rows.select(is_complete) & ~is_seen, self._second(frame, rest, codes))
        return arrays | self._arms(frame, rows, codes)

    def read(self, frame: Frame, rows: Rows, codes: MissingCodes) -> dict[str, Any]:
        """The tables of new rows. `known` marks those that have the second equation's covariates."""
        rows.keep(~self.first.predictors.missing(frame, codes))
        arrays = {"first": self.first.matrix(frame, rows, codes)} | self._offset("first", frame, rows, codes)
        arrays |= {"second": np.zeros((rows.n_used, len(self.second.names))), "known": np.zeros(rows.n_used)}
        is_complete = ~self.second.predictors.missing(frame, codes)
        self._fill(arrays, rows.select(is_complete), self._second(frame, within(rows, is_complete), codes))
        return arrays

    def under(self, frame: Frame, is_treated: bool) -> Frame:
        """The covariates, with everybody's treatment set."""
        if self.treatment is None:
            return frame
        levels, success = self.first_outcome.levels, self.first_outcome.success
        level = next(level for level in levels if (level == success) == is_treated)
        return changed(frame, self.covariates, self.treatment, level)

    def _arms(self, frame: Frame, rows: Rows, codes: MissingCodes) -> dict[str, Any]:
        if self.treatment is None:
            return {}
        if len(self.first_outcome.levels) != 2:
            raise DataError(
                f"the treatment {quoted(self.treatment)} must be a column with two values, to stand in both "
                "formulas. Make such a column."
            )
        return {
            name.replace("second", arm): table
            for arm in ("untreated", "treated")
            for name, table in self._second(self.under(frame, arm == "treated"), rows, codes).items()
        }

    def _second(self, frame: Frame, rows: Rows, codes: MissingCodes) -> dict[str, Floats]:
        return {"second": self.second.matrix(frame, rows, codes)} | self._offset("second", frame, rows, codes)

    def _offset(self, name: str, frame: Frame, rows: Rows, codes: MissingCodes) -> dict[str, Floats]:
        equation = self.first if name == "first" else self.second
        if not equation.predictors.formula.offsets:
            return {}
        return {f"{name}_offset": equation.predictors.offset(frame, rows, codes) / equation.scale}

    @staticmethod
    def _fill(arrays: dict[str, Any], places: Flags, tables: dict[str, Floats]) -> None:
        arrays["known"][places] = 1
        for name, table in tables.items():
            arrays.setdefault(name, np.zeros(len(places)))[places] = table

    def _check_roles(self, first: str, second: str) -> None:
        if self.first.lhs == self.second.lhs:
            raise ModelError(
                f"{first} and {second} both model {quoted(self.first.lhs)}. They need two outcomes."
            )
        for outcome, equation in ((self.first_outcome, self.first), (self.second_outcome, self.second)):
            if outcome.response.parts[0].node.is_name and outcome.columns[0] in equation.predictors.columns:
                raise ModelError(f"{quoted(outcome.columns[0])} cannot be an outcome and its own covariate.")
        name = self.second_outcome.columns[0]
        if len(self.second_outcome.columns) == 1 and name in self.first.predictors.columns:
            raise ModelError(
                f"{first} uses {quoted(name)}, the outcome of {second}. Only the outcome of {first} can be a "
                "term of the other formula."
            )


def single_outcome(outcome: Outcome, what: str) -> Outcome:
    if len(outcome.response.parts) > 1:
        raise ModelError(
            f"{what} cannot use cbind(). Give a row for each outcome, with frequency for counts."
        )
    return outcome


def within(rows: Rows, usable: Flags) -> Rows:
    """Those of the rows in use that are flagged among the caller's."""
    part = replace(rows, dropped={})
    part.keep(usable)
    return part


def learned(outcome: Outcome, source: "Source", is_seen: Flags) -> Floats:
    """The outcome of each row in use. Where it is not seen it is NaN, and is not checked."""
    seen, values = within(source.rows, is_seen), np.full(source.rows.n_used, np.nan)
    if not seen.n_used:
        raise DataError(f"none of the rows used has a value of {quoted(outcome.response.label)}.")
    outcome.learn(source.frame, seen, source.codes)
    values[source.rows.select(is_seen)] = outcome.read(source.frame, seen, source.codes)[0]
    return values


def changed(frame: Frame, names: list[str], name: str, values: Any) -> Frame:
    """The columns `names`, with `values` in the column `name`."""
    frame.require(others := [other for other in names if other != name])
    columns = {other: frame.column(other).array for other in others}
    return Frame(pd.DataFrame(columns | {name: values}, index=frame.index, copy=False))
