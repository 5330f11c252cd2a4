"""Populations and power against lavaan's simulateData()."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import latentia as lt
from latentia.studies.simulate import Population
from latentia_r import session

SCRIPT = Path(__file__).with_name("simulation.R")
TWO = "f =~ 0.8*x1 + 0.7*x2 + -0.6*x3\ng =~ 0.5*y1 + 0.6*y2 + 0.7*y3\n"


@pytest.mark.parametrize(
    ("model", "standardized"),
    [
        (TWO + "g ~ 0.4*f + 0.3*z\nx1 ~~ 0.3*y1\nx2 ~~ 2*x2\nf ~ 1*1\ny1 ~ 3*1", False),
        (TWO + "h =~ 0.9*f + 0.5*g\nh ~~ 2*h", False),
        ("a ~ 0.3*b + 0.5*x\nb ~ 0.4*a + 0.2*z\nx ~~ 0.3*z", False),
        (TWO + "f ~~ 0.4*g\ng =~ 0.3*x2", True),
        ("m ~ 0.5*x\ny ~ 0.4*m + 0.2*x", True),
    ],
)
def test_the_implied_moments(model, standardized):
    normal = Population.of(model, standardized, None, None, None, None, None).normals[0]
    order = np.argsort(normal.names)
    expected = session.call(SCRIPT, "population_moments", model=model, standardized=standardized)
    assert_allclose(np.append(normal.mean[order], normal.cov[np.ix_(order, order)]), expected, atol=1e-6)


def test_ordinal_items():
    model = "f =~ 0.8*x1 + 0.7*x2 + 0.6*x3\nx1 | 1*t1\nx2 | -0.3*t1 + 1*t2\nx3 | 0.2*t1"
    data = lt.simulate(model, 100_000)
    shares = [data[name].value_counts(normalize=True, sort=False) for name in data]
    found = np.concatenate([*shares, lt.polychoric(data).to_numpy().ravel()])
    assert_allclose(found, session.call(SCRIPT, "ordinal_statistics", model=model), atol=0.02)


@pytest.mark.full
def test_power():
    population, model = TWO + "g ~ 0.3*f", "f =~ x1 + x2 + x3\ng =~ y1 + y2 + y3\ng ~ b*f"
    power, sd = session.call(
        SCRIPT, "simulated_power", population=population, model=model, label="b", n=300, replications=120
    )
    found = (
        lt.power(population, 300, model=model, replications=4000).to_frame().set_index("parameter").loc["b"]
    )
    assert found["power"] == pytest.approx(power, abs=3 * np.sqrt(power * (1 - power) / 120))
    assert found["sd"] == pytest.approx(sd, rel=0.2)
