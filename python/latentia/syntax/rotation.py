"""The options of a rotation, by lavaan's names and with its defaults."""

import copy
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentia import options
from latentia.arrays import Floats
from latentia.errors import ModelError, listing, quoted, suggestion

MAX_FACTORS = 50
MAX_STARTS = 100_000

#: Crawford and Ferguson's κ, from the numbers of items and factors.
_KAPPAS: dict[str, Callable[[int, int], float]] = {
    "varimax": lambda p, m: 1 / p,
    "quartimax": lambda p, m: 0.0,
    "quartimin": lambda p, m: 0.0,
    "cf_quartimax": lambda p, m: 0.0,
    "cf_varimax": lambda p, m: 1 / p,
    "cf_equamax": lambda p, m: m / (2 * p),
    "cf_parsimax": lambda p, m: (m - 1) / (p + m - 2),
    "cf_facparsim": lambda p, m: 1.0,
}
#: The name, default and range of a criterion's constant.
CONSTANTS = {
    "geomin": ("geomin_epsilon", 0.001, 1e-6, 1.0),
    "bigeomin": ("geomin_epsilon", 0.001, 1e-6, 1.0),
    "oblimin": ("oblimin_gamma", 0.0, -100.0, 1.0),
    "cf": ("cf_gamma", 0.0, 0.0, 1.0),
    "promax": ("promax_kappa", 4.0, 1.0, 20.0),
}
_NAMES = [
    "geomin",
    "oblimin",
    "promax",
    "cf",
    "target",
    "pst",
    "bifactor",
    "biquartimin",
    "bigeomin",
    "none",
    *_KAPPAS,
]
_ALIASES = {"crawford_ferguson": "cf", "target_strict": "pst"}
#: Whether a rotation is orthogonal, where there is no choice.
_SETTLED = {"varimax": True, "quartimax": True, "none": True, "promax": False}


