"""Item response models."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack, cast

from latentia import options
from latentia.data.measures import Measure, Measures
from latentia.data.source import FitOptions, Source
from latentia.errors import DataError, ModelError, listing, quoted, suggestion
from latentia.models.common import most_factors, read_sizes, refuse_others
from latentia.models.latent.exploratory import compare_sizes, fit_rotated
from latentia.models.latent.fitting import fit_layout
from latentia.models.latent.reading import find_measures, read_rows
from latentia.models.rasch import fit_conditional, refuse_for_conditional
from latentia.options import FOR_SAMPLER
from latentia.results.fit import announce
from latentia.results.latent.irt import IrtFit
from latentia.specs.latent.chart import MOST_GUESSING
from latentia.specs.latent.instrument import BINARY, FAMILIES, UNIT_SLOPE, Instrument
from latentia.specs.latent.layout import Layout
from latentia.syntax.factors import factor_names, triangular
from latentia.syntax.rotation import Rotation
from latentia.syntax.statements import parse

MAX_ITEMS = 2000
#: The core's limit on the dimensions of an integral.
MAX_FACTORS = 15

_ALIASES = {"grm": "graded", "nrm": "nominal", "partial_credit": "pcm"}


def irt(
    data: Any,
    itemtype: str | Sequence[str] | Mapping[str, str] | None = None,
    *,
    items: options.Names | None = None,
    model: str | None = None,
    n_factors: int | Sequence[int] | None = None,
    rotation: str | None = None,
    rotation_args: dict[str, Any] | None = None,
    group: str | None = None,
    group_label: Any = None,
    anchors: options.Names | None = None,
    link: str | Mapping[str, str] | None = None,
    guessing: float | Mapping[str, float] | None = None,
    guessing_prior: Sequence[float] | None = None,
    **common: Unpack[FitOptions],
) -> Any:
    """Fit an item response model by marginal maximum likelihood.

    Parameters
    ----------
    data : DataFrame
        One row per person. Missing answers are assumed missing at random.
    itemtype : {"Rasch", "1PL", "2PL", "3PL", "graded", "pcm", "gpcm", "nominal"}, optional
        One for all items, a list with one for each, or a dict by item. By default, and for an item
        that the dict leaves out, "2PL" with two categories and "graded" with more. "Rasch" and
        "pcm" fix the slopes at 1 and free the variance; "1PL" holds the slopes equal.
    items : list of str, optional
        By default the indicators of `model`, or else every column that has no other role.
    model : str, optional
        The factors in lavaan syntax, with any fixed values, labels, constraints and covariates.
        Their variances are 1, and they are correlated.
    n_factors : int or list of int, default 1
        With more than one, the model is exploratory. A list or range fits each, and returns a comparison.
    rotation : str, default "geomin"
    rotation_args : dict, optional
        For exploratory factors, as in `efa`. Promax is not available.
    group : str, optional
        The column that splits the rows into groups. The first group sets the scale, and the others
        have free means and variances.
    group_label : list, optional
        The groups to use, in order. By default all, in a categorical's order or else sorted.
    anchors : list of str, optional
        The items whose parameters are equal in all groups; by default all. With an empty list every
        group has a scale of its own.
    link : {"logit", "probit"} or dict, default "logit"
        The probit is for "Rasch" items with two categories, "1PL", "2PL", "3PL" and "graded".
    guessing : float or dict, optional
        Fix the guessing parameters of the "3PL" items, or of the named ones.
    guessing_prior : pair of float, optional
        The shapes of a beta prior on each free guessing parameter, such as ``(5, 17)``.
    estimator : {"MML", "CML"}, default "MML"
        Marginal maximum likelihood or, for "Rasch" and "pcm" items on one factor, conditional maximum
        likelihood, which assumes nothing of the persons' distribution.
    **common
        ``sampling_weights``, ``frequency``, ``cluster``, ``strata``, ``se``, ``information``,
        ``bootstrap``, ``n_starts``, ``max_iter``, ``seed``, ``na_values``, ``n_jobs``, ``executor``
        and ``progress``, as in `lca`. There is one start by default.

    Returns
    -------
    IrtFit
        Or a `Comparison` of them, or a `RaschFit` by conditional maximum likelihood.
    """
    estimator = common.pop("estimator", "MML")
    refuse_others(irt, common)
    is_conditional = options.choice("estimator", estimator, ["MML", "CML"], {"ml": "MML"}) == "CML"
    if is_conditional:
        refuse_for_conditional({"model": model, "n_factors": n_factors, "group": group})
    source = Source.of(data, common)
    names = _item_names(source, items, model, group)
    itemtypes, links = _by_item("itemtype", itemtype, names), _by_item("link", link, names)
    itemtypes = {
        name: options.choice("itemtype", kind, list(FAMILIES), _ALIASES) for name, kind in itemtypes.items()
    }
    if model is not None and n_factors is not None:
        raise ModelError("give either model or n_factors, not both.")
    sizes = _sizes(n_factors, len(names))
    if FOR_SAMPLER.get() and max(sizes) > 1:
        if sizes[1:] or rotation not in (None, "none") or rotation_args is not None:
            raise ModelError(
                "estimator='bayes' fits one number of factors at a time, and does not rotate them."
            )
        model, sizes, rotation = triangular(factor_names(sizes[0], names), names), [1], None
    instrument = Instrument(
        {name: itemtypes.get(name, "graded") for name in names}, model, factor_names(1, names)
    )
    if max(sizes) > 1:
        _check_exploratory(instrument, group, common, rotation)
    elif rotation is not None or rotation_args is not None:
        raise ModelError("rotation needs exploratory factors: n_factors of 2 or more.")
    turn = Rotation.of(rotation, rotation_args)

    def outcome(name: str) -> Measure:
        if name not in instrument.itemtypes:
            raise ModelError(f"{quoted(name)} is an outcome but no item. For that, use sem() with family=.")
        return Measure(
            name,
            FAMILIES[instrument.itemtypes[name]],
            options.choice("link", links.get(name, "logit"), ["logit", "probit"]),
        )

    nominal = [name for name, kind in itemtypes.items() if kind == "nominal"]
    by_name = (
        {name: outcome(name) for name in names}
        if model is None
        else find_measures(instrument.syntax(), source, outcome, nominal)
    )
    measures, arrays, is_ambiguous = read_rows(by_name, source, group, group_label)
    _settle_types(instrument, measures, itemtypes)
    instrument.anchors = _anchors(anchors, names, group)
    instrument.guessing, instrument.prior = _guessing(guessing, guessing_prior, instrument)
    if is_conditional:
        return announce(fit_conditional(instrument, measures, arrays, source, common))

    def fit(own: Instrument, layout: Layout, shared: FitOptions) -> IrtFit:
        return fit_layout(
            IrtFit, layout, arrays, source, shared, by_sum=True, prior=own.prior, instrument=own
        )

    def fit_size(size: int) -> IrtFit:
        if size == 1:
            return fit(instrument, instrument.layout(measures, is_ambiguous), common)
        return fit_rotated(
            replace(instrument, factors=factor_names(size, names)), measures, arrays, turn, common, fit
        )

    is_single = n_factors is None or isinstance(n_factors, numbers.Real)
    return announce(fit_size(sizes[0])) if is_single else announce(compare_sizes(fit_size, sizes))


def refit(fit: IrtFit, common: FitOptions | None = None, **changes: Any) -> IrtFit:
    """Fit the same rows again from the estimates of `fit`, without raising warnings.

    `changes` are fields of `Instrument`, such as `anchors` and `partial`. `common` has the options of
    this fit, such as ``{"se": "none"}``; the survey design stays as it was.
    """
    if fit.instrument.rotation:
        raise ModelError("an exploratory model cannot be restricted. Write its factors out with model=.")
    instrument = replace(fit.instrument, **changes)
    layout = instrument.layout(fit.layout.measures)
    known = {row.name: value for row, value in zip(fit.parameters, fit.est.tolist(), strict=True)}
    for row in layout.table.parameters:
        if row.free is not None:
            row.start = known.get(row.name)
    source = Source(cast(Any, None), fit.rows, fit.layout.measures.missing_codes, cast(Any, None), [])
    own: FitOptions = {"n_jobs": fit.runtime.n_jobs or None, "progress": False}
    return fit_layout(
        IrtFit,
        layout,
        fit.arrays,
        source,
        own | (common or {}),
        design=fit.design,
        by_sum=True,
        prior=instrument.prior,
        instrument=instrument,
    )


def _item_names(
    source: Source, items: options.Names | None, model: str | None, group: str | None
) -> list[str]:
    if model is None:
        names = source.frame.items(items, [*source.taken, *([group] if isinstance(group, str) else [])])
    else:
        terms = [term for section in parse(model).sections for term in section.terms if term.op == "=~"]
        latent, frame = {term.lhs for term in terms}, source.frame
        written = [term.rhs for term in terms if term.rhs not in latent]
        names = list(
            dict.fromkeys(
                name if name in frame or name.rpartition(".")[0] not in frame else name.rpartition(".")[0]
                for name in written
            )
        )
        if items is not None and (odd := set(options.names("items", items)) ^ set(names)):
            raise ModelError(
                f"items and model disagree about {listing(sorted(odd))}. With model, leave out items."
            )
        names = names if items is None else options.names("items", items)
    if not 2 <= len(names) <= MAX_ITEMS:
        raise ModelError(
            f"an item response model needs from 2 to {MAX_ITEMS:,} items, but there are {len(names):,}."
        )
    return names


def _sizes(n_factors: Any, n_items: int) -> list[int]:
    sizes = read_sizes(1 if n_factors is None else n_factors, MAX_FACTORS)
    if sizes[-1] > MAX_FACTORS:
        raise ModelError(
            f"{sizes[-1]:,} factors are too many to integrate; the limit is {MAX_FACTORS}. Use efa() with "
            "ordered=True, which fits by WLSMV."
        )
    if sizes[-1] > 1 and sizes[-1] > (most := max(1, most_factors(n_items))):
        raise ModelError(
            f"{n_items} items can identify at most {most} factor{'s' * (most > 1)}, not {sizes[-1]}."
        )
    return sizes


def _check_exploratory(instrument: Instrument, group: object, common: FitOptions, rotation: object) -> None:
    if tied := sorted(set(instrument.itemtypes.values()) & {*UNIT_SLOPE, "1PL"}):
        raise ModelError(f"exploratory factors need free slopes, which {listing(tied)} items do not have.")
    if group is not None:
        raise ModelError("exploratory factors do not support group. Write the factors out with model=.")
    if str(common.get("se")).lower() == "bootstrap":
        raise ModelError(
            "exploratory factors cannot be resampled. Use se='robust', or write them out with model=."
        )
    if str(rotation).lower() == "promax":
        raise ModelError("promax has no analytic standard errors. Use rotation='oblimin'.")


def _by_item(option: str, value: object, names: list[str]) -> dict[str, Any]:
    """From one value for all, a list with one for each item, or a dict for some."""
    if isinstance(value, Mapping):
        if strays := [name for name in value if str(name) not in names]:
            raise ModelError(
                f"{option} names {listing(strays)}, which is not among the "
                f"items.{suggestion(str(strays[0]), names)}"
            )
        return {str(name): own for name, own in value.items()}
    values = options.several(value)
    if len(values) not in (0, 1, len(names)):
        raise ModelError(f"{option} has {len(values)} values for {len(names)} items.")
    return dict(zip(names, values * len(names) if len(values) == 1 else values, strict=False))


def _settle_types(instrument: Instrument, measures: Measures, given: dict[str, str]) -> None:
    """Match each item's type to its number of categories."""
    for name, itemtype in instrument.itemtypes.items():
        measure = measures.by_name[name]
        if len(measure.levels) == 2:
            instrument.itemtypes[name] = given.get(name, "2PL")
            measure.family = "ordinal" if measure.family == "adjacent" else measure.family
        elif itemtype in BINARY:
            raise DataError(
                f"a {itemtype} item has two values, but {quoted(name)} has {len(measure.levels)} "
                f"({listing(measure.levels, 5)}). Use the itemtype 'graded', 'gpcm' or 'nominal' for it."
            )
        if measure.link != "logit" and measure.family in ("adjacent", "nominal"):
            raise ModelError(
                f"the {itemtype} item {quoted(name)} has no probit form. Use the itemtype 'graded', or the "
                "logit."
            )


