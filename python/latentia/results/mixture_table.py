"""From the core's parameters of a mixture to the table that users read.

The core has the membership coefficients of whitened covariates, then every probability. The table
has the coefficients in the user's units, the same probabilities, and then the class sizes.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from latentia import _core
from latentia.arrays import Flags, Floats
from latentia.data.responses import Coding
from latentia.parameters import Parameter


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
    n_classes: int

    def __post_init__(self) -> None:
        self.n_terms = len(self.coding.covariates) + 1
        self.n_logits = (self.n_classes - 1) * self.n_terms
        #: The item and level of each of a class's probabilities.
        self.answers = [
            (item, level)
            for item, levels in zip(self.coding.items, self.coding.levels, strict=True)
            for level in levels
        ]
        self.n_free = self.n_logits + self.n_classes * (len(self.answers) - len(self.coding.items))
        self.probabilities = slice(self.n_logits, self.n_logits + self.n_classes * len(self.answers))
        self.sizes = slice(self.probabilities.stop, None)
        self._inverse = self.coding.basis.to_original()

    def parameters(self) -> list[Parameter]:
        """The first level of each item is 1 minus the others, so it is not counted as free."""
        classes = range(1, self.n_classes + 1)
        terms = [("~1", ""), *(("~", name) for name in self.coding.covariates)]
        table = [Parameter("class", op, rhs, latent_class=k) for k in classes[1:] for op, rhs in terms]
        answers = [(item, str(level)) for item, level in self.answers]
        table += [Parameter(item, "|", level, latent_class=k) for k in classes for item, level in answers]
        free = table[: self.n_logits] + [
            row
            for j, row in enumerate(table[self.probabilities])
            if j % len(answers) and row.lhs == answers[j % len(answers) - 1][0]
        ]
        for position, row in enumerate(free):
            row.free = position
        return table + [Parameter("class_size", ":=", latent_class=k) for k in classes]

    def in_user_units(self, values: Floats) -> Floats:
        """Convert the membership rows of a vector or matrix, and keep any further rows."""
        blocks = values[: self.n_logits].reshape(self.n_classes - 1, self.n_terms, values[:1].size)
        logits = np.einsum("ab,kbj->kaj", self._inverse, blocks).reshape(self.n_logits, *values.shape[1:])
        return np.concatenate([logits, values[self.n_logits :]])

    def estimates(self, found: dict[str, Any], covariance: Floats | None) -> Estimates:
        est = np.concatenate([self.in_user_units(found["params"]), found["class_sizes"]])
        held, unidentified, diverging = np.zeros((3, len(est)), dtype=bool)
        held[self.probabilities] = self._hold(est[self.probabilities])
        variances, logits = np.full(len(est), np.nan), slice(self.n_logits)
        if (local := found["uncertainty"]) is not None:
            unidentified[local["unidentified"]] = True
            if unidentified[logits].any():
                unidentified[logits] = unidentified[self.sizes] = True
            if local["diverging"].size:
                lengths = np.tile(np.linalg.norm(self._inverse, axis=1), self.n_classes - 1)
                diverging[logits] = (
                    np.linalg.norm(self.in_user_units(local["diverging"]), axis=1) > 1e-4 * lengths
                )
        if covariance is not None:
            corner, slopes = covariance[logits, logits], local["size_slopes"]
            variances[: len(covariance)] = covariance.diagonal()
            variances[logits] = self.in_user_units(self.in_user_units(corner).T).diagonal()
            variances[self.sizes] = np.einsum("ka,ab,kb->k", slopes, corner, slopes)
        se = np.sqrt(np.where(held | unidentified | diverging, np.nan, np.maximum(variances, 0)))
        return Estimates(est, se, held, unidentified, diverging)

    def _hold(self, probabilities: Floats) -> Flags:
        """Write held probabilities as exactly 0, and flag them and those of 1."""
        probabilities[probabilities <= _core.HELD_PROBABILITY] = 0
        held: Flags = (probabilities == 0) | (probabilities == 1)
        return held
