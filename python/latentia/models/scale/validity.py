"""Correlations of sum scores, corrected for their unreliability (Spearman, 1904)."""

import numbers
from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.data.missing import NaValues
from latentia.errors import DataError, ModelError, listing, quoted, suggestion
from latentia.models.scale.covariances import Covariances, Smooth, alpha, correlation, interval
from latentia.models.scale.keys import Scales, opposition
from latentia.models.scale.reliability import Questionnaire
from latentia.options import Names, Runtime
from latentia.results.fit import announce, flat_frame
from latentia.results.scale.reliability import Validity

MAX_SCALES = 40


def disattenuate(
    data: Any,
    items: Mapping[str, Names],
    *,
    keys: Any = None,
    reliabilities: Mapping[str, float] | None = None,
    missing: str = "fiml",
    level: float = 0.95,
    sampling_weights: str | None = None,
    frequency: str | None = None,
    cluster: str | None = None,
    strata: str | None = None,
    na_values: NaValues = None,
    n_jobs: int | None = None,
    **unknown: object,
) -> Validity:
    """The correlations of scales and criteria, divided by the roots of their reliabilities.

    Parameters
    ----------
    data : DataFrame
        One row per person.
    items : dict of lists
        The items of each scale. A criterion is a scale of one column.
    reliabilities : dict, optional
        Reliabilities by scale, which are taken as known. Otherwise a scale's is its alpha, whose sampling
        error is part of the interval, and a single column's is 1.
    keys, missing, level, sampling_weights, frequency, cluster, strata, na_values, n_jobs
        As in `reliability`.

    Returns
    -------
    Validity
        With the frame `correlations`.
    """
    options.refuse_unknown("disattenuate", unknown, disattenuate.__annotations__)
    if not isinstance(items, Mapping) or not 2 <= len(items) <= MAX_SCALES:
        raise ModelError(
            f"items must be a dict of 2 to {MAX_SCALES} scales, like {{'a': ['a1', 'a2'], 'b': 'age'}}."
        )
    level = options.proportion("level", level)
    design = {
        "sampling_weights": sampling_weights,
        "frequency": frequency,
        "cluster": cluster,
        "strata": strata,
    }
    source = Questionnaire.read(data, items, keys, design, None, missing, na_values)
    scales, names = source.scales, source.answers.names
    known, pairs = _known(reliabilities, scales), list(combinations(scales, 2))
    for first, second in pairs:
        if shared := [name for name in scales[first] if name in scales[second]]:
            raise ModelError(
                f"{quoted(first)} and {quoted(second)} share {listing(shared)}. The correction needs scales "
                "with independent errors."
            )
    covariances = Covariances(source.answers, source.missing, Runtime.of(n_jobs))
    cov, warnings, used = (
        covariances.cov,
        source.answers.warnings + source.answers.design.warnings(),
        dict[str, Smooth](),
    )
    signs = {scale: np.array([own.get(name, 0.0) for name in names]) for scale, own in scales.items()}
    for scale, own in scales.items():
        positions = [names.index(name) for name in own]
        warnings += opposition(own, cov[np.ix_(positions, positions)], f" of {quoted(scale)}")
        is_known = scale in known or len(own) == 1
        used[scale] = Smooth(known.get(scale, 1.0), 0 * cov) if is_known else alpha(cov, signs[scale])
        if not used[scale].value > 0:
            raise DataError(f"{quoted(scale)} has no positive alpha to correct by. {' '.join(warnings[-1:])}")
    observed = [correlation(cov, signs[first], signs[second]) for first, second in pairs]
    corrected = [
        r * (used[first] * used[second]) ** -0.5 for r, (first, second) in zip(observed, pairs, strict=True)
    ]
    errors = covariances.errors(observed + corrected).reshape(2, -1)
    table: dict[str, Any] = {"lhs": [pair[0] for pair in pairs], "rhs": [pair[1] for pair in pairs]}
    table["observed"], table["est"] = ([r.value for r in own] for own in (observed, corrected))
    table["se"] = errors[1]
    # A corrected correlation can pass 1, so Fisher's z does not apply to it.
    for name, se, kind, prefix in (
        ("est", errors[1], "plain", "ci"),
        ("observed", errors[0], "correlation", "observed"),
    ):
        ends = np.array(
            [interval(est, error, level, kind) for est, error in zip(table[name], se, strict=True)]
        )
        table[f"{prefix}_lower"], table[f"{prefix}_upper"] = ends.T
    if beyond := [" with ".join(pair) for pair, r in zip(pairs, corrected, strict=True) if abs(r.value) > 1]:
        warnings.append(
            f"the corrected correlation of {listing(beyond)} is beyond ±1: a reliability is too low."
        )
    notes = [
        "Alpha understates the reliability of items with unequal loadings, which overstates the correction."
    ]
    return announce(
        Validity(
            correlations=flat_frame(table),
            reliabilities=pd.Series({scale: found.value for scale, found in used.items()}),
            level=level,
            n_obs=source.answers.n_obs,
            dropped=source.rows.dropped,
            warnings=warnings,
            notes=source.notes() + notes,
        )
    )


def _known(given: Any, scales: Scales) -> dict[str, float]:
    if given is None:
        return {}
    if not isinstance(given, Mapping | pd.Series):
        raise ModelError("reliabilities must be a dict from the names of scales to numbers.")
    for name, value in given.items():
        if str(name) not in scales:
            raise ModelError(
                f"reliabilities names {quoted(name)}, which is not a scale.{suggestion(str(name), scales)}"
            )
        if not isinstance(value, numbers.Real) or not 0 < float(value) <= 1:
            raise ModelError(
                f"the reliability of {quoted(name)} must be above 0 and at most 1, not {quoted(value)}."
            )
    return {str(name): float(value) for name, value in given.items()}
