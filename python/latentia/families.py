"""The distributions that an outcome may have. The core's are in ``family/``."""

from typing import Literal, NamedTuple


class Family(NamedTuple):
    support: Literal["real", "positive", "share", "count", "successes", "levels"]
    #: The default comes first.
    links: list[str]
    has_dispersion: bool = False


_SHARES = ["logit", "probit", "cloglog"]

FAMILIES = {
    "gaussian": Family("real", ["identity", "log", "inverse"], has_dispersion=True),
    "binomial": Family("successes", [*_SHARES, "log", "identity"]),
    "ordinal": Family("levels", _SHARES),
    "nominal": Family("levels", ["logit"]),
    "poisson": Family("count", ["log", "identity"]),
    "negative_binomial": Family("count", ["log", "identity"], has_dispersion=True),
    "gamma": Family("positive", ["log", "identity", "inverse"], has_dispersion=True),
    "lognormal": Family("positive", ["log"], has_dispersion=True),
    "beta": Family("share", _SHARES, has_dispersion=True),
}


def _supported(*supports: str) -> tuple[str, ...]:
    return tuple(name for name, family in FAMILIES.items() if family.support in supports)


LINKS = {name: family.links for name, family in FAMILIES.items()}
DISPERSED = tuple(name for name, family in FAMILIES.items() if family.has_dispersion)
CONTINUOUS = _supported("real", "positive", "share")
POSITIVE = _supported("positive")
COUNTS = _supported("count")
#: Their dispersion is a standard deviation, and they can be censored.
NORMAL = ("gaussian", "lognormal")
