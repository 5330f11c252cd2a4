"""The continuous latent variables within the classes, for each row."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.data.frame import Frame
from latentia.results.class_names import class_position

if TYPE_CHECKING:
    from latentia.results.mixture.fit import MixtureFit


def factor_scores(
    fit: "MixtureFit", data: Any = None, *, se: bool = False, latent_class: int | str | None = None
) -> pd.DataFrame:
    """The posterior means of the factors, or of a subject's random effects.

    Parameters
    ----------
    data : DataFrame, optional
        The rows to score; by default the fitted ones.
    se : bool, default False
        Add the posterior standard deviations, which include the uncertainty about the class.
    latent_class : int or str, optional
        Take every row to be in this class. By default the classes are averaged by their probabilities.

    Returns
    -------
    DataFrame
        One row for each row of the data, and NaN for those that cannot be scored.
    """
    responses, rows = (fit.responses, fit.rows) if data is None else fit._read(Frame(data))
    names, means, spreads = fit.measurement.scores(
        fit.core_params[fit.layout.n_logits :], responses, fit.runtime
    )
    shares = fit._posterior(responses)
    if latent_class is not None:
        shares[:] = np.arange(fit.n_classes) == class_position(fit.class_names, "latent_class", latent_class)
    scores = np.einsum("ik,kij->ij", shares, means)
    if options.flag("se", se):
        variances = np.einsum("ik,kij->ij", shares, spreads**2 + (means - scores) ** 2)
        scores, names = np.hstack([scores, np.sqrt(variances)]), names + [f"{name}_se" for name in names]
    return rows.frame(responses.per_row(scores), names)
