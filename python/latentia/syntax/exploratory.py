"""Blocks of ``efa()`` factors: which parameters turn in their rotation, and whether the model allows it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from latentia.errors import ModelError, listing, quoted
from latentia.parameters import Parameter
from latentia.syntax.algebra import Step
from latentia.syntax.rotation import Rotation

if TYPE_CHECKING:
    from latentia.syntax.automatic import Conventions
    from latentia.syntax.table import Table


class _Role(NamedTuple):
    """What a rotation does to one side of a row."""

    turned: int
    factor: int
    kind: str


@dataclass
class _Member:
    """An ``efa()`` block in one group. Members with equal loadings share the rotation of the first."""

    name: str
    block: int
    factors: list[str]
    #: For each relation with another variable, one row per factor.
    relations: dict[tuple[str, str, str], list[Parameter | None]] = field(default_factory=dict)
    covariance: dict[tuple[int, int], Parameter] = field(default_factory=dict)

    @property
    def items(self) -> list[str]:
        return [other for op, _, other in self.relations if op == "=~"]

    def loadings(self) -> set[int | None]:
        return {row.free for (op, _, _), rows in self.relations.items() if op == "=~" for row in rows if row}

    def refusal(self, problem: str) -> ModelError:
        return ModelError(f"the factors {listing(self.factors)} are rotated together, so {problem}")


def compile_sets(table: "Table", conventions: "Conventions") -> dict[str, Any] | None:
    """The JSON form of the core's `Exploratory`."""
    members = [member for number in range(len(table.blocks)) for member in _members(table, number)]
    if not members:
        if conventions.rotation:
            raise ModelError(
                'rotation needs factors to rotate. Mark them as in efa("a")*f1 + efa("a")*f2 =~ ...'
            )
        return None
    families: list[list[_Member]] = []
    for member in members:
        own = member.loadings()
        family = next((family for family in families if own & family[0].loadings()), None)
        if family is None:
            families.append([member])
        else:
            family.append(member)
    _check_ties(table, families)
    rotation = conventions.rotation or Rotation()
    sets = [_set(table, family, rotation, conventions) for family in families]
    return {"sets": sets, "extraction": rotation.standalone}


def _members(table: "Table", number: int) -> list[_Member]:
    block = table.blocks[number]
    rows = table.parameters[block.rows.start : block.rows.stop]
    by_name: dict[str, _Member] = {}
    places: dict[str, tuple[_Member, int]] = {}
    for factor, name in dict.fromkeys((row.lhs, row.efa) for row in rows if row.efa):
        if factor in places:
            raise ModelError(f"the factor {quoted(factor)} is in two efa() blocks.")
        member = by_name.setdefault(name, _Member(name, number, []))
        places[factor] = member, len(member.factors)
        member.factors.append(factor)
    if places and (block.level or block.roles.composites):
        raise ModelError(
            f"efa() blocks are not supported with {'two levels' if block.level else 'composites'}."
        )
    for row in rows if places else ():
        left, right = places.get(row.lhs), places.get(row.rhs)
        if row.op == "=~" and (right or (left and row.rhs in block.roles.latent)):
            raise ModelError(
                f"{quoted(row.name)} links two orders of factors, which efa() blocks do not support."
            )
        if left and row.op == "=~" and not row.efa:
            raise left[0].refusal(f"{quoted(row.name)} needs efa() too.")
        if left and right and left[0] is right[0]:
            if row.op != "~~":
                raise left[0].refusal(f"they cannot have the path {quoted(row.name)}.")
            left[0].covariance[left[1], right[1]] = left[0].covariance[right[1], left[1]] = row
            continue
        for place, side, other in ((left, "lhs", row.rhs), (right, "rhs", row.lhs)):
            if place:
                key = (row.op, "" if row.op == "~~" and not (left and right) else side, other)
                place[0].relations.setdefault(key, [None] * len(place[0].factors))[place[1]] = row
    for member in by_name.values():
        _check_relations(member)
    return list(by_name.values())


def _check_relations(member: _Member) -> None:
    """Keeps the relations that are free for every factor; the others must be 0 for every factor."""
    for key, rows in list(member.relations.items()):
        if all(row and row.free is not None for row in rows):
            continue
        if key[0] == "=~" or any(row and row.value != 0 for row in rows):
            name = next(row.name for row in rows if row)
            raise member.refusal(f"what {quoted(name)} is for one of them must be free for all of them.")
        del member.relations[key]
    if len(member.items) < len(member.factors):
        raise member.refusal(f"they need at least {len(member.factors)} indicators.")


def _kind(op: str, side: str) -> str:
    return "outgoing" if (op, side) in (("=~", "lhs"), ("~", "rhs")) else "incoming"


def _check_ties(table: "Table", families: list[list[_Member]]) -> None:
    """Equal parameters must stay equal under rotation, and constraints cannot survive it."""
    roles: dict[int, list[_Role]] = {}
    owners: dict[int | None, _Member] = {}
    mates: dict[tuple[Any, ...], list[int | None]] = {}
    for turned, member in ((turned, member) for turned, family in enumerate(families) for member in family):
        for (op, side, other), rows in member.relations.items():
            frees, kind = [row.free for row in rows if row], _kind(op, side)
            for factor, row in enumerate(filter(None, rows)):
                roles.setdefault(id(row), []).append(_Role(turned, factor, kind))
                owners[row.free] = member
                if mates.setdefault((row.free, turned, side), frees) != frees:
                    raise member.refusal(
                        f"their relations with {quoted(other)} can be tied only all together."
                    )
        for (factor, _), row in member.covariance.items():
            roles.setdefault(id(row), []).append(_Role(turned, factor, "own"))
            owners[row.free] = member
    owners.pop(None, None)
    formulas, seen = table.formulas, dict[int | None, list[_Role]]()
    constrained = {*formulas.lower, *formulas.upper}
    constrained |= {
        step["param"] for steps in formulas.equal + formulas.above for step in steps if "param" in step
    }
    for row in (row for row in table.parameters if row.free in owners):
        if row.free in constrained or row.start is not None:
            raise owners[row.free].refusal(
                f"{quoted(row.name)} cannot have a start, a bound or a constraint."
            )
        if seen.setdefault(row.free, own := roles.get(id(row), [])) != own:
            raise owners[row.free].refusal(
                f"{quoted(row.name)} can equal only a like parameter of the same factor."
            )


