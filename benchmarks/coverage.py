"""How often 95% intervals hold the truth, for one model of each family. Prints Markdown."""

import argparse
import warnings

import numpy as np
import pandas as pd
from populations import POPULATIONS, Population

import latentia as lt

LIMITS = 0.93, 0.97


def intervals(fit) -> pd.DataFrame:
    """By names such as ``y~x``, with ``@2`` for the second class or level."""
    table = fit.estimates()
    names = table["lhs"] + table["op"] + table["rhs"]
    for column in {"latent_class", "level"} & set(table):
        names += ["" if pd.isna(place) else f"@{place}" for place in table[column]]
    return table.set_index(names)


def replicate(population: Population, seeds: range) -> pd.DataFrame:
    """A row for each parameter and sample. A fit that did not converge has no intervals."""
    truth, samples = pd.Series(population.truth, dtype=float), []
    for seed in seeds:
        fit = population.fit(seed)
        found = intervals(fit).loc[truth.index, ["est", "se", "ci_lower", "ci_upper"]]
        samples.append((found if fit.converged else found * np.nan).assign(truth=truth))
    return pd.concat(samples)


def by_parameter(samples: pd.DataFrame) -> pd.DataFrame:
    """A missing interval counts as a miss. "on logs" is the Wald interval of a positive estimate's log."""
    ratios = (samples["est"] / samples["truth"]).where((samples["truth"] > 0) & (samples["est"] > 0))
    marked = samples.assign(
        covers=samples["truth"].between(samples["ci_lower"], samples["ci_upper"]),
        on_logs=np.log(ratios).abs() < 1.96 * samples["se"] / samples["est"],
        missing=samples["se"].isna(),
        error=samples["est"] - samples["truth"],
    ).groupby(level=0, sort=False)
    spread = marked["est"].std()
    return pd.DataFrame(
        {
            "coverage": marked["covers"].mean(),
            "on logs": marked["on_logs"].mean().where(marked["truth"].first() > 0),
            "missing": marked["missing"].sum(),
            "bias / SD": marked["error"].mean() / spread,
            "SE / SD": marked["se"].mean() / spread,
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default all of: {', '.join(POPULATIONS)}")
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--parameters", action="store_true", help="also print a row for each parameter")
    given = parser.parse_args()
    warnings.simplefilter("ignore", lt.LatentiaWarning)
    print(
        "Monte Carlo standard error of one parameter's coverage: "
        f"{np.sqrt(0.95 * 0.05 / given.samples):.1%}\n"
    )
    print("| Name | Model | Parameters | Mean | Range | Outside 93–97% |\n|---|---|---|---|---|---|")
    for name in given.names or POPULATIONS:
        population, seeds = POPULATIONS[name], range(given.first_seed, given.first_seed + given.samples)
        table = by_parameter(replicate(population, seeds))
        coverage = table["coverage"]
        outside = ", ".join(
            f"`{row}` {share:.1%}" for row, share in coverage[~coverage.between(*LIMITS)].items()
        )
        cells = [f"`{name}`", population.description, str(len(table)), f"{coverage.mean():.1%}"]
        cells += [f"{100 * coverage.min():.1f}–{coverage.max():.1%}", outside.replace("|", r"\|")]
        print(f"| {' | '.join(cells)} |", flush=True)
        if given.parameters:
            print(table.round(3).to_string())


if __name__ == "__main__":
    main()
