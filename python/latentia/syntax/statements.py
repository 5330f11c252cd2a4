"""lavaan syntax as blocks of terms, definitions and constraints."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from latentia.errors import ModelError, quoted
from latentia.syntax.expression import Node, Parser
from latentia.syntax.modifiers import Modifier, read_modifiers
from latentia.syntax.tokens import RELATIONS, Source, Token

MAX_TERMS = 200_000

_FORMULAS = (":=", "==", "<", ">", "<=", ">=")
_UNSUPPORTED = {"|~": "instruments"}


class Term(NamedTuple):
    """One parameter as written. An intercept has the operator ``~1`` and an empty `rhs`."""

    lhs: str
    op: str
    rhs: str
    modifiers: list[Modifier]
    left: Token
    right: Token


class Formula(NamedTuple):
    """A definition or a constraint."""

    left: Node
    relation: Token
    right: Node
    #: The two sides as written, without spaces.
    texts: tuple[str, str]


@dataclass
class Section:
    """The terms under one ``group:`` and ``level:`` heading, or all of them."""

    group: Token | None = None
    level: Token | None = None
    terms: list[Term] = field(default_factory=list)


@dataclass
class Syntax:
    source: Source
    sections: list[Section]
    formulas: list[Formula] = field(default_factory=list)
    #: The factors of each product term, such as ``x:z``.
    products: dict[str, list[Token]] = field(default_factory=dict)
    #: Columns that join the model only to inform about its missing values.
    auxiliary: list[str] = field(default_factory=list)


def parse(model: object, needs_terms: bool = True) -> Syntax:
    """Parse a model given as text, or as a list of lines, which is how R reads a file."""
    if isinstance(model, list | tuple) and all(isinstance(line, str) for line in model):
        model = "\n".join(model)
    syntax = Syntax(Source(model), [Section()])
    n_terms = 0
    for tokens in _statements(syntax.source):
        if _is_heading(tokens):
            _open_section(syntax, tokens)
            continue
        parser = Parser(syntax.source, [*tokens, Token("end", "", tokens[-1].start)])
        left = parser.expression()
        relation = parser.tokens[parser.position]
        if relation.kind != "operator" or relation.text not in RELATIONS:
            raise parser.unexpected("an operator such as '=~', '~' or '~~'")
        if relation.text in _UNSUPPORTED:
            raise syntax.source.error(
                relation, f"uses {quoted(relation.text)}: {_UNSUPPORTED[relation.text]} are not supported."
            )
        middle = parser.position
        parser.take()
        right = parser.expression()
        parser.finish()
        if relation.text in _FORMULAS:
            texts = (
                "".join(token.text for token in tokens[:middle]),
                "".join(token.text for token in tokens[middle + 1 :]),
            )
            syntax.formulas.append(Formula(left, relation, right, texts))
            continue
        lefts, rights = _summands(syntax.source, left), _summands(syntax.source, right)
        n_terms += len(lefts) * len(rights)
        if n_terms > MAX_TERMS:
            raise syntax.source.error(
                relation, f"takes the model past {MAX_TERMS:,} terms, which is the limit."
            )
        syntax.sections[-1].terms += _terms(syntax, lefts, relation.text, rights)
    if needs_terms:
        _check_sections(syntax)
    return syntax


def _statements(source: Source) -> Iterator[list[Token]]:
    """Lines, joined where one ends in an operator or the next begins with one."""
    statement: list[Token] = []
    line: list[Token] = []
    related = line_related = False
    for token in source.tokens():
        if token.kind != "end":
            line.append(token)
            line_related |= token.kind == "operator" and token.text in RELATIONS
            continue
        if statement and line:
            left_open = statement[-1].kind == "operator" and statement[-1].text != ")"
            right_open = line[0].kind == "operator" and line[0].text != "("
            if (related and line_related) or not (left_open or right_open) or _is_heading(line):
                yield statement
                statement, related = [], False
        statement += line
        related, line, line_related = related or line_related, [], False
        if statement and (token.text != "\n" and token.text != "\r"):
            yield statement
            statement, related = [], False


def _is_heading(tokens: list[Token]) -> bool:
    named = (
        len(tokens) > 1
        and tokens[1].text == ":"
        and tokens[0].text.lower() in ("group", "level", "block", "class")
    )
    return named and not any(token.kind == "operator" and token.text in RELATIONS for token in tokens)


def _open_section(syntax: Syntax, tokens: list[Token]) -> None:
    kind, source, last = tokens[0].text.lower(), syntax.source, syntax.sections[-1]
    if kind not in ("group", "level"):
        raise source.error(tokens[0], f"opens a {quoted(kind + ':')} block, which is not supported.")
    if len(tokens) < 3:
        raise source.error(tokens[1], f"needs the name or number of the {kind}.")
    end = tokens[-1].start + len(tokens[-1].text)
    label = Token("name", re.sub(r"""^["']|["']$""", "", source.text[tokens[2].start : end]), tokens[2].start)
    if last.terms and getattr(last, kind) is None:
        raise source.error(tokens[0], f"opens the first {kind} after terms that belong to none.")
    if last.terms or getattr(last, kind) is not None:
        syntax.sections.append(Section(group=last.group))
    setattr(syntax.sections[-1], kind, label)


def _check_sections(syntax: Syntax) -> None:
    for section in syntax.sections:
        if heading := None if section.terms else section.level or section.group:
            raise syntax.source.error(heading, "opens a block with nothing in it.")
        if not section.terms:
            raise ModelError("the model has no terms. Write one such as 'f =~ x1 + x2 + x3' or 'y ~ x'.")


def _summands(source: Source, node: Node) -> list[Node]:
    """The terms of a side. A minus belongs to the number after it, as in ``x1 - 1*x2``."""
    if node.kind != "sum":
        return [node]
    summands = list(node.operands)
    for position, operator in enumerate(node.operators, 1):
        if operator.text == "-":
            term = summands[position]
            if term.kind != "product" or term.operands[0].kind != "number":
                raise source.error(
                    operator, "subtracts a term. Join terms with '+'.", "To fix a path at -1, write + -1*x."
                )
            summands[position] = term._replace(
                operands=(Node("negate", operator, term.operands[:1]), *term.operands[1:])
            )
    return summands


def _terms(syntax: Syntax, lefts: list[Node], op: str, rights: list[Node]) -> Iterator[Term]:
    source = syntax.source
    targets = []
    for node in rights:
        modifiers = read_modifiers(source, node) if node.kind == "product" else []
        if any(modifier.kind == "efa" for modifier in modifiers):
            raise source.error(
                node.token, "has efa() on the right side. It goes before a factor, left of '=~'."
            )
        node = node.operands[-1] if node.kind == "product" else node
        if node.kind != "number":
            targets.append((op, _name(syntax, node), modifiers, node.token))
        elif op == "~" and float(node.token.text) == 1:
            targets.append(("~1", "", modifiers, node.token))
        elif op in ("~", "=~") and float(node.token.text) == 0 and not modifiers:
            targets.append(
                ("~1" if op == "~" else op, "", [Modifier("plain", [0.0], node.token)], node.token)
            )
        else:
            advice = f"To fix an intercept, write {node.token.text}*1." if op == "~" else ""
            raise source.error(node.token, "has a number where it needs a variable.", advice)
    for left in lefts:
        block = read_modifiers(source, left) if left.kind == "product" else []
        if block and (op != "=~" or [(one.kind, len(one.values)) for one in block] != [("efa", 1)]):
            raise source.error(
                left.token,
                "has a modifier on the left side, where only variables can stand.",
                'The exception is an exploratory block: efa("a")*f1 + efa("a")*f2 =~ x1 + x2 + ...',
            )
        left = left.operands[-1] if block else left
        lhs = _name(syntax, left)
        for kind, rhs, modifiers, token in targets:
            if lhs == rhs and kind in ("~", "=~", "<~"):
                raise source.error(token, f"has a path from {quoted(lhs)} to itself.")
            # A factor without indicators, `f =~ 0`, is listed as loading 0 on itself.
            yield Term(
                lhs, kind, lhs if kind == "=~" and not rhs else rhs, block + modifiers, left.token, token
            )


def _name(syntax: Syntax, node: Node) -> str:
    if node.is_name:
        return node.token.text
    if node.kind == "interaction" and all(operand.is_name for operand in node.operands):
        factors = [operand.token for operand in node.operands]
        name = ":".join(factor.text for factor in factors)
        syntax.products.setdefault(name, factors)
        return name
    advice = "Compute transformed variables in the data first." if node.kind in ("call", "power") else ""
    raise syntax.source.error(node.token, f"has {quoted(node.token.text)} where it needs a variable.", advice)
