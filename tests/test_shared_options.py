"""Every shared option in every function: it changes what it should, or is refused with a reason."""

import inspect
import re
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from every_fit import CASES, Case
from every_fit.structural import ratings
from regression_data import outcomes
from replay import QUICK, again, are_same, subjects_of
from selection_data import workers

import latentia as lt
from latentia.bayes.estimate import MODELS
from latentia.options import SHARED
from latentia.results.calls import Call, Input
from latentia.results.fit import Fit

DRAWS = {"se": "bootstrap", "bootstrap": 6}
#: The columns of the table in docs/options.md.
COLUMNS = ["sampling_weights", "frequency", "cluster", "strata", "robust", "bootstrap", "information"]
COLUMNS += ["n_starts", "max_iter", "seed", "n_jobs", "executor", "progress"]
PLAIN = Case(
    "regression",
    outcomes,
    lambda data: lt.regression("count ~ x", data, family="poisson"),
    "fit",
    (),
    lambda _: {},
)
BY_NAME = {case.name: case for case in [*QUICK, PLAIN]}
each_case = pytest.mark.parametrize("name", list(BY_NAME))


class Counting(ThreadPoolExecutor):
    n_tasks = 0

    def submit(self, *arguments, **keywords):
        self.n_tasks += 1
        return super().submit(*arguments, **keywords)


def is_refused(result, *words):
    """With one of the `words`, and a reason."""
    if isinstance(result, Exception):
        assert isinstance(result, lt.ModelError), result
        assert any(word in str(result) for word in words), result
        assert not re.search(r"does not support the option '\w+'\.", str(result))
    return isinstance(result, Exception)


def changes_errors_alone(result, plain):
    # Clusters bring a mean structure with them.
    if isinstance(plain, Fit) and len(result.est) == len(plain.est):
        np.testing.assert_allclose(result.est, plain.est, rtol=1e-3, atol=1e-3)
    return not are_same(result, plain, 1e-9)


