"""A parameter table in the form that the core reads."""

import json
from typing import Any

from latentia.parameters import Parameter
from latentia.syntax.table import Block, Table

_KINDS = {
    "=~": "loading",
    "~": "regression",
    "<~": "weight",
    "~~": "covariance",
    "~1": "intercept",
    "~*~": "scale",
}


def place(row: Parameter, positions: dict[str, int]) -> tuple[str, int, int]:
    """The kind, row and column of a parameter's cell. A path runs from the column to the row."""
    lhs = positions[row.lhs]
    if row.op == "|":
        return "threshold", lhs, int(row.rhs[1:]) - 1
    rhs = positions[row.rhs] if row.rhs else lhs
    return (_KINDS[row.op], rhs, lhs) if row.op == "=~" else (_KINDS[row.op], lhs, rhs)


def positions_in(block: Block) -> dict[str, int]:
    return {name: position for position, name in enumerate(block.roles.variables)}


def compile_table(table: Table, fixed_x: bool) -> str:
    """The JSON form of the core's `Model`."""
    formulas = table.formulas
    constraints = {
        "lower": list(formulas.lower.items()),
        "upper": list(formulas.upper.items()),
        "equal": formulas.equal,
        "above": formulas.above,
    }
    blocks = [_block(table, block, fixed_x) for block in table.blocks]
    return json.dumps(
        {
            "blocks": blocks,
            "n_free": table.n_free,
            "constraints": constraints,
            "defined": formulas.defined,
            "exploratory": table.exploratory,
        },
        check_circular=False,
    )


def _block(table: Table, block: Block, fixed_x: bool) -> dict[str, Any]:
    positions, rows = positions_in(block), table.parameters[block.rows.start : block.rows.stop]
    return {
        "names": block.roles.observed,
        "n_variables": len(positions),
        "covariates": [positions[name] for name in block.roles.covariates],
        "fixed_x": fixed_x,
        "n_auxiliary": len(block.roles.auxiliary),
        "cells": [
            (*place(row, positions), row.free, row.value if row.free is None else row.start) for row in rows
        ],
    }
