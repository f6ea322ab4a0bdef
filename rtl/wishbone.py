"""The signals of a Wishbone B4 classic bus, as its master sees them."""

from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


def wishbone(address_bits: int, data_bits: int = 32, *, bytewise: bool = False) -> wiring.Signature:
    """`adr` counts words of `data_bits`. Only a `bytewise` bus has `sel`."""
    return wiring.Signature(
        {
            "cyc": Out(1),
            "stb": Out(1),
            "we": Out(1),
            "adr": Out(address_bits),
            **({"sel": Out(data_bits // 8)} if bytewise else {}),
            "dat_w": Out(data_bits),
            "dat_r": In(data_bits),
            "ack": In(1),
        }
    )
