"""Fits to multiply imputed data, pooled by Rubin's rules."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.arrays import Floats
from latentia.data.sample import Sample
from latentia.errors import ModelError, listing
from latentia.results.document import Notes, Summary, Table, number
from latentia.results.findings import Finding, Skipped
from latentia.results.fit import Fit, announce
from latentia.results.prose.methods import shared_sentences
from latentia.results.sem import methods
from latentia.results.sem.fit import SemFit
from latentia.results.sem.indices import test_measures
from latentia.results.sem.summary import parameter_tables
from latentia.simulation.draw import Draw

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def pool(fits: Sequence[SemFit]) -> "PooledFit":
    """Pool the fits of one structural equation model to several imputed data sets.

    Parameters
    ----------
    fits : list of SemFit
        The same model with the same options, one fit for each imputation.

    Returns
    -------
    PooledFit
        Estimates by Rubin's rules and a pooled test of the model. Pass two of them to `compare`
        for a pooled likelihood-ratio test.
    """
    fits = options.several(fits)
    if len(fits) < 2 or not all(isinstance(fit, SemFit) for fit in fits):
        raise ModelError("pool() needs a list of two or more fits from cfa(), sem() or growth().")
    first = fits[0]
    if first.table.exploratory:
        raise ModelError("pool() cannot match rotated factors across fits. Fit the incomplete rows by FIML.")

    def outline(fit: SemFit) -> tuple[Any, ...]:
        method, design = fit.recipe.method, [part is None for part in vars(fit.design).values()]
        return (
            fit.recipe.model,
            method.name,
            method.test,
            method.se,
            design,
            list(fit.group_labels),
            fit.n_obs,
        )

    def is_mirrored(fit: SemFit) -> bool:
        agreement: dict[tuple[Any, ...], float] = {}
        for row, own, other in zip(
            fit.parameters, fit._standardize(fit.est, "std_all"), reference, strict=True
        ):
            if row.op == "=~":
                key = row.lhs, row.group, row.level
                agreement[key] = agreement.get(key, 0.0) + own * other
        return any(value < 0 for value in agreement.values())

    reference = first._standardize(first.est, "std_all")
    checks: dict[str, Callable[[SemFit], bool]] = {
        "differs from the first in its model, options, groups or number of rows": lambda fit: (
            outline(fit) != outline(first)
        ),
        "did not converge or is not identified": lambda fit: not (fit.converged and fit.identified),
        "has a factor that points the other way. Put a strong indicator first": is_mirrored,
        "has no standard errors": lambda fit: fit.recipe.method.se == "none",
    }
    for problem, fails in checks.items():
        if failing := [position for position, fit in enumerate(fits, 1) if fails(fit)]:
            raise ModelError(f"the fits cannot be pooled: number {listing(failing)} {problem}.")
    est, se, _ = _rubin(np.array([fit.est for fit in fits]), np.array([fit.se for fit in fits]))
    shared = {field.name: getattr(first, field.name) for field in fields(Fit) if field.init}
    messages = [
        f"imputation {position}: {message}"
        for position, fit in enumerate(fits, 1)
        for message in fit.warnings
    ]
    se[[row.exogenous for row in first.parameters]] = 0.0
    shared |= {"loglik": None, "est": est, "se": se, "draws": None, "warnings": messages}
    return announce(PooledFit(**shared, fits=fits))


def _rubin(values: Floats, errors: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean, its standard error, and the share of its variance that is between imputations."""
    mean = values[0] + (values - values[0]).mean(axis=0)
    between = (1 + 1 / len(values)) * (values - values[0]).var(axis=0, ddof=1)
    total = (errors**2).mean(axis=0) + between
    return mean, np.sqrt(total), between / np.where(total > 0, total, np.nan)


