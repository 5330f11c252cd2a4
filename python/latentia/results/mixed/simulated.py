"""New outcomes, with new random effects and residuals."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia.arrays import Floats, Positions, product
from latentia.data.frame import Frame
from latentia.data.rows import Rows
from latentia.errors import DataError, ModelError
from latentia.results.mixed.predictions import shifted, shifts, visit_factor
from latentia.results.regression.simulated import given_columns, with_outcomes
from latentia.simulation.draw import Draw
from latentia.specs.mixed.groups import Factor, combined

if TYPE_CHECKING:
    from latentia.results.mixed.fit import MixedFit

#: A log SD at which a draw is its mean.
_EXACT = -100.0


def simulated(fit: "MixedFit", draw: Draw) -> pd.DataFrame:
    given, effects, codes = _given(fit, draw), fit.effects, fit.reading.codes
    frame = Frame(given)
    arrays = fit.reading.covariates(frame, rows := Rows(frame.index)) | effects.covariates(frame, rows, codes)
    if effects.bars:
        arrays["levels"] = np.column_stack(
            [combined(factor.read(frame, codes)[0]) for factor in effects.factors]
        )
        standard = draw.random.standard_normal((arrays["levels"].max() + 1, len(effects.slots)))
        arrays = shifted(fit, arrays, shifts(fit, arrays, product(standard, effects.root(fit.core_params).T)))
        del arrays["levels"]
    if fit.residual is not None:
        subjects = combined(Factor([fit.residual.subject]).read(frame, codes)[0])
        residuals = _residuals(fit, subjects, fit.residual.times(frame, codes), arrays, draw)[:, None]
        residuals *= np.exp(arrays.get("dispersion_offset", 0.0))
        arrays = shifted(fit, arrays, {0: residuals[:, 0], 1: np.full(len(given), _EXACT)})
    return with_outcomes(fit, given, arrays, draw)


def drawn_effects(fit: "MixedFit", data: Any, random: np.random.Generator) -> pd.DataFrame:
    """A joint draw given the data, on each group's rows: simulated effects, plus the predicted effects of
    the outcome less the deviations that were simulated with them (Matheron's rule).
    """
    if not fit.is_exact or fit.residual is not None or fit.reading.request.models_dispersion:
        raise ModelError(
            "only a linear model with independent residuals has draws of its effects. Use random_effects()."
        )
    if data is not None:
        raise ModelError("the effects are those of the fitted groups, so data has no use.")
    arrays, effects, size = dict(fit.arrays), fit.effects, len(fit.effects.slots)
    new = product(random.standard_normal((len(fit.facts["effects"]), size)), effects.root(fit.core_params).T)
    log_sds = fit.core_params[len(fit.reading.parts["mean"].names)] + arrays.get("dispersion_offset", 0.0)
    noise = np.exp(log_sds) * random.standard_normal((fit.rows.n_used, 1))
    found = fit._ask("effects", shifted(fit, arrays, {0: shifts(fit, arrays, new)[0] + noise[:, 0]}))
    drawn = product(new, effects.basis().T) + found["effects"][:, :size]
    levels = arrays["levels"][:, [bar.factor for bar, _ in effects.slots]]
    return fit.rows.frame(drawn[levels, np.arange(size)], effects.names)


def _given(fit: "MixedFit", draw: Draw) -> pd.DataFrame:
    """With `n`, that many of the outermost groups are drawn; with crossed factors, that many rows."""
    covariates = given_columns(fit) + [
        name for own in fit.effects.equations for name in own.predictors.columns
    ]
    groups = [name for factor in fit.effects.factors for name in factor.columns]
    if fit.residual is not None:
        groups, covariates = (
            [*groups, fit.residual.subject],
            covariates + [fit.residual.time or ""] * bool(fit.residual.time),
        )
    can_draw = len(fit.unit_columns) <= 1 and set(fit.unit_columns).isdisjoint(covariates)
    if draw.n is not None and not can_draw:
        raise ModelError(
            "n needs groups that one column names, and that is no covariate. Pass the rows as data."
        )
    unit, frame = next(iter(fit.unit_columns), None), fit.snapshot.frame
    used = None if frame is None else fit.rows.used
    weights = fit._row_weights() if frame is not None and draw.data is None and can_draw else None
    given = draw.given(covariates + groups, frame, used, unit, weights, 0 if weights is None else fit.n_units)
    if (draw.n is not None or weights is not None) and unit is not None:
        # The inner groups of a group that is drawn twice are new ones each time.
        for name in set(groups) - {unit, *covariates}:
            given[name] = combined([given[unit].to_numpy(), pd.factorize(given[name])[0]]) + 1
    return given


def _residuals(
    fit: "MixedFit", subjects: Positions, times: Floats, arrays: dict[str, Any], draw: Draw
) -> Floats:
    if pd.MultiIndex.from_arrays([subjects, times]).has_duplicates:
        raise DataError("a subject has two rows at one time. Each may have one row for each visit.")
    if fit._is_unstructured:
        factor = visit_factor(fit)
        values = product(draw.random.standard_normal((subjects.max() + 1, len(factor))), factor.T)
        return np.asarray(values[subjects, times.astype(np.intp)])
    assert fit.residual is not None
    size, order = fit._n_fixed(), np.lexsort([times, subjects])
    lags = np.where(np.diff(subjects[order], prepend=-1), 0, np.diff(times[order], prepend=0))
    correlation = np.tanh(fit.core_params[size])
    if correlation < 0 and np.abs(lags - lags.round()).max() > 1e-6:
        raise DataError(
            f"a negative correlation needs times that are whole steps of {fit.residual.step:g} apart."
        )
    carried = np.where(lags > 0, correlation ** (lags.round() if correlation < 0 else lags), 0.0)
    values, reach = np.sqrt(1 - carried**2) * draw.random.standard_normal(len(order)), 1
    # The recursion ``e[i] = carried[i] * e[i - 1] + values[i]``, with twice the reach at each pass.
    while carried.any():
        values[reach:] += carried[reach:] * values[:-reach]
        carried[reach:] = carried[reach:] * carried[:-reach]
        reach *= 2
    logs = np.einsum(
        "ij,j->i", arrays["dispersion"], fit.core_params[size - arrays["dispersion"].shape[1] : size]
    )
    return np.asarray(values[np.argsort(order)] * np.exp(logs))