def design(case, option):
    if option in case.result.call.arguments:
        return True
    units = subjects_of(case)
    weights = np.random.default_rng(0).integers(1, 4, units.max() + 1)[units]
    data = case.data.assign(extra={"cluster": units // 2, "strata": units % 2}.get(option, weights))
    result = again(case, data, **{option: "extra"})
    if is_refused(result, option, "clusters or strata"):
        return False
    if option in ("cluster", "strata"):
        assert changes_errors_alone(result, case.result)
    else:
        assert not are_same(result, case.result)
    if option == "frequency" and isinstance(result, Fit) and result.loglik and len(set(units)) == len(units):
        repeated = again(case, case.data.iloc[np.repeat(units, weights)])
        assert (result.n_obs, result.loglik) == pytest.approx((repeated.n_obs, repeated.loglik), rel=1e-3)
    return True


def errors(case, option):
    given = {"robust": {"se": "robust"}, "bootstrap": DRAWS, "information": {"information": "first_order"}}[
        option
    ]
    if is_refused(result := again(case, **given), *given, "resampled"):
        return False
    if hasattr(case.result, "estimates") and not changes_errors_alone(result, case.result):
        # The sandwich is the default of these.
        assert option == "robust"
        assert re.search("robust|sandwich", repr(case.result).lower())
    return True


def n_starts(case, _):
    if is_refused(result := again(case, n_starts=3), "n_starts"):
        return False
    assert len(getattr(result, "start_logliks", range(3))) == 3
    return is_refused(again(case, n_starts=0), "n_starts")


def max_iter(case, _):
    if is_refused(result := again(case, max_iter=1), "max_iter", "did not converge"):
        return "max_iter" not in str(result)
    # A closed form needs no iteration.
    assert any("converge" in text for text in result.warnings) or are_same(result, case.result, 1e-3)
    return is_refused(again(case, max_iter=-1), "max_iter")


def seed(case, _):
    if is_refused(again(case, seed=1), "seed"):
        return False
    if isinstance(first := again(case, seed=1, **DRAWS), Fit):
        assert not are_same(first, again(case, seed=2, **DRAWS))
    return is_refused(again(case, seed=-1), "seed")


def runtime(case, option):
    if is_refused(result := again(case, **{option: {"n_jobs": 1, "progress": False}[option]}), option):
        return False
    assert are_same(result, case.result, 0)
    return is_refused(again(case, **{option: "many"}), option)


def executor(case, _):
    for more in ({}, DRAWS, {"n_starts": 3}):
        with Counting(1) as pool:
            if not is_refused(result := again(case, executor=pool, **more), "executor", *more, "resampled"):
                assert pool.n_tasks
                assert are_same(result, again(case, **more), 0)
                return True
    return False


CHECKS = dict(
    zip(
        COLUMNS,
        [*[design] * 4, *[errors] * 3, n_starts, max_iter, seed, runtime, executor, runtime],
        strict=True,
    )
)


@cache
def honoured(name):
    return {option for option, check in CHECKS.items() if check(BY_NAME[name], option)}


@each_case
def test_an_option_is_honoured_or_refused_with_a_reason(name):
    assert honoured(name) <= set(COLUMNS)


def test_the_table_in_the_docs_is_that_of_the_code():
    found = {}
    for name, case in BY_NAME.items():
        function = case.result.call.function
        function = "cfa" if function in ("sem", "growth") else function
        found[function] = found.get(function, {"bayes"} if function in MODELS else set()) | honoured(name)
    given = inspect.signature(lt.polychoric).parameters
    found["polychoric"] = {option for option in COLUMNS if option in given}
    found["sem"] = found["growth"] = found["cfa"]
    text = (Path(__file__).parents[1] / "docs" / "options.md").read_text(encoding="utf-8")
    head, *lines = (
        line.split("|")[1:-1] for line in text.splitlines() if line.count("|") > 6 and "---" not in line
    )
    options = [[word for word in re.findall(r"\w+", cell) if word in (*COLUMNS, "bayes")] for cell in head]
    stated = {
        function: {
            option
            for own, cell in zip(options, cells, strict=True)
            for option in own
            if "yes" in cell or f"`{option}`" in cell
        }
        for cells in lines
        for function in re.findall(r"`(\w+)`", cells[0])
    }
    assert stated == found


@each_case
def test_none_is_the_default_and_numbers_may_come_as_floats(name):
    """As R sends them."""

    def from_r(value):
        if isinstance(value, list | tuple):
            return [from_r(entry) for entry in value] if len(value) > 1 else from_r(value[0])
        return float(value) if type(value) is int else value

    case = BY_NAME[name]
    given = {
        key: from_r(value)
        for key, value in case.result.call.arguments.items()
        if not isinstance(value, Input | Call)
    }
    assert are_same(again(case, **dict.fromkeys(SHARED) | given), case.result, 0)


@each_case
def test_estimators_and_the_options_of_the_sampler(name):
    case = BY_NAME[name]
    for option in {"priors", "draws", "chains"} - case.result.call.arguments.keys():
        assert is_refused(again(case, **{option: {} if option == "priors" else 4}), "estimator='bayes'")
    assert is_refused(again(case, estimator="guess"), "estimator")
    is_ml = isinstance(case.result, Fit) and case.result.loglik is not None and "three_step" not in name
    if is_ml and not case.result.call.arguments.keys() & {"estimator", "reml"}:
        assert are_same(again(case, estimator="ml"), case.result, 0)


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda: again(CASES["mixed_slopes"], estimator="ML"), "different fits"),
        (lambda: lt.heckman("d ~ z", "y ~ x", workers(), method="two_step", estimator="ML"), "no likelihood"),
        (lambda: again(CASES["lca"], estimator="MLR"), "pass se='robust'"),
        (lambda: again(CASES["cfa_moments"], cluster="school"), "cluster needs the rows"),
        (lambda: lt.polychoric(ratings(), se="robust"), "no choice of standard errors"),
        (lambda: lt.load("fit", sed=1), "does not support the option 'sed'"),
    ],
)
def test_a_refusal_gives_its_own_reason(call, reason):
    with pytest.raises(lt.ModelError, match=reason):
        raise call()


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        ("lpa", {"items": range(10**12)}, "too long"),
        ("spatial_lag", {"neighbors": range(10**12)}, "two columns"),
        ("mimic", {"alpha": 10**400}, "between 0 and 1"),
        ("lpa", {"na_values": 10**400}, "too large"),
        ("lpa", {"na_values": "9" * 400}, "too large"),
        ("cfa", {"progress": "no"}, "True or False"),
        ("growth", {"meanstructure": "no"}, "True or False"),
        ("lca", {"n_classes": {1: []}}, "n_classes"),
        ("cfa", {"missing": 0}, "missing=0"),
        ("sem_families", {"missing": 0}, "missing=0"),
        ("sam", {"blocks": [None]}, "at least one factor"),
        ("joint", {"association": 0}, "association"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_value_that_makes_no_sense_is_refused(name, options, reason):
    with pytest.raises(lt.LatentiaError, match=reason):
        raise again(CASES[name], **options)
