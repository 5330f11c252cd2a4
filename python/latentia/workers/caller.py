"""The caller's side of a job: cutting its tasks into ranges, and seeing each of them done."""

import hashlib
import os
import pickle
import uuid
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from latentia import _core
from latentia.errors import LatentiaError, warn
from latentia.workers import worker

#: Every range repeats the job's own work before the loop, so there are only a few for each worker.
RANGES_PER_WORKER = 4
#: A range is given up once it has been lost this often.
MOST_LOSSES = 3
#: A smaller array travels inside the job's first piece.
_LEAST_BYTES = 512


@dataclass
class _Range:
    tasks: slice
    #: The pieces to send with it, and how many deliveries to Dask workers came before it.
    pieces: list[str] = field(default_factory=list)
    deliveries: int = 0
    n_losses: int = 0


class Job:
    """A function and its arguments, as pieces named by their hashes. Each large array is a piece."""

    def __init__(
        self, executor: Any, function: Any, arguments: list[Any], report: Callable[[int], None] | None
    ) -> None:
        is_client = hasattr(executor, "get_executor")
        self._executor = executor.get_executor(pure=False) if is_client else executor
        client = executor if is_client else getattr(executor, "_client", None)
        self._client = client if hasattr(client, "nthreads") else None
        n_workers = sum(self._client.nthreads().values()) if self._client else 0
        self._n_workers = n_workers or getattr(executor, "_max_workers", None) or os.cpu_count() or 1
        self._report, self._done, self._is_broken = report, 0, False
        #: For each delivery so far, the Dask workers that got it.
        self._deliveries: list[set[str]] = []
        buffers: list[Any] = []

        def is_inside(buffer: pickle.PickleBuffer) -> bool:
            buffers.extend([buffer.raw()] * (buffer.raw().nbytes >= _LEAST_BYTES))
            return buffer.raw().nbytes < _LEAST_BYTES

        name = function.__name__ if function in vars(_core).values() else function
        first = pickle.dumps((name, arguments), protocol=5, buffer_callback=is_inside)
        self._keys = [hashlib.sha256(piece).hexdigest() for piece in (first, *buffers)]
        self._pieces = dict(zip(self._keys, (first, *buffers), strict=True))

    def dispatch(self, earlier: Any, inputs: list[Any]) -> list[Any]:
        """The output of each input, in order."""
        size = -(-len(inputs) // (RANGES_PER_WORKER * self._n_workers))
        waiting = deque(_Range(slice(start, start + size)) for start in range(0, len(inputs), size))
        outputs: list[Any] = [None] * len(inputs)
        running: dict[Future[Any], _Range] = {}
        try:
            while waiting or running:
                # With no queue, a range that brings the data goes to the worker that asked for them.
                while waiting and len(running) < self._n_workers * (2 if self._client else 1):
                    part = waiting.popleft()
                    running[self._submit(part, (earlier, inputs[part.tasks]))] = part
                ended = wait(running, timeout=0.05, return_when=FIRST_COMPLETED).done
                answers = [
                    (running.pop(future), future) for future in ended | set(filter(Future.done, running))
                ]
                self._take(answers, outputs, waiting)
                if self._report:
                    self._report(self._done)
        finally:
            for future in running:
                future.cancel()
        return outputs

    def _submit(self, part: _Range, assignment: Any) -> "Future[Any]":
        part.deliveries = len(self._deliveries)
        request = (_core.__version__, self._keys, self._bytes(part.pieces), assignment, uuid.uuid4().hex)
        future: Future[Any] = Future()
        try:
            if not self._is_broken:
                future = self._executor.submit(worker.work, *request)
        except BrokenExecutor:
            self._give_up()
        if self._is_broken:
            future.set_result(worker.work(*request))
        return future

    def _take(self, answers: list[tuple[_Range, "Future[Any]"]], outputs: list[Any], waiting: Any) -> None:
        """Keep the outputs, and queue again the ranges that were lost or lacked the data."""
        lacking: dict[str, list[str]] = {}
        for part, future in answers:
            if (answer := self._answer(part, future)) is None:
                waiting.append(part)
            elif not isinstance(answer, worker.Lacking):
                # Dask hands over arrays that are not aligned, and a copy is.
                outputs[part.tasks] = np.split(answer[0].copy(), np.cumsum(answer[1])[:-1])
                self._done += answer[2]
            else:
                waiting.appendleft(part)
                if not (self._client and answer.address):
                    part.pieces = [*{*part.pieces, *answer.keys}]
                elif not any(answer.address in served for served in self._deliveries[part.deliveries :]):
                    lacking[answer.address] = answer.keys
        for keys in {tuple(keys) for keys in lacking.values()}:
            self._deliver(list(keys), [address for address, own in lacking.items() if tuple(own) == keys])

    def _answer(self, part: _Range, future: "Future[Any]") -> Any:
        """None for a range that was lost."""
        try:
            return future.result()
        except LatentiaError:
            raise
        except BrokenExecutor:
            self._give_up()
        except (Exception, CancelledError) as error:
            part.n_losses += 1
            if part.n_losses >= MOST_LOSSES:
                raise LatentiaError(
                    f"the executor failed {MOST_LOSSES} times on the same tasks ({error!r}). Check that its "
                    "workers have latentia, and enough memory."
                ) from error
        return None

    def _deliver(self, keys: list[str], addresses: list[str]) -> None:
        """A worker that has died since it asked needs nothing."""
        assert self._client is not None
        self._client.run(worker.keep, self._bytes(keys), workers=addresses, on_error="ignore")
        self._deliveries.append(set(addresses))
        if sum(addresses[0] in served for served in self._deliveries) > 100:
            raise LatentiaError(f"the worker at {addresses[0]} does not keep the data that it is sent.")

    def _bytes(self, keys: list[str]) -> dict[str, bytes]:
        return {key: bytes(self._pieces[key]) for key in keys}

    def _give_up(self) -> None:
        if not self._is_broken:
            warn("the executor stopped working, so the remaining tasks run here. The results are the same.")
        self._is_broken = True
