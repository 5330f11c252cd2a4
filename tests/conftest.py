import sys

import pytest


@pytest.fixture(autouse=True)
def _close_figures():
    """matplotlib warns once 20 are open, which would fail whichever test came next."""
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
