"""From the record of a call to the Python that repeats it."""

import keyword
import math
import textwrap
from collections import Counter
from typing import Any

import latentia
from latentia.results.calls import Call, Input

WIDTH = 84


def code_of(call: Call) -> list[str]:
    """Lines that leave the result in ``result``. Comments name the inputs that the reader supplies."""
    script = _Script(shares_inputs=call.function == "compare")
    script.assign(call, "result")
    inputs = [f"# {name}: as in the analysis ({_comment(text)})" for name, text in script.inputs.items()]
    return "\n".join(["import latentia as lt", "", *inputs, *script.statements]).split("\n")


class _Script:
    def __init__(self, shares_inputs: bool) -> None:
        self.statements: list[str] = []
        self.inputs: dict[str, str] = {}
        # An object's identity can pass to a later one, so it counts only where the rows were found equal.
        self._shares_inputs = shares_inputs
        self._names: dict[tuple[Any, ...], str] = {}
        self._counts = Counter[str]()

    def assign(self, call: Call, name: str) -> str:
        arguments = dict(call.arguments)
        is_method = call.function not in dir(latentia) and bool(arguments)
        owner = self._written(arguments.pop(next(iter(arguments))), "fit") if is_method else "lt"
        parts = []
        for position, (option, value) in enumerate(arguments.items(), is_method):
            text = self._written(value, option)
            if position < call.n_positional:
                parts.append(text)
            else:
                parts.append(f"{option}={text}" if _is_name(option) else f"**{{{option!r}: {text}}}")
        opening = f"{name} = {owner}.{call.function}("
        line = f"{opening}{', '.join(parts)}){call.access}"
        if len(line) > WIDTH:
            line = "\n".join(
                [opening, *(textwrap.indent(part, "    ") + "," for part in parts), f"){call.access}"]
            )
        self.statements.append(line)
        return name

    def _written(self, value: Any, option: str) -> str:
        if isinstance(value, Call):
            return self.assign(value, self._fresh("fit"))
        if isinstance(value, Input):
            key = option, value.identity, value.description
            if key not in self._names or not self._shares_inputs:
                self._names[key] = self._fresh(option.removesuffix("_or_fit"))
                self.inputs[self._names[key]] = value.description
            return self._names[key]
        if isinstance(value, dict):
            entries = [
                f"{self._written(key, option)}: {self._written(own, option)}" for key, own in value.items()
            ]
            return _enclosed("{", entries, "}")
        if isinstance(value, list | tuple):
            entries = [self._written(entry, option) for entry in value]
            if isinstance(value, list):
                return _enclosed("[", entries, "]")
            return f"({entries[0]},)" if len(entries) == 1 else _enclosed("(", entries, ")")
        if isinstance(value, str) and "\n" in value and _is_verbatim(value):
            if (option, value) not in self._names:
                self._names[option, value] = self._fresh(option)
                self.statements.append(f'{self._names[option, value]} = """\\\n{value}"""')
            return self._names[option, value]
        return (
            f"float({str(value)!r})" if isinstance(value, float) and not math.isfinite(value) else repr(value)
        )

    def _fresh(self, stem: str) -> str:
        stem = stem if _is_name(stem) and stem not in ("lt", "result", "float") else "value"
        self._counts[stem] += 1
        return stem if self._counts[stem] == 1 else f"{stem}_{self._counts[stem]}"


def _is_name(text: str) -> bool:
    return text.isascii() and text.isidentifier() and not keyword.iskeyword(text)


def _is_verbatim(text: str) -> bool:
    """Whether it can stand as it is between triple quotes."""
    return text.replace("\n", "").isprintable() and not ("\\" in text or '"""' in text or text.endswith('"'))


def _comment(text: str) -> str:
    return " ".join(text.split())


def _enclosed(opening: str, entries: list[str], closing: str) -> str:
    """On one line if that is short, or else filled."""
    if len(line := opening + ", ".join(entries) + closing) <= WIDTH - 20:
        return line
    lines = [""]
    for entry in entries:
        if lines[-1] and len(lines[-1]) + len(entry) > WIDTH - 10:
            lines.append("")
        lines[-1] += f"{entry}, "
    return "\n".join([opening, *(textwrap.indent(line.rstrip(), "    ") for line in lines), closing])
