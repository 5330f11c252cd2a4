"""Factor scores at two levels, for the fitted rows or for new ones."""

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import _core
from latentia.arrays import Floats, Labels, Positions
from latentia.data.categorical import match_labels
from latentia.data.clusters import Clusters
from latentia.data.design import Design
from latentia.data.frame import Frame
from latentia.data.numeric import screen_rows
from latentia.data.sample import Sample
from latentia.data.subjects import read_ids
from latentia.data.variables import read_variables
from latentia.errors import ModelError
from latentia.results.sem.scores import draw_variables

if TYPE_CHECKING:
    from latentia.results.sem.twolevel import TwoLevelFit

#: Where a group's scores go, its values, and its rows' clusters.
GroupRows = tuple[slice | Positions, Floats, Labels]


def factor_scores(
    fit: "TwoLevelFit", data: Any, se: bool, level: int | None, random: np.random.Generator | None = None
) -> pd.DataFrame:
    """With `random`, a joint draw of each cluster's factors, given its rows."""
    blocks = fit.table.blocks
    factors = dict.fromkeys((block.level, name) for block in blocks for name in block.roles.latent)
    wanted = [factor for factor in factors if level in (None, factor[0])]
    if not wanted:
        raise ModelError(f"the model has no latent variables{f' at level {level}' * bool(level)} to score.")
    frame = None if data is None else Frame(data)
    result = np.full(
        (fit.rows.n_used if frame is None else frame.n_rows, len(wanted) * (1 + se)), np.nan, order="F"
    )
    for group, (rows, values, clusters) in enumerate(
        _fitted_rows(fit) if frame is None else _new_rows(fit, frame)
    ):
        pair = slice(2 * group, 2 * group + 2)
        parts = _scores(fit, group, values, clusters)
        if random is not None:
            parts[0][:] += _errors(fit, group, values, clusters, random)
        for own, factor in enumerate(
            (block.level, name) for block in blocks[pair] for name in block.roles.latent
        ):
            for half in range(1 + se) if factor in wanted else ():
                result[rows, half * len(wanted) + wanted.index(factor)] = parts[half][:, own]
    names = [
        name + ("_within" if own == 1 else "_between") * ((1, name) in wanted and (2, name) in wanted)
        for own, name in wanted
    ]
    columns = names + [f"{name}_se" for name in names if se]
    return (
        fit.rows.frame(result, columns)
        if frame is None
        else pd.DataFrame(result, frame.index, columns, copy=False)
    )


def _scores(fit: "TwoLevelFit", group: int, values: Floats, clusters: Labels) -> tuple[Floats, Floats]:
    fitted = Sample(moments=[(0.0, part["mean"], part["cov"]) for part in fit.fitted[2 * group :][:2]])
    sample = Sample(np.asfortranarray(values), [0, len(values)], Design(cluster=clusters))
    return _core.twolevel_factor_scores(fit.recipe.model, group, fitted, sample, fit.recipe.runtime)


def _errors(
    fit: "TwoLevelFit", group: int, values: Floats, clusters: Labels, random: np.random.Generator
) -> Floats:
    """Those of the scores of simulated clusters with the same gaps. They do not depend on the values."""
    names, seen, factors = fit.table.observed_in(group), 0 * values, []
    for position, units in enumerate((np.arange(len(values)), clusters.astype(np.intp)), 2 * group):
        observed = fit.table.blocks[position].roles.observed
        drawn = draw_variables(fit.fitted[position], units.max(initial=-1) + 1, random)[units]
        seen[:, [names.index(name) for name in observed]] += drawn[:, : len(observed)]
        factors.append(drawn[:, len(observed) :])
    return np.asarray(np.hstack(factors) - _scores(fit, group, seen, clusters)[0])


def _fitted_rows(fit: "TwoLevelFit") -> Iterator[GroupRows]:
    assert fit.design.cluster is not None
    for group, span in enumerate(pairwise(fit.sample.offsets)):
        yield (
            slice(*span),
            fit.sample.of_group(group, len(fit.table.observed_in(group))),
            fit.design.cluster[slice(*span)],
        )


def _new_rows(fit: "TwoLevelFit", frame: Frame) -> Iterator[GroupRows]:
    recipe, groups = fit.recipe, np.zeros(frame.n_rows, dtype=np.intp)
    frame.require([fit.cluster, *([recipe.group] if recipe.group else [])])
    if recipe.group:
        groups = match_labels(frame, recipe.group, fit.group_labels, recipe.codes)
    labels = read_ids(fit.cluster, frame, recipe.codes)[0]
    groups = np.where(labels < 0, -1, groups)
    ranges = fit._ranges()
    read: dict[tuple[str, ...], Floats] = {}
    for group, within in enumerate(fit.table.blocks[::2]):
        rows, names, size = (
            np.flatnonzero(groups == group),
            tuple(fit.table.observed_in(group)),
            len(within.roles.observed),
        )
        if names not in read:
            read[names] = read_variables(frame, names, recipe.products, recipe.codes)
        values, clusters = read[names][rows], Clusters(labels[rows], rows, frame)
        screen_rows(values, names, ranges[group], recipe.codes)
        clusters.require_constant(values[:, size:], names[size:])
        yield rows, values, clusters.codes
