"""Code for the cycles that an instruction takes beyond its price. It mirrors each timing's meter.

Nothing is charged until the instruction is sure not to be handed back.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeVar

from systemorph.sim.dap.fetch import Step
from systemorph.sim.dap.target import MAX_MULTIPLIER_CYCLES
from systemorph.sim.dap.timing.bus import BusTiming, Pause
from systemorph.sim.dap.timing.caches import Cache, CacheTiming
from systemorph.sim.dap.timing.fixed import Timing
from systemorph.sim.dap.translation.code import REGISTERS, SIGN, Path, Value
from systemorph.sw.isa.ir import MASK

_Entry = TypeVar("_Entry")


class Charges:
    """`names` collects the objects that the code refers to."""

    def __init__(self) -> None:
        self.names: dict[str, object] = {}

    def varies(self, step: Step) -> bool:
        """Whether the step may move `now`."""
        return step.price.multiplier is not None

    def multiply(self, path: Path, step: Step) -> None:
        path.wait(_multiplier_cycles(path, step))

    def access(self, path: Path, step: Step, addresses: Sequence[Value]) -> None:
        pass

    def fetch(self, path: Path, step: Step) -> None:
        pass

    def jump(self, path: Path, step: Step, target: int | None) -> None:
        """A target of None is in `at`."""

    def name(self, value: object) -> str:
        name = f"table{len(self.names)}"
        self.names[name] = value
        return name


def charges_for(timing: Timing) -> Charges:
    if isinstance(timing, BusTiming):
        return _BusCharges(timing)
    return _CacheCharges(timing) if isinstance(timing, CacheTiming) else Charges()


def _multiplier_cycles(path: Path, step: Step) -> str:
    multiplier = step.price.multiplier
    assert multiplier
    value = path.reduce(path.read(REGISTERS[multiplier.register])).text
    if multiplier.signed:
        value = f"({value} if {value} < {SIGN} else {value} ^ {MASK})"
    return f"({value}).bit_length() + 7 >> 3 or 1"


class _CacheCharges(Charges):
    def __init__(self, timing: CacheTiming) -> None:
        self.names = {"code_tags": timing.instructions.tags, "data_tags": timing.data.tags}

    def varies(self, step: Step) -> bool:
        return True

    def access(self, path: Path, step: Step, addresses: Sequence[Value]) -> None:
        if all(address.offset is not None for address in addresses):
            words = sorted(addresses, key=lambda address: address.offset or 0)
            addresses = [*words[: -1 : 1 << Cache.line_bits - 2], words[-1]]
        for address in addresses:
            if address.is_constant:
                self._touch(path, "data_tags", address.low >> Cache.line_bits)
            else:
                path.emit(f"line = {address.text} >> {Cache.line_bits}")
                self._touch(path, "data_tags", "line")

    def fetch(self, path: Path, step: Step) -> None:
        line = step.location >> Cache.line_bits
        if path.code_line != line:
            path.code_line = line
            self._touch(path, "code_tags", line)

    def _touch(self, path: Path, tags: str, line: int | str) -> None:
        path.record_events()
        entry, miss = f"{tags}[{line} & {Cache.lines - 1}]", Cache.miss_cycles
        path.emit(f"if {entry} != {line}: {entry} = {line}; {path.passing(miss)}")


class _Table(dict[int, _Entry]):
    """Filled as it is read."""

    def __init__(self, compute: Callable[[int], _Entry]) -> None:
        self._compute = compute

    def __missing__(self, key: int) -> _Entry:
        entry = self[key] = self._compute(key)
        return entry


class _BusCharges(Charges):
    def __init__(self, timing: BusTiming) -> None:
        self._timing = timing
        self.names = {"prefetched": timing.prefetched}
        regions = timing.board.regions
        # The coarsest cells of address space that keep the regions apart.
        self._cell_bits = min(
            ((low.end - 1 ^ high.start).bit_length() - 1 for low, high in pairwise(regions)),
            default=32,
        )

    def varies(self, step: Step) -> bool:
        return super().varies(step) or step.instruction.accesses > 0

    def multiply(self, path: Path, step: Step) -> None:
        def pauses(prefetched: int) -> list[Pause]:
            return [
                self._timing.multiplier_pause(step.instruction, m, prefetched)
                for m in range(MAX_MULTIPLIER_CYCLES + 1)
            ]

        self._pause(path, step, pauses, _multiplier_cycles(path, step))

    def access(self, path: Path, step: Step, addresses: Sequence[Value]) -> None:
        timing, address, bits = self._timing, addresses[0], self._cell_bits
        if address.is_constant:
            data = timing.region_at(address.low)
            if not self._prefetches(step) or data is timing.region_at(step.location):
                path.stall(timing.access_pause(step.instruction, data, 0).cycles)
                return

        def pauses(prefetched: int) -> _Table[Pause]:
            def in_cell(cell: int) -> Pause:
                data = next(each for each in timing.board.regions if each.end > cell << bits)
                return timing.access_pause(step.instruction, data, prefetched)

            return _Table(in_cell)

        self._pause(path, step, pauses, f"{address.text} >> {bits}")

    def jump(self, path: Path, step: Step, target: int | None) -> None:
        if target is None:
            path.wait(f"{self.name(_Table(self._timing.refill_cycles))}[at]")
        else:
            path.stall(self._timing.refill_cycles(target))
        if self._prefetches(step):
            path.emit("prefetched[0] = 0")

    def _prefetches(self, step: Step) -> bool:
        return self._timing.region_at(step.location).prefetch

    def _pause(self, path: Path, step: Step, pauses: Callable[[int], object], index: str) -> None:
        if self._prefetches(step):
            path.wait(f"{self.name(_Table(pauses))}[prefetched[0]][{index}]", "prefetched[0]")
        else:
            path.wait(f"{self.name(pauses(0))}[{index}][0]")
