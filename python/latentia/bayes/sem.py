"""A structural equation model for the sampler, whose parameters are the table's free values."""

import json
import math
from dataclasses import replace
from typing import Any

import numpy as np

from latentia import _core, options
from latentia.arrays import Flags, Floats
from latentia.bayes import shifts
from latentia.bayes.engine import Engine, refuse_constraints
from latentia.bayes.slots import Slots
from latentia.errors import ModelError
from latentia.parameters import Parameter
from latentia.results.sem.fit import SemFit


class SemEngine(Engine[SemFit]):
    @property
    def runtime(self) -> options.Runtime:
        return self.fit.recipe.runtime

    def problem(self) -> Any:
        fit = self.fit
        return fit.recipe.model, fit.recipe.options, fit.sample, bool(fit.table.blocks[0].level)

    def slots(self) -> Slots:
        fit, constraints = self.fit, json.loads(self.fit.recipe.model).get("constraints", {})
        refuse_constraints(constraints)
        if fit.table.exploratory:
            raise ModelError(
                "estimator='bayes' does not rotate efa() blocks. Fix the loadings above the diagonal at 0, "
                "or give the cross-loadings priors such as normal(0, 0.1)."
            )
        if fit.recipe.method.missing == "pairwise" or any(row.auxiliary for row in fit.parameters):
            raise ModelError(
                "estimator='bayes' uses the likelihood of the modelled rows: not pairwise, nor aux."
            )
        slots = Slots.of(fit.est[fit.table.free_rows()])
        slots.show(fit.parameters)
        # A parameter that groups share takes its scale from the first.
        for block, sample in reversed(list(zip(fit.table.blocks, self._spreads(), strict=True))):
            rows = [fit.parameters[number] for number in block.rows]
            for row, (centre, scale) in zip(rows, _typical(rows, *sample), strict=True):
                if row.free is not None:
                    slots.all[row.free].centre, slots.all[row.free].scale = centre, scale
            if block.level != 2:
                levels = [own for own in fit.table.blocks if own.group == block.group]
                rows = [fit.parameters[number] for own in levels for number in own.rows]
                slots.shifts |= shifts.through_factors(rows, *sample)
        for side in ("lower", "upper"):
            slots.bound(side, constraints.get(side, []))
        slots.classify(fit.parameters, fit.est)
        return slots

    def _spreads(self) -> list[tuple[dict[str, float], dict[str, float]]]:
        """For each block, the mean and the standard deviation of each observed variable over both levels."""
        totals: dict[tuple[int, str], Floats] = {}
        for block, sample in zip(self.fit.table.blocks, self.fit.samples, strict=True):
            for j, name in enumerate(block.roles.observed):
                own = np.array([sample["mean"][j], max(sample["cov"][j, j], 0.0)])
                totals[block.group, name] = totals.get((block.group, name), 0.0) + own
        return [
            (
                {name: float(own[0]) for (group, name), own in totals.items() if group == block.group},
                {name: math.sqrt(own[1]) for (group, name), own in totals.items() if group == block.group},
            )
            for block in self.fit.table.blocks
        ]

    def unidentified(self) -> Flags:
        return np.isnan(self.fit.se) & (not self.fit.identified)

    def estimator_warnings(self) -> list[str]:
        return []

    def at(self, params: Floats, est: Floats, facts: Any) -> SemFit:
        fitted = _core.sem_implied(self.fit.recipe.model, est, self.runtime._replace(is_brief=True))
        for own, earlier in zip(fitted, self.fit.fitted, strict=True):
            own["mean"] = own["mean"] if self.fit.recipe.conventions.meanstructure else earlier["mean"]
        return replace(self.fit, est=est, fitted=fitted, identified=True)


def _typical(
    rows: list[Parameter], means: dict[str, float], sds: dict[str, float]
) -> list[tuple[float, float]]:
    """Each row's centre and scale. A factor has the scale of its fixed variance, or else of its markers."""
    paths = [(row.rhs, row.lhs, row.value) for row in rows if row.op == "=~"]
    paths += [(row.lhs, row.rhs, row.value) for row in rows if row.op in ("~", "<~")]
    usual, reach = float(np.median(list(sds.values()))), {name: abs(mean) for name, mean in means.items()}
    sds = sds | {
        row.lhs: math.sqrt(row.value)
        for row in rows
        if row.op == "~~" and row.lhs == row.rhs and row.lhs not in sds and (row.value or 0) > 0 and row.value
    }
    moved = {row.lhs for row in rows if row.op == "~1" and row.value != 0}
    anchored = {row.lhs for row in rows if row.op == "~1" and row.value is not None}
    for _ in range(4):  # The orders of factors.
        for outcome, cause, value in paths:
            if value and outcome in sds:
                sds.setdefault(cause, sds[outcome] / abs(value))
                if cause in moved and cause not in means and outcome in anchored:
                    reach.setdefault(cause, reach.get(outcome, 0.0) / abs(value))
    scales = {name: sds.get(name, usual) for row in rows for name in (row.lhs, row.rhs)}
    moves = dict.fromkeys(scales, 0.0)
    for outcome, cause, value in paths:
        moves[outcome] += reach.get(cause, 0.0) * (
            scales[outcome] / scales[cause] if value is None else abs(value)
        )

    def one(row: Parameter) -> tuple[float, float]:
        left, right = scales[row.lhs], scales[row.rhs]
        if row.op == "~1":
            return means.get(row.lhs, 0.0), left + moves[row.lhs] + reach.get(row.lhs, 0.0) * (
                row.lhs not in means
            )
        return 0.0, {"~~": left * right, "=~": right / left}.get(row.op, left / right)

    return [one(row) for row in rows]
