"""The result of ``estimator="bayes"``."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.arrays import Floats
from latentia.bayes import criteria, predictive, text
from latentia.bayes.engine import Engine, LikelihoodEngine
from latentia.bayes.mixing import Mixing
from latentia.bayes.mixture import MixtureEngine
from latentia.bayes.plan import Stated
from latentia.bayes.sem import SemEngine
from latentia.data.snapshot import Snapshot
from latentia.data.withheld import kept, refuse
from latentia.errors import ModelError
from latentia.results.document import Notes, Summary, Table
from latentia.results.findings import Finding, Skipped
from latentia.results.fit import Fit, flat_frame
from latentia.results.intervals import Draws
from latentia.results.likelihood import LikelihoodFit
from latentia.results.mixture import MixtureFit
from latentia.results.sem.fit import SemFit
from latentia.simulation.draw import Draw

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: What needs a call to the model for each draw uses this many, evenly spaced.
N_THINNED = 200
#: The model's own members that only arrange or transform its parameters. They use the posterior means.
AT_THE_MEAN = (
    *("factor_correlations", "r_squared", "to_dot", "item_parameters", "icc", "n_clusters", "n_units"),
    *("transitions", "initial_probabilities", "wave_sizes", "viterbi", "autoregression"),
    *("n_classes", "class_names", "class_sizes", "group_class_sizes", "profiles"),
)


def engine_of(fit: Fit) -> Engine[Any]:
    if fit.loglik is not None:
        if isinstance(fit, LikelihoodFit):
            return LikelihoodEngine(fit)
        if isinstance(fit, MixtureFit):
            return MixtureEngine(fit)
        if isinstance(fit, SemFit):
            return SemEngine(fit)
    raise ModelError(
        "estimator='bayes' needs a likelihood, and these options fit by least squares or in steps."
    )


@dataclass(kw_only=True, repr=False, eq=False)
class BayesFit(Fit):
    """A posterior. `est` and `se` are its means and standard deviations, and `loglik` is at the means."""

    #: The model's own kind of fit, at the posterior means.
    point: Fit
    #: The core's ``Plan``, and the seed that it ran with.
    plan: str
    seed: int
    stated: list[Stated]
    #: A column for each draw, chain after chain: the core's parameters; and the log-likelihood, the log
    #: prior, whether it diverged, and its number of steps.
    core_draws: Floats
    statistics: Floats
    mixing: Mixing
    is_exploratory: bool = False
    snapshot: Snapshot = field(default_factory=Snapshot)

    factor_scores = predictive.factor_scores
    forecast = predictive.forecast
    random_effects = predictive.random_effects
    smoothed = predictive.smoothed
    loo = criteria.loo
    log_marginal_likelihood = criteria.log_marginal_likelihood
    predict_draws = predictive.predict_draws
    predictive_check = predictive.predictive_check
    simulate_prior = predictive.simulate_prior

    def __getattr__(self, name: str) -> Any:
        if name in AT_THE_MEAN:
            return getattr(self.point, name)
        raise AttributeError(f"a Bayesian fit has no {name!r}.")

    @property
    def bic(self) -> float | None:
        penalty = (self.point.bic or 0.0) + 2 * (self.point.loglik or 0.0)
        return penalty - 2 * (self.loglik or 0.0)

    @property
    def loadings(self) -> Any:
        """Items × factors, standardized in an exploratory analysis."""
        point: Any = self.point
        if self.is_exploratory and hasattr(point, "_standardize"):
            point = self._engine.at(np.empty(0), self._standardized()["std_all"], None)
        return point.loadings

    @property
    def uniquenesses(self) -> Any:
        """The share of each item's variance that is left unexplained at the posterior means."""
        point: Any = self.point
        return point.uniquenesses

    def priors(self) -> pd.DataFrame:
        """Each parameter's prior, and whether it is the default."""
        rows = [(number, entry) for entry in self.stated for number in entry.rows]
        rows.sort(key=lambda pair: pair[0])
        names = self._name_columns([self.parameters[number] for number, _ in rows])
        flags = np.array([entry.is_default for _, entry in rows], dtype=bool)
        return flat_frame(names | {"prior": [entry.text for _, entry in rows], "default": flags})

    def posterior(self) -> pd.DataFrame:
        """The draws: ``chain`` and ``draw``, from 1, and a column for each row of the table that varies."""
        chain, draw = np.divmod(np.arange(self._values.shape[1]), self._n_draws)
        varying = np.flatnonzero(self.se != 0)
        draws = dict(zip(self._names(varying), self._values[varying], strict=True))
        return flat_frame({"chain": chain + 1, "draw": draw + 1} | draws)

    def standardized(self, scope: str = "std_all", *, level: float = 0.95) -> pd.DataFrame:
        """The posterior of the standardized parameters, as a table like `estimates`.

        Parameters
        ----------
        scope : {"std_all", "std_lv", "std_nox"}, default "std_all"
        level : float, default 0.95
            The probability of the intervals.
        """
        draws = Draws(
            self._standardized_draws(options.choice("scope", scope, ["std_all", "std_lv", "std_nox"]))
        )
        columns = draws.columns(
            draws.values.mean(axis=1), draws.standard_errors(), options.proportion("level", level)
        )
        return self._shown(flat_frame(self._name_columns(self.parameters) | self._untested(columns)))

    def to_arviz(self) -> Any:
        """The draws and the sampler's statistics as ArviZ's data. It needs the package ``arviz``."""
        import arviz

        shape, varying = (self.mixing.n_chains, self._n_draws), np.flatnonzero(self.se != 0)
        loglik, prior, diverged, steps = self.statistics.reshape(4, *shape)
        statistics = {"lp": loglik + prior, "diverging": diverged > 0, "n_steps": steps.astype(int)}
        names = [name.replace("/", "_") for name in self._names(varying)]
        posterior = dict(zip(names, self._values[varying].reshape(-1, *shape), strict=True))
        groups = {"posterior": posterior, "sample_stats": statistics}
        return arviz.from_dict(**groups) if arviz.__version__.startswith("0.") else arviz.from_dict(groups)

    def predict(self, data: Any = None, *, se: bool = False, **others: Any) -> pd.DataFrame:
        """The posterior mean of what the model predicts, over 200 evenly spaced draws.

        Parameters
        ----------
        data : DataFrame, optional
            New rows. By default the fitted ones.
        se : bool, default False
            Add posterior standard deviations, which include the uncertainty of the parameters.
        **others
            The options of the model's own ``predict``.
        """
        return predictive.predict(self, data, options.flag("se", se), others)

    def summary(self) -> Summary:
        return text.summarize(self)

    @property
    def _engine(self) -> Engine[Any]:
        return engine_of(self.point)

    @property
    def _values(self) -> Floats:
        assert self.draws is not None
        return self.draws.values

    @property
    def _n_draws(self) -> int:
        """In each chain."""
        return int(self._values.shape[1]) // self.mixing.n_chains

    def _names(self, rows: Any) -> list[str]:
        """Those of these rows, numbered where they would repeat."""
        names = pd.Series(
            [
                row.name + f".c{row.latent_class}" * (row.op == ":=" and bool(row.latent_class))
                for row in (self.parameters[j] for j in rows)
            ]
        )
        repeats = names.groupby(names).cumcount()
        return [f"{name}.{count + 1}" if count else name for name, count in zip(names, repeats, strict=True)]

    def _ask(self, task: Any, draws: Floats | None = None, seed: int | None = None) -> dict[str, Floats]:
        """The answer to a ``bayes::Task``, by default for all draws."""
        if not self.has_rows:
            refuse()
        request = f"[{self.plan}, {json.dumps(task)}, {self.seed if seed is None else seed}]"
        draws = np.asfortranarray(self.core_draws if draws is None else draws)
        return _core.bayes_run(self._engine.problem(), request, draws, self._engine.runtime)

    def _spaced(self, count: int) -> Any:
        """The positions of this many evenly spaced draws, or of all."""
        total = self._values.shape[1]
        return np.arange(min(count, total)) * total // min(count, total)

    @kept
    def _thinned_facts(self) -> list[Any]:
        return self._engine.facts(self.core_draws[:, self._spaced(N_THINNED)])

    def _fits(self, count: int = N_THINNED) -> Iterator[Fit]:
        """The model's own fit at each of `count` evenly spaced draws."""
        places = self._spaced(count)
        facts = (
            self._thinned_facts() if count == N_THINNED else self._engine.facts(self.core_draws[:, places])
        )
        for place, own in zip(places, facts, strict=True):
            yield self._engine.at(self.core_draws[:, place].copy(), self._values[:, place].copy(), own)

    def _standardized_draws(self, scope: str) -> Floats:
        if isinstance(self.point, SemFit):
            return self.point._standardize(self._values, scope)
        return np.column_stack([fit._standardized()[scope] for fit in self._fits()])

    def _standardized(self) -> dict[str, Any]:
        return {
            scope: self._standardized_draws(scope).mean(axis=1) for scope in ("std_lv", "std_all", "std_nox")
        }

    def _inference(self, level: float, interval: str | None = None) -> dict[str, Any]:
        options.choice("interval", interval or "percentile", ["percentile"])
        mixing = {name: getattr(self.mixing, name)[:-1] for name in ("rhat", "ess_bulk", "ess_tail")}
        return self._untested(super()._inference(level)) | mixing

    def _untested(self, columns: dict[str, Any]) -> dict[str, Any]:
        """A parameter that cannot be negative has no tail beyond 0, and none is thinner than one draw."""
        is_signed = np.array([row.op != "~~" or row.lhs != row.rhs for row in self.parameters])
        is_signed[[row.lhs == "class_size" for row in self.parameters]] = False
        is_signed[[number for entry in self.stated if entry.is_positive for number in entry.rows]] = False
        tests = {"z": columns["z"], "pvalue": np.maximum(columns["pvalue"], 2 / (self._values.shape[1] + 1))}
        return columns | {name: np.where(is_signed, values, np.nan) for name, values in tests.items()}

    def _covariance(self) -> tuple[list[str], Floats]:
        free = self._free_rows()
        return self._names(free), np.atleast_2d(np.cov(self._values[free]))

    def _measures(self) -> dict[str, float]:
        measures = {"npar": self.n_params, "ntotal": self.n_obs, "logl": self.loglik or math.nan}
        measures |= {"aic": self.aic or math.nan, "bic": self.bic or math.nan}
        return measures | self._quick_measures() | self._predictive_measures() | self._evidence()

    _quick_measures = kept(criteria._quick_measures)
    _predictive_measures = kept(criteria._predictive_measures)
    _evidence = kept(criteria._evidence)

    def _plots(self) -> dict[str, Callable[..., "Figure"]]:
        from latentia.plots import posterior

        own: dict[str, Callable[..., Figure]] = {
            "trace": posterior.plot_trace,
            "density": posterior.plot_density,
            "predictive": posterior.plot_predictive,
        }
        model = {
            kind: plot
            for kind, plot in self.point._plots().items()
            if kind in ("path", "diagram", "profiles", "trajectories", "transitions", "states", "factors")
        }
        return {kind: partial(plot, self) for kind, plot in own.items()} | model

    def _simulate(self, draw: Draw) -> pd.DataFrame:
        chosen = int(draw.random.integers(min(N_THINNED, self._values.shape[1])))
        place = self._spaced(N_THINNED)[chosen]
        params, est = self.core_draws[:, place].copy(), self._values[:, place].copy()
        fit = self._engine.at(params, est, self._thinned_facts()[chosen])
        if hasattr(fit, "snapshot") and fit.snapshot.frame is None:
            # A worker gives the rows back to this fit alone.
            fit.snapshot = self.snapshot
        return fit._simulate(draw)  # type: ignore[no-any-return]

    def _has_estimates(self) -> bool:
        """Even the draws of short chains are possible parameters."""
        return True

    def _methods(self) -> list[str]:
        return text.methods(self)

    def _diagnoses(self) -> list[Finding | Skipped]:
        return criteria.diagnoses(self)

    def _headline(self) -> str:
        return text.headline(self)

    def _report_sections(self) -> list[Table | Notes]:
        return self.summary().sections

    def _figures(self) -> dict[str, Callable[[], "Figure"]]:
        return {name: draw for name, draw in super()._figures().items() if name != "Predictive"}

    def _compared(self, fits: dict[Any, Any]) -> tuple[pd.DataFrame, list[str]]:
        from latentia.bayes.comparison import compare_posteriors

        return compare_posteriors(fits)

    def _fingerprint(self) -> tuple[list[str], Floats]:
        return self.point._identity()

    def _mismatch(self, other: Fit) -> str:
        assert isinstance(other, BayesFit)
        if self.point._kind() is not other.point._kind():
            return "they are different kinds of model"
        return self.point._mismatch(other.point)
