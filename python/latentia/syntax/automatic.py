"""One block's rows of the parameter table: the user's terms, then lavaan's automatic parameters."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations, combinations_with_replacement, product
from typing import Any

from latentia.errors import ModelError, quoted
from latentia.parameters import Parameter
from latentia.syntax import ordinal
from latentia.syntax.composites import check_composites
from latentia.syntax.modifiers import Modifier
from latentia.syntax.roles import Roles
from latentia.syntax.rotation import Rotation
from latentia.syntax.statements import Term
from latentia.syntax.tokens import Source, Token

MAX_ROWS = 500_000


@dataclass(frozen=True)
class Conventions:
    """The options that decide automatic parameters."""

    growth: bool = False
    std_lv: bool = False
    orthogonal: bool = False
    meanstructure: bool = False
    fixed_x: bool = True
    #: Whether the covariances of a composite's indicators are fixed at their sample values.
    fixed_composites: bool = False
    #: What is held equal across groups, and the names of the exceptions.
    group_equal: frozenset[str] = frozenset()
    group_partial: frozenset[str] = frozenset()
    #: The categories of each ordinal variable, lowest first, and how its response is scaled.
    categories: dict[str, list[Any]] = field(default_factory=dict)
    parameterization: str = "delta"
    #: None unless the call gave one.
    rotation: Rotation | None = None
    #: For the rotation's random starts.
    seed: int = 0

    def identify(self, source: Source, drafts: dict["Key", "Draft"], group: int) -> None:
        """Settle the rows of the variables that are not normal."""
        ordinal.identify(source, drafts, self, group)


@dataclass(slots=True)
class Draft:
    """A row before its equalities are settled. It is free unless it has a value or is exogenous."""

    row: Parameter
    #: Where the user wrote it; None for an automatic row.
    token: Token | None = None
    #: The argument of ``equal()``.
    target: str | None = None
    #: Whether the user fixed or freed it, and whether group by group.
    decided: bool = False
    by_group: bool = False


def draft_block(
    source: Source,
    terms: list[Term],
    roles: Roles,
    conventions: Conventions,
    group: int,
    pick: tuple[int, int],
) -> list[Draft]:
    """`group` counts from 0. `pick` says which of how many values to take from ``c(a, b)``."""
    drafts = written_rows(source, terms, roles, *pick)
    for lhs, op, rhs, value, exogenous in (
        *ordinal.thresholds(roles, conventions),
        *_variances(roles, conventions),
        *ordinal.scales(roles, conventions),
        *_means(roles, conventions, group),
    ):
        if (lhs, op, rhs) not in drafts and (op != "~~" or (rhs, op, lhs) not in drafts):
            drafts[lhs, op, rhs] = Draft(Parameter(lhs, op, rhs, value=value, exogenous=exogenous))
    for draft in drafts.values() if roles.auxiliary else ():
        draft.row.auxiliary = draft.row.lhs in roles.auxiliary or draft.row.rhs in roles.auxiliary
    if roles.composites:
        check_composites(source, terms, roles, conventions.fixed_composites)
        _set_composites(drafts, roles, conventions)
    _set_scales(drafts, roles, conventions, group)
    conventions.identify(source, drafts, group)
    _set_exploratory(drafts, conventions, group)
    return list(drafts.values())


Key = tuple[str, str, str]
Automatic = tuple[str, str, str, float | None, bool]


def written_rows(
    source: Source, terms: list[Term], roles: Roles, group: int, n_groups: int
) -> dict[Key, Draft]:
    drafts: dict[Key, Draft] = {}
    order = {name: position for position, name in enumerate(roles.latent + roles.observed)}
    for lhs, op, rhs, modifiers, _, token in terms:
        if op == "~~" and order[lhs] > order[rhs]:
            lhs, rhs = rhs, lhs
        if op in ("~", "=~") and (rhs, "=~" if op == "~" else "~", lhs) in drafts:
            raise source.error(
                token,
                f"gives the path between {quoted(lhs)} and {quoted(rhs)} both as a loading and as a "
                "regression.",
            )
        if (draft := drafts.get((lhs, op, rhs))) is None:
            draft = drafts[lhs, op, rhs] = Draft(Parameter(lhs, op, rhs), token)
        for modifier in modifiers:
            _apply(source, draft, modifier, group, n_groups)
    return drafts


def _apply(source: Source, draft: Draft, modifier: Modifier, group: int, n_groups: int) -> None:
    row, values = draft.row, modifier.values
    if len(values) not in (1, n_groups):
        groups = "there is one group" if n_groups == 1 else f"there are {n_groups} groups"
        raise source.error(modifier.token, f"gives {len(values)} values, but {groups}.")
    value = values[group if len(values) > 1 else 0]
    draft.by_group |= len(values) > 1 and modifier.kind in ("plain", "equal")
    if modifier.kind == "equal":
        draft.target = "".join(value.split()) or None if isinstance(value, str) else None
    elif modifier.kind != "plain":
        setattr(row, modifier.kind, value)
    elif isinstance(value, str):
        if row.label not in ("", value):
            raise source.error(
                modifier.token, f"labels {quoted(row.name)} both {quoted(row.label)} and {quoted(value)}."
            )
        row.label = value
    elif value is not None or not any(isinstance(other, str) for other in values):
        if draft.decided and row.value != value:
            first, second = ("NA" if number is None else f"{number:g}" for number in (row.value, value))
            raise source.error(modifier.token, f"sets {quoted(row.name)} to both {first} and {second}.")
        row.value, draft.decided = value, True


def _variances(roles: Roles, conventions: Conventions) -> Iterator[Automatic]:
    n_pairs = sum(len(names) ** 2 // 2 for names in (roles.exogenous, roles.final, roles.covariates))
    n_pairs += len(roles.auxiliary) * len(roles.observed)
    if n_pairs > MAX_ROWS:
        raise ModelError(f"the model has about {n_pairs:,} automatic covariances; the limit is {MAX_ROWS:,}.")
    for name in roles.outcomes + roles.latent:
        yield name, "~~", name, None, False
    latent = set(roles.latent)
    for first, second in (*combinations(roles.exogenous, 2), *combinations(roles.final, 2)):
        yield first, "~~", second, 0.0 if conventions.orthogonal and second in latent else None, False
    for first, second in combinations_with_replacement(roles.covariates, 2):
        yield first, "~~", second, None, conventions.fixed_x
    for first, second in product(roles.observed, roles.auxiliary):
        yield first, "~~", second, None, False


def _means(roles: Roles, conventions: Conventions, group: int) -> Iterator[Automatic]:
    if not conventions.meanstructure:
        return
    covariates = set(roles.covariates if conventions.fixed_x else ())
    for name in roles.observed:
        yield (
            name,
            "~1",
            "",
            0.0 if conventions.growth and name not in covariates and name not in roles.auxiliary else None,
            name in covariates,
        )
    # Equal intercepts let the other groups' means be measured from the first's.
    shifted = group > 0 and "intercepts" in conventions.group_equal and "means" not in conventions.group_equal
    for name in roles.latent:
        yield name, "~1", "", None if conventions.growth or shifted else 0.0, False


def _set_scales(drafts: dict[Key, Draft], roles: Roles, conventions: Conventions, group: int) -> None:
    """Fix each factor's first loading or its variance, and the error of a lone indicator."""

    def fix(draft: Draft, value: float) -> None:
        if not draft.decided:
            draft.row.value = value if draft.row.start is None else draft.row.start

    loadings: dict[str, list[Draft]] = {name: [] for name in roles.latent if name not in roles.composites}
    for (lhs, op, _), draft in drafts.items():
        if op == "=~":
            loadings[lhs].append(draft)
    n_factors = Counter([rhs for _, op, rhs in drafts if op == "=~"])
    equal = conventions.group_equal
    for factor, (first, *others) in loadings.items():
        if not (conventions.std_lv or first.row.efa):
            fix(first, 1.0)
        elif not (group > 0 and "loadings" in equal and "lv_variances" not in equal):
            fix(drafts[factor, "~~", factor], 1.0)
        only = first.row.rhs
        if not others and only != factor and n_factors[only] == 1 and drafts[only, "~~", only].token is None:
            fix(drafts[only, "~~", only], 0.0)


