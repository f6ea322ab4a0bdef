"""The selector's entry point: from a program and its budgets to the files of the best build."""

import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from systemorph.sw.errors import InputError
from systemorph.sw.selector.budget import Budget
from systemorph.sw.selector.building.build_project import BuildProject
from systemorph.sw.selector.building.builder import Build, Builder
from systemorph.sw.selector.building.pins import Pin
from systemorph.sw.selector.building.source_project import SourceProject
from systemorph.sw.selector.measuring.cache import MeasurementCache
from systemorph.sw.selector.measuring.interworking import InterworkingCheck
from systemorph.sw.selector.measuring.measurement import Invocation, Runner
from systemorph.sw.selector.measuring.runs import Runs
from systemorph.sw.selector.measuring.workloads import Workload
from systemorph.sw.selector.placement.regions import Regions, code_bytes_in, with_room_to_profile
from systemorph.sw.selector.placement.room import find_room, move_variables, room_at_home
from systemorph.sw.selector.result import Selection
from systemorph.sw.selector.search.hybrid import SearchSettings
from systemorph.sw.selector.selection import Selector
from systemorph.sw.toolchain.board import Board
from systemorph.sw.toolchain.board_link import (
    LINK_FILES,
    linker_script,
    section_of,
    unknown_code_sections,
)
from systemorph.sw.toolchain.elf import read_elf
from systemorph.sw.toolchain.gcc import GCC, Mode, names_script
from systemorph.sw.toolchain.startup import startup_code


@dataclass(frozen=True)
class Sources:
    paths: Sequence[Path]
    flags: Sequence[str] = ()
    library: Mode | None = None
    """With none, that is chosen too."""


@dataclass(frozen=True)
class BuildCommand:
    command: str
    elf: Path
    compiler: str = GCC


@dataclass(frozen=True, kw_only=True)
class SelectionJob:
    program: Sources | BuildCommand
    runner: Runner
    board: Board | None = None
    region_budgets: Mapping[str, Budget] = field(default_factory=dict)
    sections: Mapping[str, str] = field(default_factory=dict)
    """For a region, the section that the user's linker script sends there, if not `.REGION`."""
    pins: Sequence[Pin] = ()
    workloads: Sequence[Workload] = ()
    invocation: Invocation = field(default_factory=Invocation)
    fewest_runs: bool = False
    """Leaves out the greedy baseline, and estimates for a program that reaches the cycle limit."""

    @property
    def writes_script(self) -> bool:
        """Whether the linker script and the start-up code are ours."""
        program = self.program
        return bool(self.board) and isinstance(program, Sources) and not names_script(program.flags)


@contextmanager
def _work_folder(job: SelectionJob) -> Iterator[Path]:
    # {cc} is a path in this folder, and make would split one that needs quotes.
    parent = tempfile.gettempdir()
    if isinstance(job.program, BuildCommand) and shlex.quote(parent) != parent:
        parent = "/tmp"
    with tempfile.TemporaryDirectory(prefix="systemorph-", dir=parent) as name:
        try:
            yield Path(name)
        except InputError as error:  # the file that it names is about to go
            trial = rf"{re.escape(name)}/[\w/-]+\.(elf|workload)"
            error.args = (re.sub(trial, "the linked program", str(error)),)
            raise


@contextmanager
def profile_program(job: SelectionJob) -> Iterator["Session"]:
    with _work_folder(job) as folder:
        program = job.program
        sections, runs = _sections(job), Runs(job.runner, job.workloads, job.invocation)
        board = with_room_to_profile(job.board) if job.board else None
        if isinstance(program, Sources):
            sources = SourceProject(program.paths, program.flags, folder, board)
            yield Session(job, sources, program.library, sections, runs, folder)
            return

        def try_out(elf: Path) -> None:
            runs.refuse_fault(Path(shutil.copyfile(elf, folder / "first.elf")), board)

        project = BuildProject(program.command, program.elf, folder, program.compiler, try_out)
        try:
            yield Session(job, project, project.default_mode, sections, runs, folder)
        except BaseException:
            project.abandon()
            raise


