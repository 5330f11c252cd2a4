"""The summary of a chain."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from latentia.arrays import Floats
from latentia.errors import listing
from latentia.results.document import Notes, Table, estimate_cells, number
from latentia.results.mixture.text import MOST_LINES, class_table

if TYPE_CHECKING:
    from latentia.models.chain.model import Chain

_TESTS = ["", "Estimate", "Std.Err", "z-value", "P(>|z|)"]


def sections(chain: "Chain", columns: dict[str, Floats], classes: list[str]) -> list[Table | Notes]:
    tables: list[Table | Notes] = []
    if chain.n_waves is None or chain.membership:
        first = pd.Index(["Probability"])
        tables.append(class_table(f"First {chain.word}", [""], first, chain.move_rows(0), columns, classes))
    for mover in range(1, len(chain.movers)):
        title = "Transitions" + f" from wave {mover} to wave {mover + 1}" * bool(chain.covariates[1:])
        tables.append(
            class_table(title, ["From"], pd.Index(classes), chain.move_rows(mover), columns, classes)
        )
    tables.append(Table("Covariates (log odds)", _coefficients(chain, columns, classes), _TESTS))
    for wave, (items, rows) in enumerate(
        zip(chain.item_sets, chain.rows[len(chain.movers) :], strict=True), 1
    ):
        for table in items.sections({name: values[rows] for name, values in columns.items()}, classes):
            title = table.title.replace("class", chain.word).replace("Direct effects", "Loadings")
            tables.append(replace(table, title=title + f", wave {wave}" * bool(chain.item_sets[1:])))
    return tables


def _coefficients(chain: "Chain", columns: dict[str, Any], classes: list[str]) -> list[list[str]]:
    lines, last = [], None
    for j, row in enumerate(chain.parameters()[: chain.rows[len(chain.movers)].start]):
        if row.op == "~":
            origin = f"From {classes[row.latent_class - 1]} to" if row.latent_class else "At first,"
            heading = f"{origin} {classes[int(row.lhs.rpartition('.')[2]) - 1]} against {classes[0]}"
            heading += f", into wave {row.wave}" * bool(row.wave)
            lines += [[heading]] * (heading != last)
            tests = [number(columns[name][j]) for name in ("z", "pvalue")]
            lines.append([row.rhs, *estimate_cells(columns["est"][j], columns["se"][j]), *tests])
            last = heading
    return lines[:MOST_LINES]


def notes(chain: "Chain") -> list[str]:
    found = [note for own in chain.covariates if own for note in own.predictors.notes()]
    if chain.membership or any(chain.covariates):
        found.append(
            f"Probabilities of the first {chain.word} and of transitions are at the means of their "
            "covariates."
        )
    if chain.item_sets[1:]:
        found.append(
            "Each wave has its own item parameters, so a class need not mean the same at every wave."
        )
    elif chain.n_waves:
        found.append("Each item has the name of its first wave's column.")
    if chain.n_nodes > 1:
        found.append(
            "Item probabilities and means are at a random intercept of 0. Loadings are on the log odds of a "
            "categorical item, the log mean of a count, and the mean of a Gaussian item."
        )
    return list(dict.fromkeys(found))


def methods(chain: "Chain") -> list[str]:
    """Sentences for a report."""
    found = [sentence for sentence in chain.reader.methods() if sentence.startswith("The family")]
    if chain.n_waves:
        shared = "free at each of" if chain.item_sets[1:] else "equal over"
        found.append(f"The parameters of the items were {shared} the {chain.n_waves} waves.")
    moves = (
        "their own probabilities between each pair of waves"
        if chain.covariates[1:]
        else "constant parameters"
    )
    found.append(f"Transitions followed a first-order Markov chain with {moves}.")
    if terms := dict.fromkeys(name for own in chain.covariates if own for name in own.predictors.names):
        found.append(f"Those from each {chain.word} had a multinomial logit on {listing(terms)}.")
    if chain.membership:
        found.append(
            f"The first {chain.word} had a multinomial logit on {listing(chain.membership.predictors.names)}."
        )
    if chain.n_nodes > 1:
        found.append(
            "A standard normal random intercept loaded on every item, and was integrated out on "
            f"{chain.n_nodes} nodes."
        )
    if any(item.family in ("gaussian", "negative_binomial") for item in chain.reader.items):
        found.append(
            f"Variances and dispersions were {'free' if chain.item_sets[0].varying else 'equal'} between the "
            f"{chain.plural}."
        )
    return [*found, "Any missing answers were taken to be missing at random."]