@dataclass(frozen=True, eq=False)
class Rotation:
    name: str = "geomin"
    orthogonal: bool = False
    kaiser: bool = False
    constant: float = 0.001
    n_starts: int | None = None
    #: Items × factors, or one such for each block by name.
    target: Any = None
    #: For `efa`, whose model is one block and nothing else: how the core can extract its factors.
    standalone: str | None = None

    @classmethod
    def of(cls, name: object, arguments: object) -> "Rotation":
        name = options.choice(
            "rotation", str("geomin" if name is None else name).replace("-", "_"), _NAMES, _ALIASES
        )
        if not isinstance(arguments, Mapping | None):
            raise ModelError(
                f"rotation_args must be a dict, such as {{'orthogonal': True}}, not {quoted(arguments)}."
            )
        given = {str(key).replace(".", "_"): value for key, value in (arguments or {}).items()}
        label, default, low, high = CONSTANTS.get(name, ("", 0.0, 0.0, 0.0))
        known = [] if name == "none" else ["orthogonal", "row_weights", "rstarts"]
        known += [label] if label else ["target"] * (name in ("target", "pst"))
        for key in (key for key in given if key not in known):
            raise ModelError(
                f"rotation={name!r} has no argument {quoted(key)}. It takes {listing(known) or 'none'}."
                f"{suggestion(key, known)}"
            )
        orthogonal = options.flag(
            "orthogonal", given.get("orthogonal", _SETTLED.get(name, name == "bifactor"))
        )
        if orthogonal != _SETTLED.get(name, orthogonal):
            other = "varimax" if orthogonal else f"cf_{name}"
            raise ModelError(
                f"{name} cannot be {'orthogonal' if orthogonal else 'oblique'}. Use rotation={other!r}."
            )
        constant: Any = given.get(label, default)
        if not (isinstance(constant, numbers.Real) and low <= float(constant) <= high):
            raise ModelError(f"{label} must be a number from {low:g} to {high:g}, not {quoted(constant)}.")
        if "target" in known and given.get("target") is None:
            raise ModelError(
                f"rotation={name!r} needs rotation_args={{'target': ...}}, a table of items × factors."
            )
        weights = given.get("row_weights", "kaiser" if name in ("varimax", "promax") else "none")
        return cls(
            name,
            orthogonal,
            options.choice("row_weights", weights, ["none", "kaiser"]) == "kaiser",
            float(constant),
            None
            if given.get("rstarts") is None
            else max(1, options.whole("rstarts", given["rstarts"], 0, MAX_STARTS)),
            copy.deepcopy(given.get("target")),
        )

    @property
    def description(self) -> str:
        label = CONSTANTS.get(self.name, [""])[0]
        details = ["orthogonal" if self.orthogonal else "oblique", *["Kaiser"] * self.kaiser]
        details += [f"{label.partition('_')[2]} {self.constant:g}"] if label else []
        return "None" if self.name == "none" else f"{self.name} ({', '.join(details)})"

    def for_core(self, block: str, items: list[str], factors: list[str], seed: int) -> dict[str, Any]:
        """The `rotation` and `divisor` of the core's `Set`."""
        if len(factors) > MAX_FACTORS:
            raise ModelError(f"there are {len(factors):,} factors to rotate; the limit is {MAX_FACTORS}.")
        by_uniqueness = self.name == "none" and self.standalone in (None, "likelihood")
        method = self._method(block, items, factors) if len(factors) > 1 else "axes"
        return {
            "rotation": {
                "method": method,
                "orthogonal": self.orthogonal,
                "n_starts": self.n_starts,
                "seed": seed,
            },
            "divisor": "unique"
            if by_uniqueness
            else "common"
            if self.kaiser and self.name != "promax"
            else "total",
        }

    def _method(self, block: str, items: list[str], factors: list[str]) -> Any:
        name = self.name
        if name in ("none", "promax"):
            return "axes" if name == "none" else {"promax": {"power": self.constant, "kaiser": self.kaiser}}
        criterion: dict[str, Any]
        if name.startswith("bi"):
            if len(factors) < 3:
                raise ModelError(
                    f"rotation={name!r} needs at least three factors: a general one and two others."
                )
            criterion = {"bifactor": {"geomin": self.constant} if name == "bigeomin" else {"oblimin": 0.0}}
        elif name in ("target", "pst"):
            target = self._target(block, items, factors).ravel(order="F")
            criterion = {"target": np.where(np.isnan(target), np.array(None), target).tolist()}
        elif name in ("geomin", "oblimin"):
            criterion = {name: self.constant}
        else:
            kappa = self.constant if name == "cf" else _KAPPAS[name](len(items), len(factors))
            criterion = {"crawford_ferguson": kappa}
        return {"minimize": criterion}

    def _target(self, block: str, items: list[str], factors: list[str]) -> Floats:
        """NaN for a loading without a target."""
        given = self.target
        if isinstance(given, Mapping):
            if block not in given:
                raise ModelError(
                    "target must be a table of items × factors, or a dict with one for block "
                    f"{quoted(block)}."
                )
            given = given[block]
        if isinstance(given, pd.DataFrame):
            is_unlabelled = isinstance(given.index, pd.RangeIndex) and len(given) == len(items)
            given = (given.set_axis(items) if is_unlabelled else given).rename(index=str, columns=str)
            if absent := [item for item in items if item not in given.index]:
                raise ModelError(f"target has no row for {listing(absent)}.")
            given = given.loc[items, factors if set(given.columns) == set(factors) else given.columns]
        try:
            target = np.array(given, dtype=float)
        except (TypeError, ValueError):
            raise ModelError("target must hold numbers, with NaN for a loading that has no target.") from None
        if target.shape != (len(items), len(factors)):
            raise ModelError(
                f"target must be {len(items)} items × {len(factors)} factors, but its shape is "
                f"{target.shape}."
            )
        if self.name == "target":
            target = np.where(target == 0, 0.0, np.nan)
        if (np.abs(target) > 10).any():
            raise ModelError("target is for standardized loadings, so its values cannot be far beyond 1.")
        counts, size = np.sum(~np.isnan(target), axis=0), len(factors)
        if (np.sort(counts) < (np.arange(size) if self.orthogonal else size - 1)).any():
            need = f"0, 1, ... {size - 1} targets" if self.orthogonal else f"{size - 1} targets each"
            raise ModelError(
                f"target does not determine the rotation: the factors need at least {need}, but have "
                f"{listing(counts.tolist())}."
                + " Only zeros count; rotation='pst' aims at other values too."
                * (self.name == "target")
            )
        return target
