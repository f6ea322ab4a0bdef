"""Running a stub: its ARM code moves the DAP's registers to and from the fabric."""

from collections.abc import Sequence

from systemorph.rtl.dna_fabric.registers import Register
from systemorph.rtl.dna_fabric.words import FLAGS_REGISTER
from systemorph.sim.dap.machine import Machine
from systemorph.sim.dap.target import Target
from systemorph.sim.fabric.driver import FabricDriver, Outcome
from systemorph.sw.isa.decode import decode
from systemorph.sw.isa.ir import Const, Op
from systemorph.sw.synthesis.stub import COPROCESSOR, RETURN_OPCODE, TRAP_CYCLES


class Stub:
    """Decoded once, and sent to the fabric as one request, so that Python wakes once a run."""

    def __init__(self, words: Sequence[int], target: Target) -> None:
        self.cycles = TRAP_CYCLES
        self._sent: list[tuple[int, int]] = []
        self._taken: list[tuple[int, int]] = []
        for number, word in enumerate(words):
            instruction = decode(4 * number, word, False)
            self.cycles += target.nominal_cycles(instruction)
            (uop,) = instruction.uops
            coprocessor, opcode, high, low, register = (
                source.value for source in uop.sources if isinstance(source, Const)
            )
            assert coprocessor == COPROCESSOR
            if uop.op is Op.TO_COPROCESSOR:
                self._sent.append((high, register))
            elif uop.op is Op.COPROCESSOR_OPERATION:
                self._start = (Register.RUN, high << 4 | low)
            elif opcode != RETURN_OPCODE:
                self._taken.append((high, register))
        self._reads = [source for source, _ in self._taken]

    async def run(self, machine: Machine, fabric: FabricDriver, limit: int) -> Outcome:
        registers = machine.registers
        state = [*registers, machine.flags]
        writes = [(destination, state[register]) for destination, register in self._sent]
        outcome = await fabric.access([*writes, self._start], self._reads, limit)
        for (source, register), value in zip(self._taken, outcome.values, strict=True):
            if register == FLAGS_REGISTER:
                changed = outcome.flags_written
                machine.flags = value & changed | machine.flags & ~changed
            elif outcome.written >> source & 1:
                registers[register] = value
        machine.pc, machine.thumb = outcome.resume & ~1, bool(outcome.resume & 1)
        machine.instructions += outcome.instructions
        machine.cycles += self.cycles + outcome.clocks
        if outcome.replay:
            machine.bypass_once()
        return outcome