def _set(
    table: "Table", family: list[_Member], rotation: Rotation, conventions: "Conventions"
) -> dict[str, Any]:
    first, block = family[0], table.blocks[family[0].block]
    lists: dict[str, dict[tuple[Any, ...], None]] = {"outgoing": {}, "incoming": {}}
    for member in family:
        for (op, side, _), rows in sorted(member.relations.items(), key=lambda item: item[0][0] != "=~"):
            lists[_kind(op, side)][tuple(row.free for row in rows if row)] = None
    if len({rows[0].free for (op, _, _), rows in first.relations.items() if op == "=~" and rows[0]}) < len(
        first.items
    ):
        raise first.refusal("two of their indicators cannot have equal loadings.")
    covariances = [_covariance(first, None, rotation)]
    for member in family[1:]:
        if (own := _covariance(member, covariances, rotation)) not in covariances:
            covariances.append(own)
    positions, units = (
        {name: place for place, name in enumerate(block.roles.observed)},
        _unit_variances(table, first) if conventions.parameterization == "delta" else set(),
    )
    return {
        "block": first.block,
        "items": [positions[item] for item in first.items],
        "unit": [item in units for item in first.items],
        **{kind: list(found) for kind, found in lists.items()},
        "residuals": _residuals(table, family),
        "covariances": covariances,
        **rotation.for_core(first.name, first.items, first.factors, conventions.seed),
    }


def _covariance(member: _Member, earlier: list[Any] | None, rotation: Rotation) -> list[list[int | None]]:
    """The first member is standardized. A later one's covariances are all free, or repeat earlier ones."""
    factors = range(len(member.factors))
    frees = [[member.covariance[r, s].free for s in factors] for r in factors]
    standard = all(
        row.value == (1 if r == s else 0 if rotation.orthogonal else None)
        for (r, s), row in member.covariance.items()
    )
    if earlier is None and not standard:
        wanted = "no covariances" if rotation.orthogonal else "free covariances"
        raise member.refusal(
            f"they must have variances of 1 and, under this rotation, {wanted}. For uncorrelated factors, "
            "pass rotation_args={'orthogonal': True}."
        )
    if earlier is not None and not (frees in earlier and (standard or frees != earlier[0])):
        taken = {None, *(free for matrix in earlier for row in matrix for free in row)}
        if any(free in taken for row in frees for free in row):
            raise member.refusal(
                "where their loadings repeat earlier ones, their variances and covariances must be all free "
                "(as in f1 ~~ NA*f1) or all equal to the earlier ones."
            )
    return frees


def _residuals(table: "Table", family: list[_Member]) -> list[list[tuple[int | None, float]]]:
    """The residual variances of each item, in the groups that share the first member's loadings."""
    found: dict[str, list[tuple[int | None, float]]] = {item: [] for item in family[0].items}
    for number in dict.fromkeys(member.block for member in family):
        rows = table.blocks[number].rows
        for row in table.parameters[rows.start : rows.stop]:
            if row.op == "~~" and row.lhs == row.rhs and row.lhs in found:
                found[row.lhs].append((row.free, row.value or 0.0))
    return list(found.values())


def _unit_variances(table: "Table", member: _Member) -> set[str]:
    """The ordinal items whose residual variance is not a parameter, but what is left of 1."""
    rows, items = table.blocks[member.block].rows, set(member.items)
    scales = [row for row in table.parameters[rows.start : rows.stop] if row.op == "~*~" and row.lhs in items]
    if others := [row.name for row in scales if row.value != 1]:
        raise member.refusal(f"{listing(others)} must be 1. Use parameterization='theta', or equal loadings.")
    return {row.lhs for row in scales}


def bound_uniquenesses(table: "Table") -> None:
    """Keeps each item's residual variance at or above 0, in a model of one block and nothing else."""
    assert table.exploratory is not None
    (turned,), block, formulas = table.exploratory["sets"], table.blocks[0], table.formulas
    table.bounded = True
    for row in table.parameters:
        if row.op == "~~" and row.lhs == row.rhs and row.free is not None:
            formulas.lower[row.free] = 0.0
    for item, unit, loadings in zip(turned["items"], turned["unit"], turned["outgoing"], strict=True):
        if unit:
            formulas.above.append(_uniqueness(loadings, turned["covariances"][0]))
            formulas.above_texts.append(block.roles.observed[item])


def _uniqueness(loadings: tuple[int, ...], correlations: list[list[int | None]]) -> list[Step]:
    """The program for ``1 − λᵀΦλ``."""
    steps: list[Step] = [*({"param": param} for param in loadings), {"number": 1.0}]

    def add(step: Step) -> int:
        steps.append(step)
        return len(steps) - 1

    for r, row in enumerate(correlations):
        for s, correlation in enumerate(row):
            if r == s or correlation is not None:
                total, term = len(steps) - 1, add({"binary": ["multiply", r, s]})
                if correlation is not None:
                    term = add({"binary": ["multiply", term, add({"param": correlation})]})
                add({"binary": ["subtract", total, term]})
    return steps
