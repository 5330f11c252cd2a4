"""The result of `cace`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np
import pandas as pd

from latentia.arrays import Floats
from latentia.data.frame import Frame
from latentia.data.trial import NONCOMPLIERS, Trial
from latentia.errors import ModelError, listing
from latentia.parameters import Parameter
from latentia.results.document import Notes, Table, estimate_cells, number
from latentia.results.equations import EquationsFit, modelled_levels
from latentia.results.fit import flat_frame
from latentia.results.likelihood import LikelihoodFit
from latentia.simulation.draw import Draw
from latentia.simulation.outcome import written

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_METHODS = ["Compliers, by the model", "Compliers, by instrumental variables", "Intention to treat"]
_TESTS = ["est", "se", "z", "pvalue", "ci_lower", "ci_upper"]
#: A probability this near to 0 or 1 is on its way there.
_CERTAIN = 1e-7
#: With fewer standard errors in the share of compliers, the instrument is weak: F is under 10.
_WEAK = 3.16


@dataclass(kw_only=True, repr=False, eq=False)
class ContrastsFit(LikelihoodFit):
    """The least-squares estimates inside a `ComplianceFit`. Only its table is used."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise ModelError("these least-squares contrasts are only a table. Use the fit that holds them.")

    predict = _plots = _fingerprint = _refuse

    def _title(self) -> str:
        return "least-squares contrasts"


