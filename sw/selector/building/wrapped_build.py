"""The user's build command, with our wrappers in place of `{cc}`, `{cxx}` and `{launcher}`."""

import os
import pickle
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from subprocess import CompletedProcess

from systemorph.sw.errors import InputError
from systemorph.sw.processes.child import run_captured
from systemorph.sw.selector.building import backdating, recorder
from systemorph.sw.selector.building.recorder import Note, Trial
from systemorph.sw.toolchain.command_line import CommandLine, read_command
from systemorph.sw.toolchain.gcc import GCC, BuildError
from systemorph.sw.toolchain.plugin import ensure_plugin
from systemorph.sw.toolchain.tools import require_tool

CommandKey = tuple[Path, Sequence[str]]
"""A command's folder, and its outputs or else its words: flags may change from build to build."""

_SHOWN_LINES = 30  # of a failed build: more are likelier to hold the error, and to bury it
_OVERFLOW = re.compile(r"will not fit in region|overflowed by|is not within region")
_PLACEHOLDERS = ("{cc}", "{cxx}", "{launcher}")


def key_of(command: CommandLine) -> CommandKey:
    return command.folder, tuple(command.outputs or command.arguments)


class WrappedBuild:
    def __init__(self, command: str, elf: Path, folder: Path, compiler: str) -> None:
        if not any(placeholder in command for placeholder in _PLACEHOLDERS):
            raise InputError("--build needs {cc} where the compiler goes, as in 'make CC={cc}'")
        self._elf, self._folder, self._command = elf, folder, command
        (folder / recorder.STORE).mkdir()
        # Build tools find the archiver by the compiler's name, so the wrappers have GCC's.
        if "{cc}" in command:
            self._wrap("{cc}", GCC, [_find_gcc(compiler)])
        if "{cxx}" in command:
            name = re.sub(r"gcc(?=[^/]*$)", "g++", _find_gcc(compiler))
            self._wrap("{cxx}", GCC.replace("gcc", "g++"), [_find_gcc(name)])
        self._wrap("{launcher}", "launcher", [])

    def run(
        self, trial: Trial, reusable: Mapping[CommandKey, Note] = {}, *, may_overflow: bool = True
    ) -> dict[CommandKey, Note]:
        """The commands that ran. One in `reusable` just gets copies of the files that it made.

        A build that is only for profiling, such as all ARM, may be too big for the flash.
        """
        notes, reused = self._folder / recorder.NOTES, self._folder / "reused"
        shutil.rmtree(notes, ignore_errors=True)
        notes.mkdir()
        reused.write_text("")
        copied = [note for note in reusable.values() if note.copies]
        script = "\n".join(_reuse_script(copied, reused))
        (self._folder / "reuse.sh").write_text(script, errors="surrogateescape")

        result = self._run(trial)
        if result.returncode and may_overflow and _OVERFLOW.search(result.stdout):
            result = self._run(trial._replace(may_overflow=True))
        if result.returncode:
            if (refusal := self._folder / recorder.REFUSAL).exists():
                raise InputError(refusal.read_text())
            raise BuildError("\n".join(result.stdout.splitlines()[-_SHOWN_LINES:]))
        if not self._elf.is_file() or backdating.is_backdated(self._elf):
            raise InputError(f"the build did not write {self._elf}; check --elf")
        made = [copied[int(number)] for number in reused.read_text().split()]
        in_order = sorted(notes.iterdir(), key=lambda path: path.stat().st_mtime_ns)
        made += [pickle.loads(path.read_bytes()) for path in in_order]
        return dict(sorted({key_of(note.command): note for note in made}.items()))

    def _run(self, trial: Trial) -> CompletedProcess[str]:
        (self._folder / recorder.REFUSAL).unlink(missing_ok=True)
        (self._folder / recorder.TRIAL).write_bytes(pickle.dumps(trial))
        environment = {"SOURCE_DATE_EPOCH": "0", **os.environ, "LC_MESSAGES": "C"}
        environment["CCACHE_DISABLE"] = "1"  # ahead of our wrapper, it would repeat the first build
        return run_captured(["/bin/sh", "-c", self._command], environment, merge=True)

    def _wrap(self, placeholder: str, name: str, driver: Sequence[str]) -> None:
        start = f"from {recorder.__name__} import main; main()"
        record = shlex.join([sys.executable, "-P", "-c", start, str(self._folder)])
        wrapper = self._folder / name
        wrapper.write_text(
            f'#!/bin/sh\nset -- {shlex.join(driver)} "$@"\n'
            f'. {shlex.quote(str(self._folder / "reuse.sh"))}\nexec {record} "$@"\n'
        )
        wrapper.chmod(0o755)
        self._command = self._command.replace(placeholder, shlex.quote(str(wrapper)))


def _find_gcc(compiler: str) -> str:
    """Refuses here, in one line, a compiler that the build could not use."""
    found = require_tool(GCC) if compiler == GCC else shutil.which(compiler)
    if found is None:
        raise InputError(f"cannot find the compiler {compiler}")
    ensure_plugin(read_command([compiler, "-xc", "-c", os.devnull], Path.cwd()))
    return str(Path(found).absolute())


def _reuse_script(notes: Sequence[Note], log: Path) -> Iterator[str]:
    """In the shell, since starting Python would cost far more than the copies do."""
    yield 'case "$(pwd -P) $*" in'
    for number, (command, _, copies) in enumerate(notes):
        words = " ".join([str(command.folder), *command.driver, *command.arguments])
        steps = [shlex.join(["rm", "-f", "--", *copies])]  # a compiler cache may have linked them
        steps += [f"cat {shlex.quote(kept)} >{shlex.quote(name)}" for name, kept in copies.items()]
        steps.append(f"echo {number} >>{shlex.quote(str(log))}")
        yield f"{shlex.quote(words)}) {' && '.join(steps)}; exit;;"
    yield "esac\n"
