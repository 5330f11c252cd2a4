"""What a check of a fit returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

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

    #: Units × parameters: the change in each estimate that is due to the unit, ``H⁻¹ score``.
    changes: Floats
    #: Of the estimates, from the model's information ``H⁻¹``.
    covariance: Floats
    #: The parameters' names.
    names: Sequence[str]
    #: The units' labels: row labels, or those of clusters or subjects.
    labels: Sequence[Any]
    unit: str = "row"
