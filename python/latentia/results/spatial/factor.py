"""An index of areas, with their ranks."""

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
from latentia.data.numeric import LARGEST, read_numeric, screen, screen_new
from latentia.errors import DataError, ModelError, quoted
from latentia.results.likelihood import LikelihoodFit
from latentia.results.spatial.base import STRUCTURES, MapFit, given_rows
from latentia.simulation.draw import Draw

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: Areas × draws.
MAX_RANKS = 250_000_000
#: Each draw of the parameters needs a factor of its own.
N_SCENARIOS = 50


def read_sizes(name: str | None, frame: Frame, codes: MissingCodes) -> Floats:
    """NaN where missing."""
    if name is None:
        return np.ones(frame.n_rows)
    screen(sizes := read_numeric(frame, [name], codes), [name], codes, varying=False, counts=[name])
    if (is_bad := sizes[:, 0] < 1 / LARGEST).any():
        row = int(is_bad.argmax())
        raise DataError(
            f"a size is above 0, but {quoted(name)} is {sizes[row, 0]:g} in row {frame.row(row)}. Make it "
            "missing, and that area gets its index from its neighbours."
        )
    return sizes[:, 0]


@dataclass
class Indicators:
    """How the fitted rows were read. It holds no rows."""

    factor: str
    names: list[str]
    #: The core's items are ``(value - centre) / scale``.
    centres: Floats
    scales: Floats
    limits: list[tuple[float, float]]
    size: str | None
    #: The core's sizes are multiples of this.
    typical_size: float

    def tables(self, frame: Frame, codes: MissingCodes) -> dict[str, Any]:
        values, sizes = read_numeric(frame, self.names, codes), read_sizes(self.size, frame, codes)
        values[np.isnan(sizes)] = np.nan
        screen(values, self.names, MissingCodes([]), varying=False)
        for name, column, limits in zip(self.names, values.T, self.limits, strict=True):
            screen_new(column, name, limits, codes)
        sizes = np.where(np.isnan(sizes), 1.0, sizes / self.typical_size)
        return {"items": (values - self.centres) / self.scales, "sizes": sizes[:, None]}


