"""The branches in QEMU's or Spike's log of the instructions that it ran, read line by line."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from systemorph.sim.dap.trace import BRANCH_EVENT
from systemorph.sim.profiler.logged_jumps import Ending, arm_ending, riscv_ending
from systemorph.sim.profiler.trace_file import BATCH_ROWS, UNTIMED_GAP
from systemorph.sw.errors import InputError
from systemorph.sw.hotpath.tables import Kind

_LONGEST_LINE = 1 << 16  # a longer one is read in pieces, and only its start can matter
_SAMPLE_BYTES = 1 << 16
_QEMU_FLAGS = "-d in_asm,exec,nochain"

_SPIKE = re.compile(rb"core +(\d+): (\d )?0x([0-9a-f]+) \(0x([0-9a-f]+)\)")
_SPIKE_TRAP = re.compile(rb"core +(\d+): exception ")
_QEMU_BLOCK = re.compile(rb"Trace (\d+): (?:0x)?([0-9a-f]+) \[")
_QEMU_LISTING = re.compile(rb"0x([0-9a-f]+): +([0-9a-f]{8}|[0-9a-f]{4}(?: [0-9a-f]{4})?)( +)(\S.*)")
_QEMU_TRAPS = (b"Taking exception", b"riscv_cpu_do_interrupt")  # with -d int
_RISCV_PADDING = 8  # QEMU sets RISC-V's encodings in a wider column than ARM's
_AARCH64_REGISTER = re.compile(r"[ \[][xw]\d\d?\b")
_START_OF_LOG = re.compile(rb"^(IN: |Trace \d+: |core +\d+: )", re.MULTILINE)


@dataclass(frozen=True)
class RecordedLog:
    """The events that were found in the log `path`, kept in the file `events`."""

    path: Path
    events: Path
    is_arm: bool

    def batches(self) -> Iterator[NDArray[np.void]]:
        with self.events.open("rb") as file:
            while batch := file.read(BATCH_ROWS * BRANCH_EVENT.itemsize):
                yield np.frombuffer(batch, BRANCH_EVENT).copy()


class _Block(NamedTuple):
    start: int
    ending: Ending


class _Break(Enum):
    TRAP = auto()
    NOT_RUN = auto()  # QEMU left the last block before its first instruction


def is_instruction_log(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return bool(_START_OF_LOG.search(file.read(_SAMPLE_BYTES)))
    except OSError:
        return False


def record_log(log: BinaryIO, path: Path, events: Path) -> RecordedLog:
    """Reads `log` once, so it may be a pipe. Only the first core that it mentions is followed."""
    reader = _Reader()
    found = _events(reader.blocks(iter(lambda: log.readline(_LONGEST_LINE), b"")))
    timed = ((UNTIMED_GAP * number, *event) for number, event in enumerate(found))
    try:
        with events.open("wb") as file:
            while batch := list(islice(timed, BATCH_ROWS)):
                file.write(np.array(batch, BRANCH_EVENT).tobytes())
    except ValueError as error:
        raise InputError(f"{path}, line {reader.line_number}: {error}") from None
    except OSError as error:
        raise InputError(f"cannot copy the branches of {path}: {error.strerror}") from None
    if events.stat().st_size <= BRANCH_EVENT.itemsize:
        raise InputError(
            f"{path} holds no branches; QEMU logs them with {_QEMU_FLAGS}, and Spike with -l"
        )
    return RecordedLog(path, events, reader.is_arm)


def _events(blocks: Iterable[_Block | _Break]) -> Iterator[tuple[int, int, Kind]]:
    """Where the last instruction cannot have led, execution merely resumes."""
    last, start = None, 0
    for block in blocks:
        if isinstance(block, _Break):
            last = None if block is _Break.TRAP else Ending(start, start, None)
            continue
        start = block.start
        if last is None:
            yield 0, start, Kind.RESUME
        elif start == last.following:
            if last.kind is not None and not last.is_ambiguous:
                yield last.source, start, Kind.BRANCH  # not taken, whatever it is
        elif last.kind is not None and last.target in (None, start & ~1):
            yield last.source, start, last.kind
        else:
            yield last.source, start, Kind.RESUME
        last = block.ending


class _Reader:
    def __init__(self) -> None:
        self.line_number = 0
        self.is_arm = False
        self._core: bytes | None = None
        self._reads_commits: bool | None = None
        self._listing: list[re.Match[bytes]] = []
        self._translations: dict[bytes, tuple[_Block, list[str]]] = {}
        """By QEMU's own address of each, with its last lines of ARM code."""
        self._last: tuple[_Block, list[str]] | None = None

    def blocks(self, lines: Iterable[bytes]) -> Iterator[_Block | _Break]:
        for line in lines:
            self.line_number += 1
            if match := _QEMU_BLOCK.match(line):
                if self._listing:
                    self._translations[match[2]] = self._translate()
                if self._follows(match[1]):
                    self._last = self._translations.get(match[2])
                    if self._last is None:
                        raise ValueError(f"this block's code is not listed; use {_QEMU_FLAGS}")
                    yield self._last[0]
            elif match := _SPIKE.match(line):
                # With both -l and --log-commits, each instruction comes twice.
                if self._reads_commits is None:
                    self._reads_commits = bool(match[2])
                if self._reads_commits == bool(match[2]) and self._follows(match[1]):
                    yield _spike_block(match[3], match[4])
            elif match := _QEMU_LISTING.match(line):
                self._listing.append(match)
            elif line.startswith(b"IN:"):
                self._listing.clear()
            elif line.startswith(b"Stopped execution of TB chain"):
                yield _Break.NOT_RUN
            elif line.startswith(b"Linking TBs"):
                raise ValueError(f"QEMU leaves linked blocks out of its log; use {_QEMU_FLAGS}")
            elif line.startswith(_QEMU_TRAPS) or (
                (match := _SPIKE_TRAP.match(line)) and self._follows(match[1])
            ):
                yield _Break.TRAP

    def _follows(self, core: bytes) -> bool:
        self._core = self._core or core
        return core == self._core

    def _translate(self) -> tuple[_Block, list[str]]:
        listing, self._listing = self._listing, []
        start, source, encoding = _address(listing[0][1]), _address(listing[-1][1]), listing[-1][2]
        if len(listing[-1][3]) >= _RISCV_PADDING:
            return _Block(start, riscv_ending(source, int(encoding, 16))), []
        self.is_arm = True
        texts = [" ".join(each[4].decode(errors="replace").split()) for each in listing]
        if any(map(_AARCH64_REGISTER.search, texts)):
            raise ValueError("this is a log of AArch64, and not of 32-bit ARM or of RISC-V")
        thumb = len(encoding) != 8
        if self._last and self._last[0].ending.following == start | thumb:
            texts = self._last[1] + texts
        ending = arm_ending(source | thumb, 2 if len(encoding) == 4 else 4, texts[-3:])
        return _Block(start | thumb, ending), texts[-2:]


@lru_cache(maxsize=1 << 16)
def _spike_block(address: bytes, word: bytes) -> _Block:
    start = _address(address)
    return _Block(start, riscv_ending(start, int(word, 16)))


def _address(digits: bytes) -> int:
    """Spike may extend the sign of a 32-bit address."""
    high, low = divmod(int(digits, 16), 1 << 32)
    if high and not (high == 0xFFFF_FFFF and low >> 31):
        raise ValueError(f"0x{digits.decode()} is outside the profiler's 32-bit addresses")
    return low
