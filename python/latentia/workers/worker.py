"""What runs on a worker: a store of the jobs' arguments, and one range of tasks."""

import os
import pickle
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from latentia import _core
from latentia.errors import LatentiaError
from latentia.options import Runtime

#: Arguments that no task has used for this many seconds are forgotten.
KEPT_SECONDS = 60.0

#: By hash: each piece of a job, and when it was last used.
_pieces: dict[str, tuple[bytes, float]] = {}
_state = {"sweeper": 0, "running": 0}
_lock = threading.Lock()


class Lacking(NamedTuple):
    """A worker's answer when it does not have a job's arguments."""

    keys: list[str]
    #: Of a Dask worker.
    address: str | None


def keep(pieces: Mapping[str, bytes]) -> None:
    with _lock:
        _pieces.update({key: (piece, time.monotonic()) for key, piece in pieces.items()})
        if _state["sweeper"] != os.getpid():
            _state["sweeper"] = os.getpid()
            threading.Thread(target=_sweep, daemon=True).start()


def work(version: str, keys: list[str], pieces: Mapping[str, bytes], assignment: Any, _: str) -> Any:
    """The joined outputs, their lengths, and the progress. The last argument makes a request distinct."""
    if version != _core.__version__:
        raise LatentiaError(f"a worker has latentia {_core.__version__}, not {version}. Install one version.")
    keep(pieces)
    with _lock:
        if lacking := [key for key in keys if key not in _pieces]:
            return Lacking(lacking, _address())
        held = {key: _pieces[key][0] for key in keys}
        _state["running"] += 1
    try:
        function, arguments = pickle.loads(held[keys[0]], buffers=[held[key] for key in keys[1:]])
        function = getattr(_core, function) if isinstance(function, str) else function
        outputs, n_done = function(*arguments, Runtime(1, assignment=assignment))
        return np.concatenate(outputs), [len(output) for output in outputs], n_done
    finally:
        keep(held)
        with _lock:
            _state["running"] -= 1


def _address() -> str | None:
    with suppress(KeyError, ValueError):
        return str(sys.modules["distributed"].get_worker().address)
    return None


def _sweep() -> None:
    while True:
        time.sleep(KEPT_SECONDS / 4)
        with _lock:
            for key, (_, used) in list(_pieces.items()):
                if not _state["running"] and time.monotonic() - used > KEPT_SECONDS:
                    del _pieces[key]
            if not _pieces:
                _state["sweeper"] = 0
                return


def _after_fork() -> None:
    """Another thread may have held the lock."""
    global _lock
    _lock, _state["running"] = threading.Lock(), 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
