"""Latent class analysis."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np

from latentia import options
from latentia.data.categorical import MISSING, read_items
from latentia.data.responses import Responses
from latentia.models.classes import CommonOptions, Source, refuse_unknown
from latentia.models.enumeration import fit_or_compare
from latentia.models.lca.categorical import Categorical
from latentia.results.comparison import Comparison
from latentia.results.fit import announce
from latentia.results.mixture import MixtureFit


def lca(
    data: Any,
    n_classes: int | Sequence[int],
    *,
    items: options.Names | None = None,
    **common: Unpack[CommonOptions],
) -> MixtureFit | Comparison[MixtureFit]:
    """Fit a latent class model to categorical items.

    Parameters
    ----------
    data : DataFrame
        One row per respondent, from pandas or polars. Missing answers are taken to be missing at random.
    n_classes : int or list of int
        The number of classes. A list or range fits each, and returns a comparison.
    items : list of str, optional
        The columns to model; by default all that have no other role. Their values are only labels.
    membership : str, optional
        Covariates of class membership, as the right-hand side of an R formula: ``"age * sex"``.
    n_starts : int, optional
        The exact number of random starts. By default 50, and up to 1,000 if they disagree.
    max_iter : int, default 5000
        The most iterations of one start, EM and Newton steps together.
    seed : int, default 0
        The seed of the starts and of the bootstrap.
    na_values : list or dict, optional
        The codes of missing values, for all columns or by column.
    n_jobs : int, optional
        The number of threads; by default one per core. It never changes the result.
    progress : bool, optional
        Whether to show a progress bar; by default once a fit has taken 2 s.
    information : {"observed", "first_order"}
        The information matrix behind ``se="standard"``. poLCA uses ``"first_order"``.
    se : {"standard", "robust", "bootstrap", "none"}, optional
        By default ``"robust"``, the sandwich, with sampling weights, clusters or strata.
    bootstrap : int, default 1000
        The number of draws for ``se="bootstrap"``. In a comparison, also that of each bootstrap
        likelihood-ratio test: 100 by default, and 0 for no test.
    sampling_weights, frequency, cluster, strata : str, optional
        The columns that describe the sampling design.

    Returns
    -------
    MixtureFit or Comparison
        The fit, with classes in order from largest to smallest.

    Examples
    --------
    >>> fit = lca(datasets.carcinoma(), 3)
    >>> fit.class_sizes.round(2).tolist()
    [0.44, 0.37, 0.18]
    """
    refuse_unknown(lca, common)
    return announce(fit_or_compare(data, n_classes, partial(_read, items), common))


def _read(items: options.Names | None, source: Source, n_classes: int) -> tuple[Categorical, Responses]:
    read = read_items(source.frame, source.items(items), source.codes, rows=source.rows.mask())
    source.warnings += read.warnings
    if (blank := read.codes.min(axis=1) == MISSING).any():
        source.drop(blank, "no answer to any item")
        read.codes = np.compress(~blank, read.codes.T, axis=1).T
    return Categorical(read.names, read.levels, n_classes), Responses.of(source.rows, codes=read.codes)
