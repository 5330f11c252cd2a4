"""Writes the R package's functions, NAMESPACE and help pages from latentia's signatures and docstrings.

Run ``make r-package`` after changing a public function. `make validate` fails while they are stale.
"""

import ast
import inspect
import json
import re
import textwrap
import typing
from pathlib import Path
from typing import Any

import latentia as lt

PACKAGE = Path(__file__).with_name("package")
MARK = "Written by r_bridge/generate.py. Do not edit."
FUNCTIONS = {name: getattr(lt, name) for name in sorted(lt.__all__) if inspect.isfunction(getattr(lt, name))}
#: An option that a docstring leaves to another function has the text of the first of these that has it.
DESCRIBERS = ["lca", "cfa", "regression"]
#: These stand in where the texts of `lca` would give the defaults of class models to another model.
GENERAL = {
    "n_starts": "(integer, optional) The exact number of starts.",
    "max_iter": "(integer, optional) The most iterations of one start.",
    "bootstrap": r'(integer, default 1000) The number of draws for \verb{se = "bootstrap"}.',
    "information": r'(string, optional) The information matrix, such as \verb{"observed"}.',
}
WORDS = {
    r"\bTrue\b": "TRUE",
    r"\bFalse\b": "FALSE",
    r"\bNone\b(?! of)": "NULL",
    r"\bNaN\b": "NA",
    r"\bDataFrame\b": "data frame",
    r"\bSeries\b": "named vector",
    r"\bdict\b": "named list",
    r"\blist of str\b": "character vector",
    r"\blist of (int|float)\b": "numeric vector",
    r"\bstr\b": "string",
    r"\bbool\b": "logical",
    r"\bint\b": "integer",
    r"\bfloat\b": "number",
    r"\bcallable\b": "function",
    r"\bordered categoricals\b": "ordered factors",
    r"\ba categorical's\b": "a factor's",
    r",? from pandas or polars": "",
}
REQUIRED = inspect.Parameter.empty


def r_value(value: Any) -> str:
    """A Python literal in R."""
    if isinstance(value, dict):
        entries = (f"{r_name(str(key))} = {r_value(part)}" for key, part in value.items())
        return f"list({', '.join(entries)})"
    if isinstance(value, list | tuple):
        if any(isinstance(part, list | tuple | dict) for part in value) or not value:
            return f"list({', '.join(map(r_value, value))})"
        return f"c({', '.join('NA' if part is None else r_value(part) for part in value)})"
    if value is None or isinstance(value, bool):
        return "NULL" if value is None else str(value).upper()
    return json.dumps(value).replace("Infinity", "Inf")


def r_name(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z][\w.]*", name) else json.dumps(name)


