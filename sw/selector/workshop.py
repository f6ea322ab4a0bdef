"""Turns modes into linked binaries and measurements, and does no piece of that work twice."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from systemorph.sw.errors import InputError
from systemorph.sw.selector.binary import Binary, FunctionId, read_binary
from systemorph.sw.selector.measurement import Measure, Measurement
from systemorph.sw.selector.plan import Plan
from systemorph.sw.selector.sources import CFile, fixed_object, survey
from systemorph.sw.toolchain.gcc import Mode, check_sources, link
from systemorph.sw.toolchain.link_map import LinkMap

_MODE_FLAGS: Mapping[str, Mode] = {"-marm": "arm", "-mthumb": "thumb"}


@dataclass(frozen=True, eq=False)
class Build:
    plan: Plan
    binary: Binary

    @property
    def code_bytes(self) -> int:
        return self.binary.code_bytes


class Workshop:
    """`free` lists the functions whose mode can be chosen. Its files last as long as `folder`."""

    def __init__(
        self, sources: Sequence[Path], flags: Sequence[str], measure: Measure, folder: Path
    ) -> None:
        check_sources(sources)
        _check_flags(flags)
        if len({source.resolve() for source in sources}) < len(sources):
            raise InputError("a source file is named twice")
        self.home: Mode = next((_MODE_FLAGS[f] for f in reversed(flags) if f in _MODE_FLAGS), "arm")
        self._flags = [flag for flag in flags if flag not in _MODE_FLAGS]
        self._measure = measure
        self._folder = folder
        self._builds: dict[str, Build] = {}
        self._measurements: dict[bytes, Measurement] = {}

        self._inputs: dict[str, CFile | Path] = {}
        for index, source in enumerate(sources):
            (own_folder := folder / str(index)).mkdir()
            prepare = survey if source.suffix == ".c" else fixed_object
            self._inputs[str(source)] = prepare(source, self.home, self._flags, own_folder)
        self._c_files = {name: it for name, it in self._inputs.items() if isinstance(it, CFile)}
        self.fixed_files = tuple(name for name in self._inputs if name not in self._c_files)
        self.free = tuple(
            FunctionId(path, name) for path, file in self._c_files.items() for name in file.free
        )

    def build_uniform(self, mode: Mode, library: Mode) -> Build:
        return self.build(dict.fromkeys(self.free, mode), library)

    def build(self, modes: Mapping[FunctionId, Mode], library: Mode) -> Build:
        files = {
            path: file.plan({name: modes[FunctionId(path, name)] for name in file.free})
            for path, file in sorted(self._c_files.items())
        }
        plan = Plan(library=library, files=files)
        key = plan.to_json()
        if key not in self._builds:
            self._builds[key] = Build(plan, self._link(plan))
        return self._builds[key]

    def measure(self, build: Build) -> Measurement:
        digest = hashlib.sha256(build.binary.elf.read_bytes()).digest()
        if digest not in self._measurements:
            self._measurements[digest] = self._measure(build.binary.elf)
        return self._measurements[digest]

    def _link(self, plan: Plan) -> Binary:
        objects = {
            path: given.compile(plan.files[path]) if isinstance(given, CFile) else given
            for path, given in self._inputs.items()
        }
        elf = self._folder / f"{len(self._builds)}.elf"
        map_file = elf.with_suffix(".map")
        flags = [*self._flags, "-Xlinker", f"-Map={map_file}"]
        link(list(objects.values()), elf, plan.library, flags)
        link_map = LinkMap(map_file.read_text(errors="surrogateescape"))
        files = {str(object_file): path for path, object_file in objects.items()}
        try:
            binary = read_binary(elf, link_map, files, set(self.free))
        except InputError as error:
            raise InputError(str(error).replace(str(elf), "the linked program")) from None
        if not binary.ids:
            raise InputError("the selector reads the program's symbols; leave out -s")
        return binary


def _check_flags(flags: Sequence[str]) -> None:
    for flag in flags:
        if flag.startswith("-flto"):
            raise InputError(f"{flag} recompiles at link time and mixes the modes up; leave it out")
        if flag in ("-c", "-S", "-E", "-M", "-MM", "-o", "-fsyntax-only", "-r", "-shared"):
            raise InputError(f"the selector links a whole program itself; leave out {flag}")
