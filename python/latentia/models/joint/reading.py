"""From the formulas and the frame of a joint model to its `Cohort`."""

from typing import Any

import numpy as np

from latentia.data.cohort import Cohort, People, Terms
from latentia.data.outcome import Outcome
from latentia.data.predictors import Predictors, require_columns
from latentia.data.source import Source
from latentia.data.timeline import Timeline
from latentia.errors import DataError, ModelError, quoted
from latentia.syntax.formula import Formula, parse_formula, parse_regression
from latentia.syntax.survival import parse_event

#: The most random effects, and the most when the event is integrated over them.
MAX_EFFECTS, MAX_INTEGRATED = 6, 4
#: A usual follow-up that is this many times as long as all measures suggests two units of time.
MOST_REACH = 4
#: At this many times, the fit is refused.
ABSURD_REACH = 10_000


def describe(
    longitudinal: str,
    event: str,
    common: str | None,
    membership: str | None,
    time: Any,
    links: list[str],
    source: Source,
) -> Cohort:
    """`links` are the kinds of association."""
    frame, codes = source.frame, source.codes
    (response, formula), survival = (
        parse_regression(longitudinal, common, "longitudinal", random=True),
        parse_event(event),
    )
    bars, classes = formula.random, parse_formula(membership or "1", "membership")
    if len(bars) != 1 or len(bars[0].group) != 1 or not bars[0].correlated or formula.offsets:
        raise ModelError(
            "longitudinal needs one bar that names the subject, as in 'y ~ time + (time | id)', and no "
            "offset()."
        )
    if not classes.intercept:
        raise ModelError("membership needs its intercept, which sets the class sizes. Remove the 0 or -1.")
    require_columns([*bars[0].group, *filter(None, survival[:2]), *survival.status.parts], frame)
    trends: list[str] = [link for link in ("value", "slope") if link in links]
    if not (isinstance(time, str) or (time is None and not trends)):
        raise ModelError(
            "time must name the column with the time of each measure, on the clock of the event."
        )

    def terms(formula: Formula, has_ones: bool) -> Terms:
        return Terms(Predictors.of(formula, frame, codes), has_ones)

    fixed, random = terms(formula, formula.intercept), terms(bars[0].effects, bars[0].effects.intercept)
    if trends and time not in fixed.predictors.numeric_columns() + random.predictors.numeric_columns():
        frame.require([str(time)])
        raise ModelError(
            f"the hazard follows the trajectory over {quoted(time)}, but longitudinal has no such number "
            "among its terms. Add it, or use association='shared'."
        )
    return Cohort(
        outcome=Outcome(response, "gaussian"),
        fixed=fixed,
        random=random,
        event=survival,
        status=Outcome(survival.status, "binomial"),
        covariates=terms(survival.formula, False),
        membership=terms(classes, True),
        subject=bars[0].group[0].columns()[0].text,
        time=time,
        trends=trends,
        codes=codes,
    )


def learn(
    cohort: Cohort, source: Source, varying: set[str], baseline: str, knots: Any, is_linked: bool
) -> People:
    """Take the coding from the rows that can be used."""
    frame, codes = source.frame, source.codes
    people = cohort.people(frame, source.rows, True)
    measured, firsts = people.some(people.is_measured), people.firsts
    if not firsts.n_used >= 2 or np.diff(people.bounds).max() < 2:
        lost = "; ".join(f"{count:,} with {reason}" for reason, count in source.rows.dropped.items())
        raise DataError(
            f"{quoted(cohort.subject)} must name several subjects, some with more than one measure."
            + f" Rows were left out ({lost}): repeat a subject's event and covariates on each." * bool(lost)
        )
    cohort.outcome.learn(frame, measured, codes)
    for terms, rows in [
        (cohort.fixed, measured),
        (cohort.random, measured),
        (cohort.covariates, firsts),
        (cohort.membership, firsts),
    ]:
        terms.predictors.learn(frame, rows, codes)
        order = (
            np.argsort(~varies(cohort, varying), kind="stable").tolist() if terms is cohort.fixed else None
        )
        terms.learn(frame, rows, codes, order)
    most = MAX_INTEGRATED if is_linked else MAX_EFFECTS
    if not (cohort.fixed.names and 1 <= len(cohort.random.names) <= most):
        raise ModelError(f"longitudinal needs a fixed term, and from 1 to {most} random effects.")
    _learn_scale(cohort, people)
    events, (entries, ends) = _learn_events(cohort, people), cohort.spans(people)
    counts = source.survey.design().of_units(people.bounds, source.survey.names).frequency
    counts = np.ones(len(ends)) if counts is None else counts
    cohort.timeline = Timeline.of(baseline, knots, ends, ends[events], counts[events], cohort.event.end)
    cohort.timeline.start = 0.0 if baseline == "weibull" else float(entries.min())
    if cohort.time is not None:
        source.warnings += _check_times(cohort, people, entries, ends)
    columns = [*cohort.outcome.columns, *cohort.fixed.predictors.columns, *cohort.random.predictors.columns]
    cohort.codes = codes.settled(
        [*columns, *cohort.steady, *cohort.history, cohort.subject, cohort.time or ""]
    )
    return people


