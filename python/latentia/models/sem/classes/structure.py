"""What every mixture in lavaan syntax shows of its parameter table."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia.arrays import Flags, Floats
from latentia.models.sem.classes.table import across_classes, differs
from latentia.options import Runtime
from latentia.parameters import Parameter
from latentia.results.document import Notes, estimate_cells, number
from latentia.results.document import Table as Shown
from latentia.results.mixture.measurement import Measurement
from latentia.results.mixture.text import class_table
from latentia.syntax.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latentia.results.mixture import MixtureFit

#: For calls of the core that have no rows.
BRIEF = Runtime(1)
SCOPES = ("std_lv", "std_all", "std_nox")

_TITLES = {
    "cfa": "factor mixture model",
    "sem": "structural equation mixture",
    "growth": "growth mixture model",
}
_SECTIONS = {
    "=~": ("Loadings", ["Factor", "Indicator"]),
    "~": ("Regressions", ["Outcome", "Predictor"]),
    "~1": ("Means and intercepts", [""]),
    "|": ("Thresholds", ["Item", ""]),
    "variance": ("Variances", [""]),
    "~~": ("Covariances", ["", "With"]),
}


@dataclass
class StructuredClasses(Measurement):
    """The rows are those of `table`: class after class, and then the defined parameters."""

    #: "cfa", "sem" or "growth".
    kind: str
    table: Table
    #: Whether the data are on the scale of `moments`.
    is_normal = False

    def __post_init__(self) -> None:
        self.title, self.roles = _TITLES[self.kind], self.table.blocks[0].roles
        self.n_classes, self.n_core = len(self.table.blocks), self.table.n_free
        self.n_free = self.n_core - len(self.table.formulas.equal)
        #: The variables whose means are plotted.
        self.outcomes: list[str] = []
        self._rows = across_classes(self.table)
        #: A class's rows × classes: the position of each in the table.
        self._positions = np.arange(len(self._rows) * self.n_classes).reshape(self.n_classes, -1).T

    @abstractmethod
    def moments(self, params: Floats) -> list[tuple[Floats, Floats, Floats]]:
        """For each class: the means of all variables, their covariances, and the means' derivatives.

        A variable with a family is represented by its linear predictor.
        """

    def plots(self, fit: "MixtureFit") -> dict[str, Callable[..., "Figure"]]:
        from latentia.plots.growth import plot_growth

        kinds = ["trajectories", "profiles"][:: 1 if self.kind == "growth" else -1]
        return {kind: partial(plot_growth, fit, self, kind == "trajectories") for kind in kinds}

    def parameters(self) -> list[Parameter]:
        return [replace(row) for row in self.table.parameters]

    def has_constraints(self) -> bool:
        return bool(self.table.formulas.equal or self.table.formulas.above)

    def roots(self) -> list[tuple[list[int], Floats]]:
        (model,) = self.spec().values()
        roots = model.get("predictors", model)["coordinates"]["roots"]
        return [(root["params"], np.diag(root["units"])) for root in roots]

    def positives(self) -> Flags:
        rows = self.table.parameters
        signed = {free for free, bound in self.table.formulas.lower.items() if bound < 0} | {None}
        return np.array([row.op == "~~" and row.lhs == row.rhs and row.free not in signed for row in rows])

    def profile_rows(self) -> tuple["pd.Index[Any]", Any]:
        """The parameters that differ between the classes; with one class, the free means."""
        chosen = [at for at, rows in enumerate(self._rows) if differs(rows)]
        chosen = chosen or [
            at for at, (row, *_) in enumerate(self._rows) if row.op == "~1" and row.free is not None
        ]
        names = [self._rows[at][0].spellings("")[0] for at in chosen]
        return pd.Index(names, name="parameter"), self._positions[chosen]

    def sections(self, columns: dict[str, Floats], classes: list[str]) -> list[Shown | Notes]:
        sections: list[Shown | Notes] = []
        for kind, (title, heads) in _SECTIONS.items():
            chosen = [at for at, rows in enumerate(self._rows) if _section(rows) == kind]
            names = [(self._rows[at][0].lhs, self._rows[at][0].rhs)[: len(heads)] for at in chosen]
            index = pd.Index(names, tupleize_cols=False)
            sections.append(class_table(title, heads, index, self._positions[chosen], columns, classes))
        defined = [
            [
                row.lhs,
                *estimate_cells(columns["est"][j], columns["se"][j]),
                number(columns["z"][j]),
                number(columns["pvalue"][j]),
            ]
            for j, row in enumerate(self.table.parameters)
            if row.op == ":="
        ]
        return [
            *sections,
            Shown("Defined parameters", defined, ["", "Estimate", "Std.Err", "z-value", "P(>|z|)"]),
        ]

    def _order_notes(self, is_exchangeable: bool) -> list[str]:
        return ["The model treats its classes differently, so they are not in order of size."] * (
            not is_exchangeable
        )

    def _in_order(self, order: list[int]) -> Table:
        """The table with the block of class ``order[k]`` in place k."""
        rows, places = self.table.parameters, self._positions[:, np.argsort(order)].T.ravel().tolist()
        moved = [
            replace(rows[j], latent_class=k + 1)
            for k, old in enumerate(order)
            for j in self._positions[:, old]
        ]
        defined = [
            [{"param": places[step["param"]]} if "param" in step else step for step in steps]
            for steps in self.table.formulas.defined
        ]
        formulas = replace(self.table.formulas, defined=defined)
        return replace(self.table, parameters=moved + rows[len(moved) :], formulas=formulas)


def _section(rows: tuple[Parameter, ...]) -> str:
    """Where the summary shows a row, if it does."""
    if rows[0].exogenous or all(row.value == 0 for row in rows):
        return ""
    return "variance" if rows[0].op == "~~" and rows[0].lhs == rows[0].rhs else rows[0].op
