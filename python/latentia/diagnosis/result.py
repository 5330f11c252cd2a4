"""The result of ``fit.diagnose()``."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from latentia.results.document import Code, Notes, Paragraph, Summary
from latentia.results.findings import Finding, Skipped
from latentia.results.fit import flat_frame


@dataclass(repr=False, eq=False)
class Diagnosis:
    """The findings, problems first. A loop gives each, and ``diagnosis[0]`` the first."""

    findings: list[Finding]
    #: The checks that could not be made, with the reasons.
    skipped: list[Skipped]

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def __len__(self) -> int:
        return len(self.findings)

    def __getitem__(self, position: int) -> Finding:
        return self.findings[position]

    def to_frame(self) -> pd.DataFrame:
        """A row for each finding: ``severity``, ``kind``, ``message``, ``remedy`` and any ``syntax``."""
        names = ["severity", "kind", "message", "remedy", "syntax"]
        return flat_frame({name: [getattr(finding, name) or "" for finding in self] for name in names})

    def summary(self) -> Summary:
        """The findings and their remedies, for a terminal or a notebook."""
        problems = sum(finding.severity == "problem" for finding in self)
        counts = {"problem": problems, "caution": len(self) - problems}
        title = ", ".join(f"{count} {noun}{'s' * (count > 1)}" for noun, count in counts.items() if count)
        summary = Summary(f"latentia diagnosis: {title or 'nothing found'}")
        if not self.findings:
            summary.sections.append(Paragraph("", ["The checks that were made found nothing suspicious."]))
        for count, finding in enumerate(self, 1):
            lines = [finding.message, f"Remedy: {finding.remedy}"]
            if finding.options:
                lines.append(
                    "Options: " + ", ".join(f"{name}={value!r}" for name, value in finding.options.items())
                )
            kind = finding.kind[:1].upper() + finding.kind[1:]
            summary.sections.append(Paragraph(f"{count}. {kind} ({finding.severity})", lines))
            if finding.syntax is not None:
                summary.sections.append(Code("Corrected syntax", finding.syntax.strip("\r\n").splitlines()))
        reasons = [f"{skip.check[:1].upper()}{skip.check[1:]}: {skip.reason}." for skip in self.skipped]
        summary.sections.append(Notes("Not checked", reasons))
        return summary

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
