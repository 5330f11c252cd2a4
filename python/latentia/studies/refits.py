"""Replications of any analysis, through its public function."""

import copy
import inspect
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import latentia
from latentia.arrays import Flags, Floats
from latentia.data.frame import Frame
from latentia.data.snapshot import Snapshot
from latentia.errors import LatentiaError, ModelError, listing, quietly
from latentia.options import Runtime
from latentia.results.calls import Call, Input
from latentia.results.fit import Fit

Key = tuple[Any, ...]

#: Simulated rows are a simple random sample without codes for missing values.
_OF_REAL_DATA = (
    "data",
    "sample_cov",
    "sample_mean",
    "sample_nobs",
    "na_values",
    "sampling_weights",
    "frequency",
    "strata",
)
#: A term whose columns depend on the sample.
_BASIS = re.compile(r"\b(ns|scale|poly(?![^:]*raw = T))\(")
_REMEDY = "Pass the analysis as a function: model=lambda data: ..."


def same_call(fit: Fit, model: str | None, changes: dict[str, Any]) -> Callable[[pd.DataFrame], Any]:
    """The call that made `fit`, as a function of its data."""
    call = fit.call
    while call is not None and call.function in ("rename", "reorder"):
        call = next((own for own in call.arguments.values() if isinstance(own, Call)), None)
    chosen = {} if call is None or not call.access else _chosen(fit, call)
    if call is None or (call.access and not chosen) or "data" not in _parameters(call.function):
        raise ModelError(f"this fit did not come straight from one call, so it cannot be repeated. {_REMEDY}")
    arguments = {
        name: value for name, value in (call.arguments | chosen).items() if name not in _OF_REAL_DATA
    }
    if lost := [
        name for name, value in arguments.items() if isinstance(value, Input) and name not in changes
    ]:
        raise ModelError(f"the fit does not keep its {listing(lost)}. {_REMEDY}")
    if model is not None:
        if not (names := [name for name in ("model", "formula") if name in arguments]):
            raise ModelError(f"{call.function}() takes no syntax. {_REMEDY}")
        arguments[names[0]] = model
    if "sample_cov" in call.arguments and fit.group_labels:
        arguments["group"] = "group"
    changes = {name: value for name, value in changes.items() if value is not None}
    return partial(_call, call.function, arguments | changes)


def _parameters(function: str) -> list[str]:
    return (
        list(inspect.signature(getattr(latentia, function)).parameters) if function in dir(latentia) else []
    )


def _chosen(fit: Any, call: Call) -> dict[str, Any]:
    """The options that give this one row of a comparison of class models; none for another comparison."""
    chosen: dict[str, Any] = {
        name: getattr(fit, name, None) for name in ("n_classes", "n_states") if name in call.arguments
    }
    if chosen and isinstance(call.given("covariance"), list | tuple):
        model = getattr(fit, "measurement", None)
        chosen["covariance"] = getattr(getattr(model, "inner", model), "covariance", None)
    if not chosen or None in chosen.values():
        return {}
    return chosen | ({} if str(call.given("se")).lower() == "bootstrap" else {"bootstrap": None})


def _call(function: str, arguments: dict[str, Any], data: pd.DataFrame) -> Any:
    kept = {name: value for name, value in arguments.items() if name != "cluster" or value in data}
    return getattr(latentia, function)(data=data, **kept)


@dataclass
class Sampler:
    """`Fit.simulate` with the columns that it needs, since a fit leaves its frame behind when it is sent."""

    fit: Any
    frame: pd.DataFrame | None

    @classmethod
    def of(cls, fit: Fit, names: list[str]) -> "Sampler":
        if (frame := getattr(getattr(fit, "snapshot", None), "frame", None)) is None:
            return cls(fit, None)
        columns = {name: frame.column(name).array for name in names if name in frame}
        return cls(copy.copy(fit), pd.DataFrame(columns, frame.index))

    def __call__(self, n: int, seed: int) -> Any:
        if self.frame is not None and self.fit.snapshot.frame is None:
            self.fit.snapshot = Snapshot(Frame(self.frame), self.fit.snapshot.na_values)
        return self.fit.simulate(n, seed)


def keys_of(fit: Fit) -> list[Key]:
    """A name for each row that is the same in another fit of the model."""
    return [
        (
            *(sorted((row.lhs, row.rhs)) if row.op == "~~" else (row.lhs, "" if row.op == ":=" else row.rhs)),
            row.op,
            None if row.group is None else fit.group_labels[row.group],
            row.level,
            row.latent_class,
            row.wave,
        )
        for row in fit.parameters
    ]


