"""The R package: its generated files, its own tests, the manual's examples and R CMD check."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "r_bridge" / "package"


def run(*command, folder, **variables):
    # rpy2 describes its own embedded R in these, which would mislead another R process.
    environment = {
        name: value for name, value in os.environ.items() if not name.endswith("_SESSION_INITIALIZED")
    }
    environment |= {"RETICULATE_PYTHON": sys.executable, "MPLBACKEND": "Agg", **variables}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def rscript(tmp_path_factory):
    """Runs R with the package installed in a library of its own."""
    library = tmp_path_factory.mktemp("library")
    run(
        "R",
        "CMD",
        "INSTALL",
        "--no-docs",
        "--no-byte-compile",
        "--clean",
        "-l",
        library,
        PACKAGE,
        folder=library,
    )
    variables = {"R_LIBS": str(library), "LATENTIA_TESTS": str(ROOT / "tests")}
    return lambda *arguments: run("Rscript", *arguments, folder=library, **variables)


def examples(language):
    manual = (ROOT / "docs" / "r.md").read_text("utf-8")
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", manual, re.DOTALL | re.MULTILINE))


def test_the_generated_files_are_current():
    stale = runpy.run_path(str(ROOT / "r_bridge" / "generate.py"))["stale"]()
    assert not stale, "run `make r-package`"


def test_the_packages_own_tests(rscript):
    options = 'package = "latentia", load_package = "installed", reporter = "check", stop_on_warning = TRUE'
    printed = rscript(
        "-e", f"testthat::test_dir(commandArgs(TRUE), {options})", PACKAGE / "tests" / "testthat"
    )
    assert "FAIL 0 | WARN 0 | SKIP 0" in printed


def test_the_manuals_r_examples_and_plain_reticulate(rscript, tmp_path):
    """Without the package, reticulate's own conversions must serve too."""
    plain = Path(__file__).with_name("reticulate.R").read_text("utf-8")
    (tmp_path / "both.R").write_text(f"{examples('r')}\n{plain}", "utf-8")
    assert rscript(tmp_path / "both.R").endswith("agrees\n")


def test_the_manuals_bridge_examples(agrees):
    namespace = {}
    exec(examples("python"), namespace)
    agrees(namespace["differences"])


@pytest.mark.full
def test_r_cmd_check(tmp_path):
    # The check would read CRAN's index to look for cycles. An empty repository keeps it off the network.
    (tmp_path / "src" / "contrib").mkdir(parents=True)
    (tmp_path / "src" / "contrib" / "PACKAGES").touch()
    names = ["CRAN", "BioCsoft", "BioCann", "BioCexp"]
    rows = [f"{name}\t{name}\t{tmp_path.as_uri()}\tTRUE\tTRUE\tTRUE\tTRUE\n" for name in names]
    listing = tmp_path / "repositories"
    listing.write_text("menu_name\tURL\tdefault\tsource\twin.binary\tmac.binary\n" + "".join(rows))
    run("R", "CMD", "build", PACKAGE, folder=tmp_path)
    command = ["R", "CMD", "check", "--no-manual", *tmp_path.glob("*.tar.gz")]
    printed = run(*command, folder=tmp_path, R_REPOSITORIES=str(listing))
    assert "Status: OK" in printed, printed
