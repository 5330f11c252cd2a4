"""One factor that is correlated between neighbouring areas."""

import math
from typing import Any, Unpack

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Floats
from latentia.data.frame import Frame
from latentia.data.numeric import read_numeric, rounded_range, screen
from latentia.data.source import FitOptions, Source
from latentia.errors import DataError, ModelError, listing, quoted
from latentia.models.common import refuse_others
from latentia.models.spatial.maps import Map
from latentia.parameters import Parameter
from latentia.results.fit import announce
from latentia.results.spatial.factor import Indicators, SpatialFactorFit, read_sizes
from latentia.specs.compiled import Compiled
from latentia.syntax.statements import parse

MAX_INDICATORS = 200
#: An error variance is held at this share of the indicator's variance.
_LEAST_VARIANCE = 1e-8


def spatial_factor(
    model: str,
    data: Any,
    neighbors: Any,
    *,
    size: str | None = None,
    kind: str = "car",
    std_lv: bool = False,
    **common: Unpack[FitOptions],
) -> SpatialFactorFit:
    """Build an index of areas from indicators of one spatially correlated factor (Hogan and Tchernis, 2004).

    Parameters
    ----------
    model : str
        The factor and its continuous indicators: ``"deprivation =~ jobless + crowded + no_car"``.
    data : DataFrame
        One row per area, from pandas or polars. Missing indicators are assumed missing at random.
    neighbors : DataFrame or matrix
        Two columns of labels from the index of `data`, with each pair in one direction or both. Or a
        symmetric binary matrix, sparse or dense, in the order of the rows.
    size : str, optional
        A column such as the population. Each error variance is divided by it.
    kind : {"car", "leroux"}
        The conditional autoregression of the factor, as in `latentia.spatial`.
    std_lv : bool, default False
        Fix the factor's conditional variance at 1, in place of the first loading.
    **common
        The options for starts and missing values, as in `latentia.lca`. Areas are not independent, so
        robust errors, the bootstrap and sampling designs are refused.

    Returns
    -------
    SpatialFactorFit
        Its ``predict()`` gives each area's index, and ``ranks()`` its rank with an interval.

    Examples
    --------
    >>> desks = [(j, j + 1) for j in range(300)]
    >>> fit = spatial_factor("verbal =~ x4 + x5 + x6", datasets.holzinger_swineford(), desks)
    >>> fit.ranks().columns.tolist()
    ['verbal', 'verbal_se', 'rank', 'rank_lower', 'rank_upper']
    """
    refuse_others(spatial_factor, common)
    kind, marker = options.choice("kind", kind, ["car", "leroux"]), not options.flag("std_lv", std_lv)
    source = Source.of(data, common)
    factor, names = _read_model(model, source.frame)
    indicators = _learn(factor, names, size, source)
    area_map = Map.of(neighbors, kind, source, None, common)
    arrays = indicators.tables(source.frame, source.codes)
    compiled = _compile(indicators, marker, arrays["items"], arrays["sizes"])
    area_map.add_rho(compiled)
    return announce(
        area_map.fit(SpatialFactorFit, compiled, arrays, source, data, common, indicators=indicators)
    )


def _read_model(model: object, frame: Frame) -> tuple[str, list[str]]:
    syntax = parse(model)
    terms = [term for section in syntax.sections for term in section.terms]
    rule = "but a spatial factor model is one factor and its indicators: 'index =~ a + b + c'."
    headings = [token for section in syntax.sections for token in (section.group, section.level) if token]
    for token in [*headings, *(formula.relation for formula in syntax.formulas)]:
        raise syntax.source.error(token, f"has {quoted(token.text)}, {rule}")
    for term in terms:
        if term.op != "=~" or term.lhs != terms[0].lhs:
            raise syntax.source.error(term.left, f"has {quoted(f'{term.lhs} {term.op}')}, {rule}")
        if term.modifiers:
            raise syntax.source.error(term.modifiers[0].token, f"has a modifier, {rule}")
        if term.rhs not in frame:
            hint = frame.hint(term.rhs)
            raise syntax.source.error(
                term.right, f"uses {quoted(term.rhs)}, which is not a column of the data.{hint}"
            )
    factor, names = terms[0].lhs, options.names("the model", [term.rhs for term in terms])
    if not 2 <= len(names) <= MAX_INDICATORS:
        raise ModelError(f"{quoted(factor)} needs from 2 to {MAX_INDICATORS} indicators, not {len(names)}.")
    if factor in (*names, "rank", "rank_lower", "rank_upper"):
        raise ModelError(f"the factor cannot be named {quoted(factor)}. Give it a name of its own.")
    if ordered := [name for name in names if name in frame.ordered()]:
        raise DataError(f"the indicators must be continuous, which {listing(ordered)} is not.")
    return factor, names


