"""Other names or another order for the classes of a fit."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from latentia import _core, options
from latentia.errors import ModelError, listing
from latentia.results.class_names import class_position
from latentia.results.mixture import text

if TYPE_CHECKING:
    from latentia.results.mixture.fit import MixtureFit

#: What changes with the order of the classes.
_ORDERED = (
    "parameters",
    "est",
    "se",
    "draws",
    "layout",
    "table",
    "spec",
    "found",
    "core_params",
    "core_covariance",
)


def rename(fit: "MixtureFit", names: Sequence[str] | Mapping[Any, str]) -> "MixtureFit":
    """A copy of the fit with these class names: a list of all, or a dict by old name or number."""
    if isinstance(names, Mapping):
        changed = {class_position(fit.class_names, "names", old): new for old, new in names.items()}
        names = [changed.get(k, old) for k, old in enumerate(fit.class_names)]
    given = options.names("names", names)
    if len(given) != fit.n_classes or not all(given):
        raise ModelError(f"names needs one name for each of the {fit.n_classes} classes.")
    if clashes := [name for name in given if name.endswith("_se") and name[:-3] in given]:
        raise ModelError(f"{listing(clashes)} is the name of a column of standard errors. Choose another.")
    return replace(fit, names=given, warnings=list(fit.warnings))


def reorder(fit: "MixtureFit", order: Sequence[int | str]) -> "MixtureFit":
    """A copy of the fit whose classes are those in `order`, by name or number. Nothing is refitted.

    The first becomes the reference of the membership coefficients. Given names move with their classes.
    """
    positions = [class_position(fit.class_names, "order", which) for which in options.several(order)]
    if sorted(positions) != list(range(fit.n_classes)):
        raise ModelError(f"order must name each of the {fit.n_classes} classes once.")
    layout = replace(fit.layout, measurement=fit.measurement.reordered(positions))
    spec = json.dumps(json.loads(fit.spec) | {"model": layout.measurement.spec()})
    found, draws = _core.reorder_mixture(spec, fit.responses, fit.design, fit.found, positions, fit.runtime)
    found |= {"record": fit.found["record"], "draws": draws}
    new = fit.of(found, spec, layout, fit.responses, fit.rows, fit.design, fit.standard_errors, fit.runtime)
    outdated = text.warnings(fit)
    return replace(
        fit,
        names=[fit.names[k] for k in positions] if fit.names else [],
        warnings=[message for message in fit.warnings if message not in outdated] + text.warnings(new),
        **{name: getattr(new, name) for name in _ORDERED},
    )
