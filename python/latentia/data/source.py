"""What a model reads from: the frame, and the rows that the shared options leave in use."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

import numpy as np

from latentia import options
from latentia.arrays import Flags
from latentia.data.design import DesignColumns
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes, NaValues
from latentia.data.rows import Rows
from latentia.options import SURVEY


class FitOptions(TypedDict, total=False):
    """The options for starts, standard errors and the sampling design. `latentia.lca` describes them."""

    n_starts: int | None
    max_iter: int
    seed: int
    na_values: NaValues
    n_jobs: int | None
    executor: Any
    progress: bool | None
    information: str
    se: str | None
    bootstrap: int | None
    sampling_weights: str | None
    frequency: str | None
    cluster: str | None
    strata: str | None
    estimator: str | None
    priors: Mapping[str, str] | None
    draws: int | None
    chains: int | None
    warmup: int | None
    target_accept: float | None


@dataclass
class Source:
    """What a reader reads from. It may drop and reorder `rows`, and add to `warnings`."""

    frame: Frame
    rows: Rows
    codes: MissingCodes
    survey: DesignColumns
    #: The columns that the common options use.
    taken: list[str]
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, data: Any, common: FitOptions) -> "Source":
        frame = Frame(data)
        rows, codes = Rows(frame.index), MissingCodes(common.get("na_values"), frame)
        survey = DesignColumns(frame, rows, codes, **{option: common.get(option) for option in SURVEY})
        return cls(frame, rows, codes, survey, list(survey.names.values()))

    def items(self, items: options.Names | None) -> list[str]:
        """The named columns, by default all that have no other role."""
        return self.frame.items(items, self.taken)

    def drop(self, unusable: Flags, reason: str) -> None:
        """Leave out rows. `unusable` has one entry for each row in use."""
        flags = np.zeros(self.frame.n_rows, dtype=bool)
        flags[self.rows.select(np.arange(self.frame.n_rows))[unusable]] = True
        self.rows.drop(flags, reason)
