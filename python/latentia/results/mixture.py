"""The result of a latent class model."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.arrays import Floats
from latentia.data.design import Design
from latentia.data.frame import Frame
from latentia.data.responses import Responses
from latentia.data.rows import Rows
from latentia.errors import ModelError
from latentia.results import mixture_text
from latentia.results.document import Summary
from latentia.results.fit import Fit
from latentia.results.intervals import Draws
from latentia.results.mixture_table import Estimates, Layout

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: With fewer observations per cell of the full table, χ² and G² get no p-value.
LEAST_PER_CELL = 5
#: For a table with more cells, they are not reported at all.
MOST_CELLS = 10**9


@dataclass(kw_only=True, repr=False, eq=False)
class MixtureFit(Fit):
    """A fitted latent class model. Classes are numbered from 1, largest first."""

    #: The log-likelihood at which each start stopped; NaN if it degenerated.
    start_logliks: Floats
    #: How many starts reached the best log-likelihood.
    n_replicated: int
    iterations: int
    #: The relative entropy, from 0 to 1; NaN with one class.
    entropy: float
    #: "observed", "first_order", "sandwich", "bootstrap" or "none".
    standard_errors: str
    layout: Layout
    table: Estimates
    responses: Responses
    #: Pearson's χ² and G².
    table_fit: tuple[float, float] | None
    #: The number of independent directions that are not identified.
    deficiency: int
    #: The compiled model, and its parameters with their covariance, as the core has them.
    spec: str
    core_params: Floats
    core_covariance: Floats | None
    runtime: options.Runtime

    @classmethod
    def of(
        cls,
        found: dict[str, Any],
        spec: str,
        layout: Layout,
        responses: Responses,
        rows: Rows,
        design: Design,
        standard_errors: str,
        runtime: options.Runtime,
    ) -> "MixtureFit":
        """`found` is what the core returned."""
        local = found["uncertainty"] or {"covariance": None, "deficiency": 0}
        covariance, draws = None if standard_errors in ("none", "bootstrap") else local["covariance"], None
        table = layout.estimates(found, covariance)
        if found["draws"] is not None:
            draws, in_core = Draws.of(layout.in_user_units(found["draws"])), Draws.of(found["draws"]).values
            table.se = np.where(
                table.held | table.unidentified | table.diverging, np.nan, draws.standard_errors()
            )
            if in_core.shape[1] > 1:
                covariance = np.asfortranarray(np.cov(in_core[: layout.probabilities.stop]))
        fit = cls(
            loglik=found["loglik"],
            n_params=layout.n_free,
            n_obs=design.n_obs(rows.n_used),
            converged=found["converged"],
            warnings=[],
            parameters=layout.parameters(),
            est=table.est,
            se=table.se,
            rows=rows,
            design=design,
            draws=draws,
            start_logliks=found["record"]["logliks"],
            n_replicated=found["record"]["n_best"],
            iterations=found["iterations"],
            entropy=found["entropy"] if layout.n_classes > 1 else math.nan,
            standard_errors=standard_errors,
            layout=layout,
            table=table,
            responses=responses,
            table_fit=found["table_fit"],
            deficiency=local["deficiency"],
            spec=spec,
            core_params=found["params"],
            core_covariance=covariance,
            runtime=runtime,
        )
        fit.warnings = mixture_text.warnings(fit) + (draws.warnings() if draws else [])
        return fit

    @property
    def n_classes(self) -> int:
        return self.layout.n_classes

    @property
    def class_names(self) -> list[str]:
        return [f"class_{k + 1}" for k in range(self.n_classes)]

    @property
    def class_sizes(self) -> "pd.Series[float]":
        """The share of each class in the population, averaged over any covariates."""
        return pd.Series(self.est[self.layout.sizes], index=self.class_names, name="size", copy=True)

    @property
    def n_cells(self) -> int:
        """The number of possible patterns of complete answers."""
        return math.prod(len(levels) for levels in self.layout.coding.levels)

    def profiles(self, *, se: bool = False) -> pd.DataFrame:
        """The probability of each answer: one row per item and level, one column per class.

        ``se=True`` adds a column of standard errors for each class.
        """
        parts = [self.est, self.se] if options.flag("se", se) else [self.est]
        values = np.vstack([part[self.layout.probabilities].reshape(self.n_classes, -1) for part in parts])
        items, levels = (pd.Index(part, dtype=object) for part in zip(*self.layout.answers, strict=True))
        index = pd.MultiIndex.from_arrays([items, levels], names=["item", "level"])
        return pd.DataFrame(values.T, index=index, columns=self._columns(se))

    def predict(self, data: Any = None, *, se: bool = False) -> pd.DataFrame:
        """The posterior probability of each class, for each row of `data` or of the fitted data.

        A row with a missing covariate, or no answer at all, gets NaN. ``se=True`` adds standard
        errors, which reflect the uncertainty of the estimates.
        """
        if options.flag("se", se) and (self.core_covariance is None or self.deficiency):
            raise ModelError("se=True needs an identified fit with standard errors.")
        responses, rows = (
            (self.responses, self.rows) if data is None else self.layout.coding.read(Frame(data))
        )
        covariance = self.core_covariance if se else None
        values, errors = _core.predict_lca(self.spec, responses, self.core_params, covariance, self.runtime)
        return rows.frame(values if errors is None else np.hstack([values, errors]), self._columns(se))

    def summary(self) -> Summary:
        iterations = f"after {self.iterations} iterations"
        summary = self._opening("latent class model", iterations, mixture_text.facts(self))
        summary.sections += mixture_text.sections(self, self._measures(), self._inference(0.95))
        return summary

    def _columns(self, se: bool) -> list[str]:
        return self.class_names + [f"{name}_se" for name in self.class_names if se]

    def _measures(self) -> dict[str, float]:
        measures = super()._measures() | {"entropy": self.entropy}
        df = self.n_cells - 1 - self.n_params + self.deficiency
        if self.table_fit is not None and self.n_cells <= MOST_CELLS and df >= 0:
            is_testable = df > 0 and self.converged and self.n_obs >= LEAST_PER_CELL * self.n_cells
            pvalues = [_core.chisq_sf(value, df) if is_testable else math.nan for value in self.table_fit]
            names = ["chisq", "g2", "df", "pvalue", "g2_pvalue"]
            measures |= dict(zip(names, [*self.table_fit, df, *pvalues], strict=True))
        return measures

    def _inference(self, level: float, interval: str | None = None) -> dict[str, Any]:
        """Probabilities get Wald intervals from the logit scale, and no test against 0, their bound."""
        columns, shares = super()._inference(level, interval), slice(self.layout.n_logits, None)
        est, lower, upper = self.est[shares], columns["ci_lower"][shares], columns["ci_upper"][shares]
        if self.draws is None or str(interval).lower() == "wald":
            with np.errstate(all="ignore"):
                factor = np.exp((upper - est) / np.maximum(est * (1 - est), 1e-300))
                lower, upper = est / (est + (1 - est) * factor), est / (est + (1 - est) / factor)
        columns["ci_lower"][shares], columns["ci_upper"][shares] = lower.clip(0, 1), upper.clip(0, 1)
        columns["z"][shares] = columns["pvalue"][shares] = np.nan
        return columns

    def _covariance(self) -> tuple[list[str], Floats]:
        if self.core_covariance is None:
            raise ModelError("this fit has no standard errors.")
        free = [position for position, row in enumerate(self.parameters) if row.free is not None]
        covariance = self.layout.in_user_units(self.layout.in_user_units(self.core_covariance).T)
        known = np.where(np.isnan(self.se[free]), np.nan, 1.0)
        return [self.parameters[j].name for j in free], covariance[np.ix_(free, free)] * np.outer(
            known, known
        )

    def _plots(self) -> dict[str, Callable[..., "Figure"]]:
        from latentia.plots.profiles import plot_profiles

        return {"profiles": partial(plot_profiles, self)}

    def _fingerprint(self) -> tuple[list[str], Floats]:
        coding, weights = self.layout.coding, self.design.weights()
        order = sorted(range(len(coding.items)), key=coding.items.__getitem__)
        counts = [np.bincount(self.responses.codes[:, j], weights)[: len(coding.levels[j])] for j in order]
        return sorted(coding.items), np.concatenate([np.sort(count) for count in counts]).astype(np.float64)
