"""Host memory that Python shares with translated code."""

import mmap
import struct
import sys
from collections.abc import Callable

_NO_RESERVE = 0x4000 if sys.platform == "linux" else 0  # `mmap` names it from Python 3.13
_ARENA_BYTES = 1 << 31
_HEADER_BYTES = 256

_LOG_RECORDS = 1 << 19  # bounds the cycles that translated code runs at a stretch
_EMPTY_LOG_AT = 1 << 16  # records; fewer keeps a log in the host's cache, and empties it more often


def sparse_buffer(size: int) -> mmap.mmap:
    """Zeros that take host memory only where they are touched."""
    return mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NO_RESERVE)


class Arena:
    """Counters and tables, known by their offsets. The first bytes hold the processor's state."""

    def __init__(self) -> None:
        self.buffer = sparse_buffer(_ARENA_BYTES)
        self.words = memoryview(self.buffer).cast("I")
        self.longs = memoryview(self.buffer).cast("q")
        self._end = _HEADER_BYTES
        self._tables: dict[bytes, int] = {}

    def allocate(self, size: int) -> int:
        """Zeros, aligned for 64 bits. They are never freed."""
        start, self._end = self._end, self._end + size + 7 & ~7
        if self._end > _ARENA_BYTES:
            raise MemoryError("the processor model's tables are full")
        return start

    def table(self, content: bytes) -> int:
        """Constants. Equal ones share their place."""
        if content not in self._tables:
            start = self._tables[content] = self.allocate(len(content))
            self.buffer[start : start + len(content)] = content
        return self._tables[content]


class Log:
    """Records that both sides append. The word at `cursor` is the offset of the next one.

    When the log is emptied, `take` may look at them.
    """

    def __init__(
        self, arena: Arena, record: struct.Struct, take: Callable[[memoryview], None]
    ) -> None:
        self.record_size = record.size
        self.cursor = arena.allocate(4)
        self._start = arena.allocate(_LOG_RECORDS * record.size)
        self._arena, self._pack, self._take = arena, record.pack_into, take
        self._nearly_full = self._start + _EMPTY_LOG_AT * record.size
        arena.words[self.cursor >> 2] = self._start

    def append(self, *fields: int) -> None:
        words, cursor = self._arena.words, self.cursor >> 2
        if words[cursor] > self._nearly_full:
            self.empty()
        self._pack(self._arena.buffer, words[cursor], *fields)
        words[cursor] += self.record_size

    def make_room(self) -> int:
        """Returns how many records are sure to fit."""
        if self._arena.words[self.cursor >> 2] > self._nearly_full:
            self.empty()
        return _LOG_RECORDS - _EMPTY_LOG_AT

    def empty(self) -> None:
        words = self._arena.words
        self._take(memoryview(self._arena.buffer)[self._start : words[self.cursor >> 2]])
        words[self.cursor >> 2] = self._start
