"""From a request and a frame to the arrays and the parameters of ``regression::Regression``.

A model with further parameters, such as random effects, calls `usable`, drops and sorts rows as it
needs, calls `Reading.learn`, and adds its own parameters after those of ``table.compiled``.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from latentia.arrays import Flags, Floats
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import read_numeric
from latentia.data.outcome import Outcome
from latentia.data.predictors import Predictors, evaluate
from latentia.data.rows import Rows
from latentia.data.source import Source
from latentia.errors import DataError, quoted
from latentia.families import CONTINUOUS
from latentia.specs.regression.checks import check_outcome, check_residuals, check_terms
from latentia.specs.regression.parts import Part
from latentia.specs.regression.request import Request
from latentia.specs.regression.weights import drop_unweighted, read_weights


def usable(request: Request, source: Source) -> tuple[Outcome, dict[str, Predictors]]:
    """Drop the rows that lack the outcome or a covariate, or have no weight."""
    frame, rows, codes = source.frame, source.rows, source.codes
    check_terms(request)
    has_zeros = request.zeros != "plain" or request.limits[0] is not None
    outcome = Outcome(request.response, request.family, has_zeros=has_zeros)
    rows.drop(outcome.missing(frame, codes), "no outcome")
    predictors = {name: Predictors.of(formula, frame, codes) for name, formula in request.formulas.items()}
    for own in predictors.values():
        rows.drop(own.missing(frame, codes), "a missing covariate")
    drop_unweighted(request.weights, source)
    if len(request.response.parts) > 1:
        successes, failures = (evaluate(part, frame, rows, codes) for part in request.response.parts)
        source.drop((successes == 0) & (failures == 0), "no trials")
    if request.weights is not None and request.family == "binomial" and _holds_shares(outcome, source):
        outcome = Outcome(request.response, request.family, trials=request.weights)
    return outcome, predictors


def _holds_shares(outcome: Outcome, source: Source) -> bool:
    parts = outcome.response.parts
    if len(parts) > 1 or outcome.response.level is not None:
        return False
    if parts[0].node.is_name and source.frame.column(outcome.columns[0]).dtype.kind != "f":
        return False
    values = evaluate(parts[0], source.frame, source.rows, source.codes)
    return bool(((values > 0) & (values < 1)).any())


@dataclass
class Reading:
    """How the fitted rows were read, so that new rows can be read alike. It holds no rows."""

    request: Request
    outcome: Outcome
    #: "mean", then "dispersion" and "zero" if the model has them.
    parts: dict[str, Part]
    codes: MissingCodes
    #: The censoring limits, in the user's units.
    limits: list[float | None] = field(default_factory=lambda: [None, None])
    #: The core gets ``(outcome - centre) / scale``. Only a Gaussian outcome with an identity link is changed.
    centre: float = 0.0
    scale: float = 1.0
    #: The mean outcome per trial.
    mean: float = 0.0
    #: The mean and the SD of each numeric column of the terms.
    moments: dict[str, tuple[float, float]] = field(default_factory=dict)

    @classmethod
    def learn(
        cls, request: Request, outcome: Outcome, predictors: dict[str, Predictors], source: Source
    ) -> tuple["Reading", dict[str, Any]]:
        """Take the coding from the rows in use, and return their arrays in that order."""
        frame, rows, codes = source.frame, source.rows, source.codes
        outcome.learn(frame, rows, codes)
        source.warnings += outcome.warnings
        parts = {name: Part(request.lhs(name), own) for name, own in predictors.items()}
        whitened = {name: part.learn(frame, rows, codes) for name, part in parts.items()}
        reading = cls(request, outcome, parts, codes)
        reading.codes = codes.settled([*outcome.columns, *reading.columns])
        values, trials = outcome.read(frame, rows, codes)
        reading._learn_scales(values, trials, predictors["mean"].offset(frame, rows, codes))
        source.warnings += check_outcome(request, values, trials, reading.limits)
        arrays = {name: part.finish(whitened[name]) for name, part in parts.items()}
        arrays |= reading.offsets(frame, rows) | reading._observed(values, trials, frame, rows)
        check_residuals(request, arrays)
        reading._learn_moments(source)
        return reading, arrays

    @property
    def label(self) -> str:
        return self.request.response.label

    @property
    def columns(self) -> list[str]:
        """The covariates of all parts."""
        return list(dict.fromkeys(name for part in self.parts.values() for name in part.predictors.columns))

    @property
    def levels(self) -> list[Any]:
        """Those of an ordinal or nominal outcome."""
        return self.outcome.levels if self.outcome.is_categorical else []

    @property
    def is_glm(self) -> bool:
        """Whether its information has the form ``XᵀWX``, apart from that about the dispersion."""
        request = self.request
        is_whole = request.zeros == "plain" and not request.is_censored and not request.has_power
        return is_whole and request.family not in ("ordinal", "nominal", "beta")

    @property
    def is_linear(self) -> bool:
        """Whether it is least squares, of the outcome or of its log."""
        request = self.request
        is_normal = (request.family, request.link) in (("gaussian", "identity"), ("lognormal", "log"))
        return is_normal and self.is_glm and not request.models_dispersion

    @property
    def precision_power(self) -> float:
        """This times a weight's log comes off the log dispersion; 0 if weights multiply log densities."""
        is_whole = self.request.zeros == "plain" and not self.request.is_censored
        return {"gaussian": 0.5, "lognormal": 0.5, "gamma": 1.0}.get(self.request.family, 0.0) * is_whole

    def response(self) -> dict[str, Any]:
        """``family::response::Response``."""
        request = self.request
        left, right = (None if x is None else (x - self.centre) / self.scale for x in self.limits)
        zeros = "hurdle" if "zero" in self.parts and self.parts["zero"].unit < 0 else request.zeros
        return {"family": request.family, "link": request.link, "zeros": zeros, "left": left, "right": right}

    def model(self) -> dict[str, Any]:
        """``regression::Regression``."""
        power = None
        if self.request.has_power:
            power = {
                "origin": self.centre / self.scale,
                "reference": math.log(self.power_reference / self.scale),
            }
        return {
            "response": self.response(),
            "n_levels": len(self.levels),
            "scale": self.scale,
            "power": power,
        }

    @property
    def power_reference(self) -> float:
        """The mean at which the power of the mean leaves the dispersion as it is."""
        return self.mean if self.parts["dispersion"].has_intercept else 1.0

    def extremes(self, name: str) -> tuple[float, float]:
        """The least and the greatest fitted value of a numeric covariate."""
        limits = (part.predictors.limits for part in self.parts.values())
        return next(own[name] for own in limits if name in own)

    def missing(self, frame: Frame) -> Flags:
        """Whether each row lacks a covariate."""
        flags = [part.predictors.missing(frame, self.codes) for part in self.parts.values()]
        return np.asarray(np.logical_or.reduce(flags))

    def covariates(self, frame: Frame, rows: Rows) -> dict[str, Any]:
        """The designs and offsets of new rows, none of which is `missing`."""
        designs = {name: part.design(frame, rows, self.codes) for name, part in self.parts.items()}
        return designs | self.offsets(frame, rows)

    def _learn_scales(self, values: Floats, trials: Floats, offset: Floats) -> None:
        request, mean = self.request, self.parts["mean"]
        extremes = {-math.inf: float(values.min()), math.inf: float(values.max())}
        self.limits = [None if x is None else extremes.get(x, x) for x in request.limits]
        self.mean = float(values.sum() / trials.sum())
        if (
            request.has_power or (request.link != "identity" and request.family == "gaussian")
        ) and self.mean <= 0:
            raise DataError(
                f"this model needs positive means, but that of {quoted(self.label)} is {self.mean:g}."
            )
        if (request.family, request.link) == ("gaussian", "identity"):
            net = values - offset
            self.centre, self.scale = float(net.mean()) * mean.has_intercept, float(net.std() or values.std())
            mean.centre, mean.scale = self.centre, self.scale
            self.parts["dispersion"].centre = math.log(self.scale)
        elif request.link in ("identity", "inverse"):
            mean.unit = self.mean ** (1 if request.link == "identity" else -1)
        mean.is_centred = request.family == "ordinal"
        # Without zeros of its own, an inflated distribution is a hurdle with the logit turned round.
        if request.zeros == "inflated" and request.family in CONTINUOUS and not request.is_censored:
            self.parts["zero"].unit = -1.0

    def _learn_moments(self, source: Source) -> None:
        design = source.survey.design()
        weights, n = design.weights(), design.n_obs(source.rows.n_used)
        for name in dict.fromkeys(name for part in self.parts.values() for name in part.predictors.limits):
            column = source.rows.select(read_numeric(source.frame, [name], source.codes)[:, 0])
            mean = float(np.average(column, weights=weights))
            self.moments[name] = (
                mean,
                math.sqrt(np.average((column - mean) ** 2, weights=weights) * n / (n - 1)),
            )

    def offsets(self, frame: Frame, rows: Rows) -> dict[str, Any]:
        offsets = {
            f"{name}_offset": part.offset(frame, rows, self.codes) for name, part in self.parts.items()
        }
        if self.precision_power and (name := self.request.weights) is not None and name in frame:
            own = offsets["dispersion_offset"]
            logs = self.precision_power * np.log(read_weights(name, frame, rows, self.codes))
            offsets["dispersion_offset"] = -logs if own is None else own - logs
        return {name: offset[:, None] for name, offset in offsets.items() if offset is not None}

    def _observed(self, values: Floats, trials: Floats, frame: Frame, rows: Rows) -> dict[str, Any]:
        if self.request.is_censored:
            left, right = self.limits
            values = values.clip(-np.inf if left is None else left, np.inf if right is None else right)
        arrays = {"outcome": (values - self.centre) / self.scale}
        if (trials != 1).any():
            arrays["trials"] = trials
        if self.request.weights is not None:
            weights = read_weights(self.request.weights, frame, rows, self.codes)
            arrays |= {} if self.precision_power or self.outcome.trials else {"weights": weights}
        return {name: column[:, None] for name, column in arrays.items()}
