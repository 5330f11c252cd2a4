"""Simulation-based calibration of the sampler, for each engine (Talts and others, 2018).

    python benchmarks/calibration.py [REPLICATIONS] [ENGINE ...]

Parameters are drawn from the prior and data from them. If the posterior is right, the rank of each true
value among the draws is uniform.
"""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import latentia as lt

SHORT = {
    "estimator": "bayes",
    "chains": 2,
    "draws": 250,
    "warmup": 100,
    "target_accept": 0.9,
    "progress": False,
}
N_BINS = 10
NORMAL = {"intercepts": "normal(0, 1)", "variances": "inv_gamma(6, 4)"}
SLOPES = {"intercepts": "normal(0, 0.7)", "regressions": "normal(0, 0.7)"}
LOADINGS = {"loadings": "lognormal(0, 0.3)"}


def template() -> pd.DataFrame:
    """Rows whose covariates and clusters every replication keeps."""
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(30), 5)
    values = rng.normal(size=(150, 4)) + rng.normal(size=(150, 1)) + rng.normal(size=(30, 1))[group]
    rows = pd.DataFrame(values, columns=list("abcd")).assign(x=rng.normal(size=150), id=group)
    visit = np.tile(np.arange(5.0), 30)
    rows = rows.assign(visit=visit, end=4.1 + group / 10, dead=group % 2)
    return rows.join((rows[list("abcd")] > 0).astype(int).add_suffix("2"))


BINARY = ["a2", "b2", "c2", "d2"]
RING = np.roll(np.eye(150), 1, axis=0)
#: Each engine's call, with priors that do not depend on the data.
ENGINES: dict[str, Callable[..., Any]] = {
    "moments": partial(lt.cfa, "f =~ a + b + c + d", priors=NORMAL | LOADINGS),
    "two levels": partial(lt.sem, "level: 1\na ~ x\nlevel: 2\na ~~ a", cluster="id", priors=NORMAL | SLOPES),
    "quadrature": partial(
        lt.irt, itemtype="2PL", items=BINARY, priors=LOADINGS | {"thresholds": "normal(0, 0.7)"}
    ),
    "classes": partial(
        lt.lca, n_classes=2, items=BINARY, n_starts=4, priors={"probabilities": "dirichlet(2)"}
    ),
    "chain": partial(
        lt.hmm,
        n_states=2,
        items=BINARY,
        subject="id",
        family="nominal",
        n_starts=4,
        priors={"probabilities": "dirichlet(2)"},
    ),
    "regression": partial(lt.regression, "a2 ~ x", family="binomial", priors=SLOPES),
    "mixed": partial(lt.regression, "a ~ x + (1 | id)", priors=NORMAL | SLOPES),
    "selection": partial(lt.biprobit, "a2 ~ x", "b2 ~ x", priors=SLOPES | {"rho": "uniform(-0.8, 0.8)"}),
    "joint": partial(
        lt.joint,
        "a ~ visit + (1 | id)",
        "Surv(end, dead) ~ 1",
        time="visit",
        priors=NORMAL
        | {"regressions": "normal(0, 0.3)", "event~1": "normal(-2, 0.4)", "shape": "lognormal(0, 0.2)"},
    ),
    "spatial": partial(
        lt.spatial,
        "a ~ x",
        neighbors=RING + RING.T,
        kind="error",
        priors=NORMAL | SLOPES | {"rho": "uniform(-0.8, 0.8)"},
    ),
    "state space": partial(
        lt.dynamic_factor,
        n_factors=1,
        items=list("abc"),
        priors=NORMAL | LOADINGS | {"f1~f1.lag1": "uniform(-0.8, 0.8)"},
    ),
}


def statistics(fit: Any, values: np.ndarray) -> np.ndarray:
    """The free parameters, or functions of class models that do not depend on the labels."""
    if not any(row.latent_class for row in fit.parameters):
        return values[[row.free is not None for row in fit.parameters]]
    items, sizes = [row.op == "|" and row.lhs in BINARY for row in fit.parameters], values[-2:]
    one, two = (values[np.array([row.latent_class == k for row in fit.parameters]) & items] for k in (1, 2))
    stays = values[[row.lhs == "transition" and row.rhs == str(row.latent_class) for row in fit.parameters]]
    shared = np.vstack([sizes[0] * one + sizes[1] * two, np.abs(one - two)])[1::2]
    return np.vstack([shared, np.sort(stays, axis=0)])


def calibrate(name: str, n_replications: int) -> str:
    call, ranks, n_refused = ENGINES[name], [], 0
    first = call(data=template(), **SHORT)
    for seed in range(n_replications):
        rows = first.simulate_prior(seed=seed)
        try:
            fit = call(data=rows, seed=seed, **SHORT)
        except lt.DataError:
            n_refused += 1
            continue
        truth = statistics(first, np.array(rows.attrs["parameters"])[:, None])
        ranks.append((statistics(fit, fit.draws.values[:, :495:5]) < truth).sum(axis=1))
    counts = [np.bincount(column * N_BINS // 100, minlength=N_BINS) for column in np.transpose(ranks)]
    least = min(1.0, len(counts) * stats.chisquare(counts, axis=1).pvalue.min())
    covered = np.mean((np.array(ranks) >= 5) & (np.array(ranks) < 95))
    return f"| {name} | {n_replications - n_refused} | {len(counts)} | {covered:.1%} | {least:.2f} |"


if __name__ == "__main__":
    warnings.simplefilter("ignore", lt.LatentiaWarning)
    print(
        "| Engine | Data sets | Parameters | In the 90% interval | Bonferroni p of uniform ranks "
        "|\n|---|--:|--:|--:|--:|"
    )
    for engine in sys.argv[2:] or ENGINES:
        print(calibrate(engine, int(sys.argv[1]) if sys.argv[1:] else 200), flush=True)
