"""Standardized solutions, effects, tests, residuals, scores, composites and SAM against lavaan."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from test_sem_options import SCALAR, TWO, schools

import latentia as lt
from latentia_r import cross_check, session
from latentia_r.lavaan_call import Aliases, lavaan_call

pytestmark = pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")

SCRIPT = Path(__file__).with_name("toolbox.R")
MEDIATION = TWO + "visual ~ a*x9\ntextual ~ b*visual + c*x9 + x8\nx7 ~ textual\nab := a*b\nall := c + a*b\n"
TIED = "visual =~ x1 + a*x2 + b*x3\ntextual =~ x4 + d*x5 + d*x6\n"
GROUPS = {"group": "school", "group_equal": SCALAR}
#: Whether the data have gaps, and the options.
SETTINGS = [
    (False, {}),
    (False, {"estimator": "MLM"}),
    (False, {"estimator": "MLR"}),
    (False, {"estimator": "GLS"}),
    (False, {"estimator": "ULS"}),
    (False, {"estimator": "WLS"}),
    (False, {"sampling_weights": "weight"}),
    (False, {"cluster": "room"}),
    (False, GROUPS),
    (False, GROUPS | {"estimator": "MLM"}),
    (True, {}),
    (True, GROUPS | {"estimator": "MLR"}),
]
settings = pytest.mark.parametrize(("gaps", "options"), SETTINGS, ids=str)


def lavaan(function, fit, **arguments):
    bridge = str(Path(session.__file__).with_name("lavaan.R"))
    return session.call(SCRIPT, function, bridge=bridge, call=lavaan_call(fit, Aliases()), **arguments)


def close(ours, theirs, floor=1e-5):
    assert_allclose(np.asarray(ours, dtype=float), np.asarray(theirs, dtype=float), rtol=1e-3, atol=floor)


def keyed(table):
    """By name, and then by position among the groups."""
    names = pd.Series(
        [
            lhs if op == ":=" else op.join(sorted((lhs, rhs)) if op == "~~" else (lhs, rhs))
            for lhs, op, rhs in zip(table["lhs"], table["op"], table["rhs"], strict=True)
        ]
    )
    return table.set_axis(names + "." + names.groupby(names).cumcount().astype(str)).sort_index()


@settings
def test_standardized_and_wald(gaps, options):
    fit = lt.sem(MEDIATION, schools(gaps), **options)
    for kind in ("std_all", "std_lv", "std_nox"):
        theirs = keyed(lavaan("standardized", fit, type=kind.replace("_", ".")))
        close(keyed(fit.standardized(kind))[["est", "se"]], theirs[["est.std", "se"]])
    for constraints in ("a == b\nc == 0", "ab == 0.1\nexp(a) == b^2"):
        close(fit.wald_test(constraints), lavaan("wald", fit, constraints=constraints))


@pytest.mark.parametrize("options", [{}, {"estimator": "MLR"}], ids=str)
def test_effects_round_a_loop(options):
    model = "x1 ~ a*x4 + c*x2\nx4 ~ b*x1 + x5\nx1 ~~ x4\ntotal := c/(1 - a*b)\nindirect := total - c"
    fit = lt.sem(model, schools(), **options)
    ours = fit.effects(causes="x2", outcomes="x1").set_index("effect").loc[["total", "indirect"]]
    theirs = session.call("lavaan", "results", **lavaan_call(fit, Aliases()), extras=[])["estimates"]
    close(ours[["est", "se"]], theirs[["est", "se"]].tail(2))


@settings
def test_score(gaps, options):
    model = TIED + "a == 2*b"
    fit = lt.cfa(TWO if "group" in options else model, schools(gaps), **options)
    for add in [None] + ["visual =~ x5\nx2 ~~ x3"] * ("group" not in options):
        ours, theirs = fit.score_test(add), lavaan("score", fit, add=add)
        close(ours.joint["chisq"], theirs["test"].loc[0, "X2"])
        # lavaan also counts the two equal intercepts that identify the factors' means.
        assert ours.joint["df"] == theirs["test"].loc[0, "df"] - 2 * ("group" in options)
        close(np.sort(ours.table["chisq"]), np.sort(theirs["uni"]["X2"]), 1e-4)
        if "X2.scaled" in theirs["uni"]:
            close(np.sort(ours.table["chisq_scaled"]), np.sort(theirs["uni"]["X2.scaled"]), 1e-4)
            if "group" not in options:
                close(ours.joint[["chisq_scaled", "chisq_robust"]], theirs["test"].loc[[1, 3], "X2"])


def test_score_of_a_curved_constraint_is_that_of_its_tangent():
    fit = lt.cfa(TIED + "a == b^2", schools())
    b = fit.estimates().set_index("label").loc["b", "est"]
    theirs = lavaan("score", lt.cfa(TIED + f"a == {2 * b:.10f}*b - {b**2:.10f}", schools()), add=None)
    close(np.sort(fit.score_test().table["chisq"]), np.sort(theirs["uni"]["X2"]))


@pytest.mark.parametrize("estimator", ["ML", "MLR"])
def test_two_levels(estimator):
    rng = np.random.default_rng(0)
    between = rng.normal(size=(100, 1)) + 0.6 * rng.normal(size=(100, 4))
    within = rng.normal(size=(800, 1)) + rng.normal(size=(800, 4))
    data = pd.DataFrame(within + np.repeat(between, 8, axis=0), columns=["y1", "y2", "y3", "y4"])
    model = "level: 1\nw =~ y1 + a*y2 + b*y3 + y4\nlevel: 2\nu =~ y1 + a*y2 + b*y3 + c*y4\n"
    fit = lt.sem(model, data.assign(room=np.arange(800) // 8), cluster="room", estimator=estimator)
    close(
        keyed(fit.standardized())[["est", "se"]],
        keyed(lavaan("standardized", fit, type="std.all"))[["est.std", "se"]],
        1e-4,
    )
    close(fit.wald_test("a == c"), lavaan("wald", fit, constraints="a == c"))
    ours, theirs = fit.score_test().table, lavaan("score", fit, add=None)["uni"]
    close(ours["chisq"], theirs["X2"], 1e-3)
    if estimator == "MLR":
        close(ours["chisq_scaled"], theirs["X2.scaled"], 1e-3)
    assert fit.matrices()["lambda"].loc[2].loc["y2", "u"] == fit.effects().query("level == 2")["est"].iloc[3]


@settings
@pytest.mark.parametrize("kind", ["standardized", "normalized"])
@pytest.mark.parametrize("model", [TWO, TWO + "visual + textual ~ x8 + x9"], ids=["cfa", "mimic"])
def test_residuals(model, kind, gaps, options):
    fit = lt.sem(model, schools(gaps), **options)
    theirs = lavaan("residual", fit, type=kind)
    close(fit.residuals(kind), theirs["cov"], 1e-3)
    if theirs["mean"] is not None:
        close(fit.residuals(kind, means=True), theirs["mean"], 1e-3)


@pytest.mark.parametrize("method", ["regression", "bartlett"])
@pytest.mark.parametrize(
    "model",
    [
        TWO,
        MEDIATION,
        TWO + "speed =~ x7 + x8 + x9\ng =~ visual + textual + speed",
        TWO + "x1 ~~ x4\nvisual =~ x5",
    ],
)
def test_scores(model, method):
    data = schools(gaps=True)
    fit = lt.sem(model, data.iloc[:200])
    new = data.iloc[200:].loc[:, "x1":"x9"]
    ours, theirs = fit.predict(new, method=method, se=True), lavaan("scores", fit, method=method, data=new)
    size = ours.shape[1] // 2
    close(ours.iloc[:, :size], theirs["scores"], 1e-4)
    close(ours.iloc[:, size:], theirs["se"])


COMPOSITES = [
    "C <~ x1 + x2 + x3\ntextual =~ x4 + x5 + x6\ntextual + x9 ~ C",
    "C <~ x1 + x2 + x3\nD <~ x4 + x5 + x6\nE <~ x9 + x8\nD ~ a*C + ageyr\nE ~ b*D + C\nab := a*b",
    "C <~ x1 + x2\nD <~ x4 + x5\nspeed =~ x7 + x8 + x9",
]


@pytest.mark.parametrize("model", [TWO, MEDIATION, TWO + "x2 ~ x9\nx2 ~~ x3", COMPOSITES[0]])
def test_matrices(model):
    fit = lt.sem(model, schools(), meanstructure=True)
    ours, theirs = fit.matrices(), lavaan("matrices", fit)
    assert set(ours) == {*theirs, "mean_lv"}
    for name, other in theirs.items():
        own = ours[name].loc[other["rows"]]
        close(own[other["columns"]] if own.ndim == 2 else own.to_frame(), other["values"])


@pytest.mark.parametrize("model", COMPOSITES)
@pytest.mark.parametrize(
    ("gaps", "options"),
    [
        (False, {}),
        (False, {"meanstructure": True, "information": "observed"}),
        (False, {"estimator": "MLR"}),
        (False, {"estimator": "MLM"}),
        (False, {"group": "school", "group_equal": ["composite_weights"]}),
        (True, {}),
    ],
    ids=str,
)
def test_composites(agrees, model, gaps, options):
    if gaps and model != COMPOSITES[0]:
        pytest.skip("lavaan takes minutes to converge on several composites with gaps")
    fit = lt.sem(model, schools(gaps), **options)
    table = cross_check(fit)
    # lavaan's intercept of a composite that depends on two others does not give it the mean wᵀE(x).
    agrees(table[~table["name"].str.startswith("E~1")])
    ours, theirs = keyed(fit.standardized()), keyed(lavaan("standardized", fit, type="std.all"))
    kept = ~ours.index.str.startswith("E~1")
    close(ours["se"][kept], theirs["se"][kept])


THREE = TWO + "speed =~ x7 + x8 + x9\ntextual ~ a*visual\nspeed ~ b*textual\nab := a*b\n"
DEMOCRACY = """
ind60 =~ x1 + x2 + x3
dem60 =~ y1 + a*y2 + b*y3 + c*y4
dem65 =~ y5 + a*y6 + b*y7 + c*y8
dem60 ~ ind60
dem65 ~ dem60
y1 ~~ y5
y2 ~~ y4 + y6
"""


@pytest.mark.parametrize(
    ("model", "data", "options"),
    [
        (THREE, schools(), {}),
        (THREE, schools(), {"se": "local"}),
        (THREE + "visual + textual ~ ageyr", schools(), {"fixed_x": False}),
        (THREE + "ageyr ~ speed", schools(), {"se": "local"}),
        (THREE, schools(gaps=True), {"missing": "fiml"}),
        (
            THREE,
            schools(),
            {"group": "school", "group_label": ["Pasteur", "Grant-White"], "group_equal": ["loadings"]},
        ),
        (DEMOCRACY, lt.datasets.political_democracy(), {}),
        (DEMOCRACY, lt.datasets.political_democracy(), {"se": "local"}),
    ],
)
def test_sam(model, data, options):
    fit, dotted = (
        lt.sam(model, data, **options),
        {name.replace("_", "."): value for name, value in options.items()},
    )
    dotted["mm.list"] = [factors for factors, _ in fit.measurement] if model == DEMOCRACY else None
    theirs = session.call(
        SCRIPT,
        "two_step",
        model=model,
        data=data.select_dtypes("number").assign(school=data.get("school", 0)),
        options=dotted,
    )
    ours, table = keyed(fit.estimates()), keyed(theirs["estimates"])
    close(ours["est"], table["est"], 1e-4)
    # lavaan's "local" errors are robust for the structural part only.
    kept = ours["lhs"].isin(fit.structural) & (ours["op"] != "=~") | (options.get("se") != "local")
    close(ours["se"][kept], table["se"][kept])
    names = [name for name in ("chisq", "df", "chisq_scaled") if name in fit.fit_measures()]
    close(fit.fit_measures()[names], theirs["measures"][[name.replace("_", ".") for name in names]])