def values_in(population: Fit, analysis: Fit, is_same: bool) -> tuple[Floats, list[str]]:
    """The population's value for each row of the analysis, and warnings. An absent path is 0."""
    known = dict(zip(keys_of(population), population.est, strict=True))
    names = {name for row in population.parameters for name in (row.lhs, row.rhs)}
    is_alike = all(
        {key[part] for key in known} == {key[part] for key in keys_of(analysis)} for part in (3, 4, 5)
    )
    values = np.array(
        [
            known.get(
                key,
                0.0
                if is_alike
                and row.op in ("~", "=~", "~~")
                and row.lhs != row.rhs
                and {row.lhs, row.rhs} <= names
                else math.nan,
            )
            for key, row in zip(keys_of(analysis), analysis.parameters, strict=True)
        ]
    )
    scales = [
        j
        for j, row in enumerate(analysis.parameters)
        if row.value and row.op in ("=~", "~~") and analysis.se[j] == 0
    ]
    if (is_alike and np.allclose(values[scales], analysis.est[scales])) or is_same:
        return values, []
    reason = (
        "scales its factors differently from the population" if is_alike else "has other groups or classes"
    )
    return values * np.nan, [f"the analysis {reason}, so there is no bias or coverage."]


def of_sample_bases(analysis: Fit) -> Flags:
    """The rows whose true value changes with each sample's polynomials, knots or scales."""
    rows = analysis.parameters
    is_based = [bool(_BASIS.search(row.lhs) or _BASIS.search(row.rhs)) for row in rows]
    slopes = [row for row, flag in zip(rows, is_based, strict=True) if flag and row.op == "~"]
    # The basis moves its equation's origin, and with it the main effects of what it interacts with.
    moved, crossed = {row.lhs for row in slopes}, {row.lhs for row in slopes if ":" in row.rhs}
    follows = [row.lhs in (crossed if row.op == "~" else moved) and row.op != "~~" for row in rows]
    return np.asarray(np.logical_or(is_based, follows))


@dataclass
class Plan:
    draw: Callable[[int, int], pd.DataFrame]
    analyse: Callable[[pd.DataFrame], Any]
    keys: list[Key]
    #: The fit whose order the classes are given.
    reference: Any
    alpha: float
    seed: int

    def outcome(self, n: int, replication: int) -> Floats:
        """A column of `Replications`, all NaN if the fit fails."""
        failed = np.full(5 * len(self.keys) + 2, np.nan)
        seed = int(np.random.default_rng([self.seed, replication]).integers(2**63))
        with quietly():
            data = self.draw(n, seed)
            try:
                fit = self._matched(self.analyse(data))
                positions = {key: position for position, key in enumerate(keys_of(fit))}
                is_identified = getattr(fit, "identified", True) and not getattr(fit, "deficiency", 0)
                if not (fit.converged and is_identified and positions.keys() >= set(self.keys)):
                    return failed
                columns, measures = fit._inference(1 - self.alpha), fit._measures()
            except LatentiaError:
                return failed
        order = [positions[key] for key in self.keys]
        parts = [np.asarray(columns[name])[order] for name in ("est", "se", "pvalue", "ci_lower", "ci_upper")]
        variances = fit.est[[row.op == "~~" and row.lhs == row.rhs for row in fit.parameters]]
        is_improper = (variances < 0).any() or any(
            block["indefinite"] for block in getattr(fit, "fitted", []) if isinstance(block, dict)
        )
        tests = [
            measures[name] for name in ("pvalue_bollen_stine", "pvalue_scaled", "pvalue") if name in measures
        ]
        return np.concatenate([*parts, [[*tests, math.nan][0], float(is_improper)]])

    def _matched(self, fit: Any) -> Any:
        """The fit with each class in the place of the population's class whose profile is nearest."""
        if not (hasattr(fit, "reorder") and hasattr(self.reference, "profiles") and fit.converged):
            return fit
        wanted, found = self.reference.profiles(), fit.profiles()
        if wanted.shape[1] != found.shape[1] or not wanted.index.equals(found.index):
            return fit
        spread = np.vstack([wanted.T, found.T]).std(axis=0)[:, None, None]
        gaps = (wanted.to_numpy()[:, :, None] - found.to_numpy()[:, None, :]) / np.where(
            spread > 0, spread, 1
        )
        distances, order = np.nansum(gaps**2, axis=0), dict[int, int]()
        for old, new in sorted(product(range(found.shape[1]), repeat=2), key=distances.__getitem__):
            if old not in order and new not in order.values():
                order[old] = new
        return (
            fit
            if all(old == new for old, new in order.items())
            else fit.reorder([order[k] + 1 for k in sorted(order)])
        )


def replicate(plan: Plan, sizes: list[int], count: int, runtime: Runtime) -> Any:
    """Outcomes × replications for each size. It shares its tasks as a function of the core does."""
    if runtime.assignment is not None:
        return [plan.outcome(*task) for task in runtime.assignment[1]], len(runtime.assignment[1])
    tasks = list(product(sizes, range(count)))
    outcomes = runtime.dispatch([], tasks) if runtime.dispatch else []
    for done, task in enumerate(tasks[len(outcomes) :], 1):
        outcomes.append(plan.outcome(*task))
        if runtime.report:
            runtime.report(done)
    return list(np.array(outcomes).reshape(len(sizes), count, -1).transpose(0, 2, 1))
