"""What the models on a map share: the matrix, the range of its parameter, and the call to the core."""

import json
import math
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from latentia import _core, options
from latentia.arrays import Positions
from latentia.data.design import Design
from latentia.data.neighbors import Neighbors, digest
from latentia.data.snapshot import Snapshot
from latentia.data.source import FitOptions, Source
from latentia.errors import DataError
from latentia.models.common import read_starts
from latentia.models.likelihood import fit_likelihood
from latentia.parameters import Parameter
from latentia.results.likelihood import Problem
from latentia.results.spatial.base import MapFit
from latentia.specs.compiled import Compiled

_Fit = TypeVar("_Fit", bound=MapFit)

#: The share of its range that ``rho`` keeps from either end.
_MARGIN = 1e-7
#: A bound on the logarithm of a standard deviation whose scale is near 1.
LEAST_LOG_SD = math.log(1e-5)


@dataclass
class Map:
    kind: str
    #: Of all the caller's rows, and of the areas in the model.
    whole: Neighbors
    used: Neighbors
    tables: dict[str, Any]
    #: ``rho`` is `scale` times the core's parameter, which is between `lower` and 1.
    scale: float = 1.0
    lower: float = -1.0

    @classmethod
    def of(
        cls, neighbors: Any, kind: str, source: Source, used: Positions | None, common: FitOptions
    ) -> "Map":
        """`used` has the rows that stay on the map, or is None for all."""
        whole = Neighbors.read(neighbors, source.frame)
        if kind in ("car", "leroux"):
            whole = _binary(whole, source)
        if not len((links := whole.among(used)).weights):
            raise DataError("none of the areas in use has a neighbour.")
        if len(links.weights) == links.size * (links.size - 1) and np.ptp(links.weights) == 0:
            raise DataError(
                "every area is a neighbour of every other, with one weight, so rho has no estimate."
            )
        found = cls(kind, whole, links, links.tables(kind))
        if kind == "leroux":
            found.lower = 1 / (1 - 2 * float(links.counts().max()))
        else:
            least, most = _spectrum(found.tables, kind != "car", common)
            found.scale, found.lower = 1 / most, most / min(least, -1e-3 * most)
            found.tables["weights"] /= most
        return found

    def add_rho(self, compiled: Compiled) -> None:
        self.place(compiled, compiled.add_linear([Parameter("rho", ":=")], np.array([self.scale]))[0])

    def place(self, compiled: Compiled, position: int) -> None:
        """Make the parameter at `position` the spatial one."""
        margin = _MARGIN * (1 - self.lower)
        compiled.bound(position, 0.0 if self.kind == "leroux" else self.lower + margin, 1 - margin)
        compiled.model |= {"lower": self.lower, "place": position}

    def fit(
        self,
        result: type[_Fit],
        compiled: Compiled,
        arrays: dict[str, Any],
        source: Source,
        data: Any,
        common: FitOptions,
        **fields: Any,
    ) -> _Fit:
        return fit_likelihood(
            result,
            compiled,
            arrays | self.tables,
            source,
            common,
            dependence="areas on a map are not independent",
            snapshot=Snapshot.of(data, common.get("na_values")),
            counts={"Areas without neighbours": self.used.n_islands},
            kind=self.kind,
            neighbors=self.whole,
            labels=digest(source.frame.index),
            rho_scale=self.scale,
            **fields,
        )


def _binary(neighbors: Neighbors, source: Source) -> Neighbors:
    if not neighbors.is_symmetric:
        at = int(neighbors.lopsided().argmax())
        first, second = (source.frame.row(side[at]) for side in (neighbors.sources, neighbors.targets))
        raise DataError(
            f"a conditional autoregression needs symmetric weights, but these are asymmetric: {second} has "
            f"the weight {neighbors.weights[at]:g} for {first}, and {first} has {neighbors.reverse()[at]:g} "
            f"for {second}. Give the neighbours as pairs, which count in both directions."
        )
    if (neighbors.weights != 1).any():
        source.warnings.append(
            "the weights in neighbors are not all 0 or 1. A conditional autoregression takes each positive "
            "one as 1."
        )
    return neighbors.binary()


def _spectrum(tables: dict[str, Any], standardized: bool, common: FitOptions) -> list[float]:
    """The least and the greatest eigenvalue."""
    bare: dict[str, Any] = {
        "transforms": [],
        "defined": [],
        "constraints": {},
        "starts": read_starts({}),
        "variance": None,
    }
    problem = Problem.of(json.dumps({"model": {"spatial": {}}} | bare), tables, Design())
    question = json.dumps({"spectrum": {"standardized": standardized}})
    found = _core.likelihood_answer(problem, np.zeros(0), question, options.Runtime.of(common.get("n_jobs")))
    return [float(value) for value in found["values"][:, 0]]
