"""The coefficients and the dispersion of each class."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia.arrays import Flags, Floats, product
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.predictors import Basis
from latentia.data.responses import Responses
from latentia.data.rows import Rows
from latentia.errors import DataError, listing, quoted
from latentia.models.mixture.reading import LEADING, Reading
from latentia.parameters import Parameter
from latentia.results.document import Notes, Table, estimate_cells, number
from latentia.results.mixture.measurement import Measurement
from latentia.simulation.outcome import placeholders, written

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latentia.results.mixture import MixtureFit

#: A negative binomial class whose variance exceeds the mean by this share is a Poisson class.
LEAST_EXCESS = 1e-9

_LINKS = {"gaussian": "identity", "binomial": "logit", "poisson": "log", "negative_binomial": "log"}


@dataclass
class Regression(Measurement):
    """The rows are, class after class, all coefficients and then any variance or dispersion."""

    reading: Reading
    dispersion_varies: bool
    n_classes: int

    def __post_init__(self) -> None:
        reading, classes = self.reading, np.arange(self.n_classes)[:, None]
        self.family, self.label, self.size = (
            reading.outcome.family,
            reading.outcome.response.label,
            len(reading.names),
        )
        self.title = "mixture regression" if reading.subject is None else "latent class growth model"
        self.columns = reading.outcome.columns + reading.predictors.columns
        self.subject = reading.subject
        self.has_dispersion = self.family in ("gaussian", "negative_binomial")
        self.n_coefficients = (self.n_classes - 1) * reading.n_varying + self.size
        own = np.arange(self.size)
        coefficients = own + reading.n_varying * np.where(
            own < reading.n_varying, classes, self.n_classes - 1
        )
        dispersions = self.n_coefficients + classes * self.dispersion_varies
        #: Classes × the core's parameters of each: whitened coefficients, then any log dispersion.
        self.places = np.hstack([coefficients, dispersions][: 1 + self.has_dispersion])
        self.n_core = self.n_free = int(self.places.max(initial=-1)) + 1
        self._least = (
            math.log(LEAST_EXCESS / max(reading.mean, 1)) if self.family == "negative_binomial" else None
        )
        self._unsorted = np.argsort(reading.order)
        self._is_dispersion = np.tile(np.arange(self.places.shape[1]) == self.size, self.n_classes)
        #: The linear part of `values`.
        self._linear = np.zeros((*self.places.shape, self.n_core))
        block = np.eye(self.places.shape[1])
        block[: self.size, : self.size] = reading.scale * reading.basis.to_original()[1:, 1:][self._unsorted]
        for linear, places in zip(self._linear, self.places, strict=True):
            linear[:, places] = block
        self._linear = self._linear.reshape(self.places.size, self.n_core)

    def spec(self) -> dict[str, Any]:
        fields = {
            "n_varying": self.reading.n_varying,
            "n_common": self.size - self.reading.n_varying,
            "dispersion_varies": self.dispersion_varies,
            "least_log_dispersion": self._least,
            "scale": self.reading.scale,
        }
        return {f"{self.family}_regression": fields}

    def parameters(self) -> list[Parameter]:
        label, predictors = self.label, self.reading.predictors
        names = [(label, "~1", "")] * predictors.formula.intercept + [
            (label, "~", name) for name in predictors.names
        ]
        last = (label, "~~", label) if self.family == "gaussian" else (f"{label}.dispersion", "~1", "")
        return [
            Parameter(*name, free=int(free), latent_class=k + 1)
            for k, places in enumerate(self.places)
            for name, free in zip(
                [*names, last], [*places[self._unsorted], *places[self.size :]], strict=False
            )
        ]

    def values(self, params: Floats) -> Floats:
        values = product(self._linear, params)
        values[:: max(self.places.shape[1], 1)] += self.reading.centre
        logs = values[self._is_dispersion]
        is_held = logs < (-np.inf if self._least is None else self._least + 3)
        values[self._is_dispersion] = np.where(is_held, 0.0, self.reading.scale**2 * np.exp(logs))
        return values

    def jacobian(self, params: Floats) -> Floats:
        return self._linear * np.where(self._is_dispersion[:, None], self.values(params[:, None]), 1.0)

    def held(self, values: Floats) -> Flags:
        return np.asarray(self._is_dispersion & (values == 0))

    def positives(self) -> Flags:
        return self._is_dispersion

    def profile_rows(self) -> tuple["pd.Index[Any]", Any]:
        positions = np.arange(self.places.size).reshape(self.places.shape).T
        return pd.Index(self.reading.names, name="term"), positions[: self.size]

    def sections(self, columns: dict[str, Floats], classes: list[str]) -> list[Table | Notes]:
        last = ["Residual variance" if self.family == "gaussian" else "Dispersion"] * self.has_dispersion
        names, varies = self.reading.names + last, [*self.reading.varies, self.dispersion_varies]
        lines = []
        for k, heading, wanted in [
            *((k, name, True) for k, name in enumerate(classes)),
            (0, "All classes", False),
        ]:
            chosen = [(name, k * len(names) + j) for j, name in enumerate(names) if varies[j] == wanted]
            lines += [[heading]] if chosen else []
            for name, row in chosen:
                test = [number(columns["z"][row]), number(columns["pvalue"][row])]
                lines.append([name, *estimate_cells(columns["est"][row], columns["se"][row]), *test])
        return [
            Table(f"Regression of {self.label}", lines, ["", "Estimate", "Std.Err", "z-value", "P(>|z|)"])
        ]

    def notes(self) -> list[str]:
        notes = [f"The family is {self.family.replace('_', ' ')}, with the {_LINKS[self.family]} link."]
        if self.reading.outcome.levels:
            notes.append(
                f"The model gives the probability that {self.label} is {self.reading.outcome.success!r}."
            )
        if self.family == "negative_binomial":
            notes.append("The variance is mean + dispersion × mean², so a dispersion of 0 is the Poisson.")
        if self.reading.subject is not None:
            notes.append("Class sizes, entropy and BIC count subjects, not rows.")
        return notes + self.reading.predictors.notes()

    def check_group(self, responses: Responses, where: str) -> list[str]:
        terms = np.asfortranarray(self.reading.basis.original(responses.values[:, LEADING:]))
        try:
            Basis.whiten(terms, [self.reading.names[j] for j in self.reading.order], centre=False)
        except DataError as error:
            raise DataError(f"every group has its own regression, but{where}, {error}") from None
        return []

    def read(self, frame: Frame, rows: Rows, codes: MissingCodes) -> Responses:
        return self.reading.read(frame, rows, codes)

    def placeholders(self) -> dict[str, Any]:
        return placeholders(self.reading.outcome)

    def written(self, responses: Responses, given: pd.DataFrame) -> dict[str, Any]:
        values = responses.values[:, 0] * self.reading.scale + self.reading.centre
        return written(self.reading.outcome, values, responses.values[:, 1], given)

    def plots(self, fit: "MixtureFit") -> dict[str, Callable[..., "Figure"]]:
        from latentia.plots.trajectories import plot_trajectories

        return {"trajectories": partial(plot_trajectories, fit, self)}

    def methods(self) -> list[str]:
        names, varies = self.reading.names, self.reading.varies
        found = [f"The outcome was {quoted(self.label)}."]
        for flags, words in ((varies, "varied by class"), (~varies, "were common to the classes")):
            if flags.any():
                found.append(f"The coefficients of {listing(compress(names, flags))} {words}.")
        if self.has_dispersion:
            spread = "residual variance" if self.family == "gaussian" else "dispersion"
            found.append(f"The {spread} {'varied by class' if self.dispersion_varies else 'was common'}.")
        return found + self.notes()

    def continuous(self) -> list[str]:
        return [self.label] if self.family == "gaussian" else []

    def fingerprint(self, responses: Responses, weights: Floats | None) -> tuple[list[str], Floats]:
        values = responses.values[:, 0] * self.reading.scale + self.reading.centre
        weight, spread = None if weights is None else responses.per_row(weights), values.std()
        moments = [
            np.average(((values - values.mean()) / (spread or 1)) ** power, weights=weight)
            for power in (1, 2, 3)
        ]
        return [self.label], np.array([values.mean(), spread, *moments], dtype=np.float64)
