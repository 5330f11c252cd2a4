"""A regression without random effects."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.arrays import Flags, Floats
from latentia.errors import DataError, ModelError, quoted
from latentia.families import NORMAL
from latentia.parameters import Parameter
from latentia.results.document import Notes, Table, number
from latentia.results.findings import Finding, Skipped
from latentia.results.fit import Fit
from latentia.results.likelihood import LikelihoodFit
from latentia.results.regression import text
from latentia.results.regression.averages import leans_on
from latentia.results.regression.covariance import adjusted_covariance
from latentia.results.regression.formula_fit import FormulaFit
from latentia.results.regression.predictions import refuse_overflow
from latentia.results.regression.spans import without_spanned
from latentia.results.regression.student import StudentFit
from latentia.specs.regression.errors import Errors


@dataclass(kw_only=True, repr=False, eq=False)
class RegressionFit(FormulaFit, StudentFit):
    #: For each row of the table, whether the likelihood keeps rising as it goes to infinity.
    diverging: Flags = field(default_factory=lambda: np.zeros(0, dtype=bool))
    #: Further measures of fit.
    statistics: dict[str, float] = field(default_factory=dict)

    def residuals(self, kind: str = "response") -> pd.DataFrame:
        """Observed less fitted values, with one row for each row of the data.

        Parameters
        ----------
        kind : {"response", "pearson"}, default "response"
            In the outcome's units (successes, for a binomial), or divided by its modelled SD.
        """
        kind = options.choice("kind", kind, ["response", "pearson"])
        if self.reading.levels:
            raise ModelError(
                "categories have no residuals. Compare them with the probabilities of predict()."
            )
        arrays = self._residual_arrays()
        residuals = self.arrays["outcome"] - self._fixed_answer({"quantity": "response"}, arrays)["values"]
        refuse_overflow(residuals)
        unit = (
            self._fixed_answer({"quantity": "sd"}, arrays)["values"]
            if kind == "pearson"
            else 1 / self.reading.scale
        )
        return self.rows.frame(residuals / unit, [self.reading.label])

    def _residual_arrays(self) -> dict[str, Any]:
        return self.arrays

    def _finish(self, errors: Errors) -> None:
        """Turn the shared layer's results into a regression's."""
        unknown, shared, covariance = self._unknown(), self._problems(), self.core_covariance
        self.errors, self.diverging = errors, leans_on(self.jacobian[:, : len(unknown)], unknown) & ~self.held
        own = [note for note in self.warnings if note not in shared]
        self._refuse_complete_separation()
        if covariance is not None and self.bread is not None and self.draws is None:
            covariance = adjusted_covariance(self, errors, covariance, self.bread)
        if self.reading.is_linear:
            covariance = self._finish_linear(covariance)
        self._use(covariance if self.draws is None else None)
        self.se[self.diverging] = np.nan
        if self.diverging.any() and not (self.unidentified & ~self.diverging).any():
            self.deficiency = 0
        self.warnings = own + self._problems()

    def _finish_linear(self, covariance: Floats | None) -> Floats | None:
        """The unbiased variance, t tests and R². The parameters stay those of maximum likelihood."""
        size = self.n_params - 1
        ratio = self.n_obs / (self.n_obs - size)
        self.est[-1], self.jacobian[-1] = self.est[-1] * ratio, self.jacobian[-1] * ratio
        if self.draws is not None:
            self.draws.values[-1] *= ratio
            self.se[-1] *= ratio
        else:
            self.degrees = self.design.degrees(self.n_obs - size)
        self.statistics = {"sigma": math.sqrt(self.est[-1])} | self._explained()
        return (
            covariance * ratio
            if covariance is not None and self.standard_errors == "observed"
            else covariance
        )

    def _explained(self) -> dict[str, float]:
        values, has_intercept = self.arrays["outcome"][:, 0], self.reading.parts["mean"].has_intercept
        values = np.log(values) if self.reading.request.family == "lognormal" else values
        values = values - (self.arrays["mean_offset"][:, 0] if "mean_offset" in self.arrays else 0)
        counts = np.ones(len(values)) if (own := self.design.weights()) is None else own
        if self.reading.request.weights is not None:
            counts = counts * np.exp(-2 * self.arrays["dispersion_offset"][:, 0])
        centre = np.average(values, weights=counts) if has_intercept else 0.0
        total = float((counts * (values - centre) ** 2).sum()) * self.reading.scale**2
        adjusted = 1 - self.est[-1] * (self.n_obs - has_intercept) / total
        return {"r2": 1 - self.est[-1] * (self.n_obs - self.n_params + 1) / total, "r2_adjusted": adjusted}

    def _refuse_complete_separation(self) -> None:
        request = self.reading.request
        if request.family in ("binomial", "ordinal", "nominal") and self.diverging.any():
            terms = np.array([row.op == "~" for row in self.parameters])
            if (self.loglik or 0.0) > -1e-3:
                raise DataError(
                    f"complete separation: the terms predict {quoted(self.reading.label)} perfectly, so the "
                    f"estimates of {self._named(terms & self.diverging)} are infinite. Leave out or coarsen "
                    "the term that separates the outcomes."
                )

    def _unknown(self) -> Floats:
        return self.facts["diverging"]

    def _degrees(self, gradients: Floats) -> Floats:
        return np.full(len(gradients), self.degrees, dtype=np.float64)

    def _is_least_squares(self) -> bool:
        return self.reading.is_linear

    def _has_plain_dispersion(self) -> bool:
        request = self.reading.request
        return (
            "dispersion" in self.reading.parts
            and not request.models_dispersion
            and request.family not in NORMAL
        )

    def _measures(self) -> dict[str, float]:
        return super()._measures() | self.statistics

    def _standardized(self) -> dict[str, Any]:
        part = self.reading.parts["mean"]
        if not (self.reading.is_linear and part.has_intercept) or self.reading.request.weights is not None:
            raise ModelError("only an unweighted linear model with an intercept has a standardized solution.")
        if self.design.weights() is not None:
            raise ModelError("a weighted fit has no standardized solution. Standardize the columns first.")
        # The SDs divide by n, as in a structural equation model.
        sd = math.sqrt(
            self.est[-1] * (self.n_obs - self.n_params + 1) / self.n_obs / (1 - self.statistics["r2"])
        )
        std_nox = np.append(self.est[:-1] / sd, 1 - self.statistics["r2"])
        spreads = np.r_[1.0, np.linalg.norm(part.basis.triangle[2:, 2:], axis=0), 1.0]
        return {"std_lv": self.est, "std_all": std_nox * spreads, "std_nox": std_nox}

    def _sections(self) -> list[Table | Notes]:
        names = {"r2": "R²", "r2_adjusted": "Adjusted R²", "sigma": "Residual SD"}
        return [
            Table("Least squares", [[names[key], number(x)] for key, x in self.statistics.items()]),
            *super()._sections(),
        ]

    def _heading(self, row: Parameter) -> tuple[str, str, str]:
        return ("Thresholds", row.lhs, row.rhs) if row.op == "|" else super()._heading(row)

    def _problems(self) -> list[str]:
        diverging = [row for row, flag in zip(self.parameters, self.diverging, strict=False) if flag]
        first = [text.divergence(self.reading, diverging, self._named(self.diverging))] if diverging else []
        return first + super()._problems() + ([] if self.converged else text.obstacles(self.reading))

    def _diagnoses(self) -> list[Finding | Skipped]:
        from latentia.diagnosis.regression import variance_findings

        # Given predicted effects, Pearson's test of counts errs on the safe side. Koenker's does not apply.
        return variance_findings(self) if type(self) is RegressionFit or not self.reading.is_linear else []

    def _not_nested(self, restricted: LikelihoodFit) -> str:
        if not isinstance(restricted, RegressionFit):
            return "only the smaller one has random effects"
        own, other = self.reading.request, restricted.reading.request
        if (own.family, own.link, own.zeros) != (
            other.family,
            other.link,
            other.zeros,
        ) and not self._adds_dispersion(restricted):
            return "they differ in family, link or the model for zeros, so the likelihood ratio is not χ²"
        if own.weights != other.weights or _offsets(self) != _offsets(restricted):
            return "they differ in their weights or offsets"
        restricted = without_spanned(self, restricted)
        is_covered = own.models_dispersion and self.reading.parts["dispersion"].has_intercept
        if is_covered and not other.models_dispersion:
            names = {row.name for row in self.parameters}
            label = self.reading.label
            names |= {f"{label}~~{label}", f"{label}.dispersion~1"}
            lacking = np.array([names.isdisjoint(row.spellings()) for row in restricted.parameters])
            return f"only the smaller one estimates {restricted._named(lacking)}" if lacking.any() else ""
        return super()._not_nested(restricted)

    def _adds_dispersion(self, restricted: "RegressionFit") -> bool:
        """Whether it is the negative binomial form of the Poisson fit `restricted`."""
        own, other = self.reading.request, restricted.reading.request
        is_pair = (own.family, other.family) == ("negative_binomial", "poisson") and not own.models_dispersion
        return is_pair and (own.link, own.zeros) == (other.link, other.zeros)

    def _boundaries(self, restricted: Fit) -> int:
        """How many parameters `restricted` holds at the edge of their range, as a dispersion of 0."""
        return int(isinstance(restricted, RegressionFit) and self._adds_dispersion(restricted))

    def _difference_test(self, restricted: Fit) -> dict[str, float] | str:
        """One boundary gives an even mixture of two χ² (Self and Liang, 1987). With more, that mixture
        is conservative (Kodde and Palm, 1986).
        """
        test = super()._difference_test(restricted)
        if isinstance(test, dict) and self._boundaries(restricted):
            statistic, df = test["chisq_diff"], test["df_diff"]
            fewer = _core.chisq_sf(statistic, df - 1) if df > 1 else float(statistic < 1e-5)
            test["pvalue"] = (test["pvalue"] + fewer) / 2
        return test


def _offsets(fit: RegressionFit) -> set[tuple[str, str]]:
    formulas = fit.reading.request.formulas
    return {(part, own.variables[j].label) for part, own in formulas.items() for j in own.offsets}
