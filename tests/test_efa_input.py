"""What exploratory factor analysis refuses."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from test_efa import DATA, ITEMS, PATTERN, SCHOOLS

import latentia as lt

BLOCK = 'efa("a")*f1 + efa("a")*f2 =~ x1 + x2 + x3 + x4 + x5 + x6\n'


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_factors": 6}, "at most 5 factors"),
        ({"n_factors": range(1, 10**9)}, "at most 5 factors"),
        ({"n_factors": 0}, "whole number"),
        ({"n_factors": []}, "not empty"),
        ({"items": ["x1", "x2"]}, "at least 3 items"),
        ({"items": ["x1", "x2", "X3"]}, "Did you mean 'x3'"),
        ({"rotation": "varmax"}, "Did you mean 'varimax'"),
        ({"rotation": "varimax", "rotation_args": {"orthogonal": False}}, "cf_varimax"),
        ({"rotation": "oblimin", "rotation_args": {"geomin_epsilon": 0.1}}, "no argument"),
        ({"rotation_args": {"geomin_epsilon": 0}}, "must be a number"),
        ({"rotation": "promax", "se": "standard"}, "no analytic"),
        ({"rotation": "target"}, "needs rotation_args"),
        ({"rotation": "target", "rotation_args": {"target": PATTERN[:8]}}, "9 items × 3 factors"),
        ({"rotation": "target", "rotation_args": {"target": PATTERN + 1}}, "does not determine"),
        ({"rotation": "bifactor", "n_factors": 2}, "at least three"),
        ({"estimator": "minres", "se": "robust"}, "no use for se"),
        ({"estimator": "pca", "ordered": True}, "needs numbers"),
        ({"group": "x1"}, "one group"),
        ({"std_lv": True}, "does not support"),
        ({"sample_cov": DATA.cov()}, "not both"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(lt.LatentiaError, match=message):
        lt.efa(DATA, **{"n_factors": 3} | options)


@pytest.mark.parametrize(
    ("column", "message"), [(1.0, "constant"), (DATA["x1"] + DATA["x2"], "'z'"), ("a", "'z'")]
)
def test_bad_items(column, message):
    with pytest.raises(lt.DataError, match=message):
        lt.efa(DATA.assign(z=column), 2)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (BLOCK + "x7 ~ f1", "free for all of them"),
        (BLOCK + "f1 ~ f2", "cannot have the path"),
        (BLOCK + "f1 =~ x7", "needs efa"),
        (BLOCK + "f1 ~~ 0*f2", "free covariances"),
        (BLOCK + "x7 ~ a*f1 + a*f2", "can equal only"),
        (BLOCK + "x7 ~ a*f1 + f2\na > 0", "a bound or a constraint"),
        (BLOCK + "h =~ f1 + f2", "two orders"),
        (BLOCK.replace("x1", "1*x1"), "free for all of them"),
        ('f =~ efa("a")*x1 + x2 + x3', "right side"),
    ],
)
def test_models_that_a_rotation_would_change(model, message):
    with pytest.raises(lt.ModelError, match=message):
        lt.sem(model, SCHOOLS)


def test_a_rotation_is_never_ignored():
    with pytest.raises(lt.ModelError, match="needs factors to rotate"):
        lt.cfa("f =~ x1 + x2 + x3", DATA, rotation="varimax")
    with pytest.raises(lt.ModelError, match="gives no modification indices"):
        lt.efa(DATA, 3, estimator="minres").modification_indices()


def test_a_labelled_target_is_aligned():
    target = pd.DataFrame(np.where(PATTERN[:, ::-1], np.nan, 0), ITEMS).iloc[::-1]
    fit = lt.efa(DATA, 3, rotation="target", rotation_args={"target": target})
    assert_allclose(fit.loadings.abs().to_numpy().argmax(axis=1), PATTERN[:, ::-1].argmax(axis=1))


def test_a_short_limit_on_iterations_is_reported():
    with pytest.warns(lt.LatentiaWarning, match="did not converge"):
        assert not lt.efa(DATA, 3, max_iter=1).converged
