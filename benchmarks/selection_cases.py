"""The selection models. Each case is a function's name, its data, its arguments and whether R has a peer."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

TERMS = "x1 + x2 + x3 + x4"


def people(n_rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(n_rows, 5)), columns=["x1", "x2", "x3", "x4", "z"])
    shared, own = rng.normal(size=(2, n_rows))
    chosen = 0.3 + 0.5 * data["x1"] - 0.3 * data["x2"] + 0.8 * data["z"] + shared > 0
    y = 0.2 + 0.6 * data["x1"] + 0.4 * data["x3"] + 0.5 * shared + 0.75**0.5 * own
    return data.assign(d=chosen.astype(int), y=y.where(chosen), b=(y > 0).astype(int))


CASES: dict[str, tuple[str, Callable[[], pd.DataFrame], dict[str, Any], bool]] = {
    "biprobit": (
        "biprobit",
        lambda: people(20_000),
        {"first": f"d ~ {TERMS} + z", "second": f"b ~ {TERMS} + z"},
        True,
    ),
    "heckman_million": (
        "heckman",
        lambda: people(1_000_000),
        {"selection": f"d ~ {TERMS} + z", "outcome": f"y ~ {TERMS}"},
        False,
    ),
}
