"""Ordinal and continuous variables in one matrix, with each category as its number from 0."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from latentia.arrays import Codes, Floats
from latentia.data.categorical import MISSING, match_items, read_items
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.rows import Rows
from latentia.data.variables import read_variables

Products = Mapping[str, Sequence[str]]


@dataclass
class OrdinalReader:
    """Finds the categories of the `ordinal` variables among the `rows` in use."""

    ordinal: list[str]
    rows: Rows
    categories: dict[str, list[Any]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def read(self, frame: Frame, names: Sequence[str], products: Products, codes: MissingCodes) -> Floats:
        """All of the caller's rows × `names`."""
        mask = self.rows.mask()
        items = read_items(frame, self.ordinal, codes, ordinal=True, rows=mask)
        self.categories, self.warnings = dict(zip(self.ordinal, items.levels, strict=True)), items.warnings
        answers = items.codes
        if mask is not None:
            answers = np.full((frame.n_rows, len(self.ordinal)), MISSING, dtype=np.uint8, order="F")
            answers[mask] = items.codes
        return _joined(frame, names, products, codes, dict(zip(self.ordinal, answers.T, strict=True)))


def read_known(
    frame: Frame,
    names: Sequence[str],
    products: Products,
    codes: MissingCodes,
    categories: Mapping[str, list[Any]],
) -> Floats:
    """New rows × `names`, with the `categories` of a fitted model."""
    ordinal = [name for name in names if name in categories]
    answers = match_items(frame, ordinal, [categories[name] for name in ordinal], codes)
    return _joined(frame, names, products, codes, dict(zip(ordinal, answers.T, strict=True)))


def _joined(
    frame: Frame, names: Sequence[str], products: Products, codes: MissingCodes, answers: dict[str, Codes]
) -> Floats:
    numbers = read_variables(frame, [name for name in names if name not in answers], products, codes)
    if not answers:
        return numbers
    values = np.empty((frame.n_rows, len(names)), order="F")
    values[:, [name not in answers for name in names]] = numbers
    for column, name in zip(values.T, names, strict=True):
        if name in answers:
            column[:] = answers[name]
            column[answers[name] == MISSING] = np.nan
    return values
