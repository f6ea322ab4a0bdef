"""A program on the DAP, run in slices.

Cold code is interpreted and hot code is translated to WebAssembly. Nothing that a caller can see
depends on which of the two ran an instruction.
"""

import gc
from collections.abc import Sequence
from enum import Enum, auto
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from systemorph.sim.dap.arm.interpreter import ArmInterpreter
from systemorph.sim.dap.block_profile import BlockProfile
from systemorph.sim.dap.devices.peripherals import Peripherals
from systemorph.sim.dap.faults import check_state, describe_fault, whereabouts
from systemorph.sim.dap.fetch import PIPELINE_DEPTH, Fetcher, Step
from systemorph.sim.dap.function_profile import FunctionProfile
from systemorph.sim.dap.host_files import HostFolder, PrivateFolder
from systemorph.sim.dap.interpreter import Interpreter
from systemorph.sim.dap.loader import has_vectors, load_program
from systemorph.sim.dap.memory import Guard
from systemorph.sim.dap.processor import NEVER, GuestFault, Processor, Vector
from systemorph.sim.dap.riscv.interpreter import RiscvInterpreter, absent_handlers
from systemorph.sim.dap.semihosting import Console, Host, Sink
from systemorph.sim.dap.snapshot import Output, Snapshot, used_pages
from systemorph.sim.dap.target import Target
from systemorph.sim.dap.timing.arm9 import Arm9Timing
from systemorph.sim.dap.timing.bus import BusTiming
from systemorph.sim.dap.timing.caches import Cache, CacheTiming
from systemorph.sim.dap.timing.fixed import Timing
from systemorph.sim.dap.trace import BranchTrace, Kind
from systemorph.sim.dap.translation.cache import TRANSLATE_AFTER, TranslationCache
from systemorph.sim.dap.translation.recording import Recorder
from systemorph.sw.isa.ir import Op
from systemorph.sw.isa.location import Location
from systemorph.sw.isa.riscv.rv32 import RV32
from systemorph.sw.ranges import Range
from systemorph.sw.toolchain.elf import RISCV_SEMIHOSTING, Content, Program

_LONGEST_SLICE = 1 << 22  # cycles for which the garbage collector may be held off
_LONGEST_LOOP = 1000  # instructions; more proves longer loops endless, and looks ahead for longer


class Stop(Enum):
    EXITED = auto()
    FAULT = auto()
    LIMIT = auto()
    TRAP = auto()


