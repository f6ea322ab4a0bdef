"""The DAP's side of the DNA's register port, inside a simulator job."""

import mmap
from collections.abc import Iterable, Sequence
from ctypes import Structure, c_uint32, c_uint64
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import systemorph.rtl.dna_fabric
import systemorph.rtl.wishbone
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.memory.port import OUTSTANDING, request_layout
from systemorph.rtl.dna_fabric.monitor import EXIT
from systemorph.rtl.dna_fabric.registers import FENCES, STATUS_WORD, WINDOWS, Register
from systemorph.rtl.dna_fabric.words import CONTEXT_WORDS, WORD_BYTES
from systemorph.sim.fabric.annotations import Annotations, layout_constants
from systemorph.sim.harness.block import Block, Shell
from systemorph.sim.harness.shell_port import ShellPort, offsets

if TYPE_CHECKING:
    from amaranth.lib.wiring import Component

_SLOTS = {"MAILBOX": 0, "COMMANDS": 1, "GUEST": 2, "PRIVATE": 3, "TAGS": 4, "ANNOTATIONS": 5}
# A command is two words: one of these with a register's number, and that register's value.
_END, _WRITE, _READ = 0, 1 << 16, 1 << 17
_COMMANDS_BYTES = 1 << 17
_NO_LIMIT = 0xFFFF_FFFF
_OUTCOME = (Register.RESUME, Register.INSTRUCTIONS, Register.REPLACED, Register.LOADING)


class _Mailbox(Structure):
    _fields_ = (
        *((name, c_uint32) for name in ("limit", "jitter", "line_bits", "miss_cycles")),
        ("cycle", c_uint64),
        ("pc", c_uint32),
        *((name, c_uint32) for name in ("clocks", "late_clocks", "annotated", "exit")),
        *((name, c_uint64) for name in ("exit_time", "lines")),
    )


class Response(NamedTuple):
    """The fields after the first three come from the fabric's registers."""

    clocks: int  # edges of the RTL's clock while it, or memory on its behalf, was busy
    late_clocks: int  # those in which only memory was
    values: list[int]  # of the registers that were read
    resume: int
    instructions: int
    replaced: int
    loading: int
    written: int
    flags_written: int
    replay: int


_STATUS_FIELDS = [STATUS_WORD[name] for name in ("written", "flags_written", "replay")]
_STATUS_BITS = [(field.offset, 2**field.width - 1) for field in _STATUS_FIELDS]


def _make_fabric(geometry: Geometry, monitor: bool) -> "Component":
    from systemorph.rtl.dna_fabric.fabric import Fabric

    return Fabric(geometry, monitor=monitor)


def fabric_block(geometry: Geometry, *, monitor: bool = True) -> Block:
    """Its shell needs the monitor."""
    request = request_layout(geometry.port_bits)
    return Block(
        name="fabric",
        module="dna_fabric",
        make=partial(_make_fabric, geometry, monitor),
        sources=(
            Path(systemorph.rtl.dna_fabric.__file__).parent,
            Path(systemorph.rtl.wishbone.__file__),
        ),
        parameters=(geometry, monitor),
        lazy=True,
        watched=r"(ld|st)\d\.(address|stored)|(sma|amam)\d+\.(operation|used_.)"
        r"|ram\d\.a_operand|commit\.verdict__(commit|leave|cause)",
        shell=Shell(
            module="fabric_shell",
            files=(Path(__file__).with_name("fabric_shell.sv"),),
            constants={
                **{f"{name}_SLOT": slot for name, slot in _SLOTS.items()},
                **offsets(_Mailbox),
                **{"END": _END, "WRITE": _WRITE, "READ": _READ},
                **{"RUN": Register.RUN, "FILL": Register.FILL},
                **{"PORT_BITS": geometry.port_bits, "REQUEST_BITS": request.size},
                **{f"{name}_BIT".upper(): field.offset for name, field in request},
                "OUTSTANDING": 2 * OUTSTANDING,
                "EXIT_BITS": EXIT.size,
                "PROBE_BITS": EXIT["cause"].width,
                "CONTEXT_BITS": geometry.context_bits,
                **layout_constants(geometry),
            },
        ),
    )


