"""Python's end of a shell, inside a job. native/harness.sv describes the other end."""

import ctypes
from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import FallingEdge, Timer, ValueChange
from numpy.typing import DTypeLike, NDArray

from systemorph.sim.harness.design import BUFFERS_PER_SHELL


def offsets(record: DTypeLike) -> dict[str, int]:
    """For `Shell.constants`: where each field of a ctypes or numpy record starts, in bytes."""
    fields = np.dtype(record).fields
    assert fields
    return {f"{name.upper()}_AT": field[1] for name, field in fields.items()}


class ShellPort:
    """Shares buffers with the shell of the block called `name`, and has it serve requests."""

    def __init__(self, dut: Any, name: str) -> None:
        self._dut = dut
        self._name = name
        self._index = str(cocotb.plusargs["shells"]).split(",").index(name)
        self._shared: dict[int, NDArray[np.uint8]] = {}
        library = cocotb.plusargs.get("buffer_library")
        self._native = ctypes.CDLL(str(library) if library else None)
        self._native.harness_share.argtypes = (ctypes.c_int, ctypes.c_void_p, ctypes.c_uint64)
        self._serve = getattr(self._native, "harness_serve", None)  # only in our own main.cpp

    def share(self, slot: int, buffer: Any) -> None:
        """Make a contiguous buffer the shell's handle `BUFFERS + slot`, without copying it."""
        if not 0 <= slot < BUFFERS_PER_SHELL:
            raise ValueError(f"a shell has {BUFFERS_PER_SHELL} slots, so no slot {slot}")
        # Holding a view keeps the memory alive and stops a bytearray from moving.
        view = self._shared[slot] = np.frombuffer(buffer, np.uint8)
        handle = self._index * BUFFERS_PER_SHELL + slot
        self._native.harness_share(handle, view.ctypes.data, view.size)

    async def request(self) -> None:
        """Run the shell until it is done. Only one request may be under way at a time."""
        # A direct call runs the clocks, which saves cocotb's scheduler two trips.
        if self._serve is None:
            await self._request_by_vpi()
        elif not self._serve(self._index):
            raise RuntimeError(f"the {self._name} shell stopped without finishing its request")
        if self._native.harness_take_fault():
            raise RuntimeError(f"the {self._name} shell reached outside a shared buffer")

    async def _request_by_vpi(self) -> None:
        request, done = self._dut.request, self._dut.done
        if not request.value.is_resolvable:
            request.value = 0
            await Timer(1)
        wanted = int(str(request.value), 2) ^ (1 << self._index)
        request.value = wanted
        while int(str(done.value), 2) != wanted:
            await ValueChange(done)
        await FallingEdge(self._dut.tick)  # as under Verilator, a request is whole clocks
