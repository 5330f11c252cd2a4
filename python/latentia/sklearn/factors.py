"""Factor scores and item response models as scikit-learn estimators."""

from typing import Any

import numpy as np

from latentia import _core
from latentia.arrays import Floats
from latentia.data.frame import Frame
from latentia.errors import ModelError
from latentia.results.sem import scores
from latentia.results.sem.fit import SemFit
from latentia.results.sem.ordinal import OrdinalFit
from latentia.sklearn.base import Estimator, normal_log_densities


class _Factors(Estimator):
    def _names(self) -> list[str]:
        fit = self.result_
        return list(fit.table.blocks[0].roles.latent if isinstance(fit, SemFit) else fit.layout.latent)

    def _scores(self, frame: Any) -> Floats:
        """A row without any answer gets the factors' means."""
        fit, values = self.result_, super()._scores(frame)
        if not isinstance(fit, SemFit):
            return values
        means = fit.fitted[0]["mean"][len(fit.table.blocks[0].roles.observed) :]
        return np.where(np.isnan(values), means[: values.shape[1]], values)

    def _log_densities(self, frame: Any) -> Floats:
        fit = self.result_
        if isinstance(fit, OrdinalFit):
            raise ModelError(
                "least squares for ordinal items has no likelihood to score. Use ItemResponse, or "
                "ConfirmatoryFactors with family='ordinal', or give the search another scoring."
            )
        if isinstance(fit, SemFit):
            ((_, values, _),), (fitted,) = scores._rows(fit, Frame(frame)), fit.fitted
            size = values.shape[1]
            return normal_log_densities(values, fitted["mean"][:size], fitted["cov"][:size, :size])
        arrays, rows = fit.layout.measures.read(Frame(frame))
        densities = _core.likelihood_units(fit._problem(arrays), fit.core_params, fit.runtime)[0]
        return np.array(rows.frame(np.reshape(densities, (-1, 1)), ["loglik"])["loglik"])


class ConfirmatoryFactors(_Factors):
    """Scores of the factors that `model` defines. The parameters are those of `latentia.cfa`.

    Columns that the model does not name are not used. Those of an array are ``x0``, ``x1`` and so on.

    Examples
    --------
    >>> scales = ConfirmatoryFactors("visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6")
    >>> scales.fit_transform(lt.datasets.holzinger_swineford()).shape
    (301, 2)
    """

    _function = "cfa"

    def __init__(
        self,
        model: str,
        *,
        estimator: str | None = None,
        missing: str | None = None,
        ordered: Any = None,
        family: Any = None,
        std_lv: bool = False,
        orthogonal: bool = False,
        na_values: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.model, self.estimator, self.missing, self.ordered = model, estimator, missing, ordered
        self.family, self.std_lv, self.orthogonal = family, std_lv, orthogonal
        self.na_values, self.n_jobs = na_values, n_jobs


class ExploratoryFactors(_Factors):
    """Scores of rotated factors. The parameters are those of `latentia.efa`; `random_state` is its seed."""

    _function = "efa"

    def __init__(
        self,
        n_factors: int = 1,
        *,
        rotation: str = "geomin",
        rotation_args: dict[str, Any] | None = None,
        estimator: str | None = None,
        missing: str | None = None,
        ordered: Any = None,
        na_values: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_factors, self.rotation, self.rotation_args = n_factors, rotation, rotation_args
        self.estimator, self.missing, self.ordered = estimator, missing, ordered
        self.na_values, self.random_state, self.n_jobs = na_values, random_state, n_jobs


class ItemResponse(_Factors):
    """Posterior means of abilities. The parameters are those of `latentia.irt`.

    Examples
    --------
    >>> answers = lt.datasets.lsat7()
    >>> round(ItemResponse("2PL").fit(answers).score(answers) * len(answers), 1)
    -2658.8
    """

    _function = "irt"

    def __init__(
        self,
        itemtype: Any = None,
        *,
        model: str | None = None,
        n_factors: int | None = None,
        link: Any = None,
        guessing: Any = None,
        guessing_prior: Any = None,
        na_values: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.itemtype, self.model, self.n_factors, self.link = itemtype, model, n_factors, link
        self.guessing, self.guessing_prior = guessing, guessing_prior
        self.na_values, self.n_jobs = na_values, n_jobs
