"""Latent classes and profiles as scikit-learn estimators."""

from typing import Any

import numpy as np

from latentia import _core
from latentia.arrays import Floats
from latentia.data.frame import Frame
from latentia.sklearn.base import Estimator, normal_log_densities


class _Classes(Estimator):
    def predict_proba(self, X: Any) -> Floats:
        """Each row's class probabilities. A row without any answer gets the class sizes."""
        return self._scores(self._frame(X))

    def predict(self, X: Any) -> Any:
        """Each row's most probable class, counted from 0. The largest class is 0."""
        return self.predict_proba(X).argmax(axis=1)

    def fit_predict(self, X: Any, y: Any = None) -> Any:
        """Fit the model, and give each row's most probable class."""
        return self.fit(X).predict(X)

    def _scores(self, frame: Any) -> Floats:
        posterior = super()._scores(frame)
        return np.where(np.isnan(posterior), self.result_.class_sizes.to_numpy(), posterior)

    def _names(self) -> list[str]:
        return list(self.result_.class_names)

    def _log_densities(self, frame: Any) -> Floats:
        responses, rows = self.result_._read(Frame(frame))
        joint = self._within(responses) + np.log(self.result_.class_sizes.to_numpy())
        densities = np.zeros(len(rows.index))
        densities[rows.select(np.arange(len(densities)))] = np.logaddexp.reduce(joint, axis=1)
        return densities

    def _within(self, responses: Any) -> Floats:
        """The log density of each row in each class."""
        raise NotImplementedError


class LatentClasses(_Classes):
    """Latent classes of categorical columns. The parameters are those of `latentia.lca`.

    `random_state` is its ``seed``. In ``score``, a probability that was estimated as 0 counts as the
    least that the fit tells from 0, so that one new pattern cannot make the score infinite.

    Examples
    --------
    >>> slides = lt.datasets.carcinoma()
    >>> round(LatentClasses(3).fit(slides).score(slides) * len(slides), 2)
    -293.7
    """

    _function = "lca"

    def __init__(
        self,
        n_classes: int = 2,
        *,
        n_starts: int | None = None,
        max_iter: int | None = None,
        na_values: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_classes, self.n_starts, self.max_iter = n_classes, n_starts, max_iter
        self.na_values, self.random_state, self.n_jobs = na_values, random_state, n_jobs

    def _within(self, responses: Any) -> Floats:
        profiles = self.result_.profiles()
        items, total = profiles.index.get_level_values(0), np.zeros((len(responses.codes), profiles.shape[1]))
        for item, (column, levels) in self.result_.measurement.answer_columns().items():
            logs = np.log(np.maximum(profiles[items == item].to_numpy(), _core.HELD_PROBABILITY))
            codes = responses.codes[:, column]
            is_answered = (codes >= 0) & (codes < len(levels))
            total[is_answered] += logs[codes[is_answered]]
        return total


class LatentProfiles(_Classes):
    """Latent profiles of numeric columns. The parameters are those of `latentia.lpa`.

    `random_state` is its ``seed``.
    """

    _function = "lpa"

    def __init__(
        self,
        n_classes: int = 2,
        *,
        covariance: str = "EEI",
        n_starts: int | None = None,
        max_iter: int | None = None,
        na_values: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_classes, self.covariance, self.n_starts, self.max_iter = (
            n_classes,
            covariance,
            n_starts,
            max_iter,
        )
        self.na_values, self.random_state, self.n_jobs = na_values, random_state, n_jobs

    def _within(self, responses: Any) -> Floats:
        fit, model = self.result_, self.result_.measurement
        values, size = responses.values * model.scales + model.centres, len(model.items)
        cov, densities = np.zeros((size, size)), []
        for moments in fit.est[fit.layout.within].reshape(fit.n_classes, -1):
            cov[*model.pairs] = cov[*model.pairs[::-1]] = moments[size:]
            densities.append(normal_log_densities(values, moments[:size], cov))
        return np.column_stack(densities)