class FabricDriver:
    def __init__(self, dut: Any, geometry: Geometry, guest_memory: Any, jitter: int = 0):
        """A `jitter` seed makes memory late, and not ready, at random."""
        self._port = ShellPort(dut, "fabric")
        self._mailbox = _Mailbox(jitter=jitter)
        self._commands = memoryview(bytearray(_COMMANDS_BYTES)).cast("I")
        # Contexts come first, then room for the entries of every RAM element.
        self._table_word = geometry.contexts * CONTEXT_WORDS
        words = self._table_word + max(geometry.rams * geometry.ram_words, CONTEXT_WORDS)
        words += 2 * OUTSTANDING
        self._private = mmap.mmap(-1, WORD_BYTES * words)
        self._port.share(_SLOTS["MAILBOX"], self._mailbox)
        self._port.share(_SLOTS["COMMANDS"], self._commands)
        self._port.share(_SLOTS["GUEST"], guest_memory)
        self._port.share(_SLOTS["PRIVATE"], self._private)

    def share_cache(self, tags: Any, line_bits: int, miss_cycles: int) -> None:
        """Send the array's accesses through the DAP's direct-mapped data cache."""
        self._port.share(_SLOTS["TAGS"], tags)
        self._mailbox.line_bits, self._mailbox.miss_cycles = line_bits, miss_cycles

    @property
    def lines_moved(self) -> int:
        """Through the memory port, so far."""
        return int(self._mailbox.lines)

    def share_annotations(self, annotations: Annotations) -> None:
        self._port.share(_SLOTS["ANNOTATIONS"], annotations.buffer)
        self._mailbox.annotated = 1

    def take_exit(self) -> tuple[int, int] | None:
        """The time and the `EXIT` with which the last run ended, if that was recorded."""
        code, self._mailbox.exit = self._mailbox.exit, 0
        return (self._mailbox.exit_time, code) if code else None

    def show_guest(self, cycle: int, pc: int) -> None:
        """Where waveforms say that the guest is when the next access begins."""
        self._mailbox.cycle, self._mailbox.pc = cycle, pc

    def store_context(self, context: int, words: Sequence[int]) -> None:
        """Put a context where the sequencer will fetch it."""
        self._store(context * CONTEXT_WORDS, words)

    async def fill_tables(self, words: Sequence[int]) -> Response:
        self._store(self._table_word, words)
        return await self.access([(Register.FILL, self._table_word)])

    async def set_ranges(
        self, windows: Sequence[tuple[int, int]], fences: Sequence[tuple[int, int]]
    ) -> int:
        """Returns the number of register writes that it took."""
        writes: list[tuple[int, int]] = []
        for first, ranges, count in (
            (Register.WINDOW, windows, WINDOWS),
            (Register.FENCE, fences, FENCES),
        ):
            if len(ranges) > count:
                raise ValueError(f"the fabric has only {count} {first.name} registers")
            bounds = [bound for start, end in ranges for bound in (start, end + 3)]
            writes += enumerate(bounds + [0] * (2 * count - len(bounds)), start=first)
        await self.access(writes)
        return len(writes)

    async def access(
        self, writes: Iterable[tuple[int, int]], reads: Sequence[int] = (), limit: int = _NO_LIMIT
    ) -> Response:
        """Write registers, wait while the fabric is busy, then read registers.

        A run is interrupted once it has lasted `limit` clocks.
        """
        mailbox, commands, at = self._mailbox, self._commands, 0
        mailbox.limit = limit
        for register, value in writes:
            commands[at] = _WRITE | register
            commands[at + 1] = value
            at += 2
        first_value = at + 1
        for register in (*reads, *_OUTCOME, Register.STATUS):
            commands[at] = _READ | register
            at += 2
        commands[at] = _END
        await self._port.request()
        *values, status = commands[first_value:at:2].tolist()
        fields = [*values[len(reads) :], *(status >> at & mask for at, mask in _STATUS_BITS)]
        return Response(mailbox.clocks, mailbox.late_clocks, values[: len(reads)], *fields)

    def _store(self, first_word: int, words: Sequence[int]) -> None:
        image = b"".join(word.to_bytes(WORD_BYTES, "little") for word in words)
        self._private[WORD_BYTES * first_word : WORD_BYTES * first_word + len(image)] = image
