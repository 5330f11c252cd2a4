"""Exploratory factor analysis: one ``efa()`` block over all items."""

from dataclasses import replace
from typing import Any

from latentia import options
from latentia.data.frame import Frame
from latentia.data.sample import labelled_matrix
from latentia.errors import ModelError, listing
from latentia.models import sem
from latentia.models.common import most_factors, read_sizes
from latentia.models.sem.request import Request
from latentia.results.efa.comparison import FactorComparison, compare_sizes
from latentia.results.efa.fit import as_exploratory
from latentia.results.fit import announce
from latentia.syntax.factors import factor_names, triangular
from latentia.syntax.rotation import MAX_FACTORS, MAX_STARTS, Rotation
from latentia.syntax.tokens import written

#: The estimators that have no likelihood, by the core's extraction.
_EXTRACTIONS = {"MINRES": "minimum_residual", "PA": "minimum_residual", "PCA": "components"}
_ALIASES = {"PAF": "PA", "PRINCIPAL_AXES": "PA", "PC": "PCA"}
_INFERENCE = ["se", "test", "information", "bootstrap", "likelihood"]
_DESIGN = ["sampling_weights", "frequency", "cluster", "strata"]
_SHARED = [
    *_INFERENCE,
    *_DESIGN,
    "parameterization",
    "meanstructure",
    "sample_mean",
    "na_values",
    "max_iter",
    "seed",
    "n_jobs",
    "executor",
    "progress",
]


def efa(
    data: Any = None,
    n_factors: Any = 1,
    *,
    items: options.Names | None = None,
    rotation: str = "geomin",
    rotation_args: dict[str, Any] | None = None,
    n_starts: int | None = None,
    estimator: str | None = None,
    ordered: bool | options.Names | None = None,
    missing: str | None = None,
    sample_cov: Any = None,
    sample_nobs: Any = None,
    **shared: Any,
) -> Any:
    """Fit an exploratory factor model, and rotate it.

    Parameters
    ----------
    data : DataFrame
        One row per unit, from pandas or polars.
    n_factors : int, or a list or range of them
        Several numbers give a comparison, in which ``comparison[3]`` is the fit with three factors.
    items : list of str, optional
        By default all columns that have no other role.
    rotation : str, default "geomin"
        "geomin", "oblimin", "quartimin", "varimax", "quartimax", "promax", "cf", "cf_quartimax",
        "cf_varimax", "cf_equamax", "cf_parsimax", "cf_facparsim", "target", "pst", "bifactor",
        "biquartimin", "bigeomin" or "none".
    rotation_args : dict, optional
        ``orthogonal``, ``row_weights`` ("none" or "kaiser"), ``target``, ``geomin_epsilon``,
        ``oblimin_gamma``, ``cf_gamma`` and ``promax_kappa``, as in lavaan.
    n_starts : int, optional
        Of the rotation. By default 30, and up to 300 until the best has been found three times.
    estimator : str, optional
        Those of `cfa`: by default "ML", or "WLSMV" for ordinal items. Also "minres", "pa" (principal
        axes) and "pca" (principal components), which have no standard errors or tests.
    ordered, missing, sample_cov, sample_nobs
        As in `cfa`. `sample_cov` may be a correlation matrix.
    **shared
        ``se``, ``test``, ``information``, ``bootstrap``, ``likelihood``, ``parameterization``,
        ``meanstructure``, ``sample_mean``, ``sampling_weights``, ``frequency``, ``cluster``, ``strata``,
        ``na_values``, ``max_iter``, ``seed``, ``n_jobs``, ``executor`` and ``progress``, as in `cfa`.

    Returns
    -------
    EfaFit or FactorComparison
    """
    shared = {name.replace(".", "_"): value for name, value in shared.items() if value is not None}
    if "group" in shared or isinstance(sample_cov, dict | list | tuple):
        raise ModelError(
            'efa() fits one group. For several, use cfa() with efa("block")* before each factor.'
        )
    options.refuse_unknown(
        "efa", {name: None for name in shared if name not in _SHARED}, [*_SHARED, *efa.__annotations__]
    )
    if (data is None) == (sample_cov is None):
        raise ModelError(f"efa() needs either data or sample_cov{'' if data is None else ', not both'}.")
    frame = labelled_matrix(sample_cov) if data is None else Frame(data)
    names = _items(frame, items, [shared[name] for name in _DESIGN if name in shared])
    name = _ALIASES.get(str(estimator).upper(), str(estimator).upper())
    extraction = _EXTRACTIONS.get(name, "likelihood")
    sizes = _sizes(n_factors, len(names), components=extraction == "components")
    if options.FOR_SAMPLER.get() and (rotation not in ("geomin", "none") or rotation_args or n_starts):
        raise ModelError("estimator='bayes' does not rotate: its loadings are 0 above the diagonal.")
    turn = replace(Rotation.of(rotation, rotation_args), standalone=extraction)
    if n_starts is not None:
        if turn.n_starts is not None or turn.name == "none":
            raise ModelError(
                "n_starts is the number of the rotation's starts. It cannot go with rstarts or "
                "rotation='none'."
            )
        turn = replace(turn, n_starts=options.whole("n_starts", n_starts, 1, MAX_STARTS))
    if name in _EXTRACTIONS:
        _check_descriptive(name, frame, names, ordered, shared)
        estimator, shared["se"] = None, "none"
    shared |= {"estimator": estimator, "ordered": ordered, "missing": missing, "rotation": turn}
    shared |= {"sample_cov": sample_cov, "sample_nobs": sample_nobs}

    def fit(size: int) -> Any:
        if options.FOR_SAMPLER.get():
            model = triangular(factor_names(size, frame), names)
            return sem._call("cfa", model, data, shared | {"rotation": None, "std_lv": True})
        request = Request.of("efa", _syntax(frame, names, size), shared)
        return as_exploratory(sem._fit(request, data), name if name in _EXTRACTIONS else None)

    if options.several(n_factors)[0] is n_factors:
        return announce(fit(sizes[0]))
    if options.FOR_SAMPLER.get():
        raise ModelError(
            "estimator='bayes' fits one number of factors at a time. Pass the fits to compare()."
        )
    comparison: FactorComparison = compare_sizes(fit, sizes)
    return announce(comparison)