class Machine(Processor):
    """Between runs, a caller may change the registers, flags, pc, state and both counts.

    With `track_stack`, and on any board, `stack_bytes` is kept up to date.
    With `private_files`, the host folder stays as it is, and `host.files` has the changes.
    `translate_after` is about how often a block runs before it is translated; None is never.
    """

    def __init__(
        self,
        program: Program,
        target: Target,
        *,
        trace_branches: bool = False,
        track_stack: bool = False,
        host_folder: Path | None = None,
        private_files: bool = False,
        arguments: Sequence[str] = (),
        stdin: IO[bytes] | None = None,
        stdout_sink: Sink | None = None,
        stderr_sink: Sink | None = None,
        translate_after: int | None = TRANSLATE_AFTER,
    ) -> None:
        super().__init__(target.isa_for(program))
        self.program = program
        self.target = target
        self.memory, self.layout = load_program(program, target)
        self.location = Location(program.entry)
        self.registers[program.isa.stack_pointer] = self.layout.stack[1]
        if track_stack or target.board:
            self.stack_floor, self.lowest_sp = self.layout.stack_floor, self.layout.stack[1]
        self.fault: str | None = None
        self.fault_cause: GuestFault | None = None
        self.wild_access = False
        self.triggered_watches: list[int] = []

        self.host = Host(
            lambda: self.instructions,
            self.memory,
            self.layout,
            files=(PrivateFolder if private_files else HostFolder)(host_folder),
            arguments=arguments,
            stdin=stdin,
            stdout=Console(stdout_sink),
            stderr=Console(stderr_sink),
            names_itself=self.isa == RV32,
        )
        self._trace = BranchTrace(self.memory.arena) if trace_branches else None
        self._recorders: list[Recorder] = [self._trace] if self._trace else []
        self._blocks: BlockProfile | None = None
        self.data_cache: Cache | None = None
        timing = Timing(target)
        if target.board and target.bus_cycles:
            timing = BusTiming(target, self.memory, self._reprice)
        elif target.arm9:
            timing = Arm9Timing(target, self.memory)
        elif target.caches:
            timing = CacheTiming(target, self.memory)
            self.data_cache = timing.data
        self._fetcher = Fetcher(self.memory, timing, self)
        self.prepare_private = self._fetcher.prepare_private
        self._shows_pipeline = target.shows_pipeline
        self._overtaken: dict[int, bytes] = {}
        """By location, instructions in the pipeline, once a store has changed any in memory."""
        self._timing = timing
        self._has_vectors = self.isa != RV32 and has_vectors(program, target.board)
        self._interpreter: Interpreter = (
            RiscvInterpreter(self, self.memory, self.host.call, absent_handlers(program))
            if self.isa == RV32
            else ArmInterpreter(self, self.memory, self.host.call, self._has_vectors)
        )
        self._traps: set[int] = set()
        self.peripherals = Peripherals(
            target, self, self.memory, self.host, self._interrupt, self._update_trap
        )
        self._translations = TranslationCache(
            self,
            self.memory,
            self._fetcher,
            timing,
            self._recorders,
            program.isa.stack_pointer,
            translate_after,
        )
        self._bypass: int | None = None
        self._cut_at: int | None = None
        """Where a limit last fell inside a block."""
        contents = {content for _, content in program.contents}
        self._may_be_mistaken = Content.THUMB in contents, Content.ARM in contents
        """By state, whether the program has code for the other."""
        self._checked_blocks: set[int] = set()
        self._watches: dict[int, Guard] = {}
        self._watches_made = 0

    @property
    def exit_code(self) -> int | None:
        return self.host.exit_code

    @property
    def problem(self) -> str | None:
        """Why the guest has not exited, in words for the user. Ask once the last run is over."""
        if self.fault is not None:
            return f"the guest faulted at {self.fault}"
        if self.exit_code is not None:
            return None
        if self.peripherals.counts.taken and not self.is_stuck():
            verdict = "if it never exits, say where to stop with --until"
        elif not self.is_stuck():
            verdict = "if it is not in an endless loop, raise --max-cycles"
        elif self.host.was_called or self.target.board:
            verdict = "it is in an endless loop"
        else:
            flags = RISCV_SEMIHOSTING if self.isa == RV32 else "--specs=rdimon.specs"
            verdict = f"it is in an endless loop, and needs {flags} to print or exit"
        return (
            f"the guest was still running after {self.cycles:,} cycles, at "
            f"{whereabouts(self, self.program)}; {verdict}"
        )

    @property
    def stack_bytes(self) -> int:
        """The deepest that the stack has been."""
        assert self.lowest_sp, "this machine was made without track_stack"
        return self.layout.stack[1] - self.lowest_sp

    @property
    def stdout(self) -> bytes:
        return bytes(self.host.stdout.kept)

    def run(self, cycle_limit: int | None = None, instruction_limit: int | None = None) -> Stop:
        """Run to the first instruction boundary at which a count has reached its limit.

        Limits count from reset. A limit comes before a trap at the same boundary.
        """
        if self.fault is not None:
            return Stop.FAULT
        try:
            return self._run_with_devices(
                NEVER if cycle_limit is None else cycle_limit,
                NEVER if instruction_limit is None else instruction_limit,
            )
        except GuestFault as fault:
            self.fault_cause = fault
            self.fault, self.wild_access = describe_fault(fault, self, self.program, self.layout)
            return Stop.FAULT

    def is_stuck(self) -> bool:
        """Whether the guest is provably in an endless loop. Finding out takes milliseconds."""
        return self.peripherals.is_stuck(_LONGEST_LOOP)

    def patch(self, address: int, thumb: bool) -> None:
        """Make fetch see a trap here. `run` stops at it with nothing counted."""
        self._traps.add(location := Location.at(address, thumb))
        self._update_trap(location)

    def unpatch(self, address: int, thumb: bool) -> None:
        self._traps.discard(location := Location.at(address, thumb))
        self._update_trap(location)

    def bypass_once(self) -> None:
        """Let the next fetch, if it is still at this pc, see the original instruction."""
        self._bypass = self.location

    def watch(self, start: int, end: int) -> int:
        """The handle appears in `triggered_watches`, once, after a write into the range."""
        handle = self._watches_made = self._watches_made + 1

        def trigger() -> None:
            if handle not in self.triggered_watches:
                self.triggered_watches.append(handle)

        self._watches[handle] = self.memory.guard(start, end, trigger)
        return handle

    def unwatch(self, handle: int) -> None:
        self.memory.release(self._watches.pop(handle))
        if handle in self.triggered_watches:
            self.triggered_watches.remove(handle)

    def translated_ranges(self) -> list[Range]:
        """Code that needs `drop_translations` after a write straight to the buffer."""
        return self._translations.ranges()

    def drop_translations(self) -> None:
        self._translations.drop_all()

    @property
    def translation_version(self) -> int:
        """Changes whenever `translated_ranges` may have."""
        return self._translations.version

    def take_branches(self) -> NDArray[np.void]:
        """The `BRANCH_EVENT`s since the last call. `cycle` is the count when the branch ends."""
        if self._trace is None:
            raise ValueError("this machine was made without trace_branches")
        return self._trace.take()

    def profile_functions(self) -> FunctionProfile:
        """Count cycles by function, and calls, from now on."""
        profile = FunctionProfile(self.program, self.memory, self.cycles)
        self._recorders.append(profile)
        self.drop_translations()
        return profile

    def profile_blocks(self) -> BlockProfile:
        """Count each block's runs and cycles, from the first call on."""
        if self._blocks is None:
            self._blocks = BlockProfile(self.memory, self.isa, self.cycles, self.location)
            self._recorders.append(self._blocks)
            self.drop_translations()
        return self._blocks

    def snapshot(self) -> Snapshot:
        return Snapshot(
            registers=self.all_registers(),
            pages=used_pages(self.memory),
            stdout=Output.of(self.host.stdout),
            stderr=Output.of(self.host.stderr),
            exit_code=self.exit_code,
            fault=self.fault,
            files=self.host.files.changes(),
        )

    def _reprice(self) -> None:
        self._fetcher.forget_prices()
        self._translations.drop_all()

    def _update_trap(self, location: int) -> None:
        if location in self._traps or location in self.peripherals.wait_loops:
            self._fetcher.patches.add(location)
            self._translations.drop_containing(location)
        else:
            self._fetcher.patches.discard(location)

    def _interrupt(self, vector: Vector) -> None:
        if not self._has_vectors:
            raise GuestFault(
                f"{vector.name}, but there is no vector table at address 0 to take it; "
                "if it lies elsewhere, give the board a mirror"
            )
        location, self._bypass = self.location, None
        self.cycles += self._timing.interrupt_cycles(location, vector.address)
        self.enter_exception(vector, self.pc + 4)
        self.last_jump = location, self.pc
        self._overtaken.clear()
        for recorder in self._recorders:
            recorder.add_branch(self.cycles, location, self.pc, Kind.INTERRUPT)

    def _run_with_devices(self, cycle_limit: int, instruction_limit: int) -> Stop:
        """Slices, between which the devices may interrupt the guest or let it wait."""
        peripherals = self.peripherals
        while self.host.exit_code is None:
            if self.cycles >= cycle_limit or self.instructions >= instruction_limit:
                return Stop.LIMIT
            limit = cycle_limit
            if peripherals.keep_time or self.asleep:
                limit = min(limit, peripherals.attend(limit))
            if limit <= self.cycles:
                continue
            if self.location in peripherals.wait_loops and self.location not in self._traps:
                self.bypass_once()
            self.slice_over, before = False, self.instructions
            if self._run_slice(limit, instruction_limit) is Stop.TRAP and (
                self.instructions == before or self.location not in peripherals.wait_loops
            ):
                return Stop.TRAP
        return Stop.EXITED

    def _run_slice(self, cycle_limit: int, instruction_limit: int) -> Stop:
        """Decoding makes many objects and no garbage, so collecting meanwhile only takes time."""
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return self._run(min(cycle_limit, self.cycles + _LONGEST_SLICE), instruction_limit)
        finally:
            if was_collecting:
                gc.enable()

    def _run(self, cycle_limit: int, instruction_limit: int) -> Stop:
        patches, translations, host = self._fetcher.patches, self._translations, self.host
        entries, overtaken = translations.entries, self._overtaken
        handed_back: int | None = None
        while host.exit_code is None:
            if (
                self.cycles >= cycle_limit
                or self.instructions >= instruction_limit
                or self.slice_over
            ):
                return Stop.LIMIT
            # No instruction takes less than a cycle, so one limit stands for both.
            limit = self.cycles + instruction_limit - self.instructions
            limit = cycle_limit if cycle_limit < limit else limit
            location = self.pc | self.thumb  # `self.location`, without its cost
            bypass, self._bypass = self._bypass, None
            if overtaken and location not in overtaken:
                overtaken.clear()
            if location in patches and location != bypass:
                return Stop.TRAP
            if (
                self._may_be_mistaken[location & 1]
                and handed_back is None
                and location not in self._checked_blocks
            ):
                check_state(self.program, self.memory, self.pc, self.thumb)
                self._checked_blocks.add(location)
            if location in patches:
                limit = 0  # just this instruction: what follows it may have a translation
            elif handed_back is not None:
                limit, handed_back = min(limit, handed_back), None
            elif not overtaken and (
                location in entries or (location != self._cut_at and translations.visit(location))
            ):
                handed_back = translations.run(location, limit)
                continue
            self._interpret_block(location, limit)
        return Stop.EXITED

    def _interpret_block(self, location: int, limit: int) -> None:
        """At least one instruction, and then up to a branch, a patch or the limit."""
        fetch, execute = self._fetcher.fetch, self._interpreter.execute
        patches, overtaken = self._fetcher.patches, self._overtaken
        shows_pipeline = self._shows_pipeline
        self._cut_at = None
        while True:
            step = (
                self._fetcher.prepare(location, overtaken.pop(location))
                if overtaken
                else fetch(location)
            )
            target = self._store(step) if shows_pipeline and step.stores else execute(step)
            if step.kind is not None:
                break
            location = step.following
            if step.is_system or self.slice_over or location in patches:
                if target is not None or step.instruction.uops[-1].op is Op.SOFTWARE_INTERRUPT:
                    overtaken.clear()
                return
            if self.cycles >= limit:
                self._cut_at = location if limit else None
                return
        if target is not None:
            self.last_jump = location, target
            overtaken.clear()
        destination, kind = (step.following, Kind.BRANCH) if target is None else (target, step.kind)
        for recorder in self._recorders:
            recorder.add_branch(self.cycles, location, destination, kind)

    def _store(self, step: Step) -> int | None:
        """The instructions after it have been fetched already, and run as they were."""
        size, buffer = step.instruction.size, self.memory.buffer
        ahead = slice(step.start + size, step.start + size + size * PIPELINE_DEPTH)
        fetched = buffer[ahead]
        target = self._interpreter.execute(step)
        if buffer[ahead] != fetched:
            for offset in range(0, len(fetched), size):
                self._overtaken.setdefault(step.following + offset, fetched[offset : offset + size])
        return target
