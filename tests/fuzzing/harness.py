"""Runs trials in a child process, under caps on memory and CPU time."""

import multiprocessing
import resource
import signal
import time
import traceback
import warnings
from collections.abc import Callable
from typing import NamedTuple

import latentia as lt

MOST_BYTES = 4 * 2**30


class Trial(NamedTuple):
    #: Enough to repeat it by hand.
    name: str
    run: Callable


class Outcome(NamedTuple):
    name: str
    #: "sound", "refused" or "failed".
    verdict: str
    message: str
    seconds: float


def outcomes(trials, most_seconds=60):
    """The outcome of each trial. One that kills the child fails, and a new child takes the rest."""
    context, done = multiprocessing.get_context("fork"), 0
    while done < len(trials):
        receiver, sender = context.Pipe(duplex=False)
        child = context.Process(target=_work, args=(trials[done:], sender, most_seconds), daemon=True)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child.start()
        sender.close()
        try:
            while done < len(trials):
                yield receiver.recv()
                done += 1
        except EOFError:
            child.join()
            cause = "out of time" if child.exitcode == -signal.SIGPROF else f"exit code {child.exitcode}"
            yield Outcome(trials[done].name, "failed", cause, most_seconds)
            done += 1
        finally:
            child.kill()
            child.join()
            receiver.close()


def _work(trials, sender, most_seconds):
    with open("/proc/self/statm") as sizes:
        limit = int(sizes.read().split()[0]) * resource.getpagesize() + MOST_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", lt.LatentiaWarning)
    for trial in trials:
        start = time.process_time()
        signal.setitimer(signal.ITIMER_PROF, most_seconds)
        sender.send(Outcome(trial.name, *_attempt(trial), time.process_time() - start))


def _attempt(trial):
    try:
        return "sound", trial.run() or ""
    except lt.LatentiaError as error:
        return "refused", str(error)
    except BaseException as error:  # A panic in Rust is no `Exception`.
        frames = [each for each in traceback.extract_tb(error.__traceback__) if "/latentia/" in each.filename]
        places = [f"{each.filename.rpartition('/latentia/')[2]}:{each.lineno}" for each in frames[:-4:-1]]
        return "failed", f"{' < '.join(places)} {type(error).__name__}: {str(error)[:200]}"
