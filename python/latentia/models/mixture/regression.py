"""The coefficients, the dispersion and the random effects of each class."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import _core
from latentia.arrays import Flags, Floats, product
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.predictors import Basis
from latentia.data.responses import Responses
from latentia.data.rows import Rows
from latentia.errors import DataError
from latentia.families import CONTINUOUS, DISPERSED, NORMAL
from latentia.models.mixture import text
from latentia.models.mixture.reading import Reading
from latentia.options import Runtime
from latentia.parameters import Parameter
from latentia.results.document import Notes, Table
from latentia.results.mixture.measurement import Measurement, Scores
from latentia.results.modelled import Outcome, atoms
from latentia.simulation.outcome import placeholders, read_back

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latentia.results.mixture import MixtureFit

#: A negative binomial class whose variance exceeds the mean by this share is a Poisson class.
LEAST_EXCESS = 1e-9


@dataclass
class Regression(Measurement):
    """A class has a row for each of its coordinates in the core, whose runs are `runs`.

    In the core the first threshold is 0 and every class has an intercept. In the rows, the first
    class's intercept is 0, or every class's if the thresholds vary.
    """

    reading: Reading
    n_classes: int
    #: Each class's coordinates at which its quadrature is settled; none during the search.
    settled_at: list[list[float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        reading, plan = self.reading, self.reading.plan
        self.family, self.label, self.size = (
            plan.request.family,
            reading.outcome.response.label,
            len(reading.names),
        )
        self.title = "mixture regression" if plan.subject is None else "latent class growth model"
        self.title = "growth mixture model" if reading.random else self.title
        self.columns, self.subject = reading.outcome.columns + reading.columns, plan.subject
        self.levels = reading.outcome.levels if reading.outcome.is_categorical else []
        self.dispersion_varies, self._unsorted = "residuals" in plan.varying, np.argsort(reading.order)
        #: The outcome's name in each predictor of the mean.
        self.sides = (
            [f"{self.label}.{x}" for x in self.levels[1:]] if self.family == "nominal" else [self.label]
        )
        self._place()
        self.n_core = self.n_free = int(self.places.max(initial=-1)) + 1
        is_bounded = self.family == "negative_binomial"
        self._least = math.log(LEAST_EXCESS / max(reading.mean, 1)) if is_bounded else None
        #: Classes × coordinates: the position of each among the rows.
        self._positions = np.arange(self.places.size).reshape(self.places.shape)
        self._dispersions = self._positions[:, self.runs["residuals"]].ravel()
        self._power = 2 if self.family in NORMAL else 1
        self._linear = self._linear_part()

    def _place(self) -> None:
        """Sets `runs`, `varies`, and `places`: classes × coordinates, with the core's parameter or -1."""
        reading, varying = self.reading, self.reading.plan.varying
        sizes = {
            "mean": self.size * len(self.sides),
            "thresholds": len(self.levels) - 1 if self.family == "ordinal" else 0,
            "residuals": int(self.family in DISPERSED),
            "zeros": len(reading.zero.names) if reading.zero else 0,
            "random": len(reading.random.entries[0]) if reading.random else 0,
        }
        ends = np.cumsum(list(sizes.values())).tolist()
        self.runs = {
            part: slice(end - size, end) for (part, size), end in zip(sizes.items(), ends, strict=True)
        }
        varies = np.repeat([part in varying for part in sizes], list(sizes.values()))
        varies[self.runs["mean"]] = np.tile(reading.varies[reading.order], len(self.sides))
        counts = np.where(varies, self.n_classes, 1)
        counts[self.runs["thresholds"]][:1] = 0
        places = np.cumsum(counts) - counts + np.arange(self.n_classes)[:, None] * varies
        self.places = np.where(counts > 0, places, -1)
        #: For each of a class's rows, its coordinate, and whether it differs between the classes.
        self._coordinates = np.arange(len(varies))
        self._coordinates[self.runs["mean"]] = np.add.outer(
            self.size * np.arange(len(self.sides)), self._unsorted
        ).ravel()
        self.varies = varies[self._coordinates]

    def _linear_part(self) -> Floats:
        """Rows × the core's parameters. Dispersions and random effects pass through unchanged."""
        reading, runs, block = self.reading, self.runs, np.eye(self.places.shape[1])
        mean = reading.scale * reading.basis.to_original()[1:, 1:][self._unsorted]
        block[runs["mean"], runs["mean"]] = np.kron(np.eye(len(self.sides)), mean)
        if reading.zero:
            block[runs["zeros"], runs["zeros"]] = reading.zero.coefficients()[1]
        linear = np.zeros((*self.places.shape, self.n_core))
        for own, places in zip(linear, self.places, strict=True):
            own[:, places[places >= 0]] = block[:, places >= 0]
        if self.family == "ordinal":
            origins = linear[: None if "thresholds" in reading.plan.varying else 1, :1].copy()
            linear[:, :1] -= origins
            linear[:, runs["thresholds"]] -= origins
        return linear.reshape(self.places.size, self.n_core)

    def model(self) -> dict[str, Any]:
        """The core's ``marginal::regression::Regression``."""
        reading, request = self.reading, self.reading.plan.request
        left, right = (None if x is None else (x - reading.centre) / reading.scale for x in reading.limits)
        zeros = "hurdle" if reading.zero and reading.zero.unit < 0 else request.zeros
        return {
            "response": {
                "family": self.family,
                "link": request.link,
                "zeros": zeros,
                "left": left,
                "right": right,
            },
            "n_levels": len(self.levels),
            "n_mean": self.size,
            "n_zero": len(reading.zero.names) if reading.zero else 0,
            "n_random": len(reading.random.names) if reading.random else 0,
            "places": [
                [{"fixed": 0.0} if j < 0 else {"free": j} for j in own] for own in self.places.tolist()
            ],
            "least_log_dispersion": self._least,
            "scale": reading.scale,
        }

    def spec(self) -> dict[str, Any]:
        model, plan = self.model(), self.reading.plan
        if not plan.is_integrated:
            return {"regression" if plan.random is None else "normal_effects": model}
        count = model["n_random"]
        within = {
            "regression": {name: model[name] for name in ("response", "n_levels", "scale")} | {"power": None},
            "effects": {
                "factors": [0] * count,
                "arguments": [0] * count,
                "blocks": [count],
                "basis": np.eye(count).tolist(),
            },
            "engine": {"general": {"n_quad": plan.n_quad}},
        }
        return {"integrated": {"regression": model, "within": within, "settled": self.settled_at}}

    def own(self, params: Floats) -> Floats:
        """Classes × coordinates."""
        return np.append(params, 0.0)[self.places]

    def settled(self, params: Floats) -> "Regression | None":
        is_due = self.reading.plan.is_integrated and not self.settled_at
        return replace(self, settled_at=self.own(params).tolist()) if is_due else None

    def reordered(self, order: list[int]) -> "Regression":
        return replace(self, settled_at=[self.settled_at[k] for k in order]) if self.settled_at else self

    def identity(self) -> Any:
        return replace(self, settled_at=[]).spec()

    def row_names(self) -> list[tuple[str, str, str]]:
        """Those of one class."""
        reading, label = self.reading, self.label
        terms = [("~1", "")] * reading.predictors.formula.intercept + [
            ("~", x) for x in reading.predictors.names
        ]
        names = [(side, *term) for side in self.sides for term in terms]
        names += [(label, "|", f"t{k}") for k in range(1, len(self.levels)) if self.family == "ordinal"]
        if self.family in DISPERSED:
            names.append((label, "~~", label) if self.family in NORMAL else (f"{label}.dispersion", "~1", ""))
        if reading.zero:
            names += [(row.lhs, row.op, row.rhs) for row in reading.zero.coefficients()[0]]
        if reading.random:
            labels = reading.random.labels
            names += [(labels[a], "~~", labels[b]) for a, b in zip(*reading.random.entries, strict=True)]
        return names

    def parameters(self) -> list[Parameter]:
        places, names = self.places[:, self._coordinates], self.row_names()
        if self.family == "ordinal":
            origins = slice(None if "thresholds" in self.reading.plan.varying else 1)
            places[:, self.runs["thresholds"].start] = places[origins, 0]
            places[np.isin(places[:, 0], places[origins, 0]), 0] = -1
        return [
            Parameter(
                *name, free=free if free >= 0 else None, value=0.0 if free < 0 else None, latent_class=k + 1
            )
            for k, own in enumerate(places.tolist())
            for name, free in zip(names, own, strict=True)
        ]

    def values(self, params: Floats) -> Floats:
        values, random = product(self._linear, params), self.reading.random
        values[self._positions[:, :1]] += self.reading.centre
        logs = values[self._dispersions]
        is_held = logs < (-np.inf if self._least is None else self._least + 3)
        values[self._dispersions] = np.where(is_held, 0.0, self.reading.scale**2 * np.exp(self._power * logs))
        if random:
            for rows in self._positions[:, self.runs["random"]]:
                values[rows] = random.values(values[rows])
        return values

    def jacobian(self, params: Floats) -> Floats:
        jacobian, random, run = self._linear.copy(), self.reading.random, self.runs["random"]
        jacobian[self._dispersions] *= self._power * self.values(params[:, None])[self._dispersions]
        for rows, places in zip(self._positions[:, run], self.places[:, run], strict=True):
            if random:
                jacobian[np.ix_(rows, places)] = random.jacobian(params[places])
        return jacobian

    def roots(self) -> list[tuple[list[int], Floats]]:
        if (random := self.reading.random) is None:
            return []
        copies = np.unique(self.places[:, self.runs["random"]], axis=0).tolist()
        return [(params, random.coefficients()[1]) for params in copies]

    def held(self, values: Floats) -> Flags:
        held, random = np.zeros(self.places.shape, dtype=bool), self.reading.random
        held.flat[self._dispersions] = values[self._dispersions] == 0
        for flags, own in zip(held, np.split(values, self.n_classes), strict=True):
            if random:
                flags[self.runs["random"]] = random.held(own[self.runs["random"]])
        return held.ravel()

    def positives(self) -> Flags:
        flags = np.array([op == "~~" and lhs == rhs for lhs, op, rhs in self.row_names()], dtype=bool)
        flags[self.runs["residuals"]] = True
        return np.tile(flags, self.n_classes)

    def profile_rows(self) -> tuple["pd.Index[Any]", Any]:
        """The coefficients of the mean, and of any zeros."""
        shown = np.r_[self.runs["mean"], self.runs["zeros"]]
        return pd.Index(text.row_labels(self), name="term")[shown], self._positions.T[shown]

    def scores(self, params: Floats, responses: Responses, runtime: Runtime) -> Scores:
        """The core is given the terms as the user wrote them, since it returns no covariances."""
        if (random := self.reading.random) is None:
            return super().scores(params, responses, runtime)
        if not len(responses.values):
            nothing = np.empty((self.n_classes, 0, len(random.names)))
            return Scores(random.labels, nothing, nothing)
        values, run, parts = responses.values.copy(order="F"), self.runs["random"], []
        values[:, -len(random.names) :] = random.basis.original(values[:, -len(random.names) :])
        for own in self.own(params):
            upper = np.array(np.linalg.qr(random.root(own[run, None])[..., 0].T, mode="r"))
            own[run] = upper[random.entries] / random.scale
            parts.append(
                _core.mixture_effects(
                    json.dumps(self.spec()), replace(responses, values=values), own, runtime
                )
            )
        means, variances = np.array(parts).swapaxes(0, 1)
        return Scores(random.labels, random.scale * means, random.scale * np.sqrt(variances.clip(0)))

    def sections(self, columns: dict[str, Floats], classes: list[str]) -> list[Table | Notes]:
        return [text.table(self, columns, classes)]

    def notes(self) -> list[str]:
        return text.notes(self)

    def methods(self) -> list[str]:
        return text.methods(self)

    def check_group(self, responses: Responses, where: str) -> list[str]:
        terms = np.asfortranarray(self.reading.basis.original(responses.values[:, self.reading.terms]))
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
        for limit in (limit for limit in self.reading.limits if limit is not None):
            values[responses.values[:, 0] == (limit - self.reading.centre) / self.reading.scale] = limit
        return read_back(self.reading.outcome, values, responses.values[:, 1], given)

    def plots(self, fit: "MixtureFit") -> dict[str, Callable[..., "Figure"]]:
        from latentia.plots.trajectories import plot_trajectories

        return {"trajectories": partial(plot_trajectories, fit, self)}

    def modelled(self, responses: Responses) -> dict[str, Outcome]:
        values = responses.values[:, 0] * self.reading.scale + self.reading.centre
        return {self.label: Outcome(values, atoms(self.reading.plan.request, self.reading.limits))}

    def continuous(self) -> list[str]:
        return [self.label] if self.family in CONTINUOUS else []

    def fingerprint(self, responses: Responses, weights: Floats | None) -> tuple[list[str], Floats]:
        values = responses.values[:, 0] * self.reading.scale + self.reading.centre
        weight, spread = None if weights is None else responses.per_row(weights), values.std()
        moments = [
            np.average(((values - values.mean()) / (spread or 1)) ** power, weights=weight)
            for power in (1, 2, 3)
        ]
        return [self.label], np.array([values.mean(), spread, *moments], dtype=np.float64)
