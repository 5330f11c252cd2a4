"""New rows from a fitted structural equation model."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from latentia.arrays import Floats, Positions
from latentia.data.categorical import match_labels
from latentia.data.frame import Frame
from latentia.data.numeric import read_numeric
from latentia.errors import DataError, ModelError, listing, warn
from latentia.results.sem.matrices import Ram
from latentia.simulation.draw import Draw, apportioned, labelled
from latentia.simulation.normal import Normal, total_effects

if TYPE_CHECKING:
    from latentia.results.sem.fit import SemFit


class Members(NamedTuple):
    """The new rows of one group."""

    #: Their places in the result.
    rows: Positions
    #: The columns that are given.
    given: dict[str, Floats]
    #: With two levels, each row's cluster, from 0.
    clusters: Positions | None = None


def simulate_sem(fit: "SemFit", draw: Draw, cluster: str | None = None) -> pd.DataFrame:
    """Fixed covariates keep real values, and all else is normal given them. `cluster` is for two levels."""
    n_groups, n_levels = len(fit.group_sizes), 1 + (cluster is not None)
    normals = [_normal(fit, block, n_levels) for block in range(len(fit.table.blocks))]
    levels = [normals[group * n_levels :][:n_levels] for group in range(n_groups)]
    given = [_given_names(fit, group, own) for group, own in enumerate(levels)]
    members = (_as_fitted if draw.data is None else _from_data)(fit, draw, given, cluster)
    n_rows = sum(len(own.rows) for own in members)
    columns: dict[str, Any] = {}
    groups, clusters, n_clusters = np.zeros(n_rows, dtype=np.intp), np.zeros(n_rows, dtype=np.intp), 0
    for group, own in enumerate(members):
        for name, values in _draw_group(levels[group], own, draw).items():
            columns.setdefault(name, np.full(n_rows, np.nan))[own.rows] = values
        groups[own.rows] = group
        if own.clusters is not None:
            clusters[own.rows] = n_clusters + own.clusters + 1
            n_clusters += own.clusters.max(initial=-1) + 1
    for name, categories in fit.recipe.conventions.categories.items():
        columns[name] = labelled(np.nan_to_num(columns[name]).astype(np.intp) - 1, categories, ordered=True)
    if fit.group_labels:
        columns[fit.recipe.group or "group"] = labelled(groups, fit.group_labels)
    return pd.DataFrame(columns | ({cluster: clusters} if cluster else {}), copy=False)


def _normal(fit: "SemFit", position: int, n_levels: int) -> Normal:
    """A block's implied moments. A product stays a column of its own unless its factors are in the block."""
    block, fitted = fit.table.blocks[position], fit.fitted[position]
    names, size = block.roles.observed, len(block.roles.observed)
    split = fit.table.blocks[position ^ 1].roles.observed if n_levels == 2 else []
    normal = Normal(names, fitted["mean"][:size], fitted["cov"][:size, :size])
    if not normal.is_proper and block.level != 2:
        raise ModelError("the fit's implied covariance matrix is not positive definite, so no data have it.")
    if not normal.is_proper:
        warn(
            "the between covariance matrix is not positive definite. The nearest one that is stands in for "
            "it."
        )
    without = np.eye(size)
    for name, factors in fit.recipe.products.items():
        if name in names and name not in split and set(factors) <= set(names) - set(split):
            effects = total_effects(Ram.of(fit, block).paths)[:size, names.index(name)]
            normal.products[name] = factors, effects
            without[:, names.index(name)] -= effects
    if normal.products:
        normal.mean, normal.cov = without @ normal.mean, without @ normal.cov @ without.T
    cuts: dict[str, list[float]] = {}
    for row in block.rows:
        if fit.parameters[row].op == "|":
            cuts.setdefault(fit.parameters[row].lhs, []).append(fit.est[row])
    normal.thresholds = cuts
    return normal


def _given_names(fit: "SemFit", group: int, levels: list[Normal]) -> list[str]:
    """A covariate at both levels is the sum of two latent parts, so it is drawn."""
    if not fit.recipe.conventions.fixed_x:
        return []
    names = [name for block in fit.table.blocks if block.group == group for name in block.roles.covariates]
    return [
        name
        for name in names
        if sum(name in own.names for own in levels) == 1 and not any(name in own.products for own in levels)
    ]


