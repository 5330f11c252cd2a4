"""A fitted structural equation model."""

import json
import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.arrays import Floats
from latentia.data.sample import Sample
from latentia.data.withheld import kept
from latentia.errors import ModelError, quoted
from latentia.results.document import Notes, Summary
from latentia.results.document import Table as TextTable
from latentia.results.findings import Finding, Influence, Skipped
from latentia.results.fit import Fit, flat_frame
from latentia.results.sem import methods, nested, scores
from latentia.results.sem.indices import measures_of, robust_measures
from latentia.results.sem.modification import candidates_of
from latentia.results.sem.recipe import Recipe
from latentia.results.sem.residuals import Residuals, residuals_of
from latentia.results.sem.summary import overview, summarize
from latentia.results.sem.toolbox import Toolbox
from latentia.simulation.draw import Draw
from latentia.syntax.compiled import place, positions_in
from latentia.syntax.table import Block, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(kw_only=True, repr=False, eq=False)
class SemFit(Toolbox):
    """The result of `cfa`, `sem` and `growth`."""

    identified: bool
    iterations: int
    recipe: Recipe
    table: Table
    sample: Sample
    #: The optimizer's parameters, in which a mean may stand for an intercept.
    params: Floats
    #: Of the free parameters; a generalized inverse where some are not identified.
    covariance: Floats
    #: For each block: the `cov` and `mean` of the sample, and those implied for all variables.
    samples: list[dict[str, Any]]
    fitted: list[dict[str, Any]]
    coverage: list[Floats]
    #: The core's tests of the model and of its baseline.
    test: dict[str, Any]
    baseline: dict[str, Any]
    saturated_loglik: float | None
    sensitivity: dict[str, Any] | None
    bollen_stine: Floats

    @property
    def group_sizes(self) -> list[float]:
        return [
            sample["count"]
            for sample, block in zip(self.samples, self.table.blocks, strict=True)
            if block.level != 2
        ]

    @property
    def scaled_test(self) -> str | None:
        return None if self.test["scaling"] is None else self.recipe.method.test

    @property
    def loadings(self) -> pd.DataFrame:
        """Indicators × factors."""

        def matrix(block: Block) -> pd.DataFrame:
            rows = [
                row
                for row in block.rows
                if self.parameters[row].op == "=~" and self.parameters[row].lhs != self.parameters[row].rhs
            ]
            items = list(dict.fromkeys(self.parameters[row].rhs for row in rows))
            values = np.zeros((len(items), len(block.roles.latent)))
            for row in rows:
                values[
                    items.index(self.parameters[row].rhs), block.roles.latent.index(self.parameters[row].lhs)
                ] = self.est[row]
            return pd.DataFrame(values, index=items, columns=block.roles.latent)

        loadings: pd.DataFrame = self._by_block([matrix(block) for block in self.table.blocks])
        return loadings

    @property
    def uniquenesses(self) -> "pd.Series[float]":
        """The share of each observed outcome's variance that the model leaves unexplained."""
        parts = zip(self._explained(), self.table.blocks, strict=True)
        shares: pd.Series[float] = self._by_block(
            [
                1 - pd.Series(shares, dtype=float).drop(block.roles.latent, errors="ignore")
                for shares, block in parts
            ]
        )
        return shares

    @property
    def factor_correlations(self) -> pd.DataFrame:
        """The implied correlations of the latent variables; NaN for one with a negative variance."""

        def matrix(block: Block, fitted: dict[str, Any]) -> pd.DataFrame:
            cov = fitted["cov"][len(block.roles.observed) :, len(block.roles.observed) :]
            sd = np.sqrt(np.where(cov.diagonal() > 0, cov.diagonal(), np.nan))
            return pd.DataFrame(cov / sd / sd[:, None], index=block.roles.latent, columns=block.roles.latent)

        correlations: pd.DataFrame = self._by_block(list(map(matrix, self.table.blocks, self.fitted)))
        return correlations

    def r_squared(self) -> "pd.Series[float]":
        """The share of its variance that the model explains, for each variable that something points to."""
        shares: pd.Series[float] = self._by_block(
            [pd.Series(shares, dtype=float, name="r2") for shares in self._explained()]
        )
        return shares

    def residuals(self, kind: str = "raw", *, means: bool = False) -> Any:
        """Sample less implied covariances as a labelled matrix or, if `means`, the means as a Series.

        Parameters
        ----------
        kind : {"raw", "cor", "standardized", "normalized"}, default "raw"
            "cor" divides by the sample standard deviations, as the SRMR does. "standardized" divides
            by the residual's standard error, which gives a z statistic; "normalized" by the sample moment's.
        """
        kind = options.choice(
            "kind", kind, ["raw", "cor", "standardized", "normalized"], {"cor_bentler": "cor"}
        )
        if options.flag("means", means) and not self.recipe.conventions.meanstructure:
            raise ModelError("the model has no mean structure. Fit it with meanstructure=True.")
        parts = zip(
            residuals_of(self, kind),
            [block.roles.observed for block in self.table.blocks],
            strict=True,
        )
        return self._by_block(
            [
                pd.Series(part.mean, names) if means else pd.DataFrame(part.cov, names, names)
                for part, names in parts
            ]
        )

    def modification_indices(self, *, sort: bool = True, minimum: float = 0.0) -> pd.DataFrame:
        """For each fixed or absent parameter, the fall in χ² (``mi``) and its change (``epc``) if freed.

        Parameters that would not be identified are left out.

        Parameters
        ----------
        sort : bool, default True
            Largest first.
        minimum : float, default 0
            Leave out smaller indices.
        """
        self._require_inference("modification indices")
        if not (isinstance(minimum, numbers.Real) and abs(minimum) < 1e300):
            raise ModelError(f"minimum must be a number, not {quoted(minimum)}.")
        if any(row.op == "<~" for row in self.parameters):
            raise ModelError("a model with composites has no modification indices. Use score_test(add=...).")
        candidates, positions = (
            candidates_of(self.table),
            [positions_in(block) for block in self.table.blocks],
        )
        indices = self._score_tests(
            json.dumps([(block, *place(row, positions[block])) for block, row in candidates])
        )
        table = flat_frame(
            self._name_columns([row for _, row in candidates]) | {"mi": indices[:, 0], "epc": indices[:, 1]}
        )
        table = table[table["mi"] >= minimum].drop(columns="label", errors="ignore")
        return (
            table.sort_values("mi", ascending=False, kind="stable") if options.flag("sort", sort) else table
        ).reset_index(drop=True)

    def predict(self, data: Any = None, *, se: bool = False, method: str = "regression") -> pd.DataFrame:
        """Factor scores, from what each row has observed.

        Parameters
        ----------
        data : DataFrame, optional
            New rows. By default the fitted ones, with NaN for those that were left out.
        se : bool, default False
            Add a column such as ``visual_se`` for each factor: the standard deviation of the score's error.
        method : {"regression", "bartlett"}, default "regression"
            Each factor's mean given the row, or the unbiased estimate from its indicators alone.
        """
        method = options.choice(
            "method", method, ["regression", "bartlett"], {"ebm": "regression", "ml": "bartlett"}
        )
        return scores.factor_scores(self, data, options.flag("se", se), method)

    def summary(self, standardized: bool = True) -> Summary:
        """The tests, fit indices and estimates, for a terminal or a notebook."""
        return summarize(self, options.flag("standardized", standardized))

    def to_dot(self, *, standardized: bool = True, group: Any = None, level: int | None = None) -> str:
        """The path diagram in Graphviz's DOT language."""
        from latentia.plots.diagram import to_dot

        return to_dot(self._paths(standardized, group, level))

    def _simulate(self, draw: Draw) -> pd.DataFrame:
        from latentia.results.sem.simulated import simulate_sem

        return simulate_sem(self, draw)

    def _has_latent_errors(self) -> bool:
        return True

    def _draw_latent(self, data: Any, random: np.random.Generator) -> pd.DataFrame:
        return scores.factor_scores(self, data, False, "regression", random)

    def _overview(self) -> Summary:
        return overview(self)

    def _methods(self) -> list[str]:
        return methods.sentences(self)

    def _headline(self) -> str:
        return methods.headline(self)

    def _report_sections(self) -> list[TextTable | Notes]:
        return methods.sections(self) if methods.is_described(self) else super()._report_sections()

    def _figures(self) -> dict[str, Callable[[], "Figure"]]:
        """A diagram for each of the first blocks."""
        figures: dict[str, Callable[[], Figure]] = {}
        for block in self.table.blocks[:4]:
            group = self.group_labels[block.group] if self.group_labels else None
            place = f", Group {group}" * bool(self.group_labels) + f", Level {block.level}" * bool(
                block.level
            )
            draw = partial(self.plot, "path", group=group, level=block.level)
            figures[f"Path Diagram With Standardized Estimates{place}"] = draw
        return figures

    def _diagnoses(self) -> list[Finding | Skipped]:
        from latentia.diagnosis.structural import findings

        return findings(self)

    def _influence(self) -> Influence | str:
        from latentia.diagnosis.structural import influence

        return influence(self, self._changes) if methods.is_described(self) else super()._influence()

    def _changes(self, rows: list[int]) -> Floats:
        """Each unit's influence on these rows of the table. Each engine has its own."""
        recipe = self.recipe
        return _core.sem_influence(
            recipe.model, recipe.options, self.sample, self.params, rows, recipe.runtime
        )

    def _plots(self) -> dict[str, Callable[..., "Figure"]]:
        from latentia.plots.diagram import path_diagram

        def diagram(
            *, standardized: bool = True, group: Any = None, level: int | None = None, ax: Any = None
        ) -> "Figure":
            return path_diagram(self._paths(standardized, group, level), ax=ax)

        return {"path": diagram, "diagram": diagram}

    def _paths(self, standardized: bool, group: Any, level: int | None) -> pd.DataFrame:
        """The rows of one block, by default the first, with the numbers to print."""
        position = self._group_position(group)
        blocks = [
            block for block in self.table.blocks if block.group == position and level in (None, block.level)
        ]
        if not blocks:
            raise ModelError(f"the fit has no level {quoted(level)}.")
        values = (
            self._standardize(self.est, "std_all") if options.flag("standardized", standardized) else self.est
        )
        rows = [self.parameters[row] for row in blocks[0].rows]
        table = pd.DataFrame(
            self._name_columns(rows)
            | {"value": values[blocks[0].rows], "fixed": [row.free is None for row in rows]}
        )
        return table[[not (row.exogenous or row.auxiliary) for row in rows]]

    def _by_block(self, parts: list[Any]) -> Any:
        """One block's frame or Series as it is; several under an index of their groups and levels."""
        if len(parts) == 1:
            return parts[0]
        keys = (
            {"group": [self.group_labels[block.group] for block in self.table.blocks]}
            if self.group_labels
            else {}
        )
        keys |= {"level": [block.level for block in self.table.blocks]} if self.table.blocks[0].level else {}
        return pd.concat(parts, keys=list(zip(*keys.values(), strict=True)), names=[*keys, None])

    def _require_inference(self, what: str) -> None:
        if not (self.converged and self.identified):
            raise ModelError(
                f"there are no {what}, because the model "
                f"{'is not identified' if self.converged else 'did not converge'}."
            )

    def _dependent(self, block: Block) -> set[str]:
        rows = [self.parameters[row] for row in block.rows]
        return {
            row.rhs if row.op == "=~" else row.lhs
            for row in rows
            if row.op in ("=~", "~") and row.lhs != row.rhs
        }

    def _explained(self) -> list[dict[str, float]]:
        """Each block's R²; NaN where a variance is negative."""
        result = []
        for block, fitted in zip(self.table.blocks, self.fitted, strict=True):
            dependent, total = (
                self._dependent(block),
                dict(zip(block.roles.variables, fitted["cov"].diagonal(), strict=True)),
            )
            rows = [(self.parameters[row], self.est[row]) for row in block.rows]
            left = {row.lhs: value for row, value in rows if row.op == "~~" and row.lhs == row.rhs}
            result.append(
                {
                    name: 1 - left[name] / total[name] if left[name] >= 0 and total[name] > 0 else math.nan
                    for name in total
                    if name in dependent
                }
            )
        return result

    def _residuals(self) -> list[Residuals]:
        coverage: list[Any] = self.coverage or [*([None] * len(self.samples))]
        means = self.recipe.conventions.meanstructure
        return [
            Residuals.of(sample, fitted, means, seen)
            for sample, fitted, seen in zip(self.samples, self.fitted, coverage, strict=True)
        ]

    def _standardize(self, values: Floats, scope: str) -> Floats:
        """`values` is one value for each row of the table, or a column of them for each draw."""
        return _core.sem_standardize(
            self.recipe.model, np.asfortranarray(values), json.dumps(scope), self.recipe.runtime
        ).reshape(values.shape, order="F")

    def _standardized(self) -> dict[str, Any]:
        return {scope: self._standardize(self.est, scope) for scope in ("std_lv", "std_all", "std_nox")}

    def _score_rows(
        self, block: Block, fitted: dict[str, Any], values: Floats, span: tuple[int, int]
    ) -> tuple[Floats, Floats]:
        """The factor scores of a `span` of the rows of `values`, and their standard errors."""
        # Auxiliary variables serve the estimates only: the model says nothing of how they measure a factor.
        size = len(block.roles.observed) - len(block.roles.auxiliary)
        kept = np.r_[:size, len(block.roles.observed) : len(block.roles.variables)]
        cov = np.asfortranarray(fitted["cov"][np.ix_(kept, kept)])
        return _core.sem_factor_scores(values, span, fitted["mean"][kept], cov, size, self.recipe.runtime)

    def _score_tests(self, candidates: str) -> Floats:
        return _core.sem_modifications(
            self.recipe.model, self.recipe.options, self.sample, self.params, candidates, self.recipe.runtime
        )

    def _covariance(self) -> tuple[list[str], Floats]:
        rows = self.table.free_rows()
        known = np.where(np.isnan(self.se[rows]), np.nan, 1.0)
        return [
            self.parameters[row].label or self.parameters[row].name for row in rows
        ], self.covariance * known * known[:, None]

    def _measures(self) -> dict[str, float]:
        return measures_of(self, super()._measures())

    def _robust_measures(self) -> dict[str, float]:
        if not self.coverage:
            return super()._robust_measures()
        self._require_inference("robust fit indices")
        recipe = self.recipe
        own, null = _core.sem_corrected(
            recipe.model, recipe.options, self.sample, self.params, recipe.runtime
        )
        per_group = self.n_obs / len(self.group_sizes)
        return robust_measures(
            own[0], self.test["df"], own[1], null[0], self.baseline["df"], null[1], per_group
        )

    def _has_plain_robust_indices(self) -> bool:
        """Whether the robust CFI and RMSEA follow from the scaled tests alone."""
        return self.recipe.method.estimator in ("ml", "wishart") and not self.coverage

    def _residual_measures(self) -> dict[str, float]:
        rmr = srmr = 0.0
        for residuals, size in zip(self._residuals(), self.group_sizes, strict=True):
            rmr += residuals.root_mean_square() * size / self.n_obs
            srmr += residuals.scaled().root_mean_square() * size / self.n_obs
        return {"rmr": rmr, "srmr": srmr}

    def _notes(self) -> list[str]:
        notes = []
        if self.recipe.method.estimator == "uls":
            notes.append("ULS estimates depend on the units of the variables.")
        if self.recipe.method.missing == "pairwise" and self.recipe.method.se != "bootstrap":
            notes.append(
                "Pairwise standard errors and tests count every row as complete, so they overstate the "
                "precision."
            )
        return notes

    def _difference_test(self, restricted: Fit) -> dict[str, float] | str:
        assert isinstance(restricted, SemFit)
        return nested.difference_test(self, restricted)

    @kept
    def _partitions(self) -> list[Any]:
        return nested.partitions_of(self)

    @kept
    def _ranges(self) -> list[list[tuple[float, float]]]:
        """The usual range of each group's variables, against which new rows are screened."""
        groups = range(len(self.group_sizes))
        return [self.sample.ranges(group, len(self.table.observed_in(group))) for group in groups]

    def _contains(self, restricted: "SemFit") -> bool:
        return nested.reproduces(self, restricted)

    def _moment_names(self) -> list[Any]:
        """The sample moments in the core's order."""
        names: list[Any] = []
        for position, block in enumerate(self.table.blocks):
            observed = block.roles.observed
            names += [(position, name) for name in observed if self.recipe.conventions.meanstructure]
            names += [
                (position, *sorted((first, second)))
                for start, first in enumerate(observed)
                for second in observed[start:]
            ]
        return names

    def _fingerprint(self) -> tuple[list[str], Floats]:
        given = {
            name
            for block in self.table.blocks
            for name in block.roles.covariates
            if self.recipe.conventions.fixed_x
        }
        names = sorted({name for block in self.table.blocks for name in block.roles.observed})
        modelled = [f"{name} as a covariate" if name in given else name for name in names]
        modelled += ["a mean structure"] * self.recipe.conventions.meanstructure
        return modelled, scores.fingerprint(self, names)
