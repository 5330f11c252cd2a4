"""Compiling a `Layout`, and fitting it."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from latentia.arrays import Floats
from latentia.data.design import Design
from latentia.data.source import FitOptions, Source
from latentia.errors import DataError, quoted
from latentia.models.common import read_starts
from latentia.models.likelihood import fit_likelihood
from latentia.results.latent.fit import Given, LatentFit
from latentia.specs.compiled import Compiled
from latentia.specs.latent.chart import Chart
from latentia.specs.latent.groups import GroupWriter
from latentia.specs.latent.layout import Layout, ends
from latentia.specs.latent.origins import choose_origins, move_origins
from latentia.specs.latent.starts import guess_starts

_Fit = TypeVar("_Fit", bound=LatentFit)


def compile_layout(
    layout: Layout,
    arrays: dict[str, Any],
    *,
    seed: int = 0,
    by_sum: bool = False,
    prior: tuple[float, float] | None = None,
) -> Compiled:
    """It numbers the table's parameters anew, and may move the origins of ``arrays["values"]``.

    With `by_sum` a factor's loadings have a positive sum, and otherwise its first is positive.
    `prior` has the shapes of a beta prior on each guessing parameter.
    """
    choose_origins(layout, arrays)
    counts = level_counts(layout, arrays)
    _check_groups(layout, arrays, counts)
    chart = Chart(
        layout, guess_starts(layout, arrays, {name: table.sum(axis=0) for name, table in counts.items()})
    )
    flips, compiled = chart.flips(by_sum), chart.compiled
    writers = [GroupWriter(chart, group) for group in range(len(layout.table.blocks))]
    move_origins(writers)
    guesses = [
        param
        for param, rows in enumerate(chart.members)
        if prior and (rows[0].op, rows[0].rhs) == ("|", "guess")
    ]
    compiled.constraints["lower"] = [
        (param, max(limit, 1e-9) if param in guesses else limit)
        for param, limit in compiled.constraints.get("lower", [])
    ]
    compiled.model = {
        "groups": [writer.write() for writer in writers],
        "start": chart.start,
        "priors": [(param, *(prior or ())) for param in guesses],
        "flips": flips,
        "seed": seed,
    }
    return compiled


def fit_layout(
    result: type[_Fit],
    layout: Layout,
    arrays: dict[str, Any],
    source: Source,
    common: FitOptions,
    *,
    design: Design | None = None,
    by_sum: bool = False,
    prior: tuple[float, float] | None = None,
    **fields: Any,
) -> _Fit:
    """A `result` with these further `fields`. Its warnings are not raised yet."""
    compiled = compile_layout(layout, arrays, seed=read_starts(common)["seed"], by_sum=by_sum, prior=prior)
    groups = arrays["groups"][:, 0].astype(np.intp) if "groups" in arrays else None
    design = design or source.survey.design(groups)
    fit = fit_likelihood(
        result,
        compiled,
        arrays,
        source,
        common,
        design=design,
        layout=layout,
        given=Given.of(layout, arrays, design),
        group_labels=layout.measures.group_labels,
        **fields,
    )
    fit.loglik = (fit.loglik or 0.0) - float(fit.facts["log_prior"][0, 0])
    return fit


def level_counts(layout: Layout, arrays: dict[str, Any]) -> dict[str, Floats]:
    """Groups × levels, for each categorical outcome."""
    n_groups, counts = len(layout.table.blocks), {}
    offsets = 256 * arrays["groups"][:, 0].astype(np.intp) if n_groups > 1 else 0
    for measure, codes in zip(layout.measures.coded, arrays["codes"].T, strict=True):
        levels = range(len(measure.levels))
        if n_groups == 1:
            # Comparing bytes is ten times as fast as `bincount`.
            table = np.array([[np.count_nonzero(codes == level) for level in levels]])
        else:
            table = np.bincount(offsets + codes, minlength=256 * n_groups).reshape(n_groups, 256)[:, levels]
        counts[measure.name] = table.astype(float)
    return counts


def _check_groups(layout: Layout, arrays: dict[str, Any], counts: Mapping[str, Floats]) -> None:
    """An outcome with an origin of its own in a group must vary there, and have all its categories."""
    measures, labels = layout.measures, layout.measures.group_labels
    uses, owners = Counter(row.free for row in layout.table.parameters), layout.owners
    for group, label in enumerate(labels):
        is_own = arrays["groups"][:, 0] == group
        if not is_own.any():
            raise DataError(f"group {quoted(label)} has no row that can be used.")
        alone = [
            row
            for row in layout.rows(group)
            if row.op in ("|", "~1") and row.free is not None and uses[row.free] == 1
        ]
        names = {owners[name].name if name in owners else name for name in (ends(row)[0] for row in alone)}
        remedy = "hold its parameters equal across the groups"
        for measure in measures.coded:
            if measure.name in names and not (seen := counts[measure.name][group] > 0).all():
                state = (
                    f"never holds {quoted(measure.levels[int(seen.argmin())])}"
                    if seen.any()
                    else "has no observed values"
                )
                raise DataError(
                    f"{quoted(measure.name)} {state} in group {quoted(label)}. Merge its categories, leave "
                    f"it out, or {remedy}."
                )
        for measure, column in zip(measures.numeric, arrays["values"].T, strict=True):
            own = column[is_own]
            if measure.name in names and not np.fmin.reduce(own) < np.fmax.reduce(own):
                raise DataError(
                    f"{quoted(measure.name)} does not vary in group {quoted(label)}. Leave it out, or "
                    f"{remedy}."
                )
