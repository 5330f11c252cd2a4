"""The result type that every model shares."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Floats
from latentia.data.design import Design
from latentia.data.rows import Rows
from latentia.data.withheld import Withheld, kept
from latentia.errors import ModelError, listing, quoted, warn
from latentia.parameters import Parameter
from latentia.results.calls import Recorded
from latentia.results.document import Notes, Summary, Table
from latentia.results.findings import Finding, Influence, Skipped
from latentia.results.frames import flat_frame as flat_frame
from latentia.results.frames import named_numbers
from latentia.results.intervals import Draws, wald_columns
from latentia.results.prose.apa import likelihood_sentence
from latentia.results.prose.estimates import with_intervals
from latentia.simulation.draw import Draw

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latentia.diagnosis.result import Diagnosis

AnyFit = TypeVar("AnyFit", bound="Fit")


@dataclass(kw_only=True, repr=False, eq=False)
class Fit(Recorded, ABC):
    """A fitted model. It is plain data: nothing in it refers to the core or to the caller's frame."""

    #: The full log-likelihood; None for least squares.
    loglik: float | None
    n_params: int
    n_obs: int
    converged: bool
    warnings: list[str]
    #: The parameter table, with each row's estimate and standard error: 0 if it is fixed,
    #: NaN if it has none.
    parameters: list[Parameter]
    est: Floats
    se: Floats
    rows: Rows
    design: Design = field(default_factory=Design)
    group_labels: Sequence[Any] = ()
    #: Bootstrap draws of the rows, if the standard errors come from them.
    draws: Draws | None = None
    #: In a fit that was saved without its rows, the results of the methods marked `kept`.
    summed: dict[str, Any] = field(default_factory=dict)

    @property
    def has_rows(self) -> bool:
        """False for a fit that was saved without its rows of data."""
        return not isinstance(self.rows, Withheld)

    @property
    def aic(self) -> float | None:
        return None if self.loglik is None else 2 * (self.n_params - self.loglik)

    @property
    def bic(self) -> float | None:
        return None if self.loglik is None else self.n_params * math.log(self.n_obs) - 2 * self.loglik

    def estimates(
        self, standardized: bool = False, *, level: float = 0.95, interval: str | None = None
    ) -> pd.DataFrame:
        """The parameter table with estimates, standard errors, tests and intervals.

        Parameters
        ----------
        standardized : bool, default False
            Add the columns ``std_lv``, ``std_all`` and ``std_nox``.
        level : float, default 0.95
            The coverage of ``ci_lower`` to ``ci_upper``.
        interval : {"wald", "percentile", "bca"}, optional
            The kind of interval and test: by default "percentile" after a bootstrap, else "wald".
        """
        columns = self._name_columns(self.parameters) | self._inference(
            options.proportion("level", level), interval
        )
        if options.flag("standardized", standardized):
            columns |= self._standardized()
        return self._shown(flat_frame(columns))

    def fit_measures(self, robust: bool = False) -> "pd.Series[float]":
        """Measures of fit, by lavaan's names with ``_`` for ``.``.

        Parameters
        ----------
        robust : bool, default False
            Add ``cfi_robust``, ``tli_robust`` and ``rmsea_robust`` where they are slow to compute:
            with missing values or ordinal items.
        """
        measures = self._measures()
        if options.flag("robust", robust) and "cfi_robust" not in measures:
            measures |= self._robust_measures()
        return named_numbers(measures)

    def vcov(self) -> pd.DataFrame:
        """The covariance matrix of the free parameters; NaN for those without a standard error."""
        names, covariance = self._covariance()
        return pd.DataFrame(covariance, index=names, columns=names, copy=True)

    def plot(self, kind: str | None = None, **style: Any) -> "Figure":
        """Draw the model's main picture, or the named `kind`, as a matplotlib figure."""
        plots = self._plots()
        return plots[next(iter(plots)) if kind is None else options.choice("kind", kind, list(plots))](
            **style
        )

    def simulate(self, n: int | None = None, seed: int = 0, *, data: Any = None) -> pd.DataFrame:
        """New rows from the fitted model, with the names and codes of the data.

        Parameters
        ----------
        n : int, optional
            The number of rows, or of subjects or clusters in a model that has them. By default, as
            many as were fitted.
        seed : int, default 0
            The same seed gives the same rows.
        data : DataFrame, optional
            Rows with the columns that the model takes as given, such as covariates. By default
            the fitted ones. With `n`, they are drawn with replacement.
        """
        if not self._has_estimates():
            raise ModelError("the fit did not converge, so it has no estimates to simulate from.")
        return self._simulate(Draw.of(n, seed, data))

    def diagnose(self) -> "Diagnosis":
        """List what is wrong or suspicious, each with a remedy. The fit is not changed.

        Returns
        -------
        Diagnosis
            It prints as a list. Each finding has a ``kind``, ``severity``, ``message``, ``remedy`` and
            ``names``, and any corrected ``syntax`` or ``options``. ``skipped`` has the checks that could
            not be made, and ``to_frame()`` gives a table.
        """
        from latentia.diagnosis.checks import diagnose

        return diagnose(self)

    @abstractmethod
    def predict(self, data: Any = None, *, se: bool = False) -> pd.DataFrame:
        """The latent variables of each row of `data`, by default the fitted rows."""

    @abstractmethod
    def summary(self) -> Summary:
        """The fit as tables, for a terminal or a notebook."""

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    @abstractmethod
    def _covariance(self) -> tuple[list[str], Floats]:
        """The names and covariance matrix of the free parameters."""

    @abstractmethod
    def _plots(self) -> dict[str, Callable[..., "Figure"]]:
        """The plots by kind, the default first."""

    @abstractmethod
    def _fingerprint(self) -> tuple[list[str], Floats]:
        """The modelled variables and statistics of their values, equal for fits to the same rows."""

    def _headline(self) -> str:
        return likelihood_sentence(self._measures()) if self.converged else ""

    def _report_sections(self) -> list[Table | Notes]:
        return with_intervals(self, self.summary().sections)

    def _figures(self) -> dict[str, Callable[[], "Figure"]]:
        """Each plot once, under its first name."""
        plots = self._plots()
        kinds = {draw: kind for kind, draw in reversed(plots.items())}
        return {kind.replace("_", " ").title(): draw for kind, draw in plots.items() if kinds[draw] == kind}

    def _diagnoses(self) -> list[Finding | Skipped]:
        """This model's own checks. `diagnose` adds those that suit every fit, and the other warnings."""
        return []

    def _influence(self) -> Influence | str:
        """Each independent unit's pull on the estimates, or the reason why it is not known."""
        return "this kind of model gives no scores for single rows"

    def _simulate(self, draw: Draw) -> pd.DataFrame:
        """A frame that the fitting call accepts: the given columns, and outcomes from ``draw.random``."""
        raise ModelError("this kind of fit does not describe how its data arise, so it cannot simulate.")

    def _has_estimates(self) -> bool:
        return self.converged

    def _has_latent_errors(self) -> bool:
        """Whether the errors of `predict` are those of a latent variable given the parameters."""
        return False

    def _draw_latent(self, data: Any, random: np.random.Generator) -> pd.DataFrame:
        """One draw of each row's latent variables, given the data and the parameters."""
        raise ModelError("this kind of model gives no draws of latent variables. Use predict(se=True).")

    def _compared(self, fits: dict[Any, Any]) -> tuple[pd.DataFrame, list[str]] | None:
        """What `latentia.compare` shows and warns of, if not the tests of maxima."""
        return None

    @kept
    def _identity(self) -> tuple[list[str], Floats]:
        return self._fingerprint()

    def _mismatch(self, other: "Fit") -> str:
        """Why a fit of this type, to the same variables, cannot be compared with this one, if it cannot."""
        return ""

    def _difference_test(self, restricted: "Fit") -> dict[str, float] | str:
        """The test of a fit with fewer parameters against this one, or the reason why there is none."""
        return "the χ² distribution does not hold for the likelihood ratio of such models"

    def _kind(self) -> type:
        """Only fits of one kind can be compared."""
        return type(self)

    def _robust_measures(self) -> dict[str, float]:
        raise ModelError("robust fit indices need a scaled ML test, missing values or ordinal items.")

    def _standardized(self) -> dict[str, Any]:
        raise ModelError("this kind of model has no standardized solution.")

    def _measures(self) -> dict[str, float]:
        measures: dict[str, float] = {"npar": self.n_params, "ntotal": self.n_obs}
        if self.loglik is not None:
            deviance, n_params = -2 * self.loglik, self.n_params
            sabic = deviance + n_params * math.log((self.n_obs + 2) / 24)
            measures |= {"logl": self.loglik, "aic": self.aic or 0.0, "bic": self.bic or 0.0, "sabic": sabic}
        return measures

    def _free_rows(self) -> list[int]:
        """The first row of each free parameter."""
        firsts = {
            row.free: j for j, row in reversed(list(enumerate(self.parameters))) if row.free is not None
        }
        return sorted(firsts.values())

    def _group_position(self, group: Any) -> int:
        """Of the group with this label, by default the first."""
        if group is not None and group not in self.group_labels:
            raise ModelError(
                f"the fit has no group {quoted(group)}. Its groups are "
                f"{listing(self.group_labels) or 'none'}."
            )
        return 0 if group is None else list(self.group_labels).index(group)

    def _shown(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table with a row for each parameter, less those of auxiliary variables."""
        shown = [not row.auxiliary for row in self.parameters]
        return table if all(shown) else table[shown].reset_index(drop=True)

    def _name_columns(self, parameters: Sequence[Parameter]) -> dict[str, Any]:
        """The columns that say which parameter each row is."""
        columns: dict[str, Any] = {
            "lhs": [row.lhs for row in parameters],
            "op": [row.op for row in parameters],
            "rhs": [row.rhs for row in parameters],
        }
        if self.group_labels:
            labels = [None if row.group is None else self.group_labels[row.group] for row in parameters]
            columns["group"] = np.array(labels, dtype=object) if None in labels else labels
        for name in ("level", "latent_class", "wave"):
            if any(values := [getattr(row, name) for row in parameters]):
                columns[name] = pd.array(values, dtype="Int64") if None in values else values
        if any(labels := [row.label for row in parameters]):
            columns["label"] = labels
        return columns

    def _inference(self, level: float, interval: str | None = None) -> dict[str, Any]:
        default = "wald" if self.draws is None else "percentile"
        interval = (
            default
            if interval is None
            else options.choice("interval", interval, ["wald", "percentile", "bca"], {"perc": "percentile"})
        )
        if interval == "wald":
            return wald_columns(self.est, self.se, level)
        if self.draws is None:
            raise ModelError(f"interval={interval!r} needs a fit with se='bootstrap'.")
        return self.draws.columns(self.est, self.se, level, bca=interval == "bca")

    def _heading(self, row: Parameter) -> tuple[str, str, str]:
        """Where the summary shows a row: its table, its heading in that table, and its own name."""
        where = "" if row.group is None else f", group {self.group_labels[row.group]}"
        where += f", level {row.level}" if row.level else ""
        where += f", class {row.latent_class}" if row.latent_class else ""
        if row.op in ("~", "~1"):
            return f"Coefficients{where}", row.lhs, row.rhs or "(Intercept)"
        if row.op == "=~":
            return f"Loadings{where}", row.lhs, row.rhs
        if row.op == "~~":
            return f"Variances and covariances{where}", "", " ~~ ".join(dict.fromkeys([row.lhs, row.rhs]))
        return f"Other parameters{where}", "", row.lhs if row.op == ":=" else f"{row.lhs} {row.op} {row.rhs}"

    def _opening(self, title: str, iterations: str, facts: list[list[str]]) -> Summary:
        """The start of every summary: whether to trust the fit, and the rows behind it."""
        counts = [
            ["Number of model parameters", str(self.n_params)],
            ["Number of observations", str(self.n_obs)],
        ]
        counts += [[f"Rows left out for {reason}", str(count)] for reason, count in self.rows.dropped.items()]
        if self.design.cluster is not None:
            counts.append(["Number of clusters", str(self.design.cluster.max() + 1)])
        if self.design.strata is not None:
            counts.append(["Number of strata", str(self.design.strata.max() + 1)])
        state = "converged" if self.converged else "did NOT converge"
        return Summary(
            f"latentia {title}: {state} {iterations}",
            [Notes("Warnings", self.warnings), Table("", facts + counts)],
        )


class _Warned(Protocol):
    warnings: list[str]


_Result = TypeVar("_Result", bound=_Warned)


def announce(fit: _Result) -> _Result:
    """Raise a fit's warnings at the caller of the public function that calls this."""
    for message in fit.warnings:
        warn(message)
    return fit
