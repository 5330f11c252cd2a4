"""Regressions without random effects, and instruments. Cases are laid out as in selection_cases.py."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

TERMS = "x1 + x2 + x3 + x4 + region"
INFLATED = {"family": "negative_binomial", "zero_inflation": "x1 + x2"}


def patients(n_rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=["x1", "x2", "x3", "x4"])
    data["region"] = pd.Categorical.from_codes(rng.integers(4, size=n_rows), pd.Index(list("abcd")))
    predictor = 1 + 0.4 * data["x1"] - 0.3 * data["x3"] + 0.2 * (data["region"] == "b")
    is_user = 1 - 0.7 * data["x2"] + rng.logistic(size=n_rows) > 0
    data["visits"] = rng.poisson(np.exp(predictor) * rng.gamma(2, 0.5, n_rows)) * is_user
    return data.assign(event=is_user.astype(int), y=predictor + rng.normal(size=n_rows))


def _case(n_rows: int, outcome: str, has_peer: bool, **options: Any) -> Any:
    return "regression", lambda: patients(n_rows), {"formula": f"{outcome} ~ {TERMS}", **options}, has_peer


CASES: dict[str, tuple[str, Callable[[], pd.DataFrame], dict[str, Any], bool]] = {
    "zero_inflated": _case(5_000, "visits", True, **INFLATED),
    "hurdle": _case(5_000, "visits", True, family="negative_binomial", hurdle="x1 + x2"),
    "inflated_million": _case(1_000_000, "visits", False, **INFLATED),
    "logit_million": _case(1_000_000, "event", True, family="binomial"),
    "iv_million": ("iv", lambda: patients(1_000_000), {"formula": "y ~ visits + x3 | x1 + x2 + x3"}, False),
}
