"""Path diagrams: nothing overlaps, arrows point the right way, and names stay text."""

from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from latentia import ModelError
from latentia.plots.diagram import path_diagram, to_dot
from latentia.plots.graph import Graph


def factors(*sizes, covary=True):
    names = [f"f{number + 1}" for number in range(len(sizes))]
    ends = np.cumsum(sizes)
    lines = [
        f"{name} =~ " + " + ".join(f"x{item + 1}" for item in range(end - size, end))
        for name, size, end in zip(names, sizes, ends, strict=True)
    ]
    return "; ".join(lines + [f"{a} ~~ {b}" for a, b in combinations(names, 2) if covary])


MODELS = {
    "cfa": factors(3, 3, 3),
    "democracy": "ind60 =~ x1 + x2 + x3; dem60 =~ y1 + y2 + y3 + y4; dem65 =~ y5 + y6 + y7 + y8; "
    "dem60 ~ ind60; dem65 ~ ind60 + dem60; y1 ~~ y5; y2 ~~ y4 + y6; y3 ~~ y7; y4 ~~ y8; y6 ~~ y8",
    "mediation": "m ~ x; y ~ m + x",
    "parallel": "m1 ~ x; m2 ~ x; y ~ m1 + m2 + x; m1 ~~ m2",
    "serial": "m1 ~ x; m2 ~ x + m1; y ~ m1 + m2 + x",
    "feedback": "y1 ~ y2 + x1 + x2; y2 ~ y1 + x2 + x3; y1 ~~ y2",
    "mimic": "f =~ y1 + y2 + y3 + y4; f ~ age + sex + income; y1 ~ age",
    "second order": factors(3, 3, 3, 3, covary=False) + "; g =~ f1 + f2 + f3 + f4",
    "bifactor": factors(3, 3, 3, covary=False) + "; g =~ " + " + ".join(f"x{i + 1}" for i in range(9)),
    "growth": "i =~ t1 + t2 + t3 + t4; s =~ t1 + t2 + t3 + t4; i ~ x1 + x2; s ~ x1 + x2; i ~~ s; "
    "t1 ~ c1; t2 ~ c2; t3 ~ c3; t4 ~ c4",
    "composite": "ses <~ income + education + job; health =~ h1 + h2 + h3; health ~ ses; visits ~ health",
    "long names": "perceived_organizational_support =~ my organization really cares about my well-being + "
    "values_my_contribution + q3; AffectiveCommitmentToTheFirm =~ happy_to_spend_career_here + a2 + a3; "
    "AffectiveCommitmentToTheFirm ~ perceived_organizational_support + years_with_current_employer",
    "structural": factors(3, 3, 3, 3, 3, covary=False)
    + "; f3 ~ f1 + f2; f4 ~ f3 + f1; f5 ~ f3 + f4; f1 ~~ f2",
    "sixty items": factors(*[10] * 6),
    "covariances only": "a ~~ b + c; b ~~ c",
}


def table(model):
    """Rows as a fit would give them, with made-up values."""
    rows = []
    for line in model.split("; "):
        lhs, op, rhs = line.split(" ", 2)
        rows += [(lhs, op, name, op == "=~" and not place) for place, name in enumerate(rhs.split(" + "))]
    endogenous = dict.fromkeys(rhs if op == "=~" else lhs for lhs, op, rhs, _ in rows if op != "~~")
    rows += [(name, "~~", name, False) for name in endogenous] + [(rows[0][0], "~1", "", False)]
    result = pd.DataFrame(rows, columns=["lhs", "op", "rhs", "fixed"])
    return result.assign(value=np.random.default_rng(0).uniform(-0.3, 0.95, len(rows)))


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def check_clean(figure, n_names):
    figure.canvas.draw()
    ax = figure.axes[0]
    labels, names = ax.texts[:-n_names], ax.texts[-n_names:]
    shapes = [patch.get_transform().transform_path(patch.get_path()) for patch in ax.patches]
    boxes = [text.get_window_extent() for text in labels]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert not any(first.intersects_path(second) for first, second in combinations(shapes, 2))
    assert not any(shape.intersects_bbox(box) for shape in shapes for box in boxes)
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    lines = np.vstack([ax.transData.transform(line[3:-3]) for line in ax.collections[0].get_segments()])
    for shape, name in zip(shapes, names, strict=True):
        assert shape.contains_points(name.get_window_extent().corners()).all()
        assert not shape.contains_points(lines).any()


@pytest.mark.parametrize("name", MODELS)
def test_nothing_overlaps(name):
    rows = table(MODELS[name])
    check_clean(path_diagram(rows), len(Graph.of(rows).names))


def test_given_axes_are_used_at_their_own_size():
    figure, ax = plt.subplots(figsize=(4, 4))
    assert path_diagram(table(MODELS["cfa"]), ax=ax) is figure
    check_clean(figure, 12)


@pytest.mark.parametrize("seed", range(8))
def test_any_model_is_drawn_in_full(seed):
    rng = np.random.default_rng(seed)
    pairs = (rng.choice(list("abcdefghi"), 2, replace=False) for _ in range(12))
    lines = {f"{a} {rng.choice(['=~', '~', '~', '~~'])} {b}": None for a, b in pairs}
    rows = table("; ".join(lines))
    ax = path_diagram(rows).axes[0]
    assert len(ax.collections[0].get_segments()) == len(rows) - 1
    assert len({text.get_position() for text in ax.texts}) == len(ax.texts)


@pytest.mark.parametrize(("model", "tail", "head"), [("a =~ b", 0, 1), ("a ~ b", 1, 0), ("a <~ b", 1, 0)])
def test_arrows_point_from_cause_to_effect(model, tail, head):
    rows = table(model).head(1).assign(value=-0.456)
    assert f'n{tail} -> n{head} [label="−0.46"' in to_dot(rows)
    ax = path_diagram(rows).axes[0]
    assert [text.get_text() for text in ax.texts] == ["−0.46", "a", "b"]
    tip = ax.collections[1].get_paths()[0].vertices[0]
    assert np.argmin([np.linalg.norm(tip - text.get_position()) for text in ax.texts[1:]]) == head


def test_rows_that_say_nothing_are_left_out():
    rows = table("y ~ a + b + c; a ~~ b + a; f =~ y; f ~~ f").assign(value=1.0)
    rows.loc[[2, 3, 4], "fixed"] = True
    rows.loc[2, "value"] = 0
    graph = Graph.of(rows)
    assert [edge[:2] for edge in graph.edges + graph.variances] == [
        ("a", "y"),
        ("b", "y"),
        ("f", "y"),
        ("y", "y"),
    ]


def test_names_stay_text():
    rows = table(r'$\bad{$ =~ "];x->y + <b>a</b> + back\ + &lt;')
    dot = to_dot(rows)
    for label in [r'"$\\bad{$"', r'"\"];x->y"', '"<b>a</b>"', r'"back\\"', '"&amp;lt;"']:
        assert f"[label={label}, shape=" in dot
    check_clean(path_diagram(rows), 5)


def test_a_huge_model_is_refused_but_exported():
    rows = table(factors(300))
    with pytest.raises(ModelError, match="250 variables"):
        path_diagram(rows)
    assert to_dot(rows).count("shape=box") == 300
