"""Items of several families: their options, and how their columns are read."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from latentia import options
from latentia.arrays import Floats
from latentia.data.categorical import MISSING, match_items, read_items
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import read_numeric, screen, screen_rows, usual_ranges
from latentia.data.predictors import Basis, Predictors
from latentia.data.redundancy import collinear, repeated_items
from latentia.data.responses import Responses
from latentia.data.rows import Rows
from latentia.data.source import Source
from latentia.errors import DataError, ModelError, listing, quoted, suggestion
from latentia.syntax.formula import parse_formula

CATEGORICAL = ["nominal", "binomial", "ordinal"]
COUNTS = ["poisson", "negative_binomial"]
#: Of the joint table of a set of dependent items.
MAX_CELLS = 256
MAX_COUNT = 1e12

_ALIASES = {"binary": "binomial", "categorical": "nominal", "normal": "gaussian", "count": "poisson"}


@dataclass
class Effects:
    """The covariates of direct effects, as columns of the core's values."""

    predictors: Predictors
    basis: Basis
    columns: range


@dataclass
class Item:
    """One factor of a class's density: an item, or a set of categorical items that depend on each other."""

    names: list[str]
    family: str
    #: Its columns among the core's codes, or its one column among the values.
    columns: list[int]
    levels: list[list[Any]] = field(default_factory=list)
    effects: Effects | None = None
    #: The sample mean and standard deviation of a numeric item.
    mean: float = 0.0
    sd: float = 1.0

    @property
    def n_cells(self) -> int:
        return math.prod(map(len, self.levels)) if self.levels else 0

    def spec(self) -> dict[str, Any]:
        family = "nominal" if self.family == "binomial" else self.family
        columns = self.effects.columns if self.effects else range(0)
        return {
            "family": "table" if self.levels and not self.effects else family,
            "columns": self.columns,
            "predictors": {"start": columns.start, "end": columns.stop},
            "scale": self.mean if self.family in COUNTS else self.sd,
        }


def read_mixed(
    source: Source, items: options.Names | None, family: object, direct: object, dependent: object
) -> tuple[list[Item], Responses]:
    """The items in the core's order, with their data. Drops the rows that cannot be used."""
    formulas = _formulas(direct, source)
    distinct = list({id(predictors): predictors for predictors in formulas.values()}.values())
    for predictors in distinct:
        source.rows.drop(predictors.missing(source.frame, source.codes), "a missing covariate")
        source.taken += predictors.columns
    names = source.items(items)
    _require("direct", formulas, names)
    families = _families(family, names)
    sets = _sets(dependent, families, list(formulas))
    alone = [
        name for name in names if families[name] in CATEGORICAL and not any(name in part for part in sets)
    ]
    groups = [
        *([name] for name in alone if name not in formulas),
        *sets,
        *([name] for name in alone if name in formulas),
    ]
    found, codes = _read_categorical(source, groups, families)
    numeric = [name for name in names if families[name] not in CATEGORICAL]
    found += [Item([name], families[name], [column]) for column, name in enumerate(numeric)]
    values = source.rows.select(read_numeric(source.frame, numeric, source.codes))
    if (blank := (codes == MISSING).all(axis=1) & np.isnan(values).all(axis=1)).any():
        source.drop(blank, "no answer to any item")
        codes, values = codes[~blank], values[~blank]
    screen(values, numeric, source.codes, counts=_counts(found))
    for item, column in zip(found[len(groups) :], values.T, strict=True):
        item.mean, item.sd = float(np.nanmean(column)), float(np.nanstd(column))
    parts = [_in_core_units(found, values, source.frame, source.rows)]
    if related := [numeric[j] for j in collinear(parts[0])]:
        source.warnings.append(
            f"columns {listing(related)} are collinear, so they cannot be independent within classes. Leave "
            "one out."
        )
    for predictors in distinct:
        predictors.learn(source.frame, source.rows, source.codes)
        first, matrix = (
            sum(part.shape[1] for part in parts),
            predictors.matrix(source.frame, source.rows, source.codes),
        )
        effects = Effects(
            predictors, Basis.whiten(matrix, predictors.names), range(first, first + matrix.shape[1])
        )
        effects.basis.recentre(matrix, source.survey.design().weights())
        parts.append(matrix)
        for item in found:
            item.effects = effects if formulas.get(item.names[0]) is predictors else item.effects
    return found, Responses.of(source.rows, codes=codes, values=np.hstack(parts))


def _counts(items: list[Item]) -> list[str]:
    return [item.names[0] for item in items if item.family in COUNTS]


def match_mixed(items: list[Item], frame: Frame, rows: Rows, codes: MissingCodes) -> Responses:
    """Read new rows as the fitted ones were."""
    effects = distinct_effects(items)
    for own in effects:
        rows.keep(~own.predictors.missing(frame, codes))
    names = [name for item in items if item.levels for name in item.names]
    answers = match_items(frame, names, [levels for item in items for levels in item.levels], codes)
    numeric = [item.names[0] for item in items if not item.levels]
    values = read_numeric(frame, numeric, codes)
    rows.keep((answers != MISSING).any(axis=1) | ~np.isnan(values).all(axis=1))
    numbers = [item for item in items if not item.levels]
    usual = usual_ranges([item.mean for item in numbers], [item.sd for item in numbers])
    screen_rows(rows.select(values), numeric, usual, codes, _counts(items))
    parts = [_in_core_units(items, rows.select(values), frame, rows)]
    parts += [own.basis.apply(own.predictors.matrix(frame, rows, codes)) for own in effects]
    return Responses.of(rows, codes=rows.select(answers), values=np.hstack(parts))


