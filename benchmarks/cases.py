"""What `make bench` times. A new model adds its cases here, and a function of its name to peers.R."""

from collections.abc import Callable
from typing import Any, NamedTuple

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

MILLION = 1_000_000


class Case(NamedTuple):
    #: A function of both latentia and peers.R.
    function: str
    data: Callable[[], pd.DataFrame]
    arguments: dict[str, Any]
    has_peer: bool = True


def _factors(function: str, n_rows: int, n_factors: int, n_each: int) -> Case:
    model = simulated.factor_syntax(n_factors, n_each, chained=function == "sem")
    return Case(function, lambda: simulated.factors(n_rows, n_factors, n_each), {"model": model})


def _gaps(n_rows: int, n_factors: int, n_each: int, has_peer: bool) -> Case:
    """15% of the values are missing."""

    def data() -> pd.DataFrame:
        complete = simulated.factors(n_rows, n_factors, n_each)
        return complete.mask(np.random.default_rng(1).random(complete.shape) < 0.15)

    return Case(
        "cfa", data, {"model": simulated.factor_syntax(n_factors, n_each), "missing": "fiml"}, has_peer
    )


def _ordinal(n_rows: int, n_factors: int, n_each: int) -> Case:
    arguments = {"model": simulated.factor_syntax(n_factors, n_each), "ordered": True}
    return Case("cfa", lambda: simulated.ratings(n_rows, n_factors, n_each), arguments)


def _exploratory(n_rows: int, n_factors: int, n_each: int, **arguments: Any) -> Case:
    arguments |= {"n_factors": n_factors}
    return Case("efa", lambda: simulated.factors(n_rows, n_factors, n_each), arguments)


def _growth(n_rows: int, n_waves: int) -> Case:
    model = simulated.growth_syntax(n_waves)
    return Case("growth", lambda: simulated.trajectories(n_rows, n_waves), {"model": model})


def _levels(n_clusters: int, largest: int, n_factors: int, n_each: int) -> Case:
    block, sizes = simulated.factor_syntax(n_factors, n_each), 1 + np.arange(n_clusters) % largest
    arguments = {"model": f"level: 1\n{block}\nlevel: 2\n{block}", "cluster": "cluster"}
    return Case("sem", lambda: simulated.clustered(sizes, n_factors, n_each), arguments)


def _classes(
    n_rows: int, n_classes: int, n_items: int, n_options: int, n_covariates: int = 0, n_starts: int = 20
) -> Case:
    arguments: dict[str, Any] = {"n_classes": n_classes, "n_starts": n_starts}
    if n_covariates:
        arguments["membership"] = " + ".join(f"x{place + 1}" for place in range(n_covariates))
    return Case(
        "lca", lambda: simulated.classes(n_rows, n_classes, n_items, n_options, n_covariates), arguments
    )


def _profiles(n_rows: int, n_classes: int, n_items: int, covariance: str) -> Case:
    arguments = {"n_classes": n_classes, "covariance": covariance, "n_starts": 5}
    return Case("lpa", lambda: simulated.profiles(n_rows, n_classes, n_items), arguments)


def _class_growth(n_subjects: int, formula: str, family: str) -> Case:
    arguments = {"formula": formula, "n_classes": 3, "family": family, "subject": "id", "n_starts": 5}
    return Case("mixture", lambda: simulated.visits(n_subjects), arguments)


def _mixed_classes(n_rows: int, n_classes: int, n_each: int, n_starts: int = 20) -> Case:
    kinds = [kind for kind in ("binomial", "gaussian", "poisson") for _ in range(n_each)]
    family = {f"y{place + 1}": kind for place, kind in enumerate(kinds)}
    arguments = {"n_classes": n_classes, "n_starts": n_starts, "family": family, "class_varying": "residuals"}
    return Case("lca", lambda: simulated.mixed_classes(n_rows, n_classes, n_each), arguments)


