"""The Python half of the R package. Each call from R is one call to `run`, which raises nothing.

Values cross as scalars, arrays and dicts with a ``kind``, because reticulate's own conversions lose
missing values, names and the order of levels.
"""

import warnings
from typing import Any

import latentia
from latentia.errors import LatentiaError, LatentiaWarning
from latentia.for_r import arguments, methods, results


def run(target: Any, name: str, positional: list[Any], keywords: Any) -> dict[str, Any]:
    """Call `name`: a public function if `target` is "function", one of `methods` if it is "methods",
    and otherwise a method of `target`. The answer has ``warnings``, and a ``value`` or an ``error``.
    """
    answer: dict[str, Any] = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", LatentiaWarning)
        try:
            owner = {"function": latentia, "methods": methods}[target] if isinstance(target, str) else target
            given = arguments.read(positional)
            value = getattr(owner, name)(*given, **arguments.read(keywords))
            answer["value"] = results.write(
                value, str(given[1]) if name in ("member", "item") else name, is_whole=True
            )
        except arguments.CallbackError as error:
            answer["condition"] = error.condition
        except Exception as error:
            message = str(error) if isinstance(error, LatentiaError) else f"{type(error).__name__}: {error}"
            answer["error"] = {"message": message, "type": type(error).__name__}
    return answer | {"warnings": [str(warning.message) for warning in caught]}
