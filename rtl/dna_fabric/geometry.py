"""The size of a DNA array. `PAPER` has the elements of Yoshida's table 1."""

from dataclasses import MISSING, dataclass, field, fields, replace
from typing import Any


def _within(low: int, high: int, *, power_of_two: bool = False, default: Any = MISSING) -> Any:
    """A parameter, with the range that the fields of a configuration word can address."""
    return field(default=default, metadata={"range": (low, high), "power_of_two": power_of_two})


@dataclass(frozen=True, kw_only=True)
class Geometry:
    name: str
    segments: int = _within(1, 4)
    smas: int = _within(1, 96)  # shift and ALU elements
    amams: int = _within(0, 24)  # the same with a multiplier
    delays: int = _within(0, 64)  # DEL elements
    rams: int = _within(0, 8)
    ram_words: int = _within(256, 4096, power_of_two=True)
    bridges: int = _within(0, 14)  # registers that carry a value into each segment from the others
    input_sources: int = _within(8, 32)  # choices of one element input, zero among them
    delay_depth: int = _within(2, 16, power_of_two=True)  # iterations that one DEL can hold
    banks: int = _within(1, 16)
    contexts: int = _within(4, 512, power_of_two=True)  # that the sequencer can name and count for
    load_lanes: int = _within(1, 4)  # each is an LD, an LDA and a BLA
    store_lanes: int = _within(1, 4)  # each is an ST, an STA and a BSA
    lane_slots: int = _within(2, 64, power_of_two=True)
    buffer_lines: int = _within(2, 8, power_of_two=True)  # for each load lane, of `port_bits`
    load_history: int = _within(1, 16)  # loads that each lane remembers for the order check
    store_queue: int = _within(4, 32, power_of_two=True)
    probes: int = _within(2, 24)  # branches that the commit unit can watch
    iterations: int = _within(4, 32, power_of_two=True)  # in flight
    shadow_registers: int = _within(0, 2)  # trades clocks between contexts for area: shadow.py
    # The first geometry files lack what follows, and the defaults describe their arrays.
    slots: int = _within(1, 64, power_of_two=True, default=1)  # operations that share an element
    write_ports: int = _within(1, 16, power_of_two=True, default=16)  # shared by the registers
    multiplier_bits: int = _within(16, 32, power_of_two=True, default=16)
    load_latency: int = _within(2, 3, default=2)
    port_bits: int = _within(32, 128, power_of_two=True, default=128)
    pool_words: int = _within(
        0, 4096, default=0
    )  # of each ALU, for all contexts, in place of banks

    def __post_init__(self) -> None:
        for parameter in fields(self)[1:]:
            name, value = parameter.name, getattr(self, parameter.name)
            low, high = parameter.metadata["range"]
            if not low <= value <= high:
                raise ValueError(f"{name} must be from {low} to {high}, not {value}")
            if parameter.metadata["power_of_two"] and value & (value - 1):
                raise ValueError(f"{name} must be a power of two, not {value}")
        if (self.segments > 1) != (self.bridges > 0):
            raise ValueError("an array has bridges if and only if it has several segments")
        if not self.shared and not (self.delays and self.write_ports == 16):
            raise ValueError("with one slot, an array needs some delays and 16 write_ports")
        if self.resident and not 1 < self.slots <= self.pool_words:
            raise ValueError("pool_words must be 0, or at least slots, which must then be above 1")
        if self.contexts > 256 and not self.resident:
            raise ValueError("contexts must be at most 256, unless there are pool_words")

    @property
    def shared(self) -> bool:
        """Whether elements are shared in time, which gives each input a register file."""
        return self.slots > 1

    @property
    def resident(self) -> bool:
        """Whether every context stays in the array, which then has what `resident/` describes."""
        return self.pool_words > 0

    @property
    def context_bits(self) -> int:
        return 9 if self.resident else 8

    @property
    def held_contexts(self) -> int:
        return self.contexts if self.resident else self.banks

    @property
    def accumulates(self) -> bool:
        """Whether a multiplier adds a third input. A wide one would not repay the wires."""
        return self.multiplier_bits == 16

    @property
    def smas_shift_by_a(self) -> bool:
        """A shared array leaves variable shifts to its AMAMs, which shortens its longest path."""
        return not (self.shared and self.amams)

    @property
    def operations(self) -> int:
        """That the ALUs hold in one context."""
        return (self.smas + self.amams) * self.slots

    @property
    def line_bytes(self) -> int:
        return self.port_bits // 8


PAPER = Geometry(
    name="paper",
    segments=3,
    smas=62,
    amams=12,
    delays=44,
    rams=6,
    ram_words=2048,
    bridges=12,
    input_sources=32,
    delay_depth=16,
    banks=3,
    contexts=256,
    load_lanes=4,
    store_lanes=4,
    lane_slots=16,
    buffer_lines=4,
    load_history=12,
    store_queue=32,
    probes=24,
    iterations=32,
    shadow_registers=0,
)

SMALL = Geometry(
    name="small",
    segments=1,
    smas=6,
    amams=2,
    delays=4,
    rams=1,
    ram_words=512,
    bridges=0,
    input_sources=16,
    delay_depth=8,
    banks=2,
    contexts=16,
    load_lanes=2,
    store_lanes=1,
    lane_slots=8,
    buffer_lines=2,
    load_history=4,
    store_queue=8,
    probes=6,
    iterations=8,
    shadow_registers=1,
)

FPGA = Geometry(
    name="fpga",
    segments=1,
    smas=6,
    amams=2,
    delays=0,
    rams=1,
    ram_words=2048,
    bridges=0,
    input_sources=16,
    delay_depth=2,
    banks=16,
    contexts=128,
    load_lanes=2,
    store_lanes=1,
    lane_slots=32,
    buffer_lines=4,
    load_history=12,
    store_queue=16,
    probes=16,
    iterations=16,
    shadow_registers=2,
    slots=32,
    write_ports=8,
    multiplier_bits=32,
    load_latency=3,
)

DEEP = replace(
    FPGA,
    name="deep",
    smas=12,
    amams=4,
    rams=2,
    input_sources=32,
    contexts=512,
    load_lanes=4,
    store_lanes=2,
    buffer_lines=8,
    store_queue=32,
    shadow_registers=0,
    load_latency=2,
    pool_words=328,
)

GEOMETRIES = {geometry.name: geometry for geometry in (PAPER, SMALL, FPGA, DEEP)}


def as_preset(geometry: Geometry) -> Geometry:
    """The preset that has the same figures, if any does."""
    same = (each for each in GEOMETRIES.values() if each == replace(geometry, name=each.name))
    return next(same, geometry)
