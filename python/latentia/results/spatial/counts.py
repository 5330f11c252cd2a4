"""Counts with a random effect for each area."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Floats, product
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.pair import within
from latentia.data.predictors import evaluate
from latentia.data.rows import Rows
from latentia.data.withheld import kept
from latentia.errors import ModelError, quoted
from latentia.results.document import number
from latentia.results.equations import modelled_levels
from latentia.results.likelihood import LikelihoodFit
from latentia.results.regression.predictions import refuse_overflow
from latentia.results.spatial.base import STRUCTURES, MapFit, given_rows
from latentia.results.spatial.moran import moran
from latentia.results.spatial.trend import Trend, variances_of
from latentia.simulation.draw import Draw
from latentia.simulation.outcome import written

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def count_tables(trend: Trend, frame: Frame, rows: Rows, codes: MissingCodes) -> dict[str, Any]:
    """For the core, of `rows` that have a count and covariates."""
    offset = trend.equation.predictors.offset(frame, rows, codes)
    return {
        "columns": trend.equation.matrix(frame, rows, codes),
        "counts": np.column_stack([*trend.outcome.read(frame, rows, codes), offset]),
        "areas": rows.select(np.arange(frame.n_rows, dtype=np.uint32))[:, None],
    }


@dataclass(kw_only=True, repr=False, eq=False)
class AreaCountsFit(MapFit):
    """The result of `latentia.spatial` for counts. Its likelihood is Laplace's approximation."""

    trend: Trend
    #: Whether it stands for one draw from a posterior.
    is_sampled: bool

    def predict(self, data: Any = None, *, se: bool = False) -> pd.DataFrame:
        """Each area's smoothed count, or its probability in a binomial model, and its ``effect``.

        A model of counts also has ``risk``, the count without its offset: with expected counts as the
        offset, the relative risk. An area without a count gets its effect from its neighbours.

        Parameters
        ----------
        data : DataFrame, optional
            All areas of the fitted map, in their order. The effects come from its counts if it has that
            column, and otherwise from the fitted ones.
        se : bool, default False
            Add standard errors, which include the uncertainty of the coefficients.
        """
        if data is None:
            tables, rows = self.arrays, self.rows
            slopes, offset = product(tables["columns"], self.trend.matrix[:, :-1]), tables["counts"][:, 2]
            values = product(slopes, self.core_params[:, None])[:, 0] + offset
        else:
            frame, rows, codes = self._open(data)
            tables = self._tables(self._map_of(frame))
            values, slopes = self.trend.at(self.core_params, frame, rows, codes)
            offset = self.trend.equation.predictors.offset(frame, rows, codes)
            if all(name in frame for name in self.trend.outcome.columns):
                counted = within(rows, ~self.trend.outcome.missing(frame, codes))
                tables |= count_tables(self.trend, frame, counted, codes)
            else:
                tables = self._problem().arrays
        found = self._ask("latent", tables)
        means, paces = self._means(values + rows.select(found["means"][:, 0]))
        own = {self.trend.equation.lhs: (means, paces)}
        if self.trend.outcome.family != "binomial":
            own["risk"] = self._means(values - offset + rows.select(found["means"][:, 0]))
        table = rows.frame(np.column_stack([mean for mean, _ in own.values()]), list(own))
        table.insert(len(own), "effect", found["means"][:, 0], allow_duplicates=True)
        if not options.flag("se", se):
            return table
        moves = product(found["slopes"], self.trend.matrix[:, :-1])
        spread = np.sqrt(rows.select(found["variances"][:, 0]) + self._doubt(slopes + rows.select(moves)))
        errors = rows.frame(np.column_stack([pace * spread for _, pace in own.values()]), list(own))
        errors.insert(len(own), "effect", np.sqrt(found["variances"][:, 0] + self._doubt(moves)), True)
        return pd.concat([table, errors.add_suffix("_se")], axis=1)

    def residuals(self) -> "pd.Series[float]":
        """Pearson's residuals, given each area's effect."""
        (counts, trials, _), (means, variances) = self.arrays["counts"].T, self._means(self._predictor())
        if self.trend.outcome.family == "negative_binomial":
            variances = means + self.est[-1] * means**2
        left = (counts - trials * means) / np.sqrt(np.maximum(trials * variances, 1e-300))
        return self.rows.frame(left[:, None], ["residual"])["residual"]

    @kept
    def _moran(self) -> float:
        left = self.rows.select(self.residuals().to_numpy())
        return moran(self.neighbors.among(self.rows.used), left - left.mean())[0]

    def _predictor(self) -> Floats:
        """Of the fitted rows, with their effects."""
        columns, effects = self.arrays["columns"], self.rows.select(self._ask("latent")["means"])
        fixed = product(columns, self.core_params[: columns.shape[1], None])
        return np.asarray((fixed + effects)[:, 0] + self.arrays["counts"][:, 2])

    def _means(self, predictor: Floats) -> tuple[Floats, Floats]:
        """The inverse link and its derivative."""
        if self.trend.outcome.family != "binomial":
            return np.exp(predictor), np.exp(predictor)
        shares = np.exp(-np.logaddexp(0, -predictor))
        return shares, shares * np.exp(-np.logaddexp(0, predictor))

    def _doubt(self, slopes: Floats) -> Floats | float:
        """What the coefficients add to a variance. A sampler adds that itself."""
        return 0.0 if self.is_sampled else variances_of(self, slopes)

    def _has_latent_errors(self) -> bool:
        return True

    def _separated(self) -> list[str]:
        columns = self.arrays["columns"]
        fixed = (
            product(columns, self.core_params[: columns.shape[1], None])[:, 0] + self.arrays["counts"][:, 2]
        )
        is_certain = self._means(fixed)[1] * self.arrays["counts"][:, 1] < 1e-7
        return self._separation(self.trend.equation, 0, columns, is_certain)

    def _vanishes(self, row: int) -> bool:
        """Whether this variance on the scale of the link is nothing beside that of sampling."""
        return bool(
            self.est[row] * np.sum(self.arrays["counts"][:, 0] + 1) < 1e-3 * len(self.arrays["counts"]) ** 0.5
        )

    def _simulate(self, draw: Draw) -> pd.DataFrame:
        outcome, width = self.trend.outcome, len(self.trend.matrix)
        parts = outcome.response.parts
        if others := [part.label for part in parts if not part.node.is_name]:
            raise ModelError(f"cannot simulate {quoted(others[0])}. Make it a column, and fit again.")
        given = given_rows(
            self, draw, self.trend.equation.predictors.columns + outcome.columns * (len(parts) > 1)
        )
        frame, rows, codes = self._open(given)
        if len(parts) > 1:
            rows.drop(outcome.missing(frame, codes), "no trials")
        effects = np.sqrt(self.est[width + 1]) * self._noise(self._map_of(frame), draw)
        predictor = self.trend.at(self.core_params, frame, rows, codes)[0] + rows.select(effects)
        with np.errstate(over="ignore"):
            refuse_overflow(means := self._means(predictor)[0])
        trials = np.ones(len(means)) * (
            sum(evaluate(part, frame, rows, codes) for part in parts) if parts[1:] else 1
        )
        if outcome.family == "negative_binomial":
            means = means * draw.random.gamma(1 / self.est[-1], self.est[-1], len(means))
        if outcome.family == "binomial":
            counts = draw.random.binomial(trials.astype(np.int64), means)
        else:
            counts = draw.random.poisson(np.minimum(means, 1e18))
        drawn = rows.frame(np.column_stack([counts, trials - counts]), ["successes", "failures"]).to_numpy()
        if len(parts) == 1:
            return given.assign(**written(outcome, drawn[:, 0]))
        return given.assign(**dict(zip(outcome.columns, drawn.T, strict=True)))

    def _title(self) -> str:
        family = self.trend.outcome.family.replace("_", " ").replace("poisson", "Poisson")
        return f"{family} regression with area effects from {STRUCTURES[self.kind]}"

    def _facts(self) -> list[list[str]]:
        own = [["Integration", "Laplace"], ["Moran's I of Pearson's residuals", number(self._moran())]]
        return super()._facts() + own

    def _notes(self) -> list[str]:
        notes = (
            super()._notes() + self.trend.equation.predictors.notes() + modelled_levels(self.trend.outcome)
        )
        return notes + ["Rows that were left out stay on the map, with an effect."] * bool(self.rows.dropped)

    def _problems(self) -> list[str]:
        problems, trials = super()._problems(), self.arrays["counts"][:, 1]
        if self.held[self._row("rho") + 1]:
            problems.append(
                "the variance of the area effects is at its bound of 0, so rho has no meaning and is held at "
                "0. The counts vary no more than the covariates and chance explain."
            )
        if self.trend.outcome.family == "binomial" and np.median(trials) < 3:
            problems.append(
                "most areas have fewer than 3 trials, and Laplace's approximation is then poor: the variance "
                "of the area effects may be far off."
            )
        return problems

    def _not_nested(self, restricted: LikelihoodFit) -> str:
        assert isinstance(restricted, AreaCountsFit)
        if self.trend.outcome.family != restricted.trend.outcome.family:
            return "a dispersion of 0 is on a bound, where the χ² distribution does not hold"
        return super()._not_nested(restricted)

    def _plots(self) -> dict[str, Callable[..., "Figure"]]:
        from latentia.plots.selection import plot_coefficients
        from latentia.plots.spatial import plot_effects, plot_moran

        plots = {"coefficients": plot_coefficients, "effects": plot_effects, "moran": plot_moran}
        return {kind: partial(plot, self) for kind, plot in plots.items()}

    def _fingerprint(self) -> tuple[list[str], Floats]:
        return [self.trend.equation.lhs], self._moments(self.arrays["counts"][:, :2])
