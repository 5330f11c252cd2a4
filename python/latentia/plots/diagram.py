"""Path diagrams, as a figure or as Graphviz source."""

import re

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Ellipse, Rectangle
from matplotlib.textpath import text_to_path

from latentia.arrays import Floats
from latentia.errors import ModelError
from latentia.plots.canvas import canvas, plain
from latentia.plots.graph import Graph
from latentia.plots.layout import Node, place
from latentia.plots.routing import Route, route
from latentia.results.document import printable

MAX_VARIABLES = 250
MAX_ARROWS = 1_000
#: In inches. A larger drawing is scaled down, as its pixels would fill the memory.
LARGEST_PAGE = 50
#: Font sizes in points.
NAME_SIZE, LABEL_SIZE = 10, 8
INK, LATENT_FILL = "#222222", "#E8F1F8"


def path_diagram(table: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """Draw latent variables as ellipses and observed ones as boxes. Fixed parameters are dashed.

    Parameters
    ----------
    table : DataFrame
        The parameters of one block: ``lhs``, ``op``, ``rhs``, ``value`` and ``fixed``. Its ``group`` and
        ``level``, if it has them, are the caption.
    ax : Axes, optional
        Where to draw, scaled to fit. By default, a new figure of the size that the model needs.
    """
    graph = Graph.of(table)
    if not 0 < len(graph.names) <= MAX_VARIABLES or len(graph.edges) > MAX_ARROWS:
        raise ModelError(
            f"a path diagram shows 1 to {MAX_VARIABLES} variables and up to {MAX_ARROWS:,} arrows; this "
            f"model has {len(graph.names):,} and {len(graph.edges):,}. Export it as DOT and draw it with "
            "Graphviz."
        )
    texts = {name: _wrapped(printable(name), 14 if name in graph.latent else 32) for name in graph.names}
    nodes = {name: _node(text, name in graph.latent) for name, text in texts.items()}
    place(graph, nodes)
    routes = route(graph, nodes)
    figure, ax, scale = _page(ax, list(nodes.values()), routes, _caption(table))
    _draw_routes(ax, routes, scale)
    for name, node in nodes.items():
        width, height = 2 * node.half_width, 2 * node.half_height
        shape = (
            Ellipse((node.x, node.y), width, height, facecolor=LATENT_FILL)
            if node.is_round
            else Rectangle((node.x - width / 2, node.y - height / 2), width, height, facecolor="white")
        )
        shape.set(edgecolor=INK, linewidth=scale, zorder=3)
        ax.add_patch(shape)
        _write(ax, node.centre, texts[name], size=NAME_SIZE * scale)
    return figure


def to_dot(table: pd.DataFrame) -> str:
    """The same diagram in Graphviz's DOT language."""
    graph = Graph.of(table)
    ids = {name: f"n{position}" for position, name in enumerate(graph.names)}
    lines = ["rankdir=LR"]
    for name in graph.names:
        lines.append(
            f"{ids[name]} [label={_dot_text(name)}, shape={'ellipse' if name in graph.latent else 'box'}]"
        )
    for edge in graph.edges + graph.variances:
        style = ", dir=both, constraint=false" * (edge.op == "~~") + ", style=dashed" * edge.fixed
        lines.append(f"{ids[edge.source]} -> {ids[edge.target]} [label={_dot_text(edge.label)}{style}]")
    return "digraph model {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _dot_text(text: str) -> str:
    return '"' + text.translate(str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "&": "&amp;"})) + '"'


def _wrapped(name: str, width: int) -> str:
    """A name on up to three lines, broken after spaces, dots and underscores, or before a capital."""
    name = " ".join(name.split())
    name = name if len(name) <= 90 else f"{name[:70]}…{name[-15:]}"
    lines = [""]
    for word in re.split(r"(?<=[ ._])|(?<=[a-z])(?=[A-Z])", name):
        if lines[-1] and len(lines[-1] + word) > max(width, len(name) / 2.5) and len(lines) < 3:
            lines.append("")
        lines[-1] += word
    return "\n".join(line.strip() for line in lines)


def _node(text: str, is_latent: bool) -> Node:
    font, lines = FontProperties(size=NAME_SIZE), text.split("\n")
    width = max(text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines) / 72
    height = len(lines) * NAME_SIZE * 1.2 / 72
    if is_latent:
        return Node(max(0.45, 0.63 * width + 0.08), max(0.3, 0.8 * height + 0.06), is_round=True)
    return Node(max(0.26, width / 2 + 0.09), height / 2 + 0.07, is_round=False)


def _caption(table: pd.DataFrame) -> str:
    """The block's group and level, if the model has several."""
    places = [f"{name} {table[name].iloc[0]}" for name in ("group", "level") if name in table]
    caption = printable(", ".join(places))
    return caption[:1].upper() + caption[1:]


def _page(
    ax: Axes | None, nodes: list[Node], routes: list[Route], caption: str
) -> tuple[Figure, Axes, float]:
    """Axes that show everything, and how many inches of the page an inch of the layout takes."""
    boxes = [(node.centre, node.half_size) for node in nodes]
    boxes += [(found.label_at, found.label_half_size) for found in routes]
    corners = [centre + sign * half_size for centre, half_size in boxes for sign in (-1, 1)]
    points = np.vstack([*corners, *(found.points for found in routes)])
    low, high = points.min(axis=0) - 0.15, points.max(axis=0) + 0.15
    high[1] += 0.25 * bool(caption)
    figure, axes = canvas(ax, *(high - low) * min(1, LARGEST_PAGE / max(high - low)))
    if ax is None:
        figure.set_layout_engine("none")
        axes.set_position((0, 0, 1, 1))
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    axes.set_axis_off()
    scale = float(np.min(np.divide(axes.bbox.size, figure.dpi * (high - low))))
    if caption:
        _write(axes, np.array([(low[0] + high[0]) / 2, high[1] - 0.15]), caption, size=NAME_SIZE * scale)
    return figure, axes, scale


def _draw_routes(ax: Axes, routes: list[Route], scale: float) -> None:
    heads = []
    for found in routes:
        is_loop = found.edge.source == found.edge.target
        for points in [found.points, found.points[::-1]][: 1 + (found.edge.op == "~~")]:
            heads.append(_arrowhead(points, 0.06 if is_loop else 0.09))
        backdrop = {"facecolor": "white", "edgecolor": "none", "pad": scale}
        _write(ax, found.label_at, found.edge.label, size=LABEL_SIZE * scale, bbox=backdrop)
    lines, styles = (
        [found.points for found in routes],
        ["--" if found.edge.fixed else "-" for found in routes],
    )
    ax.add_collection(LineCollection(lines, colors=INK, linewidths=0.8 * scale, linestyles=styles or "-"))
    ax.add_collection(PolyCollection(heads, facecolors=INK, linewidths=0, zorder=2))


def _arrowhead(points: Floats, length: float) -> Floats:
    """A triangle whose tip is the last of the points."""
    tip = points[-1]
    back = points[::-1][np.argmax(np.linalg.norm(points[::-1] - tip, axis=1) >= length)] - tip
    back *= length / (np.linalg.norm(back) or 1)
    side = 0.33 * np.array([-back[1], back[0]])
    return np.array([tip, tip + back + side, tip + back - side])


def _write(ax: Axes, at: Floats, text: str, size: float, bbox: dict[str, object] | None = None) -> None:
    ax.text(
        at[0],
        at[1],
        plain(text),
        size=size,
        bbox=bbox,
        color=INK,
        ha="center",
        va="center",
        usetex=False,
        zorder=4,
    )
