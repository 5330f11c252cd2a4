"""What least-squares fits share: t tests, and heteroscedasticity-consistent errors by name."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from latentia.arrays import Floats, product
from latentia.results.document import Notes, Table
from latentia.results.intervals import student_columns
from latentia.results.likelihood import LikelihoodFit
from latentia.specs.regression.errors import Errors


@dataclass(kw_only=True, repr=False, eq=False)
class StudentFit(LikelihoodFit):
    errors: Errors = field(default_factory=Errors)
    #: Of the t tests; infinite for z tests.
    degrees: float = math.inf

    def _is_least_squares(self) -> bool:
        return False

    def _inflation(self, n_coefficients: int) -> float:
        """HC1's factor on the sandwich, which for `G` clusters already has ``G/(G − 1)``."""
        if self.errors.consistent != "HC1":
            return 1.0
        return (self.n_obs - (self.design.cluster is not None)) / max(self.n_obs - n_coefficients, 1)

    def _use(self, covariance: Floats | None) -> None:
        """Take the standard errors from this covariance of the core's parameters."""
        if covariance is not None:
            se = np.sqrt(np.maximum((product(self.jacobian, covariance) * self.jacobian).sum(axis=1), 0))
            self.core_covariance, self.se = covariance, np.where(np.isnan(self.se), np.nan, se)

    def _inference(self, level: float, interval: str | None = None) -> dict[str, Any]:
        columns = super()._inference(level, interval)
        if math.isinf(self.degrees):
            return columns
        return student_columns(self.est, self.se, level, np.full(len(self.est), float(self.degrees)))

    def _facts(self) -> list[list[str]]:
        facts = super()._facts()
        for fact in (fact for fact in facts if fact[0] == "Standard errors"):
            fact[1] = self._errors_name() or fact[1]
        return facts + [["Degrees of freedom of t", f"{self.degrees:.0f}"]] * math.isfinite(self.degrees)

    def _errors_name(self) -> str:
        """Nothing if the shared name is right."""
        if self.standard_errors == "sandwich":
            kind = "sandwich" if self.design.cluster is None else "cluster-robust"
            return f"{kind} ({self.errors.consistent or 'HC0'})"
        if self.standard_errors == "observed" and self._is_least_squares():
            return "least squares"
        return "expected information" * self.errors.is_expected

    def _sections(self) -> list[Table | Notes]:
        sections = super()._sections()
        for table in (part for part in sections if isinstance(part, Table) and math.isfinite(self.degrees)):
            table.header = [*table.header[:3], "t-value", "P(>|t|)"]
        return sections

    def _methods(self) -> list[str]:
        sentences = super()._methods()
        if self._is_least_squares():
            sentences = [
                own.replace("fitted by maximum likelihood", "fitted by least squares") for own in sentences
            ]
        if (name := self._errors_name()) and self.converged:
            sentences[-1] = f"The standard errors were: {name}."
        return sentences
