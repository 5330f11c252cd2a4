"""The regression part of a spatial model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Floats, product
from latentia.data.equation import Equation
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.outcome import Outcome
from latentia.data.rows import Rows
from latentia.parameters import Parameter
from latentia.results.equations import EquationsFit


@dataclass
class Trend:
    outcome: Outcome
    equation: Equation
    #: From the core's parameters, and then a 1, to the coefficients of the whitened columns.
    matrix: Floats

    @classmethod
    def of(cls, outcome: Outcome, equation: Equation, n_params: int) -> "Trend":
        return cls(outcome, equation, np.eye(len(equation.names), n_params + 1))

    def coefficients(self) -> tuple[list[Parameter], Floats]:
        """The rows of the table, and their values from the core's parameters and then a 1."""
        rows, matrix, shift = self.equation.coefficients()
        matrix = product(matrix, self.matrix)
        matrix[:, -1] += shift
        return rows, matrix

    def at(self, params: Floats, frame: Frame, rows: Rows, codes: MissingCodes) -> tuple[Floats, Floats]:
        """The linear predictor of each row with covariates, and its derivatives. Other `rows` are dropped."""
        equation = self.equation
        rows.drop(equation.predictors.missing(frame, codes), "a missing covariate")
        slopes = equation.scale * product(equation.matrix(frame, rows, codes), self.matrix)
        values = equation.centre + product(slopes, np.append(params, 1.0)[:, None])[:, 0]
        return values + equation.predictors.offset(frame, rows, codes), slopes[:, :-1]


def variances_of(fit: EquationsFit, slopes: Floats) -> Floats:
    """Of values with these derivatives in the core's parameters."""
    covariance = fit._with_covariance({}, True)["covariance"]
    return np.asarray((product(slopes, covariance) * slopes).sum(axis=1).clip(0))


def predictions(
    fit: EquationsFit, rows: Rows, name: str, values: Floats, slopes: Floats, se: bool
) -> pd.DataFrame:
    if not options.flag("se", se):
        return rows.frame(values[:, None], [name])
    return rows.frame(np.column_stack([values, np.sqrt(variances_of(fit, slopes))]), [name, f"{name}_se"])


def fitted_trend(fit: EquationsFit, trend: Trend) -> tuple[Floats, Floats]:
    """`Trend.at` for the fitted rows of a continuous outcome, from the core's tables."""
    columns, values = fit.arrays["columns"], fit.arrays["values"][:, 0]
    width, scale = columns.shape[1] - 1, trend.equation.scale
    # The table's last column is less the shift.
    slopes = scale * product(columns[:, :width], trend.matrix[:, :-1])
    return values - scale * columns[:, width] + product(slopes, fit.core_params[:, None])[:, 0], slopes
