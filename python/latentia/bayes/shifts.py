"""Intercepts that move with other parameters.

With a covariate far from 0, an intercept is its variable's mean less a large product of slopes, and the
posterior is a thin curved ridge. The sampler then moves the intercept plus that product. This shear has a
Jacobian of 1, so it changes the sampler's steps and not the posterior.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from latentia.arrays import Floats
from latentia.bayes.slots import Slots
from latentia.parameters import Parameter

#: ``params::Expression``.
Steps = list[Any]


def through_factors(
    rows: Sequence[Parameter], means: Mapping[str, float], sds: Mapping[str, float]
) -> dict[int, Steps]:
    """For the free intercepts of one group that a far covariate reaches through a factor: what it adds."""
    paths: dict[str, list[tuple[str, Parameter]]] = defaultdict(list)
    for row in rows:
        if row.op in ("=~", "~", "~1") and row.value != 0:
            # Factors at two levels may have one name.
            names = [name + f" {row.level}" * bool(name and name not in means) for name in (row.lhs, row.rhs)]
            outcome, cause = reversed(names) if row.op == "=~" else names
            paths[outcome].append((cause, row))
    found = {}
    for row in rows:
        if row.op == "~1" and row.free is not None and row.lhs in means:
            mean = _Mean(paths, means)
            mean.add(row.lhs, is_own=True)
            if any(abs(means[name]) > sds[name] for name in mean.remote):
                found[row.free] = mean.steps
    return found


class _Mean:
    """Writes the mean of a variable's predictors as steps. Observed ones have their sample means."""

    def __init__(self, paths: Mapping[str, list[tuple[str, Parameter]]], means: Mapping[str, float]) -> None:
        self.paths, self.means = paths, means
        self.steps: Steps = [{"number": 0.0}]
        #: The observed predictors of factors.
        self.remote: set[str] = set()
        self._known: dict[str, int] = {}

    def add(self, name: str, is_own: bool = False) -> int:
        """The step with the mean of `name`, without its intercept if `is_own`. A loop is cut."""
        total = self._known[name] = 0
        for cause, row in self.paths.get(name, []):
            if row.op == "~1" and is_own:
                continue
            term = self._push({"number": row.value or 0.0} if row.free is None else {"param": row.free})
            if cause in self.means:
                self.remote |= set() if is_own else {cause}
                term = self._push({"binary": ["multiply", term, self._push({"number": self.means[cause]})]})
            elif cause:
                mean = self._known[cause] if cause in self._known else self.add(cause)
                term = self._push({"binary": ["multiply", term, mean]})
            total = self._push({"binary": ["add", total, term]})
        self._known[name] = total
        return total

    def _push(self, step: Any) -> int:
        self.steps.append(step)
        return len(self.steps) - 1


def along_bounded(slots: Slots, rows: Sequence[Parameter], covariance: Floats) -> dict[int, Steps]:
    """For intercepts that are nearly a line in a bounded value, such as a spatial lag's: that line.

    `covariance` is that of the free `rows` at the maximum of the likelihood.
    """
    free = [(j, row.free) for j, row in enumerate(rows) if row.free is not None]
    intercepts = [(j, position) for j, position in free if rows[j].op == "~1"]
    bounded = [(j, at) for j, at in free if slots.all[at].is_bounded or slots.all[at].kind == "correlation"]
    return {
        position: [
            {"param": other},
            {"number": float(-covariance[i, j] / covariance[j, j])},
            {"binary": ["multiply", 0, 1]},
        ]
        for i, position in intercepts
        for j, other in bounded
        if i != j and covariance[i, j] ** 2 > 0.9 * covariance[i, i] * covariance[j, j] > 0
    }
