"""The reliability and validity of sum scores."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from latentia.errors import ModelError
from latentia.results.document import Notes, Summary
from latentia.results.scale.report import Report, interval_headings, table_of

TITLES = {
    "alpha": "Alpha",
    "alpha_standardized": "Alpha, standardized items",
    "omega_total": "Omega total",
    "omega_hierarchical": "Omega hierarchical",
    "ordinal_alpha": "Ordinal alpha",
    "ordinal_omega_total": "Ordinal omega total",
    "ordinal_omega_hierarchical": "Ordinal omega hierarchical",
    "ave": "Average variance extracted",
}


def _coefficient(name: str) -> Any:
    def get(self: "Reliability") -> "float | pd.Series[float]":
        table = self.table()
        if name not in table:
            raise ModelError(f"these scales have no {name}. The summary says what each coefficient needs.")
        return float(table[name].iloc[0]) if len(table) == 1 else table[name]

    return property(get, doc=f"{TITLES[name]}: a number for one scale, a Series for several.")


@dataclass(kw_only=True, repr=False, eq=False)
class Reliability(Report):
    """The result of `reliability`."""

    #: ``scale``, ``coefficient``, ``est``, ``se``, ``ci_lower`` and ``ci_upper``, after any ``group``.
    coefficients: pd.DataFrame
    #: For each ``scale`` and ``item``: whether it is ``reversed``, its ``n``, ``mean`` and ``sd``, its
    #: correlation with the sum of the others (``item_total``) and ``alpha_if_dropped``, with intervals.
    items: pd.DataFrame
    level: float
    notes: list[str]

    alpha = _coefficient("alpha")
    ordinal_alpha = _coefficient("ordinal_alpha")
    omega_total = _coefficient("omega_total")
    omega_hierarchical = _coefficient("omega_hierarchical")
    ave = _coefficient("ave")

    @property
    def _keys(self) -> list[str]:
        return [name for name in ("group", "scale") if name in self.coefficients]

    def table(self) -> pd.DataFrame:
        """The estimates alone, with a row for each scale and a column for each coefficient."""
        wide = self.coefficients.pivot(index=self._keys, columns="coefficient", values="est")
        order = self.coefficients.set_index(self._keys).index.unique()
        return wide.reindex(index=order, columns=[name for name in TITLES if name in wide])

    def summary(self) -> Summary:
        by, ends = self._keys if len(self.table()) > 1 else [], interval_headings(self.level)
        coefficients = self.coefficients.assign(coefficient=self.coefficients["coefficient"].map(TITLES))
        items = self.items.assign(
            item=self.items["item"].mask(self.items["reversed"], "-" + self.items["item"])
        )
        columns = {"item": "", "n": "N", "mean": "Mean", "sd": "SD", "item_total": "Item-total"}
        columns |= {"item_total_lower": ends["ci_lower"], "item_total_upper": ends["ci_upper"]}
        notes = ["Item-total: the correlation with the sum of the scale's other items."]
        if self.items["reversed"].any():
            notes.append("A minus sign marks a reversed item. Its mean is that of the answers as given.")
        return self._summary(
            "reliability",
            [],
            table_of(
                "Coefficients", coefficients, {"coefficient": "", "est": "Estimate", "se": "SE"} | ends, by=by
            ),
            table_of("Items", items, columns | {"alpha_if_dropped": "Alpha if dropped"}, by=by),
            Notes("Notes", self.notes + notes),
        )


@dataclass(kw_only=True, repr=False, eq=False)
class Validity(Report):
    """The result of `disattenuate`."""

    #: For each pair ``lhs`` and ``rhs``: the ``observed`` correlation with its interval, and the corrected
    #: one as ``est``, ``se``, ``ci_lower`` and ``ci_upper``.
    correlations: pd.DataFrame
    #: Those that the correction used.
    reliabilities: "pd.Series[float]"
    level: float
    notes: list[str]

    def summary(self) -> Summary:
        columns = {"lhs": "", "rhs": "", "observed": "Observed", "est": "Corrected", "se": "SE"}
        used = pd.DataFrame({"scale": self.reliabilities.index, "est": self.reliabilities.to_numpy()})
        return self._summary(
            "correlations corrected for attenuation",
            [],
            table_of("Correlations", self.correlations, columns | interval_headings(self.level), 2),
            table_of("Reliabilities", used, {"scale": "", "est": "Used"}),
            Notes("Notes", self.notes),
        )
