"""The structural-after-measurement estimator."""

import json
import math
from dataclasses import replace
from typing import Any

import numpy as np

from latentia import _core, options
from latentia.data.missing import MissingCodes
from latentia.data.redundancy import never_together
from latentia.errors import DataError, ModelError, listing, quoted, suggestion
from latentia.models.sem.continuous import prepare
from latentia.models.sem.method import choose_method, is_conditional
from latentia.models.sem.reading import Loaded, RowReader, load_moments
from latentia.models.sem.request import Request
from latentia.parameters import Parameter
from latentia.results.fit import announce
from latentia.results.sem.assemble import fields_of
from latentia.results.sem.recipe import Method
from latentia.results.sem.sam import SamFit
from latentia.syntax.compiled import positions_in
from latentia.syntax.statements import Syntax, parse
from latentia.syntax.table import Table
from latentia.workers import spread

_REFUSED = ["estimator", "likelihood", "test", "information", "aux"]
_ERRORS = {"twostep": "standard", "robust": "robust_sem", "bootstrap": "bootstrap", "none": "none"}


def sam(
    model: str, data: Any = None, *, blocks: Any = None, se: str | None = None, **keywords: Any
) -> SamFit:
    """Fit the measurement model first and the structural model after it (local SAM, or Croon's method).

    A wrong structural model then cannot distort the factors, and small samples converge more often.

    Parameters
    ----------
    model : str
        The model in lavaan syntax. Each factor needs observed indicators, one with a fixed loading.
    data : DataFrame
    blocks : list of list of str, optional
        Factors to fit together in the first step. By default each is on its own, unless indicators,
        residual covariances or labels tie it to others.
    se : {"twostep", "robust", "bootstrap", "none"}, optional
        All allow for the first step. "twostep", the default without a survey design, assumes
        normality; "robust" needs complete rows.
    **keywords
        The options of `sem` for groups, missing values, moments, surveys and the bootstrap.

    Returns
    -------
    SamFit
    """
    request, syntax = Request.of("sam", model, keywords), parse(model)
    _check_request(request, syntax, data)
    if data is None:
        loaded, codes = load_moments(request, syntax), MissingCodes([])
        method = _choose_method(request, se, has_gaps=False)
    else:
        reader = RowReader(request, syntax, data)
        if ordinal := reader.ordinal_names():
            raise ModelError(f"{listing(ordinal)} is ordinal, and sam() needs numbers. Pass ordered=[].")
        reader.read(is_conditional(request))
        method = _choose_method(request, se, reader.loaded.has_gaps)
        loaded, codes = (
            reader.finish(listwise=method.missing == "listwise"),
            reader.codes.settled(reader.names),
        )
    return announce(_fit(request, syntax, method, loaded, codes, blocks))


def _check_request(request: Request, syntax: Syntax, data: Any) -> None:
    if (data is None) == (request.sample_cov is None):
        raise ModelError(f"sam() needs either data or sample_cov{'' if data is None else ', not both'}.")
    for option in _REFUSED:
        if (value := getattr(request, option)) is not None and (option, str(value).upper()) != (
            "estimator",
            "ML",
        ):
            raise ModelError(f"sam() fits both steps by maximum likelihood, and does not take {option}.")
    if heading := syntax.sections[0].group or syntax.sections[0].level:
        raise syntax.source.error(
            heading, "opens a block, but sam() fits one model to all groups, at one level."
        )
    latent = {term.lhs for term in syntax.sections[0].terms if term.op == "=~"}
    indicators = {term.rhs for term in syntax.sections[0].terms if term.op == "=~"}
    if not latent:
        raise ModelError("sam() needs a factor to measure. For a model without factors, use sem().")
    for term in sorted(syntax.sections[0].terms, key=lambda term: term.op != "=~"):
        sides = [name in indicators for name in (term.lhs, term.rhs)]
        if term.op not in ("=~", "~", "~~", "~1") or (term.op == "=~" and term.rhs in latent):
            raise syntax.source.error(
                term.right, "is not possible in sam(), whose factors have observed indicators."
            )
        if (term.op == "~" and any(sides)) or (term.op == "~~" and sides[0] != sides[1]):
            raise syntax.source.error(
                term.right,
                "ties an indicator to the structural part, which sam() fits separately. Use sem().",
            )
        values = [
            value for modifier in term.modifiers if modifier.kind == "plain" for value in modifier.values
        ]
        if term.op == "~1" and term.lhs in latent and any(isinstance(value, float) for value in values):
            raise syntax.source.error(
                term.right, "fixes a factor's intercept, which in sam() the first step decides."
            )


def _choose_method(request: Request, se: str | None, has_gaps: bool) -> Method:
    survey = [name for name, column in request.design_columns().items() if column and name != "frequency"]
    aliases = {"local": "robust", "boot": "bootstrap"}
    se = options.choice("se", se or ("robust" if survey else "twostep"), list(_ERRORS), aliases)
    if survey and se == "twostep":
        raise ModelError(f"se='twostep' would ignore {survey[0]}. Use se='robust' or 'bootstrap'.")
    method = choose_method(replace(request, se="bootstrap" if se == "bootstrap" else None), has_gaps=has_gaps)
    if method.missing == "pairwise":
        raise ModelError("sam() has no valid standard errors with missing='pairwise'. Use missing='fiml'.")
    if se == "robust" and request.sample_cov is not None:
        raise ModelError("se='robust' needs the rows of data, not sample_cov.")
    if se == "robust" and has_gaps and method.missing == "fiml":
        raise ModelError(
            "robust errors in sam() need complete rows. Use se='bootstrap', or missing='listwise'."
        )
    information = "observed" if method.missing == "fiml" else "expected"
    return replace(method, name="ML", se=_ERRORS[se], test="standard", information=information)


