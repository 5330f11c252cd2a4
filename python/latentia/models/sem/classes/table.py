"""The parameter table of a mixture: that of several groups, with the equalities of classes."""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations_with_replacement

from latentia import options
from latentia.errors import ModelError, listing, quoted, suggestion
from latentia.models.sem.request import Request
from latentia.parameters import Parameter
from latentia.specs.sem_layout import lay_out
from latentia.syntax.automatic import Conventions
from latentia.syntax.statements import Syntax
from latentia.syntax.table import GROUP_EQUAL, Table, build_table, keyword_of

#: Each step of the search solves for all parameters at once.
MAX_FREE = 1000

_KEYWORDS = [word for word in GROUP_EQUAL if word != "composite_weights"]

#: From the conventions, and the names that are `tied` and `untied` as in `build_table`.
Builder = Callable[[Conventions, frozenset[str], frozenset[str]], Table]


def check_syntax(syntax: Syntax) -> None:
    """Refuse what a mixture cannot have."""
    for section in syntax.sections:
        if section.level:
            raise ModelError("n_classes cannot go with a two-level model. Use cluster= without level blocks.")
        if section.group:
            advice = "Give a parameter one value or label for each class, as in c(a, b)*x."
            raise syntax.source.error(section.group, "opens a block, which n_classes does not allow.", advice)
        for term in section.terms:
            if term.op == "<~" or any(modifier.kind == "efa" for modifier in term.modifiers):
                what = "a composite" if term.op == "<~" else "an exploratory factor"
                raise syntax.source.error(term.left, f"has {what}, which n_classes does not allow.")


def class_table(
    request: Request, syntax: Syntax, conventions: Conventions, n_classes: int, build: Builder | None = None
) -> Table:
    """A block for each class. `conventions` are those of one group. `build` is for families."""
    for modifier in (modifier for term in syntax.sections[0].terms for modifier in term.modifiers):
        if len(modifier.values) not in (1, n_classes):
            problem = f"gives {len(modifier.values)} values, but n_classes is {n_classes}."
            raise syntax.source.error(modifier.token, problem)
    parts = lay_out(syntax, list(range(n_classes)))
    roles = parts[0].roles
    varying, varying_names = _chosen("class_varying", request.class_varying)
    equal, equal_names = _chosen("class_equal", request.class_equal)
    if both := sorted(varying & equal | varying_names & equal_names):
        raise ModelError(f"{listing(both)} cannot be in both class_varying and class_equal.")
    usual = {"means"} if roles.latent else {"intercepts", "thresholds"}
    tied = set(equal_names)
    if not conventions.fixed_x:
        tied |= _covariate_moments(roles.covariates, {*_KEYWORDS} - varying - usual | equal) - varying_names
    shared = frozenset({*_KEYWORDS} - usual - varying | equal)
    conventions, names = replace(conventions, group_equal=shared), (frozenset(tied), frozenset(varying_names))
    table = (
        build(conventions, *names) if build else build_table(syntax, parts, conventions, n_classes, *names)
    )
    if table.n_free > MAX_FREE:
        raise ModelError(f"the classes have {table.n_free:,} parameters; the limit is {MAX_FREE:,}.")
    for block in table.blocks:
        for position in block.rows:
            row = table.parameters[position]
            row.group, row.latent_class = None, block.group + 1
    _check_wishes(
        table,
        varying if "all" not in options.several(request.class_varying) else set(),
        varying_names,
        equal_names,
    )
    return table


def across_classes(table: Table) -> list[tuple[Parameter, ...]]:
    """For each row of a class, that row in every class."""
    return list(
        zip(*(table.parameters[block.rows.start : block.rows.stop] for block in table.blocks), strict=True)
    )


def differs(rows: tuple[Parameter, ...]) -> bool:
    return len({(row.free, row.value) for row in rows}) > 1


def _chosen(option: str, given: object) -> tuple[set[str], set[str]]:
    """The keywords, and the names of single parameters."""
    entries = [entry for entry in options.names(option, given) if entry]
    words = {
        options.choice(option, entry, [*_KEYWORDS, "all"]) for entry in entries if not {"~", "|"} & {*entry}
    }
    names = {"".join(entry.split()) for entry in entries if {"~", "|"} & {*entry}}
    return set(_KEYWORDS) if "all" in words else words, names


def _covariate_moments(covariates: list[str], shared: set[str]) -> set[str]:
    """Groups never share these, but classes do."""
    rows = [Parameter(name, "~1") for name in covariates]
    rows += [Parameter(one, "~~", other) for one, other in combinations_with_replacement(covariates, 2)]
    return {row.name.replace(" ", "") for row in rows if keyword_of(row, set()) in shared}


def _check_wishes(table: Table, keywords: set[str], varying: set[str], equal: set[str]) -> None:
    """What the user asked to vary must vary, and something must."""
    latent, rows = set(table.blocks[0].roles.latent), across_classes(table)
    known = {name.replace(" ", ""): own for own in rows for name in own[0].spellings(suffix="")}
    for option, names in [("class_varying", varying), ("class_equal", equal)]:
        if unknown := sorted(names - known.keys()):
            hint = suggestion(unknown[0], known)
            raise ModelError(f"{option} names {listing(unknown)}, which the model does not have.{hint}")
    if len(table.blocks) == 1:
        return
    wishes = {name: [known[name]] for name in varying}
    wishes |= {word: [own for own in rows if keyword_of(own[0], latent) == word] for word in keywords}
    for wish, covered in sorted(wishes.items()):
        if covered and not any(map(differs, covered)):
            raise ModelError(
                f"class_varying names {quoted(wish)}, but the model fixes or labels "
                f"{listing([own[0].spellings('')[0] for own in covered], 3)} alike in all classes. Free one "
                "with NA*, or give it a label for each class, as in c(a, b)*."
            )
    if not any(map(differs, rows)):
        raise ModelError("nothing differs between the classes. Shorten class_equal, or add class_varying.")
