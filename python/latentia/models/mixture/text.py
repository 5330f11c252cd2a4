"""A mixture regression in words: its table in the summary, its notes, and its sentences in a report."""

from itertools import compress
from typing import TYPE_CHECKING

from latentia.arrays import Floats
from latentia.errors import listing, quoted
from latentia.families import DISPERSED, NORMAL
from latentia.results.document import Table, estimate_cells, number

if TYPE_CHECKING:
    from latentia.models.mixture.regression import Regression


def row_labels(model: "Regression") -> list[str]:
    """For each of a class's rows."""
    reading, levels = model.reading, model.levels
    sides = [f"{level}: " for level in levels[1:]] if model.family == "nominal" else [""]
    labels = [side + name for side in sides for name in reading.names]
    if model.family == "ordinal":
        labels += [f"Threshold {levels[k]} | {levels[k + 1]}" for k in range(len(levels) - 1)]
    if model.family in DISPERSED:
        labels.append("Residual variance" if model.family in NORMAL else "Dispersion")
    if reading.zero:
        labels += [f"{reading.zero.lhs.rpartition('.')[2]}: {name}" for name in reading.zero.names]
    if reading.random:
        names = reading.random.names
        pairs = zip(*reading.random.entries, strict=True)
        labels += [
            f"Variance of {names[a]}" if a == b else f"Covariance of {names[a]}, {names[b]}" for a, b in pairs
        ]
    return labels


def table(model: "Regression", columns: dict[str, Floats], classes: list[str]) -> Table:
    names, varies, lines = row_labels(model), model.varies.copy(), []
    varies[model.runs["thresholds"]] = "thresholds" in model.reading.plan.varying
    for k, heading, wanted in [
        *((k, name, True) for k, name in enumerate(classes)),
        (0, "All classes", False),
    ]:
        chosen = [(name, k * len(names) + j) for j, name in enumerate(names) if varies[j] == wanted]
        lines += [[heading]] if chosen else []
        for name, row in chosen:
            test = [number(columns["z"][row]), number(columns["pvalue"][row])]
            lines.append([name, *estimate_cells(columns["est"][row], columns["se"][row]), *test])
    return Table(f"Regression of {model.label}", lines, ["", "Estimate", "Std.Err", "z-value", "P(>|z|)"])


def notes(model: "Regression") -> list[str]:
    reading, label, request = model.reading, model.label, model.reading.plan.request
    found = [f"The family is {model.family.replace('_', ' ')}, with the {request.link} link."]
    if model.family == "nominal":
        found.append(f"The reference level of {label} is {model.levels[0]!r}.")
    elif model.family == "binomial" and reading.outcome.levels:
        found.append(f"The model gives the probability that {label} is {reading.outcome.success!r}.")
    if model.family == "negative_binomial":
        found.append("The variance is mean + dispersion × mean², so a dispersion of 0 is the Poisson.")
    for side, limit in zip(("below", "above"), reading.limits, strict=True):
        found += [] if limit is None else [f"Values at or {side} {limit:g} are censored."]
    if reading.zero:
        event = "a positive value" if request.zeros == "hurdle" else "a structural zero"
        found.append(f"{reading.zero.lhs} is the logit of {event}.")
    if reading.plan.is_integrated:
        nodes = reading.plan.n_quad
        rule = (
            "nodes added until the likelihood settled"
            if nodes is None
            else f"{nodes} node(s) for each effect"
        )
        found.append(f"The random effects were integrated by adaptive quadrature, with {rule}.")
    if reading.subject is not None:
        found.append("Class sizes, entropy and BIC count subjects, not rows.")
    return found + list(dict.fromkeys(note for part in reading.parts for note in part.notes()))


def methods(model: "Regression") -> list[str]:
    reading, found = model.reading, [f"The outcome was {quoted(model.label)}."]
    for flags, words in (
        (reading.varies, "varied by class"),
        (~reading.varies, "were common to the classes"),
    ):
        if flags.any():
            found.append(f"The coefficients of {listing(compress(reading.names, flags))} {words}.")
    if reading.random:
        found.append(f"Subjects had correlated normal random effects of {listing(reading.random.names)}.")
    parts = {
        "thresholds": "set of thresholds",
        "residuals": "residual variance" if model.family in NORMAL else "dispersion",
        "zeros": "part for the zeros",
        "random": "covariance matrix of the random effects",
    }
    for part, words in parts.items():
        if model.runs[part].stop > model.runs[part].start:
            found.append(
                f"The {words} {'varied by class' if part in reading.plan.varying else 'was common'}."
            )
    return found + notes(model)
