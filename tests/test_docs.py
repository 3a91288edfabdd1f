"""Runs the manual: each page's Python and `adaptlab` lines, in order, in an empty folder."""

import re
import runpy
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import adaptlab as al
from adaptlab.cli import commands, main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_examples_run_and_its_links_lead_somewhere(page):
    names = {"__name__": "__main__"}
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", text(page), re.DOTALL):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        for arguments in re.findall(r"^adaptlab (.*)", code.replace("\\\n", ""), re.MULTILINE):
            assert main(shlex.split(arguments, comments=True)) == 0, arguments
    for target in re.findall(r"\]\((?!https:)([^)#]+)", text(page)):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("docs/filters.md", [*al.FILTERS, *(rule.__name__ for rule in al.FILTERS.values())]),
        ("docs/rules.md", al.rules.__all__),
        ("docs/commands.md", [path.stem for path in Path(*commands.__path__).glob("[a-z]*.py")]),
    ],
)
def test_nothing_public_is_left_out(page, names):
    assert [name for name in names if not re.search(rf"`{name}\b", text(page))] == []


def test_the_reference_lists_every_public_name():
    listed = {"rules", "theory", "FILTERS", *text("docs/reference.rst").split()}
    assert {*al.__all__, *al.theory.__all__, *al.rules.__all__} - listed == set()


def test_the_new_rule_example_draws_its_figure():
    runpy.run_path(ROOT / "examples" / "new_rule_figure.py")
    assert plt.imread("new-rule.png").std() > 0


def test_the_noise_control_example_makes_it_quiet(capsys):
    runpy.run_path(ROOT / "examples" / "noise_control.py")
    assert int(capsys.readouterr().out.split()[-3]) > 30
