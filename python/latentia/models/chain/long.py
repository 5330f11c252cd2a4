"""The series of a hidden Markov model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Floats, Positions
from latentia.data.categorical import MAX_NUMERIC_CATEGORIES, MISSING
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import are_measurements, distinct_values
from latentia.data.predictors import Predictors
from latentia.data.responses import Responses
from latentia.data.rows import Rows
from latentia.data.series import Clock, bounds_of
from latentia.data.source import FitOptions, Source
from latentia.errors import DataError, ModelError, listing, quoted
from latentia.models.chain.model import Chain
from latentia.models.chain.moves import find_predictors, learn_effects
from latentia.models.common import refuse_units
from latentia.models.lca.indicators import Indicators
from latentia.models.lca.items import read_mixed

#: With fewer series, standard errors that rest on the differences between them get a warning.
FEW_SERIES = 10
#: An item with no more values than this, all of them whole, hardly looks continuous.
FEW_VALUES = 7


@dataclass(kw_only=True)
class LongChain(Chain):
    clock: Clock

    word, plural = "state", "states"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.title, self.subject = "hidden Markov model", self.clock.subject
        self.columns += [self.clock.time] * (self.clock.time not in (None, *self.columns))  # type: ignore[list-item]

    @property
    def n_waves(self) -> None:
        return None

    def facts(self) -> list[list[str]]:
        return self.clock.facts()

    def read(self, frame: Frame, rows: Rows, codes: MissingCodes) -> Responses:
        effects = self.covariates[0]
        series = _Series.of(
            self.clock, effects.predictors if effects else None, frame, rows, codes, is_new=True
        )
        answered = _in_frame_order(rows)
        series.take_answers(self.reader.read(frame, answered, codes), answered)
        covariates = np.empty((series.later().n_used, 0))
        if effects:
            covariates = effects.basis.apply(effects.predictors.matrix(frame, series.later(), codes))
        return series.responses(covariates)


@dataclass
class _Series:
    """Rows in the order of their subjects and steps. The arrays cover all of the frame's rows."""

    rows: Rows
    subjects: Positions
    steps: Floats
    is_new: bool
    answers: tuple[Any, ...] = ()

    @classmethod
    def of(
        cls,
        clock: Clock,
        predictors: Predictors | None,
        frame: Frame,
        rows: Rows,
        codes: MissingCodes,
        is_new: bool,
    ) -> "_Series":
        series = cls(rows, *clock.arrange(frame, rows, codes), is_new)
        if predictors:
            series._drop(predictors.missing(frame, codes) & (series.steps > 0), "a missing covariate")
        return series

    def take_answers(self, responses: Responses, answered: Rows) -> None:
        """Rows without answers stay as steps, unless their subject has none. The longest series comes
        first, since the core runs neighbours side by side.
        """
        self.answers = (
            _spread(responses.codes, answered, MISSING),
            _spread(responses.values, answered, np.nan),
        )
        if answered.n_used < self.rows.n_used:
            self._drop(~np.isin(self.subjects, answered.select(self.subjects)), "no answer at any time")
        bounds = self._bounds()
        lengths = self.rows.select(self.steps)[bounds[1:] - 1]
        if (np.diff(lengths) > 0).any():
            self.rows.reorder(np.argsort(-np.repeat(lengths, np.diff(bounds)), kind="stable"))

    def later(self) -> Rows:
        """The rows that a transition leads into."""
        later = replace(self.rows)
        later.keep(self.steps > 0)
        return later

    def responses(self, covariates: Floats) -> Responses:
        """`covariates` are those of the `later` rows."""
        steps = self.rows.select(self.steps)
        spread = np.zeros((len(steps), covariates.shape[1]))
        spread[steps > 0] = covariates
        codes, values = map(self.rows.select, self.answers)
        values = np.vstack([values.T, spread.T, steps]).T
        return Responses.of(self.rows, codes=codes, values=values, bounds=self._bounds())

    def _bounds(self) -> Positions:
        return bounds_of(self.rows.select(self.subjects))

    def _drop(self, unusable: Any, reason: str) -> None:
        if self.is_new:
            self.rows.keep(~unusable)
        else:
            self.rows.drop(unusable, reason)


