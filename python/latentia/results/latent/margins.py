"""M2 and its relatives: the fit of the whole model to the one- and two-way margins."""

import json
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.arrays import Floats
from latentia.errors import ModelError, warn
from latentia.results.latent import bank
from latentia.results.sem.indices import incremental, rmsea

if TYPE_CHECKING:
    from latentia.results.latent.irt import IrtFit

#: Their covariance matrix is dense: this many take 1.2 GB.
MAX_MOMENTS = 12_000


@dataclass
class Features:
    """Functions of each item's answer, numbered from 1 as in ``latent::scoring::Margins``."""

    values: list[list[list[float]]] = field(default_factory=list)
    #: For each item: those tested alone, those tested in pairs, and the one that is its score.
    singles: list[list[int]] = field(default_factory=list)
    paired: list[list[int]] = field(default_factory=list)
    scores: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, n_levels: list[int], kind: str) -> "Features":
        features = cls()
        for count in n_levels:
            first = sum(map(len, features.values)) + 1
            features.values.append(
                np.eye(count)[1:].tolist() + [list(map(float, range(count)))] * (count > 2)
            )
            levels, score = list(range(first, first + count - 1)), first + len(features.values[-1]) - 1
            features.singles.append([score] if kind == "M2*" else levels)
            features.paired.append(levels if kind == "M2" else [score])
            features.scores.append(score)
        return features

    @property
    def n_pairs(self) -> int:
        sizes = np.array(list(map(len, self.paired)))
        return int(sizes.sum() ** 2 - sizes @ sizes) // 2

    @property
    def n_moments(self) -> int:
        return sum(map(len, self.singles)) + self.n_pairs

    def moments(self) -> list[tuple[int, int]]:
        pairs = [pair for first, second in combinations(self.paired, 2) for pair in product(second, first)]
        return [(feature, 0) for own in self.singles for feature in own] + pairs


def m2(fit: "IrtFit", kind: str | None = None) -> "pd.Series[float]":
    """Test the model against the items' one- and two-way margins, in the rows that answer every item.

    Parameters
    ----------
    kind : {"M2", "C2", "M2*"}, optional
        "M2" uses every cell of the margins. "C2" sums up each pair's table by the product of the two
        items' scores, and "M2*" also each item's own by its mean. They are the same for binary items. By
        default "C2", or "M2" if there are nominal items and it is not too large.

    Returns
    -------
    Series
        ``m2``, ``df`` and ``pvalue``; ``rmsea`` with its 90% interval; ``srmsr``, ``cfi``, ``tli`` and
        ``ntotal``.
    """
    bank.require_test(fit, "M2")
    features = _features(fit, kind)
    arrays, count, messages = bank.complete_rows(fit, "M2")
    equal, n_groups = json.loads(fit.spec)["constraints"].get("equal", []), len(fit.given.sizes)
    found = bank.ask(
        fit, {"margins": {"features": features.values, "moments": features.moments(), "equal": equal}}, arrays
    )
    statistic, rank = found["test"].ravel().tolist()
    if (df := n_groups * features.n_moments - rank) <= 0:
        hint = " Use kind='M2'." * (features.paired != features.singles or kind == "M2*")
        raise ModelError(
            f"M2 has no degrees of freedom: the model reproduces all {rank:.0f} of its moments.{hint}"
        )
    for message in messages:
        warn(message)
    groups = arrays["groups"][:, 0] if n_groups > 1 else np.zeros(len(arrays["codes"]), dtype=np.intp)
    sizes = np.bincount(groups, arrays["weights"][:, 0] if "weights" in arrays else None)
    observed, expected = (
        [_covariance(part) for part in np.split(found[name], n_groups)] for name in ("observed", "expected")
    )
    baseline = float(sizes @ [_association(table, features.paired) for table in observed])
    squares = [_residual_square(*pair, features.scores) for pair in zip(observed, expected, strict=True)]
    approximate = rmsea(statistic, df, count - 1)
    measures: dict[str, float] = (
        {"m2": statistic, "df": df, "pvalue": _core.chisq_sf(statistic, df)}
        | {name: approximate[name] for name in ("rmsea", "rmsea_ci_lower", "rmsea_ci_upper")}
        | {"srmsr": np.sqrt(np.average(squares, weights=sizes))}
        | incremental(statistic, df, baseline, n_groups * features.n_pairs)
        | {"ntotal": count}
    )
    return pd.Series(measures, dtype=float)


def _features(fit: "IrtFit", kind: str | None) -> Features:
    coded = fit.layout.measures.coded
    n_levels = [len(measure.levels) for measure in coded]
    if kind is None:
        is_nominal = any(measure.family == "nominal" for measure in coded)
        kind = "M2" if is_nominal and Features.of(n_levels, "M2").n_moments <= MAX_MOMENTS else "C2"
    features = Features.of(n_levels, options.choice("kind", kind, ["M2", "C2", "M2*"]))
    if features.n_moments > MAX_MOMENTS:
        is_smaller = Features.of(n_levels, "C2").n_moments <= MAX_MOMENTS
        raise ModelError(
            f"M2 would test {features.n_moments:,} moments; the limit is {MAX_MOMENTS:,}. Use "
            + ("kind='C2'." if is_smaller else "item_fit() and q3().")
        )
    return features


def _covariance(products: Floats) -> Floats:
    return np.asarray(products - np.outer(products[0], products[0]))


def _association(covariance: Floats, paired: list[list[int]]) -> float:
    """The statistic of independent items, per row: the sum of all pairs' squared canonical correlations."""
    whitener = np.zeros_like(covariance)
    for own in paired:
        whitener[np.ix_(own, own)] = np.linalg.pinv(covariance[np.ix_(own, own)], rcond=1e-10, hermitian=True)
    ratio = whitener @ covariance
    return float((ratio * ratio.T).sum() - ratio.trace()) / 2


def _residual_square(observed: Floats, expected: Floats, scores: list[int]) -> float:
    """The mean squared residual of the correlations between item scores. A constant item has none."""
    own = [score for score in scores if observed[score, score] > 1e-12]
    seen, implied = (
        table[np.ix_(own, own)] / np.sqrt(np.outer(table[own, own], table[own, own]))
        for table in (observed, expected)
    )
    return float(((seen - implied) ** 2).sum() / (len(own) * (len(own) - 1) or np.nan))
