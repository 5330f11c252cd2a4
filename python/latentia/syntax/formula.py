"""The right-hand side of an R formula, expanded into its terms."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from latentia.errors import quoted
from latentia.syntax.expression import Node, Parser
from latentia.syntax.tokens import Source, Token

MAX_TERMS = 500
#: Functions of one numeric argument, by their names in both R and NumPy.
FUNCTIONS = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")

_SUPPORTED = "A formula may use + - * : and parentheses, I(), factor(), " + "(), ".join(FUNCTIONS) + "()."

#: The positions of its variables, ascending. The intercept has none.
Term = tuple[int, ...]


class Variable(NamedTuple):
    """A column or a function of columns."""

    label: str
    node: Node

    def columns(self) -> list[Token]:
        return list(_names(self.node))


@dataclass
class Formula:
    source: Source
    variables: list[Variable]
    #: In R's order: main effects, then interactions by degree.
    terms: list[Term]
    intercept: bool

    def columns(self) -> list[Token]:
        """Every mention of a column. As in R, a term that is removed again still counts."""
        return [token for variable in self.variables for token in variable.columns()]


def parse_formula(text: object, what: str) -> Formula:
    """`what` names the argument that held `text`, which may begin with ``~``."""
    source = Source(text, what)
    tokens = source.tokens()
    parser = Parser(source, [token for token in tokens[:-1] if token.text not in ("\n", "\r")] + tokens[-1:])
    parser.accept("~")
    tree = parser.expression()
    if (token := parser.tokens[parser.position]).text == "~":
        raise source.error(token, "has a left-hand side.", "Give only what follows the '~'.")
    if parser.position < len(parser.tokens) - 1:
        raise parser.unexpected("'+'")
    expander = _Expander(source)
    terms = expander.expand(tree, 1)
    return Formula(source, expander.variables, sorted(terms, key=len), expander.intercept)


class _Expander:
    def __init__(self, source: Source) -> None:
        self.source, self.intercept = source, True
        self.variables: list[Variable] = []
        self._positions: dict[tuple[str, bool], int] = {}

    def expand(self, node: Node, sign: int) -> list[Term]:
        """`sign` is 1 for terms that are added, -1 for those removed, and 0 inside a product."""
        if node.kind == "number" and sign and float(node.token.text) in (0, 1):
            self.intercept = (float(node.token.text) == 1) == (sign > 0)
            return []
        if node.kind == "negate" and node.operands[0].kind == "number":
            return self.expand(node.operands[0], -sign)
        if node.kind == "group":
            return self.expand(node.operands[0], sign)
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
            label = f"factor({node.operands[0].token.text})"
        else:
            label = self._label(node)
        position = self._positions.setdefault((label, node.is_name), len(self.variables))
        if position == len(self.variables):
            self.variables.append(Variable(label, node))
        return position

    def _label(self, node: Node) -> str:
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
        parts = [self._label(operand) for operand in node.operands]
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