def distinct_effects(items: list[Item]) -> list[Effects]:
    """In the order of their columns."""
    found = {item.effects.columns.start: item.effects for item in items if item.effects}
    return [found[start] for start in sorted(found)]


def _in_core_units(items: list[Item], values: Floats, frame: Frame, rows: Rows) -> Floats:
    """Standardize the Gaussian columns in place, and check the counts."""
    for item, column in zip((item for item in items if not item.levels), values.T, strict=True):
        if item.family not in COUNTS:
            column[:] = (column - item.mean) / item.sd
        elif (bad := (column < 0) | (column % 1 > 0) | (column > MAX_COUNT)).any():
            row = frame.row(int(rows.select(np.arange(frame.n_rows))[np.argmax(bad)]))
            raise DataError(
                f"item {quoted(item.names[0])} holds {column[np.argmax(bad)]:g} in row {row}, but the family "
                f"{item.family!r} needs whole numbers from 0 to {MAX_COUNT:g}."
            )
    return values


def _read_categorical(
    source: Source, groups: list[list[str]], families: dict[str, str]
) -> tuple[list[Item], Any]:
    names = [name for group in groups for name in group]
    codes, levels = (
        np.empty((source.rows.n_used, len(names)), dtype=np.uint8, order="F"),
        dict[str, list[Any]](),
    )
    for is_ordered in (False, True):
        places = [j for j, name in enumerate(names) if (families[name] != "nominal") == is_ordered]
        read = read_items(
            source.frame,
            [names[j] for j in places],
            source.codes,
            ordinal=is_ordered,
            rows=source.rows.mask(),
        )
        codes[:, places] = read.codes
        levels |= dict(zip(read.names, read.levels, strict=True))
        source.warnings += read.warnings
    source.warnings += repeated_items(names, codes)
    for name in names:
        if families[name] == "binomial" and len(levels[name]) > 2:
            raise DataError(
                f"item {quoted(name)} is not binary: it holds {listing(levels[name])}. Make it 'ordinal' or "
                "'nominal'."
            )
    columns = iter(range(len(names)))
    items = [
        Item(group, families[group[0]], [next(columns) for _ in group], [levels[name] for name in group])
        for group in groups
    ]
    for item in items:
        if item.n_cells > MAX_CELLS:
            raise ModelError(
                f"{listing(item.names)} have {item.n_cells:,} combinations of answers; the limit for "
                f"dependent items is {MAX_CELLS}."
            )
    return items, codes


def _require(option: str, given: Any, names: Any) -> None:
    for name in given:
        if name not in names:
            raise ModelError(f"{option} names {quoted(name)}, which is not an item.{suggestion(name, names)}")


def _families(family: object, names: list[str]) -> dict[str, str]:
    if not isinstance(family, Mapping | str | None):
        raise ModelError(f"family must be one name, or a dict by item, not {quoted(family)}.")
    given = {str(name): kind for name, kind in family.items()} if isinstance(family, Mapping) else {}
    default, allowed = family if isinstance(family, str) else "nominal", [*CATEGORICAL, "gaussian", *COUNTS]
    _require("family", given, dict.fromkeys(names))
    return {name: options.choice("family", given.get(name, default), allowed, _ALIASES) for name in names}


def _formulas(direct: object, source: Source) -> dict[str, Predictors]:
    """Items with the same formula share their predictors."""
    if not isinstance(direct, Mapping | None):
        raise ModelError(f"direct must be a dict such as {{'item': 'age + sex'}}, not {quoted(direct)}.")
    found, by_text = {}, dict[str, Predictors]()
    for name, text in (direct or {}).items():
        formula = parse_formula(text, f"direct[{quoted(name)}]")
        if not (formula.intercept and formula.terms):
            raise ModelError(f"direct[{quoted(name)}] needs at least one term, and its intercept.")
        found[str(name)] = by_text.setdefault(text, Predictors.of(formula, source.frame, source.codes))
    return found


def lists_of_names(option: str, given: object) -> list[list[str]]:
    """From a list of lists of two or more names, or from one such list."""
    if isinstance(given, Mapping):
        raise ModelError(f"{option} must be a list of names, or a list of such lists.")
    parts = options.several(given)
    lists = [
        options.names(option, part)
        for part in ([parts] if parts and all(isinstance(part, str) for part in parts) else parts)
    ]
    if short := [part for part in lists if len(part) < 2]:
        raise ModelError(f"each list in {option} needs at least two names, and {quoted(short[0])} has not.")
    return lists


def _sets(dependent: object, families: dict[str, str], with_effects: list[str]) -> list[list[str]]:
    sets = lists_of_names("dependent", dependent)
    names = [name for part in sets for name in part]
    _require("dependent", names, families)
    for position, name in enumerate(names):
        if name in names[:position]:
            raise ModelError(f"dependent names {quoted(name)} twice. Put all that it depends on in one list.")
        if families[name] not in CATEGORICAL or name in with_effects:
            raise ModelError(
                f"dependent is for categorical items without direct effects, and {quoted(name)} is not one. "
                "For continuous items that are correlated within classes, see lpa(covariance=...)."
            )
    return sets
