"""The methods paragraph: the model's own sentences, and those that every result has."""

from typing import Any

from latentia.errors import listing, quoted
from latentia.results.calls import VERSIONS, Call
from latentia.results.document import Summary, Table

_DESIGN = {
    "sampling_weights": "Rows were weighted by the sampling weights in {}.",
    "frequency": "Each row counted as often as {} says.",
    "cluster": "The column {} gave the clusters.",
    "strata": "The column {} gave the strata.",
}
#: The summary's facts that the sentence about the rows gives.
_COUNTS = ("Number of observations", "Rows left out")
_ERRORS = {
    "observed": "Standard errors came from the observed information.",
    "first_order": "Standard errors came from the first-order information.",
    "sandwich": "Standard errors were robust (sandwich) estimates.",
    "none": "No standard errors were computed.",
}


def paragraph(result: Any) -> str:
    call = result.call
    versions = VERSIONS if call is None else call.versions
    software = f"The software was latentia {versions.get('latentia', '')}."
    return " ".join([*own_sentences(result), *_rows(result), software])


def own_sentences(result: Any) -> list[str]:
    """The model's sentences or else its summary's facts, the survey design, and any failure to converge."""
    sentences: list[str] = result._methods() or _quoted(result)
    failure = ["The estimation did not converge."] * (not getattr(result, "converged", True))
    return list(dict.fromkeys([*sentences, *_design(result.call), *failure]))


def _quoted(result: Any) -> list[str]:
    summary = result.summary()
    facts = [f"{name}: {value}." for name, value in facts_of(summary) if not name.startswith(_COUNTS)]
    return [f"The analysis was: {kind_of(summary)}.", *options_sentences(result.call), *facts]


def options_sentences(call: Call | None) -> list[str]:
    """The short arguments that no other sentence gives, as the user wrote them."""
    given = [
        f"{name}={value!r}"
        for name, value in (call.arguments if call else {}).items()
        if name not in (*_DESIGN, "na_values", "seed")
        and all(isinstance(entry, str | int | float) for entry in _entries(value))
        and len(repr(value)) <= 200
        and "\n" not in str(value)
    ]
    return [f"It was specified by {', '.join(given)}."] * bool(given)


def shared_sentences(fits: list[Any]) -> list[str]:
    """What is true of each of several fits."""
    first, *others = [own_sentences(fit) for fit in fits] or [[]]
    return [sentence for sentence in first if all(sentence in other for other in others)]


def kind_of(summary: Summary) -> str:
    """``"latent class model"`` from ``"latentia latent class model: converged"``."""
    return summary.title.removeprefix("latentia ").partition(": ")[0]


def facts_of(summary: Summary) -> list[tuple[str, str]]:
    """The lines under a summary's title."""
    tables = [
        part for part in summary.sections if isinstance(part, Table) and not (part.title or part.header)
    ]
    return [(row[0], row[1]) for table in tables for row in table.rows if len(row) == 2]


def starts_sentences(fit: Any) -> list[str]:
    """For a fit with ``start_logliks`` and ``n_replicated``."""
    count = len(fit.start_logliks)
    if count < 2:
        return []
    reached = "All" if fit.n_replicated == count else f"Of these, {fit.n_replicated:,}"
    return [f"The search used {count:,} starts.", f"{reached} reached the best log-likelihood."]


def errors_sentences(kind: str, fit: Any) -> list[str]:
    """For the kinds of standard error that the likelihood models share."""
    if fit.draws is not None:
        return [bootstrap_sentence(fit)] * (kind == "bootstrap")
    return [_ERRORS[kind]] if kind in _ERRORS and fit.converged else []


def bootstrap_sentence(fit: Any) -> str:
    used, failed = fit.draws.values.shape[1], fit.draws.n_failed
    return (
        f"Standard errors, percentile intervals and their p-values came from {used:,} nonparametric "
        f"bootstrap draws{f' ({failed:,} more failed)' * bool(failed)}."
    )


def with_article(name: str) -> str:
    return f"{'an' if name[:1] in 'aeio' else 'a'} {name}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def origins(call: Call | None, through_lists: bool = True) -> list[Call]:
    """A call, and those that made the results among its arguments, such as a method's owner."""
    if call is None:
        return []
    values = list(call.arguments.values())
    values = [each for value in values for each in _entries(value)] if through_lists else values
    return [
        call,
        *(own for value in values if isinstance(value, Call) for own in origins(value, through_lists)),
    ]


def _entries(value: Any) -> list[Any]:
    return list(
        value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else [value]
    )


def _design(call: Call | None) -> list[str]:
    given = {
        name: value
        for each in origins(call, through_lists=False)[::-1]
        for name, value in each.arguments.items()
        if value is not None
    }
    sentences = [text.format(quoted(given[name])) for name, text in _DESIGN.items() if name in given]
    codes = given.get("na_values")
    if isinstance(codes, dict):
        sentences += [
            f"In {quoted(name)}, {listing(_entries(own))} counted as missing."
            for name, own in codes.items()
            if own != []
        ]
    elif codes is not None and _entries(codes):
        sentences.append(f"Values of {listing(_entries(codes))} counted as missing.")
    return sentences


def _rows(result: Any) -> list[str]:
    """For a result that holds fits, what they all say."""
    if not hasattr(result, "n_obs"):
        sentences = {tuple(_rows(fit)) for fit in result._members().values()}
        return list(sentences.pop()) if len(sentences) == 1 else []
    size = f"N = {result.n_obs:,}"
    if any(call.given("sample_cov") is not None for call in origins(result.call)):
        return [f"The data were summary statistics of {size} observations."]
    dropped = result.rows.dropped if hasattr(result, "rows") else getattr(result, "dropped", {})
    used = result.rows.n_used if hasattr(result, "rows") else None
    reasons = "; ".join(f"{count:,} for {reason}" for reason, count in dropped.items())
    total = sum(dropped.values())
    if used not in (None, result.n_obs):
        opening = f"The analysis used {counted(used or 0, 'row')}, which gave {size} observations."
    else:
        opening = f"The analysis had {size} observations."
    if not total:
        return [opening, "No rows were left out."]
    return [opening, f"{counted(total, 'other row')} {'was' if total == 1 else 'were'} left out ({reasons})."]
