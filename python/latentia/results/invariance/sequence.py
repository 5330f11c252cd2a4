"""The steps of an invariance analysis as one table."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from latentia import options
from latentia.errors import listing
from latentia.results.comparison import Candidate, Column, Comparison
from latentia.results.document import Summary, Table, number
from latentia.results.fit import flat_frame
from latentia.results.invariance.differences import Difference, Repeated
from latentia.results.invariance.multiplicity import adjusted
from latentia.results.prose.methods import shared_sentences
from latentia.results.sem.fit import SemFit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: Cheung and Rensvold (2002).
CFI_LOSS = 0.01
_MOST_SHOWN = 5


@dataclass
class Step:
    name: str
    fit: SemFit
    tied: list[Repeated]
    #: The step that it is tested against.
    before: "Step | None" = None
    differences: list[Difference] = field(default_factory=list)

    @property
    def problem(self) -> str:
        return (
            "did not converge" if not self.fit.converged else "" if self.fit.identified else "not identified"
        )

    @property
    def is_partial(self) -> bool:
        return self.name.startswith("partial")

    @property
    def ranked(self) -> list[tuple[Difference, float]]:
        """The differences with Holm's adjusted p-values."""
        holm = adjusted([one.test["pvalue"] for one in self.differences], "holm")
        return list(zip(self.differences, holm.tolist(), strict=True))

    @cached_property
    def test(self) -> dict[str, float] | str:
        """The difference test, or why there is none."""
        if self.before is None:
            return {}
        if problem := self.problem or self.before.problem:
            return f"one of them {'is ' * (problem == 'not identified')}{problem}"
        return self.before.fit._difference_test(self.fit)

    @cached_property
    def form(self) -> str:
        """The suffix of the CFI and RMSEA that are shown and compared."""
        if self.fit.scaled_test is None:
            return ""
        return "_robust" if self.fit._has_plain_robust_indices() else "_scaled"

    @cached_property
    def measures(self) -> dict[str, float]:
        measures = self.fit._measures()
        if not isinstance(self.test, str):
            measures |= {name.removesuffix("_diff") + "_diff": value for name, value in self.test.items()}
        if self.before and not (self.problem or self.before.problem):
            for name, own in (("cfi", f"cfi{self.form}"), ("rmsea", f"rmsea{self.form}"), ("srmr", "srmr")):
                measures[f"{name}_diff"] = measures[own] - self.before.measures[own]
        return measures


class Rule(NamedTuple):
    criterion: str
    alpha: float

    def holds(self, step: Step) -> bool | None:
        """None if that cannot be told."""
        name, least = ("pvalue_diff", self.alpha) if self.criterion == "chisq" else ("cfi_diff", -CFI_LOSS)
        value = step.measures.get(name, math.nan)
        return None if math.isnan(value) else value >= least

    def __str__(self) -> str:
        return f"p < {self.alpha:g}" if self.criterion == "chisq" else f"CFI falls by more than {CFI_LOSS}"


@dataclass(kw_only=True, repr=False, eq=False)
class Invariance(Comparison[SemFit]):
    """The result of `invariance`. ``result["metric"]`` is a fit."""

    steps: list[Step]
    rule: Rule
    #: The parameters that `partial` or the search exempted. They can be passed as `partial`.
    freed: list[str]

    @property
    def holds(self) -> dict[str, bool | None]:
        """Whether each step fits as well as the one that it is tested against; None without a test."""
        return {step.name: self.rule.holds(step) for step in self.steps[1:]}

    def parameters(self) -> pd.DataFrame:
        """For each step, the score test of each parameter that it makes equal, the worst first."""
        rows = [
            {"step": step.name, "parameter": one.parameter.name, "item": one.parameter.item}
            | one.test
            | {"pvalue_holm": holm}
            for step in self.steps
            for one, holm in step.ranked
        ]
        return _frame(rows, ["step", "parameter", "item", "chisq", "df", "pvalue", "pvalue_holm"])

    def differences(self) -> pd.DataFrame:
        """How far each parameter is expected to move from the rest, if it is freed in one group or wave.

        ``epc`` and ``se`` are in the item's units; ``std_epc`` and ``std_se`` are standardized.
        """
        rows = [
            {"step": step.name, "parameter": one.parameter.name, "group": group, "wave": wave}
            | {"epc": epc, "se": se, "std_epc": epc / one.unit, "std_se": se / one.unit}
            for step in self.steps
            for one in step.differences
            for (group, wave), epc, se in zip(one.places, one.epc, one.se, strict=True)
        ]
        places = [name for name in ("group", "wave") if any(row[name] is not None for row in rows)]
        return _frame(rows, ["step", "parameter", *places, "epc", "se", "std_epc", "std_se"])

    def summary(self) -> Summary:
        """The steps, and the parameters at fault in those that fail."""
        summary, rows = super().summary(), []
        tests = summary.sections[2]
        assert isinstance(tests, Table)
        words = {True: "holds", False: "fails", None: ""}
        tests.header = [*tests.header, "Result"]
        tests.rows = [[*row, words[self.holds[row[0]]]] for row in tests.rows]
        for step in (step for step in self.steps if self.rule.holds(step) is False and step.differences):
            rows.append([step.name])
            for rank, (one, holm) in enumerate(step.ranked[:_MOST_SHOWN]):
                test = one.test
                cells = [
                    number(test["chisq"], 2),
                    number(test["df"], 0),
                    number(test["pvalue"]),
                    number(holm),
                ]
                rows += [[one.parameter.name, *cells]] * (rank < 3 or bool(holm < self.rule.alpha))
        title = "Largest Score Tests in the Steps that Fail"
        summary.sections.insert(3, Table(title, rows, ["", "Chi-square", "df", "p", "Holm p"]))
        return summary

    def plot(self, measures: options.Names | None = None, **style: Any) -> "Figure":
        """Draw each item's differences between groups or waves, or else the named `measures` by step."""
        if measures is not None and options.several(measures) != ["items"]:
            return super().plot(measures, **style)
        from latentia.plots.invariance import plot_items

        options.refuse_unknown("plot", style, [])
        searched = any(step.is_partial for step in self.steps)
        panels = {
            step.name: [
                (one, one.parameter.name in self.freed if searched else holm < self.rule.alpha)
                for one, holm in sorted(step.ranked, key=lambda row: step.tied.index(row[0].parameter))
            ]
            for step in self.steps
            if step.differences and not step.is_partial
        }
        return plot_items(panels, "Freed by the search" if searched else f"Holm p < {self.rule.alpha:g}")

    def _methods(self) -> list[str]:
        steps = ", ".join(step.name for step in self.steps)
        found = [
            f"Measurement invariance was tested in these steps: {steps}.",
            f"A step failed if {self.rule}.",
        ]
        found += [f"The parameters {listing(self.freed, 100)} were freed from equality."] * bool(self.freed)
        return [*shared_sentences(list(self)), *found]

    def _figures(self) -> dict[str, Callable[[], "Figure"]]:
        return {"Differences in the Items' Parameters": self.plot}


