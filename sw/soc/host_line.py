"""A host's end of the serial line to a UARTBone bridge: ours, or LiteX's.

The protocol has no framing, and a busy bridge loses bytes. What is left of a damaged read is too
short to be a command, so nothing follows a read but its answer or a silence that makes the bridge
forget it. A write has no answer, and is always followed by a read.

Our SoC's console shares the line, and its text may come before, between and after the words of an
answer. UTF-8 has neither the byte 0 nor 255, so a word that begins with one of them stands out:
that is any number below 2**24.
"""

import errno
import os
import re
import struct
import termios
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from serial import Serial

from systemorph.sw.errors import InputError
from systemorph.sw.soc.serial import reads, writes

NARROW_BITS = 24  # of a number that can be found amid text

_WORD = re.compile(rb"[\0\xff]...", re.DOTALL)
_NOT_TEXT = re.compile(rb"[\0\xff]")
_ATTEMPTS = 3
_FORGETTING_SECONDS = 0.15  # both bridges drop a command after a tenth of a second
_IDLE = bytes(6)  # a whole command to LiteX's bridge, which ignores it, as ours does
_MOST_IDLES = 96  # 50 ms at 115,200 baud; fewer gives a busy bus less time to take a write
_MOST_TEXT = 80  # between two words of an answer: a little more than the console's queue


@contextmanager
def open_line(port: str, baud: int, timeout: float) -> Iterator["HostLine"]:
    try:
        device = Serial(
            port, baud, timeout=min(timeout, 0.05), write_timeout=timeout, exclusive=True
        )
    except (OSError, ValueError, OverflowError, termios.error) as error:
        raise InputError(f"cannot open {port}: {_cause(error)}") from None
    with device:
        with suppress(ValueError, NotImplementedError):  # or FTDI's chips hold an answer for 16 ms
            device.set_low_latency_mode(True)
        yield HostLine(device, timeout)


def _cause(error: Exception) -> str:
    number = getattr(error, "errno", None)
    if number == errno.EAGAIN:
        return "another program is using it"
    return os.strerror(number) if number else f"it is no serial port, or lacks that speed ({error})"


class HostLine:
    """With `is_wide` a word may have any value, and the line may carry nothing else."""

    def __init__(self, device: Serial, timeout: float) -> None:
        self._device, self._timeout = device, timeout
        self._is_settled = False
        self._idles = 1
        self.name = device.port
        self.is_wide = False

    def read(self, address: int, count: int = 1, after: tuple[int, int] | None = None) -> list[int]:
        """`after` is an address and a value to write first.

        Unless `is_wide`, a wide word is known only by being all that comes until the timeout.
        """

        def words(received: bytes, is_all: bool) -> list[int] | None:
            if not (self.is_wide or (is_all and len(received) == 4 * count)):
                received = b"".join(_WORD.findall(received))
            if len(received) > 4 * count:
                raise self._disturbed()
            return (
                list(struct.unpack(f">{count}I", received)) if len(received) == 4 * count else None
            )

        return self._ask(address, count, words, after)

    def is_zero(self, address: int) -> bool:
        """Of a word of any width."""

        def words(received: bytes, is_all: bool) -> list[int] | None:
            has_come = len(received) >= 4 if self.is_wide or is_all else _WORD.search(received)
            return [bytes(4) in received] if has_come else None

        return bool(self._ask(address, 1, words)[0])

    def read_account(self, address: int, rest: int) -> list[int] | None:
        """Three words of any width, known by the first being the sum of the others and `rest`."""

        def words(received: bytes, is_all: bool) -> list[int] | None:
            values = [int.from_bytes(received[at : at + 4]) for at in range(len(received) - 3)]
            for first, total in enumerate(values):
                for second, part in enumerate(values[first + 4 :][:_MOST_TEXT], first + 4):
                    if (other := (total - part - rest) % 2**32) in values[second + 4 :][
                        :_MOST_TEXT
                    ]:
                        return [total, part, other]
            return [] if len(received) >= 12 and (is_all or self.is_wide) else None

        return self._ask(address, 3, words) or None

    def _ask(
        self,
        address: int,
        count: int,
        words: Callable[[bytes, bool], list[int] | None],
        after: tuple[int, int] | None = None,
    ) -> list[int]:
        (read,) = reads(address, 4 * count)
        request, heard = read, b""
        if after:
            (write,) = writes(after[0], struct.pack("<I", after[1]))
            request = write + _IDLE * self._idles + read
        for attempt in range(_ATTEMPTS):
            received, answer = self._exchange(request, words)
            if answer is not None:
                self._is_settled = not attempt  # a late answer may leave part of a repeat behind
                return answer
            if request != read:  # the write was late, and the read was lost behind it
                self._idles = min(4 * self._idles, _MOST_IDLES)
            request, heard = read, heard or received
        if heard:
            raise InputError(
                f"{self.name} sends {heard[:40]!r}, which is no UARTBone bridge's answer; "
                "check the port and --baud"
            )
        raise InputError(
            f"{self.name} did not answer within {self._timeout:g} s, {_ATTEMPTS} times; "
            "check the port, --baud, and that the design has a UARTBone bridge"
        )

    def _exchange(
        self, request: bytes, words: Callable[[bytes, bool], list[int] | None]
    ) -> tuple[bytes, list[int] | None]:
        device, received = self._device, b""
        try:
            if not self._is_settled:
                time.sleep(_FORGETTING_SECONDS)
                device.reset_input_buffer()
            self._is_settled = False
            unasked = device.read(device.in_waiting)
            if unasked and (self.is_wide or _NOT_TEXT.search(unasked)):
                raise self._disturbed()
            device.write(request)
            deadline = time.monotonic() + self._timeout
            while time.monotonic() < deadline:
                received += device.read(device.in_waiting or 1)
                if (answer := words(received, False)) is not None:
                    return received, answer
            received += device.read(device.in_waiting)
        except (OSError, termios.error):
            raise InputError(f"the connection to {self.name} was lost") from None
        return received, words(received, True)

    def _disturbed(self) -> InputError:
        return InputError(
            f"{self.name} carries data that cannot be told from a UARTBone bridge's answers; "
            "check the port and --baud, and that nothing sends binary data on it"
        )
