"""Models that two engines can fit have one likelihood, and the same estimates and standard errors.

Pairs that also share scores or paths are tested with their families: test_lta.py has wide and long chains,
test_mixture_random.py and test_sem_classes*.py have growth mixtures, one class and latent profiles.
"""

import chain_data
import growth_data
import joint_data
import numpy as np
import pytest
import regression_data
import selection_data
from changes import numbers
from every_fit import classes, structural
from latent_data import answers, mixed

import latentia as lt

pytestmark = pytest.mark.filterwarnings("ignore:only . of . starts")

PAIRS = {}
PEOPLE, SCORES, WAVES = classes.people(), structural.scores(), growth_data.wide(200, gaps=0.15)
ROWS, ENDOGENOUS, WORKERS = regression_data.outcomes(), regression_data.endogenous(), selection_data.workers()
BINARY, GRADED, LONG = answers(), answers(n_levels=4), growth_data.long(WAVES)
ITEMS, THREE = "f =~ " + " + ".join(BINARY), ["x4", "x5", "x6"]
#: As in R, a linear regression divides its variance by n − p, and the errors of a linear mixed model's
#: coefficients come from the expected information, those of its variances from the observed one.
COEFFICIENTS = " ~ | ~1 "
FEW, OBSERVED = {"n_starts": 6}, {"meanstructure": True, "information": "observed"}


def pair(name, first, second, rows="", *, quadrature=False, loglik=True):
    """Each estimate of `first` whose name matches `rows` must be one of `second`, with its error."""
    PAIRS[name] = (first, second, rows, quadrature, loglik)


def stacked(data, names):
    return data[names].rename_axis("id").reset_index().melt("id", names, "item", "y")


# Wide and long data.
pair(
    "growth, mixed model",
    lambda: lt.growth(growth_data.HOMOGENEOUS, WAVES),
    lambda: lt.regression("y ~ time + (time | id)", LONG),
)
pair(
    "saturated SEM, unstructured residuals",
    lambda: lt.regression("y ~ 0 + factor(time)", LONG, residual="unstructured", subject="id", time="time"),
    lambda: lt.sem("y0 ~~ y1 + y2 + y3\ny1 ~~ y2 + y3\ny2 ~~ y3", WAVES),
)
pair(
    "two-level SEM, random intercept",
    lambda: lt.regression("y1 ~ y2 + (1 | school)", structural.pupils()),
    lambda: lt.sem("level: 1\ny1 ~ y2\nlevel: 2\ny1 ~~ y1", structural.pupils(), cluster="school"),
    " ~~ ",
)
pair(
    "Rasch, logistic mixed model",
    lambda: lt.irt(BINARY, "Rasch"),
    lambda: lt.regression("y ~ 0 + item + (1 | id)", stacked(BINARY, list(BINARY)), family="binomial"),
    quadrature=True,
)
pair(
    "classes of normal items, mixture of regressions",
    lambda: lt.mixture(
        "y ~ 0 + item", stacked(PEOPLE, ["u", "v"]), 2, subject="id", class_equal="residuals", **FEW
    ),
    lambda: lt.lpa(PEOPLE, 2, items=["u", "v"], covariance="EII", **FEW),
)

# Item responses and factors.
for link in ("probit", "logit"):
    pair(
        f"{link} IRT, ordinal factor model",
        lambda link=link: lt.irt(GRADED, "graded", link=link),
        lambda link=link: lt.cfa(ITEMS, GRADED, family="ordinal", link=link, std_lv=True),
        quadrature=True,
    )
for kind in ("graded", "gpcm", "nominal"):
    pair(
        f"2PL, {kind} with two categories",
        lambda: lt.irt(BINARY, "2PL"),
        lambda kind=kind: lt.irt(BINARY, kind),
        quadrature=True,
    )
pair(
    "EFA of one factor, CFA",
    lambda: lt.efa(SCORES, 1, items=structural.ITEMS),
    lambda: lt.cfa("f =~ " + " + ".join(structural.ITEMS), SCORES, std_lv=True),
)
pair(
    "SEM, general model of normal outcomes",
    lambda: lt.sem("f =~ y1 + y2 + y3\nf ~ x", mixed(), family="gaussian"),
    lambda: lt.sem("f =~ y1 + y2 + y3\nf ~ x", mixed(), **OBSERVED),
)

