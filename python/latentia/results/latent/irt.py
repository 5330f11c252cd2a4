"""The result of an item response model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Floats
from latentia.results.findings import Finding, Skipped
from latentia.results.intervals import Draws
from latentia.results.latent import item_fit as fit_of_items
from latentia.results.latent import margins, scores, writing
from latentia.results.latent.fit import LatentFit
from latentia.specs.latent.instrument import Instrument

#: A value with its derivatives in rows of the parameter table.
Entry = tuple[float, dict[int, float]]

_FORMS = {"slope_intercept": ("slope", "intercept"), "difficulty": ("discrimination", "difficulty")}


@dataclass(kw_only=True, repr=False, eq=False)
class IrtFit(LatentFit):
    """An item response model."""

    instrument: Instrument

    predict = scores.predict
    reliability = scores.reliability
    item_fit = fit_of_items.item_fit
    person_fit = fit_of_items.person_fit
    q3 = fit_of_items.q3
    m2 = margins.m2
    _methods = writing.sentences

    def item_parameters(self, form: str = "both", *, se: bool = False) -> pd.DataFrame:
        """A row for each item, or for each item and group.

        The predictor is ``slope * θ + intercept``, or ``discrimination * (θ - difficulty)``. An item
        with more than two categories numbers its intercepts and difficulties, and a nominal one its
        slopes too. With several factors each has its slope, and the discrimination is their length.

        Parameters
        ----------
        form : {"both", "slope_intercept", "difficulty"}, default "both"
        se : bool, default False
            Add each standard error, as ``name_se``.
        """
        form = options.choice(
            "form", form, ["both", *_FORMS], {"irt": "difficulty", "discrimination_difficulty": "difficulty"}
        )
        kinds = [
            *(kind for name, pair in _FORMS.items() if form in ("both", name) for kind in pair),
            "guessing",
        ]
        lines = []
        for block in self.layout.table.blocks:
            rows = {(row.lhs, row.op, row.rhs): j for j in block.rows if (row := self.parameters[j])}
            lines += [self._item_entries(name, rows) for name in self.instrument.itemtypes]
        names = sorted(
            {name for line in lines for name in line if name[0] in kinds},
            key=lambda name: (kinds.index(name[0]), name[1:]),
        )
        n_groups, columns = len(self.layout.table.blocks), {}
        if self.group_labels:
            columns["group"] = np.repeat(
                np.array(self.group_labels, dtype=object), len(self.instrument.itemtypes)
            )
        for name in names:
            entries = [line.get(name, (np.nan, {})) for line in lines]
            label = "_".join(
                [name[0], *[self.layout.latent[name[1] - 1]] * bool(name[1]), *[str(name[2])] * bool(name[2])]
            )
            columns[label] = np.array([value for value, _ in entries])
            if options.flag("se", se):
                columns[f"{label}_se"] = np.array([self._delta(*entry) for entry in entries])
        return pd.DataFrame(
            columns, index=pd.Index(list(self.instrument.itemtypes) * n_groups, dtype=object, name="item")
        )

    def _item_entries(
        self, name: str, rows: dict[tuple[str, str, str], int]
    ) -> dict[tuple[str, int, int], Entry]:
        """By kind, factor and category. The last two count from 1, or are 0 where there is no choice."""
        measure, latent = self.layout.measures.by_name[name], self.layout.latent
        is_numbered = any(len(other.levels) > 2 for other in self.layout.measures.coded)

        def total(*terms: tuple[tuple[str, str, str], float]) -> Entry:
            slopes = {rows[key]: sign for key, sign in terms if key in rows}
            return sum(sign * float(self.est[j]) for j, sign in slopes.items()), slopes

        entries, steps = {("guessing", 0, 0): total(((name, "|", "guess"), 1.0))}, []
        for level in range(1, len(measure.levels)):
            is_nominal, number = measure.family == "nominal", level * is_numbered
            predictor = measure.predictors[level - 1] if is_nominal else name
            slopes = [total(((factor, "=~", predictor), 1.0)) for factor in latent]
            for factor, slope in enumerate(slopes, 1):
                entries["slope", factor * (len(latent) > 1), number * is_nominal] = slope
            length = float(np.hypot.reduce([value for value, _ in slopes]))
            size = (
                slopes[0]
                if len(latent) == 1
                else (length, {j: value / (length or np.nan) for value, own in slopes for j in own})
            )
            entries["discrimination", 0, number * is_nominal] = size
            steps.append(total(((predictor, "~1", ""), 1.0), ((name, "|", f"t{level}"), -1.0)))
            # A partial credit item's intercept is that of a category against the lowest.
            summed = steps if measure.family == "adjacent" else steps[-1:]
            keys = {j for _, own in summed for j in own}
            entries["intercept", 0, number] = (
                sum(value for value, _ in summed),
                {j: sum(own.get(j, 0.0) for _, own in summed) for j in keys},
            )
            inverse = 1 / (size[0] or np.nan)
            ratio = -steps[-1][0] * inverse
            entries["difficulty", 0, number] = (
                ratio,
                {j: -sign * inverse for j, sign in steps[-1][1].items()}
                | {j: -ratio * inverse * sign for j, sign in size[1].items()},
            )
        return entries

    def _delta(self, value: float, slopes: dict[int, float]) -> Any:
        rows, weights = list(slopes), np.array(list(slopes.values()))
        if np.isnan(value) or np.isnan(self.se[rows]).any() or self.core_covariance is None:
            return np.nan
        if self.draws is not None:
            return float(Draws((weights @ self.draws.values[rows])[None]).standard_errors()[0])
        gradient: Floats = weights @ self.jacobian[rows]
        used = np.flatnonzero(gradient)
        return (
            max(float(gradient[used] @ self.core_covariance[np.ix_(used, used)] @ gradient[used]), 0.0) ** 0.5
        )

    def _plots(self) -> dict[str, Callable[..., Any]]:
        return writing.item_plots(self) | super()._plots()

    def _diagnoses(self) -> list[Finding | Skipped]:
        from latentia.diagnosis.items import findings

        return findings(self)

    def _title(self) -> str:
        return "item response model"

    def _outcome_facts(self) -> list[list[str]]:
        instrument, kinds = self.instrument, dict[str, int]()
        for name, itemtype in instrument.itemtypes.items():
            kind = f"{itemtype}, {self.layout.measures.by_name[name].link}"
            kinds[kind] = kinds.get(kind, 0) + 1
        return [
            *([f"Items ({kind})", str(count)] for kind, count in kinds.items()),
            *[["Rotation", instrument.rotation]] * bool(instrument.rotation),
            *[["Anchor items", str(len(instrument.anchors))]] * bool(self.group_labels),
            *(
                [["Prior on guessing", "beta({:g}, {:g})".format(*instrument.prior)]]
                if instrument.prior
                else []
            ),
        ]
