"""A result's plots as pictures."""

import io
import warnings
from typing import Any

from latentia.errors import DataError, ModelError
from latentia.results.document import Notes, Paragraph, Picture

#: The largest picture on a page, in inches.
MOST_WIDTH, MOST_HEIGHT = 6.5, 7.5
_MOST_PIXELS = 3200


def pictures_of(result: Any, image_format: str) -> list[Picture | Notes]:
    """A plot that does not suit the model is left out. One that needs absent rows is named."""
    parts: list[Picture | Notes] = []
    for position, (caption, draw) in enumerate(result._figures().items()):
        try:
            parts.append(_picture(caption, draw, image_format))
        except (DataError, ModelError) as error:
            if isinstance(error, DataError) or not position:
                parts.append(Paragraph("", [f"{caption} could not be drawn: {error}"]))
    if parts and not getattr(result, "has_rows", True):
        parts.append(Paragraph("", ["The fit was saved without its rows, so no observed values are drawn."]))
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
