"""One document, as data, for any result."""

from dataclasses import replace
from typing import Any

from latentia.errors import ModelError
from latentia.reports.code import code_of
from latentia.reports.figures import pictures_of
from latentia.results.calls import VERSIONS
from latentia.results.document import Code, Document, Notes, Paragraph, Part, Table
from latentia.results.prose import apa, methods

_NAMES = {
    "CFA": "Confirmatory factor analysis",
    "SEM": "Structural equation model",
    "EFA": "Exploratory factor analysis",
    "SAM": "Structural-after-measurement model",
}


def compose(result: Any, title: str | None, image_format: str | None, diagnose: bool) -> Document:
    """Without an `image_format` there are no figures."""
    kind = methods.kind_of(result.summary())
    sections = [part for part in result._report_sections() if part.title != "Warnings"]
    tables = [part for part in sections if isinstance(part, Table) and part.rows]
    named = [replace(table, title=table.title or "Analysis and Sample") for table in tables]
    notes = [part for part in sections if not isinstance(part, Table) and part.lines]
    chapters: dict[str, list[Part]] = {
        "Method": [Paragraph("", [methods.paragraph(result)])],
        "Warnings": [_warnings(result.warnings)],
        "Diagnosis": _diagnosis(result) if diagnose else [],
        "Results": [
            *(Paragraph("", [text]) for text in [result._headline()] if text),
            *(part for table in named for part in apa.styled(table)),
            *notes,
        ],
        "Figures": [*pictures_of(result, image_format)] if image_format else [],
        "Reproducing This Analysis": _reproduction(result),
    }
    default = _NAMES.get(kind, kind[:1].upper() + kind[1:])
    return Document(default if title is None else title, {name: own for name, own in chapters.items() if own})


def _warnings(messages: list[str]) -> Notes:
    if not messages:
        return Paragraph("", ["There were no warnings."])
    return Notes("", [message[:1].upper() + message[1:] for message in messages])


def _diagnosis(result: Any) -> list[Part]:
    if not hasattr(result, "diagnose"):
        raise ModelError("diagnose=True is for a single fit. Report one of the fits, or leave it out.")
    return [part for part in result.diagnose().summary().sections if part.lines]


def _reproduction(result: Any) -> list[Part]:
    call = result.call
    versions = ", ".join(
        f"{name} {version}" for name, version in (call.versions if call else VERSIONS).items()
    )
    if call is None:
        return [
            Paragraph("", [f"No call was recorded for this result. The report was written with {versions}."])
        ]
    seeds = {own.given("seed", 0) for own in methods.origins(call)}
    seed = "0, the default" if seeds == {0} else " and ".join(sorted(str(own) for own in seeds if own))
    seed += " where the code sets it, and otherwise 0" * (0 in seeds and len(seeds) > 1)
    text = f"Software: {versions}. Seed of any random steps: {seed}. The number of threads changes no result."
    return [Paragraph("", [text]), Code("", code_of(call))]
