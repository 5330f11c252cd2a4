"""Alpha and the item-total statistics of a scale."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from latentia.data.answers import Answers
from latentia.errors import DataError, quoted
from latentia.models.scale.covariances import Covariances, alpha, correlation, interval, standardized_alpha
from latentia.models.scale.keys import opposition
from latentia.options import Runtime

Record = dict[str, Any]


@dataclass
class Findings:
    """The rows of a `Reliability`, as they are gathered. A `place` is the columns that name a scale."""

    level: float
    coefficients: list[Record] = field(default_factory=list)
    items: list[Record] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, place: Record, name: str, est: float, se: float, ends: Any = None) -> None:
        lower, upper = ends or interval(est, se, self.level, "share" if name == "ave" else "reliability")
        self.coefficients.append(
            place | {"coefficient": name, "est": est, "se": se, "ci_lower": lower, "ci_upper": upper}
        )


def where(place: Record) -> str:
    scale = "" if place["scale"] == "total" else f" of {quoted(place['scale'])}"
    return scale + (f" in group {quoted(place['group'])}" if "group" in place else "")


def add_classical(
    findings: Findings,
    place: Record,
    items: dict[str, float],
    answers: Answers,
    missing: str,
    runtime: Runtime,
) -> None:
    answers, signs = answers.select(list(items)), np.array(list(items.values()))
    covariances = Covariances(answers, missing, runtime)
    cov, singles = covariances.cov, np.diag(signs)
    if not signs @ cov @ signs > 1e-12 * cov.trace():
        raise DataError(
            f"the sum of the items{where(place)} has no variance. Are some to be reversed by keys?"
        )
    functions = [alpha(cov, signs), standardized_alpha(cov, signs)]
    functions += [correlation(cov, single, signs - single) for single in singles]
    functions += [alpha(cov, signs - single) for single in singles]
    found = list(zip([function.value for function in functions], covariances.errors(functions), strict=True))
    findings.add(place, "alpha", *found[0])
    findings.add(place, "alpha_standardized", *found[1])
    if answers.categories:
        responses = Covariances(answers, missing, runtime, polychoric=True)
        ordinal = alpha(responses.cov, signs)
        findings.add(place, "ordinal_alpha", ordinal.value, responses.errors([ordinal])[0])
    findings.warnings += opposition(items, cov, where(place))
    for position, (name, described) in enumerate(zip(items, _described(covariances), strict=True)):
        record = place | {"item": name, "reversed": items[name] < 0} | described
        for column, kind, first in (
            ("item_total", "correlation", 2),
            ("alpha_if_dropped", "reliability", 2 + len(items)),
        ):
            est, se = found[first + position]
            lower, upper = interval(est, se, findings.level, kind)
            record |= {column: est, f"{column}_lower": lower, f"{column}_upper": upper}
        findings.items.append(record)


def _described(covariances: Covariances) -> list[Record]:
    """The count, mean and standard deviation of the answers that each item has."""
    answers = covariances.answers
    if answers.values is None:
        variances = covariances.cov.diagonal() * answers.n_obs / (answers.n_obs - 1)
        return [{"n": answers.n_obs, "mean": np.nan, "sd": variance**0.5} for variance in variances]
    records, weights, frequency = [], answers.design.weights(), answers.design.frequency
    for column in covariances.values.T:
        seen = ~np.isnan(column)
        count = int(seen.sum() if frequency is None else frequency[seen].sum())
        own = None if weights is None else weights[seen]
        mean = np.average(column[seen], weights=own)
        variance = np.average((column[seen] - mean) ** 2, weights=own) * count / (count - 1)
        records.append({"n": count, "mean": mean, "sd": variance**0.5})
    return records
