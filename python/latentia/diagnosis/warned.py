"""A fit's warnings as findings, so that a model without checks of its own is still diagnosed."""

import re
from typing import TYPE_CHECKING

from latentia.results.findings import Finding

if TYPE_CHECKING:
    from latentia.results.fit import Fit

#: The first pattern that a warning matches gives its kind and severity, and a remedy if it has none.
_KINDS = [
    ("not converge", "no convergence", "problem", "Simplify the model, or raise max_iter."),
    ("not identified", "not identified", "problem", "Fix or remove one of the parameters that are named."),
    ("starts reached", "unreplicated maximum", "problem", "Raise n_starts."),
    ("information (matrix )?is ", "weak identification", "problem", "Simplify the model, or raise n_starts."),
    (
        "Heywood|matrix of .* not positive definite",
        "Heywood case",
        "problem",
        "Fit fewer factors or covariances.",
    ),
    ("without limit|separat", "separation", "problem", "Merge rare levels, or drop a predictor."),
    (
        "empty cell|sparse|never observed together",
        "sparse cells",
        "caution",
        "Merge rare answers, or leave out an item.",
    ),
    (
        r"\bbound(ary)?\b|is active",
        "boundary estimate",
        "caution",
        "Say so in the report: tests at a bound are only approximate.",
    ),
    (
        "bootstrap draws",
        "failed draws",
        "caution",
        "If many failed, simplify the model or merge rare levels.",
    ),
    (
        r"only \d+ clusters",
        "few clusters",
        "caution",
        "Read the tests as too liberal, or model the clusters as groups.",
    ),
    ("", "warning", "caution", "Check that the data and the model are as you meant them."),
]
_ADVICE = re.compile(
    r"(?<=\.) (?=(?:Add|Check|Consider|Drop|Fit|Fix|Leave|Merge|Pass|Raise|Simplify|Try|Use) )"
)


def finding_of(message: str, fit: "Fit") -> Finding:
    # Users' names decide nothing.
    bare = re.sub(r"'[^']*'", "''", message)
    _, kind, severity, remedy = next(entry for entry in _KINDS if re.search(entry[0], bare))
    seen, *advice = _ADVICE.split(message[:1].upper() + message[1:], maxsplit=1)
    finding = Finding(kind, seen, advice[0] if advice else remedy, severity)
    limit = fit.call.given("max_iter") if fit.call else None
    if (
        kind == "no convergence"
        and isinstance(limit, int | float)
        and limit <= getattr(fit, "iterations", limit)
    ):
        finding.remedy = "The search stopped at max_iter. Raise it."
        finding.options = {"max_iter": max(5000, 10 * int(limit))}
    return finding
