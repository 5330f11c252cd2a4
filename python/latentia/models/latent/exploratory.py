"""Exploratory item response models.

The first fit has uncorrelated factors, held in one of their equivalent rotations. The second starts at
the rotated solution, under the tangents of the conditions that define it. It is the same maximum, and
its constrained information gives the standard errors of the rotated parameters (Jennrich, 1973).
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from latentia.arrays import Floats
from latentia.data.measures import Measures
from latentia.data.source import FitOptions
from latentia.models.common import read_starts
from latentia.models.latent.fitting import level_counts
from latentia.parameters import Parameter
from latentia.results.comparison import CRITERIA, Candidate, Column, Comparison, by_factors
from latentia.results.latent.irt import IrtFit
from latentia.specs.latent.instrument import Instrument
from latentia.specs.latent.layout import Layout
from latentia.specs.latent.starts import guess_starts
from latentia.syntax.algebra import Step
from latentia.syntax.rotation import Rotation

#: Standardized loadings take the logistic distribution as a normal one with this standard deviation.
_LOGISTIC_SD = 1.702


def fit_rotated(
    instrument: Instrument,
    measures: Measures,
    arrays: dict[str, Any],
    rotation: Rotation,
    common: FitOptions,
    fit: Callable[[Instrument, Layout, FitOptions], IrtFit],
) -> IrtFit:
    """`fit` fits a layout to `arrays`."""
    plain = replace(instrument, orthogonal=True)
    layout, factors = plain.layout(measures), instrument.factors
    names = list(layout.owners)
    for_core = rotation.for_core("irt", names, factors, read_starts(common)["seed"])
    _hold_rotation(layout, arrays)
    own: Any = {name: value for name, value in common.items() if name != "information"}
    first = fit(plain, layout, own | {"se": "none"})
    loadings = first.loadings.loc[names].to_numpy()
    errors = np.array(
        [_LOGISTIC_SD**2 if measure.link == "logit" else 1.0 for measure in layout.owners.values()]
    )
    shared = (loadings**2).sum(axis=1)
    divisors = {"total": shared + errors, "common": shared, "unique": errors}[for_core["divisor"]]
    scaled = {"weighted": divisors, "standardized": shared + errors}
    question = {name: (loadings.T / np.sqrt(variances)).tolist() for name, variances in scaled.items()}
    found = first._ask({"rotate": question | {"rotation": for_core["rotation"]}})
    loadings, correlations = (
        loadings @ found["turn"],
        np.linalg.inv(found["turn"].T @ found["turn"]).astype(float),
    )

    rotated = replace(instrument, rotation=rotation.description, orthogonal=rotation.orthogonal)
    layout = rotated.layout(measures)
    rows = {(row.lhs, row.op, row.rhs): row for row in layout.table.parameters}
    pairs = [] if rotation.orthogonal else list(combinations(range(len(factors)), 2))
    turned = [rows[factor, "=~", name] for name in names for factor in factors]
    turned += [rows[factors[a], "~~", factors[b]] for a, b in pairs]
    for row, value in zip(first.parameters, first.est.tolist(), strict=True):
        rows[row.lhs, row.op, row.rhs].start = None if row.free is None else value
    for row, value in zip(
        turned, [*loadings.ravel().tolist(), *(float(correlations[pair]) for pair in pairs)], strict=True
    ):
        row.start = value
    for condition in found["conditions"].T:
        slopes = _unscaled(condition, loadings, correlations, divisors, for_core["divisor"] != "unique")
        weights = [*slopes[0].ravel().tolist(), *(float(slopes[1][pair]) for pair in pairs)]
        layout.table.formulas.equal.append(_tangent(turned, weights))
    last: Any = {name: value for name, value in common.items() if name not in ("n_starts", "executor")}
    result = fit(rotated, layout, last)
    result.iterations += first.iterations
    result.start_logliks, result.n_replicated = first.start_logliks, first.n_replicated
    return result


def _hold_rotation(layout: Layout, arrays: dict[str, Any]) -> None:
    """Of all rotations, keep the one nearest to the starts `S`: there `SᵀΛ` is symmetric."""
    counts = {name: table.sum(axis=0) for name, table in level_counts(layout, arrays).items()}
    starts, by_factor = guess_starts(layout, arrays, counts), dict[str, list[Parameter]]()
    for row in layout.table.parameters:
        if row.op == "=~":
            row.start = starts.of(row)
            by_factor.setdefault(row.lhs, []).append(row)
    for first, second in combinations(by_factor.values(), 2):
        weights = [row.start or 0.0 for row in second] + [-(row.start or 0.0) for row in first]
        layout.table.formulas.equal.append(_tangent(first + second, weights))


def _unscaled(
    condition: Floats, loadings: Floats, correlations: Floats, divisors: Floats, has_moving_divisors: bool
) -> tuple[Floats, Floats]:
    """From slopes in the weighted loadings and the correlations to those in the loadings themselves."""
    weighted = condition[: loadings.size].reshape(loadings.shape, order="F")
    pulls = has_moving_divisors * (weighted * loadings).sum(axis=1, keepdims=True) / divisors[:, None] ** 1.5
    return (
        weighted / np.sqrt(divisors)[:, None] - pulls * (loadings @ correlations),
        condition[loadings.size :].reshape(correlations.shape, order="F") - loadings.T @ (pulls * loadings),
    )


def _tangent(rows: list[Parameter], weights: list[float]) -> list[Step]:
    """The program of ``Σ weight * (parameter - start)``."""
    steps: list[Step] = [
        {"number": -sum(weight * (row.start or 0.0) for row, weight in zip(rows, weights, strict=True))}
    ]
    for row, weight in zip(rows, weights, strict=True):
        last = len(steps) - 1
        steps += [
            {"param": row.free},
            {"number": weight},
            {"binary": ["multiply", last + 1, last + 2]},
            {"binary": ["add", last, last + 3]},
        ]
    return steps


def compare_sizes(fit: Callable[[int], IrtFit], sizes: list[int]) -> Comparison[IrtFit]:
    def row(size: int) -> Candidate[IrtFit]:
        one = fit(size)
        problem = "not converged" if not one.converged else "not identified" * bool(one.deficiency)
        return Candidate(one, one._measures(), problem)

    candidates, first, warnings = by_factors(row, sizes)
    columns = [
        Column("npar", "Parameters", 0),
        Column("logl", "Log-likelihood", 2),
        *(Column(*item, 1) for item in CRITERIA.items()),
    ]
    return Comparison(
        title=f"item response models: {first.n_obs} observations",
        keys=[Column("n_factors", "Factors")],
        candidates=candidates,
        tables={"Fit": columns},
        warnings=warnings,
    )
