"""The part that each variable plays in a block, which decides its automatic parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from latentia.syntax.statements import Term


@dataclass
class Roles:
    """Each list is in order of first appearance, as lavaan has it."""

    #: Indicators, other outcomes, covariates, then the rest.
    observed: list[str]
    latent: list[str]
    #: Observed variables that only predict. Giving one a variance, covariance or mean ends that.
    covariates: list[str]
    #: Latent variables that nothing points to.
    exogenous: list[str]
    #: Outcomes of regressions that are neither predictors nor indicators: latent ones first.
    final: list[str]
    #: The last of the observed variables: they covary freely with all others (Graham, 2003).
    auxiliary: list[str]
    #: The indicators of each composite.
    composites: dict[str, list[str]] = field(default_factory=dict)

    @property
    def variables(self) -> list[str]:
        """In the order of the core's matrices."""
        return self.observed + self.latent

    @property
    def outcomes(self) -> list[str]:
        """The observed variables that are not covariates."""
        covariates = set(self.covariates)
        return [name for name in self.observed if name not in covariates]


def roles_of(terms: list[Term], auxiliary: Sequence[str] = ()) -> Roles:
    def names(side: int, *ops: str) -> dict[str, None]:
        return dict.fromkeys([term.rhs if side else term.lhs for term in terms if term.op in ops])

    latent, outcomes, predictors = names(0, "=~", "<~"), names(0, "~"), names(1, "~")
    indicators = dict.fromkeys([term.rhs for term in terms if term.op == "=~" and term.rhs != term.lhs])
    spoken_of = names(0, "~~") | names(1, "~~") | names(0, "~1", "|", "~*~")
    dependent = indicators | outcomes
    final = [name for name in outcomes if name not in predictors and name not in indicators]
    composites: dict[str, list[str]] = {}
    for lhs, rhs in dict.fromkeys((term.lhs, term.rhs) for term in terms if term.op == "<~"):
        composites.setdefault(lhs, []).append(rhs)
    return Roles(
        composites=composites,
        observed=[
            name
            for name in indicators | names(1, "<~") | dependent | predictors | spoken_of
            if name not in latent
        ]
        + [*auxiliary],
        auxiliary=[*auxiliary],
        latent=list(latent),
        covariates=[
            name
            for name in predictors
            if name not in dependent and name not in latent and name not in spoken_of
        ],
        exogenous=[name for name in latent if name not in dependent],
        final=[name for name in latent if name in final] + [name for name in final if name not in latent],
    )
