"""Whole programs from Debian's source packages, each with an input to train on and another."""

import bz2
import shutil
import tomllib
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from systemorph.cli.bench.debian import source_archive, unpack
from systemorph.sim.harness.cache import cached, digest
from systemorph.sim.harness.progress import announce
from systemorph.sw.errors import InputError
from systemorph.sw.toolchain.gcc import GCC, build_uniform
from systemorph.sw.toolchain.tools import require_tool

FOLDER = "bench/packaged"
_ELF = "program.elf"


class Recipe(BaseModel, extra="forbid"):
    """Paths are relative to the package's tree, and those of sources are patterns."""

    kind: str
    package: str | None = None
    sources: list[str]
    except_sources: list[str] = []
    includes: list[str] = []
    flags: list[str] = []
    compressed: list[str] = []  # files that get a .bz2 copy, for an input
    training: tuple[str, ...]
    measuring: tuple[str, ...]


class Built(NamedTuple):
    elf: Path
    tree: Path  # which holds its inputs
    archive: str | None  # the name, which has the version


def find_recipes(checkout: Path) -> dict[str, Recipe]:
    path = checkout / FOLDER / "programs.toml"
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
        if table.pop("version", None) != 1:
            raise ValueError("it must begin with `version = 1`")
        recipes = {name: Recipe.model_validate(entry) for name, entry in table.items()}
    except OSError:
        raise InputError(
            f"{checkout} has no {FOLDER}/; run this in a systemorph checkout"
        ) from None
    except ValueError as error:
        raise InputError(f"cannot use {path}: {error}") from None
    if same := [name for name, each in recipes.items() if each.training == each.measuring]:
        raise InputError(f"{same[0]} would be measured on the input that it is trained on")
    return recipes


def build(name: str, recipe: Recipe, checkout: Path) -> Built:
    """All ARM at -O2, as the rest of the suite is. The build is cached."""
    ours = checkout / FOLDER
    archive = source_archive(recipe.package) if recipe.package else None

    def compile_in(tree: Path) -> None:
        announce(f"Building {name}")
        if archive:
            unpack(archive, tree)
        shutil.copytree(ours, tree / "ours")
        for file in recipe.compressed:
            (tree / f"{file}.bz2").write_bytes(bz2.compress((tree / file).read_bytes()))
        unwanted = {path for pattern in recipe.except_sources for path in tree.glob(pattern)}
        sources = {path for pattern in recipe.sources for path in tree.glob(pattern)} - unwanted
        flags = [f"-I{tree / folder}" for folder in recipe.includes] + recipe.flags
        flags.append(f"-ffile-prefix-map={tree}=.")  # or the cache's path would move the data
        build_uniform(sorted(sources), tree / _ELF, thumb=False, flags=flags)

    files = sorted(path for path in ours.rglob("*") if path.is_file() and path.suffix != ".toml")
    how = recipe.model_dump(exclude={"kind", "training", "measuring"})
    key = digest(how, archive, Path(require_tool(GCC)), *files)
    tree = cached("bench", f"{name}-{key}", compile_in)
    return Built(tree / _ELF, tree, archive.name if archive else None)
