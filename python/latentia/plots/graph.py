"""The variables and arrows of a path diagram, from a table of parameters."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd


class Edge(NamedTuple):
    """An arrow; with the operator ``~~``, it has two heads."""

    source: str
    target: str
    op: str
    label: str
    fixed: bool


@dataclass
class Graph:
    #: In order of appearance.
    names: list[str]
    latent: set[str]
    edges: list[Edge]
    variances: list[Edge]

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Graph":
        """Leaves out fixed zeros, the given moments of covariates, and exogenous variances of 1."""
        table = table[table["op"].isin(["=~", "<~", "~", "~~"])]
        rows = list(
            zip(*(table[name].tolist() for name in ("lhs", "op", "rhs", "value", "fixed")), strict=True)
        )
        names = list(dict.fromkeys(name for lhs, _, rhs, *_ in rows for name in (lhs, rhs)))
        graph = cls(names, {lhs for lhs, op, *_ in rows if op in ("=~", "<~")}, [], [])
        endogenous = {rhs if op == "=~" else lhs for lhs, op, rhs, *_ in rows if op != "~~"}
        modelled = endogenous | graph.latent
        for lhs, op, rhs, value, fixed in rows:
            is_variance = op == "~~" and lhs == rhs
            if fixed and (value == 0 or (op == "~~" and modelled.isdisjoint([lhs, rhs]))):
                continue
            if is_variance and lhs not in endogenous and math.isclose(value, 1):
                continue
            ends = (rhs, lhs) if op in ("~", "<~") else (lhs, rhs)
            (graph.variances if lhs == rhs else graph.edges).append(
                Edge(*ends, op, _number(value), bool(fixed))
            )
        return graph


def _number(value: float) -> str:
    if math.isnan(value):
        return ""
    size = abs(value)
    style = ".2g" if size >= 1e6 else ".0f" if size >= 100 else ".1g" if 1e-8 < size < 0.005 else "z.2f"
    return format(value, style).replace("-", "−")
