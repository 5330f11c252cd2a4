"""What the sampler needs from each kind of fit."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Generic

import numpy as np

from latentia import _core, options
from latentia.arrays import Flags, Floats
from latentia.bayes import shifts
from latentia.bayes.slots import Slots, variant
from latentia.errors import ModelError
from latentia.results.fit import AnyFit
from latentia.results.likelihood import LikelihoodFit, table_values


@dataclass
class Engine(ABC, Generic[AnyFit]):
    fit: AnyFit

    @property
    @abstractmethod
    def runtime(self) -> options.Runtime: ...

    @abstractmethod
    def problem(self) -> Any:
        """The core's ``Engine``: the compiled model with its data."""

    @abstractmethod
    def slots(self) -> Slots: ...

    @abstractmethod
    def unidentified(self) -> Flags:
        """The rows that the likelihood does not identify."""

    @abstractmethod
    def estimator_warnings(self) -> list[str]:
        """Those of the fit's warnings that concern the maximum of the likelihood, not the data."""

    def table(self, values: Floats) -> Floats:
        """Rows × draws, from what the core reports for each draw."""
        return values

    def facts(self, params: Floats) -> list[Any]:
        """For each column, what `at` needs from the rows of data."""
        return [None] * params.shape[1]

    @abstractmethod
    def at(self, params: Floats, est: Floats, facts: Any) -> AnyFit:
        """The fit as if these were its estimates."""


class LikelihoodEngine(Engine[LikelihoodFit]):
    @property
    def runtime(self) -> options.Runtime:
        return self.fit.runtime

    def problem(self) -> Any:
        return self.fit._problem()

    def slots(self) -> Slots:
        fit, spec = self.fit, json.loads(self.fit.spec)
        refuse_constraints(spec["constraints"])
        slots, start = Slots.of(fit.core_params), 0
        slots.show(fit.parameters)
        for transform in spec["transforms"]:
            slots.link(list(range(start, start := start + _size(transform))), transform)
        for side in ("lower", "upper"):
            slots.bound(side, spec["constraints"].get(side, []))
        self._show_moved(slots, spec["defined"])
        slots.classify(fit.parameters, fit.est)
        if fit.core_covariance is not None:
            rows = [fit.parameters[number] for number in fit._free_rows()]
            slots.shifts = shifts.along_bounded(slots, rows, fit._covariance()[1])
        return slots

    def _show_moved(self, slots: Slots, programs: list[Any]) -> None:
        """An intercept whose parameter is its value at the covariates' means has a defined row."""
        rows = self.fit.parameters
        defined = [number for number, row in enumerate(rows) if row.free is None and row.value is None]
        for number, steps in zip(reversed(defined), reversed(programs), strict=False):
            unseen = [step["param"] for step in steps if "param" in step and step["param"] < len(slots.all)]
            unseen = [position for position in unseen if not slots.all[position].rows]
            if unseen and rows[number].op in ("~1", "|"):
                slot = slots.all[unseen[0]]
                slot.rows, slot.is_restated = [number], True
                slot.estimate = slot.centre + slot.scale * float(slots.estimate[unseen[0]])

    def unidentified(self) -> Flags:
        return self.fit.unidentified

    def estimator_warnings(self) -> list[str]:
        return self.fit._problems()

    def table(self, values: Floats) -> Floats:
        return table_values(self.fit.parameters, len(self.fit.core_params), values)

    def facts(self, params: Floats) -> list[Any]:
        if not self.fit._facts_vary():
            return [self.fit.facts] * params.shape[1]
        return _core.likelihood_facts(self.problem(), np.asfortranarray(params), self.runtime)

    def at(self, params: Floats, est: Floats, facts: Any) -> LikelihoodFit:
        return replace(self.fit, est=est, core_params=params, facts=facts)


def _size(transform: Any) -> int:
    name, form = variant(transform)
    if name == "covariance":
        return len(form["matrix"]) * (len(form["matrix"]) + 1) // 2
    return len(form["shift"]) if "shift" in form else int(form.get("size", 1))


def refuse_constraints(constraints: dict[str, Any]) -> None:
    if constraints.get("equal") or constraints.get("above"):
        raise ModelError(
            "estimator='bayes' cannot sample under a constraint between parameters. Give equal parameters "
            "one label, and bound a single one with lower(), upper() or its prior."
        )
