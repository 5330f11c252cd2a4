"""The automatic parameters of ordinal variables: thresholds, and the origin and unit of each response."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from latentia.errors import ModelError, listing, quoted
from latentia.syntax.roles import Roles
from latentia.syntax.tokens import Source

if TYPE_CHECKING:
    from latentia.syntax.automatic import Automatic, Conventions, Draft, Key


def threshold_names(categories: list[object]) -> list[str]:
    return [f"t{number}" for number in range(1, len(categories))]


def thresholds(roles: Roles, conventions: "Conventions") -> Iterator["Automatic"]:
    for name in roles.observed if conventions.categories else ():
        for threshold in threshold_names(conventions.categories.get(name, [])):
            yield name, "|", threshold, None, False


def scales(roles: Roles, conventions: "Conventions") -> Iterator["Automatic"]:
    return ((name, "~*~", name, 1.0, False) for name in roles.observed if name in conventions.categories)


def identify(source: Source, drafts: dict["Key", "Draft"], conventions: "Conventions", group: int) -> None:
    """Give each response an intercept of 0 and a unit, unless the user or equal thresholds do.

    Equal thresholds carry the first group's origin to the others and, if there are two or more,
    its unit too (Wu and Estabrook, 2016).
    """
    for (lhs, op, _), draft in drafts.items():
        if op in ("|", "~*~") and draft.token:
            _check_term(source, draft, conventions.categories.get(lhs))
    linked = group > 0 and "thresholds" in conventions.group_equal

    def is_equal(keyword: str, name: str) -> bool:
        return keyword in conventions.group_equal and name not in conventions.group_partial

    for name, categories in conventions.categories.items():
        if (name, "~*~", name) not in drafts:
            continue
        scale, variance, intercept = (
            drafts[name, op, rhs] for op, rhs in [("~*~", name), ("~~", name), ("~1", "")]
        )
        has_equal_residual = is_equal("residuals", f"{name}~~{name}")
        unit, derived = (scale, variance) if conventions.parameterization == "delta" else (variance, scale)
        _check_derived(source, derived, has_equal_residual)
        derived.row.value = 1.0
        if unit.token is None:
            unit.row.value = None if linked and len(categories) > 2 and not has_equal_residual else 1.0
        if intercept.token is None:
            intercept.row.value = None if linked and not is_equal("intercepts", f"{name}~1") else 0.0


def _check_term(source: Source, draft: "Draft", categories: list[object] | None) -> None:
    row, token = draft.row, draft.token
    assert token is not None
    if categories is None:
        what = "a threshold" if row.op == "|" else "a scale factor"
        raise source.error(
            token, f"gives {quoted(row.lhs)} {what}, but it is not ordinal.", "Name it in ordered=."
        )
    if row.op == "|" and row.rhs not in threshold_names(categories):
        raise source.error(
            token,
            f"names the threshold {quoted(row.rhs)}, but {quoted(row.lhs)} has {len(categories)} categories.",
            f"Its thresholds are {listing(threshold_names(categories))}.",
        )
    if row.op == "~*~" and (row.rhs != row.lhs or (row.value is not None and row.value <= 0)):
        raise source.error(
            token, f"needs a positive scale factor of one variable, as in {row.lhs} ~*~ 1*{row.lhs}."
        )


def _check_derived(source: Source, draft: "Draft", has_equal_residual: bool) -> None:
    """Refuse to fix, free or tie what follows from the other parameters."""
    name, is_variance = quoted(draft.row.lhs), draft.row.op == "~~"
    what, usual, other = (
        ("residual variance", "delta", "theta") if is_variance else ("scale factor", "theta", "delta")
    )
    reason = f"the {what} of the ordinal {name}, which is not a parameter under {usual} scaling."
    if draft.token:
        raise source.error(
            draft.token, f"specifies {reason}", f"Remove the term, or use parameterization={other!r}."
        )
    if is_variance and has_equal_residual:
        raise ModelError(f"group_equal='residuals' ties {reason} Use parameterization='theta'.")
