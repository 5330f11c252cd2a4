"""What R's generic functions need of a result."""

import math
from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from latentia import datasets, options
from latentia.errors import LatentiaError, ModelError, quoted, suggestion
from latentia.results.comparison import Comparison
from latentia.results.fit import Fit
from latentia.saving import archive


def members(result: Any) -> list[str]:
    return [name for name in dir(result) if not name.startswith("_")]


def member(result: Any, name: str) -> Any:
    if name not in (known := members(result)):
        raise ModelError(f"this result has no member {quoted(name)}.{suggestion(name, known)}")
    return getattr(result, name)


def item(result: Any, key: Any) -> Any:
    """``result[[key]]``: a row of a comparison, or else a member."""
    if isinstance(key, str) and not (isinstance(result, Comparison) and key in result):
        return member(result, key)
    if not isinstance(result, Comparison):
        raise ModelError(f"this result has no rows to pick by {quoted(key)}. names() lists its members.")
    return result[key]


def text(result: Any) -> str:
    return repr(result)


def table(result: Any) -> pd.DataFrame:
    """The main table of any result."""
    for name in ("estimates", "to_frame", "table", "coefficients", "correlations", "eigenvalues", "item_kmo"):
        value = getattr(result, name, None)
        value = value() if callable(value) else value
        if isinstance(value, pd.DataFrame | pd.Series):
            return pd.DataFrame(value)
    raise ModelError("this result has no main table. names() lists its members.")


def numbers(result: Any) -> dict[str, float]:
    """The members that are single numbers."""
    found = {}
    for name in members(result):
        with suppress(LatentiaError):
            found[name] = getattr(result, name)
    return {name: value for name, value in found.items() if isinstance(value, int | float)}


def coefficients(fit: Fit, level: float = 0.95) -> list[Any]:
    """The names, estimates and intervals of the free parameters, in the order of ``vcov``."""
    positions = defaultdict(list)
    for position, row in sorted(enumerate(fit.parameters), key=lambda pair: pair[1].free is None):
        for name in {row.name, row.label}:
            positions[name].append(position)
    try:
        names = fit._covariance()[0]
    except ModelError:
        firsts = {row.free: j for j, row in reversed(list(enumerate(fit.parameters))) if row.free is not None}
        names = [fit.parameters[j].name for j in sorted(firsts.values())]
    rows = [positions[name].pop(0) if len(positions[name]) > 1 else positions[name][0] for name in names]
    columns = fit._inference(options.proportion("level", level))
    return [pd.Series(np.asarray(columns[name])[rows], names) for name in ("est", "ci_lower", "ci_upper")]


def likelihood(fit: Fit) -> list[float]:
    """The log-likelihood, the number of parameters, and the count in the BIC, which may be of subjects."""
    if fit.loglik is None or fit.bic is None or not fit.n_params or not math.isfinite(fit.bic):
        return [math.nan if fit.loglik is None else fit.loglik, fit.n_params, fit.n_obs]
    return [fit.loglik, fit.n_params, round(math.exp((fit.bic + 2 * fit.loglik) / fit.n_params), 3)]


def dataset(name: str | None = None) -> Any:
    return (
        datasets.__all__
        if name is None
        else getattr(datasets, options.choice("name", name, datasets.__all__))()
    )


def to_bytes(result: Any) -> bytearray:
    return bytearray(archive.to_bytes(result))


def from_bytes(content: bytearray) -> Any:
    return archive.from_bytes(content)


def pixels(figure: Any, width: float, height: float) -> Any:
    """The figure as large as fits in this many pixels, each an integer as in R's native rasters."""
    import matplotlib.pyplot as plt
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    plt.close(figure)
    figure.set_dpi(min(width / figure.get_figwidth(), height / figure.get_figheight()))
    figure.patch.set_alpha(1)
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba()).view(np.int32)[:, :, 0].T
