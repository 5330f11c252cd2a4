"""One model fitted in several sizes: a table whose rows are fits."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, NamedTuple

import numpy as np
import pandas as pd

from latentia import options
from latentia.errors import ModelError, listing, quoted
from latentia.results.calls import Recorded, plain
from latentia.results.document import Notes, Summary, Table, number
from latentia.results.fit import AnyFit, flat_frame
from latentia.results.prose.methods import shared_sentences

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: The information criteria, with their headings. Lower is better.
CRITERIA = {"aic": "AIC", "bic": "BIC", "sabic": "SABIC"}


class Column(NamedTuple):
    """A measure or key, and how the printed table shows it."""

    name: str
    heading: str
    digits: int = 3


@dataclass
class Candidate(Generic[AnyFit]):
    """A row. It has no fit if the model could not be fitted."""

    fit: AnyFit | None
    measures: dict[str, float] = field(default_factory=dict)
    #: A few words, such as "not identified". Such a row is never the best.
    problem: str = ""
    #: Why there is no fit.
    error: str = ""


def by_factors(
    row: Callable[[int], Candidate[AnyFit]], sizes: list[int]
) -> tuple[dict[int, Candidate[AnyFit]], AnyFit, list[str]]:
    """The rows, the first fit and the warnings. A size that cannot be fitted says why, unless none can."""
    candidates: dict[int, Candidate[AnyFit]] = {}
    for size in sizes:
        try:
            candidates[size] = row(size)
        except ModelError as error:
            candidates[size] = Candidate(None, problem="not fitted", error=str(error))
    if not (fits := [each.fit for each in candidates.values() if each.fit]):
        raise ModelError(candidates[sizes[0]].error)
    messages = {size: each.fit.warnings if each.fit else [each.error] for size, each in candidates.items()}
    return candidates, fits[0], [f"n_factors={size}: {text}" for size in sizes for text in messages[size]]


@dataclass(kw_only=True, repr=False, eq=False)
class Comparison(Recorded, Generic[AnyFit]):
    """Fits to the same rows. ``comparison[3]`` is a fit, and a loop gives each fit in turn."""

    title: str
    #: The options that vary. With two, a row's key is a pair.
    keys: Sequence[Column]
    candidates: dict[Any, Candidate[AnyFit]]
    #: The printed tables, by title. Columns without a value are left out.
    tables: dict[str, Sequence[Column]]
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def fits(self) -> dict[Any, AnyFit]:
        """The fits by key, without the rows that could not be fitted."""
        return {key: row.fit for key, row in self.candidates.items() if row.fit is not None}

    def __getitem__(self, key: Any) -> AnyFit:
        key = self._completed(tuple(key) if isinstance(key, list) else key)
        if isinstance(key, slice) or key not in self.candidates:
            raise ModelError(
                f"the comparison has no row {quoted(key)}. Its rows, by "
                f"{' and '.join(column.name for column in self.keys)}, are {listing(self.candidates)}."
            )
        if (fit := self.candidates[key].fit) is None:
            raise ModelError(f"{self.label(key)} could not be fitted: {self.candidates[key].error}")
        return fit

    def __iter__(self) -> Iterator[AnyFit]:
        return iter(self.fits.values())

    def __len__(self) -> int:
        return len(self.fits)

    def __contains__(self, key: object) -> bool:
        return self._completed(key) in self.fits

    def parts(self, key: Any) -> tuple[Any, ...]:
        """A row's value of each option that varies."""
        return tuple(key) if len(self.keys) > 1 else (key,)

    def label(self, key: Any) -> str:
        """A row as the options that give it: ``n_classes=3``."""
        return ", ".join(
            f"{column.name}={part!r}" for column, part in zip(self.keys, self.parts(key), strict=True)
        )

    def best(self, criterion: str = "bic") -> AnyFit:
        """The fit with the lowest "bic", "aic" or "sabic" among those that converged and are identified.

        Bayesian fits also have "dic", "waic" and "looic".
        """
        key = self.lowest(options.choice("criterion", criterion, [*CRITERIA, "dic", "waic", "looic"]))
        if key is None:
            if all(row.problem for row in self.candidates.values()):
                problems = listing(dict.fromkeys(row.problem for row in self.candidates.values()))
                raise ModelError(f"no sound fit has a value of {criterion}: each is marked, with {problems}.")
            raise ModelError(
                f"no sound fit has a value of {criterion}. Least-squares fits have no criteria, and only "
                "Bayesian fits have dic, waic and looic."
            )
        return self[key]

    def lowest(self, measure: str) -> Any:
        """The key of the sound row with the lowest value; None if there is none."""
        values = {
            key: row.measures.get(str(measure), math.nan)
            for key, row in self.candidates.items()
            if not row.problem
        }
        return min(
            (key for key in values if not math.isnan(values[key])), key=values.__getitem__, default=None
        )

    def to_frame(self) -> pd.DataFrame:
        """The table: the keys, every measure, and ``problem``, which is empty for a sound fit."""
        rows, parts = self.candidates.values(), [self.parts(key) for key in self.candidates]
        shown = [column.name for columns in self.tables.values() for column in columns]
        names = dict.fromkeys([*shown, *(name for row in rows for name in row.measures)])
        frame = flat_frame(
            {column.name: [part[j] for part in parts] for j, column in enumerate(self.keys)}
            | {name: [row.measures.get(name, math.nan) for row in rows] for name in names}
            | {"problem": [row.problem for row in rows]}
        )
        return frame.set_axis(pd.Index(list(self.candidates)))

    def summary(self) -> Summary:
        """The table, for a terminal or a notebook."""
        tables = [
            self._table(title, columns, not j) for j, (title, columns) in enumerate(self.tables.items())
        ]
        starred = any(self.lowest(name) is not None for name in CRITERIA)
        notes = ["* marks the lowest value among the fits without a problem."] * starred + self.notes
        return Summary(
            f"latentia {self.title}", [Notes("Warnings", self.warnings), *tables, Notes("Notes", notes)]
        )

    def plot(self, measures: options.Names | None = None, **style: Any) -> "Figure":
        """Draw the information criteria, or the named `measures`, against the size of the model."""
        from latentia.plots.criteria import plot_criteria

        return plot_criteria(self, measures, **style)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _members(self) -> dict[str, AnyFit]:
        return {f"[{plain(key)!r}]": fit for key, fit in self.fits.items()}

    def _methods(self) -> list[str]:
        rows = "; ".join(map(self.label, self.candidates))
        return [*shared_sentences(list(self)), f"These versions were compared: {rows}."]

    def _figures(self) -> dict[str, Callable[[], "Figure"]]:
        return {"Comparison of the Models": self.plot}

    def _completed(self, key: Any) -> Any:
        """Half of a pair is enough if only one row has it."""
        rows = [row for row in self.candidates if key in self.parts(row)] if np.isscalar(key) else []
        return rows[0] if len(rows) == 1 else key

    def _table(self, title: str, columns: Sequence[Column], is_first: bool) -> Table:
        cells = [(column.heading, self._cells(column)) for column in columns]
        if is_first:
            cells.append(("Problem", [row.problem for row in self.candidates.values()]))
        cells = [(heading, values) for heading, values in cells if any(values)]
        rows = [
            [*map(str, self.parts(key)), *(values[j] for _, values in cells)]
            for j, key in enumerate(self.candidates)
            if any(values[j] for _, values in cells)
        ]
        header = [*(column.heading for column in self.keys), *(heading for heading, _ in cells)]
        return Table(title, rows, header, len(self.keys))

    def _cells(self, column: Column) -> list[str]:
        cells = [number(row.measures.get(column.name), column.digits) for row in self.candidates.values()]
        if column.name not in CRITERIA:
            return cells
        lowest = self.lowest(column.name)
        return ["*" * (key == lowest) + cell for key, cell in zip(self.candidates, cells, strict=True)]
