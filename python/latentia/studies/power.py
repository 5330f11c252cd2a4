"""Power, bias and coverage, by fitting many simulated samples."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from latentia import _core, options
from latentia.errors import LatentiaError, ModelError, listing, quietly, quoted
from latentia.models import sem
from latentia.models.sem.request import Request
from latentia.results.fit import Fit, announce
from latentia.results.power import Power, Replications
from latentia.results.sem.fit import SemFit
from latentia.simulation.draw import MAX_VALUES
from latentia.studies import refits
from latentia.studies.analysis import freed
from latentia.studies.simulate import Population
from latentia.studies.truth import true_values
from latentia.workers import check_executor, spread

MAX_SIZES = 100
#: Sample sizes × replications × parameters.
MAX_ESTIMATES = 50_000_000
#: The rows in each group of the sample on which the analysis is tried first.
PILOT_ROWS = 5000


def power(
    population: Any,
    n: Any,
    *,
    model: str | Callable[..., Any] | None = None,
    replications: int = 1000,
    alpha: float = 0.05,
    seed: int = 0,
    kind: str | None = None,
    standardized: bool = False,
    thresholds: Any = None,
    missing_rate: Any = None,
    missing_by: Any = None,
    groups: Any = None,
    n_jobs: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
    **fit_options: Any,
) -> Power:
    """Find the power, bias and coverage of every parameter at each sample size, by simulation.

    Parameters
    ----------
    population : str or Fit
        Syntax with values, as for `simulate`; or any fit that can simulate, whose estimates are the truth.
    n : int or list of int
        The sample sizes, over all groups. They count subjects or clusters if the population fit has them.
    model : str or callable, optional
        The analysis: syntax, or a function from a frame to a fit. By default, the population's syntax
        with its values set free, or the call that made the population fit.
    replications : int, default 1000
        The number of samples of each size.
    alpha : float, default 0.05
        The level of the two-sided tests. Intervals have the coverage 1 − alpha.
    seed : int, default 0
        The same seed gives the same result.
    kind : {"sem", "cfa", "growth"}, default "sem"
        The function that fits syntax.
    standardized : bool, default False
        Read the population's values as ``std_all``.
    thresholds : list or dict, optional
        Cut points that make items ordinal, as for `simulate`.
    missing_rate : float or dict, optional
        The share of missing values, as for `simulate`.
    missing_by : str or dict, optional
        The variable that gaps depend on, as for `simulate`.
    groups : list or dict, optional
        The relative sizes of the groups, as for `simulate`.
    n_jobs : int, optional
        The number of threads; by default one per core. It never changes the result.
    executor : Executor or Client, optional
        A ``concurrent.futures.Executor`` or a Dask client, whose workers run the replications.
    progress : bool, optional
        Show a progress bar; by default once the study has run for 2 s.
    **fit_options
        Options of the analysis, such as ``estimator="MLR"``, ``std_lv=True`` or ``se="bootstrap"``.

    Returns
    -------
    Power
        With the tables `to_frame()` and `convergence`, and `plot()`.
    """
    check_executor(executor)
    asked = n[: MAX_SIZES + 1] if isinstance(n, range) else n
    sizes = sorted({options.whole("n", size, 2, MAX_VALUES) for size in options.several(asked)})
    if not 0 < len(sizes) <= MAX_SIZES:
        raise ModelError(f"n must be a sample size, or a list of up to {MAX_SIZES}.")
    count, alpha = options.whole("replications", replications, 2, 10**6), options.proportion("alpha", alpha)
    study = Study(sizes, count, alpha, options.seed(seed), options.Runtime.of(n_jobs), executor, progress)
    if callable(model) and (given := [*fit_options, *["kind"] * (kind is not None)]):
        raise ModelError(f"model is a function, so {listing(given)} belongs in its own call.")
    if isinstance(population, Fit):
        described = {
            "standardized": standardized or None,
            "thresholds": thresholds,
            "groups": groups,
            "kind": kind,
        }
        described |= {"missing_rate": missing_rate, "missing_by": missing_by}
        if given := [name for name, value in described.items() if value is not None]:
            raise ModelError(f"{listing(given)} needs a population in syntax, not a fit.")
        analyse = (
            model
            if callable(model)
            else refits.same_call(population, model, fit_options | {"n_jobs": n_jobs})
        )
        return announce(_of_fit(population, analyse, study, is_same=model is None and not fit_options))
    source = Population.of(
        population, standardized, thresholds, missing_rate, missing_by, groups, fit_options.pop("group", None)
    )
    kind = options.choice("kind", kind or "sem", ["sem", "cfa", "growth"])
    if callable(model):
        return announce(_of_syntax(source, model, study, in_core=False))
    request = Request.of(kind, "", fit_options | {"n_jobs": n_jobs})
    if given := [
        name for name in ("sample_cov", *request.design_columns()) if getattr(request, name) is not None
    ]:
        raise ModelError(
            f"{listing(given)} does not apply: each replication is a simple random sample of rows."
        )
    request.model = freed(source, kind == "growth", not request.std_lv) if model is None else model
    request.group = source.column if source.labels else None
    return announce(
        _of_syntax(source, partial(sem._fit, replace(request, progress=False)), study, in_core=True)
    )


@dataclass
class Study:
    sizes: list[int]
    count: int
    alpha: float
    seed: int
    runtime: options.Runtime
    executor: Any
    progress: bool | None

    def run(self, function: Callable[..., Any], n_rows: int, *arguments: Any) -> Any:
        if (total := len(self.sizes) * self.count) * n_rows > MAX_ESTIMATES:
            raise ModelError(
                f"sample sizes × replications × parameters is {total * n_rows:,}; the limit is "
                f"{MAX_ESTIMATES:,}."
            )
        with self.runtime.tracked(self.progress, total, "replication") as runtime:
            return spread(self.executor, function)(*arguments, self.count, runtime)

    def refit(self, draw: Any, analyse: Any, pilot: Fit, reference: Fit | None = None) -> list[Replications]:
        """The general loop, for analyses that the core cannot repeat by itself."""
        plan = refits.Plan(draw, analyse, refits.keys_of(pilot), reference, self.alpha, self.seed)
        return [Replications.of(own) for own in self.run(refits.replicate, len(plan.keys), plan, self.sizes)]


def _of_syntax(source: Population, analyse: Any, study: Study, in_core: bool) -> Power:
    n_rows = min(PILOT_ROWS / min(source.shares) * sum(source.shares), 100 * PILOT_ROWS)
    pilot = _pilot(analyse, source.draw(round(n_rows), study.seed), source)
    if not isinstance(pilot, SemFit) or [block.group for block in pilot.table.blocks] != [
        *range(len(source.groups))
    ]:
        raise ModelError(
            "a population in syntax needs an analysis by sem(), cfa() or growth(), with its groups."
        )
    groups = [source.groups[source.labels.index(label)] for label in pilot.group_labels] or source.groups
    truth, method = true_values(pilot, groups), pilot.recipe.method
    if in_core and not method.bootstrap and list(pilot.group_labels) == source.labels:
        sizes = [source.sizes(n) for n in study.sizes]
        found = study.run(_core.sem_power, len(truth), _compiled(source, pilot, study.seed), sizes)
        outcomes = [Replications.of_wald(own, study.alpha) for own in found]
    else:
        outcomes = study.refit(source.draw, analyse, pilot)
    shown = [
        not (row.exogenous or row.auxiliary) and (row.free is not None or row.op == ":=")
        for row in pilot.parameters
    ]
    return Power.of(
        pilot, truth, np.array(shown), dict(zip(study.sizes, outcomes, strict=True)), study.alpha, study.seed
    )


def _pilot(analyse: Any, data: Any, source: Population | None = None) -> Fit:
    """The analysis of one large sample, which shows its errors at once and gives its parameter table."""
    try:
        with quietly():
            pilot = analyse(data)
    except LatentiaError as error:
        raise type(error)(
            f"the analysis fails on a sample of {len(data):,} simulated rows: {error}"
        ) from None
    if not isinstance(pilot, Fit):
        raise ModelError(f"model must return one fit, not a {type(pilot).__name__}.")
    if not (pilot.converged and (pilot.se > 0).any() and getattr(pilot, "identified", True)):
        reason = " ".join(pilot.warnings[:1]) or "it has no standard errors."
        raise ModelError(f"the analysis fails on a sample of {len(data):,} simulated rows: {reason}")
    if isinstance(pilot, SemFit) and pilot.table.exploratory:
        raise ModelError(
            "rotated factors change their order and signs between samples. Use a confirmatory model."
        )
    for name, levels in (
        pilot.recipe.conventions.categories.items() if source and isinstance(pilot, SemFit) else ()
    ):
        assert source is not None
        if len(levels) != len(source.groups[0].thresholds.get(name, [])) + 1:
            raise ModelError(f"{quoted(name)} has a category that is empty even in {len(data):,} rows.")
    return pilot


def _compiled(source: Population, pilot: SemFit, seed: int) -> str:
    """The JSON form of the core's `Study`."""
    recipe, names = pilot.recipe, source.normals[0].names
    engine = "ordinal" if recipe.conventions.categories else "continuous"
    columns = [
        [[names.index(own) for own in recipe.products.get(name, [name])] for name in block.roles.observed]
        for block in pilot.table.blocks
    ]
    return json.dumps(
        {
            "populations": [normal.spec() for normal in source.normals],
            "model": json.loads(recipe.model),
            "engine": {engine: json.loads(recipe.options)},
            "columns": columns,
            "listwise": json.loads(recipe.options)["missing"] == "listwise",
            "seed": seed,
        }
    )


