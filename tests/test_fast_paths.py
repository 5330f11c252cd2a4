"""Each path that only large or unusual input takes, against a plain calculation."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import latentia as lt
from latentia.data.frame import Frame
from latentia.results import frames


def one_factor(n_rows, n_items, missing=0.0):
    rng = np.random.default_rng(0)
    values = (
        2 + rng.normal(size=(n_rows, 1)) * rng.uniform(0.7, 1.3, n_items) + rng.normal(size=(n_rows, n_items))
    )
    data = pd.DataFrame(values).add_prefix("y").mask(rng.random(values.shape) < missing)
    return "f =~ " + " + ".join(data), data


def implied(values, names):
    """The mean and covariance matrix of `one_factor`, from its free parameters by name."""
    loadings = np.array([values.get(f"f=~{name}", 1.0) for name in names])
    mean = np.array([values.get(f"{name}~1", 0.0) for name in names]) + values.get("f~1", 0.0) * loadings
    return mean, values["f~~f"] * np.outer(loadings, loadings) + np.diag([values[f"{y}~~{y}"] for y in names])


def free_values(fit):
    table = fit.estimates()
    return table.set_index(table["lhs"] + table["op"] + table["rhs"])["est"][fit.vcov().index]


def slopes(function, values):
    """Exact for the moments, which are quadratic in each parameter."""
    steps = np.eye(len(values))
    return np.array([(function(values + step) - function(values - step)) / 2 for step in steps])


@pytest.mark.parametrize("information", ["observed", "expected"])
def test_information_of_rows_with_many_gaps(information):
    """With the factor's mean free, loadings move the means too."""
    model, data = one_factor(300, 11, missing=0.42)
    data = pd.concat([data, data.head(3).add(0.3), data.head(3).sub(0.5)], ignore_index=True)
    fit = lt.cfa(model + "\nf ~ 1\ny0 ~ 0*1", data, information=information)
    at, rows = free_values(fit), data.to_numpy()
    is_seen = ~np.isnan(rows)
    both, identity = is_seen[:, :, None] & is_seen[:, None, :], np.eye(11)

    def loglik(values):
        mean, cov = implied(values, data.columns)
        own, left = np.where(both, cov, identity), np.where(is_seen, rows - mean, 0)[:, :, None]
        return -0.5 * (np.linalg.slogdet(own)[1].sum() + (left * np.linalg.solve(own, left)).sum())

    def expected(step):
        above, below = (implied(at + sign * step, data.columns) for sign in (1, -1))
        precision = np.linalg.inv(np.where(both, implied(at, data.columns)[1], identity)) * both
        shift, turned = (above[0] - below[0]) / 2, precision @ (above[1] - below[1]) / 2
        return (shift @ precision @ shift).sum() + 0.5 * np.einsum("nij,nji", turned, turned)

    for step in np.random.default_rng(1).normal(0, 1e-4, (10, len(at))):
        observed = 2 * loglik(at) - loglik(at + step) - loglik(at - step)
        plain = observed if information == "observed" else expected(step)
        assert step @ np.linalg.solve(fit.vcov(), step) == pytest.approx(plain, rel=1e-5)


def test_scaling_factor_with_fewer_rows_than_moments():
    model, data = one_factor(80, 12, missing=0.03)
    data["x"] = np.random.default_rng(1).normal(size=80)
    few, many = (
        lt.sem(model + "\nf ~ x", pd.concat([data] * k), estimator="MLR").fit_measures() for k in (1, 2)
    )
    assert few["chisq_scaling_factor"] == pytest.approx(many["chisq_scaling_factor"], rel=1e-4)


