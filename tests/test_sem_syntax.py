"""lavaan syntax: what it means, and what is said when it is wrong."""

import numpy as np
import pytest

import latentia as lt

DATA = lt.datasets.holzinger_swineford()
BASE = "f =~ x1 + a*x2 + b*x3 + x4\n"


@pytest.mark.parametrize(
    "spelling",
    [
        "f=~x1+x2+x3;g=~x4+x5+x6",
        "\ufeff# note\r\nf =~ x1 +\r\n  x2 + ! note\r\n\r\n x3\r\ng =~ x4\r\n + x5 + x6\r\n",
        "f = ~ 1*x1 + NA*x2\nf =~ `x3`\ng =~\nx4 + start(2)*x5 + .5?x6\ng ~ ~ f",
        "f =~ (3 - 1)/2*x1 + x2\u00a0+ x3\ng =~ exp(0)*x4 + label('a b')*x5 + x6",
        ["f =~ x1 + x2 + x3", "g =~ x4 + x5 + x6"],
    ],
)
def test_spellings_of_one_model(spelling):
    fits = [lt.cfa(model, DATA) for model in (spelling, "f =~ x1 + x2 + x3\ng =~ x4 + x5 + x6")]
    found, expected = (
        {row.name: est for row, est in zip(fit.parameters, fit.est, strict=True)} for fit in fits
    )
    assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "equal",
    [
        "f =~ x1 + a*x2 + a*x3 + x4",
        'f =~ x1 + x2 + equal("f =~ x2")*x3 + x4',
        'f =~ x1 + a*x2 + equal("f=~x2")*x3 + x4',
        BASE + "a == b",
        BASE + "a == b\nb == a",
        BASE + "gap := a - b\ngap == 0",
        BASE + "exp(a) == exp(b)",
    ],
)
def test_ways_to_write_an_equality(equal):
    fit, expected = lt.cfa(equal, DATA), lt.cfa("f =~ x1 + a*x2 + a*x3 + x4", DATA)
    assert fit.n_params == expected.n_params == 7
    assert fit.est[:9] == pytest.approx(expected.est, abs=1e-5)
    assert fit.se[:9] == pytest.approx(expected.se, abs=1e-5)


def test_definitions_may_come_in_any_order_and_use_fixed_rows():
    fit = lt.cfa("f =~ m*x1 + a*x2 + x3\nlast := first^2 - -m\nfirst := -a^2 + log10(100)", DATA)
    loading, error = fit.est[1], fit.se[1]
    assert fit.est[-2:] == pytest.approx([(2 - loading**2) ** 2 + 1, 2 - loading**2])
    assert fit.se[-1] == pytest.approx(2 * loading * error)


def test_a_bound_is_held_and_named():
    with pytest.warns(lt.LatentiaWarning, match="'f=~x2' is held on its bound"):
        fit = lt.cfa(BASE + "0.9 < a", DATA)
    assert fit.converged
    assert fit.est[1] == 0.9
    assert np.isnan(fit.se[1])
    assert fit.se[2] == pytest.approx(lt.cfa("f =~ x1 + 0.9*x2 + x3 + x4", DATA).se[2])


