"""What every class model gets from the shared layer: groups, labels, classification and plots."""

import numpy as np
import pandas as pd
import pytest

import latentia as lt

ITEMS = list("uvwxyz")


def people(n=1200, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"age": rng.uniform(20, 80, n), "site": rng.choice(["a", "b", "c"], n)})
    logits = np.outer((data.age - 50) / 20 + (data.site == "b"), [0, 1, -0.5]) + np.array([0.6, 0, 0])
    members = np.argmax(logits + rng.gumbel(size=(n, 3)), axis=1)
    chances = np.array([[0.15] * 6, [0.85] * 6, [0.85] * 3 + [0.15] * 3])[members]
    return data.assign(**dict(zip(ITEMS, (rng.random((n, 6)) < chances).T, strict=True)))


def test_equal_measurement_is_membership_by_group():
    data = people().assign(w8=np.arange(1200) % 4 + 1.0, school=np.arange(1200) // 10)
    call = {"items": ITEMS, "sampling_weights": "w8", "cluster": "school"}
    fit, same = (
        lt.lca(data, 3, group="site", membership="age", **call),
        lt.lca(data, 3, membership="age * site", **call),
    )
    assert (fit.loglik, fit.n_params) == (pytest.approx(same.loglik, abs=1e-7), same.n_params)
    np.testing.assert_allclose(fit.profiles(se=True), same.profiles(se=True), atol=1e-6)
    np.testing.assert_allclose(fit.se[-3:], same.se[-3:], atol=1e-6)
    np.testing.assert_allclose(fit.predict(data[::-1], se=True)[::-1], same.predict(se=True), atol=1e-5)
    np.testing.assert_allclose(
        fit.predict_membership(data, se=True), same.predict_membership(data, se=True), atol=1e-5
    )


def test_free_measurement_is_one_fit_for_each_group():
    data = people(3000).drop(columns="age")
    free, equal = lt.lca(data, 3, group="site", measurement="free"), lt.lca(data, 3, group="site")
    parts = {site: lt.lca(part, 3, items=ITEMS) for site, part in data.groupby("site")}
    assert free.loglik == pytest.approx(sum(part.loglik for part in parts.values()), abs=1e-7)
    sizes = free.estimates().query("lhs == 'class_size' and group == 'b'")
    np.testing.assert_allclose(np.sort(sizes.se), np.sort(parts["b"].se[-3:]), atol=1e-6)
    assert np.abs(free.profiles().loc["a"] - free.profiles().loc["b"]).max(axis=None) < 0.2
    test = lt.compare(free, equal).iloc[1]
    assert test.df_diff == 36
    assert test.pvalue > 0.01
    assert len(free.plot().axes) == 3
    assert len(free.plot(group="b").axes) == 1


def test_the_bootstrap_agrees_with_the_information_in_groups():
    call = {"items": ITEMS, "group": "site", "measurement": "free", "n_starts": 10}
    data = people(6000)
    fit, plain = lt.lca(data, 3, se="bootstrap", bootstrap=200, **call), lt.lca(data, 3, **call)
    np.testing.assert_allclose(fit.se, plain.se, rtol=0.25)


def test_bca_has_the_acceleration_of_a_proportion():
    data = pd.DataFrame({"a": np.arange(200) < 20})
    fit = lt.lca(data, 1, se="bootstrap", bootstrap=200)
    assert fit.estimates(interval="bca").ci_upper[1] > 0.1
    assert fit.draws.acceleration[1] == pytest.approx(0.8 / (6 * np.sqrt(200 * 0.09)))


def test_draws_that_end_in_separation_are_counted():
    data = people(300).assign(rare=lambda frame: np.arange(len(frame)) < 8)
    with pytest.warns(lt.LatentiaWarning) as caught:
        lt.lca(data, 3, items=ITEMS, membership="rare", se="bootstrap", bootstrap=60)
    assert any("of 60 bootstrap draws the covariates separate" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("errors", [{}, {"se": "robust"}, {"se": "bootstrap", "bootstrap": 50}])
def test_everything_follows_reordered_classes(errors):
    fit = lt.lca(people(), 3, items=ITEMS, membership="age", **errors).rename(["low", "high", "$mid$"])
    new = fit.reorder(["high", 3, "low"])
    assert new.class_names == ["high", "$mid$", "low"]
    assert "$mid$ against high" in new.summary()
    for table in (lambda own: own.profiles(se=True), lambda own: own.predict(se=True)):
        pd.testing.assert_frame_equal(table(new), table(fit), check_like=True, atol=1e-8)
    pd.testing.assert_frame_equal(new.classification_table(), fit.classification_table(), check_like=True)
    slopes, old = (own.estimates().query("op == '~'").set_index("class_name") for own in (new, fit))
    assert slopes.est["$mid$"] == pytest.approx(old.est["$mid$"] - old.est["high"])
    assert (slopes.se["low"], slopes.ci_lower["low"]) == pytest.approx(
        (old.se["high"], -old.ci_upper["high"])
    )
    new.plot("membership").canvas.draw()


def test_classification_tables_are_weighted():
    data = people().assign(count=np.arange(1200) % 3 + 1)
    fit = lt.lca(data, 3, items=ITEMS, frequency="count")
    posterior = fit.predict().loc[data.index.repeat(data["count"])]
    by_assigned = posterior.groupby(posterior.idxmax(axis=1))
    np.testing.assert_allclose(fit.average_posteriors(), by_assigned.mean())
    np.testing.assert_allclose(fit.classification_table(counts=True), by_assigned.sum().T)
    np.testing.assert_allclose(fit.classification_table().sum(axis=1), 1)


def test_bad_groups_and_labels_are_refused():
    data = people(300)
    fit = lt.lca(data, 2, items=ITEMS, group="site")
    for call, message in [
        (lambda: lt.lca(data, 2, items=ITEMS, measurement="free"), "needs group"),
        (lambda: lt.lca(data[data.site == "a"], 2, items=ITEMS, group="site"), "has 1 value"),
        (
            lambda: lt.lca(
                data.assign(k=data.age * (data.site == "a")), 2, items=ITEMS, group="site", membership="k"
            ),
            "in group 'b'",
        ),
        (lambda: fit.predict(data.assign(site="d")), "has not seen"),
        (
            lambda: lt.lca(data, 1, items="u", fixed={"u.c1": 0.5}, group="site", measurement="free"),
            "nothing to free",
        ),
        (lambda: fit.reorder([1, 1]), "each of the 2 classes once"),
        (lambda: fit.rename(["a", "a"]), "twice"),
        (lambda: fit.plot("membership", covariate="age"), "not among the covariates"),
    ]:
        with pytest.raises(lt.LatentiaError, match=message):
            call()


@pytest.mark.parametrize("model", ["lpa", "mixture", "lca"])
def test_every_class_model_has_groups_and_can_be_reordered(model):
    rng, subject = np.random.default_rng(3), np.arange(900) // 3
    z, x = (rng.random(300) < 0.35)[subject], rng.normal(size=900)
    data = pd.DataFrame({"x": x, "y": 5 * z + x + rng.normal(size=900), "id": subject, "site": subject % 2})
    data = data.assign(v=3 * z + rng.normal(size=900)).sample(frac=1, random_state=0)

    def fit(rows, **options):
        if model == "mixture":
            return lt.mixture("y ~ x", rows, 2, subject="id", n_starts=6, **options)
        if model == "lpa":
            return lt.lpa(rows, 2, items=["y", "v"], covariance="EVE", n_starts=6, **options)
        return lt.lca(rows, 2, items=["y", "v"], family="gaussian", direct={"y": "x"}, n_starts=6, **options)

    free = fit(data, group="site", measurement="free")
    assert free.loglik == pytest.approx(sum(fit(part).loglik for _, part in data.groupby("site")), abs=1e-6)
    swapped = free.reorder([2, 1])
    np.testing.assert_allclose(
        swapped.profiles(se=True).iloc[:, [1, 0, 3, 2]], free.profiles(se=True), atol=1e-6
    )
    np.testing.assert_allclose(swapped.predict(data).iloc[:, ::-1], free.predict(), atol=1e-9)
    assert "group 1" in swapped.summary()
    assert len(swapped.plot().axes) == 2


def test_covariates_of_membership_get_a_likelihood_ratio_test():
    data, rng = lt.datasets.carcinoma(), np.random.default_rng(0)
    data["z"], data["w"] = data["A"] + rng.normal(size=118), rng.normal(size=118)
    plain, with_z, with_w = (
        lt.lca(data, 2, items=list("BCDEFG"), membership=terms) for terms in (None, "z", "w + I(w^2)")
    )
    test = lt.compare(plain, with_z).iloc[1]
    assert (test["chisq_diff"], test["df_diff"]) == (pytest.approx(2 * (with_z.loglik - plain.loglik)), 1)
    with pytest.warns(lt.LatentiaWarning, match="not tested"):
        lt.compare(with_z, with_w)
