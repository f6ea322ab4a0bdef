"""A program given as a list of sources, which we compile and link ourselves."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from systemorph.sw.errors import InputError
from systemorph.sw.selector.building.project import plan_name
from systemorph.sw.selector.building.source_file import SourceFile
from systemorph.sw.selector.building.sources import CFile
from systemorph.sw.selector.plan import Plan
from systemorph.sw.toolchain import gcc
from systemorph.sw.toolchain.board import Board
from systemorph.sw.toolchain.board_link import (
    LINK_FLAGS,
    SURVEY_FLAGS,
    LinkerList,
    LinkLayout,
    has_lists,
    linker_script,
    read_lists,
)
from systemorph.sw.toolchain.command_line import read_command
from systemorph.sw.toolchain.link_map import LinkMap, read_map_file
from systemorph.sw.toolchain.mode import MODE_FLAGS, mode_of
from systemorph.sw.toolchain.plugin import plugin_flags
from systemorph.sw.toolchain.startup import startup_code

_ASSEMBLY_SUFFIXES = (".s", ".S", ".sx")
_NOT_FOR_A_PROGRAM = ("-c", "-S", "-E", "-M", "-MM", "-o", "-fsyntax-only", "-r", "-shared")


class SourceProject:
    """On a `board` it links with our script and start-up code, unless the flags name a script."""

    def __init__(
        self,
        sources: Sequence[Path],
        flags: Sequence[str],
        folder: Path,
        board: Board | None = None,
    ) -> None:
        gcc.check_sources(sources)
        for flag in set(flags).intersection(_NOT_FOR_A_PROGRAM):
            raise InputError(f"the selector links a whole program itself; leave out {flag}")
        if len({source.resolve() for source in sources}) < len(sources):
            raise InputError("a source file is named twice")
        self.board = None if gcc.names_script(flags) else board
        self.default_mode = mode_of(flags)
        self.owns_link = True
        self.unused_files: tuple[str, ...] = ()
        self.variables: Mapping[str, str] = {}
        """Sections of data that the script moves, each with its region."""
        self._lists: dict[str, LinkerList] | None = None
        self._folder = folder
        self._has_cxx = any(source.suffix in gcc.CXX_SUFFIXES for source in sources)
        self._flags = [flag for flag in flags if flag not in MODE_FLAGS]
        if self._has_cxx:
            self._flags = gcc.with_cxx_flags(self._flags)
        if self.board:
            self._flags.insert(0, "-fdata-sections")

        self._inputs = {
            plan_name(source): self._prepare(source, folder / str(index))
            for index, source in enumerate(sources)
        }
        self.c_files: Mapping[str, CFile] = {
            name: each.file for name, each in self._inputs.items() if isinstance(each, SourceFile)
        }
        self.fixed_files = tuple(name for name in self._inputs if name not in self.c_files)
        if self.board:
            (folder / "startup.s").write_text(startup_code(self.board))
            self._inputs["(startup.s)"] = self._prepare(folder / "startup.s", folder / "startup")

    def link(self, plan: Plan, elf: Path) -> LinkMap:
        objects = {
            path: each.object_for(plan, plan.files[path]) if isinstance(each, SourceFile) else each
            for path, each in self._inputs.items()
        }
        map_file = elf.with_suffix(".map")
        inputs = list(objects.values())

        def link() -> LinkMap:
            flags = [*self._flags, "-Xlinker", f"-Map={map_file}"]
            if self.board:
                script = self._folder / "link.ld"
                script.write_text(linker_script(self.board, self.layout(plan)))
                flags = [*LINK_FLAGS, *flags, "-T", str(script)]
            self._link(plan, inputs, elf, flags)
            return read_map_file(map_file, {str(built): path for path, built in objects.items()})

        if self.board and self._lists is None:
            # Our script has to name each linker list, and a link that lacks one may fail.
            self._lists = {}
            with suppress(gcc.BuildError):
                if not has_lists(link_map := link()):
                    return link_map
            with suppress(gcc.BuildError):
                self._link(plan, inputs, elf, [*self._flags, *SURVEY_FLAGS])
                self._lists = read_lists(elf)
        return link()

    def layout(self, plan: Plan) -> LinkLayout:
        return LinkLayout(plan.library_regions, self.variables, self._lists or {})

    def _link(self, plan: Plan, inputs: Sequence[Path], elf: Path, flags: Sequence[str]) -> None:
        if plan.is_mixed and any(file.has_lto for file in self.c_files.values()):
            command = read_command(gcc.hosted_compiler(()).command, Path.cwd())
            flags = [*flags, *plugin_flags(command, self._folder, mixed=True)]
        gcc.link(inputs, elf, plan.library or self.default_mode, flags, has_cxx=self._has_cxx)

    def _prepare(self, source: Path, folder: Path) -> SourceFile | Path:
        """Assembly is assembled as it is. Objects and archives go straight to the linker."""
        folder.mkdir()
        compiler = gcc.hosted_compiler(self._flags)
        if source.suffix in (".c", ".i", *gcc.CXX_SUFFIXES):
            return SourceFile(source, self.default_mode, compiler, folder)
        if source.suffix not in _ASSEMBLY_SUFFIXES:
            return source
        compiler.run([source], folder / "fixed.o", self.default_mode, ["-c"])
        return folder / "fixed.o"
