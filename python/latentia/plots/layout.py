"""Where the variables of a path diagram go, in inches.

Causes flow from left to right. Indicators stand in a stack at the right edge, or at the left edge
if their factor is exogenous; a general factor faces its indicators from the other side.
"""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from latentia.arrays import Floats, Positions
from latentia.plots.graph import Graph

#: Between the centres of two structural variables in one column.
SPACING = 1.2
#: A factor model with more indicators than this is drawn in two halves.
TALL = 24
#: With more structural arrows than this, the search for a tidy order would take too long.
MOST_SEARCHED = 80


@dataclass
class Node:
    half_width: float
    half_height: float
    is_round: bool
    is_indicator: bool = False
    x: float = 0.0
    y: float = 0.0

    @property
    def centre(self) -> Floats:
        return np.array([self.x, self.y])

    @property
    def half_size(self) -> Floats:
        return np.array([self.half_width, self.half_height])

    def level(self, points: Floats) -> Floats:
        """Below 1 inside the shape, and 1 on its outline."""
        scaled = (points - self.centre) / self.half_size
        level: Floats = np.linalg.norm(scaled, 2 if self.is_round else np.inf, axis=-1)
        return level


def place(graph: Graph, nodes: Mapping[str, Node]) -> None:
    """Give each node its position."""
    measured: dict[str, list[str]] = {}
    for edge in graph.edges:
        if edge.op == "=~" and edge.target not in graph.latent:
            measured.setdefault(edge.source, []).append(edge.target)
            nodes[edge.target].is_indicator = True
    outer = _outer(graph, measured, nodes)
    inner = [name for name in graph.names if not nodes[name].is_indicator and name not in outer]
    arrows = [(e.source, e.target) for e in graph.edges if e.op != "~~" and {e.source, e.target} <= {*inner}]
    ranks = _ranks(inner, arrows)
    factors = sorted((name for name in inner if name in measured), key=ranks.__getitem__)
    left = _left_factors(graph, {name: measured[name] for name in factors}, arrows)
    right = [name for name in factors if name not in left]

    left_items = _stack(graph, nodes, [measured[name] for name in left])
    right_items = _stack(graph, nodes, [measured[name] for name in [*right, *outer] if name in measured])
    for side in (left, right, outer):
        _face_indicators(graph, nodes, side)
    last = max(min(ranks[name] for name in right), bool(left)) if right else len(inner)
    ranks = {name: last if name in right else min(rank, last) for name, rank in ranks.items()}
    middle = [[name for name in inner if ranks[name] == rank] for rank in sorted({*ranks.values()})]
    columns = [column for column in (left_items, *middle, right_items, outer) if column]
    for column in middle:
        _start_column(nodes, column, measured)
    _space_columns(graph, nodes, columns)
    if 0 < len(arrows) <= MOST_SEARCHED:
        # A lone first cause or last outcome stays on the centre line.
        pinned = {*measured, *(column[0] for column in (middle[0], middle[-1]) if len(column) == 1)}
        _untangle({name: nodes[name] for name in inner}, pinned, arrows)
        _space_columns(graph, nodes, columns)


def _outer(graph: Graph, measured: Mapping[str, list[str]], nodes: Mapping[str, Node]) -> list[str]:
    """General factors, and covariates that act only on indicators."""
    structural = {
        name
        for edge in graph.edges
        if edge.op != "~~" and not nodes[edge.target].is_indicator
        for name in (edge.source, edge.target)
    }
    sources = {edge.source for edge in graph.edges if edge.op != "~~"} - structural

    def is_general(name: str) -> bool:
        parts = [{*items} for items in measured.values() if {*items} < {*measured[name]}]
        return any(first.isdisjoint(second) for first in parts for second in parts)

    return [
        name
        for name in graph.names
        if name in sources and not nodes[name].is_indicator and (name not in measured or is_general(name))
    ]


def _ranks(names: list[str], arrows: list[tuple[str, str]]) -> dict[str, int]:
    """The length of the longest path to each variable. The members of a feedback loop share a rank."""
    index = {name: position for position, name in enumerate(names)}
    reaches = np.eye(len(names), dtype=bool)
    for source, target in arrows:
        reaches[index[source], index[target]] = True
    for via in range(len(names)):
        reaches |= reaches[:, [via]] & reaches[via]
    precedes, ranks = reaches & ~reaches.T, np.zeros(len(names), dtype=int)
    for position in np.argsort(precedes.sum(axis=0)):
        ranks[position] = ranks[precedes[:, position]].max(initial=-1) + 1
    return dict(zip(names, ranks.tolist(), strict=True))


