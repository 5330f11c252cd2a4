"""Imports flow one way, through the layers that docs/architecture.md lists."""

import ast
import re
from pathlib import Path

import latentia

ROOT = Path(__file__).parents[1]
#: A result's methods import from these when they are called.
ON_DEMAND = {"plots", "reports", "diagnosis", "bayes"}


def ranks(language):
    """The number of each module's row in the guide's table."""
    guide = (ROOT / "docs/architecture.md").read_text("utf-8")
    table = guide.partition(f"| {language} | Job |")[2].partition("\n\n")[0].splitlines()[2:]
    return {name: j for j, row in enumerate(table) for name in re.findall(r"`(\w+)", row.split("|")[1])}


def python_imports(node, is_lazy=False):
    """The packages that a module imports when it runs, each with whether a function does so."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.ImportFrom | ast.Import):
            prefix = f"{child.module}." if isinstance(child, ast.ImportFrom) else ""
            for parts in ((prefix + alias.name).split(".") for alias in child.names):
                if parts[0] == "latentia" and len(parts) > 1:
                    yield parts[1], is_lazy
        elif not (isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING"):
            yield from python_imports(child, is_lazy or isinstance(child, ast.FunctionDef))


def test_python_imports_only_from_earlier_layers():
    package, rank, upward = Path(latentia.__file__).parent, ranks("Python"), []
    for path in package.rglob("*.py"):
        own = path.relative_to(package).parts[0].removesuffix(".py")
        for name, is_lazy in python_imports(ast.parse(path.read_text("utf-8"))):
            if (
                name in rank
                and own in rank
                and rank[name] > rank[own]
                and not (is_lazy and name in ON_DEMAND)
            ):
                upward.append(f"{path.relative_to(package)} imports {name}")
        assert own in rank or own == "__init__", f"add {own} to the table in docs/architecture.md"
    assert not upward


def test_rust_uses_only_earlier_layers():
    core, rank, upward = ROOT / "rust/core/src", ranks("Rust"), []
    for path in core.rglob("*.rs"):
        if path.stem in ("lib", "testing", "tests"):
            continue
        own = path.relative_to(core).parts[0].removesuffix(".rs")
        assert own in rank, f"add {own} to the table in docs/architecture.md"
        code = re.sub("//.*", "", path.read_text("utf-8").partition("mod tests {")[0])
        used = set(re.findall(r"crate::(\w+)", code)) & rank.keys() - {own}
        upward += [f"{path.relative_to(core)} uses {name}" for name in used if rank[name] >= rank[own]]
    assert not upward
