"""The result of marginal maximum likelihood with continuous latent variables."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.arrays import Floats
from latentia.data.frame import Frame
from latentia.data.rows import Rows
from latentia.data.withheld import refuse
from latentia.errors import ModelError, listing, quoted
from latentia.parameters import Parameter
from latentia.results.latent import scores
from latentia.results.latent.implied import Given as Given
from latentia.results.latent.implied import Implied
from latentia.results.latent.problems import Integration, find_problems
from latentia.results.likelihood import LikelihoodFit
from latentia.simulation.draw import Draw, labelled
from latentia.specs.latent.groups import items_of, variables_of
from latentia.specs.latent.layout import ONE, Layout, ends
from latentia.specs.latent.origins import moved_factors

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(kw_only=True, repr=False, eq=False)
class LatentFit(LikelihoodFit):
    """A model with continuous latent variables and outcomes of any family."""

    layout: Layout
    given: Given

    @property
    def integration(self) -> Integration:
        """How the likelihood was integrated: `method`, `dimensions`, `nodes` and `error`."""
        is_grid, dimensions, nodes, error = self.facts["integration"].ravel().tolist()
        method = (
            "grid" if is_grid else "monte_carlo" if dimensions > 4 else "adaptive" if dimensions else "exact"
        )
        return Integration(method, int(dimensions), int(nodes), error)

    @property
    def loadings(self) -> pd.DataFrame:
        """Indicators × factors, on the scale of each predictor; with groups, those of the first."""
        rows = [(row, value) for row, value in self._group_rows(0) if row.op == "=~" and row.lhs != row.rhs]
        names = {name: position for position, name in enumerate(dict.fromkeys(row.rhs for row, _ in rows))}
        values = np.zeros((len(names), len(self.layout.latent)))
        for row, value in rows:
            values[names[row.rhs], self.layout.latent.index(row.lhs)] = value
        return pd.DataFrame(values, index=list(names), columns=self.layout.latent)

    @property
    def factor_correlations(self) -> pd.DataFrame:
        """As the model implies them; with groups, in the first."""
        implied, latent = self._implied(0), self.layout.latent
        own = [implied.sources[name] for name in latent]
        sds = np.array([implied.sd(name) or np.nan for name in latent])
        return pd.DataFrame(
            implied.covariance[np.ix_(own, own)] / np.outer(sds, sds), index=latent, columns=latent
        )

    def predict(self, data: Any = None, *, se: bool = False) -> pd.DataFrame:
        """The posterior mean (EAP) of each latent variable, given all that a row has.

        Parameters
        ----------
        data : DataFrame, optional
            New rows; by default the fitted ones. A row without a covariate or a group gets NaN.
        se : bool, default False
            Add each posterior standard deviation, as ``name_se``.
        """
        latent = self.layout.latent
        if not latent:
            raise ModelError("the model has no latent variables to predict.")
        arrays, rows = (None, self.rows) if data is None else self.layout.measures.read(Frame(data))
        return self._score_frame(self._ask("moments", arrays)["moments"], arrays or self.arrays, rows, se)

    plausible_values = scores.plausible_values
    _draw_latent = scores.draw_latent

    def _score_frame(self, moments: Floats, arrays: dict[str, Any], rows: Rows, se: bool) -> pd.DataFrame:
        """`moments` has the core's scores, then their error variances."""
        latent = self.layout.latent
        moments[:, : len(latent)] += self._row_origins(arrays)
        if not options.flag("se", se):
            return rows.frame(moments[:, : len(latent)], latent)
        moments[:, len(latent) :] = np.sqrt(np.maximum(moments[:, len(latent) :], 0))
        return rows.frame(moments, [*latent, *(f"{name}_se" for name in latent)])

    def _has_latent_errors(self) -> bool:
        return True

    def _facts_vary(self) -> bool:
        return False

    def _row_origins(self, arrays: dict[str, Any]) -> Floats:
        """`_origins` for each row, or one for all."""
        origins = np.array([self._origins(group) for group in range(len(self.given.sizes))])
        return origins[arrays["groups"][:, 0]] if "groups" in arrays and origins.any() else origins[:1]

    def _origins(self, group: int) -> list[float]:
        """What the core measures each factor from."""
        origins = {measure.name: measure.origin for measure in self.layout.measures.numeric} | {ONE: 1.0}
        paths = [(*ends(row), value) for row, value in self._group_rows(group) if row.op in ("=~", "~", "~1")]
        for name in moved_factors(self.layout):
            origins[name] = sum(
                value * origins.get(source, 0.0) for target, source, value in paths if target == name
            )
        return [origins.get(name, 0.0) for name in self.layout.latent]

    def _group_rows(self, group: int) -> list[tuple[Parameter, float]]:
        return [(self.parameters[j], float(self.est[j])) for j in self.layout.table.blocks[group].rows]

    def _implied(self, group: int) -> Implied:
        return Implied(self.layout, self.given, self.est, group)

    def _standardized(self) -> dict[str, Any]:
        implied, columns = [self._implied(group) for group in range(len(self.given.sizes))], {}
        for kind in ("std_lv", "std_all", "std_nox"):
            values = np.array([value for each in implied for value in each.standardized(kind)])
            columns[kind] = np.append(
                values, [_evaluate(rule, values) for rule in self.layout.table.formulas.defined]
            )
        return columns

    def _simulate(self, draw: Draw) -> pd.DataFrame:
        measures, variables, items = (
            self.layout.measures,
            list(variables_of(self.layout)),
            items_of(self.layout),
        )
        given = self._given_rows(draw, len(variables) + len(items))
        arrays = measures.read(Frame(given), outcomes=False)[0]
        drawn = self._ask({"simulate": int(draw.random.integers(2**62))}, arrays)["draws"]
        columns: dict[str, Any] = {}
        for name, measure in measures.by_name.items():
            if measure.is_item:
                values = drawn[:, len(variables) + items.index(measure)]
                if not np.isfinite(values).all():
                    raise ModelError(
                        f"the {measure.link} link gives {quoted(name)} an impossible mean in some rows."
                    )
                is_ordered = (
                    measure.is_categorical
                    and measure.family != "nominal"
                    and isinstance(measure.levels[0], str)
                )
                columns[name] = (
                    labelled(values.astype(np.intp), measure.levels, is_ordered)
                    if measure.is_categorical
                    else values
                )
            elif measure.is_normal:
                columns[name] = drawn[:, variables.index(name)] + measure.origin
        return pd.concat([pd.DataFrame(columns), given], axis=1)

    def _given_rows(self, draw: Draw, width: int) -> pd.DataFrame:
        """The covariates and groups to simulate for."""
        measures, sizes = self.layout.measures, self.given.sizes
        names = measures.given + ([measures.group] if measures.group else [])
        if not names:
            return pd.DataFrame(
                index=pd.RangeIndex(draw.size(self.n_obs if draw.data is None else draw.data.n_rows, width))
            )
        if draw.data is not None or (measures.given and not self.has_rows):
            return draw.given(names, None)
        if not measures.given:
            counts = np.diff(
                np.rint(np.append(0, sizes.cumsum()) / sizes.sum() * draw.size(self.n_obs, width))
            ).astype(np.intp)
            return pd.DataFrame(
                {names[0]: labelled(np.repeat(np.arange(len(sizes)), counts), measures.group_labels)}
            )
        columns = {
            m.name: values + m.origin
            for m, values in zip(measures.numeric, self.arrays["values"].T, strict=True)
        }
        if measures.group:
            columns[measures.group] = labelled(
                self.arrays["groups"][:, 0].astype(np.intp), measures.group_labels
            )
        fitted = pd.DataFrame({name: columns[name] for name in names})
        if (counts := self.design.frequency) is not None:
            fitted = fitted.iloc[np.repeat(np.arange(len(fitted)), counts.astype(np.intp))]
        return draw.given(names, Frame(fitted))

    def _title(self) -> str:
        return "general latent variable model"

    def _facts(self) -> list[list[str]]:
        integration = self.integration
        error = "Monte Carlo error" if integration.method == "monte_carlo" else "Integration error"
        size = "below 0.001" if integration.error < 0.001 else f"{integration.error:.3f}"
        return [
            *self._outcome_facts(),
            ["Integration", str(integration)],
            *[[f"{error} of the log-likelihood", size]] * (integration.method != "exact"),
            *super()._facts(),
        ]

    def _outcome_facts(self) -> list[list[str]]:
        kinds: dict[str, list[str]] = {}
        for name, measure in self.layout.measures.by_name.items():
            if measure.family != "given":
                limits = [
                    f"censored {side} at {limit:g}"
                    for side, limit in zip(("below", "above"), measure.limits, strict=True)
                    if limit is not None
                ]
                shown = f"{name} = {measure.levels[1]}" if measure.family == "binomial" else name
                kinds.setdefault(
                    ", ".join([measure.family.replace("_", " "), measure.link, *limits]), []
                ).append(shown)
        return [
            [f"Outcomes ({kind})", ", ".join(names[:4]) + f" and {len(names) - 4} more" * (len(names) > 4)]
            for kind, names in kinds.items()
        ]

    def _heading(self, row: Parameter) -> tuple[str, str, str]:
        table, heading, name = super()._heading(row)
        if row.op == "|":
            return table.replace("Other parameters", "Thresholds"), "", name
        return (
            (table.replace("Coefficients", "Intercepts"), "", row.lhs)
            if row.op == "~1"
            else (table, heading, name)
        )

    def _notes(self) -> list[str]:
        owners = self.layout.owners.values()
        dispersed = [
            measure.name
            for measure in owners
            if measure.has_dispersion and measure.family not in ("gaussian", "lognormal")
        ]
        references = list(dict.fromkeys(f"{m.name} = {m.levels[0]}" for m in owners if m.family == "nominal"))
        return [
            *super()._notes(),
            *[f"The variance row of {listing(dispersed)} is its dispersion."] * bool(dispersed),
            *[f"The reference levels are {listing(references)}."] * bool(references),
        ]

    def _problems(self) -> list[str]:
        return super()._problems() + find_problems(self)

    def _measures(self) -> dict[str, float]:
        return super()._measures() | {"integration_error": self.integration.error}

    def _free_rows(self) -> list[int]:
        """With the first row of each intercept whose origin was moved. Tied rows have equal derivatives."""
        moved = {
            self.jacobian[j].tobytes(): j
            for j, row in reversed(list(enumerate(self.parameters)))
            if row.free is None and row.value is None and row.op != ":="
        }
        return sorted([*super()._free_rows(), *moved.values()])

    def _plots(self) -> dict[str, Callable[..., "Figure"]]:
        def diagram(*, group: Any = None, ax: Any = None) -> "Figure":
            from latentia.plots.diagram import path_diagram

            rows, values = zip(*self._group_rows(self._group_position(group)), strict=True)
            columns = self._name_columns(rows) | {
                "value": values,
                "fixed": [row.free is None for row in rows],
            }
            return path_diagram(pd.DataFrame(columns), ax=ax)

        return {"path": diagram, "diagram": diagram}

    def _kind(self) -> type:
        return LatentFit

    def _fingerprint(self) -> tuple[list[str], Floats]:
        if not self.has_rows:
            refuse()
        return self.layout.measures.fingerprint(self.arrays, self.design.weights())

    def _not_nested(self, restricted: LikelihoodFit) -> str:
        assert isinstance(restricted, LatentFit)
        own, other = self.layout.measures.by_name, restricted.layout.measures.by_name
        for name in own.keys() & other.keys():
            kinds = [(m.family, m.link, m.limits) for m in (own[name], other[name]) if m.family != "given"]
            if kinds and kinds[0] != kinds[-1]:
                return f"{quoted(name)} has another family or link in each, so the likelihood ratio is not χ²"
        if len(self.layout.latent) != len(restricted.layout.latent):
            return "with different numbers of factors the likelihood ratio is not χ²"
        if self.facts["log_prior"].any() or restricted.facts["log_prior"].any():
            return "with priors the estimates do not maximize the likelihood"
        # Which loading or variance sets a factor's scale is no restriction.
        known = {
            name for row in self.parameters if row.value != 0 or row.op == "~1" for name in row.spellings()
        }
        extra = [row.name for row in restricted.parameters if row.free is not None and row.name not in known]
        return f"they are not nested, since only the smaller one estimates {listing(extra)}" if extra else ""


def _evaluate(rule: list[dict[str, Any]], values: Floats) -> float:
    """A program on the rows of the table."""
    steps = [{"number": values[step["param"]]} if "param" in step else step for step in rule]
    return (
        np.nan
        if any(not np.isfinite(step.get("number", 0)) for step in steps)
        else _core.evaluate(json.dumps(steps))
    )
