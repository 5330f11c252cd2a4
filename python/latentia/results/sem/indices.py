"""Fit indices from a model's test and that of its baseline."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from latentia import _core

if TYPE_CHECKING:
    from latentia.results.sem.fit import SemFit

NAN = math.nan


def measures_of(fit: "SemFit", common: dict[str, float]) -> dict[str, float]:
    """All measures of a fit, given the `common` ones that every model has."""
    method, sizes, test = fit.recipe.method, fit.group_sizes, fit.test
    count = sum(sizes) - len(sizes) * (method.estimator != "ml")
    measures = {
        "npar": common.pop("npar"),
        "fmin": max(test["discrepancy"], 0.0)
        / (2 * (count if method.estimator == "wishart" else sum(sizes))),
    }
    measures |= test_measures(
        test, fit.baseline, count, len(sizes), method.test, robust=fit._has_plain_robust_indices()
    )
    if fit.scaled_test and method.estimator in ("uls", "dwls"):
        # With weights that are not efficient, only the scaled statistic is χ².
        measures["pvalue"] = measures["baseline_pvalue"] = math.nan
    if not fit.identified:
        kept = ("npar", "fmin", "chisq", "df", "baseline_chisq", "baseline_df", "baseline_pvalue")
        measures = {name: value if name in kept else math.nan for name, value in measures.items()}
    if len(valid := fit.bollen_stine[~np.isnan(fit.bollen_stine)]) and fit.identified and test["df"] > 0:
        measures["pvalue_bollen_stine"] = float((1 + (valid >= test["discrepancy"]).sum()) / (1 + len(valid)))
    measures |= fit._residual_measures() | common
    if "sabic" in common:
        measures |= {
            "bic2": common["sabic"],
            "unrestricted_logl": math.nan if fit.saturated_loglik is None else fit.saturated_loglik,
        }
    if test["traces"] and fit.n_params:
        measures |= {
            "scaling_factor_h0": test["traces"][0] / fit.n_params,
            "scaling_factor_h1": test["traces"][1] / (fit.n_params + test["df"]),
        }
    return measures


def test_measures(
    test: dict[str, Any], baseline: dict[str, Any], count: float, n_groups: int, kind: str, robust: bool
) -> dict[str, float]:
    """χ², CFI, TLI and RMSEA; for a scaled test also their scaled and, if `robust`, robust forms.

    `count` is the n that multiplies the fit function. The robust forms are those of
    Brosseau-Liard, Savalei and Li (2012) and Brosseau-Liard and Savalei (2014).
    """
    chisq, df, null, null_df = max(test["statistic"], 0.0), test["df"], baseline["statistic"], baseline["df"]
    per_group = count / n_groups
    measures = (
        _tests(chisq, df, null, null_df) | incremental(chisq, df, null, null_df) | rmsea(chisq, df, per_group)
    )
    measures |= {
        "nnfi": measures["tli"],
        "nfi": 1 - _ratio(chisq, null) if df <= null_df else NAN,
        "ifi": _ratio(null - chisq, null - df),
    }
    if test["scaling"] is None:
        return measures
    scaled, null_scaled = (
        _ratio(part["statistic"], part["scaling"]) + part["shift"] if part["df"] else part["statistic"]
        for part in (test, baseline)
    )
    scaled = max(scaled, 0.0)
    # The factor that matches the statistic's mean alone.
    factor, null_factor = (
        part["scaling"] * (1 - part["shift"] / part["df"]) if part["df"] else 1.0 for part in (test, baseline)
    )
    forms = _tests(scaled, df, null_scaled, null_df) | incremental(scaled, df, null_scaled, null_df)
    forms |= (
        rmsea(scaled, df, per_group) if kind == "scaled_shifted" else rmsea(chisq, df * factor, per_group)
    )
    measures |= {f"{name}_scaled": value for name, value in forms.items()}
    measures |= {
        "chisq_scaling_factor": test["scaling"],
        "baseline_chisq_scaling_factor": baseline["scaling"],
    }
    if kind == "scaled_shifted":
        measures["chisq_shift"] = test["shift"]
    if robust:
        forms = incremental(chisq, df, null, null_df, factor, null_factor) | rmsea(
            scaled, df, _ratio(per_group, test["scaling"] if df else 1.0)
        )
        measures |= {f"{name}_robust": value for name, value in forms.items()}
    return measures


def robust_measures(
    chisq: float, df: float, mean: float, null: float, null_df: float, null_mean: float, per_group: float
) -> dict[str, float]:
    """Indices from complete-data statistics that have these means when their models are true."""
    factor, null_factor = (
        _ratio(total, count) if count else 1.0 for total, count in ((mean, df), (null_mean, null_df))
    )
    forms = incremental(chisq, df, null, null_df, factor, null_factor) | rmsea(
        _ratio(chisq, factor), df, _ratio(per_group, factor)
    )
    return {f"{name}_robust": value for name, value in forms.items()}


def _ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator > 0 else NAN


def _tests(chisq: float, df: float, null: float, null_df: float) -> dict[str, float]:
    own = {"chisq": chisq, "df": df, "pvalue": _core.chisq_sf(chisq, df)}
    return own | {
        "baseline_chisq": null,
        "baseline_df": null_df,
        "baseline_pvalue": _core.chisq_sf(null, null_df),
    }


def incremental(
    chisq: float, df: float, null: float, null_df: float, factor: float = 1, null_factor: float = 1
) -> dict[str, float]:
    misfit, null_misfit = chisq - factor * df, null - null_factor * null_df
    if math.isnan(misfit + null_misfit):
        return {"cfi": NAN, "tli": NAN}
    cfi = 1 - misfit / max(misfit, null_misfit) if misfit > 1e-8 else 1.0
    return {"cfi": cfi, "tli": 1 - misfit * null_df / (null_misfit * df) if df and null_misfit else 1.0}


def rmsea(chisq: float, df: float, count: float) -> dict[str, float]:
    """With its 90% interval, and the tests of RMSEA ≤ 0.05 and of RMSEA ≥ 0.08."""
    names = ("rmsea", "rmsea_ci_lower", "rmsea_ci_upper", "rmsea_pvalue", "rmsea_notclose_pvalue")
    if not (df > 0 and math.isfinite(chisq * count)):
        return dict(
            zip(names, [0.0 if df == 0 and math.isfinite(chisq) else NAN] * 3 + [NAN] * 2, strict=True)
        )
    misfits = (max(chisq - df, 0), _core.noncentrality(chisq, df, 0.95), _core.noncentrality(chisq, df, 0.05))
    close, far = (_core.noncentral_chisq_cdf(chisq, df, count * df * value**2) for value in (0.05, 0.08))
    return dict(
        zip(names, [*(math.sqrt(misfit / (count * df)) for misfit in misfits), 1 - close, far], strict=True)
    )
