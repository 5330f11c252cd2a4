"""A binary equation and a second one with correlated errors: selection, treatment, bivariate probit."""

import math
from typing import Any, Unpack

import numpy as np

from latentia import options
from latentia.data.pair import Pair
from latentia.data.snapshot import Snapshot
from latentia.data.source import FitOptions, Source
from latentia.errors import ModelError, quoted
from latentia.models.common import refuse_others
from latentia.models.likelihood import fit_likelihood
from latentia.parameters import Parameter
from latentia.results.fit import announce
from latentia.results.selection.fit import MOST_CORRELATED, SelectionFit
from latentia.specs.compiled import Compiled


def heckman(
    selection: str,
    outcome: str,
    data: Any,
    *,
    method: str = "ml",
    family: str = "gaussian",
    **common: Unpack[FitOptions],
) -> SelectionFit:
    """Fit a regression whose outcome is seen only in a selected part of the sample.

    Parameters
    ----------
    selection : str
        The probit for being selected, as an R formula: ``"works ~ educ + kids"``. It should have a
        term that `outcome` lacks.
    outcome : str
        The regression, such as ``"log(wage) ~ educ"``. Its values in unselected rows are not used.
    data : DataFrame
        One row per person, selected or not, from pandas or polars.
    method : {"ml", "two_step"}
        Maximum likelihood, or a probit and then least squares with corrected standard errors.
    family : {"gaussian", "binomial"}
        The distribution of the outcome. A binary one has a probit link, and needs ``method="ml"``.
    **common
        The options for starts, standard errors and the sampling design, as in `latentia.lca`.

    Returns
    -------
    SelectionFit
        Both equations, the correlation ``rho`` of their errors, and the average ``selection_bias``.

    Examples
    --------
    >>> pupils = datasets.holzinger_swineford()
    >>> fit = heckman("grade ~ ageyr + x4", "x5 ~ x4", pupils, method="two_step")
    >>> fit.predict().columns.tolist()
    ['probability', 'outcome', 'if_selected', 'if_unselected']
    """
    refuse_others(heckman, common)
    source = Source.of(data, common)
    pair = Pair.of({"selection": selection, "outcome": outcome}, read_family(family), True, source)
    return announce(_fit(pair, data, source, common, method))


def treatment_effect(
    selection: str,
    outcome: str,
    data: Any,
    *,
    method: str = "ml",
    family: str = "gaussian",
    propensity: bool = False,
    **common: Unpack[FitOptions],
) -> SelectionFit:
    """Estimate the effect of a binary treatment that shares unobserved causes with the outcome.

    Parameters
    ----------
    selection : str
        The probit for the treatment, as an R formula: ``"trained ~ age + distance"``. It should have
        a term that `outcome` lacks.
    outcome : str
        The regression, with the treatment among its terms: ``"log(wage) ~ trained * age"``.
    data : DataFrame
        One row per person, from pandas or polars.
    method : {"ml", "two_step"}
        Maximum likelihood, or a probit and then least squares with corrected standard errors.
    family : {"gaussian", "binomial"}
        The distribution of the outcome. A binary one gives the recursive bivariate probit.
    propensity : bool, default False
        Let the latent propensity to be treated predict a continuous outcome too (Heckman, 1978).
    **common
        The options for starts, standard errors and the sampling design, as in `latentia.lca`.

    Returns
    -------
    SelectionFit
        Both equations, the correlation ``rho`` of their errors, and the average effect on everybody
        (``ate``) and on the treated (``att``).

    Examples
    --------
    >>> fit = treatment_effect("grade ~ ageyr + x4", "x5 ~ grade + x4", datasets.holzinger_swineford())
    >>> fit.estimates()["lhs"].tolist()[-2:]
    ['ate', 'att']
    """
    refuse_others(treatment_effect, common)
    source = Source.of(data, common)
    pair = Pair.of({"selection": selection, "outcome": outcome}, read_family(family), False, source)
    if pair.treatment is None:
        raise ModelError(f"outcome lacks the treatment {quoted(pair.first.lhs)}. Add it to its terms.")
    return announce(_fit(pair, data, source, common, method, options.flag("propensity", propensity)))


