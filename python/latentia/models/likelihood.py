"""The path from a compiled model to its fit, for every ``Likelihood`` of the core.

A public function takes ``**common: Unpack[FitOptions]``, calls `refuse_others`, reads its arrays
from a `Source`, fills a `Compiled`, and returns ``announce(fit_likelihood(...))``.
"""

import json
from typing import Any, TypeVar

import numpy as np

from latentia import _core, options
from latentia.arrays import Labels
from latentia.data.design import Design
from latentia.data.source import FitOptions, Source
from latentia.errors import ModelError
from latentia.models.common import read_starts, refuse_units, standard_errors
from latentia.results.intervals import count_draws
from latentia.results.likelihood import LikelihoodFit, Problem
from latentia.specs.compiled import Compiled
from latentia.workers import check_executor, spread

#: The information matrix is dense.
MAX_PARAMETERS = 5000

_Fit = TypeVar("_Fit", bound=LikelihoodFit)


def fit_likelihood(
    result: type[_Fit],
    compiled: Compiled,
    arrays: dict[str, Any],
    source: Source,
    common: FitOptions,
    *,
    bounds: Labels | None = None,
    dependence: str = "",
    design: Design | None = None,
    **fields: Any,
) -> _Fit:
    """Fit, and make a `result` with these further `fields`. Its warnings are not raised yet.

    `arrays` are float64, uint8 or uint32. Each row in use is an independent unit, unless unit i has
    the rows ``bounds[i]:bounds[i + 1]``, or `dependence` says why there are none ("areas on a map
    are not independent"). `design` is that of the units, if not the source's own.
    """
    if compiled.n_free > MAX_PARAMETERS:
        raise ModelError(f"the model has {compiled.n_free:,} parameters; the limit is {MAX_PARAMETERS:,}.")
    if dependence:
        refuse_units(source, common, dependence)
    design = design or source.survey.design().of_units(bounds, source.survey.names)
    errors, starts = standard_errors(common, design), read_starts(common)
    n_draws = count_draws(common.get("bootstrap"), errors == "bootstrap", 2 * len(compiled.parameters))
    spec = {
        "model": {compiled.kind: compiled.model},
        "transforms": compiled.transforms,
        "defined": compiled.defined,
        "constraints": compiled.constraints,
        "starts": starts,
        "variance": {"none": None, "bootstrap": "observed"}.get(errors, errors),
    }
    problem = Problem.of(json.dumps(spec), arrays, design)
    runtime, progress = options.Runtime.of(common.get("n_jobs")), common.get("progress")
    with runtime.tracked(progress, starts["n_starts"], "start") as tracked:
        found = spread(executor := common.get("executor"), _core.likelihood_fit)(problem, tracked)
    has_tasks = n_draws or len(found["record"]["logliks"]) > 1
    check_executor(executor, has_tasks, "this fit has one start and no bootstrap. Leave it out.")
    found["draws"] = None
    if n_draws and found["converged"]:
        with runtime.tracked(progress, n_draws, "draw") as tracked:
            found["draws"] = spread(executor, _core.likelihood_resample)(
                problem, found["params"], (0, n_draws), tracked
            )
    n_units = source.rows.n_used if bounds is None else len(bounds) - 1
    counts = (
        design.frequency if bounds is None or design.frequency is None else design.frequency * np.diff(bounds)
    )
    fit = result.of(
        found,
        problem,
        compiled.parameters,
        errors,
        n_obs=source.rows.n_used if counts is None else int(counts.sum()),
        n_units=0 if dependence else design.n_obs(n_units),
        rows=source.rows,
        runtime=runtime,
        **fields,
    )
    fit.warnings[:0] = source.warnings
    return fit
