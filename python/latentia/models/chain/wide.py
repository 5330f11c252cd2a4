"""The waves of a latent transition model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from latentia import options
from latentia.arrays import Flags
from latentia.data.categorical import read_labels
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import refuse_stray_text
from latentia.data.predictors import Basis, Predictors
from latentia.data.responses import Responses
from latentia.data.rows import Rows
from latentia.data.source import Source
from latentia.errors import DataError, ModelError, listing, quoted
from latentia.models.chain.model import TRAIT, Chain
from latentia.models.chain.moves import find_predictors, learn_effects
from latentia.models.lca.indicators import Indicators
from latentia.models.lca.items import Effects, Item, read_mixed
from latentia.results.chain.layout import MAX_DENSITIES
from latentia.syntax.formula import parse_formula

#: The nodes of a random intercept during the search: for categorical items, and for any others.
FIRST_NODES = (16, 32)


@dataclass
class WideOptions:
    waves: list[list[str]]
    family: object
    is_free: bool
    is_stationary: bool
    transition: object
    has_intercept: bool
    n_quad: int | None
    varying: list[str]


@dataclass(kw_only=True)
class WideChain(Chain):
    waves: list[list[str]]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.title = "random-intercept " * (self.n_nodes > 1) + "latent transition model"
        self.n_cells = None if any(self.covariates) else self.reader.n_cells

    @property
    def n_waves(self) -> int:
        return len(self.waves)

    def facts(self) -> list[list[str]]:
        return [
            ["Number of waves", str(self.n_waves)],
            ["Measurement over the waves", "free" if self.item_sets[1:] else "equal"],
            *[["Transitions", "free" if self.covariates[1:] else "stationary"]] * (self.n_waves > 2),
            *[["Nodes of quadrature", str(self.n_nodes)]] * (self.n_nodes > 1),
        ]

    def read(self, frame: Frame, rows: Rows, codes: MissingCodes) -> Responses:
        effects = [own for own in self.covariates if own]
        for own in effects:
            rows.keep(~own.predictors.missing(frame, codes))
        responses = self.reader.read(frame, rows, codes)
        covariates = [own.basis.apply(own.predictors.matrix(frame, rows, codes)) for own in effects]
        return replace(responses, values=np.asfortranarray(np.hstack([responses.values, *covariates])))


def read_waves(waves: object) -> list[list[str]]:
    """From R, a named list arrives as a dict."""
    given = list(waves.values()) if isinstance(waves, Mapping) else options.several(waves)
    found = [options.names("waves", wave) for wave in given]
    if len(found) < 2 or not all(found):
        raise ModelError("waves needs the columns of two or more waves, as in [['a1', 'b1'], ['a2', 'b2']].")
    if len(sizes := sorted(set(map(len, found)))) > 1:
        raise ModelError(
            f"every wave needs the same items, but they have from {sizes[0]} to {sizes[-1]} columns."
        )
    options.names("waves", [name for wave in found for name in wave])
    return found


def read_wide(chosen: WideOptions, source: Source, n_classes: int) -> tuple[WideChain, Responses]:
    predictors = [find_predictors(text, source) for text in _formulas(chosen)]
    for own in filter(None, predictors):
        source.rows.drop(own.missing(source.frame, source.codes), "a missing covariate")
    names = [name for wave in chosen.waves for name in wave]
    read = _read_items(chosen, names, source)
    if len({isinstance(item.levels[0][0], str) for item in read if item.levels}) > 1:
        _refuse_stray_text(read, chosen.waves, source)
    items = _pooled(read, chosen.waves)
    first_nodes = FIRST_NODES[not all(item.levels for item in items)]
    sets = chosen.waves if chosen.is_free else chosen.waves[:1]
    weights = source.survey.design().weights()
    chain = WideChain(
        n_classes=n_classes,
        reader=Indicators(items, names, 1, None, []),
        item_sets=[_of_wave(items, wave, n_classes, chosen) for wave in sets],
        covariates=[learn_effects(own, source, source.rows, weights, n_classes)[0] for own in predictors],
        n_nodes=(chosen.n_quad or first_nodes) if chosen.has_intercept else 1,
        adds_nodes=chosen.has_intercept and chosen.n_quad is None,
        waves=chosen.waves,
    )
    if (count := source.rows.n_used * len(chosen.waves) * chain.n_nodes * n_classes) > MAX_DENSITIES:
        raise ModelError(f"rows × waves × classes × nodes is {count:,}; the limit is {MAX_DENSITIES:,}.")
    responses = chain.read(source.frame, source.rows, source.codes.settled(chain.columns))
    chain.check(responses)
    return chain, responses


def _read_items(chosen: WideOptions, names: list[str], source: Source) -> list[Item]:
    """With equal measurement, an item that is constant or unasked at a wave is described by another."""
    source.frame.require(source.items(names))
    family, donors, is_answered = (
        _families(chosen),
        dict[str, str](),
        np.zeros(source.frame.n_rows, dtype=bool),
    )
    for columns in [] if chosen.is_free else zip(*chosen.waves, strict=True):
        flat = {name: found for name in columns if (found := _answers_if_flat(name, source)) is not None}
        if varying := [name for name in columns if name not in flat]:
            donors |= dict.fromkeys(flat, varying[0])
            is_answered = np.logical_or.reduce([is_answered, *flat.values()])
    if not donors:
        return read_mixed(source, names, family, None, None)[0]
    if isinstance(family, Mapping):
        family = {name: kind for name, kind in family.items() if name not in donors}
    trial = replace(source, rows=replace(source.rows, dropped={}))
    read = read_mixed(trial, [name for name in names if name not in donors], family, None, None)[0]
    if (mask := trial.rows.mask()) is not None:
        source.rows.drop(~(mask | is_answered), "no answer to any item")
    by_name = {item.names[0]: item for item in read}
    copies = [replace(by_name[donors.get(name, name)], names=[name]) for name in names]
    sides = [item for item in copies if item.levels], [item for item in copies if not item.levels]
    return [replace(item, columns=[column]) for side in sides for column, item in enumerate(side)]


def _answers_if_flat(name: str, source: Source) -> Flags | None:
    """Which rows have an answer, if the column has fewer than two values."""
    column, most = source.frame.column(name), 1 + len(source.codes.of(name))
    if column.iloc[:100].nunique() > most or column.nunique() > most:
        return None
    positions, levels = read_labels(name, column, source.codes)
    return positions >= 0 if len(levels) < 2 else None


def _formulas(chosen: WideOptions) -> list[Any]:
    """One for each set of transitions."""
    count, given = len(chosen.waves) - 1, options.several(chosen.transition) or [None]
    if len(given) == 1:
        return given * (1 if chosen.is_stationary else count)
    if chosen.is_stationary:
        raise ModelError("stationary transitions share their covariates, so transition must be one formula.")
    if len(given) != count:
        raise ModelError(
            f"transition must be one formula, or one for each of the {count} waves after the first."
        )
    return given


def _families(chosen: WideOptions) -> object:
    """An item's family holds at every wave."""
    if not isinstance(chosen.family, Mapping):
        return chosen.family
    given = {str(name): kind for name, kind in chosen.family.items()}
    for columns in zip(*chosen.waves, strict=True):
        kinds = [given[name] for name in columns if name in given]
        if any(kind != kinds[0] for kind in kinds):
            raise ModelError(f"{listing(columns)} are one item, so they need one family.")
        given |= dict.fromkeys(columns, kinds[0]) if kinds else {}
    return given


