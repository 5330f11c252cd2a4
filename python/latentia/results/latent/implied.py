"""The moments that a model implies, and its standardized solution."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from latentia.arrays import Floats
from latentia.data.design import Design
from latentia.errors import ModelError, quoted
from latentia.parameters import Parameter
from latentia.specs.latent.groups import variables_of
from latentia.specs.latent.layout import ONE, Layout, ends

#: Of the error behind a categorical answer.
_ERROR_VARIANCES = {"logit": math.pi**2 / 3, "probit": 1.0, "cloglog": math.pi**2 / 6}


@dataclass
class Given:
    """The weight of each group, and the moments there of the variables that the model takes as given."""

    names: list[str]
    sizes: Floats
    means: list[Floats]
    covariances: list[Floats]

    @classmethod
    def of(cls, layout: Layout, arrays: dict[str, Any], design: Design) -> "Given":
        numeric, n_rows = layout.measures.numeric, len(arrays["values"])
        columns = [j for j, measure in enumerate(numeric) if measure.family == "given" or measure.feeds]
        weights = np.ones(n_rows) if (own := design.weights()) is None else own
        groups = arrays["groups"][:, 0] if "groups" in arrays else np.zeros(n_rows, dtype=np.uint32)
        given = cls([numeric[j].name for j in columns], np.bincount(groups, weights).astype(float), [], [])
        for group in range(len(given.sizes)) if columns else ():
            values, shares = arrays["values"][:, columns][groups == group], weights[groups == group]
            given.means.append(
                np.average(values, axis=0, weights=shares) + [numeric[j].origin for j in columns]
            )
            given.covariances.append(np.atleast_2d(np.cov(values, rowvar=False, bias=True, aweights=shares)))
        return given


class Implied:
    """The means and covariances in one group, of its variables and then of its items' predictors.

    A product counts as that of two normal variables.
    """

    def __init__(self, layout: Layout, given: Given, est: Floats, group: int) -> None:
        self.layout, self.owners, variables = layout, layout.owners, variables_of(layout)
        self.rows = list(zip(layout.rows(group), est[layout.table.blocks[group].rows].tolist(), strict=True))
        #: A variable as a source, and as a target: those differ for an item.
        self.sources = {name: position for position, name in enumerate(variables)}
        self.targets = self.sources | {name: len(variables) + j for j, name in enumerate(self.owners)}
        size = len(variables)
        paths, residual, constants = (
            np.zeros((size + len(self.owners), size)),
            np.zeros((size, size)),
            np.zeros(size),
        )
        self.dispersions: dict[str, float] = {}
        for row, value in self.rows:
            if row.op in ("=~", "~", "~1"):
                paths[self.targets[ends(row)[0]], self.sources[ends(row)[1]]] = value
            elif row.op == "~~" and row.lhs in self.owners:
                self.dispersions[row.lhs] = value
            elif row.op == "~~":
                first, second = self.sources[row.lhs], self.sources[row.rhs]
                residual[first, second] = residual[second, first] = value
        constants[self.sources[ONE]], own = 1.0, [self.sources[name] for name in given.names]
        if own:
            constants[own], residual[np.ix_(own, own)] = given.means[group], given.covariances[group]
        products = [
            (position, *kind["product"])
            for position, kind in enumerate(variables.values())
            if "product" in kind
        ]
        for _ in range(2 * len(products) + 1):
            effects = np.linalg.inv(np.eye(size) - paths[:size])
            self.mean, self.covariance = effects @ constants, effects @ residual @ effects.T
            mean, covariance = self.mean, self.covariance
            for product, a, b in products:
                paths[product], constants[product] = 0.0, covariance[a, b] - mean[a] * mean[b]
                paths[product, a] += mean[b]
                paths[product, b] += mean[a]
                for other, c, d in products:
                    residual[product, other] = (
                        covariance[a, c] * covariance[b, d] + covariance[a, d] * covariance[b, c]
                    )
        self.paths, self.residual = paths, residual
        self.variances = np.append(
            np.diag(self.covariance), ((paths[size:] @ self.covariance) * paths[size:]).sum(axis=1)
        )

    def sd(self, name: str) -> float:
        """Of a variable as a predictor. A product has that of its factors multiplied."""
        if name in self.layout.products:
            return math.prod(self.sd(part) for part in self.layout.products[name])
        return 1.0 if name == ONE else math.sqrt(max(self.variances[self.sources[name]], 0.0))

    def response_sd(self, name: str) -> float:
        """Of an outcome, or of the continuous response behind it; NaN if there is none."""
        if (measure := self.owners.get(name)) is None:
            return self.sd(name)
        error = math.nan
        if measure.family in ("binomial", "ordinal", "guessing"):
            error = _ERROR_VARIANCES.get(measure.link, math.nan)
        elif measure.family == "lognormal" or (measure.family, measure.link) == ("gaussian", "identity"):
            error = self.dispersions[name]
        return math.sqrt(self.variances[self.targets[name]] + error)

    def standardized(self, kind: str) -> list[float]:
        """The group's rows, for "std_lv", "std_all" or "std_nox"."""
        latent, given = self.layout.latent, self.layout.measures.given
        self._check_predictors()

        def source(name: str) -> float:
            if name in self.layout.products:
                return math.prod(map(source, self.layout.products[name]))
            is_scaled = name in latent or kind == "std_all" or (kind == "std_nox" and name not in given)
            return self.sd(name) if is_scaled else 1.0

        def target(name: str) -> float:
            return (self.response_sd(name) if name in latent or kind != "std_lv" else 1.0) or math.nan

        def own(name: str) -> float:
            """A covariance becomes the correlation of the residuals."""
            is_scaled = name in latent or kind != "std_lv"
            return (
                math.sqrt(self.residual[self.sources[name], self.sources[name]]) if is_scaled else 1.0
            ) or math.nan

        def scaled(row: Parameter, value: float) -> float:
            if row.op == "~~":
                return value / (target(row.lhs) ** 2 if row.lhs == row.rhs else own(row.lhs) * own(row.rhs))
            if row.op == "|":
                return value if row.rhs == "guess" else value / target(row.lhs)
            return value * source(ends(row)[1]) / target(ends(row)[0])

        return [scaled(row, value) for row, value in self.rows]

    def _check_predictors(self) -> None:
        """The moments of given variables do not say how they covary with modelled ones."""
        given = {
            ONE,
            *self.layout.measures.given,
            *(name for name, measure in self.owners.items() if measure.feeds),
        }
        modelled = [position for name, position in self.sources.items() if name not in given]
        for name, measure in self.owners.items():
            if measure.feeds and self.paths[self.targets[name], modelled].any():
                raise ModelError(
                    f"this model has no standardized solution: {quoted(name)} is a predictor that is not "
                    "normal, and depends on other modelled variables."
                )
