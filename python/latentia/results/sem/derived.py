"""Functions of a fit's parameters with their uncertainty: by the delta method, or from draws."""

import json
import warnings
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from latentia import _core, options
from latentia.arrays import Floats
from latentia.errors import LatentiaWarning, ModelError
from latentia.results.intervals import Draws, wald_columns
from latentia.results.sem.nested import root_of
from latentia.syntax.algebra import Step

if TYPE_CHECKING:
    from latentia.results.sem.fit import SemFit

SCOPES = ["std_all", "std_lv", "std_nox"]
DEFAULT_DRAWS = 20_000
#: Quantities × Monte Carlo draws.
MAX_VALUES = 60_000_000


class Interval(NamedTuple):
    """The intervals that were asked for."""

    kind: str
    level: float
    draws: int
    seed: int

    @classmethod
    def of(cls, fit: "SemFit", level: object, kind: object, draws: object, seed: object) -> "Interval":
        if kind is None:
            kind = "wald" if fit.draws is None else "percentile"
        aliases = {"perc": "percentile", "mc": "monte_carlo"}
        kind = options.choice("interval", kind, ["wald", "monte_carlo", "percentile", "bca"], aliases)
        if kind != "monte_carlo" and (draws, seed) != (None, None):
            raise ModelError("draws and seed belong to interval='monte_carlo'.")
        if kind in ("percentile", "bca") and fit.draws is None:
            raise ModelError(f"interval={kind!r} needs a fit with se='bootstrap'.")
        if kind == "monte_carlo":
            require_errors(fit, "Monte Carlo intervals")
        return cls(
            kind,
            options.proportion("level", level),
            options.whole("draws", DEFAULT_DRAWS if draws is None else draws, 100, 10_000_000),
            options.seed(0 if seed is None else seed),
        )


def require_errors(fit: "SemFit", what: str) -> None:
    fit._require_inference(what)
    if np.isnan(fit.covariance).any():
        raise ModelError(f"there are no {what}, because the fit has no standard errors.")


class Derived:
    """`quantities` and `scope` are those of the core's `Derivation`.

    `rows` are the rows of the table that the quantities use, if they do not use all.
    """

    def __init__(
        self, fit: "SemFit", quantities: Any, scope: str | None = None, rows: list[int] | None = None
    ) -> None:
        self.fit, self.runtime = fit, fit.recipe.runtime
        used = [] if rows is None else [fit.parameters[row] for row in rows]
        # A row that is neither free nor fixed at its value is computed from the others.
        computed = any(
            row.free is None and not row.exogenous and row.value != fit.est[position]
            for position, row in zip(rows or [], used, strict=True)
        )
        everything = rows is None or scope is not None or computed
        spec = {"scope": scope, "quantities": quantities, "computed": everything}
        if fit.recipe.conventions.categories:
            spec["parameterization"] = fit.recipe.conventions.parameterization
        self.spec = json.dumps(spec | {"model": json.loads(fit.recipe.model)})
        self.est = self._of_tables(fit.est)[:, 0]
        free = (
            range(fit.table.n_free)
            if everything
            else sorted({row.free or 0 for row in used if row.free is not None})
        )
        variances = fit.covariance.diagonal()
        #: The free parameters that can move the quantities.
        self.params = [param for param in free if variances[param] != 0]
        self.covariance = fit.covariance[np.ix_(self.params, self.params)]

    @classmethod
    def of_formulas(cls, fit: "SemFit", programs: list[list[Step]]) -> "Derived":
        rows = {step["param"] for program in programs for step in program if "param" in step}
        return cls(fit, {"formulas": programs}, rows=sorted(rows))

    def _of_tables(self, tables: Floats) -> Floats:
        return _core.sem_derive(self.spec, np.asfortranarray(tables), self.runtime)

    def jacobian(self) -> Floats:
        """Each step is a thousandth of a standard error, whatever the parameter's units."""
        steps = 1e-3 * np.sqrt(self.covariance.diagonal())
        return _core.sem_jacobian(self.spec, self.fit.est, self.params, steps, self.runtime)

    def delta_errors(self) -> Floats:
        """0 for a quantity that the constraints hold still, and NaN if the fit has no errors."""
        if not self.fit.identified or np.isnan(self.covariance).any():
            return np.full(len(self.est), np.nan)
        jacobian = self.jacobian()
        variances = np.einsum("ij,ij->i", jacobian @ self.covariance, jacobian)
        still = variances <= 1e-10 * (jacobian**2 @ self.covariance.diagonal())
        return np.where(np.isnan(self.est), np.nan, np.sqrt(np.where(still, 0.0, variances)))

    def columns(self, interval: Interval) -> dict[str, Any]:
        """Estimates, standard errors, tests and intervals."""
        if interval.kind == "bca":
            raise ModelError(
                "BCa intervals exist only for the rows of estimates(). Define the quantity there with ':=', "
                "or use interval='percentile'."
            )
        draws = None
        if self.fit.draws is not None and self.fit.identified:
            draws = Draws(self._of_tables(self.fit.draws.values))
        se = self.delta_errors() if draws is None else draws.standard_errors()
        se[np.isnan(self.est)] = np.nan
        if interval.kind == "monte_carlo":
            draws = self._simulate(interval)
        if interval.kind == "wald" or draws is None:
            return wald_columns(self.est, se, interval.level)
        if (lost := np.isnan(draws.values).mean(axis=1)[se > 0].max(initial=0)) > 0.005:
            warnings.warn(
                f"a quantity is undefined in {lost:.1%} of the draws, as when a variance is negative. Its "
                "interval comes from the other draws.",
                LatentiaWarning,
                stacklevel=4,
            )
        return draws.columns(self.est, se, interval.level)

    def _simulate(self, interval: Interval) -> Draws:
        if len(self.est) * interval.draws > MAX_VALUES:
            raise ModelError(
                f"{len(self.est):,} quantities × {interval.draws:,} draws is more than the limit of "
                f"{MAX_VALUES:,}. Ask for fewer of either."
            )
        root, stream = np.asfortranarray(root_of(self.covariance)), (interval.draws, interval.seed)
        return Draws(_core.sem_monte_carlo(self.spec, self.fit.est, self.params, root, stream, self.runtime))


def standardized_columns(fit: "SemFit", scope: str, interval: Interval) -> dict[str, Any]:
    """A given moment of covariates has no standard error, nor has an estimate on a bound."""
    columns = Derived(fit, "rows", scope).columns(interval)
    given = np.array([row.exogenous for row in fit.parameters])
    unknown = np.isnan(fit.se)
    for rows, se in ((given, 0.0), (unknown, np.nan)):
        for name, values in wald_columns(
            columns["est"][rows], np.full(rows.sum(), se), interval.level
        ).items():
            columns[name][rows] = values
    return columns


def monte_carlo_columns(fit: "SemFit", interval: Interval) -> dict[str, Any]:
    """The parameters themselves are drawn from a normal distribution, so theirs are Wald's intervals."""
    columns = wald_columns(fit.est, fit.se, interval.level)
    if programs := fit.table.formulas.defined:
        drawn = Derived.of_formulas(fit, programs).columns(interval)
        for name in ("pvalue", "ci_lower", "ci_upper"):
            columns[name][-len(programs) :] = np.where(
                np.isnan(fit.se[-len(programs) :]), np.nan, drawn[name]
            )
    return columns
