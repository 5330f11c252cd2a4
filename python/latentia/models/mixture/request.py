"""What a call of `mixture` asks for, checked before any row is read."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from latentia import options
from latentia.data.frame import Frame
from latentia.errors import ModelError, listing
from latentia.families import DISPERSED, LINKS
from latentia.specs.regression.checks import check_terms
from latentia.specs.regression.request import Request
from latentia.syntax.formula import Formula, parse_formula, parse_regression

PARTS = ["intercepts", "regressions", "residuals", "random", "zeros", "thresholds"]
MAX_NODES = 100


@dataclass
class Plan:
    #: The model of one class, apart from its random effects.
    request: Request
    random: Formula | None
    subject: str | None
    n_quad: int | None
    #: Those of `PARTS` that the model has and that differ between the classes.
    varying: list[str]

    @classmethod
    def of(
        cls,
        formula: str,
        distribution: dict[str, Any],
        *,
        common: str | None,
        subject: object,
        random: object,
        n_quad: object,
        class_varying: object,
        class_equal: object,
    ) -> "Plan":
        """`distribution` has the options that `regression` has too."""
        if subject is not None and not isinstance(subject, str):
            raise ModelError("subject must be the name of one column.")
        request = _request(formula, common, distribution)
        effects = None if random is None else parse_formula("1" if random == 1 else random, "random")
        if effects is not None and subject is None:
            raise ModelError("random needs subject, the column that says whose effects they are.")
        if effects is not None and request.family == "nominal":
            raise ModelError("a nominal outcome has a predictor for each level, so it cannot have random.")
        nodes = None if n_quad is None else options.whole("n_quad", n_quad, 1, MAX_NODES)
        plan = cls(request, effects, subject, nodes, [])
        if nodes is not None and not plan.is_integrated:
            raise ModelError("n_quad is for random effects on an outcome that is not plainly Gaussian.")
        plan.varying = plan._varying(class_varying, class_equal)
        return plan

    @property
    def is_plain(self) -> bool:
        """Whether the outcome has neither censoring nor a part for its zeros."""
        return self.request.zeros == "plain" and not self.request.is_censored

    @property
    def is_integrated(self) -> bool:
        """Whether the random effects need quadrature."""
        return self.random is not None and not (self.request.family == "gaussian" and self.is_plain)

    def _varying(self, class_varying: object, class_equal: object) -> list[str]:
        varying = [options.choice("class_varying", part, PARTS) for part in options.several(class_varying)]
        equal = [options.choice("class_equal", part, PARTS) for part in options.several(class_equal)]
        if both := [part for part in varying if part in equal]:
            raise ModelError(f"{listing(both)} cannot be in both class_varying and class_equal.")
        family, formula = self.request.family, self.request.formulas["mean"]
        present = {
            "intercepts": formula.intercept and () not in formula.common,
            "regressions": any(term not in formula.common for term in formula.terms),
            "residuals": family in DISPERSED,
            "random": self.random is not None,
            "zeros": "zero" in self.request.formulas,
            "thresholds": family == "ordinal",
        }
        if absent := [part for part in varying + equal if not present[part]]:
            raise ModelError(f"this {family} formula has no {listing(absent)} to vary or to hold equal.")
        usual = ["intercepts", "regressions", "zeros"] + ["residuals"] * (self.random is None)
        chosen = [part for part in PARTS if present[part] and part in usual + varying and part not in equal]
        if "thresholds" in chosen and "intercepts" not in chosen:
            raise ModelError("thresholds that vary by class include the intercept, so it cannot be equal.")
        return chosen


def _request(formula: str, common: str | None, distribution: dict[str, Any]) -> Request:
    request = Request.of(formula, Frame(pd.DataFrame({"": [0]})), [], **distribution)
    if request.has_bars:
        raise ModelError(
            "mixture() takes random effects as random='1 + time' with subject='id', not as bars."
        )
    if "zero" in request.formulas and request.formulas["zero"].offsets:
        raise ModelError("in mixture(), the part for the zeros cannot have an offset().")
    if request.link not in (links := [LINKS[request.family][0], "probit", "cloglog"]):
        known = [link for link in links if link in LINKS[request.family]]
        raise ModelError(f"in mixture(), the link of family={request.family!r} can only be {listing(known)}.")
    request.formulas["mean"] = parse_regression(formula, common)[1]
    check_terms(request)
    return request
