"""The manual's Python examples run, in order, each page in a namespace of its own."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text("utf-8")], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        # Those that need R are run by r_bridge/cases/test_reticulate.py.
        if "latentia_r" not in block[1]:
            padding = "\n" * text.count("\n", 0, block.start(1))  # Tracebacks then give the page's lines.
            exec(compile(padding + block[1], str(page), "exec"), namespace)
    plt.close("all")


@pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")
def test_the_demo_prints_both_fits(capsys):
    runpy.run_path(str(ROOT / "examples" / "demo.py"))
    printed = capsys.readouterr().out
    # Bollen's (1989) chi-square as lavaan gives it, and Agresti's (2002) three-class log-likelihood.
    assert "38.12" in printed
    assert "293.70" in printed
