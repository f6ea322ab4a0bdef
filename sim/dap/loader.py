"""Where a program, its heap and its stack go in the address space."""

from dataclasses import dataclass

from systemorph.sim.dap.memory import Memory, Range
from systemorph.sim.dap.target import Target
from systemorph.sw.errors import InputError
from systemorph.sw.toolchain.elf import Program

# Unmapped space below the stack, so wide that even a huge frame lands in it.
STACK_GAP = 64 << 20
_ALIGNMENT = 0x1000


@dataclass(frozen=True, slots=True)
class Layout:
    heap: Range
    stack: Range


def _round_up(address: int) -> int:
    return -(-address // _ALIGNMENT) * _ALIGNMENT


def load_program(program: Program, target: Target) -> tuple[Memory, Layout]:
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
    layout = Layout((heap_start, heap_end), (stack_start, stack_start + target.stack_bytes))
    # One page above the stack is RAM too, so that the outermost frames are not near an edge.
    top = layout.stack[1] + _ALIGNMENT
    if top > 0xFFF0_0000:
        raise InputError(f"{program.path} is linked too high to leave room for a heap and a stack")

    ranges = [*image, layout.heap, (stack_start, top)]
    memory = Memory((start - start % _ALIGNMENT, _round_up(end)) for start, end in ranges)
    for segment in segments:
        memory.write(segment.load_address, segment.data)
        memory.write(segment.address, segment.data)
    return memory, layout
