"""A document as one HTML file that loads nothing and runs nothing."""

import base64
import html

from latentia.results.document import Code, Document, Paragraph, Part, Picture, Table, printable
from latentia.results.prose.apa import runs

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 17px/1.5 "Times New Roman", Times, serif; color: #111; background: #fff;
  max-width: 48em; margin: 2em auto; padding: 0 1em; overflow-wrap: break-word; }
h1 { font-size: 1.5em; text-align: center; }
h2 { font-size: 1.15em; margin-top: 1.8em; }
figure { margin: 1.8em 0; overflow-x: auto; }
figcaption b, figcaption > i { display: block; }
table { border-collapse: collapse; min-width: 60%; margin-top: 0.4em; font-size: 0.92em;
  border-top: 1px solid; border-bottom: 1px solid; font-variant-numeric: tabular-nums; }
th, td { padding: 0.1em 0.7em; text-align: right; font-weight: normal; }
td { white-space: nowrap; }
thead th { border-bottom: 1px solid; vertical-align: bottom; }
.label, .span { text-align: left; white-space: pre-wrap; overflow-wrap: anywhere; }
.span { font-weight: bold; padding-top: 0.4em; }
.note { font-size: 0.9em; margin: 0.3em 0; }
img { max-width: 100%; }
pre { font-size: 14px; background: #f5f5f5; padding: 0.8em; white-space: pre-wrap; }
@media print { body { font-size: 11pt; margin: 0; } tr, img { break-inside: avoid; }
  h2, figcaption { break-after: avoid; } }
"""


def render(document: Document, stem: str) -> tuple[bytes, dict[str, bytes]]:
    title = _text(document.title)
    lines = [
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title>\n<style>{_STYLE}</style>\n</head>\n<body>\n<h1>{title}</h1>",
    ]
    for heading, parts in document.numbered().items():
        lines += [f"<h2>{_text(heading)}</h2>", *(_part(part, label) for part, label in parts)]
    return "\n".join([*lines, "</body>\n</html>\n"]).encode(), {}


def _text(text: str) -> str:
    return html.escape(printable(text))


def _prose(text: str) -> str:
    return "".join(f"<i>{_text(piece)}</i>" if is_symbol else _text(piece) for piece, is_symbol in runs(text))


def _part(part: Part, label: str) -> str:
    if isinstance(part, Table | Picture):
        note = f'<p class="note"><i>Note.</i> {_prose(part.note)}</p>' * bool(part.note)
        caption = f"<figcaption><b>{label}</b> <i>{_text(part.title)}</i></figcaption>"
        return (
            f"<figure>{caption}\n{_table(part) if isinstance(part, Table) else _image(part)}\n{note}</figure>"
        )
    title = f"<p><b>{_text(part.title)}</b></p>\n" * bool(part.title)
    if isinstance(part, Code):
        return title + "<pre><code>" + "\n".join(map(_text, part.lines)) + "</code></pre>"
    if isinstance(part, Paragraph):
        return title + "\n".join(f"<p>{_prose(line)}</p>" for line in part.lines)
    return f"{title}<ul>{''.join(f'<li>{_prose(line)}</li>' for line in part.lines)}</ul>"


def _image(picture: Picture) -> str:
    source = f"data:image/png;base64,{base64.b64encode(picture.image).decode()}"
    return f'<img alt="{_text(picture.title)}" width="{picture.width * 120:.0f}" src="{source}">'


def _table(table: Table) -> str:
    kinds = [' class="label"' * (j < table.n_labels) for j in range(len(table.header))]
    head = "".join(
        f'<th scope="col"{kind}>{_prose(name)}</th>' for kind, name in zip(kinds, table.header, strict=True)
    )
    rows = [
        "".join(f"<td{kind}>{_text(cell)}</td>" for kind, cell in zip(kinds, row, strict=True))
        if len(row) > 1
        else f'<th class="span" colspan="{len(kinds)}">{_text(row[0])}</th>'
        for row in table.rows
    ]
    body = "\n".join(f"<tr>{row}</tr>" for row in rows)
    return f"<table>\n<thead><tr>{head}</tr></thead>\n<tbody>\n{body}\n</tbody>\n</table>"