def _learn(factor: str, names: list[str], size: object, source: Source) -> Indicators:
    """Areas without data are counted as left out, but they stay on the map and get an index."""
    frame, rows, codes = source.frame, source.rows, source.codes
    if len(columns := options.names("size", size)) > 1:
        raise ModelError("size must be the name of one column.")
    column = columns[0] if columns else None
    values, sizes = read_numeric(frame, names, codes), read_sizes(column, frame, codes)
    rows.drop(np.asarray(np.isnan(values).all(axis=1)), "no indicator")
    rows.drop(np.isnan(sizes), "a missing size")
    screen(values := rows.select(values), names, codes)
    if rows.n_used <= len(names):
        raise DataError(f"{len(names)} indicators need more than {rows.n_used} areas with data.")
    centres, scales = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
    correlations = pd.DataFrame((values - centres) / scales).corr(min_periods=3).to_numpy()
    for first, second in np.argwhere(np.triu(np.abs(correlations) > 1 - 1e-10, 1)):
        raise DataError(f"{listing([names[first], names[second]])} are collinear. Leave one out.")
    typical = float(np.exp(np.log(rows.select(sizes)).mean()))
    return Indicators(
        factor, names, centres, scales, [rounded_range(each) for each in values.T], column, typical
    )


def _compile(indicators: Indicators, marker: bool, items: Floats, sizes: Floats) -> Compiled:
    factor, names, scales = indicators.factor, indicators.names, indicators.scales
    is_seen = ~np.isnan(items)
    constant = float(np.sum(is_seen * (0.5 * np.log(sizes) - np.log(scales))))
    compiled = Compiled("spatial", {"form": {"factor": {"marker": marker}}, "constant": constant})
    loadings, variance = [Parameter(factor, "=~", name) for name in names], Parameter(factor, "~~", factor)
    if marker:
        loadings[0].value = 1.0
        compiled.add_positive(variance, scales[0] ** 2, 2.0)
        compiled.add_linear(loadings[1:], scales[1:] / scales[0])
    else:
        variance.value = 1.0
        compiled.add_linear(loadings, scales)
    compiled.parameters = [*loadings, variance]
    for name, scale in zip(names, scales.tolist(), strict=True):
        position = compiled.add_positive(Parameter(name, "~~", name), scale**2 * indicators.typical_size, 2.0)
        compiled.bound(position, 0.5 * math.log(_LEAST_VARIANCE))
    compiled.add_linear([Parameter(name, "~1") for name in names], scales, indicators.centres)
    compiled.model["start"] = _start(np.where(is_seen, items, 0.0), marker)
    return compiled


def _start(items: Floats, marker: bool) -> list[float]:
    """From the first principal component."""
    products = np.einsum("ij,ik->jk", items, items)
    lengths = np.sqrt(np.diag(products))
    sizes, directions = np.linalg.eigh(products / np.outer(lengths, lengths))
    loadings = 0.85 * np.sqrt(sizes[-1]) * directions[:, -1] * np.copysign(1, directions[0, -1])
    log_sds = 0.5 * np.log(1 - loadings**2)
    if marker:
        first = max(loadings[0], 0.05)
        loadings = np.append(math.log(first), loadings[1:] / first)
    return [*loadings.tolist(), *log_sds.tolist(), *[0.0] * len(loadings), 0.6]
