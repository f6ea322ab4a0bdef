"""The DAP's side of the DNA's coprocessor bus, inside a simulator job."""

import mmap
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import systemorph.rtl.dna_fabric
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.registers import FENCES, OUTCOME, WINDOWS, Register
from systemorph.rtl.dna_fabric.words import CONTEXT_WORDS
from systemorph.sim.harness.block import Block, Shell
from systemorph.sim.harness.shell_port import ShellPort

if TYPE_CHECKING:
    from amaranth.lib.wiring import Component

# The mailbox, in words: these fields, then (command, value) pairs up to an END.
_LIMIT, _PORT_WORDS, _LINE_BITS, _MISS_CYCLES, _CYCLE, _PC, _RESULTS, _COMMANDS = (
    0, 1, 2, 3, 4, 6, 7, 13
)  # fmt: skip
_TAGS_SLOT = 3
_END, _WRITE, _READ = 0, 1 << 16, 2 << 16
_MAILBOX_BYTES = 1 << 17
_NO_LIMIT = 0xFFFF_FFFF

_WRITTEN, _FLAGS_WRITTEN, _REPLAY = (
    OUTCOME[name].offset - 128 for name in ("written", "flags_written", "replay")
)


class Outcome(NamedTuple):
    clocks: int  # edges of the RTL's clock while it was busy
    loading: int  # those spent on configuration
    resume: int
    instructions: int
    replaced: int
    written: int
    flags_written: int
    replay: bool
    values: list[int]  # of the registers that were read


def _make_fabric(geometry: Geometry) -> "Component":
    from systemorph.rtl.dna_fabric.fabric import Fabric

    return Fabric(geometry)


def fabric_block(geometry: Geometry) -> Block:
    return Block(
        name="fabric",
        module="dna_fabric",
        make=partial(_make_fabric, geometry),
        sources=(Path(systemorph.rtl.dna_fabric.__file__).parent,),
        parameters=geometry,
        lazy=True,
        watched=r"(ld|st)\d\.(address|insert__data)|commit\.verdict__(commit|leave|cause)",
        shell=Shell(
            module="fabric_shell",
            files=(Path(__file__).with_name("fabric_shell.sv"),),
            parameters={"RUN": int(Register.RUN), "FILL": int(Register.FILL)},
        ),
    )


class FabricDriver:
    def __init__(self, dut: Any, geometry: Geometry, guest_memory: Any, port_bits: int = 128):
        self._port = ShellPort(dut, "fabric")
        mailbox = bytearray(_MAILBOX_BYTES)
        self._mailbox = memoryview(mailbox).cast("I")
        self._mailbox[_PORT_WORDS] = port_bits // 32
        # Contexts come first, then room for the entries of every RAM element.
        self._table_word = geometry.contexts * CONTEXT_WORDS
        words = self._table_word + geometry.rams * geometry.ram_words + 1
        self._private = mmap.mmap(-1, 16 * words)
        for slot, buffer in enumerate((mailbox, guest_memory, self._private)):
            self._port.share(slot, buffer)

    def share_cache(self, tags: Any, line_bits: int, miss_cycles: int) -> None:
        """Send the array's accesses through the DAP's direct-mapped data cache."""
        self._port.share(_TAGS_SLOT, tags)
        self._mailbox[_LINE_BITS], self._mailbox[_MISS_CYCLES] = line_bits, miss_cycles

    def show_guest(self, cycle: int, pc: int) -> None:
        """Where waveforms say that the guest is when the next access begins."""
        self._mailbox[_CYCLE + 1], self._mailbox[_CYCLE] = divmod(cycle, 1 << 32)
        self._mailbox[_PC] = pc

    def store_context(self, context: int, words: Sequence[int]) -> None:
        """Put a context where the sequencer will fetch it."""
        self._store(context * CONTEXT_WORDS, words)

    async def fill_tables(self, words: Sequence[int]) -> Outcome:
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
    ) -> Outcome:
        """Write registers, wait while the fabric is busy, then read registers.

        A run is interrupted once it has lasted `limit` clocks.
        """
        mailbox, at = self._mailbox, _COMMANDS
        mailbox[_LIMIT] = limit
        for register, value in writes:
            mailbox[at] = _WRITE | register
            mailbox[at + 1] = value
            at += 2
        first_value = at + 1
        for register in reads:
            mailbox[at] = _READ | register
            at += 2
        mailbox[at] = _END
        await self._port.request()
        clocks, resume, instructions, replaced, loading, rest = mailbox[_RESULTS:_COMMANDS]
        return Outcome(
            clocks,
            loading,
            resume,
            instructions,
            replaced,
            rest >> _WRITTEN & 0x7FFF,
            rest >> _FLAGS_WRITTEN & 0xF,
            bool(rest >> _REPLAY & 1),
            mailbox[first_value:at:2].tolist(),
        )

    def _store(self, first_word: int, words: Sequence[int]) -> None:
        image = b"".join(word.to_bytes(16, "little") for word in words)
        self._private[16 * first_word : 16 * first_word + len(image)] = image
