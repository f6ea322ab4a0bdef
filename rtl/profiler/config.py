"""The profiler's parameters."""

from dataclasses import dataclass

SPREAD_BITS = 2  # the edges out of one block lie in 2**SPREAD_BITS neighbouring sets


@dataclass(frozen=True, kw_only=True)
class ProfilerConfig:
    address_bits: int = 32
    count_bits: int = 24
    compressor_depth: int = 4  # distinct edges that are merged at one time
    compressor_window: int = 128  # events after which it starts afresh
    queue_depth: int = 128  # messages between the compressor and the tables
    edge_sets: int = 512
    edge_ways: int = 4
    head_sets: int = 256
    head_ways: int = 2
    hot_depth: int = 16  # raised heads that wait to be read
    path_length: int = 64  # blocks in the walker's longest path
    call_depth: int = 4  # calls that the walker can be inside
    ram_latency: int = 2  # 2 registers what a block RAM gives; 1 is smaller and slower

    def __post_init__(self) -> None:
        powers_of_two = {
            "compressor_window": (2, 1024),
            "queue_depth": (2, 1024),
            "edge_sets": (2 << SPREAD_BITS, 65536),
            "edge_ways": (1, 8),
            "head_sets": (2, 65536),
            "head_ways": (1, 8),
            "hot_depth": (2, 1024),
            "path_length": (2, 1024),
            "call_depth": (2, 16),
        }
        others = {
            "address_bits": (8, 32),
            "count_bits": (self.compressor_window.bit_length() + 1, 32),
            "compressor_depth": (1, 16),
            "ram_latency": (1, 2),
        }
        for name, (least, most) in (powers_of_two | others).items():
            value = getattr(self, name)
            if not least <= value <= most:
                raise ValueError(f"{name} must be from {least} to {most}, not {value}")
            if name in powers_of_two and value.bit_count() != 1:
                raise ValueError(f"{name} must be a power of two, not {value}")

    @property
    def edge_entries(self) -> int:
        return self.edge_sets * self.edge_ways

    @property
    def head_entries(self) -> int:
        return self.head_sets * self.head_ways

    @property
    def amount_bits(self) -> int:
        """The width of the count in a compressor's message."""
        return self.compressor_window.bit_length()


PRESETS = {
    "default": ProfilerConfig(),
    "small": ProfilerConfig(
        address_bits=16,
        count_bits=16,
        compressor_depth=2,
        queue_depth=16,
        edge_sets=128,
        edge_ways=2,
        head_sets=32,
        hot_depth=4,
        path_length=32,
        call_depth=2,
        ram_latency=1,
    ),
}
