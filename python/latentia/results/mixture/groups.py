"""A measurement model with its own parameters in each group."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from latentia.arrays import Flags, Floats
from latentia.data.frame import Frame
from latentia.data.missing import MissingCodes
from latentia.data.responses import Responses
from latentia.data.rows import Rows
from latentia.options import Runtime
from latentia.parameters import Parameter
from latentia.results.document import Notes, Table
from latentia.results.mixture.measurement import Measurement, Scores

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latentia.results.mixture.fit import MixtureFit


@dataclass
class PerGroup(Measurement):
    """The parameters and the rows are those of `inner`, for one group after another."""

    inner: Measurement
    labels: list[Any]

    def __post_init__(self) -> None:
        inner, self.count = self.inner, len(self.labels)
        self.title, self.n_classes, self.columns = inner.title, inner.n_classes, inner.columns
        self.n_core, self.n_free = self.count * inner.n_core, self.count * inner.n_free
        self.n_cells, self.n_starts = inner.n_cells, inner.n_starts
        self.subject = inner.subject
        self.n_rows = len(inner.parameters())

    def spec(self) -> dict[str, Any]:
        return self.inner.spec()

    def parameters(self) -> list[Parameter]:
        rows = self.inner.parameters()
        n_free = 1 + max((row.free for row in rows if row.free is not None), default=-1)
        return [
            replace(row, group=group, free=None if row.free is None else row.free + group * n_free)
            for group in range(self.count)
            for row in rows
        ]

    def values(self, params: Floats) -> Floats:
        return np.concatenate([self.inner.values(part) for part in np.split(params, self.count)])

    def jacobian(self, params: Floats) -> Floats | None:
        whole = np.zeros((self.count, self.n_rows, self.count, self.inner.n_core))
        for group, part in enumerate(np.split(params, self.count)):
            if (block := self.inner.jacobian(part)) is None:
                return None
            whole[group, :, group] = block
        return whole.reshape(-1, self.n_core)

    def held(self, values: Floats) -> Flags:
        return np.concatenate([self.inner.held(part) for part in np.split(values, self.count)])

    def unbounded(self) -> list[int]:
        return [j + group * self.inner.n_core for group in range(self.count) for j in self.inner.unbounded()]

    def shares(self) -> Flags | bool:
        return self._repeated(self.inner.shares())

    def positives(self) -> Flags | bool:
        return self._repeated(self.inner.positives())

    def profile_rows(self) -> tuple["pd.Index[Any]", Any]:
        index, positions = self.inner.profile_rows()
        index = pd.concat([index.to_series()] * self.count, keys=self.labels, names=["group"]).index
        return index, np.concatenate([positions + group * self.n_rows for group in range(self.count)])

    def sections(self, columns: dict[str, Floats], classes: list[str]) -> list[Table | Notes]:
        sections: list[Table | Notes] = []
        for group, label in enumerate(self.labels):
            own = {name: np.split(values, self.count)[group] for name, values in columns.items()}
            sections += [
                replace(part, title=f"{part.title}, group {label}")
                for part in self.inner.sections(own, classes)
            ]
        return sections

    def notes(self) -> list[str]:
        note = (
            "The groups share no parameters. Each class has the number of the most similar class of the "
            "largest group, and need not mean the same."
        )
        return [*self.inner.notes(), note]

    def standardized(self, values: Floats) -> dict[str, Floats]:
        parts = [self.inner.standardized(part) for part in np.split(values, self.count)]
        return {scope: np.concatenate([part[scope] for part in parts]) for scope in parts[0]}

    def scores(self, params: Floats, responses: Responses, runtime: Runtime) -> Scores:
        parts = [
            self.inner.scores(own, responses.take(np.flatnonzero(responses.groups == group))[0], runtime)
            for group, own in enumerate(np.split(params, self.count))
        ]
        return Scores(parts[0].names, *np.concatenate([np.array(part[1:]) for part in parts], axis=2))

    def settled(self, params: Floats) -> "PerGroup | None":
        """The groups have one compiled model, so the first settles it for all."""
        inner = self.inner.settled(np.split(params, self.count)[0])
        return None if inner is None else PerGroup(inner, self.labels)

    def identity(self) -> Any:
        return self.inner.identity()

    def reordered(self, order: list[int]) -> "PerGroup":
        return PerGroup(self.inner.reordered(order), self.labels)

    def item_columns(self) -> dict[str, range]:
        return self.inner.item_columns()

    def joined(self) -> list[list[str]]:
        return self.inner.joined()

    def read(self, frame: Frame, rows: Rows, codes: MissingCodes) -> Responses:
        return self.inner.read(frame, rows, codes)

    def placeholders(self) -> dict[str, Any]:
        return self.inner.placeholders()

    def written(self, responses: Responses, given: pd.DataFrame) -> dict[str, Any]:
        return self.inner.written(responses, given)

    def plots(self, fit: "MixtureFit") -> dict[str, Callable[..., "Figure"]]:
        from latentia.plots.membership import plot_groups

        return {kind: partial(plot_groups, fit, kind) for kind in self.inner.plots(fit._of_group(0))}

    def continuous(self) -> list[str]:
        return self.inner.continuous()

    def fingerprint(self, responses: Responses, weights: Floats | None) -> tuple[list[str], Floats]:
        return self.inner.fingerprint(responses, weights)

    def _repeated(self, flags: Flags | bool) -> Flags | bool:
        return flags if isinstance(flags, bool) else np.tile(flags, self.count)


def found_in_group(fit: "MixtureFit", group: int) -> dict[str, Any]:
    """What the core would have returned for one group alone, as far as plots need it."""
    layout, found = fit.layout, fit.found
    logits = np.arange(layout.n_logits).reshape(-1, layout.n_groups, layout.width)[:, group].ravel()
    params = np.concatenate(
        [logits, np.split(np.arange(layout.n_logits, layout.n_core), layout.n_groups)[group]]
    )
    sizes = group * fit.n_classes + np.arange(fit.n_classes)
    if (local := found["uncertainty"]) is not None:
        local = local | {
            "covariance": None
            if local["covariance"] is None
            else local["covariance"][np.ix_(params, params)],
            "size_slopes": local["group_slopes"][np.ix_(sizes, logits)],
            "group_slopes": np.zeros((0, len(logits))),
            "diverging": local["diverging"][logits],
            "diverging_within": np.split(local["diverging_within"], layout.n_groups)[group],
            "unidentified": np.flatnonzero(np.isin(params, local["unidentified"])).tolist(),
        }
    return found | {
        "params": found["params"][params],
        "class_sizes": found["group_sizes"][sizes],
        "group_sizes": np.zeros(0),
        "uncertainty": local,
        "draws": None if found["draws"] is None else found["draws"][[*params, *(layout.n_core + sizes), -1]],
    }
