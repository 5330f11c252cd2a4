"""Predictions given the random effects, which enter the fixed part as offsets."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia.arrays import Floats, product
from latentia.data.frame import Frame
from latentia.data.rows import Rows
from latentia.errors import DataError, ModelError
from latentia.results.regression.predictions import Predicted, refuse_overflow

if TYPE_CHECKING:
    from latentia.results.mixed.fit import MixedFit

Arrays = dict[str, Any]
_STEP = 1e-5


def predict(fit: "MixedFit", predicted: Predicted, data: Any, random: bool) -> pd.DataFrame:
    is_spread = predicted.quantity not in ("link", "response") or fit.reading.request.family == "lognormal"
    needs_visits = fit._is_unstructured and is_spread and predicted.quantity != "link"
    random = random and bool(fit.effects.bars)
    if predicted.has_errors and (needs_visits or (random and fit.residual is not None)):
        raise ModelError(
            "with residual, standard errors are for the linear predictor without random effects. Use "
            "kind='link' and random=False."
        )
    if predicted.has_errors and random and not fit.has_rows:
        raise DataError(
            "standard errors with random effects need the fitted rows, and the fit was saved without them. "
            "Use random=False, or save it with fit.save(path, data=True)."
        )
    rows, arrays = _read(fit, data, random, needs_visits)
    if not random:
        return predicted.frame(fit, rows, arrays)
    if not predicted.has_errors:
        return predicted.frame(fit, rows, shifted(fit, arrays, shifts(fit, arrays, _own_effects(fit))))
    values = errors = np.empty((0, len(predicted.names)))
    if rows.n_used:
        values, errors = _with_errors(fit, predicted.quantity, arrays)
    both = np.hstack([predicted.centre + predicted.scale * values, predicted.scale * errors])
    return rows.frame(both, predicted.names + [f"{name}_se" for name in predicted.names])


def conditional(fit: "MixedFit", data: Any) -> tuple[Rows, Arrays]:
    rows, arrays = _read(fit, data, True, fit._is_unstructured)
    return rows, shifted(fit, arrays, shifts(fit, arrays, _own_effects(fit)))


def _read(fit: "MixedFit", data: Any, random: bool, needs_visits: bool) -> tuple[Rows, Arrays]:
    """The rows that can be predicted, with their arrays. A new group has no random columns."""
    if data is None:
        rows, arrays = fit._covariates(None)
        arrays |= {name: fit.arrays[name] for name in ("random", "between", "levels")}
        times = fit.arrays["series"][:, 1] if needs_visits else None
    else:
        frame, codes = Frame(data), fit.reading.codes
        rows, times = (
            Rows(frame.index),
            fit.residual.times(frame, codes) if fit.residual and needs_visits else None,
        )
        rows.keep(~fit.reading.missing(frame) & (times is None or ~np.isnan(times)))
        if random:
            rows.keep(~fit.effects.missing(frame, codes))
        arrays, times = fit.reading.covariates(frame, rows), None if times is None else rows.select(times)
        if random:
            groups = np.column_stack(
                [rows.select(factor.match(frame, codes)) for factor in fit.effects.factors]
            )
            arrays |= fit.effects.covariates(frame, rows, codes) | {
                "levels": np.maximum(groups, 0).astype(np.uint32)
            }
            arrays["random"] *= groups[:, [bar.factor for bar, _ in fit.effects.slots]] >= 0
    if times is not None:
        logs = np.log(np.linalg.norm(visit_factor(fit), axis=1))[times.astype(np.intp), None]
        arrays["dispersion_offset"] = arrays.get("dispersion_offset", 0.0) + logs
    return rows, arrays


def visit_factor(fit: "MixedFit") -> Floats:
    """The Cholesky factor of an unstructured covariance, in the core's units."""
    assert fit.residual is not None
    first, size = len(fit.reading.parts["mean"].names), len(fit.residual.visits)
    factor = np.zeros((size, size))
    factor.T[np.triu_indices(size)] = fit.core_params[first : first + size * (size + 1) // 2]
    return factor * fit.residual.unit


def _own_effects(fit: "MixedFit", params: Floats | None = None) -> Floats:
    """Groups × slots, in the core's units."""
    table = fit.facts["effects"] if params is None else fit._ask("effects", params=params)["effects"]
    return product(
        table[:, : len(fit.effects.slots)], np.linalg.inv(fit.effects.basis()).T.astype(np.float64)
    )


def stretches(fit: "MixedFit", between: Floats, params: Floats | None = None) -> Floats:
    """Each row's factor on the random effects of the mean."""
    params = fit.core_params if params is None else params
    end = len(params) - len(fit.effects.entries)
    return np.asarray(np.exp(np.einsum("ij,j->i", between, params[end - between.shape[1] : end])))


def mean_stretches(fit: "MixedFit") -> Floats:
    groups = fit.arrays["levels"][:, 0]
    return np.asarray(np.bincount(groups, stretches(fit, fit.arrays["between"])) / np.bincount(groups))


def shifts(
    fit: "MixedFit", arrays: Arrays, effects: Floats, params: Floats | None = None
) -> dict[int, Floats]:
    """For each argument with random effects, in order, what they add to each row."""
    totals = {
        argument: np.zeros(len(arrays["random"]))
        for argument in sorted(bar.argument for bar in fit.effects.bars)
    }
    for slot, (bar, _) in enumerate(fit.effects.slots):
        totals[bar.argument] += arrays["random"][:, slot] * effects[arrays["levels"][:, bar.factor], slot]
    if fit.effects.between is not None:
        totals[0] *= stretches(fit, arrays["between"], params)
    return totals


def shifted(fit: "MixedFit", arrays: Arrays, totals: dict[int, Floats]) -> Arrays:
    if fit.reading.request.family == "nominal":
        return arrays | {"mean_offset": np.column_stack(list(totals.values()))}
    names = {argument: f"{('mean', 'dispersion', 'zero')[argument]}_offset" for argument in totals}
    return arrays | {names[k]: arrays.get(names[k], 0.0) + total[:, None] for k, total in totals.items()}


def _with_errors(fit: "MixedFit", quantity: Any, arrays: Arrays) -> tuple[Floats, Floats]:
    """The variance is that of the effects given the parameters, plus the delta method's for the
    parameters, which move the predicted effects too (Kass and Steffey, 1989).
    """
    if fit.core_covariance is None:
        raise ModelError("this fit has no standard errors.")
    within, totals, count = (
        _covariances(fit, arrays),
        shifts(fit, arrays, _own_effects(fit)),
        len(arrays["random"]),
    )
    cells = {"cells": np.arange(count, dtype=np.uint32)[:, None], "shares": np.ones((count, 1))}
    found = fit._fixed_answer({"quantity": quantity, "cells": count}, shifted(fit, arrays, totals) | cells)
    refuse_overflow(values := found["values"].reshape(-1, count).T)

    def moved(argument: int, step: float) -> Floats:
        changed = shifted(fit, arrays, totals | {argument: totals[argument] + step})
        return fit._fixed_answer({"quantity": quantity}, changed)["values"]

    def shifts_at(params: Floats) -> Floats:
        return np.array(list(shifts(fit, arrays, _own_effects(fit, params), params).values()))

    slopes = np.array([moved(argument, _STEP) - moved(argument, -_STEP) for argument in totals]) / (2 * _STEP)
    gradients = np.zeros((len(fit.core_params), *values.shape))
    gradients[: len(found["gradients"])] = (
        found["gradients"].reshape(-1, values.shape[1], count).swapaxes(1, 2)
    )
    for gradient, step in zip(gradients, _STEP * np.eye(len(gradients)), strict=True):
        change = (shifts_at(fit.core_params + step) - shifts_at(fit.core_params - step)) / (2 * _STEP)
        gradient += np.einsum("ki,kic->ic", change, slopes)
    variances = (np.einsum("pq,qic->pic", fit.core_covariance, gradients) * gradients).sum(axis=0)
    return values, np.sqrt(variances + np.einsum("ikl,kic,lic->ic", within, slopes, slopes))


def _covariances(fit: "MixedFit", new: Arrays) -> Floats:
    """Rows × arguments × arguments. The rows join the fitted ones, with a weight of 0."""
    fitted, count = dict(fit._problem().arrays), len(new["random"])
    fitted.pop("bounds", None)
    fitted.setdefault("weights", np.ones((len(fitted["outcome"]), 1)))
    own = {name: new[name] for name in ("random", "between", "levels")} | {"weights": np.zeros((count, 1))}
    joined = {
        name: np.vstack([rows, own.get(name, rows[:1].repeat(count, axis=0))])
        for name, rows in fitted.items()
    }
    found, size = (
        fit._ask("covariances", joined)["covariances"],
        len({bar.argument for bar in fit.effects.bars}),
    )
    return found[len(found) - count :].reshape(count, size, size)
