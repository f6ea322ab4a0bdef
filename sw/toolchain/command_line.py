"""What a GCC command from the user's own build does. GCC itself says, when given `-###`."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import NamedTuple

from systemorph.sw.errors import InputError, ToolError
from systemorph.sw.processes.child import Group, run
from systemorph.sw.toolchain.mode import Mode, mode_of

MAX_RESPONSE_FILES = 100

_DRIVER = r"(^|-)(gcc|cc|g\+\+|c\+\+|clang|clang\+\+)(-[\d.]+)?$"
_QUOTED = r'"(?:\\.|[^"\\])*"'
_FRONT_ENDS = ("cc1", "cc1plus")
_MAKES_NO_CODE = ("-E", "-fsyntax-only", "--output-pch")
_PLUGIN_FOLDER = "-iplugindir="


class CommandLine(NamedTuple):
    """Paths are as the command gives them, from `folder`."""

    driver: Sequence[str]
    """GCC, after any launcher such as ccache or env."""
    arguments: Sequence[str]
    folder: Path
    environment: Mapping[str, str]
    compiler_words: Sequence[str] = ()
    """What the C and C++ compilers are given, if the command makes code from either language."""
    outputs: Sequence[str] = ()
    """The program, or else the objects, or else the assembly."""
    dependency_files: Sequence[str] = ()
    links: bool = False
    preprocesses_assembly: bool = False
    plugin_folder: str = ""

    @property
    def words(self) -> list[str]:
        """With response files read in."""
        return [*self.driver, *_expand(self.arguments, self.folder)]

    @property
    def mode(self) -> Mode:
        return mode_of(self.compiler_words)

    @property
    def has_lto(self) -> bool:
        flags = [word for word in self.compiler_words if word.startswith(("-flto", "-fno-lto"))]
        return any(flag.partition("=")[0] == "-flto" for flag in flags) and flags[-1] != "-fno-lto"

    @property
    def reads_standard_input(self) -> bool:
        pairs = pairwise(self.compiler_words)
        return any(word == "-" and flag not in ("-o", "-MF", "-dumpbase") for flag, word in pairs)

    def input_files(self) -> set[str]:
        """The real paths of the sources, among those of other files that the compilers read."""
        paths = (self.folder / word for word in self.compiler_words if word[:1] not in "-@")
        return {os.path.realpath(path) for path in paths if os.path.isfile(path)}  # noqa: PTH113

    def predefined_macros(self, mode: Mode) -> set[str]:
        """Each as `NAME=VALUE`."""
        machine = [word for word in self.compiler_words if word.startswith("-m")]
        listing, _ = _ask(self, [*machine, f"-m{mode}", "-E", "-dM", "-xc", os.devnull])
        return {"=".join(line.split(" ", 2)[1:]) for line in listing.splitlines()}


def read_command(
    words: Sequence[str], folder: Path, environment: Mapping[str, str] = os.environ
) -> CommandLine:
    """A command that GCC would reject does nothing. One that does not run GCC is refused."""
    start = _driver_length(words)
    command = CommandLine(tuple(words[:start]), tuple(words[start:]), folder, environment)
    # Naming a plugin makes GCC say where its plugins are kept.
    _, script = _ask(command, ["-###", "-fplugin=none", *command.arguments])
    if "COLLECT_GCC=" not in script:
        require_gcc(command)
    if "-###" in command.arguments:
        return command

    compiler_words, assembly_files, outputs, dependency_files = [], [], [], []
    for tool, *job in _jobs(script):
        values = dict(pairwise(job))
        if tool in _FRONT_ENDS:
            files = [values[flag] for flag in ("-MD", "-MMD", "-MF") if flag in values]
            dependency_files += files[-1:]
            if "-lang-asm" in job:
                command = command._replace(preprocesses_assembly=True)
            elif "help-dummy" not in job and not any(w.startswith(_MAKES_NO_CODE) for w in job):
                compiler_words += job
                assembly_files.append(values.get("-o", ""))
        elif tool == "as":
            outputs.append(values.get("-o", ""))
        else:
            command, outputs = command._replace(links=True), [values.get("-o", "a.out")]
    folder_named = re.search(f'"{_PLUGIN_FOLDER}(.*?)"', script)
    return command._replace(
        compiler_words=compiler_words,
        outputs=outputs or assembly_files,
        dependency_files=dependency_files,
        plugin_folder=folder_named[1] if folder_named else "",
    )


def require_gcc(command: CommandLine) -> None:
    if "COLLECT_GCC=" not in _ask(command, ["-###"])[1]:
        raise InputError(
            f"{' '.join(command.driver)} is not GCC, and only GCC can be given a mode for each "
            "function; name arm-none-eabi-gcc"
        )


def ask_plugin_folder(command: CommandLine) -> str:
    return _ask(command, ["-print-file-name=plugin"])[0].rstrip("\n")


def _driver_length(words: Sequence[str]) -> int:
    """Up to the first word that is named as compilers are. A script may have any name."""
    for index, word in enumerate(words):
        is_value = "=" in word or (index and words[index - 1] in ("-o", "--output"))
        if not is_value and not word.startswith("-") and re.search(_DRIVER, Path(word).name):
            return index + 1
    for index, word in enumerate(words[1:], 1):
        if word[:1] in "-@" or re.search(r"\.([cCisSoa]|cc|cpp|cxx|c\+\+|ii|obj)$", word):
            return index
    return len(words)


def _ask(command: CommandLine, arguments: Sequence[str]) -> tuple[str, str]:
    words = [*command.driver, *arguments]
    options = {"cwd": command.folder, "env": command.environment}
    try:
        answer = run(words, Group.OURS, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, **options)
    except OSError as error:
        raise ToolError(f"cannot run {words[0]}: {error.strerror}") from None
    return os.fsdecode(answer.stdout), os.fsdecode(answer.stderr)


def _jobs(script: str) -> Iterator[list[str]]:
    """Each starts with the plain name of its tool. With `-wrapper`, other words came before."""
    for line in re.findall(rf'(?ms)^ (?:{_QUOTED}|[^"\n])+', script):
        words = [
            re.sub(r"(?s)\\(.)", r"\1", word[1:-1]) if word[0] == '"' else word
            for word in re.findall(rf"(?s){_QUOTED}|\S+", line)
        ]
        for index, word in enumerate(words):
            tool = word.rpartition("/")[2].rpartition("-")[2]
            if tool in (*_FRONT_ENDS, "as", "collect2", "ld"):
                yield [tool, *words[index + 1 :]]
                break


def _expand(words: Sequence[str], folder: Path) -> Iterator[str]:
    """Like GCC, takes `@name` as it stands if there is no such file."""
    pending, files = list(reversed(words)), 0
    while pending:
        word = pending.pop()
        if not (word.startswith("@") and (folder / word[1:]).is_file()):
            yield word
            continue
        files += 1
        if files > MAX_RESPONSE_FILES:
            raise InputError(f"the command names more than {MAX_RESPONSE_FILES} response files")
        text = (folder / word[1:]).read_text(errors="surrogateescape")
        quoted = re.findall(rf"(?s)(?:{_QUOTED}|'[^']*'|\\.|\S)+", text)
        pending += (re.sub(r"""(?s)\\(.)|["']""", r"\1", each) for each in reversed(quoted))