def test_sparse_jacobian_of_least_squares():
    model, data = one_factor(200, 60)
    fit, lower = lt.cfa(model, data, estimator="ULS"), np.tril_indices(60)
    at = free_values(fit)
    jacobian = slopes(lambda values: implied(values, data.columns)[1][lower], at).T
    left = (data.cov().to_numpy() - implied(at, data.columns)[1])[lower]
    # Freeing a covariance fits its moment exactly, so its change is the residual over one less the leverage.
    changes = left / (1 - (np.linalg.qr(jacobian)[0] ** 2).sum(axis=1)).clip(1e-9)
    plain = {(f"y{j}", f"y{i}"): change for i, j, change in zip(*lower, changes, strict=True)}
    found = fit.modification_indices().query("op == '~~'")
    assert len(found) == 60 * 59 / 2
    wanted = [plain[pair] for pair in zip(found["lhs"], found["rhs"], strict=True)]
    assert_allclose(found["epc"], np.multiply(wanted, 199 / 200), atol=1e-6)


def test_groups_without_shared_parameters_are_separate_fits():
    model, data = one_factor(900, 5)
    data["g"] = np.arange(900) % 3
    options = {"meanstructure": True, "estimator": "MLR"}
    whole = lt.cfa(model, data, group="g", **options)
    for group, rows in data.groupby("g"):
        own = lt.cfa(model, rows, **options)
        for method, column in [("estimates", "se"), ("standardized", "se"), ("modification_indices", "mi")]:
            found = getattr(whole, method)().query(f"group == {group}")[column]
            assert_allclose(found, getattr(own, method)()[column], rtol=1e-4, atol=1e-6)
        changes = whole._influence().changes[300 * group : 300 * (group + 1), 15 * group : 15 * (group + 1)]
        assert_allclose(changes, own._influence().changes, atol=1e-6)


@pytest.mark.parametrize("largest", [254, 255])
def test_counts_on_a_grid_and_past_its_limit(largest):
    """The first row lies far outside the range of the factor."""
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(0.5 + 0.3 * rng.normal(size=(400, 1))), (400, 4)).astype(float)
    counts[0], counts[1:40, 0] = [largest, 200, 230, 180], np.nan
    data = pd.DataFrame(counts).add_prefix("y")
    fit = lt.cfa("f =~ y0 + y1 + y2 + y3", data, family="poisson")
    assert (fit.integration.method == "grid") == (largest == 254)
    at, nodes = free_values(fit), np.linspace(-5, 8, 1301)

    def logs(values):
        loadings = np.array([values.get(f"f=~{name}", 1.0) for name in data])
        means = np.exp(values[[f"{name}~1" for name in data]].to_numpy() + nodes[:, None] * loadings)
        terms = np.nan_to_num(counts) @ np.log(means).T - ~np.isnan(counts) @ means.T
        return terms + stats.norm.logpdf(nodes, 0, values["f~~f"] ** 0.5) + np.log(0.01)

    def loglik(values):
        return special.logsumexp(logs(values), axis=1).sum() - np.nansum(special.gammaln(counts + 1))

    scores = special.softmax(logs(at), axis=1) @ nodes
    assert scores[0] > 7 * at["f~~f"] ** 0.5
    assert fit.loglik == pytest.approx(loglik(at), abs=5e-4)
    assert_allclose(fit.predict()["f"], scores, atol=1e-5)
    for step in rng.normal(0, 1e-4, (3, len(at))):
        plain = 2 * loglik(at) - loglik(at + step) - loglik(at - step)
        assert step @ np.linalg.solve(fit.vcov(), step) == pytest.approx(plain, rel=1e-3)


@pytest.mark.parametrize("family", ["negative_binomial", "ordinal"])
def test_errors_on_a_grid(family):
    """A covariate whose effect is fixed at 0 leaves the model as it is, but needs nodes for each row."""
    rng = np.random.default_rng(3)
    factor = rng.normal(size=(800, 1))
    answers = rng.poisson(np.exp(-1 + 1.2 * factor * [1, -0.8, 0.9, 1.1]) * rng.gamma(1, 1, (800, 4)))
    if family == "ordinal":
        answers = np.searchsorted([-1, 0, 1.5], rng.logistic(1.5 * factor, size=(800, 20)))
    items = pd.DataFrame(answers).add_prefix("y")
    data, model = items.assign(x=rng.normal(size=800)), "f =~ " + " + ".join(items)
    families = dict.fromkeys(items, family)
    grid, adaptive = (lt.sem(model + more, data, family=families) for more in ("", "\ny0 ~ 0*x"))
    assert (grid.integration.method, adaptive.integration.method) == ("grid", "adaptive")
    names = grid.vcov().index
    assert_allclose(np.diag(grid.vcov()), np.diag(adaptive.vcov().loc[names, names]), rtol=4e-4)


