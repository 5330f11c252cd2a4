"""Regressions with random effects or correlated residuals."""

from mixed_data import visits

import latentia as lt
from every_fit import add

for name, formula, options in [
    ("slopes", "y ~ week * arm + (week | id) + (1 | site)", {"reml": True}),
    ("crossed", "y ~ x + (1 | id) + (1 | rater)", {}),
    ("unstructured", "y ~ week * arm", {"residual": "unstructured", "subject": "id", "time": "week"}),
    ("inflated", "count ~ x + (1 | id)", {"family": "poisson", "zero_inflation": "1"}),
    ("scale", "scaled ~ x + (1 | id)", {"dispersion": "(1 | id)", "between": "arm", "n_quad": 3}),
]:
    add(f"mixed_{name}", visits, lambda data, f=formula, o=options: lt.regression(f, data, **o))
