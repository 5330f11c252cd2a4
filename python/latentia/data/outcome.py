"""The outcome of a regression: numbers, counts, categories, or successes out of trials."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Flags, Floats
from latentia.data.categorical import match_labels, read_items, read_labels, undeclared_levels
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import read_numeric, refuse_stray_text, rounded_range, screen, screen_new
from latentia.data.predictors import evaluate, require_columns
from latentia.data.rows import Rows
from latentia.errors import DataError, ModelError, listing, quoted
from latentia.families import COUNTS
from latentia.syntax.formula import Response

MAX_COUNT = 1e9
_COUNTS = ("binomial", *COUNTS)
#: Text whose direction is not a guess, in sorted order.
_DIRECTED = (["no", "yes"], ["false", "true"])


@dataclass
class Outcome:
    """Call `missing`, drop rows, and call `learn`; then `read` serves these rows and new ones."""

    response: Response
    family: str
    #: The values of a binary, ordinal or nominal column, and the one that counts as a success.
    levels: list[Any] = field(default_factory=list)
    success: Any = None
    #: The least and greatest fitted value of each numeric column.
    limits: dict[str, tuple[float, float]] = field(default_factory=dict)
    #: Whether a gamma, lognormal or beta outcome may be 0, as in a two-part model.
    has_zeros: bool = False
    #: The column with the numbers of trials, if a binomial outcome is the share of successes.
    trials: str | None = None
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        parts = self.response.parts
        if self.family != "binomial" and (len(parts) > 1 or self.response.level is not None):
            raise ModelError(f"an outcome with cbind() or == needs family='binomial', not {self.family!r}.")
        self.columns = list(dict.fromkeys(token.text for part in parts for token in part.columns()))
        is_column = len(parts) == 1 and parts[0].node.is_name and self.trials is None
        if self.is_categorical and not is_column:
            raise ModelError(f"the outcome of family={self.family!r} must be the name of one column.")
        self._has_labels = is_column and (self.family == "binomial" or self.is_categorical)

    @property
    def is_categorical(self) -> bool:
        """Whether its values are the positions of `levels`."""
        return self.family in ("ordinal", "nominal")

    def missing(self, frame: Frame, codes: MissingCodes) -> Flags:
        """Whether each row lacks its outcome."""
        require_columns(self.response.parts, frame)
        frame.require(self.columns)
        if self._has_labels:
            return read_labels(self.columns[0], frame.column(self.columns[0]), codes)[0] < 0
        return np.asarray(np.isnan(read_numeric(frame, self.columns, codes)).any(axis=1))

    def learn(self, frame: Frame, rows: Rows, codes: MissingCodes) -> None:
        """Check the rows in use, and find which value of a binary column is modelled."""
        if self.is_categorical:
            items = read_items(frame, self.columns, codes, ordinal=self.family == "ordinal", rows=rows.mask())
            self.levels, self.warnings = items.levels[0], items.warnings
        elif self._has_labels:
            self._learn_levels(frame, rows, codes)
        else:
            values = rows.select(read_numeric(frame, self.columns, codes))
            screen(values, self.columns, codes, varying=False, counts=self.columns * (self.family in _COUNTS))
            self.limits = {
                name: rounded_range(column) for name, column in zip(self.columns, values.T, strict=True)
            }
        values, trials = self.read(frame, rows, codes)
        shares = values[trials > 0] / trials[trials > 0]
        screen(shares[:, None], [self.response.label], MissingCodes([]))

    def read(self, frame: Frame, rows: Rows, codes: MissingCodes) -> tuple[Floats, Floats]:
        """The value and the number of trials of each row in use."""
        for name, limits in self.limits.items():
            column = rows.select(read_numeric(frame, [name], codes)[:, 0])
            screen_new(column, name, limits, codes, is_count=self.family in _COUNTS)
        ones = np.ones(rows.n_used)
        if self._has_labels:
            found = match_labels(frame, self.columns[0], self.levels, codes, rows.mask())
            found = rows.in_order(found)
            return ones * (found if self.is_categorical else found == self.levels.index(self.success)), ones
        parts = [evaluate(part, frame, rows, codes) for part in self.response.parts]
        if self.trials is not None:
            trials = rows.select(read_numeric(frame, [self.trials], codes.only_by_column())[:, 0])
            successes = parts[0] * trials
            is_bad = (
                ~(np.abs(successes - successes.round()) < 1e-4) | (trials % 1 != 0) | (trials > MAX_COUNT)
            )
            rule = f"is a share of whole numbers of trials ({quoted(self.trials)})"
            self._refuse(is_bad | (parts[0] < 0) | (parts[0] > 1), 0, parts[0], rule, frame, rows)
            return successes.round(), trials
        for position, values in enumerate(parts):
            is_bad, rule = self._outside(values, len(parts) > 1)
            self._refuse(is_bad, position, values, rule, frame, rows)
        return parts[0], parts[0] + parts[1] if len(parts) > 1 else ones

    def _outside(self, values: Floats, is_pair: bool) -> tuple[Flags, str]:
        """The values that the family cannot have, and its rule."""
        if self.family in _COUNTS:
            most = 1 if self.family == "binomial" and not is_pair else MAX_COUNT
            is_bad = (values < 0) | (values > most) | (values != np.floor(values))
            return is_bad, f"has whole numbers from 0 to {most:,.0f}"
        if self.family == "gaussian":
            return np.zeros(len(values), dtype=bool), ""
        is_bad = (values < 0) if self.has_zeros else (values <= 0)
        rule = "is at least 0" if self.has_zeros else "is above 0 (zeros need a hurdle)"
        return (is_bad | (values >= 1), f"{rule} and below 1") if self.family == "beta" else (is_bad, rule)

    def _refuse(self, is_bad: Flags, part: int, values: Floats, rule: str, frame: Frame, rows: Rows) -> None:
        if is_bad.any():
            row = frame.row(int(rows.select(np.arange(frame.n_rows))[is_bad.argmax()]))
            raise DataError(
                f"a {self.family} outcome {rule}, but {quoted(self.response.parts[part].label)} is "
                f"{values[is_bad.argmax()]:g} in row {row}."
            )

    def _learn_levels(self, frame: Frame, rows: Rows, codes: MissingCodes) -> None:
        name, wanted = self.columns[0], self.response.level
        positions, all_levels = read_labels(name, column := frame.column(name), codes)
        self.levels = levels = [
            all_levels[code] for code in np.flatnonzero(np.bincount(rows.select(positions)))
        ]
        if wanted is not None:
            if not (found := [level for level in levels if _is_written(level, wanted)]):
                raise DataError(
                    f"column {quoted(name)} never holds {quoted(wanted)}. Its values are {listing(levels)}."
                )
            self.success = found[0]
            return
        if len(levels) != 2:
            refuse_stray_text(frame, name, levels, codes)
            if len(levels) > 2 and (found := undeclared_levels(name, positions, all_levels, codes)):
                raise DataError(codes.question(name, found))
            raise DataError(
                f"a binary outcome has two values, but {quoted(name)} has {len(levels):,} "
                f"({listing(levels, 5)}). Write cbind(successes, failures) for counts, or compare: {name} == "
                f"{quoted(levels[-1])}."
            )
        is_directed = not isinstance(levels[0], str) or isinstance(column.dtype, pd.CategoricalDtype)
        if not is_directed and [level.casefold() for level in levels] not in _DIRECTED:
            raise DataError(
                f"say which value of {quoted(name)} to model, as in "
                f'"{name} == {quoted(levels[1])} ~ ...", or make it a categorical.'
            )
        self.success = levels[1]


def _is_written(level: Any, text: str) -> bool:
    return str(level) == text or (
        not isinstance(level, str) and pd.to_numeric(text, errors="coerce") == level
    )