def _frame(rows: list[dict[str, Any]], columns: list[str]) -> pd.DataFrame:
    return flat_frame({name: [row[name] for row in rows] for name in columns})


def present(
    steps: list[Step], rule: Rule, freed: list[Repeated], waves: list[Any], notes: list[str]
) -> Invariance:
    first, form = steps[0].fit, steps[0].form
    scaled = "_scaled" * bool(form)
    places = [
        f"{len(some)} {word}" for some, word in ((first.group_labels, "groups"), (waves, "waves")) if some
    ]
    counts = "".join(f", {count} left out for {reason}" for reason, count in first.rows.dropped.items())
    sample = f"{first.recipe.method.name}, {first.n_obs} rows{counts}"
    fit_columns = [
        Column(f"chisq{scaled}", "Chi-square", 2),
        Column("df", "df", 0),
        Column(f"pvalue{scaled}", "p"),
        Column(f"cfi{form}", "CFI"),
        Column(f"rmsea{form}", "RMSEA"),
        Column("srmr", "SRMR"),
        Column("aic", "AIC", 1),
        Column("bic", "BIC", 1),
    ]
    test_columns = [
        Column("chisq_diff", "Chi-square", 2),
        Column("df_diff", "df", 0),
        Column("pvalue_diff", "p"),
        *(Column(f"{name}_diff", name.upper()) for name in ("cfi", "rmsea", "srmr")),
    ]
    return Invariance(
        title=f"invariance across {' and '.join(places)}: {sample}",
        keys=[Column("step", "Step")],
        candidates={step.name: Candidate(step.fit, step.measures, step.problem) for step in steps},
        tables={"Fit": fit_columns, "Change from the Step Before": test_columns},
        notes=[*_notes(steps, rule, freed), *notes],
        warnings=_warnings(steps),
        steps=steps,
        rule=rule,
        freed=[one.name for one in freed],
    )


def _notes(steps: list[Step], rule: Rule, freed: list[Repeated]) -> list[str]:
    notes = [f"A step fails if {rule}. Each takes the equalities of the step before for granted."]
    if form := steps[0].form:
        notes.append(f"The tests are scaled, and CFI and RMSEA are their {form[1:]} forms.")
    if any(step.is_partial for step in steps):
        notes.append(
            "A partial step replaces the step above it, and later steps keep its exceptions. They were "
            "chosen from these data, so the p-values are too kind: confirm them in a new sample."
        )
    return notes + [f"Not held equal: {', '.join(one.name for one in freed)}."] * bool(freed)


def _warnings(steps: list[Step]) -> list[str]:
    """Each message once, with the steps that have it."""
    where: dict[str, list[str]] = {}
    for step in steps:
        for message in step.fit.warnings:
            where.setdefault(message, []).append(step.name)
    messages = [
        text if len(names) == len(steps) else f"{', '.join(names)}: {text}" for text, names in where.items()
    ]
    return messages + [
        f"the {step.name} step is not tested against the {step.before.name} step: {step.test}."
        for step in steps
        if step.before and isinstance(step.test, str)
    ]
