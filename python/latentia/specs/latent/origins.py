"""Origins for variables whose means are far from 0. The likelihood stays the same; only its cells change."""

from dataclasses import dataclass
from typing import Any

from latentia.data.measures import FAR
from latentia.options import FOR_SAMPLER, KEEPS_ORIGINS
from latentia.parameters import Parameter
from latentia.specs.latent.chart import Chart
from latentia.specs.latent.groups import GroupWriter
from latentia.specs.latent.layout import ONE, Layout
from latentia.specs.latent.quantity import Quantity, value_of
from latentia.syntax.algebra import Step

ZERO = Quantity()


def choose_origins(layout: Layout, arrays: dict[str, Any]) -> None:
    """Measure the normal variables and covariates from their means, if any is far from 0.

    A sampler is slowed by far less than an optimizer is, since the posterior then bends.
    """
    if KEEPS_ORIGINS.get():
        return
    far = FAR / 10 if FOR_SAMPLER.get() else FAR
    parts = {part for parts in layout.products.values() for part in parts}
    columns = zip(layout.measures.numeric, arrays["values"].T, strict=True)
    movable = [
        (measure, column) for measure, column in columns if not measure.is_item and measure.name not in parts
    ]
    if any(abs(measure.mean) > far * measure.sd for measure, _ in movable) and layout.order() is not None:
        for measure, column in movable:
            column -= measure.mean - measure.origin
            measure.origin = measure.mean


def moved_factors(layout: Layout) -> list[str]:
    """Those that the core measures from their predicted means, each after the ones that it depends on."""
    if not any(measure.origin for measure in layout.measures.numeric):
        return []
    parts = {part for parts in layout.products.values() for part in parts}
    return [name for name in layout.order() or [] if name in layout.latent and name not in parts]


def move_origins(writers: list[GroupWriter]) -> None:
    """Rewrite the intercepts and thresholds for the new origins."""
    chart = writers[0].chart
    if not any(measure.origin for measure in chart.layout.measures.numeric):
        return
    table, compiled = chart.layout.table, chart.compiled
    programs = dict(zip(map(id, table.formulas.defined_rows), compiled.defined, strict=True))
    mover = _Mover(chart)
    for writer in writers:
        mover.move(writer)
    programs |= mover.programs
    rows = [row for row in table.parameters if id(row) in programs]
    for row in rows:
        row.free = None
    compiled.defined = [programs[id(row)] for row in rows]


@dataclass(frozen=True)
class _Offset:
    """``far + near``. They are kept apart so that equal large parts cancel exactly."""

    far: Quantity = ZERO
    near: Quantity = ZERO
    #: `far` in terms of the values that the core's parameters stand for.
    reported: Quantity = ZERO

    @classmethod
    def constant(cls, value: float) -> "_Offset":
        return cls(Quantity(value), reported=Quantity(value))

    def __add__(self, other: "_Offset") -> "_Offset":
        return _Offset(self.far + other.far, self.near + other.near, self.reported + other.reported)

    def times(self, slope: Quantity, reported: Quantity) -> "_Offset":
        return _Offset(slope * self.far, slope * self.near, reported * self.reported)

    def __neg__(self) -> "_Offset":
        return self.times(Quantity(-1.0), Quantity(-1.0))


