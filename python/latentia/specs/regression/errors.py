"""The kinds of standard error that only regressions have."""

from dataclasses import dataclass

from latentia.data.source import FitOptions
from latentia.errors import ModelError

CONSISTENT = ("HC0", "HC1", "HC2", "HC3")


@dataclass
class Errors:
    #: One of `CONSISTENT`, or nothing.
    consistent: str = ""
    #: Whether the information about the mean is the expected one, as in R's ``glm``.
    is_expected: bool = False

    @classmethod
    def of(cls, common: FitOptions, is_glm: bool) -> "Errors":
        se, information = str(common.get("se")).upper(), str(common.get("information")).lower()
        errors = cls(se * (se in CONSISTENT), information == "expected")
        option = "information='expected'" if errors.is_expected else f"se={se!r}"
        if (errors.is_expected or errors.uses_leverage) and not is_glm:
            raise ModelError(
                f"{option} is for generalized linear models: not for ordinal, nominal or beta outcomes, "
                "censoring, excess zeros, a power of the mean or instruments."
            )
        if errors.uses_leverage and (common.get("cluster") or common.get("strata")):
            raise ModelError(f"se={se!r} is for independent rows. With clusters or strata use se='HC1'.")
        if errors.is_expected and se in ("NONE", "BOOTSTRAP") and common.get("se") is not None:
            raise ModelError(f"{option} does not apply to se={common['se']!r}.")
        return errors

    @property
    def uses_leverage(self) -> bool:
        return self.consistent in CONSISTENT[2:]

    def shared(self, common: FitOptions) -> FitOptions:
        """The options for the fit from which these errors are then derived."""
        shared = common.copy()
        if self.consistent:
            shared["se"] = "robust"
        if self.is_expected:
            shared["information"] = "observed"
        return shared
