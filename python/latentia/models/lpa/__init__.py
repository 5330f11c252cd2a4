"""Latent profile analysis."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np

from latentia import options
from latentia.data.numeric import count_observed, keep_rows, read_numeric, screen
from latentia.data.responses import Responses
from latentia.data.source import Source
from latentia.errors import ModelError
from latentia.models.classes import CommonOptions, Reader, refuse_unknown
from latentia.models.enumeration import fit_or_compare, is_list
from latentia.models.lpa.profiles import STRUCTURES, Profiles
from latentia.results.comparison import Comparison
from latentia.results.fit import announce
from latentia.results.mixture import MixtureFit

#: The most variables of a structure with covariances.
MAX_CORRELATED = 100
#: Classes that turn a shared shape have close maxima in small samples, and the one that most starts
#: agree on need not be the highest. Up to this many values, they get this many starts.
RUGGED_VALUES, RUGGED_STARTS = 2000, 1000


def lpa(
    data: Any,
    n_classes: int | Sequence[int],
    *,
    items: options.Names | None = None,
    covariance: options.Names = "EEI",
    **common: Unpack[CommonOptions],
) -> MixtureFit | Comparison[MixtureFit]:
    """Fit a mixture of normal distributions to continuous variables.

    Parameters
    ----------
    data : DataFrame
        One row per person, from pandas or polars. Missing values are taken to be missing at random.
    n_classes : int or list of int
        The number of classes. A list or range fits each, and returns a comparison.
    items : list of str, optional
        The columns to model; by default all that have no other role.
    covariance : str or list of str, default "EEI"
        One of mclust's codes, or a list to compare. Its letters say whether the classes' volume,
        shape and orientation are equal (E), variable (V) or the identity (I). "EEI" has equal
        variances and no covariances, and "VVV" frees everything. One variable has "E" and "V".
    **common
        ``membership``, ``group``, and the options for starts, standard errors and the sampling
        design, as in `latentia.lca`.

    Returns
    -------
    MixtureFit or Comparison
        The fit, with classes in order from largest to smallest.

    Examples
    --------
    >>> fit = lpa(datasets.holzinger_swineford(), 2, items=["x4", "x5", "x6"])
    >>> fit.profiles().shape
    (3, 2)
    """
    refuse_unknown(lpa, common)
    given = options.names("covariance", covariance) if is_list(covariance) else [covariance]
    codes = options.names("covariance", [options.choice("covariance", code, STRUCTURES) for code in given])
    if not codes:
        raise ModelError("covariance lists no structure.")
    readers: dict[str, Reader] = {code: partial(_read, items, code) for code in codes}
    return announce(
        fit_or_compare(data, n_classes, readers if is_list(covariance) else readers[codes[0]], common)
    )


def _read(
    items: options.Names | None, code: str, source: Source, n_classes: int
) -> tuple[Profiles, Responses]:
    names = source.items(items)
    if len(code) == 1 and len(names) > 1:
        raise ModelError(
            f"covariance={code!r} is for one variable. For {len(names)}, use {code * 2 + 'I'!r} or another "
            "three-letter code."
        )
    if not code.endswith("I") and len(names) > MAX_CORRELATED:
        raise ModelError(
            f"covariance={code!r} is limited to {MAX_CORRELATED} variables, and there are {len(names):,}. "
            "Use a code that ends in I."
        )
    values = read_numeric(source.frame, names, source.codes)
    source.rows.drop(count_observed(values, range(len(names))) == 0, "no value of any item")
    if source.rows.used is not None:
        values = keep_rows(values, source.rows.used)
    screen(values, names, source.codes)
    centres, scales = np.array([(np.nanmean(column), np.nanstd(column)) for column in values.T]).T
    profiles = Profiles(names, code[0] if len(names) == 1 else code, centres, scales, n_classes)
    if profiles.covariance in ("EEV", "VEV") and n_classes > 1 and values.size <= RUGGED_VALUES:
        profiles.n_starts = RUGGED_STARTS
    responses = Responses.of(source.rows, values=profiles.standardize(values))
    source.warnings += profiles.check_group(responses, "")
    return profiles, responses
