"""The automatic parameters of variables that have a family: thresholds or an intercept, and a dispersion."""

from dataclasses import dataclass, field
from typing import Any

from latentia.errors import ModelError, listing, quoted
from latentia.parameters import Parameter
from latentia.syntax.automatic import Conventions, Draft, Key
from latentia.syntax.tokens import Source

_NO_MEANING = {"~*~": "a scale factor", "<~": "a composite"}


@dataclass(frozen=True)
class Generalized(Conventions):
    #: For each predictor of a variable that is not normal, what may stand to the right of its ``|``.
    thresholds: dict[str, list[str]] = field(default_factory=dict)
    #: The categories of each categorical one.
    levels: dict[str, list[Any]] = field(default_factory=dict)
    #: Those whose ``~~`` is their dispersion.
    dispersed: frozenset[str] = frozenset()
    products: frozenset[str] = frozenset()

    def identify(self, source: Source, drafts: dict[Key, Draft], group: int) -> None:
        for key, draft in list(drafts.items()):
            if not self._keeps(source, draft):
                del drafts[key]
        is_written = {lhs for lhs, op, _ in drafts if op == "|"}
        for name, thresholds in self.thresholds.items():
            for threshold in thresholds:
                drafts.setdefault((name, "|", threshold), Draft(Parameter(name, "|", threshold)))
        loadings: dict[str, list[Parameter]] = {}
        for (lhs, op, _), draft in drafts.items():
            if op == "=~":
                loadings.setdefault(lhs, []).append(draft.row)
        if self.growth:
            self._set_growth(drafts, loadings, is_written, group)
        elif group > 0 and "thresholds" in self.group_equal and "means" not in self.group_equal:
            for factor, rows in loadings.items():
                mean = drafts[factor, "~1", ""]
                if not mean.decided and any(self.thresholds.get(row.rhs) for row in rows):
                    mean.row.value = None

    def _keeps(self, source: Source, draft: Draft) -> bool:
        """Whether a row has a meaning here. One that has none is an error if the user wrote it."""
        row, token = draft.row, draft.token
        if row.op in _NO_MEANING or row.efa:
            what = _NO_MEANING.get(row.op, "an exploratory block")
            raise ModelError(f"marginal ML does not support {what}, as in {quoted(row.name)}.")
        if token and row.op == "|" and row.rhs not in (known := self.thresholds.get(row.lhs, [])):
            advice = f"It has {listing(known)}." if known else "Give it the family 'ordinal'."
            raise source.error(
                token, f"names the threshold {quoted(row.rhs)}, which {quoted(row.lhs)} lacks.", advice
            )
        if token and row.lhs in self.products:
            raise source.error(token, f"models the product {quoted(row.lhs)}, which can only be a predictor.")
        if row.op == "~1":
            return not (
                row.exogenous or row.lhs in self.products or (self.thresholds.get(row.lhs) and not token)
            )
        if row.op != "~~":
            return True
        if row.lhs == row.rhs and row.lhs in self.dispersed:
            row.value = row.value if token else None
            if token and row.value is not None and row.value <= 0:
                raise source.error(token, f"needs a dispersion above 0 for {quoted(row.lhs)}.")
            return True
        other = [name for name in (row.lhs, row.rhs) if name in self.thresholds or name in self.products]
        if other and token and (row.value != 0 or row.lhs == row.rhs):
            raise source.error(
                token,
                f"gives {quoted(other[0])} a residual variance or covariance, which only a normal variable "
                "has.",
                "Let a factor stand for it, as in: shared =~ 1*y1 + 1*y2.",
            )
        return not (other or row.exogenous)

    def _set_growth(
        self, drafts: dict[Key, Draft], loadings: dict[str, list[Parameter]], is_written: set[str], group: int
    ) -> None:
        """Ordinal waves share their thresholds, which take the place of the first mean of their level.

        An outcome that is not a wave keeps its intercept.
        """
        waves = {row.rhs for rows in loadings.values() for row in rows}
        for name in self.thresholds.keys() - waves:
            if (intercept := drafts.get((name, "~1", ""))) and not intercept.token:
                intercept.row.value = None
        for factor, rows in loadings.items():
            names = [row.rhs for row in rows]
            if any(
                row.value != 1 or not self.thresholds.get(row.rhs) or row.rhs in is_written for row in rows
            ):
                continue
            if uneven := [name for name in names if self.levels[name] != self.levels[names[0]]]:
                raise ModelError(
                    f"the waves {quoted(names[0])} and {quoted(uneven[0])} have different categories "
                    f"({listing(self.levels[names[0]])}; {listing(self.levels[uneven[0]])}), so they cannot "
                    "share thresholds. Merge categories, or label the thresholds that are equal."
                )
            for name in names:
                for threshold in self.thresholds[name]:
                    drafts[name, "|", threshold].row.label = f"{names[0]}|{threshold}"
            if group == 0 and not drafts[factor, "~1", ""].token:
                drafts[factor, "~1", ""].row.value = 0.0
