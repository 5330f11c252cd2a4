"""Options that refer to one class of a fit."""

from latentia import options
from latentia.errors import ModelError, listing, quoted, suggestion


def class_position(names: list[str], option: str, which: object) -> int:
    """The position from 0 of a class that is given by its name or its number from 1."""
    if not isinstance(which, str) or (which.isdecimal() and which not in names):
        number = int(which[:9]) if isinstance(which, str) else which
        return options.whole(f"a class in {option}", number, 1, len(names)) - 1
    if which not in names:
        hint = suggestion(which, names)
        raise ModelError(f"{option} has {quoted(which)}, but the classes are {listing(names)}.{hint}")
    return names.index(which)
