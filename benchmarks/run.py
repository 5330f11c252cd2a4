"""Times whole fits, standard errors included, in latentia and in R. Each runs in a fresh process."""

import argparse
import math
import re
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from cases import CASES
from over_time_cases import dynamic_factor

import latentia as lt

PEERS = Path(__file__).with_name("peers.R")
#: These stand in the columns for R.
PYTHON_PEERS = {"dynamic_factor": dynamic_factor}
#: A fit is repeated for this many seconds.
BUDGET = 1.0


class Measurement(NamedTuple):
    seconds: float = math.nan
    #: The first fit's peak, beyond what the process held before it.
    megabytes: float = math.nan
    loglik: float = math.nan


def _resident(field: str) -> float:
    """Megabytes, from Linux's account of this process."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def _measure(fit: Callable[[], float]) -> Measurement:
    def timed() -> tuple[float, float]:
        start = time.perf_counter()
        return fit(), time.perf_counter() - start

    if is_linux := (reset_peak := Path("/proc/self/clear_refs")).exists():
        reset_peak.write_text("5")
    before = _resident("VmRSS") if is_linux else math.nan
    loglik, first = timed()
    peak = _resident("VmHWM") if is_linux else math.nan
    # The first call also loads code, so it counts only where that is negligible.
    times = [first] if first > 5 * BUDGET else []
    while sum(times) < BUDGET:
        times.append(timed()[1])
    return Measurement(statistics.median(times), peak - before, loglik)


def in_latentia(function: str, data: pd.DataFrame, arguments: dict[str, Any]) -> Measurement:
    def fit() -> float:
        result = getattr(lt, function)(**({"data": data} if len(data) else {}), **arguments)
        return getattr(result.best() if hasattr(result, "best") else result, "loglik", None) or math.nan

    return _measure(fit)


def in_r(function: str, data: pd.DataFrame, arguments: dict[str, Any]) -> Measurement:
    if function in PYTHON_PEERS:
        return _measure(PYTHON_PEERS[function](data, **arguments))
    from latentia_r import session

    session.call(PEERS, "prepare", name=function, data=data, **arguments)
    return _measure(lambda: float(session.call(PEERS, "fit")[0]))


def _isolated(side: Callable[..., Measurement], *arguments: Any) -> Measurement:
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as process:
        return process.submit(side, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any part of: {', '.join(CASES)}")
    parser.add_argument("--no-r", action="store_true", help="time latentia alone")
    options = parser.parse_args()
    for part in options.names:
        if not any(part in name for name in CASES):
            parser.error(f"no case is named like {part!r}. The cases are {', '.join(CASES)}.")
    titles = ["latentia ms", "R ms", "speed-up", "data MB", "latentia MB", "R MB", "loglik - R's"]
    print(f"{'case':18}" + "".join(f"{title:>13}" for title in titles))
    for name, case in CASES.items():
        if options.names and not any(part in name for part in options.names):
            continue
        data = case.data()
        ours = _isolated(in_latentia, case.function, data, case.arguments)
        has_peer = case.has_peer and not options.no_r
        theirs = _isolated(in_r, case.function, data, case.arguments) if has_peer else Measurement()
        print(
            f"{name:18}{1000 * ours.seconds:13,.2f}{1000 * theirs.seconds:13,.0f}"
            f"{theirs.seconds / ours.seconds:13,.0f}{data.memory_usage().sum() / 1e6:13,.1f}"
            f"{ours.megabytes:13,.0f}{theirs.megabytes:13,.0f}{ours.loglik - theirs.loglik:13.1e}",
            flush=True,
        )


if __name__ == "__main__":
    main()
