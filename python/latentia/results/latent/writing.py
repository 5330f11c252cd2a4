"""An item response model's pictures, and its method in words."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from latentia import options
from latentia.results.prose import methods

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from latentia.results.latent.irt import IrtFit

_NAMES = {
    "1PL": "one-parameter",
    "2PL": "two-parameter",
    "3PL": "three-parameter",
    "graded": "graded response",
    "pcm": "partial credit",
    "gpcm": "generalized partial credit",
    "nominal": "nominal response",
}
_PLOTS = ["curves", "item_information", "test_information", "persons"]


def item_plots(fit: "IrtFit") -> dict[str, Callable[..., "Figure"]]:
    def draw(
        kind: str,
        *,
        items: options.Names | None = None,
        factor: str | None = None,
        group: Any = None,
        ax: Any = None,
    ) -> "Figure":
        from latentia.plots import items as plots

        drawn: Callable[[plots.View, Any], Figure] = getattr(plots, kind)
        return drawn(plots.View(fit, items, factor, group), ax)

    plots: dict[str, Callable[..., Figure]] = {kind: partial(draw, kind) for kind in _PLOTS}
    return plots | {"information": plots["test_information"], "wright_map": plots["persons"]}


def sentences(fit: "IrtFit") -> list[str]:
    instrument, measures, integration = fit.instrument, fit.layout.measures, fit.integration
    kinds = Counter((kind, measures.by_name[name].link) for name, kind in instrument.itemtypes.items())
    parts = [
        f"{methods.counted(count, f'{_NAMES.get(kind, kind)} item')} ({link} link)"
        for (kind, link), count in kinds.items()
    ]
    found = [
        f"An item response model with {methods.counted(len(fit.layout.latent), 'normal factor')} was fitted "
        f"to {' and '.join(parts)}, by marginal maximum likelihood.",
        f"The likelihood was integrated numerically ({integration}).",
        *methods.options_sentences(fit.call),
    ]
    if fit.group_labels and instrument.anchors:
        partial_ = f", but for {methods.counted(len(instrument.partial), 'parameter')}" * bool(
            instrument.partial
        )
        found.append(
            f"The {len(fit.group_labels)} groups shared the parameters of "
            f"{methods.counted(len(instrument.anchors), 'item')}{partial_}, and all groups but the first had "
            "free latent means and variances."
        )
    elif fit.group_labels:
        found.append(f"Each of the {len(fit.group_labels)} groups had a scale of its own.")
    if instrument.rotation:
        found.append(f"The factors were exploratory, and their rotation was: {instrument.rotation}.")
    if instrument.prior:
        found.append("The guessing parameters had a beta({:g}, {:g}) prior.".format(*instrument.prior))
    return found + methods.starts_sentences(fit) + methods.errors_sentences(fit.standard_errors, fit)
