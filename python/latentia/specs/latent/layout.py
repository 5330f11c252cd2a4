"""A parameter table whose observed variables have families, and the paths between its variables."""

import graphlib
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any

from latentia.data.measures import Measure, Measures
from latentia.errors import ModelError, listing, quoted
from latentia.parameters import Parameter
from latentia.specs.sem_layout import lay_out
from latentia.syntax.automatic import Conventions
from latentia.syntax.generalized import Generalized
from latentia.syntax.statements import Syntax, Term
from latentia.syntax.table import Table, build_table

#: The name of the constant among the variables.
ONE = ""


def ends(row: Parameter) -> tuple[str, str]:
    """Where a path goes to, and where it comes from."""
    return (row.rhs, row.lhs) if row.op == "=~" else (row.lhs, row.rhs)


@dataclass
class Layout:
    """Every group has the same variables. It holds no rows."""

    table: Table
    measures: Measures
    #: The factors of each product, which are names of variables.
    products: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        syntax: Syntax,
        measures: Measures,
        conventions: Conventions,
        is_ambiguous: bool = False,
        **names: frozenset[str],
    ) -> "Layout":
        """`is_ambiguous` is that of the groups' order. `names` go to `build_table`."""
        by_name = measures.by_name
        products = {
            name: [token.text for token in tokens]
            for name, tokens in syntax.products.items()
            if name not in by_name
        }
        items = [measure for measure in by_name.values() if measure.is_item]
        given = {option.name: getattr(conventions, option.name) for option in fields(Conventions)}
        given["categories"] = {}
        generalized = Generalized(
            **given,
            thresholds={name: measure.thresholds for measure in items for name in measure.predictors},
            levels={measure.name: measure.levels for measure in items},
            dispersed=frozenset(measure.name for measure in items if measure.has_dispersion),
            products=frozenset(products),
        )
        sections = [
            replace(section, terms=list(_by_level(section.terms, by_name))) for section in syntax.sections
        ]
        syntax = replace(syntax, sections=sections)
        parts = lay_out(syntax, measures.group_labels, is_ambiguous)
        for part in parts:
            if part.roles.latent != parts[0].roles.latent or set(part.roles.observed) != set(
                parts[0].roles.observed
            ):
                raise ModelError(
                    "marginal ML needs the same variables in every group, with the factors in one order."
                )
            known = {*generalized.thresholds, *by_name, *products}
            if strays := [name for name in part.roles.observed if name not in known]:
                raise ModelError(
                    f"{quoted(strays[0])} is neither a column nor a level, after the first, of a nominal one."
                )
            part.roles.observed += [
                name for name in generalized.thresholds if name not in part.roles.observed
            ]
        return cls(build_table(syntax, parts, generalized, len(parts), **names), measures, products)

    @property
    def latent(self) -> list[str]:
        return self.table.blocks[0].roles.latent

    @property
    def owners(self) -> dict[str, Measure]:
        """The item behind each predictor."""
        return {
            name: measure
            for measure in self.measures.by_name.values()
            if measure.is_item
            for name in measure.predictors
        }

    def rows(self, group: int) -> list[Parameter]:
        rows = self.table.blocks[group].rows
        return self.table.parameters[rows.start : rows.stop]

    def paths(self, group: int) -> dict[str, dict[str, Parameter]]:
        """For each variable, its coefficients on others and on `ONE`, less those fixed at 0."""
        paths: dict[str, dict[str, Parameter]] = {}
        for row in self.rows(group):
            if row.op in ("=~", "~", "~1") and row.value != 0:
                target, source = ends(row)
                paths.setdefault(target, {})[source] = row
        return paths

    def order(self) -> list[str] | None:
        """The variables, each after those that it depends on in any group; None if there is a loop."""
        needs: dict[str, dict[str, Any]] = {
            name: dict.fromkeys(parts) for name, parts in self.products.items()
        }
        owners = self.owners
        for group in range(len(self.table.blocks)):
            for target, sources in self.paths(group).items():
                needs.setdefault(owners[target].name if target in owners else target, {}).update(sources)
        try:
            names = {name: dict[str, Any]() for name in (*self.latent, *self.measures.by_name)}
            return [name for name in graphlib.TopologicalSorter(names | needs).static_order() if name != ONE]
        except graphlib.CycleError as error:
            if self.products or any(measure.feeds for measure in owners.values()):
                raise ModelError(
                    f"{listing(error.args[1][:-1])} predict each other in a loop. That is not possible with "
                    "a product, or a predictor that is an outcome with a family."
                ) from None
            return None


def _by_level(terms: list[Term], measures: dict[str, Measure]) -> Iterator[Term]:
    """A term of a nominal variable stands for one for each level after the first."""
    for term in terms:
        side = "rhs" if term.op == "=~" else "lhs"
        measure = measures.get(getattr(term, side))
        if measure is None or measure.family != "nominal":
            yield term
        else:
            yield from (
                term._replace(rhs=name) if side == "rhs" else term._replace(lhs=name)
                for name in measure.predictors
            )
