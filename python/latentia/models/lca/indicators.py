"""The latent class model with mixed families, direct effects, dependent items or tied probabilities."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia.arrays import Flags, Floats
from latentia.data.fingerprint import associations
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import screen
from latentia.data.predictors import Basis
from latentia.data.responses import Responses
from latentia.data.rows import Rows
from latentia.errors import DataError, listing
from latentia.models.lca.categorical import check_levels, count_levels
from latentia.models.lca.items import COUNTS, Item, distinct_effects, match_mixed
from latentia.models.lca.table import Table as RowTable
from latentia.models.lca.ties import Ties
from latentia.parameters import Parameter
from latentia.results.document import Notes, Table, estimate_cells, number
from latentia.results.mixture.measurement import Measurement
from latentia.results.mixture.text import MOST_LINES, class_table
from latentia.simulation.draw import labelled

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latentia.results.mixture import MixtureFit


@dataclass
class Indicators(Measurement):
    #: In the core's order.
    items: list[Item]
    #: The items' names in the user's order.
    names: list[str]
    n_classes: int
    ties: Ties | None
    #: Any of "residuals" and "regressions".
    varying: list[str]

    def __post_init__(self) -> None:
        self.title, self.table = (
            "latent class model",
            RowTable.of(self.items, self.n_classes, self.ties, self.varying),
        )
        covariates = [name for own in distinct_effects(self.items) for name in own.predictors.columns]
        self.columns = list(dict.fromkeys(self.names + covariates))
        self.n_core, self.n_free = self.table.n_core, self.table.n_core - self.table.n_simplices
        self.n_cells = None if covariates else math.prod(item.n_cells for item in self.items) or None
        #: The levels of each column of codes.
        self.levels = {
            name: levels for item in self.items for name, levels in zip(item.names, item.levels, strict=False)
        }
        rows = self.table.rows
        terms = [(j, param, factor) for j, row in enumerate(rows) for param, factor in row.terms.items()]
        self._places = np.array([term[:2] for term in terms], dtype=np.intp).reshape(-1, 2).T
        self._factors = np.array([term[2] for term in terms])
        self._logs = (
            np.array([(j, row.log) for j, row in enumerate(rows) if row.log is not None], dtype=np.intp)
            .reshape(-1, 2)
            .T
        )

    def methods(self) -> list[str]:
        families: dict[str, list[str]] = {}
        for item in self.items:
            families.setdefault(item.family.replace("_", " "), []).extend(item.names)
        found = [f"The family was {family} for {listing(names)}." for family, names in families.items()]
        found += [f"{listing(names)} could depend on each other within classes." for names in self.joined()]
        if direct := [name for item in self.items if item.effects for name in item.names]:
            found.append(f"Covariates had direct effects on {listing(direct)}.")
        found += ["Some parameters were fixed or held equal."] * (self.ties is not None)
        # A note's advice follows its semicolon.
        notes = [note.partition("; class_varying")[0].rstrip(".") + "." for note in self.notes()]
        return [*found, "Any missing answers were taken to be missing at random.", *notes]

    def answer_columns(self) -> dict[str, tuple[int, list[Any]]]:
        return {
            name: (column, levels)
            for item in self.items
            for name, column, levels in zip(item.names, item.columns, item.levels, strict=False)
        }

    def spec(self) -> dict[str, Any]:
        return {
            "indicators": {
                "levels": [len(levels) for levels in self.levels.values()],
                "items": [item.spec() for item in self.items],
                "order": sorted(range(len(self.items)), key=lambda j: self.items[j].names),
                "varying_dispersions": "residuals" in self.varying,
                "varying_slopes": "regressions" in self.varying,
                "ties": self.ties.spec() if self.ties else None,
            }
        }

    def parameters(self) -> list[Parameter]:
        free: dict[int, int] = {}
        return [
            replace(row.parameter, free=None if row.key is None else free.setdefault(row.key, len(free)))
            for row in self.table.rows
        ]

    def values(self, params: Floats) -> Floats:
        bounds = np.array([self.table.bounds.get(j, -np.inf) for j in range(self.n_core)])
        exact = np.where(params <= bounds[:, None], 0.0, params)
        values = np.repeat([[float(row.constant)] for row in self.table.rows], params.shape[1], axis=1)
        np.add.at(values, self._places[0], self._factors[:, None] * exact[self._places[1]])
        values[self._logs[0]] += np.log(params[self._logs[1]])
        return values

    def jacobian(self, params: Floats) -> Floats:
        jacobian = np.zeros((len(self.table.rows), self.n_core))
        jacobian[*self._places] = self._factors
        jacobian[*self._logs] = 1 / params[self._logs[1]]
        return jacobian

    def held(self, values: Floats) -> Flags:
        """The log of a mean of 0 is written as minus infinity."""
        rows, shares = self.table.rows, self.shares()
        values[shares & (values > 1 - 1e-14)] = 1
        held: Flags = ((shares | self.positives()) & (values == 0)) | (shares & (values == 1))
        zeros = {param for row, is_held in zip(rows, held, strict=True) if is_held for param in row.terms}
        logs = [j for j, row in enumerate(rows) if row.log in zeros]
        values[logs], held[logs] = -np.inf, True
        held[[row.parameter.value is not None for row in rows]] = False
        return held

    def unbounded(self) -> list[int]:
        return sorted(self.table.logits)

    def shares(self) -> Flags:
        return np.array([row.kind == "share" for row in self.table.rows])

    def positives(self) -> Flags:
        return np.array([row.kind == "positive" for row in self.table.rows])

    def profile_rows(self) -> tuple["pd.Index[Any]", Any]:
        order = {name: position for position, name in enumerate(self.names)}
        found = [(j, row.profile) for j, row in enumerate(self._of_one_class()) if row.profile]
        found.sort(key=lambda pair: order[pair[1][0]])
        parts = [pd.Index([profile[side] for _, profile in found], dtype=object) for side in (0, 1)]
        return pd.MultiIndex.from_arrays(parts, names=["item", "level"]), self._in_classes(
            [j for j, _ in found]
        )

    def sections(self, columns: dict[str, Floats], classes: list[str]) -> list[Table | Notes]:
        index, positions = self.profile_rows()
        is_share, rows = self.shares()[positions[:, 0]], self._of_one_class()
        cells = [j for j, row in enumerate(rows) if row.parameter.op == "&"]
        joint = pd.Index([f"{rows[j].parameter.lhs}&{rows[j].parameter.rhs}" for j in cells])
        tables = [
            ("Item response probabilities by class", ["Item", "Level"], index[is_share], positions[is_share]),
            ("Joint probabilities of dependent items", [""], joint, self._in_classes(cells)),
            ("Numeric items by class", ["Item", ""], index[~is_share], positions[~is_share]),
        ]
        effects = Table(
            "Direct effects",
            self._effects(columns, classes),
            ["", "Estimate", "Std.Err", "z-value", "P(>|z|)"],
        )
        return [*(class_table(*table, columns, classes) for table in tables), effects]

    def notes(self) -> list[str]:
        notes = [_meaning(item) for item in self.items if item.effects]
        if notes:
            notes.append("Probabilities and means of items with direct effects are at the covariates' means.")
        if "residuals" not in self.varying and any(
            item.family in ("gaussian", "negative_binomial") for item in self.items
        ):
            notes.append(
                "Variances and dispersions are equal in all classes; class_varying='residuals' frees them."
            )
        if self.ties:
            notes.append("The classes are numbered as fixed and equal name them, not by size.")
        if len(self._of_one_class()) > MOST_LINES:
            notes.append(f"A table shows at most {MOST_LINES} lines; estimates() has all.")
        return notes

    def reordered(self, order: list[int]) -> "Indicators":
        return (
            replace(self, ties=Ties(self.ties.params[order], self.ties.factors[order])) if self.ties else self
        )

    def item_columns(self) -> dict[str, range]:
        sizes = {name: len(self.levels.get(name, [0])) for item in self.items for name in item.names}
        ends = dict(zip(sizes, np.cumsum(list(sizes.values())).tolist(), strict=True))
        return {name: range(ends[name] - sizes[name], ends[name]) for name in self.names}

    def joined(self) -> list[list[str]]:
        return [item.names for item in self.items if item.names[1:]]

    def coded_levels(self) -> dict[str, list[Any]]:
        return self.levels

    def check_group(self, responses: Responses, where: str) -> list[str]:
        numeric = [item for item in self.items if not item.levels]
        screen(self._numbers(responses), [item.names[0] for item in numeric], MissingCodes([]), where=where)
        for own in distinct_effects(self.items):
            try:
                Basis.whiten(own.basis.original(responses.values[:, own.columns]), own.predictors.names)
            except DataError as error:
                raise DataError(f"every group has its own direct effects, but{where}, {error}") from None
        return check_levels(self.levels, responses, where)

    def read(self, frame: Frame, rows: Rows, codes: MissingCodes) -> Responses:
        return match_mixed(self.items, frame, rows, codes)

    def placeholders(self) -> dict[str, Any]:
        numbers = {
            item.names[0]: round(item.mean) if item.family in COUNTS else item.mean for item in self.items
        }
        return numbers | {name: levels[0] for name, levels in self.levels.items()}

    def written(self, responses: Responses, given: pd.DataFrame) -> dict[str, Any]:
        columns, numbers = dict[str, Any](), self._numbers(responses)
        for item in self.items:
            for name, column, levels in zip(item.names, item.columns, item.levels, strict=False):
                columns[name] = labelled(responses.codes[:, column], levels, ordered=item.family == "ordinal")
            if not item.levels:
                columns[item.names[0]] = numbers[:, item.columns[0]].astype(
                    int if item.family in COUNTS else float
                )
        return {name: columns[name] for name in self.names}

    def plots(self, fit: "MixtureFit") -> dict[str, Callable[..., "Figure"]]:
        from latentia.plots.profiles import plot_profiles

        scales = {item.names[0]: (item.mean, item.sd) for item in self.items if not item.levels}
        return {
            "profiles": partial(
                plot_profiles, fit, {name: self.levels.get(name, []) for name in self.names}, scales
            )
        }

    def continuous(self) -> list[str]:
        return [item.names[0] for item in self.items if item.family == "gaussian"]

    def fingerprint(self, responses: Responses, weights: Floats | None) -> tuple[list[str], Floats]:
        found = count_levels(self.levels, responses, weights)
        numbers, weights = (
            self._numbers(responses),
            np.ones(len(responses.values)) if weights is None else weights,
        )
        columns = dict(zip(self.levels, responses.codes.T, strict=True))
        for item in (item for item in self.items if not item.levels):
            column = numbers[:, item.columns[0]]
            columns[item.names[0]] = (column - item.mean) / item.sd
            sums = [weights[~np.isnan(column)].sum(), np.nansum(weights * column), item.sd]
            found[item.names[0]] = np.array(sums)
        links = associations(columns, weights)
        return sorted(found), np.concatenate([*(found[name] for name in sorted(found)), links])

    def _numbers(self, responses: Responses) -> Floats:
        """The numeric items in the user's units."""
        units = [
            (0, 1) if item.family in COUNTS else (item.mean, item.sd)
            for item in self.items
            if not item.levels
        ]
        means, sds = np.array(units).reshape(-1, 2).T
        numbers: Floats = means + sds * responses.values[:, : len(units)]
        return numbers

    def _of_one_class(self) -> list[Any]:
        return self.table.rows[: len(self.table.rows) // self.n_classes]

    def _in_classes(self, positions: list[int]) -> Any:
        """Rows of the first class × classes."""
        return np.array(positions, dtype=np.intp)[:, None] + len(self._of_one_class()) * np.arange(
            self.n_classes
        )

    def _effects(self, columns: dict[str, Floats], classes: list[str]) -> list[list[str]]:
        slopes = [j for j, row in enumerate(self._of_one_class()) if row.parameter.op == "~"][:MOST_LINES]
        lines = []
        for k, positions in enumerate(self._in_classes(slopes).T if slopes else []):
            if "regressions" in self.varying:
                lines.append([classes[k]])
            elif k:
                break
            for j in positions:
                row, test = (
                    self.table.rows[j].parameter,
                    [number(columns[name][j]) for name in ("z", "pvalue")],
                )
                lines.append(
                    [f"{row.lhs} ~ {row.rhs}", *estimate_cells(columns["est"][j], columns["se"][j]), *test]
                )
        return lines


def _meaning(item: Item) -> str:
    """What the direct effects on an item are effects on."""
    if not item.levels:
        scale = "log of the mean" if item.family in COUNTS else "mean"
    elif item.family == "ordinal":
        scale = "log odds of a higher level"
    else:
        scale = f"log odds of {listing(item.levels[0][1:])} against {listing(item.levels[0][:1])}"
    return f"Effects on {listing(item.names)} are on the {scale}."
