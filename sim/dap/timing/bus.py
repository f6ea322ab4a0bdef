"""An ARM7TDMI on a board: N, S and I cycles (ARM DDI 0029, chapter 10), with each region's waits.

An instruction pays for the fetch that it makes, which is S unless the processor has left the code
to access data or to work internally. A jump then pays N and S where it lands.

Prefetch is reckoned as mGBA does, since that is what GBA developers measure with. Cycles in which
the code's bus is idle go to reading halfwords ahead, and are refunded at once, for as long as the
buffer has room. A jump empties it, and takes no refund back.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from systemorph.sim.dap.memory import Device, Memory
from systemorph.sim.dap.target import MAX_MULTIPLIER_CYCLES, Target
from systemorph.sim.dap.timing.fixed import Meter, Price, Timing
from systemorph.sw.isa.ir import MASK, Flow, Instruction, Op
from systemorph.sw.toolchain.board import GRANULE, Board, Region

BUFFER_HALFWORDS = 8
_REGISTERS = Region(name="registers", start=0, size=GRANULE, bus_width=32)

Shape = tuple[object, ...]
"""What decides how long an instruction is away from its code."""


class Pause(NamedTuple):
    """The cycles that an instruction spends away from its code, and any new `prefetched`."""

    cycles: int
    prefetched: int | None = None


class BusTiming(Timing):
    """`on_change` is called when the guest has changed the waits, and so every price."""

    def __init__(self, target: Target, memory: Memory, on_change: Callable[[], None]) -> None:
        super().__init__(target)
        assert target.board
        self.board: Board = target.board
        self.repricings = 0
        self.prefetched_offset = memory.arena.allocate(4)
        self.prefetched = memory.arena.words[self.prefetched_offset // 4 :][:1]
        """The address of the last halfword refunded, or 0. Translated code shares the cell."""
        self._on_change = on_change
        self._waitcnt = 0
        if self.board.waitcnt:
            start = self.board.waitcnt.address
            memory.attach(Device(start, start + 4, self._read_waitcnt, self._write_waitcnt))
        self._resolve = memory.resolve
        self._granules: dict[int, Region] = {}
        self._most_busy: dict[Shape, int] = {}
        self._most_refill = self._longest_refill()

    @property
    def regions(self) -> tuple[Region, ...]:
        """The first stands for every address outside the board's."""
        return _REGISTERS, *self.board.regions

    def region_map(self) -> list[tuple[int, int, int]]:
        """(start, end, index in `regions`). Where two overlap, the later holds."""
        spans = [(each.start, each.end, each.original) for each in reversed(self.board.mirrors)]
        spans += [(each.start, each.end, each.start) for each in self.board.regions]
        return [(start, end, self.regions.index(self.region_at(at))) for start, end, at in spans]

    def region_at(self, address: int) -> Region:
        granule = address // GRANULE
        if (region := self._granules.get(granule)) is None:
            region = self.board.region_at(self._resolve(address)) or _REGISTERS
            self._granules[granule] = region
        return region

    def price(self, instruction: Instruction) -> Price:
        code = self.region_at(instruction.address)
        fetch = executed = code.access_cycles(instruction.size, sequential=True)
        multiplier = self._target.multiplier(instruction)
        most = 0
        if instruction.accesses:
            if (shape := shape_of(instruction)) not in self._most_busy:
                self._most_busy[shape] = max(
                    _busy_cycles(instruction, data) for data in self.regions
                )
            most = self._most_busy[shape] + max(0, _restart_cycles(code))
        elif multiplier:
            most = (
                MAX_MULTIPLIER_CYCLES + instruction.internal_cycles + max(0, _restart_cycles(code))
            )
        elif instruction.internal_cycles:
            executed += instruction.internal_cycles
            executed += 0 if code.prefetch else _restart_cycles(code)
        if instruction.flow is not Flow.NEXT:
            most += self._most_refill
        return Price(executed, fetch, executed + most, multiplier)

    def meter(self, instruction: Instruction) -> Meter:
        prefetched = self.prefetched
        prefetching = self.region_at(instruction.address).prefetch
        calls_host = instruction.uops[-1].op is Op.SOFTWARE_INTERRUPT

        def waits(executed: bool, addresses: Sequence[int], m: int, target: int | None) -> int:
            cycles, ahead = 0, None
            if addresses:
                data = self.region_at(addresses[0])
                cycles, ahead = self.access_pause(instruction, data, prefetched[0])
            elif m:
                cycles, ahead = self.multiplier_pause(instruction, m, prefetched[0])
            if ahead is not None:
                prefetched[0] = ahead & MASK
            if calls_host and executed and target is None:
                target = instruction.location
            if target is not None:
                cycles += self.refill_cycles(target)
                if prefetching:
                    prefetched[0] = 0
            return cycles

        return waits

    def interrupt_cycles(self, location: int, vector: int) -> int:
        self.prefetched[0] = 0
        fetch = self.region_at(location).access_cycles(2 if location & 1 else 4, sequential=True)
        return fetch + self.refill_cycles(vector)

    def refill_cycles(self, location: int) -> int:
        return self.refill_in(self.region_at(location), 2 if location & 1 else 4)

    def refill_in(self, region: Region, size: int) -> int:
        return region.access_cycles(size, False) + region.access_cycles(size, True)

    def access_pause(self, instruction: Instruction, data: Region, prefetched: int) -> Pause:
        code, busy = self.region_at(instruction.address), _busy_cycles(instruction, data)
        if data.start == code.start:
            return Pause(busy + _restart_cycles(code))
        return _overlap(instruction, code, busy, prefetched)

    def multiplier_pause(self, instruction: Instruction, m: int, prefetched: int) -> Pause:
        code = self.region_at(instruction.address)
        return _overlap(instruction, code, m + instruction.internal_cycles, prefetched)

    def _longest_refill(self) -> int:
        return max(self.refill_in(region, 4) for region in self.regions)

    def _read_waitcnt(self, address: int, size: int) -> int:
        return self._waitcnt >> 8 * (address & 3)

    def _write_waitcnt(self, address: int, size: int, value: int) -> None:
        shift = 8 * (address & 3)
        kept = self._waitcnt & ~((1 << 8 * size) - 1 << shift)
        self._waitcnt = (kept | value << shift) & 0x5FFF
        board = self.board.with_waitcnt(self._waitcnt)
        if board != self.board:
            self.board = board
            self.repricings += 1
            self._granules.clear()
            self._most_busy.clear()
            self._most_refill = self._longest_refill()
            self.prefetched[0] = 0
            self._on_change()


