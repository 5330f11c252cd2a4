"""The manual's Python examples run, in order, each page in a namespace of its own."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import latentia as lt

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
        # Those that need R are run by r_bridge/cases/test_r_package.py.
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


@pytest.mark.filterwarnings("ignore::latentia.LatentiaWarning")
def test_the_calls_for_those_who_come_from_other_programs():
    model = "f1 =~ x1 + x2 + x3; f2 =~ x4 + x5 + x6"
    items, scales = [f"u{j}" for j in range(1, 7)], [f"x{j}" for j in range(1, 7)]
    data, row = lt.simulate(model.replace("x", "1*x") + "; f1 ~~ 0.5*f2", 400), np.arange(400)
    data[items] = (data[scales] > 0).astype(int)
    data = data.assign(g=row % 2, id=row // 8, w=1 + row % 3, age=np.sin(row))
    namespace = {"lt": lt, "data": data, "model": model, "items": items, "scales": scales}
    cells = re.findall(r"(?m)\| ([^|]*) \|$", (ROOT / "docs" / "coming-from.md").read_text("utf-8"))
    calls = [code for cell in cells for code in re.findall(r"`(.+?)`", cell)]
    assert len(calls) > 80
    for code in calls:
        exec(code if re.search(r"\b(lt|fit|classes)\.", code) else f"lt.sem({code!r}, data)", namespace)
    plt.close("all")
