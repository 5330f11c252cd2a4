"""The table of a chain: the rows of its parts, the class sizes at any waves, and those overall."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from latentia import _core, options
from latentia.arrays import Floats, product
from latentia.data.design import Design
from latentia.data.responses import Responses
from latentia.parameters import Parameter
from latentia.results.mixture.layout import Estimates, Layout, continued

if TYPE_CHECKING:
    from latentia.models.chain.model import Chain

#: The numbers of nodes that a random intercept may get. The core runs 16 side by side.
NODES = (32, 64, 128, 256, 512, 1024)
#: A rule that was wrong by more than this may have ranked the maxima wrongly, so the search is repeated.
MISLEADING = 0.1
#: The quadrature has settled if the next rule changes the log-likelihood by less.
SETTLED = 1e-3
#: Of rows × waves × classes × nodes.
MAX_DENSITIES = 200_000_000


@dataclass
class ChainLayout(Layout):
    """To the core a chain is a mixture of one class, so there are no membership coefficients here."""

    measurement: "Chain"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.n_mixed, self.n_logits, self.logits = 1, 0, slice(0)
        self.n_core, self.n_free = self.measurement.n_core, self.measurement.n_free
        self.within = slice(0, -self.n_classes * (1 + (self.measurement.n_waves or 0)))
        self.group_sizes = slice(self.within.stop, -self.n_classes)

    def parameters(self) -> list[Parameter]:
        waves: list[int | None] = [*range(1, (self.measurement.n_waves or 0) + 1), None]
        return self.measurement.parameters() + [
            Parameter("wave_size" if wave else "class_size", ":=", latent_class=k + 1, wave=wave)
            for wave in waves
            for k in range(self.n_classes)
        ]

    def changes(self, found: dict[str, Any], directions: Floats) -> Floats:
        slopes = [self.measurement.jacobian(found["params"]), found["uncertainty"]["size_slopes"]]
        return product(np.concatenate(slopes), directions)

    def estimates(self, found: dict[str, Any], covariance: Floats | None) -> Estimates:
        table, sizes = super().estimates(found, covariance), slice(self.within.stop, None)
        table.unidentified[sizes] = table.unidentified[
            : self.measurement.rows[len(self.measurement.movers)].start
        ].any()
        table.se[table.unidentified] = np.nan
        return table

    def maximized(
        self,
        spec: str,
        search: Callable[[str], dict[str, Any]],
        responses: Responses,
        design: Design,
        runtime: options.Runtime,
    ) -> tuple[Layout, str, dict[str, Any]]:
        """Adds nodes for as long as the next rule changes the log-likelihood at the estimate."""
        chain, change = self.measurement, 0.0
        found: dict[str, Any] = search(spec) | {"draws": None}
        most = MAX_DENSITIES / (len(responses.codes) * (chain.n_waves or 1) * self.n_classes)
        for count in [count for count in NODES if chain.adds_nodes and chain.n_nodes < count <= most]:
            finer = json.dumps(json.loads(spec) | {"model": replace(chain, n_nodes=count).spec()})
            loglik = _core.chain_answer(finer, responses, design, "loglik", found["params"][:, None], runtime)
            if (change := abs(loglik.item() - found["loglik"])) < SETTLED:
                break
            if change > MISLEADING or not found["converged"]:
                found = search(finer) | {"draws": None}
            else:
                found = continued(found, _core.continue_mixture(finer, responses, design, found, runtime))
            spec, chain.n_nodes = finer, count
        return self, spec, found | {"unsettled": change if change > 10 * SETTLED else 0.0}
