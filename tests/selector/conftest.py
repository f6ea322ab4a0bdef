from pathlib import Path

import pytest

from systemorph.sw.selector.building.builder import Builder
from systemorph.sw.selector.building.source_project import SourceProject


@pytest.fixture
def builder_for(tmp_path, monkeypatch):
    """Writes sources, given by file name, into a folder with a space in its name."""

    def make(files, *flags):
        project, work = tmp_path / "my project", tmp_path / "work files"
        for name, text in files.items():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).write_text(text)
        work.mkdir()
        monkeypatch.chdir(project)
        sources = [Path(name) for name in files if not name.endswith(".h")]
        return Builder(SourceProject(sources, flags, work), work)

    return make


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty current folder, with a space in its name."""
    (folder := tmp_path / "my game").mkdir()
    monkeypatch.chdir(folder)
    return folder