def _pooled_test(statistics: Floats, df: int, stacked: float | None) -> dict[str, float]:
    """D4 (Chan and Meng, 2022) given the statistic of the stacked data, otherwise D2 (Li et al., 1991)."""
    count = len(statistics)
    if df <= 0:
        return {"f": math.nan, "df2": math.nan, "pvalue": math.nan, "chisq": 0.0, "ariv": 0.0}
    if stacked is not None:
        increase = max(0.0, (count + 1) / (df * (count - 1)) * (statistics.mean() - stacked))
        ratio, scale = stacked / (df * (1 + increase)), float(df * (count - 1))
    else:
        increase = (1 + 1 / count) * np.sqrt(np.maximum(statistics, 0)).var(ddof=1)
        ratio = (statistics.mean() / df - (count + 1) / (count - 1) * increase) / (1 + increase)
        scale = df ** (-3 / count) * (count - 1)
    ratio, df2 = max(ratio, 0.0), scale * (1 + 1 / increase) ** 2 if increase > 1e-12 else math.inf
    return {
        "f": ratio,
        "df2": df2,
        "pvalue": _core.f_sf(ratio, df, df2),
        "chisq": ratio * df,
        "ariv": increase,
    }


@dataclass(kw_only=True, repr=False, eq=False)
class PooledFit(Fit):
    """The result of `pool`."""

    fits: list[SemFit]

    def predict(self, data: Any = None, *, se: bool = False) -> pd.DataFrame:
        """Factor scores averaged over the imputations; their errors include the spread between them."""
        scores = [fit.predict(data, se=True) for fit in self.fits]
        values = np.array(scores)
        mean, errors, _ = _rubin(*np.split(values, 2, axis=2))
        table = pd.DataFrame(np.hstack([mean, errors]), scores[0].index, scores[0].columns)
        return table if options.flag("se", se) else table.iloc[:, : mean.shape[1]]

    def summary(self) -> Summary:
        """The pooled test, fit indices and estimates."""
        first, measures = self.fits[0], self._measures()
        summary = self._opening(
            "pooled fit", f"in all {len(self.fits)} imputations", [["Estimator", first.recipe.method.name]]
        )
        labels = {
            "f": "F statistic",
            "df": "Numerator df",
            "df2": "Denominator df",
            "pvalue": "P-value",
            "cfi": "CFI",
            "tli": "TLI",
            "rmsea": "RMSEA",
        }
        rows = [[label, number(measures[name], 0 if name == "df" else 3)] for name, label in labels.items()]
        summary.sections.append(Table(f"Pooled Model Test ({'D4' if self._can_stack() else 'D2'})", rows))
        summary.sections += parameter_tables(first, self._inference(0.95) | self._standardized(), None)
        return summary

    def _inference(self, level: float, interval: str | None = None) -> dict[str, Any]:
        """t tests and intervals, with Rubin's (1987) df and fraction of missing information."""
        columns = super()._inference(level, interval)
        share = _rubin(np.array([fit.est for fit in self.fits]), np.array([fit.se for fit in self.fits]))[2]
        with np.errstate(divide="ignore"):
            df = np.where(self.se > 0, (len(self.fits) - 1) / share**2, np.nan)
        margin = np.where(self.se == 0, 0.0, self.se * [_core.t_quantile(0.5 + level / 2, own) for own in df])
        pvalue = [_core.f_sf(z * z, 1, own) for z, own in zip(columns["z"], df, strict=True)]
        fmi = share + (1 - share) * 2 / (df + 3)
        return columns | {
            "pvalue": pvalue,
            "ci_lower": self.est - margin,
            "ci_upper": self.est + margin,
            "df": df,
            "fmi": fmi,
        }

    def _simulate(self, draw: Draw) -> pd.DataFrame:
        """From the implied moments and the thresholds, averaged over the imputations."""
        fitted = [
            {name: np.mean([own[name] for own in blocks], axis=0) for name in ("mean", "cov")}
            for blocks in zip(*(fit.fitted for fit in self.fits), strict=True)
        ]
        return replace(self.fits[0], est=self.est, fitted=fitted)._simulate(draw)

    def _standardized(self) -> dict[str, Any]:
        return replace(self.fits[0], est=self.est)._standardized()

    def _plots(self) -> dict[str, Callable[..., "Figure"]]:
        return replace(self.fits[0], est=self.est)._plots()

    def _methods(self) -> list[str]:
        pooled = (
            f"The fits to {len(self.fits)} imputed data sets were pooled by Rubin's rules, and their tests "
            f"by the {'D4' if self._can_stack() else 'D2'} statistic."
        )
        return [*shared_sentences(self.fits), pooled]

    def _headline(self) -> str:
        return methods.headline(self)

    def _report_sections(self) -> list[Table | Notes]:
        return methods.sections(self)

    def _figures(self) -> dict[str, Callable[[], "Figure"]]:
        return replace(self.fits[0], est=self.est)._figures()

    def _diagnoses(self) -> list[Finding | Skipped]:
        """Those of the pooled estimates. The measures of fit are not those of any one imputation."""
        found = replace(self.fits[0], est=self.est, se=self.se)._diagnoses()
        return [entry for entry in found if not (isinstance(entry, Finding) and entry.kind == "poor fit")]

    def _influence(self) -> str:
        return "rows differ between imputations; diagnose each of the fits"

    def _covariance(self) -> tuple[list[str], Floats]:
        names, within = zip(*(fit._covariance() for fit in self.fits), strict=True)
        values = np.array([fit.est[fit.table.free_rows()] for fit in self.fits])
        return names[0], np.mean(within, axis=0) + (1 + 1 / len(values)) * np.cov(values, rowvar=False)

    def _fingerprint(self) -> tuple[list[str], Floats]:
        names, statistics = zip(*(fit._identity() for fit in self.fits), strict=True)
        return names[0], np.array(statistics)

    def _can_stack(self) -> bool:
        """Whether the statistic is a plain likelihood ratio of complete rows at one level."""
        return all(
            type(fit) is SemFit
            and fit.recipe.method.estimator == "ml"
            and not (fit.scaled_test or fit.coverage)
            for fit in self.fits
        )

    def _stacked(self) -> dict[str, float | None]:
        """The statistics of the model and its baseline on all imputations together, per imputation."""
        if not self._can_stack():
            return {"test": None, "baseline": None}
        moments = []
        for samples in zip(*(fit.samples for fit in self.fits), strict=True):
            counts, means, covs = (
                np.array([sample[name] for sample in samples]) for name in ("count", "mean", "cov")
            )
            between = np.cov(means, rowvar=False, ddof=0, aweights=counts)
            cov = np.average(covs, axis=0, weights=counts) + between
            moments.append((counts.mean(), np.average(means, axis=0, weights=counts), np.asfortranarray(cov)))
        recipe = self.fits[0].recipe
        plain = json.dumps(json.loads(recipe.options) | {"se": "none", "test": "standard"})
        result = _core.sem_fit(recipe.model, plain, Sample(moments=moments), recipe.runtime)
        return {
            name: result[name]["statistic"] if result["estimates"]["converged"] else math.nan
            for name in ("test", "baseline")
        }

    def _measures(self) -> dict[str, float]:
        first, stacked, tests = self.fits[0], self._stacked(), {}
        for name in ("test", "baseline"):
            own = [getattr(fit, name) for fit in self.fits]
            statistics = np.array(
                [test["statistic"] / (test["scaling"] or 1.0) + test["shift"] for test in own]
            )
            tests[name] = _pooled_test(statistics, own[0]["df"], stacked[name])
        test, baseline = (
            {"statistic": tests[name]["chisq"], "df": getattr(first, name)["df"], "scaling": None}
            for name in tests
        )
        sizes = first.group_sizes
        count = sum(sizes) - len(sizes) * (first.recipe.method.estimator != "ml")
        indices = test_measures(test, baseline, count, len(sizes), "standard", robust=False)
        return (
            super()._measures() | indices | tests["test"] | {"baseline_pvalue": tests["baseline"]["pvalue"]}
        )

    def _difference_test(self, restricted: Fit) -> dict[str, float] | str:
        assert isinstance(restricted, PooledFit)
        tests = []
        for larger, smaller in zip(self.fits, restricted.fits, strict=True):
            if isinstance(test := larger._difference_test(smaller), str):
                return test
            tests.append(test)
        own, other, df = self._stacked()["test"], restricted._stacked()["test"], int(tests[0]["df_diff"])
        pooled = _pooled_test(
            np.array([test["chisq_diff"] for test in tests]),
            df,
            None if own is None or other is None else other - own,
        )
        return {"chisq_diff": pooled["chisq"], "df_diff": df, "pvalue": pooled["pvalue"]}
