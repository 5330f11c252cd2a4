"""The fit of single items, persons and pairs of items."""

import math
import numbers
from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.arrays import Floats
from latentia.data.frame import Frame
from latentia.errors import DataError, ModelError, listing, quoted, warn
from latentia.results.invariance import multiplicity
from latentia.results.latent import bank
from latentia.results.latent.scores import moments_of, read_method
from latentia.specs.latent.layout import ends

if TYPE_CHECKING:
    from latentia.results.latent.irt import IrtFit

MEAN_SQUARES = ["infit", "infit_z", "outfit", "outfit_z"]


def item_fit(
    fit: "IrtFit", *, method: str | None = None, adjust: str = "holm", min_expected: float = 1.0
) -> pd.DataFrame:
    """A row for each item, with the S-X² test and the infit and outfit mean squares.

    S-X² compares the answers with the model at each sum score, in the rows that answer every item, and is
    summed over the groups. Where it is undefined, a warning says why and its columns are left out.
    On a short test the mean squares of sound items are below 1, so compare them with one another.

    Parameters
    ----------
    method : {"EAP", "MAP", "WLE", "Jeffreys"}, optional
        The scores behind infit and outfit: by default "WLE" with one factor and "EAP" with several.
    adjust : {"holm", "fdr", "bonferroni", "none"}, default "holm"
        For ``pvalue_adjusted``.
    min_expected : float, default 1
        Cells of S-X² that expect fewer persons are merged.
    """
    adjust = options.choice("adjust", adjust, multiplicity.METHODS)
    if not (isinstance(min_expected, numbers.Real) and 0 <= min_expected < math.inf):
        raise ModelError(f"min_expected must be a number from 0 up, not {quoted(min_expected)}.")
    squares = residuals(fit, method, bank.fitted_rows(fit))["items"]
    try:
        columns, messages = sum_score_tests(fit, adjust, float(min_expected))
    except (DataError, ModelError) as error:
        columns, messages = {}, [f"{error} Only infit and outfit are given."]
    for message in messages:
        warn(message)
    columns |= dict(zip(MEAN_SQUARES, squares.T, strict=True))
    if fit.design.is_complex:
        del columns["infit_z"], columns["outfit_z"]
    return pd.DataFrame(columns, index=_index(fit))


def person_fit(fit: "IrtFit", data: Any = None, *, method: str | None = None) -> pd.DataFrame:
    """Each row's infit and outfit mean squares, with their z values. Above 1, the answers are erratic.

    Parameters
    ----------
    data : DataFrame, optional
        New rows; by default the fitted ones.
    method : {"EAP", "MAP", "WLE", "Jeffreys"}, optional
        As in `item_fit`.
    """
    arrays, rows = (
        (bank.fitted_rows(fit), fit.rows) if data is None else fit.layout.measures.read(Frame(data))
    )
    return rows.frame(residuals(fit, method, arrays)["persons"], MEAN_SQUARES)


def q3(fit: "IrtFit", *, method: str | None = None, centered: bool = False) -> pd.DataFrame:
    """Yen's Q3, items × items: the correlation of two items' residuals in the rows that answer both.

    A pair that fewer than three rows answer has NaN.

    Parameters
    ----------
    method : {"EAP", "MAP", "WLE", "Jeffreys"}, optional
        As in `item_fit`.
    centered : bool, default False
        Subtract the mean over all pairs, which is below 0 because the scores come from the same answers.
    """
    values = correlations(fit, method)[0]
    if options.flag("centered", centered):
        values -= np.nanmean(values)
    np.fill_diagonal(values, 1.0)
    return pd.DataFrame(values, index=_index(fit), columns=_index(fit).rename(None))


def correlations(fit: "IrtFit", method: str | None) -> tuple[Floats, Floats]:
    """Q3 with NaN on its diagonal, and the number of rows behind each."""
    found = residuals(fit, method, bank.fitted_rows(fit), with_pairs=True)
    values = np.where((found["counts"] > 2) & np.isfinite(found["pairs"]), found["pairs"], np.nan)
    np.fill_diagonal(values, np.nan)
    return values, found["counts"]


def residuals(
    fit: "IrtFit", method: str | None, arrays: dict[str, Any], with_pairs: bool = False
) -> dict[str, Floats]:
    bank.require_plain(fit, "a residual")
    default = "WLE" if len(fit.layout.latent) == 1 else "EAP"
    theta = moments_of(fit, read_method(default if method is None else method), arrays)
    return bank.ask(fit, {"residuals": with_pairs}, arrays | {"theta": theta})


def sum_score_tests(fit: "IrtFit", adjust: str, least: float) -> tuple[dict[str, Any], list[str]]:
    """The columns of S-X², and warnings."""
    bank.require_test(fit, "S-X²")
    arrays, count, messages = bank.complete_rows(fit, "S-X²")
    chisq, cells = bank.ask(fit, {"sum_scores": least}, arrays)["items"].T
    df = np.maximum(cells - _own_parameters(fit), 0).astype(int)
    pvalues, is_tested = np.array(list(map(_core.chisq_sf, chisq, df))), df > 0
    adjusted, rmsea = np.full((2, len(df)), np.nan)
    adjusted[is_tested] = multiplicity.adjusted(pvalues[is_tested], adjust)
    rmsea[is_tested] = np.sqrt(np.maximum(chisq[is_tested] / df[is_tested] - 1, 0) / (count - 1))
    if not is_tested.all():
        names = np.array(bank.item_names(fit))[~is_tested].tolist()
        messages.append(
            f"S-X² of {listing(names)} has no degrees of freedom: there are too few sum scores or rows."
        )
    return {"s_x2": chisq, "df": df, "pvalue": pvalues, "pvalue_adjusted": adjusted, "rmsea": rmsea}, messages


def _own_parameters(fit: "IrtFit") -> list[int]:
    """How many were estimated for each item alone. One that items share costs each almost nothing."""
    owners = fit.layout.owners
    uses = {
        (owners[name].name, row.free)
        for row in fit.parameters
        if row.free is not None and (name := ends(row)[0]) in owners
    }
    n_items = Counter(free for _, free in uses)
    counts = Counter(item for item, free in uses if n_items[free] == 1)
    return [counts[name] + len(fit.instrument.calibrated.get(name, ())) for name in bank.item_names(fit)]


def _index(fit: "IrtFit") -> "pd.Index[Any]":
    return pd.Index(bank.item_names(fit), dtype=object, name="item")
