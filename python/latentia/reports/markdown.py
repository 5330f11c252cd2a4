"""A document as one Markdown file: CommonMark with pipe tables, and its pictures at the end."""

import base64
import html
import re
from collections.abc import Sequence

from latentia.results.document import Code, Document, Paragraph, Part, Picture, Table, printable
from latentia.results.prose.apa import runs

#: An interval is left alone. The rest could open markup, mathematics, a citation or a link.
_MARKUP = re.compile(r"(\[[−\d.e+-]+, [−\d.e+-]+\](?![(\[:{]))|[\\`*_{}\[\]#|$~^@]|:(?=\S)|(?<=www)\.")
_OPENING = re.compile(r"^(\d*)([-+.)=])(?=\s|$|\2)")


def render(document: Document, stem: str) -> tuple[bytes, dict[str, bytes]]:
    blocks, images = [f"# {_text(document.title)}"], []
    for heading, parts in document.numbered().items():
        blocks.append(f"## {_text(heading)}")
        for part, label in parts:
            blocks += _part(part, label)
            if isinstance(part, Picture):
                images.append(
                    f"[{label} image]: data:image/png;base64,{base64.b64encode(part.image).decode()}"
                )
    return ("\n\n".join(blocks + images) + "\n").encode(), {}


def _text(text: str) -> str:
    return _MARKUP.sub(lambda match: match[1] or f"\\{match[0]}", html.escape(printable(text), quote=False))


def _prose(text: str) -> str:
    line = "".join(f"*{piece}*" if is_symbol else _text(piece) for piece, is_symbol in runs(text.strip()))
    return _OPENING.sub(r"\1\\\2", line)


def _part(part: Part, label: str) -> list[str]:
    if isinstance(part, Table | Picture):
        body = _table(part) if isinstance(part, Table) else f"![{_text(part.title)}][{label} image]"
        return [
            f"**{label}.** *{_text(part.title.strip())}*",
            body,
            *[f"*Note.* {_prose(part.note)}"] * bool(part.note),
        ]
    title = [f"**{_text(part.title.strip())}**"] * bool(part.title)
    if isinstance(part, Code):
        code = "\n".join(map(printable, part.lines))
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
        return [*title, f"{fence}\n{code}\n{fence}"]
    if isinstance(part, Paragraph):
        return [*title, *map(_prose, part.lines)]
    return [*title, "\n".join(f"- {_prose(line)}" for line in part.lines)]


def _table(table: Table) -> str:
    size = len(table.header)
    rows = [
        list(map(_text, row)) if len(row) > 1 else [f"**{_text(row[0].strip())}**", *[""] * (size - 1)]
        for row in table.rows
    ]
    header = list(map(_prose, table.header))
    widths = [max(3, *(len(row[j]) for row in [header, *rows])) for j in range(size)]
    rule = [
        ":".ljust(width, "-") if j < table.n_labels else ":".rjust(width, "-")
        for j, width in enumerate(widths)
    ]

    def line(row: Sequence[str]) -> str:
        cells = (
            cell.ljust(widths[j]) if j < table.n_labels else cell.rjust(widths[j])
            for j, cell in enumerate(row)
        )
        return f"| {' | '.join(cells)} |"

    return "\n".join(map(line, [header, rule, *rows]))
