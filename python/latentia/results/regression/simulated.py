"""New outcomes from a regression, as columns that its formula reads back."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia.data.frame import Frame
from latentia.data.predictors import evaluate
from latentia.data.rows import Rows
from latentia.errors import DataError
from latentia.simulation.draw import Draw
from latentia.simulation.outcome import written

if TYPE_CHECKING:
    from latentia.results.regression.formula_fit import FormulaFit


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
    for name, column in written(reading.outcome, values, trials).items():
        given[name] = column
    return given
