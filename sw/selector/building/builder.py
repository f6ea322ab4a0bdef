"""Turns decisions into a plan and a linked binary, and links no plan twice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from systemorph.sw.errors import InputError
from systemorph.sw.selector.building.binary import Binary, FunctionId, read_binary
from systemorph.sw.selector.building.pins import Pin, resolve_pins
from systemorph.sw.selector.building.project import Project
from systemorph.sw.selector.building.restrictions import PinCause
from systemorph.sw.selector.building.sources import FunctionTable
from systemorph.sw.selector.plan import FilePlan, FunctionPlan, Plan
from systemorph.sw.toolchain.gcc import BuildError, Mode


@dataclass(frozen=True, eq=False)
class Build:
    plan: Plan
    library: Mode
    binary: Binary

    @property
    def code_bytes(self) -> int:
        return self.binary.code_bytes


@dataclass(eq=False)
class Builder:
    """Its files last as long as `folder`. `sections` names the regions that code can move to."""

    project: Project
    folder: Path
    pins: Sequence[Pin] = ()
    sections: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._table = FunctionTable(self.project.c_files)
        files = self._table.files
        self._pins = resolve_pins(self.pins, self._table)
        self._builds: dict[str, Build] = {}
        self._numbers = count()
        self.failures: list[BuildError] = []
        """Of the plans that GCC or the linker refused."""
        self._forced: dict[FunctionId, tuple[Mode, str]] = {}
        functions = list(dict.fromkeys(self._table.ids.values()))
        restricted = {f: why for f in functions if (why := files[f.file].restrictions.get(f.name))}
        self.free = tuple(f for f in functions if f not in restricted and f not in self._pins)
        """The functions whose mode can be chosen."""
        self._pinned_regions = {f: pin.region for f, pin in self._pins.items() if pin.region}
        fixed = {f for f, why in restricted.items() if why.fixes_region}
        self.movable = frozenset(functions).difference(fixed, self._pinned_regions)
        """Those whose region can."""

    def pin(self, function: FunctionId, mode: Mode, reason: str) -> None:
        """For every later build."""
        self._forced[function] = mode, reason
        self.free = tuple(each for each in self.free if each != function)

    def forget_builds(self) -> None:
        """For when the project has come to link the same plans otherwise."""
        self._builds.clear()

    def build_uniform(self, mode: Mode, library: Mode) -> Build:
        return self.build(dict.fromkeys(self.free, mode), library)

    def build_as_given(self) -> Build:
        """Each file in the mode that the user gave it."""
        return self.build({}, self.project.default_mode)

    def build(
        self,
        modes: Mapping[FunctionId, Mode],
        library: Mode,
        regions: Mapping[FunctionId, str] | None = None,
    ) -> Build:
        """A library function in `regions` takes the rest of its archive member with it."""
        c_files = self.project.c_files
        wanted = {**(regions or {}), **self._pinned_regions}
        moved = {f: to for f, to in wanted.items() if to in self.sections}
        used = {region for function, region in moved.items() if function.file in c_files}
        plan = Plan(
            library=library if self.project.owns_link else None,
            sections={region: self.sections[region] for region in sorted(used)},
            library_regions={f.file: moved[f] for f in sorted(moved) if f.file not in c_files},
            unused_files=self.project.unused_files,
            files={path: self._plan_file(path, modes, moved) for path in sorted(c_files)},
        )
        key = plan.to_json()
        if key not in self._builds:
            self._builds[key] = Build(plan, library, self._link(plan))
        return self._builds[key]

    def _plan_file(
        self, path: str, modes: Mapping[FunctionId, Mode], regions: Mapping[FunctionId, str]
    ) -> FilePlan:
        file = self._table.files[path]
        functions = {}
        for name, kept in file.modes.items():
            function = self._table.ids[path, name]
            reason: str | None
            if forced := file.restrictions.get(name):
                mode, reason = kept, str(forced)
            elif pin := self._pins.get(function):
                mode, reason = pin.mode, PinCause.BY_HAND.value
            else:
                mode, reason = self._forced.get(function) or (modes.get(function, kept), None)
            functions[name] = FunctionPlan(mode=mode, region=regions.get(function), pinned=reason)
        return FilePlan(mode=file.flag_for(functions), functions=functions, varies=file.varies)

    def _link(self, plan: Plan) -> Binary:
        elf = self.folder / f"{next(self._numbers)}.elf"
        try:
            link_map = self.project.link(plan, elf)
        except BuildError as error:
            self.failures.append(error)
            raise
        binary = read_binary(elf, link_map, self._table.by_symbol)
        if not binary.ids:
            raise InputError("the selector reads the program's symbols; leave out -s")
        return binary
