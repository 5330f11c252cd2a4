"""A model whose structural part was fitted after its measurement part."""

import math
from dataclasses import dataclass
from typing import Any, NoReturn

import pandas as pd

from latentia import _core
from latentia.errors import ModelError
from latentia.results.document import Summary, Table, number
from latentia.results.fit import Fit, flat_frame
from latentia.results.sem import methods
from latentia.results.sem.fit import SemFit


@dataclass(kw_only=True, repr=False, eq=False)
class SamFit(SemFit):
    """The result of `sam`. It has no likelihood, and its test is that of the structural part."""

    #: The factors of each measurement block, and its test.
    measurement: list[tuple[list[str], dict[str, Any]]]
    #: The variables of the second step, and their `cov` and `mean` in each group.
    structural: list[str]
    latent: list[dict[str, Any]]

    def measurement_tests(self) -> pd.DataFrame:
        """The normal-theory χ² test of each measurement block."""
        tests = [test for _, test in self.measurement]
        return flat_frame(
            {
                "factors": [", ".join(factors) for factors, _ in self.measurement],
                "chisq": [max(test["statistic"], 0.0) for test in tests],
                "df": [test["df"] for test in tests],
                "pvalue": [self._pvalue(test["statistic"], test["df"]) for test in tests],
            }
        )

    def latent_cov(self) -> pd.DataFrame:
        """The corrected covariance matrix to which the structural part was fitted."""
        names = self.structural
        cov: pd.DataFrame = self._by_block(
            [pd.DataFrame(part["cov"], names, names, copy=True) for part in self.latent]
        )
        return cov

    def summary(self, standardized: bool = True) -> Summary:
        """The tests of both steps and the estimates, for a terminal or a notebook."""
        summary = super().summary(standardized)
        tables = {section.title: section for section in summary.sections if isinstance(section, Table)}
        tables["Model Test User Model"].title = "Test of the Structural Part"
        if self.recipe.method.se == "standard":
            tables[""].rows = [
                [name, "Two-step" if name == "Standard errors" else value] for name, value in tables[""].rows
            ]
        rows = [
            [factors, number(chisq), str(df), number(pvalue)]
            for factors, chisq, df, pvalue in self.measurement_tests().itertuples(index=False)
        ]
        summary.sections.insert(2, Table("Measurement Blocks", rows, ["", "Chi-square", "df", "P-value"]))
        return summary

    def _pvalue(self, statistic: float, df: int) -> float:
        """None for a measurement block under a survey design, which the test does not allow for."""
        design = self.design
        plain = design.sampling is None and design.cluster is None and design.strata is None
        return _core.chisq_sf(statistic, df) if df > 0 and plain else math.nan

    def _measures(self) -> dict[str, float]:
        """The plain statistic treats the corrected covariances as a sample's, so it gets no p-value."""
        chisq, df, scaling = max(self.test["statistic"], 0.0), self.test["df"], self.test["scaling"]
        measures = {"npar": self.n_params, "ntotal": self.n_obs, "chisq": chisq, "df": df}
        if scaling is not None and df > 0:
            measures |= {
                "chisq_scaled": chisq / scaling,
                "df_scaled": df,
                "pvalue_scaled": _core.chisq_sf(chisq / scaling, df),
                "chisq_scaling_factor": scaling,
            }
        return measures | self._residual_measures()

    def _notes(self) -> list[str]:
        notes = ["The SRMR is that of the whole model."]
        if self.test["df"] > 0:
            notes.append(
                "Without complete rows, the structural test cannot be scaled for the first step and has no "
                "p-value."
                if self.test["scaling"] is None
                else "Only the scaled structural test allows for the first step."
            )
        return notes

    def _methods(self) -> list[str]:
        errors = ["Standard errors allowed for the first step."] * (self.recipe.method.se == "standard")
        return [
            "A structural equation model was fitted in two steps (structural after measurement): first "
            f"{len(self.measurement)} measurement block{'s' * (len(self.measurement) > 1)}, then the "
            "structural part, to covariances corrected for measurement error.",
            *methods.specification(self),
            *methods.missing_values(self),
            *(errors or methods.errors(self)),
        ]

    def _headline(self) -> str:
        return "Each measurement block and the structural part have tests of their own."

    def _influence(self) -> str:
        return "two-step estimates have no scores for single rows; diagnose the same model in sem()"

    def _difference_test(self, restricted: Fit) -> str:
        return "two-step fits have no likelihood ratio; use wald_test()"

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise ModelError(
            "this needs estimates that minimize one fit function, which those of sam() do not. Use "
            "wald_test(), or fit the model with sem()."
        )

    _score_tests = _released = _moment_variances = _robust_measures = _refuse