class Session:
    """Builds and profiles a program once, and then answers for any budget on all its code."""

    def __init__(
        self,
        job: SelectionJob,
        project: SourceProject | BuildProject,
        library: Mode | None,
        sections: Mapping[str, str],
        runs: Runs,
        folder: Path,
    ) -> None:
        self._job, self._project = job, project
        self._board = with_room_to_profile(job.board) if job.board else None
        self._runs = runs
        self._warnings: list[str] = []

        (builds := folder / "builds").mkdir()
        builder = Builder(project, builds, job.pins, sections)
        interworking = InterworkingCheck(builder, library)
        library = interworking.library
        regions = ceiling = None
        if job.board and self._board:
            probe = builder.build_uniform(project.default_mode, library or project.default_mode)
            ceiling = _room_at_home(job.board, probe)
            if self._own_script and (names := unknown_code_sections(probe.binary.link_map)):
                self._warnings.append(
                    f"the code in {', '.join(names)} runs from {job.board.code}, like the rest; "
                    "code for a RAM belongs in the section of its name"
                )
            if job.region_budgets:
                regions = self._divide_ram(self._board, probe)
                if self._own_script and self._own_script.variables:
                    builder.forget_builds()
                    probe = builder.build_uniform(project.default_mode, probe.library)
                    ceiling = _room_at_home(job.board, probe)
        cache = MeasurementCache(self._runs.on(self._board))
        if not job.fewest_runs:
            uniform = {mode: builder.build_uniform(mode, library or mode) for mode in Mode}
            binaries = {mode: build.binary for mode, build in uniform.items()}
            with cache.measuring(uniform[Mode.THUMB]) as keep_thumb_run:
                self._runs.find_stop_points(self._board, binaries, self._project.c_files)
                if not any(self._runs.stop_points):
                    keep_thumb_run()
        self.selector = Selector(
            builder,
            cache,
            library,
            ceiling,
            regions,
            with_greedy=not job.fewest_runs,
            interworking=interworking,
        )

    def select(self, budget: Budget | None, settings: SearchSettings) -> Selection:
        selection = self.selector.select(budget, settings)
        board, files = self._job.board, {}
        if isinstance(self._project, BuildProject):
            self._project.finish(selection.plan)
        elif board and self._own_script:
            script = linker_script(board, self._own_script.layout(selection.plan))
            files = dict(zip(LINK_FILES, (script, startup_code(board)), strict=True))
        warnings = (*self._warnings, *selection.warnings)
        ends = [f"call {n:,} of {name}" for name, n in filter(None, self._runs.stop_points)]
        ends += selection.runs_end_at
        return replace(selection, link_files=files, runs_end_at=tuple(ends), warnings=warnings)

    @property
    def _own_script(self) -> SourceProject | None:
        project = self._project
        return project if isinstance(project, SourceProject) and project.board else None

    def _divide_ram(self, board: Board, probe: Build) -> Regions:
        """Code gets its budget if that is free. With our script, data may then take the rest."""
        elf = probe.binary.elf
        rooms = find_room(board, read_elf(elf), self._runs.ram_uses(elf, board))
        limits, spare = {}, {}
        for name, budget in self._job.region_budgets.items():
            held = code_bytes_in(board, probe.binary, name)
            room = held + rooms[name].free_bytes
            limit = budget.in_bytes(held, room)
            if limit < held:
                raise InputError(
                    f"a budget of {limit} bytes is too small for {name}: the smallest that works "
                    f"is {held} bytes, for the code that is pinned there"
                )
            if limit > room:
                self._warnings.append(
                    f"the budget for {name} is cut from {limit} to {room} bytes, to leave room for "
                    f"data and for {rooms[name].stack_bytes} bytes of stack with a margin"
                )
            limits[name], spare[name] = min(limit, room), max(room - limit, 0)
        if self._own_script:
            self._own_script.variables = move_variables(board, probe.binary.link_map, spare)
        stacks = {name: each.stack_bytes for name, each in rooms.items()}
        started = board.with_waitcnt(board.waitcnt.startup_value) if board.waitcnt else board
        return Regions(started, limits, stacks, bool(self._own_script), self._runs.on)


def _sections(job: SelectionJob) -> dict[str, str]:
    """The section for each RAM that code may move to. Refuses a region that can take none."""
    pinned = {pin.region for pin in job.pins if pin.region}
    named = sorted({*job.region_budgets, *job.sections, *pinned})
    if not named:
        return {}
    if job.board is None:
        raise InputError(f"the region {named[0]} needs a board, such as --target gba")
    for name in named:
        if job.board.region(name).read_only and name != job.board.code:
            raise InputError(f"{name} is read-only, so start-up code cannot copy functions to it")
    if job.sections and job.writes_script:
        raise InputError(
            "--section is for a linker script of your own; give one with -T or --build"
        )
    movable = (name for name in named if name != job.board.code)
    return {name: job.sections.get(name, section_of(name)) for name in movable}


def _room_at_home(board: Board, build: Build) -> int:
    """What the code's region has left once it holds constants and the initial values of data."""
    home, stretched = board.region(board.code), with_room_to_profile(board).region(board.code)
    return build.code_bytes + room_at_home(home, stretched.end, read_elf(build.binary.elf))
