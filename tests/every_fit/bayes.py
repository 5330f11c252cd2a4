"""Posteriors, from each engine."""

import latentia as lt
from every_fit import add
from every_fit.classes import ITEMS, people

#: As short as passes the limits of convergence.
BAYES = {"estimator": "bayes", "chains": 2, "draws": 800, "warmup": 150}

add("bayes_cfa", lt.datasets.holzinger_swineford, lambda data: lt.cfa("f =~ x4 + x5 + x6", data, **BAYES))
add("bayes_lca", people, lambda data: lt.lca(data, 2, items=ITEMS, n_starts=4, **BAYES))
add("bayes_regression", people, lambda data: lt.regression("visits ~ age", data, family="poisson", **BAYES))
