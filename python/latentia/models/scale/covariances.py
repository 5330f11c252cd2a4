"""The covariances of items, and functions of them with their standard errors."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from latentia import _core
from latentia.arrays import Floats
from latentia.data.answers import Answers
from latentia.data.sample import Sample
from latentia.errors import DataError
from latentia.models.polychoric import block_of
from latentia.options import Runtime
from latentia.results.sem.ordinal_statistics import Layout

MAX_ITEMS = 300
#: Standard errors under full-information ML need a matrix of moments × moments.
MAX_FIML_ITEMS = 120


@dataclass
class Smooth:
    """A function of the covariance matrix, with its symmetric gradient."""

    value: float
    gradient: Floats

    def __mul__(self, other: "Smooth") -> "Smooth":
        return Smooth(self.value * other.value, self.value * other.gradient + other.value * self.gradient)

    def __pow__(self, power: float) -> "Smooth":
        """Undefined unless the value is positive."""
        base = self.value if self.value > 0 else np.nan
        return Smooth(base**power, power * base ** (power - 1) * self.gradient)


def covariance(cov: Floats, first: Floats, second: Floats) -> Smooth:
    """Of two weighted sums."""
    return Smooth(float(first @ cov @ second), (np.outer(first, second) + np.outer(second, first)) / 2)


def correlation(cov: Floats, first: Floats, second: Floats) -> Smooth:
    spread = covariance(cov, first, first) ** -0.5 * covariance(cov, second, second) ** -0.5
    return covariance(cov, first, second) * spread


def alpha(cov: Floats, signs: Floats) -> Smooth:
    """``k/(k − 1) · (1 − Σ variances / variance of the sum)`` of the `k` items whose sign is not 0."""
    count, between = np.count_nonzero(signs), np.outer(signs, signs) - np.diag(signs**2)
    between *= count / (count - 1) if count > 1 else np.nan
    return Smooth(float((between * cov).sum()), between) * covariance(cov, signs, signs) ** -1


def standardized_alpha(cov: Floats, signs: Floats) -> Smooth:
    scales = np.outer(cov.diagonal() ** -0.5, cov.diagonal() ** -0.5)
    found = alpha(cov * scales, signs)
    held = np.diag((found.gradient * cov * scales).sum(axis=1))
    return Smooth(found.value, (found.gradient - held) * scales)


def core_method(answers: Answers, polychoric: bool, missing: str = "pairwise") -> Any:
    """The core's `Method`."""
    if polychoric:
        return {"polychoric": json.loads(block_of(Layout(answers.names, [], answers.categories)))}
    return missing if answers.has_gaps else "complete"


def pair_problems(answers: Answers, runtime: Runtime) -> list[str]:
    """Warnings about polychoric correlations that are rough or extreme."""
    assert answers.values is not None
    layout, sample = (
        Layout(answers.names, [], answers.categories),
        Sample(answers.values, [0, len(answers.values)]),
    )
    return layout.problems(_core.polychoric(block_of(layout), sample, runtime)["summary"])


class Covariances:
    """`cov` holds polychoric correlations if `polychoric`, and otherwise the covariances of the scores."""

    def __init__(self, answers: Answers, missing: str, runtime: Runtime, polychoric: bool = False) -> None:
        self.answers, self.runtime = answers, runtime
        if len(answers.names) > MAX_ITEMS:
            raise DataError(f"there are {len(answers.names):,} items; the limit is {MAX_ITEMS}.")
        if answers.values is None:
            assert answers.cov is not None
            self.cov = answers.cov
            return
        answers.pair_counts()
        method = core_method(answers, polychoric, missing)
        if method == "fiml" and len(answers.names) > MAX_FIML_ITEMS:
            raise DataError(
                f"with gaps, full-information ML takes at most {MAX_FIML_ITEMS} items at once, not "
                f"{len(answers.names)}. Use missing='pairwise'."
            )
        self.method, self.values = json.dumps(method), answers.values if polychoric else answers.scores()
        self.cov = _core.scale_covariances(self.method, self.values, answers.design, None, runtime)[0]

    def errors(self, functions: list[Smooth]) -> Floats:
        """Free of assumptions about the distribution if there are rows; else ``√(2 tr(GΣGΣ)/n)``."""
        known = np.isfinite([function.value for function in functions])
        gradients = np.array([function.gradient for function in functions])
        gradients[~known] = 0
        if self.answers.values is None:
            products = gradients @ self.cov
            variances = 2 * np.einsum("kij,kji->k", products, products) / self.answers.n_obs
        else:
            flat = gradients.reshape(len(functions), -1).T
            variances = _core.scale_covariances(
                self.method, self.values, self.answers.design, flat, self.runtime
            )[1]
        return np.where(known, np.sqrt(np.maximum(variances, 0)), np.nan)


def interval(est: float, se: float, level: float, kind: str) -> tuple[float, float]:
    """A normal interval on a scale that keeps it in range, where the estimate is in range.

    A "reliability" uses ``log(1 − est)`` (Bonett, 2002), a "correlation" Fisher's z, a "share" the logit.
    """
    margin = _core.normal_quantile(0.5 + level / 2) * se * np.array([-1, 1])
    if kind == "reliability" and est < 1:
        ends = 1 - (1 - est) * np.exp(np.minimum(-margin / (1 - est), 700))
    elif kind == "correlation" and abs(est) < 1:
        ends = np.tanh(np.arctanh(est) + margin / (1 - est**2))
    elif kind == "share" and 0 < est < 1:
        ends = 0.5 + np.tanh(np.arctanh(2 * est - 1) + margin / (2 * est * (1 - est))) / 2
    else:
        ends = est + margin
    return float(ends[0]), float(ends[1])
