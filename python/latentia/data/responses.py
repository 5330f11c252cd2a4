"""The data of a class model: its outcomes, and the covariates of class membership."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from latentia.arrays import Codes, Floats, Labels
from latentia.data.design import Design
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.predictors import Basis, Predictors
from latentia.data.rows import Rows
from latentia.errors import DataError, quoted


@dataclass
class Responses:
    """The rows in use, as the core takes them (``marginal::Data``)."""

    codes: Codes
    values: Floats
    #: Unit i has the rows ``bounds[i]:bounds[i + 1]``. Without them each row is a unit.
    bounds: Labels | None
    #: One row per unit: whitened, without an intercept. There may be no columns.
    covariates: Floats
    groups: Labels | None = None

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

    def per_row(self, values: Any) -> Any:
        """From one entry for each unit to one for each row in use."""
        return values if self.bounds is None else np.repeat(values, np.diff(self.bounds), axis=0)

    def per_unit(self, values: Any, what: str) -> Any:
        """The reverse, for values that must not change within a unit."""
        if self.bounds is None or values is None:
            return values
        firsts = values[self.bounds[:-1]]
        if (self.per_row(firsts) != values).any():
            raise DataError(f"{what} changes within a subject. It must have one value for each.")
        return firsts

    def design(self, design: Design, columns: dict[str, str]) -> Design:
        """The design of the units from that of the rows. `columns` has each option's column."""
        if self.bounds is None:
            return design
        design = replace(design, groups=self.per_unit(design.groups, "the group"))
        for option, name in columns.items():
            field = option.removesuffix("_weights")
            setattr(design, field, self.per_unit(getattr(design, field), f"{option} column {quoted(name)}"))
        if design.sampling is not None:
            design.sampling = design.sampling / np.average(design.sampling, weights=design.frequency)
        return design


@dataclass
class Coding:
    """How the covariates of membership were read, so that new rows can be read alike. It holds no rows."""

    predictors: Predictors | None
    basis: Basis
    missing_codes: MissingCodes

    @classmethod
    def learn(
        cls,
        predictors: Predictors | None,
        frame: Frame,
        rows: Rows,
        codes: MissingCodes,
        responses: Responses,
        outcomes: list[str],
    ) -> "Coding":
        """Take the coding from the rows in use, and give `responses` their covariates."""
        if predictors:
            predictors.learn(frame, rows, codes)
            responses.covariates = _covariates(predictors, frame, rows, codes, responses)
        basis = Basis.whiten(responses.covariates, predictors.names if predictors else [])
        return cls(predictors, basis, codes.settled(outcomes + (predictors.columns if predictors else [])))

    @property
    def covariates(self) -> list[str]:
        return self.predictors.names if self.predictors else []

    def usable(self, frame: Frame) -> Rows:
        """The new rows that have every covariate."""
        rows = Rows(frame.index)
        if self.predictors:
            rows.keep(~self.predictors.missing(frame, self.missing_codes))
        return rows

    def complete(self, frame: Frame, rows: Rows, responses: Responses) -> None:
        """Give the `responses` of new rows their covariates."""
        if self.predictors:
            values = _covariates(self.predictors, frame, rows, self.missing_codes, responses)
            responses.covariates = self.basis.apply(values)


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
