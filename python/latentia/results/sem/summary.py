"""The summary of a structural equation model, laid out as lavaan's users know it."""

import math
from typing import TYPE_CHECKING, Any

from latentia.results.document import Notes, Summary, Table, estimate_cells, number
from latentia.syntax.rotation import Rotation
from latentia.syntax.table import Block

if TYPE_CHECKING:
    from latentia.results.sem.fit import SemFit

_ERRORS = {
    "standard": "Standard",
    "robust_sem": "Robust (sandwich)",
    "robust_sem_nt": "Normal-theory sandwich",
    "robust_huber_white": "Robust (Huber-White)",
    "bootstrap": "Bootstrap",
    "none": "None",
}
_TESTS = {
    "browne_residual_nt": "Browne's residual test",
    "satorra_bentler": "Satorra-Bentler",
    "scaled_shifted": "scaled and shifted",
    "yuan_bentler_mplus": "Yuan-Bentler",
}
_MEASURES = {
    "Model Test User Model": {
        "chisq": "Test statistic",
        "df": "Degrees of freedom",
        "pvalue": "P-value (Chi-square)",
        "pvalue_bollen_stine": "P-value (Bollen-Stine bootstrap)",
    },
    "Model Test Baseline Model": {
        "baseline_chisq": "Test statistic",
        "baseline_df": "Degrees of freedom",
        "baseline_pvalue": "P-value",
    },
    "Fit Indices": {
        "cfi": "Comparative Fit Index (CFI)",
        "tli": "Tucker-Lewis Index (TLI)",
        "rmsea": "RMSEA",
        "rmsea_ci_lower": "  90 percent interval, lower",
        "rmsea_ci_upper": "  90 percent interval, upper",
        "rmsea_pvalue": "  P-value of RMSEA <= 0.05",
        "srmr": "SRMR",
        "srmr_within": "  within",
        "srmr_between": "  between",
    },
    "Loglikelihood and Information Criteria": {
        "logl": "Loglikelihood user model (H0)",
        "unrestricted_logl": "Loglikelihood unrestricted model (H1)",
        "aic": "Akaike (AIC)",
        "bic": "Bayesian (BIC)",
        "sabic": "Sample-size adjusted Bayesian (SABIC)",
    },
}
_SECTIONS = {
    "=~": "Latent Variables",
    "<~": "Composites",
    "~": "Regressions",
    "~~": "Covariances",
    "~1": "Intercepts",
    "|": "Thresholds",
    "var": "Variances",
    "~*~": "Scales",
}


def summarize(fit: "SemFit", standardized: bool) -> Summary:
    summary = fit._overview()
    columns = fit._inference(0.95) | (fit._standardized() if standardized else {})
    summary.sections += parameter_tables(fit, columns, fit._explained())
    return summary


def overview(fit: "SemFit") -> Summary:
    """All but the estimates."""
    method = fit.recipe.method
    facts = [
        ["Estimator", method.name + " (Wishart)" * (method.estimator == "wishart")],
        ["Standard errors", _ERRORS[method.se]],
    ]
    if fit.draws is not None:
        facts.append(["Bootstrap draws used (percentile p-values)", str(fit.draws.values.shape[1])])
    elif method.se != "none":
        facts.append(["Information", method.information.replace("_", " ").capitalize()])
    if method.missing != "listwise":
        facts.append(["Missing values", "FIML" if method.missing == "fiml" else "Pairwise"])
    if fit.table.exploratory:
        facts.append(["Rotation", (fit.recipe.conventions.rotation or Rotation()).description])
    if auxiliary := fit.table.blocks[0].roles.auxiliary:
        facts.append(["Auxiliary variables", str(len(auxiliary))])
    summary = fit._opening(
        fit.recipe.kind.upper() if fit.recipe.kind != "growth" else "growth model",
        f"after {fit.iterations} iterations",
        facts,
    )
    if fit.group_labels:
        counts = zip(fit.group_labels, fit.group_sizes, fit.test["by_group"], strict=True)
        summary.sections.append(
            Table(
                "Groups",
                [[str(label), f"{size:.0f}", number(max(share, 0))] for label, size, share in counts],
                ["", "Rows", "Chi-square"],
            )
        )
    summary.sections += [*_measure_tables(fit), Notes("Notes", fit._notes())]
    return summary


