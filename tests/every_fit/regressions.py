"""Regressions without random effects."""

from regression_data import endogenous, outcomes

import latentia as lt
from every_fit import add

for name, formula, options in [
    ("linear", "y ~ x * g + ns(z, 2)", {"se": "HC3", "weights": "w"}),
    ("ordinal", "grade ~ x + g", {"family": "ordinal"}),
    ("inflated", "count ~ x + offset(log(z))", {"family": "negative_binomial", "zero_inflation": "b"}),
    ("tobit", "floored ~ x", {"censored": (10, None), "dispersion": "g"}),
]:
    add(f"regression_{name}", outcomes, lambda data, f=formula, o=options: lt.regression(f, data, **o))

add("iv", endogenous, lambda data: lt.iv("y ~ x + w | z1 + z2 + w", data, se="HC1"))
