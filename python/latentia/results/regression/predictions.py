"""Quantities that a regression predicts for each row, with their names and units."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Floats
from latentia.data.rows import Rows
from latentia.errors import DataError, ModelError
from latentia.families import CONTINUOUS

if TYPE_CHECKING:
    from latentia.results.regression.formula_fit import FormulaFit
    from latentia.specs.regression.reading import Reading

MAX_QUANTILES = 100


@dataclass
class Predicted:
    #: ``regression::answers::Quantity``.
    quantity: Any
    names: list[str]
    #: The user's units are ``centre + scale * value``.
    centre: float
    scale: float
    has_errors: bool = False

    @classmethod
    def of(cls, reading: "Reading", kind: object, quantiles: object = None, se: bool = False) -> "Predicted":
        kind = options.choice("kind", kind, ["response", "link", "sd", "zero"], {"mean": "response"})
        request, label = reading.request, reading.label
        is_continuous = request.family in CONTINUOUS
        if reading.levels and (quantiles is not None or kind in ("sd", "zero")):
            raise ModelError(f"an outcome of family={request.family!r} has only probabilities and a link.")
        if quantiles is not None:
            shares = [options.proportion("quantiles", share) for share in options.several(quantiles)]
            if kind != "response" or not 0 < len(shares) <= MAX_QUANTILES:
                raise ModelError(f"give either kind, or from 1 to {MAX_QUANTILES} quantiles.")
            if se and not is_continuous:
                raise ModelError("the quantiles of a count move in steps, so they have no standard errors.")
            return cls(
                {"quantiles": shares}, [f"q{share:g}" for share in shares], reading.centre, reading.scale, se
            )
        if kind == "zero":
            if is_continuous and request.zeros == "plain" and request.limits[0] is None:
                raise ModelError("kind='zero' needs a count, a hurdle or a left limit.")
            return cls(kind, [kind], 0.0, 1.0, se)
        if kind == "sd":
            return cls(kind, [kind], 0.0, reading.scale, se)
        levels = reading.levels if kind == "response" else reading.levels[1:] * (request.family == "nominal")
        return cls(kind, [str(level) for level in levels] or [label], reading.centre, reading.scale, se)

    def frame(self, fit: "FormulaFit", rows: Rows, arrays: dict[str, Any]) -> pd.DataFrame:
        if self.has_errors:
            arrays = arrays | {"covariance": covariance_of(fit)}
        found = fit._fixed_answer({"quantity": self.quantity}, arrays)
        values = self.centre + self.scale * found["values"]
        if not self.has_errors:
            return rows.frame(values, self.names)
        names = self.names + [f"{name}_se" for name in self.names]
        return rows.frame(np.hstack([values, self.scale * found["errors"]]), names)


def refuse_overflow(means: Floats) -> None:
    """For means that are to be differenced or squared."""
    if (np.abs(means) > 1e150).any():
        raise DataError("the model's mean overflows for some of these rows. Check their units and codes.")


def covariance_of(fit: "FormulaFit") -> Floats:
    if (covariance := fit._fixed()[1]) is None:
        raise ModelError("this fit has no standard errors.")
    return covariance