def parameter_tables(
    fit: "SemFit", columns: dict[str, Any], explained: list[dict[str, float]] | None
) -> list[Table]:
    """The estimates in `columns` by block and kind, each block's R², and the defined parameters."""
    tables = []
    for position, block in enumerate(fit.table.blocks):
        place = [f"group {fit.group_labels[block.group]}"] if fit.group_labels else []
        place += [["within", "between"][block.level - 1]] if block.level else []
        suffix = f" [{', '.join(place)}]" if place else ""
        tables += [
            Table(title + suffix, rows, _header(columns))
            for title, rows in _sections(fit, block, columns).items()
        ]
        shares = explained[position] if explained else {}
        tables.append(
            Table(
                "R-Square" + suffix,
                [[name, number(share)] for name, share in shares.items()],
                ["", "Estimate"],
            )
        )
    defined = range(fit.table.blocks[-1].rows.stop, len(fit.parameters))
    rows = [[fit.parameters[row].lhs, *_cells(columns, row)] for row in defined]
    return [*tables, Table("Defined Parameters", rows, _header(columns))]


def _measure_tables(fit: "SemFit") -> list[Table]:
    measures, tables = fit._measures(), []
    for title, labels in _MEASURES.items():
        forms = [
            form for form in ("", "_scaled", "_robust") if any(name + form in measures for name in labels)
        ]
        rows = [
            [label, *(number(measures.get(name + form), 0 if name.endswith("df") else 3) for form in forms)]
            for name, label in labels.items()
            if not all(math.isnan(measures.get(name + form, math.nan)) for form in forms)
        ]
        if "chisq" in labels and fit.recipe.method.test in _TESTS:
            title += f" ({_TESTS[fit.recipe.method.test]})"
            rows += (
                [["Scaling correction factor", "", number(measures["chisq_scaling_factor"])]]
                if "chisq_scaled" in measures
                else []
            )
        tables.append(
            Table(
                title,
                rows,
                ["", "Standard", *(form[1:].capitalize() for form in forms[1:])] if len(forms) > 1 else (),
            )
        )
    return tables


def _header(columns: dict[str, Any]) -> list[str]:
    return [
        "",
        "Estimate",
        "Std.Err",
        "z-value",
        "P(>|z|)",
        *(["Std.lv", "Std.all"] if "std_all" in columns else []),
    ]


def _cells(columns: dict[str, Any], row: int) -> list[str]:
    rest = [number(columns[name][row]) for name in ("z", "pvalue", "std_lv", "std_all") if name in columns]
    return [*estimate_cells(columns["est"][row], columns["se"][row]), *rest]


def _sections(fit: "SemFit", block: Block, columns: dict[str, Any]) -> dict[str, list[list[str]]]:
    """The rows under each heading. A dot marks a variable whose variance is a residual one."""
    dependent = fit._dependent(block)
    grouped: dict[str, dict[str, list[list[str]]]] = {kind: {} for kind in _SECTIONS}
    for position in block.rows:
        row = fit.parameters[position]
        kind = "var" if row.op == "~~" and row.lhs == row.rhs else row.op
        if row.exogenous or row.auxiliary or (kind == "=~" and row.lhs == row.rhs):
            continue
        lhs, rhs = (
            "." * (name in dependent and row.op in ("~~", "~1")) + name for name in (row.lhs, row.rhs)
        )
        heading, name = (
            (f"{lhs} {row.op}", rhs)
            if kind in ("=~", "<~", "~", "~~")
            else ("", f"{lhs}|{rhs}" if kind == "|" else lhs)
        )
        grouped[kind].setdefault(heading, []).append(
            [name + f" ({row.label})" * bool(row.label), *_cells(columns, position)]
        )
    return {
        _SECTIONS[kind]: [
            line for heading, lines in by_heading.items() for line in ([[heading]] if heading else []) + lines
        ]
        for kind, by_heading in grouped.items()
    }
