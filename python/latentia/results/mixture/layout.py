"""From the core's parameters of a mixture to the table that users read.

The core has the membership coefficients of whitened covariates, then the parameters within the
classes. The table has the coefficients in the user's units, the rows of the measurement model,
the class sizes of any groups, and then those overall.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from latentia import _core
from latentia.arrays import Flags, Floats, product
from latentia.data.design import Design
from latentia.data.responses import Coding, Responses
from latentia.options import Runtime
from latentia.parameters import Parameter
from latentia.results.mixture.measurement import Measurement

#: So large a logit on a unit scale makes nearly every outcome certain.
VAST = 30.0
#: A logit on a unit scale whose variance is larger is on its way to infinity.
MOST_VARIANCE = 1e4


@dataclass
class Estimates:
    """One entry for each row of the table."""

    est: Floats
    se: Floats
    #: Why a row has no standard error.
    held: Flags
    unidentified: Flags
    diverging: Flags


@dataclass
class Layout:
    coding: Coding
    measurement: Measurement

    def __post_init__(self) -> None:
        self.n_classes, self.n_groups = self.measurement.n_classes, len(self.coding.group_labels)
        #: The number of classes that the core sums over.
        self.n_mixed = self.n_classes
        #: The number of a class's coefficients in one group, and in all.
        self.width = len(self.coding.covariates) + 1
        self.n_terms = max(self.n_groups, 1) * self.width
        self.n_logits = (self.n_classes - 1) * self.n_terms
        self.n_core = self.n_logits + self.measurement.n_core
        self.n_free = self.n_logits + self.measurement.n_free
        #: The table's parts.
        self.logits = slice(self.n_logits)
        self.within = slice(self.n_logits, -self.n_classes * (1 + self.n_groups))
        self.group_sizes = slice(self.within.stop, -self.n_classes)
        self.sizes = slice(-self.n_classes, None)
        self._inverse = self.coding.basis.to_original()

    def parameters(self) -> list[Parameter]:
        classes = range(1, self.n_classes + 1)
        terms = [("~1", ""), *(("~", name) for name in self.coding.covariates)]
        groups: list[int | None] = [*range(self.n_groups)]
        logits = [
            Parameter("class", op, rhs, latent_class=k, group=group)
            for k in classes[1:]
            for group in groups or [None]
            for op, rhs in terms
        ]
        for position, row in enumerate(logits):
            row.free = position
        within = self.measurement.parameters()
        for row in within:
            row.free = None if row.free is None else row.free + self.n_logits
        sizes = [
            Parameter("class_size", ":=", latent_class=k, group=group)
            for group in [*groups, None]
            for k in classes
        ]
        return logits + within + sizes

    def maximized(
        self,
        spec: str,
        search: Callable[[str], dict[str, Any]],
        responses: Responses,
        design: Design,
        runtime: Runtime,
    ) -> tuple["Layout", str, dict[str, Any]]:
        """The maximum that `search` finds, with its layout and model once any quadrature has settled."""
        layout, found = self, search(spec)
        found["draws"] = None
        while (settled := layout.measurement.settled(found["params"][self.n_logits :])) is not None:
            layout, spec = (
                Layout(self.coding, settled),
                json.dumps(json.loads(spec) | {"model": settled.spec()}),
            )
            found = continued(found, _core.continue_mixture(spec, responses, design, found, runtime))
        return layout, spec, found

    def values(self, core: Floats) -> Floats:
        """The table's rows, for each column of the core's parameters with the class sizes below."""
        within = self.measurement.values(core[self.n_logits : self.n_core])
        return np.concatenate([self._in_user_units(core[self.logits]), within, core[self.n_core :]])

    def changes(self, found: dict[str, Any], directions: Floats) -> Floats:
        """The derivatives of the table's rows along each column of `directions` in the core's parameters."""
        logits, within = directions[self.logits], directions[self.n_logits :]
        if (jacobian := self.measurement.jacobian(found["params"][self.n_logits :])) is not None:
            within = product(jacobian, within)
        slopes = np.concatenate([found["uncertainty"]["group_slopes"], found["uncertainty"]["size_slopes"]])
        sizes = np.einsum("ka,aj->kj", slopes, logits)
        return np.concatenate([self._in_user_units(logits), within, sizes])

    def covariance(self, found: dict[str, Any], covariance: Floats) -> Floats:
        """Of the table's rows, from that of the core's parameters."""
        return self.changes(found, self.changes(found, covariance).T)

    def estimates(self, found: dict[str, Any], covariance: Floats | None) -> Estimates:
        est = self.values(
            np.concatenate([found["params"], found["group_sizes"], found["class_sizes"]])[:, None]
        )[:, 0]
        held, unidentified, diverging = np.zeros((3, len(est)), dtype=bool)
        held[self.within] = self.measurement.held(est[self.within])
        if (local := found["uncertainty"]) is not None:
            if blind := sorted(set(local["unidentified"])):
                unidentified[:] = self.changes(found, np.eye(self.n_core)[:, blind]).any(axis=1)
                unidentified[self.logits] = unidentified[self.within.stop :] = blind[0] < self.n_logits
            if local["diverging"].size:
                lengths = np.tile(np.linalg.norm(self._inverse, axis=1), self.n_logits // self.width)
                moves = np.linalg.norm(self._in_user_units(local["diverging"]), axis=1)
                diverging[self.logits] = moves > 1e-4 * lengths
            if local["covariance"] is not None and (slopes := self.measurement.unbounded()):
                loose = [
                    j
                    for j in np.add(slopes, self.n_logits)
                    if _is_loose(found["params"][j], local["covariance"][j, j])
                ]
                diverging[self.within] = self.changes(found, np.eye(self.n_core)[:, loose])[self.within].any(
                    axis=1
                )
        diverging[self.within] |= self._diverging_within(found) | self._ran_away(found)
        variances = np.nan if covariance is None else self._variances(found, covariance)
        se = np.sqrt(np.where(held | unidentified | diverging, np.nan, np.maximum(variances, 0)))
        return Estimates(est, se, held, unidentified, diverging)

    def _variances(self, found: dict[str, Any], covariance: Floats) -> Floats:
        """The diagonal of `covariance`, which has many more entries where classes repeat shared rows."""
        slopes = self.changes(found, np.eye(self.n_core))
        return np.asarray(np.einsum("ij,ij->i", self.changes(found, covariance), slopes))

    def _diverging_within(self, found: dict[str, Any]) -> Flags | bool:
        """Which rows of the measurement model move along a direction of separation."""
        if found["uncertainty"] is None or not (directions := found["uncertainty"]["diverging_within"]).size:
            return False
        slopes = self.changes(found, np.eye(self.n_core))[self.within, self.n_logits :]
        return np.asarray(
            np.linalg.norm(product(slopes, directions), axis=1) > 1e-4 * np.linalg.norm(slopes, axis=1)
        )

    def _ran_away(self, found: dict[str, Any]) -> Flags | bool:
        """Which rows of the measurement model depend on a vast logit, where the search gave up."""
        params = found["params"][self.n_logits :]
        vast = (
            [] if found["converged"] else [j for j in self.measurement.unbounded() if abs(params[j]) > VAST]
        )
        if not vast:
            return False
        jacobian = self.measurement.jacobian(params)
        return np.asarray((np.eye(len(params)) if jacobian is None else jacobian)[:, vast].any(axis=1))

    def _in_user_units(self, logits: Floats) -> Floats:
        blocks = logits.reshape(self.n_logits // self.width, self.width, logits.shape[1])
        converted: Floats = np.einsum("ab,kbj->kaj", self._inverse, blocks).reshape(logits.shape)
        return converted


def continued(search: dict[str, Any], refit: dict[str, Any]) -> dict[str, Any]:
    """The `refit` with the record of the `search`, moved by what finer quadrature changed."""
    logliks = search["record"]["logliks"] + (refit["loglik"] - search["loglik"])
    return refit | {"record": search["record"] | {"logliks": logliks}, "draws": None}


def _is_loose(slope: float, variance: float) -> bool:
    """Whether a whitened slope is on its way to infinity.

    On a curved ridge the search stops before the variance is vast, with a steep slope and a larger error.
    """
    return bool(variance > MOST_VARIANCE or (abs(slope) > 2 and variance > 4 * slope**2))
