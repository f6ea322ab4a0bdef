"""The profiler of a running system, read over a serial line.

No register tells the block's size. A width is what a register keeps of all ones, and a table ends
where its index wraps round, so that a row comes a second time.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import permutations

from systemorph.rtl.profiler.registers import Access, Control, Register, Status
from systemorph.sim.profiler.driver import ProfilerCounters
from systemorph.sim.profiler.job import Findings
from systemorph.sw.errors import InputError
from systemorph.sw.hotpath.path import Route
from systemorph.sw.hotpath.tables import BranchTables, Edge, Kind
from systemorph.sw.soc.host_line import NARROW_BITS, HostLine
from systemorph.sw.toolchain.elf import Program

_MOST_ENTRIES = 65536 * 8
_MOST_POLLS = 1000  # each lasts hundreds of clocks at least, and emptying takes one for each set
_ALL_ONES = 0xFFFF_FFFF


@dataclass(frozen=True, kw_only=True)
class Reading:
    findings: Findings
    address_bits: int
    count_bits: int
    ageing_period: int
    was_frozen: bool


class RunningProfiler:
    """It writes nothing until the registers have been seen to be a profiler's."""

    def __init__(self, line: HostLine, base: int) -> None:
        self._line, self._base = line, base
        if not 1 <= (version := self._read(Register.VERSION)) <= Register.VERSION.value.reset:
            raise self._absent(f"its VERSION reads {version:#x}")
        for register in Register:
            if register.value.access == Access.WRITE and (value := self._read(register)):
                raise self._absent(f"its {register.name} reads {value:#x}")

    def read(self, threshold: int, seconds: float | None, ageing_period: int) -> Reading:
        """What it holds, or with `seconds` what it counts afresh. It is left set as it was."""
        control = self._read(Register.CONTROL)
        with self._changed(Register.CONTROL, control | Control.FREEZE):
            self._wait_while(Status.BUSY)
            address_bits = self._width(Register.FILTER_LOW)
            count_bits = self._width(Register.THRESHOLD)
            self._line.is_wide = max(address_bits, count_bits) > NARROW_BITS
            if seconds is None:
                ageing_period = self._read(Register.AGEING_PERIOD)
            else:
                ageing_period = min(ageing_period, 1 << count_bits - 1)  # where a count stops
                self._count_afresh(control, seconds, ageing_period)
            return Reading(
                findings=self._findings(threshold),
                address_bits=address_bits,
                count_bits=count_bits,
                ageing_period=ageing_period,
                was_frozen=bool(control & Control.FREEZE) and seconds is None,
            )

    def _count_afresh(self, control: int, seconds: float, ageing_period: int) -> None:
        with self._changed(Register.AGEING_PERIOD, ageing_period):
            self._write(Register.CLEAR, 0)
            self._wait_while(Status.BUSY)
            self._write(Register.CONTROL, control & ~int(Control.FREEZE))
            time.sleep(seconds)
            self._write(Register.CONTROL, control | Control.FREEZE)
            self._wait_while(Status.BUSY)

    def _findings(self, threshold: int) -> Findings:
        # A table that has had a row is never empty again, and an empty one would have no end.
        edges: list[Edge] = []
        if not self._line.is_zero(self._address(Register.EVENTS)):
            rows = self._rows(Register.EDGE_INDEX, Register.EDGE_COUNT)
            with suppress(ValueError):  # a kind that is none leaves the sum wrong
                edges += (Edge(bsa, bia, bta, Kind(kind), n) for bsa, bia, bta, kind, n in rows)
        counted = sum(edge.count for edge in edges)
        counters = self._line.read_account(self._address(Register.EVENTS), counted)
        if counters is None:
            raise InputError(
                f"the counts from {self._line.name} do not add up: the line is noisy, "
                "or the system was reset or used its profiler meanwhile"
            )
        heads = {}
        if any(edge.backward for edge in edges):
            heads = {row[0]: row[1] for row in self._rows(Register.HEAD_INDEX, Register.HEAD_COUNT)}
        hot = sorted((head for head in heads if heads[head] >= threshold), key=lambda h: -heads[h])
        return Findings(
            counters=ProfilerCounters(*counters),
            tables=BranchTables(tuple(edges), heads),
            walked={head: self._walk(head) for head in hot},
            net={},
            exact=None,
        )

    def _rows(self, index: Register, count: Register) -> list[list[int]]:
        """Those in use. A row's registers follow its index, and end with its count."""
        rows: dict[tuple[int, ...], list[int]] = {}
        for entry in range(2 * _MOST_ENTRIES):
            if self._read(count, after=(index, entry)):
                row = self._line.read(self._address(index) + 4, count.address - index.address)
                if (key := tuple(row[:-1])) in rows:
                    break
                rows[key] = row
        return sorted(rows.values())

    def _walk(self, head: int) -> Route:
        self._write(Register.WALK, head)
        closed = self._wait_while(Status.WALKING) & Status.PATH_CLOSED
        steps = range(self._read(Register.PATH_LENGTH))
        blocks = (self._read(Register.PATH_BLOCK, (Register.PATH_INDEX, step)) for step in steps)
        return Route(tuple(blocks), bool(closed))

    def _width(self, register: Register) -> int:
        with self._changed(register, _ALL_ONES):
            kept = self._read(register)
        if not kept or kept & (kept + 1):
            raise self._absent(f"its {register.name} keeps {kept:#x} of all ones")
        return kept.bit_length()

    def _wait_while(self, flag: Status) -> int:
        for _ in range(_MOST_POLLS):
            if not (status := self._read(Register.STATUS)) & flag:
                return status
        raise InputError(f"the profiler on {self._line.name} never stops being busy")

    @contextmanager
    def _changed(self, register: Register, value: int) -> Iterator[None]:
        before = self._read(register)
        try:
            self._write(register, value)
            yield
        except BaseException:
            with suppress(InputError):  # the first error names the cause
                self._write(register, before)
            raise
        self._write(register, before)

    def _read(self, register: Register, after: tuple[Register, int] | None = None) -> int:
        write = after and (self._address(after[0]), after[1])
        return self._line.read(self._address(register), after=write)[0]

    def _write(self, register: Register, value: int) -> None:
        self._read(Register.VERSION, after=(register, value))

    def _address(self, register: Register) -> int:
        return self._base + 4 * register.address

    def _absent(self, evidence: str) -> InputError:
        return InputError(
            f"{self._line.name} answers, but has no profiler that this release knows at "
            f"{self._base:#x}: {evidence}; check --address"
        )


def widener(program: Program, address_bits: int) -> Callable[[int], int] | None:
    """Gives an address back the upper bits that it has in the code; None if that is ambiguous."""
    size = 1 << address_bits
    code = [(each.address, len(each.data)) for each in program.segments if each.executable]
    overlaps = ((b - a) % size < length for (a, length), (b, _) in permutations(code, 2))
    if any(overlaps) or any(length > size for _, length in code):
        return None

    def widen(address: int) -> int:
        for start, length in code:
            if (offset := (address - start) % size) < length:
                return start + offset
        return address

    return widen


def widened(findings: Findings, widen: Callable[[int], int]) -> Findings:
    edges = (
        Edge(widen(each.block_start), widen(each.source), widen(each.target), each.kind, each.count)
        for each in findings.tables.edges
    )
    heads = {widen(head): count for head, count in findings.tables.heads.items()}
    walked = {
        widen(head): Route(tuple(map(widen, route.blocks)), route.closed)
        for head, route in findings.walked.items()
    }
    return replace(findings, tables=BranchTables(tuple(edges), heads), walked=walked)
