"""A result's plots as pictures."""

import inspect
import io
import warnings
from typing import Any

from latentia.errors import DataError, ModelError
from latentia.results.document import Notes, Paragraph, Picture

#: The largest picture on a page, in inches.
MOST_WIDTH, MOST_HEIGHT = 6.3, 7.5
_MOST_PIXELS = 3200


def pictures_of(result: Any, image_format: str) -> list[Picture | Notes]:
    """A plot that needs an argument or does not suit the model is left out. One that needs rows is named."""
    parts: list[Picture | Notes] = []
    for position, (caption, draw) in enumerate(result._figures().items()):
        options = inspect.signature(draw).parameters.values()
        if any(
            own.default is own.empty and own.kind not in (own.VAR_KEYWORD, own.VAR_POSITIONAL)
            for own in options
        ):
            continue
        try:
            picture = _picture(caption, draw, image_format)
        except (DataError, ModelError) as error:
            if isinstance(error, DataError) or not position:
                parts.append(Paragraph("", [f"The figure '{caption}' could not be drawn: {error}"]))
            continue
        if not getattr(result, "has_rows", True) and any(own.name == "observed" for own in options):
            picture.note = (
                f"The fit was saved without its rows, so no observed values are drawn. {picture.note}".strip()
            )
        parts.append(picture)
    return parts


def _picture(caption: str, draw: Any, image_format: str) -> Picture:
    import matplotlib.pyplot as plt

    before = set(plt.get_fignums())
    try:
        with plt.ioff(), warnings.catch_warnings(record=True) as raised:
            warnings.simplefilter("always")
            figure, file = draw(), io.BytesIO()
            width, height = figure.get_size_inches()
            dated = {"CreationDate": None} if image_format == "pdf" else None
            dpi = min(150, _MOST_PIXELS / max(width, height))
            figure.savefig(file, format=image_format, dpi=dpi, metadata=dated)
    finally:
        for number in set(plt.get_fignums()) - before:
            plt.close(number)
    lacks_glyphs = any("missing from" in str(warning.message) for warning in raised)
    note = "Some characters are not in matplotlib's font. Choose another with rcParams['font.family']."
    scale = min(1, MOST_WIDTH / width, MOST_HEIGHT / height)
    return Picture(caption, file.getvalue(), float(width * scale), note * lacks_glyphs)
