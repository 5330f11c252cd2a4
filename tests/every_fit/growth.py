"""Growth and factor mixtures."""

from growth_data import LINEAR, wide

import latentia as lt
from every_fit import add


def gapped():
    return wide(200, gaps=0.1)


add(
    "growth_classes",
    gapped,
    lambda data: lt.growth(LINEAR + "i ~ x", data, n_classes=2, membership="age", n_starts=4),
)
