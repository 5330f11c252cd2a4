"""The estimators keep scikit-learn's conventions, and their scores are the models' likelihoods."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import multivariate_normal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

import latentia as lt
from latentia.sklearn import (
    ConfirmatoryFactors,
    ExploratoryFactors,
    ItemResponse,
    LatentClasses,
    LatentProfiles,
)

pytestmark = pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")

TESTS = (
    lt.datasets.holzinger_swineford().filter(regex=r"^x[1-6]").set_axis([f"x{j}" for j in range(6)], axis=1)
)
RATINGS = TESTS.apply(lambda column: 2 * pd.qcut(column, 3, labels=False) + 1)
TWO = "visual =~ x0 + x1 + x2; textual =~ x3 + x4 + x5"
CASES = [
    (LatentClasses(2, n_starts=5), RATINGS),
    (LatentProfiles(2, n_starts=5), TESTS),
    (LatentProfiles(2, covariance="VVV", n_starts=5), TESTS * [1, 1, 1, 1e3, 1, 1e-2]),
    (ConfirmatoryFactors(TWO), TESTS),
    (ConfirmatoryFactors("f =~ x3 + x4 + x5 + x0", family="ordinal"), RATINGS),
    (ExploratoryFactors(2), TESTS),
    (ItemResponse("graded"), RATINGS),
]
each = pytest.mark.parametrize(("estimator", "data"), CASES, ids=[type(case[0]).__name__ for case in CASES])


@each
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_the_scores_of_the_fitted_rows_add_up_to_the_likelihood(estimator, data, gaps):
    data = data.mask(np.random.default_rng(0).random(data.shape) < gaps)
    data.iloc[7] = np.nan if gaps else data.iloc[7]
    fitted = clone(estimator).fit(data)
    scores = fitted.score_samples(data)
    assert scores.sum() == pytest.approx(fitted.result_.loglik, abs=0.01)
    np.testing.assert_allclose(fitted.score_samples(data[9:4:-1]), scores[9:4:-1], atol=1e-3)
    assert np.isfinite(fitted.transform(data)).all()


@each
def test_arrays_frames_and_names(estimator, data):
    with pytest.raises(NotFittedError):
        estimator.transform(data)
    named, bare = clone(estimator).fit(data), clone(estimator).fit(data.to_numpy())
    assert named.feature_names_in_.tolist() == list(data)
    assert bare.n_features_in_ == 6
    scores = named.transform(data)
    np.testing.assert_allclose(bare.transform(data.to_numpy().tolist()), scores)
    np.testing.assert_allclose(named.transform(pl.from_pandas(data)), scores)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(named)).transform(data), scores)
    shown = named.set_output(transform="pandas").transform(data[5:8])
    pd.testing.assert_frame_equal(shown, named.result_.predict(data[5:8]), check_column_type=False)
    with pytest.raises(ValueError, match="feature names"):
        named.transform(data.iloc[:, ::-1])
    with pytest.raises(ValueError, match="features"):
        bare.score(data.to_numpy()[:, 1:])


def test_new_rows_are_scored_at_the_fitted_estimates():
    fitted = ConfirmatoryFactors("f =~ x0 + x1 + x2").fit(TESTS[:200])
    # The model is saturated, so it has the moments of its rows.
    old, new = TESTS.iloc[:200, :3], TESTS.iloc[200:, :3]
    expected = multivariate_normal(old.mean(), old.cov(ddof=0)).logpdf(new)
    np.testing.assert_allclose(fitted.score_samples(TESTS[200:]), expected, rtol=1e-5)


def test_a_search_finds_the_number_of_classes_and_a_pipeline_uses_them():
    rng = np.random.default_rng(1)
    truth = (rng.random(600) < 0.3).astype(int)
    answers = np.where(rng.random((600, 6)) < np.where(truth, 0.85, 0.15)[:, None], "yes", "no")
    search = GridSearchCV(
        LatentClasses(n_starts=4), {"n_classes": [1, 2, 4]}, cv=KFold(3), error_score="raise"
    )
    assert search.fit(answers).best_params_ == {"n_classes": 2}
    assert (search.predict(answers) == truth).mean() > 0.95
    pipeline = make_pipeline(LatentClasses(n_starts=4), LogisticRegression())
    search = GridSearchCV(pipeline, {"latentclasses__n_classes": [1, 2]}, cv=2, error_score="raise")
    assert search.fit(answers, truth).best_score_ > 0.95


def test_a_search_tells_item_types_apart():
    rng = np.random.default_rng(2)
    answers = rng.logistic(size=(900, 6)) < rng.normal(size=(900, 1)) * [0.3, 0.5, 1, 2, 2.5, 2.5]
    search = GridSearchCV(ItemResponse(), {"itemtype": ["Rasch", "2PL"]}, cv=2, error_score="raise")
    assert search.fit(answers).best_params_ == {"itemtype": "2PL"}


def test_a_pattern_that_no_class_allows_scores_low_but_finite():
    slides = lt.datasets.carcinoma()
    fitted = LatentClasses(3).fit(slides)
    every = pd.MultiIndex.from_product([[0, 1]] * 7, names=list(slides)).to_frame(index=False)
    scores = fitted.score_samples(every)
    assert np.isfinite(scores).all()
    assert np.exp(scores).sum() == pytest.approx(1)


def test_what_has_no_likelihood_or_no_single_fit_is_refused():
    fitted = ConfirmatoryFactors(TWO, ordered=True).fit(RATINGS)
    assert fitted.transform(RATINGS).shape == (301, 2)
    with pytest.raises(lt.ModelError, match="no likelihood"):
        fitted.score(RATINGS)
    with pytest.raises(lt.ModelError, match="one model"):
        ExploratoryFactors([1, 2]).fit(TESTS)


def test_latentia_itself_does_not_import_scikit_learn():
    code = "import sys; sys.modules['sklearn'] = None; from latentia import *; import latentia.sklearn"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert done.stderr.endswith("Install it first.\n")
