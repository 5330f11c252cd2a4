"""Mixed models. Each case is a function's name, its data, its arguments and whether R has a peer."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def pupils(n_schools: int, n_each: int, n_times: int) -> pd.DataFrame:
    """Pupils within schools, each with a level and a slope."""
    rng, pupil = np.random.default_rng(0), np.repeat(np.arange(n_schools * n_each), n_times)
    school, n = pupil // n_each, len(pupil)
    time, x = np.arange(n) % n_times + rng.uniform(-0.3, 0.3, n), rng.normal(size=n)
    level, slope = rng.normal(size=(2, n_schools * n_each))[:, pupil]
    shared, trend = rng.normal(size=(2, n_schools))[:, school]
    y = level + 0.6 * shared + (0.5 + 0.3 * slope + 0.1 * level + 0.2 * trend) * time + x + rng.normal(size=n)
    count = rng.poisson(np.exp(0.8 + 0.3 * x + 0.5 * level)) * (rng.logistic(size=n) > 0.5 * x - 1)
    binary = (rng.logistic(size=n) < 0.8 * x + level - 0.5).astype(int)
    return pd.DataFrame(
        {"y": y, "count": count, "binary": binary, "x": x, "time": time, "pupil": pupil, "school": school}
    )


def inst_eval() -> pd.DataFrame:
    """Ratings of lecturers by students. They come with lme4, so this needs R."""
    from latentia_r import session

    data: pd.DataFrame = session.call(Path(__file__).with_name("peers.R"), "inst_eval")
    return data.astype(dict.fromkeys(["service", "s", "d", "dept"], "category"))


def _case(data: Callable[[], pd.DataFrame], formula: str, has_peer: bool = True, **options: Any) -> Any:
    return "regression", data, {"formula": formula} | options, has_peer


CASES: dict[str, tuple[str, Callable[[], pd.DataFrame], dict[str, Any], bool]] = {
    "mixed_nested": _case(lambda: pupils(100, 40, 6), "y ~ time + x + (time | school/pupil)"),
    "mixed_crossed": _case(inst_eval, "y ~ service + (1 | s) + (1 | d) + (1 | dept)"),
    "mixed_logistic": _case(
        lambda: pupils(100, 20, 10), "binary ~ time + x + (1 | pupil)", family="binomial", n_quad=9
    ),
    "mixed_zeros": _case(
        lambda: pupils(50, 20, 10),
        "count ~ time + x + (1 | pupil)",
        family="poisson",
        zero_inflation="x",
        n_quad=1,
    ),
    "mixed_million": _case(lambda: pupils(1_000, 100, 10), "y ~ time + x + (time | pupil)", False),
    "mixed_million_logistic": _case(
        lambda: pupils(1_000, 100, 10), "binary ~ time + x + (1 | pupil)", False, family="binomial"
    ),
}
