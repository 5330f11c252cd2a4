"""The result of tests of differential item functioning."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Floats
from latentia.errors import listing, quoted
from latentia.results.document import Notes, Summary, Table, number
from latentia.results.fit import flat_frame
from latentia.results.latent import bank
from latentia.results.latent.irt import IrtFit
from latentia.results.prose import methods
from latentia.results.scale.report import Report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EFFECTS = ["signed", "unsigned", "standardized"]
_ADJUSTMENTS = {
    "holm": "Holm's method",
    "fdr": "Benjamini and Hochberg's method",
    "bonferroni": "Bonferroni's method",
}


def effect_sizes(fit: IrtFit, item: str) -> Floats:
    """The `EFFECTS` of an item, with a row for each group after the first."""
    names = bank.item_names(fit)
    signed, unsigned, variance, moved = bank.ask(fit, "effects", bank.no_rows())["effects"][
        names.index(item) :: len(names)
    ].T
    if fit.instrument.itemtypes[item] == "nominal":
        return np.column_stack([moved * np.nan, moved, moved * np.nan])
    return np.column_stack([signed, unsigned, signed / np.sqrt(np.where(variance > 0, variance, np.nan))])


@dataclass(kw_only=True, repr=False, eq=False)
class Dif(Report):
    """The result of `dif`."""

    #: The model in which only the biased items differ between the groups.
    fit: IrtFit
    tests: dict[str, dict[str, float]]
    #: `effect_sizes` of each tested item, in the fit where it was free.
    sizes: dict[str, Floats]
    #: The items that linked the scales in the last round of tests.
    anchors: list[str]
    #: How often purification took items out of the anchors; None if it was off.
    n_rounds: int | None
    parameters: str
    adjust: str
    alpha: float

    @property
    def biased(self) -> list[str]:
        """The items whose adjusted p-value is below alpha."""
        return [name for name, test in self.tests.items() if test["pvalue_adjusted"] < self.alpha]

    def to_frame(self) -> pd.DataFrame:
        """A row for each tested item, with its test and its `effects` in the group where they are largest."""
        largest = [int(own[:, 1].argmax()) for own in self.sizes.values()]
        sizes = np.reshape(
            [own[row] for own, row in zip(self.sizes.values(), largest, strict=True)], (-1, len(EFFECTS))
        )
        table = flat_frame(
            {
                name: [test[name] for test in self.tests.values()]
                for name in ("chisq", "df", "pvalue", "pvalue_adjusted")
            }
            | {"biased": [test["pvalue_adjusted"] < self.alpha for test in self.tests.values()]}
            | {"group": [self.fit.group_labels[row + 1] for row in largest]}
            | dict(zip(EFFECTS, sizes.T, strict=True))
        )
        return table.set_axis(pd.Index(list(self.tests), dtype=object, name="item"))

    def effects(self) -> pd.DataFrame:
        """A row for each tested item and each group but the reference.

        Over that group's persons, ``signed`` is the mean of their expected score on the item less what the
        reference group's curve would give them, and ``unsigned`` is the mean absolute difference.
        ``standardized`` is ``signed`` over the standard deviation of the expected scores. A nominal item has
        only ``unsigned``: the share of its answers that would differ.
        """
        labels = list(self.fit.group_labels[1:])
        names = {"item": [name for name in self.sizes for _ in labels], "group": labels * len(self.sizes)}
        return flat_frame(
            names
            | dict(zip(EFFECTS, np.reshape(list(self.sizes.values()), (-1, len(EFFECTS))).T, strict=True))
        )

    def plot(self, kind: str | None = None, **style: Any) -> "Figure":
        """Draw each item's ``"effects"``, or each group's ``"curves"`` for the biased items."""
        from latentia.plots import dif

        draw: Callable[..., Figure] = getattr(
            dif, options.choice("kind", kind or "effects", ["effects", "curves"])
        )
        return draw(self, **style)

    def summary(self) -> Summary:
        """The tests, the effect sizes and the groups' latent distributions."""
        digits = {
            "chisq": 2,
            "df": 0,
            "pvalue": 3,
            "pvalue_adjusted": 3,
            "signed": 3,
            "unsigned": 3,
            "standardized": 2,
        }
        has_several = len(self.fit.group_labels) > 2
        rows = [
            [
                str(name),
                *(number(row[key], count) for key, count in digits.items()),
                *[str(row["group"])] * has_several,
                "biased" * row["biased"],
            ]
            for name, row in self.to_frame().to_dict("index").items()
        ]
        header = [
            "Item",
            "Chi-square",
            "df",
            "p",
            "Adjusted p",
            "Signed",
            "Unsigned",
            "Std.",
            *["Group"] * has_several,
            "",
        ]
        facts = [
            ["Test", f"{self._test_name()}, of {self._tested()}"],
            ["Reference group", str(self.fit.group_labels[0])],
            ["Anchor items", str(len(self.anchors))],
            *[["Rounds of purification", str(self.n_rounds)]] * (self.n_rounds is not None),
            [f"Biased items (adjust={self.adjust!r}, alpha={self.alpha:g})", str(len(self.biased))],
        ]
        note = (
            "Effect sizes are differences in an item's expected score. Below 0, the group scores lower than "
            "equally able persons of the reference group."
        )
        return self._summary(
            "differential item functioning",
            facts,
            Table("Items", rows, header),
            self._groups(),
            Notes("Notes", [note]),
        )

    def _groups(self) -> Table:
        """With the sum of the biased items' signed effects: the bias in the expected sum score."""
        fit, rows = self.fit, []
        totals = sum(
            (np.nan_to_num(effect_sizes(fit, name)[:, 0]) for name in self.biased),
            np.zeros(len(fit.group_labels) - 1),
        )
        for group, (label, total) in enumerate(zip(fit.group_labels, [np.nan, *totals], strict=True)):
            implied = fit._implied(group)
            for at, factor in enumerate(fit.layout.latent):
                moments = [number(implied.mean[implied.sources[factor]]), number(implied.sd(factor))]
                rows.append([str(label), factor, *moments, "" if at else number(total)])
        return Table(
            "Groups, with the biased items free",
            rows,
            ["Group", "Factor", "Mean", "SD", "Bias in the sum score"],
            2,
        )

    def _test_name(self) -> str:
        return "Wald" if self.fit.design.is_complex else "likelihood ratio"

    def _tested(self) -> str:
        return (
            "all free item parameters" + " but guessing" * ("3PL" in self.fit.instrument.itemtypes.values())
            if self.parameters == "all"
            else "intercepts"
        )

    def _members(self) -> dict[str, IrtFit]:
        return {".fit": self.fit}

    def _methods(self) -> list[str]:
        purified = ", which were purified of biased items" * (self.n_rounds is not None)
        adjusted = (
            f"adjusted by {_ADJUSTMENTS[self.adjust]}" if self.adjust in _ADJUSTMENTS else "not adjusted"
        )
        return [
            *self.fit._methods(),
            f"Differential functioning of {methods.counted(len(self.tests), 'item')} against the group "
            f"{quoted(self.fit.group_labels[0])} was examined by {self._test_name()} tests of "
            f"{self._tested()}, with {methods.counted(len(self.anchors), 'anchor')}{purified}.",
            f"The p-values were {adjusted}, and compared with {self.alpha:g}.",
        ]

    def _headline(self) -> str:
        return f"Differential functioning was found in {listing(self.biased, 30) or 'no item'}."

    def _figures(self) -> dict[str, Callable[[], "Figure"]]:
        kinds = {"Effect Sizes": "effects"} | ({"Expected Scores": "curves"} if self.biased else {})
        return {caption: partial(self.plot, kind) for caption, kind in kinds.items()}
