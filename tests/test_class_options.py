"""What class models share with the other models: groups, clusters, names and missing-value codes."""

import numpy as np
import pytest
from study_data import ITEMS, study

import latentia as lt

MODELS = {
    "lca": lambda data, **options: lt.lca(data, 2, items=ITEMS, n_starts=8, **options),
    "lpa": lambda data, **options: lt.lpa(data, 1, items=["score", "weight"], **options),
    "mixture": lambda data, **options: lt.mixture("score ~ weight", data, 1, **options),
}


@pytest.fixture(scope="module")
def data():
    return study()


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_few_clusters_get_a_warning(data, model):
    with pytest.warns(lt.LatentiaWarning, match="only 5 clusters"):
        fit = model(data.assign(school=data["school"] % 5), cluster="school")
    if fit.n_classes > 1:
        with pytest.warns(lt.LatentiaWarning, match="only 5 clusters"):
            fit.three_step(covariates="age")


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_group_label_picks_and_orders_the_groups(data, model):
    fit = model(data, group="site", group_label=["c", "a"])
    plain = model(data[data["site"] != "b"], group="site")
    assert list(fit.group_labels) == ["c", "a"]
    assert fit.loglik == pytest.approx(plain.loglik)
    np.testing.assert_allclose(fit.group_class_sizes, plain.group_class_sizes[::-1], atol=1e-5)
    np.testing.assert_allclose(fit.predict().dropna(), plain.predict(), atol=1e-5)
    with pytest.raises(lt.ModelError, match="group_label needs group"):
        model(data, group_label=["a"])


def test_codes_in_new_rows_are_questioned(data):
    regression, classes = MODELS["mixture"](data), MODELS["lca"](data, membership="age")
    for predict, name in [
        (regression.predict, "score"),
        (regression.predict, "weight"),
        (classes.predict, "age"),
        (classes.predict_membership, "age"),
    ]:
        with pytest.raises(lt.DataError, match=f"'{name}' holds -999"):
            predict(data.head(1).assign(**{name: -999}))


def test_half_a_key_picks_a_row_if_it_is_enough(data):
    table = lt.lpa(data, [1, 2], items=["score", "age"], covariance=["EEI"], bootstrap=0)
    assert table[2] is table[2, "EEI"]
    with pytest.raises(lt.ModelError, match="no row"):
        table["EEI"]


def test_classes_go_by_their_names(data):
    fit = MODELS["lca"](data).rename(["lo", "hi"])
    steps = fit.three_step(covariates="age", reference="hi")
    assert steps.reference == 2
    assert steps.odds_ratios("lo").equals(steps.odds_ratios(1))
    assert set(fit.diagnostic_accuracy(positive=1, diseased="hi")["diseased_class"]) == {2}


def test_a_density_is_not_compared_with_a_probability(data):
    fits = [lt.mixture("visits ~ age", data, 1, family=family) for family in ("poisson", "gaussian")]
    with pytest.raises(lt.ModelError, match="only one takes 'visits' as continuous"):
        lt.compare(fits)


def test_nine_is_a_count(data):
    data = data.assign(visits=data["visits"].clip(upper=3).mask(data.index < 3, 9))
    assert lt.mixture("visits ~ age", data, 1, family="poisson").n_obs == 900
    assert lt.lca(data, 1, items=[*ITEMS, "visits"], family={"visits": "poisson"}).predict(data).size == 900
    assert MODELS["lca"](data).three_step(distal="visits", family="poisson").n_obs == 900
    with pytest.raises(lt.DataError, match="holds 9"):
        lt.mixture("visits ~ age", data, 1)
