"""A posterior in words and tables."""

import json
from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from latentia.bayes.plan import RESTATED
from latentia.results.document import Notes, Summary, Table, estimate_cells, headed_tables, number

if TYPE_CHECKING:
    from latentia.bayes.fit import BayesFit

_MEASURES = {
    "logl": "Log-likelihood at the posterior means",
    "dic": "DIC",
    "p_dic": "Effective number of parameters",
    "ppp": "Posterior predictive p-value (chi-square)",
}
_HEADER = ["", "Mean", "SD", "2.5%", "97.5%", "R-hat", "ESS", "Prior"]


def summarize(fit: "BayesFit") -> Summary:
    sampling, mixing = json.loads(fit.plan)["sampling"], fit.mixing
    facts = [
        ["Model", _model(fit)],
        ["Largest R-hat", number(float(np.fmax.reduce(mixing.rhat)))],
        ["Smallest effective sample size", number(mixing.least_effective, 0)],
        ["Divergent draws", str(mixing.n_divergent)],
    ]
    summary = fit._opening(
        "Bayesian fit", f"in {mixing.n_chains} chains of {sampling['draws']:,} draws", facts
    )
    measures = {"logl": fit.loglik} | fit._quick_measures()
    shown = [[label, number(measures[name])] for name, label in _MEASURES.items() if name in measures]
    summary.sections += [Table("Fit", shown), *_tables(fit), Notes("Notes", _notes(fit))]
    return summary


def _model(fit: "BayesFit") -> str:
    return fit.point.summary().title.removeprefix("latentia ").partition(":")[0]


def _tables(fit: "BayesFit") -> list[Table]:
    columns, lines = fit._inference(0.95), []
    priors = {
        row: entry.text.replace(" on the correlation", "") for entry in fit.stated for row in entry.rows
    }
    for j, row in enumerate(fit.parameters):
        if row.exogenous or (row.value == 0 and row.op != "=~"):
            continue
        table, heading, name = fit.point._heading(row)
        cells = estimate_cells(fit.est[j], fit.se[j])
        if fit.se[j]:
            cells += [number(columns[key][j]) for key in ("ci_lower", "ci_upper", "rhat")]
            cells += [number(min(columns["ess_bulk"][j], columns["ess_tail"][j]), 0), priors.get(j, "")]
        lines.append((table, heading, [name, *cells]))
    return headed_tables(lines, _HEADER)


def _notes(fit: "BayesFit") -> list[str]:
    notes = ["ESS is the smaller of the bulk and the tail effective sample size."]
    if any(entry.is_default for entry in fit.stated):
        notes.append("Default priors are scaled to the data; priors() says which they are.")
    if any(entry.text.endswith(RESTATED) for entry in fit.stated):
        notes.append(
            "A prior for orthogonal terms is on the effect that the term would have if later terms were "
            "uncorrelated with it: an intercept is then the level at the mean of time or of the covariates."
        )
    return notes + _unseen(fit)


def _unseen(fit: "BayesFit") -> list[str]:
    """The priors of the values that no row shows."""
    hidden = Counter(entry.text for entry in fit.stated if not entry.rows)
    return [
        f"The class sizes, or other shares that the table shows only in another form, have the prior {text}."
        if text.startswith("dirichlet")
        else f"{count} standardized parameters behind the rows without a prior have the prior {text}."
        for text, count in hidden.items()
    ]


def headline(fit: "BayesFit") -> str:
    measures = fit._quick_measures()
    check = f", and the posterior predictive p-value was {measures['ppp']:.3f}" if "ppp" in measures else ""
    return f"The DIC was {measures['dic']:,.2f}{check}." if fit.converged else ""


def methods(fit: "BayesFit") -> list[str]:
    sampling, mixing = json.loads(fit.plan)["sampling"], fit.mixing
    n_default = sum(entry.is_default for entry in fit.stated)
    priors = (
        "Priors were chosen by the analyst"
        if n_default < len(fit.stated)
        else "Priors were weakly informative and scaled to the data"
    )
    priors += f", but for {n_default} weakly informative ones that were scaled to the data" * (
        0 < n_default < len(fit.stated)
    )
    return [
        f"The posterior of the {_model(fit)} was sampled with the No-U-Turn sampler, with the latent "
        f"variables integrated out, in {mixing.n_chains} chains of {sampling['draws']:,} draws after "
        f"{sampling['warmup']:,} of warm-up.",
        f"{priors}; the summary lists them.",
        *_unseen(fit),
        f"The largest rank-normalized R-hat was {np.fmax.reduce(mixing.rhat):.3f}, the smallest effective "
        f"sample size was {mixing.least_effective:,.0f}, and {mixing.n_divergent:,} draws diverged.",
        "Estimates are posterior means with standard deviations and central intervals, and a p-value is "
        "twice the posterior probability of the less likely sign.",
    ]
