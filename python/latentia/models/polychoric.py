"""Tetrachoric, polychoric and polyserial correlations."""

import json
from typing import Any

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.data.answers import ordinal_items, read_answers
from latentia.data.design import DesignColumns
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes, NaValues
from latentia.data.rows import Rows
from latentia.data.sample import Sample
from latentia.errors import DataError, warn
from latentia.models.sem.ordinal import MAX_NUMBERS
from latentia.options import Names, Runtime
from latentia.results.sem.ordinal_statistics import Layout


class Correlations(pd.DataFrame):
    """A correlation matrix with more attached. Whatever is computed from it is a plain frame."""

    _metadata = ["se", "counts", "thresholds", "categories", "warnings"]  # noqa: RUF012

    #: The standard errors of the correlations, and the number of rows behind each.
    se: pd.DataFrame
    counts: pd.DataFrame
    #: The columns ``item``, ``threshold``, ``est`` and ``se``.
    thresholds: pd.DataFrame
    #: Of each ordinal item, lowest first.
    categories: dict[str, list[Any]]
    warnings: list[str]


def polychoric(
    data: Any,
    *,
    items: Names | None = None,
    ordered: bool | Names | None = True,
    missing: str = "pairwise",
    sampling_weights: str | None = None,
    frequency: str | None = None,
    cluster: str | None = None,
    strata: str | None = None,
    na_values: NaValues = None,
    n_jobs: int | None = None,
    **unknown: object,
) -> Correlations:
    """The correlations of the normal responses behind ordinal items, by two-step maximum likelihood.

    Parameters
    ----------
    data : DataFrame
        One row per unit, from pandas or polars.
    items : list of str, optional
        The columns to correlate. By default all that have no other role.
    ordered : bool or list of str, default True
        The ordinal items. The others are continuous, and get polyserial and Pearson correlations.
    missing : {"pairwise", "listwise"}, default "pairwise"
    sampling_weights, frequency, cluster, strata : str, optional
        The columns of the survey design.
    na_values : list or dict, optional
        Codes that mean missing, for all columns or by column.
    n_jobs : int, optional
        The number of threads; by default one per core. It never changes the result.

    Returns
    -------
    DataFrame
        Items × items, with the attributes ``se``, ``counts``, ``thresholds``, ``categories`` and
        ``warnings``. It is estimated pair by pair, so it need not be positive definite.
    """
    options.refuse_unknown("polychoric", unknown, polychoric.__annotations__)
    listwise = options.choice("missing", missing, ["pairwise", "listwise"]) == "listwise"
    frame = Frame(data)
    codes, rows = MissingCodes(na_values, frame), Rows(frame.index)
    columns = DesignColumns(
        frame,
        rows,
        codes,
        sampling_weights=sampling_weights,
        frequency=frequency,
        cluster=cluster,
        strata=strata,
    )
    names = frame.items(items, columns.names.values())
    ordinal = ordinal_items(frame, names, True if ordered is None else ordered)
    answers = read_answers(frame, rows, names, ordinal, codes, listwise, columns)
    sample, layout = (
        Sample(answers.values, [0, rows.n_used], answers.design),
        Layout(names, [], answers.categories),
    )
    _check_size(layout, sample)
    found = _core.polychoric(block_of(layout), sample, Runtime.of(n_jobs))
    result = _labelled(layout, found, sample)
    result.warnings = answers.warnings + layout.problems(found["summary"])
    for message in result.warnings:
        warn(message)
    return result


def _check_size(layout: Layout, sample: Sample) -> None:
    design, n_rows = sample.design, sample.offsets[-1]
    n_units = (
        n_rows * (design.strata is not None) if design.cluster is None else int(design.cluster.max()) + 1
    )
    if (count := max(n_rows * layout.n_by_row, max(n_units, 256) * layout.n_statistics)) > MAX_NUMBERS:
        raise DataError(
            f"these correlations need a table of {count:,} numbers; the limit is {MAX_NUMBERS:,}. Take fewer "
            "items."
        )


def block_of(layout: Layout) -> str:
    """The JSON form of a block of the core that has thresholds and nothing else."""
    cells = [
        ("threshold", position, number, None, None)
        for position, name in enumerate(layout.outcomes)
        for number in range(len(layout.categories.get(name, [])) - 1)
    ]
    return json.dumps(
        {
            "names": layout.outcomes,
            "n_variables": len(layout.outcomes),
            "covariates": [],
            "fixed_x": True,
            "cells": cells,
        }
    )


def _labelled(layout: Layout, found: dict[str, Any], sample: Sample) -> Correlations:
    names, summary, weights = layout.outcomes, found["summary"], sample.design.weights()
    counts = layout.matrix(np.append(np.zeros(layout.n_marginal), summary["counts"]), 0)
    seen = ~np.isnan(sample.of_group(0, len(names)))
    np.fill_diagonal(counts, seen.sum(axis=0) if weights is None else weights @ seen)
    correlations, se = (
        np.where(counts > 0, layout.matrix(values, 0), np.nan) for values in (summary["values"], found["se"])
    )
    np.fill_diagonal(correlations, 1)
    np.fill_diagonal(se, 0)
    first, second = (side[summary["extreme"]] for side in np.triu_indices(len(names), 1))
    se[first, second] = se[second, first] = np.nan
    result = Correlations(correlations, index=names, columns=names)
    rows = zip(layout.marginal, summary["values"], found["se"], strict=False)
    # Plain assignment would overwrite an item that is called "se".
    vars(result).update(
        se=pd.DataFrame(se, names, names),
        counts=pd.DataFrame(counts, names, names),
        categories=layout.categories,
        warnings=[],
        thresholds=pd.DataFrame(
            [(item, name, est, error) for (item, op, name), est, error in rows if op == "|"],
            columns=["item", "threshold", "est", "se"],
        ),
    )
    return result
