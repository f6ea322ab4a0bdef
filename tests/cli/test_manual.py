"""The manual's links and examples."""

import re
from pathlib import Path

import pytest

from tests.guests import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def example(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


def test_the_api_example_speeds_up_the_tutorials_program(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("my.c").write_text(example("tutorial.md", "c").replace("frame < 100", "frame < 10"))
    exec(example("api.md", "python"), {})
    printed = capsys.readouterr().out
    assert printed.startswith("True ")
    assert "main patched" in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_arrives(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
