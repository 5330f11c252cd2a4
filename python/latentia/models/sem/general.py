"""The general model: outcomes of any family, and products of factors, by marginal maximum likelihood."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, cast

from latentia import options
from latentia.data.answers import ordinal_items
from latentia.data.measures import Measure, Measures
from latentia.data.source import FitOptions, Source
from latentia.errors import ModelError, listing, quoted, suggestion
from latentia.families import LINKS, NORMAL
from latentia.models.latent.fitting import fit_layout
from latentia.models.latent.reading import find_measures, read_rows
from latentia.models.sem.request import Request
from latentia.results.latent.fit import LatentFit
from latentia.specs.latent.layout import Layout
from latentia.specs.regression.request import read_family, read_limits, read_link
from latentia.syntax.automatic import Conventions
from latentia.syntax.statements import Syntax

#: The options of `Request` that are read here. Those of `FitOptions` are passed on, and the rest refused.
_OWN = (
    *("estimator", "missing", "family", "link", "censored", "ordered", "parameterization", "fixed_x"),
    *("group", "group_label", "group_equal", "group_partial", "std_lv", "orthogonal", "meanstructure"),
)
_ESTIMATORS: dict[str, dict[str, str]] = {
    "MML": {},
    "ML": {},
    "MLR": {"se": "robust"},
    "MLF": {"information": "first_order"},
}


def fit_general(request: Request, syntax: Syntax, data: Any) -> LatentFit:
    common = read_options(request)
    source = Source.of(data, common)
    layout, arrays = read_layout(request, syntax, source)
    return fit_layout(LatentFit, layout, arrays, source, common)


def read_options(request: Request) -> FitOptions:
    """The options that every likelihood shares. Those without a meaning here are refused."""
    given = {
        option.name: getattr(request, option.name)
        for option in fields(request)
        if option.kw_only and getattr(request, option.name) is not option.default
    }
    for name in given:
        if name not in _OWN and name not in FitOptions.__annotations__:
            need = "needs the rows of data, and " * name.startswith("sample_")
            raise ModelError(
                f"marginal ML, which fits families and latent interactions, {need}does not support {name}."
            )
    if request.parameterization is not None and str(request.parameterization).lower() != "theta":
        raise ModelError(
            "under marginal ML the link fixes each residual variance, so parameterization is 'theta'."
        )
    try:
        estimator = options.choice("estimator", request.estimator or "MML", list(_ESTIMATORS))
    except ModelError as error:
        raise ModelError(f"with families or latent interactions, {error}") from None
    return cast(
        FitOptions,
        _ESTIMATORS[estimator] | {name: value for name, value in given.items() if name not in _OWN},
    )


def read_layout(request: Request, syntax: Syntax, source: Source) -> tuple[Layout, dict[str, Any]]:
    """The table with its measures, and the core's arrays."""
    measures, arrays, conventions, is_ambiguous = read_measures(request, syntax, source)
    if "intercepts" in conventions.group_equal:
        # An ordinal outcome has thresholds in place of an intercept.
        conventions = replace(conventions, group_equal=conventions.group_equal | {"thresholds"})
    return Layout.of(syntax, measures, conventions, is_ambiguous), arrays


def read_measures(
    request: Request, syntax: Syntax, source: Source
) -> tuple[Measures, dict[str, Any], Conventions, bool]:
    """All that `read_layout` needs of the rows. The last is whether the order of the groups is open."""
    fixed_x, families = request.is_conditional(True), _Families(request, syntax, source)
    by_name = find_measures(syntax, source, families.measure, families.nominal(), fixed_x)
    families.check_used(by_name)
    missing = options.choice(
        "missing", request.missing or "fiml", ["fiml", "listwise"], {"ml": "fiml", "direct": "fiml"}
    )
    measures, arrays, is_ambiguous = read_rows(
        by_name, source, request.group, request.group_label, missing == "listwise"
    )
    conventions = request.conventions(
        max(len(measures.group_labels), 1),
        fixed_x=fixed_x,
        means_needed="marginal ML",
        means_usual=True,
        categories={measure.name: measure.levels for measure in measures.coded if measure.thresholds},
    )
    return measures, arrays, conventions, is_ambiguous


