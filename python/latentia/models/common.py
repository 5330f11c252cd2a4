"""The options that every model with a likelihood of its own takes, and the rows that they select."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

import numpy as np

from latentia import options
from latentia.arrays import Flags
from latentia.data.design import Design, DesignColumns
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes, NaValues
from latentia.data.rows import Rows
from latentia.errors import ModelError, quoted
from latentia.options import SURVEY as SURVEY

MAX_STARTS = 1_000_000


class FitOptions(TypedDict, total=False):
    """The options for starts, standard errors and the sampling design. `latentia.lca` describes them."""

    n_starts: int | None
    max_iter: int
    seed: int
    na_values: NaValues
    n_jobs: int | None
    executor: Any
    progress: bool | None
    information: str
    se: str | None
    bootstrap: int | None
    sampling_weights: str | None
    frequency: str | None
    cluster: str | None
    strata: str | None
    estimator: str | None
    priors: Mapping[str, str] | None
    draws: int | None
    chains: int | None
    warmup: int | None
    target_accept: float | None


@dataclass
class Source:
    """What a reader reads from. It may drop and reorder `rows`, and add to `warnings`."""

    frame: Frame
    rows: Rows
    codes: MissingCodes
    survey: DesignColumns
    #: The columns that the common options use.
    taken: list[str]
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, data: Any, common: FitOptions) -> "Source":
        frame = Frame(data)
        rows, codes = Rows(frame.index), MissingCodes(common.get("na_values"), frame)
        survey = DesignColumns(frame, rows, codes, **{option: common.get(option) for option in SURVEY})
        return cls(frame, rows, codes, survey, list(survey.names.values()))

    def items(self, items: options.Names | None) -> list[str]:
        """The named columns, by default all that have no other role."""
        return self.frame.items(items, self.taken)

    def drop(self, unusable: Flags, reason: str) -> None:
        """Leave out rows. `unusable` has one entry for each row in use."""
        flags = np.zeros(self.frame.n_rows, dtype=bool)
        flags[self.rows.select(np.arange(self.frame.n_rows))[unusable]] = True
        self.rows.drop(flags, reason)


def refuse_others(
    function: Callable[..., object], given: Mapping[str, object], known: type = FitOptions
) -> None:
    """Raise for the first of `given` that is not one of the `known` options of maximum likelihood."""
    if str(estimator := given.get("estimator", "ml")).lower() != "ml":
        raise ModelError(
            f"{function.__name__}() takes estimator='ML' or 'bayes', not {quoted(estimator)}. For robust "
            "standard errors, pass se='robust'."
        )
    unknown = {name: None for name in given if name not in known.__annotations__ or name in options.SAMPLING}
    options.refuse_unknown(function.__name__, unknown, [*function.__annotations__, *known.__annotations__])


def read_starts(common: FitOptions) -> dict[str, Any]:
    n_starts = common.get("n_starts")
    return {
        "n_starts": None if n_starts is None else options.whole("n_starts", n_starts, 1, MAX_STARTS),
        "max_iter": options.whole("max_iter", common.get("max_iter", 5000), 1, 10**9),
        "seed": options.seed(common.get("seed", 0)),
    }


def standard_errors(common: FitOptions, design: Design) -> str:
    """One of "observed", "first_order", "sandwich", "bootstrap" and "none"."""
    se = common.get("se")
    information = options.choice(
        "information", common.get("information", "observed"), ["observed", "first_order"]
    )
    default = "robust" if design.is_complex else "standard"
    aliases = {"robust_huber_white": "robust", "sandwich": "robust"}
    kind = (
        default
        if se is None
        else options.choice("se", se, ["standard", "robust", "bootstrap", "none"], aliases)
    )
    if kind == "standard" and design.is_complex:
        raise ModelError("se='standard' is wrong with sampling weights, clusters or strata. Use se='robust'.")
    if kind != "standard" and information != "observed":
        raise ModelError(f"information={information!r} applies to se='standard' only, not to se={kind!r}.")
    return {"standard": information, "robust": "sandwich"}.get(kind, kind)


def refuse_units(source: Source, common: FitOptions, dependence: str) -> None:
    """Raise for any option that needs independent units. `dependence` says why there are none."""
    given = list(source.survey.names)
    given += [f"se={common['se']!r}"] if str(common.get("se")).lower() not in ("none", "standard") else []
    given += ["information"] if str(common.get("information", "observed")).lower() != "observed" else []
    for option in given:
        raise ModelError(f"{option} needs independent units, but {dependence}.")
