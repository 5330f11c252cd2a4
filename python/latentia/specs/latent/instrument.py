"""An item response model as the user described it, and its parameter table."""

from dataclasses import dataclass, field

from latentia.data.measures import Measures
from latentia.errors import ModelError, listing, quoted
from latentia.specs.latent.layout import Layout
from latentia.syntax.automatic import Conventions
from latentia.syntax.factors import factor_names
from latentia.syntax.modifiers import Modifier
from latentia.syntax.statements import Section, Syntax, Term, parse
from latentia.syntax.tokens import Source, Token

#: The family of each item type.
FAMILIES = {
    "Rasch": "adjacent",
    "1PL": "ordinal",
    "2PL": "ordinal",
    "3PL": "guessing",
    "graded": "ordinal",
    "pcm": "adjacent",
    "gpcm": "adjacent",
    "nominal": "nominal",
}
BINARY = ("1PL", "2PL", "3PL")
UNIT_SLOPE = ("Rasch", "pcm")

_TOKEN = Token("name", "", 0)


@dataclass
class Instrument:
    """It holds no rows."""

    #: The type of each item.
    itemtypes: dict[str, str]
    #: In lavaan syntax; without it, every item loads on every factor.
    model: str | None = None
    factors: list[str] = field(default_factory=lambda: factor_names(1))
    #: The items whose parameters are equal in all groups.
    anchors: list[str] = field(default_factory=list)
    #: Parameters of the anchors that differ all the same, such as "f1=~u3".
    partial: list[str] = field(default_factory=list)
    #: Fixed guessing parameters by item, and the shapes of a beta prior on the others.
    guessing: dict[str, float] = field(default_factory=dict)
    prior: tuple[float, float] | None = None
    #: Thresholds that were estimated beforehand. They are fixed, and set the origin of the factor.
    calibrated: dict[str, list[float]] = field(default_factory=dict)
    #: If the factors are exploratory: their rotation in words, and whether it is orthogonal.
    rotation: str = ""
    orthogonal: bool = False

    def layout(self, measures: Measures, is_ambiguous: bool = False) -> Layout:
        """`measures` must know the items' levels."""
        syntax = self.syntax()
        is_linked = bool(measures.group_labels and self.anchors)
        for section in syntax.sections:
            section.terms = self._completed(section.terms, 1 if is_linked else len(measures.group_labels))
        others = [
            measure
            for name, measure in measures.by_name.items()
            if is_linked and name in self.itemtypes and name not in self.anchors
        ]
        loadings = {
            (term.lhs, term.rhs) for section in syntax.sections for term in section.terms if term.op == "=~"
        }
        partial = [f"{measure.name}|{threshold}" for measure in others for threshold in measure.thresholds]
        for measure in others:
            own = [factor for factor, item in loadings if item in (measure.name, *measure.predictors)]
            partial += [f"{factor}=~{name}" for factor in own for name in measure.predictors]
            partial += [f"{name}~1" for name in measure.predictors if not measure.thresholds]
        conventions = Conventions(
            std_lv=True,
            orthogonal=self.orthogonal,
            meanstructure=True,
            group_equal=frozenset(["loadings", "thresholds", "intercepts"] * is_linked),
            group_partial=frozenset(name.replace(" ", "") for name in partial + self.partial),
        )
        if is_linked:
            self._check_anchors(loadings)
        return Layout.of(syntax, measures, conventions, is_ambiguous)

    def syntax(self) -> Syntax:
        if self.model is not None:
            return parse(self.model)
        terms = [_term(factor, "=~", item) for factor in self.factors for item in self.itemtypes]
        return Syntax(Source("the items"), [Section(terms=terms)])

    def _completed(self, terms: list[Term], n_scales: int) -> list[Term]:
        """What the item types say, wherever the user has said nothing. Unlinked groups are `n_scales`."""
        decided = {
            (term.lhs, term.op, term.rhs)
            for term in terms
            if any(modifier.kind in ("plain", "equal") for modifier in term.modifiers)
        }
        added = [_term(item, "|", "guess", value) for item, value in self.guessing.items()]
        for item, values in self.calibrated.items():
            added += [_term(item, "|", f"t{number}", value) for number, value in enumerate(values, 1)]
        added += [_term(factor, "~1", "", None) for factor in self.factors if self.calibrated]
        for term in terms:
            itemtype = self.itemtypes.get(term.rhs) if term.op == "=~" else None
            if itemtype in UNIT_SLOPE:
                added += [_term(term.lhs, "=~", term.rhs, 1.0), _term(term.lhs, "~~", term.lhs, None)]
            elif itemtype == "1PL":
                later = [f"{term.lhs}.slope.g{group}" for group in range(2, n_scales + 1)]
                added.append(_term(term.lhs, "=~", term.rhs, f"{term.lhs}.slope", *later))
        return terms + [term for term in added if (term.lhs, term.op, term.rhs) not in decided]

    def _check_anchors(self, loadings: set[tuple[str, str]]) -> None:
        measured = {factor for factor, item in loadings if item in self.itemtypes}
        if adrift := sorted(measured - {factor for factor, item in loadings if item in self.anchors}):
            raise ModelError(
                f"no anchor loads on {listing(adrift)}, so nothing links its scale across the groups. Add an "
                f"item of {quoted(adrift[0])} to anchors."
            )


def _term(lhs: str, op: str, rhs: str, *value: float | str | None) -> Term:
    """A value fixes it, a label ties it and None frees it."""
    return Term(lhs, op, rhs, [Modifier("plain", list(value), _TOKEN)] if value else [], _TOKEN, _TOKEN)
