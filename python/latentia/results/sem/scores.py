"""Factor scores for the fitted rows or for new ones."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia.arrays import Floats
from latentia.data.categorical import match_labels
from latentia.data.frame import Frame
from latentia.data.numeric import screen_rows
from latentia.data.ordinal import read_known
from latentia.errors import ModelError
from latentia.results.sem.bartlett import bartlett_scores

if TYPE_CHECKING:
    from latentia.results.sem.fit import SemFit


def factor_scores(fit: "SemFit", data: Any, se: bool, method: str, random: Any = None) -> pd.DataFrame:
    """With `random`, a draw from each row's conditional distribution."""
    latent = list(dict.fromkeys(name for block in fit.table.blocks for name in block.roles.latent))
    if not latent:
        raise ModelError("the model has no latent variables to score.")
    if data is None and fit.sample.moments:
        raise ModelError("the model was fitted to sample_cov, so pass the rows to score: fit.predict(data).")
    if data is not None and fit.sample.moments and not any(mean.any() for _, mean, _ in fit.sample.moments):
        raise ModelError(
            "scoring rows needs the variables' means. Fit the model with sample_mean beside sample_cov."
        )
    frame = None if data is None else Frame(data)
    result = np.full(
        (fit.rows.n_used if frame is None else frame.n_rows, len(latent) * (1 + se)), np.nan, order="F"
    )
    for block, fitted, (rows, values, span) in zip(
        fit.table.blocks, fit.fitted, _rows(fit, frame), strict=True
    ):
        if not block.roles.latent:
            continue
        if method == "bartlett":
            parts = bartlett_scores(fit, block, fitted, values, span)
        else:
            parts = fit._score_rows(block, fitted, values, span)
        if random is not None:
            # The errors of the scores of simulated rows with the same gaps have that distribution.
            own, size = values[slice(*span), : len(block.roles.observed)], len(block.roles.observed)
            drawn = draw_variables(fitted, len(own), random)
            seen = np.asfortranarray(drawn[:, :size] + 0 * own)
            parts[0][:] += drawn[:, size:] - fit._score_rows(block, fitted, seen, (0, len(own)))[0]
        for half, part in enumerate(parts[: 1 + se]):
            for column, name in enumerate(block.roles.latent):
                result[rows, half * len(latent) + latent.index(name)] = part[:, column]
    columns = latent + [f"{name}_se" for name in latent if se]
    return (
        fit.rows.frame(result, columns)
        if frame is None
        else pd.DataFrame(result, frame.index, columns, copy=False)
    )


def draw_variables(fitted: dict[str, Any], count: int, random: np.random.Generator) -> Floats:
    """Rows of a block's observed and latent variables, from their implied moments."""
    sds = np.sqrt(np.maximum(fitted["cov"].diagonal(), 1e-300))
    noise = random.multivariate_normal(0 * sds, fitted["cov"] / sds / sds[:, None], count, method="eigh")
    return np.asarray(fitted["mean"] + sds * noise)


def _rows(fit: "SemFit", frame: Frame | None) -> list[tuple[Any, Floats, tuple[int, int]]]:
    """For each group: where its scores go, a matrix of values, and its span of that matrix's rows."""
    recipe, offsets = fit.recipe, fit.sample.offsets
    if frame is None:
        assert fit.sample.values is not None
        return [
            (slice(*offsets[g : g + 2]), fit.sample.values, (offsets[g], offsets[g + 1]))
            for g in range(len(offsets) - 1)
        ]
    groups = np.zeros(frame.n_rows, dtype=np.intp)
    if fit.group_labels:
        if recipe.group is None:
            raise ModelError(
                "the groups came from sample_cov, so there is no column that says which group a row is in."
            )
        frame.require([recipe.group])
        groups = match_labels(frame, recipe.group, fit.group_labels, recipe.codes)
    ranges = fit._ranges()
    result, read = [], dict[tuple[str, ...], Floats]()
    for block in fit.table.blocks:
        rows = np.flatnonzero(groups == block.group)
        names = tuple(name for name in block.roles.observed if name not in block.roles.auxiliary)
        if names not in read:
            read[names] = read_known(
                frame, names, recipe.products, recipe.codes, recipe.conventions.categories
            )
        values = read[names] if len(rows) == frame.n_rows else np.asfortranarray(read[names][rows])
        screen_rows(values, names, ranges[block.group], recipe.codes)
        result.append((rows, values, (0, len(rows))))
    return result


def fingerprint(fit: "SemFit", names: list[str]) -> Floats:
    """Sums over all rows that do not depend on their order or on how they are grouped."""
    total = np.zeros((4, len(names)))
    weights = fit.design.weights()
    for block in fit.table.blocks:
        own = sorted(range(len(block.roles.observed)), key=block.roles.observed.__getitem__)
        columns = np.searchsorted(names, sorted(block.roles.observed))
        if fit.sample.values is None:
            count, _, cov = fit.sample.moments[block.group]
            total[:2, columns] += count * np.array([cov[own, own], cov[own, np.roll(own, 1)]])
            continue
        values = fit.sample.of_group(block.group, len(own))
        weight = (
            1.0 if weights is None else weights[slice(*fit.sample.offsets[block.group : block.group + 2])]
        )
        for column, one, other in zip(columns, own, np.roll(own, 1), strict=True):
            # Absolute values keep the sums from cancelling, so that rounding stays relative.
            value = np.abs(values[:, one])
            total[:, column] += [
                np.nansum(weight * part)
                for part in (value, value**2, np.abs(values[:, one] * values[:, other]), np.isnan(value))
            ]
    return total
