"""Markov chains of classes: hidden Markov models for long data, latent transitions for wide."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Unpack, cast

from latentia import options
from latentia.data.source import FitOptions
from latentia.errors import ModelError
from latentia.models.chain.long import read_long
from latentia.models.chain.wide import WideOptions, read_waves, read_wide
from latentia.models.classes import CommonOptions
from latentia.models.common import refuse_others
from latentia.models.enumeration import check_sizes, fit_or_compare, is_list
from latentia.results.chain.fit import ChainFit
from latentia.results.comparison import Comparison
from latentia.results.fit import announce


def hmm(
    data: Any,
    n_states: int | Sequence[int],
    *,
    items: options.Names | None = None,
    subject: str | None = None,
    time: str | None = None,
    family: str | Mapping[str, str] | None = None,
    membership: str | None = None,
    transition: str | None = None,
    class_equal: options.Names | None = None,
    **common: Unpack[FitOptions],
) -> ChainFit | Comparison[ChainFit]:
    """Fit a hidden Markov model to one series or many.

    Parameters
    ----------
    data : DataFrame
        One row per subject and time. Missing answers are taken to be missing at random.
    n_states : int or list of int
        The number of states. A list or range fits each, and returns a comparison.
    items : list of str, optional
        The columns to model; by default all that have no other role.
    subject : str, optional
        The column that tells the series apart. Without it the data are one series.
    time : str, optional
        Numbers or dates. Rows may then come in any order, and a time that is skipped is a step without
        answers. Without it, each subject's rows are consecutive steps.
    family : str or dict, optional
        For all items, or by item, as in `lca`. By default floats are "gaussian", and text, booleans and
        categoricals are "nominal". Integers need a family.
    membership : str, optional
        Covariates of the first state, as the right-hand side of an R formula: ``"age + sex"``.
    transition : str, optional
        Covariates of the transitions, likewise. Those in a row act on the move into that row.
    class_equal : list of {"residuals"}, optional
        Makes variances and dispersions equal in all states.
    **common
        The options of `lca` for starts, standard errors and the sampling design: ``n_starts``,
        ``max_iter``, ``seed``, ``na_values``, ``n_jobs``, ``executor``, ``progress``, ``information``,
        ``se``, ``bootstrap``, ``sampling_weights``, ``frequency``, ``cluster`` and ``strata``. Weights and
        resampling are by subject.

    Returns
    -------
    ChainFit or Comparison
        The fit, with states in order from the most to the least visited.

    Examples
    --------
    >>> fit = hmm(datasets.nile(), 2, items="volume", time="year", family="gaussian")
    >>> moves = fit.transitions()
    """
    _refuse_others(hmm, common)
    sizes = check_sizes(n_states, "n_states")
    read = partial(read_long, (items, subject, time), family, transition, _varying(class_equal), common)
    return _fit(data, sizes if is_list(n_states) else sizes[0], read, common, membership)


def lta(
    data: Any,
    n_classes: int | Sequence[int],
    *,
    waves: Sequence[options.Names],
    family: str | Mapping[str, str] | None = None,
    measurement: str = "equal",
    stationary: bool = False,
    membership: str | None = None,
    transition: str | Sequence[str | None] | None = None,
    random_intercept: bool = False,
    n_quad: int | None = None,
    class_equal: options.Names | None = None,
    **common: Unpack[FitOptions],
) -> ChainFit | Comparison[ChainFit]:
    """Fit a latent transition model to the same items at two or more waves.

    Parameters
    ----------
    data : DataFrame
        One row per subject. Missing answers and missed waves are taken to be missing at random.
    n_classes : int or list of int
        The number of classes at each wave. A list or range fits each, and returns a comparison.
    waves : list of lists of str
        Each wave's columns, with the items in the same order: ``[["a1", "b1"], ["a2", "b2"]]``.
    family : str or dict, optional
        For all items, or by an item's column at any wave, as in `lca`. By default "nominal".
    measurement : {"equal", "free"}
        Whether the waves share the parameters of the items.
    stationary : bool, default False
        Whether all pairs of waves share their transitions.
    membership : str, optional
        Covariates of the first wave's class, as the right-hand side of an R formula: ``"age + sex"``.
    transition : str or list of str, optional
        Covariates of the transitions, likewise: one formula, or one for each wave after the first.
    random_intercept : bool, default False
        Adds a standard normal trait that is the same at every wave, and loads on every item (RI-LTA).
    n_quad : int, optional
        The number of nodes for the random intercept. By default they are added until the likelihood settles.
    class_equal : list of {"residuals"}, optional
        Makes the variances and dispersions of numeric items equal in all classes.
    **common
        The options of `lca` for starts, standard errors and the sampling design: ``n_starts``,
        ``max_iter``, ``seed``, ``na_values``, ``n_jobs``, ``executor``, ``progress``, ``information``,
        ``se``, ``bootstrap``, ``sampling_weights``, ``frequency``, ``cluster`` and ``strata``.

    Returns
    -------
    ChainFit or Comparison
        The fit, with classes in order from largest to smallest, on average over the waves.

    Examples
    --------
    >>> fit = lta(panel, 3, waves=[["a1", "b1", "c1"], ["a2", "b2", "c2"]])  # doctest: +SKIP
    >>> fit.transitions()  # doctest: +SKIP
    """
    _refuse_others(lta, common)
    has_intercept = options.flag("random_intercept", random_intercept)
    if n_quad is not None and not has_intercept:
        raise ModelError("n_quad is the number of nodes for random_intercept=True.")
    chosen = WideOptions(
        waves=read_waves(waves),
        family=family,
        is_free=options.choice("measurement", measurement, ["equal", "free"]) == "free",
        is_stationary=options.flag("stationary", stationary),
        transition=transition,
        has_intercept=has_intercept,
        n_quad=None if n_quad is None else options.whole("n_quad", n_quad, 2, 1000),
        varying=_varying(class_equal),
    )
    return _fit(data, n_classes, partial(read_wide, chosen), common, membership)


def _refuse_others(function: Any, common: FitOptions) -> None:
    if "group" in common:
        raise ModelError(
            f"{function.__name__}() has no group. Name that column in membership and transition."
        )
    refuse_others(function, common)


def _varying(class_equal: object) -> list[str]:
    equal = [options.choice("class_equal", kind, ["residuals"]) for kind in options.several(class_equal)]
    return [] if equal else ["residuals"]


def _fit(
    data: Any, n_classes: object, read: Any, common: FitOptions, membership: str | None
) -> ChainFit | Comparison[ChainFit]:
    found = fit_or_compare(data, n_classes, read, cast(CommonOptions, {**common, "membership": membership}))
    return announce(cast(ChainFit | Comparison[ChainFit], found))