def _draw_group(levels: list[Normal], members: Members, draw: Draw) -> dict[str, Floats]:
    columns: dict[str, Any] = {}
    for level, normal in enumerate(levels):
        firsts: Any = np.arange(len(members.rows))
        spread: Any = slice(None)
        if level and members.clusters is not None:
            firsts, spread = np.unique(members.clusters, return_index=True)[1], members.clusters
        given = [name for name in normal.names if name in members.given]
        values = np.array([members.given[name][firsts] for name in given]).reshape(len(given), len(firsts)).T
        if varying := [
            name for j, name in enumerate(given) if (values[spread, j] != members.given[name]).any()
        ]:
            raise DataError(f"{listing(varying)} varies within a cluster of data, but is at level 2 alone.")
        for name, column in zip(normal.names, normal.draw_given(given, values, draw.random).T, strict=True):
            if name not in normal.products:
                columns[name] = columns.get(name, 0.0) + column[spread]
    return columns


def _as_fitted(fit: "SemFit", draw: Draw, given: list[list[str]], cluster: str | None) -> list[Members]:
    """Groups keep their shares. Rows or clusters are drawn by their weights, or stay if there is no need."""
    if fit.sample.moments:
        given = [[] for _ in given]
    elif any(given) and not fit.has_rows:
        draw.given(given[0] or max(given), None)
    counts = [sample["count"] for sample in (fit.samples[1::2] if cluster else fit.samples)]
    width = len(fit.table.observed_in(0)) * round(sum(fit.group_sizes) / sum(counts))
    members, start = [], 0
    for group, size in enumerate(apportioned(draw.size(round(sum(counts)), width), counts)):
        chosen, clusters, names = np.arange(size), None, fit.table.observed_in(group)
        span = slice(*fit.sample.offsets[group : group + 2]) if given[group] else slice(0)
        if cluster:
            sizes = fit._cluster_sizes()[group]  # type: ignore[attr-defined]
            units = np.repeat(np.arange(len(sizes)), sizes)
            if given[group] and fit.design.cluster is not None:
                units = np.unique(fit.design.cluster[span], return_inverse=True)[1]
            chosen, clusters = np.arange(len(units)), units
            if draw.n is not None:
                chosen, clusters = Draw(size, draw.random).whole_units(units, 1)
        elif given[group] and ((weights := fit.design.weights()) is not None or draw.n is not None):
            shares = None if weights is None else weights[span] / weights[span].sum()
            chosen = draw.random.choice(span.stop - span.start, size, p=shares)
        own = {
            name: fit.sample.of_group(group, len(names))[chosen, names.index(name)] for name in given[group]
        }
        members.append(Members(start + np.arange(len(chosen)), own, clusters))
        start += len(chosen)
    return members


def _from_data(fit: "SemFit", draw: Draw, given: list[list[str]], cluster: str | None) -> list[Members]:
    recipe, names = fit.recipe, list(dict.fromkeys(name for own in given for name in own))
    group = recipe.group or "group" if fit.group_labels else None
    frame = Frame(draw.given([*names, *([group] if group else [])], None, subject=cluster))
    values = read_numeric(frame, names, recipe.codes)
    if unusable := [
        name for name, column in zip(names, values.T, strict=True) if not np.isfinite(column).all()
    ]:
        raise DataError(f"data has missing or infinite values in {listing(unusable)}. Leave out those rows.")
    groups = match_labels(frame, group, fit.group_labels, recipe.codes) if group else np.zeros(frame.n_rows)
    if (groups < 0).any():
        raise DataError("data has rows without a group. Leave them out.")
    members = []
    for position, own in enumerate(given):
        rows = np.flatnonzero(groups == position)
        clusters = pd.factorize(frame.column(cluster).iloc[rows])[0] if cluster else None
        members.append(Members(rows, {name: values[rows, names.index(name)] for name in own}, clusters))
    return members