class _Families:
    """The options `family`, `link` and `censored`: each has one value for all that it suits, or a dict."""

    def __init__(self, request: Request, syntax: Syntax, source: Source) -> None:
        self.request, self.frame = request, source.frame
        self.terms = [term for section in syntax.sections for term in section.terms]
        self.cut = {term.lhs for term in self.terms if term.op == "|"}
        censored = request.censored
        is_by_side = isinstance(censored, Mapping) and set(censored) <= {"left", "right", "lower", "upper"}
        is_by_side = is_by_side and not any(side in self.frame for side in censored)
        self.options = {"family": request.family, "link": request.link, "censored": censored}
        self.by_name = {
            option: value
            for option, value in self.options.items()
            if isinstance(value, Mapping) and not (option == "censored" and is_by_side)
        }
        self.used: set[str] = set()

    def nominal(self) -> list[str]:
        if "family" in self.by_name:
            return [
                name for name, family in self.by_name["family"].items() if read_family(family) == "nominal"
            ]
        is_all = self.request.family is not None and read_family(self.request.family) == "nominal"
        return sorted(self.frame.names, key=len, reverse=True) if is_all else []

    def measure(self, name: str) -> Measure:
        ordered, family = self.request.ordered, self._of("family", name)
        listed = None if ordered is None or isinstance(ordered, bool) else options.names("ordered", ordered)
        is_ordered = (
            name in listed if listed is not None else bool(ordinal_items(self.frame, [name], ordered))
        )
        if (
            family is not None
            and listed
            and is_ordered
            and read_family(family) not in ("ordinal", "binomial")
        ):
            raise ModelError(f"ordered names {quoted(name)}, but its family is {quoted(family)}.")
        # As in lavaan, an ordered variable without a family has a probit link.
        usual = (
            "probit" if family is None and (is_ordered or (ordered is None and name in self.cut)) else None
        )
        family = read_family(family or ("ordinal" if usual else "gaussian"))
        family = "ordinal" if family == "binomial" and name in self.cut else family
        link, limits = self._of("link", name), self._of("censored", name)
        if "link" not in self.by_name and (
            str(link).lower() not in LINKS[family] or self._is_bystander(name)
        ):
            link = None
        if "censored" not in self.by_name and family not in NORMAL:
            limits = None
        self.used |= {
            option
            for option, value in (("family", True), ("link", link), ("censored", limits))
            if value is not None
        }
        return Measure(name, family, read_link(link or usual, family), read_limits(limits, family))

    def check_used(self, measures: dict[str, Measure]) -> None:
        dependent = {
            term.rhs if term.op == "=~" else term.lhs for term in self.terms if term.op in ("=~", "~", "|")
        }
        outcomes = [name for name, measure in measures.items() if name in dependent or measure.is_item]
        ordered = self.request.ordered
        named = self.by_name | {
            "ordered": dict.fromkeys([] if isinstance(ordered, bool) else options.names("ordered", ordered))
        }
        for option, values in named.items():
            for name in values:
                if name not in outcomes and (
                    option != "ordered" or name in measures or name not in self.frame
                ):
                    reason = (
                        "is not predicted by anything" if name in measures else "is not an observed variable"
                    )
                    raise ModelError(
                        f"{option} names {quoted(name)}, which {reason} in the "
                        f"model.{suggestion(str(name), set(outcomes) - {name})}"
                    )
        for option, value in self.options.items():
            if value is not None and option not in self.by_name and option not in self.used:
                families = listing(dict.fromkeys(measures[name].family for name in outcomes))
                raise ModelError(
                    f"{option}={quoted(value)} suits none of the outcomes, whose families are {families}."
                )

    def _of(self, option: str, name: str) -> Any:
        return self.by_name[option].get(name) if option in self.by_name else self.options[option]

    def _is_bystander(self, name: str) -> bool:
        """Beside outcomes with families, a link for all leaves alone those that are normal by default."""
        return (
            "family" in self.by_name
            and name not in self.by_name["family"]
            and str(self.request.link).lower() in LINKS["gaussian"]
        )
