"""What each step holds equal, and its model syntax. Ordinal items follow Wu and Estabrook (2016).

The first group in the first wave is the reference: its factors are standardized, and its ordinal
responses have the origin 0 and the unit 1. Elsewhere these are freed as soon as equalities identify them.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from latentia import options
from latentia.errors import DataError, ModelError, listing, quoted, suggestion
from latentia.models.invariance.scale import Scale
from latentia.results.invariance.differences import Repeated
from latentia.syntax.tokens import written

#: The kind of parameter that each step adds.
STEPS = {
    "configural": "",
    "thresholds": "threshold",
    "metric": "loading",
    "scalar": "intercept",
    "strict": "residual",
}


@dataclass
class Steps:
    scale: Scale
    n_groups: int
    categories: dict[str, list[Any]]
    #: The operator of an ordinal response's unit: "~~" under theta, "~*~" under delta.
    unit: str = "~~"

    @cached_property
    def parameters(self) -> list[Repeated]:
        """Those that stand in more than one group or wave."""
        series, found = self.scale.series, []
        for factor, items in self.scale.factors.items():
            for item in (item for item in items if series(item)[0] == item):
                factors = series(factor) if len(series(item)) > 1 else (factor,)
                terms = tuple((one, "=~", name) for one, name in zip(factors, series(item), strict=True))
                found.append(Repeated("loading", item, terms))
        for item in (item for item in self.scale.items if series(item)[0] == item):
            names = series(item)
            self._check_categories(names)
            for number in range(1, len(self.categories.get(item, []))):
                found.append(Repeated("threshold", item, tuple((name, "|", f"t{number}") for name in names)))
            found.append(Repeated("intercept", item, tuple((name, "~1", "") for name in names)))
            found.append(Repeated("residual", item, tuple((name, "~~", name) for name in names)))
        return [one for one in found if len(one.terms) * self.n_groups > 1]

    def named(self, partial: object) -> list[Repeated]:
        """The parameters that the user exempts, by their names in any wave."""
        known = {"".join("".join(term).split()): one for one in self.parameters for term in one.terms}
        found: dict[Repeated, None] = {}
        for given in options.names("partial", partial):
            if (name := "".join(given.replace("`", "").split())) not in known:
                raise ModelError(
                    f"partial names {quoted(given)}, which is not a loading, threshold, intercept or "
                    f"residual variance that a step holds equal.{suggestion(name, known)}"
                )
            found[known[name]] = None
        for item, count in Counter(one.item for one in found if one.kind == "threshold").items():
            if not self._is_binary(item) and len(self.categories[item]) - 1 - count < 2:
                raise ModelError(
                    f"partial leaves {quoted(item)} fewer than two equal thresholds, which its response "
                    "needs for an origin and a unit. Free its loading and intercept instead."
                )
        return list(found)

    def tied(self, step: str, freed: list[Repeated]) -> list[Repeated]:
        """A binary item's threshold, loading and intercept make one restriction, so they go together."""
        kinds = list(STEPS.values())[: list(STEPS).index(step) + 1]
        loose = {one.item for one in freed if one.kind != "residual"}
        return [
            one
            for one in self.parameters
            if one.kind in kinds
            and one not in freed
            and not (self._is_binary(one.item) and ("intercept" not in kinds or one.item in loose))
        ]

    def testable(self, tied: list[Repeated], before: list[Repeated]) -> list[Repeated]:
        """The equalities that are new in a step, without those that only identify a response."""
        n_thresholds, old = Counter(one.item for one in tied if one.kind == "threshold"), set(before)
        return [
            one
            for one in tied
            if one not in old
            and not (one.kind == "threshold" and n_thresholds[one.item] < 3)
            and not (one.kind == "loading" and self._is_binary(one.item))
        ]

    def can_spare(self, one: Repeated, tied: list[Repeated]) -> bool:
        """Whether each factor of the item would keep two items that are equal in this respect."""
        if one.kind not in ("loading", "intercept"):
            return True
        anchors = {other.item for other in tied if other.kind == one.kind} - {one.item}
        firsts = [{self.scale.series(item)[0] for item in items} for items in self.scale.factors.values()]
        return all(len(anchors & items) >= 2 for items in firsts if one.item in items)

    def with_dependents(self, one: Repeated) -> list[Repeated]:
        """Where slopes differ, whether intercepts are equal depends on the factor's arbitrary origin."""
        also = ["intercept"] if one.kind == "loading" else []
        return [one, *(other for other in self.parameters if other.item == one.item and other.kind in also)]

    def syntax(self, tied: list[Repeated]) -> str:
        """The model, to be fitted with ``std_lv=True``."""
        labels = {
            term: self._by_group([f"{one.kind}{number}"] * self.n_groups)
            for kind in STEPS.values()
            for number, one in enumerate((one for one in tied if one.kind == kind), 1)
            for term in one.terms
        }
        lines = [
            f"{written(factor)} =~ "
            + " + ".join(labels.get((factor, "=~", item), "") + written(item) for item in items)
            for factor, items in self.scale.factors.items()
        ]
        for item in self.scale.items:
            lines += (
                self._response(item, labels) if item in self.categories else self._continuous(item, labels)
            )
        for factor, items in self.scale.factors.items():
            name = written(factor)
            if any((factor, "=~", item) in labels for item in items):
                lines.append(f"{name} ~~ {self._anchored(factor, '1')}{name}")
            if any((item, "~1", "") in labels for item in items):
                lines.append(f"{name} ~ {self._anchored(factor, '0')}1")
        return "\n".join(lines + self.scale.covariance_lines())

    def _continuous(self, item: str, labels: dict[tuple[str, str, str], str]) -> list[str]:
        name, intercept, residual = (
            written(item),
            labels.get((item, "~1", "")),
            labels.get((item, "~~", item)),
        )
        return [f"{name} ~ {intercept}1"] * bool(intercept) + [f"{name} ~~ {residual}{name}"] * bool(residual)

    def _response(self, item: str, labels: dict[tuple[str, str, str], str]) -> list[str]:
        """Equal intercepts are all 0, and equal residual variances all 1."""
        name, cuts = written(item), [f"t{number}" for number in range(1, len(self.categories[item]))]
        if not any((item, "|", cut) in labels for cut in cuts):
            return []
        lines = [f"{name} | " + " + ".join(labels.get((item, "|", cut), "") + cut for cut in cuts)]
        if (item, "~1", "") not in labels:
            lines.append(f"{name} ~ {self._anchored(item, '0')}1")
        if (item, "~~", item) not in labels:
            lines.append(f"{name} {self.unit} {self._anchored(item, '1')}{name}")
        return lines

    def _anchored(self, name: str, value: str) -> str:
        """A modifier that fixes a parameter in the reference, and frees it elsewhere."""
        first = value if self.scale.series(name)[0] == name else "NA"
        return self._by_group([first, *["NA"] * (self.n_groups - 1)])

    def _by_group(self, values: list[str]) -> str:
        return f"{values[0]}*" if len(values) == 1 else f"c({', '.join(values)})*"

    def _is_binary(self, item: str) -> bool:
        return len(self.categories.get(item, [])) == 2

    def _check_categories(self, names: tuple[str, ...]) -> None:
        first = self.categories.get(names[0])
        for name in names[1:]:
            if (own := self.categories.get(name)) is None or first is None:
                if own is not first:
                    raise ModelError(
                        f"{listing([names[0], name])} are one item, but only one of them is ordinal."
                    )
            elif own != first:
                raise DataError(
                    f"{quoted(names[0])} has the answers {listing(first)}, but {quoted(name)} has "
                    f"{listing(own)}. Use the same codes in every wave, and merge a category that is ever "
                    "empty with its neighbour."
                )
