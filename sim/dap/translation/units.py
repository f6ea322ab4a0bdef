"""Blocks linked into modules, and the directory by which any block finds another.

A unit is one function, with the guest's state in its locals. A jump forward is a branch, and a
jump back goes through the unit's table of blocks. Any other jump asks the directory, and if the
answer is another unit, returns to the dispatcher, which calls that one.
"""

import mmap
from collections.abc import Mapping, Sequence
from functools import cache

from systemorph.sim.dap.buffers import Arena
from systemorph.sim.dap.translation import frame, wasm
from systemorph.sim.dap.translation.blocks import Block
from systemorph.sim.dap.translation.frame import (
    ARENA,
    AT,
    DEADLINE,
    GOES_ON,
    RESULT,
    SCRATCH,
    SITE,
    SOURCE,
    read_cell,
    shared_offset,
    write_cell,
)
from systemorph.sim.dap.translation.wasm import (
    ADD,
    AND,
    BLOCK,
    END,
    LOOP,
    SHR_U,
    Section,
    access,
    branch,
    branch_if,
    const,
    sized,
    unsigned,
)

MAX_UNITS = 1024
MAX_UNIT_BYTES = (
    1 << 20
)  # of its blocks; wasmtime limits a function's size, and places take 16 bits

_PAGE_BITS = 12
_UNIT_SHIFT = 16
_TABLE = wasm.FUNCTION_REFERENCE + b"\x00" + unsigned(MAX_UNITS)


class Directory:
    """A page table from a location to its unit and its place there. Unit 0 stands for none."""

    def __init__(self, arena: Arena) -> None:
        self._arena = arena
        self._blank = arena.allocate(4 << _PAGE_BITS)
        self._root = arena.allocate(4 << 32 - _PAGE_BITS)  # each page's distance from the blank one
        self.look_up = (
            *(AT.get, const(_PAGE_BITS), SHR_U, const(2), wasm.SHL),
            access(wasm.LOAD, ARENA, self._root),
            *(AT.get, const((1 << _PAGE_BITS) - 1), AND, const(2), wasm.SHL, ADD),
            access(wasm.LOAD, ARENA, self._blank),
        )

    def enter(self, location: int, unit: int, place: int = 0) -> None:
        words = self._arena.words
        page, offset = divmod(location, 1 << _PAGE_BITS)
        if not (distance := words[self._root // 4 + page]):
            distance = self._arena.allocate(4 << _PAGE_BITS) - self._blank
            words[self._root // 4 + page] = distance
        words[(self._blank + distance) // 4 + offset] = unit << _UNIT_SHIFT | place


class Linker:
    """The arena's word at `crossings` counts the calls of units."""

    def __init__(self, memories: Sequence[mmap.mmap], arena: Arena, registers: int) -> None:
        self.directory = Directory(arena)
        self.crossings = arena.allocate(4)
        self._registers = registers
        self._memories = [b"\x01" + 2 * unsigned(len(each) // wasm.PAGE) for each in memories]

    def dispatcher(self) -> bytes:
        """The module with the table of units. It runs them until one stops or none follows."""
        code = (
            *(LOOP, read_cell(shared_offset(frame.SHARED.index(AT))), AT.set),
            *(*self.directory.look_up, const(_UNIT_SHIFT), SHR_U, RESULT.tee, wasm.EQZ),
            *(branch_if(1), RESULT.get, wasm.CALL_INDIRECT),
            write_cell(self.crossings, read_cell(self.crossings) + const(1) + ADD),
            *(read_cell(shared_offset(frame.SHARED.index(SITE))), const(GOES_ON), wasm.EQ),
            *(branch_if(0), END),
        )
        exports = [sized(b"run") + b"\x00\x00", sized(b"units") + b"\x01\x00"]
        return self._module(code, (Section.TABLE, [_TABLE]), (Section.EXPORT, exports))

    def unit(self, number: int, blocks: Mapping[int, Block]) -> bytes:
        """A module that puts itself in the table. The blocks' order gives their places."""
        places = {location: place for place, location in enumerate(blocks)}
        prologue, epilogue = _transfers(self._registers)
        code = [
            *(prologue, BLOCK, LOOP, const(GOES_ON), SITE.set, *self.directory.look_up),
            *(const(number << _UNIT_SHIFT), wasm.SUB, SCRATCH.tee),
            *(const(_UNIT_SHIFT), SHR_U, branch_if(1)),
            *(LOOP, BLOCK * len(blocks), SCRATCH.get, wasm.branch_table(len(blocks))),
        ]
        for place, block in enumerate(blocks.values()):
            to_table = len(blocks) - place + 1  # the depth, from inside the block's own loop
            code.append(END + BLOCK + LOOP)
            for way_out in block.exits:
                code.append(way_out.code_before)
                source, target, depth = way_out.source, way_out.target, way_out.depth
                there = None if target is None else places.get(target)
                if there is None:
                    if target is not None:
                        code += const(target), AT.set
                    code += const(source), SOURCE.set, branch(depth + to_table + 1)
                elif there < place:
                    code += const(there), SCRATCH.set, branch(depth + to_table)
                else:
                    code.append(branch(depth + (there - place + 1 if there > place else 0)))
            code += END + END, branch(to_table)
        code += END * 3, epilogue
        table = sized(b"") + sized(b"units") + b"\x01" + _TABLE
        element = b"\x00" + const(number) + END + wasm.vector([b"\x00"])
        return self._module(code, (Section.IMPORT, [table]), (Section.ELEMENT, [element]))

    def _module(self, code: Sequence[bytes], *sections: tuple[Section, list[bytes]]) -> bytes:
        body = frame.declarations(self._registers) + b"".join(code) + END
        return wasm.module(
            [
                (Section.TYPE, [b"\x60\x00\x00"]),  # no parameters, no results
                (Section.FUNCTION, [b"\x00"]),
                (Section.MEMORY, self._memories),
                (Section.CODE, [sized(body)]),
                *sections,
            ]
        )


@cache
def _transfers(registers: int) -> tuple[bytes, bytes]:
    """Code that takes the state from the arena, and code that puts it back."""
    words = list(enumerate((*frame.SHARED, *frame.REGISTERS[:registers])))
    taken = b"".join(read_cell(shared_offset(number)) + local.set for number, local in words)
    put = b"".join(write_cell(shared_offset(number), local.get) for number, local in words)
    return read_cell(0, wasm.LOAD_64) + DEADLINE.set + taken, put
