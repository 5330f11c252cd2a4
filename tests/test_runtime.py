"""Fits behave well in their process: signals, forks, threads and imports."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentia as lt

#: Seconds after which a child process is taken to hang.
WATCHDOG = 120

pytestmark = pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")


def factor_fit(n_rows=20_000, n_factors=3, n_each=4, **options):
    rng = np.random.default_rng(0)
    common = np.repeat(rng.normal(size=(n_rows, n_factors)), n_each, axis=1)
    data = pd.DataFrame(common + rng.normal(size=common.shape)).add_prefix("y")
    blocks = np.reshape(data.columns.tolist(), (n_factors, n_each))
    model = "\n".join(f"f{number} =~ {' + '.join(block)}" for number, block in enumerate(blocks))
    return lambda: lt.cfa(model, data, **options)


def class_fit(n_rows=20_000, n_classes=3, n_starts=8, **options):
    rng = np.random.default_rng(0)
    chances = rng.uniform(0.1, 0.9, (3, 20))[rng.integers(3, size=n_rows)]
    data = pd.DataFrame(rng.random(chances.shape) < chances).add_prefix("y")
    return lambda: lt.lca(data, n_classes, n_starts=n_starts, **options)


def numbers(fit):
    return fit.loglik, fit.estimates()[["est", "se"]].to_numpy().tobytes()


def child(script):
    """A Python process that has this module's names."""
    return subprocess.Popen(
        [sys.executable, "-u", "-c", f"from test_runtime import *\n{script}"],
        cwd=Path(__file__).parent,
        stdout=subprocess.PIPE,
        text=True,
    )


def output(process):
    with process:
        try:
            return process.communicate(timeout=WATCHDOG)[0].split()
        finally:
            process.kill()


@posix_only
@pytest.mark.parametrize(
    "long_fit",
    [
        "factor_fit(3_000, n_factors=100, n_each=10",
        "class_fit(200_000, n_classes=12, n_starts=10_000",
        "factor_fit(300, estimator='bayes', warmup=10_000_000",
    ],
    ids=["cfa", "lca", "bayes"],
)
def test_ctrl_c_stops_a_fit_and_frees_its_thread(long_fit):
    # The fit would take minutes. The next fit needs the same single thread.
    process = child(f"""
import signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
fit = {long_fit}, n_jobs=1)
threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    fit()
except KeyboardInterrupt:
    print("interrupted", factor_fit(n_jobs=1)().converged)
""")
    assert output(process) == ["interrupted", "True"]


@posix_only
def test_a_forked_child_fits_as_its_parent_did():
    process = child(f"""
import signal
fits = [factor_fit(), class_fit()]
expected = [numbers(fit()) for fit in fits]
if not os.fork():
    signal.alarm({WATCHDOG})
    print([numbers(fit()) for fit in fits] == expected)
    os._exit(0)
print(os.wait()[1], [numbers(fit()) for fit in fits] == expected)
""")
    assert output(process) == ["True", "0", "True"]


def test_python_threads_fit_side_by_side():
    fits = [factor_fit(), class_fit(2_000), factor_fit(500, 2), class_fit(1_000, 2)]
    expected = [numbers(fit()) for fit in fits]
    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(lambda fit: numbers(fit()), fits * 5)) == expected * 5


@pytest.mark.parametrize(
    "prepare", [factor_fit, class_fit, lambda **options: factor_fit(2_000, 12, 10, **options)]
)
def test_the_thread_count_changes_nothing(prepare):
    assert len({numbers(prepare(n_jobs=n_jobs)()) for n_jobs in (1, 2, 3, 7, None)}) == 1


def test_heavy_libraries_wait_until_they_are_needed():
    script = "import sys; from latentia import *; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert {"matplotlib", "scipy", "narwhals", "tqdm"} & {*loaded.split()} == set()
