"""Models, formulas and priors drawn from their grammars, some with a few characters changed."""

import re
from functools import cache, partial

import mixed_data
import numpy as np
import pandas as pd
from every_fit import CASES

import latentia as lt
from fuzzing.harness import Trial
from fuzzing.judge import judge

#: A rule's choices are parted by "¦", and <name> stands for a rule.
RULES = {
    "number": "0¦1¦1¦2¦0.5¦0.5¦-1¦-0.3¦3¦0.1¦<extreme>",
    "extreme": "10¦1e-8¦1e9¦-1e9¦1e99¦1e-320¦1e999",
    # lavaan syntax
    "model": "<base>\n<line>¦<base>\n<line>¦<base>\n<line>\n<line>¦<line>\n<line>\n<line>¦<line>¦<labelled>",
    "labelled": "f =~ x1 + a*x2 + b*x3\n<relation>¦x1 ~ a*x2 + b*x3\n<relation>\n<relation>",
    "blocks": "<kind>: 1\n<model>\n<kind>: 2\n<model>¦<kind>: 1\n<base>\n<kind>: 2\n<model>",
    "base": "f =~ x1 + x2 + x3¦f =~ x1 + <modified>x2 + <modified>x3¦f =~ x1 + x2 + x3\ng =~ x4 + x5 + x6"
    '¦efa("e")*f + efa("e")*g =~ x1 + x2 + x3 + x4 + x5 + x6¦x1 ~ x2 + x3\nx4 ~ x1',
    "line": "<factor> =~ <terms>¦<any> ~ <terms>¦<any> ~~ <terms>¦<any> ~ <term>¦<any> ~~ <term>"
    "¦<any> ~ <modified>1¦<item> | <modified>t1 + t2¦x1 ~*~ <modified>x1¦<factor> <~ <terms>"
    "¦f ~~ <modified>f¦x1 ~~ <modified>x1¦<any> + <any> ~ <term>¦<any> ~ <any>:<any>¦<factor> =~ 0",
    "relation": "c := <value>¦<label> == <value>¦<value> > <value>¦<label> < <number>¦<label> := <value>",
    "value": "<label>¦<label>¦<number>¦<label> <sign> <value>¦<function>(<value>)¦min(a, <value>)¦-(<value>)",
    "terms": "<term>¦<term> + <term>¦<term> + <term> + <term>",
    "term": "<any>¦<any>¦<modified><any>",
    "modified": "<number>*¦<number>*¦<label>*¦<label>*¦NA*¦start(<number>)*¦lower(<number>)*¦upper(<number>)*"
    '¦c(<label>, <number>)*¦c(NA, <number>)*¦equal("f=~x2")*¦<number>?¦<modified><modified>¦label("<any>")*',
    "any": "<item>¦<item>¦<item>¦<item>¦<item>¦f¦<factor>",
    "item": "x1¦x2¦x3¦x4¦x5¦x6¦x7",
    "factor": "f¦f¦f¦g",
    "label": "a¦a¦b¦b¦c",
    "kind": "@",
    "sign": "+¦-¦*¦/¦^",
    "function": "exp¦log¦sqrt¦abs",
    # R formulas
    "side": "<part>¦<part>¦<part> + <part>¦<part> <joint> <part>¦<part> + <side>",
    "part": "<column>¦<column>¦<column>¦<coded>¦<coded>¦0¦1¦-1¦(<side>)¦(<column> + <part>)^2¦offset(<sum>)",
    "coded": "I(<sum>)¦<function>(<sum>)¦factor(<column>)¦scale(<sum>)¦poly(<sum>, <degree>)"
    "¦poly(<column>, <degree>, raw = TRUE)¦ns(<sum>, <degree>)¦ns(<column>, knots = c(<number>, <number>))"
    "¦ns(<column>, 2, Boundary.knots = c(<number>, <number>))¦relevel(<column>, ref = <degree>)",
    "sum": "<column>¦<column>¦<column>¦<number>¦<column> <sign> <sum>¦<column> > <number>¦-<column>",
    "bar": "(1 | <group>)¦(<column> | <group>)¦(<side> | <group>)¦(<side> || <group>)¦(1 | p | <group>)",
    "group": "id¦id¦id¦site¦site/id¦id:week¦<column>",
    "column": "x¦x¦x¦z¦z¦week¦week¦arm¦arm¦binary¦choice¦grade¦y¦site",
    "outcome": "y¦y¦y¦<function>(<column>)¦I(<sum>)",
    "joint": "+¦-¦*¦*¦:¦:¦/¦%in%",
    "degree": "1¦2¦2¦3¦5¦20¦0",
    # Priors
    "prior": "<one>(<number>)<of>¦<two>(<number>, <number>)<of>¦<two>(1, <number>)<of>"
    "¦student_t(<number>, 0, 1)",
    "one": "half_normal¦half_cauchy¦exponential¦dirichlet¦lkj",
    "two": "normal¦normal¦cauchy¦half_t¦lognormal¦gamma¦inv_gamma¦beta¦uniform¦inv_wishart¦dirichlet",
    "of": "¦¦¦¦[sd]¦[prec]",
}
STRAYS = [*"()~=*+-|:;,.#`'\"\\{}%$\n\t\0é−٣²\ud800", "NA", "Inf", "1", " ", "", "", "", "c()", "<b>"]
SEM_OPTIONS = [
    *[{}] * 4,
    {"std_lv": True},
    {"meanstructure": True, "fixed_x": False},
    {"estimator": "MLR"},
    {"estimator": "GLS"},
    {"estimator": "ULS"},
    {"group": "sex"},
    {"group": "sex", "group_equal": ["loadings", "intercepts"]},
    {"se": "bootstrap", "bootstrap": 10},
    {"n_classes": 2, "n_starts": 2, "max_iter": 50},
    {"ordered": ["x1", "x2", "x3"]},
    {"ordered": ["x1", "x2", "x3"], "parameterization": "theta"},
    {"family": {"x1": "ordinal"}, "max_iter": 20},
]
FORMULAS = [
    *[("regression", "<outcome> ~ <side>", {})] * 3,
    *[("regression", "<outcome> ~ <side> + <bar>", {})] * 2,
    ("regression", "y ~ <side> + <bar> + <bar>", {"reml": True}),
    ("regression", "y ~ x", {"dispersion": "<side>"}),
    ("regression", "y ~ <side>", {"residual": "ar1", "subject": "id", "time": "week"}),
    ("regression", "binary ~ <side>", {"family": "binomial"}),
    ("regression", "binary ~ <part> + <bar>", {"family": "binomial", "n_quad": 1}),
    ("regression", "cbind(<sum>, <sum>) ~ <part>", {"family": "binomial"}),
    ("regression", "grade ~ <side>", {"family": "ordinal"}),
    ("regression", "choice ~ <side>", {"family": "nominal"}),
    ("regression", "count ~ <side>", {"family": "negative_binomial", "zero_inflation": "<part>"}),
    ("mixture", "y ~ <side>", {"n_classes": 2, "n_starts": 2, "common": "<part>"}),
    ("mixture", "y ~ <part>", {"n_classes": 2, "n_starts": 2, "subject": "id", "random": "<part>"}),
    ("mixture", "y ~ x", {"n_classes": 2, "n_starts": 2, "membership": "<side>"}),
    ("iv", "<outcome> ~ <part> | <side>", {}),
    ("heckman", "binary ~ <side>", {"outcome": "<outcome> ~ <part>"}),
    ("treatment_effect", "binary ~ <side>", {"outcome": "y ~ binary <joint> <part>"}),
    ("biprobit", "binary ~ <side>", {"second": 'arm == "drug" ~ <part>'}),
    ("cace", "y ~ <part>", {"assigned": "offered", "received": "took", "membership": "<part>"}),
    ("joint", "y ~ week + <part> + (1 | id)", {"event": "Surv(end, dead) ~ arm", "time": "week"}),
    ("joint", "y ~ week + (1 | id)", {"event": "Surv(end, dead) ~ <part>", "time": "week"}),
    ("spatial", "y ~ <side>", {"coordinates": ["east", "north"]}),
]
PRIOR_KEYS = {
    "bayes_cfa": "f=~x5 x4~~x4 f~~f loadings residuals lv_variances variances",
    "bayes_lca": "a a.c1 class_sizes probabilities",
    "bayes_regression": "visits~age visits~1 regressions intercepts",
}


