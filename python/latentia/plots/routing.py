"""The curves and labels of a path diagram. Each takes the emptiest of a few candidate places."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from latentia.arrays import Flags, Floats
from latentia.plots.graph import Edge, Graph
from latentia.plots.layout import Node

#: The side of a cell of the map of what has been drawn, in inches.
CELL = 0.03
LOOP_RADIUS = 0.085
#: The cost of a cell under a node or label, where one under a line costs 1.
SOLID = 1000


@dataclass
class Route:
    edge: Edge
    points: Floats
    label_at: Floats

    @property
    def label_half_size(self) -> Floats:
        return np.array([0.03 + 0.033 * len(self.edge.label), 0.07])


class _Ink:
    """A coarse map of the page. Whatever lies beyond it is empty."""

    def __init__(self, nodes: Mapping[str, Node]) -> None:
        centres = np.array([node.centre for node in nodes.values()])
        margin = 2 + max(node.half_width for node in nodes.values()) + np.ptp(centres, axis=0)[::-1] * 0.3
        self._origin = centres.min(axis=0) - margin
        self._cells = np.zeros(((np.ptp(centres, axis=0) + 2 * margin) / CELL).astype(int), dtype=np.int32)
        for node in nodes.values():
            box = self.box(node.centre, node.half_size + 0.02)
            grid = np.moveaxis(np.indices(box.shape), 0, -1) - (np.array(box.shape) - 1) / 2
            box += SOLID * (node.level(node.centre + grid * CELL) < 1.15)

    def _index(self, points: Floats) -> np.ndarray:
        return np.asarray(np.clip((points - self._origin) // CELL, 0, np.array(self._cells.shape) - 1), int)

    def box(self, centre: Floats, half_size: Floats) -> np.ndarray:
        """The cells under a rectangle, as a view."""
        (left, bottom), (right, top) = self._index(np.array([centre - half_size, centre + half_size]))
        return self._cells[left : right + 1, bottom : top + 1]

    def along(self, points: Floats) -> np.ndarray:
        return np.asarray(self._cells[*self._index(points).T])

    def draw(self, points: Floats, amount: int = 1) -> None:
        self._cells[*self._index(points).T] += amount


def route(graph: Graph, nodes: Mapping[str, Node]) -> list[Route]:
    """Arrows first, as they want to be straight; then covariances, variances and labels."""
    ink, routes = _Ink(nodes), []
    middle = float(np.mean([node.x for node in nodes.values()]))
    arrows = {(edge.source, edge.target) for edge in graph.edges if edge.op != "~~"}

    def priority(edge: Edge) -> tuple[bool, float]:
        return edge.op == "~~", float(np.linalg.norm(nodes[edge.source].centre - nodes[edge.target].centre))

    for edge in sorted(graph.edges, key=priority):
        is_mutual = {(edge.source, edge.target), (edge.target, edge.source)} <= arrows
        points = _best_curve(edge, nodes, ink, middle, is_mutual)
        ink.draw(points)
        routes.append(Route(edge, points, points[0]))
    for found in routes:
        for head in found.points[[2, -3] if found.edge.op == "~~" else [-3]]:
            ink.box(head, np.full(2, 0.02))[:] += 30
    loops = [_loop(edge, nodes[edge.source], ink, middle) for edge in graph.variances]
    for found in routes:
        _place_label(found, nodes, ink)
    return routes + loops


def _best_curve(edge: Edge, nodes: Mapping[str, Node], ink: _Ink, middle: float, is_mutual: bool) -> Floats:
    source, target = nodes[edge.source], nodes[edge.target]
    best, lowest = np.empty(0), np.inf
    for order, offset in enumerate(_offsets(edge, nodes, middle, is_mutual)):
        points = _curve(source, target, offset)
        under = ink.along(points[_is_clear_of(source, points) & _is_clear_of(target, points)])
        # Crossing a line is better than a detour; running along it, or through a node, is not.
        crossings = int(np.count_nonzero(under))
        if crossings < 0.6 * len(under) and (not offset.any() or source.is_indicator):
            crossings = 0
        cost = 100 * int(np.count_nonzero(under >= SOLID)) + crossings + 2 * order
        if cost < lowest:
            best, lowest = points, cost
        if lowest <= 2 * order:
            break
    return best


def _offsets(edge: Edge, nodes: Mapping[str, Node], middle: float, is_mutual: bool) -> Floats:
    """How far an edge might bulge to one side, the preferred bulge first."""
    source, target = nodes[edge.source], nodes[edge.target]
    span = target.centre - source.centre
    length = float(np.linalg.norm(span))
    normal = np.array([-span[1], span[0]]) / length
    outward = 1 if normal[0] * (source.x - middle) > 0 else -1
    if is_mutual and edge.op != "~~":
        bends = [share * length for share in (0.25, 0.4, 0.6)]
    elif source.x != target.x:
        bends = [0, *(side * share * length for share in (0.1, 0.2, 0.3, 0.45, 0.6) for side in (1, -1))]
    elif source.is_indicator:
        bends = [outward * (0.15 + 0.55 * length) * share for share in (1, 1.3, 1.7)]
    else:
        low, high = sorted([source.y, target.y])
        n_passed = sum(node.x == source.x and low < node.y < high for node in nodes.values())
        depth = 0.6 + 0.75 * n_passed + 0.4 * is_mutual
        bends = [side * depth * share for share in (1, 1.4, 1.9, 2.6) for side in (outward, -outward)]
        bends = bends if edge.op == "~~" else [0, *bends]
    return np.outer(bends, normal)


def _is_clear_of(node: Node, points: Floats) -> Flags:
    return np.asarray((np.abs(points - node.centre) > node.half_size + 0.08).any(axis=1))


def _curve(source: Node, target: Node, offset: Floats) -> Floats:
    """A cubic Bézier curve between two outlines, its control points moved by `offset`, evenly sampled."""

    def port(node: Node, other: Node) -> Floats:
        # In a stack, only the middle of a side can be reached without touching the neighbours.
        side = float(np.sign(other.x - node.x or offset[0])) * node.is_indicator
        return np.array([node.x + side * node.half_width * 0.999, node.y])

    start, end = port(source, target), port(target, source)
    pull = (end - start) * (0.12 if source.x == target.x else 0.3)
    time = np.linspace(0, 1, 200)[:, None]
    points = (
        (1 - time) ** 3 * start
        + 3 * (1 - time) ** 2 * time * (start + pull + offset)
        + 3 * (1 - time) * time**2 * (end - pull + offset)
        + time**3 * end
    )
    points = _outside(target, _outside(source, points)[::-1])[::-1]
    travelled = np.r_[0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()]
    even = np.linspace(0, travelled[-1], max(int(travelled[-1] / CELL * 1.5), 10))
    return np.column_stack([np.interp(even, travelled, axis) for axis in points.T])


def _outside(node: Node, points: Floats) -> Floats:
    """The part of a curve from where it leaves `node`."""
    levels = node.level(points)
    first = max(int(np.argmax(levels >= 1)), 1)
    share = (1 - levels[first - 1]) / (levels[first] - levels[first - 1])
    return np.vstack([points[first - 1] + share * (points[first] - points[first - 1]), points[first:]])


def _loop(edge: Edge, node: Node, ink: _Ink, middle: float) -> Route:
    """A variance, as a small loop on the freest side of its node."""
    side = 1 if node.x >= middle else -1
    directions: list[tuple[float, float]] = [(side, 0), (0, 1), (0, -1), (-side, 0)]
    if node.is_round:
        directions += [(-0.7, 0.7), (0.7, 0.7), (-0.7, -0.7), (0.7, -0.7)]
    options = []
    for direction in np.array(directions):
        angles = np.arctan2(direction[1], direction[0]) + np.linspace(-np.pi, np.pi, 50)
        centre = node.centre + direction * (node.half_size + 0.055)
        circle = centre + LOOP_RADIUS * np.column_stack([np.cos(angles), np.sin(angles)])
        points = _outside(node, _outside(node, circle)[::-1])
        for toward in [(side, 0), (-side, 0)] if node.is_indicator and direction[1] else [direction]:
            found = Route(edge, points, centre)
            found.label_at = centre + np.multiply(toward, LOOP_RADIUS + 0.02 + found.label_half_size)
            found.label_at[1] += 0.06 * direction[1] * (toward[1] == 0)
            cost = ink.box(found.label_at, found.label_half_size).sum() + ink.along(points[9:-9]).sum()
            cost += 2 * (ink.box(centre, np.full(2, LOOP_RADIUS)) % SOLID).sum()
            options.append((cost, found))
    best = min(options, key=lambda option: option[0])[1]
    ink.draw(best.points, 20)
    ink.box(best.label_at, best.label_half_size)[:] += SOLID
    return best


def _place_label(found: Route, nodes: Mapping[str, Node], ink: _Ink) -> None:
    """On its own line: near the indicator for a loading, otherwise near the middle."""
    points, half_size = found.points, found.label_half_size
    wanted = len(points) // 2
    if found.edge.op == "=~" and nodes[found.edge.target].is_indicator:
        wanted = int(np.argmin(np.abs(np.abs(points[:, 0] - points[-1, 0]) - 0.42)))
    ink.draw(points, -1)
    lowest = np.inf
    for step in sorted(range(wanted % 2, len(points), 2), key=lambda step: abs(step - wanted)):
        if (detour := 0.06 * abs(step - wanted)) >= lowest:
            break
        # Beside another line, it would be unclear which one the label belongs to.
        nearby = np.count_nonzero(ink.box(points[step], half_size + 0.12) % SOLID)
        if (cost := ink.box(points[step], half_size).sum() + 0.35 * nearby + detour) < lowest:
            found.label_at, lowest = points[step], cost
    ink.draw(points)
    ink.box(found.label_at, half_size)[:] += SOLID
