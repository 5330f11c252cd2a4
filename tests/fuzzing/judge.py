"""Uses a result as a reader would, and checks that it is sound or says that it is not."""

import inspect
import io
import math
import re
from contextlib import suppress
from functools import partial

import matplotlib.pyplot as plt
import numpy as np

import latentia as lt
from latentia.results.comparison import Comparison
from latentia.results.fit import Fit

#: These are slow, write files, or need another library.
SKIPPED = {"plot", "report", "save", "to_arviz"}


def use(result, data, *, draws=False):
    """Read each property, and call each method that needs no argument. Any of them may be refused."""
    calls = [result.__repr__, result._repr_html_]
    calls += [partial(_read, result, name) for name in dir(type(result)) if name[0] != "_"]
    calls += [getattr(result, name) for name, own in methods_of(result).items() if not any(own.values())]
    if isinstance(result, Fit):
        calls += [lambda: result.estimates(standardized=True), lambda: result.predict(data, se=True)]
        calls += [lambda: repr(result.diagnose())]
    if draws and hasattr(result, "plot"):
        kinds = list(result._plots()) if isinstance(result, Fit) else [None]
        calls += [lambda kind=kind: plt.close(result.plot(*[kind] * bool(kind))) for kind in kinds]
    for call in calls:
        with suppress(lt.LatentiaError):
            call()


def methods_of(result):
    """By public method, whether each of its arguments is required."""
    names = [name for name in dir(type(result)) if name[0] != "_" and name not in SKIPPED]
    return {
        name: {
            each.name: each.default is each.empty
            for each in inspect.signature(getattr(result, name)).parameters.values()
            if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
        }
        for name in names
        if inspect.isfunction(getattr(type(result), name))
    }


def _read(result, name):
    try:
        getattr(result, name)
    except AttributeError as error:
        if "a Bayesian fit has no" not in str(error):
            raise


def judge(result, data, *, draws=False):
    """Raises unless `result` is sound. Plots are slow, so only some trials draw."""
    use(result, data, draws=draws)
    file = io.BytesIO()
    result.save(file)
    assert repr(lt.load(io.BytesIO(file.getvalue()))) == repr(result), "it prints otherwise once loaded"
    for fit in result if isinstance(result, Comparison) else [result]:
        if isinstance(fit, Fit):
            _check(fit)
    assert result.warnings or not re.search(r"\b(nan|inf)\b", repr(result)), "it prints NaN without a warning"
    return " | ".join(result.warnings)


def _check(fit):
    assert fit.converged or fit.warnings, "it did not converge, without a warning"
    if fit.converged:
        assert fit.loglik is None or math.isfinite(fit.loglik), "it converged to no likelihood"
        assert fit.warnings or np.isfinite(fit.est).all(), "an estimate is not finite, without a warning"
        is_told = fit.warnings or re.search(
            r"bound|(without a|no) +standard +error", " ".join(repr(fit).split())
        )
        assert is_told or np.isfinite(fit.se).all(), "a standard error is not finite, without a word"
