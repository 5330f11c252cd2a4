"""From simulated values of a formula's outcome back to the columns of the data."""

from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Floats
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.outcome import Outcome
from latentia.data.rows import Rows
from latentia.errors import ModelError, quoted
from latentia.simulation.draw import labelled

_INVERSES: dict[str, Any] = {"log": np.exp, "log1p": np.expm1, "log2": np.exp2, "log10": lambda x: 10.0**x}


def placeholders(outcome: Outcome) -> dict[str, Any]:
    """A valid value for its column. The columns of ``cbind()`` are given, since they hold the trials."""
    if len(outcome.response.parts) > 1:
        return {}
    if outcome.levels or outcome.family == "beta":
        return dict.fromkeys(outcome.columns, outcome.levels[0] if outcome.levels else 0.5)
    return {name: outcome.limits[name][1] for name in outcome.columns}


def written(outcome: Outcome, values: Floats, trials: Floats, given: pd.DataFrame) -> dict[str, Any]:
    """The columns from which `outcome` reads these `values` and `trials`."""
    (first, *rest), name = outcome.response.parts, outcome.columns[0]
    if outcome.is_categorical:
        return {name: labelled(values.astype(np.intp), outcome.levels)}
    if outcome.levels:
        success = outcome.levels.index(outcome.success)
        return {name: labelled(np.where(values == 1, success, int(success == 0)), outcome.levels)}
    kind = np.int64 if outcome.family in ("binomial", "poisson", "negative_binomial") else np.float64
    function = first.node.token.text if first.node.kind == "call" else ""
    with np.errstate(over="ignore"):
        columns = {name: _INVERSES[function](values) if function in _INVERSES else values.astype(kind)}
    columns |= {part.columns()[0].text: (trials - values).astype(kind) for part in rest if part.node.is_name}
    if not (first.node.is_name and all(part.node.is_name for part in rest)):
        frame = Frame(given.assign(**columns))
        read = len(outcome.columns) <= 1 + len(rest) and outcome.read(
            frame, Rows(frame.index), MissingCodes([])
        )
        if not (read and np.allclose(read, [values, trials], rtol=1e-9, atol=1e-9)):
            raise ModelError(
                f"the outcome {quoted(outcome.response.label)} cannot be turned back into columns. Make it a "
                "column of the data, and fit that."
            )
    return columns
