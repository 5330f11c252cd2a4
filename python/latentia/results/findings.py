"""What a check of a fit returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from latentia.arrays import Floats


@dataclass
class Finding:
    """One thing that is wrong or suspicious."""

    #: A few fixed words, such as "Heywood case" or "reversed item".
    kind: str
    #: What was seen and what to do, each in whole sentences.
    message: str
    remedy: str
    #: "problem" if results cannot be trusted as they stand; "caution" if they deserve a look.
    severity: str = "caution"
    #: The variables, parameters or row labels concerned.
    names: Sequence[Any] = ()
    #: The whole corrected model, where syntax can cure it.
    syntax: str | None = None
    #: Options that cure it, for the same call.
    options: dict[str, Any] = field(default_factory=dict)
    #: Words that mark the fit's warnings about the same thing, which are then not listed again.
    covers: Sequence[str] = ()


@dataclass
class Skipped:
    """A check that could not be made."""

    check: str
    reason: str


@dataclass
class Influence:
    """How each independent unit pulls on the estimates."""

    #: Units × parameters: the change in each estimate that is due to the unit, ``H⁻¹ score``, with its
    #: sampling weight. A factor that is common to a column does not matter.
    changes: Floats
    #: The parameters' names.
    names: Sequence[str]
    #: The label of each unit's first row.
    labels: "pd.Index[Any]"
    unit: str = "row"
    #: How many observations each unit stands for, if not one.
    counts: Floats | None = None
