"""The data of a latent class model: categorical answers, and covariates of class membership."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from latentia.arrays import Codes, Floats
from latentia.data.categorical import MISSING, match_items, read_items
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.predictors import Basis, Predictors
from latentia.data.rows import Rows


@dataclass
class Responses:
    """The rows in use, as the core takes them."""

    codes: Codes
    #: Whitened, without an intercept. There may be no columns.
    covariates: Floats


@dataclass
class Coding:
    """How the fitted rows were read, so that new rows can be read alike. It holds no rows."""

    items: list[str]
    levels: list[list[Any]]
    predictors: Predictors | None
    basis: Basis
    missing_codes: MissingCodes

    @property
    def covariates(self) -> list[str]:
        return self.predictors.names if self.predictors else []

    def read(self, frame: Frame) -> tuple[Responses, Rows]:
        rows, codes = Rows(frame.index), self.missing_codes
        answers = match_items(frame, self.items, self.levels, codes)
        usable = answers.min(axis=1) != MISSING
        if self.predictors:
            usable &= ~self.predictors.missing(frame, codes)
        if not usable.all():
            rows.reorder(np.flatnonzero(usable))
        values = self.predictors.matrix(frame, rows, codes) if self.predictors else np.empty((rows.n_used, 0))
        return Responses(np.asfortranarray(rows.select(answers)), self.basis.apply(values)), rows


def read_responses(
    frame: Frame, rows: Rows, codes: MissingCodes, items: list[str], predictors: Predictors | None
) -> tuple[Responses, Coding, list[str]]:
    """Read the rows to fit, and drop those with a missing covariate or no answer. Also returns warnings."""
    if predictors:
        rows.drop(predictors.missing(frame, codes), "a missing covariate")
    read = read_items(frame, items, codes, rows=rows.mask())
    if (blank := read.codes.min(axis=1) == MISSING).any():
        unusable = np.zeros(frame.n_rows, dtype=bool)
        unusable[rows.select(np.arange(frame.n_rows))[blank]] = True
        rows.drop(unusable, "no answer to any item")
        read.codes = np.compress(~blank, read.codes.T, axis=1).T
    values, names = np.empty((rows.n_used, 0)), []
    if predictors:
        predictors.learn(frame, rows, codes)
        values, names = predictors.matrix(frame, rows, codes), predictors.names
    settled = codes.settled(items + (predictors.columns if predictors else []))
    coding = Coding(items, read.levels, predictors, Basis.whiten(values, names), settled)
    return Responses(read.codes, values), coding, read.warnings
