"""Two-level models against lavaan."""

import numpy as np
import pandas as pd

from latentia.results.sem.twolevel import TwoLevelFit
from latentia_r import differences, session
from latentia_r.dispatch import cross_check
from latentia_r.lavaan import _estimates, _has_scores, _indices, _measures, _r_squared, _scores
from latentia_r.lavaan_call import Aliases, lavaan_call


@cross_check.register
def against_lavaan(fit: TwoLevelFit) -> pd.DataFrame:
    """What is compared at one level, and the intraclass correlations."""
    aliases, formulas = Aliases(), fit.table.formulas
    ordinary = fit.converged and fit.identified
    has_indices = ordinary and fit.test["df"] > 0 and not (formulas.above or formulas.lower or formulas.upper)
    # lavaan's indices shrink with a group's share of the rows, and its expected information allows for
    # neither gaps nor the mean of an outcome that is only at level 1.
    lower, upper = (block.roles for block in fit.table.blocks[:2])
    has_indices &= not (
        fit.group_labels or fit.recipe.method.missing == "fiml" or set(lower.outcomes) - set(upper.observed)
    )
    # lavaan cannot score several groups, and it takes within means for differences between clusters.
    between = fit.table.blocks[1].roles.observed
    means = [
        mean
        for name, mean in zip(
            fit.table.observed_in(0), fit.fitted[0]["mean"][: len(fit.samples[0]["mean"])], strict=False
        )
        if name in between
    ]
    has_scores = ordinary and _has_scores(fit) and not (fit.group_labels or any(means))
    extras = ["r2", "icc", "robust"] + ["level_scores"] * has_scores
    call = lavaan_call(fit, aliases)
    theirs = session.call("lavaan", "results", **call, extras=extras)
    measures = _measures(fit, theirs["measures"])
    tables = [
        # With two levels, lavaan's fmin is not measured from the unrestricted model.
        measures[measures["name"] != "fmin"],
        *_estimates(fit, theirs["estimates"], aliases, fit.recipe.method.se not in ("none", "bootstrap")),
        _r_squared(fit, theirs["r2"], aliases),
    ]
    for group, (ours, other) in enumerate(zip(fit._between_shares(), theirs["icc"], strict=True), 1):
        names, values = [f"{name} [{group}]" for name in ours], [other[aliases[name]] for name in ours]
        tables.append(differences.statistics("icc", names, [*ours.values()], values, differences.ABSOLUTE))
    if has_indices:
        # Given a start, lavaan reports modification indices that differ from those of its own run.
        call["start"] = None if call["start"] is None else call["start"].iloc[:0]
        call["options"] |= {"se": "standard", "test": "standard"}
        own = session.call("lavaan", "results", **call, extras=["mi"])
        # Indices are sensitive to the point, and that run may stop short of lavaan's best.
        arrived = np.allclose(own["estimates"]["est"], theirs["estimates"]["est"], rtol=1e-4, atol=1e-5)
        if arrived and own["indices"] is not None:
            tables += _indices(fit, own["indices"], aliases)
    if has_scores:
        tables.append(
            _scores(
                fit,
                theirs["level_scores"].set_axis([aliases[name] for name in map(str, fit.predict())], axis=1),
                aliases,
            )
        )
    return pd.concat(tables, ignore_index=True)
