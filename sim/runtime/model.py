"""Running a stub: it moves the DAP's registers to and from the fabric."""

from systemorph.rtl.dna_fabric.registers import Register
from systemorph.sim.dap.machine import Machine
from systemorph.sim.dap.memory import Range
from systemorph.sim.fabric.driver import FabricDriver, Outcome
from systemorph.sw.isa.instruction_set import Stub
from systemorph.sw.isa.location import Location
from systemorph.sw.synthesis.image.stub import TRAP_CYCLES


class StubRunner:
    """Sends a stub's work to the fabric as one request, so that Python wakes once a run."""

    def __init__(self, stub: Stub, machine: Machine) -> None:
        self._stub = stub
        code = machine.program.isa.assemble_stub(stub)
        self.cycles = TRAP_CYCLES + sum(map(machine.target.nominal_cycles, code))

    async def run(self, machine: Machine, fabric: FabricDriver, limit: int) -> Outcome:
        registers, (sent, context, taken) = machine.registers, self._stub
        state = [*registers, machine.flags]
        writes = [(register, state[register]) for register in sent]
        outcome = await fabric.access([*writes, (Register.RUN, context)], taken, limit)
        for register, value in zip(taken, outcome.values, strict=True):
            if register == machine.program.isa.flags_register:
                changed = outcome.flags_written
                machine.flags = value & changed | machine.flags & ~changed
            elif outcome.written >> register & 1:
                registers[register] = value
        machine.location = Location(outcome.resume)
        machine.instructions += outcome.instructions
        machine.cycles += self.cycles + outcome.clocks
        if outcome.replay:
            machine.bypass_once()
        return outcome


class ExposedCode:
    """Translated code that no fence protects. The array's stores pass the model's guards."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._found_for: tuple[int, list[Range]] | None = None
        self._ranges: list[Range] = []

    def read(self, fences: list[Range]) -> list[bytes]:
        machine = self._machine
        if self._found_for != (machine.translation_version, fences):
            self._found_for = machine.translation_version, fences
            self._ranges = [
                (start, end)
                for start, end in machine.translated_ranges()
                if not any(first <= start and end <= last for first, last in fences)
            ]
        return [machine.memory.buffer[start:end] for start, end in self._ranges]
