"""The branch trace."""

import struct
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from systemorph.sim.dap.buffers import Arena, Log
from systemorph.sw.isa.ir import Flow

BRANCH_EVENT = np.dtype([("cycle", "<u8"), ("source", "<u4"), ("target", "<u4"), ("kind", "<u4")])


class Kind(IntEnum):
    BRANCH = 0  # also a call or a return that is not taken, or it would end a loop's path
    CALL = 1
    RETURN = 2
    INTERRUPT = 3  # from the instruction that has yet to run, to the vector


KINDS = {Flow.BRANCH: Kind.BRANCH, Flow.CALL: Kind.CALL, Flow.RETURN: Kind.RETURN}


class BranchTrace:
    """`add_branch` takes the fields of a `BRANCH_EVENT`."""

    def __init__(self, arena: Arena) -> None:
        self._events = bytearray()
        self.log = Log(arena, struct.Struct("<QIII"), self._keep)
        self.add_branch = self.log.append

    def take(self) -> NDArray[np.void]:
        self.log.empty()
        events, self._events = self._events, bytearray()
        return np.frombuffer(events, BRANCH_EVENT)

    def _keep(self, records: memoryview) -> None:
        self._events += records
