"""A continuous outcome, on a map or at points."""

import math
from typing import Any

import numpy as np

from latentia import options
from latentia.arrays import Floats, product
from latentia.data.equation import Equation
from latentia.data.numeric import read_numeric, screen
from latentia.data.outcome import Outcome
from latentia.data.snapshot import Snapshot
from latentia.data.source import FitOptions, Source
from latentia.errors import DataError, quoted
from latentia.models.likelihood import fit_likelihood
from latentia.models.spatial.maps import Map
from latentia.parameters import Parameter
from latentia.results.spatial.points import MAX_POINTS, PointsFit
from latentia.results.spatial.regression import IMPACTS, SpatialFit
from latentia.results.spatial.trend import Trend
from latentia.specs.compiled import Compiled

KERNELS = ["exponential", "gaussian", "spherical", "matern"]


def fit_areas(
    outcome: Outcome,
    equation: Equation,
    kind: str,
    neighbors: Any,
    source: Source,
    data: Any,
    common: FitOptions,
) -> SpatialFit:
    area_map = Map.of(neighbors, kind, source, source.rows.used, common)
    values, trend, columns = _learn(outcome, equation, source, 2)
    compiled, width = _compiled(equation, len(values)), len(equation.names)
    arrays, slopes = {"columns": columns, "values": values[:, None]}, []
    if kind == "lag":
        lagged = area_map.used.standardized().apply(values) / equation.scale
        arrays["lagged"] = _absorb(lagged, trend, columns)[:, None]
    rows, matrix = trend.coefficients()
    if matrix[:, width].any():
        block = np.vstack([matrix[:, : width + 1], np.eye(width + 1)[width]])
        compiled.add_linear([*rows, Parameter("rho", ":=")], block, np.append(matrix[:, -1], 0.0))
        area_map.place(compiled, width)
    else:
        compiled.add_linear(rows, matrix[:, :width], matrix[:, -1])
        area_map.add_rho(compiled)
    compiled.add_positive(Parameter(equation.lhs, "~~", equation.lhs), equation.scale**2, 2.0)
    if kind == "lag":
        slopes = matrix[int(equation.predictors.formula.intercept) :].tolist()
        names = (f"{name}.{impact}" for name in equation.predictors.names for impact in IMPACTS)
        compiled.parameters += [Parameter(name, ":=") for name in names]
    structure = kind if kind in ("lag", "error") else "conditional"
    compiled.model["form"] = {"gaussian": {"structure": structure, "slopes": slopes}}
    return area_map.fit(SpatialFit, compiled, arrays, source, data, common, trend=trend)


def fit_points(
    outcome: Outcome,
    equation: Equation,
    kernel: str,
    coordinates: list[str],
    nugget: bool,
    source: Source,
    data: Any,
    common: FitOptions,
) -> PointsFit:
    points = _read_points(coordinates, nugget, source)
    origin = points.mean(axis=0)
    radius = float(np.sqrt(np.square(points - origin).sum(axis=1).mean()))
    values, trend, columns = _learn(outcome, equation, source, 2 + nugget)
    compiled, (rows, matrix) = _compiled(equation, len(values)), trend.coefficients()
    compiled.add_linear(rows, matrix[:, : len(rows)], matrix[:, -1])
    compiled.add_positive(Parameter(equation.lhs, "~~", equation.lhs), equation.scale**2, 2.0)
    compiled.bound(compiled.add_positive(Parameter("range", ":="), radius), math.log(1e-6), math.log(1e4))
    if nugget:
        compiled.bound(compiled.add_linear([Parameter("nugget", ":=")], np.ones(1))[0], 0.0, 1.0)
    fitted = np.einsum("ij,i->j", columns[:, :-1], columns[:, -1]) / len(values)
    start = [*fitted.tolist(), 0.0, math.log(0.7 if kernel == "spherical" else 0.25), *[0.3] * nugget]
    compiled.model |= {"form": {"points": {"kernel": kernel, "nugget": nugget}}, "start": start}
    return fit_likelihood(
        PointsFit,
        compiled,
        {"columns": columns, "values": values[:, None], "points": (points - origin).T / radius},
        source,
        common,
        dependence="points that are correlated by distance are not independent",
        snapshot=Snapshot.of(data, common.get("na_values")),
        trend=trend,
        kernel=kernel,
        coordinates=coordinates,
        origin=origin,
        radius=radius,
    )


def _compiled(equation: Equation, n_rows: int) -> Compiled:
    return Compiled("spatial", {"constant": -n_rows * math.log(equation.scale)})


def _learn(
    outcome: Outcome, equation: Equation, source: Source, n_others: int
) -> tuple[Floats, Trend, Floats]:
    """The outcome, its trend, and the core's table: the whitened columns, and then the scaled outcome."""
    frame, rows, codes = source.frame, source.rows, source.codes
    outcome.learn(frame, rows, codes)
    values, columns = outcome.read(frame, rows, codes)[0], equation.learn(frame, rows, codes)
    width, net = columns.shape[1], values - equation.predictors.offset(frame, rows, codes)
    if rows.n_used <= width + n_others:
        raise DataError(f"the model has {width + n_others} parameters, and needs more rows than that.")
    equation.learn_scale(net, columns)
    trend, net = Trend.of(outcome, equation, width + n_others), (net - equation.centre) / equation.scale
    # Cross-products of residuals lose no digits. A sampler's default priors are not centred on estimates.
    if not options.FOR_SAMPLER.get():
        trend.matrix[:, -1], net = _projected(net, columns)
    return values, trend, np.asfortranarray(np.column_stack([columns, net]))


def _projected(values: Floats, columns: Floats) -> tuple[Floats, Floats]:
    """The coefficients on whitened `columns`, and the residuals."""
    coefficients = np.einsum("ij,i->j", columns, values) / len(values)
    return coefficients, values - product(columns, coefficients[:, None])[:, 0]


def _absorb(lagged: Floats, trend: Trend, columns: Floats) -> Floats:
    """Let the coefficients take up what they can of the lag, so that a large mean does no harm."""
    coefficients, left = _projected(lagged, columns[:, :-1])
    trend.matrix[:, len(coefficients)] = -coefficients
    return left


def _read_points(coordinates: list[str], nugget: bool, source: Source) -> Floats:
    points = read_numeric(source.frame, coordinates, source.codes)
    source.rows.drop(np.asarray(np.isnan(points).any(axis=1)), "a missing coordinate")
    points = source.rows.select(points)
    if len(points) > MAX_POINTS:
        raise DataError(
            f"the data have {len(points):,} points; the limit is {MAX_POINTS:,}. Give each point's nearest "
            "ones as neighbors instead."
        )
    screen(points, coordinates, source.codes)
    _, firsts, counts = np.unique(points, axis=0, return_index=True, return_counts=True)
    if not nugget and counts.max() > 1:
        row = source.rows.select(np.arange(source.frame.n_rows))[firsts[counts.argmax()]]
        raise DataError(
            f"row {source.frame.row(row)} shares its {quoted(coordinates)} with another, which needs "
            "nugget=True."
        )
    return np.asarray(points)
