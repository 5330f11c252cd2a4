"""New outcomes from a regression, as columns that its formula reads back."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia.arrays import Floats
from latentia.data.frame import Frame
from latentia.data.predictors import evaluate
from latentia.data.rows import Rows
from latentia.errors import DataError, ModelError, quoted
from latentia.simulation.draw import Draw, labelled

if TYPE_CHECKING:
    from latentia.models.regression.reading import Reading
    from latentia.results.regression.formula_fit import FormulaFit

_INVERSES: dict[str, Callable[[Any], Any]] = {
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda values: 10**values,
    "log1p": np.expm1,
}


def simulated(fit: "FormulaFit", draw: Draw) -> pd.DataFrame:
    used = fit.rows.used if fit.snapshot.frame is not None else None
    weights = fit.design.weights() if fit.snapshot.frame is not None else None
    given = None
    if given_columns(fit) or draw.data:
        given = draw.given(given_columns(fit), fit.snapshot.frame, used, None, weights, fit.n_obs)
    if given is None:
        given = pd.DataFrame(index=pd.RangeIndex(draw.size(fit.n_obs, 1)))
    arrays = fit.reading.covariates(frame := Frame(given), Rows(frame.index))
    return with_outcomes(fit, given, arrays, draw)


def given_columns(fit: "FormulaFit") -> list[str]:
    """The covariates, with the columns that hold weights and numbers of trials."""
    request = fit.reading.request
    trials = fit.reading.outcome.columns * (len(request.response.parts) > 1)
    return [*fit.reading.columns, *trials, *filter(None, [request.weights])]


def with_outcomes(fit: "FormulaFit", given: pd.DataFrame, arrays: dict[str, Any], draw: Draw) -> pd.DataFrame:
    """`given`, with outcomes drawn for its `arrays`."""
    reading, frame = fit.reading, Frame(given)
    parts, trials = reading.request.response.parts, np.ones(len(given))
    if len(parts) > 1:
        trials = sum(evaluate(part, frame, Rows(frame.index), reading.codes) for part in parts) * trials
    elif reading.outcome.trials:
        trials = given[reading.outcome.trials].to_numpy(dtype=np.float64)
    question = {"quantity": {"draw": int(draw.random.integers(2**63))}}
    drawn = fit._fixed_answer(question, arrays | {"trials": trials[:, None]})["values"][:, 0]
    if not np.isfinite(drawn).all():
        raise DataError("for some of these rows the model predicts a mean that its family cannot have.")
    values = reading.centre + reading.scale * drawn
    for limit, scaled in zip(reading.limits, map(reading.response().get, ("left", "right")), strict=True):
        values[drawn == scaled] = limit
    for name, column in _columns(reading, values, trials).items():
        given[name] = column
    return given


def _columns(reading: "Reading", values: Floats, trials: Floats) -> dict[str, Any]:
    outcome, (first, *second) = reading.outcome, reading.request.response.parts
    name, node = outcome.columns[0], first.node
    if outcome.is_categorical:
        return {name: labelled(values.astype(np.intp), outcome.levels, outcome.family == "ordinal")}
    if outcome.levels:
        success = outcome.levels.index(outcome.success)
        return {name: labelled(np.where(values > 0, success, int(success == 0)), outcome.levels)}
    if node.kind == "call" and node.token.text in _INVERSES and node.operands[0].is_name and not second:
        return {name: _INVERSES[node.token.text](values)}
    if not node.is_name:
        raise ModelError(
            f"cannot simulate {quoted(first.label)}, which is not a column. Make it one and fit again."
        )
    if outcome.trials:
        return {name: values / trials}
    is_count = outcome.family in ("binomial", "poisson", "negative_binomial")
    failures = {
        part.node.token.text: (trials - values).astype(np.int64) for part in second if part.node.is_name
    }
    return {name: values.astype(np.int64) if is_count else values} | failures
