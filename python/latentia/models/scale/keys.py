"""Which items make up each scale, and which of them are reversed."""

import numbers
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Floats
from latentia.errors import ModelError, listing, quoted, suggestion

#: For each scale: its items, with -1 for those that are reversed and 1 for the others.
Scales = dict[str, dict[str, float]]


def scales_of(items: Any, keys: Any, known: Collection[str]) -> Scales:
    """`items` is one list, or a dict of them. A minus sign reverses an item, unless that name is `known`."""
    lists = items if isinstance(items, Mapping) else {"total": items}
    if not lists:
        raise ModelError("items names no scales.")
    scales = {str(scale): _signed("items", names, known) for scale, names in lists.items()}
    if empty := [scale for scale, own in scales.items() if not own]:
        raise ModelError(f"the scale {listing(empty)} has no items.")
    if keys is None:
        return scales
    if any(-1 in own.values() for own in scales.values()):
        raise ModelError("items are reversed both by minus signs and by keys. Use one of the two.")
    signs = _keys(keys, list(dict.fromkeys(name for own in scales.values() for name in own)))
    return {scale: {name: signs.get(name, 1.0) for name in own} for scale, own in scales.items()}


def _signed(option: str, given: Any, known: Collection[str]) -> dict[str, float]:
    written = options.names(option, given)
    minus = [name.startswith("-") and name not in known for name in written]
    names = options.names(option, [name[cut:] for name, cut in zip(written, minus, strict=True)])
    return {name: -1.0 if cut else 1.0 for name, cut in zip(names, minus, strict=True)}


def _keys(keys: Any, items: list[str]) -> dict[str, float]:
    if isinstance(keys, Mapping) or (
        isinstance(keys, pd.Series) and not isinstance(keys.index, pd.RangeIndex)
    ):
        signs = {str(name): sign for name, sign in keys.items()}
    elif (given := options.several(keys)) and all(isinstance(sign, numbers.Real) for sign in given):
        if len(given) != len(items):
            raise ModelError(
                f"keys has {len(given)} signs for {len(items)} items. Or name the reversed items."
            )
        signs = dict(zip(items, given, strict=True))
    else:
        signs = _signed("keys", given, items)
        signs = signs if -1 in signs.values() else dict.fromkeys(signs, -1.0)
    for name, sign in signs.items():
        if name not in items:
            raise ModelError(f"keys names {quoted(name)}, which is not an item.{suggestion(name, items)}")
        if isinstance(sign, bool) or not isinstance(sign, numbers.Real) or abs(float(sign)) != 1:
            raise ModelError(f"keys must give {quoted(name)} the sign 1 or -1, not {quoted(sign)}.")
    return {name: float(sign) for name, sign in signs.items()}


def opposition(items: dict[str, float], cov: Floats, where: str) -> list[str]:
    """A warning about the items that load against most others on the first principal component."""
    scales = np.array(list(items.values())) / np.sqrt(cov.diagonal())
    loadings = np.linalg.eigh(cov * scales * scales[:, None])[1][:, -1]
    # Where the two sides are equal, the first item's is taken to be right.
    against = loadings * (np.sign(loadings).sum() or loadings[0]) < -1e-10
    if not against.any():
        return []
    names = [name for name, opposes in zip(items, against, strict=True) if opposes]
    keys = [name for name, sign in items.items() if (sign < 0) != (name in names)]
    return [
        f"{listing(names)} {'opposes' if len(names) == 1 else 'oppose'} the other items{where}, which lowers "
        f"the reliability. If the wording agrees, the items to reverse are keys={keys}."
    ]
