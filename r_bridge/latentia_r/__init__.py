"""Cross-checks latentia's fits against R."""

from latentia_r.dispatch import cross_check
from latentia_r.session import RError

__all__ = ["RError", "cross_check"]
