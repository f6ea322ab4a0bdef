"""RISC-V's traps, atomics and misaligned accesses, and its semihosting."""

from collections.abc import Container

from systemorph.sim.dap.fetch import Step
from systemorph.sim.dap.interpreter import CallHost, Interpreter
from systemorph.sim.dap.memory import Bus, BusError
from systemorph.sim.dap.processor import GuestFault, Processor
from systemorph.sim.dap.riscv.csrs import Cause, Csrs
from systemorph.sw.isa.builder import sign_extend
from systemorph.sw.isa.ir import MASK, Access, Op
from systemorph.sw.isa.riscv.rv32 import SEMIHOSTING_CALL
from systemorph.sw.isa.riscv.standard import ENVIRONMENT_CALL
from systemorph.sw.toolchain.elf import RISCV_BUILD_ADVICE, Program

_A0, _A1 = 10, 11
_NO_RESERVATION = MASK
_MOST_REPEATS = 1000  # of a trap with no MRET, before it is taken for the handler's own


class _Trap(GuestFault):
    """It is a fault if there is no handler."""

    def __init__(self, cause: Cause, value: int, problem: str) -> None:
        super().__init__(problem)
        self.cause, self.value = cause, value


def absent_handlers(program: Program) -> set[int | None]:
    """The values of `mtvec` with which a trap is a fault.

    picolibc's own handler only lists the registers and exits, and we can say more than that.
    """
    return {0, program.symbol("_trap") if program.symbol("_ctrap") else None}


class RiscvInterpreter(Interpreter):
    """Without `call_host`, every instruction that reaches beyond registers and memory faults."""

    def __init__(
        self,
        processor: Processor,
        memory: Bus,
        call_host: CallHost | None,
        absent_handlers: Container[int | None] = (0,),
    ) -> None:
        super().__init__(processor, memory)
        self._call_host, self._absent_handlers = call_host, absent_handlers
        self._csrs, self._repeats = Csrs(processor), 0
        processor.csrs["reservation"] = _NO_RESERVATION

    def _run(self, step: Step) -> int | None:
        try:
            return super()._run(step)
        except (_Trap, BusError) as fault:
            self._repeats = (
                self._repeats + 1 if step.location == self._processor.csrs["mepc"] else 0
            )
            if self._csrs.handler in self._absent_handlers or self._repeats > _MOST_REPEATS:
                raise
            if isinstance(fault, _Trap):
                cause, value = fault.cause, fault.value
            elif (op := step.instruction.uops[0].op) is Op.SOFTWARE_INTERRUPT:
                raise  # the host was given a bad pointer
            else:
                stores = step.stores or op is Op.STORE_CONDITIONAL
                cause, value = Cause.STORE_FAULT if stores else Cause.LOAD_FAULT, fault.address
        handler = self._csrs.enter_trap(cause, value)
        self._processor.last_jump = step.location, handler
        self._processor.slice_over = True  # or the block would go on
        return handler

    def _load(self, address: int, access: Access) -> int:
        value = self._gather(address, access.size)
        return sign_extend(value, 8 * access.size) & MASK if access.signed else value

    def _gather(self, address: int, size: int) -> int:
        load = self._memory.load
        if address % size == 0:
            return load(address, size)
        return int.from_bytes([load(address + n & MASK, 1) for n in range(size)], "little")

    def _store_unaligned(self, address: int, size: int, value: int) -> None:
        for n in range(size):
            self._memory.store(address + n & MASK, 1, value >> 8 * n)

    def _control(self, step: Step, op: Op, operands: list[int]) -> int | None:
        state, registers = self._processor.csrs, self._registers
        if self._call_host is None:
            raise GuestFault("the CSRs and the host may answer differently")
        match op:
            case Op.READ_STATUS if (value := self._csrs.read(operands[0])) is not None:
                return value
            case Op.WRITE_STATUS if self._csrs.write(*operands):
                pass
            case Op.READ_STATUS | Op.WRITE_STATUS:
                lack = "does not exist here" if op is Op.READ_STATUS else "is read-only"
                raise _illegal(step, f"CSR {operands[0]:#x} {lack}")
            case Op.RETURN_FROM_EXCEPTION:
                state["reservation"], self._repeats = _NO_RESERVATION, 0
                return self._csrs.leave_trap()
            case Op.RESERVE:
                state["reservation"] = _aligned(operands[0], Cause.MISALIGNED_LOAD)
            case Op.BEGIN_ATOMIC:
                _aligned(operands[0], Cause.MISALIGNED_STORE)
            case Op.STORE_CONDITIONAL:
                succeeds = state["reservation"] == _aligned(operands[0], Cause.MISALIGNED_STORE)
                state["reservation"] = _NO_RESERVATION
                if succeeds:
                    self._memory.store(operands[0], 4, operands[1])
                return int(not succeeds)
            case Op.SOFTWARE_INTERRUPT if operands[0] == ENVIRONMENT_CALL:
                problem = "ecall, but there is no operating system or trap handler to take it"
                raise _Trap(Cause.ENVIRONMENT_CALL, 0, f"{problem}; {RISCV_BUILD_ADVICE}")
            case Op.SOFTWARE_INTERRUPT if self._is_semihosting(step.location):
                registers[_A0] = self._call_host(registers[_A0], registers[_A1])
            case Op.SOFTWARE_INTERRUPT:
                cause = "GCC puts it at __builtin_trap(), and where a pointer is sure to be null"
                raise _Trap(Cause.BREAKPOINT, 0, f"ebreak; {cause}")
            case _:
                raise _illegal(step, "it is data, or code for more than RV32IMAC in machine mode")
        return None

    def _is_semihosting(self, address: int) -> bool:
        try:
            return [self._gather(address + n & MASK, 4) for n in (-4, 0, 4)] == SEMIHOSTING_CALL
        except BusError:
            return False


def _illegal(step: Step, cause: str) -> _Trap:
    encoding, digits = step.instruction.encoding, 2 + 2 * step.instruction.size
    problem = f"illegal instruction {encoding:#0{digits}x}; {cause}"
    return _Trap(Cause.ILLEGAL_INSTRUCTION, encoding, problem)


def _aligned(address: int, cause: Cause) -> int:
    if address % 4:
        raise _Trap(cause, address, f"atomic access to {address:#010x}, which is misaligned")
    return address
