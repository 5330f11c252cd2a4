"""Subjects with repeated measures and a time to an event, as the core's joint model takes them."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from latentia.arrays import Flags, Floats, Positions
from latentia.data.categorical import read_labels
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import read_numeric
from latentia.data.outcome import Outcome
from latentia.data.predictors import Basis, Predictors, evaluate
from latentia.data.rows import Rows
from latentia.data.subjects import read_subjects, sort_subjects
from latentia.data.timeline import Points, Timeline
from latentia.errors import DataError, quoted
from latentia.syntax.survival import Event

#: Points of time × their columns.
MAX_VALUES = 250_000_000


@dataclass
class Terms:
    """A right-hand side, with its columns in `order` and whitened."""

    predictors: Predictors
    has_ones: bool
    order: list[int] = field(default_factory=list)
    basis: Basis = field(default_factory=lambda: Basis(np.eye(1)))

    @property
    def names(self) -> list[str]:
        """In the formula's order."""
        return ["(Intercept)"] * self.has_ones + self.predictors.names

    def learn(self, frame: Frame, rows: Rows, codes: MissingCodes, order: list[int] | None = None) -> None:
        """After ``predictors.learn``. Without ones, the columns are centred."""
        self.order = order or list(range(len(self.names)))
        is_centred = self.predictors.formula.intercept and not self.has_ones
        self.basis = Basis.whiten(
            self._plain(self.predictors, frame, rows, codes), [self.names[j] for j in self.order], is_centred
        )

    def matrix(self, frame: Frame, rows: Rows, codes: MissingCodes, screened: bool = True) -> Floats:
        predictors = self.predictors if screened else replace(self.predictors, limits={})
        return self.basis.apply(self._plain(predictors, frame, rows, codes))

    def _plain(self, predictors: Predictors, frame: Frame, rows: Rows, codes: MissingCodes) -> Floats:
        columns = np.hstack(
            [np.ones((rows.n_used, int(self.has_ones))), predictors.matrix(frame, rows, codes)]
        )
        return np.asfortranarray(columns[:, self.order])


class People(NamedTuple):
    """Rows sorted by subject. A subject without measures has one row."""

    frame: Frame
    rows: Rows
    bounds: Any
    is_measured: Flags

    @property
    def subjects(self) -> Positions:
        """Of each row in use."""
        return np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.bounds))

    def some(self, chosen: Any) -> Rows:
        """These of the rows in use."""
        return Rows(self.rows.index, self.rows.select(np.arange(self.frame.n_rows))[chosen])

    @property
    def firsts(self) -> Rows:
        return self.some(self.bounds[:-1])


