"""Score tests of the equalities that a step adds: which parameters differ, where, and by how much."""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from latentia.arrays import Floats
from latentia.parameters import Parameter
from latentia.results.sem.fit import SemFit
from latentia.results.sem.hypotheses import MAX_RESTRICTIONS, joint_test
from latentia.syntax.compiled import place, positions_in


class Repeated(NamedTuple):
    """A measurement parameter that stands in every group, and in each wave that has its item."""

    #: "loading", "threshold", "intercept" or "residual".
    kind: str
    #: As it is called in the first wave.
    item: str
    #: Its lhs, op and rhs in each wave.
    terms: tuple[tuple[str, str, str], ...]

    @property
    def name(self) -> str:
        return "".join(self.terms[0])


@dataclass
class Difference:
    parameter: Repeated
    #: ``chisq, df, pvalue`` for freeing it everywhere; scaled if the fit is robust.
    test: dict[str, float]
    #: The group and wave of each place where it stands; None for whichever does not vary.
    places: list[tuple[Any, Any]]
    #: How far it is expected to move from the rest if it is freed in one place, with the standard error.
    epc: Floats
    se: Floats
    #: What makes those standardized: the item's standard deviation in the reference, or its variance.
    unit: float


class Release:
    """The score tests of sets of cells, from one pass over the data."""

    def __init__(self, fit: SemFit, cells: list[tuple[int, Parameter]]) -> None:
        positions = [positions_in(block) for block in fit.table.blocks]
        parts = fit._released(
            json.dumps([[(block, *place(row, positions[block])) for block, row in cells], []])
        )
        self.gradient, self.information, self.meat = parts["gradient"], parts["information"], parts["meat"]
        # A restriction that only identifies the model has no test.
        self.known = self.information.diagonal() > 1e-9 * parts["unadjusted"]

    def test(self, cells: range) -> dict[str, float] | None:
        if not (own := [cell for cell in cells if self.known[cell]]):
            return None
        among = np.ix_(own, own)
        meat, suffix = (None, "") if self.meat is None else (self.meat[among], "_scaled")
        found = joint_test(self.gradient[own], self.information[among], meat)
        return {"chisq": found[f"chisq{suffix}"], "df": found["df"], "pvalue": found[f"pvalue{suffix}"]}

    def changes(self, cells: range) -> tuple[Floats, Floats]:
        """The expected change of each cell if it alone is freed, and its standard error."""
        spread = np.where(self.known[cells], self.information.diagonal()[cells], np.nan)
        variance = spread if self.meat is None else np.abs(self.meat.diagonal()[cells])
        return -self.gradient[cells] / spread, np.sqrt(variance) / spread


def differences_in(fit: SemFit, parameters: list[Repeated], waves: list[Any]) -> list[Difference]:
    """The worst first. Empty if the fit allows no inference."""
    if not (fit.converged and fit.identified):
        return []
    groups = list(fit.group_labels) or [None]
    batch = max(1, MAX_RESTRICTIONS // (len(groups) * max(1, len(waves))))
    found = [
        difference
        for start in range(0, len(parameters), batch)
        for difference in _of_batch(fit, parameters[start : start + batch], groups, waves)
    ]
    # Rounded, so that equivalent restrictions keep the model's order.
    return sorted(found, key=lambda one: (float(f"{one.test['pvalue']:.4e}"), -round(one.test["chisq"], 3)))


def _of_batch(
    fit: SemFit, parameters: list[Repeated], groups: list[Any], waves: list[Any]
) -> list[Difference]:
    cells = [
        (group, Parameter(*term)) for one in parameters for group in range(len(groups)) for term in one.terms
    ]
    release, found, start = Release(fit, cells), [], 0
    variances = dict(zip(fit.table.blocks[0].roles.variables, fit.fitted[0]["cov"].diagonal(), strict=True))
    for one in parameters:
        places = [(group, wave) for group in groups for wave in (waves if len(one.terms) > 1 else [None])]
        own, start = range(start, start + len(places)), start + len(places)
        # Freeing the others frees the reference too.
        if test := release.test(own[1:]):
            unit = variances[one.item] ** (1.0 if one.kind == "residual" else 0.5)
            found.append(Difference(one, test, places, *release.changes(own), unit))
    return found
