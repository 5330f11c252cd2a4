"""Numbers, headings and tables as the APA's Publication Manual (7th edition) sets them."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from latentia.results.document import Number, Table, number, width_of

#: The characters that fit across a page.
PAGE_WIDTH = 100

_HEADINGS = {
    "Std.Err": "SE",
    "z-value": "z",
    "t-value": "t",
    "P(>|z|)": "p",
    "P(>|t|)": "p",
    "P-value": "p",
    "Chi-square": "χ²",
    "G-square": "G²",
    "R-square": "R²",
}
_PROBABILITY = re.compile(r"\s*(P-value\b.*|(\w+ )?p)")
#: These cannot pass 1, so they have no leading zero.
_BOUNDED = re.compile(r"R²|Entropy|CFI|TLI|RMSEA|SRMR|.*\((CFI|TLI)\)")
_SYMBOL = re.compile(r"^(?:SE|SD|df|[pztFN])$|^[RG](?=²$)|(?<![^ (])(?:df|[pN])(?= [=<>] )")


def signed(text: str) -> str:
    return re.sub(r"^-", "−", text)


def bounded(value: float) -> str:
    return signed(re.sub(r"^(-?)0\.", r"\1.", number(value)))


def probability(value: float) -> str:
    return "< .001" if value < 0.001 else "> .999" if value > 0.999 else bounded(value)


def p_equals(value: float) -> str:
    """``p = .012`` or ``p < .001``."""
    text = probability(value)
    return f"p {text}" if text[0] in "<>" else f"p = {text}"


def interval(lower: float, upper: float) -> str:
    """With enough digits to tell its ends apart; empty if it is a point or unknown."""
    if not lower < upper:
        return ""
    if upper - lower > 0.002:
        return f"[{signed(number(lower))}, {signed(number(upper))}]"
    digits = max(3, math.ceil(math.log10(max(abs(lower), abs(upper)) / (upper - lower))) + 2)
    return f"[{signed(f'{lower:.{digits}g}')}, {signed(f'{upper:.{digits}g}')}]"


def runs(text: str) -> Iterator[tuple[str, bool]]:
    """The pieces of a heading or sentence, each with whether it is a statistical symbol, set in italics."""
    start = 0
    for match in _SYMBOL.finditer(text):
        yield text[start : match.start()], False
        yield match[0], True
        start = match.end()
    yield text[start:], False


def likelihood_sentence(measures: Mapping[str, float]) -> str:
    """The measures that mean the same in every model."""
    labels = {"logl": "log-likelihood", "aic": "AIC", "bic": "BIC", "dic": "DIC", "waic": "WAIC"}
    parts = [
        f"{label} = {signed(number(measures[name], 2))}"
        for name, label in (labels | {"looic": "LOOIC"}).items()
        if math.isfinite(measures.get(name, math.nan))
    ]
    if math.isfinite(measures.get("entropy", math.nan)):
        parts.append(f"entropy = {bounded(measures['entropy'])}")
    return f"The fit was: {', '.join(parts)}." if parts else ""


def styled(table: Table) -> list[Table]:
    """A summary's table with APA's symbols and numbers, in as many parts as it needs to fit a page."""
    size = max(len(row) for row in [table.header, *table.rows])
    header = [_HEADINGS.get(name, name) for name in table.header] or ["Statistic", "Value"][:size]
    header += [""] * (size - len(header))
    by_row = not table.header or table.header[1:2] == ["Standard"]
    rows = [
        [
            _cell(cell, row[0] if by_row else name)
            for cell, name in zip([*row, *[""] * size], header, strict=False)
        ]
        if len(row) > 1
        else row
        for row in table.rows
    ]
    return _split(replace(table, header=header, rows=rows))


def _cell(cell: str, label: str) -> str:
    if not isinstance(cell, Number):
        return cell
    if _PROBABILITY.fullmatch(label) and 0 <= cell.value <= 1:
        return probability(cell.value)
    return bounded(cell.value) if _BOUNDED.fullmatch(label) or "percent interval" in label else signed(cell)


def column_widths(table: Table) -> list[int]:
    """In characters. A heading may wrap between its words."""
    full = [row for row in table.rows if len(row) > 1]
    return [
        max([1, *map(width_of, name.split()), *(width_of(row[j]) for row in full)])
        for j, name in enumerate(table.header)
    ]


def _split(table: Table) -> list[Table]:
    """Each part repeats the labels. A standard error stays beside its estimate."""
    widths, labels = [width + 3 for width in column_widths(table)], list(range(table.n_labels))
    room = PAGE_WIDTH - min(sum(widths[: table.n_labels]), 30)
    parts: list[list[int]] = [[]]
    for j in range(table.n_labels, len(widths)):
        needed = sum(widths[j : j + 1 + (table.header[j + 1 : j + 2] == ["SE"])])
        if parts[-1] and table.header[j] != "SE" and sum(widths[k] for k in parts[-1]) + needed > room:
            parts.append([])
        parts[-1].append(j)

    def chosen(row: Sequence[str], part: list[int]) -> Sequence[str]:
        return [row[j] for j in labels + part] if len(row) > 1 else row

    return [
        replace(
            table,
            title=table.title + f" (part {count} of {len(parts)})" * (len(parts) > 1),
            header=chosen(table.header, part),
            rows=[chosen(row, part) for row in table.rows],
        )
        for count, part in enumerate(parts, 1)
    ]
