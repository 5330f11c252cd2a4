"""Joint models of repeated measures and a time to an event."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from latentia import options
from latentia.data.cohort import People
from latentia.data.snapshot import Snapshot
from latentia.data.source import FitOptions, Source
from latentia.errors import ModelError, listing, quoted
from latentia.models.common import refuse_others
from latentia.models.joint.reading import describe, learn
from latentia.models.joint.table import Table
from latentia.models.likelihood import fit_likelihood
from latentia.results.comparison import Candidate, Column, Comparison
from latentia.results.fit import announce
from latentia.results.joint.fit import MOST_ERROR, JointFit

MAX_CLASSES = 20
#: The most subjects on whom the integral over time is checked.
N_CHECKED = 1000
_PARTS = ["intercepts", "regressions", "residuals", "random", "baseline", "shape", "event", "association"]
_VARYING = {"intercepts", "regressions", "baseline", "shape"}
_LINKS = {"current_value": "value", "current": "value", "random": "shared", "effects": "shared"}


def joint(
    longitudinal: str,
    event: str,
    data: Any,
    *,
    time: str | None = None,
    baseline: str = "weibull",
    knots: Sequence[float] | float | None = None,
    association: options.Names | None = None,
    n_classes: int | Sequence[int] | None = None,
    common: str | None = None,
    membership: str | None = None,
    class_varying: options.Names | None = None,
    class_equal: options.Names | None = None,
    **others: Unpack[FitOptions],
) -> JointFit | Comparison[JointFit]:
    """Fit a linear mixed model together with the hazard of an event that its trajectory moves.

    Parameters
    ----------
    longitudinal : str
        A formula with one bar that names the subject, such as ``"y ~ time * drug + (time | id)"``.
    event : str
        ``"Surv(time, status) ~ x"``, or ``"Surv(entry, time, status) ~ x"`` for delayed entry. The status
        has two values, or is a comparison such as ``status == 'dead'``.
    data : DataFrame
        One row per measure, with the subject's event repeated on each. A subject without measures has
        one row, whose outcome is missing.
    time : str, optional
        The column with the time of each measure, on the clock of the event. The value and the slope need it.
    baseline : {"weibull", "piecewise", "spline"}, default "weibull"
    knots : list of float, optional
        The interior cut points of a piecewise or spline baseline. By default, quantiles of the event times.
    association : str or list of str, optional
        What moves the log hazard: the trajectory's current "value", its "slope", the "shared" random
        effects, or "none". By default "value", or "none" with `n_classes`.
    n_classes : int or list of int, optional
        The number of latent classes, each with its own trajectory and baseline hazard. A list or range
        fits each, and returns a comparison.
    common : str, optional
        Further terms of `longitudinal`, whose coefficients all classes share.
    membership : str, optional
        The covariates of class membership, as a right-hand side.
    class_varying, class_equal : list of str, optional
        The parts that differ between classes, or do not. "intercepts", "regressions", "baseline" and its
        "shape" differ by default; "residuals", "random", "event" (its covariates) and "association" do not.
    **others
        The options for starts, standard errors and the sampling design, as in `latentia.lca`. Their
        columns have one value per subject.

    Returns
    -------
    JointFit or Comparison
    """
    refuse_others(joint, others)
    by_class = {
        "common": common,
        "membership": membership,
        "class_varying": class_varying,
        "class_equal": class_equal,
    }
    for name in (name for name, value in by_class.items() if value is not None and n_classes is None):
        raise ModelError(f"{name} needs n_classes, the number of latent classes.")
    baseline = options.choice("baseline", baseline, ["weibull", "piecewise", "spline"])
    given = options.several(association or ("value" if n_classes is None else "none"))
    links = [
        options.choice("association", link, ["value", "slope", "shared", "none"], _LINKS) for link in given
    ]
    if len(set(links)) > 1 and ("none" in links or "shared" in links):
        raise ModelError("association can join 'value' and 'slope', but no others.")
    asked = (
        n_classes[: MAX_CLASSES + 1]
        if isinstance(n_classes, range)
        else 1
        if n_classes is None
        else n_classes
    )
    sizes = sorted(
        {options.whole("n_classes", size, 1, MAX_CLASSES) for size in options.several(asked) or [None]}
    )
    varying, source = _varying(class_varying, class_equal, baseline), Source.of(data, others)
    cohort = describe(longitudinal, event, common, membership, time, links, source)
    people = learn(cohort, source, varying, baseline, knots, links != ["none"])
    arrays, (entries, ends) = (
        cohort.fitted_arrays(people) | {"bounds": people.bounds.astype(np.uint32)},
        cohort.spans(people),
    )

    def fit(table: Table, start: list[float], common: FitOptions) -> JointFit:
        table.compiled.model["start"] = start
        fields: dict[str, Any] = {
            "cohort": cohort,
            "snapshot": Snapshot.of(data, others.get("na_values")),
            "links": links,
        }
        return fit_likelihood(
            JointFit, table.compiled, arrays, replace(source), common, bounds=people.bounds, **fields
        )

    single = Table(cohort, "shared" in links, 1, varying)
    start = single.first_start(arrays, entries / cohort.timeline.unit, ends / cohort.timeline.unit)
    if sizes[-1] > 1:
        start = fit(single, start, {"se": "none", "n_jobs": others.get("n_jobs")}).core_params.tolist()

    def with_classes(size: int) -> JointFit:
        table = Table(cohort, "shared" in links, size, varying)
        spread = np.zeros(table.compiled.n_free)
        for k in range(size):
            spread[table.positions(k)] = np.array(start)[single.positions(0)]
        if size > 1 and table.positions(0) == table.positions(1):
            raise ModelError("nothing differs between the classes. Shorten class_equal.")
        found = fit(table, spread.tolist(), others)
        _check_points(found, people)
        if (
            cohort.trends
            and entries.min() > cohort.timeline.start
            and not (found.converged and found._is_integrated)
        ):
            found.warnings.append(
                f"no subject enters before {entries.min():g}, but the hazard follows the trajectory from "
                f"time 0. Subtract {entries.min():g} from {quoted(time)} and from both times in Surv()."
            )
        return found

    if options.several(asked)[0] is asked:
        return announce(with_classes(sizes[0]))
    return announce(_compare({size: with_classes(size) for size in sizes}))


def _check_points(fit: JointFit, people: People) -> None:
    """The points of time are fixed, so try a finer rule on some of the subjects."""
    cohort, n_subjects = fit.cohort, len(people.bounds) - 1
    if not (cohort.trends and fit.converged):
        return
    chosen = np.arange(0, n_subjects, math.ceil(n_subjects / N_CHECKED))
    spans = np.column_stack(cohort.spans(people)[::-1])[chosen].ravel()
    events = cohort.status.read(people.frame, people.firsts, cohort.codes)[0][chosen]
    usual, finer = (
        fit._ask(
            {"densities": 5},
            cohort.arrays(people, chosen, events, cohort.timeline.points(spans, True, fineness))
            | {"draws": fit.core_params[:, None]},
        )["logs"].ravel()
        for fineness in (1, 3)
    )
    error = max(abs((usual - finer).sum()), math.hypot(*(usual - finer)))
    if not error <= len(chosen):
        # The search has climbed the error of the rule, not the likelihood.
        fit.converged = False
        fit.warnings.append(
            "the hazard ran off to infinity, so the fit did not converge and its numbers are not estimates. "
            "Look for a term of event that all but decides the times of the events."
        )
    elif error > MOST_ERROR:
        fit.warnings.append(
            "the trajectory changes so abruptly that the hazard's integral over time puts an error of "
            f"{error:.2g} or more in the log-likelihood. Use smoother terms of {quoted(cohort.time)}, or "
            "baseline='piecewise' with a knot at each jump."
        )


def _varying(class_varying: object, class_equal: object, baseline: str) -> set[str]:
    freed = {options.choice("class_varying", part, _PARTS) for part in options.several(class_varying)}
    tied = {options.choice("class_equal", part, _PARTS) for part in options.several(class_equal)}
    if freed & tied:
        raise ModelError(f"{listing(sorted(freed & tied))} cannot be in both class_varying and class_equal.")
    if "baseline" in tied and freed & {"shape", "event", "association"}:
        raise ModelError(
            "a hazard whose shape or coefficients differ between classes needs its own baseline."
        )
    if baseline == "piecewise" and "shape" in tied and "baseline" not in tied:
        raise ModelError("a piecewise baseline has no shape to hold equal. Use baseline='spline'.")
    return (_VARYING | freed) - tied - ({"shape"} if "baseline" in tied else set())


def _compare(fits: dict[int, JointFit]) -> Comparison[JointFit]:
    columns = [Column("npar", "Parameters", 0), Column("logl", "Log-likelihood"), Column("aic", "AIC")]
    columns += [Column("bic", "BIC"), Column("sabic", "SABIC"), Column("entropy", "Entropy")]
    problems = {
        size: "not identified" * bool(fit.deficiency) if fit.converged else "did not converge"
        for size, fit in fits.items()
    }
    return Comparison(
        title="joint latent class models",
        keys=[Column("n_classes", "Classes", 0)],
        candidates={size: Candidate(fit, fit._measures(), problems[size]) for size, fit in fits.items()},
        tables={"Fit": columns},
        warnings=[
            f"with {size} class(es), {message}" for size, fit in fits.items() for message in fit.warnings
        ],
    )
