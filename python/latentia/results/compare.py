"""Several fits to the same rows, side by side."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from latentia.errors import DataError, ModelError, listing, quoted, warn
from latentia.results.fit import Fit

_MEASURES = [
    "npar",
    "df",
    "logl",
    "aic",
    "bic",
    "chisq",
    "chisq_scaled",
    "cfi",
    "rmsea",
    "srmr",
    "sabic",
    "entropy",
]


def compare(*fits: Any, **named: Fit) -> pd.DataFrame:
    """Compare fits to the same rows, and test each against the next larger one.

    Parameters
    ----------
    *fits, **named
        Two or more fits, one by one, by name, or as one list or dict.

    Returns
    -------
    DataFrame
        One row per fit, most parameters first. ``chisq_diff``, ``df_diff`` and ``pvalue`` test a
        row against the one above it, by the scaled difference test if the fits are robust. They
        are NaN, with a warning, where the models are not nested. A class model beside
        a model without classes gets information criteria and no test.
    """
    table, messages = compared(by_name(fits, named))
    for message in messages:
        warn(message)
    return table


def by_name(fits: Sequence[Any], named: dict[str, Fit]) -> dict[Any, Fit]:
    """From the arguments of `compare`."""
    given: Any = fits[0] if len(fits) == 1 and isinstance(fits[0], Mapping | list | tuple) else fits
    found = (
        dict(given)
        if isinstance(given, Mapping)
        else {f"model {number}": fit for number, fit in enumerate(given, 1)}
    )
    found |= named
    if len(found) < 2 or not all(isinstance(fit, Fit) for fit in found.values()):
        raise ModelError("compare() needs two or more fits, and takes nothing else.")
    return found


def compared(by_name: dict[Any, Fit]) -> tuple[pd.DataFrame, list[str]]:
    """The table, and its warnings."""
    if len({fit._kind() for fit in by_name.values()}) > 1:
        from latentia.results.mixture import beside

        if beside.is_beside(list(by_name.values())):
            return beside.compared(by_name)
    _check_comparable(by_name)
    if own := next(iter(by_name.values()))._compared(by_name):
        return own
    order, messages = sorted(by_name, key=lambda name: -by_name[name].n_params), []
    table = pd.DataFrame([by_name[name]._measures() for name in order], index=order)
    # Beside a scaled test stand the indices that the summary shows for it.
    shown = [measure for measure in _MEASURES if measure in table]
    if "cfi_scaled" in table and table["cfi_scaled"].notna().all():
        shown = [f"{measure}_scaled" if measure in ("cfi", "rmsea") else measure for measure in shown]
    table = table[shown]
    tests: list[dict[str, float]] = [{}]
    for larger, smaller in pairwise(order):
        if by_name[larger].n_params == by_name[smaller].n_params:
            test: dict[str, float] | str = "they have the same number of parameters"
        elif not (by_name[larger].converged and by_name[smaller].converged):
            test = "one of them did not converge"
        else:
            test = by_name[larger]._difference_test(by_name[smaller])
        if isinstance(test, str):
            messages.append(f"{quoted(smaller)} is not tested against {quoted(larger)}: {test}.")
        tests.append({} if isinstance(test, str) else test)
    differences = pd.DataFrame(tests, index=order, columns=["chisq_diff", "df_diff", "pvalue"], dtype=float)
    return table.join(differences), messages


def _check_comparable(fits: dict[Any, Fit]) -> None:
    (first_name, first), *others = fits.items()
    variables, statistics = first._identity()
    for name, fit in others:
        pair = f"{quoted(first_name)} and {quoted(name)}"
        if fit._kind() is not first._kind():
            raise ModelError(
                f"{pair} are different kinds of model, whose measures of fit cannot be compared."
            )
        own_variables, own_statistics = fit._identity()
        if differing := sorted(set(variables) ^ set(own_variables)):
            raise ModelError(
                f"{pair} do not model the same things: they differ in {listing(differing)}. To leave a "
                "variable's effect out of a model, keep the variable and fix its path with 0*."
            )
        if reason := first._mismatch(fit):
            raise ModelError(f"{pair} cannot be compared: {reason}.")
        same = statistics.shape == own_statistics.shape and np.allclose(
            statistics, own_statistics, rtol=1e-9, atol=1e-9, equal_nan=True
        )
        if fit.n_obs != first.n_obs or not same:
            counts = (
                f"{first.n_obs:,} and {fit.n_obs:,} rows"
                if fit.n_obs != first.n_obs
                else "different rows, values or weights"
            )
            raise DataError(f"{pair} were fitted to {counts}. Fit both to the same rows.")
