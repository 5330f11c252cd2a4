"""How a class model was fitted, in a paper's words."""

from typing import TYPE_CHECKING

from latentia.errors import listing, quoted
from latentia.results.mixture.groups import PerGroup
from latentia.results.prose import methods

if TYPE_CHECKING:
    from latentia.results.mixture.fit import MixtureFit


def sentences(fit: "MixtureFit") -> list[str]:
    measurement, coding = fit.measurement, fit.layout.coding
    is_per_group = isinstance(measurement, PerGroup)
    inner = measurement.inner if isinstance(measurement, PerGroup) else measurement
    title, first_call = measurement.title, next(reversed(methods.origins(fit.call)), None)
    found = [
        f"A{methods.with_article(title)[1:]} was fitted by maximum likelihood.",
        f"It had {methods.counted(fit.n_classes, 'class', 'classes')}.",
        *(inner.methods() or methods.options_sentences(first_call) + inner.notes()),
    ]
    if measurement.subject is not None:
        found.append(f"Classes were those of the {fit.n_units:,} subjects in {quoted(measurement.subject)}.")
    if coding.covariates:
        found.append(
            f"Class membership had a multinomial logit on {listing(coding.covariates)}, fitted in the same "
            "step."
        )
    if fit.group_labels:
        shared = (
            "had parameters of its own"
            if is_per_group
            else "had its own class sizes, and all shared the parameters within classes"
        )
        found.append(f"Each of the {len(fit.group_labels)} groups of {quoted(coding.group)} {shared}.")
    return [*found, *methods.starts_sentences(fit), *methods.errors_sentences(fit.standard_errors, fit)]
