"""Fits of several models to one sample, under the caller's options."""

from dataclasses import dataclass, replace
from typing import Any

from latentia import options
from latentia.data.sample import per_group
from latentia.errors import ModelError
from latentia.models.sem import _fit
from latentia.models.sem.reading import RowReader
from latentia.models.sem.request import Request
from latentia.results.sem.fit import SemFit
from latentia.syntax.statements import Syntax


@dataclass
class Fitter:
    request: Request
    data: Any

    @classmethod
    def of(cls, function: str, data: Any, given: dict[str, Any]) -> "Fitter":
        """Takes the options of `cfa`, except those that `function` decides."""
        request = Request.of(function, "", {"std_lv": True} | given)
        for name in ("group_equal", "group_partial"):
            if options.several(getattr(request, name)):
                advice = " Name the exceptions in partial=." * (function == "invariance")
                raise ModelError(f"{function}() decides what is equal, so it takes no {name}.{advice}")
        if not options.flag("std_lv", request.std_lv):
            raise ModelError(f"{function}() needs std_lv=True: a marker item could not be tested itself.")
        if (data is None) == (request.sample_cov is None):
            raise ModelError(
                f"{function}() needs either data or sample_cov{'' if data is None else ', not both'}."
            )
        return cls(replace(request, kind="cfa", std_lv=True), data)

    def settle(self, syntax: Syntax) -> list[Any]:
        """Check the columns, and settle the order of the groups, which is returned, and theta scaling."""
        request = self.request
        if self.data is None:
            labels = per_group(request.sample_cov, request.sample_mean, request.sample_nobs)[0]
            labels = options.several(request.group_label) or labels
        else:
            reader = RowReader(request, syntax, self.data)
            labels = reader.loaded.labels
            if reader.ordinal_names():
                request.parameterization = request.parameterization or "theta"
        request.group_label = labels or None
        return labels

    def fit(self, model: str) -> SemFit:
        return _fit(replace(self.request, model=model), self.data)
