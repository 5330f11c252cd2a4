"""The means, variances and covariances of each class."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.arrays import Flags, Floats
from latentia.data.fingerprint import associations
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import count_observed, read_numeric, screen_rows, usual_ranges
from latentia.data.responses import Responses
from latentia.data.rows import Rows
from latentia.errors import listing
from latentia.models.lpa.checks import check_variables
from latentia.parameters import Parameter
from latentia.results.document import Notes, Table
from latentia.results.mixture.measurement import Measurement
from latentia.results.mixture.text import MOST_LINES, class_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latentia.results.mixture import MixtureFit

STRUCTURES = [
    "EII",
    "VII",
    "EEI",
    "VEI",
    "EVI",
    "VVI",
    "EEE",
    "VEE",
    "EVE",
    "VVE",
    "EEV",
    "VEV",
    "EVV",
    "VVV",
    "E",
    "V",
]
#: Rescaling one variable changes the classes of these.
UNIT_DEPENDENT = ("EII", "VII", "EVE", "VVE", "EEV", "VEV")

_WORDS = {"E": "equal", "V": "variable"}


@dataclass
class Profiles(Measurement):
    """The rows are, class after class, the means, the variances, and any covariances."""

    items: list[str]
    covariance: str
    #: The core gets ``(value - centre) / scale``.
    centres: Floats
    scales: Floats
    n_classes: int

    def __post_init__(self) -> None:
        self.title, self.columns, size = "latent profile model", self.items, len(self.items)
        self._letters = self.covariance.ljust(3, "I")
        copies = [{"I": 0, "E": 1, "V": self.n_classes}[letter] for letter in self._letters]
        self.n_core = self.n_free = self.n_classes * size + int(
            np.dot(copies, [1, size - 1, size * (size - 1) // 2])
        )
        #: The two variables of each variance and covariance.
        self.pairs = np.hstack([np.diag_indices(size), np.triu_indices(size if copies[2] else 0, 1)])
        self._units = np.tile(np.append(self.scales, self.scales[self.pairs].prod(axis=0)), self.n_classes)[
            :, None
        ]
        #: Moments × classes: the position of each among the rows.
        self._positions = np.arange(len(self._units)).reshape(self.n_classes, -1).T

    def least_values(self) -> int:
        """For `latentia.load`: a fit has an estimate for each class, mean and covariance."""
        size = len(self.items)
        return self.n_classes * (size if self.covariance.ljust(3, "I")[2] == "I" else size * (size + 1) // 2)

    def standardize(self, values: Floats) -> Floats:
        """In place."""
        values -= self.centres
        values /= self.scales
        return values

    def spec(self) -> dict[str, Any]:
        return {"profiles": {"sharing": list(self._letters), "scales": self.scales.tolist()}}

    def parameters(self) -> list[Parameter]:
        """Rows that are equal share a position. Other constraints make ``vcov()`` singular."""
        size, items = len(self.items), self.items
        names = [(item, "~1", "") for item in items] + [(items[a], "~~", items[b]) for a, b in self.pairs.T]
        firsts = self._positions.copy()
        if self._letters[1] == "I":
            firsts[size:] = firsts[size]
        if "V" not in self._letters:
            firsts[size:] = firsts[size:, :1]
        free = np.unique(firsts.T.ravel(), return_inverse=True)[1].reshape(self.n_classes, -1).tolist()
        return [
            Parameter(lhs, op, rhs, free=position, latent_class=k + 1)
            for k in range(self.n_classes)
            for (lhs, op, rhs), position in zip(names, free[k], strict=True)
        ]

    def values(self, params: Floats) -> Floats:
        values: Floats = self._from_core(_core.profile_moments, params) * self._units
        values[self._positions[: len(self.items)]] += self.centres[:, None, None]
        return values

    def jacobian(self, params: Floats) -> Floats:
        return np.asarray(self._from_core(_core.profile_jacobian, params) * self._units)

    def positives(self) -> Flags:
        return np.tile(np.arange(len(self._positions)) // len(self.items) == 1, self.n_classes)

    def profile_rows(self) -> tuple["pd.Index[Any]", Any]:
        return pd.Index(self.items, name="item"), self._positions[: len(self.items)]

    def sections(self, columns: dict[str, Floats], classes: list[str]) -> list[Table | Notes]:
        (index, means), size = self.profile_rows(), len(self.items)
        pairs = pd.MultiIndex.from_arrays([index[side] for side in self.pairs[:, size:]])
        return [
            class_table("Means by class", ["Item"], index, means, columns, classes),
            class_table("Variances by class", ["Item"], index, means + size, columns, classes),
            class_table(
                "Covariances by class", ["Item", "With"], pairs, self._positions[2 * size :], columns, classes
            ),
        ]

    def methods(self) -> list[str]:
        return [
            f"The variables ({listing(self.items)}) were normal within classes.",
            "Any missing values were taken to be missing at random.",
            self.notes()[0],
        ]

    def notes(self) -> list[str]:
        parts = zip(self._letters, ["volume", "shape", "orientation"], strict=True)
        words = [f"{_WORDS[letter]} {part}" for letter, part in parts if letter != "I"]
        words += ["no covariances"] * (self._letters[2] == "I")
        described = ", ".join(words) if len(self.items) > 1 else f"{_WORDS[self.covariance]} variances"
        notes = [f"The covariance structure is {self.covariance}: {described}."]
        if self.covariance in UNIT_DEPENDENT:
            notes.append(
                "This structure depends on the units of the variables: rescaling one changes the classes."
            )
        if max(len(self.items), self.pairs.shape[1] - len(self.items)) > MOST_LINES:
            notes.append(f"Tables show their first {MOST_LINES} lines; estimates() has all.")
        return notes

    def check_group(self, responses: Responses, where: str) -> list[str]:
        return check_variables(responses.values, self.items, self._letters[2] != "I", where)

    def read(self, frame: Frame, rows: Rows, codes: MissingCodes) -> Responses:
        values = read_numeric(frame, self.items, codes)
        rows.keep(count_observed(values, range(len(self.items))) > 0)
        screen_rows(values := rows.select(values), self.items, usual_ranges(self.centres, self.scales), codes)
        return Responses.of(rows, values=self.standardize(values))

    def placeholders(self) -> dict[str, Any]:
        return dict(zip(self.items, self.centres, strict=True))

    def written(self, responses: Responses, given: pd.DataFrame) -> dict[str, Any]:
        return dict(zip(self.items, (self.centres + self.scales * responses.values).T, strict=True))

    def plots(self, fit: "MixtureFit") -> dict[str, Callable[..., "Figure"]]:
        from latentia.plots.means import plot_means

        return {"profiles": partial(plot_means, fit, self)}

    def continuous(self) -> list[str]:
        return list(self.items)

    def fingerprint(self, responses: Responses, weights: Floats | None) -> tuple[list[str], Floats]:
        order, weight = np.argsort(self.items), 1.0 if weights is None else weights
        sums = [np.nanmean(weight * responses.values[:, j] ** power) for j in order for power in (1, 2, 3)]
        links = associations(dict(zip(self.items, responses.values.T, strict=True)), weights)
        return sorted(self.items), np.concatenate([self.centres[order], self.scales[order], sums, links])

    def _from_core(self, function: Callable[..., Floats], params: Floats) -> Floats:
        return function(
            json.dumps(self.spec()["profiles"]), self.n_classes, np.asfortranarray(params), options.Runtime(1)
        )
