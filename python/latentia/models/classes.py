"""The path from a call to a fit that every class model shares.

A model's public function takes its own options and ``**common: Unpack[CommonOptions]``, calls
`refuse_unknown`, and returns ``announce(fit_classes(data, n_classes, reader, common))``.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from latentia import _core, options
from latentia.data.design import Design
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.predictors import Basis, Predictors
from latentia.data.redundancy import unused_in_groups
from latentia.data.responses import Coding, Responses
from latentia.data.sample import read_groups
from latentia.data.snapshot import Snapshot
from latentia.data.source import FitOptions, Source
from latentia.errors import DataError, ModelError, quoted
from latentia.models.common import read_starts, refuse_others, standard_errors
from latentia.results.intervals import count_draws
from latentia.results.mixture import MixtureFit
from latentia.results.mixture.groups import PerGroup
from latentia.results.mixture.layout import Layout
from latentia.results.mixture.measurement import Measurement
from latentia.syntax.formula import parse_formula
from latentia.workers import spread

MAX_CLASSES = 100
MAX_PARAMETERS = 1_000_000
MAX_COEFFICIENTS = 1_000


class CommonOptions(FitOptions, total=False):
    """The options of every class model. `latentia.lca` describes them."""

    membership: str | None
    group: str | None
    group_label: Any
    measurement: str


#: Reads the outcomes of the rows in use, and describes the model for this number of classes.
Reader = Callable[[Source, int], tuple[Measurement, Responses]]


def refuse_unknown(function: Callable[..., object], common: Mapping[str, object]) -> None:
    refuse_others(function, common, CommonOptions)


def fit_classes(data: Any, n_classes: int, read: Reader, common: CommonOptions) -> MixtureFit:
    """Fit one number of classes. The fit's warnings are not raised yet."""
    n_classes = options.whole("n_classes", n_classes, 1, MAX_CLASSES)
    starts, runtime = read_starts(common), options.Runtime.of(common.get("n_jobs"))
    layout, responses, source, design = _read(data, n_classes, read, common)
    starts["n_starts"] = starts["n_starts"] or layout.measurement.n_starts
    _check_size(layout, design.n_obs(len(responses.covariates)), common.get("se"))
    errors = standard_errors(common, design)
    n_draws = count_draws(common.get("bootstrap"), errors == "bootstrap", layout.n_core)
    progress, executor = common.get("progress"), common.get("executor")
    spec = json.dumps(
        {
            "n_classes": layout.n_mixed,
            "model": layout.measurement.spec(),
            "per_group": isinstance(layout.measurement, PerGroup),
            "starts": starts,
            "variance": errors if errors in ("first_order", "sandwich") else "observed",
        }
    )

    def search(spec: str) -> dict[str, Any]:
        with runtime.tracked(progress, starts["n_starts"], "start") as tracked:
            return spread(executor, _core.fit_mixture)(spec, responses, design, tracked)

    layout, spec, found = layout.maximized(spec, search, responses, design, runtime)
    if n_draws and found["converged"]:
        with runtime.tracked(progress, n_draws, "draw") as tracked:
            found["draws"] = spread(executor, _core.resample_mixture)(
                spec, responses, design, found["params"], n_draws, tracked
            )
    result = layout.measurement.result_type() or MixtureFit
    fit = result.of(found, spec, layout, responses, source.rows, design, errors, runtime)
    fit.warnings[:0] = source.warnings
    fit.snapshot = Snapshot.of(data, common.get("na_values"))
    return fit


def _read(
    data: Any, n_classes: int, read: Reader, common: CommonOptions
) -> tuple[Layout, Responses, Source, Design]:
    source = Source.of(data, common)
    frame, rows, codes, survey = source.frame, source.rows, source.codes, source.survey
    predictors = _membership(common.get("membership"), frame, codes)
    if predictors:
        source.taken += predictors.columns
        rows.drop(predictors.missing(frame, codes), "a missing covariate")
    wanted = common.get("group_label")
    if (group := common.get("group")) is not None:
        labels = read_groups(frame, rows, group, wanted, codes).labels
        wanted = None if wanted is None else labels
        if predictors and group in predictors.columns:
            raise ModelError(
                f"{quoted(group)} is the group, so membership depends on it already. Leave it out there."
            )
        source.taken.append(group)
    elif wanted is not None:
        raise ModelError("group_label needs group, the name of the column that holds the groups.")
    elif "measurement" in common:
        raise ModelError("measurement says whether groups share their parameters, so it needs group.")
    is_free = options.choice("measurement", common.get("measurement", "equal"), ["equal", "free"]) == "free"
    measurement, responses = read(source, n_classes)
    if is_free and not measurement.n_core:
        raise ModelError("measurement='free' has nothing to free: every parameter of the classes is fixed.")
    coding = Coding.learn(predictors, frame, rows, codes, responses, measurement.columns, group, wanted)
    source.warnings += _check_groups(coding, measurement if is_free else None, responses)
    if responses.groups is not None and not is_free and (levels := measurement.coded_levels()):
        groups = responses.per_row(responses.groups)
        source.warnings += unused_in_groups(
            list(levels), list(levels.values()), responses.codes, groups, coding.group_labels
        )
    measurement = PerGroup(measurement, coding.group_labels) if is_free else measurement
    design = responses.design(survey.design(), survey.names)
    coding.basis.recentre(responses.covariates, design.weights())
    layout = measurement.laid_out(coding) or Layout(coding, measurement)
    if design.cluster is None:
        design.groups = responses.groups  # The bootstrap keeps the size of each group.
    return layout, responses, source, design


def _check_groups(coding: Coding, free: Measurement | None, responses: Responses) -> list[str]:
    """Each group must be able to determine its own parameters. Returns warnings."""
    warnings = []
    for group, label in enumerate(coding.group_labels if free or coding.covariates else []):
        own, where = (
            responses.take(np.flatnonzero(responses.groups == group))[0],
            f" in group {quoted(label)}",
        )
        try:
            Basis.whiten(np.asfortranarray(coding.basis.original(own.covariates)), coding.covariates)
        except DataError as error:
            raise DataError(f"every group has its own membership coefficients, but{where}, {error}") from None
        if free and len(own.covariates) < free.n_classes:
            raise DataError(
                f"{free.n_classes} classes cannot be fitted to {len(own.covariates)} row(s){where}."
            )
        warnings += free.check_group(own, where) if free else []
    return warnings


def _membership(text: str | None, frame: Frame, codes: MissingCodes) -> Predictors | None:
    if text is None:
        return None
    formula = parse_formula(text, "membership")
    if not formula.intercept:
        raise ModelError("membership needs its intercept, which sets the class sizes. Remove the 0 or -1.")
    return Predictors.of(formula, frame, codes)


def _check_size(layout: Layout, n_obs: int, se: str | None) -> None:
    if layout.n_mixed > n_obs:
        raise DataError(f"{layout.n_classes} classes cannot be fitted to {n_obs} observations.")
    for count, most, what in [
        (layout.n_logits, MAX_COEFFICIENTS, "membership coefficients"),
        (layout.n_free, MAX_PARAMETERS, "parameters"),
    ]:
        if count > most:
            raise ModelError(f"the model has {count:,} {what}; the limit is {most:,}.")
    if layout.n_free > _core.MOST_FOR_NEWTON and str(se).lower() in ("standard", "robust", "bootstrap"):
        raise ModelError(
            f"se={se!r} is limited to {_core.MOST_FOR_NEWTON:,} parameters, and the model has "
            f"{layout.n_free:,}."
        )