def _of_fit(population: Fit, analyse: Any, study: Study, is_same: bool) -> Power:
    units = getattr(population, "n_units", 0) or getattr(population, "n_clusters", population.n_obs)
    data = population.simulate(max(study.sizes[-1], min(units, PILOT_ROWS)), study.seed)
    pilot = _pilot(analyse, data)
    truth, warnings = refits.values_in(population, pilot, is_same)
    if (is_moving := refits.of_sample_bases(pilot)).any():
        truth[is_moving] = np.nan
        warnings.append(
            "poly(), ns() and scale() take their columns from each sample, so their coefficients and the "
            "intercept have no bias or coverage. Write the terms out, as with I(x^2)."
        )
    if any(
        getattr(population.design, part) is not None and getattr(pilot.design, part) is None
        for part in ("sampling", "cluster", "strata")
    ):
        warnings.append(
            "the replications are simple random samples, without the fit's sampling weights, clusters or "
            "strata. The power of such a design is usually lower."
        )
    outcomes = study.refit(refits.Sampler.of(population, list(data.columns)), analyse, pilot, population)
    shown = np.array([not (row.exogenous or row.auxiliary) for row in pilot.parameters]) & (pilot.se != 0)
    result = Power.of(
        pilot, truth, shown, dict(zip(study.sizes, outcomes, strict=True)), study.alpha, study.seed
    )
    result.warnings += warnings
    return result
