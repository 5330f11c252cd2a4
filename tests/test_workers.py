"""Draws and starts on other processes give a local run's numbers exactly."""

import multiprocessing
import os
import pickle
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import distributed
import numpy as np
import pytest
from every_fit import classes, structural
from every_fit.structural import PATHS, TWO

import latentia as lt
from latentia.saving.archive import to_bytes
from latentia.workers import worker

DRAWS = {"se": "bootstrap", "bootstrap": 24}
LEVELS = "level: 1\nw =~ y1 + y2 + y3\nlevel: 2\nb =~ y1 + y2 + y3"
scores, people = structural.scores(), classes.people()

RUNS = {
    "sem": lambda **on: lt.sem(PATHS, scores, **DRAWS, **on),
    "bollen_stine": lambda **on: lt.cfa(TWO, structural.gaps(), test="bollen_stine", **DRAWS, **on),
    "ordinal": lambda **on: lt.cfa(TWO, structural.ratings(), ordered=True, **DRAWS, **on),
    "two_level": lambda **on: lt.sem(LEVELS, structural.pupils(), cluster="school", **DRAWS, **on),
    "sam": lambda **on: lt.sam(TWO + "\ntextual ~ visual", scores, **DRAWS, **on),
    "efa": lambda **on: lt.efa(scores, 2, items=structural.ITEMS, **DRAWS, **on),
    "parallel_analysis": lambda **on: lt.parallel_analysis(scores[structural.ITEMS], draws=20, **on),
    "starts": lambda **on: lt.lca(lt.datasets.carcinoma(), 4, n_starts=70, **on),
    "free_groups": lambda **on: classes.classes(people, group="sex", measurement="free", **DRAWS, **on),
    "lpa": lambda **on: lt.lpa(people, 2, items=["u", "v"], **on),
    "mixture": lambda **on: lt.mixture("y ~ age", people, 2, n_starts=6, **DRAWS, **on),
    "enumeration": lambda **on: lt.lca(lt.datasets.carcinoma(), [1, 2, 3], n_starts=10, bootstrap=10, **on),
    "three_step": lambda **on: classes.classes(people).three_step(covariates="age", **DRAWS, **on),
    "regression": lambda **on: lt.regression("visits ~ age", people, family="poisson", **DRAWS, **on),
    "likelihood_starts": lambda **on: lt.biprobit("a ~ age + u", "b ~ age", people, n_starts=8, **on),
    "power": lambda **on: lt.power("y ~ 0.3*x", [40, 80], replications=30, **on),
    "power_of_fit": lambda **on: lt.power(
        lt.mixture("y ~ age", people, 2, n_starts=4), 200, replications=6, **on
    ),
}

pytestmark = pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning", "ignore::ResourceWarning")