def _left_factors(graph: Graph, factors: Mapping[str, list[str]], arrows: list[tuple[str, str]]) -> list[str]:
    """Exogenous factors, or half of a tall model's, unless other arrows would have to reach their items."""
    causes = {source for source, _ in arrows} - {target for _, target in arrows}
    left = [name for name in factors if name in causes]
    if not arrows and len(factors) >= 4 and sum(map(len, factors.values())) > TALL:
        left = list(factors)[: len(factors) // 2]
    items = {item for name in left for item in factors[name]}
    side = items | {*left}
    touching = ({edge.source, edge.target} for edge in graph.edges if {edge.source, edge.target} & items)
    return left if all(ends <= side for ends in touching) else []


def _stack(graph: Graph, nodes: Mapping[str, Node], blocks: list[list[str]]) -> list[str]:
    """Stack the indicators, a block for each factor, and return them from the top down."""
    items = list(dict.fromkeys(item for block in blocks for item in block))
    if not items:
        return []
    width, height = (
        max(nodes[item].half_width for item in items),
        max(nodes[item].half_height for item in items),
    )
    n_ends = sum((edge.source in items) + (edge.target in items) for edge in graph.edges)
    pitch = 2 * height + (0.1 if n_ends == len(items) else 0.34)
    waiting, top = {*items}, 0.0
    for block in blocks:
        if block := [item for item in block if item in waiting]:
            room = max(len(block) * pitch + 0.2, 1.5)
            for position, item in enumerate(block):
                nodes[item].y = top - room / 2 + ((len(block) - 1) / 2 - position) * pitch
            waiting, top = waiting - {*block}, top - room
    for item in items:
        nodes[item].y -= top / 2
        nodes[item].half_width = width
    return items


def _face_indicators(graph: Graph, nodes: Mapping[str, Node], names: list[str]) -> None:
    """Put each variable level with the indicators that it points to, as far as there is room."""
    for name in names:
        targets = [nodes[edge.target] for edge in graph.edges if edge.source == name and edge.op != "~~"]
        nodes[name].y = float(np.median([node.y for node in targets if node.is_indicator]))
    column = sorted((nodes[name] for name in names), key=lambda node: -node.y)
    wanted = sum(node.y for node in column)
    for above, below in pairwise(column):
        gap = 0.85 if below.is_round else 0.3
        below.y = min(below.y, above.y - above.half_height - below.half_height - gap)
    shift = (wanted - sum(node.y for node in column)) / max(len(column), 1)
    for node in column:
        node.y += shift


def _start_column(nodes: Mapping[str, Node], column: list[str], placed: Container[str]) -> None:
    """Stack the rest of a column in the middle, or below those of its nodes that are `placed`."""
    taken = [nodes[name].y for name in column if name in placed]
    top = min(taken) - SPACING if taken else (len(column) - 1) * SPACING / 2
    for position, name in enumerate(name for name in column if name not in placed):
        nodes[name].y = top - position * SPACING


def _space_columns(graph: Graph, nodes: Mapping[str, Node], columns: list[list[str]]) -> None:
    """Leave room between columns for labels, and more where arrows are steep or many."""
    for before, after in pairwise(columns):
        first, second = {*before}, {*after}
        rises = [
            abs(nodes[edge.source].y - nodes[edge.target].y) * (0.6 if edge.op == "~~" else 0.8)
            for edge in graph.edges
            if {edge.source, edge.target} & first and {edge.source, edge.target} & second
        ]
        crowding = 0.25 * min(len(rises) - max(len(before), len(after)), 12)
        gap = max(1.1 + max(crowding, 0), max(rises, default=0))
        widths = sum(max(nodes[name].half_width for name in column) for column in (before, after))
        for name in after:
            nodes[name].x = nodes[before[0]].x + widths + gap


def _untangle(nodes: Mapping[str, Node], pinned: Container[str], arrows: list[tuple[str, str]]) -> None:
    """Move and swap nodes within their columns for as long as the picture improves."""
    names, points = list(nodes), np.array([node.centre for node in nodes.values()])
    ends = np.array([[names.index(name) for name in arrow] for arrow in arrows])
    free = np.flatnonzero([name not in pinned for name in names])
    reach = int(2 * np.abs(points[:, 1]).max() / SPACING) + 2
    best, improved = _clutter(points, ends), True
    while improved:
        improved = False
        for moved in free:
            for height in np.arange(reach, -reach - 1, -1) * SPACING / 2:
                trial = points.copy()
                trial[moved, 1] = height
                trial[free[np.isclose(points[free], trial[moved]).all(axis=1)], 1] = points[moved, 1]
                if (clutter := _clutter(trial, ends)) < best - 1e-9:
                    points, best, improved = trial, clutter, True
    for node, height in zip(nodes.values(), points[:, 1].tolist(), strict=True):
        node.y = height


def _clutter(points: Floats, ends: Positions) -> float:
    """A penalty for nodes that touch, and for arrows that graze a node, cross or slant."""
    places = points[:, 0] + 1j * points[:, 1]
    start, span = places[ends[:, 0], None], (places[ends[:, 1]] - places[ends[:, 0]])[:, None]
    touching = np.count_nonzero(np.abs(places[:, None] - places) < SPACING - 1e-6) - len(places)
    if touching:
        return 1e9 * touching
    # Each node in each arrow's own coordinates: along it from 0 to 1, and to its side.
    local = (places - start) / span
    between = (local.real > 1e-6) & (local.real < 1 - 1e-6)
    grazing = np.count_nonzero(between & (np.abs(local.imag * span) < 0.7))
    straddles = local.imag[:, ends[:, 0]] * local.imag[:, ends[:, 1]] < -1e-9
    return float(12 * grazing + np.count_nonzero(straddles & straddles.T) + 0.3 * (span.imag**2).sum())
