"""Saved files that are cut, flipped or edited."""

import io
import json
import zipfile
from functools import cache, partial
from random import Random

import numpy as np
from every_fit import CASES

import latentia as lt
from fuzzing.harness import Trial
from fuzzing.judge import use

VALUES = [
    None,
    True,
    0,
    -1,
    2,
    10**9,
    0.5,
    "",
    "x",
    [],
    [[]],
    {"array": 0},
    {"record": 0},
    {"float": ["nan"]},
]
ARRAYS = [
    lambda array: array[..., :-1],
    lambda array: array.ravel()[:0],
    lambda array: array[None],
    lambda array: array.astype("U8"),
    lambda array: np.full(array.shape, np.nan),
    lambda array: np.full(array.shape, 10**9),
    lambda array: np.full_like(array, 0),
]


@cache
def saved(name):
    file = io.BytesIO()
    CASES[name].result.save(file, data=True)
    return file.getvalue()


def _places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from _places(node[key])


def _edited(content, random, without=""):
    """A valid zip, in which one value of the JSON or one array is another."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist() if name != without}
    name = random.choice(["fit.json", random.choice([name for name in members if name != "checksums.json"])])
    if name == "fit.json":
        head = json.loads(members[name])
        node, key = random.choice(list(_places(head)))
        node[key] = random.choice(VALUES)
        members[name] = json.dumps(head).encode()
    else:
        np.save(
            file := io.BytesIO(), random.choice(ARRAYS)(np.atleast_1d(np.load(io.BytesIO(members[name]))))
        )
        members[name] = file.getvalue()
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return file.getvalue()


def _flipped(content, random):
    place = random.randrange(len(content))
    return content[:place] + bytes([content[place] ^ 1 << random.randrange(8)]) + content[place + 1 :]


DAMAGE = {"cut": lambda content, random: content[: random.randrange(len(content))]}
DAMAGE |= {"flipped": _flipped, "edited": _edited}
#: Without its checksums, such a file may load. Only loading it is tried.
DAMAGE["forged"] = partial(_edited, without="checksums.json")


def trials(random, count):
    for seed in random.sample(range(10**9), count):
        arguments = random.choice(list(CASES)), random.choice([*DAMAGE, "forged"]), seed
        saved(arguments[0])
        yield Trial(f"run{arguments}", partial(run, *arguments))


def run(name, damage, seed):
    result = lt.load(io.BytesIO(DAMAGE[damage](saved(name), Random(seed))))
    if damage != "forged":
        use(result, CASES[name].data)
        assert repr(result) == repr(CASES[name].result), "a changed file gives another result"
