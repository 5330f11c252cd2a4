"""The Rasch and partial credit models by conditional maximum likelihood."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from latentia.arrays import Codes, Flags, Floats
from latentia.data.categorical import MISSING
from latentia.data.measures import Measures
from latentia.data.source import FitOptions, Source
from latentia.errors import DataError, ModelError, listing, quoted
from latentia.models.latent.fitting import fit_layout
from latentia.models.likelihood import fit_likelihood
from latentia.parameters import Parameter
from latentia.results.latent.irt import IrtFit
from latentia.results.latent.rasch import RaschFit
from latentia.specs.compiled import Compiled
from latentia.specs.latent.instrument import UNIT_SLOPE, Instrument


def refuse_for_conditional(given: Mapping[str, object]) -> None:
    """`given` has the options of `irt` that describe the factors."""
    for name, value in given.items():
        if value is not None and (name, value) != ("n_factors", 1):
            raise ModelError(
                f"estimator='CML' has no use for {name}: it calibrates one scale, and conditions the "
                "persons' traits away. Use estimator='MML'."
            )


def fit_conditional(
    instrument: Instrument, measures: Measures, arrays: dict[str, Any], source: Source, common: FitOptions
) -> RaschFit:
    """Its warnings are not raised yet."""
    for measure in measures.coded:
        if (kind := instrument.itemtypes[measure.name]) not in UNIT_SLOPE or measure.link != "logit":
            raise ModelError(
                "estimator='CML' needs sum scores that are sufficient, so logistic 'Rasch' or 'pcm' items, "
                f"but {quoted(measure.name)} is a {measure.link} {kind} item."
            )
    codes, n_levels = arrays["codes"], [len(measure.levels) for measure in measures.coded]
    rows = [
        Parameter(measure.name, "|", threshold)
        for measure in measures.coded
        for threshold in measure.thresholds
    ]
    compiled = Compiled("rasch", {"levels": n_levels, "start": _start(codes, n_levels)[:-1].tolist()})
    compiled.add_linear(rows[:-1], np.ones(len(rows) - 1))
    compiled.parameters.append(rows[-1])
    _check_linked(codes, measures)
    fit = fit_likelihood(
        RaschFit,
        compiled,
        {"codes": codes},
        source,
        common,
        n_informative=_n_informative(codes, n_levels, source),
    )
    parts = np.split(fit.est, np.cumsum(n_levels[:-1]) - np.arange(1, len(n_levels)))
    fixed = replace(
        instrument, calibrated={m.name: part.tolist() for m, part in zip(measures.coded, parts, strict=True)}
    )
    own: FitOptions = {"n_jobs": common.get("n_jobs"), "progress": False}
    fit.marginal = fit_layout(
        IrtFit, fixed.layout(measures), arrays, source, own, design=fit.design, instrument=fixed
    )
    if fit.converged and not fit.marginal.converged:
        fit.warnings.append(
            "the normal population did not converge, so use only WLE scores: EAP, MAP, plausible values and "
            "simulated rows depend on it. The items' estimates do not."
        )
    return fit


def _start(codes: Codes, n_levels: list[int]) -> Floats:
    """The log odds of each level against the next."""
    counts = [np.bincount(column)[:count] + 0.5 for column, count in zip(codes.T, n_levels, strict=True)]
    thresholds = [-np.diff(np.log(own)) for own in counts]
    return np.asarray(np.concatenate(thresholds) - np.mean([own.mean() for own in thresholds]))


def _n_informative(codes: Codes, n_levels: list[int], source: Source) -> int:
    """The persons whose sum score does not decide their answers."""
    is_seen = codes != MISSING
    has_room = (
        (codes < np.array(n_levels) - 1).any(axis=1)
        & (is_seen & (codes > 0)).any(axis=1)
        & (is_seen.sum(axis=1) > 1)
    )
    frequency = source.survey.design().frequency
    return int(has_room.sum() if frequency is None else frequency @ has_room)


def _check_linked(codes: Codes, measures: Measures) -> None:
    """The estimates are finite if links lead from each threshold to every other (Fischer, 1981).

    A person who has just passed one threshold, and stops just below another item's, links the first to it.
    """
    steps = [
        (item, level)
        for item, measure in enumerate(measures.coded)
        for level in range(1, len(measure.levels))
    ]
    passed, stopped = (
        np.array([np.packbits(codes[:, item] == level - below) for item, level in steps]) for below in (0, 1)
    )
    items = np.array([item for item, _ in steps])
    links = np.array([(own & stopped).any(axis=1) for own in passed]) & (items != items[:, None])
    hub = int(np.argmax(links.sum(axis=0) * links.sum(axis=1)))
    if len(apart := np.unique(items[~(_reached(links, hub) & _reached(links.T, hub))])):
        raise DataError(
            "the conditional likelihood has no finite maximum: the answers to "
            f"{listing(measures.coded[item].name for item in apart)} are never compared with the other "
            "items' in both directions. Only persons with extreme scores may have given some answer, or no "
            "person may link two booklets. Merge categories, leave items out, or use estimator='MML'."
        )


def _reached(links: Flags, start: int) -> Flags:
    """Where the links lead from `start`, in any number of steps."""
    reached: Flags = np.arange(len(links)) == start
    latest = reached
    while latest.any():
        latest = links[latest].any(axis=0) & ~reached
        reached = reached | latest
    return reached
