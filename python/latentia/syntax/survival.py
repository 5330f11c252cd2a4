"""Survival formulas, as in R: ``Surv(time, status) ~ x`` and ``Surv(entry, time, status) ~ x``."""

import re
from typing import NamedTuple

from latentia.errors import ModelError
from latentia.syntax.formula import Formula, Response, Variable, parse_regression

#: A name in backticks or a value in quotes may hold any of the marks that matter here.
_PIECE = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|[^(),`"']+|.""", re.DOTALL)
_PLACES = {"time": 0, "time2": 1, "event": 2}


class Event(NamedTuple):
    entry: Variable | None
    end: Variable
    status: Response
    formula: Formula


def parse_event(text: object) -> Event:
    usage = "event must be written as 'Surv(time, status) ~ x' or 'Surv(entry, time, status) ~ x'."
    if not isinstance(text, str) or not (opening := re.match(r"\s*(survival::)?Surv\s*\(", text)):
        raise ModelError(usage)
    arguments, depth, rest = [""], 1, ""
    for piece in _PIECE.finditer(text, opening.end()):
        if not (depth := depth + (piece[0] == "(") - (piece[0] == ")")):
            rest = text[piece.end() :].strip()
            break
        arguments += [""] * (is_comma := piece[0] == "," and depth == 1)
        arguments[-1] += "" if is_comma else piece[0]
    named = [re.fullmatch(r"\s*(?:(time2?|event)\s*=(?!=))?(.*)", each, re.DOTALL) for each in arguments]
    placed = sorted(
        (_PLACES.get(each[1], place), each[2].strip()) for place, each in enumerate(named) if each
    )
    if len(placed) not in (2, 3) or not rest.startswith("~") or not all(each for _, each in placed):
        raise ModelError(usage)
    *times, (status, formula) = [
        parse_regression(f"{each} {rest if k == len(placed) else '~ 1'}", what="event")
        for k, (_, each) in enumerate(placed, 1)
    ]
    if not formula.intercept or formula.offsets or len(status.parts) > 1:
        raise ModelError(
            "event can have no offset() or cbind(), and its intercept is in the baseline hazard."
        )
    return Event(times[0][0].parts[0] if times[1:] else None, times[-1][0].parts[0], status, formula)