def varies(cohort: Cohort, varying: set[str]) -> Any:
    """For each fixed column, in the formula's order, whether the classes differ in it."""
    predictors = cohort.fixed.predictors
    terms = [()] * cohort.fixed.has_ones + predictors.column_terms()
    kinds = [
        "" if term in predictors.formula.common else "regressions" if term else "intercepts" for term in terms
    ]
    return np.array([kind in varying for kind in kinds], dtype=bool)


def _learn_scale(cohort: Cohort, people: People) -> None:
    measured = people.some(people.is_measured)
    outcome = cohort.outcome.read(people.frame, measured, cohort.codes)[0]
    columns = cohort.fixed.matrix(people.frame, measured, cohort.codes)
    cohort.centre = float(outcome.mean()) * cohort.fixed.has_ones
    net = outcome - cohort.centre
    left = net - np.einsum("ij,j->i", columns, np.einsum("ij,i->j", columns, net) / len(net))
    cohort.scale = float(np.sqrt(np.mean(left**2)))
    if not cohort.scale > 1e-7 * net.std():
        raise DataError(
            f"the terms fit {quoted(cohort.outcome.response.label)} exactly, so it has no residual variance."
        )


def _learn_events(cohort: Cohort, people: People) -> Any:
    """Whether each subject had the event. A status of 1 for all is no error."""
    status, frame, firsts = cohort.status, people.frame, people.firsts
    found = frame.column(status.columns[0]).iloc[firsts.select(np.arange(frame.n_rows))].unique().tolist()
    if status.response.level is None and status.response.parts[0].node.is_name and found in ([0], [1]):
        status.levels, status.success = [not found[0], found[0]] if isinstance(found[0], bool) else [0, 1], 1
    else:
        status.learn(frame, firsts, cohort.codes)
    events = status.read(frame, firsts, cohort.codes)[0] > 0
    if not events.any():
        raise DataError(f"{quoted(status.response.label)} shows no events, so there is no hazard to model.")
    return events


def _check_times(cohort: Cohort, people: People, entries: Any, ends: Any) -> list[str]:
    times, subjects = cohort.times(people), people.subjects
    cohort.has_clock = not (times < entries[subjects]).mean() > 0.9
    if not cohort.has_clock and cohort.trends:
        raise DataError(
            f"nearly every value of {quoted(cohort.time)} is before entry. It must be on the clock of the "
            "event."
        )
    late = np.flatnonzero(times > ends[subjects] + 1e-6 * cohort.timeline.unit)
    if not len(late):
        last, usual = np.nanmax(times), np.median(ends)
        message = (
            f"{quoted(cohort.time)} ends at {last:g}, but the median of {quoted(cohort.event.end.label)} is "
            f"{usual:g}, so the hazard follows the trajectory far past its measures. Are both in one unit?"
        )
        if cohort.trends and 0 < last < usual / ABSURD_REACH:
            raise DataError(message)
        return [message] * bool(cohort.trends and last < usual / MOST_REACH)
    message = (
        f"{len(late):,} measure(s) come after the event or censoring: subject "
        f"{cohort.name_of(people.frame, people.rows, late[0])} has {quoted(cohort.time)} = "
        f"{times[late[0]]:g} and {quoted(cohort.event.end.label)} = {ends[subjects[late[0]]]:g}."
    )
    if cohort.trends:
        raise DataError(f"{message} Put both in one unit, or leave out those rows.")
    return [f"{message} They were used."]