class _Mover:
    """Where it can, a parameter stands for its intercept plus a far offset, and its rows are defined values.

    A parameter with several rows takes the offset of the first. So that those of later groups are the same,
    a factor with an intercept of its own is measured from its origin in the first group.
    """

    def __init__(self, chart: Chart) -> None:
        self.chart, self.layout, formulas = chart, chart.layout, chart.layout.table.formulas
        rules = formulas.equal + formulas.above + chart.compiled.defined
        used = {step["param"] for rule in rules for step in rule if "param" in step}
        used |= formulas.lower.keys() | formulas.upper.keys()
        #: The parameters that need not keep their meaning.
        self.open = {
            free for free, rows in enumerate(chart.members) if all(map(self._is_location, rows))
        } - used
        #: For each parameter that has been met, what was added to it, and its own quantity.
        self.taken: dict[int, tuple[_Offset, Quantity]] = {}
        #: The programs of the rows that are now defined, by their `id`.
        self.programs: dict[int, list[Step]] = {}
        #: Each variable's origin, in each group so far.
        self.origins: list[dict[str, _Offset]] = []

    def move(self, writer: GroupWriter) -> None:
        layout, moved = self.layout, moved_factors(self.layout)
        origins = {measure.name: _Offset.constant(measure.origin) for measure in layout.measures.numeric}
        self.origins.append(origins)
        paths = layout.paths(writer.group)
        for name in moved:
            origins[name] = self._factor_origin(writer, name, self._predicted(paths.get(name, {})))
            writer.terms.get(name, {}).pop(ONE, None)
        normal = [measure.name for measure in layout.measures.numeric if measure.is_normal]
        for name in [*normal, *self.chart.owners, *(name for name in layout.latent if name not in moved)]:
            own = layout.measures.by_name[name].origin if name in normal else 0.0
            offset = self._predicted(paths.get(name, {})) + _Offset.constant(-own)
            for step in self._steps(name):
                row = writer.rows[name, "|", step]
                writer.thresholds[name, step] = self._cell(row, -offset, 0.0)
            if not self._steps(name):
                centre = self.chart.starts.means[name] - own
                writer.terms.setdefault(name, {})[ONE] = self._cell(
                    writer.rows[name, "~1", ""], offset, centre
                )

    def _steps(self, name: str) -> list[str]:
        owner = self.chart.owners.get(name)
        return [step for step in (owner.thresholds if owner else []) if step != "guess"]

    def _is_location(self, row: Parameter) -> bool:
        return (
            row.rhs in self._steps(row.lhs) if row.op == "|" else row.op == "~1" and not self._steps(row.lhs)
        )

    def _predicted(self, paths: dict[str, Parameter]) -> _Offset:
        """A variable's predictor, without its intercept, with all others at their origins."""
        origins = self.origins[-1]
        terms = (
            origins[source].times(self.chart.quantity(row), value_of(row))
            for source, row in paths.items()
            if source in origins
        )
        return sum(terms, _Offset())

    def _factor_origin(self, writer: GroupWriter, name: str, offset: _Offset) -> _Offset:
        row = writer.rows[name, "~1", ""]
        if row.free not in self.open:
            return offset + _Offset(self.chart.quantity(row), reported=value_of(row))
        is_linked = row.free not in self.taken and writer.group and self._shares_scale(writer, name)
        base = self.origins[0][name] if is_linked else _Offset.constant(self.chart.quantity(row).shift)
        return _Offset(base.far, self._cell(row, offset, 0.0, base), base.reported)

    def _shares_scale(self, writer: GroupWriter, name: str) -> bool:
        """Whether a loading is that of the first group. If not, the factor's sign may be flipped alone."""
        first = self.layout.paths(0)
        return any(
            self.chart.quantity(sources[name]) == self.chart.quantity(first[target][name])
            for target, sources in self.layout.paths(writer.group).items()
            if name in sources and name in first.get(target, {})
        )

    def _cell(self, row: Parameter, offset: _Offset, centre: float, base: _Offset = _Offset()) -> Quantity:
        """The row's value, plus `offset`, less the far part of `base`. A new stand-in starts at `centre`."""
        own, far = self.chart.quantity(row), offset + -base
        if row.free in self.open and row.free not in self.taken:
            self.taken[row.free] = (far, self._stand_in(row, centre)) if far.far.scale else (_Offset(), own)
        taken, own = self.taken.get(-1 if row.free is None else row.free, (_Offset(), own))
        if taken.far.scale:
            self.programs[id(row)] = (value_of(row) - taken.reported).program()
        return (own if far.far == taken.far else own + (far.far - taken.far)) + offset.near

    def _stand_in(self, row: Parameter, centre: float) -> Quantity:
        chart, free = self.chart, row.free or 0
        if row.op == "|":
            # The threshold's start had allowed for the means of the item's predictors.
            chart.start[free] += chart.starts.values[row.lhs, "~1", ""]
        chart.scaled[free]["shift"] = [centre]
        return Quantity(centre, chart.quantities[free].scale, free)
