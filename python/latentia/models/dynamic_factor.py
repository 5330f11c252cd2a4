"""Dynamic factor models: autoregressive factors behind one series of several items."""

import math
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from latentia import options
from latentia.arrays import Floats, product
from latentia.data.numeric import read_numeric, screen
from latentia.data.series import Clock
from latentia.data.snapshot import Snapshot
from latentia.data.source import FitOptions, Source
from latentia.errors import DataError, ModelError, listing, quoted, suggestion
from latentia.models.common import refuse_others, refuse_units
from latentia.models.enumeration import check_sizes, is_list
from latentia.models.likelihood import fit_likelihood
from latentia.parameters import Parameter
from latentia.results.comparison import Comparison
from latentia.results.dynamic_factor import DynamicFactorFit, Timeline, comparison
from latentia.results.fit import announce
from latentia.specs.compiled import Compiled

#: Of factors × lags.
MAX_STATE = 60
#: The least residual variance, as a share of the item's. The least variance of a local level's steps is
#: smaller, since they add up.
LEAST_RESIDUAL, LEAST_STEP = 1e-7, 1e-14
_DEPENDENCE = "the steps of one series depend on each other"


def dynamic_factor(
    data: Any,
    n_factors: int | Sequence[int],
    *,
    items: options.Names | None = None,
    time: str | None = None,
    order: int = 1,
    intercepts: bool = True,
    markers: options.Names | None = None,
    local_level: bool = False,
    **common: Unpack[FitOptions],
) -> DynamicFactorFit | Comparison[DynamicFactorFit]:
    """Fit a dynamic factor model to one series, by the exact Kalman likelihood.

    The factors follow a stationary vector autoregression with independent unit innovations. The residuals
    are independent white noise. One item with one factor is a latent autoregression.

    Parameters
    ----------
    data : DataFrame
        One row per time. Missing values are taken to be missing at random.
    n_factors : int or list of int
        The number of factors. A list or range fits each, and returns a comparison.
    items : list of str, optional
        The numeric columns to model; by default all but `time`.
    time : str, optional
        Numbers or dates. Rows may then come in any order, and a time that is skipped is a step without
        values. Without it, the rows are consecutive steps.
    order : int, default 1
        The number of lags in the autoregression.
    intercepts : bool, default True
        Whether the items have intercepts. Without them, their means are 0.
    markers : list of str, optional
        For each factor, an item that loads on it positively, and on no later factor. That fixes the
        rotation. By default, the items that tell the principal components apart best.
    local_level : bool, default False
        Fit one item as a random walk plus noise, from an exactly diffuse start.
    **common
        ``n_starts`` (by default 6), ``max_iter``, ``seed``, ``na_values``, ``n_jobs``, ``executor``,
        ``progress``, and ``se`` ("standard" or "none"), as in `lca`.

    Returns
    -------
    DynamicFactorFit or Comparison

    Examples
    --------
    >>> changes = 100 * datasets.us_economy()[["realcons", "realinv", "realdpi"]].pct_change().dropna()
    >>> fit = dynamic_factor(changes, 1)
    >>> ahead = fit.forecast(4)
    """
    refuse_others(dynamic_factor, common)
    sizes, order = check_sizes(n_factors, "n_factors"), options.whole("order", order, 0, MAX_STATE)
    intercepts, local_level = options.flag("intercepts", intercepts), options.flag("local_level", local_level)
    source = Source.of(data, common)
    refuse_units(source, common, _DEPENDENCE)
    timeline, values, steps = _read(source, items, time, intercepts, local_level)
    if local_level and (len(timeline.items), sizes, order, intercepts, markers) != (1, [1], 1, True, None):
        raise ModelError(
            "local_level=True is for one item and one factor, without order, intercepts or markers."
        )
    _check_size(timeline.items, values, sizes[-1], order)
    chosen = None if markers is None else _given_markers(markers, timeline.items, sizes[-1])
    fits = {}
    for size in sizes:
        compiled = _compile(timeline, values, size, order, chosen, intercepts, local_level)
        arrays = {"values": values, "steps": steps}
        fit = fit_likelihood(
            DynamicFactorFit, compiled, arrays, source, common, dependence=_DEPENDENCE, timeline=timeline
        )
        fit.n_obs, fit.snapshot = int((~np.isnan(values)).any(axis=1).sum()), Snapshot.of(data, None)
        fits[size] = fit
    return announce(comparison(fits) if is_list(n_factors) else fits[sizes[0]])


def _read(
    source: Source, items: Any, time: Any, intercepts: bool, local_level: bool
) -> tuple[Timeline, Floats, Any]:
    """With the values in the core's units, and the step of each row in use."""
    clock = Clock.learn(None, time, source.frame, source.rows, source.codes)
    source.taken += clock.columns
    source.warnings += clock.warnings()
    names = source.items(items)
    steps = clock.arrange(source.frame, source.rows, source.codes)[1]
    values = source.rows.select(read_numeric(source.frame, names, source.codes))
    screen(values, names, source.codes)
    centres = np.nanmean(values, axis=0) * intercepts
    spread = np.diff(values[~np.isnan(values[:, 0]), :1], axis=0) if local_level else values - centres
    scales = np.broadcast_to(np.sqrt(np.nanmean(spread**2, axis=0)), centres.shape).copy()
    timeline = Timeline(names, clock, source.codes.settled(names), centres, scales)
    return timeline, *timeline.on_grid(values, source.rows.select(steps))


