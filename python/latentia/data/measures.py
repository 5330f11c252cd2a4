"""The observed variables of a latent variable model, each with a distribution of its own."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from latentia import options
from latentia.arrays import Codes, Flags, Floats
from latentia.data.categorical import MISSING, match_items, match_labels, read_items
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import read_numeric, screen, screen_new
from latentia.data.outcome import MAX_COUNT
from latentia.data.redundancy import collinear, repeated_items
from latentia.data.rows import Rows
from latentia.errors import DataError, listing, quoted
from latentia.families import COUNTS, POSITIVE

#: "guessing" and "adjacent" are the three-parameter and the partial credit item.
CATEGORICAL = ("binomial", "ordinal", "nominal", "guessing", "adjacent")
#: A column whose mean is more standard deviations than this from 0 is measured from its mean.
FAR = 30


@dataclass
class Measure:
    """One observed variable."""

    name: str
    #: A family, or "given" for a covariate.
    family: str
    link: str = "identity"
    #: Where it is censored, on the left and on the right.
    limits: list[float | None] = field(default_factory=lambda: [None, None])
    levels: list[Any] = field(default_factory=list)
    #: Whether it predicts another variable, though it is not normal.
    feeds: bool = False
    #: Of its numbers: their mean, standard deviation and the origin that the core measures them from.
    mean: float = 0.0
    sd: float = 1.0
    origin: float = 0.0

    @property
    def is_categorical(self) -> bool:
        return self.family in CATEGORICAL

    @property
    def is_normal(self) -> bool:
        """Whether it belongs to the normal system, which is integrated exactly."""
        return self.family == "gaussian" and self.link == "identity" and self.limits == [None, None]

    @property
    def is_item(self) -> bool:
        return self.family != "given" and not self.is_normal

    @property
    def has_dispersion(self) -> bool:
        return self.is_item and not self.is_categorical and self.family != "poisson"

    @property
    def predictors(self) -> list[str]:
        """The names of its linear predictors in the parameter table."""
        return (
            [f"{self.name}.{level}" for level in self.levels[1:]] if self.family == "nominal" else [self.name]
        )

    @property
    def thresholds(self) -> list[str]:
        """What stands to the right of ``|`` in its rows."""
        if self.family not in ("ordinal", "adjacent", "guessing"):
            return []
        return [f"t{number}" for number in range(1, len(self.levels))] + ["guess"] * (
            self.family == "guessing"
        )

    def scores(self) -> Floats:
        """The number that each level has as a predictor: its own if they all rise, else its position."""
        is_own = (
            len(self.levels) > 2
            and not isinstance(self.levels[0], str)
            and self.levels == sorted(self.levels)
        )
        return np.array(self.levels if is_own else range(len(self.levels)), dtype=float)


@dataclass
class Measures:
    """How rows are read into the core's arrays. It holds no rows."""

    by_name: dict[str, Measure]
    missing_codes: MissingCodes
    group: str | None = None
    group_labels: list[Any] = field(default_factory=list)

    @property
    def coded(self) -> list[Measure]:
        """The columns of ``codes``."""
        return [measure for measure in self.by_name.values() if measure.is_categorical]

    @property
    def numeric(self) -> list[Measure]:
        """The columns of ``values``."""
        return [measure for measure in self.by_name.values() if not measure.is_categorical or measure.feeds]

    @property
    def given(self) -> list[str]:
        return [name for name, measure in self.by_name.items() if measure.family == "given"]

    def learn(self, frame: Frame, rows: Rows, listwise: bool = False) -> tuple[dict[str, Any], list[str]]:
        """Drop the rows that cannot be used. Returns the arrays of the rest, and warnings."""
        numbers = self._numbers(frame)
        lacks = {name: np.isnan(column) for name, column in numbers.items()}
        if self.given:
            rows.drop(np.any([lacks[name] for name in self.given], axis=0), "a missing covariate")
        n_read = -1
        while n_read != rows.n_used:
            n_read, (codes, warnings) = rows.n_used, self._learn_codes(frame, rows)
            self._drop_gaps(rows, codes, lacks, listwise)
        for name, column in numbers.items():
            self._learn_numbers(self.by_name[name], rows.select(column), frame, rows)
        self._refuse_collinear(numbers, rows)
        warnings += repeated_items([measure.name for measure in self.coded], codes)
        self.missing_codes = self.missing_codes.settled([*self.by_name, *options.several(self.group)])
        return self._arrays(codes, numbers, rows), warnings

    def read(self, frame: Frame, outcomes: bool = True) -> tuple[dict[str, Any], Rows]:
        """The arrays of the new rows that have every predictor and a group, with or without `outcomes`."""
        rows, coded = Rows(frame.index), self.coded
        numbers = self._numbers(frame, None if outcomes else self.given)
        codes = np.full((frame.n_rows, len(coded)), MISSING, dtype=np.uint8, order="F")
        if outcomes and coded:
            codes = match_items(frame, [m.name for m in coded], [m.levels for m in coded], self.missing_codes)
        for name, column in numbers.items():
            measure = self.by_name[name]
            usual = (measure.mean - 4 * measure.sd, measure.mean + 4 * measure.sd)
            screen_new(column, name, usual, self.missing_codes, is_count=measure.family in COUNTS)
            _check_support(measure, column, frame, Rows(frame.index))
            if measure.family == "given" or measure.feeds:
                rows.keep(~np.isnan(column))
        for measure, answers in zip(coded, codes.T, strict=True):
            if measure.feeds and outcomes:
                rows.keep(answers != MISSING)
        groups = None
        if self.group is not None:
            frame.require([self.group])
            groups = match_labels(frame, self.group, self.group_labels, self.missing_codes)
            rows.keep(groups >= 0)
        arrays = self._arrays(rows.select(codes), numbers, rows)
        return arrays | (
            {} if groups is None else {"groups": rows.select(groups).astype(np.uint32)[:, None]}
        ), rows

    def fingerprint(self, arrays: dict[str, Any], weights: Floats | None) -> tuple[list[str], Floats]:
        """The sorted outcomes, and statistics of their values that are equal for fits to the same rows."""
        columns = {
            m.name: values + m.origin for m, values in zip(self.numeric, arrays["values"].T, strict=True)
        }
        columns |= dict(zip((measure.name for measure in self.coded), arrays["codes"].T, strict=True))
        names, sums, before = sorted(set(self.by_name) - set(self.given)), [], np.ones(1)
        for name in names:
            values = columns[name]
            values = (
                np.where(values == MISSING, 0, values + 1.0)
                if values.dtype == np.uint8
                else np.abs(np.nan_to_num(values))
            )
            sums += [np.average(values, weights=weights), np.average(values * before, weights=weights)]
            before = values
        return [name + " as categories" * self.by_name[name].is_categorical for name in names], np.array(sums)

    def _numbers(self, frame: Frame, names: list[str] | None = None) -> dict[str, Floats]:
        if names is None:
            names = [name for name, measure in self.by_name.items() if not measure.is_categorical]
        return (
            dict(zip(names, read_numeric(frame, names, self.missing_codes).T, strict=True)) if names else {}
        )

    def _learn_codes(self, frame: Frame, rows: Rows) -> tuple[Codes, list[str]]:
        coded, parts, warnings = self.coded, [], []
        for is_nominal in (False, True):
            own = [j for j, measure in enumerate(coded) if (measure.family == "nominal") == is_nominal]
            if own:
                names = [coded[j].name for j in own]
                items = read_items(frame, names, self.missing_codes, ordinal=not is_nominal, rows=rows.mask())
                parts.append((own, items.codes))
                warnings += items.warnings
                for j, levels in zip(own, items.levels, strict=True):
                    coded[j].levels = levels
        for measure in coded:
            if measure.family == "binomial" and len(measure.levels) != 2:
                raise DataError(
                    f"a binomial outcome has two values, but {quoted(measure.name)} has "
                    f"{len(measure.levels)} ({listing(measure.levels, 5)}). Use the family 'ordinal' or "
                    "'nominal'."
                )
        if len(parts) == 1:
            return parts[0][1], warnings
        codes = np.empty((rows.n_used, len(coded)), dtype=np.uint8, order="F")
        for own, part in parts:
            codes[:, own] = part
        return codes, warnings

    def _drop_gaps(self, rows: Rows, codes: Codes, lacks: dict[str, Flags], listwise: bool) -> None:
        """Rows without an outcome, or without one that is needed."""
        has_none, lacks_needed = np.ones(rows.n_used, dtype=bool), np.zeros(rows.n_used, dtype=bool)
        columns = dict(zip((measure.name for measure in self.coded), codes.T, strict=True))
        for name, measure in self.by_name.items():
            if measure.family != "given":
                gaps = columns[name] == MISSING if name in columns else rows.select(lacks[name])
                has_none &= gaps
                if measure.feeds or listwise:
                    lacks_needed |= gaps
        positions = rows.select(np.arange(len(rows.index)))
        reason = "a missing value" if listwise else "a missing predictor"
        for unusable, why in ((has_none, "no observed outcome"), (lacks_needed, reason)):
            flags = np.zeros(len(rows.index), dtype=bool)
            flags[positions[unusable]] = True
            rows.drop(flags, why)

    def _learn_numbers(self, measure: Measure, column: Floats, frame: Frame, rows: Rows) -> None:
        screen(
            column[:, None],
            [measure.name],
            self.missing_codes,
            counts=[measure.name] * (measure.family in COUNTS),
        )
        low, high = measure.limits
        # An infinite limit stands for the least or the greatest value.
        low, high = (
            np.nanmin(column) if low == -np.inf else low,
            np.nanmax(column) if high == np.inf else high,
        )
        measure.limits = [None if limit is None else float(limit) for limit in (low, high)]
        _check_support(measure, column, frame, rows)
        if not (
            (column > (-np.inf if low is None else low)) & (column < (np.inf if high is None else high))
        ).any():
            raise DataError(f"every value of {quoted(measure.name)} is censored. Check its limits.")
        measure.mean, measure.sd = float(np.nanmean(column)), float(np.nanstd(column))

    def _refuse_collinear(self, numbers: dict[str, Floats], rows: Rows) -> None:
        """Covariates alone may be collinear, as ages at several waves are. The fit names any slopes that this
        leaves open.
        """
        linear = [measure for measure in self.by_name.values() if not measure.is_item]
        standardized = np.array([(rows.select(numbers[each.name]) - each.mean) / each.sd for each in linear])
        found = [linear[j] for j in collinear(standardized.T)] if linear else []
        if any(measure.family != "given" for measure in found):
            raise DataError(f"columns {listing(each.name for each in found)} are collinear. Leave one out.")

    def _arrays(self, codes: Codes, numbers: dict[str, Floats], rows: Rows) -> dict[str, Any]:
        values = np.zeros((rows.n_used, len(self.numeric)), order="F")
        positions = {measure.name: position for position, measure in enumerate(self.coded)}
        for measure, column in zip(self.numeric, values.T, strict=True):
            if measure.is_categorical:
                column[:] = np.take(measure.scores(), codes[:, positions[measure.name]], mode="clip")
            elif measure.name in numbers:
                column[:] = rows.select(numbers[measure.name]) - measure.origin
        return {"codes": codes, "values": values}


def _check_support(measure: Measure, values: Floats, frame: Frame, rows: Rows) -> None:
    is_bad, rule = np.isinf(values), "is finite"
    if measure.family in COUNTS:
        is_bad, rule = (
            (values < 0) | (values > MAX_COUNT) | (values > np.floor(values)),
            f"has whole numbers from 0 to {MAX_COUNT:,.0f}",
        )
    elif measure.family == "beta":
        is_bad, rule = (values <= 0) | (values >= 1), "is above 0 and below 1"
    elif measure.family in POSITIVE:
        is_bad, rule = is_bad | (values <= 0), "is above 0"
    if is_bad.any():
        row = frame.row(int(rows.select(np.arange(frame.n_rows))[is_bad.argmax()]))
        kind = "covariate" if measure.family == "given" else f"{measure.family} outcome"
        raise DataError(
            f"a {kind} {rule}, but {quoted(measure.name)} is {values[is_bad.argmax()]:g} in row {row}."
        )
