"""Growth and factor mixtures."""

from growth_data import LINEAR, items, long, outcomes, wide

import latentia as lt
from every_fit import add


def gapped():
    return wide(200, gaps=0.1)


def trajectories(formula, data, **options):
    return lt.mixture(formula, data, 2, subject="id", n_starts=3, **options)


add(
    "growth_classes",
    gapped,
    lambda data: lt.growth(LINEAR + "i ~ x", data, n_classes=2, membership="age", n_starts=4),
)
add(
    "factor_classes_ordinal",
    lambda: items(300),
    lambda data: lt.cfa("f =~ u1 + u2 + u3 + u4", data, n_classes=2, ordered=True, n_starts=3),
)
add("mixture_random", lambda: long(gapped()), lambda data: trajectories("y ~ time", data, random="time"))
add(
    "mixture_two_part",
    lambda: outcomes(60, spread=0.4),
    lambda data: trajectories("spent ~ time", data, family="lognormal", hurdle="1", random="1"),
)
