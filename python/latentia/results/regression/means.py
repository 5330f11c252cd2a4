"""Marginal means on a reference grid (Searle, Speed and Milliken, 1980), their contrasts and slopes."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Floats
from latentia.data.frame import Frame
from latentia.data.rows import Rows
from latentia.errors import ModelError, listing, quoted
from latentia.results.regression import averages
from latentia.results.regression.averages import Averages
from latentia.results.regression.effects import Average, slope, with_values

if TYPE_CHECKING:
    from latentia.results.regression.formula_fit import FormulaFit

#: Rows that are predicted at once, and in all.
BATCH, MAX_ROWS = 200_000, 200_000_000


@dataclass
class Grid:
    """For each cell, a copy of the `background` rows with the cell's values put in."""

    fit: "FormulaFit"
    scale: str
    #: The values of the columns that define the cells.
    values: dict[str, list[Any]]
    background: pd.DataFrame
    shares: Floats

    @classmethod
    def of(
        cls,
        fit: "FormulaFit",
        names: object,
        at: object,
        scale: object,
        weights: object,
        last: str | None = None,
    ) -> "Grid":
        """Columns that are only in `at` define cells too. The column `last` varies fastest."""
        reading, at = fit.reading, averages.given_values(fit.reading, at)
        scale = options.choice("scale", scale, ["link", "response"])
        names = [averages.require_covariate(reading, name) for name in options.names("the call", names)]
        levels = averages.factor_levels(reading)
        order = sorted(dict.fromkeys([*names, *at]), key=lambda name: name == last)
        values = {name: at.get(name) or levels.get(name) or typical(fit, name) for name in order}
        if options.choice("weights", weights, ["equal", "observed"]) == "observed":
            background, counts = averages.rows_to_average(fit, None, [])
        else:
            rest = (name for name in reading.columns if name not in values)
            background = averages.crossed(
                {name: levels.get(name) or [reading.moments[name][0]] for name in rest}, BATCH
            )
            counts = np.ones(len(background))
        return cls(fit, scale, values, background, counts / counts.sum())

    def means(self) -> Averages:
        return self.each(lambda average, rows: average(rows, 1.0))

    def each(self, summed: Callable[[Average, pd.DataFrame], Averages]) -> Averages:
        """`summed` of every batch of cells."""
        cells, size = averages.crossed(self.values), len(self.background)
        if len(cells) * size > MAX_ROWS:
            raise ModelError(f"that needs {len(cells) * size:,} predictions; the limit is {MAX_ROWS:,}.")
        step = max(1, BATCH // size)
        return Averages.joined(
            [self._batch(cells[first : first + step], summed) for first in range(0, len(cells), step)]
        )

    def _batch(self, cells: pd.DataFrame, summed: Callable[[Average, pd.DataFrame], Averages]) -> Averages:
        owners, copies = np.divmod(np.arange(len(cells) * len(self.background)), len(self.background))
        rows = self.background.iloc[copies].reset_index(drop=True)
        rows = with_values(rows, {name: column.to_numpy()[owners] for name, column in cells.items()})

        def average(changed: pd.DataFrame, factor: Any) -> Averages:
            covariates = self.fit.reading.covariates(Frame(changed), Rows(changed.index))
            return Averages.of(self.fit, self.scale, covariates, cells, owners, self.shares[copies] * factor)

        return summed(average, rows)


def typical(fit: "FormulaFit", name: str) -> list[Any]:
    """Both values of a column with two; otherwise its mean, and one SD to either side."""
    mean, sd = fit.reading.moments[name]
    low, high = fit.reading.extremes(name)
    # Only a column with all its values at the two ends has so large a variance.
    n = fit.n_obs
    if sd * sd * (n - 1) / n > (1 - 1e-9) * (mean - low) * (high - mean):
        return [int(x) if x % 1 == 0 else float(x) for x in (low, high)]
    return [mean - sd, mean, mean + sd]


def slopes(grid: Grid, variable: object) -> Averages:
    name = averages.require_covariate(grid.fit.reading, variable)
    return grid.each(lambda average, rows: slope(average, grid.fit.reading, rows, name)).named(variable=name)


def contrasts(grid: Grid, variable: str, method: object, reference: Any) -> Averages:
    method = options.choice(
        "method", method, ["control", "pairwise", "consecutive"], {"trt_vs_ctrl": "control"}
    )
    values = grid.values[variable]
    positions, texts = range(len(values)), [f"{x:g}" if isinstance(x, float) else str(x) for x in values]
    if reference is not None and method != "control":
        raise ModelError("reference applies to method='control' only.")
    found = [j for j in positions if reference is None or reference in (values[j], texts[j])]
    if not found or len(values) < 2:
        raise ModelError(
            f"contrasts need a reference and another value of {quoted(variable)}, which has "
            f"{listing(values)}."
        )
    pairs = {
        "control": ((found[0], j) for j in positions if j != found[0]),
        "pairwise": combinations(positions, 2),
        "consecutive": pairwise(positions),
    }[method]
    means = grid.means()
    if method == "pairwise" and len(means.labels) * (len(values) - 1) > 2 * averages.MAX_CELLS:
        raise ModelError(f"there are more than {averages.MAX_CELLS:,} pairs, which is the limit.")
    earlier, later = np.array(list(pairs)).T
    starts = np.arange(0, len(means.labels), len(values))[:, None]
    first, second = (starts + earlier).ravel(), (starts + later).ravel()
    labels = means.labels.drop(columns=variable).iloc[first].reset_index(drop=True)
    names = [f"{texts[b]} - {texts[a]}" for a, b in zip(earlier, later, strict=True)] * len(starts)
    return Averages(labels, means.numbers[second] - means.numbers[first], means.outcomes).named(
        contrast=names
    )
