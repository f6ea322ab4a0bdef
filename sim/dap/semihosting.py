"""The host's side of "Semihosting for AArch32 and AArch64", version 2.

A guest sees a console, a clock that counts its own instructions, and files under one folder.
"""

import errno
import io
import os
import struct
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO

from systemorph.sim.dap.loader import Layout
from systemorph.sim.dap.memory import Memory
from systemorph.sim.dap.processor import GuestFault, Processor
from systemorph.sw.isa.ir import MASK

KEPT_OUTPUT_BYTES = 16 << 20
INSTRUCTIONS_PER_SECOND = 100_000_000

_APPLICATION_EXIT = 0x20026
_FEATURES = b"SHFB\x03"  # an exit status, and separate stdout and stderr
_COMMAND_LINE = b"program"  # not the file's name, so that a run is the same wherever the file lies
_OPEN_MODES = ("rb", "r+b", "wb", "w+b", "ab", "a+b")
_MAX_OPEN_FILES = 64

Sink = Callable[[bytes], object]


class Console:
    """An output stream. Its start is kept; the length and checksum cover all of it."""

    def __init__(self, sink: Sink | None) -> None:
        self.kept = bytearray()
        self.length = 0
        self.checksum = 0
        self._sink = sink

    def write(self, data: bytes) -> None:
        self.kept += data[: KEPT_OUTPUT_BYTES - len(self.kept)]
        self.length += len(data)
        self.checksum = zlib.crc32(data, self.checksum)
        if self._sink:
            self._sink(data)


