"""What can go wrong in marginal maximum likelihood, in the user's names."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from latentia.data.measures import FAR, Measure
from latentia.errors import listing
from latentia.specs.latent.layout import ends

if TYPE_CHECKING:
    from latentia.results.latent.fit import LatentFit

#: In logits for a standard deviation of the predictor. No real item is so steep.
_STEEP = 10.0


class Integration(NamedTuple):
    """How a likelihood was integrated."""

    #: "exact", "grid", "adaptive" or "monte_carlo".
    method: str
    #: Of the largest numerical integral, and its nodes for one row.
    dimensions: int
    nodes: int
    #: Of the log-likelihood: its change under a finer rule, or its Monte Carlo standard error.
    error: float

    def __str__(self) -> str:
        how = {
            "grid": "even grid",
            "adaptive": "adaptive Gauss–Hermite",
            "monte_carlo": "adaptive quasi-Monte Carlo",
        }
        if self.method == "exact":
            return "exact"
        space = f"{self.dimensions} dimension{'s' * (self.dimensions > 1)}"
        return f"{how[self.method]}, {self.nodes:,} nodes in {space}"


def find_problems(fit: "LatentFit") -> list[str]:
    problems, integration, layout = [], fit.integration, fit.layout
    limit = 0.1 if integration.method == "monte_carlo" else 0.01
    if not integration.error <= limit:
        problems.append(
            f"the log-likelihood has an integration error of {integration.error:.2g} or more, so the "
            f"estimates are unreliable. {_remedy(fit)}"
        )
    if (fit.deficiency or not fit.converged) and (far := _far_in_products(fit)):
        problems.append(
            f"{listing(far)} is in a product and far from 0, so the product is all but a multiple of its "
            "other part. Centre it."
        )
    steep, flat, singular, owners = [], [], [], layout.owners
    for group, block in enumerate(layout.table.blocks):
        implied = fit._implied(group)
        for position, (row, value) in zip(block.rows, implied.rows, strict=True):
            target, source = ends(row)
            if row.op in ("=~", "~") and target in owners and owners[target].is_categorical:
                width = 1.0 if owners[target].link == "logit" else 0.6
                steep += [row.name] * (
                    abs(value) * implied.sd(source) > width * _STEEP and _is_loose(fit, position)
                )
            flat += [row.name] * bool(row.op == "~~" and row.lhs == row.rhs and fit.held[position])
        random = [
            name
            for name in layout.latent
            if implied.residual[implied.sources[name], implied.sources[name]] > 0
        ]
        own = [implied.sources[name] for name in random]
        if len(own) > 1:
            residual = implied.residual[np.ix_(own, own)]
            sizes, axes = np.linalg.eigh(residual / np.sqrt(np.outer(np.diag(residual), np.diag(residual))))
            singular += [
                name
                for name, weight in zip(random, axes[:, 0], strict=True)
                if sizes[0] < 0.005 and abs(weight) > 0.1
            ]
    if bounded := _leaving_their_range(fit):
        problems.append(
            f"under its link, {listing(bounded)} has an impossible mean at some values of the factors, so "
            "the model is not a distribution and its likelihood is unreliable. Use the family's default link."
        )
    if steep:
        problems.append(
            f"{listing(steep)} is so steep that it seems to run to infinity: the outcome is all but decided "
            "by its predictors. Its estimate and standard error mean little. Look for duplicate items, or "
            "fix the slope."
        )
    if singular:
        problems.append(
            f"the factors {listing(dict.fromkeys(singular))} are almost perfectly correlated, which is the "
            "edge of what the model allows. Merge them, or drop one."
        )
    elif flat:
        problems.append(
            f"{listing(flat)} is on its bound, and has no standard error. A variance there is all but 0."
        )
    return problems


def _far_in_products(fit: "LatentFit") -> list[str]:
    """The origins of these are not moved, because the other part's slope would change with them."""
    parts = {part for parts in fit.layout.products.values() for part in parts}
    return [m.name for m in fit.layout.measures.numeric if m.name in parts and abs(m.mean) > FAR * m.sd]


def _remedy(fit: "LatentFit") -> str:
    """For an integral that did not settle."""
    if bounded := [name for name, measure in fit.layout.owners.items() if _limits(measure)]:
        return f"The link of {listing(bounded)} limits its predictor. Use the family's default link."
    if fit.integration.dimensions > 2:
        return "More nodes would take too long. Use fewer factors or, for ordinal items, estimator='WLSMV'."
    return (
        "An outcome is all but decided by the factors or their products. Fix its slope or its residual "
        "variance, or leave it out."
    )


def _limits(measure: Measure) -> list[int]:
    """Where its link ends the range of an outcome's predictor."""
    if (measure.family, measure.link) == ("gaussian", "identity"):
        return []
    is_share = measure.family == "binomial"
    limits = {"identity": [0, 1] if is_share else [0], "inverse": [0], "log": [0] * is_share}
    return limits.get(measure.link, [])


def _is_loose(fit: "LatentFit", position: int) -> bool:
    """Whether the data leave a steep slope without a firm value."""
    return not 0 < fit.se[position] < abs(fit.est[position]) / 5


def _leaving_their_range(fit: "LatentFit") -> list[str]:
    """The outcomes whose predictors come within three standard deviations of what their links allow."""
    names = []
    for name, measure in fit.layout.owners.items():
        limits = _limits(measure)
        for group in range(len(fit.given.sizes)) if limits else ():
            implied = fit._implied(group)
            slopes = implied.paths[implied.targets[name]]
            if any(slopes[implied.sources[factor]] for factor in fit.layout.latent):
                gap = min(abs(slopes @ implied.mean - limit) for limit in limits)
                names += [name] * bool(gap < 3 * implied.variances[implied.targets[name]] ** 0.5)
    return list(dict.fromkeys(names))
