"""Long data as the core takes them: sorted by subject, with a whitened design matrix."""

from dataclasses import dataclass, field

import numpy as np

from latentia.arrays import Flags, Floats, Positions
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import read_numeric, rounded_range
from latentia.data.outcome import Outcome
from latentia.data.predictors import Basis, Predictors
from latentia.data.responses import Responses
from latentia.data.rows import Rows
from latentia.data.subjects import read_subjects, sort_subjects
from latentia.errors import DataError, quoted

INTERCEPT = "(Intercept)"
#: The columns of ``Responses.values`` before the terms: the outcome, the trials and the offset.
LEADING = 3


@dataclass
class Reading:
    """How the fitted rows were read, so that new rows can be read alike. It holds no rows."""

    outcome: Outcome
    predictors: Predictors
    subject: str | None
    #: For each of `names`, whether its coefficient varies by class.
    varies: Flags
    #: Of the columns in `order`. A whitened column mixes in only earlier ones, so the common
    #: coefficients stay common.
    basis: Basis = field(init=False)
    #: The core gets ``(outcome - centre) / scale``.
    centre: float = 0.0
    scale: float = 1.0
    #: The mean outcome per trial.
    mean: float = 0.0
    #: The least, mean and greatest value of each numeric column of the terms.
    ranges: dict[str, tuple[float, float, float]] = field(default_factory=dict)

    @classmethod
    def learn(
        cls,
        outcome: Outcome,
        predictors: Predictors,
        subject: str | None,
        equal: list[str],
        frame: Frame,
        rows: Rows,
        codes: MissingCodes,
    ) -> tuple["Reading", Responses]:
        """Drop the rows that cannot be used, and take the coding from the rest."""
        rows.drop(outcome.missing(frame, codes), "no outcome")
        rows.drop(predictors.missing(frame, codes), "a missing covariate")
        if (subjects := read_subjects(subject, frame, codes)) is not None:
            rows.drop(subjects < 0, "no subject")
        bounds = sort_subjects(subjects, rows)
        outcome.learn(frame, rows, codes)
        predictors.learn(frame, rows, codes)
        terms = [()] * predictors.formula.intercept + predictors.column_terms()
        varies = [
            term not in predictors.formula.common and ("regressions" if term else "intercepts") not in equal
            for term in terms
        ]
        reading = cls(outcome, predictors, subject, np.array(varies, dtype=bool))
        values = reading._unscaled(frame, rows, codes)
        reading._learn_scales(values)
        for name in predictors.numeric_columns():
            column = rows.select(read_numeric(frame, [name], codes)[:, 0])
            low, high = rounded_range(column)
            reading.ranges[name] = (low, column.mean(), high)
        return reading, Responses.of(rows, values=reading._scaled(values), bounds=bounds)

    @property
    def names(self) -> list[str]:
        """The columns of the design matrix, in R's order."""
        return [INTERCEPT] * self.predictors.formula.intercept + self.predictors.names

    @property
    def order(self) -> Positions:
        """The core's order of `names`: the varying ones first."""
        return np.argsort(~self.varies, kind="stable")

    @property
    def n_varying(self) -> int:
        return int(self.varies.sum())

    def read(self, frame: Frame, rows: Rows, codes: MissingCodes) -> Responses:
        rows.keep(~self.outcome.missing(frame, codes) & ~self.predictors.missing(frame, codes))
        if (subjects := read_subjects(self.subject, frame, codes)) is not None:
            rows.keep(subjects >= 0)
        bounds = sort_subjects(subjects, rows)
        values = self._unscaled(frame, rows, codes)
        self.basis.apply(values[:, LEADING:])
        return Responses.of(rows, values=self._scaled(values), bounds=bounds)

    def design(self, frame: Frame, rows: Rows, codes: MissingCodes) -> Floats:
        """The design matrix in the core's order, not yet whitened."""
        ones = np.ones((rows.n_used, int(self.predictors.formula.intercept)))
        return np.asfortranarray(np.hstack([ones, self.predictors.matrix(frame, rows, codes)])[:, self.order])

    def _unscaled(self, frame: Frame, rows: Rows, codes: MissingCodes) -> Floats:
        values = np.empty((rows.n_used, LEADING + len(self.varies)), order="F")
        values[:, 0], values[:, 1] = self.outcome.read(frame, rows, codes)
        values[:, 2], values[:, LEADING:] = (
            self.predictors.offset(frame, rows, codes),
            self.design(frame, rows, codes),
        )
        return values

    def _learn_scales(self, values: Floats) -> None:
        """Whitens the terms in place."""
        if len(values) <= len(self.varies):
            raise DataError(f"{len(self.varies)} coefficients need more than {len(values)} rows.")
        self.basis = Basis.whiten(values[:, LEADING:], [self.names[j] for j in self.order], centre=False)
        self.mean = values[:, 0].sum() / values[:, 1].sum()
        if self.outcome.family == "gaussian":
            net = values[:, 0] - values[:, 2]
            self.centre = float(net.mean()) if self.predictors.formula.intercept else 0.0
            self.scale = float(net.std())
            terms, net = values[:, LEADING:], net - self.centre
            left = net - np.einsum("ij,j->i", terms, np.einsum("ij,i->j", terms, net) / len(net))
            if not np.abs(left).max() > 1e-6 * self.scale > 0:
                raise DataError(
                    f"the terms fit {quoted(self.outcome.response.label)} exactly, so it has no residual "
                    "variance."
                )

    def _scaled(self, values: Floats) -> Floats:
        values[:, 0] = (values[:, 0] - self.centre) / self.scale
        values[:, 2] /= self.scale
        return values
