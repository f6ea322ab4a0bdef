"""What a board's file says of its peripherals (docs/boards.md).

A field that is `None` by default is the address of a register that the part may lack.
"""

from dataclasses import dataclass

LINES = 32
"""Of the interrupt controller."""
SLOTS = 16
"""Of a controller whose handlers are assigned to lines, as the PL190's are."""


@dataclass(frozen=True, kw_only=True)
class Peripheral:
    """Registers that read back what was written, unless `reads` or `counts_to` says otherwise.

    `reads` are given in turn. With `output`, the low byte of each write is the program's output.
    """

    name: str
    start: int
    size: int = 4
    reads: tuple[int, ...] = ()
    counts_to: int | None = None
    output: bool = False
    read_only: bool = False

    @property
    def end(self) -> int:
        return self.start + self.size


@dataclass(frozen=True, kw_only=True)
class Timer:
    """Expires every `period` counts, and requests its line until it is acknowledged."""

    name: str
    period: int = 0
    cycles_per_count: int = 1
    line: int = 0
    load: int | None = None
    load_mask: int = 0xFFFF_FFFF
    prescaler: int | None = None
    control: int | None = None
    run_mask: int = 1
    interrupt_mask: int = 0
    count: int | None = None
    counts_down: bool = False
    status: int | None = None
    acknowledge: int | None = None
    acknowledge_by_read: int | None = None


@dataclass(frozen=True, kw_only=True)
class Uart:
    """Sends at once. Each byte of input comes `cycles_per_byte` after the last one was read."""

    name: str
    data: int
    receive: int | None = None
    status: int | None = None
    can_send: int = 0
    has_input: int = 0
    no_input: int = 0
    cycles_per_byte: int = 1000
    line: int = 0
    interrupt_enable: int | None = None
    interrupt_on_input: int = 0
    interrupt_on_send: int = 0
    line_control: int | None = None
    divisor_latch: int = 0x80


@dataclass(frozen=True, kw_only=True)
class InterruptController:
    """Bit n of a register is line n. The lowest line, or slot, comes first."""

    enable: int | None = None
    enable_set: int | None = None
    enable_clear: int | None = None
    status: int | None = None
    raw_status: int | None = None
    acknowledge: int | None = None
    request: int | None = None
    fiq_select: int | None = None
    vector: int | None = None
    handlers: int | None = None
    handler_lines: int | None = None
    default_handler: int | None = None
    end_of_interrupt: int | None = None
