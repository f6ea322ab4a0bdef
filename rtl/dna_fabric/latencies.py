"""The array's latencies, in clocks without stalls. test_latencies.py measures each on the RTL."""

# From the clock in which a unit takes its inputs to the first in which another can take its output.
ALU = 1
PARTIAL_PRODUCT = 1  # for each 16 x 16 part of a product
LOOKUP = 1
DELAY = 1  # and an interval for each step of its depth
BRIDGE = 1
LOAD = 2

STORE_TO_LOAD = 0  # to the first load that reads what it wrote, by forwarding
LOAD_TO_STORE = 1  # to the first store that is checked against it
ACCESS_TO_COMMIT = 2  # to the first commit that knows whether it was refused or misordered
SAMPLE_TO_COMMIT = 1  # from a probe or a write-back taking its input

# From a commit that leaves a context to the next one's first clock. Shadow registers may add to it.
SWITCH = 2  # if it is in a bank
CONFIGURE = 2  # more if it is in none, and a clock for each of its words
