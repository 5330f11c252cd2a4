"""The result of `heckman`, `treatment_effect` and `biprobit`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.arrays import Floats
from latentia.data.frame import Frame
from latentia.data.pair import Pair
from latentia.errors import ModelError, listing, quoted
from latentia.parameters import Parameter
from latentia.results.equations import EquationsFit, modelled_levels
from latentia.results.fit import Fit
from latentia.results.selection.effects import average_effects
from latentia.simulation.draw import Draw
from latentia.simulation.outcome import written

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: The bound on the size of the correlation.
MOST_CORRELATED = 0.9999
#: A correlation whose interval goes beyond this cannot be told from ±1.
_NEARLY_BOUND = 0.995
#: A probit index beyond this leaves a probability under 3e-7.
_CERTAIN = 5.0
_EFFECTS = ("ate", "att", "selection_bias")


@dataclass(kw_only=True, repr=False, eq=False)
class SelectionFit(EquationsFit):
    """A binary equation and a second one, with correlated normal errors."""

    pair: Pair
    two_step: bool

    @classmethod
    def of(cls, *found: Any, **fields: Any) -> Self:
        fit = super().of(*found, **fields)
        first, second = fit.arrays["outcomes"].T
        names, is_due = (fit.pair.first.lhs, fit.pair.second.lhs), (first == 1) | (not fit.pair.selected)
        if fit.pair.selected or fit.pair.treatment:
            fit.counts["Selected" if fit.pair.selected else "Treated"] = fit._count(first == 1)
        fit.counts[f"Rows used without {names[0]}"] = fit._count(np.isnan(first))
        fit.counts[f"Rows used without {names[1]}"] = fit._count(np.isnan(second) & is_due)
        if fit.two_step:
            fit.loglik, fit.held = None, np.zeros_like(fit.held)
            if fit.draws is not None:
                fit.se = np.where(fit.unidentified, np.nan, fit.draws.standard_errors())
        fit.warnings += fit._separations() + fit._correlation_problems() + fit._exclusion_problems()
        return fit

    def predict(self, data: Any = None, *, se: bool = False) -> pd.DataFrame:
        """The probabilities and expected outcomes of each row, given its covariates.

        Parameters
        ----------
        data : DataFrame, optional
            Rows with the covariates; by default the fitted ones. Outcomes are not needed.
        se : bool, default False
            Add each column's standard error, as ``name_se``.

        Returns
        -------
        DataFrame
            ``probability`` of the first outcome. With selection, also the mean ``outcome``, and its
            mean ``if_selected`` and ``if_unselected``. With a treatment, the mean outcome if the row
            were ``untreated`` and ``treated``. Otherwise the probability of the second ``outcome``,
            and the cells ``p00``, ``p01``, ``p10`` and ``p11``.
        """
        rows = self.rows if data is None else self._open(data)[1]
        parts = self._tables(data, rows)
        names, values, errors = [], [], []
        for arrays, quantities in parts:
            found = self._ask({"rows": list(quantities.values())}, self._with_covariance(arrays, se))
            is_known = (arrays["known"][:, None] > 0) | [name == "probability" for name in quantities]
            names += list(quantities)
            values.append(np.where(is_known, found["values"], np.nan))
            errors += [np.where(is_known, found["errors"], np.nan)] if se else []
        return rows.frame(np.hstack(values + errors), names + [f"{name}_se" for name in names if se])

    def effects(self, data: Any = None, *, level: float = 0.95) -> pd.DataFrame:
        """The average effect of each covariate on each column of `predict`.

        Parameters
        ----------
        data : DataFrame, optional
            The rows to average over; by default the fitted ones, with their weights.
        level : float, default 0.95
            The coverage of the intervals.

        Returns
        -------
        DataFrame
            A row for each prediction (``lhs``) and covariate (``rhs``): the mean slope, or for a
            covariate with levels or two values, the mean change from the first.
        """
        return average_effects(self, data, options.proportion("level", level))

    def profile(self, rho: float | Sequence[float] | None = None) -> pd.DataFrame:
        """The highest log-likelihood at each correlation, with its likelihood-ratio test.

        Parameters
        ----------
        rho : float or list of float, optional
            The correlations; by default 41 from -0.99 to 0.99. ``profile(0)`` tests independence.
        """
        if self.loglik is None:
            raise ModelError("two steps have no likelihood to profile. Use method='ml'.")
        given = np.tanh(np.linspace(-1, 1, 41) * np.arctanh(0.99)) if rho is None else options.several(rho)
        grid = np.array(
            [each if isinstance(each, int | float) and abs(each) <= 1 else np.nan for each in given], float
        )
        if not (0 < len(grid) <= 1000 and (np.abs(grid) <= MOST_CORRELATED).all()):
            raise ModelError(f"rho must be from 1 to 1,000 numbers within ±{MOST_CORRELATED}.")
        arrays, weights = {**self.arrays}, self.design.weights()
        arrays |= {} if weights is None else {"weights": weights}
        loglik = self._ask({"profile": grid.tolist()}, arrays)["values"][:, 0]
        chisq = np.maximum(2 * (self.loglik - loglik), 0) * (np.nan if self.design.is_complex else 1)
        pvalue = 2 * _core.normal_cdf(-np.sqrt(chisq))
        return pd.DataFrame({"rho": grid, "logl": loglik, "chisq": chisq, "pvalue": pvalue})

    def _tables(self, data: Any, rows: Any) -> list[tuple[dict[str, Any], dict[str, Any]]]:
        """Sets of tables, each with the core's quantities by their column names. It narrows `rows`."""
        quantities: list[dict[str, Any]] = [{"probability": "probability", "outcome": "outcome"}]
        if self.pair.treatment:
            quantities = [{"probability": "probability", "untreated": "outcome"}, {"treated": "outcome"}]
        elif self.pair.selected:
            quantities[0] |= {"if_selected": "given_one", "if_unselected": "given_zero"}
        else:
            quantities[0] |= {f"p{d}{y}": {"cell": [d == 1, y == 1]} for d in (0, 1) for y in (0, 1)}
        if data is not None:
            frame, _, codes = self._open(data)
            sets = [
                self.pair.read(self.pair.under(frame, arm == 1), rows, codes)
                for arm in range(len(quantities))
            ]
        elif self.pair.treatment:
            own = {**self.arrays, "known": np.ones(rows.n_used)}
            sets = [
                own | {name.replace(arm, "second"): own[name] for name in own if name.startswith(arm)}
                for arm in ("untreated", "treated")
            ]
        else:
            sets = [{**self.arrays}]
        return list(zip(sets, quantities, strict=True))

    def _simulate(self, draw: Draw) -> pd.DataFrame:
        given = self._given(draw, self.pair.covariates)
        frame, rows, _ = self._open(Frame(given))
        sets = [arrays for arrays, _ in self._tables(frame, rows)]
        indices = [self._ask({"rows": ["first_index", "second_index"]}, arrays)["values"] for arrays in sets]
        sd, rho, kappa = self._ask("errors", sets[0])["values"][:, 0]
        if self.two_step:
            sd, rho = self.est[self._row("sigma")], self.est[self._row("rho")]
            if abs(rho) > 1:
                raise ModelError("the two-step correlation is beyond ±1, so it describes no distribution.")
        shared, own = draw.random.standard_normal((2, rows.n_used))
        is_chosen = (latent := indices[0][:, 0] + shared) > 0
        second = np.where(is_chosen, indices[-1][:, 1], indices[0][:, 1]) + kappa * latent
        second += sd * (rho * shared + np.sqrt(1 - rho**2) * own)
        is_seen = (sets[0]["known"] > 0) & (is_chosen | (not self.pair.selected))
        second = np.where(is_seen, second > 0 if self.pair.is_binary else second, np.nan)
        drawn = rows.frame(np.column_stack([is_chosen, second]), ["first", "second"]).to_numpy().T
        columns = written(self.pair.first_outcome, drawn[0]) | written(self.pair.second_outcome, drawn[1])
        return given.assign(**columns)

    def _title(self) -> str:
        if self.pair.is_binary and not self.pair.selected:
            return "recursive " * bool(self.pair.treatment) + "bivariate probit"
        kind = "selection model" if self.pair.selected else "endogenous treatment model"
        return f"{kind} by two steps" if self.two_step else kind

    def _methods(self) -> list[str]:
        method = "Heckman's two-step method" if self.two_step else "maximum likelihood"
        errors = dict(self._facts())["Standard errors"]
        return [
            f"We fitted a probit for {self.pair.first.lhs} and a "
            f"{'probit' if self.pair.is_binary else 'linear'} regression for {self.pair.second.lhs}, with "
            f"bivariate normal errors, by {method} ({self._title().removesuffix(' by two steps')}; standard "
            f"errors: {errors})."
        ]

    def _facts(self) -> list[list[str]]:
        facts = super()._facts()
        if self.two_step and self.standard_errors == "observed":
            return [
                [name, "Heckman's corrected" if name == "Standard errors" else text] for name, text in facts
            ]
        return facts

    def _heading(self, row: Parameter) -> tuple[str, str, str]:
        if row.op in ("~", "~1"):
            return super()._heading(row)
        table = "Average effects" if row.op == ":=" and row.lhs in _EFFECTS else "Errors"
        return table, "", f"{row.lhs} ~~ {row.rhs}" if row.op == "~~" else row.lhs

    def _notes(self) -> list[str]:
        notes = modelled_levels(self.pair.first_outcome, self.pair.second_outcome)
        notes += dict.fromkeys(self.pair.first.predictors.notes() + self.pair.second.predictors.notes())
        if test := self._exclusion_test():
            pvalue = "< .001" if test[2] < 0.001 else f"= {test[2]:.3f}"
            notes.append(
                f"Excluded from the second equation: {test[0]} (Wald χ² = {test[1]:.1f}, p {pvalue})."
            )
        if self.two_step and self.draws is None:
            notes.append("The two-step method gives no standard errors for sigma and rho.")
        return notes + super()._notes()

    def _inference(self, level: float, interval: str | None = None) -> dict[str, Any]:
        """The Wald interval of the correlation is taken on Fisher's scale, which keeps it within ±1."""
        columns, row = super()._inference(level, interval), self._row("rho")
        if not self.two_step and (self.draws is None or str(interval).lower() == "wald"):
            rho = self.est[row]
            for side in ("ci_lower", "ci_upper"):
                columns[side][row] = np.tanh(np.arctanh(rho) + (columns[side][row] - rho) / (1 - rho**2))
        return columns

    def _separations(self) -> list[str]:
        indices = self._ask({"rows": ["first_index", "second_index"]})["values"]
        problems, parts = (
            [],
            [("first", self.pair.first, 0), ("second", self.pair.second, len(self.pair.first.names))],
        )
        for j, (name, equation, start) in enumerate(parts[: 1 + self.pair.is_binary]):
            outcomes = self.arrays["outcomes"][:, j]
            if (is_certain := (2 * outcomes - 1) * indices[:, j] > _CERTAIN).any():
                is_seen = ~np.isnan(outcomes)
                problems += self._separation(equation, start, self.arrays[name][is_seen], is_certain[is_seen])
        return problems

    def _correlation_problems(self) -> list[str]:
        rho = self.est[self._row("rho")]
        if self.two_step and abs(rho) > 1:
            return [
                f"the two steps imply a correlation of {rho:.2f}, which is beyond ±1, so the model fits "
                "badly or is weakly identified. Heckman's standard errors take it for ±1."
            ]
        if self.held[self._row("rho")]:
            return [
                f"the correlation of the errors is at {np.sign(rho):+.0f}, its bound, and has no standard "
                "error. The other standard errors take it as known, so they are too small. Look at "
                "fit.plot('profile'), and doubt the model."
            ]
        if self.converged and not self.two_step:
            margin = 1.96 * np.nan_to_num(self.se[self._row("rho")]) / (1 - rho**2)
            if np.tanh(np.arctanh(abs(rho)) + margin) > _NEARLY_BOUND:
                return [
                    f"the correlation of the errors, {rho:.3f}, can hardly be told from {np.sign(rho):+.0f}, "
                    "its bound, so the standard errors and tests are unreliable. Look at fit.plot('profile')."
                ]
        return []

    def _exclusion_test(self) -> tuple[str, float, float] | None:
        """The terms that only the first equation has, with their Wald statistic and its p-value."""
        places = np.flatnonzero(self.pair.excluded())
        if (
            not (self.pair.selected or self.pair.treatment)
            or not len(places)
            or np.isnan(self.se[places]).any()
        ):
            return None
        z, se = self.est[places] / self.se[places], self.se[places]
        correlations = self._covariance()[1][np.ix_(places, places)] / np.outer(se, se)
        chisq = float(z @ np.linalg.pinv(correlations) @ z)
        return listing([self.pair.first.names[j] for j in places]), chisq, _core.chisq_sf(chisq, len(places))

    def _exclusion_problems(self) -> list[str]:
        first, second = quoted(self.pair.first.lhs), quoted(self.pair.second.lhs)
        if (self.pair.selected or self.pair.treatment) and not self.pair.excluded().any():
            return [
                f"identification rests on normality alone: every covariate of {first} is also one of "
                f"{second}. Add one that affects only {first}."
            ]
        if (test := self._exclusion_test()) and test[2] > 0.05:
            return [
                f"identification rests mostly on normality: the terms excluded from {second} ({test[0]}) "
                f"hardly predict {first} (p = {test[2]:.2f})."
            ]
        return []

    def _plots(self) -> dict[str, Callable[..., "Figure"]]:
        from latentia.plots import selection

        return {
            "coefficients": partial(selection.plot_coefficients, self),
            "effects": partial(selection.plot_effects, self),
            "profile": partial(selection.plot_profile, self),
        }

    def _fingerprint(self) -> tuple[list[str], Floats]:
        return [self.pair.first.lhs, self.pair.second.lhs], self._moments(self.arrays["outcomes"])

    def _mismatch(self, other: Fit) -> str:
        return "two steps have no likelihood" if self.loglik is None or other.loglik is None else ""

    def _not_nested(self, restricted: Any) -> str:
        if self.held.any() or restricted.held.any():
            return "a correlation on its bound leaves the likelihood ratio without its χ² distribution"
        return super()._not_nested(restricted)