def _fit(
    request: Request, syntax: Syntax, method: Method, loaded: Loaded, codes: MissingCodes, given: Any
) -> SamFit:
    table, recipe = prepare(request, syntax, method, loaded, codes)
    if table.exploratory:
        raise ModelError("sam() does not support efa() blocks. Use sem().")
    _check_scales(table)
    if method.missing == "fiml":
        _check_pairs(table, loaded)
    positions, blocks = positions_in(table.blocks[0]), _measurement_blocks(table, given)
    indicators = {name for names, _ in blocks for name in names}
    structural = [name for name in positions if name not in indicators]
    plan = {
        "names": list(positions),
        "measurement": [[[positions[name] for name in names] for names in block] for block in blocks],
        "structural": [positions[name] for name in structural],
    }
    with recipe.runtime.tracked(
        request.progress if method.bootstrap else False, method.bootstrap, "draw"
    ) as runtime:
        result = spread(request.executor, _core.sam_fit)(
            recipe.model, json.dumps(plan), recipe.options, loaded.sample, runtime
        )
    draws = {"values": result["draws"], "acceleration": None, "statistics": np.empty(0)}
    result |= dict.fromkeys(["loglik", "saturated_loglik", "sensitivity"])
    result |= {
        "saturated": True,
        "baseline": {"statistic": math.nan},
        "draws": draws if method.bootstrap else None,
    }
    warnings = loaded.warnings + [
        f"the factors' corrected covariance matrix{place} was not safely positive definite, so only "
        f"{share:.1%} of the measurement error was removed."
        for share, place in zip(result["shares"], loaded.places, strict=True)
        if share < 1
    ]
    return SamFit(
        **fields_of(result, recipe, table, loaded.sample, loaded.rows, loaded.labels, warnings),
        measurement=[
            (factors, test) for (_, factors), test in zip(blocks, result["measurement"], strict=True)
        ],
        structural=structural,
        latent=result["latent"],
    )


def _check_pairs(table: Table, loaded: Loaded) -> None:
    for block, place in zip(table.blocks, loaded.places, strict=True):
        names = block.roles.observed
        if pair := never_together(loaded.sample.of_group(block.group, len(names))):
            raise DataError(
                f"sam() needs all covariances, but {listing(names[j] for j in pair)} are never observed "
                f"together{place}. Use sem()."
            )


def _check_scales(table: Table) -> None:
    for block in table.blocks:
        rows = table.parameters[block.rows.start : block.rows.stop]
        scaled = {row.lhs for row in rows if row.op == "=~" and row.value}
        fixed = {row.lhs for row in rows if row.op == "~~" and row.lhs == row.rhs and row.value is not None}
        if loose := [name for name in block.roles.latent if name not in scaled or name in fixed]:
            raise ModelError(
                f"sam() needs {listing(loose)} to have a fixed loading and a free variance, so that both "
                "steps use one scale. For unit variances, see standardized('std_lv')."
            )


def _measurement_blocks(table: Table, given: Any) -> list[tuple[list[str], list[str]]]:
    """The indicators and factors of each block: the `given` sets, joined wherever the model ties them."""
    roles = table.blocks[0].roles
    indicators = {row.rhs for row in table.parameters if row.op == "=~"}
    rows = [row for row in table.parameters if row.op == "=~" or row.lhs in indicators]
    links = [[row.lhs, row.rhs] for row in rows if row.op in ("=~", "~~")]
    by_param: dict[int, list[Parameter]] = {}
    for row in rows:
        if row.free is not None:
            by_param.setdefault(row.free, []).append(row)
    links += [[row.lhs for row in shared] for shared in by_param.values()]
    for program in table.formulas.equal:
        links.append([row.lhs for step in program for row in by_param.get(step.get("param", -1), [])])
    for block in given.values() if isinstance(given, dict) else options.several(given):
        links.append(names := options.names("blocks", block))
        if not names:
            raise ModelError("each of blocks must name at least one factor.")
        if unknown := [name for name in names if name not in roles.latent]:
            raise ModelError(
                f"blocks names {quoted(unknown[0])}, which is not a "
                f"factor.{suggestion(unknown[0], roles.latent)}"
            )
    sets = {name: {name} for name in roles.variables}
    for names in links:
        if len({id(sets[name]) for name in names}) > 1:
            joined = set[str]().union(*(sets[name] for name in names))
            sets |= dict.fromkeys(joined, joined)
    return [
        (
            [name for name in roles.observed if name in members],
            [name for name in roles.latent if name in members],
        )
        for members in {id(sets[factor]): sets[factor] for factor in roles.latent}.values()
    ]
