"""Changes to a call that must not change its answer, and the numbers by which two answers are compared."""

import contextlib
import inspect
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from pandas.api.types import is_numeric_dtype

import latentia as lt
from latentia.results.fit import Fit
from latentia.results.mixture.fit import MixtureFit

FUNCTIONS = [name for name in lt.__all__ if inspect.isfunction(getattr(lt, name))]
#: The arguments that are syntax, in which an awkward name needs backticks.
SYNTAX = {"model", "formula", "selection", "outcome", "first", "second", "longitudinal", "event", "random"}
SYNTAX |= {"membership", "transition", "common", "dispersion", "between", "zero_inflation", "hurdle"}
SYNTAX |= {"covariates", "propensity", "population", "direct"}
#: The numbers in a table of estimates that say which row it is.
PLACES = ("group", "level", "latent_class", "wave")


def rerun(case, change, **options):
    """The case's result when each of its calls gets ``change(arguments)``, by name, and the options."""

    def with_options(_, given):
        has_rows = any(isinstance(value, pd.DataFrame) for value in given.values())
        return change(given) | (options if has_rows else {})

    with warnings.catch_warnings(action="ignore"):
        return intercepted(case, case.data, with_options)


def intercepted(case, data, change):
    """The case run on `data`, each of its calls with the arguments ``change(function's name, arguments)``."""

    def changed(name, function):
        def call(*positional, **keywords):
            given = dict(zip(inspect.signature(function).parameters, positional, strict=False)) | keywords
            return function(**change(name, given))

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in FUNCTIONS:
            patch.setattr(lt, name, changed(name, getattr(lt, name)))
        method = changed("three_step", MixtureFit.three_step)
        patch.setattr(MixtureFit, "three_step", lambda fit, **given: method(fit, **given))
        return case.run(data)


def on_data(change):
    """A change of arguments, from one of the frame."""
    return lambda given: (
        given
        | {
            key: change(given[key])
            for key in ("data", "data_or_fit")
            if isinstance(given.get(key), pd.DataFrame)
        }
    )


def awkward_names(columns):
    """With spaces, operators and accents, in the reverse of the alphabetical order."""
    return {name: f"{99 - j} Größe~(a+b).#{j}|é" for j, name in enumerate(sorted(columns))}


def with_names(names):
    """The change that renames the columns wherever a call names them."""
    return lambda given: {key: renamed(value, names, key in SYNTAX) for key, value in given.items()}


def renamed(value, names, is_syntax=False):
    """Any argument, with other names for the columns."""
    if isinstance(value, pd.DataFrame):
        return value.rename(columns=names, index=names)
    if isinstance(value, dict):
        return {names.get(key, key): renamed(entry, names, is_syntax) for key, entry in value.items()}
    if isinstance(value, list):
        return [renamed(entry, names) for entry in value]
    if isinstance(value, str) and is_syntax:
        word = r"(?<![\w'])\w+(?![\w('*]|: )"
        return re.sub(word, lambda found: f"`{names[found[0]]}`" if found[0] in names else found[0], value)
    return names.get(value, value) if isinstance(value, str) else value


def recoded(column, coding):
    """The same categories in the same order, with other codes."""
    ranks = pd.Categorical(column).codes
    if coding == "categorical":
        # Against the alphabet, and with levels that no row has.
        return pd.Categorical.from_codes(ranks, list("zyxwv"), ordered=is_numeric_dtype(column))
    if coding == "text":
        codes = ["no", "yes"] if ranks.max() == 1 else None if is_numeric_dtype(column) else list("ABCDE")
    else:
        codes = {"from 1": [1, 2, 3, 4], "odd": [1, 3, 5, 9]}[coding] if is_numeric_dtype(column) else None
    return column if codes is None else pd.Series(ranks, column.index).map(dict(enumerate(codes)))


def numbers(result):
    """``est`` and ``se`` by name. In a result that is not a fit, every number of its tables is an ``est``."""
    if isinstance(result, Fit):
        return _by_name(result.estimates())[["est", "se"]]
    found = [result.to_frame()] if hasattr(result, "to_frame") else []
    for name in [] if found else dir(result):
        with contextlib.suppress(lt.ModelError):
            if name[0] != "_" and isinstance(value := getattr(result, name), pd.DataFrame | pd.Series):
                found.append(pd.DataFrame(value))
    cells = pd.concat(
        _by_name(table.reset_index(drop=isinstance(table.index, pd.RangeIndex))).melt(ignore_index=False)
        for table in found
    )
    return pd.DataFrame(
        {"est": cells["value"].to_numpy(float), "se": np.nan},
        cells.index + " " + cells["variable"].astype(str),
    )


def _by_name(table):
    keys = [name for name in table if name in PLACES or not is_numeric_dtype(table[name])]
    names = [" ".join(map(str, row)) for row in table[keys].astype(object).to_numpy()]
    return table.drop(columns=keys).set_axis(names).astype(float)
