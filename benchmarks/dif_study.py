"""The error rates and power of `lt.dif`, by simulation.

    python benchmarks/dif_study.py [REPLICATIONS]

Two groups of 1,000 answer ten two-parameter items. The focal group's mean is 0.5 lower.
"""

import sys
import warnings

import numpy as np
import pandas as pd

import latentia as lt

N_ROWS, N_ITEMS, SHIFT = 2000, 10, 0.6
#: The items that are harder for the focal group, and whether the anchors are purified.
CONDITIONS = [([], True), ([1, 4, 7], True), ([1, 4, 7], False)]


def sample(harder: list[int], seed: int) -> pd.DataFrame:
    rng, is_focal = np.random.default_rng(seed), np.arange(N_ROWS)[:, None] % 2
    places = np.linspace(-1.2, 1.2, N_ITEMS) + SHIFT * is_focal * np.isin(np.arange(N_ITEMS), harder)
    predictors = np.resize([1.0, 1.3, 1.7], N_ITEMS) * (
        rng.normal(size=(N_ROWS, 1)) - 0.5 * is_focal - places
    )
    answers = predictors + rng.logistic(size=predictors.shape) > 0
    return pd.DataFrame(answers.astype(int)).add_prefix("u").assign(group=is_focal[:, 0])


def main(replications: int = 100) -> None:
    warnings.simplefilter("ignore", lt.LatentiaWarning)
    for harder, purify in CONDITIONS:
        tables = [
            lt.dif(sample(harder, seed), group="group", purify=purify, progress=False).to_frame()
            for seed in range(replications)
        ]
        flags, pvalues = (np.array([table[name] for table in tables]) for name in ("biased", "pvalue"))
        print(
            f"{len(harder)} biased, purify={purify}:",
            f"sound items with p < 0.05: {(np.delete(pvalues, harder, axis=1) < 0.05).mean():.3f};",
            f"any sound item flagged: {np.delete(flags, harder, axis=1).any(axis=1).mean():.2f};",
            f"power: {flags[:, harder].mean() if harder else np.nan:.2f}",
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
