"""The result of a dynamic factor model."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Floats
from latentia.data.fingerprint import associations
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import read_numeric, screen_rows, usual_ranges
from latentia.data.rows import Rows
from latentia.data.series import Clock
from latentia.data.snapshot import Snapshot
from latentia.errors import DataError, ModelError, listing
from latentia.parameters import Parameter
from latentia.results.comparison import CRITERIA, Candidate, Column, Comparison
from latentia.results.fit import Fit
from latentia.results.likelihood import LikelihoodFit
from latentia.simulation.draw import Draw

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: Of steps × items, with their gaps.
MAX_VALUES = 200_000_000
MAX_FORECAST = 1_000_000
#: A fit warns if the factors forget their past more slowly than in this share of the series.
LONGEST_MEMORY = 0.2


@dataclass
class Timeline:
    """How the series was read. It holds no rows."""

    items: list[str]
    clock: Clock
    codes: MissingCodes
    #: The core has ``(value - centre) / scale``.
    centres: Floats
    scales: Floats

    def on_grid(self, values: Floats, steps: Floats) -> tuple[Floats, Any]:
        """From the rows in use to steps × items in the core's units, and each row's step."""
        n_steps = int(steps.max(initial=-1)) + 1
        if (count := n_steps * len(self.items)) > MAX_VALUES:
            raise DataError(f"with its gaps the series has {count:,} values; the limit is {MAX_VALUES:,}.")
        grid, places = np.full((n_steps, len(self.items)), np.nan, order="F"), steps.astype(np.uint32)
        grid[places] = (values - self.centres) / self.scales
        return grid, places


@dataclass(kw_only=True, repr=False, eq=False)
class DynamicFactorFit(LikelihoodFit):
    """A fitted dynamic factor model. Scores and forecasts take the estimates as known."""

    timeline: Timeline
    snapshot: Snapshot = field(default_factory=Snapshot)

    @property
    def factor_names(self) -> list[str]:
        return list(dict.fromkeys(row.lhs for row in self.parameters if row.op == "=~"))

    @property
    def loadings(self) -> pd.DataFrame:
        """Items × factors, in the items' units."""
        values = self._values("=~").reshape(-1, len(self.timeline.items)).T
        return pd.DataFrame(values, pd.Index(self.timeline.items, dtype=object), self.factor_names)

    @property
    def autoregression(self) -> pd.DataFrame:
        """The coefficient of each factor (a row) on each lagged factor."""
        names, lags = self.factor_names, dict.fromkeys(row.rhs for row in self.parameters if row.op == "~")
        return pd.DataFrame(
            self._values("~").reshape(len(names), len(lags)), pd.Index(names, dtype=object), list(lags)
        )

    def predict(self, data: Any = None, *, se: bool = False) -> pd.DataFrame:
        """The smoothed factors, given the whole series, for each row of `data` or of the fitted data.

        A row without values gets its factors too. ``se=True`` adds their posterior standard deviations.
        """
        table = self.smoothed(data)
        return table[
            self.factor_names + [f"{name}_se" for name in self.factor_names if options.flag("se", se)]
        ]

    def smoothed(self, data: Any = None, *, level: float = 0.95) -> pd.DataFrame:
        """As `predict`, with the columns ``f1``, ``f1_se``, ``f1_lower`` and ``f1_upper`` for each factor."""
        return self._factors("smoothed", data, level)

    def _draw_latent(self, data: Any, random: np.random.Generator) -> pd.DataFrame:
        return self._factors({"drawn": int(random.integers(2**63))}, data, 0.95)[self.factor_names]

    def _factors(self, question: Any, data: Any, level: float) -> pd.DataFrame:
        arrays, rows = (self.arrays, self.rows) if data is None else self._read(Frame(data))
        found = self._ask(question, {"values": arrays["values"]})
        values, names = self._intervals(found, self.factor_names, level)
        return rows.frame(values[arrays["steps"]], names)

    def forecast(self, steps: int = 1, *, level: float = 0.95) -> pd.DataFrame:
        """The factors and the items for the steps after the last row, with prediction intervals.

        Parameters
        ----------
        steps : int, default 1
            How far ahead. The index counts the steps from 1.
        level : float, default 0.95
            The coverage of the columns that end in ``_lower`` and ``_upper``.
        """
        steps = options.whole("steps", steps, 1, MAX_FORECAST)
        found = self._ask({"forecast": steps}, {"next": self.facts["next"]})
        values, names = self._intervals(found, self.factor_names + self.timeline.items, level)
        return pd.DataFrame(values, pd.RangeIndex(1, steps + 1, name="step"), names)

    @property
    def _model(self) -> dict[str, Any]:
        return dict(json.loads(self.spec)["model"]["dynamic_factor"])

    def _has_latent_errors(self) -> bool:
        return True

    def _companion(self) -> Floats:
        """The autoregression as one of order 1, in the factors and their lags."""
        lags = self.autoregression.to_numpy()
        companion = np.eye(max(lags.shape), k=-len(lags))
        companion[: len(lags), : lags.shape[1]] = lags
        return companion

    def _values(self, op: str) -> Floats:
        return self.est[[row.op == op for row in self.parameters]]

    def _read(self, frame: Frame) -> tuple[dict[str, Any], Rows]:
        line, rows = self.timeline, Rows(frame.index)
        steps = line.clock.arrange(frame, rows, line.codes)[1]
        values = rows.select(read_numeric(frame, line.items, line.codes))
        screen_rows(values, line.items, usual_ranges(line.centres, line.scales), line.codes)
        if np.isnan(values).all():
            raise DataError(f"data has no value of {listing(line.items)} in a row with a time.")
        return dict(zip(["values", "steps"], line.on_grid(values, rows.select(steps)), strict=True)), rows

    def _intervals(
        self, found: dict[str, Floats], names: list[str], level: float
    ) -> tuple[Floats, list[str]]:
        """From the core's means and variances of the factors, and then of any items, to the user's units."""
        line, size = self.timeline, len(self.factor_names)
        own = (
            (line.centres, line.scales) if self._model["is_local_level"] else (np.zeros(size), np.ones(size))
        )
        centres, scales = (
            np.append(*pair)[: len(names)] for pair in zip(own, (line.centres, line.scales), strict=True)
        )
        means, errors = centres + scales * found["means"], scales * np.sqrt(found["variances"])
        reach = NormalDist().inv_cdf(0.5 + options.proportion("level", level) / 2) * errors
        values = np.stack([means, errors, means - reach, means + reach], axis=2).reshape(len(means), -1)
        return values, [name + part for name in names for part in ("", "_se", "_lower", "_upper")]

    def _title(self) -> str:
        if len(self.timeline.items) > 1:
            return "dynamic factor model"
        return "local level model" if self._model["is_local_level"] else "latent autoregressive model"

    def _facts(self) -> list[list[str]]:
        sizes = [
            ["Number of factors", str(len(self.factor_names))],
            ["Number of lags", str(self._model["order"])],
        ]
        start = ["Start", "exactly diffuse" if self._model["is_local_level"] else "stationary"]
        return [*sizes, start, *self.timeline.clock.facts(), *super()._facts()]

    def _heading(self, row: Parameter) -> tuple[str, str, str]:
        if row.op == "~1":
            return "Intercepts", "", row.lhs
        if row.op == "~~":
            return "Variances of innovations and residuals", "", row.lhs
        return ("Autoregression", row.lhs, row.rhs) if row.op == "~" else super()._heading(row)

    def _notes(self) -> list[str]:
        markers = [self.timeline.items[item] for item in self._model["markers"]]
        note = f"The rotation is fixed by {listing(markers)}, in order: each loads on no later factor."
        return super()._notes() + [note] * (len(markers) > 1)

    def _problems(self) -> list[str]:
        problems = super()._problems()
        if self.converged and not self._model["is_local_level"]:
            root = np.abs(np.linalg.eigvals(self._companion())).max()
            if (1 - root) * LONGEST_MEMORY * len(self.arrays["values"]) < 1 and root > 0.9:
                problems.append(
                    f"the autoregression has a root of {root:.4f}, so the series may not be stationary, and "
                    "the standard errors are then unreliable. Remove any trend, or model the changes."
                )
        if self.converged and self.n_replicated == 1 and len(self.start_logliks) > 1:
            problems.append(
                f"only 1 of {len(self.start_logliks)} starts reached the best log-likelihood, so a higher "
                "maximum may exist. Raise n_starts."
            )
        return problems

    def _inference(self, level: float, interval: str | None = None) -> dict[str, Any]:
        """Variances get intervals from the log scale, and no test against their bound."""
        columns = super()._inference(level, interval)
        rows = np.array([row.op == "~~" for row in self.parameters])
        with np.errstate(over="ignore"):
            factor = np.exp(columns["ci_upper"][rows] / self.est[rows] - 1)
        columns["ci_lower"][rows], columns["ci_upper"][rows] = (
            self.est[rows] / factor,
            self.est[rows] * factor,
        )
        columns["z"][rows] = columns["pvalue"][rows] = np.nan
        return columns

    def _simulate(self, draw: Draw) -> pd.DataFrame:
        """`n` consecutive steps, numbered from 1. A local level starts at the mean of the data."""
        if draw.data is not None:
            raise ModelError("the model takes no column as given, so data has no use. Give n.")
        line = self.timeline
        question = {
            "n_steps": draw.size(self.n_obs, len(line.items)),
            "seed": int(draw.random.integers(2**63)),
        }
        values = line.centres + line.scales * self._ask({"simulate": question}, {})["values"]
        times = {name: np.arange(1, len(values) + 1) for name in line.clock.columns}
        return pd.DataFrame(values, columns=line.items).assign(**times)

    def _plots(self) -> dict[str, Callable[..., "Figure"]]:
        from latentia.plots.series import plot_factors, plot_forecast, plot_responses

        return {
            "responses": partial(plot_responses, self),
            "factors": partial(plot_factors, self),
            "forecast": partial(plot_forecast, self),
        }

    def _fingerprint(self) -> tuple[list[str], Floats]:
        line = self.timeline
        values = (line.centres + line.scales * self.arrays["values"])[:, np.argsort(line.items)]
        links = associations(dict(zip(line.items, self.arrays["values"].T, strict=True)), None)
        return sorted(line.items), np.concatenate(
            [(~np.isnan(values)).sum(axis=0), np.nanmean(values, axis=0), np.nanstd(values, axis=0), links]
        )

    def _mismatch(self, other: Fit) -> str:
        assert isinstance(other, DynamicFactorFit)
        is_mixed: bool = self._model["is_local_level"] != other._model["is_local_level"]
        return (
            "a diffuse likelihood is conditional on the first value, and a stationary one is not" * is_mixed
        )

    def _not_nested(self, restricted: LikelihoodFit) -> str:
        assert isinstance(restricted, DynamicFactorFit)
        if len(self.factor_names) != len(restricted.factor_names):
            return "the likelihood ratio of different numbers of factors is not χ²"
        is_within = all(restricted._model[name] <= self._model[name] for name in ("order", "intercepts"))
        return "" if is_within else "they are not nested in their lags and intercepts"


def comparison(fits: dict[int, DynamicFactorFit]) -> Comparison[DynamicFactorFit]:
    """The table by which the number of factors is chosen."""
    rows = {
        size: Candidate(
            fit,
            fit._measures(),
            "not identified" if fit.deficiency else "" if fit.converged else "not converged",
        )
        for size, fit in fits.items()
    }
    criteria = [Column(name, heading, 2) for name, heading in CRITERIA.items()]
    return Comparison(
        title=f"comparison of dynamic factor models: {next(iter(fits.values())).n_obs:,} observations",
        keys=[Column("n_factors", "Factors")],
        candidates=rows,
        tables={"Fit": [Column("npar", "Params", 0), Column("logl", "Log-lik", 2), *criteria]},
        warnings=[f"n_factors={size}: {message}" for size, fit in fits.items() for message in fit.warnings],
    )
