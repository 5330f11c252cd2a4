"""The expression grammar that model terms, constraints and formulas share.

From loosest to tightest: ``+ -``, then ``* / ?``, then ``:``, then unary minus, then ``^``.
A run of operators of one strength is one node, so a long sum makes a wide tree, not a deep one.
"""

from typing import NamedTuple

from latentia.errors import ModelError, quoted
from latentia.syntax.tokens import Source, Token

MAX_NESTING = 100

_KINDS = ["sum", "product", "interaction"]
_STRENGTH = {"+": 0, "-": 0, "*": 1, "/": 1, "?": 1, ":": 2, "%in%": 2}


class Node(NamedTuple):
    #: "name", "backticked", "number", "string", "call", "keyword" (``name = value`` in a call),
    #: "group" (parentheses), "negate", "power", "sum", "product" or "interaction".
    kind: str
    #: The leaf itself, the name of a call or keyword, or the first token of anything else.
    token: Token
    operands: tuple["Node", ...] = ()
    #: In a sum, product or interaction, the operator before each operand but the first.
    operators: tuple[Token, ...] = ()

    @property
    def is_name(self) -> bool:
        return self.kind in ("name", "backticked")


class Parser:
    """Reads expressions from `tokens`, whose last is an "end"."""

    def __init__(self, source: Source, tokens: list[Token]) -> None:
        self.source, self.tokens, self.position = source, tokens, 0
        self._depth = 0

    def take(self) -> Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def accept(self, operator: str) -> bool:
        token = self.tokens[self.position]
        found = token.text == operator and token.kind == "operator"
        self.position += found
        return found

    def unexpected(self, wanted: str) -> ModelError:
        token = self.tokens[self.position]
        if token.kind == "end" and self.position:
            last = self.tokens[self.position - 1]
            return self.source.error(last, f"ends after {quoted(last.text)}, where it needs {wanted}.")
        return self.source.error(token, f"has {quoted(token.text)} where it needs {wanted}.")

    def finish(self) -> None:
        """Check that nothing is left."""
        if self.tokens[self.position].kind != "end":
            raise self.unexpected("'+' or a new line")

    def expression(self) -> Node:
        operands, operators = [self._operand()], []
        while (token := self.tokens[self.position]).kind == "operator" and token.text in _STRENGTH:
            self.position += 1
            operators.append(token)
            operands.append(self._operand())
        return _chain(operands, operators, 0)

    def _operand(self) -> Node:
        token = self.tokens[self.position]
        if token.kind == "end" or (token.kind == "operator" and token.text not in ("(", "-", "+")):
            raise self.unexpected("a name or a number")
        self.position += 1
        following = self.tokens[self.position].text
        if token.kind != "operator" and following != "(" and following != "^":
            return Node(token.kind, token)
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise self.source.error(token, f"is nested more than {MAX_NESTING} deep, which is the limit.")
        if token.kind != "operator":
            node = self._call(token) if token.kind == "name" and self.accept("(") else Node(token.kind, token)
        elif token.text == "(":
            node = Node("group", token, (self.expression(),))
            self._close()
        else:
            node = Node("negate" if token.text == "-" else "group", token, (self._operand(),))
        if self.accept("^"):
            node = Node("power", token, (node, self._operand()))
        self._depth -= 1
        return node

    def _call(self, name: Token) -> Node:
        arguments: list[Node] = []
        while not arguments or self.accept(","):
            argument = self.expression()
            keyword = argument.kind == "name" and self.accept("=")
            arguments.append(Node("keyword", argument.token, (self.expression(),)) if keyword else argument)
        self._close()
        return Node("call", name, tuple(arguments))

    def _close(self) -> None:
        if not self.accept(")"):
            raise self.unexpected("')'")


def _chain(operands: list[Node], operators: list[Token], strength: int) -> Node:
    """The tree of a flat run of operands, split first at operators of this `strength`."""
    if not operators:
        return operands[0]
    cuts = [position for position, operator in enumerate(operators) if _STRENGTH[operator.text] == strength]
    if not cuts:
        return _chain(operands, operators, strength + 1)
    if len(cuts) < len(operators):
        spans = zip([0, *(cut + 1 for cut in cuts)], [*cuts, len(operators)], strict=True)
        operands = [
            _chain(operands[start : end + 1], operators[start:end], strength + 1) for start, end in spans
        ]
        operators = [operators[cut] for cut in cuts]
    return Node(_KINDS[strength], operands[0].token, tuple(operands), tuple(operators))
