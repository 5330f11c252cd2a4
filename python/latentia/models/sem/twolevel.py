"""The fit of a two-level model to continuous variables."""

from dataclasses import replace
from typing import Any

from latentia import _core, options
from latentia.errors import ModelError, listing
from latentia.models.sem.method import choose_method, is_conditional
from latentia.models.sem.reading import recipe_of
from latentia.models.sem.request import Request
from latentia.models.sem.twolevel_reading import ClusterReader
from latentia.results.sem.assemble import fields_of
from latentia.results.sem.recipe import Method
from latentia.results.sem.twolevel import TwoLevelFit
from latentia.syntax.statements import Syntax
from latentia.syntax.table import build_table
from latentia.workers import spread

#: The scaled test inverts the information of all means and covariances of a group.
MAX_SCALED_MOMENTS = 6_000

#: What each option may be at two levels, and why nothing else.
_ALLOWED = {
    "estimator": (["ML", "MLR", "MLF"], "clusters of different sizes have no common sample moments to fit"),
    "likelihood": (["normal"], "clusters of different sizes have no Wishart likelihood"),
    "missing": (["fiml", "ml", "direct", "listwise"], "pairwise covariances cannot be split by level"),
    "se": (
        ["standard", "robust", "robust_huber_white", "bootstrap", "boot", "none"],
        "the sandwich is made from the clusters' likelihood scores",
    ),
    "test": (["standard", "yuan_bentler_mplus"], "the other tests need independent rows"),
}


def fit_levels(request: Request, syntax: Syntax, data: Any) -> TwoLevelFit:
    _check_levels(syntax)
    _check_request(request, syntax)
    reader = ClusterReader(request, syntax, data)
    if ordinal := reader.ordinal_names():
        raise ModelError(
            f"{listing(ordinal)} is ordinal, and a two-level model needs continuous variables. To treat it "
            "as a number, pass ordered=[]."
        )
    fixed_x = is_conditional(request)
    reader.read(fixed_x)
    method = _choose_method(request, reader.loaded.has_gaps)
    loaded = reader.finish(listwise=method.missing == "listwise")
    conventions = request.conventions(
        len(loaded.labels), fixed_x=fixed_x, means_needed="a two-level model", means_usual=True
    )
    table = build_table(syntax, loaded.parts, conventions, max(1, len(loaded.labels)))
    sizes = [len(part.roles.observed) * (len(part.roles.observed) + 3) // 2 for part in loaded.parts]
    n_moments = max(within + between for within, between in zip(sizes[::2], sizes[1::2], strict=True))
    if method.test == "yuan_bentler_mplus" and n_moments > MAX_SCALED_MOMENTS:
        raise ModelError(
            f"the scaled test needs the information of {n_moments:,} moments; the limit is "
            f"{MAX_SCALED_MOMENTS:,}. For robust standard errors alone, add test='standard'."
        )
    recipe = recipe_of(
        request,
        syntax,
        table,
        conventions,
        method,
        loaded,
        reader.codes.settled([*reader.names, reader.request.group or ""]),
    )
    with recipe.runtime.tracked(
        request.progress if method.bootstrap else False, method.bootstrap, "draw"
    ) as runtime:
        result, on_boundary = spread(request.executor, _core.twolevel_fit)(
            recipe.model, recipe.options, loaded.sample, runtime
        )
    return TwoLevelFit(
        **fields_of(result, recipe, table, loaded.sample, loaded.rows, loaded.labels, loaded.warnings),
        cluster=reader.design.names["cluster"],
        on_boundary=on_boundary,
    )


def _check_levels(syntax: Syntax) -> None:
    """Each group has the within level and then the between level."""
    by_group: dict[str, int] = {}
    for section in syntax.sections:
        group = section.group.text if section.group else ""
        by_group[group] = position = by_group.get(group, 0) + 1
        if section.level is None:
            assert section.group is not None
            raise syntax.source.error(section.group, "opens a group without levels, but others have them.")
        name = section.level.text.lower()
        if position > 2:
            raise syntax.source.error(section.level, "opens a third level; only two are supported.")
        if name in (("2", "between"), ("1", "within"))[position - 1] or (name.isdecimal() and int(name) > 2):
            raise syntax.source.error(
                section.level, "is out of order.", "Write 'level: 1' (within), and then 'level: 2' (between)."
            )
    for section in syntax.sections:
        if section.level and by_group[section.group.text if section.group else ""] == 1:
            raise syntax.source.error(
                section.level,
                "opens the only level.",
                "Add 'level: 2', or drop the heading for a single-level model with cluster-robust errors.",
            )


def _check_request(request: Request, syntax: Syntax) -> None:
    if request.sample_cov is not None:
        raise ModelError("a two-level model needs the rows of data, not sample_cov.")
    if request.cluster is None:
        assert syntax.sections[0].level is not None
        raise syntax.source.error(
            syntax.sections[0].level,
            "opens a level, but cluster= is not given.",
            "Name the clusters' column.",
        )
    if syntax.auxiliary:
        raise ModelError(
            "aux is not possible in a two-level model. Write the variables into the model, at their levels, "
            "with free covariances."
        )
    if request.kind == "growth":
        raise ModelError(
            "growth() would free the factors' means at both levels, which is not identified. Use sem(), and "
            "write the means at level 2."
        )
    for option, column in request.design_columns().items():
        if column is not None and option != "cluster":
            raise ModelError(
                f"{option} is not possible in a two-level model, where rows and clusters would each need a "
                "design of their own. A single-level model with cluster= takes it."
            )


def _choose_method(request: Request, has_gaps: bool) -> Method:
    chosen: dict[str, Any] = {}
    for option, (allowed, reason) in _ALLOWED.items():
        if (given := getattr(request, option)) is not None:
            try:
                chosen[option] = options.choice(option, given, allowed)
            except ModelError as error:
                raise ModelError(f"in a two-level model, {error} ({reason.capitalize()}.)") from None
    if chosen.get("se") in ("robust", "robust_huber_white"):
        chosen = {"test": "yuan_bentler_mplus"} | chosen | {"se": "robust_huber_white"}
    if request.information is None and chosen.get("estimator") != "MLF":
        chosen["information"] = "observed"
    # The clusters are part of the model, not a survey design.
    return choose_method(replace(request, cluster=None, **chosen), has_gaps=has_gaps)