@dataclass(kw_only=True, repr=False, eq=False)
class ComplianceFit(EquationsFit):
    """Compliers, never-takers and always-takers, with their outcomes."""

    trial: Trial
    contrasts: ContrastsFit | None = None

    @classmethod
    def of(cls, *found: Any, **fields: Any) -> Self:
        fit = super().of(*found, **fields)
        assigned, received, outcome = fit.arrays["observed"].T
        fit.counts = {
            "Assigned": fit._count(assigned == 1),
            "Assigned, but not treated": fit._count(assigned > received),
            "Treated, but not assigned": fit._count(assigned < received),
            f"Rows used without {fit.trial.equation.lhs}": fit._count(np.isnan(outcome)),
        }
        fit.warnings += fit._boundaries() + fit._weaknesses()
        return fit

    def effects(self, *, level: float = 0.95, interval: str | None = None) -> pd.DataFrame:
        """The complier effect, beside the instrumental-variable and intention-to-treat estimates.

        The last two are least squares on the rows with an outcome, adjusted for the formula's
        covariates, with robust standard errors. All three are on the scale of the outcome.

        Parameters
        ----------
        level, interval
            As in `estimates`.
        """
        assert self.contrasts is not None
        own = self.estimates(level=level, interval=interval).iloc[[self._row("cace")]]
        others = self.contrasts.estimates(level=level, interval=interval).iloc[:2]
        table = {name: np.concatenate([own[name], others[name]]) for name in ["lhs", *_TESTS]}
        return flat_frame({"lhs": table["lhs"], "method": _METHODS} | table)

    def strata(self, *, level: float = 0.95, interval: str | None = None) -> pd.DataFrame:
        """Each stratum's share of the sample, and its mean outcome in each arm.

        Parameters
        ----------
        level, interval
            As in `estimates`.
        """
        table, start = self.estimates(level=level, interval=interval), self._row("complier.share")
        means = table.iloc[start:].iloc[np.arange(len(table) - start) % 3 > 0]
        names = {"stratum": np.repeat(self._strata, 2).tolist(), "assigned": [0, 1] * len(self._strata)}
        columns = {name: means[name].to_numpy() for name in ("est", "se", "ci_lower", "ci_upper")}
        return flat_frame(names | {"share": np.repeat(self.est[start::3], 2)} | columns)

    def predict(self, data: Any = None, *, se: bool = False) -> pd.DataFrame:
        """Each row's probability of each stratum, given all that is known of it.

        Parameters
        ----------
        data : DataFrame, optional
            Rows with the assignment, the treatment received and the covariates, and with the outcome
            if it is known; by default the fitted ones.
        se : bool, default False
            Add each column's standard error, as ``name_se``.
        """
        if data is None:
            rows, arrays = self.rows, {**self.arrays}
        else:
            frame, rows, codes = self._open(data)
            arrays = self.trial.read(frame, rows, codes)
        found = self._ask("posterior", self._with_covariance(arrays, se))
        names = self._strata + [f"{name}_se" for name in self._strata if se]
        return rows.frame(np.hstack([found["values"], found["errors"]]), names)

    def _draw_latent(self, data: Any, random: np.random.Generator) -> pd.DataFrame:
        """The strata are numbered from 1, in the order of the columns of `predict`."""
        shares = self.predict(data)
        strata = Draw(None, random).categories(shares.fillna(1.0).to_numpy()) + 1.0
        return pd.DataFrame({"latent_class": strata}, shares.index).where(shares.iloc[:, 0].notna(), axis=0)

    @property
    def _strata(self) -> list[str]:
        return ["complier", *self.trial.strata]

    def _simulate(self, draw: Draw) -> pd.DataFrame:
        trial = self.trial
        given = self._given(draw, [*trial.assigned.columns, *trial.covariates])
        frame, rows, codes = self._open(Frame(given))
        assigned = trial.assigned.read(frame, rows, codes)[0]
        columns = (equation.matrix(frame, rows, codes) for equation in (trial.equation, trial.membership))
        arrays = trial.tables(np.tile(assigned[:, None], 3), *columns)
        stratum, means = draw.categories(self._ask("prior", arrays)["values"]), self._ask("means", arrays)
        mean = means["values"][np.arange(len(given)), 2 * stratum + assigned.astype(np.intp)]
        if trial.outcome.family == "binomial":
            outcome = (draw.random.random(len(mean)) < mean).astype(np.float64)
        else:
            outcome = mean + means["sd"][0, 0] * draw.random.standard_normal(len(mean))
        taken = np.array([0, *map(NONCOMPLIERS.index, trial.strata)])[stratum]
        received = np.where(stratum == 0, assigned, taken)
        return given.assign(**written(trial.received, received), **written(trial.outcome, outcome))

    def _title(self) -> str:
        return f"complier effect with {'one' if len(self.trial.strata) == 1 else 'two'}-sided noncompliance"

    def _methods(self) -> list[str]:
        restricted = [name for name in self.trial.strata if name in self.trial.excluded]
        return [
            f"We estimated the complier average causal effect on {self.trial.equation.lhs} by principal "
            "stratification, assuming random assignment, no defiers, and the exclusion restriction for "
            f"{' and '.join(name.replace('_', '-') + 's' for name in restricted) or 'no stratum'} "
            f"(standard errors: {dict(self._facts())['Standard errors']})."
        ]

    def _heading(self, row: Parameter) -> tuple[str, str, str]:
        if row.op == ":=":
            stratum, _, part = row.lhs.partition(".")
            return "Strata: shares and mean outcomes", stratum if part else "complier", part or stratum
        table, heading, name = super()._heading(row)
        return "Logits against compliers" if row.lhs in self.trial.strata else table, heading, name

    def _sections(self) -> list[Table | Notes]:
        cells = [
            [method, *estimate_cells(est, se), number(z), number(pvalue)]
            for method, est, se, z, pvalue in self.effects()[["method", *_TESTS[:4]]].to_numpy().tolist()
        ]
        return [
            Table("Effects", cells, ["", "Estimate", "Std.Err", "z-value", "P(>|z|)"]),
            *super()._sections(),
        ]

    def _notes(self) -> list[str]:
        trial = self.trial
        notes = modelled_levels(trial.assigned, trial.received, trial.outcome)
        notes += dict.fromkeys(trial.equation.predictors.notes() + trial.membership.predictors.notes())
        if trial.is_unrecorded:
            notes.append(f"No control has a value of {trial.received.columns[0]}: all count as untreated.")
        return notes + super()._notes()

    def _boundaries(self) -> list[str]:
        """Probabilities at 0 or 1, whose logits have no finite estimate."""
        trial, priors = self.trial, self._ask("prior")["values"]
        start, problems = len(trial.equation.names) + 1 + len(trial.shifts), []
        for j, stratum in enumerate(trial.strata):
            is_certain = np.minimum(priors[:, 0], priors[:, j + 1]) < _CERTAIN
            columns = self.arrays[stratum.removesuffix("_taker")]
            problems += self._separation(trial.membership, start + j * columns.shape[1], columns, is_certain)
        if trial.outcome.family == "binomial":
            is_certain = np.abs(self._ask("means")["values"] - 0.5) > 0.5 - _CERTAIN
            if len(cells := np.flatnonzero(is_certain.all(axis=0))):
                places = self._row("complier.share") + 1 + cells + cells // 2
                flags, logits = np.zeros_like(self.held), [0, *range(len(trial.equation.names), start)]
                flags[places], flags[logits] = True, ~(self.se[logits] < 100)
                self._unbounded(flags)
                problems.append(
                    f"the probabilities {listing([self.parameters[j].lhs for j in places])} are at 0 or 1, "
                    "so their logits have no finite estimate. The standard error of the complier effect "
                    "takes them as known: compare the instrumental-variable estimate."
                )
            else:
                problems += self._separation(
                    trial.equation, 0, self.arrays["outcome"], np.all(is_certain, axis=1)
                )
        return problems

    def _weaknesses(self) -> list[str]:
        problems, share = [], self._row("complier.share")
        if free := [name for name in self.trial.strata if name not in self.trial.excluded]:
            shape = (
                "normality" if self.trial.outcome.family == "gaussian" else "the shape of the logistic curve"
            )
            support = (
                " and the covariates of the strata" if self.trial.membership.predictors.names else " alone"
            )
            problems.append(
                f"without the exclusion restriction for {listing(free)}, identification rests on {shape}"
                f"{support}. Read the fit as a sensitivity analysis."
            )
        if self.est[share] < _WEAK * self.se[share]:
            problems.append(
                f"the share of compliers, {self.est[share]:.1%}, is within about three standard errors of 0, "
                "so the estimates and intervals of their effect are unreliable."
            )
        return problems

    def _plots(self) -> dict[str, Callable[..., "Figure"]]:
        from latentia.plots import selection

        return {
            "effects": partial(selection.plot_contrasts, self),
            "strata": partial(selection.plot_strata, self),
        }

    def _fingerprint(self) -> tuple[list[str], Floats]:
        names = [
            part.response.label for part in (self.trial.assigned, self.trial.received, self.trial.outcome)
        ]
        return names, self._moments(self.arrays["observed"])
