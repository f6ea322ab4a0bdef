"""Making the user's build compile again, by dating its objects back.

`make -B` would also remake files that the user has edited since, such as a copied config.h.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePath

from elftools.common.exceptions import ELFError

from systemorph.sw.toolchain.command_line import CommandLine
from systemorph.sw.toolchain.elf import read_elf
from systemorph.sw.toolchain.link_map import linked_file_names
from systemorph.sw.toolchain.objects import function_symbols, is_arm_object

_LONG_AGO_NS = 10**9
_OBJECT_SUFFIXES = (".o", ".obj")
_BUILT_SUFFIXES = (*_OBJECT_SUFFIXES, ".a")
_MOST_FOLDERS = 20_000  # of a tree around the project; more finds more, and takes seconds


def backdate(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            os.utime(path, ns=(_LONG_AGO_NS, _LONG_AGO_NS))


def is_backdated(path: Path) -> bool:
    return path.is_file() and path.stat().st_mtime_ns == _LONG_AGO_NS


def build_everything(elf: Path, build: Callable[[], list[CommandLine]]) -> list[CommandLine]:
    """The commands of a clean build, from a tree that may be built already.

    Objects below the program or the current folder are dated back first. What that build links
    then leads to any that lie elsewhere. Those that are not made again, such as prebuilt ones,
    get their dates back.
    """
    dates: dict[Path, os.stat_result] = {}

    def build_again(paths: Iterable[Path]) -> list[CommandLine]:
        outdated = {path: path.stat() for path in (elf.resolve(), *paths) if path.is_file()}
        dates.update(outdated)
        backdate(outdated)
        return build()

    try:
        near = {*_built_files(Path.cwd()), *_built_files(elf.parent.resolve())}
        commands = build_again(near)
        if elsewhere := _objects_left_alone(elf, commands) - near:
            commands += build_again(elsewhere)
        return commands
    finally:
        for path, date in dates.items():
            if is_backdated(path):
                os.utime(path, ns=(date.st_atime_ns, date.st_mtime_ns))


def _objects_left_alone(elf: Path, commands: Sequence[CommandLine]) -> set[Path]:
    """Objects in the program that none of the commands made, even if none of them linked it."""
    made = {path for command in commands if not command.links for path in _outputs(command)}
    inputs = {path for command in commands if command.links for path in _link_inputs(command)}
    compiled = {PurePath(word).name for command in commands for word in command.words}
    symbols = read_elf(elf).symbols
    sources = linked_file_names(elf) - compiled
    stems = {PurePath(name).stem for name in sources}

    def is_linked(path: Path) -> bool:
        with suppress(OSError, ELFError):
            return (
                any(stem in path.name for stem in stems)
                and is_arm_object(path)
                and bool(linked_file_names(path) & sources)
                and any(function.name in symbols for function in function_symbols(path))
            )
        return False

    found = {path for tree in _trees_around(inputs) for path in _built_files(tree, _MOST_FOLDERS)}
    objects = {path for path in inputs | found if path.name.endswith(_OBJECT_SUFFIXES)} - made
    return {path for path in objects if path in inputs or is_linked(path)}


def _outputs(command: CommandLine) -> Iterator[Path]:
    return ((command.folder / name).resolve() for name in command.outputs)


def _link_inputs(command: CommandLine) -> Iterator[Path]:
    """Its objects and archives, and the archives in the folders that it names with -L."""
    folder, words = command.folder, command.words
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if word.startswith("-L"):
            yield from (folder / (word[2:] or following)).resolve().glob("lib*.a")
        elif word.endswith(_BUILT_SUFFIXES) and (folder / word).is_file():
            yield (folder / word).resolve()


def _trees_around(inputs: Iterable[Path]) -> set[Path]:
    """The checkout, or else the parent folder; and what joins each input to the current folder."""
    here = Path.cwd()
    checkout = next((each for each in (here, *here.parents) if (each / ".git").exists()), None)
    trees = {checkout or here.parent}
    for path in inputs:
        trees |= {path.parent, Path(os.path.commonpath([here, path]))}
    # A home folder, or one such as /opt, is no project.
    trees = {tree for tree in trees if len(tree.parts) > 2 and tree != Path.home()}
    return {tree for tree in trees if trees.isdisjoint(tree.parents)}


def _built_files(top: Path, most_folders: int | None = None) -> Iterator[Path]:
    for folder, subfolders, names in islice(os.walk(top), most_folders):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        paths = (Path(folder, name) for name in names if name.endswith(_BUILT_SUFFIXES))
        yield from (path for path in paths if not path.is_symlink())
