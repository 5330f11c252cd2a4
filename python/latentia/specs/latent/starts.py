"""Starting values, and the unit of each variable, from margins and principal components."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from latentia.arrays import Floats, product
from latentia.data.categorical import MISSING
from latentia.data.measures import Measure
from latentia.families import COUNTS
from latentia.parameters import Parameter
from latentia.specs.latent.layout import ONE, Layout, ends

#: Enough rows for rough correlations.
_ROWS = 1500
#: The standard deviation of a normal distribution that is close to a link's.
_WIDTHS = {"logit": 1.7, "probit": 1.0, "cloglog": 1.2}
_GUESS = 0.15
#: Below this mean, the log of a count plus a half says little about its predictor.
_SPARSE = 1.0


@dataclass
class Starts:
    """The same for every group."""

    #: The standard deviation and the mean of each variable, or of its predictor.
    units: dict[str, float] = field(default_factory=dict)
    means: dict[str, float] = field(default_factory=dict)
    #: By ``(lhs, op, rhs)``; 0 for the rest.
    values: dict[tuple[str, str, str], float] = field(default_factory=dict)

    def of(self, row: Parameter) -> float:
        given = row.value if row.value is not None else row.start
        return self.values.get((row.lhs, row.op, row.rhs), 0.0) if given is None else given


def linked(link: str, means: Any) -> Any:
    """The predictor with this mean; for the probit, roughly."""
    if link in ("logit", "probit"):
        return np.log(means / (1 - means)) / (1.7 if link == "probit" else 1.0)
    if link == "cloglog":
        return np.log(-np.log1p(-means))
    return np.log(means) if link == "log" else 1 / means if link == "inverse" else means


def rough_columns(layout: Layout, arrays: dict[str, Any]) -> dict[str, Floats]:
    """For some of the rows, a number like the predictor of each outcome."""
    step, columns = max(1, len(arrays["codes"]) // _ROWS), dict[str, Floats]()
    for measure, codes in zip(layout.measures.coded, arrays["codes"][::step].T, strict=True):
        values = np.where(codes == MISSING, np.nan, codes)
        if measure.family == "nominal":
            columns |= {
                name: (values == code) - 1.0 * (values == 0) + 0 * values
                for code, name in enumerate(measure.predictors, 1)
            }
        else:
            columns[measure.name] = values
    for measure, values in zip(layout.measures.numeric, arrays["values"].T, strict=True):
        if measure.family != "given" and not measure.is_categorical:
            some = (
                values[::step]
                if np.isfinite(values[::step]).sum() > 10
                else np.resize(values[np.isfinite(values)], len(values[::step]))
            )
            some = some + measure.origin + 0.5 * (measure.family in COUNTS)
            is_bounded = measure.family == "gaussian" and measure.link != "identity"
            columns[measure.name] = linked(
                measure.link, np.maximum(some, 0.1 * measure.sd) if is_bounded else some
            )
    return columns


def correlations(columns: dict[str, Floats]) -> Floats:
    values = np.array(list(columns.values())).T
    is_seen = np.isfinite(values).astype(float)
    values = np.nan_to_num(values, copy=False)
    values -= is_seen * (values.sum(axis=0) / np.maximum(is_seen.sum(axis=0), 1))
    # The shrinkage keeps pairs that few rows have from looking strong.
    covariance = product(values.T, values) / (
        (len(values) if is_seen.all() else product(is_seen.T, is_seen)) + 5
    )
    scales = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
    return np.asarray(np.clip(covariance / np.outer(scales, scales), -1, 1))


def first_component(matrix: Floats) -> Floats:
    """Loadings on the first principal axis, with the largest entry of each row as its communality."""
    if len(matrix) == 1:
        return np.array([0.7])
    reduced = matrix - np.diag(np.diag(matrix))
    np.fill_diagonal(reduced, np.abs(reduced).max(axis=1))
    sizes, axes = np.linalg.eigh(reduced)
    return np.asarray(axes[:, -1] * math.sqrt(max(sizes[-1], 0.05 * len(matrix))))


def _sparse_predictor(count: Measure) -> tuple[float, float]:
    """Its standard deviation and mean, from the moments of a Poisson count with a lognormal rate."""
    variance = math.log(max(1 + (count.sd**2 - count.mean) / count.mean**2, 1.5))
    return math.sqrt(variance), math.log(count.mean) - variance / 2


class _Guesser:
    def __init__(self, layout: Layout, arrays: dict[str, Any], counts: dict[str, Floats]) -> None:
        self.layout, self.counts, self.starts = layout, counts, Starts()
        self.rows = {(row.lhs, row.op, row.rhs): row for row in reversed(layout.rows(0))}
        self.columns, self.owners = rough_columns(layout, arrays), layout.owners
        self.correlations = correlations(self.columns)
        #: Each variable as a sum of the standardized columns.
        self.weights = dict(zip(self.columns, np.eye(len(self.columns)), strict=True))
        self.loadings: dict[str, list[Parameter]] = {name: [] for name in layout.latent}
        for row in layout.rows(0):
            if row.op == "=~" and row.value != 0:
                self.loadings[row.lhs].append(row)
        #: Standardized loadings by factor, and the share of each variable's variance that they explain.
        self.standardized: dict[str, Floats] = {}
        self.explained = dict.fromkeys([*self.columns, *layout.latent], 0.0)

    def guess(self) -> Starts:
        order = self._factor_order()
        self._components(order)
        self._observed_units()
        for factor in order:
            self._scale(factor)
        for name, parts in self.layout.products.items():
            self.starts.units[name] = math.prod(self.starts.units[part] for part in parts)
        self._variances()
        self._means()
        return self.starts

    def _factor_order(self) -> list[str]:
        """Each after the factors that it loads on, and otherwise the broadest first."""
        order, left = list[str](), sorted(self.layout.latent, key=lambda name: -len(self.loadings[name]))
        while left:
            ready = [name for name in left if not any(row.rhs in left for row in self.loadings[name])] or left
            order += ready
            left = [name for name in left if name not in ready]
        return order

    def _components(self, order: list[str]) -> None:
        residual = self.correlations.copy()
        for factor in order:
            rows = self.loadings[factor] = [row for row in self.loadings[factor] if row.rhs in self.weights]
            self.weights[factor], self.standardized[factor] = np.zeros(len(residual)), np.zeros(0)
            if not rows:
                continue
            weights = np.array([self.weights[row.rhs] for row in rows])
            is_first_order = all(row.rhs in self.columns for row in rows)
            found = first_component(
                product(product(weights, residual if is_first_order else self.correlations), weights.T)
            )
            found *= self._direction(rows, found)
            if is_first_order:
                spread = found @ weights
                residual -= 0.85 * np.outer(spread, spread)
            total = found @ weights
            self.weights[factor] = total / math.sqrt(max(float(total @ self.correlations @ total), 1e-9))
            lost = [
                0.85 if row.rhs not in self.counts else 0.8 if len(self.counts[row.rhs]) == 2 else 0.93
                for row in rows
            ]
            found = found / np.where(
                [row.rhs in self.columns and row.rhs not in self.counts for row in rows], 1.0, lost
            )
            room = np.sqrt(np.maximum([0.8 - self.explained[row.rhs] for row in rows], 0.03))
            self.standardized[factor] = found = np.copysign(np.clip(np.abs(found), 0.1, room), found)
            for row, loading in zip(rows, found.tolist(), strict=True):
                self.explained[row.rhs] += loading**2

    @staticmethod
    def _direction(rows: list[Parameter], found: Floats) -> float:
        fixed = sum((row.value or 0.0) * loading for row, loading in zip(rows, found.tolist(), strict=True))
        return math.copysign(1.0, fixed or found.sum())

    def _observed_units(self) -> None:
        units, means = self.starts.units, self.starts.means
        for name, measure in self.layout.measures.by_name.items():
            if not measure.is_item:
                units[name], means[name] = measure.sd, measure.mean
        for name, measure in self.owners.items():
            if not measure.is_categorical:
                column = self.columns[name]
                units[name], means[name] = float(np.nanstd(column)) or 1.0, float(np.nanmean(column))
                if measure.family in COUNTS and measure.link == "log" and 0 < measure.mean < _SPARSE:
                    units[name], means[name] = _sparse_predictor(measure)
                continue
            inflation = 1 / math.sqrt(max(1 - self.explained[name], 0.15))
            units[name] = _WIDTHS.get(measure.link, 0.1) * inflation
            self._margins(name, measure, inflation)

    def _margins(self, name: str, measure: Measure, inflation: float) -> None:
        counts, starts = self.counts[measure.name] + 0.5, self.starts
        below, starts.means[name] = counts.cumsum()[:-1] / counts.sum(), 0.0
        if measure.family == "nominal":
            starts.means[name] = math.log(counts[measure.predictors.index(name) + 1] / counts[0])
        elif measure.family == "binomial":
            starts.means[name] = float(linked(measure.link, 1 - below[0])) * (
                inflation if measure.link in _WIDTHS else 1
            )
        else:
            if measure.family == "guessing":
                starts.values[name, "|", "guess"] = min(_GUESS, (1 - below[0]) / 2)
                below = np.minimum(below / (1 - starts.of(self.rows[name, "|", "guess"])), 0.98)
            steps = linked(measure.link, below) * inflation
            if measure.family == "adjacent":
                starts.units[name] /= len(steps) ** 0.6
                steps = np.log(counts[:-1] / counts[1:]) + steps / len(steps) * (1 - 1 / inflation)
            starts.values |= {(name, "|", f"t{k}"): step for k, step in enumerate(steps.tolist(), 1)}

    def _scale(self, factor: str) -> None:
        """A factor's unit, from its fixed variance or loadings, and its loadings in that unit."""
        rows, units, variance = (
            self.loadings[factor],
            self.starts.units,
            self.rows[factor, "~~", factor].value,
        )
        sizes = np.array([units[row.rhs] for row in rows])
        raw, fixed = self.standardized[factor] * sizes, np.array([row.value or 0.0 for row in rows])
        unit = 1.0
        if variance is not None and variance > 0:
            unit = math.sqrt(variance / max(1 - self.explained[factor], 0.2))
        elif fixed.any():
            least = 0.25 / np.abs(fixed / sizes).max()
            unit = max(float((raw / sizes**2) @ fixed / ((fixed / sizes) ** 2).sum()), least)
        units[factor] = unit
        for row, loading in zip(rows, (raw / unit).tolist(), strict=True):
            # A link that bounds its predictor leaves little room.
            is_bounded = (
                row.rhs in self.owners
                and self.owners[row.rhs].link in ("identity", "inverse")
                and self.owners[row.rhs].family != "gaussian"
            )
            self.starts.values[factor, "=~", row.rhs] = loading * (0.3 if is_bounded else 1.0)

    def _variances(self) -> None:
        units, values, latent = self.starts.units, self.starts.values, self.layout.latent
        for name, explained in self.explained.items():
            left, measure = units[name] ** 2 * max(1 - explained, 0.2), self.owners.get(name)
            if measure and measure.family != "lognormal" and measure.has_dispersion:
                ratio, rest = (measure.sd / (measure.mean or 1.0)) ** 2, max(1 - explained, 0.2)
                left = rest * {
                    "gaussian": measure.sd**2,
                    "beta": measure.sd**2 / abs(measure.mean * (1 - measure.mean) or 1.0),
                }.get(measure.family, min(ratio, 2.0) * 0.7)
            values[name, "~~", name] = left
        shares, indicators = (
            np.eye(len(latent)),
            [{row.rhs for row in self.loadings[name]} for name in latent],
        )
        pairs = [
            (a, b)
            for a in range(len(latent))
            for b in range(len(latent))
            if a != b and (latent[a], "~~", latent[b]) in self.rows
        ]
        for a, b in pairs:
            if self.rows[latent[a], "~~", latent[b]].value is None and indicators[a].isdisjoint(
                indicators[b]
            ):
                shares[a, b] = shares[b, a] = (
                    self.weights[latent[a]] @ self.correlations @ self.weights[latent[b]]
                )
        if pairs and np.linalg.eigvalsh(shares)[0] > 0.05:
            sds = [math.sqrt(max(self.starts.of(self.rows[name, "~~", name]), 0)) for name in latent]
            values |= {(latent[a], "~~", latent[b]): shares[a, b] * sds[a] * sds[b] for a, b in pairs}

    def _means(self) -> None:
        """The factors' means from the outcomes whose intercepts are fixed, then the other intercepts."""
        starts, latent, paths = self.starts, self.layout.latent, self.layout.paths(0)
        starts.means |= {name: starts.of(self.rows[name, "~1", ""]) for name in latent} | {ONE: 1.0}

        def rest(name: str) -> float:
            sources = paths.get(name, {})
            return starts.means[name] - sum(
                starts.of(row) * starts.means.get(ends(row)[1], 0.0) for row in sources.values()
            )

        free = [name for name in latent if self.rows[name, "~1", ""].value is None]
        held = [
            name
            for name in self.columns
            if (row := self.rows.get((name, "~1", ""))) and row.value is not None
        ]
        if free and held:
            slopes = [
                [starts.of(paths[name][factor]) if factor in paths.get(name, {}) else 0.0 for factor in free]
                for name in held
            ]
            scales = np.array([starts.units[name] for name in held])
            found = np.linalg.lstsq(
                np.array(slopes) / scales[:, None],
                np.array([rest(name) for name in held]) / scales,
                rcond=None,
            )[0]
            for name, mean in zip(free, found.tolist(), strict=True):
                starts.means[name] = starts.values[name, "~1", ""] = starts.means[name] + mean
        for name in self.columns:
            gap = rest(name)
            starts.values[name, "~1", ""] = gap
            for threshold in self.owners[name].thresholds if gap and name in self.owners else ():
                starts.values[name, "|", threshold] -= gap * (threshold != "guess")


def guess_starts(layout: Layout, arrays: dict[str, Any], counts: dict[str, Floats]) -> Starts:
    """`counts` has the frequency of each level of each categorical outcome."""
    return _Guesser(layout, arrays, counts).guess()
