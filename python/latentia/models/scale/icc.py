"""The six intraclass correlations of Shrout and Fleiss (1979).

With gaps, each mean square is adjusted for the other effect (Henderson's third method), and the numbers
of raters and subjects become the coefficients of its expectation. Without gaps nothing changes.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.arrays import Floats
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes, NaValues
from latentia.data.numeric import count_observed, keep_rows, read_numeric, screen
from latentia.data.rows import Rows
from latentia.errors import DataError, ModelError, listing
from latentia.options import Names
from latentia.results.fit import announce, flat_frame
from latentia.results.scale.agreement import Intraclass


class Square(NamedTuple):
    """A mean square, whose expectation is the error's variance plus `size` times its effect's."""

    mean: float
    df: int
    size: float = 0.0


def icc(
    data: Any,
    *,
    items: Names | None = None,
    level: float = 0.95,
    na_values: NaValues = None,
    **unknown: object,
) -> Intraclass:
    """Intraclass correlations for raters or occasions, with F tests and intervals.

    Parameters
    ----------
    data : DataFrame
        A row for each subject, and a column for each rater or occasion. Incomplete rows are used.
    items : list of str, optional
        The columns of ratings; by default all.
    level : float, default 0.95
        The coverage of the intervals.
    na_values : list or dict, optional
        Codes that mean missing, for all columns or by column.

    Returns
    -------
    Intraclass
        With the frame `coefficients`, whose rows are ``ICC1``, ``ICC2``, ``ICC3`` for one rating and
        ``ICC1k``, ``ICC2k``, ``ICC3k`` for the average of all.
    """
    options.refuse_unknown("icc", unknown, icc.__annotations__)
    level, frame = options.proportion("level", level), Frame(data)
    names, codes, rows = raters_of(frame, items), MissingCodes(na_values, frame), Rows(frame.index)
    values = read_numeric(frame, names, codes)
    rows.drop(count_observed(values, range(len(names))) == 0, "no rating")
    values = values if rows.used is None else keep_rows(values, rows.used)
    screen(values, names, codes, varying=False)
    between, within, subjects, raters, error = _mean_squares(values, names)
    single = [
        ("one-way", *_correlation(between, within, None, level)),
        ("agreement", *_correlation(subjects, error, raters, level)),
        ("consistency", *_correlation(subjects, error, None, level)),
    ]
    records = []
    for unit, count in (("single", 1), ("average", len(names))):
        for model, found, test in single:
            # Spearman and Brown's formula has a pole at −1/(count − 1).
            est, lower, upper = (
                count * r / rest if (rest := 1 + (count - 1) * r) > 0 else -np.inf for r in found
            )
            records.append(
                {"model": model, "unit": unit, "est": est, **test, "ci_lower": lower, "ci_upper": upper}
            )
    table = flat_frame({name: [record[name] for record in records] for name in records[0]})
    effects = {"subjects": subjects, "raters": raters}
    variances = {name: (square.mean - error.mean) / square.size for name, square in effects.items()}
    constant = [name for name, column in zip(names, values.T, strict=True) if _is_constant(column)]
    warnings = [f"{listing(constant)} gives every subject the same rating."] * bool(constant)
    if np.isinf(table["est"]).any():
        warnings.append(
            "the ratings of a subject differ far more than the subjects do, so an average of ratings has no "
            "reliability, shown as -inf. Check that all raters use one scale."
        )
    return announce(
        Intraclass(
            coefficients=table.set_axis([f"ICC{number}{suffix}" for suffix in ("", "k") for number in "123"]),
            variances=pd.Series(variances | {"residual": error.mean}),
            n_raters=len(names),
            n_missing=int(np.isnan(values).sum()),
            level=level,
            n_obs=len(values),
            dropped=rows.dropped,
            warnings=warnings,
        )
    )


def raters_of(frame: Frame, items: Names | None) -> list[str]:
    names = frame.items(items, [])
    frame.require(names)
    if len(names) < 2:
        raise ModelError(
            f"agreement needs a column for each of two raters or more, not {listing(names)} alone."
        )
    return names


def _is_constant(column: Floats) -> bool:
    return bool(np.count_nonzero(~np.isnan(column)) > 1 and np.nanmin(column) == np.nanmax(column))


def _mean_squares(values: Floats, names: list[str]) -> list[Square]:
    """Between and within subjects; then subjects, raters and the error of the two-way model."""
    seen, (n, k) = ~np.isnan(values), values.shape
    by_subject, by_rater, total = seen.sum(axis=1), seen.sum(axis=0), int(seen.sum())
    if absent := [name for name, count in zip(names, by_rater, strict=True) if not count]:
        raise DataError(f"{listing(absent)} has no ratings. Leave it out.")
    if total - n - k + 1 < 1:
        raise DataError(
            f"{total:,} ratings of {n:,} subjects by {k:,} raters are too few to estimate the error."
        )
    # The raters' effects solve the normal equations from which the subjects' have been eliminated.
    links = np.diag(by_rater) - seen.T @ (seen / by_subject[:, None])
    if np.linalg.eigvalsh(links)[1] < 1e-9 * by_rater.max():
        raise DataError("the raters fall into sets that share no subject, so they cannot be compared.")

    def deviations(table: Floats, axis: int) -> Floats:
        return np.where(seen, table - np.nanmean(table, axis=axis, keepdims=True), 0.0)

    values = np.where(seen, values, np.nan)  # R's NA is a NaN that makes arithmetic warn.
    values -= np.nanmean(values)
    effects = np.linalg.solve(links + by_rater.mean() / k, deviations(values, 1).sum(axis=0))
    overall, within = float(np.nansum(values**2)), float((deviations(values, 1) ** 2).sum())
    in_raters, error = (
        float((deviations(values, 0) ** 2).sum()),
        float((deviations(values - effects, 1) ** 2).sum()),
    )
    if not in_raters > 1e-24 * overall:
        raise DataError("each rater gives all subjects the same rating, so there is nothing to correlate.")
    within, error = (squares * (squares > 1e-24 * overall) for squares in (within, error))
    return [
        Square(
            max(overall - within, 0) / (n - 1), n - 1, (total - by_subject @ by_subject / total) / (n - 1)
        ),
        Square(within / (total - n), total - n),
        Square(max(in_raters - error, 0) / (n - 1), n - 1, (total - k) / (n - 1)),
        Square(max(within - error, 0) / (k - 1), k - 1, (total - n) / (k - 1)),
        Square(error / (total - n - k + 1), total - n - k + 1),
    ]


def _correlation(
    subjects: Square, error: Square, raters: Square | None, level: float
) -> tuple[list[float], dict[str, float]]:
    """One rating's correlation with its interval, and the test. The `raters`' variance counts as error."""
    share, raters = (0.0, error) if raters is None else (1 / raters.size, raters)
    noise = error.mean + share * (raters.mean - error.mean)

    def correlation(ratio: float) -> float:
        signal = (subjects.mean / ratio - error.mean) / subjects.size
        return signal / (signal + noise) if signal + noise > 0 else -np.inf

    # Satterthwaite's degrees of freedom for the subjects' mean square, as a mix of the other two.
    df = float(error.df)
    if share and noise > 0:
        part = (subjects.mean - error.mean) / noise * share * raters.mean
        spread = part**2 / raters.df + (subjects.mean - part) ** 2 / error.df
        df = subjects.mean**2 / spread if subjects.mean else df
    quantiles = (_core.f_quantile(0.5 + side * level / 2, subjects.df, df) for side in (1, -1))
    f = subjects.mean / error.mean if error.mean else np.inf
    pvalue = _core.f_sf(f, subjects.df, error.df)
    return [correlation(ratio) for ratio in (1, *quantiles)], {
        "f": f,
        "df1": subjects.df,
        "df2": error.df,
        "pvalue": pvalue,
    }
