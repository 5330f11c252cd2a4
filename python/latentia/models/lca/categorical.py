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
from latentia.data.fingerprint import associations
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.responses import Responses
from latentia.data.rows import Rows
from latentia.errors import DataError, listing, quoted
from latentia.parameters import Parameter
from latentia.results.document import Notes, Table
from latentia.results.mixture.measurement import Measurement
from latentia.results.mixture.text import MOST_LINES, class_table
from latentia.simulation.draw import labelled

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

    def methods(self) -> list[str]:
        return [
            f"The {len(self.items)} items ({listing(self.items)}) were categorical, and independent within "
            "classes.",
            "Any missing answers were taken to be missing at random.",
        ]

    def answer_columns(self) -> dict[str, tuple[int, list[Any]]]:
        return dict(zip(self.items, enumerate(self.levels), strict=True))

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

    def placeholders(self) -> dict[str, Any]:
        return {name: levels[0] for name, levels in self.coded_levels().items()}

    def written(self, responses: Responses, given: pd.DataFrame) -> dict[str, Any]:
        parts = zip(self.items, responses.codes.T, self.levels, strict=True)
        return {name: labelled(codes, levels) for name, codes, levels in parts}

    def plots(self, fit: "MixtureFit") -> dict[str, Callable[..., "Figure"]]:
        from latentia.plots.profiles import plot_profiles

        return {"profiles": partial(plot_profiles, fit, self.coded_levels(), {})}

    def fingerprint(self, responses: Responses, weights: Floats | None) -> tuple[list[str], Floats]:
        counts = count_levels(self.coded_levels(), responses, weights)
        links = associations(dict(zip(self.items, responses.codes.T, strict=True)), weights)
        return sorted(counts), np.concatenate([*(counts[name] for name in sorted(counts)), links])

    def item_columns(self) -> dict[str, range]:
        ends = np.cumsum([0, *map(len, self.levels)]).tolist()
        return {name: range(ends[j], ends[j + 1]) for j, name in enumerate(self.items)}

    def check_group(self, responses: Responses, where: str) -> list[str]:
        return check_levels(self.coded_levels(), responses, where)

    def coded_levels(self) -> dict[str, list[Any]]:
        return dict(zip(self.items, self.levels, strict=True))


def count_levels(
    levels: dict[str, list[Any]], responses: Responses, weights: Floats | None
) -> dict[str, Floats]:
    """For each column of codes, the sorted weights of its levels."""
    return {
        name: np.sort(np.bincount(column, weights)[: len(own)]).astype(np.float64)
        for (name, own), column in zip(levels.items(), responses.codes.T, strict=True)
    }


def check_levels(levels: dict[str, list[Any]], responses: Responses, where: str) -> list[str]:
    """Refuse an item that one group has not answered, and name the answers that it never gives."""
    absent = []
    for (name, own), column in zip(levels.items(), responses.codes.T, strict=True):
        counts = np.bincount(column, minlength=len(own))[: len(own)]
        if not counts.any():
            raise DataError(
                f"item {quoted(name)} has no observed values{where}. Leave it out, or use "
                "measurement='equal'."
            )
        absent += [f"{name}|{own[code]}" for code in np.flatnonzero(counts == 0)]
    remedy = "Merge rare levels, or use measurement='equal'."
    return [
        f"nobody{where} gives the answer {listing(absent)}, so its probability is 0 there. {remedy}"
    ] * bool(absent)
