"""What a fit that was saved without its rows has in their place, and how a model marks its rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, NoReturn, TypeVar

from latentia.errors import DataError

T = TypeVar("T")
Owner = TypeVar("Owner")

#: ``field(metadata=PER_ROW)`` marks a field that is saved only with ``data=True``.
PER_ROW = {"per_row": True}


def refuse(*_: Any, **__: Any) -> NoReturn:
    raise DataError(
        "this needs the fitted rows, and the fit was saved without them. Save it with "
        "fit.save(path, data=True), or fit it again. predict() and simulate() can take rows as data."
    )


@dataclass(eq=False)
class Withheld:
    """It has the attributes in `facts`, such as a count. Any other use raises a `DataError`."""

    facts: dict[str, Any] = field(default_factory=dict)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "facts":
            raise AttributeError(name)
        return self.facts[name] if name in self.facts else refuse()

    def __len__(self) -> int:
        return int(self.__getattr__("length"))

    def max(self) -> Any:
        return self.greatest

    def sum(self) -> Any:
        return self.total

    __array__ = __getitem__ = __iter__ = __contains__ = __bool__ = refuse
    __add__ = __sub__ = __mul__ = __truediv__ = __matmul__ = __or__ = refuse


def withheld(**facts: Any) -> Any:
    """A stand-in that passes for any type."""
    return Withheld(facts)


def kept(method: Callable[[Owner], T]) -> Callable[[Owner], T]:
    """Marks a method of a fit that sums up its rows. A saved fit holds the result, and gives it back.

    The method's name is the key in the file. An override needs the mark too.
    """

    @wraps(method)
    def remembered(fit: Any) -> Any:
        return fit.summed[method.__name__] if method.__name__ in fit.summed else method(fit)

    remembered.is_kept = True  # type: ignore[attr-defined]
    return remembered
