"""The operations that ARM and Thumb share, as micro-ops.

Every memory access comes before the instruction's change to its base register, so an instruction
that is stopped at an access can start again.
"""

from enum import IntEnum

from systemorph.sw.isa.ir import (
    LR,
    MASK,
    MAX_TEMPS,
    SP,
    Access,
    Cond,
    Const,
    Flags,
    Flow,
    Instruction,
    Op,
    Operand,
    Reg,
    Temp,
    Uop,
    quick_members,
)

PC = 15
SHIFTS = (Op.LSL, Op.LSR, Op.ASR, Op.ROR)


@quick_members
class Alu(IntEnum):
    """ARM's data-processing opcodes, as encoded."""

    AND = 0
    EOR = 1
    SUB = 2
    RSB = 3
    ADD = 4
    ADC = 5
    SBC = 6
    RSC = 7
    TST = 8
    TEQ = 9
    CMP = 10
    CMN = 11
    ORR = 12
    MOV = 13
    BIC = 14
    MVN = 15

    def __init__(self, code: int) -> None:
        self.is_arithmetic = 2 <= code <= 7 or code in (10, 11)
        self.is_test = 8 <= code <= 11


ALU_OPCODES = tuple(Alu)
REGISTERS = tuple(Reg(number) for number in range(16))
_SUMS, _REVERSED, _UNARY = (Alu.ADD, Alu.SUB), (Alu.RSB, Alu.RSC), (Alu.MOV, Alu.MVN)
_ZERO = Const(0)
_PLAIN = Cond.AL, Flow.NEXT
_TEMPS = tuple(Temp(number) for number in range(MAX_TEMPS))
_ALU_OPS = (
    *(Op.AND, Op.XOR, Op.SUB, Op.SUB, Op.ADD, Op.ADC, Op.SBC, Op.SBC),
    *(Op.AND, Op.XOR, Op.SUB, Op.ADD, Op.OR, Op.MOV, Op.BIC, Op.XOR),
)


def sign_extend(value: int, bits: int) -> int:
    return value - (value >> (bits - 1) << bits)


