"""The IDs of subjects and clusters."""

from typing import Any

import numpy as np

from latentia.arrays import Positions
from latentia.data.categorical import MISSING_MARKS, read_labels
from latentia.data.codes import NEGATIVE_CODES
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.rows import Rows
from latentia.errors import DataError

_NEGATIVE_TEXTS = set(map(str, NEGATIVE_CODES))


def read_ids(name: str, frame: Frame, codes: MissingCodes) -> tuple[Positions, list[Any]]:
    """Each row's ID (-1 if missing), and the IDs. No result shows them, so a mark for a gap is refused.

    An ID may well be 99, but hardly -99 when no other is negative.
    """
    frame.require([name])
    positions, levels = read_labels(name, frame.column(name), codes.only_by_column())
    if levels and codes.is_checked(name):
        if isinstance(levels[0], str):
            marks = [text for text in levels if text.casefold() in MISSING_MARKS or text in _NEGATIVE_TEXTS]
        else:
            negative = [level for level in levels if level < 0] if min(levels) < 0 else []
            marks = negative if NEGATIVE_CODES.issuperset(negative) else []
        if marks:
            raise DataError(codes.question(name, marks))
    return positions, levels


def read_subjects(name: str | None, frame: Frame, codes: MissingCodes) -> Positions | None:
    return None if name is None else read_ids(name, frame, codes)[0]


def sort_subjects(subjects: Positions | None, rows: Rows) -> Any:
    """Put each subject's rows together, and return where each subject begins and the last ends."""
    if subjects is None:
        return None
    used = rows.select(subjects)
    if (np.diff(used) < 0).any():
        rows.reorder(np.argsort(used, kind="stable"))
    return np.append(np.flatnonzero(np.diff(rows.select(subjects), prepend=-1)), rows.n_used)
