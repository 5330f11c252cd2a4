"""The estimates as matrices."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from latentia.arrays import Floats
from latentia.syntax.compiled import place, positions_in
from latentia.syntax.table import Block

if TYPE_CHECKING:
    from latentia.results.sem.fit import SemFit


class Ram(NamedTuple):
    """Over all variables of a block, observed first. A path or weight runs from the column to the row."""

    paths: Floats
    weights: Floats
    cov: Floats
    intercepts: Floats

    @classmethod
    def of(cls, fit: "SemFit", block: Block) -> "Ram":
        positions = positions_in(block)
        paths, weights, cov, intercepts = np.zeros((4, len(positions), len(positions)))
        targets = {"=~": paths, "~": paths, "<~": weights, "~~": cov, "~1": intercepts}
        for position in block.rows:
            if (row := fit.parameters[position]).op in targets:
                _, i, j = place(row, positions)
                targets[row.op][i, j] = fit.est[position]
                if row.op == "~~":
                    cov[j, i] = fit.est[position]
        return cls(paths, weights, cov, intercepts.diagonal())


def matrices_of(fit: "SemFit") -> dict[str, Any]:
    blocks = [
        _lisrel(fit, block) | _implied(block, fitted)
        for block, fitted in zip(fit.table.blocks, fit.fitted, strict=True)
    ]
    unused = {
        name
        for name, op in (("beta", "~"), ("wmat", "<~"))
        if not any(block[name].any(axis=None) for block in blocks)
        and all(row.op != op for row in fit.parameters)
    }
    if all(row.op != "~1" for row in fit.parameters):
        unused |= {"nu", "alpha", "mean", "mean_lv"}
    if all(row.op != "|" for row in fit.parameters):
        unused |= {"tau", "delta"}
    return {
        name: fit._by_block([block[name] for block in blocks]) for name in blocks[0] if name not in unused
    }


def _structural(fit: "SemFit", block: Block) -> list[str]:
    """The factors, then the observed variables that LISREL's form must treat as factors."""
    rows, latent = fit.parameters[block.rows.start : block.rows.stop], set(block.roles.latent)
    involved = [row.lhs for row in rows if row.op == "~"] + [row.rhs for row in rows if row.op == "~"]
    inside = dict.fromkeys(block.roles.latent + involved)
    covariances = [(row.lhs, row.rhs) for row in rows if row.op == "~~" and row.lhs != row.rhs]
    # A covariance has no place between theta and psi, so it draws its other variable in.
    while drawn := [
        name for pair in covariances if (pair[0] in inside) != (pair[1] in inside) for name in pair
    ]:
        inside |= dict.fromkeys(drawn)
    return block.roles.latent + [name for name in inside if name not in latent]


def _lisrel(fit: "SemFit", block: Block) -> dict[str, Any]:
    """``y = ν + Λη + ε`` and ``η = α + Bη + ζ``, with ``Θ = Var(ε)`` and ``Ψ = Var(ζ)``."""
    ram, observed, positions = Ram.of(fit, block), block.roles.observed, positions_in(block)
    names = _structural(fit, block)
    inner, outer = np.array([positions[name] for name in names], dtype=np.intp), np.arange(len(observed))
    measured = ~np.isin(outer, inner)
    loadings = np.where(measured[:, None], ram.paths[np.ix_(outer, inner)], outer[:, None] == inner)
    errors = np.where(np.outer(measured, measured), ram.cov[np.ix_(outer, outer)], 0.0)
    rows = [(fit.parameters[row], fit.est[row]) for row in block.rows]
    return {
        "lambda": pd.DataFrame(loadings, observed, names),
        "wmat": pd.DataFrame(ram.weights.T[np.ix_(outer, inner)], observed, names),
        "theta": pd.DataFrame(errors, observed, observed),
        "psi": pd.DataFrame(ram.cov[np.ix_(inner, inner)], names, names),
        "beta": pd.DataFrame(ram.paths[np.ix_(inner, inner)], names, names),
        "nu": pd.Series(np.where(measured, ram.intercepts[outer], 0.0), observed),
        "alpha": pd.Series(ram.intercepts[inner], names),
        "tau": pd.Series(
            {f"{row.lhs}|{row.rhs}": value for row, value in rows if row.op == "|"}, dtype=float
        ),
        "delta": pd.Series({row.lhs: value for row, value in rows if row.op == "~*~"}, dtype=float),
    }


def _implied(block: Block, fitted: dict[str, Any]) -> dict[str, Any]:
    observed, latent = block.roles.observed, block.roles.latent
    size, cov, mean = len(observed), fitted["cov"], fitted["mean"]
    return {
        "cov": pd.DataFrame(cov[:size, :size], observed, observed, copy=True),
        "mean": pd.Series(mean[:size], observed, copy=True),
        "cov_lv": pd.DataFrame(cov[size:, size:], latent, latent, copy=True),
        "mean_lv": pd.Series(mean[size:], latent, copy=True),
    }