@pytest.mark.parametrize("itemtype", ["graded", "gpcm"])
def test_information_of_items_with_unequal_levels(itemtype):
    """Both kinds, from differences of each row's log density. Some rows are complete, and some not."""
    _, data = one_factor(300, 5, missing=0.1)
    data = data.apply(lambda item: pd.qcut(item, 2 + int(item.name[1:]), labels=False))
    fit, nodes = lt.irt(data, itemtype), np.linspace(-7, 7, 141)
    at = free_values(fit)

    def logs(values):
        joint = stats.norm.pdf(nodes)
        for name, item in data.items():
            cuts = values[values.index.str.startswith(f"{name}|")].to_numpy()
            gaps = values[values.index.str.endswith(f"=~{name}")].item() * nodes - cuts[:, None]
            if itemtype == "graded":
                chances = -np.diff(special.expit(gaps), axis=0, prepend=1, append=0)
            else:
                chances = special.softmax(np.vstack([0 * nodes, gaps.cumsum(axis=0)]), axis=0)
            joint = joint * np.vstack([chances, np.ones(141)])[item.fillna(-1).astype(int)]
        return np.log(joint.sum(axis=1))

    scores = slopes(lambda steps: logs(at + 1e-5 * steps), np.zeros(len(at))) / 1e-5
    first_order = lt.irt(data, itemtype, information="first_order").vcov()
    units = np.outer(*[np.diag(first_order) ** 0.5] * 2)
    assert_allclose(first_order / units, np.linalg.inv(scores @ scores.T) / units, atol=1e-3)
    for step in np.random.default_rng(1).normal(0, 1e-3, (5, len(at))):
        plain = (2 * logs(at) - logs(at + step) - logs(at - step)).sum()
        assert step @ np.linalg.solve(fit.vcov(), step) == pytest.approx(plain, rel=1e-4)


def test_tables_from_blocks(monkeypatch):
    columns = {"lhs": ["a", None], "op": np.array(["~", "~~"]), "est": np.array([0.5, 2]), "df": np.arange(2)}
    first, second = frames.flat_frame(columns), frames.flat_frame(columns)
    first.columns.name, first.loc[0, "est"] = "changed", 9
    monkeypatch.setattr(frames, "create_dataframe_from_blocks", None)
    pd.testing.assert_frame_equal(second, frames.flat_frame(columns))
    assert columns["est"][0] == 0.5


def test_columns_without_a_series():
    table = pd.DataFrame({"a": [1, 2], "b": [0.5, np.nan], "c": pd.array([1.5, None], dtype="Float64")})
    frame = Frame(table.assign(d=pd.Categorical([1.5, 2.5], ordered=True)).iloc[::-1, ::-1])
    assert [frame.floats(name) for name in "abcd"] == [None] * 4
    assert_allclose(Frame(table[["b"]].assign(e=1.0).iloc[::-1, ::-1]).floats("b"), [np.nan, 0.5])
    assert frame.ordered() == {"d"}


def test_marginal_effects_from_changed_terms():
    """Against differences of predictions, which read every term."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(1, 2, (300, 3)), columns=list("abt"))
    data = data.assign(g=rng.choice(list("pqr"), 300), y=rng.poisson(3, 300))
    fit = lt.regression("y ~ a * g + poly(b, 2) + a:t + offset(log(t))", data, family="poisson")
    found = fit.marginal_effects(at={"b": [1.2, 1.7]})
    assert len(found) == 10
    for row in found.itertuples():
        rows, name = data.assign(b=row.b), row.variable
        ends = row.contrast.split(" - ") if name == "g" else [rows[name] + 1e-5, rows[name] - 1e-5]
        above, below = (fit.predict(rows.assign(**{name: end})).to_numpy().mean() for end in ends)
        assert row.est == pytest.approx((above - below) / (1 if name == "g" else 2e-5), abs=1e-6)
