"""The whole parameter table: blocks, the equalities between their rows, and the free parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from latentia.errors import ModelError, listing, quoted, suggestion
from latentia.parameters import Parameter
from latentia.syntax.automatic import MAX_ROWS, Conventions, Draft, draft_block
from latentia.syntax.exploratory import bound_uniquenesses, compile_sets
from latentia.syntax.formulas import Formulas, compile_formulas
from latentia.syntax.roles import Roles
from latentia.syntax.statements import Section, Syntax
from latentia.syntax.tokens import Source

MAX_FREE = 10_000

GROUP_EQUAL = [
    "loadings",
    "composite_weights",
    "intercepts",
    "thresholds",
    "means",
    "regressions",
    "residuals",
    "residual_covariances",
    "lv_variances",
    "lv_covariances",
]


@dataclass
class Block:
    """The model of one group at one level."""

    roles: Roles
    #: Its rows of the table.
    rows: range
    group: int = 0
    level: int | None = None


@dataclass
class Table:
    #: Every block's rows, then the defined parameters.
    parameters: list[Parameter]
    blocks: list[Block]
    n_free: int
    formulas: Formulas = field(default_factory=Formulas)
    #: The core's `Exploratory`, if some factors are to be rotated.
    exploratory: dict[str, Any] | None = None
    #: Whether all that is bounded are the uniquenesses of an exploratory analysis.
    bounded: bool = False

    def observed_in(self, group: int) -> list[str]:
        """A group's observed variables, level after level: the columns of its rows in the sample."""
        blocks = [block for block in self.blocks if block.group == group]
        return list(dict.fromkeys(name for block in blocks for name in block.roles.observed))

    def free_rows(self) -> list[int]:
        """The first row of each free parameter."""
        first = {row.free: position for position, row in reversed(list(enumerate(self.parameters)))}
        return [first[free] for free in range(self.n_free)]


def build_table(
    syntax: Syntax,
    plan: Sequence[tuple[Section, Roles, int, int | None]],
    conventions: Conventions,
    n_groups: int,
    tied: frozenset[str] = frozenset(),
    untied: frozenset[str] = frozenset(),
) -> Table:
    """`plan` has the terms, roles, group and level of each block.

    The parameters named in `tied` are equal in all groups, and `group_equal` passes over those in `untied`.
    """
    drafts: list[Draft] = []
    blocks: list[Block] = []
    for section, roles, group, level in plan:
        # In a block of its own, a group's modifiers are single values.
        pick = (0, 1) if section.group else (group, n_groups)
        if level and roles.composites:
            raise ModelError(
                f"{listing(roles.composites)} is a composite, which a two-level model cannot have."
            )
        own = draft_block(syntax.source, section.terms, roles, conventions, group, pick)
        if n_groups > 1 or level:
            for draft in own:
                draft.row.group, draft.row.level = group if n_groups > 1 else None, level
        if level == 2:
            _fix_means(drafts[blocks[-1].rows.start :], [*roles.observed, *blocks[-1].roles.latent])
            _fix_means(own, roles.latent)
        blocks.append(Block(roles, range(len(drafts), len(drafts) + len(own)), group, level))
        drafts += own
        if len(drafts) > MAX_ROWS:
            raise ModelError(f"the parameter table has more than {MAX_ROWS:,} rows, which is the limit.")
    ties = _Ties(len(drafts))
    _tie_labels(syntax.source, drafts, ties)
    if conventions.group_equal or tied:
        _tie_groups(drafts, blocks, conventions, ties, tied, untied)
    n_free = _number(syntax.source, drafts, ties)
    if n_free > MAX_FREE:
        raise ModelError(f"the model has {n_free:,} free parameters; the limit is {MAX_FREE:,}.")
    parameters = [draft.row for draft in drafts]
    formulas = compile_formulas(syntax, parameters)
    table = Table(parameters + formulas.defined_rows, blocks, n_free, formulas)
    table.exploratory = compile_sets(table, conventions)
    if conventions.rotation and conventions.rotation.standalone not in (None, "components"):
        bound_uniquenesses(table)
    return table


def _fix_means(drafts: list[Draft], names: list[str]) -> None:
    """With two levels, factors and the within parts of variables at both have no automatic mean."""
    fixed = set(names)
    for draft in drafts:
        if draft.row.op == "~1" and draft.row.lhs in fixed and not (draft.token or draft.row.exogenous):
            draft.row.value = 0.0


