"""A continuous outcome whose errors are correlated by distance."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia.arrays import Floats
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import read_numeric, screen
from latentia.data.rows import Rows
from latentia.errors import DataError
from latentia.results.equations import EquationsFit
from latentia.results.likelihood import LikelihoodFit
from latentia.results.spatial.base import given_rows
from latentia.results.spatial.trend import Trend, fitted_trend, predictions, variances_of
from latentia.simulation.draw import Draw
from latentia.simulation.outcome import written

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: Each step factors a dense matrix of this order.
MAX_POINTS = 5000


@dataclass(kw_only=True, repr=False, eq=False)
class PointsFit(EquationsFit):
    """The result of `latentia.spatial` with `coordinates`."""

    trend: Trend
    kernel: str
    coordinates: list[str]
    #: The core's points are ``(point - origin) / radius``.
    origin: Floats
    radius: float

    def predict(self, data: Any = None, *, se: bool = False) -> pd.DataFrame:
        """The expected outcome given the covariates. `krige` also uses the outcomes nearby.

        Parameters
        ----------
        data : DataFrame, optional
            By default the fitted rows.
        se : bool, default False
            Add the standard error.
        """
        if data is None:
            (values, slopes), rows = fitted_trend(self, self.trend), self.rows
        else:
            frame, rows, codes = self._open(data)
            values, slopes = self.trend.at(self.core_params, frame, rows, codes)
        return predictions(self, rows, self.trend.equation.lhs, values, slopes, se)

    def krige(self, data: Any = None) -> pd.DataFrame:
        """The best prediction at each point from its covariates and the fitted outcomes around it.

        Parameters
        ----------
        data : DataFrame, optional
            Points with their coordinates and covariates. By default the fitted ones.

        Returns
        -------
        DataFrame
            The smooth surface, which lacks the nugget, and its standard error. That includes the
            uncertainty of the coefficients.
        """
        if data is None:
            (values, slopes), rows, points = fitted_trend(self, self.trend), self.rows, self.arrays["points"]
        else:
            frame, rows, codes = self._open(data)
            values, slopes, points = self._read(frame, rows, codes)
        found, scale = self._ask("latent", self.arrays | {"targets": points}), self.trend.equation.scale
        slopes[:, : found["slopes"].shape[1]] += scale * found["slopes"]
        errors = np.sqrt(scale**2 * found["variances"][:, 0] + variances_of(self, slopes))
        name = self.trend.equation.lhs
        return rows.frame(
            np.column_stack([values + scale * found["means"][:, 0], errors]), [name, f"{name}_se"]
        )

    def residuals(self) -> "pd.Series[float]":
        """Each point's outcome, less what its covariates predict."""
        left = self.arrays["values"] - fitted_trend(self, self.trend)[0][:, None]
        return self.rows.frame(left, ["residual"])["residual"]

    def _read(self, frame: Frame, rows: Rows, codes: MissingCodes) -> tuple[Floats, Floats, Floats]:
        """`Trend.at`, and the points as the core takes them."""
        points = read_numeric(frame, self.coordinates, codes)
        rows.drop(np.asarray(np.isnan(points).any(axis=1)), "a missing coordinate")
        values, slopes = self.trend.at(self.core_params, frame, rows, codes)
        screen(points := rows.select(points), self.coordinates, codes, varying=False)
        return values, slopes, (points - self.origin).T / self.radius

    def _simulate(self, draw: Draw) -> pd.DataFrame:
        given = given_rows(self, draw, [*self.trend.equation.predictors.columns, *self.coordinates])
        frame, rows, codes = self._open(given)
        values, _, points = self._read(frame, rows, codes)
        if len(values) > MAX_POINTS:
            raise DataError(f"data has {len(values):,} points; the limit is {MAX_POINTS:,}.")
        width, noise = len(self.trend.matrix), draw.random.standard_normal((len(values), 1))
        tables = {"columns": np.zeros((0, width + 1)), "points": points, "noise": noise}
        drawn = values[:, None] + np.sqrt(self.est[width]) * self._ask("color", tables)["values"]
        return given.assign(**written(self.trend.outcome, rows.frame(drawn, ["drawn"])["drawn"].to_numpy()))

    def _title(self) -> str:
        return f"regression with {self.kernel} correlation by distance"

    def _notes(self) -> list[str]:
        return super()._notes() + self.trend.equation.predictors.notes()

    def _problems(self) -> list[str]:
        reach = self.est[self._row("range")] / self.radius
        problems = [
            "the range is far beyond the extent of the points, so it and the variance are poorly determined. "
            "Add any trend in the coordinates to the model."
        ]
        return super()._problems() + problems * bool(reach > 30)

    def _not_nested(self, restricted: LikelihoodFit) -> str:
        assert isinstance(restricted, PointsFit)
        if (self.kernel, self.coordinates) != (restricted.kernel, restricted.coordinates):
            return "they are not nested, since their kinds or their coordinates differ"
        if self.parameters[-1].lhs != restricted.parameters[-1].lhs:
            return "a nugget of 0 is on a bound, where the χ² distribution does not hold"
        return super()._not_nested(restricted)

    def _plots(self) -> dict[str, Callable[..., "Figure"]]:
        from latentia.plots.selection import plot_coefficients
        from latentia.plots.spatial import plot_residual_map

        return {
            "coefficients": partial(plot_coefficients, self),
            "residuals": partial(plot_residual_map, self),
        }

    def _fingerprint(self) -> tuple[list[str], Floats]:
        return [self.trend.equation.lhs], self._moments(self.arrays["values"])
