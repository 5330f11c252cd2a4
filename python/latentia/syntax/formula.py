"""R formulas, with their right-hand sides expanded into terms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from latentia.errors import ModelError, quoted
from latentia.syntax.expression import Node, Parser
from latentia.syntax.functions import CODINGS, SUPPORTED, FormulaParser, coding, label
from latentia.syntax.tokens import Source, Token

MAX_TERMS = 500
#: Those of offsets and of one long interaction count too.
MAX_VARIABLES = 1000

#: The positions of its variables, ascending. The intercept has none.
Term = tuple[int, ...]


class Variable(NamedTuple):
    """A column or a function of columns."""

    label: str
    node: Node
    source: Source
    #: The number of columns of ``poly()``, ``ns()`` or ``scale()``, and whether they are plain powers.
    degree: int = 0
    raw: bool = False
    #: The one of `CODINGS` that was applied to `node`, if any.
    function: str = ""
    #: Of ``relevel()``: a level, or its position from 1.
    reference: str | int | None = None
    #: Of ``ns()``, if they were given.
    knots: tuple[float, ...] = ()
    boundary: tuple[float, ...] = ()

    @property
    def is_factor(self) -> bool:
        """Whether it is categorical whatever its column holds."""
        return self.function in ("factor", "as.factor", "relevel")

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
    #: Its bars, whose variables are not among `variables`.
    random: list["RandomTerm"] = field(default_factory=list)

    def columns(self) -> list[Token]:
        """Every mention of a column. As in R, a term that is removed again still counts."""
        return [token for variable in self.variables for token in variable.columns()]


@dataclass
class RandomTerm:
    """``(effects | group)``. Nested groups, ``a/b``, give one for ``a`` and one for ``a:b``."""

    effects: Formula
    #: The columns whose combinations are the groups.
    group: list[Variable]
    #: False for ``||``.
    correlated: bool = True
    #: The ``p`` of ``(1 | p | id)``, which ties it to the terms with the same tag in other parts.
    tag: str = ""

    @property
    def label(self) -> str:
        return ":".join(variable.label for variable in self.group)


def parse_formula(text: object, what: str, *, random: bool = False, offsets: bool = False) -> Formula:
    """A right-hand side. `what` names the argument that held `text`, which may begin with ``~``.

    Bars are refused unless `random`, and ``offset()`` unless `offsets`.
    """
    parser, expander = _parser(text, what, random), _Expander()
    parser.accept("~")
    terms = expander.right_side(parser)
    for offset in [] if offsets else expander.offsets:
        raise parser.source.error(expander.variables[offset].node.token, "cannot have an offset().")
    return expander.formula(terms)


def parse_regression(
    text: object,
    common: object = None,
    what: str = "formula",
    *,
    random: bool = False,
    columns: Sequence[str] = (),
) -> tuple[Response, Formula]:
    """``y ~ terms``, with the further terms of the right-hand side `common`.

    The intercept is the formula's. It is common only if the formula has none and `common` has a 1.
    A dot stands for those of `columns` that are neither the outcome, an offset nor a group.
    """
    parser, expander = _parser(text, what, random), _Expander()
    response = _response(parser, expander)
    expander.others = _unused(columns, response)
    terms = expander.right_side(parser)
    if common is None:
        return response, expander.formula(terms)
    intercept, expander.intercept = expander.intercept is not False, None
    others = _parser(common, "common")
    others.accept("~")
    shared = expander.right_side(others)
    for term in (term for term in shared if term in terms):
        name = ":".join(expander.variables[position].label for position in term)
        raise ModelError(
            f"{quoted(name)} is in both the formula, whose terms vary by class, and common. Keep one."
        )
    ordered = sorted(terms + shared, key=len)
    if expander.intercept and not intercept:
        intercept, shared = True, [(), *shared]
    return response, Formula(
        parser.source, expander.variables, ordered, intercept, expander.offsets, shared, expander.random
    )


def parse_instruments(text: object) -> tuple[Response, Formula, Formula]:
    """``y ~ regressors | instruments``. After the bar, a dot stands for the regressors."""
    parser, first, second = _parser(text, "formula", True), _Expander(), _Expander()
    response, tree = _response(parser, first), parser.expression()
    if not parser.accept("|"):
        advice = "Write 'y ~ x + w | z + w': the regressors, a bar, and all exogenous variables."
        raise parser.source.error(parser.tokens[parser.position - 1], "has no instruments.", advice)
    regressors, second.dot = first.formula(first.expand(tree, 1)), tree
    instruments = second.formula(second.right_side(parser))
    for term in regressors.random + instruments.random:
        raise parser.source.error(term.group[0].node.token, "cannot have a random effect.", "Use cluster.")
    return response, regressors, instruments


def _parser(text: object, what: str, has_bars: bool = False) -> Parser:
    source = Source(text, what)
    tokens = source.tokens()
    for bar in (token for token in tokens if (token.kind, token.text) == ("operator", "|") and not has_bars):
        raise source.error(bar, "has '|' for a random effect, which is not supported there.")
    kept = [token for token in tokens[:-1] if token.text not in ("\n", "\r")]
    return FormulaParser(source, kept + tokens[-1:])


def _unused(columns: Sequence[str], response: Response) -> list[str]:
    used = {token.text for part in response.parts for token in part.columns()}
    return [name for name in columns if name not in used]


def _response(parser: Parser, expander: "_Expander") -> Response:
    source, first, level = parser.source, parser.tokens[0], None
    if first.text == "~" or not any(token.text == "~" for token in parser.tokens):
        raise source.error(first, "has no outcome.", "Write it as 'y ~ x'.")
    expander.source, node = source, parser.expression()
    is_pair = node.kind == "call" and first.text == "cbind"
    if is_pair and len(node.operands) != 2:
        raise source.error(first, "needs two columns in cbind(): the successes and the failures.")
    parts = [Variable(label(part, source), part, source) for part in (node.operands if is_pair else [node])]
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
        self.random: list[RandomTerm] = []
        #: What a dot stands for: these terms, or else these columns.
        self.dot: Node | None = None
        self.others: list[str] = []
        self._has_dot = False
        self._positions: dict[tuple[str, bool], int] = {}

    def right_side(self, parser: Parser) -> list[Term]:
        self.source, tree = parser.source, parser.expression()
        if (token := parser.tokens[parser.position]).text == "~":
            raise self.source.error(token, "has a left-hand side.", "Give only what follows the '~'.")
        if token.text == "|":
            advice = "Put a random effect in parentheses, as in (1 | id). Instruments belong to iv()."
            raise self.source.error(token, "has a '|' too many.", advice)
        if parser.position < len(parser.tokens) - 1:
            raise parser.unexpected("'+'")
        taken = set(_other_roles(tree))
        self.others = [name for name in self.others if name not in taken]
        return self.expand(tree, 1)

    def formula(self, terms: list[Term]) -> Formula:
        """What a dot brought in and was then removed is not read at all."""
        used = {position for term in [*terms, self.offsets] for position in term}
        kept = [j for j in range(len(self.variables)) if j in used or not self._has_dot]
        places = {old: new for new, old in enumerate(kept)}
        return Formula(
            self.source,
            [self.variables[j] for j in kept],
            sorted((tuple(places[j] for j in term) for term in terms), key=len),
            self.intercept is not False,
            [places[j] for j in self.offsets],
            random=self.random,
        )

    def expand(self, node: Node, sign: int) -> list[Term]:
        """`sign` is 1 for terms that are added, -1 for those removed, and 0 inside a product."""
        if node.kind == "number" and sign and float(node.token.text) in (0, 1):
            self.intercept = (float(node.token.text) == 1) == (sign > 0)
            return []
        if node.kind == "negate" and node.operands[0].kind == "number":
            return self.expand(node.operands[0], -sign)
        if node.kind == "group":
            return self.expand(node.operands[0], sign)
        if node.kind == "bar" or (node.kind == "call" and node.token.text == "offset"):
            (self._add_random if node.kind == "bar" else self._add_offset)(node, sign)
            return []
        if node.kind == "power":
            return self._power(node)
        if node.kind == "name" and node.token.text == ".":
            return self._dot(node.token, sign)
        if node.kind not in ("sum", "product", "interaction"):
            return [(self._variable(node),)]
        sign = sign if node.kind == "sum" else 0
        terms = self.expand(node.operands[0], sign)
        for operator, operand in zip(node.operators, node.operands[1:], strict=True):
            terms = self._joined(
                terms, operator, self.expand(operand, -sign if operator.text == "-" else sign)
            )
        return terms

    def _joined(self, terms: list[Term], operator: Token, others: list[Term], text: str = "") -> list[Term]:
        text = text or operator.text
        if text == "?":
            raise self.source.error(operator, "uses '?'.", SUPPORTED)
        if text == "-":
            return [term for term in terms if term not in others]
        lefts = [sum(terms, ())] if text == "/" else terms
        rights = [] if text == "+" else [sum(others, ())] if text == "%in%" else others
        crossed = [tuple(sorted({*left, *right})) for left in lefts for right in rights]
        terms = list(dict.fromkeys(terms * (text in "+*/") + others * (text in "+*") + crossed))
        if len(terms) > MAX_TERMS:
            raise self.source.error(operator, f"has more than {MAX_TERMS} terms, which is the limit.")
        return terms

    def _power(self, node: Node) -> list[Term]:
        """``(a + b + c)^2``. R reads ``x^2`` as ``x``, which nobody means."""
        terms, power = self.expand(node.operands[0], 0), node.operands[1]
        if len(terms) < 2 or power.kind != "number" or not power.token.text.lstrip("0").isdecimal():
            advice = "Write I(x^2) for a square, or (a + b + c)^2 for all interactions of two."
            raise self.source.error(node.token, "uses '^' outside I().", advice)
        crossed = terms
        for _ in range(1, int(min(float(power.token.text), len(terms)))):
            crossed = self._joined(terms, power.token, crossed, ":")
        return crossed

    def _dot(self, token: Token, sign: int) -> list[Term]:
        self._has_dot = True
        if self.dot is not None:
            tree, self.dot = self.dot, None
            return self.expand(tree, sign)
        if not 0 < len(self.others) <= MAX_TERMS:
            count = f"more than {MAX_TERMS} columns" if self.others else "no columns here"
            raise self.source.error(token, f"has a dot, which stands for {count}.", "Name the terms.")
        names = (Token("backticked", name, token.start) for name in self.others)
        return [(self._variable(Node(name.kind, name)),) for name in names]

    def _add_offset(self, node: Node, sign: int) -> None:
        if sign != 1 or len(node.operands) > 1:
            raise self.source.error(
                node.token, "can only add offset(), with one argument, as a term of its own."
            )
        inner = node.operands[0]
        position = self._place(Variable(f"offset({label(inner, self.source)})", inner, self.source), False)
        self.offsets += [] if position in self.offsets else [position]

    def _add_random(self, node: Node, sign: int) -> None:
        left, right = _Expander(), _Expander()
        left.source = right.source = self.source
        effects = left.formula(left.expand(node.operands[0], 1))
        groups, bar = right.expand(node.operands[-1], 0), node.operators[0]
        if sign != 1 or left.random or left.offsets:
            raise self.source.error(bar, "can only add a random effect as a term of its own.")
        if not (effects.intercept or effects.terms):
            raise self.source.error(bar, "has no effect before the bar.", "Write (1 | id).")
        for variable in right.variables:
            if not variable.node.is_name or variable.degree:
                raise self.source.error(variable.node.token, "needs the names of columns after the bar.")
        tag = node.operands[1].token.text if len(node.operands) > 2 else ""
        for group in groups:
            columns = [right.variables[j].node for j in group]
            named = [Variable(column.token.text, column, self.source) for column in columns]
            self.random.append(RandomTerm(effects, named, len(node.operators) < len(node.operands), tag))

    def _variable(self, node: Node) -> int:
        if not node.is_name and node.kind != "call":
            shown = node.operators[0] if node.operators else node.token
            if node.kind == "number" or (node.kind == "negate" and not list(_names(node))):
                advice = "Only + 1, + 0 and - 1 can stand there, as terms of their own."
                raise self.source.error(shown, "has a number outside I().", advice)
            raise self.source.error(shown, f"has {quoted(shown.text)} outside I().", SUPPORTED)
        if node.kind == "call" and node.token.text in CODINGS:
            return self._place(Variable(source=self.source, **coding(node, self.source)), False)
        return self._place(Variable(label(node, self.source), node, self.source), node.is_name)

    def _place(self, variable: Variable, is_name: bool) -> int:
        position = self._positions.setdefault((variable.label, is_name), len(self.variables))
        if position == MAX_VARIABLES:
            raise self.source.error(
                variable.node.token, f"has more than {MAX_VARIABLES:,} variables, which is the limit."
            )
        if position == len(self.variables):
            self.variables.append(variable)
        return position


def _other_roles(node: Node) -> Iterator[str]:
    """The columns that are groups or offsets."""
    if node.kind == "bar" or (node.kind == "call" and node.token.text == "offset"):
        yield from (token.text for token in _names(node.operands[-1]))
    for operand in node.operands:
        yield from _other_roles(operand)


def _names(node: Node) -> Iterator[Token]:
    if node.is_name:
        yield node.token
    for operand in node.operands:
        yield from _names(operand)