# Classes.
pair(
    "profiles, classes of normal items",
    lambda: lt.lpa(PEOPLE, 2, items=["u", "v"], covariance="VVI", membership="age", **FEW),
    lambda: lt.lca(
        PEOPLE, 2, items=["u", "v"], family="gaussian", class_varying="residuals", membership="age", **FEW
    ),
)
pair(
    "mixture of regressions, classes of a path model",
    lambda: lt.mixture("y ~ age", PEOPLE, 2, **FEW),
    lambda: lt.sem("y ~ age", PEOPLE, n_classes=2, class_varying=["regressions", "residuals"], **FEW),
)
pair(
    "one class of a count, regression",
    lambda: lt.regression("visits ~ age", PEOPLE, family="negative_binomial"),
    lambda: lt.lca(PEOPLE, 1, items="visits", family="negative_binomial", direct={"visits": "age"}),
)
pair(
    "one profile, regression",
    lambda: lt.regression("u ~ 1", PEOPLE, se="robust"),
    lambda: lt.lpa(PEOPLE, 1, items="u", se="robust"),
    COEFFICIENTS,
)
pair(
    "one state, one class",
    lambda: lt.lca(chain_data.diary(), 1, items=["y", "mood"], family={"y": "gaussian"}),
    lambda: lt.hmm(chain_data.diary(), 1, items=["y", "mood"], subject="id", time="day"),
)
pair(
    "one class at each wave, one class",
    lambda: lt.lca(chain_data.panel(), 1, items=np.ravel(chain_data.waves())),
    lambda: lt.lta(chain_data.panel(), 1, waves=chain_data.waves(), measurement="free"),
)
pair(
    "joint model without association, mixed model",
    lambda: lt.regression(joint_data.MODEL, joint_data.visits()),
    lambda: lt.joint(joint_data.MODEL, joint_data.EVENT, joint_data.visits(), association="none"),
    " ~~ ",
    loglik=False,
)

# Regressions and path models.
pair(
    "regression, SEM",
    lambda: lt.regression("y ~ x + z", ROWS, se="robust"),
    lambda: lt.sem("y ~ x + z", ROWS, estimator="MLR", meanstructure=True),
    COEFFICIENTS,
)
for outcome, options in {
    "grade": {"family": "ordinal"},
    "cost": {"family": "gamma"},
    "share": {"family": "beta"},
    "count": {"family": "negative_binomial"},
}.items():
    pair(
        f"{options['family']} regression, general model",
        lambda y=outcome, own=options: lt.regression(f"{y} ~ x + z", ROWS, **own),
        lambda y=outcome, own=options: lt.sem(f"{y} ~ x + z", ROWS, **own),
    )
pair(
    "instrumental variables, SEM",
    lambda: lt.iv("y ~ x + w | z1 + w", ENDOGENOUS, se="robust"),
    lambda: lt.sem("y ~ x + w\nx ~ z1 + w\nx ~~ y", ENDOGENOUS, estimator="MLR", meanstructure=True),
    loglik=False,
)
pair(
    "bivariate probit, tetrachoric correlation",
    lambda: lt.biprobit("d ~ 1", "b ~ 1", WORKERS),
    lambda: lt.sem("d ~~ b", WORKERS, ordered=True),
    loglik=False,
)


@pytest.mark.parametrize("name", PAIRS)
def test_the_two_fits_agree(name):
    first, second, rows, quadrature, has_loglik = PAIRS[name]
    first, second = first(), second()
    if has_loglik:
        assert first.loglik == pytest.approx(second.loglik, abs=0.01 if quadrature else 1e-6)
        assert first.n_params == second.n_params
    own, other = (numbers(fit).query("se > 0").abs() for fit in (first, second))
    own = own[own.index.str.contains(rows)]
    assert len(own)
    for label, (est, se) in own.iterrows():
        gaps = np.maximum(abs(other["est"] - est), abs(other["se"] - se)) / se
        assert gaps.min() < (0.005 if quadrature else 0.001), (
            label,
            est,
            se,
            other.iloc[gaps.argmin()].tolist(),
            other.index[gaps.argmin()],
        )


