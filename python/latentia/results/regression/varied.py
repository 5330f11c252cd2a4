"""The designs of rows that differ in a few covariates."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia.arrays import Floats
from latentia.data.frame import Frame
from latentia.data.rows import Rows

if TYPE_CHECKING:
    from latentia.specs.regression.reading import Reading


@dataclass
class Varied:
    """The first frame is read in full. In each later one, only the terms that can differ from it are."""

    reading: "Reading"
    #: That frame, with the names of its changed columns and its designs.
    _first: tuple[Frame, set[str], dict[str, Any]] | None = None
    #: By part: a row for each column of its terms, with what a unit of it adds to the design.
    _units: dict[str, Floats] = field(default_factory=dict)

    def covariates(self, changed: pd.DataFrame, names: set[str]) -> dict[str, Any]:
        """As ``Reading.covariates``. The frames are the same but for the columns `names` of each."""
        reading, frame = self.reading, Frame(changed)
        rows = Rows(frame.index)
        if self._first is None:
            self._first = (frame, names, reading.covariates(frame, rows))
            for name, part in reading.parts.items():
                self._units[name] = part.finish(part.basis.to_original()[1 + part.has_intercept :, 1:])
            return self._first[2]
        (first, first_names, designs), found = self._first, reading.offsets(frame, rows)
        for name, part in reading.parts.items():
            found[name] = designs[name]
            if columns := part.predictors.columns_using(names | first_names):
                new, old = (part.predictors.matrix(x, rows, reading.codes, columns) for x in (frame, first))
                found[name] = np.einsum("ik,kj->ij", new - old, self._units[name][columns], order="F")
                found[name] += designs[name]
        return found
