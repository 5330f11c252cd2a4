"""A subject's chance of staying free of the event, and simulated subjects."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Floats, Positions
from latentia.data.cohort import People
from latentia.data.frame import Frame
from latentia.data.withheld import refuse
from latentia.errors import ModelError, quoted, warn
from latentia.results.fit import flat_frame
from latentia.simulation.draw import Draw
from latentia.simulation.outcome import written

if TYPE_CHECKING:
    from latentia.results.joint.fit import JointFit

#: The draws of the parameters behind an interval.
N_DRAWS = 400
#: A simulated hazard is constant on each of about this many cells.
N_CELLS = 200
MAX_PREDICTIONS = 100_000


def landmarks(fit: "JointFit", people: People, at: float | None) -> Floats:
    """The time up to which each subject is known to be free of the event."""
    cohort = fit.cohort
    if at is not None:
        ends = np.full(len(people.bounds) - 1, _times("at", at, 1)[0])
    elif cohort.time is None or not cohort.has_clock:
        raise ModelError(
            "the fit has no time on the clock of the event, so say how long the subjects were followed."
        )
    else:
        ends = np.nan_to_num(np.fmax.reduceat(cohort.times(people), people.bounds[:-1]))
    return np.asarray(np.maximum(ends, 1e-100 * cohort.timeline.unit))


def surviving(fit: "JointFit", people: People, chosen: Positions, ends: Floats) -> dict[str, Any]:
    """The arrays of subjects who are censored at `ends`. Entry cancels in any ratio, and is left out."""
    points = fit.cohort.timeline.points(np.column_stack([ends, 0 * ends]).ravel(), bool(fit.cohort.trends))
    return fit.cohort.arrays(people, chosen, np.zeros(len(ends)), points)


def _times(name: str, value: Any, most: int) -> Floats:
    given = options.several(value)
    if not 0 < len(given) <= most or not all(
        isinstance(time, int | float) and 0 <= time < 1e300 for time in given
    ):
        raise ModelError(
            f"{name} must be {'times' if most > 1 else 'a time'} from 0 on, not {quoted(value)}."
        )
    return np.array(given, dtype=float)


def predict_survival(
    fit: "JointFit",
    data: Any,
    times: Any,
    *,
    at: float | None = None,
    level: float | None = 0.95,
    seed: int = 0,
) -> pd.DataFrame:
    """The chance that each subject is free of the event at each time, given its measures so far.

    Parameters
    ----------
    data : DataFrame
        The measures and covariates of the subjects. The columns of ``Surv()`` are not used.
    times : list of float
        On the clock of the event. Up to `at`, the chance is 1.
    at : float, optional
        The time up to which the subjects are known to be free of the event. Later measures are left out.
        By default each subject's last measure.
    level : float or None, default 0.95
        The coverage of the intervals, from 400 draws of the parameters. None leaves them out.
    seed : int, default 0

    Returns
    -------
    DataFrame
        The subject, ``time``, ``survival``, ``ci_lower`` and ``ci_upper``.
    """
    cohort, times = fit.cohort, _times("times", times, MAX_PREDICTIONS)
    people = fit._people(Frame(data), False)
    if lost := people.frame.column(cohort.subject).nunique() - (len(people.bounds) - 1):
        warn(f"{lost:,} subject(s) have no prediction, since they lack a covariate.")
    starts = landmarks(fit, people, at)
    if (starts < cohort.timeline.start).any():
        raise ModelError(
            f"the data say nothing of the hazard before the earliest entry, {cohort.timeline.start:g}, but a "
            f"prediction would begin at {starts.min():.6g}. Pass at, with that time or a later one."
        )
    if at is not None and cohort.time is not None and cohort.has_clock:
        people = people._replace(is_measured=people.is_measured & ~(cohort.times(people) > starts[0]))
    if len(starts) * len(times) > MAX_PREDICTIONS:
        raise ModelError(
            f"these are {len(starts) * len(times):,} predictions; the limit is {MAX_PREDICTIONS:,}."
        )
    ends = np.maximum(np.append(0.0, times), starts[:, None])
    draws = fit.core_params[:, None]
    if level is not None:
        noise = np.random.default_rng(options.seed(seed)).normal(size=(len(draws), N_DRAWS))
        draws = np.hstack([draws, draws + np.einsum("ij,jk->ik", fit._axes(), noise)])
    arrays = surviving(fit, people, np.repeat(np.arange(len(starts)), ends.shape[1]), ends.ravel())
    logs = fit._ask({"densities": fit._n_nodes}, arrays | {"draws": draws})["logs"].reshape(*ends.shape, -1)
    chances = np.exp(np.minimum(logs[:, 1:] - logs[:, :1], 0)).reshape(-1, draws.shape[1])
    labels = people.frame.column(cohort.subject).iloc[people.firsts.select(np.arange(people.frame.n_rows))]
    columns = {
        "subject": labels.repeat(len(times)).tolist(),
        "time": np.tile(times, len(starts)),
        "survival": chances[:, 0],
    }
    if level is not None:
        tail = (1 - options.proportion("level", level)) / 2
        columns["ci_lower"], columns["ci_upper"] = np.nanquantile(chances[:, 1:], [tail, 1 - tail], axis=1)
    return flat_frame(columns)


def simulate(fit: "JointFit", draw: Draw) -> pd.DataFrame:
    """Each subject keeps its visits and its censoring. One that had the event is followed as long as any."""
    cohort, end = fit.cohort, fit.cohort.event.end
    if not (end.node.is_name and cohort.status.levels):
        raise ModelError("simulate() needs the time and the status in Surv() to be columns of the data.")
    if draw.data is None and fit.snapshot.frame is None:
        refuse()
    terms = [
        *cohort.fixed.predictors.columns,
        *cohort.random.predictors.columns,
        *filter(None, [cohort.time]),
    ]
    names = list(dict.fromkeys([*cohort.steady, *terms, *cohort.history]))
    used = None if draw.data is not None else fit.rows.used
    given = draw.given(names, fit.snapshot.frame, used, cohort.subject, fit.design.weights(), fit.n_units)
    people = fit._people(
        Frame(given.assign(**written(cohort.outcome, np.full(len(given), cohort.centre)))), True
    )
    (entries, ends), had = (
        cohort.spans(people),
        cohort.status.read(people.frame, people.firsts, cohort.codes)[0] > 0,
    )
    ends = np.where(had, ends.max(), ends)
    points = cohort.timeline.cells(
        np.column_stack([ends, 0 * ends]).ravel(), max(N_CELLS // (len(cohort.timeline.knots) + 1), 20)
    )
    # With a span's end in the place of its first edge, a count of cells is a position among all edges.
    firsts = points.bounds[:-1:2].astype(np.intp)
    edges = points.times + points.weights / 2
    edges[firsts] = cohort.timeline.start
    passed = np.bincount(
        points.spans // 2,
        np.clip((entries[points.spans // 2] - edges) / points.weights + 1, 0, 1)
        * (edges > cohort.timeline.start),
    )
    arrays = cohort.arrays(people, np.arange(len(ends)), passed.astype(float), points)
    found = fit._ask({"simulate": int(draw.random.integers(2**62))}, arrays)
    counts, subjects = found["ends"][:, 0], people.subjects
    happened = counts < np.diff(points.bounds)[::2] - 1
    ends = np.where(happened, np.interp(firsts + counts, np.arange(len(edges)), edges), ends)
    outcome = np.full(len(subjects), np.nan)
    outcome[people.is_measured] = cohort.centre + cohort.scale * found["outcome"][:, 0]
    is_late = cohort.times(people) > ends[subjects] if cohort.trends else np.zeros(len(subjects), dtype=bool)
    rows: pd.DataFrame = given.iloc[people.rows.select(np.arange(len(given)))].assign(
        **written(cohort.outcome, np.where(is_late, np.nan, outcome)),
        **written(cohort.status, happened[subjects].astype(float)),
        **{end.columns()[0].text: ends[subjects]},
    )
    return rows[~is_late | (np.diff(subjects, prepend=-1) > 0)].reset_index(drop=True)
