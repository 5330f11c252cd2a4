"""Arithmetic in a model: constants in modifiers, and programs for constraints and definitions."""

import json
import math
from collections.abc import Callable
from typing import Any

from latentia import _core
from latentia.errors import listing, quoted
from latentia.syntax.expression import Node
from latentia.syntax.tokens import Source, Token

#: One operation in the core's format; its operands are the positions of earlier steps.
Step = dict[str, Any]

MAX_STEPS = 1_000_000

_UNARY = ["exp", "log", "sqrt", "abs", "sin", "cos", "tan", "atan", "tanh", "atanh"]
_UNARY += ["pnorm", "qnorm", "dnorm", "plogis", "qlogis"]
_BINARY = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide"}
_FOLDS = {"sum": "add", "mean": "add", "prod": "multiply", "min": "min", "max": "max"}
_BASES = {"log2": 2, "log10": 10}


class Program:
    """Steps for the core to evaluate. `resolve` adds those of a name, and returns the last."""

    def __init__(self, source: Source, resolve: Callable[["Program", Token], int]) -> None:
        self.source, self._resolve = source, resolve
        self.steps: list[Step] = []

    def add(self, step: Step) -> int:
        self.steps.append(step)
        return len(self.steps) - 1

    def include(self, steps: list[Step], token: Token) -> int:
        """Append another program."""
        offset = len(self.steps)
        if offset + len(steps) > MAX_STEPS:
            raise self.source.error(
                token, f"expands to more than {MAX_STEPS:,} operations, which is the limit."
            )
        for step in steps:
            ((kind, parts),) = step.items()
            moved = kind in ("unary", "binary")
            self.steps.append({kind: [parts[0], *(offset + part for part in parts[1:])]} if moved else step)
        return len(self.steps) - 1

    def compile(self, node: Node) -> int:
        if node.is_name:
            return self._resolve(self, node.token)
        if node.kind == "number":
            return self.add({"number": _finite(self.source, node.token, float(node.token.text))})
        if node.kind == "call":
            return self._call(node)
        if node.kind in ("string", "keyword", "interaction") or any(
            operator.text == "?" for operator in node.operators
        ):
            token = next(
                (operator for operator in node.operators if operator.text not in _BINARY), node.token
            )
            raise self.source.error(token, f"has {quoted(token.text)} where it needs arithmetic.")
        result, *others = [self.compile(operand) for operand in node.operands]
        if node.kind == "negate":
            return self.add({"unary": ["negate", result]})
        operations = (
            ["power"] if node.kind == "power" else [_BINARY[operator.text] for operator in node.operators]
        )
        for operation, other in zip(operations, others, strict=True):
            result = self.add({"binary": [operation, result, other]})
        return result

    def _call(self, node: Node) -> int:
        name, arguments = node.token.text, node.operands
        if name in _FOLDS:
            # R's mean(a, b) is just a, so only mean(c(a, b)) has one meaning.
            listed = len(arguments) == 1 and arguments[0].kind == "call" and arguments[0].token.text == "c"
            if name == "mean" and not listed:
                raise self.source.error(node.token, "needs its values as mean(c(a, b)).")
            result, *others = [
                self.compile(argument) for argument in (arguments[0].operands if listed else arguments)
            ]
            for other in others:
                result = self.add({"binary": [_FOLDS[name], result, other]})
            return self._divide(result, len(others) + 1) if name == "mean" else result
        if name not in _UNARY and name not in _BASES:
            known = listing([*_UNARY, *_BASES, *_FOLDS], 30)
            raise self.source.error(
                node.token,
                f"uses the function {quoted(name)}, which is not supported.",
                f"The functions are {known}.",
            )
        if len(arguments) > 1:
            raise self.source.error(arguments[1].token, f"gives {name}() more than one argument.")
        result = self.add({"unary": ["log" if name in _BASES else name, self.compile(arguments[0])]})
        return self._divide(result, math.log(_BASES[name])) if name in _BASES else result

    def _divide(self, step: int, divisor: float) -> int:
        return self.add({"binary": ["divide", step, self.add({"number": divisor})]})


def constant(source: Source, node: Node) -> float:
    """The value of an expression without parameters, such as ``sqrt(2)/2``."""
    if node.kind == "number":
        return _finite(source, node.token, float(node.token.text))

    def resolve(program: Program, token: Token) -> int:
        if token.text == "pi":
            return program.add({"number": math.pi})
        advice = "To tie a parameter to others, label it and add a constraint such as b == -a."
        raise source.error(token, f"uses {quoted(token.text)} where it needs a number.", advice)

    program = Program(source, resolve)
    program.compile(node)
    return evaluate(source, node.token, program.steps)


def evaluate(source: Source, token: Token, steps: list[Step]) -> float:
    """The value of a program without parameters."""
    return _finite(source, token, _core.evaluate(json.dumps(steps)))


def _finite(source: Source, token: Token, value: float) -> float:
    if not abs(value) <= 1e100:
        raise source.error(token, f"has a value of {value:g}, which cannot be used.")
    return value
