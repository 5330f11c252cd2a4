"""Direct effects of covariates on items."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from latentia import _core
from latentia.arrays import Floats
from latentia.parameters import Parameter
from latentia.results.calls import Recorded
from latentia.results.document import Notes, Summary, Table, number
from latentia.results.fit import flat_frame
from latentia.results.invariance.differences import Release
from latentia.results.sem.derived import require_errors
from latentia.results.sem.fit import SemFit


class Pair(NamedTuple):
    item: str
    term: str
    #: The term's columns: several for a categorical covariate.
    columns: tuple[str, ...]


def tests_of(fit: SemFit, pairs: list[Pair], added: list[Pair]) -> dict[Pair, dict[str, float]]:
    """Wald tests of the effects that were `added`, and score tests of the others that would be identified."""
    require_errors(fit, "tests of item bias")
    absent = [pair for pair in pairs if pair not in added]
    release = Release(fit, [(0, Parameter(pair.item, "~", name)) for pair in absent for name in pair.columns])
    tests, start = {pair: _wald(fit, pair) for pair in added}, 0
    for pair in absent:
        own, start = range(start, start + len(pair.columns)), start + len(pair.columns)
        if test := release.test(own):
            tests[pair] = test | _effect(*release.changes(own))
    return tests


def _wald(fit: SemFit, pair: Pair) -> dict[str, float]:
    rows = [
        at
        for at, row in enumerate(fit.parameters)
        if (row.lhs, row.op) == (pair.item, "~") and row.rhs in pair.columns
    ]
    free = np.array([fit.parameters[at].free for at in rows])
    est, se = fit.est[rows], fit.se[rows]
    chisq = float(est / se @ np.linalg.solve(fit.covariance[np.ix_(free, free)] / se / se[:, None], est / se))
    return {"chisq": chisq, "df": len(rows), "pvalue": _core.chisq_sf(chisq, len(rows))} | _effect(est, se)


def _effect(est: Floats, se: Floats) -> dict[str, float]:
    return {"est": float(est[0]), "se": float(se[0])} if len(est) == 1 else {"est": math.nan, "se": math.nan}


@dataclass(repr=False, eq=False)
class Mimic(Recorded):
    """The result of `mimic`."""

    #: The model with the direct effects that were found.
    fit: SemFit
    tests: dict[Pair, dict[str, float]]
    adjusted: dict[Pair, float]
    added: list[Pair]
    adjust: str
    alpha: float
    warnings: list[str]

    @property
    def biased(self) -> list[tuple[str, str]]:
        """Each item and covariate whose adjusted p-value is below alpha, the worst first."""
        return [(pair.item, pair.term) for pair in self._ranked() if self.adjusted[pair] < self.alpha]

    def to_frame(self) -> pd.DataFrame:
        """A row for each item and covariate, the worst first.

        Effects ``in_model`` have estimates and Wald tests; the others have expected estimates and score
        tests. A covariate with several columns has no single ``est``.
        """
        pairs = self._ranked()
        return flat_frame(
            {"item": [pair.item for pair in pairs], "covariate": [pair.term for pair in pairs]}
            | {
                name: [self.tests[pair][name] for pair in pairs]
                for name in ("est", "se", "chisq", "df", "pvalue")
            }
            | {"pvalue_adjusted": [self.adjusted[pair] for pair in pairs]}
            | {"biased": [self.adjusted[pair] < self.alpha for pair in pairs]}
            | {"in_model": [pair in self.added for pair in pairs]}
        )

    def summary(self) -> Summary:
        """The largest direct effects, for a terminal or a notebook."""
        digits = {"est": 3, "se": 3, "chisq": 2, "df": 0, "pvalue": 3}
        rows = [
            [pair.item, pair.term]
            + [number(self.tests[pair][name], count) for name, count in digits.items()]
            + [number(self.adjusted[pair]), "biased" * bool(self.adjusted[pair] < self.alpha)]
            for pair in self._ranked()[: len(self.biased) + 10]
        ]
        header = ["Item", "Covariate", "Estimate", "Std.Err", "Chi-square", "df", "p", "Adjusted p", ""]
        note = (
            f"The {len(rows)} largest of {len(self.tests)} tests, with adjust={self.adjust!r} and "
            f"alpha={self.alpha:g}. They look for shifts in intercepts or thresholds, not for unequal "
            "loadings."
        )
        return Summary(
            f"latentia MIMIC screening: {self.fit.recipe.method.name}, {self.fit.n_obs} rows",
            [
                Notes("Warnings", self.warnings),
                Table("Direct Effects", rows, header, 2),
                Notes("Notes", [note]),
            ],
        )

    def _members(self) -> dict[str, SemFit]:
        return {".fit": self.fit}

    def _methods(self) -> list[str]:
        return [
            *self.fit._methods(),
            "Direct effects of the covariates on the items were screened in a MIMIC model, with "
            f"adjust={self.adjust!r} and alpha = {self.alpha:g}.",
        ]

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _ranked(self) -> list[Pair]:
        return sorted(self.tests, key=lambda pair: (self.tests[pair]["pvalue"], -self.tests[pair]["chisq"]))
