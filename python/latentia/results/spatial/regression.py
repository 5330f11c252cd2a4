"""A continuous outcome on a map."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia.arrays import Floats, product
from latentia.data.neighbors import Neighbors
from latentia.data.withheld import kept
from latentia.results.document import Notes, Table, number
from latentia.results.fit import flat_frame
from latentia.results.spatial.base import STRUCTURES, MapFit, given_rows
from latentia.results.spatial.moran import COLUMNS, moran
from latentia.results.spatial.trend import Trend, fitted_trend, predictions
from latentia.simulation.draw import Draw
from latentia.simulation.outcome import written

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latentia.parameters import Parameter

IMPACTS = ("direct", "indirect", "total")
_RESIDUALS = ["least squares", "model"]


@dataclass(kw_only=True, repr=False, eq=False)
class SpatialFit(MapFit):
    """The result of `latentia.spatial` for a continuous outcome on a map."""

    trend: Trend

    def predict(self, data: Any = None, *, se: bool = False) -> pd.DataFrame:
        """The expected outcome of each area given the covariates, those of other areas included.

        Parameters
        ----------
        data : DataFrame, optional
            By default the fitted rows. A lag model needs all areas of the fitted map, in their order.
        se : bool, default False
            Add the standard error.
        """
        if data is None:
            (values, slopes), rows = fitted_trend(self, self.trend), self.rows
        else:
            frame, rows, codes = self._open(data)
            values, slopes = self.trend.at(self.core_params, frame, rows, codes)
        if self.kind == "lag":
            links = (self.neighbors if data is None else self._map_of(frame)).among(rows.used)
            values = self._spread(links, values[:, None])[:, 0]
            if se:
                slopes[:, self._row("rho")] += links.standardized().apply(values)
                slopes = self._spread(links, slopes)
        return predictions(self, rows, self.trend.equation.lhs, values, slopes, se)

    def residuals(self) -> "pd.Series[float]":
        """Each area's outcome, less what its covariates and its neighbours' outcomes predict."""
        return self.rows.frame(self._innovations()[:, None], ["residual"])["residual"]

    def impacts(self, *, level: float = 0.95) -> pd.DataFrame:
        """The average effect of each term on its own area, on all others together, and their sum.

        Parameters
        ----------
        level : float, default 0.95
            The coverage of ``ci_lower`` to ``ci_upper``.

        Returns
        -------
        DataFrame
            The ``direct``, ``indirect`` and ``total`` ``impact`` of each ``rhs``. Only a lag model has
            indirect impacts: in the others they are 0.
        """
        table, names = self.estimates(level=level), self.trend.equation.predictors.names
        if self.kind == "lag":
            numbers = table.iloc[len(table) - 3 * len(names) :].loc[:, "est":]
        else:
            numbers = table.iloc[np.flatnonzero(table["op"] == "~").repeat(3)].loc[:, "est":].copy()
            numbers.iloc[1::3] = [0.0, 0.0, np.nan, np.nan, 0.0, 0.0]
        labels = {"rhs": [name for name in names for _ in IMPACTS], "impact": list(IMPACTS) * len(names)}
        return flat_frame(labels | {name: numbers[name].to_numpy() for name in numbers.columns})

    def moran(self) -> pd.DataFrame:
        """Moran's I, with row-standardized weights, of the residuals of least squares and of this model.

        Returns
        -------
        DataFrame
            The statistic ``moran``, and its two-sided test. For the model's residuals the test is
            conservative, since ``rho`` was fitted to them. Those of a conditional autoregression are
            negatively correlated even if it is right, so they get none.
        """
        return flat_frame({"residuals": _RESIDUALS} | dict(zip(COLUMNS, self._moran().T, strict=True)))

    @kept
    def _moran(self) -> Floats:
        links, table = self.neighbors.among(self.rows.used), self.arrays["columns"]
        columns, left = table[:, :-1], self._innovations()
        plain = table[:, -1] - product(columns, product(columns.T, table[:, -1:]))[:, 0] / links.size
        constant = None if self.kind in STRUCTURES else np.ones((links.size, 1))
        return np.array([moran(links, plain, columns), moran(links, left - left.mean(), constant)])

    def _innovations(self) -> Floats:
        values, links = self.arrays["values"][:, 0], self.neighbors.among(self.rows.used)
        errors, rho = values - fitted_trend(self, self.trend)[0], self.est[self._row("rho")]
        if self.kind == "leroux":
            return np.asarray(errors - rho * links.apply(errors) / (1 - rho + rho * links.counts()))
        links = links if self.kind == "car" else links.standardized()
        return np.asarray(errors - rho * links.apply(values if self.kind == "lag" else errors))

    def _spread(self, links: Neighbors, sides: Floats) -> Floats:
        """``(I − rho W)⁻¹ sides``."""
        return self._ask("solve", self._tables(links) | {"sides": sides})["values"]

    def _simulate(self, draw: Draw) -> pd.DataFrame:
        given = given_rows(self, draw, self.trend.equation.predictors.columns)
        frame, rows, codes = self._open(given)
        rows.used = self.rows.used if draw.data is None else None
        values = self.trend.at(self.core_params, frame, rows, codes)[0]
        links, sd = self._map_of(frame).among(rows.used), np.sqrt(self.est[self._row("rho") + 1])
        if self.kind in STRUCTURES:
            values += sd * self._noise(links, draw)
        else:
            inner = sd * draw.random.standard_normal(links.size) + values * (self.kind == "lag")
            values = self._spread(links, inner[:, None])[:, 0] + values * (self.kind == "error")
        drawn = rows.frame(values[:, None], ["drawn"])["drawn"].to_numpy()
        return given.assign(**written(self.trend.outcome, drawn))

    def _title(self) -> str:
        return (
            f"regression with errors from {STRUCTURES[self.kind]}"
            if self.kind in STRUCTURES
            else (f"spatial {self.kind} model")
        )

    def _heading(self, row: "Parameter") -> tuple[str, str, str]:
        if row.op == ":=" and row.free is None:
            term, _, impact = row.lhs.rpartition(".")
            return "Impacts", term, impact
        return super()._heading(row)

    def _sections(self) -> list[Table | Notes]:
        lines = [[name, *map(number, row)] for name, row in zip(_RESIDUALS, self._moran(), strict=True)]
        header = ["", "I", "Expected", "Std.Err", "z-value", "P(>|z|)"]
        return [*super()._sections(), Table("Moran's I of the residuals", lines, header)]

    def _notes(self) -> list[str]:
        dropped = ["Rows that were left out are not on the map, and are nobody's neighbour."]
        return super()._notes() + self.trend.equation.predictors.notes() + dropped * bool(self.rows.dropped)

    def _plots(self) -> dict[str, Callable[..., "Figure"]]:
        from latentia.plots.selection import plot_coefficients
        from latentia.plots.spatial import plot_moran

        return {"coefficients": partial(plot_coefficients, self), "moran": partial(plot_moran, self)}

    def _fingerprint(self) -> tuple[list[str], Floats]:
        return [self.trend.equation.lhs], self._moments(self.arrays["values"])
