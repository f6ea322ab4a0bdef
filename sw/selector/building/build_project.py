"""A program that the user's own build command makes, with our wrapper as its compiler."""

import json
import os
import pickle
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from systemorph.sw.errors import InputError
from systemorph.sw.processes.child import run_captured
from systemorph.sw.selector.building import backdating, recorder
from systemorph.sw.selector.building.sources import CFile, analyse_file
from systemorph.sw.selector.plan import FilePlan, Plan
from systemorph.sw.toolchain.command_line import CommandLine, read_command
from systemorph.sw.toolchain.gcc import GCC, BuildError, Mode, refuse_lto
from systemorph.sw.toolchain.link_map import LinkMap, linked_file_names, map_from_symbols
from systemorph.sw.toolchain.tools import require_tool

_SHOWN_LINES = 30  # of a failed build: more are likelier to hold the error, and to bury it
_OVERFLOW = re.compile(r"will not fit in region|overflowed by|is not within region")


class BuildProject:
    """`command` is a line for the shell that holds `{cc}` and makes `elf`.

    `try_out` gets the program of the first build, and may raise an error to save all the others.
    """

    def __init__(
        self,
        command: str,
        elf: Path,
        folder: Path,
        compiler: str = GCC,
        try_out: Callable[[Path], None] = lambda _: None,
    ) -> None:
        if "{cc}" not in command:
            raise InputError("--build needs {cc} where the compiler goes, as in 'make CC={cc}'")
        self._elf, self._folder = elf, folder
        self._command = command.replace("{cc}", shlex.quote(str(self._write_wrapper(compiler))))
        self._applied: Mapping[str, FilePlan] = {}
        self.owns_link = False

        commands = backdating.build_everything(elf, self._build)
        if linked_file_names(elf):  # a stripped program gets its own message
            try_out(elf)
        self._outputs: dict[str, set[Path]] = {}
        c_files: dict[str, CFile] = {}
        sources, linked = self._sources(commands), linked_file_names(elf)
        unused = []
        for path, (each, source) in sorted(sources.items()):
            refuse_lto(each.words)
            if source.name in linked:
                (own_folder := folder / str(len(c_files))).mkdir()
                c_files[path] = analyse_file(source, each.mode, each.compiler, own_folder)
            elif "CMakeFiles" not in Path(path).parts:  # CMake's own probes
                unused.append(path)
        self.unused_files = tuple(unused)
        own_modes = [file.own for file in c_files.values()]
        if sources and not linked:
            raise InputError(f"the selector reads the symbols of {elf}; leave out -s and strip")
        if sources and not c_files:
            raise InputError(f"{elf} holds no C file that the build compiled; check --elf")
        if not c_files:
            raise InputError(
                "the build compiled no C file with {cc}; "
                "if it was up to date, start the command with its clean step"
            )
        self.c_files: Mapping[str, CFile] = c_files
        self.default_mode: Mode = max(sorted(set(own_modes)), key=own_modes.count)
        self.fixed_files = tuple(self._fixed_files(elf))

    def link(self, plan: Plan, elf: Path) -> LinkMap:
        self._rebuild(plan)
        shutil.copyfile(self._elf, elf)
        return self._map(elf)

    def finish(self, plan: Plan) -> None:
        """Leaves the user's tree built under the plan, which must now fit its linker script."""
        self._rebuild(plan, strict=True)

    def abandon(self) -> None:
        """Leaves nothing from a trial looking up to date to the user's next build."""
        if (self._folder / recorder.TRIAL_PLAN).exists():
            backdating.backdate({self._elf}.union(*(self._outputs[path] for path in self.c_files)))

    def _write_wrapper(self, compiler: str) -> Path:
        found = require_tool(GCC) if compiler == GCC else shutil.which(compiler)
        if found is None:
            raise InputError(f"cannot find the compiler {compiler}")
        words = [sys.executable, "-P", "-m", recorder.__name__, str(self._folder)]
        wrapper = self._folder / GCC
        wrapper.write_text(
            f'#!/bin/sh\nexec {shlex.join([*words, str(Path(found).absolute())])} "$@"\n'
        )
        wrapper.chmod(0o755)
        return wrapper

    def _rebuild(self, plan: Plan, *, strict: bool = False) -> None:
        changed = {path for path, file in plan.files.items() if self._applied.get(path) != file}
        self._applied = {p: file for p, file in self._applied.items() if p not in changed}
        (self._folder / recorder.TRIAL_PLAN).write_bytes(pickle.dumps(plan))
        backdating.backdate({self._elf}.union(*(self._outputs[path] for path in changed)))
        if missed := changed - self._sources(self._build(strict=strict)).keys():
            raise InputError(
                f"the build did not compile {min(missed)} again when its object was out of date; "
                "give a command that always compiles, such as 'make -B CC={cc}'"
            )
        self._applied = plan.files

    def _build(self, *, strict: bool = False) -> list[CommandLine]:
        """A build that is only for profiling, such as all ARM, may be too big for the flash."""
        notes, overflow = self._folder / "commands", self._folder / recorder.OVERFLOW_FLAG
        shutil.rmtree(notes, ignore_errors=True)
        notes.mkdir()
        overflow.unlink(missing_ok=True)
        result = self._run()
        if result.returncode and not strict and _OVERFLOW.search(result.stdout):
            overflow.touch()
            result = self._run()
        if result.returncode:
            raise BuildError("\n".join(result.stdout.splitlines()[-_SHOWN_LINES:]))
        if not self._elf.is_file() or backdating.is_backdated(self._elf):
            raise InputError(f"the build did not write {self._elf}; check --elf")
        noted = sorted(json.loads(note.read_text()) for note in notes.iterdir())
        return [read_command(words, Path(folder)) for folder, words in noted]

    def _run(self) -> subprocess.CompletedProcess[str]:
        environment = {"SOURCE_DATE_EPOCH": "0", **os.environ, "LC_MESSAGES": "C"}
        return run_captured(["/bin/sh", "-c", self._command], environment, merge=True)

    def _sources(self, commands: list[CommandLine]) -> dict[str, tuple[CommandLine, Path]]:
        """The C files that were compiled and are still there, unlike a configure step's tests."""
        found: dict[str, tuple[CommandLine, Path]] = {}
        for command in commands:
            folder = command.compiler.folder or Path()
            for source in command.c_sources.values():
                output = folder / command.object_of(source)
                if folder.is_dir() and (folder / source).is_file() and not output.is_char_device():
                    path = os.path.relpath((folder / source).resolve())
                    found.setdefault(path, (command, source))
                    self._outputs.setdefault(path, set()).add(output)
        return found

    def _map(self, elf: Path) -> LinkMap:
        return map_from_symbols(elf, {path: set(file.modes) for path, file in self.c_files.items()})

    def _fixed_files(self, elf: Path) -> list[str]:
        """Whatever else has code in the program, in link order, by the name its object gives."""
        origins = dict.fromkeys(piece.origin for piece in self._map(elf).pieces)
        return [each.strip("()") for each in origins if each != "()" and each not in self.c_files]
