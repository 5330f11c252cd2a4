"""The observed variables of one group, as the core draws them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from latentia import _core
from latentia.arrays import Floats
from latentia.errors import ModelError, listing
from latentia.options import Runtime

#: An eigenvalue of a correlation matrix that is this far below 0 is more than rounding.
_NEGATIVE = -1e-8


@dataclass
class Normal:
    """Normal variables, to which the effects of products are added before items are cut."""

    names: list[str]
    #: With every product at 0.
    mean: Floats
    cov: Floats
    #: The factors of each product, and its total effect on each variable.
    products: dict[str, tuple[Sequence[str], Floats]] = field(default_factory=dict)
    thresholds: Mapping[str, Sequence[float]] = field(default_factory=dict)
    #: The core's `Gap`s.
    gaps: list[dict[str, Any]] = field(default_factory=list)

    @property
    def is_proper(self) -> bool:
        return is_semidefinite(self.cov)

    def spec(self, cov: Floats | None = None) -> dict[str, Any]:
        """The core's `Population`, with `cov` in place of its own."""
        products = [
            {"factors": [self.names.index(factor) for factor in factors], "effects": effects.tolist()}
            for factors, effects in self._ordered_products()
        ]
        return {
            "mean": self.mean.tolist(),
            "root": _root(self.cov if cov is None else cov).T.tolist(),
            "products": products,
            "thresholds": [list(self.thresholds.get(name, [])) for name in self.names],
            "gaps": self.gaps,
        }

    def draw_given(self, given: Sequence[str], values: Floats, random: np.random.Generator) -> Floats:
        """One row for each of `values`, which has the columns `given`."""
        known, shifts, cov = [self.names.index(name) for name in given], np.empty((0, 0)), self.cov
        if known:
            scales = np.sqrt(cov[known, known])
            slopes = np.linalg.solve(
                cov[np.ix_(known, known)] / scales / scales[:, None], cov[known] / scales[:, None]
            )
            slopes /= scales[:, None]
            shifts, cov = (
                np.einsum("ik,kj->ij", values - self.mean[known], slopes),
                cov - cov[:, known] @ slopes,
            )
            cov[known] = cov[:, known] = 0.0
        spec, seed = json.dumps([self.spec(cov)]), int(random.integers(2**63))
        rows = _core.simulate_normal(spec, [len(values)], np.asfortranarray(shifts), seed, Runtime())
        rows[:, known] = values
        return rows

    def _ordered_products(self) -> list[tuple[Sequence[str], Floats]]:
        """Each after those that affect its factors."""
        waiting, ordered = dict(self.products), []
        while waiting:
            moved = np.any([np.abs(effects) > 1e-12 for _, effects in waiting.values()], axis=0)
            ready = [
                name
                for name, (factors, _) in waiting.items()
                if not any(moved[self.names.index(factor)] for factor in factors)
            ]
            if not ready:
                raise ModelError(f"{listing(waiting)} affects its own factors, so it cannot be simulated.")
            ordered += [waiting.pop(name) for name in ready]
        return ordered


def total_effects(paths: Floats) -> Floats:
    """``(I − A)⁻¹``."""
    identity = np.eye(len(paths))
    try:
        return np.asarray(np.linalg.solve(identity - paths, identity), dtype=np.float64)
    except np.linalg.LinAlgError:
        raise ModelError("the feedback loops among the regressions have no solution.") from None


def is_semidefinite(cov: Floats) -> bool:
    return bool(np.isfinite(cov).all() and np.linalg.eigvalsh(_scaled(cov)[0]).min() > _NEGATIVE)


def _scaled(cov: Floats) -> tuple[Floats, Floats]:
    scales = np.sqrt(np.where(cov.diagonal() != 0, np.abs(cov.diagonal()), 1.0))
    return cov / scales / scales[:, None], scales


def _root(cov: Floats) -> Floats:
    """From the symmetric root of the correlations, which is unique and exists for a singular matrix too."""
    correlations, scales = _scaled(cov)
    values, vectors = np.linalg.eigh(correlations)
    root: Floats = scales[:, None] * np.einsum("ik,k,jk->ij", vectors, np.sqrt(values.clip(0)), vectors)
    root[cov.diagonal() == 0] = 0.0
    return root
