"""What scaling.py times: each public function, with default options.

A case's name starts with its function's. Its value makes the arguments, and has the usual sizes as defaults.
"""

from collections.abc import Callable
from typing import Any

import growth_cases
import irt_cases
import joint_cases
import mixed_cases
import numpy as np
import over_time_cases
import pandas as pd
import regression_cases
import selection_cases
import simulated
import spatial_cases

import latentia as lt

Arguments = dict[str, Any]


def _names(count: int, stem: str = "y") -> list[str]:
    return [f"{stem}{place + 1}" for place in range(count)]


def _cut(data: pd.DataFrame, groups: int) -> Arguments:
    return {"data": data.assign(g=np.arange(len(data)) % groups), "group": "g"}


def _items(rows: int, variables: int, make: Callable[..., pd.DataFrame] = simulated.factors) -> Arguments:
    return {"data": make(rows, 3, variables // 3)}


def _factors(rows: int, variables: int, make: Callable[..., pd.DataFrame] = simulated.factors) -> Arguments:
    return _items(rows, variables, make) | {"model": simulated.factor_syntax(3, variables // 3)}


def _chain(rows: int, variables: int) -> Arguments:
    """More variables make more factors."""
    count = variables // 4
    return {"data": simulated.factors(rows, count, 4), "model": simulated.factor_syntax(count, 4, True)}


def _grouped(rows: int, variables: int, groups: int, make: Any = simulated.factors) -> Arguments:
    """`rows` in each group."""
    arguments = _factors(rows * groups, variables, make)
    return arguments | _cut(arguments["data"], groups)


def _gaps(rows: int, n_factors: int, n_each: int) -> pd.DataFrame:
    data = simulated.factors(rows, n_factors, n_each)
    return data.mask(np.random.default_rng(1).random(data.shape) < 0.1)


def _composites(rows: int, variables: int) -> Arguments:
    arguments = _chain(rows, variables)
    return arguments | {"model": arguments["model"].replace("=~", "<~"), "estimator": "MLR"}


def _levels(rows: int, variables: int) -> Arguments:
    block, sizes = simulated.factor_syntax(2, variables // 2), 5 + np.arange(rows // 20) % 31
    data = simulated.clustered(sizes, 2, variables // 2)
    return {"model": f"level: 1\n{block}\nlevel: 2\n{block}", "data": data, "cluster": "cluster"}


def _factor_classes(rows: int, variables: int, classes: int, family: str) -> Arguments:
    """One factor, whose mean differs between classes."""
    rng = np.random.default_rng(6)
    factor = 3 * rng.integers(classes, size=(rows, 1)) + rng.normal(size=(rows, 1))
    level = (factor - factor.mean()) / factor.std() * rng.uniform(0.7, 1.3, variables)
    values = {
        "gaussian": rng.normal(level, 0.6),
        "ordinal": np.searchsorted([-2, 0, 2], rng.logistic(2 * level)),
        "poisson": rng.poisson(np.exp(1 + 0.7 * level)),
    }[family]
    data, model = pd.DataFrame(values, columns=_names(variables)), simulated.factor_syntax(1, variables)
    return {"model": model, "data": data, "n_classes": classes} | (
        {} if family == "gaussian" else {"family": family}
    )


def _answers(rows: int, variables: int, levels: int = 2) -> Arguments:
    return {"data": irt_cases.answers(rows, 1, variables, levels)}


def _tested(rows: int, variables: int, groups: int) -> Arguments:
    return _cut(irt_cases.answers(rows * groups, 1, variables, 2), groups) | {"itemtype": "2PL"}


def _widened(data: pd.DataFrame, variables: int, **formulas: str) -> Arguments:
    """Adds predictors without an effect to the data, and in the place of each ``{}``."""
    noise = np.random.default_rng(7).normal(size=(len(data), variables))
    extra = pd.DataFrame(noise, data.index, _names(variables, "v"))
    terms = " + ".join(extra)
    return {"data": data.join(extra)} | {name: text.replace("{}", terms) for name, text in formulas.items()}


def _patients(rows: int, variables: int, formula: str, **options: Any) -> Arguments:
    return _widened(regression_cases.patients(rows), variables, formula=formula) | options


def _pupils(rows: int, variables: int, formula: str, **options: Any) -> Arguments:
    return _widened(mixed_cases.pupils(rows // 100, 20, 5), variables, formula=formula) | options


def _people(rows: int, variables: int, **formulas: str) -> Arguments:
    data = selection_cases.people(rows)
    return _widened(data.assign(w=data["b"] + data["x4"] + data["d"]), variables, **formulas)


def _trial(rows: int, variables: int) -> Arguments:
    rng = np.random.default_rng(8)
    offered, complies = rng.integers(2, size=(2, rows))
    data = pd.DataFrame({"z": offered, "d": offered * complies, "y": rng.normal(complies * (1 + offered))})
    return _widened(data, variables, formula="y ~ {}") | {"assigned": "z", "received": "d"}


def _map(rows: int, variables: int, **options: Any) -> Arguments:
    """Areas are numbered from 1, as R numbers rows."""
    data = spatial_cases.areas(side := round(rows**0.5))
    data.index, options["neighbors"] = data.index + 1, spatial_cases.neighbors(side) + 1
    data["cases"] = np.random.default_rng(9).poisson(np.exp(1 + 0.2 * data["y"]))
    formula = ("cases" if "family" in options else "y") + " ~ x1 + {}"
    return _widened(data, variables, formula=formula) | options


def _mapped_factor(rows: int, variables: int) -> Arguments:
    arguments = _map(rows, variables)
    data = arguments["data"][_names(variables, "v")].add(0.5 * arguments["data"]["y"], axis=0)
    return {"model": "f =~ " + " + ".join(data), "data": data, "neighbors": arguments["neighbors"]}


def _points(rows: int) -> Arguments:
    east, north, x, noise = np.random.default_rng(10).normal(size=(4, rows))
    y = x + np.sin(3 * east) + np.cos(2 * north) + noise
    data = pd.DataFrame({"east": east, "north": north, "x": x, "y": y})
    return {"formula": "y ~ x", "data": data, "coordinates": ["east", "north"]}


def _states(rows: int, variables: int, classes: int, steps: int) -> pd.DataFrame:
    """Each subject's steps, through states that last, behind Gaussian items."""
    rng = np.random.default_rng(11)
    moves = rng.integers(classes, size=(rows, steps)) * (rng.random((rows, steps)) < 0.2)
    state = (rng.integers(classes, size=(rows, 1)) + moves.cumsum(axis=1)).ravel() % classes
    data = pd.DataFrame(rng.normal(rng.normal(0, 2, (classes, variables))[state]), columns=_names(variables))
    return data.assign(id=np.repeat(np.arange(rows), steps))


def _panel(rows: int, variables: int, classes: int) -> Arguments:
    answers = _states(rows, variables, classes, 3).drop(columns="id").to_numpy().reshape(rows, -1) > 0
    data = pd.DataFrame(answers.astype(int), columns=_names(3 * variables))
    return {"data": data, "n_classes": classes, "waves": np.reshape(data.columns, (3, -1)).tolist()}


def _lines(rows: int, variables: int, classes: int) -> Arguments:
    rng = np.random.default_rng(12)
    x, member = rng.normal(size=rows), rng.integers(classes, size=rows)
    data = pd.DataFrame({"x": x, "y": rng.normal(4 * member + rng.normal(size=classes)[member] * x)})
    return _widened(data, variables, formula="y ~ x + {}") | {"n_classes": classes}


def _population(variables: int) -> str:
    return simulated.factor_syntax(3, variables // 3).replace("y", "0.7*y") + "\nf2 ~ 0.3*f1\nf3 ~ 0.3*f2"


def _fits(rows: int, variables: int) -> list[Any]:
    """Of one model, to three slightly different sets of data."""
    arguments = _factors(rows, variables)
    data, rng = arguments["data"], np.random.default_rng(13)
    return [lt.cfa(arguments["model"], data + rng.normal(0, 0.1, data.shape)) for _ in range(3)]


def _nested(rows: int, variables: int) -> Arguments:
    arguments = _factors(rows, variables) | {"estimator": "MLR"}
    return {"free": lt.cfa(**arguments), "apart": lt.cfa(**arguments, orthogonal=True)}


CASES: dict[str, Callable[..., Arguments]] = {
    "cfa": lambda rows=1000, variables=24: _factors(rows, variables),
    "cfa groups": lambda rows=300, variables=12, groups=4: _grouped(rows, variables, groups),
    "cfa missing": lambda rows=1000, variables=12: _factors(rows, variables, _gaps),
    "cfa MLR": lambda rows=1000, variables=12: _factors(rows, variables, _gaps) | {"estimator": "MLR"},
    "cfa ordinal": lambda rows=1000, variables=12: (
        _factors(rows, variables, simulated.ratings) | {"ordered": True}
    ),
    "cfa ordinal groups": lambda rows=500, groups=3: (
        _grouped(rows, 12, groups, simulated.ratings) | {"ordered": True}
    ),
    "cfa classes": lambda rows=1000, variables=6, classes=2: _factor_classes(
        rows, variables, classes, "gaussian"
    ),
    "cfa ordinal classes": lambda rows=1000, variables=6: _factor_classes(rows, variables, 2, "ordinal"),
    "cfa count classes": lambda rows=1000, variables=6: _factor_classes(rows, variables, 2, "poisson"),
    "cfa bayes": lambda rows=300, variables=9: _factors(rows, variables) | {"estimator": "bayes"},
    "sem": lambda rows=1000, variables=16: _chain(rows, variables),
    "sem bootstrap": lambda rows=500, variables=12: _chain(rows, variables) | {"se": "bootstrap"},
    "sem composites": lambda rows=1000, variables=12: _composites(rows, variables),
    "sem two-level": lambda rows=4000, variables=6: _levels(rows, variables),
    "sam": lambda rows=1000, variables=16: _chain(rows, variables),
    "growth": lambda rows=500, variables=5: {
        "model": simulated.growth_syntax(variables),
        "data": simulated.trajectories(rows, variables),
    },
    "growth classes": lambda rows=1000: {
        "model": growth_cases.WIDE,
        "data": growth_cases.waves(rows),
        "n_classes": 3,
    },
    "efa": lambda rows=1000, variables=24, factors=3: {
        "data": simulated.factors(rows, factors, max(4, variables // factors)),
        "n_factors": factors,
    },
    "efa ordinal": lambda rows=1000, variables=12: (
        _items(rows, variables, simulated.ratings) | {"n_factors": 3, "ordered": True}
    ),
    "invariance": lambda rows=300, variables=12, groups=4: _grouped(rows, variables, groups),
    "invariance ordinal": lambda rows=500, groups=3: (
        _grouped(rows, 12, groups, simulated.ratings) | {"ordered": True}
    ),
    "alignment": lambda rows=300, variables=12, groups=4: _grouped(rows, variables, groups),
    "mimic": lambda rows=1000, variables=12: (
        _widened(simulated.factors(rows, 3, variables // 3), 2)
        | {"model": simulated.factor_syntax(3, variables // 3), "covariates": ["v1", "v2"]}
    ),
    "irt": lambda rows=2000, variables=20: _answers(rows, variables) | {"itemtype": "2PL"},
    "irt graded": lambda rows=2000, variables=10: _answers(rows, variables, 5) | {"itemtype": "graded"},
    "irt groups": lambda rows=500, variables=20, groups=3: _tested(rows, variables, groups),
    "irt factors": lambda rows=1000, variables=12: (
        _factors(rows, variables, simulated.ratings) | {"itemtype": "graded"}
    ),
    "irt conditional": lambda rows=2000, variables=20: (
        _answers(rows, variables) | {"itemtype": "Rasch", "estimator": "CML"}
    ),
    "dif": lambda rows=500, variables=10, groups=2: _tested(rows, variables, groups),
    "lca": lambda rows=2000, variables=12, classes=3: {
        "data": simulated.classes(rows, classes, variables, 3),
        "n_classes": classes,
    },
    "lca groups": lambda rows=500, groups=3: (
        _cut(simulated.classes(rows * groups, 3, 12, 3), groups) | {"n_classes": 3}
    ),
    "lca sizes": lambda rows=1000, variables=8: {
        "data": simulated.classes(rows, 3, variables, 3),
        "n_classes": [1, 2, 3, 4],
    },
    "lpa": lambda rows=1000, variables=6, classes=3: {
        "data": simulated.profiles(rows, classes, variables),
        "n_classes": classes,
    },
    "mixture": lambda rows=1000, variables=2, classes=2: _lines(rows, variables, classes),
    "mixture growth": lambda rows=500: (
        {"data": growth_cases.visits(rows)} | growth_cases.LONG | {"n_starts": None}
    ),
    "lta": lambda rows=1000, variables=5, classes=2: _panel(rows, variables, classes),
    "hmm": lambda rows=100, variables=3, classes=2, steps=30: {
        "data": _states(rows, variables, classes, steps),
        "n_states": classes,
        "subject": "id",
    },
    "dynamic_factor": lambda rows=300, variables=6: {
        "data": over_time_cases.factors(rows, variables, 1),
        "n_factors": 1,
    },
    "dynamic_factor lags": lambda rows=300, variables=8: {
        "data": over_time_cases.factors(rows, variables, 2),
        "n_factors": 2,
        "order": 2,
    },
    "regression": lambda rows=2000, variables=5: _patients(rows, variables, "y ~ x1 + region + {}"),
    "regression counts": lambda rows=2000, variables=5: _patients(
        rows, variables, "visits ~ x1 + region + {}", **regression_cases.INFLATED
    ),
    "regression mixed": lambda rows=3000, variables=5: _pupils(
        rows, variables, "y ~ x + time + {} + (time | pupil) + (1 | school)"
    ),
    "regression mixed logit": lambda rows=3000, variables=5: _pupils(
        rows, variables, "binary ~ x + {} + (1 | pupil)", family="binomial"
    ),
    "iv": lambda rows=2000, variables=5: _patients(rows, variables, "y ~ visits + {} | x1 + x2 + {}"),
    "heckman": lambda rows=2000, variables=5: _people(
        rows, variables, selection="d ~ x1 + z + {}", outcome="y ~ x1 + {}"
    ),
    "treatment_effect": lambda rows=2000, variables=5: _people(
        rows, variables, selection="d ~ x1 + z + {}", outcome="w ~ d + x1 + {}"
    ),
    "biprobit": lambda rows=2000, variables=5: _people(
        rows, variables, first="d ~ x1 + z + {}", second="b ~ x1 + {}"
    ),
    "cace": lambda rows=2000, variables=5: _trial(rows, variables),
    "joint": lambda rows=300: joint_cases.ARGUMENTS | {"data": joint_cases.visits(rows)},
    "spatial": lambda rows=1000, variables=5: _map(rows, variables),
    "spatial counts": lambda rows=1000, variables=5: _map(rows, variables, family="poisson"),
    "spatial points": lambda rows=200: _points(rows),
    "spatial_factor": lambda rows=1000, variables=5: _mapped_factor(rows, variables),
    "reliability": lambda rows=1000, variables=10: {"data_or_fit": simulated.factors(rows, 1, variables)},
    "polychoric": lambda rows=1000, variables=12: _items(rows, variables, simulated.ratings),
    "parallel_analysis": lambda rows=1000, variables=24: _items(rows, variables),
    "factorability": lambda rows=1000, variables=24: _items(rows, variables),
    "disattenuate": lambda rows=1000, variables=12: (
        _items(rows, variables)
        | {"items": dict(zip("abc", np.reshape(_names(variables), (3, -1)).tolist(), strict=True))}
    ),
    "icc": lambda rows=200, variables=4: {"data": simulated.factors(rows, 1, variables)},
    "kappa": lambda rows=200, variables=4: {"data": simulated.ratings(rows, 1, variables)},
    "simulate": lambda rows=1000, variables=12: {"model": _population(variables), "n": rows},
    "power": lambda rows=300, variables=12: {"population": _population(variables), "n": rows},
    "pool": lambda rows=1000, variables=12: {"fits": _fits(rows, variables)},
    "compare": lambda rows=1000, variables=12: _nested(rows, variables),
}
