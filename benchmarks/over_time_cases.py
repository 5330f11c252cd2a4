"""Change over time. Each case is a function's name, its data, its arguments and whether it has a peer.

The cases that differ only in size show how time and memory grow with subjects and with steps.
"""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

LSAY = [["ab39m", "ab39t", "ab39u", "ab39w", "ab39x"], ["ga33a", "ga33h", "ga33i", "ga33k", "ga33l"]]


def states(n_subjects: int, n_steps: int) -> pd.DataFrame:
    """Three states that last about ten steps, behind two Gaussian items."""
    rng = np.random.default_rng(0)
    state = rng.choice(3, (n_subjects, n_steps), p=[0.9, 0.07, 0.03]).cumsum(axis=1) + rng.choice(
        3, (n_subjects, 1)
    )
    values = rng.normal(np.array([[-1.5, -0.5], [0, 1], [1.8, 0]])[state.ravel() % 3])
    return pd.DataFrame(values, columns=["y1", "y2"]).assign(id=np.repeat(np.arange(n_subjects), n_steps))


def factors(n_steps: int, n_items: int, n_factors: int, missing: float = 0.0) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    series = [
        lfilter([1], [1, -slope], rng.normal(size=n_steps)) for slope in np.linspace(0.8, 0.4, n_factors)
    ]
    values = np.transpose(series) @ rng.normal(0.3, 0.6, (n_factors, n_items)) + rng.normal(
        size=(n_steps, n_items)
    )
    return pd.DataFrame(values).add_prefix("y").mask(rng.random(values.shape) < missing)


def dynamic_factor(data: pd.DataFrame, n_factors: int, intercepts: bool) -> Callable[[], float]:
    """The peer is statsmodels, with as many iterations as it needs."""
    from statsmodels.tsa.statespace.dynamic_factor import DynamicFactor

    assert not intercepts
    return lambda: DynamicFactor(data, k_factors=n_factors, factor_order=1).fit(disp=False, maxiter=2000).llf


def _hmm(n_subjects: int, n_steps: int, has_peer: bool = False) -> Any:
    return (
        "hmm",
        partial(states, n_subjects, n_steps),
        {"n_states": 3, "subject": "id", "n_starts": 5},
        has_peer,
    )


def _factors(n_steps: int, n_items: int, n_factors: int, missing: float = 0.0, has_peer: bool = True) -> Any:
    data = partial(factors, n_steps, n_items, n_factors, missing)
    return "dynamic_factor", data, {"n_factors": n_factors, "intercepts": False}, has_peer


CASES: dict[str, tuple[str, Callable[[], pd.DataFrame], dict[str, Any], bool]] = {
    "hmm_100x100": _hmm(100, 100, has_peer=True),
    "hmm_1000x100": _hmm(1_000, 100),
    "hmm_10000x100": _hmm(10_000, 100),
    "hmm_1x100000": _hmm(1, 100_000),
    "hmm_1x1000000": _hmm(1, 1_000_000),
    "dynamic_small": _factors(200, 4, 1),
    "dynamic_medium": _factors(1_000, 10, 2),
    "dynamic_gaps": _factors(1_000, 10, 2, missing=0.1),
    "dynamic_100000": _factors(100_000, 4, 1, has_peer=False),
    "dynamic_1000000": _factors(1_000_000, 4, 1, has_peer=False),
}
if "LATENTIA_REFERENCE" in os.environ:
    lsay = partial(pd.read_csv, Path(os.environ["LATENTIA_REFERENCE"]) / "data" / "lsay_attitudes_ri.csv")
    arguments = {"n_classes": 4, "waves": LSAY, "random_intercept": True}
    CASES["lsay_ri_lta"] = "lta", lsay, arguments | {"n_starts": 50}, False
    CASES["lsay_ri_lta_auto"] = "lta", lsay, arguments, False