class _Ties:
    """Sets of rows that are equal, each known by its first row."""

    def __init__(self, size: int) -> None:
        self.parent = list(range(size))
        self.any = False

    def first(self, row: int) -> int:
        while self.parent[row] != row:
            self.parent[row] = self.parent[self.parent[row]]
            row = self.parent[row]
        return row

    def join(self, one: int, other: int) -> None:
        one, other = sorted((self.first(one), self.first(other)))
        self.parent[other] = one
        self.any |= one != other


def _tie_labels(source: Source, drafts: list[Draft], ties: _Ties) -> None:
    known: dict[str, int] = {}
    for position, draft in enumerate(drafts):
        if draft.row.label:
            ties.join(known.setdefault(draft.row.label, position), position)
    if not (known or any(draft.target for draft in drafts)):
        return
    names = {
        name.replace(" ", ""): position
        for position, draft in enumerate(drafts)
        for name in draft.row.spellings()
    }
    # A label that spells a parameter's name is lavaan's other way to write equal().
    for label in known.keys() & names.keys():
        ties.join(known[label], names[label])
    for position, draft in enumerate(drafts):
        if draft.target and draft.token:
            target = known.get(draft.target, names.get(draft.target))
            if target is None:
                problem = f"has equal({quoted(draft.target)}), which is neither a label nor a parameter."
                raise source.error(draft.token, problem, suggestion(draft.target, [*known, *names]))
            ties.join(target, position)


def keyword_of(row: Parameter, latent: set[str]) -> str:
    """The `group_equal` keyword that covers a row."""
    if row.op == "~1":
        return "means" if row.lhs in latent else "intercepts"
    if row.op != "~~":
        return {"=~": "loadings", "<~": "composite_weights", "~": "regressions", "|": "thresholds"}.get(
            row.op, ""
        )
    if row.lhs in latent:
        return "lv_variances" if row.lhs == row.rhs else "lv_covariances"
    return "residuals" if row.lhs == row.rhs else "residual_covariances"


def _tie_groups(
    drafts: list[Draft],
    blocks: list[Block],
    conventions: Conventions,
    ties: _Ties,
    tied: frozenset[str],
    untied: frozenset[str],
) -> None:
    firsts: dict[tuple[Any, ...], int] = {}
    seen: set[str] = set()
    spelt: dict[str, str] = {}
    for block in blocks:
        latent, beside = set(block.roles.latent), {*block.roles.covariates, *block.roles.auxiliary}
        for position in block.rows:
            draft, row = drafts[position], drafts[position].row
            names = {name.replace(" ", "") for name in (*row.spellings(suffix=""), row.label)}
            seen |= names
            for name in row.spellings(suffix=""):
                key = name.replace(" ", "")
                if key in conventions.group_partial and spelt.setdefault(key, name) != name:
                    raise ModelError(
                        f"{listing([spelt[key], name])} differ only by spaces, so they cannot be freed "
                        "across groups one by one. Rename one of the columns."
                    )
            exempt = (
                not beside.isdisjoint((row.lhs, row.rhs if row.op == "~~" else ""))
                or draft.by_group
                or not names.isdisjoint(conventions.group_partial | untied)
            )
            is_covered = (
                not exempt and row.value is None and keyword_of(row, latent) in conventions.group_equal
            )
            if is_covered or not names.isdisjoint(tied):
                pair = sorted((row.lhs, row.rhs)) if row.op == "~~" else (row.lhs, row.rhs)
                ties.join(firsts.setdefault((row.op, block.level, *pair), position), position)
    if unknown := sorted(conventions.group_partial - seen):
        raise ModelError(
            f"group_partial names {listing(unknown)}, which the model does not "
            f"have.{suggestion(unknown[0], seen)}"
        )


def _number(source: Source, drafts: list[Draft], ties: _Ties) -> int:
    """Give each set of equal rows one free parameter, or the value of a fixed member."""
    if ties.any:
        sets: dict[int, list[Draft]] = {}
        for position, draft in enumerate(drafts):
            sets.setdefault(ties.first(position), []).append(draft)
        for members in sets.values():
            _share(source, members)
    n_free = 0
    for position, draft in enumerate(drafts):
        row = draft.row
        if row.value is None and not row.exogenous:
            first = ties.first(position) if ties.any else position
            row.free = n_free if first == position else drafts[first].row.free
            n_free += first == position
    return n_free


def _share(source: Source, members: list[Draft]) -> None:
    values = {draft.row.value for draft in members} - {None}
    token = next((draft.token for draft in reversed(members) if draft.token), None)
    if token and len(members) > 1 and (len(values) > 1 or any(draft.row.exogenous for draft in members)):
        names = listing(draft.row.name for draft in members)
        raise source.error(token, f"makes {names} equal, but they are fixed at different values.")
    for draft in members if values else ():
        draft.row.value = next(iter(values))
