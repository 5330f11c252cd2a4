"""Definitions, constraints and bounds, compiled for the core."""

import graphlib
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from latentia.errors import ModelError, listing, quoted, suggestion
from latentia.parameters import Parameter
from latentia.syntax.algebra import MAX_STEPS, Program, Step, evaluate
from latentia.syntax.expression import Node
from latentia.syntax.statements import Formula, Syntax
from latentia.syntax.tokens import Token

MAX_CONSTRAINTS = 5_000


@dataclass
class Formulas:
    defined_rows: list[Parameter] = field(default_factory=list)
    #: Programs on the rows of the table.
    defined: list[list[Step]] = field(default_factory=list)
    #: Programs on the free parameters, held at 0 or above it.
    equal: list[list[Step]] = field(default_factory=list)
    above: list[list[Step]] = field(default_factory=list)
    #: The two sides of each equality, and the inequalities, as written.
    equal_texts: list[tuple[str, str]] = field(default_factory=list)
    above_texts: list[str] = field(default_factory=list)
    #: Bounds by free parameter.
    lower: dict[int, float] = field(default_factory=dict)
    upper: dict[int, float] = field(default_factory=dict)


def compile_formulas(syntax: Syntax, rows: list[Parameter]) -> Formulas:
    result = Formulas()
    for row in rows:
        if row.lower is not None or row.upper is not None:
            _bound(result, row, row.lower, row.upper)
    if syntax.formulas:
        compiler = _Compiler(syntax, rows)
        result.defined = [compiler.programs[name] for name in compiler.definitions]
        result.defined_rows = [
            Parameter(name, ":=", formula.texts[1], name) for name, formula in compiler.definitions.items()
        ]
        constraints = [formula for formula in syntax.formulas if formula.relation.text != ":="]
        if len(constraints) > MAX_CONSTRAINTS:
            raise ModelError(
                f"the model has {len(constraints):,} constraints; the limit is {MAX_CONSTRAINTS:,}."
            )
        for formula in constraints:
            compiler.constrain(formula, result)
    return result


def compile_hypotheses(syntax: Syntax, rows: list[Parameter], known: Formulas) -> list[list[Step]]:
    """For each equality, a program on the rows that is 0 if it holds. A row may go by its name."""
    equalities = [formula for formula in syntax.formulas if formula.relation.text == "=="]
    others = [formula for formula in syntax.formulas if formula.relation.text not in ("==", ":=")]
    if others or not equalities or any(section.terms for section in syntax.sections):
        raise ModelError("a hypothesis is one or more equalities, such as 'a == b; c == 0'.")
    if len(equalities) > MAX_CONSTRAINTS:
        raise ModelError(f"there are {len(equalities):,} constraints; the limit is {MAX_CONSTRAINTS:,}.")
    cells = rows[: len(rows) - len(known.defined)]
    names = {name: position for position, row in enumerate(cells) for name in row.spellings()}
    programs = {name: [{"param": position}] for name, position in names.items()}
    programs |= {row.lhs: steps for row, steps in zip(known.defined_rows, known.defined, strict=True)}
    compiler = _Compiler(syntax, cells, programs)
    return [compiler.difference(formula) for formula in equalities]


def _bound(result: Formulas, row: Parameter, lower: float | None, upper: float | None) -> None:
    low = max(
        -math.inf if lower is None else lower,
        result.lower.get(-1 if row.free is None else row.free, -math.inf),
    )
    high = min(
        math.inf if upper is None else upper, result.upper.get(-1 if row.free is None else row.free, math.inf)
    )
    if low > high or (row.value is not None and not low <= row.value <= high):
        fixed = "" if row.value is None else f", but is fixed at {row.value:g}"
        limits = [f"at least {low:g}"] * (low > -math.inf) + [f"at most {high:g}"] * (high < math.inf)
        raise ModelError(f"{quoted(row.label or row.name)} must be {' and '.join(limits)}{fixed}.")
    if row.free is not None:
        result.lower |= {row.free: low} if low > -math.inf else {}
        result.upper |= {row.free: high} if high < math.inf else {}


def _names(node: Node) -> Iterator[str]:
    pending = [node]
    while pending:
        node = pending.pop()
        pending += node.operands
        if node.is_name:
            yield node.token.text


