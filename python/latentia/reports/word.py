"""A document as a Word file, with tables that can be edited."""

import io
from collections.abc import Sequence
from typing import Any
from xml.sax.saxutils import escape

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml.ns import nsdecls, qn
from docx.oxml.parser import parse_xml
from docx.shared import Inches, Pt, RGBColor

from latentia.results.document import Code, Document, Paragraph, Part, Picture, Table, printable
from latentia.results.prose.apa import column_widths, runs

#: The width of the text, in twentieths of a point.
_TEXT_WIDTH = 9360
#: Each style's size and the space before and after it, in points.
_STYLES = {
    "Normal": (11, 0, 8),
    "Title": (16, 0, 12),
    "Heading 1": (13, 16, 6),
    "Caption": (11, 14, 4),
    "Table Text": (10, 1, 1),
    "Note": (9, 4, 8),
    "Code": (9, 0, 0),
}
_RULE = 'w:val="single" w:sz="6" w:color="000000"'


def render(document: Document, stem: str) -> tuple[bytes, dict[str, bytes]]:
    file = _blank()
    properties = file.core_properties
    properties.title, properties.author, properties.comments = printable(document.title)[:255], "", ""
    file.add_paragraph(printable(document.title), "Title").alignment = WD_ALIGN_PARAGRAPH.CENTER
    for heading, parts in document.numbered().items():
        file.add_heading(heading)
        for part, label in parts:
            _add(file, part, label)
    file.save(content := io.BytesIO())
    return content.getvalue(), {}


def _blank() -> Any:
    file: Any = docx.Document()
    file.sections[0].left_margin = file.sections[0].right_margin = Inches(1)
    for name, (size, before, after) in _STYLES.items():
        style = (
            file.styles[name] if name in file.styles else file.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        )
        # The template's theme fonts and rules would override ours.
        for element in [*style.element.iter(qn("w:rFonts"), qn("w:pBdr"))]:
            element.getparent().remove(element)
        font, spacing = style.font, style.paragraph_format
        font.name, font.size = "Courier New" if name == "Code" else "Times New Roman", Pt(size)
        font.color.rgb, font.bold = RGBColor(0, 0, 0), name in ("Title", "Heading 1")
        spacing.space_before, spacing.space_after, spacing.line_spacing = Pt(before), Pt(after), 1.0
    file.styles["Caption"].paragraph_format.keep_with_next = True
    return file


def _prose(paragraph: Any, text: str) -> None:
    for piece, is_symbol in runs(text):
        paragraph.add_run(printable(piece)).italic = is_symbol or None


def _add(file: Any, part: Part, label: str) -> None:
    if isinstance(part, Table | Picture):
        caption = file.add_paragraph(style="Caption")
        caption.add_run(f"{label}\n").bold = True
        caption.add_run(printable(part.title)).italic = True
        if isinstance(part, Table):
            caption._p.addnext(parse_xml(_table(part)))
        else:
            shape = file.add_picture(io.BytesIO(part.image), width=Inches(part.width))
            shape._inline.docPr.set("descr", printable(part.title))
        if part.note:
            note = file.add_paragraph(style="Note")
            note.add_run("Note. ").italic = True
            _prose(note, part.note)
        return
    if part.title:
        file.add_paragraph(style="Caption").add_run(printable(part.title)).bold = True
    if isinstance(part, Code):
        file.add_paragraph("\n".join(map(printable, part.lines)), "Code")
        return
    for line in part.lines:
        _prose(file.add_paragraph(style="Normal" if isinstance(part, Paragraph) else "List Bullet"), line)


def _table(table: Table) -> str:
    """As XML, because the library's cells take a time that grows with the square of the rows."""
    sizes = [min(width, 45) + 3 for width in column_widths(table)]
    widths = [_TEXT_WIDTH * size // sum(sizes) for size in sizes]

    def row(cells: Sequence[str], is_header: bool, stays: bool) -> str:
        parts = []
        for j, cell in enumerate(cells):
            form = (
                f'<w:tcW w:w="{widths[j]}" w:type="dxa"/>'
                if len(cells) > 1
                else f'<w:gridSpan w:val="{len(widths)}"/>'
            )
            form += f'<w:tcBorders><w:bottom {_RULE}/></w:tcBorders><w:vAlign w:val="bottom"/>' * is_header
            side = "left" if j < table.n_labels or len(cells) == 1 else "right"
            layout = f'<w:pStyle w:val="TableText"/>{"<w:keepNext/>" * stays}<w:jc w:val="{side}"/>'
            text = "".join(
                f"<w:r><w:rPr>{'<w:b/>' * (len(cells) == 1)}{'<w:i/>' * is_symbol}</w:rPr>"
                f'<w:t xml:space="preserve">{escape(printable(piece))}</w:t></w:r>'
                for piece, is_symbol in (runs(cell) if is_header else [(cell, False)])
            )
            parts.append(f"<w:tc><w:tcPr>{form}</w:tcPr><w:p><w:pPr>{layout}</w:pPr>{text}</w:p></w:tc>")
        return f"<w:tr><w:trPr><w:cantSplit/>{'<w:tblHeader/>' * is_header}</w:trPr>{''.join(parts)}</w:tr>"

    # A short table stays on one page, with its note.
    last, is_short = len(table.rows) - (not table.note), len(table.rows) <= 20
    rows = [
        row(cells, False, len(cells) == 1 or (is_short and j < last)) for j, cells in enumerate(table.rows)
    ]
    grid = "".join(f'<w:gridCol w:w="{width}"/>' for width in widths)
    return (
        f'<w:tbl {nsdecls("w")}><w:tblPr><w:tblW w:w="{_TEXT_WIDTH}" w:type="dxa"/>'
        f'<w:tblBorders><w:top {_RULE}/><w:bottom {_RULE}/></w:tblBorders><w:tblLayout w:type="fixed"/>'
        f"</w:tblPr><w:tblGrid>{grid}</w:tblGrid>{row(table.header, True, True)}{''.join(rows)}</w:tbl>"
    )
