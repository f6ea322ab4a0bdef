"""`from systemorph import ...`, against the manual."""

import ast
import re
import subprocess
import sys
from importlib import import_module

import pytest

import systemorph
from tests.guests import ROOT

ROWS = re.findall(r"^\| (`.*?) \|.*\| `?([\w.]*)`? ?\|$", (ROOT / "docs/api.md").read_text(), re.M)
DOCUMENTED = {name: module for names, module in ROWS for name in re.findall(r"\w+", names)}


def test_it_offers_the_manuals_names_and_so_do_their_modules():
    assert set(systemorph.__all__) == set(DOCUMENTED) <= set(dir(systemorph))
    for name, module in DOCUMENTED.items():
        assert getattr(systemorph, name) is getattr(import_module(module or "systemorph"), name)


def test_a_type_checker_sees_the_same_names():
    tree = ast.parse((ROOT / "api/__init__.py").read_text())
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    typed = {each.asname: node.module for node in imports for each in node.names if each.asname}
    assert set(typed) == set(systemorph.__all__)
    for name, module in typed.items():
        assert getattr(systemorph, name) is getattr(import_module(module), name)


@pytest.mark.parametrize("module", ["systemorph", "systemorph.cli.simulate"])
def test_an_unknown_name_is_an_attribute_error(module):
    with pytest.raises(AttributeError, match=f"'{module}' has no attribute 'is_source'"):
        _ = import_module(module).is_source


def test_only_what_is_asked_for_is_loaded():
    script = "import sys; from systemorph import InputError; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    ours = {name for name in loaded if name.startswith("systemorph")}
    assert ours == {"systemorph", "systemorph.sw", "systemorph.sw.errors"}
