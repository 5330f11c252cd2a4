"""Tokens of lavaan syntax and R formulas, and errors that point at one."""

import re
from typing import NamedTuple

from latentia.errors import ModelError, quoted

MAX_CHARACTERS = 2_000_000

#: The operators that join the two sides of a statement.
RELATIONS = frozenset(["=~", "~", "~~", "~*~", "<~", "|", "|~", ":=", "==", "<", ">", "<=", ">="])

_NOT_IN_NAMES = r"""\s!-\-/:-@\[-^`{-~\u2010-\u2015\u2018-\u201f\u2212\ufeff\u200b"""
_TOKEN = re.compile(
    rf"""(?:[^\S\n\r]|[\ufeff\u200b])*+(?:
        (?P<number>(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?(?![^{_NOT_IN_NAMES}]))
      | (?P<name>[^{_NOT_IN_NAMES}]++)
      | (?P<operator>=[ ]?~|~\*~|~[ ]?~|<~|\|~|:=|%in%|[=<>]=|[-+*/^:?(),=~|<>])
      | (?P<end>[\n\r;])
      | (?P<comment>[#!][^\n\r]*+|\Z)
      | `(?P<backticked>[^`\n]++)`
      | (?P<string>"[^"\n]*+"|'[^'\n]*+')
      | (?P<other>.))""",
    re.VERBOSE,
)


class Token(NamedTuple):
    #: "name", "backticked", "number", "string", "operator" or "end".
    kind: str
    text: str
    start: int


class Source:
    """A model's text. `what` names the argument that it came in."""

    SAVED = ("text", "what")

    def __init__(self, text: object, what: str = "model") -> None:
        if not isinstance(text, str):
            raise ModelError(f"{what} must be text, not {type(text).__name__}.")
        if len(text) > MAX_CHARACTERS:
            raise ModelError(f"{what} has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.")
        self.text, self.what = text, what

    def tokens(self) -> list[Token]:
        """The tokens without comments. The last is always an "end"."""
        tokens = []
        for match in _TOKEN.finditer(self.text):
            kind = match.lastgroup or ""
            if kind == "comment":
                continue
            token = Token(kind, match[kind], match.start(kind))
            if kind == "other":
                problem = (
                    "a quote that is not closed"
                    if token.text in "`\"'"
                    else f"the character {quoted(token.text)}"
                )
                raise self.error(
                    token, f"has {problem}.", "Write unusual column names in backticks: `my name`."
                )
            tokens.append(
                token._replace(text=token.text.replace(" ", ""))
                if kind == "operator" and " " in token.text
                else token
            )
        tokens.append(Token("end", "", len(self.text)))
        return tokens

    def error(self, token: Token, problem: str, advice: str = "") -> ModelError:
        """An error that reads "line 2 <problem>", with the line and a caret under the token."""
        start = max(self.text.rfind(mark, 0, token.start) for mark in "\n\r") + 1
        number = len(re.findall(r"\r\n|\n|\r", self.text[:start])) + 1
        left = max(start, token.start - 70)
        before = ("..." if left > start else "") + self.text[left : token.start].replace("\t", " ").lstrip()
        rest = re.split(r"[\n\r]", self.text[token.start : token.start + 70])[0]
        caret = " " * len(before) + "^" * max(1, min(len(token.text), len(rest)))
        place = f"line {number}" if self.what == "model" else self.what
        return ModelError(f"{place} {problem}\n\n    {before}{rest}\n    {caret}\n{advice.strip()}".rstrip())


def written(name: str) -> str:
    """A variable's name as model syntax needs it: in backticks unless it is a plain word."""
    if re.search(r"[`\n]", name) or not name:
        raise ModelError(f"the name {quoted(name)} cannot be written in a model. Rename that column.")
    return name if re.fullmatch(r"[A-Za-z][\w.]*", name, re.ASCII) and name != "NA" else f"`{name}`"
