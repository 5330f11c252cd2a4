"""Square grids. Each case is a function's name, its data, its arguments and whether R has a peer."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd


def neighbors(side: int) -> pd.DataFrame:
    """Cells that share an edge."""
    cells = np.arange(side * side).reshape(side, side)
    first = np.concatenate([cells[:-1].ravel(), cells[:, :-1].ravel()])
    return pd.DataFrame({"a": first, "b": np.concatenate([cells[1:].ravel(), cells[:, 1:].ravel()])})


def areas(side: int) -> pd.DataFrame:
    """A lag model with rho = 0.6, solved by its power series."""
    rng, pairs = np.random.default_rng(0), neighbors(side).to_numpy()
    data = pd.DataFrame(rng.normal(size=(side * side, 3)), columns=["x1", "x2", "x3"])
    own = y = 1 + data.to_numpy() @ [1, -0.5, 0.3] + rng.normal(size=len(data))
    for _ in range(60):
        y = own + 0.6 * np.bincount(pairs.ravel(), y[pairs[:, ::-1].ravel()]) / np.bincount(pairs.ravel())
    return data.assign(y=y)


CASES: dict[str, tuple[str, Callable[[], pd.DataFrame], dict[str, Any], bool]] = {
    f"spatial_{kind}_{name}": (
        "spatial",
        partial(areas, side),
        {"formula": "y ~ x1 + x2 + x3", "neighbors": neighbors(side), "kind": kind},
        name == "10k",
    )
    for name, side in {"10k": 100, "100k": 317}.items()
    for kind in ("lag", "error", "car")
}
