"""Whether the chains have explored the posterior."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from latentia import _core, options
from latentia.arrays import Flags, Floats
from latentia.errors import listing
from latentia.parameters import Parameter

#: The limits that Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021) advise.
MOST_RHAT = 1.01
LEAST_EFFECTIVE = 400


@dataclass
class Mixing:
    n_chains: int
    n_divergent: int
    #: For each row of the table and then the log-likelihood; NaN for a row that is constant.
    rhat: Floats
    ess_bulk: Floats
    ess_tail: Floats
    #: Whether no chain moved at all.
    is_stuck: bool

    @classmethod
    def of(cls, values: Floats, statistics: Floats, n_chains: int, runtime: options.Runtime) -> "Mixing":
        draws = np.vstack([values, statistics[:1]])
        # A fixed row may wobble in its last digits.
        draws[np.ptp(draws, axis=1) <= 1e-13 * np.abs(draws[:, 0])] = np.nan
        rhat, bulk, tail = _core.bayes_diagnostics(np.asfortranarray(draws.T), n_chains, runtime).T
        return cls(n_chains, int(statistics[2].sum()), rhat, bulk, tail, bool(np.isnan(rhat).all()))

    @property
    def least_effective(self) -> float:
        return float(np.fmin.reduce(np.fmin(self.ess_bulk, self.ess_tail)))

    @property
    def has_mixed(self) -> bool:
        return not (self.is_stuck or self._poor().any())

    def _poor(self) -> Flags:
        return (self.rhat > MOST_RHAT) | (np.fmin(self.ess_bulk, self.ess_tail) < LEAST_EFFECTIVE)

    def warnings(self, parameters: Sequence[Parameter]) -> list[str]:
        names, found = [*(row.name for row in parameters), "the log-likelihood"], []
        if not self.has_mixed:
            found.append(
                f"the chains did not converge: R-hat is up to {np.fmax.reduce(self.rhat):.3f} (the limit is "
                f"{MOST_RHAT}) and the effective sample size is down to {self.least_effective:.0f} (the "
                f"limit is {LEAST_EFFECTIVE}), in {listing(names[j] for j in np.flatnonzero(self._poor()))}. "
                "Raise draws, or narrow the priors of what the data say little about."
            )
        if self.n_divergent:
            found.append(
                f"the chains did not converge: {self.n_divergent:,} draws diverged, so part of the posterior "
                "may be missed. Raise target_accept, scale factors by their variances, or narrow the priors."
            )
        return found
