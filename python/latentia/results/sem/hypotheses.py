"""Wald tests of constraints that a fit does not have, and score tests of those that it has."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia import _core, options
from latentia.arrays import Floats
from latentia.errors import ModelError, listing, quoted, suggestion
from latentia.parameters import Parameter
from latentia.results.fit import flat_frame
from latentia.results.sem.derived import Derived, require_errors
from latentia.results.sem.nested import root_of
from latentia.syntax.compiled import place, positions_in
from latentia.syntax.formulas import compile_hypotheses
from latentia.syntax.statements import parse

if TYPE_CHECKING:
    from latentia.results.sem.fit import SemFit

MAX_RESTRICTIONS = 5_000


def wald_test(fit: "SemFit", constraints: Any) -> "pd.Series[float]":
    require_errors(fit, "Wald tests")
    programs = compile_hypotheses(parse(constraints, needs_terms=False), fit.parameters, fit.table.formulas)
    derived = Derived.of_formulas(fit, programs)
    used = sorted({step["param"] for program in programs for step in program if "param" in step})
    if held := [fit.parameters[row].name for row in used if np.isnan(fit.se[row])]:
        raise ModelError(f"{listing(held)} is on a bound, where the Wald test does not hold.")
    se, jacobian = derived.delta_errors(), derived.jacobian()
    for number in np.flatnonzero(~(se > 0)):
        reason = "the model does not let it vary" if se[number] == 0 else "it is undefined at the estimates"
        raise ModelError(f"constraint {number + 1} cannot be tested: {reason}.")
    scaled = jacobian / se[:, None]
    values, vectors = np.linalg.eigh(scaled @ derived.covariance @ scaled.T)
    z, open_ = vectors.T @ (derived.est / se), values > 1e-9
    if np.abs(z[~open_]).max(initial=0) > 1e-5 * (1 + np.abs(z).max()):
        raise ModelError(
            "the constraints cannot be tested together: they contradict or repeat each other, or outnumber "
            "the clusters or bootstrap draws."
        )
    return pd.Series(_chisq(float((z[open_] ** 2 / values[open_]).sum()), int(open_.sum())))


def _chisq(statistic: float, df: int) -> dict[str, float]:
    return {"chisq": statistic, "df": df, "pvalue": _core.chisq_sf(statistic, df)}


@dataclass(repr=False)
class ScoreTest:
    """The result of `SemFit.score_test`."""

    #: Of all restrictions together: ``chisq, df, pvalue``; after a robust fit also ``_scaled`` and
    #: ``_robust`` forms.
    joint: "pd.Series[float]"
    #: One row for each restriction on its own.
    table: pd.DataFrame

    def __repr__(self) -> str:
        return f"Joint score test\n{self.joint.to_string()}\n\nOne at a time\n{self.table.to_string()}"


@dataclass
class _Restriction:
    #: The parameter that would be free, or the two sides of a constraint.
    row: Parameter
    #: The block of the parameter, or the number of the constraint.
    position: int
    #: The parameter that it is tied to.
    equal_to: str = ""

    def names(self) -> set[str]:
        if self.row.op == "==":
            return {f"{self.row.lhs}=={self.row.rhs}"}
        return {*self.row.spellings(), *self.row.spellings(suffix=""), self.row.label} - {""}


def score_test(fit: "SemFit", add: Any, release: Any) -> ScoreTest:
    fit._require_inference("score tests")
    chosen = [] if add is None else _added(fit, add)
    if add is None or release is not None:
        chosen += _released(fit, release)
    if len(chosen) > MAX_RESTRICTIONS:
        raise ModelError(
            f"there are {len(chosen):,} restrictions to test; the limit is {MAX_RESTRICTIONS:,}."
        )
    positions = [positions_in(block) for block in fit.table.blocks]
    cells = [(one.position, *place(one.row, positions[one.position])) for one in chosen if one.row.op != "=="]
    parts = fit._released(json.dumps([cells, [one.position for one in chosen if one.row.op == "=="]]))
    gradient, information, meat = parts["gradient"], parts["information"], parts["meat"]
    # A restriction that only identifies the model has no test.
    known = information.diagonal() > 1e-9 * parts["unadjusted"]
    if not known.any():
        raise ModelError(
            "there is nothing to test: the model would not be identified without the restrictions."
        )
    spread = np.where(known, information.diagonal(), np.nan)
    columns = fit._name_columns([one.row for one in chosen])
    if any(one.equal_to for one in chosen):
        columns["equal_to"] = [one.equal_to for one in chosen]
    columns |= _one_by_one(gradient, spread, "") | {"epc": -gradient / spread}
    if meat is not None:
        columns |= _one_by_one(gradient, np.where(known, meat.diagonal(), np.nan), "_scaled")
    among = np.ix_(known, known)
    joint = joint_test(gradient[known], information[among], None if meat is None else meat[among])
    return ScoreTest(pd.Series(joint), flat_frame(columns))


def _one_by_one(gradient: Floats, variance: Floats, suffix: str) -> dict[str, Floats]:
    z = np.abs(gradient) / np.sqrt(variance)
    return {f"chisq{suffix}": z**2, f"pvalue{suffix}": 2 * _core.normal_cdf(-z)}


def joint_test(gradient: Floats, information: Floats, meat: Floats | None) -> dict[str, float]:
    """Directions that would not be identified do not count."""
    scales = information.diagonal() ** -0.5
    root = root_of(information * scales * scales[:, None], least=1e-8)
    whitener = scales[:, None] * root / (root**2).sum(axis=0)
    z, df = gradient @ whitener, root.shape[1]
    result = _chisq(float(z @ z), df)
    if meat is not None:
        values, vectors = np.linalg.eigh(whitener.T @ meat @ whitener)
        full = float(((z @ vectors) ** 2 / values).sum()) if values[0] > 1e-9 * values[-1] else np.nan
        for suffix, statistic in (("scaled", float(z @ z / values.mean())), ("robust", full)):
            pvalue = np.nan if np.isnan(statistic) else _core.chisq_sf(statistic, df)
            result |= {f"chisq_{suffix}": statistic, f"pvalue_{suffix}": pvalue}
    return result


def _released(fit: "SemFit", release: Any) -> list[_Restriction]:
    """Each parameter that is tied to an earlier one, then the constraints."""
    firsts, found = fit.table.free_rows(), []
    for number, block in enumerate(fit.table.blocks):
        for position in block.rows:
            if (row := fit.parameters[position]).free is not None and firsts[row.free] != position:
                found.append(_Restriction(row, number, fit.parameters[firsts[row.free]].name))
    for number, (left, right) in enumerate(fit.table.formulas.equal_texts):
        found.append(_Restriction(Parameter(left, "==", right), number))
    if not found:
        raise ModelError("the model has no equalities to release. Name parameters to test with add=.")
    if release is None:
        return found
    known: dict[str, list[int]] = {}
    for number, one in enumerate(found):
        for name in one.names():
            known.setdefault("".join(name.split()), []).append(number)
    kept = set()
    for item in options.several(release):
        if not isinstance(item, str):
            kept.add(options.whole("release", item, 1, len(found)) - 1)
        elif (name := "".join(item.split())) in known:
            kept.update(known[name])
        else:
            raise ModelError(
                f"release names {quoted(item)}, which no equality holds.{suggestion(name, known)}"
            )
    if not kept:
        raise ModelError("release is empty.")
    return [found[number] for number in sorted(kept)]


def _added(fit: "SemFit", add: Any) -> list[_Restriction]:
    """Each term, in every block that has its variables and does not estimate it."""
    syntax, found = parse(add), {}
    if syntax.formulas or syntax.sections[0].group or syntax.sections[0].level:
        raise ModelError("add takes terms such as 'f =~ x4' or 'x1 ~~ x2', without constraints or blocks.")
    blocks = [
        (block, positions, {_cell(fit.parameters[row], positions): fit.parameters[row] for row in block.rows})
        for block in fit.table.blocks
        for positions in [positions_in(block)]
    ]
    for term in syntax.sections[0].terms:
        if term.modifiers or term.op not in ("=~", "~", "~~", "~1"):
            raise syntax.source.error(
                term.right, "must be a plain loading, regression, covariance or intercept."
            )
        problem = "names a variable that the model does not have."
        for number, (block, positions, rows) in enumerate(blocks):
            if not {term.lhs, term.rhs or term.lhs} <= positions.keys():
                continue
            group = fit.parameters[block.rows[0]].group
            new = Parameter(term.lhs, term.op, term.rhs, group=group, level=block.level)
            old = rows.get(cell := _cell(new, positions))
            if old is not None and old.free is not None:
                problem = problem and "is a free parameter already."
            elif obstacle := _obstacle(fit, number, new, old):
                raise syntax.source.error(term.right, obstacle)
            else:
                found[number, cell], problem = _Restriction(old or new, number), ""
        if problem:
            raise syntax.source.error(term.right, problem)
    return list(found.values())


def _cell(row: Parameter, positions: dict[str, int]) -> tuple[str, int, int]:
    """A key that is the same however the parameter is written."""
    if row.op not in ("=~", "~", "~~", "~1"):
        return row.name, 0, 0
    _, first, second = place(row, positions)
    return ("~~", min(first, second), max(first, second)) if row.op == "~~" else (row.op[-1], first, second)


def _obstacle(fit: "SemFit", number: int, new: Parameter, old: Parameter | None) -> str:
    block = fit.table.blocks[number]
    roles, rows = block.roles, fit.parameters[block.rows.start : block.rows.stop]
    moved = {"=~": {new.rhs}, "~~": {new.lhs, new.rhs}}.get(new.op, {new.lhs})
    weights = [row for row in rows if row.op == "<~"]
    if new.op == "=~" and new.lhs not in roles.latent:
        return f"needs a factor, but {quoted(new.lhs)} is observed."
    if new.op == "~1" and old is None:
        return "is an intercept, but the model has no mean structure."
    is_result = new.rhs in ("", new.lhs) and new.lhs in {row.lhs for row in weights}
    if is_result or {new.lhs, new.rhs} & {row.rhs for row in weights}:
        return "would change what a composite is."
    if moved & {row.lhs for row in rows if row.exogenous}:
        return "would change a covariate that the model is conditional on. Fit it with fixed_x=False."
    return ""
