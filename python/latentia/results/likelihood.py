"""The result of every ``Likelihood`` of the core."""

import json
from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from latentia import _core, options
from latentia.arrays import Flags, Floats, product
from latentia.data.design import Design
from latentia.data.withheld import PER_ROW, refuse
from latentia.errors import ModelError, listing
from latentia.parameters import Parameter, undefined
from latentia.results.document import Notes, Summary, Table, estimate_cells, headed_tables, number
from latentia.results.findings import Influence
from latentia.results.fit import Fit
from latentia.results.intervals import Draws
from latentia.results.prose import methods

_ERRORS = {"observed": "observed information", "first_order": "first-order information"}
_MEASURES = {"logl": "Log-likelihood", "aic": "AIC", "bic": "BIC", "sabic": "Sample-size adjusted BIC"}


class Problem(NamedTuple):
    """A compiled model with its data, as the core takes them."""

    spec: str
    arrays: dict[str, Any]
    design: Design

    @classmethod
    def of(cls, spec: str, arrays: dict[str, Any], design: Design) -> "Problem":
        return cls(spec, {name: np.asfortranarray(values) for name, values in arrays.items()}, design)


@dataclass(kw_only=True, repr=False, eq=False)
class LikelihoodFit(Fit):
    """A subclass adds its title, `predict`, its plots and its fingerprint."""

    #: The number of independent units; 0 if there are none.
    n_units: int
    iterations: int
    #: The log-likelihood at which each start stopped, and how many reached the best.
    start_logliks: Floats
    n_replicated: int
    #: "observed", "first_order", "sandwich", "bootstrap" or "none".
    standard_errors: str
    #: For each row, whether it is on a bound, and whether it is not identified.
    held: Flags
    unidentified: Flags
    #: The number of independent directions that are not identified.
    deficiency: int
    #: The compiled model, its parameters, their covariance, and the inverse of their information.
    spec: str
    core_params: Floats
    core_covariance: Floats | None
    bread: Floats | None
    #: Rows × parameters: the derivatives of `est`.
    jacobian: Floats
    #: ``Likelihood::facts``.
    facts: dict[str, Floats]
    #: The fitted rows, as the core takes them.
    arrays: dict[str, Any] = field(metadata=PER_ROW)
    runtime: options.Runtime

    @classmethod
    def of(
        cls, found: dict[str, Any], problem: Problem, parameters: list[Parameter], errors: str, **fields: Any
    ) -> Self:
        """`found` is what the core returned."""
        n_core, local = len(found["params"]), found["uncertainty"] or {}
        est = table_values(parameters, n_core, found["values"])
        jacobian = table_values(parameters, n_core, found["jacobian"], fixed=0.0)
        blind = np.isin(np.arange(len(found["values"])), local.get("unidentified", [])).astype(np.float64)
        moving = np.delete(jacobian, found["held"], axis=1).any(axis=1)
        is_fixed = np.array([row.free is None and row.value is not None for row in parameters], dtype=bool)
        held = np.array([row.free in found["held"] for row in parameters]) | (~is_fixed & ~moving)
        covariance, draws = local.get("covariance") if errors != "bootstrap" else None, None
        se = np.full(len(est), np.nan)
        if found["draws"] is not None:
            draws, covariance = _bootstrapped(found["draws"], parameters, n_core)
            se = draws.standard_errors()
        elif covariance is not None:
            se = np.sqrt(np.maximum((product(jacobian, covariance) * jacobian).sum(axis=1), 0))
        unidentified = table_values(parameters, n_core, blind, fixed=0.0) > 0
        fit = cls(
            loglik=found["loglik"],
            n_params=n_core
            - local.get("n_equalities", len(json.loads(problem.spec)["constraints"].get("equal", []))),
            converged=found["converged"],
            warnings=[],
            parameters=parameters,
            est=est,
            se=np.where(is_fixed, 0.0, np.where(held | unidentified, np.nan, se)),
            design=problem.design,
            draws=draws,
            iterations=found["iterations"],
            start_logliks=found["record"]["logliks"],
            n_replicated=found["record"]["n_best"],
            standard_errors=errors,
            held=held,
            unidentified=unidentified,
            deficiency=local.get("deficiency", 0),
            spec=problem.spec,
            core_params=found["params"],
            core_covariance=covariance,
            bread=local.get("bread"),
            jacobian=jacobian,
            facts=found["facts"],
            arrays=problem.arrays,
            **fields,
        )
        fit.warnings = fit._problems()
        return fit

    def summary(self) -> Summary:
        steps = "without iterating" if self.iterations == 0 else f"after {self.iterations} iterations"
        summary = self._opening(self._title(), steps, self._facts())
        measures = self._measures()
        shown = [[label, number(measures.get(name))] for name, label in _MEASURES.items() if name in measures]
        summary.sections += [
            *[Table("Fit", shown)] * bool(shown),
            *self._sections(),
            Notes("Notes", self._notes()),
        ]
        return summary

    @abstractmethod
    def _title(self) -> str:
        """The name of the model, such as "selection model"."""

    def _facts(self) -> list[list[str]]:
        """The lines under the title."""
        starts = f"{self.n_replicated} of {len(self.start_logliks)}"
        return [
            *(
                [["Starts that reached the best log-likelihood", starts]]
                if len(self.start_logliks) > 1
                else []
            ),
            ["Standard errors", _ERRORS.get(self.standard_errors, self.standard_errors)],
            *([["Bootstrap draws used", str(self.draws.values.shape[1])]] if self.draws else []),
        ]

    def _sections(self) -> list[Table | Notes]:
        tests, lines = self._inference(0.95), []
        for j, row in enumerate(self.parameters):
            table, heading, name = self._heading(row)
            cells = [
                *estimate_cells(self.est[j], self.se[j]),
                number(tests["z"][j]),
                number(tests["pvalue"][j]),
            ]
            lines.append((table, heading, [name, *cells]))
        return [*headed_tables(lines, ["", "Estimate", "Std.Err", "z-value", "P(>|z|)"])]

    def _notes(self) -> list[str]:
        return [f"Held on a bound, without a standard error: {self._named(self.held)}."] * bool(
            self.held.any()
        )

    def _problems(self) -> list[str]:
        """The fit's warnings."""
        problems = []
        if not self.converged:
            problems.append(
                f"the fit did not converge in {self.iterations} iterations, so its numbers are not "
                "estimates. Raise max_iter, or simplify the model."
            )
        if self.deficiency:
            problems.append(
                f"the model is not identified: the data cannot tell {self._named(self.unidentified)} apart. "
                "They have no standard errors."
            )
        if self.standard_errors != "none":
            if self.converged and self.core_covariance is None and self.draws is None:
                problems.append(
                    "there are no standard errors: the information is not positive definite, so this may not "
                    "be a maximum. Raise n_starts."
                )
            problems += self.design.warnings()
        problems += undefined(self.parameters, self.est) if self.converged else []
        if self.draws and self.core_covariance is None:
            is_open = np.isnan(self.draws.values.sum(axis=1))
            problems.append(
                "most bootstrap draws lack some level, so "
                f"{self._named(is_open)} have errors from only the draws "
                "that determine them. Predictions and marginal effects have none; se='robust' gives them."
            )
        return problems + (self.draws.warnings() if self.draws else [])

    def _methods(self) -> list[str]:
        """The summary's facts in words. A subclass puts its own sentences first, or in place of the first."""
        known = ("Starts that reached", "Standard errors", "Bootstrap draws")
        facts = [f"{name}: {value}." for name, value in self._facts() if not name.startswith(known)]
        # REML and two-step methods name themselves among the facts or the options.
        is_named = any(fact.startswith(("Estimat", "Method")) for fact in facts) or bool(
            self.call and any(map(self.call.given, ("estimator", "method", "reml")))
        )
        return [
            f"The model was: {self._title()}.",
            *methods.options_sentences(self.call),
            *facts,
            *["It was fitted by maximum likelihood."] * (self.loglik is not None and not is_named),
            *methods.starts_sentences(self),
            *methods.errors_sentences(self.standard_errors, self),
        ]

    def _influence(self) -> Influence | str:
        from latentia.diagnosis.influence import of_rows, require_room

        if not self.n_units:
            return "the model has no independent units"
        if self.bread is None or self.deficiency:
            return "the information matrix has no inverse"
        rows = [j for j, row in enumerate(self.parameters) if row.free is not None and not self.held[j]]
        require_room(min(self.n_units, self.rows.n_used), len(rows))
        scores = _core.likelihood_units(self._problem(), self.core_params, self.runtime)[1]
        changes = product(scores, product(self.bread, self.jacobian[rows].T))
        if len(changes) == self.rows.n_used:
            return of_rows(self, changes, rows)
        if (firsts := self._first_rows()) is None:
            return "the model does not say which rows make up its units"
        return of_rows(self, changes, rows, firsts, "subject")

    def _first_rows(self) -> Any:
        """Where each unit begins among the rows in use, if units have several."""
        return self.arrays["bounds"].ravel()[:-1] if "bounds" in self.arrays else None

    def _facts_vary(self) -> bool:
        """Whether `predict` or `simulate` at other parameters needs `facts` at those too."""
        return bool(self.facts)

    def _named(self, flags: Flags) -> str:
        return listing(dict.fromkeys(self.parameters[j].name for j in np.flatnonzero(flags)), 30)

    def _problem(self, arrays: dict[str, Any] | None = None) -> Problem:
        """The model with the fitted rows, or with these."""
        if arrays is None and not self.has_rows:
            refuse()
        if arrays is None:
            return Problem(self.spec, self.arrays, self.design)
        return Problem.of(self.spec, arrays, Design())

    def _ask(
        self, question: Any, arrays: dict[str, Any] | None = None, params: Floats | None = None
    ) -> dict[str, Floats]:
        """``Model::answer``, by default for the fitted rows and at the estimate."""
        params = self.core_params if params is None else params
        return _core.likelihood_answer(self._problem(arrays), params, json.dumps(question), self.runtime)

    def _inference(self, level: float, interval: str | None = None) -> dict[str, Any]:
        draws = self.draws
        if str(interval).lower() == "bca" and draws and draws.acceleration is None and self.bread is not None:
            directions = product(self.bread, self.jacobian.T)
            draws.acceleration = _core.likelihood_acceleration(
                self._problem(), self.core_params, directions, self.runtime
            )
        return super()._inference(level, interval)

    def _covariance(self) -> tuple[list[str], Floats]:
        free = self._free_rows()
        if self.draws is not None:
            covariance = Draws(self.draws.values[free]).covariance()
        elif self.core_covariance is not None:
            covariance = product(product(self.jacobian[free], self.core_covariance), self.jacobian[free].T)
        else:
            raise ModelError("this fit has no standard errors.")
        known = np.where(np.isnan(self.se[free]), np.nan, 1.0)
        return [self.parameters[j].name for j in free], covariance * np.outer(known, known)

    def _difference_test(self, restricted: Fit) -> dict[str, float] | str:
        assert isinstance(restricted, LikelihoodFit)
        if reason := self._not_nested(restricted):
            return reason
        if self.deficiency or restricted.deficiency:
            return "the likelihood ratio needs identified fits"
        statistic = 2 * ((self.loglik or 0.0) - (restricted.loglik or 0.0))
        if statistic < -0.02:
            return "the smaller one fits better, so they are not nested or one is not at its maximum"
        statistic, df = max(statistic, 0.0), self.n_params - restricted.n_params
        if self.design.is_complex:
            # Satorra and Bentler's (2001) scaled difference.
            if not (scaling := (self._design_effects() - restricted._design_effects()) / df) > 0:
                return "under weights, clusters or strata it needs robust errors that give a positive scaling"
            statistic /= scaling
        return {"chisq_diff": statistic, "df_diff": df, "pvalue": _core.chisq_sf(statistic, df)}

    def _design_effects(self) -> float:
        """Their sum over the parameters, ``tr(H⁻¹B)``; NaN without a sandwich."""
        if self.bread is None or self.core_covariance is None or self.standard_errors == "bootstrap":
            return np.nan
        scales = 1 / np.sqrt(np.where(self.bread.diagonal() > 0, self.bread.diagonal(), 1.0))
        information = np.linalg.pinv(self.bread * np.outer(scales, scales), 1e-12, hermitian=True)
        return float((information * self.core_covariance * np.outer(scales, scales)).sum())

    def _not_nested(self, restricted: "LikelihoodFit") -> str:
        """Why the likelihood ratio against `restricted` is not χ², if it is not."""
        own = {
            name for row in self.parameters if row.free is not None for name in [row.name, *row.spellings()]
        }
        extra = [row.name for row in restricted.parameters if row.free is not None and row.name not in own]
        return f"they are not nested, since only the smaller one estimates {listing(extra)}" if extra else ""


