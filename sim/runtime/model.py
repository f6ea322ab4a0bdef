"""The DAP model and the simulated array, as the optimiser's ports."""

from collections.abc import Sequence

from systemorph.rtl.dna_fabric.registers import CAUSES, Register, Total
from systemorph.rtl.dna_fabric.words import FLAGS_REGISTER
from systemorph.sim.dap.machine import Machine
from systemorph.sim.fabric.driver import FabricDriver
from systemorph.sw.isa.instruction_set import FIRST_SPILL, SPILL_BYTES, Stub
from systemorph.sw.isa.location import Location
from systemorph.sw.optimiser.system import StubRun
from systemorph.sw.ranges import Range, merge_ranges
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

    async def read_counters(self, context: int) -> tuple[int, list[int]]:
        totals, leaves = Register.TOTALS + 4 * context, Register.LEAVES + CAUSES * context
        reads = [totals + total for total in (Total.CONFLICT, Total.CLOCKS, Total.COMMITS)]
        reads += range(leaves, leaves + CAUSES)
        conflict, *counts = (await self.fabric.access([], reads)).values
        return conflict, counts


def _spill_area(machine: Machine) -> int | None:
    """The guest's own accesses there still fault."""
    area, is_needed = spill_area(machine.program), len(machine.registers) > FLAGS_REGISTER
    return area if area and is_needed and not machine.memory.is_ram(area) else None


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
        self.watch, self.unwatch = machine.watch, machine.unwatch
        self.triggered_watches = machine.triggered_watches
        self._array = array
        self._stubs: dict[Location, tuple[Stub, int]] = {}  # with their cycles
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
        memory = self.machine.memory
        return memory.read(address, size) if memory.is_ram(address, size) else None

    def set_breakpoint(self, location: Location, armed: bool) -> None:
        change = self.machine.patch if armed or location in self._stubs else self.machine.unpatch
        change(location.address, bool(location.state))

    def set_patch(self, location: Location, stub: Stub | None) -> None:
        if stub:
            code = self.program.isa.assemble_stub(stub)
            self._stubs[location] = stub, TRAP_CYCLES + sum(map(self.nominal_cycles, code))
        else:
            del self._stubs[location]
        self.set_breakpoint(location, False)

    async def run_stub(self, deadline: int) -> StubRun:
        """Its work goes to the fabric as one request, so that Python wakes once a run."""
        machine, translated = self.machine, self._unfenced_code()
        stub, cycles = self._stubs[machine.location]
        state, writes = [*machine.registers, machine.flags], []
        for register in stub.sent:
            value = state[stub.guest_register(register)]
            if register < FIRST_SPILL:
                writes.append((register, value))
            else:
                word, miss = self._spill(register)
                machine.memory.buffer[word], cycles = value.to_bytes(4, "little"), cycles + miss
        writes.append((Register.RUN, stub.context))
        taken = [register for register in stub.taken if register < FIRST_SPILL]
        run = await self._array.fabric.access(writes, taken, max(1, deadline - machine.cycles))
        for register, value in zip(taken, run.values, strict=True):
            if register == self.program.isa.flags_register:
                machine.flags = value & run.flags_written | machine.flags & ~run.flags_written
            elif run.written >> register & 1:
                machine.registers[stub.guest_register(register)] = value
        for register in stub.taken[len(taken) :]:
            word, miss = self._spill(register)
            value, cycles = int.from_bytes(machine.memory.buffer[word], "little"), cycles + miss
            machine.registers[stub.guest_register(register)] = value
        machine.location = Location(run.resume)
        machine.instructions += run.instructions
        machine.cycles += cycles + run.clocks
        if run.replay:
            machine.bypass_once()
        if self._unfenced_code() != translated:
            machine.drop_translations()
        return StubRun(
            cycles, run.clocks, run.loading, run.instructions, run.replaced, bool(run.replay)
        )

    def _spill(self, register: int) -> tuple[slice, int]:
        """Its bytes in the buffer, and the cycles that the data cache takes to get them."""
        assert self.spill_area is not None
        address, cache = self.spill_area + 4 * (register - FIRST_SPILL), self.machine.data_cache
        return slice(address, address + 4), cache.touch(address) if cache else 0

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
