"""A target is data: what an instruction costs, and how much memory there is."""

import re
from dataclasses import dataclass, replace

from systemorph.sw.errors import InputError
from systemorph.sw.isa.armv5te import ARMV5TE
from systemorph.sw.isa.instruction_set import InstructionSet
from systemorph.sw.isa.ir import MASK, Access, Flow, Instruction, Op, Reg
from systemorph.sw.isa.riscv.rv32 import RV32
from systemorph.sw.toolchain.board import BUILT_IN, Board, is_board
from systemorph.sw.toolchain.elf import Program

MAX_MULTIPLIER_CYCLES = 4
MAX_HEAP_BYTES = 1 << 30


@dataclass(frozen=True, slots=True)
class Multiplier:
    """The register whose value decides how early a multiplication ends."""

    register: int
    signed: bool

    def cycles(self, value: int) -> int:
        if self.signed and value >> 31:
            value ^= MASK
        return max(1, (value.bit_length() + 7) // 8)


@dataclass(frozen=True, kw_only=True)
class Target:
    """With `bus_cycles`, timing is the ARM7TDMI's N, S and I cycles (ARM DDI 0029, chapter 10).

    Without, an instruction takes one clock, and one more for each further word of a block transfer.
    A board places the heap and the stack itself, and with `bus_cycles` adds its wait states.
    With `arm9`, timing is that of `timing/arm9.py` instead.
    """

    name: str
    bus_cycles: bool
    arm9: bool = False
    caches: bool = False
    board: Board | None = None
    heap_bytes: int = 16 << 20
    stack_bytes: int = 1 << 20

    @property
    def shows_pipeline(self) -> bool:
        """Whether a store comes too late for the two instructions after it."""
        return self.bus_cycles or self.arm9

    def isa_for(self, program: Program) -> InstructionSet:
        """The architecture that runs the program. The DAP has whichever it was built for."""
        if program.isa == RV32 and (self.bus_cycles or self.arm9 or self.board):
            raise InputError(
                f"{program.path} is for RISC-V, but {self.board.name if self.board else self.name} "
                "has an ARM processor; leave --target out"
            )
        if self.bus_cycles and program.isa == ARMV5TE:
            raise InputError(
                f"{program.path} holds code for ARMv5, but {self.name} is ARMv4T; build it, and "
                "every library in it, with -mcpu=arm7tdmi, or choose --target arm9"
            )
        return ARMV5TE if self.arm9 else program.isa

    def nominal_cycles(self, instruction: Instruction) -> int:
        """Cycles when executed, with the slowest multiplier, and no waits or misses."""
        slowest = MAX_MULTIPLIER_CYCLES if self.multiplier(instruction) else 0
        return self.fixed_cycles(instruction) + slowest

    def fixed_cycles(self, instruction: Instruction) -> int:
        """Cycles when executed, apart from the multiplier's."""
        accesses = instruction.accesses
        if not self.bus_cycles:
            is_block = any(uop.access is Access.BLOCK_WORD for uop in instruction.uops)
            return accesses if is_block else 1
        refills = instruction.flow is not Flow.NEXT or instruction.uops[-1].op in (
            Op.SOFTWARE_INTERRUPT,
            Op.UNDEFINED,
        )
        return 1 + accesses + instruction.internal_cycles + 2 * refills

    def multiplier(self, instruction: Instruction) -> Multiplier | None:
        if self.bus_cycles:
            for uop in instruction.uops:
                if uop.op is Op.MUL and isinstance(uop.sources[1], Reg):
                    unsigned = any(other.op is Op.UMULH for other in instruction.uops)
                    return Multiplier(uop.sources[1].number, signed=not unsigned)
        return None


TARGETS = {
    "dap": Target(name="dap", bus_cycles=False),
    "arm7tdmi": Target(name="arm7tdmi", bus_cycles=True),
    "arm9": Target(name="arm9", bus_cycles=False, arm9=True),
}


def load_target(name: str, *, caches: bool = False, heap: str | None = None) -> Target:
    """`dap`, `arm7tdmi`, `arm9`, a built-in board, or the path of a board's TOML file.

    `heap` is a size such as `64M`.
    """
    if name.lower() in TARGETS:
        target = TARGETS[name.lower()]
    elif is_board(name):
        # pydantic is slow to import, and only a board needs it.
        from systemorph.sw.toolchain.board_file import load_board

        board = load_board(name)
        target = Target(name=board.name, bus_cycles=True, board=board)
    else:
        raise InputError(
            f"unknown target {name!r}; choose one of {', '.join([*TARGETS, *BUILT_IN])}, "
            "or name a board's .toml file"
        )
    if caches and (target.bus_cycles or target.arm9):
        raise InputError(f"only the dap target has caches, not {target.name}")
    if heap is None:
        return replace(target, caches=caches)
    if target.board:
        raise InputError(
            f"on a board the heap is what the data leaves of {target.board.data}; leave --heap out"
        )
    return replace(target, caches=caches, heap_bytes=_parse_heap(heap))


def _parse_heap(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,10}) *(?:([kmg])i?)?b?", text.strip().lower())
    size = int(match[1]) << 10 * " kmg".index(match[2] or " ") if match else -1
    if not 0 <= size <= MAX_HEAP_BYTES:
        raise InputError(
            f"'{text}' is not a size of heap; write 512K or 64M, up to {MAX_HEAP_BYTES >> 30}G"
        )
    return size
