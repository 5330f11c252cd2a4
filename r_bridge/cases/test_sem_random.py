"""Seeded random models, data and options, against lavaan."""

import numpy as np
import pandas as pd
import pytest

import latentia as lt

pytestmark = pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")


def random_model(rng, n_rows):
    """Statements in random order, and skewed data in mixed units that they nearly fit."""
    lines, columns, factors = [], {}, {}

    def noise():
        return 0.8 * rng.standard_normal(n_rows) + 0.4 * rng.exponential(size=n_rows)

    def signed(low, high):
        return rng.uniform(low, high) * rng.choice([1, 1, 1, -1])

    for name in ["age", "dose"][: rng.integers(0, 3)]:
        columns[name] = rng.normal(1, 1, n_rows)
    common, causes = rng.standard_normal(n_rows), dict(columns)
    for factor in ["f", "g", "h"][: rng.integers(1, 4)]:
        parents = [name for name in causes if rng.random() < 0.6]
        factors[factor] = (
            noise() + 0.5 * common * (not parents) + sum(signed(0.3, 0.5) * causes[name] for name in parents)
        )
        causes[factor] = factors[factor]
        if parents:
            lines.append(f"{factor} ~ " + " + ".join(f"b_{factor}_{name}*{name}" for name in parents))
            lines.append(f"twice_{factor} := 2*b_{factor}_{parents[0]} + b_{factor}_{parents[-1]}^2")
        items = [f"{factor}{number}" for number in range(rng.integers(4, 6))]
        tied = rng.random() < 0.3
        for position, item in enumerate(items):
            loading, unit = (
                (0.9, 1.0) if tied and position > 1 else (signed(0.7, 1.2), rng.choice([0.5, 1, 3]))
            )
            columns[item] = rng.normal() + unit * (loading * factors[factor] + 0.8 * noise())
        terms = [
            f"l_{factor}*{item}" if tied and position > 1 else item for position, item in enumerate(items)
        ]
        lines.append(f"{factor} =~ " + " + ".join(terms))
        if rng.random() < 0.3:
            lines.append(f"{items[-1]} ~~ {items[1]}")
    if rng.random() < 0.5:
        columns["outcome"] = noise() + 0.5 * sum(factors.values())
        lines.append("outcome ~ " + " + ".join(factors))
    return "\n".join(rng.permutation(lines)), pd.DataFrame(columns)


def random_options(rng, data):
    """Options, with the gaps and columns that they need added to `data`."""
    estimator = str(rng.choice(["ML", "ML", "MLR", "MLR", "MLM", "MLMV", "GLS", "ULS", "WLS"]))
    options = {
        "estimator": estimator,
        "std_lv": bool(rng.random() < 0.3),
        "fixed_x": bool(estimator.startswith("ML") and rng.random() < 0.7),
    }
    if rng.random() < 0.4:
        for name in [name for name in data if name[-1] in "12"][:4]:
            data.loc[rng.random(len(data)) < 0.06, name] = np.nan
    elif rng.random() < 0.3:
        options["meanstructure"] = True
    if rng.random() < 0.4:
        data["site"] = np.arange(len(data)) * rng.integers(2, 4) // len(data)
        kinds = [
            "loadings",
            "intercepts",
            "residuals",
            "regressions",
            "residual_covariances",
            "lv_covariances",
        ]
        options |= {"group": "site", "group_equal": kinds[: rng.integers(0, 7)]}
    if estimator in ("ML", "MLR", "MLM") and rng.random() < 0.25:
        data["weight"], options["sampling_weights"] = rng.uniform(0.5, 2, len(data)), "weight"
        options["fixed_x"] &= not data.isna().any(axis=None)  # lavaan stops with an error otherwise.
    # lavaan refuses MLM with both weights and clusters.
    if (
        estimator in ("ML", "MLR", "MLM")
        and rng.random() < 0.25
        and not (estimator == "MLM" and "weight" in data)
    ):
        data["room"], options["cluster"] = np.arange(len(data)) // 5, "room"
    return options


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.full] * (seed >= 12)) for seed in range(220)]
)
def test_random_model(agrees, seed):
    rng = np.random.default_rng(seed)
    model, data = random_model(rng, 1200)
    options = random_options(rng, data)
    agrees(lt.sem(model, data, **options))
