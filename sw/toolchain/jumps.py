"""Every way in which control leaves the functions of a linked ARM program, read from its code.

Which jumps can change state follows the ARM Architecture Reference Manual (ARM DDI 0100I, A2.8.1):
BX always, a load of the pc from ARMv5T on, and nothing else.
"""

from bisect import bisect_right
from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from systemorph.sw.isa.decode import decode
from systemorph.sw.isa.ir import LR, SP, Cond, Const, Flow, Instruction, Op, Operand, Reg
from systemorph.sw.isa.location import Location
from systemorph.sw.toolchain.elf import Content, Function, Program

_ARMV5T = 3
# Instructions read before a jump, to learn what its register holds. More follows a return address
# that assembly keeps in a register for longer, and takes time.
_SHORT_WINDOW, _LONG_WINDOW = 4, 256
_BX = 0xE12F_FF10
_PADDING = (0, 0x46C0, 0xE1A0_0000)

_Numbers = NDArray[np.int64]


class Value(Enum):
    """What a register holds, where that is no constant."""

    RETURN_ADDRESS = auto()
    POINTER = auto()
    STACK_ADDRESS = auto()
    COMPUTED = auto()


class Jump(NamedTuple):
    function: Function
    thumb: bool
    """The state that it runs in."""
    target: int | Value
    """An address, a `RETURN_ADDRESS` or a `POINTER`."""
    is_call: bool
    keeps_state: bool


class _Stretch(NamedTuple):
    start: int
    end: int
    thumb: bool


