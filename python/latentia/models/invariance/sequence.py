"""The configural, metric, scalar and strict models, each tested against the one before."""

from dataclasses import dataclass, field
from typing import Any

from latentia import options
from latentia.errors import ModelError
from latentia.models.invariance.fitter import Fitter
from latentia.models.invariance.scale import Scale
from latentia.models.invariance.steps import STEPS, Steps
from latentia.options import Names
from latentia.results.fit import announce
from latentia.results.invariance.differences import Repeated, differences_in
from latentia.results.invariance.sequence import Invariance, Rule, Step, present
from latentia.syntax.statements import parse


def invariance(
    model: str,
    data: Any = None,
    *,
    group: str | None = None,
    waves: Any = None,
    ordered: bool | Names | None = None,
    steps: Names | None = None,
    partial: Names | None = None,
    search: bool = False,
    criterion: str = "chisq",
    alpha: float = 0.05,
    **cfa_options: Any,
) -> Invariance:
    """Test whether a scale measures alike across groups, over time, or both.

    Parameters
    ----------
    model : str
        Loadings and covariances in lavaan syntax. With `waves`, for all waves or for the first alone.
    data : DataFrame
        One row per person.
    group : str, optional
        The column that holds the groups. The first group is the reference.
    waves : list of lists, or dict of lists, optional
        Each wave's items in the same order, or its factors. An item's residuals covary over time.
    ordered : bool or list of str, optional
        The ordinal items. By default, the ordered categoricals.
    steps : list of {"configural", "thresholds", "metric", "scalar", "strict"}, optional
        By default, all that can be tested.
    partial : list of str, optional
        Parameters that are never held equal, such as ``"f =~ x2"``, ``"x3 ~ 1"`` or ``"x4 | t1"``.
    search : bool, default False
        When a step fails, free the parameter with the largest score test, until the step holds
        or no test is significant after Holm's adjustment.
    criterion : {"chisq", "cfi"}, default "chisq"
        A step fails if its difference test has a p-value below `alpha`, or if CFI falls by more than 0.01.
    alpha : float, default 0.05
    **cfa_options
        Those of `cfa`, such as `estimator`, `missing`, `sampling_weights` and `cluster`, for every step.

    Returns
    -------
    Invariance
        A table whose rows are fits: ``result["scalar"]``.
    """
    rule = Rule(options.choice("criterion", criterion, ["chisq", "cfi"]), options.proportion("alpha", alpha))
    search = options.flag("search", search)
    aliases = {"weak": "metric", "strong": "scalar"}
    asked = [options.choice("steps", step, list(STEPS), aliases) for step in options.several(steps)]
    fitter = Fitter.of("invariance", data, cfa_options | {"group": group, "ordered": ordered})
    syntax = parse(model)
    scale = Scale.of(syntax, "invariance")
    if waves is not None:
        if fitter.request.orthogonal:
            raise ModelError(
                "orthogonal=True would make a factor unrelated to itself over time. Write f ~~ 0*g."
            )
        scale.repeat(waves)
    labels = fitter.settle(syntax)
    if len(labels) < 2 and waves is None:
        raise ModelError(
            "invariance() needs two or more groups in group=, or the items of each wave in waves=."
        )
    if fitter.request.meanstructure is None and (data is not None or fitter.request.sample_mean is not None):
        fitter.request.meanstructure = True
    first = fitter.fit(Steps(scale, 1, {}).syntax([]))
    conventions = first.recipe.conventions
    unit = "~*~" if conventions.categories and conventions.parameterization == "delta" else "~~"
    plan = Steps(scale, max(1, len(labels)), conventions.categories, unit)
    ladder = _Ladder(fitter, plan, rule, plan.named(partial), [Step("configural", first, [])])
    for step in list(STEPS)[1:]:
        if obstacle := _obstacle(step, plan, conventions.meanstructure):
            if step in asked:
                raise ModelError(f"there is no {step} step: {obstacle}.")
            ladder.notes += [f"There is no {step} step: {obstacle}."] * (step != "thresholds" and not asked)
        elif step in asked or not asked:
            ladder.climb(step, search)
    return announce(present(ladder.rows, rule, ladder.freed, scale.waves, ladder.notes))


def _obstacle(step: str, plan: Steps, has_means: bool) -> str:
    if step == "thresholds" and not plan.categories:
        return "no item is ordinal"
    if step in ("scalar", "strict") and not has_means:
        return "it needs the items' means"
    return "it needs parameterization='theta'" if step == "strict" and plan.unit != "~~" else ""


@dataclass
class _Ladder:
    fitter: Fitter
    plan: Steps
    rule: Rule
    freed: list[Repeated]
    rows: list[Step]
    notes: list[str] = field(default_factory=list)

    def climb(self, step: str, search: bool) -> None:
        before = self.rows[-1]
        row = self._attempt(step, step, before)
        if row is None:
            self.notes.append(f"The {step} step is left out: with these items it restricts nothing.")
            return
        self.rows.append(row)
        # Above a step that could not be tested, a search would blame the wrong parameters.
        is_grounded = all(self.rule.holds(earlier) is not None for earlier in self.rows[1:])
        if search and is_grounded and self.rule.holds(row) is False:
            self._search(step, row, before)

    def _attempt(self, step: str, name: str, before: Step) -> Step | None:
        """None if the step is equivalent to the one before."""
        tied = self.plan.tied(step, self.freed)
        if not (testable := self.plan.testable(tied, before.tied)):
            return None
        fit = self.fitter.fit(self.plan.syntax(tied))
        if fit.identified and fit.n_params == before.fit.n_params:
            return None
        return Step(name, fit, tied, before, differences_in(fit, testable, self.plan.scale.waves))

    def _search(self, step: str, failed: Step, before: Step) -> None:
        row, reason = failed, ""
        while self.rule.holds(row) is False and not reason:
            if not (row.differences and row.ranked[0][1] < self.rule.alpha):
                reason = "no single parameter stands out"
                continue
            # If the worst parameter has to stay, freeing the next would blame an innocent one.
            worst, kept = row.differences[0].parameter, self.freed
            self.freed = list(dict.fromkeys(kept + self.plan.with_dependents(worst)))
            if self.plan.can_spare(worst, row.tied) and (
                attempt := self._attempt(step, f"partial {step}", before)
            ):
                row = attempt
            else:
                self.freed, reason = kept, "too few items would stay equal"
        self.rows += [row] * (row is not failed)
        self.notes += [f"The search gave up on the {step} step: {reason}."] * bool(reason)
