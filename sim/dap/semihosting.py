"""The host's side of "Semihosting for AArch32 and AArch64", version 2, which RISC-V follows.

A guest sees a console, a clock that counts its own instructions, and files under one folder.
"""

import errno
import io
import os
import struct
import zlib
from collections.abc import Callable, Sequence
from typing import IO, Protocol

from systemorph.sim.dap.host_files import HostFolder
from systemorph.sim.dap.loader import Layout
from systemorph.sim.dap.processor import GuestFault
from systemorph.sw.errors import InputError
from systemorph.sw.isa.ir import MASK

KEPT_OUTPUT_BYTES = 16 << 20
INSTRUCTIONS_PER_SECOND = 100_000_000

_APPLICATION_EXIT = 0x20026
_FEATURES = b"SHFB\x03"  # an exit status, and separate stdout and stderr
_PROGRAM_NAME = "program"  # not the file's name, so that a run is the same wherever the file lies
_OPEN_MODES = ("rb", "r+b", "wb", "w+b", "ab", "a+b")
_MAX_OPEN_FILES = 64
_MOST_READ_BYTES = 256 << 20
_WRITE, _READ = 0x05, 0x06

Sink = Callable[[bytes], object]


class GuestMemory(Protocol):
    def read(self, address: int, length: int) -> bytes: ...

    def write(self, address: int, data: bytes) -> None: ...


class Console:
    """An output stream. Its start is kept; the length and checksum cover all of it."""

    def __init__(self, sink: Sink | None) -> None:
        self.kept = bytearray()
        self.length = 0
        self.checksum = 0
        self._sink = sink

    @property
    def omitted(self) -> int:
        return self.length - len(self.kept)

    @property
    def summary(self) -> bytes:
        """Equal for two streams only if all of them is."""
        rest = f"[{self.omitted} more bytes, CRC {self.checksum:08x}]" if self.omitted else ""
        return bytes(self.kept) + rest.encode()

    def write(self, data: bytes) -> None:
        self.kept += data[: KEPT_OUTPUT_BYTES - len(self.kept)]
        self.length += len(data)
        self.checksum = zlib.crc32(data, self.checksum)
        if self._sink:
            self._sink(data)


def _quoted(argument: str) -> str:
    """As newlib's start-up code splits a line: quotes around whole words, and no escapes."""
    if argument and " " not in argument and argument[0] not in "\"'":
        return argument
    for quote in "\"'":
        if quote not in argument:
            return quote + argument + quote
    raise InputError(
        f"a guest cannot be given the argument {argument!r}, for its two kinds of quote"
    )


def _unquoted(argument: str) -> str:
    """picolibc's start-up code only splits at spaces."""
    if not argument or " " in argument:
        raise InputError(f"a RISC-V guest cannot be given {argument!r} as one argument")
    return argument


