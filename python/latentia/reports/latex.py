"""A document as LaTeX for pdfLaTeX, XeLaTeX or LuaLaTeX, with its figures in files beside it."""

import re
import unicodedata
from collections.abc import Sequence

from latentia.results.document import Code, Document, Paragraph, Part, Picture, Table, printable
from latentia.results.prose.apa import PAGE_WIDTH, column_widths, runs

_PREAMBLE = r"""\documentclass[11pt]{article}
\usepackage[margin=1in]{geometry}
\usepackage{iftex, array, booktabs, longtable, graphicx}
% \glyph{character}{code} prints the code where the font lacks the character. For other scripts,
% compile with LuaLaTeX or XeLaTeX, and name fonts that have them in \setmainfont and \setmonofont.
\ifPDFTeX
  \usepackage[T1]{fontenc}
  \usepackage{lmodern}
  \newcommand{\glyph}[2]{[U+#2]\allowbreak}
\else
  \usepackage{fontspec}
  \newcommand{\glyph}[2]{\iffontchar\font"#2\relax#1\else[U+#2]\allowbreak\fi}
\fi
\newcommand{\tabletitle}[3]{\multicolumn{#1}{@{}l}{\makebox[0pt][l]{%
  \parbox[b]{\linewidth}{\normalsize\textbf{#2}\\\textit{#3}}}}}
\newcolumntype{L}[1]{>{\raggedright\arraybackslash}p{#1\linewidth}}
\setlength{\parindent}{0pt}
\setlength{\parskip}{0.6em}
\setlength{\tabcolsep}{5pt}
\setlength{\LTpost}{0.3em}
\setlength{\LTleft}{0pt}
\setlength{\LTright}{0pt}
\raggedright
\begin{document}"""

_SPECIAL = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\textquotedbl{}",
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
    # After a line's end, these would be read as its options.
    "[": "{[}",
    "*": "{*}",
    "−": "$-$",
    "×": r"$\times$",
    "±": r"$\pm$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "²": r"\textsuperscript{2}",
    "–": "--",
    "Δ": r"$\Delta$",
}
#: Greek letters by their Unicode names. TeX has no omicron or final sigma.
_SPECIAL |= {
    letter: f"$\\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}$"
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
#: The accented letters that every engine has.
_LATIN = {chr(code) for code in range(0xC0, 0x17F)} - set("×÷ĦħĸĿŀŉŦŧ")
_LIGATURE = re.compile(r"(?<=-)(?=-)|(?<=,)(?=,)")


def render(document: Document, stem: str) -> tuple[bytes, dict[str, bytes]]:
    blocks, files = [_PREAMBLE, rf"{{\centering\Large\bfseries {_text(document.title)}\par}}"], {}
    for heading, parts in document.numbered().items():
        blocks.append(rf"\section*{{{_text(heading)}}}")
        for part, label in parts:
            if isinstance(part, Picture):
                files[name := f"{stem}-{label.lower().replace(' ', '-')}.pdf"] = part.image
                blocks.append(_picture(part, label, name))
            else:
                blocks.append(_part(part, label))
    return "\n\n".join([*blocks, "\\end{document}\n"]).encode(), files


def _text(text: str) -> str:
    def escaped(character: str) -> str:
        is_plain = character.isascii() or character in _LATIN
        return _SPECIAL.get(
            character, character if is_plain else rf"\glyph{{{character}}}{{{ord(character):04X}}}"
        )

    def broken(run: str) -> str:
        step = len(run) + 1 if " " in run or len(run) < 20 else 10
        return r"\allowbreak{}".join(
            "".join(map(escaped, run[j : j + step])) for j in range(0, len(run), step)
        )

    pieces = _LIGATURE.split(unicodedata.normalize("NFC", printable(text)))
    # A long word may break after every tenth character.
    words = [re.split(r"(\S{20,})", piece) for piece in pieces]
    return "{}".join("".join(map(broken, parts)) for parts in words)


def _prose(text: str) -> str:
    return "".join(rf"\textit{{{piece}}}" if is_symbol else _text(piece) for piece, is_symbol in runs(text))


def _note(text: str) -> str:
    return f"\n{{\\footnotesize\\textit{{Note.}} {_prose(text)}\\par}}" * bool(text)


def _part(part: Part, label: str) -> str:
    assert not isinstance(part, Picture)
    if isinstance(part, Table):
        return _table(part, label) + _note(part.note)
    title = f"\\textbf{{{_text(part.title)}}}\\par\\nopagebreak\n" * bool(part.title)
    if isinstance(part, Code):
        # Not verbatim, which a user's text could end.
        lines = [r"\mbox{}" + _text(line).replace(" ", r"\ ") + r"\par" for line in part.lines]
        return "\n".join([title + r"\smallskip{\small\ttfamily\setlength{\parskip}{0pt}", *lines, "}"])
    if isinstance(part, Paragraph):
        return title + "\n\n".join(map(_prose, part.lines))
    items = [rf"\item {_prose(line)}" for line in part.lines]
    return "\n".join([title + r"\begin{itemize}", *items, r"\end{itemize}"])


def _picture(picture: Picture, label: str, name: str) -> str:
    lines = [
        r"\begin{minipage}{\linewidth}",
        rf"\textbf{{{label}}}\par\textit{{{_text(picture.title)}}}\par\smallskip",
        rf"\includegraphics[width={picture.width:.2f}in]{{{name}}}\par{_note(picture.note)}",
        r"\end{minipage}",
    ]
    return "\n".join(lines)


def _table(table: Table, label: str) -> str:
    widths, size = column_widths(table), len(table.header)
    room = max(0.25 * PAGE_WIDTH, PAGE_WIDTH - sum(widths[table.n_labels :]) - 2.5 * size)
    # A character that the font lacks takes the room of its code.
    names = [
        max(
            [
                widths[j],
                *(len(row[j]) + 7 * _text(row[j]).count(r"\glyph") for row in table.rows if len(row) > 1),
            ]
        )
        for j in range(table.n_labels)
    ]
    # Names wrap only if they are too long for the page.
    columns = "".join(
        "l" if sum(names) <= room else f"L{{{width * room / sum(names) / PAGE_WIDTH:.2f}}}" for width in names
    )
    columns += "r" * (size - table.n_labels)

    def line(row: Sequence[str]) -> str:
        if len(row) == 1:
            return rf"\multicolumn{{{size}}}{{@{{}}l}}{{\textbf{{{_text(row[0])}}}}} \\*"
        return r"\quad " * row[0].startswith(" ") + " & ".join(map(_text, row)) + r" \\"

    head = [r"\toprule", " & ".join(map(_prose, table.header)) + r" \\", r"\midrule"]
    title = rf"\tabletitle{{{size}}}{{{label}}}{{{_text(table.title)}}} \\[2pt]"
    return "\n".join(
        [
            rf"{{\small\begin{{longtable}}{{@{{\extracolsep{{\fill}}}}{columns}@{{}}}}",
            *[title, *head, r"\endfirsthead", *head, r"\endhead", r"\bottomrule", r"\endfoot"],
            *map(line, table.rows),
            r"\end{longtable}}",
        ]
    )
