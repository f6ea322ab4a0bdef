"""ARM's exceptions, status registers, coprocessor and unaligned accesses."""

from systemorph.sim.dap.arm.system_control import COPROCESSOR, SystemControl
from systemorph.sim.dap.fetch import Step
from systemorph.sim.dap.interpreter import CallHost, Interpreter
from systemorph.sim.dap.memory import Bus
from systemorph.sim.dap.processor import GuestFault, Mode, Processor, Vector
from systemorph.sim.dap.semantics import rotate_right
from systemorph.sw.isa.ir import MASK, Access, Op
from systemorph.sw.isa.location import Location
from systemorph.sw.toolchain.elf import BUILD_ADVICE

_SEMIHOSTING_COMMENTS = {False: 0x123456, True: 0xAB}
_COMPILER_TRAPS = {False: 0xE7F000F0, True: 0xDEFF}


class ArmInterpreter(Interpreter):
    def __init__(
        self, processor: Processor, memory: Bus, call_host: CallHost, has_vectors: bool = False
    ) -> None:
        super().__init__(processor, memory)
        self._call_host, self._has_vectors = call_host, has_vectors
        self._system_control = SystemControl(processor)

    def _load(self, address: int, access: Access) -> int:
        size = access.size
        misalignment = 8 * (address & size - 1) if size > 2 or self._processor.version == 4 else 0
        value = self._memory.load(address & -size, size)
        if access.signed:  # an odd LDRSH gives its upper byte, sign-extended
            return value - (value >> 8 * size - 1 << 8 * size) >> misalignment & MASK
        return value if access.in_block else rotate_right(value, misalignment)

    def _store_unaligned(self, address: int, size: int, value: int) -> None:
        self._memory.store(address & -size, size, value)

    def _control(self, step: Step, op: Op, operands: list[int]) -> int | None:
        processor, instruction = self._processor, step.instruction
        match op:
            case Op.NOTE_SATURATION:
                processor.saturated |= operands[0] != operands[1]
            case Op.READ_STATUS:
                return processor.spsr if operands[0] else processor.cpsr
            case Op.WRITE_STATUS:
                processor.write_status(bool(operands[0]), operands[1], operands[2])
            case Op.READ_USER:
                return processor.read_user(operands[0])
            case Op.WRITE_USER:
                processor.write_user(*operands)
            case Op.RETURN_FROM_EXCEPTION:
                processor.cpsr = processor.spsr
                return operands[0] | 1 if processor.thumb else operands[0] & ~3
            case Op.TO_COPROCESSOR | Op.FROM_COPROCESSOR if (
                operands[0] == COPROCESSOR
                and processor.version > 4
                and processor.mode is not Mode.USR
            ):
                control, (crn, crm, rd) = self._system_control, operands[2:]
                transfer = control.write if op is Op.TO_COPROCESSOR else control.read
                transfer((crn, crm, instruction.encoding >> 5 & 7), rd)
            case Op.SOFTWARE_INTERRUPT if operands[0] == _SEMIHOSTING_COMMENTS[instruction.thumb]:
                self._registers[0] = self._call_host(self._registers[0], self._registers[1])
            case Op.SOFTWARE_INTERRUPT:
                problem = (
                    f"software interrupt {operands[0]:#x}, but there is no operating system or "
                    f"vector table to take it; {BUILD_ADVICE}"
                )
                return self._raise(step, Vector.SOFTWARE_INTERRUPT, problem)
            case _:
                cpu = "arm7tdmi" if processor.version == 4 else "arm946e-s"
                cause = (
                    "GCC puts it at __builtin_trap(), and where a pointer is sure to be null"
                    if instruction.encoding == _COMPILER_TRAPS[instruction.thumb]
                    else f"it is data, or code for another processor (build with -mcpu={cpu})"
                )
                encoding = f"{instruction.encoding:#0{2 + 2 * instruction.size}x}"
                problem = f"undefined instruction {encoding}; {cause}"
                return self._raise(step, Vector.UNDEFINED, problem)
        return None

    def _raise(self, step: Step, vector: Vector, problem: str) -> int:
        if not self._has_vectors:
            raise GuestFault(problem)
        self._processor.enter_exception(vector, Location(step.following).address)
        return vector.address
