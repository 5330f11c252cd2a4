"""What the parameters of an analysis are in the population.

An analysis fixes its own scale and origin for each latent variable: it estimates ``c·v + d`` in place
of the population's ``v``. Its fixed and equal parameters are linear equations in ``log|c|``,
and then in ``d``.
"""

import math
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from latentia import _core
from latentia.arrays import Floats
from latentia.parameters import Parameter
from latentia.results.sem.fit import SemFit
from latentia.studies.population import Group
from latentia.syntax.compiled import place

#: A constant plus multiples of the unknowns, which are numbered through all groups.
Linear = tuple[float, dict[int, float]]


def true_values(pilot: SemFit, groups: list[Group]) -> Floats:
    """One for each row of the table of `pilot`, a fit to a large sample. NaN where there is none."""
    cells = [_Cells(pilot, position, group) for position, group in enumerate(groups)]
    for before, own in pairwise(cells):
        own.first = before.first + len(before.names)
    rows = [(own, pilot.parameters[row]) for own in cells for row in own.block.rows]
    for own, logs in zip(
        cells, _solve(cells, [(row, own.log_size(row)) for own, row in rows], True), strict=True
    ):
        own.scales = np.exp(logs) * own.signs()
    for own, origins in zip(
        cells, _solve(cells, [(row, own.level(row)) for own, row in rows], False), strict=True
    ):
        own.origins = origins
    values = np.array([own.value(row) for own, row in rows])
    return np.append(values, _core.sem_defined(pilot.recipe.model, values))