def _pooled(items: list[Item], waves: list[list[str]]) -> list[Item]:
    """The items with the levels, or the centre and scale, of all their waves together."""
    by_name = {item.names[0]: item for item in items}
    for columns in zip(*waves, strict=True):
        copies = [by_name[name] for name in columns]
        means, sds = np.array([(item.mean, item.sd) for item in copies]).T
        levels = [_all_levels(copies)] if copies[0].levels else []
        for item in copies:
            item.levels, item.mean = levels, float(means.mean())
            item.sd = float(np.sqrt((sds**2).mean() + means.var()))
    return items


def _refuse_stray_text(items: list[Item], waves: list[list[str]], source: Source) -> None:
    """An item that is numbers at one wave must be so at the others."""
    levels = {item.names[0]: item.levels[0] for item in items if item.levels}
    for copies in zip(*waves, strict=True):
        if any(not isinstance(levels[name][0], str) for name in copies if name in levels):
            for name in copies:
                refuse_stray_text(source.frame, name, levels.get(name, []), source.codes)


def _all_levels(copies: list[Item]) -> list[Any]:
    """Each wave may lack some levels, but codes that differ between waves would be read as change."""
    widest = max(copies, key=lambda item: len(item.levels[0]))
    levels = widest.levels[0]
    for item in copies:
        if set(item.levels[0]) <= set(levels):
            continue
        is_shifted = len(set(item.levels[0]) & set(levels)) < 2
        if is_shifted or (item.family != "nominal" and isinstance(levels[0], str)):
            raise DataError(
                f"{quoted(widest.names[0])} holds {listing(widest.levels[0])}, but {quoted(item.names[0])} "
                f"holds {listing(item.levels[0])}. They are one item, so code them alike."
            )
        levels = sorted({*levels, *item.levels[0]})
    return levels


def _of_wave(items: list[Item], wave: list[str], n_classes: int, chosen: WideOptions) -> Indicators:
    """A wave's items, with their own columns from 0. A random intercept is a direct effect on each."""
    own = [item for item in items if item.names[0] in wave]
    n_numeric, trait = sum(not item.levels for item in own), None
    if chosen.has_intercept:
        predictors = Predictors(parse_formula(TRAIT, TRAIT), names=[TRAIT])
        trait = Effects(predictors, Basis(np.eye(2)), range(n_numeric, n_numeric + 1))
    columns = [*range(len(own) - n_numeric), *range(n_numeric)]
    own = [replace(item, columns=[column], effects=trait) for item, column in zip(own, columns, strict=True)]
    return Indicators(own, wave, n_classes, None, chosen.varying)
