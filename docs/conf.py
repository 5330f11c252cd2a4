"""The site's contents follow the README's table, and its reference follows the public names."""

import importlib
import inspect
import re
from pathlib import Path

import latentia
from latentia.results.calls import Recorded
from latentia.saving import catalog

project, release = "latentia", latentia.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_theme, html_title = "furo", "latentia"
myst_heading_anchors = 3
default_role = "py:obj"
# An argument in backticks may share its name with members of several classes.
suppress_warnings = ["ref.python"]
autodoc_typehints = "none"
autodoc_class_signature = "separated"
napoleon_google_docstring = False

HERE = Path(__file__).parent


def front_page():
    """The README, with its links as seen from here, and the pages in the order of its table."""
    readme = (HERE.parent / "README.md").read_text("utf-8")
    listed = re.findall(r"(?m)^\| \[.*?\]\(docs/([\w-]+)\.md\)", readme)
    pages = dict.fromkeys([*listed, *sorted(page.stem for page in HERE.glob("*.md")), "api"])
    text = re.sub(r"\]\((?!https?:|#)", "](../", readme).replace("](../docs/", "](")
    return "\n".join([text, "```{toctree}", ":hidden:", *(page for page in pages if page != "index"), "```"])


def results():
    """Every type that a public function returns, and their bases."""
    kinds = {base for name in catalog.places() for base in catalog.class_of(name).__mro__}
    others = [importlib.import_module("latentia.diagnosis.result").Diagnosis, *Recorded.__bases__]
    found = [kind for kind in kinds if issubclass(kind, Recorded) and kind is not Recorded] + others
    return sorted(
        (kind for kind in found if not kind.__name__.startswith("_")), key=lambda kind: kind.__name__
    )


def reference():
    public = {name: getattr(latentia, name) for name in sorted(latentia.__all__)}
    shown = "\n   :members:\n   :show-inheritance:\n   :exclude-members: __init__, __new__, of"
    inherited = "set_output, get_metadata_routing\n   :inherited-members: BaseEstimator"
    parts = {
        "Functions": [f"autofunction:: {name}" for name in public if inspect.isfunction(public[name])],
        "Errors and warnings": [
            f"autoexception:: {name}" for name in public if inspect.isclass(public[name])
        ],
        "Results": [f"autoclass:: {kind.__module__}.{kind.__name__}{shown}" for kind in results()],
        "Data sets": ["automodule:: latentia.datasets\n   :members:"],
        "scikit-learn": [f"automodule:: latentia.sklearn{shown}, {inherited}"],
    }
    lines = ["", ".. currentmodule:: latentia"]
    for title, entries in parts.items():
        lines += [f"{title}\n{'-' * len(title)}", *(f".. {entry}" for entry in entries)]
    return "\n\n".join(lines) + "\n"


def complete(app, name, source):
    source[0] += {"index": front_page, "api": reference}.get(name, str)()


def without_signature(app, what, name, value, options, lines):
    """A dataclass without a docstring is given its signature as one."""
    if what == "class" and lines and lines[0].startswith(f"{value.__name__}("):
        lines.clear()


def setup(app):
    app.connect("autodoc-process-docstring", without_signature)
    app.connect("source-read", complete)
