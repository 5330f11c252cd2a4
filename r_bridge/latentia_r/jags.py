"""Four models with the same priors here and in JAGS, for the cross-check and the benchmark."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import latentia
from latentia.arrays import Floats
from latentia_r import session

lt: Any = latentia


class Pair(NamedTuple):
    data: pd.DataFrame
    fit: Callable[[pd.DataFrame], Any]
    #: The node in JAGS for each column of ``fit.posterior()``.
    nodes: dict[str, str]


def _cfa() -> Pair:
    items = [f"x{j}" for j in range(1, 7)]
    priors = {"loadings": "normal(1, 1)", "intercepts": "normal(4, 3)", "residuals": "inv_gamma(2, 1)"}
    priors["lv_covariances"] = "inv_wishart(4, 1)"
    nodes = {f"{item}~1": f"intercept[{j}]" for j, item in enumerate(items, 1)}
    nodes |= {f"{item}~~{item}": f"residual[{j}]" for j, item in enumerate(items, 1)}
    nodes |= {f"{'fg'[j > 3]}=~x{j}": f"loading[{j}]" for j in (2, 3, 5, 6)}
    nodes |= {"f~~f": "covariance[1,1]", "f~~g": "covariance[1,2]", "g~~g": "covariance[2,2]"}
    model = "f =~ x1 + x2 + x3; g =~ x4 + x5 + x6"
    data = lt.datasets.holzinger_swineford()[items]
    return Pair(data, lambda rows: lt.cfa(model, rows, estimator="bayes", priors=priors), nodes)


def _answers(chances: Floats, random: np.random.Generator) -> pd.DataFrame:
    return pd.DataFrame((random.random(chances.shape) < chances).astype(float)).add_prefix("y")


def _irt() -> Pair:
    random = np.random.default_rng(1)
    logits = np.linspace(-1, 1, 10) + np.linspace(0.8, 1.8, 10) * random.normal(size=(500, 1))
    priors = {"loadings": "lognormal(0, 0.5)", "thresholds": "normal(0, 2)"}
    nodes = {f"f1=~y{j}": f"loading[{j + 1}]" for j in range(10)}
    nodes |= {f"y{j}|t1": f"threshold[{j + 1}]" for j in range(10)}
    data = _answers(1 / (1 + np.exp(-logits)), random)
    return Pair(data, lambda rows: lt.irt(rows, "2PL", estimator="bayes", priors=priors), nodes)


def _lca() -> Pair:
    random = np.random.default_rng(2)
    chances = np.where(random.random((500, 1)) < 0.65, np.linspace(0.6, 0.85, 6), np.linspace(0.2, 0.4, 6))
    nodes = {f"y{j}|1.c{k}": f"share[{j + 1},{k}]" for j in range(6) for k in (1, 2)} | {
        "class_size.c1": "size[1]"
    }
    return Pair(_answers(chances, random), lambda rows: lt.lca(rows, 2, estimator="bayes"), nodes)


def _mixed() -> Pair:
    random, group = np.random.default_rng(3), np.repeat(np.arange(100), 8)
    x = random.normal(size=800)
    y = 1 + 0.5 * x + random.normal(0, 0.7, 100)[group] + random.normal(size=800)
    priors = {"intercepts": "normal(0, 5)", "regressions": "normal(0, 2)", "variances": "inv_gamma(2, 1)"}
    nodes = {
        "y~1": "intercept",
        "y~x": "slope",
        "y~~y": "variance[1]",
        "id.(Intercept)~~id.(Intercept)": "variance[2]",
    }
    data = pd.DataFrame({"y": y, "x": x, "id": group + 1})
    return Pair(
        data, lambda rows: lt.regression("y ~ x + (1 | id)", rows, estimator="bayes", priors=priors), nodes
    )


PAIRS = {"cfa": _cfa, "irt": _irt, "lca": _lca, "mixed": _mixed}


def sample(name: str, pair: Pair, draws: int = 1000) -> tuple[Floats, float]:
    """Four chains of JAGS's draws of the pair's nodes, and the seconds that they took."""
    nodes, values = list(pair.nodes.values()), pair.data.to_numpy(float)
    found = session.call("jags", "sample_jags", model=name, y=values, nodes=nodes, draws=draws)
    return np.asarray(found["draws"]), float(np.ravel(found["seconds"])[0])


def mixing(draws: Floats) -> Floats:
    """By R's posterior package: each column's R-hat, and its bulk and tail effective sample size."""
    return np.asarray(session.call("jags", "mixing", draws=draws, chains=4))
