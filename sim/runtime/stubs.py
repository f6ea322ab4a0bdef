"""Running a stub on the DAP's interpreter, with the array as its coprocessor.

`sw/isa` has the instructions. The writes before a run are posted, and the reads after it are made
ahead of the instructions that ask for them, so that the fabric gets one request a run.
"""

from typing import NamedTuple

from systemorph.rtl.dna_fabric.registers import Register
from systemorph.sim.dap.fetch import Step
from systemorph.sim.dap.interpreter import Interpreter
from systemorph.sim.dap.machine import Machine
from systemorph.sim.fabric.driver import FabricDriver, Response
from systemorph.sw.isa.instruction_set import FIRST_SPILL, Take
from systemorph.sw.isa.ir import Access, Const, Instruction, Op


class StubCode(NamedTuple):
    before: list[Step]  # up to the instruction that starts the run
    after: list[Step]
    reads: list[int]  # the fabric's registers that those will take


class StubInterpreter(Interpreter):
    """A stub lies in a memory of its own, which never waits, and which the guest cannot reach."""

    def __init__(self, machine: Machine, fabric: FabricDriver, spill_area: int | None) -> None:
        super().__init__(machine, machine.memory)
        self._machine, self._fabric, self._spill_area = machine, fabric, spill_area
        self._flags = machine.isa.flags_register
        self._posted: list[tuple[int, int]] = []
        self._values: dict[int, int] = {}
        self._written = self._flags_written = 0
        self._response: Response

    def load(self, code: list[Instruction]) -> StubCode:
        steps = list(map(self._machine.prepare_private, code))
        uops = [instruction.uops[0] for instruction in code]
        start = 1 + [uop.op for uop in uops].index(Op.COPROCESSOR_OPERATION)
        takes = [[s.value for s in uop.sources if isinstance(s, Const)] for uop in uops[start:]]
        reads = [n for _, what, n, *_ in takes if what == Take.REGISTER and n < FIRST_SPILL]
        return StubCode(steps[:start], steps[start:], reads)

    async def run(self, code: StubCode, deadline: int) -> Response:
        """The guest retires the array's instructions, and not the stub's."""
        machine, execute = self._machine, self.execute
        retired, limit = machine.instructions, max(1, deadline - machine.cycles)
        for step in code.before:
            execute(step)
        self._response = run = await self._fabric.access(self._posted, code.reads, limit)
        self._posted.clear()
        self._values = dict(zip(code.reads, run.values, strict=True))
        machine.cycles += run.clocks
        for step in code.after:
            execute(step)
        machine.instructions = retired + run.instructions
        if run.replay:
            machine.bypass_once()
        return run

    def _control(self, step: Step, op: Op, operands: list[int]) -> int | None:
        _, what, number, low, register = operands
        if op is Op.TO_COPROCESSOR:
            self._send(number, register)
        elif op is Op.COPROCESSOR_OPERATION:
            self._posted.append((Register.RUN, number << 4 | low))
        elif what == Take.REGISTER:
            self._take(number, register)
        elif what == Take.STATUS:
            self._written, self._flags_written = (
                self._response.written,
                self._response.flags_written,
            )
        else:
            return self._response.resume
        return None

    def _send(self, number: int, register: int) -> None:
        value = self._machine.flags if register == self._flags else self._registers[register]
        if number < FIRST_SPILL:
            self._posted.append((number, value))
        else:
            self._memory_word(number)[:] = value.to_bytes(4, "little")

    def _take(self, number: int, register: int) -> None:
        if number >= FIRST_SPILL:
            self._registers[register] = int.from_bytes(self._memory_word(number), "little")
        elif register == self._flags:
            self._machine.flags ^= (
                self._machine.flags ^ self._values[number]
            ) & self._flags_written
        elif self._written >> number & 1:
            self._registers[register] = self._values[number]

    def _memory_word(self, number: int) -> memoryview:
        """In the spill area, which is reached through the data cache."""
        assert self._spill_area is not None
        machine, address = self._machine, self._spill_area + 4 * (number - FIRST_SPILL)
        if machine.data_cache:
            machine.cycles += machine.data_cache.touch(address)
        return memoryview(machine.memory.buffer)[address : address + 4]

    def _load(self, address: int, access: Access) -> int:
        raise AssertionError("a stub has no load")

    def _store_unaligned(self, address: int, size: int, value: int) -> None:
        raise AssertionError("a stub has no store")
