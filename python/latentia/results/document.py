"""Summaries and reports as data, and a summary's forms for a terminal and a notebook."""

import html
import math
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

#: Stops a notebook from typesetting what stands between dollar signs in a name.
_NO_MATH = "tex2jax_ignore mathjax_ignore"


@dataclass
class Table:
    """Rows of text. The first `n_labels` columns are names, the rest numbers.

    A row with a single cell is a heading for the rows under it.
    """

    title: str
    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()
    n_labels: int = 1
    #: What a report prints under it.
    note: str = ""


@dataclass
class Notes:
    title: str
    lines: Sequence[str]


class Paragraph(Notes):
    """Each line is a paragraph of prose."""


class Code(Notes):
    """Lines to be shown as they are."""


@dataclass
class Picture:
    title: str
    #: The content of an image file, and its width on a page in inches.
    image: bytes
    width: float
    note: str = ""


Part = Table | Notes | Picture


@dataclass
class Document:
    """A report: its parts under their headings."""

    title: str
    chapters: dict[str, list[Part]]

    def numbered(self) -> dict[str, list[tuple[Part, str]]]:
        """Each part with its label, such as "Table 2"; empty for text."""
        words, counts = {Table: "Table", Picture: "Figure"}, Counter[type]()

        def label(kind: type) -> str:
            counts[kind] += 1
            return f"{words[kind]} {counts[kind]}" if kind in words else ""

        return {name: [(part, label(type(part))) for part in parts] for name, parts in self.chapters.items()}


class Number(str):
    """A cell that remembers its value, so that a report can set it in another style."""

    value: float


def _cell(text: str, value: float) -> str:
    cell = Number(text)
    cell.value = value
    return cell


def number(value: float | None, digits: int = 3) -> str:
    """A cell for a number: empty if there is none, in scientific form if decimals would hide it."""
    if value is None or math.isnan(value):
        return ""
    if abs(value) >= 1e10:
        return _cell(f"{value:.{digits}e}", value)
    return _cell(f"{round(value, digits) + 0.0:.{digits}f}", value)


def headed_tables(lines: list[tuple[str, str, list[str]]], header: list[str]) -> list[Table]:
    """From each line's table, its heading in that table, if any, and its cells."""
    tables: dict[str, dict[str, list[list[str]]]] = {}
    for title, heading, cells in lines:
        tables.setdefault(title, {}).setdefault(heading, [[heading]] if heading else []).append(cells)
    return [
        Table(title, [line for part in parts.values() for line in part], header)
        for title, parts in tables.items()
    ]


def estimate_cells(est: float, se: float) -> list[str]:
    """An estimate and its standard error, in scientific form where the error would print as 0.000."""
    if 0 < se < 0.0005:
        return [_cell(f"{est:.3e}" if abs(est) < 0.01 else f"{est:.6f}", est), _cell(f"{se:.2e}", se)]
    return [number(est), number(se) if se != 0 else ""]


@dataclass(repr=False)
class Summary:
    """Shows as text when printed, and as tables in a notebook."""

    title: str
    sections: list[Table | Notes] = field(default_factory=list)

    def __repr__(self) -> str:
        parts = [
            _text_table(part) if isinstance(part, Table) else _text_notes(part) for part in self._filled()
        ]
        return "\n\n".join([printable(self.title), *parts])

    def __contains__(self, text: str) -> bool:
        return text in repr(self)

    def _repr_html_(self) -> str:
        parts = [
            _html_table(part) if isinstance(part, Table) else _html_notes(part) for part in self._filled()
        ]
        return f'<div class="latentia"><h4>{html.escape(self.title)}</h4>{"".join(parts)}</div>'

    def _filled(self) -> list[Table | Notes]:
        return [part for part in self.sections if (part.rows if isinstance(part, Table) else part.lines)]


def printable(text: str) -> str:
    """A user's text without the control characters that a terminal would act on."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text
    )


def _text_table(table: Table) -> str:
    rows = [
        [printable(cell) for cell in row] for row in ([table.header] if table.header else []) + [*table.rows]
    ]
    full = [row for row in rows if len(row) > 1]
    widths = [
        max(width_of(row[j]) for row in full if j < len(row)) for j in range(max(map(len, full), default=0))
    ]
    if widths:
        # Tables line up with one another: plain facts at one edge, columns at even steps.
        widths[0] = max(widths[0], 14 if table.header else 44)
        widths[table.n_labels :] = [
            max(width, 7 if table.header else 12) for width in widths[table.n_labels :]
        ]
    indent = "    " if len(full) < len(rows) else "  "
    lines = [printable(table.title) + ":"] if table.title else []
    for row in rows:
        gaps = [" " * (width - width_of(cell)) for cell, width in zip(row, widths, strict=False)]
        cells = [row[j] + gap if j < table.n_labels else gap + row[j] for j, gap in enumerate(gaps)]
        lines.append((indent + "  ".join(cells)).rstrip() if len(row) > 1 else "  " + row[0])
    return "\n".join(lines)


def _text_notes(notes: Notes) -> str:
    import textwrap

    lines = [
        f"    {printable(line.expandtabs(4))}"
        if isinstance(notes, Code)
        else textwrap.fill(printable(line), 100, initial_indent="  ", subsequent_indent="    ")
        for line in notes.lines
    ]
    return "\n".join([printable(notes.title) + ":", *lines] if notes.title else lines)


def _html_table(table: Table) -> str:
    n_columns = max(len(row) for row in [table.header, *table.rows])
    sides = ["left" if j < table.n_labels else "right" for j in range(n_columns)]

    def line(row: Sequence[str], tag: str) -> str:
        if len(row) == 1:
            return f'<tr><th colspan="{n_columns}" style="text-align:left">{html.escape(row[0])}</th></tr>'
        cells = (
            f'<{tag} style="text-align:{side};padding:1px 10px">{html.escape(cell)}</{tag}>'
            for cell, side in zip([*row, *[""] * n_columns], sides, strict=False)
        )
        return f"<tr>{''.join(cells)}</tr>"

    head = f"<thead>{line(table.header, 'th')}</thead>" if table.header else ""
    body = "".join(line(row, "td") for row in table.rows)
    return f'{_html_title(table.title)}<table class="{_NO_MATH}">{head}<tbody>{body}</tbody></table>'


def _html_notes(notes: Notes) -> str:
    if isinstance(notes, Code):
        return f"{_html_title(notes.title)}<pre>{html.escape(chr(10).join(notes.lines))}</pre>"
    items = "".join(f"<li>{html.escape(line)}</li>" for line in notes.lines)
    return f'{_html_title(notes.title)}<ul class="{_NO_MATH}">{items}</ul>'


def _html_title(title: str) -> str:
    return f"<p><b>{html.escape(title)}</b></p>" if title else ""
