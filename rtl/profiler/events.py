"""What flows through the profiler: the tuple and message streams of Yoshida's figure 3."""

from amaranth.lib import data, enum, wiring

from systemorph.rtl.profiler.config import ProfilerConfig

LONGEST_CALL = 4  # a return lands at most this many bytes after its call


class Kind(enum.IntEnum, shape=2):
    BRANCH = 0
    CALL = 1
    RETURN = 2
    RESUME = 3  # execution reached the target through code that the tap did not see


def tap_signature(config: ProfilerConfig) -> wiring.Signature:
    """One branch in every clock in which `valid` is high. There is no way to refuse it."""
    address = wiring.Out(config.address_bits)
    return wiring.Signature(
        {"valid": wiring.Out(1), "source": address, "target": address, "kind": wiring.Out(Kind)}
    )


def edge_layout(config: ProfilerConfig) -> data.StructLayout:
    """BSA, BIA and BTA. `backward` follows from the rest, and is worked out once."""
    bits = config.address_bits
    return data.StructLayout(
        {"block_start": bits, "source": bits, "target": bits, "kind": Kind, "backward": 1}
    )


def message_layout(config: ProfilerConfig) -> data.StructLayout:
    return data.StructLayout({"edge": edge_layout(config), "amount": config.amount_bits})
