"""The cases of every_fit/, called again with other data or options."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from every_fit import CASES

import latentia as lt
from latentia.calls import Call, Input
from latentia.data.frame import Frame

#: Cases that are slow or that wrap a call, and add no way of reading data or options.
REPEATS = ("bayes_", "lca_bo", "lca_renamed", "lca_sizes", "lca_chosen", "pool", "hmm_sizes", "joint_classes")
REPEATS += ("factor_classes_ordinal", "mixture_two_part", "sem_bootstrap", "lta_intercept")
QUICK = [case for name, case in CASES.items() if not name.startswith(REPEATS)]


def again(case, data=None, call=None, **options):
    """The result, or latentia's own error. `na_values` also goes to the calls inside this one."""
    try:
        with warnings.catch_warnings(action="ignore", category=lt.LatentiaWarning):
            return _run(case, case.data if data is None else data, call or case.result.call, options)
    except lt.LatentiaError as error:
        return error


def _run(case, data, call, options):
    arguments, inputs = dict(call.arguments), case.inputs(case.data)
    for name, value in arguments.items():
        if isinstance(value, Call):
            inner = {key: options[key] for key in options.keys() & {"na_values"}}
            arguments[name] = _run(case, data, value, inner)
        elif isinstance(value, Input):
            arguments[name] = inputs.get(name, data)
    if call.function == "three_step":
        return arguments.pop("fit").three_step(data, **arguments | options)
    return getattr(lt, call.function)(**arguments | options)


def predicted(fit, data):
    """The scores of `data`, or latentia's own error."""
    try:
        with warnings.catch_warnings(action="ignore", category=lt.LatentiaWarning):
            return fit.predict(data)
    except lt.LatentiaError as error:
        return error


def numbers(result):
    if isinstance(result, Exception):
        raise result
    if hasattr(result, "estimates") or hasattr(result, "to_frame"):
        tables = [result.estimates() if hasattr(result, "estimates") else result.to_frame()]
    elif isinstance(result, pd.DataFrame):
        tables = [result]
    else:
        tables = [table for table in vars(result).values() if isinstance(table, pd.DataFrame)]
    if not tables:
        return np.array(re.findall(r"-?\d*\.\d+", repr(result)), dtype=float)
    return np.concatenate([table.select_dtypes("number").to_numpy(float).ravel() for table in tables])


def are_same(first, second, tolerance=1e-6):
    first, second = numbers(first), numbers(second)
    return first.shape == second.shape and np.allclose(first, second, tolerance, tolerance, equal_nan=True)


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
