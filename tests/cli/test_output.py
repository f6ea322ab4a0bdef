"""Two commands that meet in one folder, or at one program."""

import shutil
from pathlib import Path

import pytest

from systemorph import select, simulate
from systemorph.cli.output import claim_folder
from systemorph.cli.simulate import api
from systemorph.sw.errors import InputError
from tests.guests import build_assembly


def test_a_folder_in_use_is_refused_under_any_name_and_then_free_again(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "out")
    with claim_folder(tmp_path / "out"):
        with pytest.raises(InputError, match="another systemorph is writing"):
            simulate([Path("missing.c")], out=tmp_path / "out")
        with pytest.raises(InputError, match="another systemorph is writing"):
            select([Path("missing.c")], budget="0%", out=tmp_path / "link")
    with pytest.raises(InputError, match=r"missing\.c does not exist"):
        simulate([Path("missing.c")], out=tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())


def test_a_program_that_is_rebuilt_between_the_two_runs_is_refused(tmp_path, monkeypatch):
    elf = Path(shutil.copy(build_assembly("exit"), tmp_path))
    monkeypatch.setattr(api, "cosimulate", lambda *_: shutil.copy(build_assembly("nop; exit"), elf))
    with pytest.raises(InputError, match="rebuilt while it was being simulated"):
        simulate([elf], out=tmp_path)
