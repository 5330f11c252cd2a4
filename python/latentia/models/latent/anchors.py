"""Tests of single items against anchors, and the purification of those."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from latentia import _core, options
from latentia.data.source import FitOptions
from latentia.errors import DataError, ModelError, listing, quoted, suggestion
from latentia.models.irt import refit
from latentia.models.latent.fitting import level_counts
from latentia.results.invariance import multiplicity
from latentia.results.latent import bank
from latentia.results.latent.dif import effect_sizes
from latentia.results.latent.irt import IrtFit
from latentia.specs.latent.layout import ends

#: Each factor keeps this many anchors, so that each of them can be tested against another.
LEAST_ANCHORS = 2


class Test(NamedTuple):
    chisq: float
    df: int
    pvalue: float
    #: `effect_sizes` of the item.
    effects: Any


class Search:
    """The items that are now `free` of the anchors, and the fit in which they are. Others start there."""

    def __init__(self, equal: IrtFit, with_slopes: bool, max_iter: int, runtime: options.Runtime) -> None:
        self.equal, self.base, self.with_slopes, self.max_iter, self.runtime = (
            equal,
            equal,
            with_slopes,
            max_iter,
            runtime,
        )
        self.names, self.free, self.n_rounds, self.n_fits = bank.item_names(equal), frozenset[str](), 0, 0
        self.warnings: list[str] = []
        self._known: dict[str, Test | None] = {}

    def begin(self, anchors: options.Names | None, purify: bool) -> list[str]:
        """Free all but any given `anchors`, and return the items to test."""
        counts = level_counts(self.equal.layout, self.equal.arrays)
        tested = [name for name in self.names if counts[name].all()]
        given = [] if anchors is None else options.names("anchors", anchors)
        if strays := [name for name in given if name not in self.names]:
            raise ModelError(
                f"anchors names {listing(strays)}, which is not among the "
                f"items.{suggestion(strays[0], self.names)}"
            )
        if anchors is not None and not given:
            raise ModelError(
                "anchors is empty, so nothing links the groups' scales. Leave it out to search for anchors."
            )
        if sparse := [name for name in self.names if name not in tested and name not in given]:
            self.warnings.append(
                f"{listing(sparse)} was held equal and not tested: some group never gives one of its "
                "answers. Merge its categories."
            )
        if anchors is not None:
            self._move(frozenset(tested) - set(given))
        if not (tested := [name for name in tested if purify or name not in given]):
            raise DataError(
                "no item is left to test: each is an anchor, or has an answer that some group never gives."
            )
        return tested

    def purified(self, tested: list[str], adjust: str, alpha: float) -> dict[str, Test]:
        """Biased anchors make sound ones look biased too, so a round frees only those near the worst."""
        suspects = tested
        while True:
            tests = self.tests(suspects)
            adjusted = adjusted_of(tests, adjust, len(tested))
            flagged = sorted(
                (name for name in tests if adjusted[name] < alpha and name not in self.free),
                key=lambda name: -tests[name].chisq,
            )
            worst = [name for name in flagged if tests[name].chisq >= tests[flagged[0]].chisq / 2]
            if (free := self.releasable(worst, self.free, LEAST_ANCHORS)) != self.free:
                self._move(free)
                self.n_rounds, suspects = self.n_rounds + 1, [name for name in flagged if name not in free]
            elif suspects is not tested:
                suspects = tested
            else:
                self.warnings += [
                    f"{listing(flagged)} is flagged but stayed an anchor, since too few others are left."
                ] * bool(flagged)
                return tests

    def releasable(self, names: Iterable[str], free: frozenset[str], least: int) -> frozenset[str]:
        """`free` and as many of `names` as leave each factor with `least` anchors."""
        scales = list(map(set, bank.items_by_factor(self.equal).values()))
        for name in names:
            if all(len(scale - free) > least for scale in scales if name in scale):
                free |= {name}
        return free

    def tests(self, names: list[str]) -> dict[str, Test]:
        self._known |= {name: self._test(name) for name in names if name not in self._known}
        return {name: test for name in names if (test := self._known[name])}

    def fit(self, free: frozenset[str], with_errors: bool = False) -> IrtFit:
        """An item that keeps some of its parameters equal stays among the instrument's anchors."""
        itemtypes, owners = self.equal.instrument.itemtypes, self.equal.layout.owners
        whole = {name for name in free if self.with_slopes and itemtypes[name] != "3PL"}
        partial = [
            row.name
            for row in self.equal.layout.rows(0)
            if (owner := owners.get(ends(row)[0]))
            and owner.name in free - whole
            and row.free is not None
            and row.rhs != "guess"
            if self.with_slopes or row.op != "=~"
        ]
        common: FitOptions = (
            {"max_iter": self.max_iter} if with_errors else {"max_iter": self.max_iter, "se": "none"}
        )
        fit = refit(
            self.base, common, anchors=[name for name in self.names if name not in whole], partial=partial
        )
        self.n_fits += 1
        if self.runtime.report:
            self.runtime.report(self.n_fits)
        return fit

    def _move(self, free: frozenset[str]) -> None:
        self.base, self.free, self._known = self.fit(free, self.equal.design.is_complex), free, {}

    def _test(self, name: str) -> Test | None:
        if name not in self.releasable([name], self.free, 1):
            return self._skip(name, "it is the only anchor of a factor")
        is_free, is_complex = name in self.free, self.equal.design.is_complex
        wide = self.base if is_free else self.fit(self.free | {name}, is_complex)
        narrow = self.fit(self.free - {name}) if is_free and not is_complex else self.base
        if not (wide.converged and narrow.converged):
            return self._skip(name, "a fit did not converge")
        chisq, df = (
            _wald(wide, name)
            if is_complex
            else (2 * (_objective(wide) - _objective(narrow)), wide.n_params - narrow.n_params)
        )
        if not df:
            return self._skip(name, "the model fixes or ties its parameters")
        if not chisq > -0.1 - 6 * wide.integration.error:
            return self._skip(
                name,
                "its parameters have no standard errors"
                if is_complex
                else "a fit stopped at a local maximum",
            )
        return Test(max(chisq, 0.0), df, _core.chisq_sf(max(chisq, 0.0), df), effect_sizes(wide, name))

    def _skip(self, name: str, reason: str) -> Test | None:
        if (message := f"{quoted(name)} was not tested: {reason}.") not in self.warnings:
            self.warnings.append(message)
        return None


