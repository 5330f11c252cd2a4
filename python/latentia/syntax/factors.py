"""Factors that the user only counted: their names, and the syntax of a triangular model."""

from collections.abc import Container, Sequence

from latentia.syntax.tokens import written


def factor_names(count: int, taken: Container[str] = ()) -> list[str]:
    """f1, f2, ..., with more f's if those are `taken`."""
    prefix = "f"
    while any(f"{prefix}{number + 1}" in taken for number in range(count)):
        prefix += "f"
    return [f"{prefix}{number + 1}" for number in range(count)]


def triangular(factors: Sequence[str], items: Sequence[str]) -> str:
    """Uncorrelated factors whose loadings are 0 above the diagonal."""
    lines = [f"{factor} =~ {' + '.join(map(written, items[k:]))}" for k, factor in enumerate(factors)]
    lines += [f"{factor} ~~ 0*{other}" for k, factor in enumerate(factors) for other in factors[:k]]
    return "\n".join(lines)