def drawn(random, template, depth=0):
    """Deep down, a rule takes its first choice, which ends soon."""

    def choice(match):
        choices = RULES[match[1]].split("¦")
        return drawn(random, choices[0] if depth > 6 else random.choice(choices), depth + 1)

    return re.sub(r"<([a-z]+)>", choice, template)


def written(random, template):
    text = drawn(random, template)
    while random.random() < 0.06:
        start = random.randrange(len(text) + 1)
        text = text[:start] + random.choice(STRAYS) + text[start + random.randrange(3) :]
    return text


@cache
def wide():
    data = lt.datasets.holzinger_swineford().assign(site=np.arange(301) // 5)
    return data.assign(**{name: pd.qcut(data[name], 3, labels=False) for name in ("x1", "x2", "x3")})


@cache
def long():
    data, rng = mixed_data.visits(24), np.random.default_rng(1)
    z, east, north = rng.uniform(1, 3, (3, len(data)))
    offered, end = data["id"] % 2, 4.5 + data["id"] / 10
    took, dead = offered * (z > 1.5), data["id"] % 3 > 0
    return data.assign(z=z, east=east, north=north, offered=offered, took=took, end=end, dead=dead)


def _trial(random, source, function, arguments):
    draws = random.random() < 0.1
    return Trial(f"run{(source, function, arguments)!a}", partial(run, source, function, arguments, draws))


def run(source, function, arguments, draws=True):
    if function == "simulate":
        assert np.isfinite(lt.simulate(**arguments).select_dtypes("number")).all(axis=None)
        return ""
    data = CASES[source].data if source in CASES else {"wide": wide, "long": long}[source]()
    return judge(getattr(lt, function)(data=data, **arguments), data, draws=draws)


def models(random, count):
    for _ in range(count):
        function = random.choice(["sem"] * 6 + ["cfa", "growth", "sam", "simulate", "invariance"])
        template, options = "<model>", random.choice(SEM_OPTIONS) if function in ("sem", "cfa") else {}
        if function == "invariance":
            options = {"group": "sex"}
        elif function == "sem" and random.random() < 0.15:
            kind, options = random.choice([("level", {"cluster": "site"}), ("group", {"group": "sex"})])
            template = drawn(random, "<blocks>").replace("@", kind)
        yield _trial(random, "wide", function, {"model": written(random, template)} | options)


def formulas(random, count):
    for _ in range(count):
        function, template, options = random.choice(FORMULAS)
        first = {"heckman": "selection", "treatment_effect": "selection", "biprobit": "first"}
        first = (first | {"joint": "longitudinal"}).get(function, "formula")
        arguments = {
            name: written(random, value) if "<" in str(value) else value
            for name, value in ({first: template} | options).items()
        }
        yield _trial(random, "long", function, arguments)


def priors(random, count):
    for _ in range(count):
        name = random.choice(list(PRIOR_KEYS))
        call, key = CASES[name].result.call, written(random, random.choice(PRIOR_KEYS[name].split()))
        arguments = {option: value for option, value in call.arguments.items() if option != "data"}
        arguments |= {"draws": 100, "warmup": 100, "priors": {key: written(random, "<prior>")}}
        yield _trial(random, name, call.function, arguments)
