"""The reliability of sum scores, from data or from a fitted factor model."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from latentia import options
from latentia.data.answers import Answers, ordinal_items, read_answers
from latentia.data.design import DesignColumns
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes, NaValues
from latentia.data.rows import Rows
from latentia.errors import LatentiaError, ModelError, listing, quoted, suggestion
from latentia.models.scale.classical import Findings, Record, add_classical, where
from latentia.models.scale.covariances import pair_problems
from latentia.models.scale.keys import Scales, scales_of
from latentia.models.scale.omega import Scale, add_omegas, indicators, items_of
from latentia.models.sem import _fit
from latentia.models.sem.request import Request
from latentia.options import Names, Runtime
from latentia.results.efa.fit import EfaFit
from latentia.results.fit import Fit, announce, flat_frame
from latentia.results.scale.reliability import TITLES, Reliability
from latentia.results.sem.fit import SemFit
from latentia.results.sem.ordinal import OrdinalFit
from latentia.syntax.tokens import written

Items = Names | Mapping[str, Names] | None
MISSING_NOTES = {
    "fiml": "Incomplete rows are used: the items' covariances come from full-information ML.",
    "pairwise": "Incomplete rows are used: each covariance comes from the rows that have both items.",
}


def reliability(
    data_or_fit: Any,
    *,
    items: Items = None,
    keys: Any = None,
    ordered: bool | Names | None = None,
    missing: str | None = None,
    level: float = 0.95,
    sampling_weights: str | None = None,
    frequency: str | None = None,
    cluster: str | None = None,
    strata: str | None = None,
    na_values: NaValues = None,
    n_jobs: int | None = None,
    **unknown: object,
) -> Reliability:
    """Alpha, omega, the average variance extracted and item-total statistics, with intervals.

    Parameters
    ----------
    data_or_fit : DataFrame or fit
        Answers, for which omega comes from a one-factor model of each scale. Or a fitted factor model,
        whose rows, groups and design are used.
    items : list of str, or dict of lists, optional
        One scale, or several by name. ``"-A1"`` reverses ``A1``. By default all columns that have no
        other role, or a scale for each factor of a fit.
    keys : list or dict, optional
        The names of the reversed items; or 1 and -1 for each item, in order or by name.
    ordered : bool or list of str, optional
        The ordinal items; by default the ordered categoricals. They add ordinal alpha and omega.
    missing : {"fiml", "pairwise", "listwise"}, default "fiml"
        How the covariances behind alpha are estimated when there are gaps.
    level : float, default 0.95
        The coverage of the intervals.
    sampling_weights, frequency, cluster, strata : str, optional
        The columns of the survey design.
    na_values : list or dict, optional
        Codes that mean missing, for all columns or by column.
    n_jobs : int, optional
        The number of threads; by default one per core. It never changes the result.

    Returns
    -------
    Reliability
        With the frames `coefficients` and `items`.
    """
    options.refuse_unknown("reliability", unknown, reliability.__annotations__)
    findings, runtime = Findings(options.proportion("level", level)), Runtime.of(n_jobs)
    given = {"ordered": ordered, "missing": missing, "na_values": na_values}
    design = {
        "sampling_weights": sampling_weights,
        "frequency": frequency,
        "cluster": cluster,
        "strata": strata,
    }
    if not isinstance(data_or_fit, Fit):
        source = Questionnaire.read(data_or_fit, items, keys, design, ordered, missing, na_values)
        passed = design | {"na_values": na_values, "n_jobs": n_jobs}
        return announce(_of_data(findings, source, data_or_fit, passed, runtime))
    if fixed := [name for name, value in (given | design).items() if value is not None]:
        raise ModelError(f"{listing(fixed)} is settled by the fit. Pass it when fitting the model.")
    return announce(_of_fit(findings, data_or_fit, items, keys, runtime))


@dataclass
class Questionnaire:
    """The scales that the options name, with the answers to their items."""

    scales: Scales
    answers: Answers
    rows: Rows
    missing: str

    @classmethod
    def read(
        cls,
        data: Any,
        items: Items,
        keys: Any,
        design: Record,
        ordered: Any,
        missing: Any,
        na_values: NaValues,
    ) -> "Questionnaire":
        missing = options.choice("missing", missing or "fiml", [*MISSING_NOTES, "listwise"], {"ml": "fiml"})
        frame = Frame(data)
        codes, rows = MissingCodes(na_values, frame), Rows(frame.index)
        columns = DesignColumns(frame, rows, codes, **design)
        taken = columns.names.values()
        scales = scales_of(frame.items(None, taken) if items is None else items, keys, frame.names)
        names = frame.items(list(dict.fromkeys(name for own in scales.values() for name in own)), taken)
        ordinal = ordinal_items(frame, names, ordered)
        answers = read_answers(frame, rows, names, ordinal, codes, missing == "listwise", columns)
        return cls(scales, answers, rows, missing)

    def notes(self) -> list[str]:
        return [MISSING_NOTES[self.missing]] if self.answers.has_gaps else []


def _require_pairs(scales: Scales) -> None:
    for scale, items in scales.items():
        if len(items) < 2:
            raise ModelError(
                f"the scale {quoted(scale)} has only {listing(items)}. It needs two items or more."
            )


def _of_data(
    findings: Findings, source: Questionnaire, data: Any, passed: Record, runtime: Runtime
) -> Reliability:
    _require_pairs(source.scales)
    answers = source.answers
    findings.warnings += answers.warnings + answers.design.warnings()
    if source.missing == "listwise" and source.rows.used is not None:
        frame = Frame(data)  # A row that one scale loses is lost to all.
        data = pd.DataFrame({name: frame.column(name).iloc[source.rows.used].array for name in frame.names})
    for scale, items in source.scales.items():
        place = {"scale": scale}
        add_classical(findings, place, items, answers, source.missing, runtime)
        if len(items) > 2:
            ordered = [name for name in items if name in answers.categories]
            _add_one_factor(findings, (place, items, None), data, passed | {"ordered": ordered})
        elif not answers.categories.keys().isdisjoint(items):
            findings.warnings += pair_problems(answers.select(list(items)), runtime)
    notes = [
        "Omega and the variance extracted come from a one-factor model of each scale with three items or "
        "more. For omega hierarchical, pass a bifactor or second-order fit."
    ]
    return _result(findings, answers.n_obs, source.rows, source.notes() + notes)


def _add_one_factor(findings: Findings, scale: Scale, data: Any, passed: Record) -> None:
    place, items, _ = scale
    factor, columns = "common", Frame(data)
    while factor in columns:
        factor += "_"
    model = f"{factor} =~ " + " + ".join(map(written, items))
    estimator = "WLSMV" if passed["ordered"] else "MLR"
    try:
        fit = _fit(Request.of("cfa", model, passed | {"std_lv": True, "estimator": estimator}), data)
        fit._require_inference("estimates")
    except LatentiaError as error:
        findings.warnings.append(f"the one-factor model{where(place)} gives no omega: {error}")
        return
    news = [message for message in fit.warnings if message not in findings.warnings]
    findings.warnings += [f"in the one-factor model{where(place)}, {message}" for message in news]
    add_omegas(findings, fit, [[scale]])


def _of_fit(findings: Findings, fit: Fit, items: Items, keys: Any, runtime: Runtime) -> Reliability:
    if not isinstance(fit, SemFit) or not (type(fit) in (SemFit, OrdinalFit) or isinstance(fit, EfaFit)):
        raise ModelError(
            "reliability() takes data, or a single-level factor model from cfa(), sem() or efa()."
            + " An item response model has fit.reliability()." * hasattr(fit, "item_parameters")
        )
    if fit.recipe.method.name == "PCA":
        raise ModelError("principal components include error, so they give no omega. Extract factors.")
    if items is None and not isinstance(fit, EfaFit) and json.loads(fit.recipe.model).get("exploratory"):
        raise ModelError("every factor of an efa() block has all of its items. Name the scales with items=.")
    fit._require_inference("reliabilities")
    findings.warnings += [f"in the fit, {message}" for message in fit.warnings]
    scales: list[list[Scale]] = []
    for block in fit.table.blocks:
        direct, observed = indicators(fit, block), block.roles.observed
        factors = {name: found for name in direct if len(found := items_of(name, direct, block)) > 1}
        if not factors:
            raise ModelError("the model has no factor with two items or more.")
        usual: Items = factors
        if isinstance(fit, EfaFit):
            # Every factor has every item, so there is one sum, and only a general factor is its own.
            usual, specific = observed, fit._specific(fit.loadings)
            factors = {name: found for name, found in factors.items() if name not in specific}
        chosen = scales_of(usual if items is None else items, keys, observed)
        _require_pairs(chosen)
        measured = [name for own in direct.values() for name in own if name in observed]
        for name in (name for own in chosen.values() for name in own if name not in measured):
            raise ModelError(f"{quoted(name)} is not an item of the model.{suggestion(name, measured)}")
        answers, group = _answers_of(fit, block.group, observed), {}
        if fit.group_labels:
            group = {"group": fit.group_labels[block.group]}
        scales.append([])
        for scale, own in chosen.items():
            alike = [name for name in [scale, *factors] if set(factors.get(name, [])) == set(own)]
            scales[-1].append((group | {"scale": scale}, own, alike[0] if alike else None))
            add_classical(findings, scales[-1][-1][0], own, answers, fit.recipe.method.missing, runtime)
    add_omegas(findings, fit, scales)
    notes = ["Alpha and the item statistics come from the sample, omega from the model."]
    if any(record["coefficient"] == "omega_hierarchical" for record in findings.coefficients):
        notes.append("Omega total counts all factors, omega hierarchical only the scale's own.")
    return _result(findings, fit.n_obs, fit.rows, notes)


def _answers_of(fit: SemFit, group: int, names: list[str]) -> Answers:
    sample = fit.sample
    if sample.values is None:
        count, _, cov = sample.moments[group]
        return Answers(names, None, int(count), cov=cov)
    values = sample.of_group(group, len(names))
    design = sample.design.select(slice(*sample.offsets[group : group + 2]))
    return Answers(names, values, design.n_obs(len(values)), fit.recipe.conventions.categories, design)


def _result(findings: Findings, n_obs: int, rows: Rows, notes: list[str]) -> Reliability:
    def frame(records: list[Record]) -> pd.DataFrame:
        return flat_frame({name: [record[name] for record in records] for name in records[0]})

    def place(record: Record) -> tuple[Any, str]:
        return record.get("group"), record["scale"]

    places, names = list(dict.fromkeys(map(place, findings.items))), list(TITLES)
    findings.coefficients.sort(
        key=lambda record: (places.index(place(record)), names.index(record["coefficient"]))
    )
    if any(record["coefficient"] == "ordinal_alpha" for record in findings.coefficients):
        notes.append(
            "The ordinal coefficients describe the normal responses behind the items. Alpha and omega "
            "describe the sum of the answers: alpha as they are coded, omega as if coded 0, 1, 2 and so on."
        )
    return Reliability(
        coefficients=frame(findings.coefficients),
        items=frame(findings.items),
        level=findings.level,
        n_obs=n_obs,
        dropped=dict(rows.dropped),
        warnings=list(dict.fromkeys(findings.warnings)),
        notes=notes,
    )
