"""A trial with noncompliance, as the tables of the core."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from latentia.arrays import Floats
from latentia.data.equation import Equation
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.outcome import Outcome
from latentia.data.pair import learned, within
from latentia.data.rows import Rows
from latentia.errors import DataError, quoted

if TYPE_CHECKING:
    from latentia.data.source import Source

#: The strata other than compliers, by what they receive.
NONCOMPLIERS = ("never_taker", "always_taker")


@dataclass
class Trial:
    """How the fitted rows were read, so that new rows can be read alike. It holds no rows."""

    assigned: Outcome
    received: Outcome
    outcome: Outcome
    equation: Equation
    membership: Equation
    #: The strata whose outcome does not depend on the assignment.
    excluded: list[str]
    #: The noncompliers that the trial has.
    strata: list[str] = field(default_factory=list)
    #: Whether no control has a record of what they received, which then was nothing.
    is_unrecorded: bool = False

    @property
    def covariates(self) -> list[str]:
        return list(dict.fromkeys([*self.equation.predictors.columns, *self.membership.predictors.columns]))

    @property
    def shifts(self) -> list[tuple[int, bool]]:
        """For each difference from the compliers: the stratum's `d`, and whether assignment causes it."""
        return [
            (NONCOMPLIERS.index(stratum), is_direct)
            for stratum in self.strata
            for is_direct in (False, True)[: 1 if stratum in self.excluded else 2]
        ]

    def learn(self, source: "Source") -> dict[str, Any]:
        """Drop the rows that cannot be used, take the coding from the rest, and return their tables."""
        frame, rows, codes = source.frame, source.rows, source.codes
        has_assigned, has_received, has_outcome = (
            ~part.missing(frame, codes) for part in (self.assigned, self.received, self.outcome)
        )
        rows.drop(~has_assigned, "no assignment")
        for equation in (self.equation, self.membership):
            rows.drop(equation.predictors.missing(frame, codes), "a missing covariate")
        is_control, is_recorded = learned(self.assigned, source, has_assigned) == 0, rows.select(has_received)
        self.is_unrecorded = not is_recorded[is_control].any()
        source.drop(~is_recorded & ~(is_control & self.is_unrecorded), f"no {self.received.columns[0]}")
        assigned = learned(self.assigned, source, has_assigned)
        received = np.nan_to_num(learned(self.received, source, has_received))
        outcome = learned(self.outcome, source, has_outcome)
        self._find_strata(assigned, received, source.survey.design().weights())
        columns = self.equation.learn(frame, rows, codes)
        if self.outcome.family == "gaussian":
            is_seen = ~np.isnan(outcome)
            self.equation.learn_scale(outcome[is_seen], columns[is_seen])
        observed = np.array([assigned, received, outcome]).T
        return self.tables(observed, columns, self.membership.learn(frame, rows, codes))

    def read(self, frame: Frame, rows: Rows, codes: MissingCodes) -> dict[str, Any]:
        """The tables of new rows. They need no outcome."""
        for needed in (self.assigned, self.equation.predictors, self.membership.predictors):
            rows.keep(~needed.missing(frame, codes))
        frame.require(self.received.columns)
        observed = np.column_stack(
            [_values(part, frame, rows, codes) for part in (self.assigned, self.received, self.outcome)]
        )
        if self.is_unrecorded:
            observed[(observed[:, 0] == 0) & np.isnan(observed[:, 1]), 1] = 0
        rows.reorder(usable := np.flatnonzero(~np.isnan(observed[:, 1])))
        return self.tables(
            observed[usable],
            self.equation.matrix(frame, rows, codes),
            self.membership.matrix(frame, rows, codes),
        )

    def tables(self, observed: Floats, outcome: Floats, membership: Floats) -> dict[str, Any]:
        assigned, received = observed[:, 0], observed[:, 1]
        shift = [(received == own) * (assigned if is_direct else 1.0) for own, is_direct in self.shifts]
        tables = {"observed": observed, "outcome": outcome, "effect": assigned, "shift": np.array(shift).T}
        return tables | {stratum.removesuffix("_taker"): membership for stratum in self.strata}

    def _find_strata(self, assigned: Floats, received: Floats, weights: Floats | None) -> None:
        control, treated = (
            np.average(received, weights=(assigned == arm) * (1 if weights is None else weights))
            for arm in (0, 1)
        )
        names = quoted(self.assigned.columns[0]), quoted(self.received.columns[0])
        if treated <= control:
            raise DataError(
                f"there are no compliers: {names[1]} is {self.received.success!r} for {treated:.1%} of the "
                f"rows where {names[0]} is {self.assigned.success!r}, and for {control:.1%} of the others. "
                "Check how both are coded."
            )
        defies = [(received == own) & (assigned != own) for own in (0, 1)]
        self.strata = [stratum for stratum, rows in zip(NONCOMPLIERS, defies, strict=True) if rows.any()]
        if not self.strata:
            raise DataError(
                f"{names[1]} equals {names[0]} in every row, so everybody complies. Use a regression."
            )


def _values(outcome: Outcome, frame: Frame, rows: Rows, codes: MissingCodes) -> Floats:
    values = np.full(rows.n_used, np.nan)
    if all(name in frame for name in outcome.columns):
        is_seen = ~outcome.missing(frame, codes)
        values[rows.select(is_seen)] = outcome.read(frame, within(rows, is_seen), codes)[0]
    return values
