"""The result of a three-step analysis."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations, groupby
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Flags, Floats, product
from latentia.data.frame import Frame
from latentia.data.rows import Rows
from latentia.data.withheld import PER_ROW, refuse
from latentia.errors import ModelError, listing
from latentia.results.class_names import class_position
from latentia.results.document import Summary
from latentia.results.fit import Fit, flat_frame
from latentia.results.intervals import Draws
from latentia.results.three_step import text as three_step_text
from latentia.results.three_step.table import Regression

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latentia.results.mixture import MixtureFit

#: A sandwich takes the spread within a class from its members, so it needs this many.
LEAST_MEMBERS = 5


@dataclass(kw_only=True, repr=False, eq=False)
class ThreeStepFit(Fit):
    """Covariates and distal outcomes of fitted classes. Standard errors account for the first step."""

    #: That of the class comes first, if there are covariates.
    regressions: list[Regression]
    class_names: list[str]
    #: The class that the others are compared with, from 1.
    reference: int
    #: The probability of each assigned class (a column), given the true class (a row).
    classification: pd.DataFrame
    #: Of the first step.
    entropy: float
    #: Of the rows of the table.
    covariance: Floats
    #: The covariates of the first step's rows in use.
    covariates: pd.DataFrame = field(metadata=PER_ROW)

    @classmethod
    def of(
        cls,
        found: dict[str, Any],
        regressions: list[Regression],
        first: "MixtureFit",
        reference: int,
        used: Flags,
        covariates: pd.DataFrame,
    ) -> "ThreeStepFit":
        """`found` is what the core returned, and `used` flags the units that any regression has."""
        total, start = len(found["covariance"]), 0
        parameters, est, se, jacobians = [], [], [], []
        for number, (regression, estimate) in enumerate(zip(regressions, found["estimates"], strict=True)):
            own, start = slice(start, start + regression.n_params), start + regression.n_params
            regression.converged, regression.diverging = estimate["converged"], estimate["diverging"]
            # Where the search ended is no estimate.
            known = 1.0 if regression.converged else np.nan
            regression.params, regression.covariance = (
                known * estimate["params"],
                known * found["covariance"][own, own],
            )
            if found["draws"] is not None:
                regression.take_draws(found["draws"][own.start + number : own.stop + number + 1])
            rows, values, jacobian = regression.table(reference)
            parameters += rows
            est.append(values)
            se.append(regression.errors(jacobian))
            jacobians.append(np.pad(np.nan_to_num(jacobian), [(0, 0), (own.start, total - own.stop)]))
        for position, row in enumerate(parameters):
            row.free = position
        jacobian, only, names = np.vstack(jacobians), regressions[0], first.class_names
        loglik, draws, errors = None, None, np.concatenate(se)
        covariance = jacobian @ found["covariance"] @ jacobian.T
        if found["draws"] is not None:
            draws = Draws.of(np.vstack([regression.table_draws(reference) for regression in regressions]))
            errors, covariance = (
                np.where(np.isnan(errors), np.nan, draws.standard_errors()),
                draws.covariance(),
            )
        if len(regressions) == 1 and only.method != "bch" and only.converged:
            weights = first.design.weights()
            weight = only.n_obs if weights is None else weights[used].sum()
            loglik = float(found["estimates"][0]["loglik"] - weight * np.log(only.scale))
        fit = cls(
            loglik=loglik,
            n_params=total,
            n_obs=int(used.sum() if first.design.frequency is None else first.design.frequency[used].sum()),
            converged=all(regression.converged for regression in regressions),
            warnings=[],
            parameters=parameters,
            est=np.concatenate(est),
            se=errors,
            draws=draws,
            rows=first.rows,
            design=first.design,
            regressions=regressions,
            class_names=names,
            reference=reference,
            classification=pd.DataFrame(found["classification"].round(50), index=names, columns=names),
            entropy=first.entropy,
            covariance=covariance,
            covariates=covariates,
        )
        fit.warnings = three_step_text.warnings(fit)
        counts = first.class_sizes.to_numpy() * first._n_classified()
        if small := [k for k, count in enumerate(counts, 1) if count < LEAST_MEMBERS]:
            fit.warnings.append(
                f"fewer than {LEAST_MEMBERS} observations are in class {listing(small)}, so its standard "
                "errors are far too small."
            )
        return fit

    def contrasts(self, reference: int | str | None = None, *, level: float = 0.95) -> pd.DataFrame:
        """Differences between classes: for every pair, or for each class against `reference`.

        They are log odds for a covariate or a binary outcome, log rates for a count, and otherwise means.
        """
        return self._contrasts(self.regressions, reference, level)

    def odds_ratios(self, reference: int | str | None = None, *, level: float = 0.95) -> pd.DataFrame:
        """Odds ratios of covariates and binary outcomes against any class, by default the fit's."""
        logistic = [regression for regression in self.regressions if regression.family in (None, "binomial")]
        if not logistic:
            raise ModelError("odds ratios need covariates or a binary outcome. See contrasts() and means().")
        table = self._contrasts(logistic, self.reference if reference is None else reference, level)
        with np.errstate(over="ignore"):
            table[["est", "ci_lower", "ci_upper"]] = np.exp(table[["est", "ci_lower", "ci_upper"]])
        return table.drop(columns="se").rename(columns={"est": "odds_ratio"})

    def means(self, *, level: float = 0.95) -> pd.DataFrame:
        """Each outcome's mean or probability in each class, at the mean of the covariates in `adjust`."""
        parts = []
        for regression in self.regressions:
            if regression.outcome is not None:
                jacobian = regression.at(regression.centre)
                link = regression.inference(jacobian, level)
                est, lower, upper = (
                    regression.response(link[name]) for name in ("est", "ci_lower", "ci_upper")
                )
                slope = {"binomial": est * (1 - est), "poisson": est}.get(str(regression.family), 1.0)
                se = slope * link["se"]
                if regression.draws is not None:
                    drawn = Draws(regression.response(product(jacobian, regression.draws)))
                    se = np.where(np.isnan(se), np.nan, drawn.standard_errors())
                names = {"outcome": [regression.outcome] * len(est), "latent_class": np.arange(len(est)) + 1}
                parts.append(flat_frame(names | {"est": est, "se": se, "ci_lower": lower, "ci_upper": upper}))
        if not parts:
            raise ModelError("means() needs a distal outcome.")
        return pd.concat(parts, ignore_index=True)

    def wald_tests(self, *, pairwise: bool = False) -> pd.DataFrame:
        """Tests that a covariate or outcome is unrelated to the classes or, if `pairwise`, to each pair.

        The columns of a categorical covariate are tested together.
        """
        pairs, records = self._pairs(None if options.flag("pairwise", pairwise) else 1), []
        for regression in self.regressions:
            for (lhs, term), effects in groupby(
                regression.effects(), lambda effect: (effect.lhs, effect.term)
            ):
                stacked = np.stack([effect.jacobian for effect in effects], axis=1)
                for tested in [[pair] for pair in pairs] if pairwise else [pairs]:
                    test = regression.wald(np.vstack([stacked[a - 1] - stacked[b - 1] for a, b in tested]))
                    records.append((lhs, term, *(tested[0] if pairwise else ()), *test))
        return _frame(
            ["lhs", "rhs", *["latent_class", "against"] * pairwise, "chisq", "df", "pvalue"], records
        )

    def predict(self, data: Any = None, *, se: bool = False) -> pd.DataFrame:
        """The probability of each class given only the covariates, for `data` or the fitted rows."""
        regression = self.regressions[0]
        if regression.outcome is not None or (predictors := regression.predictors) is None:
            raise ModelError("predict() needs covariates. For distal outcomes, see means().")
        if data is None and not self.has_rows:
            refuse()
        frame = Frame(self.covariates if data is None else data)
        rows = Rows(frame.index, np.flatnonzero(~predictors.missing(frame, regression.codes)))
        terms = np.column_stack([np.ones(rows.n_used), predictors.matrix(frame, rows, regression.codes)])
        jacobian = regression.logits()
        logits = terms @ (jacobian @ regression.params).T
        values = shares = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
        if options.flag("se", se):
            slopes = np.einsum("it,ktp->kip", terms, jacobian)
            slopes -= np.einsum("ik,kip->ip", shares, slopes)
            values = np.hstack(
                [shares, shares * np.column_stack([regression.errors(slope) for slope in slopes])]
            )
        names = self.class_names + [f"{name}_se" for name in self.class_names if se]
        result = rows.frame(values, names)
        return self.rows.frame(result.to_numpy(), names) if data is None else result

    def summary(self) -> Summary:
        return three_step_text.summary(self)

    def _pairs(self, reference: int | str | None) -> list[tuple[int, int]]:
        classes = range(1, len(self.class_names) + 1)
        if reference is None:
            return [(later, earlier) for earlier, later in combinations(classes, 2)]
        against = class_position(self.class_names, "reference", reference) + 1
        return [(k, against) for k in classes if k != against]

    def _contrasts(
        self, regressions: list[Regression], reference: int | str | None, level: float
    ) -> pd.DataFrame:
        pairs, records, parts = self._pairs(reference), [], []
        for regression in regressions:
            effects = regression.effects()
            records += [(effect.lhs, effect.rhs, *pair) for effect in effects for pair in pairs]
            jacobian = np.array(
                [effect.jacobian[a - 1] - effect.jacobian[b - 1] for effect in effects for a, b in pairs]
            )
            parts.append(regression.inference(jacobian, level))
        tests = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return _frame(["lhs", "rhs", "latent_class", "against"], records).assign(**tests)

    def _covariance(self) -> tuple[list[str], Floats]:
        known = np.where(np.isnan(self.se), np.nan, 1.0)
        return [row.name for row in self.parameters], self.covariance * np.outer(known, known)

    def _methods(self) -> list[str]:
        return three_step_text.methods(self)

    def _plots(self) -> dict[str, Callable[..., "Figure"]]:
        from latentia.plots.three_step import plot_means, plot_odds_ratios

        plots = {"odds_ratios": partial(plot_odds_ratios, self), "means": partial(plot_means, self)}
        return dict(plots.items() if self.regressions[0].outcome is None else reversed(plots.items()))

    def _fingerprint(self) -> tuple[list[str], Floats]:
        raise ModelError("three-step fits cannot be compared by their likelihoods. Use wald_tests().")


def _frame(names: list[str], records: list[Any]) -> pd.DataFrame:
    return flat_frame(dict(zip(names, map(list, zip(*records, strict=True)), strict=True)))
