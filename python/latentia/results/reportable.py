"""The method that every reported result shares, and what a result may override to report better."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from latentia.results.document import Notes, Summary, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Reportable:
    """A result that can be written up. Its summary alone is enough for a true report."""

    warnings: list[str]

    def summary(self) -> Summary:
        """The result as tables, for a terminal or a notebook."""
        raise NotImplementedError

    def report(
        self, path: Any, *, title: str | None = None, figures: bool = True, diagnose: bool = False
    ) -> None:
        """Write the method, rows, results, figures, warnings, versions and code to a file.

        An existing file is replaced only once the new one is whole.

        Parameters
        ----------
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
        from latentia.reports.write import report

        report(self, path, title=title, figures=figures, diagnose=diagnose)

    def _methods(self) -> list[str]:
        """Sentences for a report's methods paragraph: the model, its estimator and its standard errors.

        Without any, the report quotes the summary's facts. It always adds the survey design, the rows
        and the software. A comparison keeps the sentences that all its fits share.
        """
        return []

    def _headline(self) -> str:
        """The sentence that opens a report's results."""
        return ""

    def _report_sections(self) -> list[Table | Notes]:
        """A report's tables and notes, which it then sets in APA style."""
        return self.summary().sections

    def _figures(self) -> dict[str, Callable[[], "Figure"]]:
        """What draws each of a report's figures, by its caption."""
        return {}
