"""The cases of every_fit/, called again with other data or options."""

import warnings

import numpy as np
import pandas as pd
import pytest
from changes import intercepted, numbers
from every_fit import CASES

import latentia as lt
from latentia.data.frame import Frame

#: Cases that are slow or that wrap a call, and add no way of reading data or options.
REPEATS = ("bayes_", "lca_bo", "lca_renamed", "lca_sizes", "lca_chosen", "pool", "hmm_sizes", "joint_classes")
REPEATS += ("factor_classes_ordinal", "mixture_two_part", "sem_bootstrap", "lta_intercept")
QUICK = [case for name, case in CASES.items() if not name.startswith(REPEATS)]


def again(case, data=None, **options):
    """The result, or latentia's own error. The options go to the last call, and `na_values` to all."""
    last, inner = case.result.call.function, {key: options[key] for key in options.keys() & {"na_values"}}

    def change(name, given):
        kept = {key: value for key, value in case.inputs(case.data).items() if key in given}
        return given | kept | (options if name == last else inner)

    return _attempt(intercepted, case, case.data if data is None else data, change)


def predicted(fit, data):
    """The scores of `data`, or latentia's own error."""
    return _attempt(fit.predict, data)


def _attempt(function, *arguments):
    try:
        with warnings.catch_warnings(action="ignore", category=lt.LatentiaWarning):
            return function(*arguments)
    except lt.LatentiaError as error:
        return error


def are_same(first, second, tolerance=1e-6):
    first, second = _values(first), _values(second)
    return first.shape == second.shape and np.allclose(first, second, tolerance, tolerance, equal_nan=True)


def _values(result):
    if isinstance(result, Exception):
        raise result
    result = result.estimates() if hasattr(result, "estimates") else result
    table = result.select_dtypes("number") if isinstance(result, pd.DataFrame) else numbers(result)
    return table.to_numpy(float)


def columns_read(case):
    """The columns of its data that a case uses."""
    names, require = [], Frame.require

    def noted(frame, wanted, *limit):
        names.extend(wanted if frame.index.equals(case.data.index) else [])
        return require(frame, wanted, *limit)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Frame, "require", noted)
        again(case)
    return [name for name in dict.fromkeys(names) if name in case.data]


def role_of(case, name):
    """One of "id", "time", "weight", "group", "text" and "number"."""
    arguments = case.result.call.arguments
    options = {"subject": "id", "cluster": "id", "time": "time", "group": "group"}
    for option, role in (options | dict.fromkeys(["weights", "sampling_weights"], "weight")).items():
        if arguments.get(option) == name:
            return role
    if f"| {name})" in str(arguments):
        return "id"
    return "number" if pd.api.types.is_numeric_dtype(case.data[name]) else "text"


def subjects_of(case):
    """Each row's outermost unit, numbered from 0."""
    ids = [name for name in columns_read(case) if role_of(case, name) == "id"]
    if not ids:
        return np.arange(len(case.data))
    return pd.factorize(case.data[min(ids, key=lambda name: case.data[name].nunique())])[0]