def _set_exploratory(drafts: dict[Key, Draft], conventions: Conventions, group: int) -> None:
    """The factors of a block covary, unless their own rotation is orthogonal."""
    rotation = conventions.rotation or Rotation()
    blocks = {lhs: draft.row.efa for (lhs, _, _), draft in drafts.items() if draft.row.efa}
    follows = (
        group > 0
        and "loadings" in conventions.group_equal
        and "lv_covariances" not in conventions.group_equal
    )
    for first, second in combinations(blocks, 2):
        if blocks[first] == blocks[second]:
            key = (second, "~~", first) if (second, "~~", first) in drafts else (first, "~~", second)
            draft = drafts.setdefault(key, Draft(Parameter(*key)))
            if rotation.orthogonal and not (follows or draft.decided):
                draft.row.value = 0.0


def _set_composites(drafts: dict[Key, Draft], roles: Roles, conventions: Conventions) -> None:
    """The first weight is 1 and the indicators covary. The core computes the variance and intercept."""
    if any(op == "|" for _, op, _ in drafts):
        raise ModelError("a model with composites needs continuous variables. Pass ordered=[].")
    for composite, indicators in roles.composites.items():
        if not (first := drafts[composite, "<~", indicators[0]]).decided:
            first.row.value = 1.0
        for one, other in combinations_with_replacement(indicators, 2):
            row = Parameter(one, "~~", other, exogenous=conventions.fixed_composites)
            drafts[one, "~~", other] = Draft(row, by_group=True)
        drafts[composite, "~~", composite].row.value = 0.0
        if conventions.meanstructure:
            drafts[composite, "~1", ""].row.value = 0.0
            for mean in (drafts[name, "~1", ""] for name in indicators):
                mean.row.value = mean.row.value if mean.decided else None
