"""latentia called from R, with R's habits: whole floats, integer NA, logicals and factors."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

MANUAL = Path(__file__).parents[2] / "docs" / "r.md"


def rscript(*arguments):
    # rpy2 describes its own embedded R in these, which would mislead another R process.
    environment = {
        name: value for name, value in os.environ.items() if not name.endswith("_SESSION_INITIALIZED")
    }
    environment["RETICULATE_PYTHON"] = sys.executable
    done = subprocess.run(
        ["Rscript", *arguments], env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def examples(language):
    blocks = re.findall(rf"^```{language}\n(.*?)^```", MANUAL.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return "\n".join(blocks)


@pytest.mark.parametrize("case", ["cfa", "cfa_with_integer_na", "lca", "errors"])
def test_from_r(case):
    assert rscript(Path(__file__).with_name("reticulate.R"), case).endswith("agrees\n")


def test_the_manuals_r_examples(tmp_path):
    (tmp_path / "manual.R").write_text(examples("r"), "utf-8")
    assert "visual" in rscript(tmp_path / "manual.R")


def test_the_manuals_bridge_examples(agrees):
    namespace = {}
    exec(examples("python"), namespace)
    agrees(namespace["differences"])