class Jumps:
    def __init__(self, program: Program) -> None:
        self._program = program
        marks = [(function.address, function.thumb) for function in program.functions]
        # Mapping symbols override the functions' own states, and leave out the literal pools.
        states = {at: c is Content.THUMB for at, c in program.contents if c is not Content.DATA}
        edges = {address for address, _ in program.contents or marks}
        edges.update(at for each in program.segments for at in (each.address, each.end))
        edges.update(each.address + len(each.data) for each in program.segments)
        states = states if program.contents else dict(marks)
        self._stretches = [
            _Stretch(start, end, states[start])
            for start, end in pairwise(sorted(edges))
            if start in states
        ]
        self._starts = [each.start for each in self._stretches]
        self._code = {thumb: self._encodings(thumb) for thumb in (False, True)}

    def branches(self) -> Iterator[Jump]:
        """B, BL and BLX, to another function."""
        bounds = [edge for each in self._program.functions for edge in (each.address, each.end)]
        for thumb, sources, targets, is_call, keeps_state in self._branch_tables():
            places = [np.searchsorted(bounds, each, side="right") for each in (sources, targets)]
            leaving = (places[0] != places[1]) & (places[0] % 2 == 1)
            # Thumb calls a pointer by a BL to a lone BX, which may lie in the same function.
            kept = leaving | (places[0] % 2 == 1) & (thumb and is_call)
            for place, target in zip(places[0][kept].tolist(), targets[kept].tolist(), strict=True):
                function = self._program.functions[place // 2]
                yield self._through_stub(Jump(function, thumb, target, is_call, keeps_state))

    def writes_to_pc(self) -> Iterator[Jump]:
        """Moves and loads, but for those of a `switch` and the returns from exceptions."""
        addresses, words = self._code[False]
        to_pc = (words >> 12 & 15 == 15) & (words >> 28 != 15)
        computes = (words >> 26 & 3 == 0) & (words >> 23 & 3 != 2)
        loads = words & 0x0C10_0000 == 0x0410_0000
        pops = (words & 0x0E10_8000 == 0x0810_8000) & (words >> 28 != 15)
        yield from self._read(addresses[to_pc & (computes | loads) | pops], False, Op.JUMP)
        addresses, halves = self._code[True]
        found = (halves & 0xFD87 == 0x4487) | (halves >> 8 == 0xBD)
        yield from self._read(addresses[found], True, Op.JUMP)

    def exchanges(self) -> Iterator[Jump]:
        """BX and BLX to a register, but for `bx lr`."""
        for thumb, mask, bits, link in (
            (False, 0x0FFF_FFF0, _BX & 0x0FFF_FFFF, 0x20),
            (True, 0xFF87, 0x4700, 0x80),
        ):
            addresses, codes = self._code[thumb]
            registers = codes >> 3 * thumb & 15
            found = (codes & mask == bits) & (registers < LR)
            yield from self._read(addresses[found], thumb, Op.EXCHANGE)
            for address in addresses[codes & mask == bits | link].tolist():
                if function := self._program.function_at(address):
                    yield Jump(function, thumb, Value.POINTER, is_call=True, keeps_state=False)

    def runs_into(self, function: Function) -> Function | None:
        """The function before, if that has no jump at its end."""
        before = self._program.function_at(function.address - 1)
        stretch = self._stretch_at(function.address - 1)
        if before is None or stretch is None:
            return None
        size = 2 if stretch.thumb else 4
        for address in range(function.address - size, before.address - 1, -size):
            if self._stretch_at(address) is None:
                break
            last = self._instruction(address, stretch.thumb)
            if last.encoding not in _PADDING:
                # A call or a trap at the very end is to something that never returns.
                ends = last.flow is not Flow.NEXT or any(u.op is Op.UNDEFINED for u in last.uops)
                return None if ends and last.cond is Cond.AL else before
        return None

    def state_at(self, address: int) -> bool | None:
        stretch = self._stretch_at(address)
        return stretch.thumb if stretch else None

    @cached_property
    def pointers(self) -> _Numbers:
        """Every word that is no instruction and no part of a veneer, sorted."""
        veneers = [(each.address, each.end) for each in self._program.functions if each.is_veneer]
        hidden = [*veneers, *((each.start, each.end) for each in self._stretches)]
        starts, ends = np.sort(np.array(hidden, np.int64).reshape(-1, 2), axis=0).T
        found = [np.zeros(0, np.int64)]
        for segment in self._program.segments:
            data = segment.data[-segment.address % 4 :]
            words = np.frombuffer(data, "<u4", len(data) // 4)
            addresses = (segment.address + 3 & ~3) + 4 * np.arange(len(words))
            opened, closed = (np.searchsorted(each, addresses, "right") for each in (starts, ends))
            found.append(words[opened == closed].astype(np.int64))
        return np.unique(np.concatenate(found))

    def _encodings(self, thumb: bool) -> tuple[_Numbers, _Numbers]:
        """The address and the encoding of every instruction of one state."""
        size = 2 if thumb else 4
        addresses, chunks = [np.zeros(0, np.int64)], []
        for start, end, state in self._stretches:
            length = (end - start) // size * size
            if state == thumb and (chunk := self._program.read(start, length)):
                addresses.append(np.arange(start, start + length, size))
                chunks.append(chunk)
        codes = np.frombuffer(b"".join(chunks), f"<u{size}").astype(np.int64)
        return np.concatenate(addresses), codes

    def _branch_tables(self) -> Iterator[tuple[bool, _Numbers, _Numbers, bool, bool]]:
        """For each kind: its state, sources and targets, whether it links, and keeps the state."""
        addresses, words = self._code[False]
        targets = addresses + 8 + (words << 40 >> 38)
        is_blx = words >> 25 == 0b1111_101
        for opcode in (0b1010, 0b1011):
            found = (words >> 24 & 15 == opcode) & ~is_blx
            yield False, addresses[found], targets[found], opcode == 0b1011, True
        yield False, addresses[is_blx], (targets + (words >> 23 & 2))[is_blx], True, False

        addresses, halves = self._code[True]
        short = (halves >> 12 == 0b1101) & (halves >> 9 & 7 != 7)
        for found, bits in ((short, 8), (halves >> 11 == 0b11100, 11)):
            targets = addresses + 4 + (halves << 64 - bits >> 63 - bits)
            yield True, addresses[found], targets[found], False, True
        second = np.roll(halves, -1)
        targets = addresses + 4 + (halves << 53 >> 41) + ((second & 0x7FF) << 1)
        for opcode, alignment in ((0b11111, 2), (0b11101, 4)):
            found = (halves >> 11 == 0b11110) & (second >> 11 == opcode)
            yield True, addresses[found], targets[found] & -alignment, True, alignment == 2

    def _through_stub(self, jump: Jump) -> Jump:
        assert isinstance(jump.target, int)
        if jump.thumb and jump.is_call and self.state_at(jump.target):
            first = int.from_bytes(self._program.read(jump.target, 2) or b"", "little")
            if first & 0xFF87 == 0x4700 and first >> 3 & 15 < LR:
                return jump._replace(target=Value.POINTER, keeps_state=False)
        return jump

    def _read(self, addresses: _Numbers, thumb: bool, op: Op) -> Iterator[Jump]:
        for address in addresses.tolist():
            instruction = self._instruction(address, thumb)
            function = self._program.function_at(address)
            if function is None or not instruction.uops or instruction.uops[-1].op is not op:
                continue
            loads = any(uop.op is Op.LOAD for uop in instruction.uops)
            exchanges = op is Op.EXCHANGE or (loads and self._program.architecture >= _ARMV5T)
            keeps_state = not exchanges and not self._has_bx_for_thumb(instruction)
            if instruction.flow is Flow.RETURN and not keeps_state:
                continue
            has_labels = op is Op.JUMP and self._has_labels(function)
            window = _SHORT_WINDOW if has_labels or exchanges else _LONG_WINDOW
            target, link = self._evaluate(instruction, function, window)
            is_call = isinstance(link, int) and address < link <= address + 8
            if instruction.flow is Flow.RETURN and not is_call:
                target = Value.RETURN_ADDRESS
            elif is_call:
                target = target if isinstance(target, int) else Value.POINTER
            elif isinstance(target, Value) and (has_labels or target is Value.COMPUTED):
                continue
            target = Location(target).address if isinstance(target, int) else target
            yield Jump(function, thumb, target, is_call, keeps_state)

    def _has_bx_for_thumb(self, jump: Instruction) -> bool:
        """`tst lr, #1; moveq pc, lr; bx lr` returns on any ARM, with or without Thumb."""
        following = self._program.read(jump.address + 4, 4) or b""
        is_bx = int.from_bytes(following, "little") == _BX | jump.encoding & 15
        return jump.cond is Cond.EQ and is_bx

    def _has_labels(self, function: Function) -> bool:
        """Whether a table points into it, as one does for a `switch` or a computed `goto`."""
        first, last = np.searchsorted(self.pointers, [function.address + 2, function.end])
        return bool(first < last)

    def _evaluate(
        self, jump: Instruction, function: Function, window: int
    ) -> tuple[int | Value, int | Value]:
        """Its target and the link register, as if no jump before it were taken."""
        values: dict[Operand, int | Value] = {
            Reg(SP): Value.STACK_ADDRESS,
            Reg(LR): Value.RETURN_ADDRESS,
        }

        def value(operand: Operand) -> int | Value:
            return operand.value if type(operand) is Const else values.get(operand, Value.POINTER)

        first = max(function.address, jump.address - window * jump.size)
        for address in range(first, jump.address + 1, jump.size):
            instruction = self._instruction(address, jump.thumb)
            if address == jump.address or (
                instruction.flow is Flow.NEXT and self.state_at(address) == jump.thumb
            ):
                for uop in instruction.uops:
                    if uop.target is not None and uop.target != Reg(SP):
                        values[uop.target] = self._result(uop.op, [*map(value, uop.sources)])
        return value(jump.uops[-1].sources[0]), value(Reg(LR))

    def _result(self, op: Op, sources: list[int | Value]) -> int | Value:
        if op is Op.MOV:
            return sources[0]
        if Value.STACK_ADDRESS in sources:
            return Value.RETURN_ADDRESS if op is Op.LOAD else Value.STACK_ADDRESS
        if op is not Op.LOAD:
            return Value.COMPUTED
        # Only a literal pool is sure to keep its value.
        if isinstance(address := sources[0], int) and self._is_in_pool(address):
            return int.from_bytes(self._program.read(address, 4) or b"", "little")
        return Value.POINTER

    def _is_in_pool(self, address: int) -> bool:
        return any(
            each.executable and 0 <= address - each.address <= len(each.data) - 4
            for each in self._program.segments
        )

    def _stretch_at(self, address: int) -> _Stretch | None:
        index = bisect_right(self._starts, address)
        stretch = self._stretches[index - 1] if index else None
        return stretch if stretch and address < stretch.end else None

    def _instruction(self, address: int, thumb: bool) -> Instruction:
        encoding = self._program.read(address, 2 if thumb else 4) or b""
        return decode(address, int.from_bytes(encoding, "little"), thumb)
