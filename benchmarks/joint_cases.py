"""Joint models. Each case is a function's name, its data, its arguments and whether R has a peer."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd


def visits(n_subjects: int) -> pd.DataFrame:
    """Up to 12 visits, until an event whose hazard follows the trajectory."""
    rng = np.random.default_rng(0)
    drug, level, slope = (
        rng.integers(2, size=n_subjects),
        *rng.normal([0.5, 0.2], [1, 0.2], (n_subjects, 2)).T,
    )
    rate = 1.2 * slope
    left = 1 + rate * rng.exponential(size=n_subjects) / np.exp(-4.4 + 1.2 * level)
    ends = np.where(left > 0, np.log(np.abs(left)) / rate, np.inf)
    leaves = rng.uniform(3, 12, n_subjects)
    subjects, times = np.nonzero(np.arange(12) < np.minimum(ends, leaves)[:, None])
    table = pd.DataFrame({"drug": drug, "end": np.minimum(ends, leaves), "dead": ends < leaves}).iloc[
        subjects
    ]
    outcome = level[subjects] + slope[subjects] * times + rng.normal(0, 0.35, len(times))
    return table.assign(id=subjects, time=times, y=outcome).reset_index(drop=True)


ARGUMENTS = {
    "longitudinal": "y ~ drug * time + (time | id)",
    "event": "Surv(end, dead) ~ drug",
    "time": "time",
}
CASES: dict[str, tuple[str, Callable[[], pd.DataFrame], dict[str, Any], bool]] = {
    "joint": ("joint", lambda: visits(312), ARGUMENTS, False),
    "joint_large": ("joint", lambda: visits(20_000), ARGUMENTS, False),
}
