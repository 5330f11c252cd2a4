"""A fit's estimates as tables with intervals."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from latentia.results.document import Notes, Number, Table, estimate_cells, number
from latentia.results.prose import apa

if TYPE_CHECKING:
    from latentia.results.fit import Fit

INTERVAL = "95% CI"
#: For each operator: the table's title, and the headings of its two names.
_KINDS = {
    "=~": ("Factor Loadings", "Factor", "Indicator"),
    "<~": ("Composite Weights", "Composite", "Indicator"),
    "~": ("Regression Coefficients", "Outcome", "Predictor"),
    ":=": ("Defined Parameters", "Parameter", ""),
    "~~": ("Covariances", "Variable", "With"),
    "variance": ("Variances", "Variable", ""),
    "~1": ("Intercepts and Means", "Variable", ""),
    "|": ("Thresholds", "Variable", "Threshold"),
    "~*~": ("Scales", "Variable", ""),
}
_PLACES = {"group": "Group", "level": "Level", "latent_class": "Class", "wave": "Wave"}


def with_intervals(fit: "Fit", sections: Iterable[Table | Notes]) -> list[Table | Notes]:
    """The summary's sections with an interval beside each estimate, then the estimates that they omit."""
    estimates, sections = fit.estimates(), list(sections)
    intervals: dict[tuple[float, float], str] = {}
    for row in estimates.to_dict("records"):
        text = apa.interval(row["ci_lower"], row["ci_upper"])
        # Two parameters that cannot be told apart by their numbers get no interval unless they share it.
        key = row["est"], row["se"]
        intervals[key] = text if intervals.get(key, text) == text else ""
    tables = [part for part in sections if isinstance(part, Table)]
    shown = {cell.value for part in tables for row in part.rows for cell in row if isinstance(cell, Number)}
    rest = estimates[~estimates["est"].isin(shown) & (estimates["se"] != 0)].dropna(subset="est")
    note = interval_note(fit)
    other = replace(_table("Other Parameters", ["Parameter"], rest, _whole_names(rest)), note=note)
    return [
        *(_widened(part, intervals, note) if isinstance(part, Table) else part for part in sections),
        other,
    ]


def by_operator(estimates: pd.DataFrame, note: str) -> list[Table]:
    """A table for each kind of parameter in a structural equation model."""
    kinds = estimates["op"].mask(
        (estimates["op"] == "~~") & (estimates["lhs"] == estimates["rhs"]), "variance"
    )
    tables = []
    for kind in dict.fromkeys([*_KINDS, *kinds]):
        title, first, second = _KINDS.get(kind, (f"Parameters of the Kind {kind}", "Left", "Right"))
        own = estimates[kinds == kind]
        names = own[["lhs", "rhs"] if second else ["lhs"]].to_numpy().tolist()
        if "label" in own and kind != ":=":
            names = [
                [*row[:-1], row[-1] + f" ({label})" * bool(label)]
                for row, label in zip(names, own["label"], strict=True)
            ]
        notes = [note, *["An estimate marked fixed was set by the model."] * bool((own["se"] == 0).any())]
        if kind in ("variance", "~~") and estimates["op"].isin(["=~", "~"]).any():
            notes.insert(0, "Those of indicators and outcomes are of their residuals.")
        tables.append(
            replace(_table(title, [first, second][: 1 + bool(second)], own, names), note=" ".join(notes))
        )
    return tables


def interval_note(fit: "Fit") -> str:
    if fit.call is not None and str(fit.call.given("estimator")).lower() == "bayes":
        return "CI = credible interval."
    return f"CI = {'percentile bootstrap ' * (fit.draws is not None)}confidence interval."


def _widened(table: Table, intervals: dict[tuple[float, float], str], note: str) -> Table:
    """Only a table with one column of standard errors, and no limits of its own, gets intervals."""
    header = list(table.header)
    if header.count("Std.Err") != 1 or any("%" in name for name in header[table.n_labels :]):
        return table
    at = header.index("Std.Err") + 1

    def interval(row: Sequence[str]) -> str:
        pair = [cell.value for cell in row[at - 2 : at] if isinstance(cell, Number)]
        return intervals.get((pair[0], pair[1]), "") if len(pair) == 2 else ""

    if not any(map(interval, table.rows)):
        return table
    rows = [[*row[:at], interval(row), *row[at:]] if len(row) >= at else row for row in table.rows]
    return replace(table, header=[*header[:at], INTERVAL, *header[at:]], rows=rows, note=note)


def _whole_names(estimates: pd.DataFrame) -> list[list[str]]:
    return [
        [lhs if op == ":=" else f"{lhs} {op} {rhs}".strip()]
        for lhs, op, rhs in estimates[["lhs", "op", "rhs"]].to_numpy()
    ]


def _table(title: str, heads: list[str], estimates: pd.DataFrame, names: list[list[str]]) -> Table:
    """Rows under a heading for each group, level or class. Columns without a value are left out."""
    statistic = "t" if "df" in estimates else "z"
    header = ["Estimate", "SE", INTERVAL, statistic, "p", "Standardized"]
    places: dict[str, list[list[str]]] = {}
    for row, own in zip(estimates.to_dict("records"), names, strict=True):
        place = ", ".join(f"{word} {row[key]}" for key, word in _PLACES.items() if pd.notna(row.get(key)))
        places.setdefault(place, []).append([*own, *_cells(row)])
    every = [row for rows in places.values() for row in rows]
    kept = [j for j in range(len(heads) + len(header)) if j <= len(heads) or any(row[j] for row in every)]
    lines: list[list[str]] = []
    for place, rows in sorted(places.items(), key=lambda entry: bool(entry[0])):
        lines += [[place]] if place else []
        for at, cells in enumerate(rows):
            is_repeat = len(heads) > 1 and at > 0 and cells[0] == rows[at - 1][0]
            lines.append(["" if is_repeat else cells[0], *(cells[j] for j in kept[1:])])
    return Table(title, lines, [[*heads, *header][j] for j in kept], len(heads))


def _cells(row: dict[Any, Any]) -> list[str]:
    est, se = estimate_cells(row["est"], row["se"])
    tests = [number(row["z"], 2), number(row["pvalue"]), number(row.get("std_all"))]
    return [est, "fixed" if row["se"] == 0 else se, apa.interval(row["ci_lower"], row["ci_upper"]), *tests]
