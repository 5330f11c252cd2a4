"""Classes whose indicators have families, with the factors integrated out by quadrature."""

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.arrays import Flags, Floats
from latentia.data.categorical import MISSING
from latentia.data.frame import Frame
from latentia.data.measures import Measures
from latentia.data.missing import MissingCodes
from latentia.data.responses import Responses
from latentia.data.rows import Rows
from latentia.errors import ModelError, listing
from latentia.families import COUNTS, DISPERSED, NORMAL
from latentia.models.sem.classes.structure import BRIEF, SCOPES, StructuredClasses
from latentia.results.mixture.measurement import Scores
from latentia.results.modelled import Outcome, of_measures
from latentia.simulation.draw import labelled
from latentia.syntax.algebra import Step
from latentia.syntax.table import Table


def spread_defined(table: Table, width: int) -> list[list[Step]]:
    """The defined parameters, on blocks that have further cells after their rows and so this `width`."""
    size = len(table.blocks[0].rows)
    return [
        [
            {"param": step["param"] // size * width + step["param"] % size} if "param" in step else step
            for step in steps
        ]
        for steps in table.formulas.defined
    ]


@dataclass
class FamilyClasses(StructuredClasses):
    #: The JSON form of the core's `Generalized`.
    compiled: str
    measures: Measures
    #: Those of its model of the linear predictors.
    variables: list[str]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._core, self.columns = json.loads(self.compiled), list(self.measures.by_name)
        self._predictors, given = json.dumps(self._core["predictors"]), self.measures.given
        self.outcomes = [name for name in self.roles.observed if name not in given]
        self._width, size = len(self._core["predictors"]["model"]["blocks"][0]["cells"]), len(self._rows)
        self._n_cells = self._width * self.n_classes
        #: The table's rows among the cells and the defined parameters of the predictors.
        cells = np.add.outer(self._width * np.arange(self.n_classes), np.arange(size))
        self._shown = np.append(cells, self._n_cells + np.arange(len(self.table.formulas.defined)))

    def spec(self) -> dict[str, Any]:
        return {"generalized": self._core}

    def identity(self) -> Any:
        return self._core | {"settled": []}

    def own(self, params: Floats) -> list[list[float]]:
        """The coordinates of each class."""
        return [
            [float(params[at["free"]]) if "free" in at else at["fixed"] for at in own]
            for own in self._core["places"]
        ]

    def settled(self, params: Floats) -> "FamilyClasses | None":
        if self._core["settled"]:
            return None
        return replace(self, compiled=json.dumps(self._core | {"settled": self.own(params)}))

    def values(self, params: Floats) -> Floats:
        return _core.structural_rows(self._predictors, np.asfortranarray(params), BRIEF)[self._shown]

    def jacobian(self, params: Floats) -> Floats:
        return _core.structural_jacobian(self._predictors, params, BRIEF)[self._shown]

    def held(self, values: Floats) -> Flags:
        """The rows of the parameters on a bound, and the covariances of a matrix that has a pivot on one."""
        chart, held = self._core["predictors"]["coordinates"], np.zeros(self.n_core + 1, dtype=bool)
        params, bounds = values[self.table.free_rows()] / chart["scales"], self._core["bounds"]
        for root in chart["roots"]:
            upper, matrix = np.triu_indices(len(root["units"])), np.diag(root["units"])
            matrix[upper] = params[root["params"]] / np.outer(root["units"], root["units"])[upper]
            params[root["params"]] = np.linalg.cholesky(matrix.T).T[upper]
        for slot, bound in bounds["lower"] + bounds["upper"]:
            own = [places[slot]["free"] for places in self._core["places"] if "free" in places[slot]]
            held[own] |= np.isclose(params[own], bound, rtol=1e-6, atol=0)
        for root in (root for root in chart["roots"] if len(root["units"]) > 1):
            columns, rows = np.triu_indices(len(root["units"]))
            held[root["params"]] = held[root["params"]].any() & (rows != columns)
        return held[[-1 if row.free is None else row.free for row in self.table.parameters]]

    def moments(self, params: Floats) -> list[tuple[Floats, Floats, Floats]]:
        own = [self.variables.index(name) for name in self.roles.variables]
        found = _core.structural_moments(self._predictors, params, BRIEF)
        return [
            (mean[own], covariance[np.ix_(own, own)], slopes[own]) for mean, (covariance, slopes) in found
        ]

    def standardized(self, values: Floats) -> dict[str, Floats]:
        """A categorical item has the variance of the response behind it. Other families have none."""
        model, names = (
            self._core["predictors"]["model"],
            self.variables[: len(self.variables) - len(self.roles.latent)],
        )
        whole = np.array([cell[4] or 0.0 for block in model["blocks"] for cell in block["cells"]])
        whole = np.asfortranarray(np.append(whole, values[self._positions.size :])[:, None])
        whole[self._shown, 0] = values
        text = json.dumps(model | {"blocks": [block | {"names": names} for block in model["blocks"]]})
        columns = {
            scope: _core.sem_standardize(text, whole, json.dumps(scope), BRIEF)[self._shown, 0]
            for scope in SCOPES
        }
        others = [
            m for m in self.measures.by_name.values() if m.is_item and m.family not in ("ordinal", "binomial")
        ]
        unscaled = {name for measure in others for name in measure.predictors}
        is_open = [
            bool(unscaled) if row.op == ":=" else bool({row.lhs, row.rhs} & unscaled)
            for row in self.table.parameters
        ]
        return {
            scope: own if scope == "std_lv" else np.where(is_open, np.nan, own)
            for scope, own in columns.items()
        }

    def scores(self, params: Floats, responses: Responses, runtime: options.Runtime) -> Scores:
        if not self.roles.latent:
            raise ModelError("the model has no latent variables to score.")
        model = json.dumps(self.spec())
        parts = [_core.mixture_effects(model, responses, np.array(own), runtime) for own in self.own(params)]
        means, variances = np.array(parts).swapaxes(0, 1)
        return Scores(self.roles.latent, means, np.sqrt(variances.clip(0)))

    def notes(self) -> list[str]:
        kinds: dict[str, list[str]] = {}
        for name, measure in ((name, m) for name, m in self.measures.by_name.items() if m.is_item):
            shown = f"{name} = {measure.levels[1]}" if measure.family == "binomial" else name
            is_censored = measure.limits != [None, None]
            words = (
                f"{'censored ' * is_censored}{measure.family.replace('_', ' ')}, with the {measure.link} link"
            )
            kinds.setdefault(words, []).append(shown)
        notes = [f"The family of {listing(names)} is {kind}." for kind, names in kinds.items()]
        if dispersed := [
            m.name for m in self.measures.numeric if m.family in DISPERSED and m.family not in NORMAL
        ]:
            notes.append(f"The variance row of {listing(dispersed)} is its dispersion.")
        notes += ["The factors were integrated out by quadrature, until the likelihood settled."] * bool(
            self.roles.latent
        )
        return notes + self._order_notes(self._core["predictors"]["exchangeable"])

    def reordered(self, order: list[int]) -> "FamilyClasses":
        core, table = json.loads(self.compiled), self.table
        core["settled"] = [core["settled"][k] for k in order]
        if not core["predictors"]["exchangeable"]:
            table, model = self._in_order(order), core["predictors"]["model"]
            model |= {
                "blocks": [model["blocks"][k] for k in order],
                "defined": spread_defined(table, self._width),
            }
            core["places"] = [core["places"][k] for k in order]
        return replace(self, table=table, compiled=json.dumps(core))

    def answer_columns(self) -> dict[str, tuple[int, list[Any]]]:
        return {measure.name: (column, measure.levels) for column, measure in enumerate(self.measures.coded)}

    def read(self, frame: Frame, rows: Rows, codes: MissingCodes) -> Responses:
        (arrays, found), everyone = self.measures.read(frame), np.arange(frame.n_rows)
        outcomes = [measure.family != "given" for measure in self.measures.numeric]
        has_any = (arrays["codes"] != MISSING).any(axis=1) | ~np.isnan(arrays["values"][:, outcomes]).all(
            axis=1
        )
        rows.keep(np.isin(everyone, found.select(everyone)[has_any]))
        positions = np.searchsorted(found.select(everyone), rows.select(everyone))
        return Responses.of(rows, codes=arrays["codes"][positions], values=arrays["values"][positions])

    def placeholders(self) -> dict[str, Any]:
        return {
            name: m.levels[0] if m.is_categorical else round(m.mean) if m.family in COUNTS else m.mean
            for name, m in self.measures.by_name.items()
            if m.family != "given"
        }

    def written(self, responses: Responses, given: pd.DataFrame) -> dict[str, Any]:
        columns = {
            m.name: labelled(
                codes.astype(np.intp), m.levels, m.family != "nominal" and isinstance(m.levels[0], str)
            )
            for m, codes in zip(self.measures.coded, responses.codes.T, strict=True)
        }
        columns |= dict(zip((m.name for m in self.measures.numeric), responses.values.T, strict=True))
        return {name: columns[name] for name in self.placeholders()}

    def modelled(self, responses: Responses) -> dict[str, Outcome]:
        return of_measures(self.measures, responses.codes, responses.values)

    def continuous(self) -> list[str]:
        return [m.name for m in self.measures.numeric if m.family not in ("given", *COUNTS)]

    def fingerprint(self, responses: Responses, weights: Floats | None) -> tuple[list[str], Floats]:
        return self.measures.fingerprint({"codes": responses.codes, "values": responses.values}, weights)
