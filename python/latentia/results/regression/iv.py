"""The result of `latentia.iv`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Floats, product
from latentia.data.equation import Equation
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.outcome import Outcome
from latentia.data.rows import Rows
from latentia.data.snapshot import Snapshot
from latentia.data.withheld import kept
from latentia.errors import ModelError, listing
from latentia.results.document import Notes, Summary, Table, number
from latentia.results.fit import Fit, flat_frame
from latentia.results.regression.student import StudentFit
from latentia.simulation.draw import Draw
from latentia.simulation.outcome import written
from latentia.specs.regression.errors import Errors
from latentia.specs.regression.instruments import Stages, Test, Tested
from latentia.specs.regression.weights import read_weights

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: Staiger and Stock's (1997) rule of thumb for the first stage's F.
WEAK = 10
_METHODS = {"2sls": "two-stage least squares", "liml": "limited-information maximum likelihood"}


@dataclass(kw_only=True, repr=False, eq=False)
class IvFit(StudentFit):
    equation: Equation
    codes: MissingCodes
    method: str
    endogenous: list[str] = field(default_factory=list)
    excluded: list[str] = field(default_factory=list)
    tests: list[Test] = field(default_factory=list)
    #: With one endogenous regressor: its reduced form after the outcome's, and the unit of its slope there.
    reduced: Tested | None = None
    unit: float = 1.0
    #: These four are for `simulate`.
    outcome: Outcome | None = None
    instruments: Equation | None = None
    weights: str | None = None
    snapshot: Snapshot = field(default_factory=Snapshot)

    def diagnostics(self) -> pd.DataFrame:
        """Tests of the instruments, with the columns ``test, statistic, df1, df2, pvalue``.

        Each first stage's F (are the instruments weak?), Wu and Hausman's F (is least squares biased?),
        Sargan's or Hansen's χ² (do the instruments agree?), and Anderson and Rubin's F (are the
        endogenous slopes 0, however weak the instruments?).
        """
        columns = {
            name: [getattr(test, name) for test in self.tests]
            for name in ("statistic", "df1", "df2", "pvalue")
        }
        table = flat_frame({"test": [test.name for test in self.tests], **columns})
        return table.assign(df2=table["df2"].replace(np.inf, np.nan))

    def anderson_rubin(self, level: float = 0.95) -> pd.DataFrame:
        """A confidence set for the endogenous slope that is valid however weak the instruments are.

        Parameters
        ----------
        level : float, default 0.95
            Its coverage.

        Returns
        -------
        DataFrame
            ``ci_lower`` and ``ci_upper`` of each piece. Weak instruments give two rays or the whole
            line. No rows means that the instruments contradict each other.
        """
        if self.reduced is None:
            raise ModelError(
                f"this set is for one endogenous regressor, and the model has {listing(self.endogenous)}."
            )
        if math.isnan(self.tests[-1].statistic):
            raise ModelError("there are too few clusters for so many instruments.")
        pieces = np.array(self.reduced.accepted(options.proportion("level", level))).reshape(-1, 2)
        return pd.DataFrame(pieces * self.unit, columns=["ci_lower", "ci_upper"])

    def predict(self, data: Any = None, *, se: bool = False) -> pd.DataFrame:
        """The structural equation at each row's own regressors. New rows need no instruments.

        Parameters
        ----------
        data : DataFrame, optional
            By default the fitted rows.
        se : bool, default False
            Add the standard errors.
        """
        equation, label = self.equation, self.equation.lhs
        if data is None:
            rows, terms, offset = self.rows, self._unweighted()[:, :-1], self.arrays["offset"]
        else:
            rows = Rows((frame := Frame(data)).index)
            rows.keep(~equation.predictors.missing(frame, self.codes))
            terms = equation.matrix(frame, rows, self.codes)
            offset = equation.predictors.offset(frame, rows, self.codes)[:, None]
        values = offset + equation.centre + equation.scale * product(terms, self.core_params[:, None])
        if not options.flag("se", se):
            return rows.frame(values, [label])
        if self.core_covariance is None:
            raise ModelError("this fit has no standard errors.")
        errors = equation.scale * np.sqrt(np.abs((product(terms, self.core_covariance) * terms).sum(axis=1)))
        return rows.frame(np.column_stack([values, errors]), [label, f"{label}_se"])

    def residuals(self) -> pd.DataFrame:
        """The outcome less `predict`, with one row for each row of the data."""
        values = product(self._unweighted(), np.append(-self.core_params, 1.0)[:, None])
        return self.rows.frame(self.equation.scale * values, [self.equation.lhs])

    def summary(self) -> Summary:
        summary = super().summary()
        summary.title = f"latentia {self._title()}"
        return summary

    def _simulate(self, draw: Draw) -> pd.DataFrame:
        """Outcomes for whole rows of regressors and instruments, which keep whatever form they have.

        Fitted rows are always drawn afresh: in them, the first stage's residuals are exactly
        uncorrelated with the instruments, which would hide a part of the sampling error.
        """
        if self.outcome is None or self.instruments is None:
            raise ModelError("this saved fit does not hold its instruments. Fit it again to simulate.")
        first, second, fitted = self.instruments, self.equation, self.snapshot.frame
        names = [*second.predictors.columns, *first.predictors.columns, *options.several(self.weights)]
        if draw.data is not None or fitted is None:
            given = draw.given(names, None)
        else:
            draw = replace(draw, n=draw.size(self.n_obs, len(names)))
            given = draw.given(names, fitted, self.rows.used, None, self.design.weights())
        rows = Rows((frame := Frame(given)).index)
        columns = np.hstack([each.matrix(frame, rows, self.codes) for each in (second, first)])
        slopes, noise = self._outcome_given_all(), draw.random.standard_normal(len(given))
        if self.weights is not None:
            noise /= np.sqrt(read_weights(self.weights, frame, rows, self.codes))
        values = second.centre + second.scale * product(np.column_stack([columns, noise]), slopes)[:, 0]
        return given.assign(
            **written(self.outcome, values + second.predictors.offset(frame, rows, self.codes))
        )

    @kept
    def _outcome_given_all(self) -> Floats:
        """Its slopes on the regressors, on the instruments and on a standard normal error.

        The structural error is ``Vγ + e``, where ``V = X − ZΠ`` are the first stages' residuals.
        """
        weights, table = self.design.weights(), self.arrays["columns"]
        roots = 1.0 if weights is None else np.sqrt(weights)[:, None]
        terms, given = roots * table[:, :-1], roots * self.arrays["instruments"]
        errors = roots * table[:, -1:] - product(terms, self.core_params[:, None])
        stages: Floats = np.asarray(
            np.linalg.solve(product(given.T, given), product(given.T, terms)), dtype=float
        )
        left = terms - product(given, stages)
        control: Floats = np.asarray(
            np.linalg.lstsq(product(left.T, left), product(left.T, errors), rcond=1e-12)[0], dtype=float
        )
        sd = np.sqrt(np.square(errors - product(left, control)).sum() / self.n_obs)
        return np.vstack([self.core_params[:, None] + control, -stages @ control, sd])

    def _unweighted(self) -> Floats:
        columns: Floats = self.arrays["columns"]
        return columns / self.arrays["roots"] if "roots" in self.arrays else columns

    def _finish(self, stages: Stages, errors: Errors) -> None:
        self.loglik, self.errors = None, errors
        self.endogenous, self.excluded = stages.names, stages.excluded
        if self.draws is None:
            self.degrees = self.design.degrees(self.n_obs - self.n_params)
            self._use(
                None
                if self.core_covariance is None
                else self.core_covariance * self._inflation(self.n_params)
            )
        stages.is_robust = self.standard_errors in ("sandwich", "bootstrap") or self.design.is_complex
        stages.is_hc1 = errors.consistent == "HC1"
        self.tests = stages.tests(self.core_params)
        if len(self.endogenous) == 1:
            self.reduced = stages.reduced(np.hstack([stages.columns[:, -1:], stages.endogenous]))
            self.unit = self.equation.scale / float(stages.units[0])
        prefix = "First stage: " if len(self.endogenous) == 1 else "Conditional first stage: "
        for test in (test for test in self.tests if test.name.startswith(prefix) and test.statistic < WEAK):
            remedy = "Report anderson_rubin()." if self.reduced else "Rely on the Anderson-Rubin test."
            self.warnings.append(
                f"the instruments are weak for {test.name.removeprefix(prefix)!r} (first-stage F = "
                f"{test.statistic:.2f}), so its estimate is biased and its interval too short. {remedy}"
            )
        if any(math.isnan(test.statistic) for test in self.tests):
            self.warnings.append(
                "some tests of the instruments are undefined: there are too few clusters or rows for them."
            )

    def _title(self) -> str:
        return f"instrumental variables by {_METHODS[self.method]}"

    def _measures(self) -> dict[str, float]:
        sigma = self.equation.scale * math.sqrt(self.facts["variance"][0, 0])
        keys = {
            "First stage": "first_stage_f",
            "Wu-Hausman": "wu_hausman",
            "Sargan": "sargan",
            "Hansen J": "hansen_j",
        }
        measures = {"sigma": sigma, "kappa": float(self.facts["kappa"][0, 0])}
        # Of several first stages, the weakest is kept.
        for test in sorted(self.tests, key=lambda test: -test.statistic):
            if key := keys.get(test.name.partition(":")[0]):
                measures |= {key: test.statistic, f"{key}_pvalue": test.pvalue}
        return super()._measures() | measures

    def _facts(self) -> list[list[str]]:
        measures = self._measures()
        kappa = [["LIML's kappa", number(measures["kappa"], 5)]] * (self.method == "liml")
        return [["Residual SD", number(measures["sigma"])], *kappa, *super()._facts()]

    def _is_least_squares(self) -> bool:
        return True

    def _sections(self) -> list[Table | Notes]:
        rows = [
            [
                test.name,
                number(test.statistic),
                f"{test.df1:.0f}",
                f"{test.df2:.0f}" * math.isfinite(test.df2),
                number(test.pvalue),
            ]
            for test in self.tests
        ]
        return [
            *super()._sections(),
            Table("Tests of the instruments", rows, ["", "Statistic", "df1", "df2", "P-value"]),
        ]

    def _notes(self) -> list[str]:
        notes = [f"Endogenous: {listing(self.endogenous)}. Excluded instruments: {listing(self.excluded)}."]
        if self.reduced is not None and not math.isnan(self.tests[-1].statistic):
            pieces = " and ".join(
                f"{low:.4g} to {high:.4g}" for low, high in self.anderson_rubin().to_numpy()
            )
            notes.append(f"The 95% Anderson-Rubin set for {self.endogenous[0]} is {pieces or 'empty'}.")
        return notes + self.equation.predictors.notes()

    def _plots(self) -> dict[str, Callable[..., "Figure"]]:
        from latentia.plots.regression import plot_coefficients

        return {"coefficients": partial(plot_coefficients, self)}

    def _fingerprint(self) -> tuple[list[str], Floats]:
        values = (
            self._unweighted()[:, -1] * self.equation.scale
            + self.equation.centre
            + self.arrays["offset"][:, 0]
        )
        return [self.equation.lhs], np.array([values.mean(), values.std()])

    def _difference_test(self, restricted: Fit) -> str:
        return "instrumental variables have no likelihood"
