"""The χ² difference test between two structural equation models."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from latentia import _core
from latentia.data.sample import Sample
from latentia.errors import LatentiaError

if TYPE_CHECKING:
    from latentia.results.sem.fit import SemFit


def difference_test(full: "SemFit", restricted: "SemFit") -> dict[str, float] | str:
    """The test of `restricted` against `full`, or the reason why there is none."""
    methods = [
        (fit.recipe.method.estimator, fit.scaled_test, fit.test["scaling"] is None)
        for fit in (full, restricted)
    ]
    if methods[0] != methods[1]:
        return "they use different estimators or tests"
    partitions = zip(
        full._partitions(), restricted._partitions(), ("groups", "clusters", "strata"), strict=True
    )
    for own, other, name in partitions:
        if own.shape != other.shape or not np.allclose(own, other, rtol=1e-8, atol=0):
            return f"they have different {name}"
    if not (full.identified and restricted.identified):
        return "one of them is not identified"
    larger, smaller = full.test, restricted.test
    df, statistic = smaller["df"] - larger["df"], smaller["statistic"] - larger["statistic"]
    if df <= 0 or not full._contains(restricted):
        return "the models are not nested"
    if larger["scaling"] is not None:
        statistic = (
            _scaled_and_shifted(full, restricted, statistic, df)
            if full.scaled_test == "scaled_shifted"
            else _scaled(larger, smaller, statistic)
        )
    if not statistic > -1e-6:
        return "the difference or its scaling factor is negative (a small sample, or a local minimum)"
    return {"chisq_diff": max(statistic, 0.0), "df_diff": df, "pvalue": _core.chisq_sf(statistic, df)}


def partitions_of(fit: "SemFit") -> list[Any]:
    """Numbers that differ between two ways to split the same rows into groups, clusters or strata."""
    groups = np.array([sample["count"] for sample in fit.samples], dtype=float)
    if fit.sample.values is not None and fit.group_labels:
        first = [
            block.roles.observed.index(min(block.roles.observed))
            for block in fit.table.blocks
            if not block.level
        ]
        sums = [
            np.nansum(np.abs(fit.sample.of_group(group, column + 1)[:, column]))
            for group, column in enumerate(first)
        ]
        groups = np.concatenate([groups, sums])
    labels = (fit.design.cluster, fit.design.strata)
    return [groups, *(np.empty(0) if own is None else np.sort(np.bincount(own)) for own in labels)]


def _scaled(larger: dict[str, Any], smaller: dict[str, Any], statistic: float) -> float:
    """Satorra and Bentler (2001)."""
    first, second = (test["df"] * test["scaling"] if test["df"] else 0.0 for test in (larger, smaller))
    return float(statistic * (smaller["df"] - larger["df"]) / (second - first)) if second > first else np.nan


def _scaled_and_shifted(full: "SemFit", restricted: "SemFit", statistic: float, df: int) -> float:
    """Satorra (2000), matched in mean and variance (Asparouhov and Muthén, 2010).

    The restricted model moves the moments as some directions `H` of the full model do. With `V`
    and `B` the full model's inverse information and meat, the statistic's weights are the
    eigenvalues of ``(V − H (HᵀV⁻¹H)⁻¹ Hᵀ) B``.
    """
    larger, smaller = full.sensitivity or {}, restricted.sensitivity or {}
    own, other = root_of(larger["inverse"]), root_of(smaller["inverse"])
    order = {name: position for position, name in enumerate(restricted._moment_names())}
    target = smaller["jacobian"][[order[name] for name in full._moment_names()]] @ other
    directions = np.linalg.lstsq(larger["jacobian"] @ own, target, rcond=None)[0]
    tested = own @ np.linalg.qr(directions, mode="complete")[0][:, -df:]
    weights = np.linalg.eigvalsh(tested.T @ larger["meat"] @ tested)
    scale = np.sqrt(df / (weights @ weights))
    return float(scale * (statistic - weights.sum()) + df)


def root_of(inverse: Any, least: float = 1e-11) -> Any:
    """`R` with ``RRᵀ = inverse``, and a column for each direction that the constraints leave open."""
    sd = np.sqrt(inverse.diagonal())
    safe = np.where(sd > 0, sd, 1.0)
    values, vectors = np.linalg.eigh(inverse / safe / safe[:, None])
    return sd[:, None] * vectors[:, values > least] * np.sqrt(values[values > least])


def implied_by(restricted: "SemFit", full: "SemFit") -> list[Any]:
    """Each block's count and implied moments, with the variables in the order of `full`."""
    moments = []
    for own, other, sample, fitted in zip(
        full.table.blocks, restricted.table.blocks, restricted.samples, restricted.fitted, strict=True
    ):
        order = [other.roles.observed.index(name) for name in own.roles.observed]
        moments.append(
            (sample["count"], fitted["mean"][order], np.asfortranarray(fitted["cov"][np.ix_(order, order)]))
        )
    return moments


def reproduces(full: "SemFit", restricted: "SemFit") -> bool:
    """Whether `full` fits the moments that `restricted` implies exactly (Bentler and Satorra, 2010)."""
    moments = implied_by(restricted, full)
    plain = {
        "estimator": "ml",
        "missing": "listwise",
        "information": "expected",
        "se": "none",
        "test": "standard",
    }
    options = json.dumps(json.loads(full.recipe.options) | plain)
    try:
        result = _core.sem_fit(full.recipe.model, options, Sample(moments=moments), full.recipe.runtime)
    except LatentiaError:
        return False
    return bool(result["test"]["statistic"] < 1e-3)
