"""The checks that suit every fit, and the whole diagnosis."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from latentia.arrays import Floats
from latentia.diagnosis import warned
from latentia.diagnosis.influence import influential
from latentia.diagnosis.result import Diagnosis
from latentia.errors import DataError, ModelError, listing, quoted
from latentia.parameters import Parameter
from latentia.results.findings import Finding, Skipped

if TYPE_CHECKING:
    from latentia.results.fit import Fit

#: Two estimates with a larger correlation are hard to tell apart.
MOST_CORRELATION = 0.98
#: A smaller standardized loading has no direction worth naming.
LEAST_LOADING = 0.25
#: An answer that fewer gave is sparse.
LEAST_COUNT = 5
NEEDS_ROWS = "the fit was saved without its rows (save it with data=True)"


def diagnose(fit: "Fit") -> Diagnosis:
    """A model's own finding of a kind takes the place of the general check of that kind."""
    found = attempt(fit, "this model's own checks", fit._diagnoses)
    kinds = {entry.kind for entry in found if isinstance(entry, Finding)}
    found += [entry for entry in _general(fit) if not (isinstance(entry, Finding) and entry.kind in kinds)]
    findings = [entry for entry in found if isinstance(entry, Finding)]
    covered = [words for finding in findings for words in finding.covers]
    rest = [message for message in fit.warnings if not any(words in message for words in covered)]
    findings += [warned.finding_of(message, fit) for message in rest]
    findings.sort(key=lambda finding: finding.severity != "problem")
    return Diagnosis(findings, [entry for entry in found if isinstance(entry, Skipped)])


def attempt(
    fit: "Fit", name: str, check: Callable[[], Iterable[Finding | Skipped]]
) -> list[Finding | Skipped]:
    """What `check` finds, or why the fit does not allow it."""
    try:
        return list(check())
    except (DataError, ModelError) as error:
        is_withheld = isinstance(error, DataError) and not fit.has_rows
        return [Skipped(name, NEEDS_ROWS if is_withheld else str(error).rstrip("."))]


def _general(fit: "Fit") -> list[Finding | Skipped]:
    if not fit.converged:
        skipped = Skipped("the estimates and influential rows", "the fit did not converge")
        is_warned = any("converge" in message for message in fit.warnings)
        return [skipped] if is_warned else [warned.finding_of("the fit did not converge.", fit), skipped]
    return [
        *unreplicated(fit),
        *(negative_variance(fit, row) for row in negative_variances(fit)),
        *(reversed_items(fit, rows) for rows in opposed(fit, _standardized(fit))),
        *attempt(fit, "weak identification", lambda: entangled(fit)),
        *attempt(fit, "influential rows", lambda: influential(fit)),
    ]


def place_of(fit: "Fit", row: Parameter) -> str:
    """Words such as " in group 'a' at level 2"."""
    group = f" in group {quoted(fit.group_labels[row.group])}" if row.group is not None else ""
    return (
        group
        + f" at level {row.level}" * bool(row.level)
        + f" in class {row.latent_class}" * bool(row.latent_class)
    )


def unreplicated(fit: Any) -> list[Finding]:
    count, best = len(getattr(fit, "start_logliks", ())), getattr(fit, "n_replicated", 0)
    is_single = count == 1 and getattr(fit, "n_classes", getattr(fit, "n_states", 1)) > 1
    if not (is_single or (count > 1 and best == 1) or (count >= 50 and best == 2)):
        return []
    reached = (
        "There was only one start"
        if is_single
        else f"Only {best} of {count:,} starts reached the best log-likelihood"
    )
    return [
        Finding(
            "unreplicated maximum",
            f"{reached}, so a higher maximum with other estimates may exist.",
            "Use more starts. If the best value is still rare, the model is too rich for the data.",
            "problem" if best < 2 else "caution",
            options={"n_starts": min(max(100, 4 * count), 10_000)},
            covers=["starts reached"],
        )
    ]


def negative_variances(fit: "Fit") -> list[int]:
    rows = enumerate(fit.parameters)
    return [j for j, row in rows if row.op == "~~" and row.lhs == row.rhs and fit.est[j] < 0]


def negative_variance(fit: "Fit", position: int) -> Finding:
    row, est, se = fit.parameters[position], fit.est[position], fit.se[position]
    if est + 2 * se < 0:
        cause = "It is clearly below 0, so look first for a path or covariance that the model omits."
    elif se > 0:
        cause = "It is within two standard errors of 0, so the true value may just be small."
    else:
        cause = "The model may be wrong, or the sample too small."
    return Finding(
        "Heywood case",
        f"The variance of {quoted(row.lhs)}{place_of(fit, row)} is negative ({est:.3g}). {cause}",
        "Add indicators or simplify the model.",
        "problem",
        [row.lhs],
        covers=["is negative (a Heywood case)"],
    )


