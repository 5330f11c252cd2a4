"""The parameters of a joint model: their rows in every class, and their places in the core."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from latentia.arrays import Floats
from latentia.data.cohort import Cohort
from latentia.models.joint.reading import varies
from latentia.parameters import Parameter
from latentia.specs.compiled import Compiled

LEAST_SHAPE = 0.02


@dataclass
class Table:
    cohort: Cohort
    has_shared: bool
    n_classes: int
    #: The parts that differ between the classes.
    varying: set[str]
    compiled: Compiled = field(default_factory=lambda: Compiled("joint"))

    def __post_init__(self) -> None:
        #: ``joint::Class``, and the rows of each.
        self.classes: list[dict[str, Any]] = [{} for _ in range(self.n_classes)]
        self._rows: list[list[Parameter]] = [[] for _ in range(self.n_classes)]
        self._add_membership()
        self._add_measures()
        self._add_hazard()
        sizes = [Parameter("class_size", ":=", latent_class=k + 1) for k in range(self.n_classes)]
        self.compiled.parameters = [row for rows in self._rows for row in rows] + sizes * (self.n_classes > 1)
        self.compiled.model = {"classes": self.classes, "log_scale": math.log(self.cohort.scale)}

    def positions(self, k: int) -> list[int]:
        """Those of a class's own model, in one order for all tables of a cohort."""
        runs = (run for name, run in self.classes[k].items() if name != "logits" and run is not None)
        return [position for run in runs for position in np.ravel(run).astype(int).tolist()]

    def _show(self, k: int, rows: list[Parameter], places: Any) -> None:
        label = k + 1 if self.n_classes > 1 else None
        self._rows[k] += [
            replace(row, free=int(place), latent_class=label) for row, place in zip(rows, places, strict=True)
        ]

    def _add_linear(
        self, rows: list[Parameter], matrix: Floats, shift: Floats, is_own: Any, shown: Any = None
    ) -> Any:
        """Classes × rows: the positions. A shared row may not depend on one that differs between classes."""
        places = np.tile(np.arange(len(rows)), (self.n_classes, 1))
        count = int(np.sum(is_own))
        places[1:, is_own] = len(rows) + np.arange((self.n_classes - 1) * count).reshape(
            self.n_classes - 1, count
        )
        size = places.max() + 1
        whole, shifts = np.zeros((size, size)), np.zeros(size)
        for own in places:
            whole[np.ix_(own, own)], shifts[own] = matrix, shift
        places += self.compiled.add_linear([Parameter("", "") for _ in range(size)], whole, shifts)[0]
        shown = range(len(rows)) if shown is None else shown
        for k, own in enumerate(places):
            self._show(k, [rows[j] for j in shown], own[list(shown)])
        return places

    def _add_membership(self) -> None:
        terms = self.cohort.membership
        rows = [Parameter("class", "~1"), *(Parameter("class", "~", name) for name in terms.predictors.names)]
        for k, own in enumerate(self.classes):
            copies = [replace(row) for row in rows]
            own["logits"] = (
                list(self.compiled.add_linear(copies, terms.basis.to_original()[1:, 1:])) if k else []
            )
            self._show(k, rows * bool(k), own["logits"])

    def _add_measures(self) -> None:
        cohort, fixed, label = self.cohort, self.cohort.fixed, self.cohort.outcome.response.label
        rows = [Parameter(label, "~1")] * fixed.has_ones + [
            Parameter(label, "~", name) for name in fixed.predictors.names
        ]
        matrix, shift = cohort.scale * fixed.basis.to_original()[1:, 1:], cohort.centre * np.eye(len(rows))[0]
        is_own = varies(cohort, self.varying)[fixed.order]
        places = self._add_linear(
            [rows[j] for j in fixed.order], matrix, shift[fixed.order], is_own, np.argsort(fixed.order)
        )
        names = cohort.effect_names
        pairs = [Parameter(first, "~~", second) for j, first in enumerate(names) for second in names[j:]]
        for k, own in enumerate(self.classes):
            own |= {"coefficients": places[k].tolist()} | {
                name: self.classes[0].get(name) for name in ("root", "log_sd")
            }
            if not k or "random" in self.varying:
                own["root"] = list(
                    self.compiled.add(
                        [replace(row) for row in pairs],
                        {"covariance": {"matrix": cohort.effect_units.tolist()}},
                    )
                )
                for position in (
                    position for position, row in zip(own["root"], pairs, strict=True) if row.lhs == row.rhs
                ):
                    self.compiled.bound(position, lower=0.0)
            if not k or "residuals" in self.varying:
                own["log_sd"] = self.compiled.add_positive(
                    Parameter(label, "~~", label), cohort.scale**2, 2.0
                )
            self._show(k, [*pairs, Parameter(label, "~~", label)], [*own["root"], own["log_sd"]])

    def _add_hazard(self) -> None:
        """The core centres the covariates and the trajectory and scales time, which moves the baseline."""
        cohort, timeline, label = self.cohort, self.cohort.timeline, self.cohort.outcome.response.label
        is_piecewise, n_columns = timeline.baseline == "piecewise", timeline.n_columns
        parts = {
            "baseline": [Parameter(f"log_hazard{j + 1}", ":=") for j in range(n_columns)]
            if is_piecewise
            else [Parameter("event", "~1"), *(Parameter(f"spline{j}", ":=") for j in range(1, n_columns))],
            "shape": [Parameter("shape", ":=")] * (timeline.baseline == "weibull"),
            "effects": [Parameter("event", "~", name) for name in cohort.covariates.names],
            "trends": [Parameter("event", "~", f"{trend}({label})") for trend in cohort.trends],
            "shared": [Parameter("event", "~", name) for name in cohort.effect_names] * self.has_shared,
        }
        kinds = np.array([name for name, rows in parts.items() for _ in rows])
        levels, matrix = np.arange(n_columns if is_piecewise else 1), np.eye(len(kinds))
        at = {name: np.flatnonzero(kinds == name) for name in parts}
        matrix[np.ix_(levels, at["shape"])] = -math.log(timeline.unit)
        original = cohort.covariates.basis.to_original()
        matrix[np.ix_(levels, at["effects"])], matrix[np.ix_(at["effects"], at["effects"])] = (
            original[0, 1:],
            original[1:, 1:],
        )
        for position, trend in zip(at["trends"], cohort.trends, strict=True):
            matrix[position, position] = (1 if trend == "value" else timeline.unit) / cohort.scale
            matrix[levels, position] = -cohort.centre / cohort.scale * (trend == "value")
        if self.has_shared:
            matrix[np.ix_(at["shared"], at["shared"])] = np.linalg.inv(cohort.effect_units).T
        shift = np.zeros(len(kinds))
        shift[levels] = -math.log(timeline.unit) * (timeline.baseline != "weibull")
        words = {"baseline": "shape", "shape": "shape", "effects": "event"}
        is_own = np.array([words.get(kind, "association") in self.varying for kind in kinds])
        is_own[levels] = "baseline" in self.varying
        places = self._add_linear([row for rows in parts.values() for row in rows], matrix, shift, is_own)
        for own, positions in zip(self.classes, places, strict=True):
            own |= {name: positions[at[name]].tolist() for name in parts}
            own["shape"] = next(iter(own["shape"]), None)
        for position in np.unique(places[:, at["shape"]]).tolist():
            self.compiled.bound(position, lower=LEAST_SHAPE)

    def first_start(self, arrays: dict[str, Any], entries: Floats, ends: Floats) -> list[float]:
        """For one class: least squares, and a hazard without covariates. Times are in the core's unit.

        After a late entry, a constant hazard leaves almost nobody to enter, so a Weibull shape is fitted.
        """
        own, start, size = self.classes[0], np.zeros(self.compiled.n_free), len(self.cohort.random.names)
        start[own["coefficients"]] = np.einsum("ij,i->j", arrays["fixed"], arrays["outcome"]) / len(
            arrays["outcome"]
        )
        start[own["root"]] = np.diag([0.7, *[0.25] * (size - 1)])[np.triu_indices(size)]
        start[own["log_sd"]] = math.log(0.5)
        events = arrays["events"] > 0
        shapes = 1.3 ** np.arange(16 if own["shape"] is not None and entries.any() else 1)
        rates = np.array([events.sum() / (ends**shape - entries**shape).sum() for shape in shapes])
        best = np.argmax(np.log(rates * shapes) + shapes * np.log(ends[events]).mean())
        start[own["baseline"][: None if self.cohort.timeline.baseline == "piecewise" else 1]] = math.log(
            rates[best]
        )
        start[[] if own["shape"] is None else own["shape"]] = shapes[best]
        return start.tolist()