def formals(function: Any) -> dict[str, Any]:
    """Each argument's default. Options follow ``...``, so that R matches only their whole names."""
    first, options = {}, {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind == parameter.POSITIONAL_OR_KEYWORD:
            first[name] = parameter.default
        elif parameter.kind == parameter.KEYWORD_ONLY:
            options[name] = parameter.default
        elif typing.get_origin(parameter.annotation) is typing.Unpack:
            shared = typing.get_args(parameter.annotation)[0].__annotations__
            options |= {option: None for option in shared if option not in first | options}
    return first | {"...": REQUIRED} | options


def usage(opening: str, function: Any) -> str:
    parts = [
        name if default is REQUIRED else f"{name}\0=\0{r_value(default).replace(' ', chr(0))}"
        for name, default in formals(function).items()
    ]
    lines = textwrap.wrap(
        f"{opening.replace(' ', chr(0))}({', '.join(parts)})",
        88,
        subsequent_indent="  ",
        break_on_hyphens=False,
    )
    return "\n".join(lines).replace("\0", " ")


def wrapper(name: str, function: Any) -> str:
    many = ", takes_many = TRUE" * bool(inspect.getfullargspec(inspect.unwrap(function)).varargs)
    body = f'call_function("{name}", base::environment(), base::match.call(), base::list(...){many})'
    return f"{usage(f'lt_{name} <- function', function)} {{\n  {body}\n}}\n"


def sections(function: Any) -> dict[str, str]:
    """The parts of a numpydoc docstring by heading; the opening has none."""
    parts = re.split(r"(?m)^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(function) or "")
    return {"": parts[0]} | dict(zip(parts[1::2], parts[2::2], strict=True))


def entries(section: str) -> list[tuple[str, str]]:
    """Each unindented line, with the text under it."""
    found = re.findall(r"(?m)^(\S.*)\n?((?:[ ]+.*\n?|\n)*)", section)
    return [(head, " ".join(text.split())) for head, text in found]


def described(function: Any) -> dict[str, str]:
    """The Rd text of each argument in the docstring. ``*args`` and ``**options`` are ``...``."""
    texts = {}
    for head, text in entries(sections(function).get("Parameters", "")):
        names, _, kind = head.partition(" : ")
        kind = re.sub(r"\{(.*?)\}", r"one of \1", kind).replace("list of one of", "any of")
        for name in names.split(", "):
            texts["..." if name.startswith("*") else name] = prose(
                f"({kind}) {text}" if kind else text
            ).strip()
    return texts


def escaped(text: str) -> str:
    return re.sub(r"([\\%{}])", r"\\\1", text)


def code(text: str) -> str:
    name = text.removeprefix("latentia.").removeprefix("lt.")
    if name in FUNCTIONS:
        return rf"\code{{\link{{lt_{name}}}}}"
    option, value = re.fullmatch(r"(?s)(?:(\w+)=(?![~=]))?(.*)", text).groups()
    try:
        text = f"{option} = " * bool(option) + r_value(ast.literal_eval(value))
    except (ValueError, SyntaxError, TypeError):
        text = re.sub(r"\bfit\.(?=\w)", "fit$", text)
    return rf"\verb{{{escaped(text)}}}"


def prose(text: str) -> str:
    """Rd for a docstring's text, with R's words for Python's."""
    parts = re.split(r"``(.+?)``|`(.+?)`", text, flags=re.DOTALL)
    written = []
    for position, part in enumerate(parts):
        if position % 3:
            written.append(code(part) if part else "")
            continue
        for python, r in WORDS.items():
            part = re.sub(python, r, part)
        written.append(escaped(part))
    return "".join(written)


def page(name: str, title: str, **parts: str) -> str:
    head = [
        f"% {MARK}",
        r"\encoding{UTF-8}",
        rf"\name{{{name}}}",
        rf"\alias{{{name}}}",
        rf"\title{{{title}}}",
    ]
    return "\n".join([*head, *(f"\\{part}{{\n{text}\n}}" for part, text in parts.items() if text)]) + "\n"


def help_page(name: str, function: Any) -> str:
    parts, texts = sections(function), described(function)
    dots = r"Options may also be written with dots for underscores, as in lavaan."
    texts["..."] = f"{texts.get('...', '')} {dots}".strip()
    if "CommonOptions" not in str(inspect.signature(function)):
        texts = GENERAL | texts
    for other in DESCRIBERS:
        texts = described(FUNCTIONS[other]) | texts
    items = [
        rf"\item{{{option}}}{{{texts.get(option, 'See the description.')}}}" for option in formals(function)
    ]
    opening = parts[""].strip()
    returns = " ".join(f"{head}. {text}" for head, text in entries(parts.get("Returns", "")))
    return page(
        f"lt_{name}",
        prose(" ".join(opening.partition("\n\n")[0].split()).removesuffix(".")),
        description=prose(opening),
        usage=usage(f"lt_{name}", function).replace("%", r"\%"),
        arguments="\n".join(items),
        details=prose(parts.get("Notes", "").strip()),
        # A name there is a member of the result, even if a function shares it.
        value=re.sub(r"\\link\{lt_(\w+)\}", r"\1", prose(returns)).strip(),
        references=prose(parts.get("References", "").strip()),
        seealso=r"\link{latentia-package} for arguments, and \link{latentia-methods} for results.",
    )


def datasets_page() -> str:
    items = [
        rf"\item{{\code{{{name}}}}}{{{prose(inspect.getdoc(getattr(lt.datasets, name)))}}}"
        for name in lt.datasets.__all__
    ]
    return page(
        "lt_datasets",
        "Classic data sets",
        description="\n".join([r"\describe{", *items, "}"]),
        usage="lt_datasets(name = NULL)",
        arguments=r"\item{name}{The name of a data set.}",
        value=r"A data frame, or without \code{name} the names of all.",
    )


def namespace() -> str:
    source = (PACKAGE / "R" / "methods.R").read_text("utf-8")
    methods = re.findall(r"(?m)^`?(\S+?)\.((?:summary\.)?latentia\w*)`? <- function", source)
    lines = [
        f"# {MARK}",
        'useDynLib(latentia, .registration = TRUE, .fixes = "C_")',
        "importFrom(generics, glance, tidy)",
        "importFrom(stats, anova, coef, confint, formula, getCall, logLik, nobs, predict, residuals, "
        "simulate, vcov)",
        "importFrom(utils, .DollarNames, str)",
        *(f"export({name})" for name in ["glance", "tidy", "lt_datasets"]),
        *(f"export(lt_{name})" for name in FUNCTIONS),
        *(f'S3method("{generic}", {kind})' for generic, kind in methods),
    ]
    return "\n".join(lines) + "\n"


def files() -> dict[Path, str]:
    wrappers = "\n".join(wrapper(*entry) for entry in FUNCTIONS.items())
    description = (PACKAGE / "DESCRIPTION").read_text("utf-8")
    return {
        PACKAGE / "DESCRIPTION": re.sub(r"(?m)^Version: .*", f"Version: {lt.__version__}", description),
        PACKAGE / "NAMESPACE": namespace(),
        PACKAGE / "R" / "functions.R": f"# {MARK}\n\n{wrappers}",
        PACKAGE / "man" / "lt_datasets.Rd": datasets_page(),
    } | {PACKAGE / "man" / f"lt_{name}.Rd": help_page(name, function) for name, function in FUNCTIONS.items()}


def stale() -> list[Path]:
    """The files that differ from what would be written now, or that should be gone."""
    wanted = files()
    paths = sorted({*wanted, *PACKAGE.glob("man/lt_*.Rd")})
    return [path for path in paths if not path.exists() or path.read_text("utf-8") != wanted.get(path)]


if __name__ == "__main__":
    for path in PACKAGE.glob("man/lt_*.Rd"):
        path.unlink()
    for path, text in files().items():
        path.write_text(text, "utf-8")
