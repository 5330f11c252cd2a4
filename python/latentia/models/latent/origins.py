"""Origins for variables whose means are far from 0. The likelihood stays the same; only its cells change."""

from typing import Any

from latentia.data.measures import FAR
from latentia.models.latent.groups import GroupWriter
from latentia.models.latent.layout import ONE, Layout
from latentia.models.latent.quantity import Quantity, value_of
from latentia.options import FOR_SAMPLER, KEEPS_ORIGINS
from latentia.parameters import Parameter
from latentia.syntax.algebra import Step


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
    rules = table.formulas.equal + table.formulas.above + compiled.defined
    used = {step["param"] for rule in rules for step in rule if "param" in step}
    used |= table.formulas.lower.keys() | table.formulas.upper.keys()
    programs = dict(zip(map(id, table.formulas.defined_rows), compiled.defined, strict=True))
    for writer in writers:
        programs |= _Mover(writer, used).move()
    rows = [row for row in table.parameters if id(row) in programs]
    for row in rows:
        row.free = None
    compiled.defined = [programs[id(row)] for row in rows]


class _Mover:
    """Where it can, a parameter becomes the intercept at the new origin, and its row a defined value."""

    def __init__(self, writer: GroupWriter, used: set[int]) -> None:
        """`used` has the parameters that must keep their meaning."""
        self.writer, self.chart, self.used = writer, writer.chart, used
        self.paths = writer.layout.paths(writer.group)
        #: Each origin in terms of the core's parameters, and of the values that those stand for.
        self.origins = {
            measure.name: (Quantity(measure.origin),) * 2 for measure in writer.layout.measures.numeric
        }
        self.origins[ONE] = (Quantity(1.0),) * 2
        self.programs: dict[int, list[Step]] = {}

    def move(self) -> dict[int, list[Step]]:
        """Returns the programs of the rows that are now defined, by their `id`."""
        writer, layout, owners = self.writer, self.writer.layout, self.chart.owners
        moved = moved_factors(layout)
        for name in moved:
            self.origins[name] = self._predicted(name, None)
            writer.terms.get(name, {}).pop(ONE, None)
        normal = [measure.name for measure in layout.measures.numeric if measure.is_normal]
        for name in [*normal, *owners, *(name for name in layout.latent if name not in moved)]:
            own = self.origins[name][0] if name in normal else Quantity()
            shifts, terms = (
                [total - own for total in self._predicted(name, ONE)],
                writer.terms.setdefault(name, {}),
            )
            steps = [step for step in (owners[name].thresholds if name in owners else []) if step != "guess"]
            for step in steps:
                row, cell = writer.rows[name, "|", step], writer.thresholds[name, step]
                writer.thresholds[name, step] = self._shifted(
                    row, cell, *(Quantity() - shift for shift in shifts)
                )
            if not steps:
                terms[ONE] = self._shifted(writer.rows[name, "~1", ""], terms.get(ONE, Quantity()), *shifts)
        return self.programs

    def _predicted(self, name: str, skipped: str | None) -> tuple[Quantity, Quantity]:
        """A variable's predictor with all others at their origins."""
        cell, value = Quantity(), Quantity()
        for source, row in self.paths.get(name, {}).items():
            if source in self.origins and source != skipped:
                cell += self.chart.quantity(row) * self.origins[source][0]
                value += value_of(row) * self.origins[source][1]
        return cell, value

    def _shifted(self, row: Parameter, cell: Quantity, shift: Quantity, reported: Quantity) -> Quantity:
        """`cell + shift`, unless the row's parameter can stand for that sum."""
        if (
            row.free is None
            or row.free in self.used
            or len(self.chart.members[row.free]) > 1
            or not shift.scale
        ):
            return cell + shift
        self.programs[id(row)] = (value_of(row) - reported).program()
        if row.op == "|":
            return cell
        measure = self.writer.layout.measures.by_name.get(row.lhs)
        centre = self.chart.starts.means[row.lhs] - (measure.origin if measure else 0.0)
        self.chart.scaled[row.free]["shift"] = [centre]
        return Quantity(centre, cell.scale, cell.param)
