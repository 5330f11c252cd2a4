"""Draws and starts on the workers of an executor.

A call to the core becomes a job: its name and its arguments. The core asks for the tasks of each
shared loop (see ``sharing.rs``). They are cut into ranges, and a worker runs the same call for one
range. Workers keep arguments by their hash, so tasks carry no data.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from latentia.errors import ModelError, quoted

Function = TypeVar("Function", bound=Callable[..., Any])


def check_executor(executor: Any, has_tasks: object = True, remedy: str = "") -> None:
    """Refuse what is no executor, and one that would have nothing to do."""
    if executor is None:
        return
    if isinstance(executor, type) or not callable(getattr(executor, "submit", None)):
        raise ModelError(
            f"executor must be a concurrent.futures.Executor or a Dask Client, not {quoted(executor)}."
        )
    if not has_tasks:
        raise ModelError(f"executor has nothing to share among its workers: {remedy}")


def spread(executor: Any, function: Function) -> Function:
    """A function of the core, whose last argument is a `Runtime`, with its draws and starts on `executor`."""
    if executor is None:
        return function
    check_executor(executor)

    def shared(*arguments: Any) -> Any:
        from latentia.workers.caller import Job

        *inputs, runtime = arguments
        job = Job(executor, function, inputs, runtime.report)
        return function(*inputs, runtime._replace(report=None, dispatch=job.dispatch))

    return cast(Function, shared)
