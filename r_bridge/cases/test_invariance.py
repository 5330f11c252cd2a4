"""`lt.invariance` against the models that semTools::measEq.syntax writes, as lavaan fits them."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import latentia as lt
from latentia_r import session

pytestmark = pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")
full = pytest.mark.full

SCRIPT = Path(__file__).with_name("invariance.R")
made = runpy.run_path(str(Path(__file__).parents[2] / "tests" / "invariance_data.py"))
MODEL, groups, waves, cut = (made[name] for name in ("MODEL", "groups", "waves", "cut"))
WAVES = [items[:4] for items in made["WAVES"][:2]]
OVER_TIME = "\n".join(f"f{number} =~ {' + '.join(items)}" for number, items in enumerate(WAVES, 1))
KINDS = {"thresholds": 1, "metric": 2, "scalar": 3, "strict": 4}
MEASURES = ["df", "chisq", "chisq_scaled", "cfi", "cfi_scaled", "rmsea", "rmsea_scaled", "srmr", "logl"]


def check(model, data, *, group=None, waves=None, ordered=False, partial=None, **options):
    result = lt.invariance(model, data, group=group, waves=waves, ordered=ordered, partial=partial, **options)
    ours = result.to_frame()
    kinds = ["thresholds", "loadings", "intercepts", "residuals"]
    if ordered:
        options = {"parameterization": "theta"} | options
    theirs = session.call(
        SCRIPT,
        "steps",
        model=model,
        data=data,
        equal={step: kinds[not ordered : KINDS.get(step, 0)] or "" for step in ours.index},
        group=group,
        ordered=result["configural"].table.blocks[0].roles.observed if ordered else None,
        factors=waves and {"f": ["f1", "f2"]},
        items=waves and {f"item{at}": list(names) for at, names in enumerate(zip(*waves, strict=True))},
        partial=partial,
        options={name.replace("_", "."): value for name, value in options.items()},
    )
    measures = pd.DataFrame(theirs["measures"]).T.rename(columns=lambda name: name.replace(".", "_"))
    shared = [name for name in MEASURES if name in ours]
    assert_allclose(ours[shared], measures[shared], rtol=1e-3, atol=2e-5)
    assert_allclose(ours[["chisq_diff", "df_diff"]][1:], pd.DataFrame(theirs["tests"]), rtol=1e-3)
    return list(ours.index)


@pytest.mark.parametrize(
    "options",
    [
        {},
        pytest.param({"estimator": "MLR"}, marks=full),
        pytest.param({"estimator": "MLM"}, marks=full),
        pytest.param({"estimator": "MLMV"}, marks=full),
        pytest.param({"sampling_weights": "w", "estimator": "MLR"}, marks=full),
        pytest.param({"cluster": "school", "estimator": "MLR"}, marks=full),
        pytest.param({"partial": ["f=~x1", "x4~1", "x2~~x2"]}, marks=full),
    ],
    ids=str,
)
def test_continuous_groups(options):
    data = groups(n=200, intercepts={(1, 3): 0.3})
    assert check(MODEL, data, group="g", **options) == ["configural", "metric", "scalar", "strict"]


@full
def test_gaps():
    data = groups(n=200)
    data[made["ITEMS"]] = data[made["ITEMS"]].mask(np.random.default_rng(1).random((600, 6)) < 0.1)
    check(MODEL, data, group="g", estimator="MLR", missing="fiml")


@full
def test_several_factors():
    model = "visual =~ x1 + x2 + x3 + x9\ntextual =~ x4 + x5 + x6\nspeed =~ x7 + x8 + x9\nx2 ~~ x7"
    data = lt.datasets.holzinger_swineford().sort_values("school").filter(regex="^x|school")
    check(model, data.astype({"school": str}), group="school")


@pytest.mark.parametrize("group", [None, pytest.param("g", marks=full)])
def test_continuous_waves(group):
    check(OVER_TIME, waves(), waves=WAVES, group=group)


@pytest.mark.parametrize(
    ("n_categories", "options", "steps"),
    [
        (4, {}, "thresholds metric scalar strict"),
        pytest.param(5, {"parameterization": "delta"}, "thresholds metric scalar", marks=full),
        pytest.param(
            5, {"partial": ["x2|t1", "f=~x3", "x3~1"]}, "thresholds metric scalar strict", marks=full
        ),
        pytest.param(3, {}, "metric scalar strict", marks=full),
        pytest.param(2, {}, "scalar strict", marks=full),
        pytest.param(
            [3, 4, 5, 3, 4, 5], {"estimator": "ULSMV"}, "thresholds metric scalar strict", marks=full
        ),
    ],
    ids=str,
)
def test_ordinal_groups(n_categories, options, steps):
    data = cut(groups((0, 0.4), (1, 1.2)), n_categories)
    assert check(MODEL, data, group="g", ordered=True, **options)[1:] == steps.split()


@full
@pytest.mark.parametrize(("n_categories", "group"), [(4, None), (3, None), (2, None), (4, "g")])
def test_ordinal_waves(n_categories, group):
    check(OVER_TIME, cut(waves(n=1500), n_categories), waves=WAVES, group=group, ordered=True)


def test_the_score_test_of_a_parameter():
    data = groups(n=200, intercepts={(1, 3): 0.3})
    ours = lt.invariance(MODEL, data, group="g").parameters().set_index("parameter").loc["x4~1"]
    equal = ["loadings", "intercepts"]
    theirs = session.call(
        SCRIPT, "released", model=MODEL, data=data, group="g", equal=equal, lhs="x4", op="~1", rhs=""
    )
    assert_allclose([ours["chisq"], ours["df"]], theirs, rtol=1e-3)
