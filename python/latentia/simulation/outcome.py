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
from latentia.families import COUNTS
from latentia.simulation.draw import labelled

_INVERSES: dict[str, Any] = {"log": np.exp, "log1p": np.expm1, "log2": np.exp2, "log10": lambda x: 10.0**x}


def placeholders(outcome: Outcome) -> dict[str, Any]:
    """A valid value for its column. The columns of ``cbind()`` are given, since they hold the trials."""
    if len(outcome.response.parts) > 1:
        return {}
    if outcome.levels or outcome.family == "beta":
        return dict.fromkeys(outcome.columns, outcome.levels[0] if outcome.levels else 0.5)
    return {name: outcome.limits[name][1] for name in outcome.columns}


def written(outcome: Outcome, values: Floats, trials: Floats | None = None) -> dict[str, Any]:
    """The columns from which `outcome` reads these `values` and `trials`. NaN is missing."""
    first, *rest = outcome.response.parts
    node = first.node
    is_inverted = (
        node.token.text in _INVERSES and node.kind == "call" and node.operands[0].is_name and not rest
    )
    if not (outcome.levels or node.is_name or is_inverted):
        raise _irreversible(outcome)
    return _columns(outcome, values, trials, ordered=outcome.family == "ordinal")


def read_back(outcome: Outcome, values: Floats, trials: Floats, given: pd.DataFrame) -> dict[str, Any]:
    """The same for any expression that, beside the `given` columns, is read as these values again."""
    columns, parts = _columns(outcome, values, trials, ordered=False), outcome.response.parts
    if not (outcome.levels or all(part.node.is_name for part in parts)):
        frame = Frame(given.assign(**columns))
        read = len(outcome.columns) <= len(parts) and outcome.read(frame, Rows(frame.index), MissingCodes([]))
        if not (read and np.allclose(read, [values, trials], rtol=1e-9, atol=1e-9)):
            raise _irreversible(outcome)
    return columns


def _columns(outcome: Outcome, values: Floats, trials: Any, ordered: bool) -> dict[str, Any]:
    (first, *rest), name = outcome.response.parts, outcome.columns[0]
    if outcome.is_categorical:
        return {name: labelled(values, outcome.levels, ordered)}
    if outcome.levels:
        success = outcome.levels.index(outcome.success)
        codes = np.where(np.isnan(values), -1, np.where(values > 0, success, int(success == 0)))
        return {name: labelled(codes, outcome.levels)}
    if first.node.kind == "call" and first.node.token.text in _INVERSES:
        with np.errstate(over="ignore"):
            column = _INVERSES[first.node.token.text](values)
    elif outcome.trials:
        column = values / trials
    else:
        is_whole = outcome.family in ("binomial", *COUNTS) and bool((np.abs(values) < 2**53).all())
        column = values.astype(np.int64) if is_whole else values
    return {name: column} | {
        part.node.token.text: (trials - values).astype(np.int64) for part in rest if part.node.is_name
    }


def _irreversible(outcome: Outcome) -> ModelError:
    return ModelError(
        f"cannot simulate {quoted(outcome.response.label)}, which cannot be turned back into a column. Make "
        "it a column of the data, and fit that."
    )