class Host:
    """`names_itself` is for picolibc, whose command line starts with the first argument."""

    cartridge_warning = (
        "the program makes semihosting calls, which a real console takes for calls to its BIOS; "
        "link it without rdimon.specs before you run it there"
    )

    def __init__(
        self,
        instructions: Callable[[], int],
        memory: GuestMemory,
        layout: Layout,
        *,
        files: HostFolder,
        arguments: Sequence[str],
        stdin: IO[bytes] | None,
        stdout: Console,
        stderr: Console,
        names_itself: bool = False,
    ) -> None:
        self.exit_code: int | None = None
        self.was_called = False
        self.stdout = stdout
        self.stderr = stderr
        self.stdin = stdin or io.BytesIO()
        self.files = files
        self._instructions = instructions
        self.argv = [_PROGRAM_NAME, *arguments]
        words = map(_unquoted, arguments) if names_itself else map(_quoted, self.argv)
        self.command_line = os.fsencode(" ".join(words))
        self.memory = memory
        self._layout = layout
        self._handles: dict[int, IO[bytes] | Console] = {}
        self._errno = self._reads_past_end = 0
        self.operations: dict[int, Callable[[int], int]] = {
            0x01: self._open,
            0x02: self._close,
            0x03: lambda address: self._print(memory.read(address, 1)),
            0x04: lambda address: self._print(self.string(address)),
            _WRITE: self._write,
            _READ: self._read,
            0x07: self._read_byte,
            0x08: lambda block: self.words(block, 1)[0] >> 31,
            0x09: lambda block: self._is_console(self._stream(self.words(block, 1)[0])),
            0x0A: self._seek,
            0x0C: self._length,
            0x0D: self._refuse,  # a temporary file name
            0x0E: self._remove,
            0x0F: self._rename,
            0x10: lambda _: instructions() * 100 // INSTRUCTIONS_PER_SECOND,
            0x11: lambda _: instructions() // INSTRUCTIONS_PER_SECOND,
            0x12: self._refuse,  # a shell command
            0x13: lambda _: self._errno,
            0x15: self._command_line,
            0x16: self._heap_info,
            0x18: lambda reason: self._exit(reason, 0),
            0x20: lambda block: self._exit(*self.words(block, 2)),
            0x30: self._elapsed,
            0x31: lambda _: INSTRUCTIONS_PER_SECOND,
        }

    def call(self, operation: int, parameter: int) -> int:
        """By SVC or EBREAK."""
        self.was_called = True
        return self.perform(operation, parameter)

    def omissions(self) -> list[str]:
        """A warning for each stream that is longer than what is kept of it, or has run out."""
        unended = (
            "the guest goes on reading after its input has ended; picolibc's own getchar() "
            "never returns EOF, but it does in a program that `sim --isa` builds"
        )
        return [unended] * (self._reads_past_end > 1) + [
            f"the guest's {name} is cut after {KEPT_OUTPUT_BYTES >> 20} MB, and {stream.omitted:,} "
            "more bytes are left out of the report; `systemorph run` prints all of it"
            for name, stream in (("output", self.stdout), ("error output", self.stderr))
            if stream.omitted
        ]

    def perform(self, operation: int, parameter: int) -> int:
        if operation not in self.operations:
            raise GuestFault(f"unknown semihosting operation {operation:#x}")
        try:
            return self.operations[operation](parameter) & MASK
        except BrokenPipeError:
            raise  # whoever read our own output has gone
        except OSError as error:
            self._errno = error.errno or errno.EBADF
            # These two have no value for failure but the count of the bytes left over.
            return self.words(parameter, 3)[2] if operation in (_WRITE, _READ) else MASK

    def words(self, address: int, count: int) -> tuple[int, ...]:
        return struct.unpack(f"<{count}I", self.memory.read(address, 4 * count))

    def string(self, address: int) -> bytes:
        text = bytearray()
        while (byte := self.memory.read(address + len(text), 1)) != b"\0":
            text += byte
        return bytes(text)

    def file(self, handle: int) -> IO[bytes]:
        stream = self._stream(handle)
        if isinstance(stream, Console) or stream is self.stdin:
            raise OSError(errno.ESPIPE, "the console cannot seek")
        return stream

    def _stream(self, handle: int) -> IO[bytes] | Console:
        if handle not in self._handles:
            raise OSError(errno.EBADF, "no such handle")
        return self._handles[handle]

    def _is_console(self, stream: IO[bytes] | Console) -> bool:
        return isinstance(stream, Console) or stream is self.stdin

    def _name(self, block: int) -> str:
        return os.fsdecode(self.memory.read(*self.words(block, 2)))

    def _refuse(self, _: int) -> int:
        raise OSError(errno.EPERM, "not offered to guests")

    def _open(self, block: int) -> int:
        address, mode, length = self.words(block, 3)
        return self.open(self.memory.read(address, length), mode)

    def open(self, name: bytes, mode: int) -> int:
        if mode >= 2 * len(_OPEN_MODES):
            raise OSError(errno.EINVAL, "no such mode")
        handle = min(set(range(1, len(self._handles) + 2)) - self._handles.keys())
        if handle > _MAX_OPEN_FILES:
            raise OSError(errno.EMFILE, "too many open files")
        if name == b":tt":
            streams: list[IO[bytes] | Console] = [self.stdin, self.stdout, self.stderr]
            self._handles[handle] = streams[mode // 4]
        elif name == b":semihosting-features":
            self._handles[handle] = io.BytesIO(_FEATURES)
        else:
            self._handles[handle] = self.files.open(os.fsdecode(name), _OPEN_MODES[mode // 2])
        return handle

    def _close(self, block: int) -> int:
        (handle,) = self.words(block, 1)
        stream = self._stream(handle)
        del self._handles[handle]
        if not isinstance(stream, Console) and stream is not self.stdin:
            stream.close()
        return 0

    def _print(self, data: bytes) -> int:
        self.stdout.write(data)
        return 0

    def _write(self, block: int) -> int:
        handle, address, length = self.words(block, 3)
        stream = self._stream(handle)
        if stream is self.stdin:
            raise OSError(errno.EBADF, "not open for writing")
        written = stream.write(self.memory.read(address, length))
        return 0 if written is None else length - written

    def _read(self, block: int) -> int:
        handle, address, length = self.words(block, 3)
        stream = self._stream(handle)
        if isinstance(stream, Console):
            raise OSError(errno.EBADF, "not open for reading")
        wanted = min(length, _MOST_READ_BYTES)
        data = stream.readline(wanted) if stream is self.stdin else stream.read(wanted)
        self.memory.write(address, data)
        return length - len(data)

    def _read_byte(self, _: int) -> int:
        byte = self.stdin.read(1)
        self._reads_past_end += not byte
        return byte[0] if byte else -1

    def _seek(self, block: int) -> int:
        handle, position = self.words(block, 2)
        self.file(handle).seek(position)
        return 0

    def _length(self, block: int) -> int:
        stream = self._stream(self.words(block, 1)[0])
        if isinstance(stream, Console) or stream is self.stdin:
            return 0
        position = stream.tell()
        length = stream.seek(0, io.SEEK_END)
        stream.seek(position)
        return length

    def _remove(self, block: int) -> int:
        self.files.remove(self._name(block))
        return 0

    def _rename(self, block: int) -> int:
        self.files.rename(self._name(block), self._name(block + 8))
        return 0

    def _command_line(self, block: int) -> int:
        address, room = self.words(block, 2)
        line = self.command_line
        if room <= len(_PROGRAM_NAME):
            raise OSError(errno.E2BIG, "the buffer is too small")
        if room <= len(line):  # newlib would go on without a word
            raise InputError(
                f"the command line takes {len(line):,} bytes, and the guest has room for {room - 1}"
            )
        self.memory.write(address, line + b"\0")
        self.memory.write(block + 4, struct.pack("<I", len(line)))
        return 0

    def _heap_info(self, pointer: int) -> int:
        bottom, top = self._layout.stack
        (block,) = self.words(pointer, 1)
        self.memory.write(block, struct.pack("<4I", *self._layout.heap, top, bottom))
        return 0

    def _exit(self, reason: int, status: int) -> int:
        self.exit_code = status & 0xFF if reason == _APPLICATION_EXIT else 1
        return 0

    def _elapsed(self, block: int) -> int:
        self.memory.write(block, struct.pack("<Q", self._instructions()))
        return 0
