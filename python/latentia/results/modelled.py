"""What a likelihood is of, so that fits of different kinds can be checked to have the same data."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from latentia.arrays import Floats
from latentia.data.measures import Measures
from latentia.families import CONTINUOUS, COUNTS
from latentia.specs.regression.request import Request


class Outcome(NamedTuple):
    """A modelled variable. `atoms` are its values that have a probability and not a density, or "all"."""

    values: Any
    atoms: Any


def atoms(request: Request, limits: Sequence[float | None]) -> Any:
    """Those of a regression's outcome. Likelihoods compare only if these agree."""
    if request.family not in CONTINUOUS:
        return "all"
    return {x for x in limits if x is not None} | ({limits[0] or 0.0} if request.zeros != "plain" else set())


def of_measures(measures: Measures, codes: Any, values: Floats) -> dict[str, Outcome]:
    found = {m.name: Outcome(own, "all") for m, own in zip(measures.coded, codes.T, strict=True)}
    for m, own in zip(measures.numeric, values.T, strict=True):
        if m.family != "given":
            found[m.name] = Outcome(own + m.origin, "all" if m.family in COUNTS else {*m.limits} - {None})
    return found
