"""Degenerate data for every fitting function."""

import re
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

import latentia as lt
from fuzzing.harness import Trial
from fuzzing.judge import judge, methods_of
from fuzzing.variants import VARIANTS


def _at(column, rows, value):
    return column.astype(float if isinstance(value, float) else column.dtype).mask(
        np.isin(np.arange(len(column)), rows), value
    )


#: Each gives a column's new values, from its own and another column's.
ANY_COLUMN = {
    "constant": lambda x, _: x.dropna().iloc[0],
    "missing": lambda x, _: np.nan,
    "missing but for one": lambda x, _: x.where(np.arange(len(x)) == 0),
    "missing but for three": lambda x, _: x.where(np.arange(len(x)) < 3),
    "constant but for one": lambda x, _: _at(x, np.arange(1, len(x)), x.dropna().iloc[-1]),
    "all different": lambda x, _: np.arange(len(x)),
    "zero": lambda x, _: 0,
    "one": lambda x, _: 1,
    "a copy": lambda _, other: other,
    "sorted": lambda x, _: x.sort_values().to_numpy(),
    "a split": lambda _, other: (other.rank() > len(other) / 2).astype(int),
    "missing on one side": lambda x, other: x.where(other.rank() > len(other) / 2),
}
NUMBERS = {
    "huge": lambda x, _: x * 1e300,
    "large": lambda x, _: x * 1e90,
    "billions": lambda x, _: x * 1e9,
    "small": lambda x, _: x * 1e-90,
    "tiny": lambda x, _: x * 1e-200,
    "denormal": lambda x, _: x * 1e-320,
    "far from zero": lambda x, _: x + 1e14,
    "negated": lambda x, _: -x,
    "an outlier": lambda x, _: _at(x, [1], 123456.0),
    "a wild outlier": lambda x, _: _at(x, [1], 1e30),
    "nearly a copy": lambda x, other: pd.to_numeric(other, errors="coerce") + 1e-7 * x,
}
FRAMES = {f"{n} rows": lambda data, n=n: data.head(n) for n in (1, 2, 3, 5, 8, 14, 25)} | {
    "one row repeated": lambda data: data.iloc[[0] * 50].reset_index(drop=True),
    "three rows repeated": lambda data: data.iloc[[0, len(data) // 2, -1] * 20].reset_index(drop=True),
    "twelve scattered rows": lambda data: data.sample(12, random_state=0).sort_index(),
    "all missing": lambda data: data.mask(np.ones(data.shape, bool)),
    "mostly missing": lambda data: data.mask(np.random.default_rng(0).random(data.shape) < 0.7),
    "no rows": lambda data: data.head(0),
    "no columns": lambda data: data[[]],
}


def trials(random, count):
    """Fits to the changed data."""
    for arguments in _changes(random, count):
        yield Trial(f"run{arguments}", partial(run, *arguments, random.random() < 0.05))


def new_rows(random, count):
    """Sound fits that are given the changed data."""
    for arguments in _changes(random, count):
        yield Trial(f"score{arguments}", partial(score, *arguments))


def _changes(random, count):
    """Each changes the frame, or one or two of the columns that the call names."""
    cases = [case for case in VARIANTS.values() if case.name not in ("power", "cfa_moments")]
    for _ in range(count):
        case = random.choice(cases)
        words = set(re.findall(r"\w+", repr(case.result.call.arguments)))
        named = [name for name in case.data if name in words]
        named = named if len(named) > 1 else list(case.data)
        steps = []
        for _ in range(random.choice([0, 1, 1, 1, 1, 2])):
            name, other = random.sample(named, 2)
            changes = ANY_COLUMN | (NUMBERS if case.data[name].dtype.kind in "if" else {})
            steps.append((name, random.choice(list(changes)), other))
        whole = "" if steps else random.choice(list(FRAMES))
        # The cases' own maps need an area.
        whole = "1 rows" if whole == "no rows" and "neighbors" in words else whole
        yield case.name, whole, steps


def changed(name, whole, steps):
    data = VARIANTS[name].data
    with np.errstate(all="ignore"):
        columns = {each: (ANY_COLUMN | NUMBERS)[how](data[each], data[other]) for each, how, other in steps}
    return FRAMES[whole](data) if whole else data.assign(**columns)


def run(name, whole, steps, draws=True):
    data = changed(name, whole, steps)
    return judge(VARIANTS[name].run(data), data, draws=draws)


def score(name, whole, steps):
    result, data = VARIANTS[name].result, changed(name, whole, steps)
    for method, parameters in methods_of(result).items():
        if "data" in parameters and all(each == "data" or not parameters[each] for each in parameters):
            with suppress(lt.LatentiaError):
                getattr(result, method)(data=data, **{"se": True} if method == "predict" else {})
