"""The check before a load or store: that it is aligned, in RAM, and trips no guard.

Two comparisons with the range of RAM that the instruction used last time are quicker than a permit
table, which is asked only when they fail.
"""

from systemorph.sim.dap.memory import REACH, Memory
from systemorph.sim.dap.translation.arithmetic import add
from systemorph.sim.dap.translation.code import Path, Value, constant
from systemorph.sim.dap.translation.regions import Profile
from systemorph.sw.isa.ir import MASK


class HandBack(Exception):
    """Raised by translated code before an access that only the interpreter can make."""


class WrongGuess(HandBack):
    """Raised before a loop whose assumptions do not hold."""


class AccessChecks:
    def __init__(self, memory: Memory, profile: Profile) -> None:
        self._memory = memory
        self._profile = profile

    def check(self, path: Path, location: int, address: Value, size: int, writes: bool) -> Value:
        """Returns the address as an index of the buffer."""
        table, offset = "writable" if writes else "readable", address.offset
        is_near_base = offset is not None and abs(offset) < REACH and offset % size == 0
        if offset is None or not is_near_base or location in self._profile.near_edges:
            address = path.hold(address)
            self._require(path, location, table, address, size)
            if address.is_variable:
                self._learn(path, address.text, 0, size)
            return path.current(address)

        base = address.names[0]
        for permitted in {table, "writable"}:
            alignment, moved = path.permits.get((permitted, base), (0, 0))
            covered = alignment >= size and moved % size == 0 and abs(moved + offset) < REACH
            if covered and path.read(base).is_reduced:
                return address
        self._require(path, location, f"{table}_around", path.read(base), size)
        path.permits[table, base] = size, 0
        return add(self._learn(path, base, REACH, size), constant(offset))

    def _learn(self, path: Path, name: str, low: int, size: int) -> Value:
        """What follows from a variable's having passed its check."""
        before, high = path.read(name), len(self._memory.buffer)
        if before.is_reduced and max(low, before.low) < min(high, before.high):
            low, high = max(low, before.low), min(high, before.high)
        return path.learn(name, low, high, max(size, before.alignment))

    def _require(self, path: Path, location: int, table: str, index: Value, size: int) -> None:
        name = index.text
        reduced = name if index.is_reduced else f"({name} := {name} & {MASK})"
        test = f"{table}[{reduced}] < {size}"
        checks = self._range_checks(location, index, size, table.startswith("writable"))
        if checks:
            test = f"({' or '.join(checks)}) and {test}"
        if checks != []:
            path.emit(f"if {test}: raise HandBack", path.checkpoint(location))

    def _range_checks(
        self, location: int, index: Value, size: int, writes: bool
    ) -> list[str] | None:
        """Tests that all fail for a plain access. None if there is no good guess at its range."""
        seen = index.low if index.is_constant else self._profile.addresses.get(location, -1)
        for number, (start, end) in enumerate(self._memory.ram_ranges()):
            low = self._memory.write_floors[number] if writes else start + REACH
            high = end - REACH - 4
            if low <= seen <= high:
                checks = [f"{index.text} > {high}"] if index.high > high else []
                if index.low < low:
                    checks.append(f"{index.text} < {low}")
                return [*checks, f"{index.text} & {size - 1}"] if size > index.alignment else checks
        return None
