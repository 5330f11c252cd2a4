"""What the results that are tables, and not fitted models, share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from latentia.results.calls import Recorded
from latentia.results.document import Notes, Summary, Table, number


@dataclass(kw_only=True, repr=False, eq=False)
class Report(Recorded, ABC):
    n_obs: int
    #: The rows that were left out, by reason.
    dropped: dict[str, int]
    warnings: list[str]

    @abstractmethod
    def summary(self) -> Summary:
        """The result as tables, for a terminal or a notebook."""

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _summary(self, title: str, facts: list[list[str]], *sections: Table | Notes) -> Summary:
        counts = [["Number of observations", str(self.n_obs)]]
        counts += [[f"Rows left out for {reason}", str(count)] for reason, count in self.dropped.items()]
        return Summary(
            f"latentia {title}", [Notes("Warnings", self.warnings), Table("", counts + facts), *sections]
        )


def table_of(
    title: str, frame: pd.DataFrame, headings: Mapping[str, str], n_labels: int = 1, by: Sequence[str] = ()
) -> Table:
    """The columns in `headings`, under a heading wherever those in `by` change."""

    def cell(value: Any) -> str:
        return number(value) if isinstance(value, float) else str(value)

    rows: list[list[str]] = []
    last = ""
    for record in frame.to_dict("records"):
        if (heading := ", ".join(str(record[name]) for name in by)) != last:
            rows.append([last := heading])
        rows.append([cell(record[name]) for name in headings])
    return Table(title, rows, list(headings.values()), n_labels)


def interval_headings(level: float) -> dict[str, str]:
    return {"ci_lower": f"{50 - 50 * level:.4g}%", "ci_upper": f"{50 + 50 * level:.4g}%"}
