"""A measurement model, with its items and factors matched across waves."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

from latentia import options
from latentia.data.frame import MAX_VARIABLES
from latentia.errors import ModelError, listing, quoted, suggestion
from latentia.syntax.statements import MAX_TERMS, Syntax, Term
from latentia.syntax.tokens import written


@dataclass
class Scale:
    #: The items of each factor.
    factors: dict[str, list[str]]
    #: Pairs that covary, with the value if it is fixed.
    covariances: dict[tuple[str, str], float | None]
    waves: list[Any] = field(default_factory=list)
    #: For each repeated item or factor, its name in every wave.
    repeats: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @classmethod
    def of(cls, syntax: Syntax, function: str) -> "Scale":
        """Refuses whatever is not a loading or a covariance, since `function` sets the rest."""
        source, section = syntax.source, syntax.sections[0]
        if stray := section.group or section.level or next((one.relation for one in syntax.formulas), None):
            raise source.error(
                stray, f"has a block, constraint or definition, which {function}() cannot use."
            )
        scale = cls({term.lhs: [] for term in section.terms if term.op == "=~"}, {})
        for term in section.terms:
            if problem := scale._add(term):
                raise source.error(
                    term.right,
                    f"{problem}, but {function}() takes a plain measurement model.",
                    "Write only loadings of items (=~) and covariances (~~).",
                )
        if not scale.factors:
            raise ModelError(f"{function}() needs a factor, such as 'f =~ x1 + x2 + x3'.")
        if lone := [factor for factor, items in scale.factors.items() if len(items) < 2]:
            raise ModelError(f"{listing(lone)} has one item, which cannot be told apart from its factor.")
        if idle := [name for pair in scale.covariances for name in pair if name not in scale.variables]:
            raise ModelError(
                f"{quoted(idle[0])} has a covariance, but is neither a factor nor an item of one."
            )
        return scale

    @property
    def items(self) -> list[str]:
        return list(dict.fromkeys(item for items in self.factors.values() for item in items))

    @property
    def variables(self) -> list[str]:
        return [*self.items, *self.factors]

    def series(self, name: str) -> tuple[str, ...]:
        return self.repeats.get(name, (name,))

    def covariance_lines(self) -> list[str]:
        return [
            f"{written(one)} ~~ {'' if value is None else f'{value!r}*'}{written(other)}"
            for (one, other), value in self.covariances.items()
        ]

    def repeat(self, waves: object) -> None:
        """Match the waves' items by position, and let the residuals of each item covary over time."""
        self.waves, lists = _read_waves(waves)
        if all(name in self.factors for names in lists for name in names):
            lists = [
                list(dict.fromkeys(item for name in names for item in self.factors[name])) for names in lists
            ]
        if len({len(items) for items in lists}) > 1:
            raise ModelError(
                f"the waves have {listing(map(len, lists))} items. List the same items in the same order in "
                "each wave, and leave out those that were not asked every time."
            )
        listed = options.names("waves", [item for items in lists for item in items])
        if len(listed) > MAX_VARIABLES or len(listed) * len(lists) > MAX_TERMS:
            raise ModelError(
                f"{len(lists):,} waves of {len(lists[0]):,} items are more than a model can have."
            )
        self.repeats = {item: series for series in zip(*lists, strict=True) for item in series}
        if set(self.items) == set(lists[0]):
            self._copy_first_wave()
        elif absent := [item for item in listed if item not in self.items]:
            raise ModelError(
                f"waves names {listing(absent)}, which is not an item of the model. Write the model for all "
                f"waves, or for the first alone.{suggestion(absent[0], self.items)}"
            )
        else:
            self._match_factors()
        for series in zip(*lists, strict=True):
            for pair in combinations(series, 2):
                if pair[::-1] not in self.covariances:
                    self.covariances.setdefault(pair, None)

    def _add(self, term: Term) -> str:
        """Returns what is wrong with the term, if anything."""
        values = [value for modifier in term.modifiers for value in modifier.values]
        if term.op == "=~" and term.rhs in self.factors:
            return "has a factor that is not measured by items"
        if term.op == "=~" and not values:
            self.factors[term.lhs] += [term.rhs] * (term.rhs not in self.factors[term.lhs])
        elif term.op not in ("=~", "~~") or term.lhs == term.rhs:
            return "has a regression, variance, intercept or threshold"
        elif term.op == "~~" and (not values or (values == [0.0] and term.modifiers[0].kind == "plain")):
            self.covariances[term.lhs, term.rhs] = 0.0 if values else None
        else:
            return "has a label or a value other than a covariance of 0"
        return ""

    def _copy_first_wave(self) -> None:
        names = {item: self.repeats[item] for item in self.items}
        for factor in self.factors:
            stem = f"{factor}_"
            while any(f"{stem}{wave}" in self.repeats for wave in self.waves):
                stem += "wave"
            names[factor] = tuple(f"{stem}{wave}" for wave in self.waves)
            self.repeats |= dict.fromkeys(names[factor], names[factor])
        waves = range(len(self.waves))
        self.factors = {
            names[factor][wave]: [names[item][wave] for item in items]
            for wave in waves
            for factor, items in self.factors.items()
        }
        self.covariances = {
            (names[one][wave], names[other][wave]): value
            for wave in waves
            for (one, other), value in self.covariances.items()
        }

    def _match_factors(self) -> None:
        """A factor is known by the repeated items that it has."""
        found: dict[frozenset[str], list[tuple[int, str]]] = {}
        for factor, items in self.factors.items():
            repeated = [item for item in items if item in self.repeats]
            waves = {self.repeats[item].index(item) for item in repeated}
            if len(waves) > 1:
                raise ModelError(
                    f"{quoted(factor)} has items of several waves. Give each wave its own factor."
                )
            for wave in waves:
                found.setdefault(frozenset(self.repeats[item][0] for item in repeated), []).append(
                    (wave, factor)
                )
        for members in map(sorted, found.values()):
            series = tuple(factor for _, factor in members)
            if [wave for wave, _ in members] != list(range(len(self.waves))):
                raise ModelError(
                    f"{listing(series)} needs exactly one factor with the same items in each wave."
                )
            self.repeats |= dict.fromkeys(series, series)


def _read_waves(waves: object) -> tuple[list[Any], list[list[str]]]:
    given = list(waves.values()) if isinstance(waves, Mapping) else options.several(waves)
    lists = [options.names("waves", names) for names in given]
    if len(lists) < 2 or not all(lists):
        raise ModelError(
            "waves needs two or more lists of items, as in [['a1', 'b1', 'c1'], ['a2', 'b2', 'c2']]."
        )
    return list(waves) if isinstance(waves, Mapping) else list(range(1, len(lists) + 1)), lists
