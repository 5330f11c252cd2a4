"""The table of `compare` as a result that can be reported."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from latentia.errors import listing
from latentia.results.calls import Call, Recorded, plain
from latentia.results.compare import by_name, compared
from latentia.results.document import Notes, Summary, Table, number
from latentia.results.fit import Fit
from latentia.results.prose import methods

_FIT = {
    "npar": ("Parameters", 0),
    "chisq": ("χ²", 2),
    "chisq_scaled": ("Scaled χ²", 2),
    "df": ("df", 0),
    "cfi": ("CFI", 3),
    "cfi_scaled": ("Scaled CFI", 3),
    "rmsea": ("RMSEA", 3),
    "rmsea_scaled": ("Scaled RMSEA", 3),
    "srmr": ("SRMR", 3),
    "entropy": ("Entropy", 3),
}
_CRITERIA = {"logl": ("Log-likelihood", 2), "aic": ("AIC", 2), "bic": ("BIC", 2), "sabic": ("SABIC", 2)}
_TESTS = {"chisq_diff": ("Δχ²", 2), "df_diff": ("Δdf", 0), "pvalue": ("p", 3)}


@dataclass(kw_only=True, repr=False, eq=False)
class SideBySide(Recorded):
    fits: dict[Any, Fit]
    table: pd.DataFrame
    warnings: list[str]

    @classmethod
    def of(cls, given: Any) -> "SideBySide":
        fits = by_name([given], {})
        table, messages = compared(fits)
        messages += [f"in {name}: {message}" for name, fit in fits.items() for message in fit.warnings]
        result = cls(fits=fits, table=table, warnings=messages)
        result.call = Call("compare", {"fits": plain(given)}, 1)
        return result

    def summary(self) -> Summary:
        note = "Each model is tested against the one above it in the first table."
        note += " The differences are scaled." * ("chisq_scaled" in self.table)
        tables = [
            self._table("Fit", _FIT),
            self._table("Information Criteria", _CRITERIA),
            self._table("Tests of Nested Models", _TESTS, note),
        ]
        return Summary("latentia comparison of models", [Notes("Warnings", self.warnings), *tables])

    def _table(self, title: str, columns: dict[str, tuple[str, int]], note: str = "") -> Table:
        frame = self.table.reindex(columns=list(columns)).dropna(how="all").dropna(axis=1, how="all")
        rows = [
            [
                str(name),
                *(number(value, columns[key][1]) for key, value in zip(frame.columns, values, strict=True)),
            ]
            for name, values in zip(frame.index, frame.to_numpy(), strict=True)
        ]
        return Table(title, rows, ["Model", *(columns[key][0] for key in frame.columns)], note=note)

    def _members(self) -> dict[str, Fit]:
        return {str(name): fit for name, fit in self.fits.items()}

    def _methods(self) -> list[str]:
        shared = methods.shared_sentences(list(self.fits.values()))
        sentences = [f"The models {listing(self.fits, 100)} were fitted to the same rows.", *shared]
        for name, fit in self.fits.items():
            if own := [sentence for sentence in methods.own_sentences(fit) if sentence not in shared]:
                sentences.append(f"For {name}: {' '.join(own)}")
        return sentences
