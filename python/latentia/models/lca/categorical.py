"""The classic latent class model: the probability of each answer in each class."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import _core
from latentia.arrays import Flags, Floats
from latentia.data.categorical import MISSING, match_items
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.responses import Responses
from latentia.data.rows import Rows
from latentia.parameters import Parameter
from latentia.results.document import Notes, Table
from latentia.results.mixture.measurement import Measurement
from latentia.results.mixture.text import MOST_LINES, class_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latentia.results.mixture import MixtureFit


@dataclass
class Categorical(Measurement):
    """The rows are the core's parameters: class after class, item after item, level after level."""

    items: list[str]
    levels: list[list[Any]]
    n_classes: int

    def __post_init__(self) -> None:
        self.title, self.columns = "latent class model", self.items
        #: The item and level of each of a class's probabilities.
        self.answers = [
            (item, level) for item, levels in zip(self.items, self.levels, strict=True) for level in levels
        ]
        self.n_core = self.n_classes * len(self.answers)
        self.n_free = self.n_core - self.n_classes * len(self.items)
        self.n_cells = math.prod(map(len, self.levels))

    def spec(self) -> dict[str, Any]:
        order = sorted(range(len(self.items)), key=self.items.__getitem__)
        return {"categorical": {"levels": [len(levels) for levels in self.levels], "order": order}}

    def parameters(self) -> list[Parameter]:
        """The first level of each item is 1 minus the others, so it is not counted as free."""
        answers = [(item, str(level)) for item, level in self.answers]
        table = [
            Parameter(item, "|", level, latent_class=k + 1)
            for k in range(self.n_classes)
            for item, level in answers
        ]
        free = (row for j, row in enumerate(table) if j % len(answers) and row.lhs == table[j - 1].lhs)
        for position, row in enumerate(free):
            row.free = position
        return table

    def values(self, params: Floats) -> Floats:
        return np.where(params <= _core.HELD_PROBABILITY, 0.0, params)

    def held(self, values: Floats) -> Flags:
        held: Flags = (values == 0) | (values == 1)
        return held

    def shares(self) -> bool:
        return True

    def profile_rows(self) -> tuple["pd.Index[Any]", Any]:
        parts = [pd.Index(part, dtype=object) for part in zip(*self.answers, strict=True)]
        positions = np.arange(self.n_core).reshape(self.n_classes, -1).T
        return pd.MultiIndex.from_arrays(parts, names=["item", "level"]), positions

    def sections(self, columns: dict[str, Floats], classes: list[str]) -> list[Table | Notes]:
        title = "Item response probabilities by class"
        return [class_table(title, ["Item", "Level"], *self.profile_rows(), columns, classes)]

    def notes(self) -> list[str]:
        note = f"Only the first {MOST_LINES} probabilities of each class are shown; profiles() has all."
        return [note] if len(self.answers) > MOST_LINES else []

    def read(self, frame: Frame, rows: Rows, codes: MissingCodes) -> Responses:
        answers = match_items(frame, self.items, self.levels, codes)
        rows.keep(answers.min(axis=1) != MISSING)
        return Responses.of(rows, codes=rows.select(answers))

    def plots(self, fit: "MixtureFit") -> dict[str, Callable[..., "Figure"]]:
        from latentia.plots.profiles import plot_profiles

        return {"profiles": partial(plot_profiles, fit, dict(zip(self.items, self.levels, strict=True)))}

    def fingerprint(self, responses: Responses, weights: Floats | None) -> tuple[list[str], Floats]:
        order = sorted(range(len(self.items)), key=self.items.__getitem__)
        counts = [np.bincount(responses.codes[:, j], weights)[: len(self.levels[j])] for j in order]
        return sorted(self.items), np.concatenate([np.sort(count) for count in counts]).astype(np.float64)
