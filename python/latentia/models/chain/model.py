"""A chain as a measurement model: the tables of its parts, one after another."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia.arrays import Flags, Floats
from latentia.data.categorical import MISSING
from latentia.data.responses import Coding, Responses
from latentia.errors import DataError, ModelError
from latentia.models.chain.moves import effects_of, moves
from latentia.models.lca.indicators import Indicators
from latentia.models.lca.items import Effects
from latentia.options import Runtime
from latentia.parameters import Parameter
from latentia.results.chain import text
from latentia.results.chain.fit import ChainFit
from latentia.results.chain.layout import ChainLayout
from latentia.results.document import Notes, Table
from latentia.results.mixture.measurement import Measurement, Scores

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latentia.results.mixture import MixtureFit

TRAIT = "random_intercept"


@dataclass(kw_only=True)
class Chain(Measurement):
    """The parameters are those of the first state, of each set of transitions, and of each set of items."""

    n_classes: int
    #: All columns of answers, as the items of one class. It reads and writes them.
    reader: Indicators
    #: One for all steps, or one for each wave.
    item_sets: list[Indicators]
    #: The covariates of the first state, and of each set of transitions.
    membership: Effects | None = None
    covariates: list[Effects | None]
    #: The nodes of a random intercept, and whether more may be added.
    n_nodes: int = 1
    adds_nodes: bool = False

    #: What a class is called.
    word, plural = "class", "classes"

    def __post_init__(self) -> None:
        size, count = self.n_classes, len(self.covariates)
        names = (
            [f"transition_{wave}_{wave + 1}" for wave in range(1, count + 1)] if count > 1 else ["transition"]
        )
        #: The first state, and then the transitions.
        self.movers = [moves("initial", 1, size, self.membership)]
        self.movers += [
            moves(name, size, size, own) for name, own in zip(names, self.covariates, strict=True)
        ]
        self.parts = self.movers + self.item_sets
        #: Each part's run of the core's parameters, and of the rows.
        self.cores = _runs([part.n_core for part in self.parts])
        self.rows = _runs([len(part.table.rows) for part in self.parts])
        self.n_core, self.n_free = self.cores[-1].stop, sum(part.n_free for part in self.parts)
        given = [name for own in self.covariates if own for name in own.predictors.columns]
        self.columns = list(dict.fromkeys(self.reader.names + given))

    @property
    @abstractmethod
    def n_waves(self) -> int | None:
        """None for long data."""

    @abstractmethod
    def facts(self) -> list[list[str]]:
        """Lines for the head of the summary."""

    def check(self, responses: Responses) -> None:
        if self.n_classes > (count := int(self.answered(responses).sum())):
            raise DataError(f"{self.n_classes} {self.plural} cannot be fitted to {count} observations.")
        has_spread = any(item.family in ("gaussian", "negative_binomial") for item in self.reader.items)
        if "residuals" not in self.item_sets[0].varying and not has_spread:
            raise ModelError("class_equal='residuals' needs a Gaussian or negative binomial item.")

    def answered(self, responses: Responses) -> Flags:
        """Rows × waves, with one wave for long data: whether there is any answer."""
        n_numeric = sum(not item.levels for item in self.reader.items)
        n_rows, n_waves = len(responses.codes), self.n_waves or 1
        parts = (responses.codes != MISSING, ~np.isnan(responses.values[:, :n_numeric]))
        found = [part.reshape(n_rows, n_waves, part.shape[1] // n_waves).any(axis=2) for part in parts]
        return np.asarray(found[0] | found[1])

    def laid_out(self, coding: Coding) -> ChainLayout:
        return ChainLayout(coding, replace(self, membership=effects_of(coding.predictors, coding.basis)))

    def result_type(self) -> type[ChainFit]:
        return ChainFit

    def spec(self) -> dict[str, Any]:
        items, first = self.item_sets[0], sum(not item.levels for item in self.reader.items)
        transitions = []
        for mover, own in zip(self.movers[1:], self.covariates, strict=True):
            width = len(own.columns) if own and self.n_classes > 1 else 0
            transitions.append([mover.spec()["indicators"], {"start": first, "end": first + width}])
            first += width
        chain = {
            "n_states": self.n_classes,
            "n_waves": self.n_waves,
            "initial": self.movers[0].spec()["indicators"],
            "transitions": transitions,
            "items": items.spec()["indicators"],
            "n_numeric": sum(not item.levels for item in items.items),
            "n_item_sets": len(self.item_sets),
            "n_nodes": self.n_nodes,
            "loadings": sorted({row.key or 0 for row in items.table.rows if row.parameter.op == "~"}),
        }
        return {"chain": chain}

    def parameters(self) -> list[Parameter]:
        table, n_free = list[Parameter](), 0
        for place, part in enumerate(self.parts):
            for row in (rows := part.parameters()):
                row.free = None if row.free is None else row.free + n_free
                self._name(row, place)
            table, n_free = table + rows, n_free + part.n_free
        return table

    def values(self, params: Floats) -> Floats:
        return np.concatenate(
            [part.values(params[own]) for part, own in zip(self.parts, self.cores, strict=True)]
        )

    def jacobian(self, params: Floats) -> Floats:
        jacobian = np.zeros((self.rows[-1].stop, self.n_core))
        for part, rows, own in zip(self.parts, self.rows, self.cores, strict=True):
            jacobian[rows, own] = part.jacobian(params[own])
        return jacobian

    def held(self, values: Floats) -> Flags:
        return np.concatenate(
            [part.held(values[rows]) for part, rows in zip(self.parts, self.rows, strict=True)]
        )

    def unbounded(self) -> list[int]:
        return [
            own.start + j for part, own in zip(self.parts, self.cores, strict=True) for j in part.unbounded()
        ]

    def shares(self) -> Flags:
        return np.concatenate([part.shares() for part in self.parts])

    def positives(self) -> Flags:
        return np.concatenate([part.positives() for part in self.parts])

    def move_rows(self, mover: int) -> Any:
        """Origins × destinations: positions among the rows. Mover 0 is the first state."""
        return self.movers[mover].profile_rows()[1].T + self.rows[mover].start

    def profile_rows(self) -> tuple["pd.Index[Any]", Any]:
        found = [items.profile_rows() for items in self.item_sets]
        firsts = [rows.start for rows in self.rows[len(self.movers) :]]
        positions = np.concatenate([own + first for (_, own), first in zip(found, firsts, strict=True)])
        return found[0][0].append([index for index, _ in found[1:]]), positions

    def sections(self, columns: dict[str, Floats], classes: list[str]) -> list[Table | Notes]:
        return text.sections(self, columns, classes)

    def notes(self) -> list[str]:
        return text.notes(self)

    def scores(self, params: Floats, responses: Responses, runtime: Runtime) -> Scores:
        if self.n_nodes > 1:
            raise ModelError("the random intercept is integrated out, and gets no scores. See predict().")
        return super().scores(params, responses, runtime)

    def methods(self) -> list[str]:
        return text.methods(self)

    def answer_columns(self) -> dict[str, tuple[int, list[Any]]]:
        return self.reader.answer_columns()

    def placeholders(self) -> dict[str, Any]:
        return self.reader.placeholders()

    def written(self, responses: Responses, given: pd.DataFrame) -> dict[str, Any]:
        return self.reader.written(responses, given)

    def continuous(self) -> list[str]:
        return self.reader.continuous()

    def fingerprint(self, responses: Responses, weights: Floats | None) -> tuple[list[str], Floats]:
        return self.reader.fingerprint(responses, None if weights is None else responses.per_row(weights))

    def plots(self, fit: "MixtureFit") -> dict[str, Callable[..., "Figure"]]:
        from latentia.plots.chain import plot_states, plot_transitions
        from latentia.plots.profiles import plot_profiles

        assert isinstance(fit, ChainFit)
        levels = {name: items.levels.get(name, []) for items in self.item_sets for name in items.names}
        scales = {item.names[0]: (item.mean, item.sd) for item in self.reader.items if not item.levels}
        return {
            "transitions": partial(plot_transitions, fit),
            "states": partial(plot_states, fit),
            "profiles": partial(plot_profiles, fit, levels, scales),
        }

    def _name(self, row: Parameter, place: int) -> None:
        """Turn a row of a part's own table into one of the chain's."""
        if place >= len(self.movers):
            row.wave = place - len(self.movers) + 1 if self.item_sets[1:] else None
            if row.op == "~":
                row.lhs, row.op, row.rhs = TRAIT, "=~", row.lhs
            return
        if row.op == "~" and self.n_classes == 2:
            row.lhs += ".2"
        row.latent_class = row.latent_class if place else None
        row.wave = place + 1 if place and self.covariates[1:] else None


def _runs(sizes: list[int]) -> list[slice]:
    ends = np.cumsum([0, *sizes]).tolist()
    return list(map(slice, ends, ends[1:]))