def _standardized(fit: "Fit") -> Floats | None:
    try:
        return fit._standardized().get("std_all")
    except (DataError, ModelError):
        return None


def opposed(fit: "Fit", sizes: Floats | None) -> list[list[int]]:
    """For each factor, the loadings that clearly oppose most of its others.

    Only an item's main loading counts. `sizes` are the standardized estimates, if there are any.
    """
    with np.errstate(all="ignore"):
        z = np.abs(fit.est / fit.se)
    is_clear = z >= 2 if sizes is None else ~(z < 2) & (np.abs(sizes) >= LEAST_LOADING)
    strength = np.nan_to_num(z if sizes is None else np.abs(sizes))
    loadings = [(j, row) for j, row in enumerate(fit.parameters) if row.op == "=~"]
    keys = {j: (row.group, row.level, row.latent_class, row.wave) for j, row in loadings}
    main = {(keys[j], row.rhs): j for j, row in sorted(loadings, key=lambda entry: strength[entry[0]])}
    # Several fixed loadings, as of a growth factor, or several for one item have the signs that they need.
    fixed = Counter((keys[j], row.lhs) for j, row in loadings if row.value)
    repeated = Counter((keys[j], row.lhs, row.rhs) for j, row in loadings)
    factors: dict[Any, list[int]] = {}
    for j, row in loadings:
        is_usual = fixed[keys[j], row.lhs] < 2 and repeated[keys[j], row.lhs, row.rhs] == 1
        if is_usual and is_clear[j] and main[keys[j], row.rhs] == j:
            factors.setdefault((keys[j], row.lhs), []).append(j)
    found = []
    for rows in factors.values():
        signs = np.sign(fit.est[rows])
        # Where the two sides are equal, the first item's is taken to be right.
        found.append([j for j, sign in zip(rows, signs, strict=True) if sign * (signs.sum() or signs[0]) < 0])
    return [rows for rows in found if rows]


def reversed_items(fit: "Fit", rows: list[int]) -> Finding:
    first, items = fit.parameters[rows[0]], [fit.parameters[row].rhs for row in rows]
    return Finding(
        "reversed item",
        f"{listing(items)} {'loads' if len(items) == 1 else 'load'} against the other items of "
        f"{quoted(first.lhs)}{place_of(fit, first)}.",
        "If the wording is reversed, the model is sound, but reverse the answers before summing a score. "
        "If it is not, check the coding.",
        names=items,
    )


def entangled(fit: "Fit") -> list[Finding | Skipped]:
    """Pairs of imprecise estimates that rise and fall together. Intercepts do so wherever means are large."""
    names, covariance = fit._covariance()
    if names and not (covariance.diagonal() > 0).any():
        return [Skipped("weak identification", "the fit has no standard errors")]
    rows = {name: j for j, row in enumerate(fit.parameters) for name in (row.name, row.label)}
    kept = [
        k
        for k, name in enumerate(names)
        if name in rows and fit.parameters[rows[name]].op in ("=~", "~", "~~") and covariance[k, k] > 0
    ]
    sd = np.sqrt(covariance.diagonal()[kept])
    sizes = np.abs(covariance[np.ix_(kept, kept)] / sd / sd[:, None])
    is_vague = np.abs(fit.est[[rows[names[k]] for k in kept]]) < 2 * sd
    # A correlation of exactly 1 is that of a constraint.
    pairs = np.argwhere(
        np.triu((sizes > MOST_CORRELATION) & (sizes < 1 - 1e-7) & (is_vague | is_vague[:, None]), 1)
    )
    if not len(pairs):
        return []
    involved = [names[kept[k]] for k in np.unique(pairs)]
    return [
        Finding(
            "weak identification",
            f"The data can hardly tell {listing(involved)} apart: their estimates correlate up to "
            f"{min(sizes[pairs[:, 0], pairs[:, 1]].max(), 0.999):.3f}, and some are within two standard "
            "errors of 0.",
            "Fix or drop one of them, or add an indicator. Centre a predictor before squaring or "
            "multiplying it.",
            names=involved,
        )
    ]


def sparse(counts: dict[str, dict[Any, float]], place: str = "") -> list[Finding]:
    """`counts` has how many gave each answer to each item."""
    rare = [
        (item, level, count)
        for item, own in counts.items()
        for level, count in own.items()
        if count < LEAST_COUNT
    ]
    if not rare:
        return []
    shown = "; ".join(f"{quoted(level)} of {quoted(item)} ({count:.0f})" for item, level, count in rare[:12])
    return [
        Finding(
            "sparse cells",
            f"Fewer than {LEAST_COUNT} gave these answers{place}: "
            f"{shown}{'; and others' * (len(rare) > 12)}. Estimates that rest on them are unstable.",
            "Merge each with a neighbouring answer. Leave out a binary item that almost everyone answers "
            "alike.",
            names=list(dict.fromkeys(item for item, _, _ in rare)),
        )
    ]
