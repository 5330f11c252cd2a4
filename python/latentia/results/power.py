"""The result of a simulation study."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.arrays import Flags, Floats
from latentia.errors import ModelError, quoted, suggestion
from latentia.results.calls import Recorded
from latentia.results.document import Notes, Summary
from latentia.results.fit import Fit, flat_frame
from latentia.results.intervals import wald_columns
from latentia.results.scale.report import table_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: With a larger share of failures, the rest may not stand for all samples.
MOST_FAILED = 0.02


class Replications(NamedTuple):
    """Parameters × replications, with NaN for one that failed; then one value for each replication."""

    est: Floats
    se: Floats
    pvalue: Floats
    lower: Floats
    upper: Floats
    model_pvalue: Floats
    is_improper: Floats

    @classmethod
    def of(cls, stacked: Floats) -> "Replications":
        return cls(*np.split(stacked[:-2], 5), *stacked[-2:])

    @classmethod
    def of_wald(cls, found: Floats, alpha: float) -> "Replications":
        """From the core's `Study`."""
        (est, se), (statistic, df, is_improper) = np.split(found[:-3], 2), found[-3:]
        tests = wald_columns(est.ravel(), se.ravel(), 1 - alpha)
        parts = [tests[name].reshape(est.shape) for name in ("pvalue", "ci_lower", "ci_upper")]
        tested = np.where(df > 0, statistic, np.nan)
        pvalues = np.array(
            [np.nan if np.isnan(x) else _core.chisq_sf(x, k) for x, k in zip(tested, df, strict=True)]
        )
        return cls(est, se, parts[0], parts[1], parts[2], pvalues, is_improper)


@dataclass(kw_only=True, repr=False, eq=False)
class Power(Recorded):
    """The result of `power`. A column that ends in ``_mcse`` is a Monte Carlo standard error."""

    table: pd.DataFrame
    #: For each sample size: the shares that converged, were improper, and rejected the model.
    convergence: pd.DataFrame
    replications: int
    alpha: float
    seed: int
    warnings: list[str]

    @classmethod
    def of(
        cls,
        analysis: Fit,
        truth: Floats,
        shown: Flags,
        outcomes: dict[int, Replications],
        alpha: float,
        seed: int,
    ) -> "Power":
        """`shown` flags the rows of the `analysis` to report."""
        rows = [row for row, is_shown in zip(analysis.parameters, shown, strict=True) if is_shown]
        names = analysis._name_columns(rows)
        names["parameter"] = [
            row.label or row.name + f".c{row.latent_class}" * (row.op == ":=" and bool(row.latent_class))
            for row in rows
        ]
        parts = [
            flat_frame({"n": np.full(len(rows), n)} | names | _performance(own, truth, shown, alpha))
            for n, own in outcomes.items()
        ]
        convergence = pd.DataFrame([{"n": n} | _convergence(own, alpha) for n, own in outcomes.items()])
        count, warnings = len(next(iter(outcomes.values())).is_improper), []
        if (failing := convergence[convergence["converged"] < 1 - MOST_FAILED]).size:
            shares = ", ".join(
                f"{1 - own:.1%} at n={n}" for n, own in failing[["n", "converged"]].itertuples(index=False)
            )
            warnings.append(
                f"some replications gave no estimates ({shares}). The results describe the others."
            )
        table = pd.concat(parts, ignore_index=True)
        return cls(
            table=table,
            convergence=convergence,
            replications=count,
            alpha=alpha,
            seed=seed,
            warnings=warnings,
        )

    def to_frame(self) -> pd.DataFrame:
        """One row for each sample size and parameter.

        ``population`` is the true value on the scale of the analysis, ``mean`` and ``sd`` describe the
        estimates, and ``se`` is the root mean square of their standard errors.
        """
        return self.table.copy()

    def summary(self) -> Summary:
        """Convergence, and each parameter's results by sample size."""
        fits = {"n": "N", "converged": "Converged", "improper": "Improper", "rejected": "Model rejected"}
        headings = {"parameter": "", "population": "Population", "bias": "Bias", "sd": "SD", "se": "Std.Err"}
        headings |= {"coverage": "Coverage", "power": "Power", "power_mcse": "(MC error)"}
        notes = [
            f"Power is the share of two-sided tests with p < {self.alpha:g}, and coverage that of "
            f"{100 * (1 - self.alpha):.4g}% intervals that hold the population value.",
            "Both count the replications that converged, improper ones included.",
        ]
        table = self.table.assign(size="N = " + self.table["n"].astype(str), parameter=self._names())
        return Summary(
            f"latentia power analysis: {self.replications:,} replications of each sample size",
            [
                Notes("Warnings", self.warnings),
                table_of("Replications", self.convergence, fits),
                table_of("Parameters", table, headings, by=["size"]),
                Notes("Notes", notes),
            ],
        )

    def plot(
        self, kind: str = "power", *, parameters: options.Names | None = None, ax: Any = None
    ) -> "Figure":
        """Draw a result against the sample size, with 95% Monte Carlo intervals.

        Parameters
        ----------
        kind : {"power", "bias", "coverage"}, default "power"
        parameters : str or list of str, optional
            By label or name, such as ``"y~x"``. By default the labelled and defined ones, or else the
            regressions, or else the first eight.
        ax : matplotlib Axes, optional
        """
        from latentia.plots.power import plot_power

        kind, table = (
            options.choice("kind", kind, ["power", "bias", "coverage"]),
            self.table.assign(shown=self._names()),
        )
        if wanted := [name.replace(" ", "") for name in options.names("parameters", parameters)]:
            spellings = [table["parameter"], table["shown"], table["lhs"] + table["op"] + table["rhs"]]
            known = {name.replace(" ", "") for own in spellings for name in own}
            for name in (name for name in wanted if name not in known):
                raise ModelError(f"the study has no parameter {quoted(name)}.{suggestion(name, known)}")
            chosen = table[np.any([own.str.replace(" ", "").isin(wanted) for own in spellings], axis=0)]
        else:
            labelled = table[table["label"] != ""] if "label" in table else table[:0]
            chosen = next(own for own in (labelled, table[table["op"] == "~"], table) if len(own))
            chosen = chosen[chosen["shown"].isin(chosen["shown"].unique()[:8])]
        return plot_power(chosen.drop_duplicates(["n", "shown"]), kind, self.alpha, ax)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _names(self) -> list[str]:
        """A label with the path that it stands for."""
        rows = self.table.to_dict("records")
        return [
            f"{row['lhs']}{row['op']}{row['rhs']} ({row['label']})"
            if row.get("label") and row["op"] != ":="
            else row["parameter"]
            for row in rows
        ]


