"""R formulas, with their right-hand sides expanded into terms."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from latentia.errors import ModelError, quoted
from latentia.syntax.expression import Node, Parser
from latentia.syntax.tokens import Source, Token

MAX_TERMS = 500
MAX_DEGREE = 20
#: Functions of one numeric argument, by their names in both R and NumPy.
FUNCTIONS = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")

_SUPPORTED = (
    "A formula may use + - * : and parentheses, I(), factor(), poly(), " + "(), ".join(FUNCTIONS) + "()."
)

#: The positions of its variables, ascending. The intercept has none.
Term = tuple[int, ...]


class Variable(NamedTuple):
    """A column or a function of columns."""

    label: str
    node: Node
    source: Source
    #: The degree of ``poly(node, degree)``, and whether its columns are plain powers.
    degree: int = 0
    raw: bool = False

    def columns(self) -> list[Token]:
        return list(_names(self.node))


class Response(NamedTuple):
    """The left-hand side: one variable, or the successes and failures of ``cbind()``."""

    label: str
    parts: list[Variable]
    #: The value in ``status == "dead"``.
    level: str | None = None


@dataclass
class Formula:
    source: Source
    variables: list[Variable]
    #: In R's order: main effects, then interactions by degree.
    terms: list[Term]
    intercept: bool
    #: The positions of the variables in ``offset()``, which are in no term.
    offsets: list[int] = field(default_factory=list)
    #: The terms that came from `common`.
    common: list[Term] = field(default_factory=list)

    def columns(self) -> list[Token]:
        """Every mention of a column. As in R, a term that is removed again still counts."""
        return [token for variable in self.variables for token in variable.columns()]


def parse_formula(text: object, what: str) -> Formula:
    """A right-hand side. `what` names the argument that held `text`, which may begin with ``~``."""
    parser, expander = _parser(text, what), _Expander()
    parser.accept("~")
    terms = expander.right_side(parser)
    for offset in expander.offsets:
        raise parser.source.error(expander.variables[offset].node.token, "cannot have an offset().")
    return Formula(parser.source, expander.variables, sorted(terms, key=len), expander.intercept is not False)


def parse_regression(text: object, common: object = None, what: str = "formula") -> tuple[Response, Formula]:
    """``y ~ terms``, with the further terms of the right-hand side `common`.

    The intercept is the formula's. It is common only if the formula has none and `common` has a 1.
    """
    parser, expander = _parser(text, what), _Expander()
    response = _response(parser, expander)
    terms, shared = expander.right_side(parser), []
    intercept, expander.intercept = expander.intercept is not False, None
    if common is not None:
        others = _parser(common, "common")
        others.accept("~")
        shared = expander.right_side(others)
    for term in (term for term in shared if term in terms):
        label = ":".join(expander.variables[position].label for position in term)
        raise ModelError(
            f"{quoted(label)} is in both the formula, whose terms vary by class, and common. Keep one."
        )
    ordered = sorted(terms + shared, key=len)
    if expander.intercept and not intercept:
        intercept, shared = True, [(), *shared]
    return response, Formula(parser.source, expander.variables, ordered, intercept, expander.offsets, shared)


def _parser(text: object, what: str) -> Parser:
    source = Source(text, what)
    tokens = source.tokens()
    for bar in (token for token in tokens if (token.kind, token.text) == ("operator", "|")):
        raise source.error(bar, "has '|' for a random effect, which is not supported there.")
    return Parser(source, [token for token in tokens[:-1] if token.text not in ("\n", "\r")] + tokens[-1:])


def _response(parser: Parser, expander: "_Expander") -> Response:
    source, first, level = parser.source, parser.tokens[0], None
    if first.text == "~" or not any(token.text == "~" for token in parser.tokens):
        raise source.error(first, "has no outcome.", "Write it as 'y ~ x'.")
    expander.source, node = source, parser.expression()
    is_pair = node.kind == "call" and first.text == "cbind"
    if is_pair and len(node.operands) != 2:
        raise source.error(first, "needs two columns in cbind(): the successes and the failures.")
    parts = [Variable(expander.label(part), part, source) for part in (node.operands if is_pair else [node])]
    if node.is_name and parser.accept("=="):
        if parser.tokens[parser.position].kind not in ("string", "number"):
            raise parser.unexpected("a number or a value in quotes")
        token = parser.take()
        level = token.text[1:-1] if token.kind == "string" else token.text
    if not parser.accept("~"):
        raise parser.unexpected("'~'")
    if not parts[0].columns() or (node.kind == "sum" and not is_pair):
        raise source.error(first, "needs one outcome before the '~'.", "Put arithmetic in I().")
    return Response(parts[0].label, parts, level)


class _Expander:
    source: Source

    def __init__(self) -> None:
        #: None until a 0 or 1 says so.
        self.intercept: bool | None = None
        self.variables: list[Variable] = []
        self.offsets: list[int] = []
        self._positions: dict[tuple[str, bool], int] = {}

    def right_side(self, parser: Parser) -> list[Term]:
        self.source, tree = parser.source, parser.expression()
        if (token := parser.tokens[parser.position]).text == "~":
            raise self.source.error(token, "has a left-hand side.", "Give only what follows the '~'.")
        if parser.position < len(parser.tokens) - 1:
            raise parser.unexpected("'+'")
        return self.expand(tree, 1)

    def expand(self, node: Node, sign: int) -> list[Term]:
        """`sign` is 1 for terms that are added, -1 for those removed, and 0 inside a product."""
        if node.kind == "number" and sign and float(node.token.text) in (0, 1):
            self.intercept = (float(node.token.text) == 1) == (sign > 0)
            return []
        if node.kind == "negate" and node.operands[0].kind == "number":
            return self.expand(node.operands[0], -sign)
        if node.kind == "group":
            return self.expand(node.operands[0], sign)
        if node.kind == "call" and node.token.text == "offset":
            if sign != 1 or len(node.operands) > 1:
                raise self.source.error(
                    node.token, "can only add offset(), with one argument, as a term of its own."
                )
            inner = node.operands[0]
            position = self._place(Variable(f"offset({self.label(inner)})", inner, self.source), False)
            self.offsets += [] if position in self.offsets else [position]
            return []
        if node.kind not in ("sum", "product", "interaction"):
            return [(self._variable(node),)]
        sign = sign if node.kind == "sum" else 0
        terms = self.expand(node.operands[0], sign)
        for operator, operand in zip(node.operators, node.operands[1:], strict=True):
            if operator.text not in "+-*:":
                raise self.source.error(operator, f"uses {quoted(operator.text)} outside I().", _SUPPORTED)
            others = self.expand(operand, -sign if operator.text == "-" else sign)
            if operator.text == "-":
                terms = [term for term in terms if term not in others]
            elif operator.text == "+":
                terms = terms + others
            else:
                crossed = [tuple(sorted({*left, *right})) for left in terms for right in others]
                terms = crossed if operator.text == ":" else terms + others + crossed
            terms = list(dict.fromkeys(terms))
            if len(terms) > MAX_TERMS:
                raise self.source.error(operator, f"has more than {MAX_TERMS} terms, which is the limit.")
        return terms

    def _variable(self, node: Node) -> int:
        if not node.is_name and node.kind != "call":
            problem = (
                "uses '^' outside I()" if node.kind == "power" else f"has {quoted(node.token.text)} as a term"
            )
            raise self.source.error(node.token, f"{problem}.", _SUPPORTED)
        if node.kind == "call" and node.token.text == "factor":
            if len(node.operands) > 1 or not node.operands[0].is_name:
                raise self.source.error(node.token, "uses factor() on more than the name of one column.")
            return self._place(Variable(f"factor({node.operands[0].token.text})", node, self.source), False)
        if node.kind == "call" and node.token.text == "poly":
            return self._place(self._polynomial(node), False)
        return self._place(Variable(self.label(node), node, self.source), node.is_name)

    def _place(self, variable: Variable, is_name: bool) -> int:
        position = self._positions.setdefault((variable.label, is_name), len(self.variables))
        if position == len(self.variables):
            self.variables.append(variable)
        return position

    def _polynomial(self, node: Node) -> Variable:
        inner, *rest = node.operands
        given = {
            part.token.text if part.kind == "keyword" else "": part.operands[0]
            if part.kind == "keyword"
            else part
            for part in rest
        }
        texts = {key: "?" if part.operands else part.token.text for key, part in given.items()}
        shown = [f"{key} = {text}" if key else text for key, text in texts.items()]
        degree, raw = texts.pop("", None) or texts.pop("degree", "1"), texts.pop("raw", "FALSE").upper()
        if (
            texts
            or len(given) < len(rest)
            or raw not in ("TRUE", "T", "FALSE", "F")
            or degree not in map(str, range(1, MAX_DEGREE + 1))
        ):
            advice = f"Write poly(x, 2) or poly(x, 2, raw = TRUE), with a degree from 1 to {MAX_DEGREE}."
            raise self.source.error(node.token, "has arguments of poly() that are not supported.", advice)
        label = f"poly({', '.join([self.label(inner), *shown])})"
        return Variable(label, inner, self.source, int(degree), raw[0] == "T")

    def label(self, node: Node) -> str:
        """Arithmetic as R prints it. Anything that cannot be computed is refused here."""
        token = node.token
        if node.is_name or node.kind == "number":
            return token.text
        if node.kind == "call" and (token.text not in ("I", *FUNCTIONS) or len(node.operands) > 1):
            detail = " with several arguments" if token.text in ("I", *FUNCTIONS) else ""
            raise self.source.error(
                token, f"uses {token.text}(){detail}, which is not supported there.", _SUPPORTED
            )
        for odd in [token] if node.kind in ("string", "keyword") else node.operators:
            if odd.kind != "operator" or odd.text in ":?":
                raise self.source.error(odd, f"has {quoted(odd.text)} in arithmetic.", _SUPPORTED)
        parts = [self.label(operand) for operand in node.operands]
        if node.operators:
            signs = ["/" if sign.text == "/" else f" {sign.text} " for sign in node.operators]
            return "".join(sign + part for sign, part in zip(["", *signs], parts, strict=True))
        forms = {"call": token.text + "({})", "group": "({})", "negate": "-{}", "power": "{}^{}"}
        return forms[node.kind].format(*parts)


def _names(node: Node) -> Iterator[Token]:
    if node.is_name:
        yield node.token
    for operand in node.operands:
        yield from _names(operand)
