"""The processor model, as the selector runs programs on it."""

from dataclasses import dataclass, replace
from pathlib import Path

from systemorph.sim.dap.machine import Machine
from systemorph.sim.dap.measure import measure
from systemorph.sim.dap.target import Target
from systemorph.sw.errors import GuestError
from systemorph.sw.selector.measurement import Measurement, RamUse
from systemorph.sw.toolchain.board import Board
from systemorph.sw.toolchain.elf import read_elf


@dataclass(frozen=True)
class ModelRunner:
    target: Target
    max_cycles: int | None = None
    until: str | None = None

    def measure(self, elf: Path, board: Board | None) -> Measurement:
        return measure(elf, replace(self.target, board=board), self.max_cycles, until=self.until)

    def ram_use(self, elf: Path, board: Board, paint: int) -> RamUse:
        program = read_elf(elf)
        machine = Machine(program, replace(self.target, board=board), track_stack=True)
        memory = machine.memory.buffer
        rams = [region for region in board.regions if not region.read_only]
        taken = [(each.address, each.end) for each in program.segments]
        taken += [(s.load_address, s.load_address + len(s.data)) for s in program.segments]
        loaded = {start: bytes(memory[start:end]) for start, end in sorted(taken)}
        for region in rams:
            memory[region.start : region.end] = bytes([paint]) * region.size
        for start, content in loaded.items():
            memory[start : start + len(content)] = content
        if self.until and (address := program.symbol(self.until)) is not None:
            for thumb in False, True:
                machine.patch(address, thumb)
        machine.run(self.max_cycles)
        if machine.fault:
            raise GuestError(f"the program faults at {machine.fault}")
        contents = {region.name: bytes(memory[region.start : region.end]) for region in rams}
        return RamUse(contents, machine.stack_bytes)