def _anchors(anchors: options.Names | None, names: list[str], group: str | None) -> list[str]:
    if anchors is not None and group is None:
        raise ModelError("anchors needs group, the name of the column that holds the groups.")
    return (
        names
        if anchors is None
        else list(_by_item("anchors", dict.fromkeys(options.names("anchors", anchors)), names))
    )


def _guessing(
    fixed: object, prior: object, instrument: Instrument
) -> tuple[dict[str, float], tuple[float, float] | None]:
    names = [name for name, itemtype in instrument.itemtypes.items() if itemtype == "3PL"]
    if not names and (fixed is not None or prior is not None):
        raise ModelError("guessing and guessing_prior are for items of the type '3PL'.")
    values, shapes = _by_item("guessing", fixed, names), options.several(prior)
    for name, value in values.items():
        if not (isinstance(value, numbers.Real) and 0 <= float(value) <= MOST_GUESSING):
            raise ModelError(
                f"guessing must be from 0 to {MOST_GUESSING}, but for {quoted(name)} it is {quoted(value)}."
            )
    if prior is not None and not (
        len(shapes) == 2
        and all(isinstance(shape, numbers.Real) and 1 <= float(shape) < 1e9 for shape in shapes)
    ):
        raise ModelError(
            "guessing_prior must be the two shapes of a beta distribution, each at least 1, not "
            f"{quoted(prior)}."
        )
    if prior is not None and len(values) == len(names):
        raise ModelError("guessing fixes every guessing parameter, so guessing_prior has none to act on.")
    return {name: float(value) for name, value in values.items()}, (
        float(shapes[0]),
        float(shapes[1]),
    ) if shapes else None