def _items(frame: Frame, items: options.Names | None, taken: list[str]) -> list[str]:
    names = (
        [name for name in frame.names if name not in taken]
        if items is None
        else options.names("items", items)
    )
    frame.require(names)
    if both := [name for name in names if name in taken]:
        raise ModelError(f"{listing(both)} cannot be an item and also part of the design.")
    return names


def _sizes(n_factors: Any, n_items: int, components: bool) -> list[int]:
    most = n_items if components else most_factors(n_items)
    if not most:
        raise ModelError(f"a factor analysis needs at least 3 items, but there are {n_items}.")
    sizes = read_sizes(n_factors, MAX_FACTORS)
    if sizes[-1] > most:
        raise ModelError(
            f"{n_items} items can identify at most {most} factor{'s' * (most > 1)}, not {sizes[-1]:,}."
        )
    if sizes[-1] > MAX_FACTORS:
        raise ModelError(f"n_factors is {sizes[-1]}; the limit is {MAX_FACTORS}.")
    return sizes


def _check_descriptive(
    name: str, frame: Frame, items: list[str], ordered: Any, shared: dict[str, Any]
) -> None:
    for option in (*_INFERENCE, "cluster", "strata"):
        if option in shared and (option, shared[option]) != ("se", "none"):
            raise ModelError(
                f"estimator={name.lower()!r} has no standard errors or tests, so it has no use for {option}."
            )
    if ordered is None:
        is_ordinal = any(getattr(frame.column(item).dtype, "ordered", False) for item in items)
    else:
        is_ordinal = options.several(ordered) not in ([], [False])
    if is_ordinal:
        raise ModelError(
            f"estimator={name.lower()!r} needs numbers (ordered=[]). For ordinal items, estimator='ULSMV' is "
            "the minimum residual fit to their polychoric correlations."
        )


def _syntax(frame: Frame, items: list[str], size: int) -> str:
    factors = " + ".join(f'efa("efa")*{factor}' for factor in factor_names(size, frame))
    return f"{factors} =~ {' + '.join(map(written, items))}"