def _mean(values: Floats, valid: Flags) -> Floats:
    counts = valid.sum(axis=-1)
    return np.asarray(np.where(valid, values, 0.0).sum(axis=-1) / np.where(counts > 0, counts, np.nan))


def _share(name: str, events: Flags, valid: Flags) -> dict[str, Any]:
    share = _mean(events.astype(np.float64), valid)
    return {name: share[()], f"{name}_mcse": np.sqrt(share * (1 - share) / np.maximum(valid.sum(axis=-1), 1))}


def _performance(own: Replications, truth: Floats, shown: Flags, alpha: float) -> dict[str, Any]:
    """The measures of Morris, White and Crowther (2019)."""
    est, se, pvalue, lower, upper = (part[shown] for part in own[:5])
    true, valid = truth[shown], np.isfinite(est)
    mean, counts = _mean(est, valid), valid.sum(axis=1)
    sd = np.sqrt(_mean((est - mean[:, None]) ** 2, valid) * counts / np.where(counts > 1, counts - 1, np.nan))
    has_interval = np.isfinite(lower) & np.isfinite(true)[:, None]
    return {
        "population": true,
        "mean": mean,
        "bias": mean - true,
        "bias_mcse": sd / np.sqrt(np.maximum(counts, 1)),
        "relative_bias": (mean - true) / np.where(np.abs(true) > 1e-12, true, np.nan),
        "sd": sd,
        "se": np.sqrt(_mean(se**2, np.isfinite(se))),
        "rmse": np.sqrt(_mean((est - true[:, None]) ** 2, valid)),
        **_share("coverage", (lower <= true[:, None]) & (true[:, None] <= upper), has_interval),
        **_share("power", pvalue < alpha, np.isfinite(pvalue)),
        "n_tested": np.isfinite(pvalue).sum(axis=1),
    }


def _convergence(own: Replications, alpha: float) -> dict[str, Any]:
    converged = np.isfinite(own.is_improper)
    return (
        _share("converged", converged, np.ones_like(converged))
        | _share("improper", own.is_improper == 1, converged)
        | _share("rejected", own.model_pvalue < alpha, np.isfinite(own.model_pvalue))
    )
