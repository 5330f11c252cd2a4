"""New rows from a fitted class model."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.data.frame import Frame
from latentia.errors import DataError
from latentia.simulation.draw import Draw, apportioned, labelled

if TYPE_CHECKING:
    from latentia.results.mixture import MixtureFit


def simulate_classes(fit: "MixtureFit", draw: Draw) -> pd.DataFrame:
    """Rows with stand-in outcomes are read as new rows are, and the core draws their outcomes anew."""
    given = _given(fit, draw)
    responses, rows = fit._read(Frame(given.assign(**fit.measurement.placeholders())))
    if rows.n_used < len(given):
        raise DataError("data has rows with a missing covariate, group or subject. Leave them out.")
    seed = int(draw.random.integers(2**63))
    codes, responses.values = _core.simulate_mixture(fit.spec, responses, fit.core_params, seed, fit.runtime)
    responses.codes = codes.astype(np.uint8)
    result = rows.select(given.index)
    outcomes = fit.measurement.written(responses, given.loc[result])
    frame = pd.DataFrame(outcomes, index=result).sort_index().reset_index(drop=True)
    return frame.join(given.drop(columns=list(outcomes), errors="ignore"))


def _given(fit: "MixtureFit", draw: Draw) -> pd.DataFrame:
    coding, model = fit.layout.coding, fit.measurement
    names = [name for name in model.columns if name not in model.placeholders()]
    names += coding.predictors.columns if coding.predictors else []
    if names or model.subject or draw.data is not None:
        names += options.several(coding.group)
        if draw.data is not None or not fit.has_rows:
            return draw.given(names, None, subject=model.subject)
        weights = fit.responses.per_row(fit.design.weights()) if fit.design.weights() is not None else None
        return draw.given(names, fit.snapshot.frame, fit.rows.used, model.subject, weights, fit.n_units)
    n = draw.size(fit.n_units, len(model.columns))
    if coding.group is None:
        return pd.DataFrame(index=pd.RangeIndex(n))
    groups = np.repeat(np.arange(len(coding.group_labels)), apportioned(n, fit._grouping()))
    return pd.DataFrame({coding.group: labelled(groups, coding.group_labels)})
