"""Every example in the README and the docs runs, and prints what it says."""

import doctest
import inspect
import re

import pytest

import linreg_fast as lf

from .conftest import ROOT
from .subprocesses import run_python

PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text("utf-8")
]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path):
    """A comment after a print() states its output."""
    code = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S))
    printed = run_python(code, prelude="", cwd=tmp_path, PYTHONIOENCODING="utf-8")
    promised = "...".join(
        ["", *(line + "\n" for line in re.findall(r"^print\(.*\)  # (.*)$", code, re.M)), ""]
    )
    assert doctest.OutputChecker().check_output(promised, printed, doctest.ELLIPSIS), printed


def test_the_tour(backend, tmp_path):
    code = f"import runpy; runpy.run_path({str(ROOT / 'examples/tour.py')!r}, run_name='__main__')"
    printed = run_python(code, prelude="", cwd=tmp_path, LINREG_FAST_BACKEND=backend)
    assert "RMSE 6.7 kg" in printed and "13,177 steps" in printed
    assert len(list(tmp_path.glob("example_plots/*.png"))) == 7


def test_links_and_reference_are_whole():
    for page in ROOT / "README.md", *ROOT.glob("docs/*.md"):
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
    reference = (ROOT / "docs/api.md").read_text("utf-8")
    for name in lf.__all__:
        item = getattr(lf, name)
        members = (
            vars(item)
            if inspect.isclass(item)
            else inspect.signature(item).parameters
            if callable(item)
            else []
        )
        for word in name, *(member for member in members if not member.startswith("_")):
            assert re.search(rf"\b{word}\b", reference), (name, word)
