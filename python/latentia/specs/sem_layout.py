"""Which block of the syntax each group gets, and whether the data have its variables."""

from typing import Any, NamedTuple

from latentia.data.frame import MAX_VARIABLES, Frame
from latentia.errors import ModelError, listing, quoted, suggestion
from latentia.syntax.roles import Roles, roles_of
from latentia.syntax.statements import Section, Syntax

#: The (co)variances of all variables, over all groups.
MAX_CELLS = 20_000_000


class Part(NamedTuple):
    section: Section
    roles: Roles
    group: int
    level: int | None


def lay_out(syntax: Syntax, labels: list[Any], order_is_ambiguous: bool = False) -> list[Part]:
    """One part for each group and level, in that order. `labels` is empty without groups."""
    by_heading: dict[str, list[tuple[Section, Roles]]] = {}
    for section in syntax.sections:
        roles = roles_of(section.terms, syntax.auxiliary)
        if len(set(roles.variables)) < len(roles.variables):
            both = [name for name in syntax.auxiliary if roles.variables.count(name) > 1]
            raise ModelError(f"aux names {listing(both)}, which is in the model already.")
        if len(roles.observed) > MAX_VARIABLES or len(roles.latent) > MAX_VARIABLES:
            raise ModelError(
                f"the model has {len(roles.observed):,} observed and {len(roles.latent):,} latent variables; "
                f"the limit is {MAX_VARIABLES:,} of each."
            )
        if not roles.observed:
            raise ModelError("the model has no observed variables.")
        siblings = by_heading.setdefault(section.group.text if section.group else "", [])
        if siblings and section.group and not section.level:
            raise syntax.source.error(
                section.group, f"opens group {quoted(section.group.text)} a second time."
            )
        siblings.append((section, roles))
    headings = _match_headings(syntax, list(by_heading), labels, order_is_ambiguous)
    parts = [
        Part(section, roles, group, level if section.level else None)
        for group, heading in enumerate(headings)
        for level, (section, roles) in enumerate(by_heading[heading], 1)
    ]
    if (size := sum(len(part.roles.variables) ** 2 for part in parts)) > MAX_CELLS:
        raise ModelError(f"groups × variables² is {size:,} in this model; the limit is {MAX_CELLS:,}.")
    return parts


def _match_headings(
    syntax: Syntax, headings: list[str], labels: list[Any], order_is_ambiguous: bool
) -> list[str]:
    """The heading of each group: by label if the headings are the labels, else by number or position."""
    texts, first = [str(label) for label in labels], syntax.sections[0].group
    advice = f"lavaan takes groups as they appear; latentia sorts them. Choose, as in group_label={labels}."
    if first is None:
        for term in (
            (term for section in syntax.sections for term in section.terms) if order_is_ambiguous else ()
        ):
            for modifier in term.modifiers:
                if len(modifier.values) == len(labels) and len(set(modifier.values)) > 1:
                    raise syntax.source.error(
                        modifier.token,
                        "gives values by position, but the order of the groups is open.",
                        advice,
                    )
        return headings * max(1, len(labels))
    if len(headings) != len(labels):
        have = f"the data have {len(labels)} ({listing(labels)})" if labels else "group= is not given"
        raise syntax.source.error(first, f"begins blocks for {len(headings)} groups, but {have}.")
    if set(headings) == set(texts):
        return texts
    numbers = [str(number + 1) for number in range(len(labels))]
    if (
        set(headings) != set(numbers)
        and (strays := [heading for heading in headings if heading not in texts]) != headings
    ):
        raise syntax.source.error(
            first,
            f"begins blocks that name {listing(strays)}, but the groups are {listing(labels)}.",
            suggestion(strays[0], texts),
        )
    if order_is_ambiguous:
        raise syntax.source.error(
            first, "gives blocks by position, but the order of the groups is open.", advice
        )
    return numbers if set(headings) == set(numbers) else headings


def check_columns(syntax: Syntax, part: Part, frame: Frame, holder: str = "the data") -> list[str]:
    """Raise for a variable that `frame` lacks. Returns warnings."""
    latent = set(part.roles.latent)
    frame.require(part.roles.auxiliary)
    for name in part.roles.observed:
        if name in frame:
            continue
        first = next(
            term.left if term.lhs == name else term.right
            for term in part.section.terms
            if name in (term.lhs, term.rhs)
        )
        for token in syntax.products.get(name, [first]):
            if token.text in latent:
                raise syntax.source.error(
                    token,
                    f"multiplies the latent variable {quoted(token.text)}: latent interactions are for "
                    "cfa(), sem() and growth() on rows of data.",
                )
            if token.text not in frame:
                hint = frame.hint(token.text) or suggestion(token.text, latent)
                raise syntax.source.error(
                    token, f"uses {quoted(token.text)}, which is not a column of {holder}.", hint
                )
    if shadowed := [name for name in part.roles.latent if name in frame]:
        return [
            f"{listing(shadowed)} is a latent variable in the model, so the column of that name is not used."
        ]
    return []
