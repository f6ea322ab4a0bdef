"""Semihosting by a store, for a console whose BIOS takes every SVC.

The guest stores the address of three words: an operation, its parameter, and room for the result.
A few operations of our own do the work of newlib's librdimon, to keep the guest's side small
(sw/toolchain/startup/console.s).
"""

import errno
import os
import struct

from systemorph.sim.dap.semihosting import Host
from systemorph.sw.errors import InputError

_ACCESS, _WRITE_ONLY, _READ_WRITE = 3, 1, 2  # newlib's flags for `open`
_APPEND, _CREATE, _TRUNCATE = 0x8, 0x200, 0x400


class HostPort:
    def __init__(self, host: Host) -> None:
        self._host = host
        host.operations |= {
            0x100: self._seek,
            0x101: self._open,
            0x102: self._remove,
            0x103: self._rename,
            0x104: self._open_streams,
            0x105: self._store_arguments,
        }

    def call(self, request: int) -> None:
        result = self._host.perform(*self._host.words(request, 2))
        self._host.memory.write(request + 8, struct.pack("<I", result))

    def _names(self, block: int, count: int) -> list[str]:
        return [os.fsdecode(self._host.string(at)) for at in self._host.words(block, count)]

    def _seek(self, block: int) -> int:
        handle, offset, whence = struct.unpack("<IiI", self._host.memory.read(block, 12))
        if whence > os.SEEK_END:
            raise OSError(errno.EINVAL, "no such origin")
        return self._host.file(handle).seek(offset, whence)

    def _open(self, block: int) -> int:
        """Gives a descriptor, which is a handle less 1."""
        name, flags = self._host.words(block, 2)
        writes = flags & (_CREATE | _TRUNCATE) or flags & _ACCESS == _WRITE_ONLY
        mode = (8 if flags & _APPEND else 4 if writes else 0) + (flags & _READ_WRITE)
        return self._host.open(self._host.string(name), mode) - 1

    def _remove(self, block: int) -> int:
        self._host.files.remove(*self._names(block, 1))
        return 0

    def _rename(self, block: int) -> int:
        self._host.files.rename(*self._names(block, 2))
        return 0

    def _open_streams(self, _: int) -> int:
        for mode in 0, 4, 8:
            self._host.open(b":tt", mode)
        return 0

    def _store_arguments(self, block: int) -> int:
        """Fills the start of a range with `argv`, and a record with `argc` and the bytes taken."""
        start, end, record = self._host.words(block, 3)
        words = [os.fsencode(word) + b"\0" for word in self._host.argv]
        at, table = start + 4 * (len(words) + 1), b""
        for word in words:
            table += struct.pack("<I", at)
            at += len(word)
        if at > end:
            raise InputError(f"the arguments take {at - start:,} bytes, more than the guest's heap")
        self._host.memory.write(start, b"".join([table, bytes(4), *words]))
        self._host.memory.write(record, struct.pack("<2I", len(words), at - start + 7 & ~7))
        return 0