def _objective(fit: IrtFit) -> float:
    """What the fit maximized: with a prior on guessing, not the log-likelihood alone."""
    return (fit.loglik or 0.0) + float(fit.facts["log_prior"][0, 0])


def _wald(fit: IrtFit, name: str) -> tuple[float, int]:
    """The test that an item's parameters are those of the first group."""
    own = {
        (row.lhs, row.op, row.rhs, row.group): j
        for j, row in enumerate(fit.parameters)
        if ends(row)[0] in fit.layout.measures.by_name[name].predictors
    }
    pairs = [
        (j, first)
        for key, j in own.items()
        if fit.parameters[j].free != fit.parameters[first := own[*key[:3], 0]].free
    ]
    if not pairs or fit.core_covariance is None or np.isnan(fit.se[pairs]).any():
        return np.nan, len(pairs)
    later, firsts = np.array(pairs).T
    gaps, slopes = fit.est[later] - fit.est[firsts], fit.jacobian[later] - fit.jacobian[firsts]
    covariance = slopes @ fit.core_covariance @ slopes.T
    is_regular = np.linalg.matrix_rank(covariance, hermitian=True) == len(pairs)
    return float(gaps @ np.linalg.solve(covariance, gaps)) if is_regular else np.nan, len(pairs)


def adjusted_of(tests: dict[str, Test], adjust: str, count: int) -> dict[str, float]:
    """As among `count` tests, of which the others found nothing."""
    pvalues = [test.pvalue for test in tests.values()] + [1.0] * (count - len(tests))
    return dict(zip(tests, multiplicity.adjusted(pvalues, adjust).tolist(), strict=False))
