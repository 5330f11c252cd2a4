"""Tests and intervals: from standard errors, or from draws."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.arrays import Floats
from latentia.errors import ModelError

#: Draws × parameters.
MAX_DRAWN_VALUES = 20_000_000


def count_draws(bootstrap: int | None, is_wanted: bool, n_params: int) -> int:
    """The `bootstrap` option of a class model; 0 unless ``se="bootstrap"``."""
    if is_wanted:
        most = MAX_DRAWN_VALUES // n_params
        return options.whole("bootstrap", 1000 if bootstrap is None else bootstrap, 2, most)
    if bootstrap is not None:
        raise ModelError("bootstrap gives the number of draws. Ask for them with se='bootstrap'.")
    return 0


def wald_columns(est: Floats, se: Floats, level: float) -> dict[str, Any]:
    """Normal-theory tests and intervals."""
    z = est / np.where(se > 0, se, np.nan)
    margin = _core.normal_quantile(0.5 + level / 2) * se
    pvalue = 2 * _core.normal_cdf(-np.abs(z))
    return {
        "est": est,
        "se": se,
        "z": z,
        "pvalue": pvalue,
        "ci_lower": est - margin,
        "ci_upper": est + margin,
    }


def student_columns(est: Floats, se: Floats, level: float, degrees: Floats) -> dict[str, Any]:
    """Tests and intervals from Student's t, whose statistic is in ``z``. Infinite `degrees` are normal."""
    columns = wald_columns(est, se, level)
    for row in np.flatnonzero(np.isfinite(degrees) & (se > 0)):
        margin = se[row] * _core.t_quantile(0.5 + level / 2, degrees[row])
        columns["pvalue"][row] = _core.f_sf(columns["z"][row] ** 2, 1, degrees[row])
        columns["ci_lower"][row], columns["ci_upper"][row] = est[row] - margin, est[row] + margin
    return columns


@dataclass
class Draws:
    """Bootstrap or Monte Carlo draws of the rows of a parameter table."""

    #: Rows × the draws that succeeded. A row is NaN in a draw where it is undefined.
    values: Floats
    n_failed: int = 0
    #: Each row's acceleration, for BCa intervals.
    acceleration: Floats | None = None

    @classmethod
    def of(cls, values: Floats, acceleration: Floats | None = None) -> "Draws":
        """From the core's draws, in which a column of NaN is one that failed."""
        failed = np.isnan(values).all(axis=0)
        return cls(
            values[:, ~failed],
            int(failed.sum()),
            acceleration if acceleration is not None and len(acceleration) else None,
        )

    def warnings(self) -> list[str]:
        total = self.values.shape[1] + self.n_failed
        if not self.n_failed:
            return []
        return [
            f"{self.n_failed:,} of {total:,} bootstrap draws failed (no convergence, or a variable without "
            "variance, such as a rare level) and were left out."
            + " The rest are too few to trust: use se='robust'."
            * (2 * self.n_failed > total)
        ]

    def standard_errors(self) -> Floats:
        """0 for a row that never moves, and NaN for one with fewer than two draws."""
        valid = np.isfinite(self.values)
        counts, values = valid.sum(axis=1), np.where(valid, self.values, 0.0)
        means = values.sum(axis=1) / np.maximum(counts, 1)
        squares = (np.where(valid, values - means[:, None], 0.0) ** 2).sum(axis=1)
        se: Floats = np.sqrt(squares / np.where(counts > 1, counts - 1, np.nan))
        return np.where(se < 1e-14 * np.abs(means), 0.0, se)

    def covariance(self) -> Floats:
        """Of the rows, over the draws in which both of a pair are defined."""
        return pd.DataFrame(self.values.T).cov(min_periods=2).to_numpy()

    def columns(self, est: Floats, se: Floats, level: float, bca: bool = False) -> dict[str, Any]:
        """Percentile or BCa intervals for the rows with ``se > 0``, with the p-values that invert them.

        The k-th of R sorted draws is the quantile k/(R + 1). Quantiles are interpolated on the
        normal scale, and continued past the last draw with the slope `se`.
        """
        if bca and self.acceleration is None:
            raise ModelError(
                "BCa intervals need the rows' influence values, which this method does not have."
            )
        columns, edge = wald_columns(est, se, level), _core.normal_quantile(0.5 + level / 2)
        ordered, grids = np.sort(self.values, axis=1), dict[int, Floats]()
        at_zero = np.full(len(est), np.nan)
        for row in np.flatnonzero(se > 0):
            draws = ordered[row][np.isfinite(ordered[row])]
            if len(draws) not in grids:
                grids[len(draws)] = _core.normal_quantiles(np.arange(1, len(draws) + 1) / (len(draws) + 1))
            scores = np.concatenate([[-40], grids[len(draws)], [40]])
            draws = np.concatenate(
                [[draws[0] - (40 + scores[1]) * se[row]], draws, [draws[-1] + (40 - scores[-2]) * se[row]]]
            )
            bias = float(np.interp(est[row], draws, scores)) if bca else 0.0
            skew = self.acceleration[row] if bca and self.acceleration is not None else 0.0
            ends = bias + np.array([-edge, edge])
            ends = bias + ends / np.maximum(1 - skew * ends, 1e-3)
            columns["ci_lower"][row], columns["ci_upper"][row] = np.interp(ends, scores, draws)
            zero = float(np.interp(0.0, draws, scores)) - bias
            at_zero[row] = zero / max(1 + skew * zero, 1e-3) - bias
        return columns | {"pvalue": 2 * _core.normal_cdf(-np.abs(at_zero))}
