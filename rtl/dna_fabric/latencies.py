"""The array's latencies, in clocks without stalls. test_latencies.py measures each on the RTL."""

from systemorph.rtl.dna_fabric.geometry import Geometry

# From the clock in which a unit takes its inputs to the first in which another can take its output.
# A load's is the geometry's `load_latency`.
ALU = 1
LOOKUP = 1
DELAY = 1  # and an interval for each step of its depth
BRIDGE = 1

STORE_TO_LOAD = 0  # to the first load that reads what it wrote, by forwarding
LOAD_TO_STORE = 1  # to the first store that is checked against it
ACCESS_TO_COMMIT = 2  # to the first commit that knows whether it was refused or misordered
SAMPLE_TO_COMMIT = 1  # from a probe or a write-back taking its input
TARGET_TO_COMMIT = 2  # from the target port taking a jump's value, which it looks up
CONFIGURE = 2  # added to a switch if the context is in no bank, with a clock for each transfer


def product(geometry: Geometry, partials: int) -> int:
    """Of a product with so many 16 x 16 parts."""
    return 2 if geometry.multiplier_bits == 32 else partials


def product_issue(geometry: Geometry, partials: int) -> int:
    """Until its element can begin something else. A wide multiplier is pipelined."""
    return 1 if geometry.multiplier_bits == 32 else partials


def switch(geometry: Geometry) -> int:
    """From a commit that leaves a context to the next one's first clock, if it is in a bank.

    Shadow registers may add to it.
    """
    return 2 + (geometry.shared and not geometry.resident)
