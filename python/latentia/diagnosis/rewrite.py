"""Corrections to a model's text that leave the rest as the user wrote it."""

import re

from latentia.parameters import Parameter
from latentia.syntax.statements import Section, Term, parse
from latentia.syntax.tokens import Token, written


class Rewriter:
    """Each method gives the whole corrected text, or None if the text does not allow a simple edit."""

    def __init__(self, text: str) -> None:
        self.text, self.syntax = text, parse(text)

    def modified(self, row: Parameter, modifier: str) -> str | None:
        """With `modifier` on the row's term, which is added if it was automatic."""
        if (section := self._section(row)) is None:
            return None
        terms = [term for term in section.terms if term[:3] == (row.lhs, row.op, row.rhs)]
        if terms:
            start = _span(terms[0].right)[0]
            return self._edited([(start, start, f"{modifier}*")]) if self._is_alone(terms[0]) else None
        last = max(_span(term.right)[1] for term in section.terms)
        rest = re.match(r"[ \t]*(?:[#!][^\r\n]*|(?=[\r\n;]|\Z))", self.text[last:])
        if rest is None:
            return None
        indent = re.match(r"[ \t]*", self.text[self.text.rfind("\n", 0, section.terms[-1].left.start) + 1 :])
        line = f"\n{indent[0] if indent else ''}{written(row.lhs)} {row.op} {modifier}*{written(row.rhs)}"
        return self._edited([(last + rest.end(), last + rest.end(), line)])

    def with_marker(self, row: Parameter, marker: str) -> str | None:
        """With the indicator `marker` in the place of the row's, which comes first."""
        terms = self._loadings(row)
        pair = [term for term in terms if term.rhs in (row.rhs, marker)]
        if (
            len(pair) != 2
            or terms[0].rhs != row.rhs
            or any(term.modifiers or not self._is_alone(term) for term in pair)
        ):
            return None
        spans = [_span(term.right) for term in pair]
        return self._edited([(*own, self.text[slice(*other)]) for own, other in (spans, spans[::-1])])

    def with_equal_loadings(self, row: Parameter, modifiers: list[str]) -> str | None:
        """With one of `modifiers` on each loading of the row's factor."""
        terms = self._loadings(row)
        if len(terms) != len(modifiers) or any(term.modifiers or not self._is_alone(term) for term in terms):
            return None
        starts = [_span(term.right)[0] for term in terms]
        return self._edited(
            [(start, start, modifier) for start, modifier in zip(starts, modifiers, strict=True)]
        )

    def merged(self, kept: str, lost: str) -> str | None:
        """With the indicators of the factor `lost` given to `kept`, if `lost` has no other part."""
        terms = [term for section in self.syntax.sections for term in section.terms]
        own = [term for term in terms if lost in (term.lhs, term.rhs)]
        shared = {term.rhs for term in own} & {term.rhs for term in terms if term[:2] == (kept, "=~")}
        if shared or any(term.op != "=~" or term.lhs != lost or term.modifiers for term in own):
            return None
        return self._edited([(*span, written(kept)) for span in {_span(term.left) for term in own}])

    def _section(self, row: Parameter) -> Section | None:
        sections = self.syntax.sections
        if any(section.group for section in sections):
            return None
        if not row.level:
            return sections[0]
        names = [str(row.level), ["within", "between"][row.level - 1]]
        return next((part for part in sections if part.level and part.level.text.lower() in names), None)

    def _loadings(self, row: Parameter) -> list[Term]:
        section = self._section(row)
        return [term for term in section.terms if term[:2] == (row.lhs, "=~")] if section else []

    def _is_alone(self, term: Term) -> bool:
        """Whether its right side serves no other left side, as it does in ``a + b =~ x``."""
        terms = (other for section in self.syntax.sections for other in section.terms)
        return sum(other.right == term.right for other in terms) == 1

    def _edited(self, edits: list[tuple[int, int, str]]) -> str:
        text = self.text
        for start, end, new in sorted(edits, reverse=True):
            text = text[:start] + new + text[end:]
        return text


def _span(token: Token) -> tuple[int, int]:
    ticks = token.kind == "backticked"
    return token.start - ticks, token.start + len(token.text) + ticks
