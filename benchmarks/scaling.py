"""Times each public function and each method of its result, at a usual size and at ten times that.

One dimension grows at a time, and each size runs in a process of its own. It needs `fork`.
"""

import argparse
import gc
import inspect
import io
import math
import resource
import signal
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scaling_cases import CASES

import latentia as lt

#: The methods of the Markdown summary.
MAIN = ["summary", "predict", "modification_indices", "plot", "report", "save"]
#: Arguments, from the result and the data, for the methods that need some.
NEEDS: dict[str, Callable[[Any, pd.DataFrame], dict[str, Any]]] = {
    "three_step": lambda fit, data: {"data": data.assign(q=np.sin(np.arange(len(data)))), "covariates": "q"},
    "predict_survival": lambda fit, data: {"data": data[data["time"] < 2], "times": [4, 6]},
    "slopes": lambda fit, data: {"variable": "v1"},
    "contrasts": lambda fit, data: {"variable": "region"},
    "wald_test": lambda fit, data: {"constraints": "f1=~y2 == 1"},
    "score_test": lambda fit, data: {"add": "y1 ~~ y2"},
}
#: Quick calls are repeated for this many seconds, and the least time counts.
BUDGET = 0.02


def _drawn(result: Any, *kind: str) -> None:
    result.plot(*kind).savefig(io.BytesIO(), format="png")


def _methods(result: Any, data: Any, folder: Path) -> Iterator[tuple[str, Callable[[], Any]]]:
    """Every call that the result offers without further arguments, or with those of `NEEDS`."""
    special = {
        "summary": lambda: str(result.summary()),
        "plot": lambda: _drawn(result),
        "report": lambda: result.report(folder / "report.html"),
        "save": lambda: result.save(folder / "fit.zip"),
    }
    for name in dir(type(result)) if hasattr(result, "summary") else []:
        if name.startswith(("_", "to_arviz")) or not inspect.isfunction(getattr(type(result), name)):
            continue
        method = getattr(result, name)
        if name in special:
            yield name, special[name]
        elif name in NEEDS:
            yield name, partial(method, **NEEDS[name](result, data))
        else:
            with suppress(TypeError):
                inspect.signature(method).bind()
                yield name, method
    if hasattr(result, "estimates") and hasattr(result, "vcov"):
        yield "estimates standardized", partial(result.estimates, True)
        yield "fit_measures robust", partial(result.fit_measures, True)
        kinds = [kind for kind in list(result._plots())[1:] if kind != "diagram"]
        yield from ((f"plot {kind}", partial(_drawn, result, kind)) for kind in kinds)
    if (folder / "fit.zip").exists():
        yield "load", partial(lt.load, folder / "fit.zip")


