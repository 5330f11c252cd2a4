"""A fitted joint model of repeated measures and a time to an event."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Floats, product
from latentia.data.cohort import Cohort, People
from latentia.data.frame import Frame
from latentia.data.rows import Rows
from latentia.data.snapshot import Snapshot
from latentia.data.withheld import kept
from latentia.errors import ModelError
from latentia.parameters import Parameter
from latentia.results.fit import Fit
from latentia.results.joint import futures
from latentia.results.likelihood import LikelihoodFit
from latentia.simulation.draw import Draw

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: With a larger error in the log-likelihood, a fit warns.
MOST_ERROR = 0.01
#: A hazard's coefficient with a larger standard error, per standard deviation, is on its way to infinity.
MOST_SPREAD = 50.0


@dataclass(kw_only=True, repr=False, eq=False)
class JointFit(LikelihoodFit):
    """The result of `joint`. Any classes are numbered from 1, largest first."""

    cohort: Cohort
    #: The kinds of association.
    links: list[str]
    snapshot: Snapshot

    predict_survival = futures.predict_survival

    @property
    def bic(self) -> float | None:
        """It counts subjects."""
        return self.n_params * math.log(self.n_units) - 2 * (self.loglik or 0.0)

    @property
    def n_classes(self) -> int:
        return max(row.latent_class or 1 for row in self.parameters)

    @property
    def _is_integrated(self) -> bool:
        return bool(self.facts["integration"][2, 0] < MOST_ERROR)

    @property
    def class_sizes(self) -> "pd.Series[float]":
        """The share of each class in the population before any entry, averaged over any covariates."""
        sizes = self.est[-self.n_classes :] if self.n_classes > 1 else [1.0]
        return pd.Series(
            sizes, index=[f"class_{k + 1}" for k in range(self.n_classes)], name="size", copy=True
        )

    def predict(self, data: Any = None, *, se: bool = False) -> pd.DataFrame:
        """Each row's class probabilities or, without classes, its subject's trajectory as ``fitted``.

        Parameters
        ----------
        data : DataFrame, optional
            New subjects. Without the columns of ``Surv()``, each is taken to be free of the event at its
            last measure.
        se : bool, default False
            Add the standard deviation of the trajectory given the subject's data, or the standard errors
            of the class probabilities.
        """
        arrays, rows = self._subjects(data)
        found, subjects = (
            self._posterior(arrays),
            np.repeat(np.arange(len(arrays["events"])), np.diff(arrays["bounds"].ravel())),
        )
        if self.n_classes == 1:
            values = np.full((rows.n_used, 2), np.nan)
            values[np.diff(arrays["rows"].ravel())[subjects] > 0] = found["fitted"]
            values = np.column_stack(
                [
                    self.cohort.centre + self.cohort.scale * values[:, 0],
                    self.cohort.scale * np.sqrt(values[:, 1]),
                ]
            )
            return rows.frame(values[:, : 1 + options.flag("se", se)], ["fitted", "fitted_se"][: 1 + se])
        names, values = list(self.class_sizes.index), found["shares"]
        if options.flag("se", se):
            # Central differences along each axis of the estimates' covariance.
            moves = [
                self._posterior(arrays, self.core_params + 0.01 * axis)["shares"]
                - self._posterior(arrays, self.core_params - 0.01 * axis)["shares"]
                for axis in self._axes().T
            ]
            names, values = (
                names + [f"{name}_se" for name in names],
                np.hstack([values, 50 * np.linalg.norm(moves, axis=0)]),
            )
        return rows.frame(values[subjects], names)

    def random_effects(self, data: Any = None) -> pd.DataFrame:
        """Each row's mean random effects, given its subject's data. `data` is as in `predict`."""
        (arrays, rows), names = self._subjects(data), self.cohort.effect_names
        effects = product(self._posterior(arrays)["effects"][:, : len(names)], self.cohort.effect_units.T)
        return rows.frame(np.repeat(effects, np.diff(arrays["bounds"].ravel()), axis=0), names)

    def _people(self, frame: Frame, with_events: bool) -> People:
        return self.cohort.people(frame, Rows(frame.index), with_events)

    def _subjects(self, data: Any) -> tuple[dict[str, Any], Rows]:
        if data is None:
            return dict(self.arrays), self.rows
        frame = Frame(data)
        people = self._people(frame, has_events := all(name in frame for name in self.cohort.history))
        if has_events:
            arrays = self.cohort.fitted_arrays(people)
        else:
            ends = futures.landmarks(self, people, None)
            arrays = futures.surviving(self, people, np.arange(len(ends)), ends)
        return arrays | {"bounds": people.bounds.astype(np.uint32)}, people.rows

    @property
    def _n_nodes(self) -> int:
        """For predictions, which may be asked of subjects with fewer measures than any fitted."""
        return max(
            int(self.facts["integration"][0, 0]), [1, 31, 15, 9, 7][int(self.facts["integration"][1, 0])]
        )

    def _posterior(self, arrays: dict[str, Any], params: Floats | None = None) -> dict[str, Floats]:
        return self._ask({"posterior": self._n_nodes}, arrays, params)

    def _axes(self) -> Floats:
        """A root of the covariance of the core's parameters."""
        if self.core_covariance is None or self.deficiency:
            raise ModelError("standard errors and intervals need an identified fit that has standard errors.")
        variances, directions = np.linalg.eigh(self.core_covariance)
        return np.asarray(directions * np.sqrt(np.maximum(variances, 0)))

    def _has_latent_errors(self) -> bool:
        return self.n_classes == 1

    def _facts_vary(self) -> bool:
        return False

    def _draw_latent(self, data: Any, random: np.random.Generator) -> pd.DataFrame:
        if self.n_classes == 1:
            return super()._draw_latent(data, random)
        arrays, rows = self._subjects(data)
        classes = Draw(None, random).categories(self._posterior(arrays)["shares"])[:, None] + 1.0
        return rows.frame(np.repeat(classes, np.diff(arrays["bounds"].ravel()), axis=0), ["latent_class"])

    def _simulate(self, draw: Draw) -> pd.DataFrame:
        return futures.simulate(self, draw)

    def _title(self) -> str:
        return "joint latent class model" if self.n_classes > 1 else "joint longitudinal and survival model"

    @kept
    def _totals(self) -> dict[str, float]:
        arrays, weights = self.arrays, np.ones(1) if self.design.frequency is None else self.design.frequency
        totals = {"events": float((weights * arrays["events"]).sum())}
        totals["unmeasured"] = float((weights * (np.diff(arrays["rows"]) == 0)).sum())
        if self.n_classes > 1:
            shares = self._posterior(arrays)["shares"]
            spread = np.average((shares * np.log(shares + 1e-300)).sum(axis=1), weights=self.design.weights())
            totals["entropy"] = 1 + float(spread) / math.log(self.n_classes)
        return totals

    def _facts(self) -> list[list[str]]:
        totals, (nodes, dimensions, _) = self._totals(), self.facts["integration"].ravel()
        return [
            ["Number of subjects", str(self.n_units)],
            *[["Subjects without measures", f"{totals['unmeasured']:.0f}"]] * bool(totals["unmeasured"]),
            ["Number of events", f"{totals['events']:.0f}"],
            [
                "Baseline hazard",
                self.cohort.timeline.baseline + ", with delayed entry" * bool(self.cohort.event.entry),
            ],
            ["Association", " and ".join(self.links)],
            ["Integration", f"{nodes:.0f} Gauss-Hermite nodes per effect" if dimensions else "exact"],
            *super()._facts(),
        ]

    def _heading(self, row: Parameter) -> tuple[str, str, str]:
        table, heading, name = super()._heading(row)
        if row.op == ":=" and row.lhs != "class_size":
            return table.replace("Other parameters", "Baseline hazard"), heading, name
        return table, "event (log hazard ratios)" if heading == "event" else heading, name

    def _notes(self) -> list[str]:
        cohort, knots = self.cohort, self.cohort.timeline.knots
        notes = [f"An event is {cohort.status.columns[0]} = {cohort.status.success!r}."] * bool(
            cohort.status.levels
        )
        notes += [f"The knots are {', '.join(f'{knot:.6g}' for knot in knots)}."] * bool(len(knots))
        start = cohort.timeline.start
        notes += [f"The hazard begins at the earliest entry, {start:.6g}."] * bool(start)
        terms = (cohort.fixed, cohort.covariates, cohort.membership)
        return [
            *super()._notes(),
            *notes,
            *dict.fromkeys(note for each in terms for note in each.predictors.notes()),
        ]

    def _problems(self) -> list[str]:
        problems, error = super()._problems(), self.facts["integration"][2, 0]
        if not self._is_integrated:
            problems.append(
                f"the log-likelihood has an integration error of about {error:.2g}. Use fewer random effects."
            )
        if self.n_classes > 1 and self.n_replicated == 1 < len(self.start_logliks):
            problems.append(
                "only one start reached the best log-likelihood, so a higher one may exist. Raise n_starts."
            )
        if (singular := self.held & [row.op == "~~" for row in self.parameters]).any():
            problems.append(
                f"the covariance matrix of the random effects is singular, at {self._named(singular)}."
            )
        is_hazard = np.array(
            [row.lhs in ("event", "class") or row.lhs.startswith("log_hazard") for row in self.parameters]
        )
        # Where the search gave up there are no errors, and the slope itself is vast.
        sizes = self.se if self.converged else np.abs(self.est) * [row.op == "~" for row in self.parameters]
        if (loose := is_hazard & (sizes > MOST_SPREAD * np.linalg.norm(self.jacobian, axis=1))).any():
            self.se[loose] = np.nan
            problems.append(
                f"{self._named(loose)} have no finite estimate, as when a level or a class has no events, or "
                "the measures put the events in exact order. Merge or leave out the terms that do this."
            )
        return problems

    def _measures(self) -> dict[str, float]:
        measures = super()._measures() | {"integration_error": float(self.facts["integration"][2, 0])}
        measures["sabic"] = self.n_params * math.log((self.n_units + 2) / 24) - 2 * measures["logl"]
        return measures | ({"entropy": self._totals()["entropy"]} if self.n_classes > 1 else {})

    def _inference(self, level: float, interval: str | None = None) -> dict[str, Any]:
        """A variance, a share and the shape cannot be 0, so they are not tested against it."""
        columns = super()._inference(level, interval)
        is_positive = [
            row.lhs in ("shape", "class_size") if row.op == ":=" else (row.op, row.lhs) == ("~~", row.rhs)
            for row in self.parameters
        ]
        return columns | {name: np.where(is_positive, np.nan, columns[name]) for name in ("z", "pvalue")}

    def _plots(self) -> dict[str, Callable[..., "Figure"]]:
        from latentia.plots.survival import plot_hazard_ratios, plot_survival

        return {"hazard_ratios": partial(plot_hazard_ratios, self), "survival": partial(plot_survival, self)}

    def _figures(self) -> dict[str, Callable[[], "Figure"]]:
        return {"Hazard ratios": self._plots()["hazard_ratios"]}

    def _fingerprint(self) -> tuple[list[str], Floats]:
        cohort, arrays = self.cohort, self.arrays
        outcome = cohort.centre + cohort.scale * arrays["outcome"]
        times = cohort.timeline.unit * np.exp(arrays["points"][arrays["spans"][:-1:2], 0])
        sums = [
            outcome.sum(),
            (outcome**2).sum(),
            times.sum(),
            times @ arrays["events"],
            times @ np.diff(arrays["rows"]),
        ]
        weights = self.design.weights()
        return sorted([cohort.outcome.response.label, *cohort.history]), np.array(
            [*sums, 0 if weights is None else times @ weights]
        )

    def _not_nested(self, restricted: LikelihoodFit) -> str:
        assert isinstance(restricted, JointFit)
        own, other = self.cohort, restricted.cohort
        if (self.n_classes, own.random.names) != (restricted.n_classes, other.random.names):
            return "with different classes or random effects the likelihood ratio is not χ²"
        if (
            own.timeline.baseline != other.timeline.baseline
            or not np.isin(other.timeline.knots, own.timeline.knots).all()
        ):
            return "their baseline hazards are not nested"
        return super()._not_nested(restricted)

    def _mismatch(self, other: Fit) -> str:
        assert isinstance(other, JointFit)
        return "they do not have the same subjects" * (self.n_units != other.n_units)
