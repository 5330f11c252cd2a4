"""How a structural equation model was fitted, and how well, in a paper's words."""

import math
from collections import Counter
from typing import TYPE_CHECKING

import pandas as pd

from latentia.errors import listing, quoted
from latentia.results.document import Notes, Table, number
from latentia.results.prose import apa, estimates
from latentia.results.prose.methods import bootstrap_sentence, counted
from latentia.syntax.rotation import Rotation

if TYPE_CHECKING:
    from latentia.results.fit import Fit
    from latentia.results.sem.fit import SemFit

_KINDS = {
    "cfa": "A confirmatory factor model",
    "sem": "A structural equation model",
    "growth": "A latent growth model",
    "efa": "An exploratory factor model",
}
_ESTIMATORS = {
    "ml": "maximum likelihood",
    "wishart": "maximum likelihood with the Wishart likelihood",
    "gls": "generalized least squares",
    "uls": "unweighted least squares",
    "wls": "weighted least squares",
    "dwls": "diagonally weighted least squares",
}
#: These stand in for an estimator, and have no standard errors or tests.
_EXTRACTIONS = {
    "MINRES": "minimum residuals",
    "PA": "principal axes",
    "PCA": "principal components",
}
_ERRORS = {
    "standard": "Standard errors came from the {} information.",
    "robust_sem": "Standard errors were robust (sandwich), from the covariances of the sample statistics.",
    "robust_sem_nt": "Standard errors were sandwich estimates under normal theory.",
    "robust_huber_white": "Standard errors were robust (Huber-White), with the {} information.",
    "none": "No standard errors were computed.",
    "bootstrap": "",
}
_TESTS = {
    "browne_residual_nt": "The model was tested by Browne's residual-based statistic under normal theory.",
    "satorra_bentler": "The test statistic was scaled as by Satorra and Bentler.",
    "scaled_shifted": "The test statistic was scaled and shifted, to adjust its mean and variance.",
    "yuan_bentler_mplus": "The test statistic was scaled as by Yuan and Bentler.",
}
_EQUAL = {
    "lv_variances": "latent variances",
    "lv_covariances": "latent covariances",
    "means": "latent means",
    "residuals": "residual variances",
}
_FIT_TABLES = ("Model Test", "Test of the", "Fit Indices", "Loglikelihood and")


def is_described(fit: "SemFit") -> bool:
    """Whether these words, and the engines' scores, cover the fit's method."""
    return fit.recipe.method.estimator in _ESTIMATORS and fit.recipe.method.se in _ERRORS


def sentences(fit: "SemFit") -> list[str]:
    if not is_described(fit):
        return []
    return [*estimation(fit), *specification(fit), *missing_values(fit), *errors(fit), *test(fit)]


def estimation(fit: "SemFit") -> list[str]:
    method, kind = fit.recipe.method, _KINDS.get(fit.recipe.kind, _KINDS["sem"])
    if not any(block.roles.latent for block in fit.table.blocks):
        kind = "A path model"
    if getattr(fit, "descriptive", False):
        found = [f"{kind} was fitted by {_EXTRACTIONS.get(method.name, method.name)}."]
    else:
        found = [f"{kind} was fitted by {_ESTIMATORS[method.estimator]} ({method.name})."]
    if fit.table.blocks[0].level:
        found.append(f"It had two levels, with rows nested in {fit.design.cluster.max() + 1:,} clusters.")  # type: ignore[union-attr]
    if categories := fit.recipe.conventions.categories:
        found.append(
            f"{counted(len(categories), 'variable')} ({listing(categories)}) "
            f"{'was' if len(categories) == 1 else 'were'} treated as ordinal, with a probit link and the "
            f"{fit.recipe.conventions.parameterization} parameterization."
        )
    return found


def specification(fit: "SemFit") -> list[str]:
    conventions, found = fit.recipe.conventions, _scaling(fit)
    if fit.table.exploratory:
        rotation = conventions.rotation or Rotation()
        count = len({row.lhs for row in fit.parameters if row.efa})
        found.append(f"It had {counted(count, 'exploratory factor')}.")
        if count > 1:
            unrotated = rotation.name == "none"
            found.append(
                "The factors were not rotated." if unrotated else f"The rotation was {rotation.description}."
            )
    if conventions.orthogonal:
        found.append("Factors were uncorrelated unless the model said otherwise.")
    if any(block.roles.covariates for block in fit.table.blocks):
        found.append(f"Observed covariates were treated as {'fixed' if conventions.fixed_x else 'random'}.")
    if fit.group_labels:
        sizes = zip(fit.group_labels, fit.group_sizes, strict=True)
        groups = [f"{label} (n = {size:,.0f})" for label, size in sizes]
        column = f" of {quoted(fit.recipe.group)}" * bool(fit.recipe.group)
        found.append(
            f"There were {len(groups)} groups{column}{(': ' + ', '.join(groups)) * (len(groups) <= 12)}."
        )
    if conventions.group_equal:
        kinds = ", ".join(
            sorted(_EQUAL.get(name, name.replace("_", " ")) for name in conventions.group_equal)
        )
        but = f", except {listing(sorted(conventions.group_partial), 100)}" * bool(conventions.group_partial)
        found.append(f"These were held equal across the groups: {kinds}{but}.")
    else:
        uses = Counter(row.free for row in fit.parameters if row.free is not None)
        found += ["Parameters that share a label were held equal."] * (max(uses.values(), default=0) > 1)
    return found


