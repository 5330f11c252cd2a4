"""The observed variables of a model in lavaan syntax: columns, and products of columns."""

from collections.abc import Mapping, Sequence

import numpy as np

from latentia.arrays import Floats
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.numeric import read_numeric, screen


def read_variables(
    frame: Frame, names: Sequence[str], products: Mapping[str, Sequence[str]], codes: MissingCodes
) -> Floats:
    """Rows × `names`. A name in `products` that is not a column is the product of those that it lists."""
    computed = {name: products[name] for name in names if name in products and name not in frame}
    values = read_numeric(frame, [computed[name][0] if name in computed else name for name in names], codes)
    for name, factors in computed.items():
        parts = read_numeric(frame, factors, codes)
        screen(np.where(np.isinf(parts), np.nan, parts), factors, codes, varying=False)
        with np.errstate(invalid="ignore", over="ignore"):
            values[:, names.index(name)] = np.where(np.isinf(parts).any(axis=1), np.inf, parts.prod(axis=1))
    return values
