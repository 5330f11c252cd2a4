"""The result of a class model."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.arrays import Flags, Floats
from latentia.data.design import Design
from latentia.data.frame import Frame
from latentia.data.responses import Responses
from latentia.data.rows import Rows
from latentia.data.snapshot import Snapshot
from latentia.data.withheld import kept
from latentia.errors import ModelError, listing
from latentia.parameters import Parameter
from latentia.results.calls import recorded
from latentia.results.diagnostic import diagnostic_accuracy
from latentia.results.document import Summary
from latentia.results.findings import Finding, Influence, Skipped
from latentia.results.fit import Fit
from latentia.results.intervals import Draws
from latentia.results.mixture import classification, dependence, labels, methods, scores, text
from latentia.results.mixture.groups import PerGroup, found_in_group
from latentia.results.mixture.layout import Estimates, Layout
from latentia.results.mixture.measurement import Measurement
from latentia.results.mixture.simulated import simulate_classes
from latentia.results.three_step.method import three_step
from latentia.simulation.draw import Draw

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: With fewer observations per cell of the full table, χ² and G² get no p-value.
LEAST_PER_CELL = 5
#: For a table with more cells, they are not reported at all.
MOST_CELLS = 10**9


@dataclass(kw_only=True, repr=False, eq=False)
class MixtureFit(Fit):
    """A fitted class model. Classes are numbered from 1, largest first."""

    #: The log-likelihood at which each start stopped; NaN if it degenerated.
    start_logliks: Floats
    #: How many starts reached the best log-likelihood.
    n_replicated: int
    iterations: int
    #: The relative entropy, from 0 to 1; NaN with one class.
    entropy: float
    #: "observed", "first_order", "sandwich", "bootstrap" or "none".
    standard_errors: str
    layout: Layout
    table: Estimates
    responses: Responses
    #: Pearson's χ² and G².
    table_fit: tuple[float, float] | None
    #: The number of independent directions that are not identified.
    deficiency: int
    #: The compiled model, what the core returned for it, and its parameters with their covariance.
    spec: str
    found: dict[str, Any]
    core_params: Floats
    core_covariance: Floats | None
    runtime: options.Runtime
    snapshot: Snapshot = field(default_factory=Snapshot)
    #: The classes' names, if `rename` gave them any.
    names: Sequence[str] = ()

    bivariate_residuals = dependence.bivariate_residuals
    rename = recorded(labels.rename)
    reorder = recorded(labels.reorder)
    classification_table = classification.classification_table
    average_posteriors = classification.average_posteriors
    predict_membership = classification.predict_membership
    factor_scores = scores.factor_scores
    three_step = recorded(three_step)
    diagnostic_accuracy = diagnostic_accuracy

    @classmethod
    def of(
        cls,
        found: dict[str, Any],
        spec: str,
        layout: Layout,
        responses: Responses,
        rows: Rows,
        design: Design,
        standard_errors: str,
        runtime: options.Runtime,
    ) -> "MixtureFit":
        """`found` is what the core returned."""
        local = found["uncertainty"] or {"covariance": None, "deficiency": 0}
        covariance, draws = None if standard_errors in ("none", "bootstrap") else local["covariance"], None
        table = layout.estimates(found, covariance)
        if found["draws"] is not None:
            valid = Draws.of(found["draws"])
            draws, in_core = Draws(layout.values(valid.values[:-1]), valid.n_failed), valid.values
            table.se = np.where(
                table.held | table.unidentified | table.diverging, np.nan, draws.standard_errors()
            )
            if in_core.shape[1] > 1:
                covariance = np.asfortranarray(np.cov(in_core[: layout.n_core]))
        fit = cls(
            loglik=found["loglik"],
            n_params=layout.n_free,
            n_obs=int(responses.per_row(design.frequency).sum())
            if design.frequency is not None
            else rows.n_used,
            converged=found["converged"],
            warnings=[],
            parameters=layout.parameters(),
            est=table.est,
            se=table.se,
            rows=rows,
            design=design,
            draws=draws,
            group_labels=layout.coding.group_labels,
            start_logliks=found["record"]["logliks"],
            n_replicated=found["record"]["n_best"],
            iterations=found["iterations"],
            entropy=found["entropy"] if layout.n_classes > 1 else math.nan,
            standard_errors=standard_errors,
            layout=layout,
            table=table,
            responses=responses,
            table_fit=found["table_fit"],
            deficiency=local["deficiency"],
            spec=spec,
            found=found,
            core_params=found["params"],
            core_covariance=covariance,
            runtime=runtime,
        )
        fit.warnings = text.warnings(fit) + (draws.warnings() if draws else [])
        fit.warnings += design.warnings() if standard_errors != "none" else []
        return fit

    @property
    def n_classes(self) -> int:
        return self.layout.n_classes

    @property
    def measurement(self) -> Measurement:
        return self.layout.measurement

    @property
    def n_units(self) -> int:
        """The number of independent observations: subjects if there are any, else `n_obs`."""
        return self.design.n_obs(len(self.responses.covariates))

    @property
    def is_identified(self) -> bool:
        is_too_large = self.layout.width == 1 and self.n_params > max(self.layout.n_groups, 1) * (
            (self.measurement.n_cells or math.inf) - 1
        )
        return not (self.deficiency or is_too_large)

    @property
    def bic(self) -> float | None:
        return None if self.loglik is None else self.n_params * math.log(self.n_units) - 2 * self.loglik

    @property
    def class_names(self) -> list[str]:
        """As in the columns of tables."""
        return list(self.names) or [f"class_{k + 1}" for k in range(self.n_classes)]

    @property
    def class_labels(self) -> list[str]:
        """As in the summary and in plots."""
        return list(self.names) or [f"Class {k + 1}" for k in range(self.n_classes)]

    @property
    def class_sizes(self) -> "pd.Series[float]":
        """The share of each class in the population, averaged over any covariates."""
        return pd.Series(self.est[self.layout.sizes], index=self.class_names, name="size", copy=True)

    @property
    def group_class_sizes(self) -> pd.DataFrame:
        """The share of each class (a column) in each group (a row)."""
        if not self.group_labels:
            raise ModelError("this fit has no groups. See class_sizes.")
        sizes = self.est[self.layout.group_sizes].reshape(-1, self.n_classes)
        index = pd.Index(self.group_labels, name=self.layout.coding.group, dtype=object)
        return pd.DataFrame(sizes, index=index, columns=self.class_names, copy=True)

    def profiles(self, *, se: bool = False) -> pd.DataFrame:
        """What sets the classes apart, such as the probability of each answer: one column per class.

        ``se=True`` adds a column of standard errors for each class.
        """
        index, positions = self.measurement.profile_rows()
        parts = [self.est, self.se] if options.flag("se", se) else [self.est]
        values = np.hstack([part[self.layout.within][positions] for part in parts])
        return pd.DataFrame(values, index=index, columns=self._columns(se))

    def predict(self, data: Any = None, *, se: bool = False) -> pd.DataFrame:
        """The posterior probability of each class, for each row of `data` or of the fitted data.

        A row with a missing covariate, or no answer at all, gets NaN. ``se=True`` adds standard
        errors, which reflect the uncertainty of the estimates.
        """
        if options.flag("se", se) and (self.core_covariance is None or self.deficiency):
            raise ModelError("se=True needs an identified fit with standard errors.")
        responses, rows = (self.responses, self.rows) if data is None else self._read(Frame(data))
        return rows.frame(responses.per_row(self._posterior(responses, se)), self._columns(se))

    def _posterior(self, responses: Responses, se: bool = False) -> Floats:
        """Units × classes, and as many columns of standard errors if `se`. New rows may leave no unit."""
        if not len(responses.covariates):
            return np.empty((0, self.n_classes * (1 + se)))
        covariance = self.core_covariance if se else None
        values, errors = _core.predict_mixture(
            self.spec, responses, self.core_params, covariance, self.runtime
        )
        return values if errors is None else np.hstack([values, errors])

    def summary(self) -> Summary:
        iterations = f"after {self.iterations} iterations"
        summary = self._opening(self.measurement.title, iterations, self._facts())
        summary.sections += text.sections(self, self._measures(), self._inference(0.95))
        return summary

    def _standardized(self) -> dict[str, Any]:
        """Membership coefficients and class sizes have no standardized form."""
        within = self.layout.within
        margins = (within.start, -within.stop)
        columns = self.measurement.standardized(self.est[within])
        return {scope: np.pad(values, margins, constant_values=np.nan) for scope, values in columns.items()}

    def _simulate(self, draw: Draw) -> pd.DataFrame:
        return simulate_classes(self, draw)

    def _draw_latent(self, data: Any, random: np.random.Generator) -> pd.DataFrame:
        responses, rows = (self.responses, self.rows) if data is None else self._read(Frame(data))
        classes = Draw(None, random).categories(self._posterior(responses))[:, None] + 1.0
        return rows.frame(responses.per_row(classes), ["latent_class"])

    def _facts(self) -> list[list[str]]:
        return text.facts(self)

    def _size_rows(self) -> list[str]:
        """The labels of the summary's rows of class sizes."""
        return [*(f"Group {label}" for label in self.group_labels), "All" if self.group_labels else "Share"]

    def _n_classified(self) -> int:
        """How many observations the classes share."""
        return self.n_units

    def _first_step(self, wave: int | None) -> tuple["MixtureFit", Flags | None]:
        """The fit as a three-step analysis takes it, and the units that it cannot assign."""
        if wave is not None:
            raise ModelError("wave is for the classes of lta() and hmm().")
        return self, None

    def _is_within(self, larger: "MixtureFit") -> bool:
        """Whether its classes are those of `larger`, but for any parameters that groups share here."""
        return (self.n_classes, self.measurement.identity()) == (
            larger.n_classes,
            larger.measurement.identity(),
        )

    def _columns(self, se: bool) -> list[str]:
        return self.class_names + [f"{name}_se" for name in self.class_names if se]

    def _read(self, frame: Frame) -> tuple[Responses, Rows]:
        coding = self.layout.coding
        rows = coding.usable(frame)
        responses = self.measurement.read(frame, rows, coding.missing_codes)
        coding.complete(frame, rows, responses)
        return responses, rows

    def _measures(self) -> dict[str, float]:
        measures = super()._measures() | {"entropy": self.entropy}
        measures["sabic"] = self.n_params * math.log((self.n_units + 2) / 24) - 2 * measures["logl"]
        n_cells = self.measurement.n_cells or 0
        df = n_cells - 1 - self.n_params + self.deficiency
        if self.table_fit is not None and n_cells <= MOST_CELLS and df >= 0:
            is_testable = df > 0 and self.converged and self.n_obs >= LEAST_PER_CELL * n_cells
            pvalues = [_core.chisq_sf(value, df) if is_testable else math.nan for value in self.table_fit]
            names = ["chisq", "g2", "df", "pvalue", "g2_pvalue"]
            measures |= dict(zip(names, [*self.table_fit, df, *pvalues], strict=True))
        return measures

    def _inference(self, level: float, interval: str | None = None) -> dict[str, Any]:
        """Bounded rows get Wald intervals from the logit or log scale, and no test against their bound."""
        if str(interval).lower() == "bca" and self.draws is not None and self.draws.acceleration is None:
            self.draws.acceleration = self._acceleration()
        columns, est = super()._inference(level, interval), self.est
        shares, positives = np.zeros((2, len(est)), dtype=bool)
        shares[self.layout.within], shares[self.layout.within.stop :] = self.measurement.shares(), True
        positives[self.layout.within] = self.measurement.positives()
        bounded, lower, upper = shares | positives, columns["ci_lower"], columns["ci_upper"]
        if self.draws is None or str(interval).lower() == "wald":
            rest, whole = np.where(shares, 1 - est, 1.0), np.where(shares, est, 0.0)
            with np.errstate(all="ignore"):
                factor = np.exp((upper - est) / np.maximum(est * rest, 1e-300))
                lower = np.where(bounded, est / (whole + rest * factor), lower)
                upper = np.where(bounded, est / (whole + rest / factor), upper)
        limits = np.where(bounded, 0, -np.inf), np.where(shares, 1, np.inf)
        columns["z"][bounded] = columns["pvalue"][bounded] = np.nan
        return columns | {"ci_lower": lower.clip(*limits), "ci_upper": upper.clip(*limits)}

    @kept
    def _expected_counts(self) -> Floats:
        return classification.expected_counts(self)

    @kept
    def _acceleration(self) -> Floats | None:
        if self.draws is None:
            return None
        slopes = np.asfortranarray(self.layout.changes(self.found, np.eye(self.layout.n_core)).T)
        return _core.accelerate_mixture(
            self.spec, self.responses, self.design, self.core_params, slopes, self.runtime
        )

    def _name_columns(self, parameters: Sequence[Parameter]) -> dict[str, Any]:
        columns = super()._name_columns(parameters)
        if self.names:
            columns["class_name"] = [
                self.names[row.latent_class - 1] if row.latent_class else "" for row in parameters
            ]
        return columns

    def _of_group(self, group: int) -> "MixtureFit":
        """One of several groups that share no parameters, for its plots."""
        assert isinstance(self.measurement, PerGroup)
        layout = Layout(replace(self.layout.coding, group=None, group_labels=[]), self.measurement.inner)
        responses, rows, design = self.responses, self.rows, Design()
        if self.has_rows:
            units = np.flatnonzero(responses.groups == group)
            (responses, positions), rows = responses.take(units), replace(rows)
            rows.reorder(positions)
            weights = self.design.weights()
            design = Design(sampling=None if weights is None else weights[units])
        spec, found = json.dumps(json.loads(self.spec) | {"per_group": False}), found_in_group(self, group)
        fit = self.of(found, spec, layout, responses, rows, design, self.standard_errors, self.runtime)
        return replace(fit, names=self.names)

    @kept
    def _grouping(self) -> list[float]:
        """The weight of each group."""
        groups = self.responses.groups
        return [] if groups is None else np.bincount(groups, self.design.weights()).tolist()

    def _difference_test(self, restricted: Fit) -> dict[str, float] | str:
        """The regular tests: of covariates of membership, and of equal against free measurement."""
        if not (
            isinstance(restricted, MixtureFit)
            and (isinstance(self.measurement, PerGroup) or not isinstance(restricted.measurement, PerGroup))
            and restricted._is_within(self)
            and set(restricted.layout.coding.covariates) <= set(self.layout.coding.covariates)
            and self._grouping() == restricted._grouping()
        ):
            return super()._difference_test(restricted)
        if self.design.is_complex or self.deficiency or restricted.deficiency:
            return "the likelihood ratio needs identified fits to a simple random sample"
        statistic = max(2 * ((self.loglik or 0.0) - (restricted.loglik or 0.0)), 0.0)
        df = self.n_params - restricted.n_params
        return {"chisq_diff": statistic, "df_diff": df, "pvalue": _core.chisq_sf(statistic, df)}

    def _covariance(self) -> tuple[list[str], Floats]:
        if self.core_covariance is None:
            raise ModelError("this fit has no standard errors.")
        free = self._free_rows()
        covariance = self.layout.covariance(self.found, self.core_covariance)[np.ix_(free, free)]
        known = np.where(np.isnan(self.se[free]), np.nan, 1.0)
        return [self.parameters[j].name for j in free], covariance * np.outer(known, known)

    def _plots(self) -> dict[str, Callable[..., "Figure"]]:
        from latentia.plots.membership import plot_membership

        membership = {"membership": partial(plot_membership, self)} if self.layout.coding.spans else {}
        return self.measurement.plots(self) | membership

    def _methods(self) -> list[str]:
        return methods.sentences(self)

    def _diagnoses(self) -> list[Finding | Skipped]:
        from latentia.diagnosis.classes import findings

        return findings(self)

    def _influence(self) -> Influence | str:
        from latentia.diagnosis.classes import influence

        return influence(self)

    def _mismatch(self, other: Fit) -> str:
        assert isinstance(other, MixtureFit)
        if differing := sorted(set(self.measurement.continuous()) ^ set(other.measurement.continuous())):
            return f"only one takes {listing(differing)} as continuous, and a density is not a probability"
        if self.n_obs == other.n_obs and self.n_units != other.n_units:
            return "they do not have the same subjects, so their likelihoods and BICs count different units"
        return ""

    def _fingerprint(self) -> tuple[list[str], Floats]:
        return self.measurement.fingerprint(self.responses, self.design.weights())
