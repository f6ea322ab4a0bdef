"""One C or C++ source that we compile ourselves."""

import tempfile
from pathlib import Path

from systemorph.sw.errors import InputError
from systemorph.sw.processes.fork import in_background
from systemorph.sw.selector.building.compilation import Compilation, Compiled
from systemorph.sw.selector.building.sources import AS_GIVEN, describe_file
from systemorph.sw.selector.plan import FilePlan, Plan
from systemorph.sw.toolchain import gcc
from systemorph.sw.toolchain.command_line import read_command
from systemorph.sw.toolchain.plugin import Orders


class SourceFile:
    """Keeps its objects in `folder`, and makes none twice. `own` is the user's mode."""

    def __init__(self, source: Path, own: gcc.Mode, compiler: gcc.Compiler, folder: Path) -> None:
        self._source, self._own, self._compiler, self._folder = source, own, compiler, folder
        switched = AS_GIVEN._replace(flag=own.other, unlisted=own.other)
        with in_background(lambda: self._compile(switched)) as other:
            self._objects = [self._compile(AS_GIVEN), other()]
        self.file = describe_file([compiled for _, compiled in self._objects])

    def object_for(self, plan: Plan, file: FilePlan) -> Path:
        orders = self.file.orders(plan, file)
        for path, compiled in self._objects:
            if compiled.satisfies(orders):
                return path
        self._objects.append(self._compile(orders))
        return self._objects[-1][0]

    def _compile(self, orders: Orders) -> tuple[Path, Compiled]:
        scratch = Path(tempfile.mkdtemp(dir=self._folder))
        output = scratch / f"{self._source.stem}.o"
        words = self._compiler.words([self._source], output, self._own, ["-c", "-w"])
        command = read_command(words, Path.cwd(), gcc.build_environment())
        outcome = Compilation(command, lambda _: orders, scratch, attended=False).run()
        if outcome.status:
            has_cxx = self._source.suffix in gcc.CXX_SUFFIXES
            raise gcc.build_failure(outcome.stderr.decode(errors="replace"), has_cxx=has_cxx)
        if not outcome.files:
            raise InputError(f"with these flags, GCC makes no code from {self._source}")
        return output, next(iter(outcome.files.values()))
