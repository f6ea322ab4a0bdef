"""Everything a guest can have changed, as a value that compares."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from systemorph.sim.dap.host_files import Changes
from systemorph.sim.dap.memory import Memory
from systemorph.sim.dap.semihosting import Console

_PAGE = 0x1000
_ZEROS = bytes(_PAGE)


@dataclass(frozen=True, slots=True)
class Output:
    start: bytes
    length: int
    checksum: int

    @property
    def text(self) -> str:
        return self.start.decode(errors="replace")

    @classmethod
    def of(cls, console: Console) -> "Output":
        return cls(bytes(console.kept), console.length, console.checksum)


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """Counts of cycles and instructions are left out. `pages` are those that are not all zeros."""

    registers: Mapping[str, int]
    pages: Mapping[int, bytes] = field(repr=False)
    stdout: Output
    stderr: Output
    exit_code: int | None
    fault: str | None
    files: Changes = field(repr=False)

    def first_difference(self, other: "Snapshot") -> str | None:
        """In words, with this snapshot's value first. None if the two are equal."""
        if self.fault != other.fault:
            return f"fault: {self.fault or 'none'} against {other.fault or 'none'}"
        if self.exit_code != other.exit_code:
            return f"exit status: {self.exit_code} against {other.exit_code}"
        for name, value in self.registers.items():
            if value != other.registers[name]:
                return f"{name}: {value:#010x} against {other.registers[name]:#010x}"
        for page in sorted({*self.pages, *other.pages}):
            ours, theirs = self.pages.get(page, _ZEROS), other.pages.get(page, _ZEROS)
            if ours != theirs:
                at = _shared_length(ours, theirs)
                return f"memory at {page + at:#010x}: {ours[at]:#04x} against {theirs[at]:#04x}"
        for name, own, others in (
            ("stdout", self.stdout, other.stdout),
            ("stderr", self.stderr, other.stderr),
        ):
            if own != others:
                return f"{name}, after {_shared_length(own.start, others.start)} bytes"
        for name in sorted({*self.files, *other.files}):
            if self.files.get(name, False) != other.files.get(name, False):
                return f"the host folder's file {name}"
        return None


def _shared_length(one: bytes, other: bytes) -> int:
    length = min(len(one), len(other))
    return next((at for at in range(length) if one[at] != other[at]), length)


def used_pages(memory: Memory) -> dict[int, bytes]:
    return {
        page: content
        for start, end in memory.ram_ranges()
        for page in range(start - start % _PAGE, end, _PAGE)
        if (content := memory.buffer[page : page + _PAGE]) != _ZEROS
    }