def read_long(
    roles: tuple[Any, Any, Any],
    family: object,
    transition: object,
    varying: list[str],
    common: FitOptions,
    source: Source,
    n_states: int,
) -> tuple[LongChain, Responses]:
    """`roles` has the options for the items, the subject and the time."""
    frame, rows = source.frame, source.rows
    clock = Clock.learn(roles[1], roles[2], frame, rows, source.codes)
    source.taken += clock.columns
    source.warnings += clock.warnings()
    predictors = find_predictors(transition, source)
    names = source.items(roles[0])
    if not clock.columns:
        _drop_empty_ends(names, source)
    series = _Series.of(clock, predictors, frame, rows, source.codes, is_new=False)
    answered = _in_frame_order(rows)
    items, answers = read_mixed(
        replace(source, rows=answered), names, _families(family, names, source), None, None
    )
    series.take_answers(answers, answered)
    if not series.later().n_used:
        if rows.n_used < frame.n_rows:
            raise DataError(
                "no subject has two usable rows, so there are no transitions. A row needs its subject, its "
                "time and every covariate: repeat those of membership in all of a subject's rows."
            )
        raise DataError("no subject has two rows, so there are no transitions. For a single time, see lca().")
    weights = source.survey.design().weights()
    weights = None if weights is None else weights[rows.select(series.steps) > 0]
    effects, covariates = learn_effects(predictors, source, series.later(), weights, n_states)
    responses = series.responses(covariates)
    _check_units(len(responses.covariates), source, common)
    chain = LongChain(
        n_classes=n_states,
        reader=Indicators(items, names, 1, None, []),
        item_sets=[Indicators(items, names, n_states, None, varying)],
        covariates=[effects],
        clock=clock,
    )
    chain.check(responses)
    return chain, responses


def _drop_empty_ends(names: list[str], source: Source) -> None:
    """Without times, the series runs from the first row with an answer to the last."""
    source.frame.require(names, len(names))
    is_seen = np.any([source.frame.column(name).notna().to_numpy() for name in names], axis=0)
    is_inside = np.logical_or.accumulate(is_seen) & np.logical_or.accumulate(is_seen[::-1])[::-1]
    if is_inside.any():
        source.rows.drop(~is_inside, "no answer, before or after the series")


def _check_units(n_series: int, source: Source, common: FitOptions) -> None:
    if n_series == 1:
        refuse_units(source, common, "the data are one series")
    elif n_series < FEW_SERIES and "frequency" not in source.survey.names:
        is_between = source.survey.names or str(common.get("se")).lower() not in ("none", "standard")
        if is_between or str(common.get("information")).lower() == "first_order":
            source.warnings.append(
                f"these standard errors rest on the differences between only {n_series} series, so they are "
                "unreliable, and often too optimistic."
            )


def _families(family: object, names: list[str], source: Source) -> object:
    """The option, with the default of each item that it leaves out."""
    if not isinstance(family, Mapping | None):
        return family
    source.frame.require(names)
    given = {str(name): kind for name, kind in (family or {}).items()}
    defaults = {name: _default(name, source) for name in names if name not in given}
    if unknown := [name for name, kind in defaults.items() if kind is None]:
        raise ModelError(
            f"{listing(unknown)} holds whole numbers, which may be categories, counts or measurements. Say "
            f"which, as in family={{{quoted(unknown[0])}: 'nominal'}}, 'poisson' or 'gaussian'."
        )
    return defaults | given


def _default(name: str, source: Source) -> str | None:
    column = source.frame.column(name)
    kind = (
        "categorical" if isinstance(column.dtype, pd.CategoricalDtype) else pd.api.types.infer_dtype(column)
    )
    if kind == "integer":
        return None
    if kind not in ("floating", "mixed-integer-float", "decimal"):
        is_measured = are_measurements(distinct_values(name, column)[1], MAX_NUMERIC_CATEGORIES)
        return "gaussian" if is_measured else "nominal"
    head = column.iloc[:1000].to_numpy(dtype=np.float64, na_value=np.nan)
    if (np.isnan(head) | (head == np.round(head))).all() and 1 < (count := column.nunique()) <= FEW_VALUES:
        if count == 2:
            return None
        source.warnings.append(
            f"{quoted(name)} is taken as Gaussian because it is stored as floats, but it has only {count} "
            f"values. If they are categories, pass family={{{quoted(name)}: 'nominal'}}."
        )
    return "gaussian"


def _in_frame_order(rows: Rows) -> Rows:
    """A copy that readers of items may drop rows from."""
    return Rows(rows.index, None if rows.used is None else np.sort(rows.used))


def _spread(values: Any, rows: Rows, blank: float) -> Any:
    """From the rows in use to all."""
    if rows.used is None:
        return values
    spread = np.full((len(rows.index), values.shape[1]), blank, dtype=values.dtype)
    spread[rows.used] = values
    return spread
