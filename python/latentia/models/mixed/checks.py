"""Groups from which a variance cannot be estimated."""

from typing import Any

import numpy as np

from latentia.errors import DataError, quoted
from latentia.specs.mixed.effects import Effects
from latentia.specs.regression.reading import Reading

#: With fewer levels, a fit warns.
FEW_LEVELS = 3


def check_groups(reading: Reading, effects: Effects, arrays: dict[str, Any]) -> list[str]:
    """Raise, or return warnings."""
    request, values, warnings = reading.request, arrays["outcome"][:, 0], []
    is_count = request.family == "poisson" or "trials" in arrays
    for j, (factor, groups) in enumerate(zip(effects.factors, arrays["levels"].T, strict=True)):
        name, bars = (
            quoted(factor.label),
            [bar for bar in effects.bars if bar.factor == j and bar.part == "mean"],
        )
        if factor.size == len(values):
            problem = f"the grouping factor {name} has one row per level"
            if not is_count:
                raise DataError(
                    f"{problem}, so its effects cannot be told apart from the residuals. Leave it out."
                )
            warnings.append(f"{problem}, so its variance measures overdispersion, not clustering.")
        elif not is_count and any(bar.equation.predictors.formula.intercept for bar in bars):
            firsts = np.empty(factor.size)
            firsts[groups] = values
            if (firsts[groups] == values).all():
                raise DataError(
                    f"{quoted(reading.label)} never varies within a level of {name}, so the likelihood has "
                    "no maximum. Keep one row for each level, and fit it without that random effect."
                )
        if reading.is_linear and _imitates_residuals(effects, j, arrays):
            raise DataError(
                f"the levels of {name} have no more rows than random effects, and at the same values, so the "
                "effects cannot be told apart from the residuals. Leave one out, or use "
                "residual='unstructured'."
            )
        if factor.size < FEW_LEVELS:
            warnings.append(
                f"{name} has only {factor.size} levels, too few for a variance. Make it a fixed term."
            )
    return warnings


def _imitates_residuals(effects: Effects, factor: int, arrays: dict[str, Any]) -> bool:
    """Whether some symmetric `G` of the factor's form makes ``Z G Zᵀ`` the identity in every group.

    That is least squares, whose normal equations need only each group's ``S = ZᵀZ``.
    """
    groups, slots = arrays["levels"][:, factor], [bar.factor == factor for bar, _ in effects.slots]
    if np.bincount(groups).max() > sum(slots):
        return False
    design = arrays["random"][:, slots] * np.exp(-arrays.get("dispersion_offset", 0.0))
    cross = np.array([[np.bincount(groups, a * b) for a in design.T] for b in design.T])
    rows, cols = np.array([entry for entry in effects.entries if slots[entry[0]]]).T - slots.index(True)
    fourth = np.einsum("abi,cdi->abcd", cross, cross)
    gram = fourth[rows[:, None], rows, cols[:, None], cols] + fourth[rows[:, None], cols, cols[:, None], rows]
    traces = cross.sum(axis=2)[rows, cols]
    return bool(2 * traces @ np.linalg.lstsq(gram, traces, rcond=None)[0] > (1 - 1e-9) * len(groups))