def _timed(call: Callable[[], Any], options: argparse.Namespace, budget: float = BUDGET) -> tuple[float, Any]:
    """Seconds and the result: infinite past the cap, and NaN for a call that is refused."""
    clock, times = time.process_time if options.cpu else time.perf_counter, list[float]()
    deadline = clock() + options.cap

    def stop(*_: Any) -> None:
        if clock() > deadline:
            signal.signal(signal.SIGALRM, signal.SIG_IGN)
            raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, stop)
    try:
        signal.setitimer(signal.ITIMER_REAL, options.cap, 0.1)
        while not times or sum(times) < budget:
            start, result = clock(), call()
            times.append(clock() - start)
        return min(times), result
    except KeyboardInterrupt:
        return math.inf, None
    except lt.LatentiaError as error:
        return math.nan, error
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def measure(case: str, sizes: dict[str, int], options: argparse.Namespace) -> dict[str, float]:
    """The seconds of the call and of each method, and the megabytes by which they raise the peak."""
    warnings.simplefilter("ignore")
    arguments, before = CASES[case](**sizes), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    seconds, result = _timed(partial(getattr(lt, case.split()[0]), **arguments), options)
    if isinstance(result, lt.LatentiaError):
        print(f"{case} {sizes} is refused: {result}")
    times = {"call": seconds}
    with tempfile.TemporaryDirectory() as folder:
        for name, method in _methods(result, arguments.get("data"), Path(folder)):
            if options.methods is None or name in options.methods:
                # A result keeps some of what it computes, so only a method's first call counts.
                times[name] = _timed(method, options, budget=0)[0]
    return times | {"MB": (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1000}


def _sizes(case: str, options: argparse.Namespace) -> pd.DataFrame:
    """A column of `measure` at the usual size, and one for each dimension."""
    usual = {name: each.default for name, each in inspect.signature(CASES[case]).parameters.items()}
    columns = {}
    for name, sizes in ({"usual": {}} | {name: {name: 10 * size} for name, size in usual.items()}).items():
        with ProcessPoolExecutor(1, mp_context=get_context("fork")) as process:
            columns[name] = process.submit(measure, case, sizes, options).result()
    table = pd.DataFrame(columns).dropna(how="all")
    table.attrs["usual"] = ", ".join(f"{size:,} {name}" for name, size in usual.items())
    return table


def _shown(seconds: float, cap: float) -> str:
    if not math.isfinite(seconds):
        return "" if math.isnan(seconds) else f"over {cap:g} s"
    return f"{seconds:.1f} s" if seconds >= 1 else f"{1000 * seconds:.{int(seconds < 0.01)}f} ms"


def _text(case: str, table: pd.DataFrame, cap: float) -> str:
    """Each time, with its ratio to the usual one."""
    lines = [f"{case} ({table.attrs['usual']})", " " * 26 + "".join(f"{name:>18}" for name in table)]
    for name, row in table.iterrows():
        cells = [f"{value:.0f}" if name == "MB" else _shown(value, cap) for value in row]
        ratios = [
            f" x{ratio:.0f}" if name != "MB" and math.isfinite(ratio) else "" for ratio in row / row["usual"]
        ]
        lines.append(
            f"  {name:24}"
            + "".join(f"{cell:>12}{ratio:6}" for cell, ratio in zip(cells, ["", *ratios[1:]], strict=True))
        )
    return "\n".join(lines)


def _markdown(tables: dict[str, pd.DataFrame], cap: float) -> str:
    """A table of the calls, and one of the methods."""
    lines = [
        "| Call | Usual size | Time | Rows × 10 | Variables × 10 | Others × 10 |",
        "|---|---|--:|--:|--:|--:|",
    ]
    for case, table in tables.items():
        times = {name: _shown(value, cap) for name, value in table.loc["call"].items()}
        cells = [times.pop(name, "") for name in ("usual", "rows", "variables")]
        others = ", ".join(f"{name}: {cell}" for name, cell in times.items())
        lines.append(f"| {' | '.join([case, table.attrs['usual'], *cells, others])} |")
    lines += ["", "| Method | Median, usual size | Median, tenfold | Slowest | |", "|---|--:|--:|--:|---|"]
    every = pd.concat({case: table.stack() for case, table in tables.items()}).dropna()
    for name, times in every.drop(["call", "MB"], level=1).groupby(level=1):
        is_usual, (case, _, dimension) = times.index.get_level_values(2) == "usual", times.idxmax()
        cells = [
            _shown(each, cap) for each in (times[is_usual].median(), times[~is_usual].median(), times.max())
        ]
        lines.append(f"| `{name}` | {' | '.join(cells)} | {case}, {dimension} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"the start of any of: {', '.join(CASES)}")
    parser.add_argument("--cap", type=float, default=3, help="seconds after which a call is stopped")
    parser.add_argument("--cpu", action="store_true", help="processor time, as a busy machine needs")
    parser.add_argument("--methods", nargs="*", help="time only these methods")
    parser.add_argument("--markdown", action="store_true", help="a summary, with the main methods")
    options = parser.parse_args()
    if options.markdown and options.methods is None:
        options.methods = MAIN
    # Loads what the methods import, so that no child process pays for it.
    for name in lt.__all__:
        getattr(lt, name)
    for case in ("cfa", "regression"):
        measure(case, {}, options)
    gc.freeze()
    tables = {}
    for case in CASES:
        if case.startswith(tuple(options.names or [""])):
            tables[case] = _sizes(case, options)
            if not options.markdown:
                print(_text(case, tables[case], options.cap), flush=True)
    if options.markdown:
        print(_markdown(tables, options.cap))


if __name__ == "__main__":
    main()
