"""The data of a class model: its outcomes, and the covariates of class membership."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from latentia.arrays import Codes, Floats, Labels, Positions
from latentia.data.categorical import match_labels, read_labels
from latentia.data.design import Design, per_unit
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import read_numeric, rounded_range
from latentia.data.predictors import Basis, Predictors
from latentia.data.rows import Rows
from latentia.data.sample import MAX_GROUPS
from latentia.data.withheld import withheld
from latentia.errors import DataError, listing, quoted


@dataclass
class Responses:
    """The rows in use, as the core takes them (``marginal::Data``)."""

    codes: Codes
    values: Floats
    #: Unit i has the rows ``bounds[i]:bounds[i + 1]``. Without them each row is a unit.
    bounds: Labels | None
    #: One row per unit: whitened, without an intercept. There may be no columns.
    covariates: Floats
    #: Each unit's group, in ascending order.
    groups: Labels | None = None
    n_groups: int = 0

    @classmethod
    def of(
        cls, rows: Rows, *, codes: Codes | None = None, values: Floats | None = None, bounds: Any = None
    ) -> "Responses":
        """The outcomes of the rows in use. The shared layer adds the covariates."""
        return cls(
            np.empty((rows.n_used, 0), dtype=np.uint8) if codes is None else np.asfortranarray(codes),
            np.empty((rows.n_used, 0)) if values is None else np.asfortranarray(values),
            None if bounds is None else np.asarray(bounds, dtype=np.uint32),
            np.empty((rows.n_used if bounds is None else len(bounds) - 1, 0)),
        )

    def as_saved(self, with_rows: bool) -> Any:
        bounds, covariates = (
            None if self.bounds is None else withheld(),
            withheld(length=len(self.covariates)),
        )
        return self if with_rows else withheld(bounds=bounds, covariates=covariates)

    def take(self, units: Positions) -> tuple["Responses", Positions]:
        """These units without their groups, and the positions of their rows."""
        rows, bounds = units, None
        if self.bounds is not None:
            lengths = np.diff(self.bounds).astype(np.intp)[units]
            bounds = np.concatenate([[0], lengths.cumsum()])
            rows = np.arange(bounds[-1]) + np.repeat(self.bounds[units] - bounds[:-1], lengths)
        return Responses(
            np.take(self.codes.T, rows, axis=1).T,
            np.take(self.values.T, rows, axis=1).T,
            None if bounds is None else bounds.astype(np.uint32),
            np.take(self.covariates.T, units, axis=1).T,
        ), rows

    def sort(self, rows: Rows, groups: Positions, n_groups: int) -> None:
        """Put the units, and `rows` with them, in the order of `groups`, which has each row's group."""
        groups = self.per_unit(groups, "the group")
        order = np.argsort(groups, kind="stable")
        taken, positions = self.take(order)
        rows.reorder(positions)
        self.codes, self.values, self.bounds, self.covariates = (
            taken.codes,
            taken.values,
            taken.bounds,
            taken.covariates,
        )
        self.groups, self.n_groups = groups[order].astype(np.uint32), n_groups

    def per_row(self, values: Any) -> Any:
        """From one entry for each unit to one for each row in use."""
        return values if self.bounds is None else np.repeat(values, np.diff(self.bounds), axis=0)

    def per_unit(self, values: Any, what: str) -> Any:
        """The reverse, for values that must not change within a unit."""
        return per_unit(values, self.bounds, what)

    def design(self, design: Design, columns: dict[str, str]) -> Design:
        """The design of the units from that of the rows. `columns` has each option's column."""
        return design.of_units(self.bounds, columns)


class Span(NamedTuple):
    """A covariate's levels, or its least and greatest value, with its most common value or its mean."""

    values: list[Any]
    typical: Any
    is_discrete: bool


