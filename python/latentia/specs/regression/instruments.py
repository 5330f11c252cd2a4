"""Tests of instruments. Each is a Wald test in a least-squares regression, robust if the fit is."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from latentia import _core
from latentia.arrays import Floats, product
from latentia.data.design import Design
from latentia.data.equation import Equation
from latentia.errors import DataError, quoted


@dataclass
class Test:
    name: str
    statistic: float
    df1: float
    #: Infinite for a χ² statistic.
    df2: float = np.inf

    @property
    def pvalue(self) -> float:
        if np.isinf(self.df2):
            return _core.chisq_sf(self.statistic, self.df1)
        return _core.f_sf(self.statistic, self.df1, self.df2)


@dataclass
class Tested:
    """Coefficients under test, for one or more outcomes."""

    #: Those of each outcome in turn, with their covariance.
    coefficients: Floats
    covariance: Floats
    degrees: float

    def wald(self, name: str) -> Test:
        size = len(self.coefficients)
        statistic = _quadratic(self.coefficients, self.covariance) / size if self.degrees > 0 else np.nan
        return Test(name, statistic, size, self.degrees)

    def accepted(self, level: float) -> list[tuple[float, float]]:
        """The values `b` at which the first of two outcomes, less `b` times the second, passes the test.

        With `g` its coefficients, `V` their covariance and `c` the critical value, the ends of the set
        solve ``det(cV − ggᵀ) = 0``, which is a quadratic eigenvalue problem in `b`.
        """
        size = len(self.coefficients) // 2
        critical = size * _core.f_quantile(level, size, self.degrees)
        blocks = (critical * self.covariance - np.outer(self.coefficients, self.coefficients)).reshape(
            2, size, 2, size
        )
        terms = np.hstack([-blocks[0, :, 0], blocks[0, :, 1] + blocks[1, :, 0]])
        companion = np.vstack([np.eye(size, 2 * size, size), np.linalg.solve(blocks[1, :, 1], terms)])
        roots = np.linalg.eigvals(companion)
        ends = [-np.inf, *np.unique(roots[roots.imag == 0].real).tolist(), np.inf]
        found: list[tuple[float, float]] = []
        for low, high in pairwise(ends):
            # By its angle, an infinite interval has a middle too.
            angle = (np.arctan(low) + np.arctan(high)) / 2
            mix = np.kron([np.cos(angle), -np.sin(angle)], np.eye(size))
            if _quadratic(mix @ self.coefficients, mix @ self.covariance @ mix.T) <= critical:
                found.append((found.pop()[0] if found and found[-1][1] == low else low, high))
        return found


def _quadratic(values: Floats, covariance: Floats) -> float:
    """NaN if the covariance is singular, as with fewer clusters than values."""
    sizes, directions = np.linalg.eigh(covariance)
    if not sizes[0] > 1e-13 * sizes[-1]:
        return np.nan
    return float(((values @ directions) ** 2 / sizes).sum())


@dataclass
class Stages:
    """The fitted rows, for the regressions behind the tests."""

    names: list[str]
    excluded: list[str]
    #: Rows × the regressors and the outcome; × the instruments; × the endogenous regressors, over `units`.
    columns: Floats
    instruments: Floats
    endogenous: Floats
    units: Floats
    #: Instruments × orthonormal combinations of their coefficients, which are 0 if the excluded ones are.
    restrictions: Floats
    design: Design
    is_robust: bool = False
    is_hc1: bool = False

    @classmethod
    def of(
        cls,
        first: Equation,
        second: Equation,
        names: list[str],
        excluded: list[str],
        arrays: dict[str, Floats],
        design: Design,
    ) -> "Stages":
        mix = second.basis.triangle[1:, 1:][:, [second.names.index(name) for name in names]]
        # A mean that the intercept absorbs would only cost digits.
        mix[0] *= not (first.predictors.formula.intercept and second.predictors.formula.intercept)
        units, rows = np.linalg.norm(mix, axis=0), [first.names.index(name) for name in excluded]
        endogenous = product(arrays["columns"][:, :-1], mix / units)
        restrictions = np.linalg.qr(first.basis.to_original()[1:, 1:][rows].T)[0]
        stages = cls(
            names, excluded, arrays["columns"], arrays["instruments"], endogenous, units, restrictions, design
        )
        left = stages._regress(stages.instruments, endogenous)[2]
        for position in np.flatnonzero((left**2).sum(axis=0) < 1e-16 * (endogenous**2).sum(axis=0)):
            raise DataError(
                f"the instruments reproduce {quoted(names[position])} exactly. If it is exogenous, write it "
                "the same way on both sides of the bar."
            )
        return stages

    def tests(self, params: Floats) -> list[Test]:
        tests = [
            self.reduced(self.endogenous[:, [j]]).wald(f"First stage: {name}")
            for j, name in enumerate(self.names)
        ]
        tests += [self._conditional(j) for j in range(len(self.names)) if len(self.names) > 1]
        tests.append(self._endogeneity())
        if len(self.excluded) > len(self.names):
            tests.append(
                self._overidentification(
                    self.columns[:, -1:] - product(self.columns[:, :-1], params[:, None])
                )
            )
        return [*tests, self.reduced(self.columns[:, -1:]).wald("Anderson-Rubin")]

    def reduced(self, outcomes: Floats) -> Tested:
        """The excluded instruments' coefficients in the regressions of `outcomes` on all instruments."""
        return self._tested(self.instruments, outcomes, self.restrictions)

    def _crossed(self, left: Floats, right: Floats) -> Floats:
        weights = self.design.weights()
        return product((right if weights is None else right * weights[:, None]).T, left).T

    def _regress(self, terms: Floats, outcomes: Floats) -> tuple[Floats, Floats, Floats]:
        """The inverse of the terms' cross-products, the coefficients, and the residuals."""
        inverse = np.linalg.pinv(self._crossed(terms, terms), rcond=1e-14, hermitian=True).astype(np.float64)
        coefficients = product(inverse, self._crossed(terms, outcomes))
        return inverse, coefficients, outcomes - product(terms, coefficients)

    def _tested(self, terms: Floats, outcomes: Floats, restrictions: Floats) -> Tested:
        inverse, coefficients, residuals = self._regress(terms, outcomes)
        n, directions = self.design.n_obs(len(terms)), product(inverse, restrictions)
        degrees = n - terms.shape[1]
        if self.is_robust:
            pulls = product(terms, directions)
            scores = np.asfortranarray(np.hstack([pulls * own[:, None] for own in residuals.T]))
            covariance = _core.design_meat(scores, self.design)
            covariance *= (n - (self.design.cluster is not None)) / max(degrees, 1) if self.is_hc1 else 1.0
        else:
            variances = self._crossed(residuals, residuals) / max(degrees, 1)
            covariance = np.kron(variances, product(restrictions.T, directions)).astype(np.float64)
        values = product(restrictions.T, coefficients).ravel(order="F")
        return Tested(values, covariance, self.design.degrees(degrees))

    def _conditional(self, position: int) -> Test:
        """The first stage of what the other regressors leave (Sanderson and Windmeijer, 2016)."""
        inverse, coefficients, _ = self._regress(self.instruments, self.endogenous)
        weight = np.linalg.inv(self.restrictions.T @ inverse @ self.restrictions)
        own = self.restrictions.T @ coefficients
        mix = np.linalg.inv(own.T @ weight @ own)[:, [position]]
        test = self.reduced(product(self.endogenous, mix / mix[position])).wald("")
        df = len(self.excluded) - len(self.names) + 1
        return Test(
            f"Conditional first stage: {self.names[position]}", test.statistic * test.df1 / df, df, test.df2
        )

    def _endogeneity(self) -> Test:
        """Whether the first stage's residuals add to the regression (Wu, 1973; Hausman, 1978)."""
        residuals = self._regress(self.instruments, self.endogenous)[2]
        sizes, directions = np.linalg.eigh(self._crossed(residuals, residuals))
        kept = sizes > 1e-12 * sizes[-1]
        added = product(residuals, directions[:, kept] * np.sqrt(len(residuals) / sizes[kept]))
        terms = np.hstack([self.columns[:, :-1], added])
        return self._tested(terms, self.columns[:, -1:], np.eye(terms.shape[1])[:, -added.shape[1] :]).wald(
            "Wu-Hausman"
        )

    def _overidentification(self, residuals: Floats) -> Test:
        """Sargan's (1958) ``nR²``, or Hansen's (1982) criterion at the two-step efficient estimate."""
        df, moments = len(self.excluded) - len(self.names), self._crossed(self.instruments, residuals)
        if not self.is_robust:
            explained = _quadratic(moments[:, 0], self._crossed(self.instruments, self.instruments))
            total = float(self._crossed(residuals, residuals)[0, 0])
            return Test("Sargan", self.design.n_obs(len(residuals)) * explained / total, df)
        # The combinations of moments that no coefficient can move.
        free = np.linalg.qr(self._crossed(self.instruments, self.columns[:, :-1]), mode="complete")[0][
            :, -df:
        ]
        meat = _core.design_meat(np.asfortranarray(product(self.instruments, free) * residuals), self.design)
        return Test("Hansen J", _quadratic(free.T @ moments[:, 0], meat), df)