def _scaling(fit: "SemFit") -> list[str]:
    """Read from the table, since the syntax can override the options."""
    rows = [fit.parameters[row] for row in fit.table.blocks[0].rows]
    factors = {row.lhs for row in rows if row.op == "=~" and not row.efa}
    fixed = [row for row in rows if row.free is None and row.value and row.lhs in factors]
    markers = [row for row in fixed if row.op == "=~"]
    units = {row.lhs for row in fixed if row.op == "~~" and row.lhs == row.rhs and row.value == 1}
    if factors and units == factors and not markers:
        return [
            "Each factor was scaled by fixing its (residual) variance at "
            f"1{' in the first group' * bool(fit.group_labels)}."
        ]
    if factors and not units and sorted(row.lhs for row in markers if row.value == 1) == sorted(factors):
        return ["Each factor was scaled by fixing one loading at 1."] * (len(markers) == len(factors))
    return []


def missing_values(fit: "SemFit") -> list[str]:
    missing, auxiliary = fit.recipe.method.missing, fit.table.blocks[0].roles.auxiliary
    if missing == "listwise":
        return ["Only complete rows were used."] * bool(fit.rows.dropped)
    if missing == "pairwise":
        return ["Any missing values were handled pairwise."]
    helped = f", with the auxiliary variables {listing(auxiliary)}" * bool(auxiliary)
    return [f"Any missing values were handled by full-information maximum likelihood{helped}."]


def errors(fit: "SemFit") -> list[str]:
    method = fit.recipe.method
    if fit.draws is not None:
        return [bootstrap_sentence(fit)]
    return [_ERRORS[method.se].format(method.information.replace("_", "-"))] * (
        fit.converged and method.se != "bootstrap"
    )


def test(fit: "SemFit") -> list[str]:
    kind = fit.recipe.method.test
    if kind == "bollen_stine":
        used = int(pd.notna(fit.bollen_stine).sum())
        return [f"The model was also tested by {used:,} Bollen-Stine bootstrap draws."] * bool(used)
    return [_TESTS[kind]] if kind in _TESTS else []


def headline(fit: "Fit") -> str:
    """The scaled forms where there are any. A statistic without a p-value is not called χ²."""
    measures = {name: value for name, value in fit._measures().items() if math.isfinite(value)}
    form = "_scaled" if "chisq_scaled" in measures else ""
    own = measures | {
        name.removesuffix(form): value for name, value in measures.items() if name.endswith(form)
    }
    if not fit.converged or not getattr(fit, "identified", True):
        return "The model has no test of fit, because it " + (
            "is not identified." if fit.converged else "did not converge."
        )
    if own.get("df") == 0:
        return "The model has no degrees of freedom, so its fit cannot be tested."
    parts = []
    if f"pvalue{form}" in measures and "f" in own:
        parts += [
            f"F({own['df']:.0f}, {own.get('df2', math.inf):.1f}) = {number(own['f'], 2)}",
            apa.p_equals(own["pvalue"]),
        ]
    elif f"pvalue{form}" in measures:
        parts += [f"χ²({own['df']:.0f}) = {number(own['chisq'], 2)}", apa.p_equals(own["pvalue"])]
    parts += [f"{name.upper()} = {apa.bounded(own[name])}" for name in ("cfi", "tli", "rmsea") if name in own]
    if "rmsea_ci_lower" in own and "rmsea_ci_upper" in own:
        parts.append(f"90% CI [{apa.bounded(own['rmsea_ci_lower'])}, {apa.bounded(own['rmsea_ci_upper'])}]")
    parts += [f"SRMR = {apa.bounded(own['srmr'])}"] if "srmr" in own else []
    return f"The fit{', by the scaled statistics,' * bool(form)} was: {', '.join(parts)}." if parts else ""


def sections(fit: "Fit") -> list[Table | Notes]:
    """The summary, with its estimates by kind and with their intervals."""
    summary = with_fit_table(fit.summary().sections)
    kept = [part for part in summary if not (isinstance(part, Table) and "P(>|z|)" in part.header)]
    shares = [part for part in kept if part.title.startswith("R-Square")]
    rows = [row for row in fit.parameters if not row.auxiliary]
    shown = [not (row.exogenous or (row.op == "=~" and row.lhs == row.rhs)) for row in rows]
    note = f"{estimates.interval_note(fit)} Standardized: with all variables at unit variance."
    tables = estimates.by_operator(fit.estimates(standardized=True)[shown], note)
    return [*(part for part in kept if not part.title.startswith("R-Square")), *tables, *shares]


def with_fit_table(sections: list[Table | Notes]) -> list[Table | Notes]:
    """A summary's sections, with its measures of fit in one table after the warnings and the facts."""
    measures = [part for part in sections if isinstance(part, Table) and part.title.startswith(_FIT_TABLES)]
    header = max((list(part.header) for part in measures), key=len, default=[])
    rows = [row for part in measures if part.rows for row in [[part.title], *_aligned(part, header)]]
    rest = [part for part in sections if not part.title.startswith(_FIT_TABLES)]
    return [*rest[:2], Table("Model Fit", rows, header), *rest[2:]]


def _aligned(table: Table, header: list[str]) -> list[list[str]]:
    """Its rows under the columns Standard, Scaled and Robust, as far as `header` has them."""
    own = list(table.header) or ["", "Scaled" if "scaled" in table.title else "Standard"]
    if not header:
        return [list(row) for row in table.rows]
    # The SRMR has no scaled form.
    cells = [dict(zip(header if row[0] == "SRMR" else own, row, strict=False)) for row in table.rows]
    return [[row.get(name, "") for name in header] for row in cells]