_POPULATION = """
f1 =~ 0.8*y1 + 0.7*y2 + 0.7*y3 + 0.6*y4
f2 =~ 0.8*y5 + 0.7*y6 + 0.7*y7 + 0.6*y8
f3 =~ 0.8*y9 + 0.7*y10 + 0.7*y11 + 0.6*y12
f2 ~ 0.3*a*f1
f3 ~ 0.3*b*f2 + 0.1*f1
indirect := a*b
"""

CASES = {
    "cfa_small": _factors("cfa", 300, n_factors=3, n_each=3),
    "cfa_wide": _factors("cfa", 3_000, n_factors=10, n_each=10),
    "cfa_million": _factors("cfa", MILLION, n_factors=4, n_each=5),
    "sem_medium": _factors("sem", 800, n_factors=6, n_each=4),
    "sem_million": _factors("sem", MILLION, n_factors=4, n_each=5),
    "fiml_small": _gaps(500, n_factors=3, n_each=4, has_peer=True),
    "fiml_wide": _gaps(20_000, n_factors=10, n_each=10, has_peer=False),
    "wlsmv_medium": _ordinal(3_000, n_factors=5, n_each=8),
    "wlsmv_wide": _ordinal(5_000, n_factors=10, n_each=12),
    "efa_errors": _exploratory(2_000, n_factors=5, n_each=10, se="standard"),
    "efa_one_start": _exploratory(2_000, n_factors=5, n_each=10, se="none", n_starts=1),
    "efa_wide": _exploratory(3_000, n_factors=15, n_each=20),
    "growth_small": _growth(500, n_waves=6),
    "growth_million": _growth(MILLION, n_waves=6),
    "twolevel_small": _levels(200, largest=39, n_factors=3, n_each=3),
    "twolevel_wide": _levels(200, largest=39, n_factors=5, n_each=6),
    "twolevel_tall": _levels(5_000, largest=39, n_factors=3, n_each=3),
    "parallel": Case("parallel_analysis", lambda: simulated.factors(2_800, 5, 5), {"draws": 100}),
    "power": Case("power", pd.DataFrame, {"population": _POPULATION, "n": 300, "replications": 1000}, False),
    "lca_small": _classes(500, n_classes=3, n_items=8, n_options=2),
    "lca_wide": _classes(10_000, n_classes=5, n_items=25, n_options=4),
    "lca_covariates": _classes(2_000, n_classes=3, n_items=10, n_options=3, n_covariates=2),
    "lca_mixed": _mixed_classes(2_000, n_classes=3, n_each=3),
    "lca_mixed_large": _mixed_classes(20_000, n_classes=4, n_each=5, n_starts=5),
    "lca_choice": Case(
        "lca",
        lambda: simulated.classes(2_000, 3, 12, 2),
        {"n_classes": range(1, 7), "bootstrap": 100},
        has_peer=False,
    ),
    "lca_million": _classes(MILLION, n_classes=3, n_items=15, n_options=3, n_starts=3),
    "lca_million_auto": Case("lca", lambda: simulated.classes(MILLION, 5, 30, 2), {"n_classes": 5}, False),
    "lpa_small": _profiles(1_000, n_classes=3, n_items=6, covariance="EEI"),
    "lpa_large": _profiles(20_000, n_classes=4, n_items=8, covariance="VVV"),
    "mixture_normal": _class_growth(2_000, "y ~ time", "gaussian"),
    "mixture_counts": _class_growth(2_000, "count ~ time", "poisson"),
}
CASES |= {name: Case(*parts) for name, parts in irt_cases.CASES.items()}
CASES |= {name: Case(*parts) for name, parts in selection_cases.CASES.items()}
CASES |= {name: Case(*parts) for name, parts in spatial_cases.CASES.items()}
CASES |= {name: Case(*parts) for name, parts in regression_cases.CASES.items()}
CASES |= {name: Case(*parts) for name, parts in mixed_cases.CASES.items()}
CASES |= {name: Case(*parts) for name, parts in growth_cases.CASES.items()}
CASES |= {name: Case(*parts) for name, parts in joint_cases.CASES.items()}
CASES |= {name: Case(*parts) for name, parts in over_time_cases.CASES.items()}