def biprobit(first: str, second: str, data: Any, **common: Unpack[FitOptions]) -> SelectionFit:
    """Fit two probit regressions whose errors are correlated.

    Parameters
    ----------
    first, second : str
        R formulas for two binary outcomes. If the outcome of `first` is a term of `second`, the model
        is recursive, and its average effects ``ate`` and ``att`` are reported.
    data : DataFrame
        One row per person, from pandas or polars.
    **common
        The options for starts, standard errors and the sampling design, as in `latentia.lca`.

    Returns
    -------
    SelectionFit
        Both equations, and the correlation ``rho`` of their errors.

    Examples
    --------
    >>> fit = biprobit("grade ~ ageyr", "sex ~ x3", datasets.holzinger_swineford())
    >>> fit.n_params
    5
    """
    refuse_others(biprobit, common)
    source = Source.of(data, common)
    pair = Pair.of({"first": first, "second": second}, "binomial", False, source)
    return announce(_fit(pair, data, source, common))


def read_family(family: object) -> str:
    return options.choice("family", family, ["gaussian", "binomial"], {"normal": "gaussian"})


def _fit(
    pair: Pair, data: Any, source: Source, common: FitOptions, method: str = "ml", propensity: bool = False
) -> SelectionFit:
    aliases = {"2step": "two_step", "twostep": "two_step"}
    two_step = options.choice("method", method, ["ml", "two_step"], aliases) == "two_step"
    if two_step:
        _check_two_step(pair, dict(common), propensity)
    if propensity and pair.is_binary:
        raise ModelError("propensity=True needs a continuous outcome.")
    arrays = pair.learn(source)
    if propensity and not pair.excluded().any():
        raise ModelError(
            "propensity=True is not identified unless selection has a covariate that outcome lacks."
        )
    return fit_likelihood(
        SelectionFit,
        _compile(pair, two_step, propensity),
        arrays,
        source,
        common,
        pair=pair,
        two_step=two_step,
        snapshot=Snapshot.of(data, common.get("na_values")),
    )


def _check_two_step(pair: Pair, common: dict[str, Any], propensity: bool) -> None:
    needs_likelihood = {
        "family='binomial'": pair.is_binary,
        "propensity=True": propensity,
        "n_starts": common.get("n_starts") not in (None, 1),
        "information": str(common.get("information", "observed")).lower() != "observed",
        "estimator": "estimator" in common,
    }
    for option in (option for option, is_given in needs_likelihood.items() if is_given):
        raise ModelError(f"{option} needs method='ml': two steps have no likelihood.")


def _compile(pair: Pair, two_step: bool, propensity: bool) -> Compiled:
    first, second, scale = pair.first.lhs, pair.second.lhs, pair.second.scale
    model = {"binary": pair.is_binary, "propensity": propensity, "two_step": two_step}
    compiled = Compiled(
        "selection", model | {"selected": pair.selected, "centre": pair.second.centre, "scale": scale}
    )
    compiled.add_linear(*pair.first.coefficients())
    compiled.add_linear(*pair.second.coefficients())
    if two_step or propensity:
        name = "inverse_mills" if two_step else f"{first}.propensity"
        compiled.add_linear([Parameter(second, "~", name)], np.array([scale]))
    derived = ["sigma", "rho"] if two_step else [] if pair.is_binary else ["sigma"]
    if not two_step:
        if not pair.is_binary:
            compiled.add_positive(Parameter(second, "~~", second), scale**2, 2.0)
        limit = math.atanh(MOST_CORRELATED)
        compiled.bound(compiled.add([Parameter("rho", ":=")], "correlation")[0], -limit, limit)
        compiled.parameters.append(Parameter(first, "~~", second))
    derived += ["selection_bias"] if pair.selected else ["ate", "att"] if pair.treatment else []
    compiled.parameters += [Parameter(name, ":=") for name in derived]
    return compiled