class Host:
    def __init__(
        self,
        processor: Processor,
        memory: Memory,
        layout: Layout,
        *,
        folder: Path | None,
        stdin: IO[bytes] | None,
        stdout: Console,
        stderr: Console,
    ) -> None:
        self.exit_code: int | None = None
        self.was_called = False
        self.stdout = stdout
        self.stderr = stderr
        self._stdin = stdin or io.BytesIO()
        self._processor = processor
        self._memory = memory
        self._layout = layout
        self._folder = folder.resolve() if folder else None
        self._handles: dict[int, IO[bytes] | Console] = {}
        self._errno = 0
        self._operations: dict[int, Callable[[int], int]] = {
            0x01: self._open,
            0x02: self._close,
            0x03: lambda address: self._print(memory.read(address, 1)),
            0x04: self._print_string,
            0x05: self._write,
            0x06: self._read,
            0x07: lambda _: (self._stdin.read(1) or [-1])[0],
            0x08: lambda block: self._words(block, 1)[0] >> 31,
            0x09: lambda block: self._is_console(self._stream(self._words(block, 1)[0])),
            0x0A: self._seek,
            0x0C: self._length,
            0x0D: self._refuse,  # a temporary file name
            0x0E: self._remove,
            0x0F: self._rename,
            0x10: lambda _: processor.instructions * 100 // INSTRUCTIONS_PER_SECOND,
            0x11: lambda _: processor.instructions // INSTRUCTIONS_PER_SECOND,
            0x12: self._refuse,  # a shell command
            0x13: lambda _: self._errno,
            0x15: self._command_line,
            0x16: self._heap_info,
            0x18: lambda reason: self._exit(reason, 0),
            0x20: lambda block: self._exit(*self._words(block, 2)),
            0x30: self._elapsed,
            0x31: lambda _: INSTRUCTIONS_PER_SECOND,
        }

    def call(self) -> None:
        self.was_called = True
        registers = self._processor.registers
        if registers[0] not in self._operations:
            raise GuestFault(f"unknown semihosting operation {registers[0]:#x}")
        try:
            registers[0] = self._operations[registers[0]](registers[1]) & MASK
        except BrokenPipeError:
            raise  # whoever read our own output has gone
        except OSError as error:
            self._errno = error.errno or errno.EBADF
            registers[0] = MASK

    def _words(self, address: int, count: int) -> tuple[int, ...]:
        return struct.unpack(f"<{count}I", self._memory.read(address, 4 * count))

    def _stream(self, handle: int) -> IO[bytes] | Console:
        if handle not in self._handles:
            raise OSError(errno.EBADF, "no such handle")
        return self._handles[handle]

    def _is_console(self, stream: IO[bytes] | Console) -> bool:
        return isinstance(stream, Console) or stream is self._stdin

    def _path(self, address: int, length: int) -> Path:
        name = os.fsdecode(self._memory.read(address, length))
        if self._folder and "\0" not in name:
            path = Path(os.path.realpath(self._folder / name))
            if self._folder in path.parents:
                return path
        raise OSError(errno.EACCES, "outside the host folder")

    def _refuse(self, _: int) -> int:
        raise OSError(errno.EPERM, "not offered to guests")

    def _open(self, block: int) -> int:
        address, mode, length = self._words(block, 3)
        name = self._memory.read(address, length)
        if mode >= 2 * len(_OPEN_MODES):
            raise OSError(errno.EINVAL, "no such mode")
        handle = min(set(range(1, len(self._handles) + 2)) - self._handles.keys())
        if handle > _MAX_OPEN_FILES:
            raise OSError(errno.EMFILE, "too many open files")
        if name == b":tt":
            streams: list[IO[bytes] | Console] = [self._stdin, self.stdout, self.stderr]
            self._handles[handle] = streams[mode // 4]
        elif name == b":semihosting-features":
            self._handles[handle] = io.BytesIO(_FEATURES)
        else:
            self._handles[handle] = self._path(address, length).open(_OPEN_MODES[mode // 2], 0)
        return handle

    def _close(self, block: int) -> int:
        (handle,) = self._words(block, 1)
        stream = self._stream(handle)
        del self._handles[handle]
        if not isinstance(stream, Console) and stream is not self._stdin:
            stream.close()
        return 0

    def _print(self, data: bytes) -> int:
        self.stdout.write(data)
        return 0

    def _print_string(self, address: int) -> int:
        end = self._memory.buffer.find(b"\0", address)
        return self._print(self._memory.read(address, end - address if end >= 0 else 1))

    def _write(self, block: int) -> int:
        handle, address, length = self._words(block, 3)
        stream = self._stream(handle)
        if stream is self._stdin:
            raise OSError(errno.EBADF, "not open for writing")
        written = stream.write(self._memory.read(address, length))
        return 0 if written is None else length - written

    def _read(self, block: int) -> int:
        handle, address, length = self._words(block, 3)
        stream = self._stream(handle)
        if isinstance(stream, Console):
            raise OSError(errno.EBADF, "not open for reading")
        wanted = min(length, len(self._memory.buffer))
        data = stream.readline(wanted) if stream is self._stdin else stream.read(wanted)
        self._memory.write(address, data)
        return length - len(data)

    def _seek(self, block: int) -> int:
        handle, position = self._words(block, 2)
        stream = self._stream(handle)
        if isinstance(stream, Console) or stream is self._stdin:
            raise OSError(errno.ESPIPE, "the console cannot seek")
        stream.seek(position)
        return 0

    def _length(self, block: int) -> int:
        stream = self._stream(self._words(block, 1)[0])
        if isinstance(stream, Console) or stream is self._stdin:
            return 0
        position = stream.tell()
        length = stream.seek(0, io.SEEK_END)
        stream.seek(position)
        return length

    def _remove(self, block: int) -> int:
        self._path(*self._words(block, 2)).unlink()
        return 0

    def _rename(self, block: int) -> int:
        self._path(*self._words(block, 2)).rename(self._path(*self._words(block + 8, 2)))
        return 0

    def _command_line(self, block: int) -> int:
        address, room = self._words(block, 2)
        if room <= len(_COMMAND_LINE):
            raise OSError(errno.E2BIG, "the buffer is too small")
        self._memory.write(address, _COMMAND_LINE + b"\0")
        self._memory.write(block + 4, struct.pack("<I", len(_COMMAND_LINE)))
        return 0

    def _heap_info(self, pointer: int) -> int:
        bottom, top = self._layout.stack
        (block,) = self._words(pointer, 1)
        self._memory.write(block, struct.pack("<4I", *self._layout.heap, top, bottom))
        return 0

    def _exit(self, reason: int, status: int) -> int:
        self.exit_code = status & 0xFF if reason == _APPLICATION_EXIT else 1
        return 0

    def _elapsed(self, block: int) -> int:
        self._memory.write(block, struct.pack("<Q", self._processor.instructions))
        return 0
