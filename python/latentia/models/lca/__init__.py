"""Latent class analysis."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np

from latentia import options
from latentia.data.categorical import MISSING, read_items
from latentia.data.redundancy import repeated_items
from latentia.data.responses import Responses
from latentia.data.source import Source
from latentia.errors import ModelError
from latentia.models.classes import CommonOptions, Reader, refuse_unknown
from latentia.models.enumeration import fit_or_compare
from latentia.models.lca.categorical import Categorical
from latentia.models.lca.indicators import Indicators
from latentia.models.lca.items import read_mixed
from latentia.models.lca.ties import resolve
from latentia.results.comparison import Comparison
from latentia.results.fit import announce
from latentia.results.mixture import MixtureFit


def lca(
    data: Any,
    n_classes: int | Sequence[int],
    *,
    items: options.Names | None = None,
    family: str | Mapping[str, str] | None = None,
    direct: Mapping[str, str] | None = None,
    dependent: Sequence[options.Names] | None = None,
    fixed: Mapping[str, float] | None = None,
    equal: Sequence[options.Names] | None = None,
    class_varying: options.Names | None = None,
    **common: Unpack[CommonOptions],
) -> MixtureFit | Comparison[MixtureFit]:
    """Fit a latent class model to categorical, continuous and count items.

    Parameters
    ----------
    data : DataFrame
        One row per respondent, from pandas or polars. Missing answers are taken to be missing at random.
    n_classes : int or list of int
        The number of classes. A list or range fits each, and returns a comparison.
    items : list of str, optional
        The columns to model; by default all that have no other role.
    family : str or dict, optional
        For all items, or by item: "nominal" (the default), "binomial", "ordinal", "gaussian", "poisson"
        or "negative_binomial".
    direct : dict, optional
        Direct effects of covariates on items, as right-hand sides: ``{"cough": "age + sex"}``.
    dependent : list of lists of str, optional
        Sets of categorical items that have a free joint distribution in each class.
    fixed : dict, optional
        Fixed probabilities, by name: ``{"test|1.c2": 0}``. The classes then keep these numbers.
    equal : list of lists of str, optional
        Equal probabilities, ``["a|1.c1", "b|1.c1"]``, or equal distributions, ``["a.c1", "a.c2"]``.
    class_varying : list of {"residuals", "regressions"}, optional
        Lets variances and dispersions, or direct effects, differ between classes.
    membership : str, optional
        Covariates of class membership, as the right-hand side of an R formula: ``"age * sex"``.
    group : str, optional
        A column of known groups. Each has its own class sizes and membership coefficients.
    group_label : list, optional
        The groups to use, in this order. By default all, sorted.
    measurement : {"equal", "free"}
        Whether the groups share the parameters within the classes.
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
    executor : Executor or Client, optional
        A ``concurrent.futures.Executor`` or a Dask client, whose workers run the starts and all draws.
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
    estimator : {"ML", "bayes"}, default "ML"
        Maximum likelihood, or a sample from the posterior.
    priors : dict, optional
        With "bayes": a distribution for each named parameter or kind, as in ``{"y~x": "normal(0, 1)"}``.
    draws, warmup, chains : int, optional
        With "bayes": the draws that each chain keeps (1,000) and discards (300), and the chains (4).
    target_accept : float, optional
        With "bayes": the sampler's acceptance rate. By default 0.8, and higher after divergences.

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
    read: Reader = partial(_read, items)
    if any(option is not None for option in (family, direct, dependent, fixed, equal, class_varying)):
        read = partial(_read_mixed, (items, family, direct, dependent), (fixed, equal), class_varying)
    return announce(fit_or_compare(data, n_classes, read, common))


def _read(items: options.Names | None, source: Source, n_classes: int) -> tuple[Categorical, Responses]:
    read = read_items(source.frame, source.items(items), source.codes, rows=source.rows.mask())
    source.warnings += read.warnings + repeated_items(read.names, read.codes)
    if (blank := read.codes.min(axis=1) == MISSING).any():
        source.drop(blank, "no answer to any item")
        read.codes = np.compress(~blank, read.codes.T, axis=1).T
    return Categorical(read.names, read.levels, n_classes), Responses.of(source.rows, codes=read.codes)


def _read_mixed(
    roles: tuple[Any, Any, Any, Any],
    constraints: tuple[Any, Any],
    class_varying: object,
    source: Source,
    n_classes: int,
) -> tuple[Categorical | Indicators, Responses]:
    (items, responses), names = read_mixed(source, *roles), source.items(roles[0])
    varying = [
        options.choice("class_varying", kind, ["residuals", "regressions"])
        for kind in options.several(class_varying)
    ]
    if "residuals" in varying and not any(item.family in ("gaussian", "negative_binomial") for item in items):
        raise ModelError("class_varying='residuals' needs a Gaussian or negative binomial item.")
    if "regressions" in varying and not any(item.effects for item in items):
        raise ModelError("class_varying='regressions' needs direct effects.")
    if ties := resolve(items, n_classes, *constraints):
        ties.check(items, responses.codes)
    elif all(len(item.levels) == 1 and not item.effects for item in items):
        return Categorical(names, [item.levels[0] for item in items], n_classes), responses
    return Indicators(items, names, n_classes, ties, varying), responses
