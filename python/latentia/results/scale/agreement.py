"""The agreement of raters or occasions."""

from dataclasses import dataclass

import pandas as pd

from latentia.results.document import Notes, Summary
from latentia.results.scale.report import Report, interval_headings, table_of


@dataclass(kw_only=True, repr=False, eq=False)
class Intraclass(Report):
    """The result of `icc`."""

    #: Indexed by ``ICC1`` to ``ICC3k``: ``model``, ``unit``, ``est``, ``f``, ``df1``, ``df2``, ``pvalue``,
    #: ``ci_lower`` and ``ci_upper``.
    coefficients: pd.DataFrame
    #: Of ``subjects``, ``raters`` and the ``residual``, in the two-way model. An estimate may be negative.
    variances: "pd.Series[float]"
    n_raters: int
    n_missing: int
    level: float

    def summary(self) -> Summary:
        columns = {"type": "", "model": "", "unit": "", "est": "Estimate"} | interval_headings(self.level)
        columns |= {"f": "F", "df1": "df1", "df2": "df2", "pvalue": "P(>F)"}
        notes = [
            "One-way: each subject has raters of its own. Agreement: differences between the raters' or "
            "occasions' means count as error, as test-retest studies usually want. Consistency: they do not."
        ]
        if self.n_missing:
            notes.append(
                f"With gaps the intervals are approximate. 'Average' is for all {self.n_raters} ratings."
            )
        return self._summary(
            "intraclass correlations",
            [["Number of raters", str(self.n_raters)], ["Missing ratings", str(self.n_missing)]],
            table_of("Coefficients", self.coefficients.reset_index(names="type"), columns, 3),
            Notes("Notes", notes),
        )


@dataclass(kw_only=True, repr=False, eq=False)
class Kappa(Report):
    """The result of `kappa`."""

    #: "cohen" or "fleiss".
    method: str
    weights: str | None
    est: float
    se: float
    ci_lower: float
    ci_upper: float
    #: The weighted share of agreeing pairs of ratings, and what chance would give.
    observed: float
    expected: float
    categories: list[object]
    n_raters: int
    level: float

    @property
    def coefficients(self) -> pd.DataFrame:
        """The numbers as a frame of one row."""
        names = ["est", "se", "ci_lower", "ci_upper", "observed", "expected"]
        return pd.DataFrame({name: getattr(self, name) for name in names}, index=[self.method])

    def summary(self) -> Summary:
        name = "Cohen's kappa" if self.method == "cohen" else "Fleiss' kappa"
        columns = {"name": "", "est": "Estimate", "se": "SE"} | interval_headings(self.level)
        columns |= {"observed": "Agreement", "expected": "By chance"}
        order = (" < " if self.weights else ", ").join(map(str, self.categories))
        return self._summary(
            name,
            [["Number of raters", str(self.n_raters)], ["Weights", self.weights or "none"]],
            table_of("", self.coefficients.assign(name=name), columns),
            Notes("Categories", [order]),
        )
