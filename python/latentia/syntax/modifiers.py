"""What stands before the ``*`` in a term: values, labels, starts and bounds."""

from typing import NamedTuple

from latentia.errors import quoted
from latentia.options import FOR_SAMPLER
from latentia.syntax.algebra import constant
from latentia.syntax.expression import Node
from latentia.syntax.tokens import Source, Token

_NUMERIC = ("start", "lower", "upper")


class Modifier(NamedTuple):
    #: "plain" for a fixed value (a float), a label (text) or NA (None); otherwise "equal", "start",
    #: "lower", "upper", "efa" or "prior".
    kind: str
    #: One for all groups, or one for each.
    values: list[float | str | None]
    token: Token


def read_modifiers(source: Source, product: Node) -> list[Modifier]:
    """The modifiers of a term: all operands of `product` but the last."""
    modifiers: list[Modifier] = []
    for position, operator in enumerate(product.operators):
        node = product.operands[position]
        before = product.operators[position - 1].text if position else "*"
        if before == "/":
            earlier = modifiers.pop()
            divisor = constant(source, node)
            if not (isinstance(value := earlier.values[0], float) and len(earlier.values) == 1 and divisor):
                raise source.error(
                    product.operators[position - 1], "can divide only one number by another that is not 0."
                )
            modifier = earlier._replace(values=[value / divisor])
        else:
            modifier = _modifier(source, node)
        modifiers.append(modifier)
        if operator.text == "?":
            modifiers[-1] = _checked(source, modifier._replace(kind="start"))
    if product.operators[-1].text == "/":
        raise source.error(product.operators[-1], "divides by a variable. A modifier ends in '*'.")
    return modifiers


def _modifier(source: Source, node: Node) -> Modifier:
    name = node.token.text if node.kind == "call" else ""
    if name == "rv":
        raise source.error(node.token, "uses rv(): random slopes are not supported.")
    if name == "prior" and not FOR_SAMPLER.get():
        raise source.error(node.token, "uses prior(), which needs estimator='bayes'.")
    if name in (*_NUMERIC, "label", "equal", "efa", "prior"):
        values = [value for operand in node.operands for value in _values(source, operand)]
        modifier = _checked(source, Modifier(name, values, node.token))
        return modifier._replace(kind="plain") if name == "label" else modifier
    return Modifier("plain", _values(source, node), node.token)


def _checked(source: Source, modifier: Modifier) -> Modifier:
    wanted, words = (float, "numbers") if modifier.kind in _NUMERIC else (str, "names")
    if not all(value is None or isinstance(value, wanted) for value in modifier.values):
        raise source.error(
            modifier.token, f"needs {words} for {modifier.kind}(), not {quoted(modifier.values)}."
        )
    return modifier


def _values(source: Source, node: Node) -> list[float | str | None]:
    if node.kind == "call" and node.token.text == "c":
        return [value for operand in node.operands for value in _values(source, operand)]
    if node.kind == "group" and node.operands[0].is_name:
        return _values(source, node.operands[0])
    if node.kind == "name" and node.token.text == "NA":
        return [None]
    if node.is_name or node.kind == "string":
        return [node.token.text[1:-1] if node.kind == "string" else node.token.text]
    return [constant(source, node)]