class _Compiler:
    def __init__(
        self, syntax: Syntax, rows: list[Parameter], known: dict[str, list[Step]] | None = None
    ) -> None:
        self.source, self.rows = syntax.source, rows
        self.labels = {row.label: position for position, row in reversed(list(enumerate(rows))) if row.label}
        self.definitions: dict[str, Formula] = {}
        self.programs: dict[str, list[Step]] = known or {}
        self._n_steps = 0
        for formula in syntax.formulas:
            if formula.relation.text == ":=":
                name = formula.left.token
                if not formula.left.is_name:
                    raise self.source.error(name, "needs a single name before ':='.")
                if name.text in self.labels or name.text in self.definitions or name.text in self.programs:
                    raise self.source.error(
                        name, f"defines {quoted(name.text)}, a name that is already taken."
                    )
                self.definitions[name.text] = formula
        needs = {
            name: set(_names(formula.right)) & self.definitions.keys()
            for name, formula in self.definitions.items()
        }
        try:
            order = list(graphlib.TopologicalSorter(needs).static_order())
        except graphlib.CycleError as error:
            circle = error.args[1][:-1]
            raise self.source.error(
                self.definitions[circle[0]].left.token, f"defines {listing(circle)} in a circle."
            ) from None
        for defined in order:
            self.programs[defined] = self._program(self.definitions[defined].right)

    def _program(self, node: Node) -> list[Step]:
        program = Program(self.source, self._resolve)
        program.compile(node)
        self._n_steps += len(program.steps)
        if self._n_steps > MAX_STEPS:
            raise self.source.error(
                node.token, f"takes the model past {MAX_STEPS:,} operations, which is the limit."
            )
        return program.steps

    def _resolve(self, program: Program, token: Token) -> int:
        name = token.text
        if name in self.programs:
            return program.include(self.programs[name], token)
        if name in self.labels:
            return program.add({"param": self.labels[name]})
        # lavaan calls the row at each position .p1., .p2. and so on.
        if (match := re.fullmatch(r"\.p([1-9][0-9]{0,8})\.", name)) and int(match[1]) <= len(self.rows):
            return program.add({"param": int(match[1]) - 1})
        if name == "pi":
            return program.add({"number": math.pi})
        advice = (
            suggestion(name, [*self.labels, *self.definitions])
            or f"Label a parameter by writing {name}*x in a term."
        )
        raise self.source.error(token, f"uses {quoted(name)}, which is not the label of a parameter.", advice)

    def _on_free(self, steps: list[Step], token: Token) -> list[Step]:
        """From a program on the rows to one on the free parameters."""

        def convert(row: Parameter) -> Step:
            if row.free is None and row.value is None:
                raise self.source.error(
                    token, f"constrains {quoted(row.name)}, which is not a parameter of the model."
                )
            return {"number": row.value} if row.free is None else {"param": row.free}

        return [convert(self.rows[step["param"]]) if "param" in step else step for step in steps]

    def difference(self, formula: Formula) -> list[Step]:
        program = Program(self.source, self._resolve)
        sides = [
            program.include(self._program(side), formula.relation) for side in (formula.left, formula.right)
        ]
        program.add({"binary": ["subtract", *sides]})
        return program.steps

    def constrain(self, formula: Formula, result: Formulas) -> None:
        relation = formula.relation
        larger, smaller = (
            (formula.right, formula.left) if "<" in relation.text else (formula.left, formula.right)
        )
        sides = [self._program(side) for side in (larger, smaller)]
        free = [self._on_free(side, relation) for side in sides]
        constant = [not any("param" in step for step in side) for side in free]
        if all(constant):
            gap = evaluate(self.source, relation, free[0]) - evaluate(self.source, relation, free[1])
            if gap < -1e-12 or (relation.text == "==" and gap > 1e-12):
                advice = "A factor's first loading is fixed at 1; free it with NA*."
                raise self.source.error(
                    relation, "has a constraint that the fixed values contradict.", advice
                )
        elif relation.text != "==" and any(constant) and len(sides[lone := constant.index(False)]) == 1:
            bound = evaluate(self.source, relation, free[1 - lone])
            _bound(
                result, self.rows[sides[lone][0]["param"]], *((bound, None) if lone == 0 else (None, bound))
            )
        else:
            program = Program(self.source, self._resolve)
            program.add({"binary": ["subtract", *(program.include(side, relation) for side in free)]})
            (result.equal if relation.text == "==" else result.above).append(program.steps)
            if relation.text == "==":
                result.equal_texts.append(formula.texts)
            else:
                result.above_texts.append(f" {relation.text} ".join(formula.texts))
