"""What a model may say about composites and their indicators."""

from latentia.errors import ModelError, quoted
from latentia.syntax.roles import Roles
from latentia.syntax.statements import Term
from latentia.syntax.tokens import Source

#: Their covariances are parameters, so the cost of a fit grows with the fourth power of their number.
MAX_INDICATORS = 100
#: Estimated covariances × (composites + 2) bounds the side of a matrix that a fit stores.
MAX_DIRECTIONS = 10_000


def check_composites(source: Source, terms: list[Term], roles: Roles, fixed: bool) -> None:
    """`fixed` says that the indicators' covariances are not estimated."""
    owners = {name: composite for composite, names in roles.composites.items() for name in names}
    for term in sorted(terms, key=lambda term: term.op != "<~"):
        if problem := _problem(term, owners, roles):
            raise source.error(term.right, problem)
    count = sum(len(names) * (len(names) + 1) // 2 for names in roles.composites.values())
    if not fixed and count > (limit := MAX_DIRECTIONS // (len(roles.composites) + 2)):
        raise ModelError(
            f"this fit would estimate {count:,} (co)variances of the composites' indicators; the limit "
            f"is {limit:,}. Plain ML on one complete group needs none, and allows se='bootstrap'."
        )


def _problem(term: Term, owners: dict[str, str], roles: Roles) -> str:
    lhs, rhs = quoted(term.lhs), quoted(term.rhs)
    if term.op == "<~":
        if term.rhs in roles.latent:
            return f"makes the latent variable {rhs} part of a composite, whose indicators must be observed."
        if owners[term.rhs] != term.lhs:
            return f"makes {rhs} part of two composites, {lhs} and {quoted(owners[term.rhs])}."
        if len(roles.composites[term.lhs]) > MAX_INDICATORS:
            return f"gives {lhs} more than {MAX_INDICATORS} indicators, which is the limit."
    elif term.lhs in roles.composites and term.op == "=~":
        return f"makes {lhs} both a composite and a factor. For a factor with causes, write '~' for '<~'."
    elif term.lhs in roles.composites and term.rhs in ("", term.lhs):
        return f"sets the variance or intercept of the composite {lhs}, which follows from its weights."
    elif term.op != "~1" and (name := next((name for name in (term.lhs, term.rhs) if name in owners), None)):
        return (
            f"uses {quoted(name)} outside its composite {quoted(owners[name])}. Such indicators covary "
            "freely, and relate to other variables only through the composite."
        )
    return ""
