"""The cases of every_fit/, and the families and options that it leaves out."""

import chain_data
import joint_data
import latent_data
import mixed_data
import regression_data
import selection_data
from every_fit import CASES, Case, classes, structural

import latentia as lt

VARIANTS = dict(CASES)


def _add(name, make_data, function, **arguments):
    def run(data):
        return getattr(lt, function)(data=data, **arguments)

    VARIANTS[name] = Case(name, make_data, run, "fit", (), lambda data: {})


for family, outcome, options in [
    ("binomial", "event", {}),
    ("binomial", "event", {"link": "cloglog", "cluster": "site"}),
    ("poisson", "count", {"hurdle": "x"}),
    ("gamma", "cost", {"frequency": "grade"}),
    ("lognormal", "spent", {"hurdle": "1", "sampling_weights": "w"}),
    ("beta", "share", {"dispersion": "z"}),
    ("nominal", "g", {"se": "bootstrap", "bootstrap": 10}),
]:
    arguments = {"formula": f"{outcome} ~ x + b", "family": family} | options
    _add("_".join([family, *options][:2]), regression_data.outcomes, "regression", **arguments)

for family, outcome in [("binomial", "binary"), ("ordinal", "grade"), ("negative_binomial", "count")]:
    _add(
        f"mixed_{family}", mixed_data.visits, "regression", formula=f"{outcome} ~ x + (1 | id)", family=family
    )
_add("ar1", mixed_data.visits, "regression", formula="y ~ x", residual="ar1", subject="id", time="week")

for itemtype, n_levels in [("Rasch", 2), ("3PL", 2), ("graded", 3), ("nominal", 3)]:
    _add(itemtype, lambda n=n_levels: latent_data.answers(300, 5, n), "irt", itemtype=itemtype)

for outcome in ("nominal", "spread", "cost", "share"):
    arguments = {"model": f"f =~ y1 + y2 + {outcome}", "family": {outcome: latent_data.FAMILIES[outcome]}}
    _add(f"sem_{outcome}", lambda: latent_data.mixed(100), "sem", **arguments)

for estimator in ("MLM", "GLS", "ULS", "WLS"):
    _add(f"cfa_{estimator}", structural.scores, "cfa", model=structural.TWO, estimator=estimator)

for covariance in ("VVV", "VEV", "EVI"):
    arguments = {"n_classes": 2, "items": ["u", "v", "y"], "covariance": covariance, "n_starts": 4}
    _add(f"lpa_{covariance}", classes.people, "lpa", **arguments)

_COUNTS = {"n_classes": 2, "family": "poisson", "n_starts": 4}
_add("mixture_poisson", classes.people, "mixture", formula="visits ~ age", membership="u", **_COUNTS)
_add("hmm_poisson", classes.people, "hmm", n_states=2, items="visits", family="poisson", n_starts=4)
_add("two_lags", chain_data.economy, "dynamic_factor", n_factors=1, items=list("abc"), time="t", order=2)
_add("liml", regression_data.endogenous, "iv", formula="y ~ x + w | z1 + z2 + w", method="liml")
_BINARY = {"family": "binomial"}
_add("heckman_binary", selection_data.workers, "heckman", selection="d ~ x + z", outcome="b ~ x", **_BINARY)
_add("cace_binary", selection_data.trial, "cace", formula="b ~ x", assigned="z", received="d", **_BINARY)
for baseline in ("piecewise", "spline"):
    arguments = {"longitudinal": "y ~ time + (1 | id)", "event": joint_data.EVENT, "time": "time"}
    _add(f"joint_{baseline}", joint_data.visits, "joint", baseline=baseline, **arguments)