def waves(**options):
    return lt.growth(growth_data.LINEAR + "i ~ x", WAVES, **options)


#: A fit without classes, and the same model with any number of them.
EXTENSIONS = {
    "growth": (waves, lambda size: waves(n_classes=size, **FEW)),
    "weights": (
        lambda: waves(sampling_weights="w"),
        lambda size: waves(sampling_weights="w", n_classes=size, **FEW),
    ),
    "groups": (
        lambda: lt.sem(
            "u ~~ v", PEOPLE, group="sex", group_equal=["intercepts", "residuals", "residual_covariances"]
        ),
        lambda size: lt.lpa(PEOPLE, size, items=["v", "u"], covariance="EEE", group="sex", **FEW),
    ),
    "no means": (
        lambda: lt.sem("u ~~ v", PEOPLE),
        lambda size: lt.lpa(PEOPLE[::-1], size, items=["v", "u"], covariance="EEE", **FEW),
    ),
    "regression": (
        lambda: lt.regression("y ~ age", PEOPLE),
        lambda size: lt.mixture("y ~ age", PEOPLE, size, **FEW),
    ),
    "counts": (
        lambda: lt.regression("visits ~ age", PEOPLE, family="poisson"),
        lambda size: lt.sem("visits ~ age", PEOPLE, family="poisson", n_classes=size, **FEW),
    ),
    "mixed": (
        lambda: lt.regression("y ~ time + (time | id)", LONG),
        lambda size: lt.mixture("y ~ time", LONG, size, subject="id", random="time", **FEW),
    ),
}


@pytest.mark.parametrize("name", EXTENSIONS)
def test_a_plain_fit_stands_beside_its_mixtures(name):
    plain, with_classes = EXTENSIONS[name]
    with pytest.warns(lt.LatentiaWarning, match="no tests"):
        table = lt.compare(plain=plain(), one=with_classes(1), two=with_classes(2))
    columns = ["npar", "logl", "aic", "bic", "sabic"]
    np.testing.assert_allclose(table.loc["plain", columns], table.loc["one", columns], atol=1e-4)
    assert table.loc["two", "bic"] == pytest.approx(with_classes(2).bic)
    assert table["pvalue"].isna().all()


def test_classes_stand_beside_a_trait_only_on_the_same_answers():
    gapped = answers(gaps=0.1)
    trait = lt.irt(gapped, "2PL")
    with pytest.warns(lt.LatentiaWarning, match="no tests"):
        table = lt.compare(trait=trait, classes=lt.lca(2 - gapped[::-1], 2, **FEW))
    assert table.loc["trait", "bic"] == pytest.approx(trait.bic)
    shuffled = gapped.assign(u1=gapped["u1"].to_numpy()[::-1])
    for data, message in [
        (shuffled, "different rows"),
        (gapped[1:], "different rows"),
        (gapped.iloc[:, 1:], "'u1'"),
    ]:
        with pytest.raises(lt.LatentiaError, match=message):
            lt.compare(trait, lt.lca(data, 2, **FEW))


@pytest.mark.parametrize(
    ("plain", "message"),
    [
        (lambda: lt.regression("visits ~ age", PEOPLE, family="poisson"), "probabilities"),
        (lambda: lt.regression("visits ~ age", PEOPLE, censored=(0, None)), "probabilities"),
        (lambda: lt.regression("visits ~ age", PEOPLE.assign(visits=2 * PEOPLE["visits"])), "different rows"),
        (
            lambda: lt.regression("visits ~ age", PEOPLE.assign(w=1 + PEOPLE["a"]), sampling_weights="w"),
            "weights",
        ),
        (lambda: lt.sem("visits ~ age", PEOPLE, fixed_x=False), "'age'"),
        (lambda: lt.sem("visits ~ age", PEOPLE, estimator="GLS"), "maximum likelihood"),
    ],
)
def test_other_likelihoods_do_not_stand_beside_a_mixture(plain, message):
    with pytest.raises(lt.LatentiaError, match=message):
        lt.compare(plain(), lt.mixture("visits ~ age", PEOPLE, 1))
