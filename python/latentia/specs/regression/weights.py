"""The `weights` of a regression: precisions, trials, or factors on the log-likelihood."""

import numpy as np

from latentia.arrays import Floats
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import read_numeric, screen
from latentia.data.rows import Rows
from latentia.data.source import Source
from latentia.errors import DataError, ModelError, quoted


def drop_unweighted(name: object, source: Source) -> None:
    """Leave out the rows whose weight is missing or 0, if there are weights."""
    if name is None:
        return
    if not isinstance(name, str):
        raise ModelError("weights must be the name of one column.")
    weights = read_numeric(source.frame, [name], source.codes.only_by_column())[:, 0]
    source.rows.drop(np.isnan(weights), "a missing weight")
    source.rows.drop(weights == 0, "a weight of 0")


def read_weights(name: str, frame: Frame, rows: Rows, codes: MissingCodes) -> Floats:
    weights: Floats = rows.select(read_numeric(frame, [name], codes.only_by_column())[:, 0])
    screen(weights[:, None], [name], MissingCodes([]), varying=False)
    if not (is_valid := weights > 0).all():
        row = frame.row(int(rows.select(np.arange(frame.n_rows))[is_valid.argmin()]))
        raise DataError(f"weights column {quoted(name)} is {weights[is_valid.argmin()]:g} in row {row}.")
    return weights
