"""The processor model, as the selector runs programs on it."""

from dataclasses import dataclass, replace
from pathlib import Path

from systemorph.sim.dap.machine import Machine
from systemorph.sim.dap.measure import measure, measure_machine
from systemorph.sim.dap.target import Target
from systemorph.sw.errors import GuestError
from systemorph.sw.selector.measuring.measurement import Measurement, RamUse, StopPoint
from systemorph.sw.toolchain.board import Board
from systemorph.sw.toolchain.elf import read_elf

SLOWEST_BUILD = 10
"""To get to a stop point, a build may take this many times the cycle limit.

Thumb code calls a helper for each long multiplication, which alone can cost five times as much.
"""


@dataclass(frozen=True)
class ModelRunner:
    target: Target
    max_cycles: int | None = None
    until: tuple[StopPoint, ...] = ()

    def measure(self, elf: Path, board: Board | None, stop_point: StopPoint | None) -> Measurement:
        limit, until = self.max_cycles, self.until
        if stop_point and limit:
            limit *= SLOWEST_BUILD
            # A build that has inlined the function never gets there, and so is passed over.
            if read_elf(elf).symbol(stop_point.symbol) is not None:
                until += (stop_point,)
        return measure(elf, replace(self.target, board=board), limit, until=until)

    def ram_use(self, elf: Path, board: Board, paint: int) -> RamUse:
        program = read_elf(elf)
        machine = Machine(program, replace(self.target, board=board), trace_branches=True)
        memory = machine.memory.buffer
        rams = [region for region in board.regions if not region.read_only]
        taken = [(each.address, each.end) for each in program.segments]
        taken += [(s.load_address, s.load_address + len(s.data)) for s in program.segments]
        loaded = {start: bytes(memory[start:end]) for start, end in sorted(taken)}
        for region in rams:
            memory[region.start : region.end] = bytes([paint]) * region.size
        for start, content in loaded.items():
            memory[start : start + len(content)] = content
        if fault := measure_machine(machine, self.max_cycles, self.until).fault:
            raise GuestError(f"the program faults at {fault.with_advice()}")
        contents = {region.name: bytes(memory[region.start : region.end]) for region in rams}
        ends = [
            each.end for each in program.segments if each.address <= machine.lowest_sp < each.end
        ]
        return RamUse(contents, min([board.initial_sp, *ends]) - machine.lowest_sp, bool(ends))
