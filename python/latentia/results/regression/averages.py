"""Averages of predictions over rows, and tables of their differences with tests."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Floats, Positions, product
from latentia.data.frame import Frame
from latentia.data.rows import Rows
from latentia.errors import DataError, ModelError, quoted, suggestion
from latentia.results.fit import flat_frame
from latentia.results.intervals import student_columns
from latentia.results.invariance.multiplicity import adjusted
from latentia.results.regression.predictions import Predicted, refuse_overflow

if TYPE_CHECKING:
    from latentia.results.regression.formula_fit import FormulaFit
    from latentia.specs.regression.reading import Reading

#: Rows of one table.
MAX_CELLS = 10_000


@dataclass
class Averages:
    """Estimates with their derivatives in the fixed parameters."""

    #: A row for each cell, which says what it is.
    labels: pd.DataFrame
    #: Cells × outcomes × (the value, then its derivatives). Categories have an outcome for each level.
    numbers: Floats
    outcomes: list[str]
    #: Added to the values in a table. Differences have none.
    centre: float = 0.0

    @classmethod
    def of(
        cls,
        fit: "FormulaFit",
        scale: str,
        covariates: dict[str, Any],
        labels: pd.DataFrame,
        cells: Positions,
        shares: Floats,
    ) -> "Averages":
        """Row `i` of the `covariates` adds ``shares[i]`` times its prediction to the cell ``cells[i]``."""
        predicted = Predicted.of(fit.reading, scale)
        arrays = covariates | {"cells": cells.astype(np.uint32)[:, None], "shares": shares[:, None]}
        found = fit._fixed_answer({"quantity": predicted.quantity, "cells": len(labels)}, arrays)
        numbers = predicted.scale * np.hstack([found["values"], found["gradients"].T])
        refuse_overflow(numbers)
        numbers = numbers.reshape(len(predicted.names), len(labels), -1).swapaxes(0, 1)
        return cls(labels, numbers, predicted.names, predicted.centre)

    @classmethod
    def joined(cls, parts: list["Averages"]) -> "Averages":
        labels = pd.concat([part.labels for part in parts], ignore_index=True)
        return cls(
            labels, np.concatenate([part.numbers for part in parts]), parts[0].outcomes, parts[0].centre
        )

    def less(self, other: "Averages") -> "Averages":
        return Averages(self.labels, self.numbers - other.numbers, self.outcomes)

    def named(self, **first: Any) -> "Averages":
        """With further labels in front."""
        labels = pd.concat([pd.DataFrame(first, index=self.labels.index), self.labels], axis=1)
        return Averages(labels, self.numbers, self.outcomes, self.centre)

    def table(self, fit: "FormulaFit", level: object, adjust: object = "none") -> pd.DataFrame:
        level, adjust = (
            options.proportion("level", level),
            options.choice("adjust", adjust, ["none", "holm", "bonferroni"]),
        )
        numbers = self.numbers.reshape(-1, self.numbers.shape[2])
        gradients, covariance = numbers[:, 1:], fit._fixed()[1]
        se = np.full(len(numbers), np.nan)
        if covariance is not None:
            se = np.sqrt(np.maximum((product(gradients, covariance) * gradients).sum(axis=1), 0))
            se[leans_on(gradients, fit._unknown())] = np.nan
        degrees = fit._degrees(gradients)
        level = level if adjust == "none" else 1 - (1 - level) / len(se)
        tests = student_columns(self.centre + numbers[:, 0], se, level, degrees)
        tests["pvalue"] = adjusted(tests["pvalue"], adjust)
        repeated = self.labels.loc[self.labels.index.repeat(len(self.outcomes))]
        columns: dict[str, Any] = {}
        for name, column in repeated.items():
            # A covariate may be called "se" or "z".
            is_taken = name in (*tests, "df", "outcome", *columns)
            columns[f"{name}_value" if is_taken else str(name)] = column.tolist()
        if len(self.outcomes) > 1:
            columns["outcome"] = self.outcomes * len(self.labels)
        return flat_frame(columns | tests | ({"df": degrees} if np.isfinite(degrees).any() else {}))


def leans_on(gradients: Floats, directions: Floats) -> Any:
    """Whether each estimate moves along any of the orthonormal `directions`."""
    along = np.linalg.norm(np.einsum("ij,jk->ik", gradients, directions), axis=1)
    return along > 1e-5 * np.linalg.norm(gradients, axis=1)


def factor_levels(reading: "Reading") -> dict[str, list[Any]]:
    """The levels of each column that a term takes as categorical, the reference first."""
    return {
        part.predictors.formula.variables[position].columns()[0].text: levels
        for part in reversed(reading.parts.values())
        for position, levels in part.predictors.levels.items()
    }


def require_covariate(reading: "Reading", name: object) -> str:
    if not isinstance(name, str) or name not in reading.columns:
        raise ModelError(
            f"{quoted(name)} is not a covariate of the model.{suggestion(str(name), reading.columns)}"
        )
    return name


def given_values(reading: "Reading", at: object) -> dict[str, list[Any]]:
    """The option `at`."""
    if at is not None and not hasattr(at, "items"):
        raise ModelError("at must give values by column, as in {'age': [40, 60]}.")
    given: Any = at or {}
    found = {require_covariate(reading, name): options.several(values) for name, values in given.items()}
    for name, values in found.items():
        if not values or pd.isna(np.array(values, dtype=object)).any():
            raise ModelError(f"at needs one or more values for {quoted(name)}, none of them missing.")
    return found


def crossed(values: dict[str, list[Any]], most: int = MAX_CELLS) -> pd.DataFrame:
    """Every combination, with the last column varying fastest. Without columns there is one row."""
    if (size := np.prod([float(len(own)) for own in values.values()])) > most:
        raise ModelError(
            f"the covariates have {size:,.0f} combinations; the limit is {most:,}. Name fewer, fix some "
            "with at, or use weights='observed'."
        )
    if not values:
        return pd.DataFrame(index=pd.RangeIndex(1))
    return pd.MultiIndex.from_product(list(values.values()), names=list(values)).to_frame(index=False)


def rows_to_average(fit: "FormulaFit", data: Any, others: list[str]) -> tuple[pd.DataFrame, Floats]:
    """The covariates and the columns `others`, in the rows that have all covariates, with their weights."""
    if (frame := fit.snapshot.frame if data is None else Frame(data)) is None:
        raise DataError(
            "this averages over the fitted rows, and a saved fit holds no frame. Pass it as data."
        )
    reading, rows, weights = fit.reading, Rows(frame.index), None
    if data is None:
        rows, weights = fit.rows, fit._case_weights()
    else:
        rows.drop(reading.missing(frame), "a missing covariate")
    precisions = [name for name in frame.names if name == reading.request.weights]
    frame.require(names := list(dict.fromkeys([*reading.columns, *others, *precisions])))
    columns = {name: rows.select(frame.column(name).array) for name in names}
    return pd.DataFrame(columns, pd.RangeIndex(rows.n_used)), np.ones(
        rows.n_used
    ) if weights is None else weights
