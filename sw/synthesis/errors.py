from enum import StrEnum


class Limit(StrEnum):
    """What keeps a body off the array, or its interval up. The values are the report's words."""

    CLOCK = "the clock"
    RECURRENCE = "a recurrence"
    MEMORY_RECURRENCE = "a recurrence through memory"
    LOGIC_LEVELS = "levels of logic"
    INTERVAL = "longest interval"
    ALUS = "ALUs"
    MULTIPLIERS = "multipliers"
    REGISTERS = "registers"
    RAMS = "RAM elements"
    WRITE_PORTS = "write-back ports"
    WORDS = "configuration words"
    PROBES = "branch probes"
    LANES = "lanes"
    LOAD_LANES = "load lanes"
    STORE_LANES = "store lanes"
    LANE_SLOTS = "lane slots"
    LOAD_SLOTS = "load slots"
    STORE_SLOTS = "store slots"
    COMMIT_QUEUE = "commit queue"
    LOAD_QUEUE = "load queue"
    STORE_QUEUE = "store queue"
    SEGMENTS = "segments"
    CROSSINGS = "segment crossings"
    BRIDGES = "bridges"
    DELAYS = "DEL elements"
    DELAY_DEPTH = "depth of a DEL"
    WIRES = "wires"


class UnmappableError(Exception):
    """A body cannot run on the array. The message is the reason that the report gives."""


class TooLargeError(UnmappableError):
    """A body needs more of something than the array has; a smaller one may fit."""

    def __init__(self, limit: Limit, needed: int, available: int) -> None:
        super().__init__(f"needs {needed} {limit}, and the array has {available}")
        self.share = available / needed


class ShortageError(Exception):
    """One schedule needs more of something than there is; a slower one may not."""

    def __init__(self, limit: Limit) -> None:
        self.limit = limit
