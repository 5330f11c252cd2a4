"""What the fits on a map share."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Floats
from latentia.data.frame import Frame
from latentia.data.neighbors import Neighbors, digest
from latentia.errors import DataError, ModelError, listing
from latentia.results.equations import EquationsFit
from latentia.results.likelihood import LikelihoodFit
from latentia.simulation.draw import Draw

STRUCTURES = {"car": "conditional autoregression", "leroux": "Leroux's conditional autoregression"}


@dataclass(kw_only=True, repr=False, eq=False)
class MapFit(EquationsFit):
    """The map is a part of the model, so a saved fit has it, but without the labels of its areas."""

    #: "lag", "error", "car" or "leroux".
    kind: str
    #: Of all the caller's rows.
    neighbors: Neighbors
    #: The `digest` of their index.
    labels: str
    #: ``rho`` over the core's parameter.
    rho_scale: float

    @property
    def rho_range(self) -> tuple[float, float]:
        """The values of ``rho`` between which the model is defined."""
        return 0.0 if self.kind == "leroux" else self._stretch()[1] * self.rho_scale, self.rho_scale

    def _stretch(self) -> tuple[int, float]:
        """The position of ``rho`` among the core's parameters, and its lower end there. The upper is 1."""
        model = json.loads(self.spec)["model"]["spatial"]
        return model["place"], model["lower"]

    def _facts(self) -> list[list[str]]:
        weights = "row-standardized" if self.kind in ("lag", "error") else "binary"
        ends = "{:.4g} to {:.4g}".format(*self.rho_range)
        return [*super()._facts(), ["Weights of neighbours", weights], ["Range of rho", ends]]

    def _problems(self) -> list[str]:
        problems, row = super()._problems(), self._row("rho")
        if self.held[row] and self.est[row] != 0:
            problems.append(
                f"rho is at the bound of its range ({self.est[row]:.4g}), so it has no standard error. Check "
                "the neighbours, and add any trend across the map to the model."
            )
        return problems

    def _not_nested(self, restricted: LikelihoodFit) -> str:
        assert isinstance(restricted, MapFit)
        own, other = self.neighbors, restricted.neighbors
        parts = ("sources", "targets", "weights")
        is_same = all(np.array_equal(getattr(own, part), getattr(other, part)) for part in parts)
        if self.kind != restricted.kind or not is_same:
            return "they are not nested, since their kinds or their neighbours differ"
        return super()._not_nested(restricted)

    def _map_of(self, frame: Frame) -> Neighbors:
        """The fitted map, for the rows of `frame`."""
        if frame.n_rows == self.neighbors.size and digest(frame.index) == self.labels:
            return self.neighbors
        raise DataError(
            f"this needs the whole map: data must have the {self.neighbors.size:,} fitted areas, with their "
            "index and in their order."
        )

    def _tables(self, neighbors: Neighbors) -> dict[str, Any]:
        return neighbors.tables(self.kind, self.rho_scale)

    def _noise(self, neighbors: Neighbors, draw: Draw) -> Floats:
        """A draw of the conditional autoregression, with a unit scale."""
        noise = draw.random.standard_normal((neighbors.size, 1))
        return self._ask("color", self._tables(neighbors) | {"noise": noise})["values"][:, 0]


def given_rows(fit: EquationsFit, draw: Draw, names: list[str]) -> pd.DataFrame:
    """The columns that a simulation keeps, with every row and its label: places cannot be resampled."""
    frame = fit.snapshot.frame if draw.data is None else draw.data
    if frame is None:
        raise DataError(
            f"a saved fit does not have the rows{f' or their {listing(names)}' * bool(names)}. Pass them: "
            "fit.simulate(data=rows)."
        )
    if draw.n not in (None, frame.n_rows, fit.n_obs):
        raise ModelError(f"a spatial model simulates each of its {frame.n_rows:,} places once. Leave out n.")
    frame.require(names)
    return pd.DataFrame({name: frame.column(name).array for name in names}, frame.index)
