"""A structural equation model fitted to ordinal and mixed variables."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.arrays import Floats
from latentia.errors import LatentiaWarning, ModelError, listing
from latentia.results.document import Summary, Table
from latentia.results.fit import Fit
from latentia.results.sem.fit import SemFit
from latentia.results.sem.indices import robust_measures
from latentia.results.sem.ordinal_statistics import Layout
from latentia.syntax.table import Block


@dataclass(kw_only=True, repr=False, eq=False)
class OrdinalFit(SemFit):
    """The result of `cfa`, `sem` and `growth` with ordinal variables."""

    #: For each group: the core's summary of its sample statistics, and the implied ones.
    summaries: list[dict[str, Any]]
    implied: list[Floats]

    @property
    def categories(self) -> dict[str, list[Any]]:
        """The categories of each ordinal variable, lowest first. Threshold ``t1`` follows the first."""
        return self.recipe.conventions.categories

    def residuals(self, kind: str = "raw", *, means: bool = False) -> Any:
        """Sample less implied correlations as a labelled matrix, given the covariates.

        Parameters
        ----------
        kind : {"raw", "cor"}, default "raw"
            "cor" divides by the sample standard deviations of the continuous variables.
        means : bool, default False
            Give a Series for the thresholds, intercepts and slopes instead.
        """
        if kind in ("standardized", "normalized"):
            self._moment_variances()
        scaled = options.choice("kind", kind, ["raw", "cor"], {"cor_bentler": "cor"}) == "cor"
        parts: list[Any] = []
        for layout, errors, sd in self._errors():
            sd = sd if scaled else np.ones(len(sd))
            if options.flag("means", means):
                unit = dict(zip(layout.outcomes, sd, strict=True))
                rows = zip(layout.marginal, errors, strict=False)
                parts.append(
                    pd.Series(
                        {"".join(name): error / unit[name[0]] for name, error in rows if name[1] != "~~"}
                    )
                )
            else:
                parts.append(
                    pd.DataFrame(
                        layout.matrix(errors, 0) / sd / sd[:, None], layout.outcomes, layout.outcomes
                    )
                )
        return self._by_block(parts)

    def predict(self, data: Any = None, *, se: bool = False, method: str = "ebm") -> pd.DataFrame:
        """Empirical Bayes modal scores: the factors' most likely values, given what a row has observed.

        Parameters
        ----------
        data : DataFrame, optional
            New rows. By default the fitted ones, with NaN for those that were left out.
        se : bool, default False
            Add a column such as ``visual_se`` for each factor, from the curvature at the mode.
        method : {"ebm"}, default "ebm"
        """
        if (
            options.choice("method", method, ["ebm", "bartlett"], {"regression": "ebm", "ml": "bartlett"})
            != "ebm"
        ):
            raise ModelError(
                "with ordinal items, unbiased scores are infinite for extreme answers. Use method='ebm'."
            )
        scores = super().predict(data, se=se)
        linked = {
            row.name: None
            for row in self.parameters
            if row.op in ("~~", "~")
            and row.value != 0
            and row.lhs != row.rhs
            and {row.lhs, row.rhs} <= self.categories.keys()
        }
        if linked:
            message = f"the scores take items as independent given the factors, despite {listing(linked)}."
            warnings.warn(message, LatentiaWarning, stacklevel=2)
        return scores

    def _overview(self) -> Summary:
        summary = super()._overview()
        for table in summary.sections:
            if isinstance(table, Table) and table.title == "Fit Indices" and table.header:
                table.rows = [
                    [label, scaled or (standard if label == "SRMR" else "")]
                    for label, standard, scaled in table.rows
                ]
                table.title, table.header = "Fit Indices (from the scaled tests)", ()
        return summary

    def _layouts(self) -> list[Layout]:
        return [Layout.of(block.roles, self.recipe.conventions) for block in self.table.blocks]

    def _errors(self) -> list[tuple[Layout, Floats, Floats]]:
        """For each group: its layout, sample less implied statistics, and the outcomes' sample SDs."""
        result = []
        for layout, summary, implied in zip(self._layouts(), self.summaries, self.implied, strict=True):
            errors = summary["values"] - implied
            errors[len(errors) - len(summary["counts"]) :][summary["counts"] == 0] = np.nan
            result.append((layout, errors, np.sqrt(layout.matrix(summary["values"], 1).diagonal())))
        return result

    def _residual_measures(self) -> dict[str, float]:
        """As in lavaan, a variance counts as fitted exactly, and the RMR covers thresholds and slopes too."""
        rmr = srmr = 0.0
        for (layout, errors, sd), size in zip(self._errors(), self.group_sizes, strict=True):
            matrix, upper = layout.matrix(errors, 0), np.triu_indices(len(sd))
            np.fill_diagonal(matrix, 0)
            others = errors[[at for at, (_, op, _) in enumerate(layout.marginal) if op in ("|", "~")]]
            scaled = (matrix / sd / sd[:, None])[upper]
            rmr += math.sqrt(np.nanmean(np.append(matrix[upper], others) ** 2)) * size / self.n_obs
            srmr += math.sqrt(np.nanmean(scaled**2)) * size / self.n_obs
        return {"rmr": rmr, "srmr": srmr}

    def _has_chi_square(self) -> bool:
        return self.scaled_test is not None or self.recipe.method.estimator == "wls"

    def _measures(self) -> dict[str, float]:
        measures = super()._measures()
        if (
            self.recipe.method.estimator != "wls"
            or self.design.cluster is not None
            or self.design.strata is not None
        ):
            measures["pvalue"] = measures["baseline_pvalue"] = math.nan
        return measures

    def _robust_measures(self) -> dict[str, float]:
        self._require_inference("robust fit indices")
        if others := [
            name
            for block in self.table.blocks
            for name in block.roles.observed
            if name not in self.categories
        ]:
            raise ModelError(
                "robust fit indices are defined for ordinal variables alone, but the model has "
                f"{listing(dict.fromkeys(others))}."
            )
        seen = all(summary["counts"].all() for summary in self.summaries)
        found = (
            _core.ordinal_robust(self.recipe, self.sample, self.params, self.recipe.runtime) if seen else None
        )
        if found is None:
            message = "there are no robust indices: the correlations are incomplete or not positive definite."
            warnings.warn(message, LatentiaWarning, stacklevel=3)
            found = dict.fromkeys(["statistic", "expected", "baseline", "baseline_expected"], math.nan)
        own = found["statistic"], self.test["df"], found["expected"]
        null = found["baseline"], self.baseline["df"], found["baseline_expected"]
        return robust_measures(*own, *null, self.n_obs / len(self.group_sizes))

    def _notes(self) -> list[str]:
        shown = listing(self.categories, 6)
        notes = [
            f"Ordinal, with a probit link and the {self.recipe.conventions.parameterization} "
            f"parameterization: {shown}."
        ]
        notes += [
            f"{name}: {' < '.join(map(str, levels))}"
            for name, levels in self.categories.items()
            if isinstance(levels[0], str) or levels != sorted(levels)
        ]
        if not self._has_chi_square():
            notes.append(
                f"This statistic is not χ², so it has no p-value. {self.recipe.method.name.lstrip('D')}MV "
                "gives a valid test."
            )
        if self.recipe.method.estimator == "uls" and any(
            {*layout.outcomes, *layout.given} - {*self.categories} for layout in self._layouts()
        ):
            notes.append("ULS estimates depend on the units of the continuous variables.")
        if self._depends_on_origins():
            notes.append(
                "Thresholds and intercepts are fitted where the covariates are 0. With some of them tied or "
                "fixed, the estimates depend on that origin, so centre the covariates."
            )
        return notes

    def _depends_on_origins(self) -> bool:
        """Diagonal weights ignore that a threshold far from the data is all but a multiple of a slope."""
        layouts = self._layouts()
        free = {row.free for row in self.parameters if row.op in ("|", "~1")} - {None}
        n_statistics = sum(op in ("|", "~1") for layout in layouts for _, op, _ in layout.marginal)
        is_conditional = any(layout.given for layout in layouts)
        return self.recipe.method.estimator != "wls" and is_conditional and len(free) < n_statistics

    def _score_rows(
        self, block: Block, fitted: dict[str, Any], values: Floats, span: tuple[int, int]
    ) -> tuple[Floats, Floats]:
        cuts = {
            (row.lhs, row.rhs): self.est[at] for at in block.rows if (row := self.parameters[at]).op == "|"
        }
        thresholds = [
            [cuts[name, f"t{number}"] for number in range(1, len(self.categories.get(name, [])))]
            for name in block.roles.observed
        ]
        if crossed := [
            name
            for name, own in zip(block.roles.observed, thresholds, strict=True)
            if (np.diff(own) <= 0).any()
        ]:
            raise ModelError(
                f"there are no factor scores, because the thresholds of {listing(crossed)} do not increase."
            )
        return _core.ordinal_scores(
            values, span, fitted["mean"], fitted["cov"], thresholds, self.recipe.runtime
        )

    def _score_tests(self, candidates: str) -> Floats:
        return _core.ordinal_modifications(
            self.recipe, self.sample, self.params, candidates, self.recipe.runtime
        )

    def _changes(self, rows: list[int]) -> Floats:
        return _core.ordinal_influence(self.recipe, self.sample, self.params, rows, self.recipe.runtime)

    def _released(self, restrictions: str) -> dict[str, Any]:
        return _core.ordinal_released(
            self.recipe, self.sample, self.params, restrictions, self.recipe.runtime
        )

    def _moment_variances(self) -> dict[str, Floats]:
        raise ModelError("an ordinal fit has no standard errors for its residuals. Use score_test(add=...).")

    def _difference_test(self, restricted: Fit) -> dict[str, float] | str:
        if not self._has_chi_square():
            return f"the statistic of {self.recipe.method.name} is not χ² (use WLSMV or ULSMV)"
        return super()._difference_test(restricted)

    def _contains(self, restricted: SemFit) -> bool:
        assert isinstance(restricted, OrdinalFit)
        groups = []
        for group, (own, other) in enumerate(zip(self._layouts(), restricted._layouts(), strict=True)):
            implied, sample = (
                dict(zip(other.names, restricted.implied[group], strict=True)),
                self.samples[group],
            )
            groups.append(
                (
                    np.array([implied[name] for name in own.names]),
                    sample["count"],
                    sample["mean"],
                    sample["cov"],
                )
            )
        return _core.ordinal_reproduces(self.recipe, groups, self.recipe.runtime)

    def _moment_names(self) -> list[Any]:
        return [(group, *name) for group, layout in enumerate(self._layouts()) for name in layout.names]

    def _fingerprint(self) -> tuple[list[str], Floats]:
        names, statistics = super()._fingerprint()
        return [f"{name} as ordinal" if name in self.categories else name for name in names], statistics
