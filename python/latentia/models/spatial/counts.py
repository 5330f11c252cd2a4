"""Counts with a random effect for each area."""

import math
from typing import Any

import numpy as np

from latentia import options
from latentia.arrays import Floats
from latentia.data.equation import Equation
from latentia.data.outcome import Outcome
from latentia.data.source import FitOptions, Source
from latentia.models.spatial.maps import LEAST_LOG_SD, Map
from latentia.parameters import Parameter
from latentia.results.spatial.counts import AreaCountsFit, count_tables
from latentia.results.spatial.trend import Trend
from latentia.specs.compiled import Compiled


def fit_counts(
    outcome: Outcome,
    equation: Equation,
    kind: str,
    neighbors: Any,
    source: Source,
    data: Any,
    common: FitOptions,
) -> AreaCountsFit:
    """An area whose row is left out stays on the map, with an effect and no count."""
    area_map = Map.of(neighbors, kind, source, None, common)
    outcome.learn(source.frame, source.rows, source.codes)
    equation.learn(source.frame, source.rows, source.codes)
    width, has_dispersion = len(equation.names), outcome.family == "negative_binomial"
    trend = Trend.of(outcome, equation, width + 2 + has_dispersion)
    arrays = count_tables(trend, source.frame, source.rows, source.codes)
    compiled = Compiled("spatial", {"form": {"counts": {"family": outcome.family}}})
    compiled.add_linear(*equation.coefficients())
    area_map.add_rho(compiled)
    compiled.bound(compiled.add_positive(Parameter("area", "~~", "area"), 1.0, 2.0), LEAST_LOG_SD)
    if has_dispersion:
        compiled.bound(compiled.add_positive(Parameter("dispersion", ":=")), 2 * LEAST_LOG_SD)
    compiled.model["start"] = _start(outcome.family, arrays["columns"], *arrays["counts"].T)
    fields = {"trend": trend, "is_sampled": options.FOR_SAMPLER.get()}
    fit = area_map.fit(AreaCountsFit, compiled, arrays, source, data, common, **fields)
    # A variance that tends to 0 gets there only in the limit, and `rho` then has no meaning.
    vanished = [j for j in range(width + 1, compiled.n_free) if fit.converged and fit._vanishes(j)]
    limits, compiled.model["start"] = compiled.constraints, fit.core_params.tolist()
    while vanished and not fit.is_sampled:
        pins = {j: dict(limits["lower"])[j] for j in vanished} | (
            {width: 0.0} if width + 1 in vanished else {}
        )
        compiled.constraints = {side: list((dict(bounds) | pins).items()) for side, bounds in limits.items()}
        pinned = area_map.fit(AreaCountsFit, compiled, arrays, source, data, common, **fields)
        if (pinned.loglik or 0.0) > (fit.loglik or 0.0) - 1e-4:
            fit = pinned
            break
        # With `rho` at an end of its range, a tiny variance still gives large effects.
        vanished = vanished[1:]
    fit.warnings += fit._separated()
    return fit


def _start(family: str, columns: Floats, counts: Floats, trials: Floats, offset: Floats) -> list[float]:
    """Least squares on the scale of the link, with the spread that sampling does not explain."""
    rough, noise = np.log(counts + 0.5) - offset, 1 / (counts + 0.5)
    if family == "binomial":
        rough, noise = rough - np.log(trials - counts + 0.5), noise + 1 / (trials - counts + 0.5)
    coefficients = np.einsum("ij,i->j", columns, rough) / len(rough)
    variance = max(float(np.mean(rough**2) - np.sum(coefficients**2) - noise.mean()), 0.05)
    dispersion = [math.log(variance / 3)] * (family == "negative_binomial")
    return [*coefficients.tolist(), 0.6, 0.5 * math.log(variance), *dispersion]
