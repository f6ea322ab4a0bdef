"""A periodic timer. It keeps only the cycle at which its present period began."""

from collections.abc import Callable

from systemorph.sim.dap.devices.registers import Latch, RegisterMap, Writer
from systemorph.sim.dap.processor import NEVER
from systemorph.sw.toolchain.peripherals import Timer


class TimerModel:
    """Starting it, or changing its period or prescaler, begins a new period."""

    def __init__(self, timer: Timer, registers: RegisterMap, now: Callable[[], int]) -> None:
        self.line = timer.line
        self.expired_at: int | None = None
        """Until it is acknowledged."""
        self.lost = 0
        """Periods that ended while the interrupt for an earlier one was still requested."""
        self.needs_acknowledging = (timer.acknowledge, timer.acknowledge_by_read) != (None, None)
        self._timer, self._now = timer, now
        self._load, self._prescaler, self._control = Latch(timer.period), Latch(), Latch()
        self._began = 0
        self._stopped_count = 0
        for address, latch in (
            (timer.load, self._load),
            (timer.prescaler, self._prescaler),
            (timer.control, self._control),
        ):
            registers.add(address, latch.read, self._setter(latch))
        registers.add(timer.count, self._read_count, steady=False)
        registers.add(timer.status, lambda: int(self.expired_at is not None))
        registers.add(timer.acknowledge, write=lambda value, mask: self.acknowledge())
        registers.add(timer.acknowledge_by_read, self._read_and_acknowledge, steady=False)

    @property
    def is_requesting(self) -> bool:
        return self.expired_at is not None and self._interrupts

    @property
    def next_event(self) -> int:
        """The next cycle at which it changes by itself, apart from its count."""
        if self.expired_at is not None or not self._runs:
            return NEVER
        return self._began + self._period_cycles

    @property
    def may_request(self) -> bool:
        return self._interrupts and self.next_event != NEVER

    def advance(self) -> None:
        if self._runs and (periods := (self._now() - self._began) // self._period_cycles) > 0:
            self.lost += (periods - (self.expired_at is None)) * self._interrupts
            if self.expired_at is None:
                self.expired_at = self._began + self._period_cycles
            self._began += periods * self._period_cycles

    def acknowledge(self) -> None:
        self.expired_at = None

    @property
    def _runs(self) -> bool:
        return self._timer.control is None or self._is_set(self._timer.run_mask)

    @property
    def _interrupts(self) -> bool:
        return self._is_set(self._timer.interrupt_mask)

    @property
    def _counts(self) -> int:
        return self._load.value & self._timer.load_mask or 1 << 32

    @property
    def _count_cycles(self) -> int:
        return self._timer.cycles_per_count * (self._prescaler.value + 1)

    @property
    def _period_cycles(self) -> int:
        return self._counts * self._count_cycles

    def _is_set(self, mask: int) -> bool:
        return self._control.value & mask == mask

    def _setter(self, latch: Latch) -> Writer:
        def write(value: int, mask: int) -> None:
            before, self._stopped_count = (self._runs, self._period_cycles), self._elapsed()
            latch.write(value, mask)
            if (self._runs, self._period_cycles) != before:
                self._began = self._now()

        return write

    def _elapsed(self) -> int:
        if not self._runs:
            return self._stopped_count
        return (self._now() - self._began) // self._count_cycles

    def _read_count(self) -> int:
        return self._counts - 1 - self._elapsed() if self._timer.counts_down else self._elapsed()

    def _read_and_acknowledge(self) -> int:
        expired = self.expired_at is not None
        self.acknowledge()
        return int(expired)
