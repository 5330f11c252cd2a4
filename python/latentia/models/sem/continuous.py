"""The fit of a single-level model to continuous variables."""

from dataclasses import replace

from latentia import _core
from latentia.data.missing import MissingCodes
from latentia.errors import ModelError
from latentia.models.sem.method import choose_method, is_conditional
from latentia.models.sem.reading import Loaded, RowReader, load_moments, recipe_of
from latentia.models.sem.request import Request
from latentia.results.sem.assemble import fields_of
from latentia.results.sem.fit import SemFit
from latentia.results.sem.recipe import Method, Recipe
from latentia.syntax.automatic import Conventions
from latentia.syntax.statements import Syntax
from latentia.syntax.table import Table, build_table
from latentia.workers import spread

#: Least squares stores the Jacobian of the moments, and robust tests their covariance matrix.
MAX_JACOBIAN = 300_000_000
MAX_WEIGHTED_MOMENTS = 15_000


def fit_moments(request: Request, syntax: Syntax) -> SemFit:
    return _fit(
        request,
        syntax,
        choose_method(request, has_gaps=False),
        load_moments(request, syntax),
        MissingCodes(request.na_values),
    )


def fit_rows(reader: RowReader) -> SemFit:
    reader.read(is_conditional(reader.request))
    method = choose_method(reader.request, has_gaps=reader.loaded.has_gaps)
    loaded = reader.finish(listwise=method.missing == "listwise")
    return _fit(
        reader.request,
        reader.syntax,
        method,
        loaded,
        reader.codes.settled([*reader.names, reader.request.group or ""]),
    )


def prepare(
    request: Request, syntax: Syntax, method: Method, loaded: Loaded, codes: MissingCodes
) -> tuple[Table, Recipe]:
    conventions = _conventions(request, syntax, method, loaded)
    table = build_table(syntax, loaded.parts, conventions, max(1, len(loaded.labels)))
    _check_size(table, method, loaded)
    if (
        table.exploratory
        and table.exploratory["extraction"] == "likelihood"
        and not method.is_plain_ml(loaded.has_gaps)
    ):
        table.exploratory["extraction"] = None
    return table, recipe_of(request, syntax, table, conventions, method, loaded, codes)


def _fit(request: Request, syntax: Syntax, method: Method, loaded: Loaded, codes: MissingCodes) -> SemFit:
    table, recipe = prepare(request, syntax, method, loaded, codes)
    n_draws = method.bootstrap * ((method.se == "bootstrap") + (method.test == "bollen_stine"))
    runtime = recipe.runtime._replace(is_brief=not n_draws and _is_brief(table, method, loaded))
    with runtime.tracked(request.progress if n_draws else False, n_draws, "draw") as runtime:
        result = spread(request.executor, _core.sem_fit)(recipe.model, recipe.options, loaded.sample, runtime)
    return SemFit(
        **fields_of(result, recipe, table, loaded.sample, loaded.rows, loaded.labels, loaded.warnings)
    )


def _conventions(request: Request, syntax: Syntax, method: Method, loaded: Loaded) -> Conventions:
    needed = (
        "full-information ML (missing='listwise' would drop incomplete rows)"
        if method.missing == "fiml"
        else ""
    )
    if any(term.op == "~1" for section in syntax.sections for term in section.terms):
        needed = "intercepts in the model"
    has_means = request.sample_cov is None or request.sample_mean is not None
    usual = has_means and (
        len(loaded.labels) > 1 or request.sample_mean is not None or request.cluster is not None
    )
    conventions = request.conventions(
        len(loaded.labels), fixed_x=is_conditional(request), means_needed=needed, means_usual=usual
    )
    if conventions.meanstructure and not has_means:
        raise ModelError("the model has means or intercepts, so sample_cov needs sample_mean beside it.")
    # The covariances of a composite's indicators are fixed only where the sample's are their estimates.
    plain = method.test == "standard" and method.se in ("standard", "bootstrap", "none")
    normal = method.estimator in ("ml", "wishart") and method.information != "first_order"
    return replace(conventions, fixed_composites=plain and normal and not (loaded.has_gaps or loaded.labels))


def _check_size(table: Table, method: Method, loaded: Loaded) -> None:
    n_moments = [len(part.roles.observed) * (len(part.roles.observed) + 3) // 2 for part in loaded.parts]
    from_moments = method.se == "robust_sem" or method.test in ("satorra_bentler", "scaled_shifted")
    if (from_moments or method.estimator in ("uls", "wls")) and sum(n_moments) * table.n_free > MAX_JACOBIAN:
        raise ModelError(
            f"{method.name} needs moments × parameters = {sum(n_moments) * table.n_free:,} numbers; the "
            f"limit is {MAX_JACOBIAN:,}. Use ML or MLR."
        )
    saturated = method.test == "yuan_bentler_mplus" and (
        loaded.has_gaps or loaded.sample.design.cluster is not None or loaded.sample.design.strata is not None
    )
    if (from_moments or saturated or method.estimator == "wls") and max(n_moments) > MAX_WEIGHTED_MOMENTS:
        raise ModelError(
            f"with these data, {method.name} needs the covariances of {max(n_moments):,} sample moments; the "
            f"limit is {MAX_WEIGHTED_MOMENTS:,}."
        )


def _is_brief(table: Table, method: Method, loaded: Loaded) -> bool:
    """Whether even a fit that uses up all its starts and iterations ends within a second."""
    small = (
        len(table.parameters) <= 40
        and len(table.blocks[0].roles.variables) <= 16
        and loaded.rows.n_used <= 5000
    )
    constrained = table.formulas.equal or table.formulas.above
    return small and not (constrained or loaded.has_gaps or method.n_starts) and method.max_iter <= 1000
