"""Which parameters a model could free: lavaan's candidates for modification indices."""

from collections.abc import Iterator
from itertools import combinations, product

from latentia.errors import ModelError
from latentia.parameters import Parameter
from latentia.syntax.table import Block, Table

MAX_CANDIDATES = 500_000


def candidates_of(table: Table) -> list[tuple[int, Parameter]]:
    """Each candidate with the position of its block: the fixed rows, then what is not in the table."""
    if (count := sum(len(block.roles.variables) ** 2 for block in table.blocks) // 2) > MAX_CANDIDATES:
        raise ModelError(
            f"the model has about {count:,} modification indices; the limit is {MAX_CANDIDATES:,}."
        )
    found = []
    for position, block in enumerate(table.blocks):
        rows = [table.parameters[row] for row in block.rows]
        found += [
            (position, row)
            for row in rows
            if row.value is not None and (row.op != "=~" or row.lhs != row.rhs)
        ]
        taken = {(row.lhs, row.op, row.rhs) for row in rows}
        mirror = {"=~": "~", "~": "=~", "~~": "~~"}
        for lhs, op, rhs in _possible(block, rows):
            if (lhs, op, rhs) not in taken and (rhs, mirror[op], lhs) not in taken:
                taken.add((lhs, op, rhs))
                found.append((position, Parameter(lhs, op, rhs, group=rows[0].group, level=block.level)))
    return found


def _possible(block: Block, rows: list[Parameter]) -> Iterator[tuple[str, str, str]]:
    roles = block.roles
    latent, covariates = set(roles.latent), set(roles.covariates)
    fixed = {row.lhs for row in rows if row.exogenous}
    indicators = dict.fromkeys(row.rhs for row in rows if row.op == "=~" and row.rhs not in latent)
    yield from ((factor, "=~", item) for factor, item in product(roles.latent, indicators))
    for names in (roles.outcomes, roles.latent):
        yield from ((first, "~~", second) for first, second in combinations(names, 2))
    regressions = [row for row in rows if row.op == "~"]
    involved = dict.fromkeys([row.lhs for row in regressions] + [row.rhs for row in regressions])
    # A model that is conditional on a covariate cannot test a path into it.
    outcomes = [name for name in involved if name not in fixed]
    yield from (
        (lhs, "~", rhs)
        for lhs, rhs in product(outcomes, involved)
        if lhs != rhs and not {lhs, rhs} <= covariates
    )
