"""Which prior each value gets: the user's by name, in the syntax or by kind, or else the default."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from latentia.bayes.laws import Law
from latentia.bayes.slots import Slot, Slots
from latentia.errors import ModelError, listing, quoted, suggestion
from latentia.parameters import Parameter
from latentia.syntax.table import keyword_of

#: A default prior is this many typical distances wide.
WIDTH = 2.5
#: The values that each kind of slot can have.
SUPPORTS = {
    "variance": (0.0, math.inf),
    "positive": (0.0, math.inf),
    "guessing": (0.0, 1.0),
    "share": (0.0, 1.0),
    "correlation": (-1.0, 1.0),
}
_EXAMPLES = {
    "variance": "inv_gamma(2, 1) or half_normal(1)[sd]",
    "positive": "gamma(2, 1)",
    "guessing": "beta(2, 8)",
    "share": "dirichlet(2)",
    "correlation": "lkj(2)",
}


def chosen(priors: Any, slots: Slots, parameters: Sequence[Parameter]) -> dict[int, tuple[Law, str]]:
    """The user's prior for each position that has one, with the key that gave it."""
    if not isinstance(priors, Mapping):
        raise ModelError(
            "priors must be a dict, such as {'f=~x2': 'normal(0, 1)', 'loadings': 'normal(1, 2)'}."
        )
    keys = _keys(slots, parameters)
    given: list[tuple[int, str, object, set[int]]] = []
    for key, text in priors.items():
        if (name := "".join(str(key).split())) not in keys and name.replace(".", "_") not in keys:
            raise ModelError(_unknown(name, keys, parameters))
        rank, positions = keys[name if name in keys else name.replace(".", "_")]
        given.append((rank, str(key), text, positions))
    for row in parameters:
        if row.prior:
            if (name := _exact(row)) not in keys:
                raise ModelError(_unknown("".join(row.name.split()), {}, parameters))
            given.append((0, row.name, row.prior, keys[name][1]))
    best: dict[int, tuple[int, Law, str]] = {}
    for rank, key, text, positions in sorted(given, key=lambda entry: entry[0]):
        law = Law.read(text, key)
        for position in positions:
            earlier = best.setdefault(position, (rank, law, key))
            if earlier[0] == rank and earlier[1] != law:
                raise ModelError(
                    f"{quoted(earlier[2])} and {quoted(key)} are one parameter, but have the priors "
                    f"{earlier[1]} and {law}. Keep one."
                )
    for position, (_, law, key) in best.items():
        _check(law, key, slots.all[position])
    return {position: (law, key) for position, (_, law, key) in best.items()}


def default(slot: Slot, estimates: Sequence[float], least_sd: float = 0.0) -> Law:
    """Proper, and wide on the scale of the data. It is widened to reach well beyond these `estimates`."""
    if slot.kind == "variance":
        scale = max([WIDTH * math.sqrt(slot.scale), *(math.sqrt(abs(value)) for value in estimates)])
        return Law("half_t", (3, _rounded(scale)), "sd")
    if slot.kind == "positive":
        centre = round(math.log(slot.centre), 1) + 0.0
        reach = [abs(math.log(value) - centre) for value in estimates if value > 0]
        return Law("lognormal", (centre, _rounded(max([min(WIDTH * slot.scale, WIDTH), *reach]))))
    if slot.kind in ("guessing", "correlation"):
        return Law("beta", (2, 8)) if slot.kind == "guessing" else Law("uniform", (-1, 1))
    sd = _rounded(max([WIDTH * slot.scale, least_sd, *(2 * abs(value - slot.centre) for value in estimates)]))
    return Law("normal", (round(slot.centre, 1 - math.floor(math.log10(sd))) + 0.0, sd))


def _rounded(number: float) -> float:
    """To two digits, so that the printed prior is the prior."""
    return float(f"{number:.1e}")


def _exact(row: Parameter) -> str:
    """A name that no other row has."""
    suffix = f".g{row.group + 1}" if row.group is not None else ""
    suffix += "".join(
        f".{letter}{value}"
        for letter, value in zip("lcw", (row.level, row.latent_class, row.wave), strict=True)
        if value
    )
    return "".join(row.spellings(suffix)[0].split())


def _keys(slots: Slots, parameters: Sequence[Parameter]) -> dict[str, tuple[int, set[int]]]:
    """Every key, with its rank (0 is the most specific) and its positions."""
    found: dict[tuple[int, str], set[int]] = defaultdict(set)
    latent = {row.lhs for row in parameters if row.op == "=~"}
    for position, slot in enumerate(slots.all):
        for row in (parameters[number] for number in slot.rows):
            general = ["".join(name.split()) for name in row.spellings("")]
            general += ["".join(row.lhs.split())] * (row.op == ":=")
            placed = {"".join(name.split()) for name in row.spellings()} - set(general)
            kind = {"share": "", "guessing": "guessing"}.get(slot.kind, keyword_of(row, latent))
            wide = {"variance": "variances", "covariance": "covariances", "correlation": "covariances"}
            ranked = [[_exact(row), row.label, *placed], general, [kind], [wide.get(slot.kind, "")]]
            if row.op == ":=":
                ranked[:2] = ([*own, *(name.replace(":=", "") for name in own)] for own in ranked[:2])
            for rank, names in enumerate(ranked):
                for name in filter(None, names):
                    found[rank, name].add(position)
    for positions, _, kind in slots.simplices:
        found[3, kind].update(positions)
        for number in slots.all[positions[0]].rows * (kind == "probabilities"):
            name, latent_class = "".join(parameters[number].lhs.split()), parameters[number].latent_class
            found[2, name].update(positions)
            if latent_class:
                found[1, f"{name}.c{latent_class}"].update(positions)
    return {name: (rank, positions) for (rank, name), positions in sorted(found.items(), reverse=True)}


def _unknown(name: str, keys: Mapping[str, tuple[int, set[int]]], parameters: Sequence[Parameter]) -> str:
    start = f"there is a prior for {quoted(name)}, which"
    for row in parameters:
        if name in {"".join(own.split()) for own in (*row.spellings(), *row.spellings(""), row.label)}:
            if row.value is not None or row.exogenous:
                return f"{start} is fixed. Free it, or leave out the prior."
            return (
                f"{start} follows from other parameters, and can have no prior of its own. See fit.priors()."
            )
    kinds = [key for key, (rank, _) in keys.items() if rank > 1]
    return f"{start} is not a parameter of the model, nor one of {listing(kinds)}.{suggestion(name, keys)}"


def _check(law: Law, key: str, slot: Slot) -> None:
    low, high = SUPPORTS.get(slot.kind, (-math.inf, math.inf))
    allowed = {"share": ["dirichlet", "beta"], "correlation": ["lkj"], "covariance": ["lkj", "inv_wishart"]}
    is_inside = law.is_scalar and slot.kind != "share" and low <= law.support[0] and law.support[1] <= high
    if not (is_inside or law.name in allowed.get(slot.kind, [])):
        values = f"lies between {low:g} and {high:g}" if slot.kind in SUPPORTS else "is a single number"
        raise ModelError(
            f"the prior {law} is outside the support of {quoted(key)}, which {values}. Use one such as "
            f"{_EXAMPLES.get(slot.kind, 'normal(0, 1)')}."
        )
    if law.of and slot.kind != "variance":
        raise ModelError(f"the prior of {quoted(key)} ends in [{law.of}], which is only for a variance.")