def test_an_error_shows_the_line_and_a_caret():
    with pytest.raises(lt.ModelError) as error:
        lt.cfa("# note\n  visual =~ x1 + x2 + x_3", DATA)
    assert str(error.value).splitlines() == [
        "line 2 uses 'x_3', which is not a column of the data.",
        "",
        "    visual =~ x1 + x2 + x_3",
        "                        ^^^",
        "Did you mean 'x3'?",
    ]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("", "no terms"),
        (None, "must be text"),
        ("f =~ x1 + x2 +\ng =~ x3", r"line 1 ends after '\+'"),
        ("f =~ x1 x2", r"has 'x2' where it needs '\+'"),
        ("f = x1 + x2", "needs an operator"),
        ("f =~ x1 + (x2", r"needs '\)'"),
        ("f =~ x1 + `x2", "not closed"),
        ("f =~ x1 + x2 & x3", "the character '&'"),
        ("f =~ x1 - x2", "subtracts a term"),
        ("x1 ~ x1", "to itself"),
        ("x1 ~ 5", r"write 5\*1"),
        ("x1 ~ log(x2)", "Compute transformed variables"),
        ("a*x1 ~ x2", "modifier on the left"),
        ("f =~ x1 + 1*x2 + 2*x2", "both 1 and 2"),
        ("f =~ x1 + a*x2 + b*x2", "both 'a' and 'b'"),
        ("f =~ x1 + c(1, 2)*x2 + x3", "gives 2 values, but there is one group"),
        ("f =~ x1 + -a*x2", "needs a number"),
        ("f =~ x1 + 1e999*x2", "value of inf"),
        ("f =~ x1 + start(a)*x2", "needs numbers"),
        ('f =~ x1 + x2 + equal("f=~x22")*x3', "Did you mean 'f=~x2'"),
        ("f =~ a*x1 + x2 + 2*a*x3", "fixed at different values"),
        ("f =~ x1 + x2 + x3\nx2 ~ f", "both as a loading and as a regression"),
        ("f =~ x1 + prior('normal(0, 1)')*x2", "needs estimator='bayes'"),
        ("group: 1\nf =~ x1 + x2 + x3", "group= is not given"),
        (BASE + "d := a*c", "'c', which is not the label"),
        (BASE + "d := e\ne := d", "in a circle"),
        (BASE + "a := b", "already taken"),
        (BASE + "d := __import__(a)", "function '__import__'"),
        (BASE + "a > 1\na < 0.5", "at least 1 and at most 0.5"),
        ("f =~ m*x1 + x2 + x3\nm == 2", "fixed values contradict"),
        ("f =~ x1 + x2\nx1 ~~ 0*x1\nx2 ~~ 0*x2", "not positive definite"),
        (BASE + "d := " + "(" * 101 + "a" + ")" * 101, "nested more than 100"),
        ("#" * 2_000_001, "limit is 2,000,000"),
        ("f =~ " + " + ".join(f"v{k}" for k in range(2001)), "limit is 2,000"),
        (" + ".join(["x1"] * 1000) + " ~ " + " + ".join(["x2"] * 1000), "200,000 terms"),
        (BASE + "d0 := a\n" + "\n".join(f"d{k + 1} := d{k} * d{k}" for k in range(40)), "operations"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_errors(model, message):
    with pytest.raises(lt.ModelError, match=message):
        lt.sem(model, DATA)


def test_input_just_inside_the_limits_is_fitted():
    model = "# note\n" * 150_000 + BASE + "d := " + "(" * 100 + "a" + ")" * 100 + " + b" * 5000
    fit = lt.cfa(model, DATA)
    assert fit.est[-1] == pytest.approx(fit.est[1] + 5000 * fit.est[2])


def test_nearly_equal_strings_are_each_fitted_as_written():
    values = np.linspace(0.5, 0.5001, 200)
    assert [lt.cfa(f"f =~ x1 + {value!s}*x2 + x3", DATA).est[1] for value in values] == values.tolist()


@pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")
def test_mangled_syntax_gives_a_fit_or_one_of_our_errors():
    rng = np.random.default_rng(0)
    model = "f =~ x1 + a * x2 + start ( 1 ) * x3 \n x4 ~ f + b * x5 \n x1 ~~ x4 \n x4 ~ 1 \n "
    words = (model + "d := a / b \n a > b ^ 2").split(" ")
    extras = [
        *words,
        "NA",
        "c",
        ",",
        "==",
        ":",
        "?",
        "-",
        "0",
        "'s'",
        ";",
        "group",
        "equal",
        "=",
        "1e300",
        "|",
        "<~",
    ]
    n_fitted = 0
    for _ in range(3000):
        mangled = list(words)
        for position in rng.integers(0, len(words), rng.integers(1, 4)):
            mangled[position] = str(rng.choice(extras)) * int(rng.random() < 0.8)
        try:
            repr(lt.sem(" ".join(mangled), DATA))
            n_fitted += 1
        except lt.LatentiaError:
            pass
    assert 30 < n_fitted < 2000
