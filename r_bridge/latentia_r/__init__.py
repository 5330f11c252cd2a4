"""Cross-checks latentia's fits against R."""

from latentia_r import flexmix, lavaan_twolevel, mclust, mirt, regression  # noqa: F401
from latentia_r.dispatch import cross_check
from latentia_r.polca import compare_polca
from latentia_r.session import RError

__all__ = ["RError", "compare_polca", "cross_check"]
from latentia_r.lavaan import difference_against_lavaan

__all__ = ["RError", "cross_check", "difference_against_lavaan"]