def _restart_cycles(code: Region) -> int:
    """What an N fetch takes beyond an S fetch."""
    return code.n_waits - code.s_waits


def shape_of(instruction: Instruction) -> Shape:
    return instruction.internal_cycles, *[uop.access for uop in instruction.uops if uop.access]


def _busy_cycles(instruction: Instruction, data: Region) -> int:
    cycles, follows = instruction.internal_cycles, False
    for uop in instruction.uops:
        if access := uop.access:
            cycles += data.access_cycles(access.size, follows and access.in_block)
            follows = True
    return cycles


def _overlap(instruction: Instruction, code: Region, idle: int, prefetched: int) -> Pause:
    """The pause when the code's bus is idle for so many cycles."""
    if not code.prefetch:
        return Pause(idle + _restart_cycles(code))
    if code.access_cycles(instruction.size, sequential=True) == 1:
        return Pause(idle)  # fetch keeps up as it is
    held = (prefetched - instruction.address) // 2
    if not 0 <= held < BUFFER_HALFWORDS:
        held = 0
    each = max(1, code.access_cycles(2, sequential=True) - 1)
    halfwords = min(max(1, -((1 - idle) // each)), BUFFER_HALFWORDS - held)
    refund = 1 + halfwords * each
    return Pause(max(0, idle - refund), instruction.address + 2 * (held + halfwords - 1))
