"""The analysis that a population's syntax stands for: the same model, with its values set free."""

from collections import Counter

from latentia.studies.simulate import Population
from latentia.syntax.statements import Section, Term
from latentia.syntax.tokens import written


def freed(population: Population, is_growth: bool, has_markers: bool) -> str:
    """A first loading keeps its value, and so every factor its scale. In a growth model all loadings do."""
    syntax, lines = population.syntax, []
    for section in syntax.sections:
        lines += [f"group: {written(section.group.text)}"] if section.group else []
        automatic, factors = _automatic(section), set()
        for term in section.terms:
            is_first = term.op == "=~" and term.lhs not in factors
            factors |= {term.lhs} if term.op == "=~" else set()
            modifiers = _modifiers(term, str)
            if (term.op == "=~" and (is_growth or (is_first and has_markers))) or _is_lone(term, section):
                modifiers += _modifiers(term, float)[:1]
            if modifiers or not (
                term.op in ("~1", "|")
                or (term.op == "~~" and term.lhs == term.rhs)
                or {term.lhs, term.rhs} <= automatic
            ):
                right = term.rhs if term.rhs in syntax.products else written(term.rhs) if term.rhs else "1"
                lines.append(f"{written(term.lhs)} {term.op.rstrip('1')} {''.join(modifiers)}{right}")
    lines += [f"{formula.texts[0]} {formula.relation.text} {formula.texts[1]}" for formula in syntax.formulas]
    return "\n".join(lines)


def _modifiers(term: Term, kind: type) -> list[str]:
    """Its labels or its values, as written before a term."""
    texts = []
    for modifier in term.modifiers:
        if modifier.kind in ("plain", "start") and any(isinstance(value, kind) for value in modifier.values):
            values = [repr(value) if isinstance(value, kind) else "NA" for value in modifier.values]
            texts.append(
                f"c({', '.join(values)})*"
                if len(values) > 1
                else f"({values[0]})*"
                if kind is float
                else f"{values[0]}*"
            )
    return texts


def _automatic(section: Section) -> set[str]:
    """The covariates, whose covariances an analysis has without asking."""
    paths = [term for term in section.terms if term.op in ("~", "=~")]
    others = {term.lhs for term in paths} | {term.rhs for term in paths if term.op == "=~"}
    return {term.rhs for term in paths} - others


def _is_lone(term: Term, section: Section) -> bool:
    """Whether it is the residual variance of a factor's only indicator, which data cannot determine."""
    if term.op != "~~" or term.lhs != term.rhs:
        return False
    loadings = [own for own in section.terms if own.op == "=~"]
    counts = Counter(own.lhs for own in loadings)
    return any(own.rhs == term.lhs and counts[own.lhs] == 1 for own in loadings)
