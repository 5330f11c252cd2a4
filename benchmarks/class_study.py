"""Simulations of the tests of the number of classes, and of three-step intervals. Prints Markdown."""

import argparse
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

import latentia as lt

ITEMS = [f"u{j}" for j in range(1, 7)]
#: Which items each class tends to endorse.
PATTERNS = np.array([[1, 1, 1, 1, 1, 1], [1, 1, 1, 0, 0, 0], [0, 0, 0, 0, 0, 0]])
#: With this many draws a p-value of 0.05 is possible, so a valid test rejects exactly 5% of the time.
DRAWS = 19
SLOPES, MEANS, RISKS, RATES = np.array([[0, 0.8, -0.5], [0, 0.5, 1], [0.25, 0.45, 0.65], [1, 2, 3]])


def _answers(rng: np.random.Generator, members: np.ndarray, strength: float) -> pd.DataFrame:
    chances = np.where(PATTERNS, strength, 1 - strength)[members]
    return pd.DataFrame((rng.random(chances.shape) < chances).astype(int), columns=ITEMS)


def _rejections(name: str, compare: Callable[[np.random.Generator], pd.DataFrame], n_samples: int) -> None:
    rng = np.random.default_rng(1)
    pvalues = pd.concat([compare(rng) for _ in range(n_samples)])[
        ["blrt_pvalue", "vlmr_pvalue", "vuong_pvalue"]
    ].dropna()
    rates = " | ".join(f"{rate:.1%}" for rate in (pvalues <= 0.05).mean())
    print(f"| {name} | {len(pvalues)} of {n_samples} | {rates} |", flush=True)


def error_rates(n_samples: int) -> None:
    """How often each test at the 5% level asks for one class more than there are."""

    def classes(present: list[int]) -> Callable[[np.random.Generator], pd.DataFrame]:
        return lambda rng: lt.lca(
            _answers(rng, rng.choice(present, 500), 0.8),
            [len(present) + 1],
            bootstrap=DRAWS,
            seed=rng.integers(2**62),
        ).to_frame()

    print("| True model | Samples tested | Bootstrap test | VLMR | Vuong's own |\n|---|---|---|---|---|")
    _rejections("1 class", classes([0]), n_samples)
    _rejections("2 classes", classes([0, 2]), n_samples)


def _covered(rng: np.random.Generator, strength: float) -> dict[str, list[np.ndarray]]:
    """For each method and kind of parameter, whether each interval holds the truth; NaN if there is none."""
    x = rng.normal(size=1000)
    members = np.argmax(np.outer(x, SLOPES) - [0, 0.4, 0.6] + rng.gumbel(size=(1000, 3)), axis=1)
    data = _answers(rng, members, strength).assign(
        x=x,
        y=MEANS[members] + rng.normal(size=1000),
        adjusted=MEANS[members] + 0.5 * x + rng.normal(size=1000),
        event=(rng.random(1000) < RISKS[members]).astype(int),
        count=rng.poisson(RATES[members]),
    )
    fit = lt.lca(data, 3, items=ITEMS, n_starts=10, na_values=[])
    # Each fitted class is the true class with its rank in the number of items endorsed.
    true = np.argsort(np.argsort(-fit.profiles().xs(1, level="level").sum().to_numpy()))

    def holds(table: pd.DataFrame, truth: np.ndarray) -> np.ndarray:
        inside = (table["ci_lower"] <= truth) & (truth <= table["ci_upper"])
        return np.where(table["se"].isna(), np.nan, inside)

    found, reference = {}, int(np.argmin(true)) + 1
    for method in ["ml", "bch", "two_step"]:
        steps = fit.three_step(
            covariates="x", distal=["y", "event", "count"], family={"count": "poisson"}, method=method
        )
        adjusted = fit.three_step(distal="adjusted", adjust="x", method=method).contrasts(reference)
        means, others = steps.means(), true[true > 0]
        found[method] = [
            holds(steps.contrasts(reference).iloc[:2], SLOPES[others]),
            *(
                holds(means.iloc[3 * j : 3 * j + 3], truth[true])
                for j, truth in enumerate([MEANS, RISKS, RATES])
            ),
            holds(adjusted, MEANS[others]),
        ]
    return found | {"entropy": [np.array([fit.entropy])]}


def coverage(n_samples: int) -> None:
    """The share of 95% intervals that hold the truth."""
    print("| Entropy | Method | Log odds | Mean | Probability | Rate | Adjusted difference | No interval |")
    print("|---" * 8 + "|")
    for strength in [0.9, 0.8]:
        rng = np.random.default_rng(2)
        samples = [_covered(rng, strength) for _ in range(n_samples)]
        entropy = np.mean([sample["entropy"] for sample in samples])
        for method in ["ml", "bch", "two_step"]:
            kinds = [
                np.concatenate(kind) for kind in zip(*(sample[method] for sample in samples), strict=True)
            ]
            shares = [*map(np.nanmean, kinds), np.isnan(np.concatenate(kinds)).mean()]
            print(
                f"| {entropy:.2f} | `{method}` | {' | '.join(f'{share:.1%}' for share in shares)} |",
                flush=True,
            )


if __name__ == "__main__":
    studies = {"error_rates": error_rates, "coverage": coverage}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--samples", type=int, default=400)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", lt.LatentiaWarning)
    studies[arguments.study](arguments.samples)
