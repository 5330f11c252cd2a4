"""Regression on a map, or on points."""

from typing import Any, Unpack

from latentia import options
from latentia.data.equation import Equation
from latentia.data.outcome import Outcome
from latentia.data.predictors import Predictors
from latentia.data.source import FitOptions, Source
from latentia.errors import DataError, ModelError, quoted
from latentia.models.common import refuse_others
from latentia.models.spatial.counts import fit_counts
from latentia.models.spatial.gaussian import KERNELS, fit_areas, fit_points
from latentia.results.fit import announce
from latentia.results.spatial.counts import AreaCountsFit
from latentia.results.spatial.points import PointsFit
from latentia.results.spatial.regression import SpatialFit
from latentia.syntax.formula import parse_regression

_FAMILIES = ["gaussian", "poisson", "negative_binomial", "binomial"]


def spatial(
    formula: str,
    data: Any,
    neighbors: Any = None,
    *,
    kind: str | None = None,
    family: str = "gaussian",
    coordinates: options.Names | None = None,
    nugget: bool = True,
    **common: Unpack[FitOptions],
) -> SpatialFit | AreaCountsFit | PointsFit:
    """Fit a regression in which neighbouring areas, or nearby points, are alike.

    Parameters
    ----------
    formula : str
        An R formula, such as ``"crime ~ income"`` or ``"cases ~ poverty + offset(log(expected))"``.
    data : DataFrame
        One row per area or point, from pandas or polars.
    neighbors : DataFrame or matrix, optional
        Two columns of labels from the index of `data`, with each pair in one direction or both. Or a
        sparse or dense matrix of weights, in the order of the rows. It is row-standardized for "lag"
        and "error", and binary for "car" and "leroux".
    kind : {"lag", "error", "car", "leroux", "exponential", "gaussian", "spherical", "matern"}, optional
        The first four need `neighbors`, and the others `coordinates`. By default "lag", but "car" for
        counts and "exponential" for points.
    family : {"gaussian", "poisson", "negative_binomial", "binomial"}
        With any but the first, each area has a random effect of the kind "car" or "leroux".
    coordinates : list of str, optional
        The columns that place each point, all in one unit of length.
    nugget : bool, default True
        Let a share of the error at each point be independent of the others.
    **common
        The options for starts and missing values, as in `latentia.lca`. Areas are not independent, so
        robust errors, the bootstrap and sampling designs are refused.

    Returns
    -------
    SpatialFit, AreaCountsFit or PointsFit
        The coefficients, with ``rho`` on a map, and ``range`` and ``nugget`` for points.

    Examples
    --------
    >>> pupils = datasets.holzinger_swineford()
    >>> desks = [(j, j + 1) for j in range(300)]
    >>> spatial("x5 ~ x4", pupils, desks, kind="lag").impacts().index.tolist()
    [0, 1, 2]
    """
    refuse_others(spatial, common)
    family = options.choice("family", family, _FAMILIES, {"normal": "gaussian"})
    places, nugget = options.names("coordinates", coordinates), options.flag("nugget", nugget)
    kind = _read_kind(kind, family, neighbors is not None, bool(places), nugget)
    source = Source.of(data, common)
    frame, rows, codes = source.frame, source.rows, source.codes
    response, terms = parse_regression(formula)
    outcome, equation = (
        Outcome(response, family),
        Equation(response.label, Predictors.of(terms, frame, codes)),
    )
    rows.drop(outcome.missing(frame, codes), "no outcome")
    rows.drop(equation.predictors.missing(frame, codes), "a missing covariate")
    if places:
        return announce(fit_points(outcome, equation, kind, places, nugget, source, data, common))
    if rows.n_used < 3:
        raise DataError(f"a map needs at least 3 areas with data, not {rows.n_used}.")
    if family == "gaussian":
        return announce(fit_areas(outcome, equation, kind, neighbors, source, data, common))
    return announce(fit_counts(outcome, equation, kind, neighbors, source, data, common))


def _read_kind(kind: object, family: str, has_map: bool, has_points: bool, nugget: bool) -> str:
    if has_map == has_points:
        raise ModelError("give either neighbors, for areas, or coordinates, for points.")
    default = "exponential" if has_points else "lag" if family == "gaussian" else "car"
    kinds = ["lag", "error", "car", "leroux", *KERNELS]
    kind = options.choice("kind", default if kind is None else kind, kinds)
    if (kind in KERNELS) != has_points:
        raise ModelError(f"kind={quoted(kind)} needs {'neighbors' if has_points else 'coordinates'}.")
    if family != "gaussian" and kind not in ("car", "leroux"):
        raise ModelError(f"family={family!r} needs neighbors, with kind='car' or 'leroux'.")
    if not nugget and not has_points:
        raise ModelError("nugget applies only to points, which have coordinates.")
    return kind
