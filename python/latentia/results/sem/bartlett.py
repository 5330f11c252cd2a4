"""The measurement equations that Bartlett's scores solve."""

from typing import TYPE_CHECKING, Any

import numpy as np

from latentia import _core
from latentia.arrays import Floats
from latentia.errors import ModelError
from latentia.results.sem.matrices import Ram
from latentia.syntax.compiled import place, positions_in
from latentia.syntax.table import Block

if TYPE_CHECKING:
    from latentia.results.sem.fit import SemFit


def bartlett_scores(
    fit: "SemFit", block: Block, fitted: dict[str, Any], values: Floats, span: tuple[int, int]
) -> tuple[Floats, Floats]:
    """Scores and standard errors, rows × latent variables.

    The factors of one order are unknown constants, and so is each observed variable that is not
    an indicator. What they leave unexplained of the indicators is the error.
    """
    if any(row.op == "|" for row in fit.parameters):
        raise ModelError("Bartlett's scores need continuous indicators.")
    ram, size = Ram.of(fit, block), len(block.roles.observed)
    variances = np.abs(fitted["cov"].diagonal())
    sd = np.sqrt(np.where(variances > 0, variances, 1.0))
    result = np.full((2, span[1] - span[0], len(block.roles.latent)), np.nan)
    used = size - len(block.roles.auxiliary)
    for unknown, scored in _orders(fit, block):
        unknown[used:size] = False
        paths = np.where(unknown[:, None], 0.0, ram.paths + ram.weights) * sd / sd[:, None]
        total = np.linalg.inv(np.eye(len(sd)) - paths)
        reach, random = sd[:used, None] * total[:used], ~unknown & ~ram.weights.any(axis=1)
        errors = (reach / sd)[:, random] @ ram.cov[np.ix_(random, random)] @ (reach / sd)[:, random].T
        scores, se = _core.sem_bartlett_scores(
            values,
            span,
            fitted["mean"][:used],
            np.asfortranarray(reach[:, unknown]),
            np.asfortranarray(errors),
            fit.recipe.runtime,
        )
        for variable in np.flatnonzero(scored):
            own = np.count_nonzero(unknown[:variable])
            result[0, :, variable - size] = fitted["mean"][variable] + sd[variable] * scores[:, own]
            result[1, :, variable - size] = sd[variable] * se[:, own]
    for variable in np.flatnonzero(ram.weights.any(axis=1)):
        parts = np.flatnonzero(ram.weights[variable])
        sums = values[slice(*span), parts] @ ram.weights[variable, parts]
        result[:, :, variable - size] = sums, np.where(np.isnan(sums), np.nan, 0.0)
    return result[0], result[1]


def _orders(fit: "SemFit", block: Block) -> list[tuple[Any, Any]]:
    """For each order of factors, masks of the variables that are unknown and of those to score."""
    positions, size = positions_in(block), len(block.roles.observed)
    loads = np.zeros((len(positions), len(positions)), dtype=bool)
    for row in fit.parameters[block.rows.start : block.rows.stop]:
        if row.op in ("=~", "~") and row.value != 0:
            _, target, source = place(row, positions)
            # As in lavaan, an observed variable that is regressed on a factor is one more indicator.
            loads[target, source] = row.op == "=~" or (
                target < size <= source and row.rhs not in block.roles.composites
            )
    observed = np.arange(len(positions)) < size
    unknown, done, result = observed & ~loads.any(axis=1), observed, []
    while (scored := ~done & loads[done].any(axis=0)).any():
        unknown, done = (unknown & ~loads[:, scored].any(axis=1)) | scored, done | scored
        result.append((unknown, scored))
    return result
