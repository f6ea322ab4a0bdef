"""The DAP model and the simulated array, as the optimiser's ports."""

from collections.abc import Iterable, Sequence
from functools import partial

from systemorph.rtl.dna_fabric.registers import (
    CAUSES,
    SPENT,
    SPENT_COUNTERS,
    Register,
    Spent,
    Total,
)
from systemorph.rtl.dna_fabric.words import FLAGS_REGISTER
from systemorph.sim.dap.machine import Machine
from systemorph.sim.fabric.driver import FabricDriver
from systemorph.sim.runtime.stubs import StubCode, StubInterpreter
from systemorph.sw.errors import InputError
from systemorph.sw.isa.instruction_set import SPILL_BYTES, Stub
from systemorph.sw.isa.location import Location
from systemorph.sw.optimiser.system import BREAKPOINTS, PATCHES, WATCHES, StubRun
from systemorph.sw.ranges import Range, merge_ranges
from systemorph.sw.synthesis.graph.assumptions import GuestView
from systemorph.sw.synthesis.image.stub import TRAP_CYCLES, spill_area


class ModelArray:
    def __init__(self, fabric: FabricDriver) -> None:
        self.fabric = fabric
        self.fences: list[Range] = []
        self.store_context = fabric.store_context

    async def empty_banks(self) -> None:
        await self.fabric.access([(Register.FORGET, 0)])

    async def fill_tables(self, words: Sequence[int]) -> int:
        return (await self.fabric.fill_tables(words)).clocks

    async def set_ranges(self, windows: list[Range], fences: list[Range]) -> int:
        self.fences = fences
        return await self.fabric.set_ranges(windows, fences)

    async def read_counters(self, context: int, causes: Sequence[int]) -> tuple[int, list[int]]:
        totals, leaves = Register.TOTALS + 4 * context, Register.LEAVES + CAUSES * context
        reads = [totals + total for total in (Total.CONFLICT, Total.CLOCKS, Total.COMMITS)]
        reads += [leaves + cause for cause in causes]
        conflict, *counts = (await self.fabric.access([], reads)).values
        return conflict, counts

    async def read_spent(self, context: int) -> list[int]:
        first = SPENT + SPENT_COUNTERS * context
        return (await self.fabric.access([], [first + cause for cause in Spent])).values

    async def read_savings(self, contexts: Iterable[int]) -> int:
        totals = (Total.REPLACED, Total.CLOCKS)
        reads = [Register.TOTALS + 4 * context + total for context in contexts for total in totals]
        values = (await self.fabric.access([], reads)).values
        return sum(values[::2]) - sum(values[1::2])


def _require_room(needed: int, available: int, what: str) -> None:
    if needed > available:
        raise InputError(f"the run needs more {what} than the processor's {available}")


def _spill_area(machine: Machine) -> int | None:
    """The guest's own accesses there still fault."""
    area, is_needed = spill_area(machine.program), len(machine.registers) > FLAGS_REGISTER
    return area if area and is_needed and not machine.memory.is_ram(area) else None


def guest_view(machine: Machine) -> GuestView:
    """For synthesis while no simulator runs."""
    cycles, read = machine.target.nominal_cycles, partial(_read, machine)
    return GuestView(read, cycles, machine.program.isa, {}, _spill_area(machine))


def _read(machine: Machine, address: int, size: int) -> bytes | None:
    return machine.memory.read(address, size) if machine.memory.is_ram(address, size) else None


class ModelGuest:
    """A breakpoint and a patch are the same trap, which only fetch sees."""

    def __init__(self, machine: Machine, array: ModelArray) -> None:
        self.machine = machine
        self.program = machine.program
        self.ram = [  # the array stores bytes as they are
            (start, end)
            for start, end in machine.memory.ram_ranges()
            if not any(start <= first < end for first, _ in machine.memory.byte_writes)
        ]
        self.spill_area = area = _spill_area(machine)
        if area is not None:
            self.ram = merge_ranges([*self.ram, (area, area + SPILL_BYTES)])
        self.nominal_cycles = machine.target.nominal_cycles
        self.triggered_watches = machine.triggered_watches
        self._array = array
        self._interpreter = StubInterpreter(machine, array.fabric, area)
        self._stubs: dict[Location, StubCode] = {}
        self._breakpoints: set[Location] = set()
        self._watches = 0
        self._unfenced: list[Range] = []
        self._unfenced_for: tuple[int, list[Range]] | None = None

    @property
    def cycles(self) -> int:
        return self.machine.cycles

    def stall(self, cycles: int) -> None:
        self.machine.cycles += cycles

    def read_registers(self) -> dict[int, int]:
        return dict(enumerate(self.machine.registers))

    def read(self, address: int, size: int) -> bytes | None:
        return _read(self.machine, address, size)

    def watch(self, start: int, end: int) -> int:
        self._watches += 1
        _require_room(self._watches, WATCHES, "write watches")
        return self.machine.watch(start, end)

    def unwatch(self, handle: int) -> None:
        self._watches -= 1
        self.machine.unwatch(handle)

    def set_breakpoint(self, location: Location, armed: bool) -> None:
        (self._breakpoints.add if armed else self._breakpoints.remove)(location)
        _require_room(len(self._breakpoints), BREAKPOINTS, "breakpoints")
        self._update_trap(location)

    def set_patch(self, location: Location, stub: Stub | None) -> None:
        if stub:
            self._stubs[location] = self._interpreter.load(self.program.isa.assemble_stub(stub))
            _require_room(len(self._stubs), PATCHES, "patches")
        else:
            del self._stubs[location]
        self._update_trap(location)

    async def run_stub(self, deadline: int) -> StubRun:
        machine, translated, began = self.machine, self._unfenced_code(), self.machine.cycles
        machine.cycles += TRAP_CYCLES
        run = await self._interpreter.run(self._stubs[machine.location], deadline)
        if self._unfenced_code() != translated:
            machine.drop_translations()
        cycles = machine.cycles - began - run.clocks
        counts = run.clocks, run.loading, run.instructions, run.replaced
        return StubRun(cycles, *counts, bool(run.replay), run.late_clocks)

    def _update_trap(self, location: Location) -> None:
        traps = location in self._stubs or location in self._breakpoints
        change = self.machine.patch if traps else self.machine.unpatch
        change(location.address, bool(location.state))

    def _unfenced_code(self) -> list[bytes]:
        """Translated code that the array may write to, since its stores pass the model's guards."""
        machine, fences = self.machine, self._array.fences
        if self._unfenced_for != (machine.translation_version, fences):
            self._unfenced_for = machine.translation_version, fences
            self._unfenced = [
                (start, end)
                for start, end in machine.translated_ranges()
                if not any(first <= start and end <= last for first, last in fences)
            ]
        return [machine.memory.buffer[start:end] for start, end in self._unfenced]
