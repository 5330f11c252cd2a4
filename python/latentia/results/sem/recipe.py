"""How a structural equation model was fitted."""

import json
from dataclasses import dataclass

from latentia.data.missing import MissingCodes
from latentia.options import Runtime
from latentia.syntax.automatic import Conventions


@dataclass
class Method:
    """How a model was estimated and tested."""

    #: As the user knows it, such as "MLR".
    name: str
    estimator: str
    se: str
    test: str
    information: str
    #: "fiml", "listwise" or "pairwise".
    missing: str
    bootstrap: int
    seed: int
    max_iter: int
    n_starts: int | None = None

    def is_plain_ml(self, has_gaps: bool) -> bool:
        """Whether all results follow from one covariance matrix and the expected information."""
        usual = (self.estimator, self.test, self.information) == ("ml", "standard", "expected")
        return usual and self.se in ("standard", "none") and not has_gaps

    def for_core(self, has_gaps: bool, places: list[str]) -> str:
        """The JSON form of the core's `Options`."""
        extras = {
            "missing": self.missing if has_gaps else "listwise",
            "settings": {"max_iter": self.max_iter, "n_starts": self.n_starts},
            "places": places,
        }
        return json.dumps(vars(self) | extras)


@dataclass
class Recipe:
    """What it takes to fit the model again, or to apply it to new rows."""

    kind: str
    syntax: str
    conventions: Conventions
    method: Method
    #: The model and options as the core reads them.
    model: str
    options: str
    group: str | None
    products: dict[str, list[str]]
    codes: MissingCodes
    runtime: Runtime
