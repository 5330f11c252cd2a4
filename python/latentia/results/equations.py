"""What the fits of a few linear indices share, in selection, spatial and joint models."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Flags, Floats
from latentia.data.equation import Equation
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.outcome import Outcome
from latentia.data.rows import Rows
from latentia.data.snapshot import Snapshot
from latentia.errors import ModelError, quoted
from latentia.results.likelihood import LikelihoodFit
from latentia.simulation.draw import Draw


@dataclass(kw_only=True, repr=False, eq=False)
class EquationsFit(LikelihoodFit):
    """A fit of a few linear indices to independent rows."""

    snapshot: Snapshot
    #: Counts for the summary, by their labels.
    counts: dict[str, int] = field(default_factory=dict)

    def _row(self, name: str) -> int:
        """The position of a named value, such as "rho"."""
        return next(j for j, row in enumerate(self.parameters) if (row.lhs, row.op) == (name, ":="))

    def _count(self, flags: Flags) -> int:
        return int(np.sum(flags if self.design.frequency is None else flags * self.design.frequency))

    def _facts(self) -> list[list[str]]:
        return super()._facts() + [[label, str(count)] for label, count in self.counts.items() if count]

    def _open(self, data: Any) -> tuple[Frame, Rows, MissingCodes]:
        """New rows, to be read as the fitted ones were."""
        frame, na_values = data if isinstance(data, Frame) else Frame(data), self.snapshot.na_values
        if isinstance(na_values, dict):
            na_values = {name: codes for name, codes in na_values.items() if name in frame}
        return frame, Rows(frame.index), MissingCodes(na_values, frame)

    def _given(self, draw: Draw, names: list[str]) -> pd.DataFrame:
        """The columns that a simulation keeps."""
        if draw.data is not None or self.snapshot.frame is None:
            return draw.given(names, None)
        return draw.given(names, self.snapshot.frame, self.rows.used, None, self.design.weights(), self.n_obs)

    def _with_covariance(self, arrays: dict[str, Any], se: object) -> dict[str, Any]:
        if not options.flag("se", se):
            return arrays
        if self.core_covariance is None or self.deficiency:
            raise ModelError("se=True needs an identified fit with standard errors.")
        return arrays | {"covariance": self.core_covariance}

    def _separation(self, equation: Equation, start: int, columns: Floats, is_certain: Flags) -> list[str]:
        """Warns of the coefficients, from row `start` on, that only perfectly predicted rows bear on."""
        if not is_certain.any() or not (loose := equation.undetermined(columns[~is_certain])).any():
            return []
        flags = np.zeros(len(self.est), dtype=bool)
        flags[start : start + len(loose)] = loose
        self._unbounded(flags)
        return [
            f"separation: {quoted(self.parameters[start].lhs)} is predicted perfectly in "
            f"{is_certain.sum():,} rows, so {self._named(flags)} have no finite estimate and no standard "
            "error. Leave out or merge the terms that do this."
        ]

    def _unbounded(self, flags: Flags) -> None:
        """These rows are on their way to infinity, which is why the data may seem not to identify them."""
        self.se[flags] = np.nan
        if not (self.unidentified & ~flags).any():
            self.warnings[:] = [text for text in self.warnings if "is not identified" not in text]

    def _moments(self, outcomes: Floats) -> Floats:
        """For the fingerprint."""
        weights, is_seen = self.design.weights(), ~np.isnan(outcomes)
        values = np.where(is_seen, outcomes, 0.0)
        columns = np.hstack([is_seen, values, values * values[:, -1:]])
        return np.asarray(np.average(columns, axis=0, weights=weights))


def modelled_levels(*outcomes: Outcome) -> list[str]:
    """For a summary."""
    return [
        f"The modelled level of {each.columns[0]} is {each.success!r}." for each in outcomes if each.levels
    ]
