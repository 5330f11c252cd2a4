"""The checks of a structural equation model, with corrected syntax."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from latentia.diagnosis import checks, warned
from latentia.diagnosis.influence import of_rows, require_room
from latentia.diagnosis.rewrite import Rewriter
from latentia.errors import quoted
from latentia.parameters import Parameter
from latentia.results.findings import Finding, Influence, Skipped
from latentia.syntax.table import Block

if TYPE_CHECKING:
    from latentia.arrays import Floats
    from latentia.results.sem.fit import SemFit

#: A marker is weak if its mean correlation with the other indicators is below this share of the best one's.
WEAK_MARKER = 0.3
#: A model fits poorly if the RMSEA's whole interval is above this.
POOR_RMSEA = 0.08


def findings(fit: "SemFit") -> list[Finding | Skipped]:
    own = _Checks(fit)
    found: list[Finding | Skipped] = [*own.unidentified(), *own.weak_markers(), *own.heywood_cases()]
    if fit.converged:
        found += [*own.merged_factors(), *own.reversed_items(), *own.misfit()]
    if fit.recipe.conventions.categories:
        found += checks.attempt(fit, "sparse cells", own.sparse_cells)
    return found


def influence(fit: "SemFit", changes: Callable[[list[int]], "Floats"]) -> Influence | str:
    """`changes` is the engine's function of the table's rows."""
    if not fit.identified:
        return "the model is not identified"
    if fit.sample.values is None:
        return "the model was fitted to summary statistics"
    if fit.recipe.method.missing == "pairwise" and not fit.recipe.conventions.categories:
        return "pairwise moments have no scores for single rows"
    # Rotated parameters move with the rotation, and a rare answer always decides its threshold.
    rotated = {row.lhs for row in fit.parameters if row.efa}
    rows = [
        j
        for j in fit.table.free_rows()
        if not ((row := fit.parameters[j]).auxiliary or row.op == "|" or rotated & {row.lhs, row.rhs})
    ]
    if not rows:
        return "the model has only thresholds and rotated parameters"
    if not fit.table.blocks[0].level:
        require_room(fit.rows.n_used, len(rows))
        return of_rows(fit, changes(rows), rows)
    assert fit.design.cluster is not None
    offsets, firsts = fit.sample.offsets, np.unique(fit.design.cluster, return_index=True)[1]
    firsts = firsts[np.argsort(np.searchsorted(offsets, firsts, side="right"), kind="stable")]
    return of_rows(fit, changes(rows), rows, firsts, "cluster")


class _Checks:
    def __init__(self, fit: "SemFit") -> None:
        self.fit = fit
        #: The user of `efa` wrote no syntax.
        self.has_syntax = fit.recipe.kind != "efa"

    @cached_property
    def text(self) -> Rewriter:
        return Rewriter(self.fit.recipe.syntax)

    def _factors(self, block: Block) -> dict[str, list[int]]:
        """The rows of each confirmatory factor's loadings."""
        factors: dict[str, list[int]] = {}
        for j in block.rows:
            if (
                (row := self.fit.parameters[j]).op == "=~"
                and row.lhs != row.rhs
                and not row.efa
                and row.value != 0
            ):
                factors.setdefault(row.lhs, []).append(j)
        return factors

    def _correlations(self, position: int, names: list[str]) -> "Floats | None":
        """In the sample of one block, if all are observed."""
        observed, cov = self.fit.table.blocks[position].roles.observed, self.fit.samples[position]["cov"]
        if not set(names) <= set(observed) or len(cov) != len(observed):
            return None
        own = cov[np.ix_(*[[observed.index(name) for name in names]] * 2)]
        return own / np.sqrt(np.outer(own.diagonal(), own.diagonal())) if (own.diagonal() > 0).all() else None

    def unidentified(self) -> Iterator[Finding]:
        """The fit's warning, with the cure for the two usual causes."""
        fit = self.fit
        for message in (
            message for message in fit.warnings if message.startswith("the model is not identified")
        ):
            finding = replace(warned.finding_of(message, fit), covers=[message])
            yield next(
                (replace(finding, remedy=remedy, syntax=text) for remedy, text in self._cures()), finding
            )

    def _cures(self) -> Iterator[tuple[str, str | None]]:
        fit = self.fit
        for position, block in enumerate(fit.table.blocks):
            rows = [fit.parameters[j] for j in block.rows]
            for name, own in self._factors(block).items() if not block.group else ():
                loadings = [fit.parameters[j] for j in own]
                variance = next(row for row in rows if (row.lhs, row.op, row.rhs) == (name, "~~", name))
                links = [
                    row
                    for row in rows
                    if row.op != "~1" and row.lhs != row.rhs and row.value != 0 and name in (row.lhs, row.rhs)
                ]
                if (
                    all(row.free is not None for row in [*loadings, variance])
                    and not fit.table.formulas.equal
                ):
                    yield (
                        f"Nothing sets the scale of {quoted(name)}. Fix its variance at 1.",
                        self.text.modified(variance, "1"),
                    )
                elif len(loadings) == len(links) == 2 and loadings[1].free is not None:
                    pair = self._correlations(position, [row.rhs for row in loadings])
                    sign = "-" if pair is not None and pair[0, 1] < 0 else ""
                    is_marked = loadings[0].free is None
                    modifiers = ["", f"{sign}1*"] if is_marked else [f"equal_{own[0] + 1}*"] * 2
                    yield (
                        f"{quoted(name)} has two indicators and no relation to anything else. Add an "
                        "indicator, relate it to another variable, or give its two loadings the same size.",
                        self.text.with_equal_loadings(loadings[0], modifiers)
                        if is_marked or not sign
                        else None,
                    )

    def weak_markers(self) -> Iterator[Finding]:
        """From the sample, so that it can explain a failure to converge."""
        fit, seen = self.fit, set()
        for position, block in enumerate(fit.table.blocks):
            for name, own in self._factors(block).items():
                rows = [fit.parameters[j] for j in own]
                markers = [k for k, row in enumerate(rows) if row.free is None]
                sizes = self._correlations(position, [row.rhs for row in rows])
                if len(rows) < 3 or len(markers) != 1 or sizes is None or (name, block.level) in seen:
                    continue
                means = (np.abs(sizes).sum(axis=1) - 1) / (len(rows) - 1)
                marker, best = rows[markers[0]], rows[int(means.argmax())]
                if means[markers[0]] < WEAK_MARKER * means.max():
                    seen.add((name, block.level))
                    yield Finding(
                        "weak identification",
                        f"{quoted(marker.rhs)} sets the scale of {quoted(name)}, but it hardly correlates "
                        f"with the other indicators{checks.place_of(fit, marker)} (by "
                        f"{means[markers[0]]:.2f} on average). That inflates the other loadings and their "
                        "standard errors.",
                        f"Let {quoted(best.rhs)} set the scale, or use std_lv=True.",
                        names=[marker.rhs],
                        syntax=self.text.with_marker(marker, best.rhs),
                    )

    def heywood_cases(self) -> Iterator[Finding]:
        fit = self.fit
        for j in checks.negative_variances(fit):
            finding, row = checks.negative_variance(fit, j), fit.parameters[j]
            if row.free is not None and self.has_syntax:
                finding.syntax = self.text.modified(row, "lower(0)")
                finding.remedy = "Bound it at 0 and say so, add indicators, or simplify the model."
            yield finding

    def merged_factors(self) -> Iterator[Finding]:
        fit = self.fit
        for block, fitted in zip(fit.table.blocks, fit.fitted, strict=True):
            names, size = block.roles.latent, len(block.roles.observed)
            cov = fitted["cov"][size:, size:]
            sd = np.sqrt(np.where(cov.diagonal() > 0, cov.diagonal(), np.nan))
            correlations, factors = cov / sd / sd[:, None], self._factors(block)
            for i, j in np.argwhere(np.triu(np.abs(correlations) > 1 + 1e-6, 1)).tolist():
                pair = names[i], names[j]
                if set(pair) <= set(factors) & set(block.roles.exogenous):
                    is_free = all(
                        any(fit.parameters[row].free is not None for row in factors[name]) for name in pair
                    )
                    yield Finding(
                        "Heywood case",
                        f"{quoted(pair[0])} and {quoted(pair[1])} correlate {correlations[i, j]:.3f}"
                        f"{checks.place_of(fit, fit.parameters[block.rows[0]])}, which no two variables can.",
                        "The data do not tell them apart. Merge them into one factor."
                        if is_free
                        else "One of them may have no variance. Fix that variance and its covariances at 0.",
                        "problem",
                        pair,
                        self.text.merged(*pair) if is_free and not block.level else None,
                        covers=[f"covariance matrix of {quoted(pair[0])} and {quoted(pair[1])}"],
                    )

    def reversed_items(self) -> Iterator[Finding]:
        fit = self.fit
        sizes = fit._standardize(fit.est, "std_all")
        for rows in checks.opposed(fit, sizes):
            finding = checks.reversed_items(fit, rows)
            for marker in (fit.parameters[j] for j in rows if fit.parameters[j].free is None):
                others = [
                    j for j, row in enumerate(fit.parameters) if _is_sibling(row, marker) and sizes[j] < 0
                ]
                best = fit.parameters[min(others, key=lambda j: sizes[j])].rhs if others else marker.rhs
                finding.message += f" As {quoted(marker.rhs)} sets its scale, the factor points backwards."
                finding.remedy = (
                    f"Let {quoted(best)} set the scale, which turns the factor round. {finding.remedy}"
                )
                finding.syntax = self.text.with_marker(marker, best)
            yield finding

    def misfit(self) -> Iterator[Finding]:
        measures = self.fit._measures()
        form = "_scaled" if "rmsea_scaled" in measures else ""
        if measures.get(f"rmsea_ci_lower{form}", math.nan) > POOR_RMSEA:
            yield Finding(
                "poor fit",
                f"The RMSEA is {measures[f'rmsea{form}']:.3f}, and its whole 90% interval is above "
                f"{POOR_RMSEA}.",
                "See residuals('cor') and modification_indices() for what the model misses, and free only "
                "what theory supports."
                if self.has_syntax
                else "Try more factors.",
            )

    def sparse_cells(self) -> Iterator[Finding]:
        fit, categories = self.fit, self.fit.recipe.conventions.categories
        for block in fit.table.blocks:
            names, span = block.roles.observed, slice(*fit.sample.offsets[block.group : block.group + 2])
            weights = (
                np.ones(span.stop - span.start)
                if fit.design.frequency is None
                else fit.design.frequency[span]
            )
            counts = {}
            for name, column in zip(names, fit.sample.of_group(block.group, len(names)).T, strict=True):
                if name in categories:
                    seen = ~np.isnan(column)
                    own = np.bincount(column[seen].astype(np.intp), weights[seen], len(categories[name]))
                    counts[name] = dict(zip(categories[name], own, strict=True))
            yield from checks.sparse(counts, checks.place_of(fit, fit.parameters[block.rows[0]]))


def _is_sibling(row: Parameter, other: Parameter) -> bool:
    return (row.lhs, row.op, row.group, row.level) == (other.lhs, other.op, other.group, other.level)