@dataclass
class Coding:
    """How the covariates of membership were read, so that new rows can be read alike. It holds no rows."""

    predictors: Predictors | None
    basis: Basis
    missing_codes: MissingCodes
    #: The column of the groups, and their labels.
    group: str | None = None
    group_labels: list[Any] = field(default_factory=list)
    #: For each column that membership depends on.
    spans: dict[str, Span] = field(default_factory=dict)

    @classmethod
    def learn(
        cls,
        predictors: Predictors | None,
        frame: Frame,
        rows: Rows,
        codes: MissingCodes,
        responses: Responses,
        outcomes: list[str],
        group: str | None,
        order: list[Any] | None = None,
    ) -> "Coding":
        """Take the coding from the rows in use, and give `responses` their covariates and groups.

        `order` lists the groups, if the user chose them.
        """
        labels, spans = list[Any](), {}
        if group is not None:
            labels, positions = _levels(frame, rows, group, codes)
            if order is not None:
                if empty := [label for label in order if label not in labels]:
                    raise DataError(f"group_label names {listing(empty)}, which has no row that can be used.")
                labels, positions = order, np.array([order.index(label) for label in labels])[positions]
            if not 2 <= len(labels) <= MAX_GROUPS:
                raise DataError(
                    f"group column {quoted(group)} has {len(labels):,} value(s) in the rows used. It needs "
                    f"from 2 to {MAX_GROUPS:,}."
                )
            responses.sort(rows, positions, len(labels))
        if predictors:
            predictors.learn(frame, rows, codes)
            responses.covariates = _covariates(predictors, frame, rows, codes, responses)
            spans = {name: _span(frame, rows, name, codes, predictors) for name in predictors.columns}
        if group is not None and responses.groups is not None:
            spans[group] = Span(labels, labels[np.bincount(responses.groups).argmax()], True)
        basis = Basis.whiten(responses.covariates, predictors.names if predictors else [])
        settled = codes.settled(outcomes + list(spans))
        return cls(predictors, basis, settled, group, labels, spans)

    @property
    def covariates(self) -> list[str]:
        return self.predictors.names if self.predictors else []

    def usable(self, frame: Frame) -> Rows:
        """The new rows that have every covariate and a group."""
        rows = Rows(frame.index)
        if self.group is not None:
            rows.keep(self._groups(frame, self.group) >= 0)
        if self.predictors:
            rows.keep(~self.predictors.missing(frame, self.missing_codes))
        return rows

    def complete(self, frame: Frame, rows: Rows, responses: Responses) -> None:
        """Give the `responses` of new rows their covariates and groups."""
        if self.group is not None:
            responses.sort(rows, rows.select(self._groups(frame, self.group)), len(self.group_labels))
        if self.predictors:
            values = _covariates(self.predictors, frame, rows, self.missing_codes, responses)
            responses.covariates = self.basis.apply(values)

    def _groups(self, frame: Frame, name: str) -> Positions:
        frame.require([name])
        return match_labels(frame, name, self.group_labels, self.missing_codes)


def _levels(frame: Frame, rows: Rows, name: str, codes: MissingCodes) -> tuple[list[Any], Positions]:
    """The levels that the rows in use have, and each row's position among them."""
    positions, levels = read_labels(name, frame.column(name), codes)
    positions = rows.select(positions)
    is_used = np.bincount(positions) > 0
    return [levels[code] for code in np.flatnonzero(is_used)], (np.cumsum(is_used) - 1)[positions]


def _span(frame: Frame, rows: Rows, name: str, codes: MissingCodes, predictors: Predictors) -> Span:
    if all(predictors.formula.variables[j].columns()[0].text != name for j in predictors.levels):
        values = rows.select(read_numeric(frame, [name], codes)[:, 0])
        low, high = values.min(), values.max()
        if ((values > low) & (values < high)).any():
            return Span([*rounded_range(values)], float(values.mean()), False)
    levels, positions = _levels(frame, rows, name, codes)
    return Span(levels, levels[np.bincount(positions).argmax()], True)


def _covariates(
    predictors: Predictors, frame: Frame, rows: Rows, codes: MissingCodes, responses: Responses
) -> Floats:
    values = predictors.matrix(frame, rows, codes)
    if responses.bounds is None:
        return values
    firsts = np.empty((len(responses.covariates), values.shape[1]), order="F")
    for position, name in enumerate(predictors.names):
        firsts[:, position] = responses.per_unit(values[:, position], f"membership term {quoted(name)}")
    return firsts
