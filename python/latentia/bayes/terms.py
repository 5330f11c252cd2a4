"""Default priors that do not depend on the origin of time, or of any covariate with a random slope.

Far from the origin an intercept and a slope are nearly collinear, and independent priors on them say much
about both. So the priors are stated on the effects `Tη` of orthogonal terms, where `T` is unit upper
triangular: each term less its regression on those before it. For a line, these are the level at the mean
time and the slope.
"""

from collections.abc import Collection, Sequence

import numpy as np

from latentia.arrays import Floats
from latentia.bayes.curves import are_slanted, growth_factors
from latentia.bayes.slots import Slots, variant
from latentia.errors import quoted
from latentia.parameters import Parameter


def orthogonalize(
    slots: Slots, parameters: Sequence[Parameter], est: Floats, given: Collection[int]
) -> list[str]:
    """Restates every set of effects on which the user's priors allow it. Warns of the rest, if need be."""
    slanted = _random_effects(slots, given) + growth_factors(slots, parameters, est, given)
    return [
        f"the term of {quoted(parameters[number].lhs)} lies far from 0, so that effect must correlate almost "
        "perfectly with the intercept. Since you gave a prior, bound or constraint at 0, the priors are "
        "stated there, where those of the intercept bear on the slope too. Centre the term."
        for position in slanted
        for number in slots.all[position].rows
    ][:1]


def _random_effects(slots: Slots, given: Collection[int]) -> list[int]:
    """The core's own effects are those of orthogonal terms, and a link takes them to the user's."""
    slanted = []
    for number, (positions, transform) in enumerate(slots.links):
        name, form = variant(transform)
        if name != "covariance" or not np.triu(root := np.array(form["matrix"]), 1).any():
            continue
        scales, pairs = root.diagonal(), np.triu_indices(len(root))
        if any(position in given for position in positions[:-1]):
            slanted += positions[-1:] * are_slanted(root.T)
            continue
        slots.links[number] = positions, {"covariance": {"matrix": np.diag(scales).tolist()}}
        factor = np.zeros(root.shape)
        factor[pairs] = slots.estimate[positions]
        products = np.outer(scales, scales)
        slots.restate(
            positions, np.abs(products)[pairs], (products * (factor.T @ factor))[pairs], positions[:-1]
        )
    return slanted
