"""Classes in which the observed variables are multivariate normal, with structured moments."""

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.arrays import Flags, Floats
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import count_observed, screen_rows, usual_ranges
from latentia.data.responses import Responses
from latentia.data.rows import Rows
from latentia.data.variables import read_variables
from latentia.errors import ModelError, listing
from latentia.models.lpa.checks import check_variables
from latentia.models.lpa.profiles import Profiles
from latentia.models.sem.classes.admissible import on_boundary
from latentia.models.sem.classes.structure import BRIEF, SCOPES, StructuredClasses
from latentia.results.mixture.measurement import Scores


@dataclass
class NormalClasses(StructuredClasses):
    #: The JSON form of the core's `Structural`.
    compiled: str
    #: The mean of each observed variable, and a standard deviation for every variable.
    centres: Floats
    units: Floats
    #: The columns behind each variable that is a product.
    products: dict[str, list[str]]
    fixed_x: bool
    is_normal = True

    def __post_init__(self) -> None:
        super().__post_init__()
        names = self.roles.observed
        self.columns = list(dict.fromkeys(part for name in names for part in self.products.get(name, [name])))
        self.outcomes = self.roles.outcomes if self.fixed_x else names
        self._modelled = [names.index(name) for name in self.outcomes]

    def spec(self) -> dict[str, Any]:
        return {"structural": json.loads(self.compiled)}

    def values(self, params: Floats) -> Floats:
        return _core.structural_rows(self.compiled, np.asfortranarray(params), BRIEF)

    def jacobian(self, params: Floats) -> Floats:
        return _core.structural_jacobian(self.compiled, params, BRIEF)

    def held(self, values: Floats) -> Flags:
        return on_boundary(self.table, self.units, values)

    def moments(self, params: Floats) -> list[tuple[Floats, Floats, Floats]]:
        return [(mean, *rest) for mean, rest in _core.structural_moments(self.compiled, params, BRIEF)]

    def standardized(self, values: Floats) -> dict[str, Floats]:
        model, column = json.dumps(json.loads(self.compiled)["model"]), np.asfortranarray(values[:, None])
        return {
            scope: _core.sem_standardize(model, column, json.dumps(scope), BRIEF)[:, 0] for scope in SCOPES
        }

    def scores(self, params: Floats, responses: Responses, runtime: options.Runtime) -> Scores:
        if not self.roles.latent:
            raise ModelError("the model has no latent variables to score.")
        values, span = responses.values, (0, len(responses.values))
        parts = [
            _core.sem_factor_scores(values, span, mean, covariance, values.shape[1], runtime)
            for mean, covariance, _ in self.moments(params)
        ]
        return Scores(self.roles.latent, *np.array(parts).swapaxes(0, 1))

    def notes(self) -> list[str]:
        return self._order_notes(json.loads(self.compiled)["exchangeable"])

    def reordered(self, order: list[int]) -> "NormalClasses":
        if (compiled := json.loads(self.compiled))["exchangeable"]:
            return self
        table, model = self._in_order(order), compiled["model"]
        model |= {"blocks": [model["blocks"][k] for k in order], "defined": table.formulas.defined}
        return replace(self, table=table, compiled=json.dumps(compiled))

    def check_group(self, responses: Responses, where: str) -> list[str]:
        return check_variables(self._standardize(responses.values), self.roles.observed, False, where)

    def read(self, frame: Frame, rows: Rows, codes: MissingCodes) -> Responses:
        names = self.roles.observed
        values = read_variables(frame, names, self.products, codes)
        n_seen, n_outcomes = count_observed(values, range(len(names))), count_observed(values, self._modelled)
        rows.keep((n_outcomes > 0) & (n_seen - n_outcomes == len(names) - len(self.outcomes)))
        values = sorted_by_gaps(rows.select(values), rows)
        screen_rows(values, names, usual_ranges(self.centres, self.units[: len(names)]), codes)
        return Responses.of(rows, values=values)

    def placeholders(self) -> dict[str, Any]:
        if tangled := [name for name, parts in self.products.items() if {name, *parts} & {*self.outcomes}]:
            raise ModelError(
                f"the model does not say how the product {listing(tangled)} arises, so it cannot simulate."
            )
        return dict(zip(self.outcomes, self.centres[self._modelled], strict=True))

    def written(self, responses: Responses, given: pd.DataFrame) -> dict[str, Any]:
        return dict(zip(self.outcomes, responses.values[:, self._modelled].T, strict=True))

    def continuous(self) -> list[str]:
        return list(self.outcomes)

    def fingerprint(self, responses: Responses, weights: Floats | None) -> tuple[list[str], Floats]:
        """That of latent profiles, which are such a model too."""
        own = self._modelled
        plain = Profiles(self.outcomes, "EEI", self.centres[own], self.units[own], 1)
        return plain.fingerprint(
            replace(responses, values=self._standardize(responses.values)[:, own]), weights
        )

    def _standardize(self, values: Floats) -> Floats:
        return (values - self.centres) / self.units[: len(self.centres)]


def sorted_by_gaps(values: Floats, rows: Rows) -> Floats:
    """Put the rows in use that lack the same values together, since the core takes each run at once."""
    if not (gaps := np.isnan(values)).any():
        return values
    order = np.lexsort(np.packbits(gaps, axis=1).T)
    rows.reorder(order)
    return np.take(values.T, order, axis=1).T