@dataclass
class Cohort:
    """How the fitted rows were read, so that new rows can be read alike. It holds no rows."""

    outcome: Outcome
    fixed: Terms
    random: Terms
    event: Event
    status: Outcome
    covariates: Terms
    membership: Terms
    subject: str
    time: str | None
    #: Those of "value" and "slope" that move the hazard.
    trends: list[str]
    codes: MissingCodes
    timeline: Timeline = field(default_factory=lambda: Timeline("weibull", 1.0, np.empty(0)))
    #: The core gets ``(outcome - centre) / scale``.
    centre: float = 0.0
    scale: float = 1.0
    #: Whether `time` is on the clock of the event.
    has_clock: bool = True

    @property
    def steady(self) -> list[str]:
        """The columns that must have one value for each subject, but for the event's."""
        moving = [*self.fixed.predictors.columns, *self.random.predictors.columns] * bool(self.trends)
        names = [*self.covariates.predictors.columns, *self.membership.predictors.columns]
        return list(dict.fromkeys(names + [name for name in moving if name != self.time]))

    @property
    def history(self) -> list[str]:
        """The columns of ``Surv()``."""
        times = [
            token.text for part in (self.event.entry, self.event.end) if part for token in part.columns()
        ]
        return list(dict.fromkeys(times + self.status.columns))

    @property
    def effect_names(self) -> list[str]:
        return [f"{self.subject}.{name}" for name in self.random.names]

    @property
    def effect_units(self) -> Floats:
        """From the core's random effects to the user's."""
        return self.scale * self.random.basis.to_original()[1:, 1:]

    def people(self, frame: Frame, rows: Rows, with_events: bool) -> People:
        """Drops the rows that cannot be used, and sorts the rest."""
        subjects = read_subjects(self.subject, frame, self.codes)
        assert subjects is not None
        rows.drop(subjects < 0, "no subject")
        steady = dict.fromkeys(self.steady, "a missing covariate")
        steady |= dict.fromkeys(self.history * with_events, "no event time or status")
        frame.require([*steady, *filter(None, [self.time])])
        labels = {name: self._labels(frame, name) for name in steady}
        for name, reason in steady.items():
            rows.drop(labels[name] < 0, reason)
        sort_subjects(subjects, rows)
        own = rows.select(subjects)
        for name in steady:
            for row in np.flatnonzero((np.diff(own) == 0) & (np.diff(rows.select(labels[name])) != 0))[:1]:
                raise DataError(
                    f"{quoted(name)} varies within subject {self.name_of(frame, rows, row)}, but must have "
                    "one value for each."
                    + f" Write what changes as a function of {quoted(self.time)}."
                    * (name not in self.history and bool(self.trends))
                )
        lacking = self.outcome.missing(frame, self.codes)
        lacking |= self.fixed.predictors.missing(frame, self.codes) | self.random.predictors.missing(
            frame, self.codes
        )
        is_spare = rows.select(lacking) & (
            np.isin(own, own[~rows.select(lacking)]) | (np.diff(own, prepend=-1) == 0)
        )
        spare = np.zeros(frame.n_rows, dtype=bool)
        spare[rows.select(np.arange(frame.n_rows))[is_spare]] = True
        rows.drop(spare, "a missing measure or covariate")
        return People(frame, rows, sort_subjects(subjects, rows), ~rows.select(lacking))

    def _labels(self, frame: Frame, name: str) -> Positions:
        if frame.column(name).dtype.kind in "fiu":
            return np.asarray(pd.factorize(read_numeric(frame, [name], self.codes)[:, 0])[0])
        return read_labels(name, frame.column(name), self.codes)[0]

    def name_of(self, frame: Frame, rows: Rows, row: int) -> str:
        """The subject of a row in use."""
        return quoted(
            frame.column(self.subject).iloc[[int(rows.select(np.arange(frame.n_rows))[row])]].tolist()[0]
        )

    def times(self, people: People) -> Floats:
        """Of each row in use; NaN without a measure."""
        assert self.time is not None
        times = people.rows.select(read_numeric(people.frame, [self.time], self.codes)[:, 0])
        return np.where(people.is_measured, times, np.nan)

    def spans(self, people: People) -> tuple[Floats, Floats]:
        """Each subject's entry and end."""
        frame, firsts, (entry, end, *_) = people.frame, people.firsts, self.event
        ends = evaluate(end, frame, firsts, self.codes)
        entries = np.zeros(len(ends)) if entry is None else evaluate(entry, frame, firsts, self.codes)
        for subject in np.flatnonzero((entries < 0) | (ends <= entries))[:1]:
            raise DataError(
                f"subject {self.name_of(frame, firsts, subject)} enters at {entries[subject]:g} and has "
                f"{quoted(end.label)} = {ends[subject]:g}. Entry cannot be negative, and the end must come "
                "after it."
            )
        return entries, ends

    def fitted_arrays(self, people: People) -> dict[str, Any]:
        events = self.status.read(people.frame, people.firsts, self.codes)[0]
        points = self.timeline.points(np.column_stack(self.spans(people)[::-1]).ravel(), bool(self.trends))
        return self.arrays(people, np.arange(len(events)), events, points)

    def arrays(self, people: People, chosen: Positions, events: Floats, points: Points) -> dict[str, Any]:
        """For the `chosen` subjects, who may repeat. `points` has two spans for each."""
        frame, codes, timeline, measured = (
            people.frame,
            self.codes,
            self.timeline,
            people.some(people.is_measured),
        )
        width = 2 + timeline.n_columns + len(self.trends) * len(self.fixed.names + self.random.names)
        if (size := len(points.times) * width) > MAX_VALUES:
            raise DataError(f"integrating these hazards needs {size:,} values; the limit is {MAX_VALUES:,}.")
        counts = np.bincount(people.subjects[people.is_measured], minlength=len(people.bounds) - 1)
        bounds = np.append(0, counts[chosen].cumsum())
        rows = np.arange(bounds[-1]) + np.repeat(
            (counts.cumsum() - counts)[chosen] - bounds[:-1], counts[chosen]
        )
        logs = np.log(np.column_stack([points.times, points.weights]) / timeline.unit)
        return {
            "outcome": (self.outcome.read(frame, measured, codes)[0][rows] - self.centre) / self.scale,
            "fixed": self.fixed.matrix(frame, measured, codes)[rows],
            "random": self.random.matrix(frame, measured, codes)[rows],
            "rows": bounds.astype(np.uint32),
            "events": events,
            "covariates": self.covariates.matrix(frame, people.firsts, codes)[chosen],
            "membership": self.membership.matrix(frame, people.firsts, codes)[chosen],
            "points": np.hstack([logs, timeline.columns(points.times)]),
            "trends": self._trends(people, chosen[points.spans // 2], points.times),
            "spans": points.bounds,
        }

    def _trends(self, people: People, subjects: Positions, times: Floats) -> Floats:
        """The columns of the trajectory and of its slope, which is a central difference."""
        if not self.trends:
            return np.empty((len(times), 0))
        places = people.firsts.select(np.arange(people.frame.n_rows))[subjects]
        table = pd.DataFrame(
            {name: people.frame.column(name).iloc[places].array for name in self.steady},
            pd.RangeIndex(len(times)),
        )

        def at(times: Floats) -> Floats:
            frame = Frame(table.assign(**{str(self.time): times}))
            return np.hstack(
                [
                    terms.matrix(frame, Rows(frame.index), self.codes, False)
                    for terms in (self.fixed, self.random)
                ]
            )

        steps = np.minimum(1e-5 * self.timeline.unit, 1e-2 * times)
        return np.hstack(
            [
                at(times)
                if trend == "value"
                else (at(times + steps) - at(times - steps)) * (self.timeline.unit / (2 * steps))[:, None]
                for trend in self.trends
            ]
        )