@dataclass(kw_only=True, repr=False, eq=False)
class SpatialFactorFit(MapFit):
    """The result of `latentia.spatial_factor`."""

    indicators: Indicators

    @property
    def loadings(self) -> pd.DataFrame:
        """Indicators × the factor."""
        names = self.indicators.names
        return pd.DataFrame(self.est[: len(names), None].copy(), names, [self.indicators.factor])

    def predict(self, data: Any = None, *, se: bool = False) -> pd.DataFrame:
        """Each area's index: the mean of its factor, given the indicators of all areas.

        Parameters
        ----------
        data : DataFrame, optional
            Other values for all areas of the fitted map, in their order. By default the fitted ones.
        se : bool, default False
            Add the standard deviation of the factor, given the indicators and the estimates.
        """
        (tables, index), name = self._read(data), self.indicators.factor
        found = self._ask("latent", tables)
        columns = {name: found["means"][:, 0], f"{name}_se": np.sqrt(found["variances"][:, 0])}
        return (self._unit() * pd.DataFrame(columns, index)).iloc[:, : 1 + options.flag("se", se)]

    def ranks(
        self, data: Any = None, *, level: float = 0.95, draws: int = 1000, seed: int = 0
    ) -> pd.DataFrame:
        """Each area's index, and its rank with an interval. The lowest index has rank 1.

        Parameters
        ----------
        data : DataFrame, optional
            As in `predict`.
        level : float, default 0.95
            The coverage of ``rank_lower`` to ``rank_upper``.
        draws : int, default 1000
            The number of joint draws of all areas' factors that the intervals come from. They
            include the uncertainty of the estimates.
        seed : int, default 0
            The same seed gives the same intervals.
        """
        tail, seed = (1 - options.proportion("level", level)) / 2, options.seed(seed)
        draws = options.whole("draws", draws, N_SCENARIOS, max(MAX_RANKS // self.neighbors.size, N_SCENARIOS))
        if not self.converged:
            raise ModelError("the fit did not converge, so it gives no ranks.")
        table, question = (
            self.predict(data, se=True),
            {"seed": seed, "each": -(-draws // N_SCENARIOS), "tail": tail},
        )
        tables = self._read(data)[0] | {"scenarios": self._scenarios(np.random.default_rng(seed))}
        ends = self._ask({"ranks": question}, tables)["values"].astype(np.int64)
        rank = table.iloc[:, 0].rank(method="min").to_numpy(dtype=np.int64)
        return table.assign(rank=rank, rank_lower=ends[:, 0], rank_upper=ends[:, 1])

    def _scenarios(self, random: np.random.Generator) -> Floats:
        """Parameters × draws from their normal approximation, with ``rho`` on a logit scale."""
        if self.core_covariance is None or self.deficiency:
            raise ModelError("the intervals of ranks need an identified fit with standard errors.")
        (place, lower), (sizes, directions) = self._stretch(), np.linalg.eigh(self.core_covariance)
        noise = random.standard_normal((len(sizes), N_SCENARIOS // 2))
        steps = product(directions * np.sqrt(np.maximum(sizes, 0)), np.hstack([noise, -noise]))
        # A variance near 0 has a huge error on its log scale, which says nothing of how large it may be.
        drawn, rho = self.core_params[:, None] + steps.clip(-2, 2), self.core_params[place]
        free = np.log((rho - lower) / (1 - rho)) + steps[place] * (1 - lower) / ((rho - lower) * (1 - rho))
        drawn[place] = 1 - (1 - lower) / (1 + np.exp(free.clip(-16, 16)))
        return np.asarray(drawn)

    def _unit(self) -> float:
        """The index over the core's."""
        return float(self.indicators.scales[0]) if self.parameters[0].free is None else 1.0

    def _read(self, data: Any) -> tuple[dict[str, Any], "pd.Index[Any]"]:
        if data is None:
            return self._problem().arrays, self.rows.index
        frame, _, codes = self._open(data)
        return self._tables(self._map_of(frame)) | self.indicators.tables(frame, codes), frame.index

    def _has_latent_errors(self) -> bool:
        return True

    def _draw_latent(self, data: Any, random: np.random.Generator) -> pd.DataFrame:
        tables, index = self._read(data)
        drawn = self._ask("draw", tables | {"noise": random.standard_normal((len(index), 1))})["values"]
        return pd.DataFrame(self._unit() * drawn, index, [self.indicators.factor])

    def _simulate(self, draw: Draw) -> pd.DataFrame:
        names, size = self.indicators.names, self.indicators.size
        given = given_rows(self, draw, [] if size is None else [size])
        frame, _, codes = self._open(given)
        loadings, (variance,), errors, means, _ = np.split(
            self.est, np.cumsum([len(names), 1, *[len(names)] * 2])
        )
        index, sizes = (
            np.sqrt(variance) * self._noise(self._map_of(frame), draw),
            read_sizes(size, frame, codes),
        )
        noise = np.sqrt(errors / sizes[:, None]) * draw.random.standard_normal((len(index), len(names)))
        return given.assign(**dict(zip(names, (means + np.outer(index, loadings) + noise).T, strict=True)))

    def _title(self) -> str:
        return "spatial factor model"

    def _facts(self) -> list[list[str]]:
        return [*super()._facts(), ["Factor", STRUCTURES[self.kind]]]

    def _notes(self) -> list[str]:
        notes = super()._notes()
        if self.indicators.size is not None:
            notes.append(f"An area's error variances are those shown, divided by its {self.indicators.size}.")
        return notes + ["Rows that were left out stay on the map, and get an index."] * bool(
            self.rows.dropped
        )

    def _problems(self) -> list[str]:
        is_exact = self.held & np.array([row.op == "~~" for row in self.parameters])
        heywood = [
            f"Heywood case: {self._named(is_exact)} is at its bound of 0, so the index is that indicator "
            "alone, and the intervals of ranks are too short."
        ]
        return super()._problems() + heywood * bool(is_exact.any())

    def _not_nested(self, restricted: LikelihoodFit) -> str:
        return "two spatial factor models of the same indicators are not nested"

    def _plots(self) -> dict[str, Callable[..., "Figure"]]:
        from latentia.plots.selection import plot_coefficients
        from latentia.plots.spatial import plot_ranks

        return {"loadings": partial(plot_coefficients, self), "ranks": partial(plot_ranks, self)}

    def _fingerprint(self) -> tuple[list[str], Floats]:
        own, order = self.indicators, np.argsort(self.indicators.names)
        values = self.rows.select(own.centres + own.scales * self.arrays["items"])
        return sorted(own.names), self._moments(values[:, order])
