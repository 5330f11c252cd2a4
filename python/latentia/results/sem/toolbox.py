"""The questions that can be put to a fitted structural equation model."""

from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from latentia import _core, options
from latentia.arrays import Floats
from latentia.options import Names
from latentia.results.fit import Fit, flat_frame
from latentia.results.sem import hypotheses
from latentia.results.sem.derived import SCOPES, Interval, monte_carlo_columns, standardized_columns
from latentia.results.sem.effects import effects_of
from latentia.results.sem.matrices import matrices_of
from latentia.results.sem.residuals import moment_variances

if TYPE_CHECKING:
    from latentia.results.sem.fit import SemFit


class Toolbox(Fit):
    """The part of `SemFit` that works on its estimates and their covariance matrix."""

    @property
    def _fit(self) -> "SemFit":
        return cast("SemFit", self)

    def estimates(
        self,
        standardized: bool = False,
        *,
        level: float = 0.95,
        interval: str | None = None,
        draws: int | None = None,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """The parameter table with estimates, standard errors, tests and intervals.

        Parameters
        ----------
        standardized : bool, default False
            Add the columns ``std_lv``, ``std_all`` and ``std_nox``.
        level : float, default 0.95
            The coverage of ``ci_lower`` to ``ci_upper``.
        interval : {"wald", "monte_carlo", "percentile", "bca"}, optional
            The kind of interval and test: by default "percentile" after a bootstrap, else "wald".
            "monte_carlo" allows for the skew of defined parameters without a bootstrap.
        draws : int, default 20000
        seed : int, default 0
            Both for Monte Carlo intervals.
        """
        asked = Interval.of(self._fit, level, interval, draws, seed)
        if asked.kind != "monte_carlo":
            return super().estimates(standardized, level=level, interval=asked.kind)
        columns = monte_carlo_columns(self._fit, asked)
        return self._table(
            columns | (self._standardized() if options.flag("standardized", standardized) else {})
        )

    def standardized(
        self,
        kind: str = "std_all",
        *,
        level: float = 0.95,
        interval: str | None = None,
        draws: int | None = None,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """The table of `estimates` for the standardized solution, with its own errors, tests and intervals.

        Parameters
        ----------
        kind : {"std_all", "std_lv", "std_nox"}, default "std_all"
            Give a unit variance to all variables, to the latent ones, or to all but the covariates.
        level, interval, draws, seed
            As in `estimates`, but without "bca".
        """
        fit, scope = self._fit, options.choice("kind", kind, SCOPES)
        columns = standardized_columns(fit, scope, Interval.of(fit, level, interval, draws, seed))
        return self._table(columns)

    def effects(
        self,
        standardized: bool | str = False,
        *,
        causes: Names | None = None,
        outcomes: Names | None = None,
        level: float = 0.95,
        interval: str | None = None,
        draws: int | None = None,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """The direct, indirect and total ``effect`` of ``rhs`` on ``lhs``, for each pair that paths connect.

        Parameters
        ----------
        standardized : bool or {"std_all", "std_lv", "std_nox"}, default False
            True means "std_all".
        causes, outcomes : list of str, optional
            Keep only the effects of, and on, these variables.
        level, interval, draws, seed
            As in `estimates`, but without "bca".
        """
        if isinstance(standardized, str):
            scope: str | None = options.choice("standardized", standardized, SCOPES)
        else:
            scope = "std_all" if options.flag("standardized", standardized) else None
        return effects_of(
            self._fit, causes, outcomes, scope, Interval.of(self._fit, level, interval, draws, seed)
        )

    def wald_test(self, constraints: str | list[str]) -> "pd.Series[float]":
        """The joint test of equalities such as ``"a == b; a*c == 0"``, as ``chisq``, ``df`` and ``pvalue``.

        They may use labels, defined parameters, and parameters' names in backticks. The test is
        robust if the standard errors are.
        """
        return hypotheses.wald_test(self._fit, constraints)

    def score_test(self, add: str | list[str] | None = None, release: Any = None) -> hypotheses.ScoreTest:
        """Would the model fit better without some restrictions? By default, all its equalities are tested.

        Parameters
        ----------
        add : str, optional
            Fixed or absent parameters to free, in model syntax, such as ``"visual =~ x9; x7 ~~ x8"``.
        release : list, optional
            Equalities to give up: labels, parameters (``"f=~x2"``, or ``"f=~x2.g3"`` for one group),
            constraints (``"a == 2*b"``), or positions from 1 in the table of ``score_test()``.

        Returns
        -------
        ScoreTest
            With the `joint` test, and a `table` of each restriction on its own.
        """
        return hypotheses.score_test(self._fit, add, release)

    def matrices(self) -> dict[str, Any]:
        """The LISREL matrices and the implied moments by name, as labelled frames and Series.

        ``lambda``, ``theta``, ``psi``, ``beta``, ``nu``, ``alpha``, ``tau``, ``delta`` and ``wmat`` are as in
        lavaan, and present if the model has them. ``cov`` and ``mean`` are implied for the observed
        variables, ``cov_lv`` and ``mean_lv`` for the latent ones.
        """
        return matrices_of(self._fit)

    def _table(self, columns: dict[str, Any]) -> pd.DataFrame:
        return self._shown(flat_frame(self._name_columns(self.parameters) | columns))

    def _released(self, restrictions: str) -> dict[str, Any]:
        """The core's `Released`. Each engine has its own."""
        fit, recipe = self._fit, self._fit.recipe
        return _core.sem_released(
            recipe.model, recipe.options, fit.sample, fit.params, restrictions, recipe.runtime
        )

    def _moment_variances(self) -> dict[str, Floats]:
        """The core's `Variances`. Each engine has its own."""
        return moment_variances(self._fit)