def _bootstrapped(found: Floats, parameters: list[Parameter], n_core: int) -> tuple[Draws, Floats | None]:
    """The draws of the rows, and the covariance of the core's parameters.

    A draw that leaves some value open counts as failed. Where most do, as with a dummy for each cluster,
    each row keeps the draws that determine it, and there is no covariance of the whole.
    """
    valid = Draws.of(found)
    is_whole = ~np.isnan(valid.values[n_core : 2 * n_core].sum(axis=0))
    if 2 * is_whole.sum() < len(is_whole):
        return Draws(table_values(parameters, n_core, valid.values[n_core:]), valid.n_failed), None
    values, n_failed = valid.values[:, is_whole], valid.n_failed + int((~is_whole).sum())
    draws = Draws(table_values(parameters, n_core, values[n_core:]), n_failed)
    return draws, Draws(values[:n_core]).covariance()


def table_values(
    parameters: list[Parameter], n_core: int, values: Floats, fixed: float | None = None
) -> Floats:
    """From the core's values, or a row for each, to the table's. Fixed rows get `fixed` or their value."""
    later = iter(range(n_core, len(values)))
    places = np.array(
        [-1 if row.value is not None else next(later) if row.free is None else row.free for row in parameters]
    )
    table: Floats = values[np.maximum(places, 0)]
    table.T[..., places < 0] = [
        row.value if fixed is None else fixed for row in parameters if row.value is not None
    ]
    return table
