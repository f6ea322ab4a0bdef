"""An interrupt controller: the registers that ARM's PL190 and Atmel's AIC have in common."""

from collections.abc import Callable

from systemorph.sim.dap.devices.registers import RegisterMap
from systemorph.sw.isa.ir import MASK
from systemorph.sw.toolchain.peripherals import LINES, SLOTS, InterruptController

_SLOT_ENABLE = 0x20
_NO_SLOT = LINES  # the rank of a line that goes to the default handler


class ControllerModel:
    """`lines` gives the devices' requests, and `acknowledge` ends those of the lines in a mask.

    With an `end_of_interrupt` register, reading `vector` holds back all that rank no higher.
    """

    def __init__(
        self,
        controller: InterruptController,
        registers: RegisterMap,
        lines: Callable[[], int],
        acknowledge: Callable[[int], None],
    ) -> None:
        self._controller, self._lines, self._acknowledge_devices = controller, lines, acknowledge
        self.has_enables = (controller.enable, controller.enable_set) != (None, None)
        self.enabled = registers.latch(controller.enable, 0 if self.has_enables else MASK)
        self.fiq = registers.latch(controller.fiq_select)
        self.ever_requested = 0
        """By software."""
        self._requested = 0
        self._in_service: list[int] = []
        self._default_handler = registers.latch(controller.default_handler)
        self._handlers, self._slots = (
            [] if table is None else [registers.latch(table + 4 * n) for n in range(length)]
            for table, length in (
                (controller.handlers, LINES if controller.handler_lines is None else SLOTS),
                (controller.handler_lines, SLOTS),
            )
        )
        registers.add(controller.enable_set, self.enabled.read, self._enable)
        registers.add(controller.enable_clear, write=self._disable)
        registers.add(controller.status, lambda: self.active & ~self.fiq.value)
        registers.add(controller.raw_status, lambda: lines() | self._requested)
        registers.add(controller.acknowledge, write=self._acknowledge)
        registers.add(controller.request, write=self._request)
        registers.add(controller.vector, self._read_vector, steady=False)
        registers.add(controller.end_of_interrupt, write=self._end_interrupt)

    @property
    def active(self) -> int:
        return (self._lines() | self._requested) & self.enabled.value

    def irq_lines(self, lines: int) -> int:
        """Those of the lines that would raise IRQ now."""
        lines &= self.enabled.value & ~self.fiq.value
        if not self._in_service:
            return lines
        return sum(1 << n for n in _bits(lines) if self._rank(n) < self._in_service[-1])

    def _rank(self, line: int) -> int:
        if not self._slots:
            return line
        slots = (
            n for n, slot in enumerate(self._slots) if slot.value & 0x3F == _SLOT_ENABLE | line
        )
        return next(slots, _NO_SLOT)

    def _read_vector(self) -> int:
        if not (lines := self.irq_lines(self.active)):
            return self._default_handler.value
        rank = min(map(self._rank, _bits(lines)))
        if self._controller.end_of_interrupt is not None:
            self._in_service.append(rank)
        if self._controller.handlers is None:
            return rank
        return (self._default_handler if rank == _NO_SLOT else self._handlers[rank]).value

    def _end_interrupt(self, value: int, mask: int) -> None:
        del self._in_service[-1:]

    def _enable(self, value: int, mask: int) -> None:
        self.enabled.value |= value

    def _disable(self, value: int, mask: int) -> None:
        self.enabled.value &= ~value

    def _request(self, value: int, mask: int) -> None:
        self._requested |= value
        self.ever_requested |= value

    def _acknowledge(self, value: int, mask: int) -> None:
        self._requested &= ~value
        self._acknowledge_devices(value)


def _bits(mask: int) -> list[int]:
    return [n for n in range(mask.bit_length()) if mask >> n & 1]
