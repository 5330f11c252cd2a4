"""Options with extreme values or of the wrong type, and very long or deep texts."""

import inspect
import re
from functools import partial

from every_fit import CASES

import latentia as lt
from fuzzing import texts
from fuzzing.harness import Trial
from fuzzing.judge import judge, methods_of
from latentia.results.calls import Input

VALUES = [
    0,
    -1,
    1,
    7,
    1e-300,
    10**12,
    1e300,
    10**400,
    float("nan"),
    float("inf"),
    True,
    None,
    "",
    "x" * 10**5,
]
VALUES += [[], [[]], [None], [1, 1], (1, 10**12), {}, {"a": None}, {1: []}, range(10**12), b"a", 1j, object()]
#: Options that most functions take through their further keywords.
SHARED = "se bootstrap n_starts max_iter seed na_values n_jobs progress cluster frequency group membership"
#: Each is a call in which "@" stands for the piece many times over, and "§" counts them.
LONG = [
    ("sem", "x1 ~ @x2", "1*"),
    ("sem", "x1 ~ @x2", "("),
    ("sem", "x1 ~ @1*x2", "-"),
    ("sem", "x1 ~ @x2", "x3 + "),
    ("sem", "x1 ~ @x2", "v§ + "),
    ("sem", "x1 ~ @x2", "x3:"),
    ("sem", "x1 ~ @x2", "a§*"),
    ("sem", "x1 ~ c(@1)*x2", "1,"),
    ("sem", "x1 ~ @", "x"),
    ("sem", "@x1 ~ x2", "x1 ~ x2\n"),
    ("sem", "@x1 ~ x2", "group: §\nx1 ~ x2\n"),
    ("sem", "f0 =~ x1 + x2 + x3\n@", "f¶ =~ f§\n"),
    ("sem", "f =~ x1 + x2 + x3\n@", "f§ =~ 0\n"),
    ("sem", "f =~ x1 + x2 + x3\n@", "f§ =~ x1 + x2\n"),
    ("sem", "x1 ~ a0*x2\n@", "a¶ := a§ + a§\n"),
    ("sem", "x1 ~ a0*x2\n@", "a¶ := a§\n"),
    ("sem", "x1 ~ a*x2\n@", "b§ := a + §\n"),
    ("sem", "x1 ~ a*x2\n@", "a > -§\n"),
    ("sem", "x1 ~ a*x2\n@", "a == 1\n"),
    ("sem", "x1 ~ a*x2\nb := @a", "a*"),
    ("sem", "x1 ~ a*x2\nb := @a", "a^"),
    ("simulate", "@", "v¶ ~ 0.5*v§\n"),
    ("simulate", "f =~ @x", "0.5*v§ + "),
    ("regression", "y ~ @x", "x + "),
    ("regression", "y ~ @x", "x:"),
    ("regression", "y ~ @x", "I(x + §) * "),
    ("regression", "y ~ @x", "I(x + §):"),
    ("regression", "y ~ @x", "sin(§*x) + "),
    ("regression", "y ~ @x", "poly(x + §, 20):"),
    ("regression", "y ~ @x", "offset(x + §) + "),
    ("regression", "y ~ I(@x)", "x + "),
    ("regression", "y ~ @x", "log("),
    ("regression", "y ~ @x", "(1 | id) + "),
    ("regression", "y ~ @x", "(0 + sin(¶*x) | id) + "),
    ("regression", "y ~ (@x | id)", "sin(¶*x) + "),
    ("regression", "y ~ (1 | @id)", "site/"),
    ("regression", "y ~ ns(x, knots = c(@0))", "0.§,"),
]


def options(random, count):
    """Each sets one argument of a case's call to one of `VALUES`."""
    cases = [case for case in CASES.values() if _arguments(case)]
    for _ in range(count):
        case = random.choice(cases)
        parameters = inspect.signature(getattr(lt, case.result.call.function)).parameters.values()
        names = [each.name for each in parameters if each.kind != each.VAR_KEYWORD]
        names += SHARED.split() if len(names) < len(parameters) else []
        name, value = random.choice(names), random.randrange(len(VALUES))
        shown = f"with_option{(case.name, name, value)}  # {VALUES[value]!r:.30}"
        yield Trial(shown, partial(with_option, case.name, name, value))


def _arguments(case):
    """Those of the case's call, unless it starts from another result or makes its own data."""
    call = case.result.call
    given = {"data": case.data, "data_or_fit": case.data} | case.inputs(case.data)
    if call.access or re.search(r"\bCall\(", repr(call.arguments)):
        return {}
    return {
        name: given[name] if isinstance(value, Input) else value for name, value in call.arguments.items()
    }


def with_option(name, option, value):
    case = CASES[name]
    function = getattr(lt, case.result.call.function)
    return judge(function(**_arguments(case) | {option: VALUES[value]}), case.data)


def method_options(random, count):
    """Each gives one of `VALUES` to an argument of a result's method, and to those that it requires."""
    for _ in range(count):
        case = random.choice(list(CASES.values()))
        methods = methods_of(case.result)
        if pairs := [(method, name) for method, own in methods.items() for name in own]:
            value = random.randrange(len(VALUES))
            arguments = case.name, *random.choice(pairs), value
            yield Trial(
                f"with_argument{arguments}  # {VALUES[value]!r:.30}", partial(with_argument, *arguments)
            )


def with_argument(name, method, option, value):
    result = CASES[name].result
    required = [each for each, is_required in methods_of(result)[method].items() if is_required]
    getattr(result, method)(**dict.fromkeys([*required, option], VALUES[value]))


def long_texts(random, count):
    pairs = [(row, times) for row in range(len(LONG)) for times in (30, 900, 40_000)]
    for row, times in random.sample(pairs, min(count, len(pairs))):
        yield Trial(f"repeated{(row, times)}  # {LONG[row]}", partial(repeated, row, times))


def repeated(row, times):
    function, frame, piece = LONG[row]
    text = frame.replace(
        "@", "".join(piece.replace("§", str(j)).replace("¶", str(j + 1)) for j in range(times))
    )
    if function == "regression":
        return texts.run("long", function, {"formula": text}, draws=False)
    return texts.run("wide", function, {"model": text}, draws=False)
