"""The rows of a model with mixed items, as linear functions of the core's parameters or their logs.

The parameters are in the order that ``marginal/indicators`` describes.
"""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np

from latentia import _core
from latentia.models.lca.items import COUNTS, Item
from latentia.models.lca.ties import Ties
from latentia.parameters import Parameter


@dataclass
class Row:
    parameter: Parameter
    #: "share", "positive" or "".
    kind: str
    #: The factor of each core parameter.
    terms: dict[int, float]
    constant: float = 0.0
    #: A core parameter whose log is added.
    log: int | None = None
    #: The core parameter that it stands for, if it is free. Equal rows have the same.
    key: int | None = None
    #: Its item and level in ``profiles()``.
    profile: tuple[str, object] | None = None


@dataclass
class Table:
    rows: list[Row] = field(default_factory=list)
    n_core: int = 0
    n_simplices: int = 0
    #: For a core parameter with a bound, the value that stands for 0.
    bounds: dict[int, float] = field(default_factory=dict)
    #: The slopes on a log or logit scale.
    logits: set[int] = field(default_factory=set)

    @classmethod
    def of(cls, items: list[Item], n_classes: int, ties: Ties | None, varying: list[str]) -> "Table":
        ends = np.cumsum([0, *(item.n_cells for item in items)])
        cells = ties or Ties(
            np.arange(n_classes * ends[-1]).reshape(n_classes, ends[-1]), np.ones((n_classes, ends[-1]))
        )
        table, firsts = cls(n_core=int(cells.params.max(initial=-1)) + 1), set[int]()
        table.bounds = dict.fromkeys(range(table.n_core), _core.HELD_PROBABILITY)
        others = [table._allocate(item, n_classes, varying) for item in items]
        for k in range(n_classes):
            first_row = len(table.rows)
            for item, start, stop, own in zip(items, ends, ends[1:], others, strict=False):
                params, slots = cells.params[k, start:stop].tolist(), [slots[k] for slots in own]
                if item.levels:
                    first = min((param for param in params if param >= 0), default=-1)
                    firsts.add(first)
                    table.rows += _probabilities(item, params, cells.factors[k, start:stop].tolist(), first)
                    table.rows += _logits(item, slots)
                    table.logits.update(slots)
                else:
                    table._add_numeric(item, slots)
            for row in table.rows[first_row:]:
                row.parameter.latent_class = k + 1
        table.n_simplices = len(firsts - {-1})
        return table

    def _allocate(self, item: Item, n_classes: int, varying: list[str]) -> list[list[int]]:
        """For each of an item's parameters but its probabilities, the core parameter in each class."""
        n_equations = len(item.levels[0]) - 1 if item.levels and item.family != "ordinal" else 1
        n_slopes = n_equations * len(item.effects.columns) if item.effects else 0
        varies = [True] * (not item.levels) + ["regressions" in varying] * n_slopes
        varies += ["residuals" in varying] * (item.family in ("gaussian", "negative_binomial"))
        slots = []
        for is_varying in varies:
            slots.append([self.n_core + k * is_varying for k in range(n_classes)])
            self.n_core = slots[-1][-1] + 1
        return slots

    def _add_numeric(self, item: Item, slots: list[int]) -> None:
        name, mean, is_count = item.names[0], slots[0], item.family in COUNTS
        slopes = slots[1 : 1 + len(item.effects.columns)] if item.effects else []
        unit = 1.0 if is_count else item.sd
        shifts = unit * item.effects.basis.to_original()[0, 1:] if item.effects else np.empty(0)
        intercept = Row(Parameter(name, "~1"), "", dict(zip(slopes, shifts, strict=True)), key=mean)
        average = Row(Parameter(f"{name}.mean", ":="), "", {mean: item.sd}, item.mean, profile=(name, "mean"))
        if is_count:
            intercept.log, intercept.constant = mean, math.log(item.mean)
            average.kind, average.terms, average.constant = "positive", {mean: item.mean}, 0.0
            self.bounds[mean] = _core.HELD_PROBABILITY
            self.logits.update(slopes)
        else:
            intercept.terms[mean], intercept.constant = item.sd, item.mean
            intercept.profile = None if slopes else average.profile
        self.rows += [
            intercept,
            *_slopes(item, name, slopes, unit),
            *([] if intercept.profile else [average]),
        ]
        last = slots[-1]
        if item.family == "gaussian":
            self.rows.append(
                Row(
                    Parameter(name, "~~", name),
                    "positive",
                    {last: item.sd**2},
                    key=last,
                    profile=(name, "variance"),
                )
            )
        if item.family == "negative_binomial":
            parameter, terms = Parameter(f"{name}.dispersion", "~1"), {last: 1 / max(item.mean, 1)}
            self.rows.append(Row(parameter, "positive", terms, key=last, profile=(name, "dispersion")))
            self.bounds[last] = _core.LEAST_DISPERSION


def _probabilities(item: Item, params: list[int], factors: list[float], first: int) -> list[Row]:
    """The parameter `first` is 1 minus the others. Dependent items get their margins before their cells."""
    answers, cells = list(itertools.product(*item.levels)), []
    for answer, param, factor in zip(answers, params, factors, strict=True):
        names = [f"{name}|{level}" for name, level in zip(item.names, answer, strict=True)]
        parameter = (
            Parameter(names[0], "&", "&".join(names[1:]))
            if names[1:]
            else Parameter(item.names[0], "|", str(answer[0]))
        )
        parameter.value = factor if param < 0 else None
        terms, key = {param: factor} if param >= 0 else {}, None if param in (first, -1) else param
        cells.append(
            Row(
                parameter,
                "share",
                terms,
                parameter.value or 0.0,
                key=key,
                profile=None if names[1:] else (item.names[0], answer[0]),
            )
        )
    margins = [
        Row(
            Parameter(name, "|", str(level)),
            "share",
            {param: 1.0 for param, answer in zip(params, answers, strict=True) if answer[position] == level},
            profile=(name, level),
        )
        for position, name in enumerate(item.names if item.names[1:] else [])
        for level in item.levels[position]
    ]
    return margins + cells


def _logits(item: Item, slots: list[int]) -> list[Row]:
    """A nominal item with more than two levels has an equation for each but the first."""
    if not item.effects:
        return []
    name, size = item.names[0], len(item.effects.columns)
    equations = [name] if len(slots) == size else [f"{name}.{level}" for level in item.levels[0][1:]]
    return [
        row
        for j, lhs in enumerate(equations)
        for row in _slopes(item, lhs, slots[j * size : (j + 1) * size], 1.0)
    ]


def _slopes(item: Item, lhs: str, slots: list[int], unit: float) -> list[Row]:
    if not item.effects:
        return []
    factors = unit * item.effects.basis.to_original()[1:, 1:]
    return [
        Row(Parameter(lhs, "~", rhs), "", dict(zip(slots, own, strict=True)), key=key)
        for rhs, own, key in zip(item.effects.predictors.names, factors, slots, strict=True)
    ]
