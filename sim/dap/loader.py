"""Where a program, its heap and its stack go in the address space."""

from dataclasses import dataclass

from systemorph.sim.dap.memory import Memory
from systemorph.sim.dap.target import MAX_HEAP_BYTES, Target
from systemorph.sw.errors import InputError
from systemorph.sw.isa.decode import decode
from systemorph.sw.isa.ir import Flow
from systemorph.sw.isa.riscv.rv32 import RV32
from systemorph.sw.ranges import Range
from systemorph.sw.toolchain.board import Board, ByteWrites, resolve
from systemorph.sw.toolchain.elf import Program

# Unmapped space below the stack, so wide that even a huge frame lands in it.
STACK_GAP = 64 << 20
_ALIGNMENT = 0x1000


@dataclass(frozen=True, slots=True)
class Layout:
    heap: Range
    stack: Range
    stack_floor: int
    """Below this, the stack pointer has left for other memory, rather than overflowed."""


def _round_up(address: int) -> int:
    return -(-address // _ALIGNMENT) * _ALIGNMENT


def load_program(program: Program, target: Target) -> tuple[Memory, Layout]:
    board = target.board
    return _load_on_board(program, board) if board else _load_anywhere(program, target)


def has_vectors(program: Program, board: Board | None) -> bool:
    """Whether address 0 holds a reset vector, and not just whatever was linked first.

    A board's RAM there counts too, since start-up code may fill it.
    """
    table = resolve(board.mirrors, 0) if board else 0
    if (code := program.read(table, 4)) is None:
        return bool(board and (region := board.region_at(table)) and not region.read_only)
    reset = decode(0, int.from_bytes(code, "little"), thumb=False)
    return program.entry == table or reset.flow is Flow.BRANCH


def lay_out_board(program: Program, board: Board) -> Layout:
    """Raises `InputError` for a program that does not fit."""
    used: list[Range] = []
    for segment in program.segments:
        if not segment.data and any(d.start <= segment.address < d.end for d in board.devices):
            continue  # registers or save memory, laid out by the linker
        used.append((segment.address, segment.end))
        if segment.data:
            used.append((segment.load_address, segment.load_address + len(segment.data)))
    for start, end in used:
        region = board.region_at(start)
        if region is None:
            raise InputError(
                f"{program.path} is not linked for {board.name}, which has no memory at "
                f"{start:#x}; `systemorph select` with the same --target builds one that is"
            )
        if end > region.end:
            raise InputError(
                f"{program.path} overflows {board.name}'s {region.name} "
                f"by {end - region.end:,} bytes"
            )

    def free_below(floor: int, top: int) -> Range:
        return min(top, max([floor, *(end for start, end in used if floor <= start < top)])), top

    data, floor = board.region(board.data), board.region(board.stack).start
    stack = free_below(floor, board.initial_sp)
    heap = stack if board.data == board.stack else free_below(data.start, data.end)
    return Layout(heap, stack, max(0, floor - _ALIGNMENT))


def _load_on_board(program: Program, board: Board) -> tuple[Memory, Layout]:
    """Contents go to their load address only. As on the real board, start-up code copies them."""
    layout = lay_out_board(program, board)
    memory = Memory(
        [(region.start, region.end) for region in board.regions],
        [(region.start, region.end) for region in board.regions if region.read_only],
        board.mirrors,
        [
            ((region.start, region.end), region.byte_writes)
            for region in board.regions
            if region.byte_writes is not ByteWrites.STORED
        ],
    )
    for segment in program.segments:
        if segment.data:
            start = segment.load_address
            memory.buffer[start : start + len(segment.data)] = segment.data
    return memory, layout


def _linked_layout(program: Program, top: int, ours: Layout) -> Layout:
    """picolibc asks the host for neither its stack nor its heap: the linker script names them."""
    start, end = ours.heap
    end = max(start, program.symbol("__heap_end") or (min(end, top) if top > start else end))
    if end - start > MAX_HEAP_BYTES + _ALIGNMENT:
        raise InputError(f"{program.path} is linked with a heap of over {MAX_HEAP_BYTES >> 30} GB")
    size = min(program.symbol("__stack_size") or 0, MAX_HEAP_BYTES)
    bottom = max(top - max(size, ours.stack[1] - ours.stack[0]), start if top >= start else 0)
    return Layout((start, end), (bottom, top), max(bottom - STACK_GAP, min(end, bottom)))


def _load_anywhere(program: Program, target: Target) -> tuple[Memory, Layout]:
    """Initial values go to their load address too, for start-up code that copies them."""
    segments = program.segments
    image = [(segment.address, segment.end) for segment in segments] + [
        (segment.load_address, segment.load_address + len(segment.data))
        for segment in segments
        if segment.data
    ]
    data_end = max(
        (segment.end for segment in segments if segment.writable), default=segments[-1].end
    )
    heap_start = max(data_end, program.symbol("end") or 0)
    heap_end = min(
        [_round_up(heap_start) + target.heap_bytes]
        + [start for start, _ in image if start >= heap_start]
    )
    stack_start = _round_up(max(heap_end, *(end for _, end in image))) + STACK_GAP
    stack = (stack_start, stack_start + target.stack_bytes)
    layout = Layout((heap_start, heap_end), stack, stack_start - STACK_GAP)
    if program.isa == RV32 and (linked_top := program.symbol("__stack")):
        layout = _linked_layout(program, linked_top, layout)
    # One page above the stack is RAM too, so that the outermost frames are not near an edge.
    top = layout.stack[1] + _ALIGNMENT
    if top > 0xFFF0_0000:
        raise InputError(f"{program.path} is linked too high to leave room for a heap and a stack")

    ranges = [*image, layout.heap, (layout.stack[0], top)]
    memory = Memory((start - start % _ALIGNMENT, _round_up(end)) for start, end in ranges)
    for segment in segments:
        memory.write(segment.load_address, segment.data)
        memory.write(segment.address, segment.data)
    return memory, layout