class _Cells:
    """One group's values, in the order of the analysis's variables. A factor that it lacks has NaN."""

    def __init__(self, pilot: SemFit, position: int, group: Group) -> None:
        self.pilot, self.block, self.first = pilot, pilot.table.blocks[position], 0
        roles, self.thresholds = self.block.roles, group.thresholds
        self.names, categories = roles.variables, pilot.recipe.conventions.categories
        self.positions = {name: position for position, name in enumerate(self.names)}
        self.is_scalable = np.isin(self.names, [*roles.latent, *categories])
        latent = group.names[group.n_observed :]
        # An item that is analysed as a number is no longer the population's response.
        lost = [name for name in group.thresholds if name not in categories]
        is_lost = np.array(
            [name in lost or (name in roles.latent) != (name in latent) for name in self.names]
        )
        own = [group.names.index(name) if name in group.names else -1 for name in self.names]

        def taken(matrix: Floats) -> Floats:
            square = np.pad(matrix, (0, 1))[np.ix_(own, own)]
            return np.where(is_lost | is_lost[:, None], np.nan, square)

        self.paths, self.residuals, cov = taken(group.paths), taken(group.residuals), taken(group.cov)
        self.intercepts = np.where(is_lost, np.nan, np.append(group.intercepts, 0.0)[own])
        for name in pilot.recipe.products.keys() & set(self.names):
            j = self.positions[name]
            self.residuals[j] = self.residuals[:, j] = self.intercepts[j] = np.nan
        given = [self.positions[name] for name in roles.covariates if pilot.recipe.conventions.fixed_x]
        known = np.nan_to_num(cov[given])
        #: Given the fixed covariates, as a scale factor has them.
        self.variances = cov.diagonal() - (known * (np.linalg.pinv(known[:, given]) @ known)).sum(axis=0)
        self.scales, self.origins = np.ones(len(own)), np.zeros(len(own))

    def log_size(self, row: Parameter) -> Linear | None:
        """The log of a row's absolute value, in the logs of the scales."""
        kind, i, j = place(row, self.positions)
        if kind == "scale":
            value, terms = self.variances[i] ** -0.5, [(i, -1.0)]
        elif kind == "covariance" and i == j:
            value, terms = self.residuals[i, i], [(i, 2.0)]
        elif kind in ("loading", "regression") and i != j:
            value, terms = self.paths[i, j], [(i, 1.0), (j, -1.0)]
        else:
            return None
        # Of the scale factor and the residual variance, the table shows one as fixed that is only derived.
        is_delta = self.pilot.recipe.conventions.parameterization == "delta"
        is_derived = row.lhs in self.thresholds and kind == ("covariance" if is_delta else "scale")
        return self._linear(math.log(abs(value)), terms) if abs(value) > 0 and not is_derived else None

    def level(self, row: Parameter) -> Linear | None:
        """An intercept or a threshold, in the origins."""
        kind, i, j = place(row, self.positions)
        if kind == "threshold":
            return self._linear(self.scales[i] * self.thresholds[row.lhs][j], [(i, 1.0)])
        if kind != "intercept":
            return None
        slopes = np.nan_to_num(self.paths[i] * self.scales[i] / self.scales)
        terms = [(i, 1.0), *((k, -slope) for k, slope in enumerate(slopes) if slope)]
        return self._linear(self.scales[i] * self.intercepts[i], terms)

    def signs(self) -> Floats:
        """A factor points the way that it does in the pilot fit. Its indicators' signs are found first."""
        signs, rows = np.ones(len(self.names)), self.block.rows
        loadings = [
            (*place(self.pilot.parameters[row], self.positions)[1:], self.pilot.est[row])
            for row in rows
            if self.pilot.parameters[row].op == "=~"
        ]
        for _ in self.block.roles.latent:
            agreement = np.zeros(len(signs))
            for i, j, estimate in loadings:
                agreement[j] += estimate * self.paths[i, j] * signs[i]
            signs = np.where(agreement < 0, -1.0, 1.0)
        return signs

    def value(self, row: Parameter) -> float:
        kind, i, j = place(row, self.positions)
        if (level := self.level(row)) is not None:
            return level[0] + sum(slope * self.origins[k - self.first] for k, slope in level[1].items())
        if kind == "scale":
            return float(self.variances[i] ** -0.5 / self.scales[i])
        if kind == "covariance":
            return float(self.residuals[i, j] * self.scales[i] * self.scales[j])
        is_path = kind in ("loading", "regression")
        return float(self.paths[i, j] * self.scales[i] / self.scales[j]) if is_path else math.nan

    def _linear(self, constant: float, terms: Iterable[tuple[int, float]]) -> Linear:
        return float(constant), {self.first + k: slope for k, slope in terms if self.is_scalable[k]}


def _solve(cells: list[_Cells], rows: list[tuple[Parameter, Linear | None]], in_logs: bool) -> list[Floats]:
    """Each group's unknowns. Equations count in turn, until they determine all."""
    size = sum(len(own.names) for own in cells)
    fixed, tied, firsts = [], [], dict[int, Floats]()
    for row, linear in rows:
        if linear is None or math.isnan(linear[0]) or row.exogenous:
            continue
        equation = np.zeros(size + 1)
        equation[list(linear[1])], equation[-1] = list(linear[1].values()), linear[0]
        if row.free is not None:
            tied.append(equation - firsts.setdefault(row.free, equation))
        elif row.value is not None and (row.value or not in_logs):
            equation[-1] -= math.log(abs(row.value)) if in_logs else row.value
            fixed.append(equation)
    pivots: dict[int, Floats] = {}
    for equation in (own for own in fixed + tied if own[:-1].any()):
        for unknown, pivot in pivots.items():
            equation = equation - equation[unknown] * pivot
        if abs(equation[unknown := int(np.abs(equation[:-1]).argmax())]) > 1e-9:
            equation = equation / equation[unknown]
            pivots = {k: pivot - pivot[unknown] * equation for k, pivot in pivots.items()} | {
                unknown: equation
            }
    solution = np.zeros(size)
    solution[list(pivots)] = [-pivot[-1] for pivot in pivots.values()]
    return np.split(solution, [own.first for own in cells[1:]])
