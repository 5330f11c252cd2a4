"""A class model for the sampler. The links from its parameters to its rows are read off their Jacobian."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from latentia import _core, options
from latentia.arrays import Flags, Floats
from latentia.bayes.engine import Engine, refuse_constraints
from latentia.bayes.slots import Slots
from latentia.models.sem.classes.normal import NormalClasses
from latentia.results.mixture import MixtureFit, text
from latentia.results.mixture.groups import PerGroup
from latentia.syntax.curves import connected


class MixtureEngine(Engine[MixtureFit]):
    @property
    def runtime(self) -> options.Runtime:
        return self.fit.runtime

    def problem(self) -> Any:
        return self.fit.spec, self.fit.responses, self.fit.design

    def slots(self) -> Slots:
        fit, slots = self.fit, Slots.of(self.fit.core_params)
        refuse_constraints({"equal": fit.measurement.has_constraints()})
        simplices, (lower, upper) = _core.mixture_supports(fit.spec, fit.responses, self.runtime)
        if fit.layout.n_logits:
            self._link_membership(slots)
        for start, stop in simplices:
            slots.add_simplex(list(range(start, stop)), False, "probabilities")
        self._link_rows(slots, {position for position, _ in lower + upper})
        slots.bound("lower", lower)
        slots.bound("upper", upper)
        slots.classify(fit.parameters, fit.est)
        self._centre_intercepts(slots)
        return slots

    def _centre_intercepts(self, slots: Slots) -> None:
        """A structural model's coordinates start from 0. Its priors lie at the mean over the classes."""
        fit, model = self.fit, self.fit.measurement
        if not isinstance(model.inner if isinstance(model, PerGroup) else model, NormalClasses):
            return
        copies: dict[Any, list[int]] = defaultdict(list)
        for number, row in enumerate(fit.parameters):
            if row.op == "~1" and number >= fit.layout.n_logits:
                copies[row.lhs, row.group].append(number)
        shown = {number: slot for slot in slots.all for number in slot.rows}
        # A mean that one class fixes is a difference from that class.
        for rows in (rows for rows in copies.values() if all(number in shown for number in rows)):
            for number in rows:
                shown[number].centre = float(fit.est[rows] @ fit.class_sizes.to_numpy())

    def _link_membership(self, slots: Slots) -> None:
        """The class sizes at the mean of the covariates, and the slopes in the user's units."""
        layout = self.fit.layout
        matrix = layout.coding.basis.to_original()[1:, 1:]
        places = np.arange(layout.n_logits).reshape(
            layout.n_classes - 1, max(layout.n_groups, 1), layout.width
        )
        for group in places.transpose(1, 0, 2):
            slots.links.append((group[:, 0].tolist(), {"simplex": {"size": len(group)}}))
            slots.add_simplex(group[:, 0].tolist(), True, "class_sizes")
            slots.contrasts += group[:, 1:].T.tolist()
            for slopes in group[:, 1:].tolist() if len(matrix) else []:
                slots.link(slopes, {"linear": {"matrix": matrix.tolist(), "shift": [0.0] * len(matrix)}})
                for position in slopes:
                    slots.all[position].rows = [position]

    def _link_rows(self, slots: Slots, bounded: set[int]) -> None:
        """Finds the rows that are linear in the parameters, or whose logarithms are."""
        measurement, first = self.fit.measurement, self.fit.layout.n_logits
        free = [row.free is not None for row in self.fit.parameters[self.fit.layout.within]]
        points = [0.3 + 0.1 * np.sin(np.arange(measurement.n_core) * step + 1) for step in (1.0, 2.3)]
        values = [measurement.values(point[:, None].copy())[:, 0] for point in points]
        slopes = [
            np.eye(len(point)) if (own := measurement.jacobian(point)) is None else own for point in points
        ]
        with np.errstate(all="ignore"):
            is_log = ~_equal(*slopes) & _equal(
                *(slope / value[:, None] for slope, value in zip(slopes, values, strict=True))
            )
            forms = np.where(is_log[:, None], slopes[0] / values[0][:, None], slopes[0])
            shifts = np.where(is_log, np.log(values[0]), values[0]) - forms @ points[0]
        for params, matrix in measurement.roots():
            slots.link([first + param for param in params], {"covariance": {"matrix": matrix.tolist()}})
            factor = np.zeros(matrix.shape)
            factor[np.triu_indices(len(matrix))] = points[0][params]
            shown = (matrix @ factor.T @ factor @ matrix.T)[np.triu_indices(len(matrix))]
            for param, value in zip(params, shown, strict=True):
                slots.all[first + param].rows = (
                    first + np.flatnonzero(np.isclose(values[0], value, 1e-10, 0))
                ).tolist()
        usable = np.flatnonzero((_equal(*slopes) | is_log) & np.isfinite(shifts) & forms.any(axis=1))
        pairs = [(~row, int(param)) for row in usable.tolist() for param in np.flatnonzero(forms[row])]
        for members in connected(pairs):
            params, rows = sorted(j for j in members if j >= 0), sorted(~j for j in members if j < 0)
            picked: list[int] = []
            for row in sorted(rows, key=lambda row: not free[row]):
                unit = forms[[*picked, row]][:, params]
                unit = unit / np.linalg.norm(unit, axis=1, keepdims=True)
                picked += [row] * int(len(picked) < len(params) and np.linalg.matrix_rank(unit) > len(picked))
            positions = [first + param for param in params]
            is_plain = all(slots.all[position].kind == "real" for position in positions)
            if len(picked) < len(params) or (
                len(params) > 1 and not (is_plain and bounded.isdisjoint(positions))
            ):
                continue
            for position, row in zip(positions, picked, strict=True):
                same = (
                    _equal(forms[rows], forms[row])
                    & np.isclose(shifts[rows], shifts[row])
                    & (is_log[rows] == is_log[row])
                )
                slots.all[position].rows = (first + np.array(rows)[same]).tolist()
            if is_plain:
                matrix, shift = forms[picked][:, params], shifts[picked].tolist()
                form = (
                    {"scaled": {"scales": matrix[0].tolist(), "shift": shift}}
                    if len(params) == 1
                    else {"linear": {"matrix": matrix.tolist(), "shift": shift}}
                )
                slots.link(positions, form)
                for position in np.array(positions)[is_log[picked]].tolist():
                    slots.link([position], {"positive": {"scale": 1.0, "power": 1.0}})

    def unidentified(self) -> Flags:
        return self.fit.table.unidentified

    def estimator_warnings(self) -> list[str]:
        return text.warnings(self.fit)

    def table(self, values: Floats) -> Floats:
        fit = self.fit
        if fit.layout.n_mixed < fit.n_classes:
            # To the core a chain is one class, whose size takes the place of those of the states.
            params = np.asfortranarray(values[: fit.layout.n_core])
            sizes = _core.chain_answer(fit.spec, fit.responses, fit.design, "sizes", params, self.runtime)
            values = np.vstack([params, sizes])
        return fit.layout.values(values)

    def at(self, params: Floats, est: Floats, facts: Any) -> MixtureFit:
        return replace(self.fit, est=est, core_params=params, entropy=math.nan)


def _equal(first: Floats, second: Floats) -> Flags:
    """Which rows are equal but for rounding."""
    return np.asarray(np.abs(first - second).max(axis=-1) <= 1e-9 * np.abs(first).max(axis=-1))
