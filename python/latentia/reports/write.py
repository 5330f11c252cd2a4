"""From a result to the files of its report."""

import re
import zlib
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from latentia import options
from latentia.errors import ModelError, listing, quoted
from latentia.files import path_of, writable, write_whole
from latentia.reports.compose import compose
from latentia.reports.side_by_side import SideBySide
from latentia.results.reportable import Reportable

#: The module that renders each ending. Its ``render(document, stem)`` gives the file, and any beside it.
_FORMATS = {".html": "html", ".htm": "html", ".docx": "word", ".tex": "latex", ".md": "markdown"}


def report(
    result: Any, path: Any, *, title: str | None = None, figures: bool = True, diagnose: bool = False
) -> None:
    """Write a report of a result, or of several fits side by side.

    Parameters
    ----------
    result : fit, or list or dict of fits
        Several fits are compared as by `compare`. For one, this is ``result.report(path)``.
    path : str or path
        The file. Its ending gives the format: ``.html``, ``.docx``, ``.tex`` or ``.md``. LaTeX's
        figures are written beside it; the others hold theirs.
    title : str, optional
        By default the kind of model.
    figures : bool, default True
        Include the plots.
    diagnose : bool, default False
        Include the findings of a fit's ``diagnose()``. They may name rows of the data.
    """
    given = path_of(path)
    if (form := _FORMATS.get(given.suffix.lower())) is None:
        raise ModelError(
            f"the ending of {quoted(given.name)} names no format of report. Use one of {listing(_FORMATS)}."
        )
    if not isinstance(title, str | None):
        raise ModelError(f"title must be text, not {quoted(title)}.")
    if isinstance(result, Mapping | list | tuple):
        result = SideBySide.of(result)
    if not isinstance(result, Reportable):
        raise ModelError(
            f"report() takes a result, or a list or dict of fits to compare, not {type(result).__name__}."
        )
    target = writable(given, "write the report")
    image_format = ("pdf" if form == "latex" else "png") if options.flag("figures", figures) else None
    document = compose(result, title, image_format, options.flag("diagnose", diagnose))
    content, beside = import_module(f"latentia.reports.{form}").render(document, _portable(target.stem))
    for name, picture in beside.items():
        write_whole(writable(target.with_name(name), "write the report's figure"), picture)
    write_whole(target, content)


def _portable(stem: str) -> str:
    """A name that TeX can read. Different names stay different."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "-", stem)[:100]
    return plain if plain == stem else f"{plain}-{zlib.crc32(ascii(stem).encode()):08x}"
