"""The reliabilities that a fitted factor model implies."""

import numpy as np

from latentia.arrays import Floats
from latentia.models.scale.classical import Findings, Record
from latentia.results.sem.derived import Derived, Interval
from latentia.results.sem.fit import SemFit
from latentia.syntax.compiled import positions_in
from latentia.syntax.table import Block

#: The columns that name a scale, its items with their signs, and its factor if it has one.
Scale = tuple[Record, dict[str, float], str | None]


def indicators(fit: SemFit, block: Block) -> dict[str, list[str]]:
    """What each factor loads on directly. A loading that is fixed at 0 is none."""
    found: dict[str, list[str]] = {}
    for row in fit.parameters[block.rows.start : block.rows.stop]:
        if row.op == "=~" and row.lhs != row.rhs and (row.free is not None or row.value != 0):
            found.setdefault(row.lhs, []).append(row.rhs)
    return found


def _under(factor: str, direct: dict[str, list[str]]) -> list[str]:
    """The variables that a factor loads on, also through other factors."""
    reached = list(direct[factor])
    for name in reached:
        reached += [other for other in direct.get(name, []) if other not in reached]
    return reached


def items_of(factor: str, direct: dict[str, list[str]], block: Block) -> list[str]:
    return [name for name in _under(factor, direct) if name in block.roles.observed]


def add_omegas(findings: Findings, fit: SemFit, scales: list[list[Scale]]) -> None:
    """`scales` has a list for each block."""
    labels: list[tuple[Record, str]] = []
    shares: list[list[Record]] = []
    for block, fitted, own in zip(fit.table.blocks, fit.fitted, scales, strict=True):
        positions, direct = positions_in(block), indicators(fit, block)
        shares.append([])
        for place, items, factor in own:
            common = {"items": [positions[name] for name in items], "signs": list(items.values())}
            is_ordinal = any(name in fit.recipe.conventions.categories for name in items)
            if factor is not None and not _stands_apart(factor, items, direct, fitted["cov"], positions):
                factor = None
            for name, measure, source in _wanted(items, factor, direct, is_ordinal):
                labels.append((place, name))
                only = None if source is None else positions[source]
                shares[-1].append(common | {"measure": measure, "factor": only})
    asked = Interval.of(fit, findings.level, None, None, None)
    found = Derived(fit, {"shares": shares}).columns(asked)
    for at, (place, name) in enumerate(labels):
        ends = None if asked.kind == "wald" else (found["ci_lower"][at], found["ci_upper"][at])
        findings.add(place, name, found["est"][at], found["se"][at], ends)
    if not ((found["est"] >= 0) & (found["est"] <= 1)).all():
        findings.warnings.append(
            "the factor model is improper, so some omegas are undefined or out of range."
        )
    elif np.isnan(found["se"]).any():
        findings.warnings.append("omega has no interval, because the fit has no standard errors.")


def _stands_apart(
    factor: str, items: dict[str, float], direct: dict[str, list[str]], cov: Floats, positions: dict[str, int]
) -> bool:
    """A factor has a share of a sum only if the items' other factors are under it or unrelated."""
    under = [factor, *_under(factor, direct)]
    own = positions[factor]
    others = [
        positions[name]
        for name, loaded in direct.items()
        if name not in under and not items.keys().isdisjoint(loaded)
    ]
    return all(cov[own, other] ** 2 <= 1e-10 * abs(cov[own, own] * cov[other, other]) for other in others)


def _wanted(
    items: dict[str, float], factor: str | None, direct: dict[str, list[str]], is_ordinal: bool
) -> list[tuple[str, str, str | None]]:
    """Each coefficient's name, and the core's `Measure` and factor for it."""
    sources = [name for name, own in direct.items() if not items.keys().isdisjoint(own)]
    omegas: list[tuple[str, str | None]] = [("omega_total", None)]
    if factor is not None and sources != [factor]:
        omegas.append(("omega_hierarchical", factor))
    wanted = [(name, "answers", source) for name, source in omegas]
    wanted += [(f"ordinal_{name}", "responses", source) for name, source in omegas if is_ordinal]
    return wanted + [("ave", "extracted", None)] * (len(sources) == 1)
