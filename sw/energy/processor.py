"""What one instruction does on the processor. One whose condition fails counts as if it had run."""

from collections import Counter
from collections.abc import Iterator

from systemorph.sw.energy.table import EnergyTable, Event, Events
from systemorph.sw.isa.ir import SP, Const, Flow, Instruction, Op, Reg
from systemorph.sw.toolchain.board import Board, Region, resolve

_WIDE = {
    *(Op.MUL, Op.UMULH, Op.SMULH),
    *(Op.DIVIDE, Op.DIVIDE_UNSIGNED, Op.REMAINDER, Op.REMAINDER_UNSIGNED),
}
_REFILL = 2  # fetches that an ARM7TDMI throws away at a branch


def instruction_events(instruction: Instruction) -> Events:
    uops = instruction.uops
    read = {each for uop in uops for each in uop.sources} | set(instruction.compares or ())
    registers = [each for each in (*read, *{uop.target for uop in uops}) if isinstance(each, Reg)]
    multiplies = any(uop.op in _WIDE for uop in uops)
    return {
        Event.FETCH: instruction.size / 4,
        Event.CONTROL: 1,
        Event.REGISTER: len(registers),
        Event.MULTIPLY if multiplies else Event.OPERATION: 1,
        Event.MEMORY: instruction.accesses,
    }


def instruction_energy(instruction: Instruction, table: EnergyTable, board: Board | None) -> float:
    """On a board, each transfer costs its region's `access_pj`, if it has one."""
    events = Counter(instruction_events(instruction))
    if board is None:
        return table.price(events)
    del events[Event.FETCH], events[Event.MEMORY]
    energy = table.price(events)
    for event, region, size in _transfers(instruction, board):
        if region and region.access_pj is not None:
            energy += region.access_pj * max(1, 8 * size // region.bus_width)
        else:
            energy += table.price({event: size / 4 if event is Event.FETCH else 1})
    return energy


def _transfers(
    instruction: Instruction, board: Board
) -> Iterator[tuple[Event, Region | None, int]]:
    """An address that is neither fixed nor on the stack is taken to be in the board's `data`."""

    def region_at(address: int) -> Region | None:
        return board.region_at(resolve(board.mirrors, address))

    fetches = 1 + _REFILL * (instruction.flow is not Flow.NEXT)
    yield from [(Event.FETCH, region_at(instruction.address), instruction.size)] * fetches
    on_stack = any(Reg(SP) in uop.sources for uop in instruction.uops)
    usual = board.region(board.stack if on_stack else board.data)
    for uop in instruction.uops:
        if uop.access:
            at = uop.sources[0]
            yield (
                Event.MEMORY,
                region_at(at.value) if isinstance(at, Const) else usual,
                uop.access.size,
            )
