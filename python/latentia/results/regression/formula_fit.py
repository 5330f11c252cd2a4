"""What every regression from a formula can answer, with or without random effects."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.arrays import Floats
from latentia.data.design import Design
from latentia.data.frame import Frame
from latentia.data.rows import Rows
from latentia.data.snapshot import Snapshot
from latentia.results.fit import Fit
from latentia.results.likelihood import LikelihoodFit, Problem
from latentia.results.modelled import atoms
from latentia.results.regression import effects, means, text
from latentia.results.regression.predictions import Predicted
from latentia.results.regression.simulated import simulated
from latentia.simulation.draw import Draw
from latentia.specs.regression.reading import Reading
from latentia.specs.regression.table import compiled

if TYPE_CHECKING:
    from matplotlib.figure import Figure

At = Mapping[str, Any] | None


@dataclass(kw_only=True, repr=False, eq=False)
class FormulaFit(LikelihoodFit):
    """Predictions and effects are those of the fixed part. A subclass may change `_fixed` and `_degrees`."""

    reading: Reading
    snapshot: Snapshot

    def predict(
        self,
        data: Any = None,
        *,
        se: bool = False,
        kind: str = "response",
        quantiles: float | Sequence[float] | None = None,
    ) -> pd.DataFrame:
        """Fitted values, with one row for each row of `data`. New rows need no outcome.

        Parameters
        ----------
        data : DataFrame, optional
            By default the fitted rows. A row that lacks a covariate gets NaN.
        se : bool, default False
            Add a standard error for each column, by the delta method.
        kind : {"response", "link", "sd", "zero"}, default "response"
            The expected outcome (per trial; for categories, their probabilities), the linear predictor,
            the outcome's standard deviation, or the probability of a zero.
        quantiles : float or list of float, optional
            In place of `kind`, these quantiles of a new outcome, at the estimates.
        """
        predicted = Predicted.of(self.reading, kind, quantiles, options.flag("se", se))
        return predicted.frame(self, *self._covariates(data))

    def marginal_effects(
        self,
        variables: options.Names | None = None,
        *,
        by: options.Names | None = None,
        at: At = None,
        data: Any = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Average marginal effects: the change in the expected outcome, averaged over the rows.

        Parameters
        ----------
        variables : str or list of str, optional
            Columns, by default all covariates. A numeric one gives a slope, through every term and
            part that uses it. A categorical or 0/1 column gives each level against the first.
        by : str or list of str, optional
            Average within the groups of these columns.
        at : dict, optional
            Set these columns to each of the given values first, as in ``{"age": [40, 60]}``.
        data : DataFrame, optional
            The rows to average over. By default the fitted ones, with their weights.
        level : float, default 0.95
            The coverage of the intervals.
        """
        return effects.marginal_effects(self, variables, by, at, data).table(self, level)

    def slopes(
        self,
        variable: str,
        *,
        by: options.Names | None = None,
        at: At = None,
        scale: str = "link",
        weights: str = "equal",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Simple slopes of a numeric covariate at given values of its moderators.

        Parameters
        ----------
        variable : str
            The column whose slope is wanted.
        by : str or list of str, optional
            The moderators: each level of a factor, or a number's mean and one SD to either side.
        at, scale, weights, level
            As in `marginal_means`.
        """
        return means.slopes(means.Grid.of(self, by, at, scale, weights), variable).table(self, level)

    def marginal_means(
        self,
        variables: options.Names | None = None,
        *,
        by: options.Names | None = None,
        at: At = None,
        scale: str = "link",
        weights: str = "equal",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Estimated marginal (least-squares) means for each combination of `variables` and `by`.

        Parameters
        ----------
        variables, by : str or list of str, optional
            Columns. A factor takes each level; a number its mean and one SD to either side.
        at : dict, optional
            Values to use in place of those, as in ``{"week": [0, 4, 8]}``.
        scale : {"link", "response"}, default "link"
            Average the linear predictor, or the expected outcome.
        weights : {"equal", "observed"}, default "equal"
            Give the levels of other factors equal weight and hold other numbers at their means, or
            average over the fitted rows.
        level : float, default 0.95
            The coverage of the intervals.
        """
        names = options.names("by", by) + options.names("variables", variables)
        return means.Grid.of(self, names, at, scale, weights).means().table(self, level)

    def contrasts(
        self,
        variable: str,
        *,
        by: options.Names | None = None,
        method: str = "control",
        reference: Any = None,
        adjust: str = "none",
        at: At = None,
        scale: str = "link",
        weights: str = "equal",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Differences between marginal means, such as treatment against control at each visit.

        Parameters
        ----------
        variable : str
            The column whose values are compared.
        by : str or list of str, optional
            Compare them within each combination of these columns.
        method : {"control", "pairwise", "consecutive"}, default "control"
            Each value against `reference`, against every earlier one, or against the one before.
        reference : optional
            The control. By default the first value.
        adjust : {"none", "holm", "bonferroni"}, default "none"
            Adjust the p-values for all the comparisons in the table. Intervals are then Bonferroni's.
        at, scale, weights, level
            As in `marginal_means`.
        """
        grid = means.Grid.of(self, [*options.names("by", by), variable], at, scale, weights, last=variable)
        return means.contrasts(grid, variable, method, reference).table(self, level, adjust)

    def _fixed(self) -> tuple[Floats, Floats | None]:
        """The parameters of ``table.compiled(reading)``, and their covariance. By default the first ones."""
        size, covariance = self._n_fixed(), self.core_covariance
        return self.core_params[:size], None if covariance is None else covariance[:size, :size]

    def _degrees(self, gradients: Floats) -> Floats:
        """Degrees of freedom of the estimates with these derivatives: estimates × `_fixed`."""
        return np.full(len(gradients), np.inf)

    def _unknown(self) -> Floats:
        """`_fixed` × orthonormal directions in which the estimates are not finite."""
        return np.zeros((self._n_fixed(), 0))

    def _n_fixed(self) -> int:
        return compiled(self.reading).n_free

    def _fixed_answer(self, question: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Floats]:
        """``regression::answers``. Random effects can enter as offsets."""
        spec = json.loads(self.spec) | {"model": {"regression": self.reading.model()}}
        problem = Problem.of(json.dumps(spec), arrays, Design())
        return _core.likelihood_answer(problem, self._fixed()[0], json.dumps(question), self.runtime)

    def _covariates(self, data: Any) -> tuple[Rows, dict[str, Any]]:
        """The rows of `data` that can be predicted, and their arrays."""
        if data is None:
            names = [f"{part}{end}" for part in self.reading.parts for end in ("", "_offset")]
            return self.rows, {name: self.arrays[name] for name in names if name in self.arrays}
        frame = Frame(data)
        rows = Rows(frame.index)
        rows.keep(~self.reading.missing(frame))
        return rows, self.reading.covariates(frame, rows)

    def _row_weights(self) -> Floats | None:
        """How many cases each fitted row stands for, in an average."""
        return self.design.weights()

    def _case_weights(self) -> Floats | None:
        """Those times any `weights` that multiply the log densities."""
        weights = self._row_weights()
        if "weights" not in self.arrays:
            return weights
        return np.asarray(self.arrays["weights"][:, 0] * (1 if weights is None else weights))

    def _simulate(self, draw: Draw) -> pd.DataFrame:
        return simulated(self, draw)

    def _plots(self) -> dict[str, Callable[..., "Figure"]]:
        from latentia.plots import regression

        return {kind: partial(draw, self) for kind, draw in regression.PLOTS.items()}

    def _title(self) -> str:
        return text.title(self.reading)

    def _facts(self) -> list[list[str]]:
        request = self.reading.request
        return [["Family and link", f"{request.family}, {request.link}"], *super()._facts()]

    def _notes(self) -> list[str]:
        return text.notes(self.reading) + super()._notes()

    def _kind(self) -> type:
        return FormulaFit

    def _fingerprint(self) -> tuple[list[str], Floats]:
        values = self.arrays["outcome"][:, 0] * self.reading.scale + self.reading.centre
        weights, spread = self._case_weights(), values.std()
        standard = (values - values.mean()) / (spread or 1)
        moments = [np.average(power, weights=weights) for power in (standard, standard * standard * standard)]
        total = len(values) if weights is None else weights.sum()
        return [self.reading.label], np.array([values.mean(), spread, total, *moments], dtype=np.float64)

    def _mismatch(self, other: Fit) -> str:
        assert isinstance(other, FormulaFit)
        if atoms(self.reading.request, self.reading.limits) != atoms(
            other.reading.request, other.reading.limits
        ):
            return "one has probabilities where the other has densities"
        if self._restriction() != other._restriction():
            return (
                "a REML likelihood compares only with one of the same fixed terms. Fit both with reml=False"
            )
        return ""

    def _restriction(self) -> Any:
        """What else a restricted likelihood depends on."""
        return None