def content(result):
    """Every number in a result. The record of its call holds the addresses of its frames."""
    for each in [result, *result._members().values()]:
        each.call = None
    return to_bytes(result)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    options |= {
        "worker_dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
    }
    with (
        distributed.LocalCluster(silence_logs=50, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        assert os.getpid() not in client.run(os.getpid).values()
        yield client


class Counting(ThreadPoolExecutor):
    count = 0

    def submit(self, *arguments):
        self.count += 1
        return super().submit(*arguments)


@pytest.mark.parametrize("name", RUNS)
def test_a_dask_cluster_and_a_pool_give_the_local_numbers(name, client):
    local = content(RUNS[name]())
    assert content(RUNS[name](executor=client)) == local
    with Counting(3) as pool:
        assert content(RUNS[name](executor=pool)) == local
    assert pool.count >= 6


def test_the_executor_of_a_client_serves_too(client):
    assert content(RUNS["sem"](executor=client.get_executor())) == content(RUNS["sem"]())


def test_the_data_are_sent_once_to_each_worker(client):
    """Every byte that a worker's process receives is counted, over the starts and the draws."""

    def count_bytes():
        from distributed.comm import tcp

        async def counted(frames, *arguments, read=tcp.from_frames, **options):
            tcp.n_received += sum(memoryview(frame).nbytes for frame in frames)
            return await read(frames, *arguments, **options)

        tcp.n_received, tcp.from_frames = 0, counted

    data = lt.simulate("u ~ c(0, 4)*1\nv ~ c(0, 4)*1", 60_000)[["u", "v"]]
    client.run(count_bytes)
    lt.lpa(data, 2, n_starts=8, se="bootstrap", bootstrap=16, executor=client)
    received = client.run(lambda: distributed.comm.tcp.n_received)
    assert len(received) == 2
    assert all(1 <= count / data.to_numpy().nbytes < 1.3 for count in received.values()), received


def test_a_killed_worker_loses_no_draw(client):
    def die_in_second_range():
        import os
        import signal

        from latentia import _core

        calls, fit = [], _core.sem_fit

        def dying(*arguments):
            calls.append(None)
            return fit(*arguments) if len(calls) < 2 else os.kill(os.getpid(), signal.SIGKILL)

        _core.sem_fit = dying

    before = client.run(os.getpid)
    victim = min(before)
    client.run(die_in_second_range, workers=[victim])
    found, local = (lt.cfa(TWO, scores, se="bootstrap", bootstrap=400, executor=on) for on in (client, None))
    assert found.draws.values.shape[1] + found.draws.n_failed == 400
    assert content(found) == content(local)
    client.wait_for_workers(2, timeout=60)
    assert before[victim] not in client.run(os.getpid).values()
    assert content(RUNS["sem"](executor=client)) == content(RUNS["sem"]())


def test_a_pool_of_processes_gets_the_data_about_once():
    class Measured(ProcessPoolExecutor):
        sent = 0

        def submit(self, *arguments):
            self.sent += len(pickle.dumps(arguments))
            return super().submit(*arguments)

    data = lt.simulate("y ~ 0.3*x", 50_000)
    with Measured(2, multiprocessing.get_context("spawn")) as pool:
        found = lt.sem("y ~ x", data, executor=pool, **DRAWS)
    assert content(found) == content(lt.sem("y ~ x", data, **DRAWS))
    assert 1 <= pool.sent / data.to_numpy().nbytes < 4.1


class Failing(Executor):
    """Runs tasks at once, and fails those whose numbers are listed."""

    def __init__(self, error, numbers):
        self.error, self.numbers, self.count = error, numbers, 0

    def submit(self, function, *arguments):
        future, self.count = Future(), self.count + 1
        if self.count in self.numbers:
            future.cancel() if self.error is None else future.set_exception(self.error)
        else:
            future.set_result(function(*arguments))
        return future


def test_lost_tasks_are_run_again():
    local = content(RUNS["sem"]())
    for error in (OSError("connection lost"), None):
        assert content(RUNS["sem"](executor=Failing(error, {2, 5}))) == local
    with pytest.raises(lt.LatentiaError, match=r"failed 3 times.*No module"):
        RUNS["sem"](executor=Failing(ImportError("No module named latentia"), range(1000)))
    with pytest.warns(lt.LatentiaWarning, match="remaining tasks run here"):
        assert content(RUNS["sem"](executor=Failing(BrokenExecutor(), range(3, 1000)))) == local


def test_a_worker_of_another_version_is_refused():
    with pytest.raises(lt.LatentiaError, match="Install one version"):
        worker.work("0.0.0", [], {}, None, "")


def test_a_fit_does_not_keep_its_executor():
    with ThreadPoolExecutor(2) as pool:
        fit = RUNS["mixture"](executor=pool, progress=True)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(), fit.predict())


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda **on: lt.cfa(TWO, scores, **on), "no bootstrap"),
        (lambda **on: lt.cfa(TWO, structural.ratings(), ordered=True, **on), "no bootstrap"),
        (lambda **on: lt.efa(scores, 2, items=structural.ITEMS, **on), "no bootstrap"),
        (lambda **on: lt.invariance(TWO, scores, group="school", **on), "no bootstrap"),
        (lambda **on: classes.classes(people, n_starts=1, **on), "one start"),
        (lambda **on: classes.classes(people).three_step(covariates="age", **on), "no bootstrap"),
        (lambda **on: lt.regression("a ~ age", people, family="binomial", **on), "one start"),
        (lambda **on: lt.icc(scores, items=["x1", "x2"], **on), "no draws or starts"),
        (lambda **on: lt.polychoric(structural.ratings(), **on), "no draws or starts"),
    ],
)
def test_an_executor_with_nothing_to_do_is_refused(run, message):
    with pytest.raises(lt.ModelError, match=message):
        run(executor=Executor())
