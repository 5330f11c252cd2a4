"""Growth mixtures. Each case is a function's name, its data, its arguments and whether R has a peer."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

WAVES = [f"y{time}" for time in range(5)]
WIDE = "".join(f"i =~ 1*{name}\ns =~ {time}*{name}\n" for time, name in enumerate(WAVES))
LONG = {"formula": "y ~ time", "n_classes": 3, "subject": "id", "random": "1 + time", "n_starts": 10}


def visits(n_subjects: int) -> pd.DataFrame:
    """Five visits at each subject's own times, in three classes."""
    rng = np.random.default_rng(0)
    means = np.array([[2.0, 0.0], [3.0, 1.0], [5.5, -0.5]])[rng.choice(3, n_subjects, p=[0.5, 0.3, 0.2])]
    lines = np.repeat(means + rng.normal(size=(n_subjects, 2)) * [0.9, 0.25], 5, axis=0)
    time = np.tile(np.arange(5), n_subjects) + rng.uniform(-0.2, 0.2, 5 * n_subjects)
    level = lines[:, 0] + lines[:, 1] * time
    data = pd.DataFrame({"id": np.repeat(np.arange(n_subjects), 5), "time": time})
    return data.assign(y=level + 0.8 * rng.normal(size=len(time)), count=rng.poisson(np.exp(level / 3)))


def waves(n_subjects: int) -> pd.DataFrame:
    """The same in wide form, with a tenth of the later values missing."""
    values = visits(n_subjects)["y"].to_numpy(copy=True).reshape(-1, 5)
    values[:, 1:][np.random.default_rng(1).random((n_subjects, 4)) < 0.1] = np.nan
    return pd.DataFrame(values, columns=WAVES)


CASES: dict[str, tuple[str, Callable[[], pd.DataFrame], dict[str, Any], bool]] = {
    "gmm_2k": ("mixture", lambda: visits(2000), LONG, False),
    "gmm_20k": ("mixture", lambda: visits(20_000), LONG, False),
    "gmm_200k": ("mixture", lambda: visits(200_000), LONG, False),
    "gmm_wide_2k": ("growth", lambda: waves(2000), {"model": WIDE, "n_classes": 3, "n_starts": 10}, False),
    "gmm_counts": (
        "mixture",
        lambda: visits(1000),
        LONG | {"formula": "count ~ time", "family": "poisson", "random": "1"},
        False,
    ),
}
if folder := os.environ.get("LATENTIA_REFERENCE"):
    TREND = "age65 + I(age65^2)"
    CASES["gmm_paquid"] = (
        "mixture",
        lambda: pd.read_csv(Path(folder) / "data" / "paquid.csv"),
        {"formula": f"normMMSE ~ {TREND}", "subject": "ID", "random": TREND, "common": "CEP"}
        | {"n_classes": 2, "n_starts": 50},
        False,
    )
