"""From the core's parameters of one last-step regression to what users read.

The core has whitened covariates and a standardized outcome. Everything reported is a function of
its parameters, held here as values with their Jacobian.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from latentia import _core, options
from latentia.arrays import Floats, product
from latentia.data.missing import MissingCodes
from latentia.data.predictors import Basis, Predictors
from latentia.parameters import Parameter
from latentia.results.intervals import Draws, wald_columns


class Effect(NamedTuple):
    """Something that differs between classes: a covariate's log odds, or an outcome's level."""

    lhs: str
    rhs: str
    #: The formula's term, which a factor's columns share.
    term: str
    #: Classes × parameters. Only differences between its rows mean anything.
    jacobian: Floats


@dataclass(kw_only=True)
class Regression:
    """Of the class on covariates or, with an `outcome`, of that on the class and covariates."""

    method: str
    n_classes: int
    predictors: Predictors | None
    basis: Basis
    #: The weighted mean of the whitened covariates.
    centre: Floats
    codes: MissingCodes
    n_obs: int
    dropped: dict[str, int]
    outcome: str | None
    family: str | None
    #: Of a binary outcome. The second is modelled.
    levels: list[Any]
    location: float = 0.0
    scale: float = 1.0
    #: These come from the core.
    params: Floats = field(init=False)
    covariance: Floats = field(init=False)
    diverging: Floats = field(init=False)
    converged: bool = field(init=False)
    #: Parameters × bootstrap draws, with NaN for one that failed; and in how many a parameter diverged.
    draws: Floats | None = None
    n_diverged: int = 0

    def __post_init__(self) -> None:
        self.terms = self.predictors.names if self.predictors else []
        is_mixture, has_outcome = self.method != "bch", self.outcome is not None
        counts = [
            (self.n_classes - 1) * (len(self.terms) + 1) * (is_mixture or not has_outcome),
            self.n_classes * has_outcome,
            len(self.terms) * has_outcome,
            self.n_classes * (is_mixture and self.family == "gaussian"),
        ]
        self.n_params = sum(counts)
        self._parts = np.split(np.arange(self.n_params), np.cumsum(counts)[:-1])

    def _rows(self, part: int) -> Floats:
        """The Jacobian of the logits (0), intercepts (1), slopes (2) or log variances (3)."""
        return np.eye(self.n_params)[self._parts[part]]

    def logits(self) -> Floats:
        """Classes × terms × parameters: the log odds against the first class, in the user's units."""
        whitened = self._rows(0).reshape(self.n_classes - 1, -1, self.n_params)
        return np.concatenate([np.zeros_like(whitened[:1]), self.basis.to_original() @ whitened])

    def at(self, point: Floats) -> Floats:
        """Classes × parameters: the outcome's linear predictor at whitened covariates, less `location`."""
        return self.scale * (self._rows(1) + point @ self._rows(2))

    def effects(self) -> list[Effect]:
        if self.outcome is not None:
            return [Effect(self.outcome, "class", "class", self.at(self.centre))]
        assert self.predictors is not None
        logits, names = self.logits(), zip(self.terms, self.predictors.term_names, strict=True)
        return [Effect("class", name, term, logits[:, j]) for j, (name, term) in enumerate(names, 1)]

    def table(self, reference: int) -> tuple[list[Parameter], Floats, Floats]:
        """The rows of `estimates()`, their values and their Jacobian."""
        classes = range(1, self.n_classes + 1)
        if (name := self.outcome) is None:
            terms = [("~1", ""), *(("~", term) for term in self.terms)]
            rows = [
                Parameter("class", *term, latent_class=k) for k in classes if k != reference for term in terms
            ]
            logits = self.logits()
            jacobian = np.delete(logits - logits[reference - 1], reference - 1, axis=0).reshape(len(rows), -1)
            return rows, jacobian @ self.params, jacobian
        rows = [Parameter(name, "~1", latent_class=k) for k in classes]
        rows += [Parameter(name, "~", term) for term in self.terms]
        rows += [Parameter(name, "~~", name, latent_class=k) for k in classes[: len(self._parts[3])]]
        inverse = self.basis.to_original()
        linear = np.vstack([self.at(inverse[0, 1:]), self.scale * inverse[1:, 1:] @ self._rows(2)])
        variances = self.scale**2 * np.exp(self.params[self._parts[3]])
        est = np.concatenate([linear @ self.params, variances])
        est[: self.n_classes] += self.location
        return rows, est, np.vstack([linear, variances[:, None] * self._rows(3)])

    def take_draws(self, found: Floats) -> None:
        """From the core's rows: the parameters, and then the number of directions in which they diverge."""
        self.draws = found[:-1] * (1.0 if self.converged else np.nan)
        self.n_diverged = int((found[-1] > self.diverging.shape[1]).sum())
        self.covariance = Draws(self.draws).covariance()

    def table_draws(self, reference: int) -> Floats:
        """The values of `table` in each draw. The logarithms of variances, and all else, are linear."""
        assert self.draws is not None
        rows, est, jacobian = self.table(reference)
        shifts = product(jacobian, self.draws - self.params[:, None])
        values, logged = est[:, None] + shifts, np.array([row.op == "~~" for row in rows])
        values[logged] = est[logged, None] * np.exp(shifts[logged] / est[logged, None])
        return values

    def inference(self, jacobian: Floats, level: float) -> dict[str, Any]:
        """Tests and intervals of linear functions: from the percentiles of any draws, else Wald's."""
        est, se, level = jacobian @ self.params, self.errors(jacobian), options.proportion("level", level)
        if self.draws is None:
            return wald_columns(est, se, level)
        return Draws(product(jacobian, self.draws)).columns(est, se, level)

    def diverges(self, jacobian: Floats) -> Any:
        """Whether each function moves along a direction in which the likelihood is flat."""
        directions = self.diverging / np.linalg.norm(self.diverging, axis=0)
        return np.linalg.norm(jacobian @ directions, axis=1) > 1e-4 * np.linalg.norm(jacobian, axis=1)

    def errors(self, jacobian: Floats) -> Floats:
        variances = np.einsum("ij,ij->i", jacobian @ self.covariance, jacobian)
        return np.where(self.diverges(jacobian), np.nan, np.sqrt(np.maximum(variances, 0)))

    def wald(self, jacobian: Floats) -> tuple[float, int, float]:
        """χ², its degrees of freedom and its p-value, for the hypothesis that these functions are 0."""
        errors, df = self.errors(jacobian), len(jacobian)
        if not (errors > 0).all():
            return np.nan, df, np.nan
        # An orthonormal basis of the hypothesis undoes any collinearity among the user's columns.
        basis = np.linalg.qr((jacobian / errors[:, None]).T)[0]
        values, vectors = np.linalg.eigh(basis.T @ self.covariance @ basis)
        if values[0] < 1e-12 * values[-1]:  # There are too few clusters for so many restrictions.
            return np.nan, df, np.nan
        chisq = float(((self.params @ basis @ vectors) ** 2 / values).sum())
        return chisq, df, _core.chisq_sf(chisq, df)

    def response(self, predictors: Floats) -> Floats:
        """The outcome's mean from `at`'s linear predictor."""
        if self.family == "binomial":
            return 0.5 + 0.5 * np.tanh(predictors / 2)
        return np.exp(predictors) if self.family == "poisson" else predictors + self.location
