"""Checks of keyword arguments. Each accepts what R sends: 3.0 for 3, and "a" for ["a"]."""

import numbers
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

import numpy as np

from latentia.errors import ModelError, listing, quoted, suggestion

T = TypeVar("T")
Names = str | Sequence[str]

MAX_THREADS = 1024
MAX_LISTED = 1_000_000
#: The options that only ``estimator="bayes"`` takes.
SAMPLING = ("priors", "draws", "chains", "warmup", "target_accept")
SURVEY = ("sampling_weights", "frequency", "cluster", "strata")
#: Why a function may have no use for an option that most take.
_UNUSED = {
    **dict.fromkeys(SURVEY, "its formulas are for a simple random sample"),
    "frequency": "it counts each row once. Repeat the rows, as in data.loc[data.index.repeat(counts)]",
    **dict.fromkeys(["se", "bootstrap", "information"], "it has no choice of standard errors"),
    "estimator": "it has no choice of estimators",
    "n_starts": "it needs no random starts",
    "max_iter": "it sets its own limits on iterations",
    "seed": "nothing in it is random",
    "n_jobs": "it runs on one thread",
    "executor": "it has no draws or starts to share among workers",
    "progress": "it has no draws or starts to count",
    "na_values": "it reads no data",
}
#: The options that every function honours, or refuses with a reason. None stands for the default.
SHARED = (*_UNUSED, *SAMPLING)
_WORDS = (
    "estimator",
    "se",
    "information",
    "missing",
    "test",
    "likelihood",
    "parameterization",
    "association",
)
#: Whether the model is being compiled for the sampler, so that its maximum is only a start.
FOR_SAMPLER = ContextVar("for_sampler", default=False)
#: Whether intercepts must stay parameters as the user has them, because they have priors.
KEEPS_ORIGINS = ContextVar("keeps_origins", default=False)


def whole(name: str, value: object, low: int, high: int) -> int:
    """A whole number from `low` to `high`."""
    number: Any = value
    if (
        isinstance(value, numbers.Real)
        and not isinstance(value, bool)
        and low <= number <= high
        and number % 1 == 0
    ):
        return int(number)
    raise ModelError(f"{name} must be a whole number from {low:,} to {high:,}, not {quoted(value)}.")


def proportion(name: str, value: object) -> float:
    """A number strictly between 0 and 1."""
    number: Any = value
    if isinstance(value, numbers.Real) and 0 < number < 1:
        return float(value)
    raise ModelError(f"{name} must be a number between 0 and 1, not {quoted(value)}.")


def flag(name: str, value: object) -> bool:
    """True or False."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise ModelError(f"{name} must be True or False, not {quoted(value)}.")


def choice(name: str, value: object, allowed: Sequence[str], aliases: Mapping[str, str] | None = None) -> str:
    """One of `allowed`, in any case and with dots for underscores, as lavaan writes them."""
    key = str(value).lower().replace(".", "_")
    key = (aliases or {}).get(key, key).lower()
    for option in allowed:
        if option.lower() == key:
            return option
    hint = suggestion(str(value), allowed)
    raise ModelError(
        f"{name}={quoted(value)} is not supported. The choices are {listing(allowed, 20)}.{hint}"
    )


def several(value: object) -> list[Any]:
    """A list from one value, any collection of values, or None."""
    if value is None:
        return []
    if isinstance(value, range) and value[MAX_LISTED:]:
        raise ModelError(f"{quoted(value)} is too long: an option may list {MAX_LISTED:,} values.")
    if isinstance(value, np.ndarray):
        return list(value.ravel().tolist())
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [item.item() if isinstance(item, np.number) else item for item in value]
    return [value]


def names(name: str, value: object) -> list[str]:
    """Distinct column names."""
    found = [str(item) for item in several(value)]
    if len(set(found)) < len(found):
        repeated = next(item for position, item in enumerate(found) if item in found[:position])
        raise ModelError(f"{name} names {quoted(repeated)} twice.")
    return found


def seed(value: object) -> int:
    return whole("seed", value, 0, 2**63 - 1)


def given_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Without the shared options that are None. A False or 0 must not pass for the default too."""
    for name, value in keywords.items():
        if name in _WORDS and (
            isinstance(value, numbers.Number | np.bool_) or (isinstance(value, str) and not value)
        ):
            raise ModelError(f"{name}={quoted(value)} is not supported. It takes a name, as text.")
    given = {name: value for name, value in keywords.items() if value is not None or name not in SHARED}
    flag("progress", given.get("progress", False))
    return given


def refuse_unknown(function: str, given: Mapping[str, object], known: Iterable[str]) -> None:
    """Raise for the first of `given`, the keywords that `function` has no use for."""
    for name in given:
        if name in SAMPLING and not FOR_SAMPLER.get():
            raise ModelError(f"{name} is an option of estimator='bayes', which is not in use.")
        if name in _UNUSED:
            raise ModelError(f"{function}() does not support the option {name!r}: {_UNUSED[name]}.")
        raise ModelError(f"{function}() does not support the option {quoted(name)}.{suggestion(name, known)}")


class Runtime(NamedTuple):
    """How the core runs a job. Nothing here changes its result."""

    n_jobs: int = 0
    report: Callable[[int], None] | None = None
    #: Whether the job is sure to end within a second, so that the calling thread may run it.
    is_brief: bool = False
    #: These two are for `latentia.workers`: the caller's way to have tasks done, and a worker's tasks.
    dispatch: Callable[[Any, Any], list[Any]] | None = None
    assignment: tuple[Any, Any] | None = None

    @classmethod
    def of(cls, n_jobs: object) -> "Runtime":
        """None or -1 means a thread for each core."""
        return cls(0 if n_jobs is None or n_jobs == -1 else whole("n_jobs", n_jobs, 1, MAX_THREADS))

    def as_saved(self, with_rows: bool) -> "Runtime":
        """Another machine has other cores."""
        return Runtime(is_brief=self.is_brief)

    @contextmanager
    def tracked(self, progress: bool | None, total: int | None, unit: str) -> Iterator["Runtime"]:
        """This runtime with a progress bar: always, never, or (None) once a job has run for 2 s."""
        bars: list[Any] = []
        start = time.monotonic()

        def report(done: int) -> None:
            # A short job never pays for importing tqdm.
            if not bars and (progress or time.monotonic() - start >= 2):
                from tqdm import tqdm

                bars.append(tqdm(total=total, initial=done, unit=unit, leave=bool(progress)))
            for bar in bars:
                bar.update(done - bar.n)

        try:
            if progress is not None and flag("progress", progress):
                report(0)
            yield self if progress is not None and not progress else self._replace(report=report)
            for bar in bars:
                bar.update((total or bar.n) - bar.n)
        finally:
            for bar in bars:
                bar.close()
