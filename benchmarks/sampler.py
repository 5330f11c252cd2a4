"""The smallest effective sample size per second, beside JAGS. Both run four chains of 1,000 draws."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import latentia as lt
from latentia_r import jags

DEMOCRACY = """
    ind60 =~ x1 + x2 + x3; dem60 =~ y1 + y2 + y3 + y4; dem65 =~ y5 + y6 + y7 + y8
    dem60 ~ ind60; dem65 ~ ind60 + dem60
    y1 ~~ y5; y2 ~~ y4 + y6; y3 ~~ y7; y4 ~~ y8; y6 ~~ y8
"""


def _timed(run: Callable[[], Any]) -> tuple[Any, float]:
    """The second run, so that nothing is imported in it."""
    run()
    start = time.perf_counter()
    return run(), time.perf_counter() - start


def main() -> None:
    print("| Model | Seconds | Effective draws per second | JAGS | Ratio |\n|---|--:|--:|--:|--:|")
    for name, make in jags.PAIRS.items():
        pair = make()
        fit, seconds = _timed(partial(pair.fit, pair.data))
        draws, theirs = jags.sample(name, pair)
        own = jags.mixing(fit.posterior()[list(pair.nodes)].to_numpy())[:, 1:].min() / seconds
        other = jags.mixing(draws)[:, 1:].min() / theirs
        print(f"| {name} | {seconds:.2f} | {own:,.0f} | {other:,.0f} | {own / other:,.0f} |", flush=True)
    data = lt.datasets.political_democracy()
    fit, seconds = _timed(lambda: lt.sem(DEMOCRACY, data, estimator="bayes", draws=1000))
    print(f"| political democracy | {seconds:.2f} | {fit.mixing.least_effective / seconds:,.0f} | | |")


if __name__ == "__main__":
    main()
