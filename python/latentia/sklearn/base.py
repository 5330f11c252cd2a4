"""What the estimators share: scikit-learn's conventions, and the normal density of rows with gaps."""

import math
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

import latentia
from latentia.arrays import Floats
from latentia.errors import ModelError

#: How many cells of covariance matrices are held at once.
_BLOCK = 2**21


class Estimator(TransformerMixin, BaseEstimator):
    """Its parameters are options of one of latentia's functions, which ``fit`` calls."""

    _function: ClassVar[str]

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the model, and keep latentia's own result as ``result_``. `y` is not used."""
        given = {name: value for name, value in self.get_params().items() if value is not None}
        if "random_state" in given:
            state = given.pop("random_state")
            given["seed"] = state.randint(2**31) if isinstance(state, np.random.RandomState) else state
        result = getattr(latentia, self._function)(data=self._frame(X, reset=True), **given)
        if not hasattr(result, "predict"):
            raise ModelError("an estimator fits one model. Compare several with GridSearchCV.")
        self.result_ = result
        return self

    def transform(self, X: Any) -> Floats:
        """Each row's factor scores or class probabilities."""
        return self._scores(self._frame(X))

    def score_samples(self, X: Any) -> Floats:
        """The log-likelihood of what each row has observed, at the fitted estimates."""
        return self._log_densities(self._frame(X))

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-likelihood of the rows. Higher is better."""
        return float(self.score_samples(X).mean())

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The names of the factors or classes."""
        check_is_fitted(self)
        if input_features is not None:
            known = getattr(self, "feature_names_in_", input_features)
            if len(input_features) != self.n_features_in_ or list(input_features) != list(known):
                raise ValueError("input_features is not equal to feature_names_in_.")
        return np.array(self._names(), dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "result_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _frame(self, X: Any, reset: bool = False) -> Any:
        """Columns without names take the fitted ones, or else are x0, x1, ... as in scikit-learn."""
        if not reset:
            check_is_fitted(self)
        if not hasattr(X, "columns"):
            X = check_array(X, dtype=None, ensure_all_finite=False)
        validate_data(self, X, reset=reset, skip_check_array=True)
        names = list(getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)]))
        if not hasattr(X, "columns"):
            return pd.DataFrame(X, columns=names)
        if isinstance(X, pd.DataFrame):
            return X.set_axis(names, axis=1)
        return X.rename(dict(zip(X.columns, names, strict=True)))

    def _scores(self, frame: Any) -> Floats:
        scores: Floats = self.result_.predict(frame).to_numpy(copy=True)
        return scores

    def _names(self) -> list[str]:
        raise NotImplementedError

    def _log_densities(self, frame: Any) -> Floats:
        raise NotImplementedError


def normal_log_densities(values: Floats, mean: Floats, cov: Floats) -> Floats:
    """Of each row's observed values. A gap is replaced by an independent variable at its mean."""
    sd = np.sqrt(cov.diagonal())
    centred, correlations = (values - mean) / sd, cov / np.outer(sd, sd)
    seen, identity = ~np.isnan(centred), np.eye(len(sd))
    try:
        root = np.linalg.cholesky(correlations)
    except np.linalg.LinAlgError:
        raise ModelError(
            "the fitted covariance matrix is not positive definite, so it has no density."
        ) from None
    centred[~seen] = 0
    deviances = (np.linalg.solve(root, centred.T) ** 2).sum(axis=0) + 2 * np.log(root.diagonal()).sum()
    gapped = np.flatnonzero(~seen.all(axis=1))
    for rows in np.array_split(gapped, 1 + len(gapped) * cov.size // _BLOCK):
        own = np.where(seen[rows, :, None] & seen[rows, None, :], correlations, identity)
        solved = np.linalg.solve(own, centred[rows, :, None])[:, :, 0]
        deviances[rows] = (solved * centred[rows]).sum(axis=1) + np.linalg.slogdet(own)[1]
    densities: Floats = -deviances / 2 - seen @ np.log(sd * math.sqrt(2 * math.pi))
    return densities
