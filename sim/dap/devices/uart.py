"""A UART on the guest's standard streams."""

import io
import select
from collections.abc import Callable
from typing import IO

from systemorph.sim.dap.devices.registers import RegisterMap
from systemorph.sim.dap.processor import NEVER
from systemorph.sim.dap.semihosting import Sink
from systemorph.sw.toolchain.peripherals import Uart

_RETRY_CYCLES = 100_000  # between looks at a silent pipe or terminal; fewer answers keys sooner


class UartModel:
    """Input waits to be read, so none is ever lost."""

    def __init__(
        self,
        uart: Uart,
        registers: RegisterMap,
        now: Callable[[], int],
        stdin: IO[bytes] | None,
        output: Sink,
    ) -> None:
        self.line = uart.line
        self._uart, self._now, self._output = uart, now, output
        receives = uart.has_input or uart.no_input or uart.interrupt_on_input
        self._stdin = stdin if receives else None
        self._unread = b""
        self._received: int | None = None
        self._next_byte_at = uart.cycles_per_byte
        self._enabled = registers.latch(uart.interrupt_enable)
        self._line_control = registers.latch(uart.line_control)
        receive = uart.data if uart.receive is None else uart.receive
        registers.add(uart.data, write=self._send)
        registers.add(receive, self._receive, steady=False)
        registers.add(uart.status, self._read_status)

    @property
    def is_requesting(self) -> bool:
        on_input = self._uart.interrupt_on_input if self._received is not None else 0
        return bool(self._enabled.value & (on_input | self._uart.interrupt_on_send))

    @property
    def next_event(self) -> int:
        return self._next_byte_at if self._stdin and self._received is None else NEVER

    @property
    def may_request(self) -> bool:
        listens = self._enabled.value & self._uart.interrupt_on_input
        return bool(listens) and self.next_event != NEVER

    def advance(self) -> None:
        if self._now() >= self.next_event:
            self._take_input(timeout=0)
            if self._unread:
                self._received, self._unread = self._unread[0], self._unread[1:]
            else:
                self._next_byte_at = self._now() + _RETRY_CYCLES

    def wait_for_input(self) -> None:
        """For a guest that nothing else can wake. Its clock stands still meanwhile."""
        if self.next_event != NEVER:
            self._take_input(timeout=None)

    def _take_input(self, timeout: float | None) -> None:
        stdin = self._stdin
        if self._unread or stdin is None:
            return
        if stdin.seekable() or select.select([stdin], [], [], timeout)[0]:
            read = stdin.read1 if isinstance(stdin, io.BufferedIOBase) else stdin.read
            self._unread = read(io.DEFAULT_BUFFER_SIZE)
            if not self._unread:
                self._stdin = None

    def _send(self, value: int, mask: int) -> None:
        if mask & 0xFF and not self._line_control.value & self._uart.divisor_latch:
            self._output(bytes([value & 0xFF]))

    def _receive(self) -> int:
        if (byte := self._received) is None:
            return 0
        self._received, self._next_byte_at = None, self._now() + self._uart.cycles_per_byte
        return byte

    def _read_status(self) -> int:
        uart = self._uart
        return uart.can_send | (uart.no_input if self._received is None else uart.has_input)
