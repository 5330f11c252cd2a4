"""A regression with random effects or correlated residuals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Floats, product
from latentia.errors import ModelError
from latentia.results.document import Notes, Table, number
from latentia.results.fit import Fit
from latentia.results.intervals import student_columns
from latentia.results.likelihood import LikelihoodFit
from latentia.results.mixed import components, nesting, predictions, text
from latentia.results.mixed.simulated import drawn_effects, simulated
from latentia.results.regression.fit import RegressionFit
from latentia.results.regression.predictions import Predicted
from latentia.simulation.draw import Draw
from latentia.specs.mixed.effects import Effects
from latentia.specs.mixed.residual import Residual

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(kw_only=True, repr=False, eq=False)
class MixedFit(RegressionFit):
    """Marginal means, slopes and effects are those of a group whose random effects are 0."""

    effects: Effects
    residual: Residual | None
    reml: bool
    #: Whether the integral over the effects has a closed form.
    is_exact: bool
    #: The columns that name the independent units; none for crossed effects.
    unit_columns: list[str]

    def predict(
        self,
        data: Any = None,
        *,
        se: bool = False,
        kind: str = "response",
        quantiles: float | Sequence[float] | None = None,
        random: bool = True,
    ) -> pd.DataFrame:
        """Fitted values, with one row for each row of `data`. New rows need no outcome.

        Parameters
        ----------
        data : DataFrame, optional
            By default the fitted rows. A row that lacks a covariate gets NaN. A new or missing group
            gets the population's mean effect, which is 0.
        se : bool, default False
            Add standard errors, which allow for the uncertainty of the predicted random effects.
        kind : {"response", "link", "sd", "zero"}, default "response"
            The expected outcome (per trial; for categories, their probabilities), the linear predictor,
            the outcome's standard deviation, or the probability of a zero.
        quantiles : float or list of float, optional
            In place of `kind`, these quantiles of a new outcome, given the estimates and the effects.
        random : bool, default True
            Add each group's predicted effects. With False, `data` needs no groups.
        """
        predicted = Predicted.of(self.reading, kind, quantiles, options.flag("se", se))
        return predictions.predict(self, predicted, data, options.flag("random", random))

    def random_effects(self, level: float = 0.95) -> pd.DataFrame:
        """The predicted effects: a row for each grouping `factor`, `term` and `group`.

        They are conditional modes, and `se` is their conditional SD at the estimates, as in lme4.

        Parameters
        ----------
        level : float, default 0.95
            The coverage of ``ci_lower`` to ``ci_upper``.
        """
        return components.random_effects(self, options.proportion("level", level))

    def variance_components(self) -> pd.DataFrame:
        """The variances and covariances, with `sd_cor`: the standard deviation or the correlation."""
        return components.variance_components(self)

    def icc(self, level: float = 0.95) -> pd.DataFrame:
        """Each grouping factor's share of the variance that the fixed terms leave, and their total.

        Random slopes are averaged over the fitted rows. Other families than the Gaussian are
        measured on the scale of their link.

        Parameters
        ----------
        level : float, default 0.95
            The coverage of the intervals, which are made on the logit scale.
        """
        return components.icc(self, options.proportion("level", level))

    @property
    def _has_t(self) -> bool:
        return (
            "precision_slopes" in self.facts and self.standard_errors == "observed" and self.bread is not None
        )

    @property
    def _is_unstructured(self) -> bool:
        return self.residual is not None and self.residual.kind == "unstructured"

    def _finish(self, errors: Any) -> None:
        if self.effects.between is not None:
            self.facts["stretches"] = predictions.mean_stretches(self)
        super()._finish(errors)

    def _finish_linear(self, covariance: Floats | None) -> Floats | None:
        return covariance

    def _fixed(self) -> tuple[Floats, Floats | None]:
        """With an unstructured covariance, each visit's log SD is an offset and the log dispersion is 0."""
        params, covariance = super()._fixed()
        if not self._is_unstructured:
            return params, covariance
        return np.append(params[:-1], 0.0), None if covariance is None else np.pad(
            covariance[:-1, :-1], (0, 1)
        )

    def _unknown(self) -> Floats:
        return self.facts.get("diverging", np.zeros((self._n_fixed(), 0)))

    def _degrees(self, gradients: Floats) -> Floats:
        """Satterthwaite's ``2v² / Var(v)`` for the variance `v` of each combination of coefficients."""
        if not self._has_t or self.bread is None:
            return np.full(len(gradients), np.inf)
        size, slopes = len(self.reading.parts["mean"].names), self.facts["precision_slopes"]
        moved = product(gradients[:, :size], self.bread[:size, :size])
        changes = np.einsum("ijk,ej->eik", slopes.reshape(size, size, -1), moved)
        changes = np.einsum("eik,ei->ek", changes, moved)
        spread = (product(changes, self.bread[size:, size:]) * changes).sum(axis=1)
        variance = (moved * gradients[:, :size]).sum(axis=1)
        return np.where(spread > 0, 2 * variance**2 / np.where(spread > 0, spread, 1.0), np.inf)

    def _inference(self, level: float, interval: str | None = None) -> dict[str, Any]:
        columns = super()._inference(level, interval)
        if self._has_t:
            degrees = self._degrees(self.jacobian)
            columns = student_columns(self.est, self.se, level, degrees)
            columns["df"] = np.where(np.isfinite(degrees), degrees, np.nan)
        return columns

    def _standardized(self) -> dict[str, Any]:
        raise ModelError("a mixed model has no standardized solution. Standardize the columns first.")

    def _row_weights(self) -> Floats | None:
        """The design has a weight for each outermost group."""
        weights = self.design.weights()
        return None if weights is None else np.repeat(weights, np.diff(self.arrays["bounds"][:, 0]))

    def _residual_arrays(self) -> dict[str, Any]:
        return self.arrays | predictions.conditional(self, None)[1]

    def _simulate(self, draw: Draw) -> pd.DataFrame:
        return simulated(self, draw)

    def _draw_latent(self, data: Any, random: np.random.Generator) -> pd.DataFrame:
        return drawn_effects(self, data, random)

    def _plots(self) -> dict[str, Callable[..., "Figure"]]:
        from latentia.plots import mixed

        return super()._plots() | {kind: partial(draw, self) for kind, draw in mixed.PLOTS.items()}

    def _title(self) -> str:
        return text.title(self)

    def _facts(self) -> list[list[str]]:
        return super()._facts() + text.facts(self)

    def _errors_name(self) -> str:
        return "cluster-robust (sandwich)" * (self.standard_errors == "sandwich")

    def _sections(self) -> list[Table | Notes]:
        sections = [part for part in super()._sections() if part.title != text.VARIANCES]
        table = next((part for part in sections if part.title == "Coefficients"), None)
        if self._has_t and isinstance(table, Table):
            degrees = self._inference(0.95)["df"][[row.op in ("~", "~1") for row in self.parameters]]
            cells = iter(number(df, 1) for df in degrees)
            table.rows = [
                [*line[:3], next(cells), *line[3:]] if len(line) > 1 else line for line in table.rows
            ]
            table.header = [*table.header[:3], "df", "t-value", "P(>|t|)"]
        return [*sections, text.variances(self)]

    def _notes(self) -> list[str]:
        return super()._notes() + text.notes(self)

    def _methods(self) -> list[str]:
        return text.methods(self) + LikelihoodFit._methods(self)[-1:] * (self.standard_errors != "none")

    def _problems(self) -> list[str]:
        return super()._problems() + text.problems(self)

    def _restriction(self) -> Any:
        return nesting.restriction(self)

    def _not_nested(self, restricted: LikelihoodFit) -> str:
        return nesting.not_nested(self, restricted, super()._not_nested)

    def _boundaries(self, restricted: Fit) -> int:
        return super()._boundaries(restricted) + nesting.boundaries(self, restricted)
