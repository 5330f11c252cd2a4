"""Aligned factor means, variances and measurement parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.arrays import Flags, Floats
from latentia.results.calls import Recorded
from latentia.results.document import Notes, Summary, Table, number
from latentia.results.fit import flat_frame
from latentia.results.intervals import wald_columns
from latentia.results.sem.fit import SemFit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: The share of differing parameters up to which Muthén and Asparouhov (2014) trust the means.
MOST_DIFFERING = 0.25


@dataclass
class AlignedFactor:
    name: str
    #: The factor's mean and variance, the loadings, then the intercepts and thresholds.
    terms: list[tuple[str, str, str]]
    #: The position of the item of each term after the first two.
    item_of: list[int]
    #: Terms × groups, and for each term the covariance matrix of its groups' estimates.
    est: Floats
    covariances: Floats
    n_best: int

    @property
    def se(self) -> Floats:
        se: Floats = np.sqrt(np.abs(np.diagonal(self.covariances, axis1=1, axis2=2)))
        return se

    def r_squared(self) -> Floats:
        """The share of a configural parameter's variance over groups that the factor accounts for."""
        mean, sd, aligned = self.est[0], np.sqrt(self.est[1]), self.est[2:]
        is_loading = np.array([[op == "=~"] for _, op, _ in self.terms[2:]])
        shift = np.array([[-1 if op == "|" else 1] for _, op, _ in self.terms[2:]]) * mean

        def configural(values: Floats) -> Floats:
            return np.array(np.where(is_loading, values * sd, values + shift * values[self.item_of]))

        own, common = configural(aligned), configural(aligned.mean(axis=1, keepdims=True))
        total = own.var(axis=1)
        shares: Floats = np.maximum(1 - (own - common).var(axis=1) / np.where(total > 0, total, np.nan), 0)
        return shares

    def differing(self, alpha: float) -> Flags:
        """Measurement parameters × groups."""
        limit = -_core.normal_quantile(alpha / 2)
        return np.array(
            [_outliers(*pair, limit) for pair in zip(self.est[2:], self.covariances[2:], strict=True)]
        )


def _outliers(est: Floats, covariance: Floats, limit: float) -> Flags:
    """Sets aside the group that is furthest from the mean of the others, until none is beyond `limit`."""
    kept = np.arange(len(est))
    while len(kept) > 1:
        among = covariance[np.ix_(kept, kept)]
        variances = among.diagonal() - 2 * among.mean(axis=1) + among.mean()
        z = np.abs(est[kept] - est[kept].mean()) / np.sqrt(np.maximum(variances, 1e-12 * among.diagonal()))
        if not z.max() > limit:
            break
        # Of the last two, neither is the norm.
        kept = np.delete(kept, z.argmax()) if len(kept) > 2 else kept[:0]
    return ~np.isin(np.arange(len(est)), kept)


@dataclass(repr=False, eq=False)
class Alignment(Recorded):
    """The result of `alignment`."""

    #: The configural model. The aligned one fits exactly as well.
    fit: SemFit
    factors: list[AlignedFactor]
    n_starts: int
    alpha: float
    warnings: list[str]

    def __post_init__(self) -> None:
        for factor in self.factors:
            if (share := factor.differing(self.alpha).mean()) > MOST_DIFFERING:
                self.warnings.append(
                    f"{share:.0%} of the parameters of {factor.name!r} differ between groups. Beyond "
                    f"{MOST_DIFFERING:.0%}, aligned means may be biased."
                )

    @property
    def means(self) -> pd.DataFrame:
        """Groups × factors."""
        return pd.DataFrame({one.name: one.est[0] for one in self.factors}, index=list(self.fit.group_labels))

    @property
    def variances(self) -> pd.DataFrame:
        """Groups × factors."""
        return pd.DataFrame({one.name: one.est[1] for one in self.factors}, index=list(self.fit.group_labels))

    def estimates(self, *, level: float = 0.95) -> pd.DataFrame:
        """The aligned parameters of each group. ``differs`` marks those that are not like the others'."""
        labels = list(self.fit.group_labels)
        terms = [term for factor in self.factors for term in factor.terms for _ in labels]
        est, se = (
            np.concatenate([getattr(one, name) for one in self.factors]).ravel() for name in ("est", "se")
        )
        differs = [np.pad(factor.differing(self.alpha), ((2, 0), (0, 0))) for factor in self.factors]
        return flat_frame(
            {name: [term[at] for term in terms] for at, name in enumerate(("lhs", "op", "rhs"))}
            | {"group": labels * (len(terms) // len(labels))}
            | wald_columns(est, se, options.proportion("level", level))
            | {"differs": np.concatenate(differs).ravel()}
        )

    def parameters(self) -> pd.DataFrame:
        """Each measurement parameter's mean over groups, its R², and the groups in which it differs."""
        labels = np.array(list(map(str, self.fit.group_labels)))
        differs = np.concatenate([factor.differing(self.alpha) for factor in self.factors])
        return flat_frame(
            {
                "parameter": ["".join(term) for factor in self.factors for term in factor.terms[2:]],
                "mean": np.concatenate([factor.est[2:].mean(axis=1) for factor in self.factors]),
                "r2": np.concatenate([factor.r_squared() for factor in self.factors]),
                "n_differing": differs.sum(axis=1),
                "differing": [", ".join(labels[row]) for row in differs],
            }
        )

    def summary(self) -> Summary:
        """The groups from the highest mean to the lowest, and the parameters' invariance."""
        rows = []
        for factor in self.factors:
            rows.append([factor.name])
            for at in np.argsort(-factor.est[0], kind="stable"):
                cells = [
                    number(value)
                    for row in (0, 1)
                    for value in (factor.est[row, at], factor.se[row, at] or None)
                ]
                rows.append([str(self.fit.group_labels[at]), *cells])
        parameters = [
            [name, number(mean), number(r2), groups]
            for name, mean, r2, _, groups in self.parameters().itertuples(index=False)
        ]
        notes = [f"A group differs if it is apart from the mean of the rest at p < {self.alpha:g}."] + [
            f"{factor.n_best} of {self.n_starts} starts reached the best alignment of {factor.name}."
            for factor in self.factors
        ]
        fit = self.fit
        return Summary(
            f"latentia alignment of {len(fit.group_labels)} groups: {fit.recipe.method.name}, {fit.n_obs} "
            "rows",
            [
                Notes("Warnings", self.warnings),
                Table("Factors", rows, ["", "Mean", "Std.Err", "Variance", "Std.Err"]),
                Table("Parameters", parameters, ["", "Mean", "R-square", "Differs in"]),
                Notes("Notes", notes),
            ],
        )

    def plot(self, kind: str = "means", **style: Any) -> "Figure":
        """Draw each group's factor means with their 95% intervals."""
        from latentia.plots.invariance import plot_means

        options.choice("kind", kind, ["means"])
        options.refuse_unknown("plot", style, [])
        return plot_means({one.name: (one.est[0], one.se[0]) for one in self.factors}, self.fit.group_labels)

    def _members(self) -> dict[str, SemFit]:
        return {".fit": self.fit}

    def _methods(self) -> list[str]:
        aligned = f"The groups' factors were then aligned, from {self.n_starts} starts."
        return [*self.fit._methods(), aligned]

    def _figures(self) -> dict[str, Callable[[], "Figure"]]:
        return {"Aligned Factor Means": self.plot}

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
