"""Item response models. Cases are laid out as in selection_cases.py."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import simulated


def answers(n_rows: int, n_factors: int, n_each: int, n_levels: int) -> pd.DataFrame:
    """Graded items in simple structure, on factors that correlate by 0.4."""
    rng, columns = np.random.default_rng(0), dict[str, Any]()
    shared, cuts = rng.normal(size=n_rows), np.linspace(-2, 2, n_levels + 1)[1:-1] * 1.5
    for _ in range(n_factors):
        ability = 0.4**0.5 * shared + 0.6**0.5 * rng.normal(size=n_rows)
        for _ in range(n_each):
            response = rng.uniform(0.9, 2.0) * ability + rng.uniform(-1, 1) + rng.logistic(size=n_rows)
            columns[f"y{len(columns) + 1}"] = np.searchsorted(cuts, response).astype(np.int8)
    return pd.DataFrame(columns)


def _case(n_rows: int, n_factors: int, n_each: int, n_levels: int, has_peer: bool) -> Any:
    arguments = {"itemtype": "2PL" if n_levels == 2 else "graded"}
    arguments |= {"model": simulated.factor_syntax(n_factors, n_each)} if n_factors > 1 else {}
    return "irt", lambda: answers(n_rows, n_factors, n_each, n_levels), arguments, has_peer


CASES: dict[str, tuple[str, Callable[[], pd.DataFrame], dict[str, Any], bool]] = {
    "irt_2pl": _case(10_000, 1, 40, 2, True),
    "irt_graded": _case(5_000, 1, 20, 5, True),
    "irt_million": _case(1_000_000, 1, 100, 2, False),
    "irt_conditional": (
        "irt",
        lambda: answers(10_000, 1, 100, 2),
        {"itemtype": "Rasch", "estimator": "CML"},
        False,
    ),
    "irt_five_factors": _case(3_000, 5, 5, 5, False),
    "irt_ten_factors": _case(1_000, 10, 5, 5, False),
}
