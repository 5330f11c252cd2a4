"""What ships beside the models: docstring examples, the core's stub and the data sets."""

import ast
import doctest
import importlib
import inspect
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import latentia as lt

PACKAGE = Path(lt.__file__).parent
WITH_EXAMPLES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")
@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_docstring_examples_run(name):
    """An example may use `lt`, every public name, and the names of its own module."""
    module, public = importlib.import_module(name), {own: getattr(lt, own) for own in lt.__all__}
    outcome = doctest.testmod(module, extraglobs=public | {"lt": lt}, optionflags=doctest.ELLIPSIS)
    assert outcome.attempted
    assert not outcome.failed


def test_the_cores_stub_describes_the_module(tmp_path):
    """Other modules are left unread: `make lint` checks them."""
    stubs = tmp_path / "latentia"
    stubs.mkdir()
    (stubs / "__init__.pyi").touch()
    (stubs / "_core.pyi").write_bytes((PACKAGE / "_core.pyi").read_bytes())
    (tmp_path / "mypy.ini").write_text("[mypy]\nignore_missing_imports = True\nfollow_imports = skip\n")
    # PyO3 lists every name in `__all__`, which the stub need not repeat.
    (tmp_path / "allowed").write_text("latentia._core.__all__\n")
    options = ["--concise", "--mypy-config-file", "mypy.ini", "--allowlist", "allowed"]
    done = subprocess.run(
        [sys.executable, "-P", "-m", "mypy.stubtest", "latentia._core", *options],
        cwd=tmp_path,
        env=os.environ | {"MYPYPATH": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_package_imports_only_what_it_declares():
    """But for the modules that exist to serve another library."""
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
    names = [each.split(">")[0].removeprefix("python-").replace("-", "_") for each in project["dependencies"]]
    known, others = {"latentia", *names, *sys.stdlib_module_names}, set()
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = (getattr(node, "module", None) or node.names[0].name).partition(".")[0]
                others |= set() if module in known else {(path.parent.name, module)}
    assert others == {("bayes", "arviz"), ("sklearn", "sklearn")}


def test_every_data_set_is_listed_and_credited():
    functions = [name for name, _ in inspect.getmembers(lt.datasets, inspect.isfunction) if name[0] != "_"]
    assert functions == lt.datasets.__all__
    notice = (PACKAGE / "datasets" / "NOTICE").read_text("utf-8")
    assert all(f"{name}.csv" in notice for name in functions)


@pytest.mark.parametrize(
    ("name", "shape"),
    {
        "lsat6": (1000, 5),
        "lsat7": (1000, 5),
        "vitamin_a": (23682, 3),
        "election_1996": (944, 10),
        "rand_health": (20190, 10),
        "grunfeld": (220, 5),
        "nile": (100, 2),
        "us_economy": (203, 14),
    }.items(),
)
def test_the_data_sets_are_whole(name, shape):
    data = getattr(lt.datasets, name)()
    assert data.shape == shape
    assert data.notna().all(axis=None)


def test_the_lsat_tables_have_their_published_margins():
    # Bock and Lieberman (1970).
    assert lt.datasets.lsat6().sum().tolist() == [924, 709, 553, 763, 870]
    assert lt.datasets.lsat7().sum().tolist() == [828, 658, 772, 606, 843]
