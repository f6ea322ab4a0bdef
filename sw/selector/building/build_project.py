"""A program that the user's own build command makes, with our wrapper as its compiler."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from systemorph.sw.errors import InputError
from systemorph.sw.selector.building import backdating
from systemorph.sw.selector.building.compilation import Compiled
from systemorph.sw.selector.building.recorder import Note, Trial
from systemorph.sw.selector.building.sources import AS_GIVEN, CFile, describe_file
from systemorph.sw.selector.building.wrapped_build import CommandKey, WrappedBuild, key_of
from systemorph.sw.selector.plan import Plan
from systemorph.sw.toolchain.command_line import CommandLine
from systemorph.sw.toolchain.gcc import GCC, Mode
from systemorph.sw.toolchain.link_map import (
    LTO_ORIGIN,
    LinkMap,
    linked_file_names,
    map_from_symbols,
)

# These write files that describe the code, such as listings, of which we keep no copies.
_SIDE_FILE_FLAG = re.compile(
    r"-(gsplit-dwarf|-?save-temps|Wa,|Xassembler|-?coverage|d[a-zA-Z]+$"
    r"|f(stack-usage|callgraph-info|dump|opt-info|test-coverage|save-optimization))"
)
# A target's own sources, such as those of a unity build, are in CMakeFiles/TARGET.dir.
_CMAKE_PROBE = re.compile(r"(^|/)CMakeFiles/(?![^/]+\.dir/)")
_Result = tuple[bool, tuple[int, ...]]  # whether the link was told of mixed modes, and its objects


class BuildProject:
    """`command` is a line for the shell that holds `{cc}` or the like, and makes `elf`.

    It runs once as it is, and once with every function switched. Later, a file is compiled only
    if no earlier object of it suits the plan. `try_out` gets the program of the first build, and
    may raise an error to save all the others.
    """

    def __init__(
        self,
        command: str,
        elf: Path,
        folder: Path,
        compiler: str = GCC,
        try_out: Callable[[Path], None] = lambda _: None,
    ) -> None:
        self._elf, self._folder = elf, folder
        self._build = WrappedBuild(command, elf, folder, compiler)
        self.owns_link = False
        self._made: defaultdict[CommandKey, list[Note]] = defaultdict(list)
        """Every result of each command that compiles for the program."""
        self._in_tree: dict[CommandKey, Note] = {}
        self._programs: dict[_Result, Path] = {}
        self._has_tried = False

        notes: dict[CommandKey, Note] = {}

        def build_as_given() -> list[CommandLine]:
            made = self._build.run(Trial({}, AS_GIVEN))
            notes.update(made)
            return [note.command for note in made.values()]

        backdating.build_everything(elf, build_as_given)
        self._paths, self.unused_files = self._sort_sources(notes)
        """For each source's real path, its name in the plan."""
        try_out(elf)
        used = {key: note for key, note in notes.items() if note.files.keys() & self._paths}
        self.c_files: Mapping[str, CFile] = self._describe(used.values())
        self._take(used, Trial({}))
        own_modes = [file.own for file in self.c_files.values()]
        self.default_mode: Mode = max(sorted(set(own_modes)), key=own_modes.count)
        self.fixed_files = tuple(self._fixed_files())

        files = {source: self.c_files[path] for source, path in self._paths.items()}
        orders = {source: file.orders_to_switch_all() for source, file in files.items()}
        try:
            self._rebuild(Trial(orders, mixed=any(file.restrictions for file in files.values())))
        except BaseException:
            self.abandon()
            raise
        self.c_files = self._describe(note for made in self._made.values() for note in made)

    def link(self, plan: Plan, elf: Path) -> LinkMap:
        trial = self._trial(plan)
        suitable = self._suitable(trial)
        is_complete = len(suitable) == len(self._made)
        program = self._programs.get(self._result(suitable, trial)) if is_complete else None
        if program is None:
            self._rebuild(trial)
        shutil.copyfile(program or self._elf, elf)
        return self._map(elf)

    def finish(self, plan: Plan) -> None:
        """Leaves the user's tree built under the plan, which must now fit its linker script."""
        self._rebuild(self._trial(plan), final=True)

    def abandon(self) -> None:
        """Leaves nothing from a trial looking up to date to the user's next build."""
        if self._has_tried:
            backdating.backdate(self._outputs(self._made))

    def _sort_sources(
        self, notes: Mapping[CommandKey, Note]
    ) -> tuple[dict[str, str], tuple[str, ...]]:
        """Those of the program, and the others that are still there, unlike a configure step's."""
        linked = linked_file_names(self._elf)
        strangers = _other_programs(notes.values(), self._elf)
        paths, unused = {}, set()
        for key, note in notes.items():
            folder, outputs = note.command.folder, note.command.outputs
            if not folder.is_dir() or any((folder / name).is_char_device() for name in outputs):
                continue
            for source in filter(os.path.isfile, note.files):
                path = os.path.relpath(source)
                is_probe = bool(_CMAKE_PROBE.search(path))
                if note.files[source].report.has_lto:
                    is_used = bool(linked) and not is_probe and key not in strangers
                else:
                    is_used = Path(source).name in linked
                if is_used:
                    paths[source] = path
                elif not is_probe:
                    unused.add(path)
        if unused and not linked:
            raise InputError(
                f"the selector reads the symbols of {self._elf}; leave out -s and strip"
            )
        if unused and not paths:
            raise InputError(f"{self._elf} holds no file that the build compiled; check --elf")
        if not paths:
            raise InputError(
                "the build compiled no C file or C++ file with {cc}; "
                "if it was up to date, start the command with its clean step"
            )
        return paths, tuple(sorted(unused - set(paths.values())))

    def _describe(self, notes: Iterable[Note]) -> dict[str, CFile]:
        results: defaultdict[str, list[Compiled]] = defaultdict(list)
        for note in notes:
            for source in note.files.keys() & self._paths:
                results[self._paths[source]].append(note.files[source])
        return {path: describe_file(results[path]) for path in sorted(results)}

    def _trial(self, plan: Plan) -> Trial:
        orders = {
            source: self.c_files[path].orders(plan, plan.files[path])
            for source, path in self._paths.items()
        }
        return Trial(orders, mixed=plan.is_mixed)

    def _suitable(self, trial: Trial) -> dict[CommandKey, Note]:
        """The earlier results that the trial can use."""
        return {
            key: note
            for key, notes in self._made.items()
            for note in (*notes, self._in_tree.get(key))
            if note
            and all(
                note.files[source].satisfies(trial.orders[source])
                for source in note.files.keys() & self._paths
            )
        }

    def _result(self, notes: Mapping[CommandKey, Note], trial: Trial) -> _Result:
        has_lto = any(file.has_lto for file in self.c_files.values())
        return trial.mixed and has_lto, tuple(id(notes.get(key)) for key in self._made)

    def _rebuild(self, trial: Trial, *, final: bool = False) -> None:
        suitable = self._suitable(trial)
        for key, note in list(suitable.items()) if final else ():
            has_side_files = any(map(_SIDE_FILE_FLAG.match, note.command.words))
            if has_side_files and note is not self._made[key][-1]:
                del suitable[key]
        changed = self._made.keys() - {
            k for k, it in suitable.items() if it is self._in_tree.get(k)
        }
        for key in changed:  # if the build fails, what it has made of them is not known
            self._in_tree.pop(key, None)
        self._has_tried = True
        backdating.backdate(self._outputs(changed))
        notes = self._build.run(trial, suitable, may_overflow=not final)
        compiled = {source for note in notes.values() for source in note.files}
        wanted = {source for key in changed for source in self._made[key][0].files}
        if missed := (wanted & self._paths.keys()) - compiled:
            raise InputError(
                f"the build did not compile {self._paths[min(missed)]} again when its object was "
                "out of date; give a command that always compiles, such as 'make -B CC={cc}'"
            )
        self._take(notes, trial)

    def _take(self, notes: Mapping[CommandKey, Note], trial: Trial) -> None:
        """Records what the tree now holds."""
        for key, note in notes.items():
            if note.files.keys() & self._paths:
                self._in_tree[key] = note
                if not any(note is earlier for earlier in self._made[key]):
                    self._made[key].append(note)
        program = self._folder / f"program-{len(self._programs)}.elf"
        program = self._programs.setdefault(self._result(self._in_tree, trial), program)
        shutil.copyfile(self._elf, program)

    def _outputs(self, keys: Iterable[CommandKey]) -> set[Path]:
        commands = (self._made[key][0].command for key in keys)
        return {self._elf, *(each.folder / name for each in commands for name in each.outputs)}

    def _map(self, elf: Path) -> LinkMap:
        files = self.c_files.items()
        return map_from_symbols(elf, {path: set(file.symbols) for path, file in files})

    def _fixed_files(self) -> list[str]:
        """Whatever else has code in the program, in link order, by the name its object gives."""
        origins = dict.fromkeys(piece.origin for piece in self._map(self._elf).pieces)
        ours = {"()", LTO_ORIGIN, *self.c_files}
        return [origin.strip("()") for origin in origins if origin not in ours]


def _other_programs(notes: Iterable[Note], elf: Path) -> set[CommandKey]:
    """The commands that compile a `main` for another program than `elf`, as far as links show."""
    notes = list(notes)

    def outputs(command: CommandLine) -> set[Path]:
        return {(command.folder / name).resolve() for name in command.outputs}

    links = [note.command for note in notes if elf.resolve() in outputs(note.command)]
    named = {(link.folder / word).resolve() for link in links for word in link.words}
    mains = {
        key_of(note.command): not outputs(note.command).isdisjoint({elf.resolve(), *named})
        for note in notes
        if any("main" in each.report.modes for each in note.files.values())
    }
    return {key for key, is_linked in mains.items() if not is_linked and any(mains.values())}