def _check_size(names: list[str], values: Floats, n_factors: int, order: int) -> None:
    if n_factors > max(len(names) - 1, 1):
        raise ModelError(f"{n_factors} factors need more than {len(names)} item(s).")
    if n_factors * order > MAX_STATE:
        raise ModelError(f"n_factors × order is {n_factors * order}; the limit is {MAX_STATE}.")
    counts = (~np.isnan(values)).sum(axis=0)
    if counts.min() <= (least := n_factors + 2) or counts.max() <= n_factors * order + least:
        raise DataError(
            f"the series is too short for {n_factors} factor(s) with {order} lag(s): "
            f"{quoted(names[counts.argmin()])} has {counts.min()} values."
        )


def _given_markers(markers: Any, names: list[str], n_factors: int) -> list[int]:
    given = options.names("markers", markers)
    for name in given:
        if name not in names:
            raise ModelError(f"markers names {quoted(name)}, which is not an item.{suggestion(name, names)}")
    if len(given) != n_factors:
        raise ModelError(f"markers needs one item for each of the {n_factors} factor(s).")
    return [names.index(name) for name in given]


def _components(names: list[str], values: Floats, n_factors: int) -> tuple[Floats, list[int]]:
    """The weights of the principal components, and the items that span them best, by pivoting."""
    filled, seen = np.nan_to_num(values), ~np.isnan(values)
    products = product(filled.T, filled)
    # Among the steps where the other item was observed.
    squares = product((filled**2).T, seen.astype(np.float64))
    enough = product(seen.T.astype(np.float64), seen.astype(np.float64)) > 3
    for first, second in np.argwhere(np.triu(enough & (products**2 > (1 - 1e-12) * squares * squares.T), 1))[
        :1
    ]:
        raise DataError(f"{listing([names[first], names[second]])} are collinear. Leave one of them out.")
    sizes, vectors = np.linalg.eigh(products)
    weights = vectors[:, : -n_factors - 1 : -1]
    rest, markers = weights * np.sqrt(np.abs(sizes[: -n_factors - 1 : -1])), []
    for _ in range(n_factors):
        lengths = (rest**2).sum(axis=1)
        markers.append(
            min(np.flatnonzero(lengths >= (1 - 1e-9) * lengths.max()).tolist(), key=names.__getitem__)
        )
        rest = rest - np.outer(rest @ rest[markers[-1]], rest[markers[-1]]) / max(lengths.max(), 1e-300)
    return weights * np.where(weights[markers, range(n_factors)] < 0, -1, 1), markers


def _compile(
    timeline: Timeline,
    values: Floats,
    n_factors: int,
    order: int,
    markers: list[int] | None,
    intercepts: bool,
    local_level: bool,
) -> Compiled:
    names, scales = timeline.items, timeline.scales
    weights, found = _components(names, values, n_factors)
    markers = (markers or found)[:n_factors]
    model = {
        "n_items": len(names),
        "markers": markers,
        "order": order,
        "intercepts": intercepts,
        "is_local_level": local_level,
        "components": weights.T.tolist(),
        "drawn": sorted(range(len(names)), key=names.__getitem__),
        "scales": scales.tolist(),
    }
    compiled = Compiled("dynamic_factor", model)
    if local_level:
        compiled.parameters += [
            Parameter("level", "=~", names[0], value=1.0),
            Parameter("level", "~", "level.lag1", value=1.0),
        ]
        compiled.bound(
            compiled.add_positive(Parameter("level", "~~", "level"), scales[0] ** 2), math.log(LEAST_STEP)
        )
    else:
        if intercepts:
            compiled.add_linear([Parameter(name, "~1") for name in names], scales, timeline.centres)
        _add_factors(compiled, timeline, markers, order)
    for name, scale in zip(names, scales, strict=True):
        compiled.bound(compiled.add_positive(Parameter(name, "~~", name), scale**2), math.log(LEAST_RESIDUAL))
    if clashes := {row.lhs for row in compiled.parameters if row.op == "=~"} & set(names):
        raise ModelError(f"{listing(sorted(clashes))} is the name of a factor here. Rename that column.")
    return compiled


def _add_factors(compiled: Compiled, timeline: Timeline, markers: list[int], order: int) -> None:
    factors = [f"f{j + 1}" for j in range(len(markers))]
    for j, factor in enumerate(factors):
        for item, name in enumerate(timeline.items):
            if item in markers[:j]:
                compiled.parameters.append(Parameter(factor, "=~", name, value=0.0))
            else:
                compiled.add_linear([Parameter(factor, "=~", name)], timeline.scales[[item]])
    lags = [
        Parameter(lhs, "~", f"{rhs}.lag{lag + 1}")
        for lhs in factors
        for lag in range(order)
        for rhs in factors
    ]
    compiled.add_linear(lags, np.ones(len(lags)))
    compiled.parameters += [Parameter(factor, "~~", factor, value=1.0) for factor in factors]
