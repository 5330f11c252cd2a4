"""The subjects of long data."""

from typing import Any

import numpy as np

from latentia.arrays import Positions
from latentia.data.categorical import read_labels
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.rows import Rows


def read_subjects(name: str | None, frame: Frame, codes: MissingCodes) -> Positions | None:
    if name is None:
        return None
    frame.require([name])
    # A subject may well be numbered 99, so only codes given for this column apply.
    return read_labels(name, frame.column(name), codes.only_by_column())[0]


def sort_subjects(subjects: Positions | None, rows: Rows) -> Any:
    """Put each subject's rows together, and return where each subject begins and the last ends."""
    if subjects is None:
        return None
    used = rows.select(subjects)
    if (np.diff(used) < 0).any():
        rows.reorder(np.argsort(used, kind="stable"))
    return np.append(np.flatnonzero(np.diff(rows.select(subjects), prepend=-1)), rows.n_used)
