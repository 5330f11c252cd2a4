"""The operators and functions that only formulas have."""

import math
from typing import Any

from latentia.errors import ModelError, quoted
from latentia.syntax.expression import Node, Parser
from latentia.syntax.tokens import Source

MAX_DEGREE = 20
#: Functions of one numeric argument, by their names in both R and NumPy.
FUNCTIONS = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
#: Functions whose result depends on the fitted rows: their arguments after the first, and an example.
CODINGS = {
    "factor": ([], "factor(g), with the name of one column"),
    "as.factor": ([], "as.factor(g), with the name of one column"),
    "relevel": (["ref"], 'relevel(g, ref = "b")'),
    "scale": ([], "scale(x)"),
    "poly": (
        ["degree", "raw"],
        f"poly(x, 2) or poly(x, 2, raw = TRUE), with a degree from 1 to {MAX_DEGREE}",
    ),
    "ns": (
        ["df", "knots", "Boundary.knots"],
        f"ns(x, 3) or ns(x, knots = c(1, 5)), up to {MAX_DEGREE} columns",
    ),
}
SUPPORTED = (
    "A formula may use + - * : / ^ %in% and parentheses, " + "(), ".join(["I", *CODINGS, *FUNCTIONS]) + "()."
)


class FormulaParser(Parser):
    """Inside parentheses it also reads a "comparison", and a "bar" with two or three operands."""

    def expression(self) -> Node:
        node = super().expression()
        if not self._depth:
            return node
        token = self.tokens[self.position]
        if any(map(self.accept, ("<", ">", "<=", ">=", "=="))):
            return Node("comparison", node.token, (node, super().expression()), (token,))
        if not self.accept("|"):
            return node
        operands, bars = [node], [token] * (1 + self.accept("|"))
        operands.append(super().expression())
        if len(bars) == 1 and not operands[1].operands and self.accept("|"):
            operands, bars = [*operands, super().expression()], [token, token]
        return Node("bar", node.token, tuple(operands), tuple(bars))


def label(node: Node, source: Source) -> str:
    """Arithmetic as R prints it. Anything that cannot be computed is refused here."""
    token = node.token
    if node.is_name or node.kind == "number":
        return token.text
    if node.kind == "call" and (token.text not in ("I", *FUNCTIONS) or len(node.operands) > 1):
        detail = " with several arguments" if token.text in ("I", *FUNCTIONS) else ""
        raise source.error(token, f"uses {token.text}(){detail}, which is not supported there.", SUPPORTED)
    for odd in [token] if node.kind in ("string", "keyword") else node.operators:
        if odd.kind != "operator" or odd.text in (":", "?", "|", "%in%"):
            raise source.error(odd, f"has {quoted(odd.text)} in arithmetic.", SUPPORTED)
    parts = [label(operand, source) for operand in node.operands]
    if node.operators:
        signs = ["/" if sign.text == "/" else f" {sign.text} " for sign in node.operators]
        return "".join(sign + part for sign, part in zip(["", *signs], parts, strict=True))
    forms = {"call": token.text + "({})", "group": "({})", "negate": "-{}", "power": "{}^{}"}
    return forms[node.kind].format(*parts)


def coding(node: Node, source: Source) -> dict[str, Any]:
    """The fields of the `Variable` for a call of one of `CODINGS`."""
    function, (inner, *rest) = node.token.text, node.operands
    names, example = CODINGS[function]
    error = source.error(
        node.token, f"has arguments of {function}() that are not supported.", f"Write {example}."
    )
    given = {
        part.token.text if part.kind == "keyword" else "".join(names[:1]): part.operands[0]
        if part.kind == "keyword"
        else part
        for part in rest
    }
    if len(given) < len(rest) or not set(given) <= set(names):
        raise error
    if function == "relevel" and inner.kind == "call" and inner.token.text in ("factor", "as.factor"):
        found = coding(inner, source)
        first, inner = found["label"], found["node"]
    else:
        first = label(inner, source)
    settings = _settings(function, given, error)
    if "degree" not in settings and not inner.is_name:
        raise error
    name = f"{function}({', '.join([first, *(_shown(part, source) for part in rest)])})"
    return {"label": name, "node": inner, "function": function, **settings}


def _settings(function: str, given: dict[str, Node], error: ModelError) -> dict[str, Any]:
    texts = {name: "?" if part.operands else part.token.text for name, part in given.items()}
    if function == "relevel":
        if "ref" in given and given["ref"].kind == "string":
            return {"reference": texts["ref"][1:-1]}
        if not (texts.get("ref", "").isdecimal() and len(texts["ref"]) < 10):
            raise error
        return {"reference": int(texts["ref"])}
    if function.endswith("factor"):
        return {}
    knots, boundary = (_numbers(given.get(name), error) for name in ("knots", "Boundary.knots"))
    degree = texts.get("degree") or texts.get("df") or str(len(knots) + 1)
    raw = texts.get("raw", "FALSE").upper()
    is_counted = degree in map(str, range(1, MAX_DEGREE + 1)) and not (knots and "df" in given)
    if not is_counted or raw not in ("TRUE", "T", "FALSE", "F") or len(boundary) not in (0, 2):
        raise error
    return {"degree": int(degree), "raw": raw[0] == "T", "knots": knots, "boundary": boundary}


def _numbers(node: Node | None, error: ModelError) -> tuple[float, ...]:
    """A number or ``c(1, -2)``, sorted."""
    if node is None:
        return ()
    numbers = []
    for part in node.operands if node.kind == "call" and node.token.text == "c" else [node]:
        sign, number = (-1, part.operands[0]) if part.kind == "negate" else (1, part)
        if number.kind != "number" or not math.isfinite(float(number.token.text)):
            raise error
        numbers.append(sign * float(number.token.text))
    return tuple(sorted(numbers))


def _shown(node: Node, source: Source) -> str:
    """An argument as R prints it."""
    if node.kind == "string":
        return f'"{node.token.text[1:-1]}"'
    if node.kind not in ("keyword", "call"):
        return label(node, source)
    parts = ", ".join(_shown(part, source) for part in node.operands)
    return f"{node.token.text} = {parts}" if node.kind == "keyword" else f"c({parts})"