class Builder:
    """Collects the micro-ops of one instruction, for `version` 4 or 5 of the architecture."""

    def __init__(self, address: int, encoding: int, thumb: bool, version: int) -> None:
        self.cond, self.flow = _PLAIN
        self.internal_cycles = 0
        self.uses_address = False
        self.thumb = thumb
        self.version = version
        self.pc_ahead = 4 if thumb else 8
        self._address = address
        self._encoding = encoding
        self._uops: list[Uop] = []
        self._temps = 0
        self._accesses = 0

    @property
    def address(self) -> int:
        self.uses_address = True
        return self._address

    @property
    def pc(self) -> int:
        self.uses_address = True
        return self._address + self.pc_ahead

    def finish(self) -> Instruction:
        return Instruction(
            self._address,
            self._encoding,
            self.thumb,
            self.cond,
            tuple(self._uops),
            self.flow,
            self.internal_cycles,
            self._accesses,
        )

    def read(self, number: int) -> Operand:
        return Const(self.pc & MASK) if number == PC else REGISTERS[number]

    def temp(self) -> Temp:
        self._temps += 1
        return _TEMPS[self._temps - 1]

    def emit(
        self,
        op: Op,
        target: Reg | Temp | None,
        *sources: Operand,
        flags: Flags = Flags.NONE,
        access: Access | None = None,
    ) -> None:
        self._uops.append(Uop(op, target, sources, flags, access))
        if access:
            self._accesses += 1

    def compute(
        self, op: Op, *sources: Operand, flags: Flags = Flags.NONE, access: Access | None = None
    ) -> Temp:
        result = self.temp()
        self._uops.append(Uop(op, result, sources, flags, access))
        if access:
            self._accesses += 1
        return result

    def undefined(self) -> None:
        self.emit(Op.UNDEFINED, None)

    def jump(self, target: Operand, flow: Flow, op: Op = Op.JUMP) -> None:
        self._uops.append(Uop(op, None, (target,)))
        self.flow = flow

    def branch(self, offset: int, flow: Flow = Flow.BRANCH) -> None:
        self.jump(Const(self.pc + offset & MASK), flow)

    def exchange(self, number: int) -> None:
        self.jump(self.read(number), Flow.RETURN if number == LR else Flow.BRANCH, Op.EXCHANGE)

    def displace(self, base: Operand, offset: Operand, up: bool) -> Operand:
        if isinstance(offset, Const):
            if not offset.value:
                return base
            if isinstance(base, Const):
                return Const(base.value + (offset.value if up else -offset.value) & MASK)
        return self.compute(Op.ADD if up else Op.SUB, base, offset)

    def alu(self, opcode: Alu, rd: int, a: Operand, b: Operand, set_flags: bool) -> None:
        op = _ALU_OPS[opcode]
        sources: tuple[Operand, ...] = (a, b)
        if opcode in _UNARY:
            sources = (b,) if op is Op.MOV else (b, Const(MASK))
            if op is Op.XOR and isinstance(b, Const):
                op, sources = Op.MOV, (Const(b.value ^ MASK),)
        elif opcode in _REVERSED:
            sources = (b, a)
        elif type(a) is Const and type(b) is Const and opcode in _SUMS and not set_flags:
            op, sources = Op.MOV, (self.displace(a, b, opcode is Alu.ADD),)

        flags = (Flags.NZCV if opcode.is_arithmetic else Flags.NZ) if set_flags else Flags.NONE
        if opcode.is_test:
            self.emit(op, None, *sources, flags=flags)
            if rd == PC and not self.thumb:  # 26-bit code's TEQP: it restores, but does not jump
                saved = self.compute(Op.READ_STATUS, Const(1))
                self.emit(Op.WRITE_STATUS, None, _ZERO, saved, Const(MASK))
        elif rd != PC:
            self.emit(op, REGISTERS[rd], *sources, flags=flags)
        else:
            target = sources[0] if op is Op.MOV else self.compute(op, *sources)
            if set_flags:
                self.jump(target, Flow.RETURN, Op.RETURN_FROM_EXCEPTION)
            else:
                self.jump(target, Flow.RETURN if target == REGISTERS[LR] else Flow.BRANCH)

    def transfer(
        self,
        load: bool,
        access: Access,
        rd: int,
        rn: int,
        offset: Operand,
        *,
        up: bool = True,
        pre_index: bool = True,
        write_back: bool = False,
    ) -> None:
        """One load or store. A loaded base register keeps the loaded value."""
        base = self.read(rn)
        updates_base = (write_back or not pre_index) and rn != PC and not (load and rd == rn)
        address = self.displace(base, offset, up) if pre_index else base
        if load and updates_base and not pre_index and offset == REGISTERS[rd]:
            offset = self.compute(Op.MOV, offset)

        destination = self.temp() if load and rd == PC else REGISTERS[rd]
        if load:
            self.emit(Op.LOAD, destination, address, access=access)
            self.internal_cycles = 1
        else:
            self.emit(Op.STORE, None, address, self._stored(rd), access=access)

        if updates_base and offset != _ZERO:
            if pre_index:
                self.emit(Op.MOV, REGISTERS[rn], address)
            else:
                self.emit(Op.ADD if up else Op.SUB, REGISTERS[rn], base, offset)
        if load and rd == PC:
            self.jump(destination, Flow.RETURN if rn == SP else Flow.BRANCH, self._loaded_jump)

    def block_transfer(
        self,
        load: bool,
        rn: int,
        register_list: int,
        *,
        up: bool,
        pre_index: bool,
        write_back: bool,
        privileged: bool = False,
    ) -> None:
        """LDM or STM. `privileged` is the S bit: the user bank, or a return from an exception."""
        numbers = [number for number in range(16) if register_list >> number & 1]
        if rn == PC:
            self.undefined()
            return
        base, step = REGISTERS[rn], Op.ADD if up else Op.SUB
        # An empty list moves the base as a full one would. ARMv4 transfers the PC too.
        length = 4 * (len(numbers) or 16)
        if not numbers and self.version > 4:
            self.emit(step, base if write_back else None, base, Const(length))
            return
        numbers = numbers or [PC]
        lowest = (0 if up else -length) + (4 if pre_index == up else 0)
        offsets = {number: lowest + 4 * index for index, number in enumerate(numbers)}
        user_bank = privileged and not (load and PC in numbers)

        def address_of(number: int) -> Operand:
            offset = offsets[number]
            return self.compute(Op.ADD, base, Const(offset & MASK)) if offset else base

        target = None
        if load:
            self.internal_cycles = 1
            moved = None
            if write_back and rn in numbers:
                write_back = False
                if self.version > 4 and not self.thumb and (rn != numbers[-1] or numbers == [rn]):
                    moved = self.compute(step, base, Const(length))
            # The base is loaded last, as the other addresses need it.
            for number in sorted(numbers, key=lambda number: number == rn):
                address = address_of(number)
                if number == PC:
                    target = self.compute(Op.LOAD, address, access=Access.BLOCK_WORD)
                elif user_bank:
                    word = self.compute(Op.LOAD, address, access=Access.BLOCK_WORD)
                    self.emit(Op.WRITE_USER, None, Const(number), word)
                else:
                    self.emit(Op.LOAD, REGISTERS[number], address, access=Access.BLOCK_WORD)
            if moved:
                self.emit(Op.MOV, base, moved)
        else:
            for number in numbers:
                value = self._stored(number)
                if number == rn and write_back and number != numbers[0] and self.version == 4:
                    # The base is written back after the first word has gone out.
                    value = self.compute(step, base, Const(length))
                elif user_bank and number != PC:
                    value = self.compute(Op.READ_USER, Const(number))
                self.emit(Op.STORE, None, address_of(number), value, access=Access.BLOCK_WORD)
        if write_back:
            self.emit(step, base, base, Const(length))
        if target is not None:
            op = Op.RETURN_FROM_EXCEPTION if privileged else self._loaded_jump
            self.jump(target, Flow.RETURN, op)

    @property
    def _loaded_jump(self) -> Op:
        return Op.EXCHANGE if self.version > 4 else Op.JUMP

    def _stored(self, number: int) -> Operand:
        if number == PC:  # it has moved on by one more instruction
            return Const(self.pc + (2 if self.thumb else 4) & MASK)
        return REGISTERS[number]
