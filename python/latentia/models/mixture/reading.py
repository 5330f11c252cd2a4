"""Long data as the core takes them: sorted by subject, with a whitened design matrix."""

import math
from dataclasses import dataclass, field

import numpy as np

from latentia.arrays import Flags, Floats, Positions, unexplained
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import read_numeric, rounded_range
from latentia.data.outcome import Outcome
from latentia.data.predictors import Basis, Predictors
from latentia.data.responses import Responses
from latentia.data.rows import Rows
from latentia.data.source import Source
from latentia.data.subjects import read_subjects, sort_subjects
from latentia.errors import DataError, ModelError, listing, quoted
from latentia.families import CONTINUOUS
from latentia.models.mixture.random import RandomEffects
from latentia.models.mixture.request import Plan
from latentia.specs.regression.checks import check_outcome
from latentia.specs.regression.parts import Part
from latentia.specs.regression.reading import usable

INTERCEPT = "(Intercept)"
#: The columns of ``Responses.values`` before the terms: the outcome, the trials and the offset.
#: After the terms come those of the zeros and of the random effects.
LEADING = 3


@dataclass
class Reading:
    """How the fitted rows were read, so that new rows can be read alike. It holds no rows."""

    plan: Plan
    outcome: Outcome
    predictors: Predictors
    zero: Part | None
    random: RandomEffects | None
    #: For each of `names`, whether its coefficient varies by class.
    varies: Flags = field(init=False)
    #: Of the columns in `order`. A whitened column mixes in only earlier ones, so the common
    #: coefficients stay common.
    basis: Basis = field(init=False)
    #: The core gets ``(outcome - centre) / scale``.
    centre: float = 0.0
    scale: float = 1.0
    #: The mean outcome per trial.
    mean: float = 0.0
    #: The censoring limits, in the user's units.
    limits: list[float | None] = field(default_factory=list)
    #: The least, mean and greatest value of each numeric column of the terms.
    ranges: dict[str, tuple[float, float, float]] = field(default_factory=dict)

    @classmethod
    def learn(cls, plan: Plan, source: Source) -> tuple["Reading", Responses]:
        """Drop the rows that cannot be used, and take the coding from the rest."""
        frame, rows, codes, request = source.frame, source.rows, source.codes, plan.request
        outcome, parts = usable(request, source)
        zero = Part(request.lhs("zero"), parts["zero"]) if "zero" in parts else None
        reading = cls(plan, outcome, parts["mean"], zero, None)
        if plan.random is not None:
            reading.random = RandomEffects(str(plan.subject), Predictors.of(plan.random, frame, codes))
            rows.drop(reading.random.predictors.missing(frame, codes), "a missing covariate")
        if request.response.parts[0].node.is_name and outcome.columns[0] in [
            *reading.columns,
            *source.taken,
            plan.subject,
        ]:
            raise ModelError(
                f"{listing(outcome.columns[:1])} cannot be the outcome and also a covariate or part of the "
                "design."
            )
        if (subjects := read_subjects(plan.subject, frame, codes)) is not None:
            rows.drop(subjects < 0, "no subject")
        bounds = sort_subjects(subjects, rows)
        reading._learn_terms(source)
        values = reading._unscaled(frame, rows, codes)
        extremes = {-math.inf: float(values[:, 0].min()), math.inf: float(values[:, 0].max())}
        reading.limits = [None if limit is None else extremes.get(limit, limit) for limit in request.limits]
        source.warnings += outcome.warnings + check_outcome(
            request, values[:, 0], values[:, 1], reading.limits
        )
        reading._learn_scales(values)
        return reading, Responses.of(rows, values=reading._scaled(values), bounds=bounds)

    @property
    def subject(self) -> str | None:
        return self.plan.subject

    @property
    def parts(self) -> list[Predictors]:
        """Of the mean, and of any zeros and random effects."""
        return [self.predictors, *(part.predictors for part in (self.zero, self.random) if part is not None)]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for part in self.parts for name in part.columns))

    @property
    def terms(self) -> slice:
        """The columns of ``Responses.values`` that have the terms of the mean."""
        return slice(LEADING, LEADING + len(self.varies))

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
        rows.keep(~self.outcome.missing(frame, codes))
        for part in self.parts:
            rows.keep(~part.missing(frame, codes))
        if (subjects := read_subjects(self.subject, frame, codes)) is not None:
            rows.keep(subjects >= 0)
        bounds = sort_subjects(subjects, rows)
        values = self._unscaled(frame, rows, codes)
        self.basis.apply(values[:, self.terms])
        return Responses.of(rows, values=self._scaled(values), bounds=bounds)

    def covariates(self, frame: Frame, rows: Rows, codes: MissingCodes) -> Floats:
        """Rows as the core takes them, with an outcome of 0 in one trial and no offset."""
        values = self._columns(frame, rows, codes)
        self.basis.apply(values[:, self.terms])
        return values

    def design(self, frame: Frame, rows: Rows, codes: MissingCodes) -> Floats:
        """The design matrix in the core's order, not yet whitened."""
        ones = np.ones((rows.n_used, int(self.predictors.formula.intercept)))
        return np.asfortranarray(np.hstack([ones, self.predictors.matrix(frame, rows, codes)])[:, self.order])

    def _learn_terms(self, source: Source) -> None:
        frame, rows, codes, formula = source.frame, source.rows, source.codes, self.predictors.formula
        self.outcome.learn(frame, rows, codes)
        self.predictors.learn(frame, rows, codes)
        for part in (part for part in (self.zero, self.random) if part is not None):
            part.learn(frame, rows, codes)
        # Without zeros of its own, an inflated distribution is a hurdle with the logit turned round.
        request = self.plan.request
        if (
            self.zero
            and request.zeros == "inflated"
            and request.family in CONTINUOUS
            and not request.is_censored
        ):
            self.zero.unit = -1.0
        terms = [()] * formula.intercept + self.predictors.column_terms()
        kinds = ["" if term in formula.common else "regressions" if term else "intercepts" for term in terms]
        self.varies = np.array([kind in self.plan.varying for kind in kinds], dtype=bool)
        for name in (name for part in self.parts for name in part.numeric_columns()):
            column = rows.select(read_numeric(frame, [name], codes)[:, 0])
            low, high = rounded_range(column)
            self.ranges[name] = (low, column.mean(), high)

    def _columns(self, frame: Frame, rows: Rows, codes: MissingCodes) -> Floats:
        columns = [np.broadcast_to([0.0, 1.0, 0.0], (rows.n_used, LEADING)), self.design(frame, rows, codes)]
        columns += [self.zero.design(frame, rows, codes)] if self.zero else []
        columns += [self.random.matrix(frame, rows, codes)] if self.random else []
        return np.concatenate(
            columns, axis=1, out=np.empty((rows.n_used, sum(x.shape[1] for x in columns)), order="F")
        )

    def _unscaled(self, frame: Frame, rows: Rows, codes: MissingCodes) -> Floats:
        observed = self.outcome.read(frame, rows, codes)
        values = self._columns(frame, rows, codes)
        values[:, 0], values[:, 1], values[:, 2] = *observed, self.predictors.offset(frame, rows, codes)
        return values

    def _learn_scales(self, values: Floats) -> None:
        """Whitens the terms in place."""
        if len(values) <= len(self.varies):
            raise DataError(f"{len(self.varies)} coefficients need more than {len(values)} rows.")
        self.basis = Basis.whiten(values[:, self.terms], [self.names[j] for j in self.order], centre=False)
        self.mean = values[:, 0].sum() / values[:, 1].sum()
        if self.outcome.family == "gaussian":
            net = values[:, 0] - values[:, 2]
            self.centre = float(net.mean()) if self.predictors.formula.intercept else 0.0
            self.scale = float(net.std())
            if self.random:
                self.random.scale = self.scale
            terms, net = values[:, self.terms], net - self.centre
            left = unexplained(net, terms)
            if not np.abs(left).max() > 1e-6 * self.scale > 0:
                raise DataError(
                    f"the terms fit {quoted(self.outcome.response.label)} exactly, so it has no residual "
                    "variance."
                )

    def _scaled(self, values: Floats) -> Floats:
        values[:, 0] = (values[:, 0] - self.centre) / self.scale
        values[:, 2] /= self.scale
        return values
