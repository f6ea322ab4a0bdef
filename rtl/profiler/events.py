"""What flows through the profiler: the tuple and message streams of Yoshida's figure 3."""

from amaranth.lib import enum


class Kind(enum.IntEnum, shape=2):
    BRANCH = 0
    CALL = 1
    RETURN = 2
    RESUME = 3  # execution reached the target through code that the tap did not see
