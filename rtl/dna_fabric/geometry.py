"""The size of a DNA array. `PAPER` has the elements of Yoshida's table 1."""

from dataclasses import dataclass, fields

# What the fields of a configuration word can address.
_LIMITS = {
    "segments": (1, 4),
    "smas": (1, 96),
    "amams": (0, 24),
    "delays": (1, 64),
    "rams": (0, 8),
    "ram_words": (256, 4096),
    "bridges": (0, 14),
    "input_sources": (8, 32),
    "delay_depth": (2, 16),
    "banks": (1, 8),
    "contexts": (4, 256),
    "load_lanes": (1, 4),
    "store_lanes": (1, 4),
    "lane_slots": (2, 16),
    "buffer_lines": (2, 8),
    "load_history": (1, 16),
    "store_queue": (4, 32),
    "probes": (2, 24),
    "iterations": (4, 32),
    "shadow_registers": (0, 1),
}
_POWERS_OF_TWO = (
    "ram_words",
    "delay_depth",
    "contexts",
    "lane_slots",
    "buffer_lines",
    "store_queue",
    "iterations",
)


@dataclass(frozen=True, kw_only=True)
class Geometry:
    name: str
    segments: int
    smas: int  # shift and ALU elements
    amams: int  # the same with a 16 x 16 multiplier
    delays: int  # DEL elements
    rams: int
    ram_words: int
    bridges: int  # registers that carry a value into each segment from the others
    input_sources: int  # choices of one element input, the constant zero among them
    delay_depth: int  # iterations that one DEL can hold
    banks: int
    contexts: int  # configurations that the sequencer can name and count for
    load_lanes: int  # each is an LD, an LDA and a BLA
    store_lanes: int  # each is an ST, an STA and a BSA
    lane_slots: int
    buffer_lines: int  # 16-byte lines in each load lane's buffer
    load_history: int  # loads that each lane remembers for the order check
    store_queue: int
    probes: int  # branches that the commit unit can watch
    iterations: int  # iterations in flight
    shadow_registers: int  # 1 trades clocks between contexts for area; see shadow.py

    def __post_init__(self) -> None:
        for field in fields(self)[1:]:
            value = getattr(self, field.name)
            low, high = _LIMITS[field.name]
            if not low <= value <= high:
                raise ValueError(f"{field.name} must be from {low} to {high}, not {value}")
            if field.name in _POWERS_OF_TWO and value & (value - 1):
                raise ValueError(f"{field.name} must be a power of two, not {value}")
        if (self.segments > 1) != (self.bridges > 0):
            raise ValueError("an array has bridges if and only if it has several segments")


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

GEOMETRIES = {geometry.name: geometry for geometry in (PAPER, SMALL)}
