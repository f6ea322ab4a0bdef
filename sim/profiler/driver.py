"""Drives the RTL profiler from inside a job: branches through its tap, the rest through its bus."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from systemorph.rtl import wishbone
from systemorph.rtl.profiler import profiler as hardware
from systemorph.rtl.profiler.config import ProfilerConfig
from systemorph.rtl.profiler.registers import Control, Register, Status
from systemorph.sim.dap.trace import BRANCH_EVENT
from systemorph.sim.harness.block import Block, Shell
from systemorph.sim.harness.shell_port import ShellPort, offsets
from systemorph.sw.errors import InputError
from systemorph.sw.hotpath.path import Route
from systemorph.sw.hotpath.tables import BranchTables, Edge, Kind

_NAME = "profiler"
_MAILBOX_SLOT, _ITEMS_SLOT = 0, 1
_MAILBOX = np.dtype([("command", "<u4"), ("interrupt", "<u4")])
_WRITE_BIT = 31  # an access is two words: this flag with the address, and the data
_WRITE = 1 << _WRITE_BIT


class _Command(IntEnum):
    START = 0  # the shell's state between requests
    FEED = 1
    ACCESS = 2
    SETTLE = 3


@dataclass(frozen=True)
class ProfilerCounters:
    events: int
    evicted: int
    dropped: int


def profiler_block(config: ProfilerConfig) -> Block:
    return Block(
        name=_NAME,
        module="profiler",
        make=partial(hardware.Profiler, config),
        sources=(Path(hardware.__file__).parent, Path(wishbone.__file__)),
        parameters=config,
        shell=Shell(
            module="profiler_shell",
            files=(Path(__file__).with_name("profiler_shell.sv"),),
            constants={
                **{"MAILBOX_SLOT": _MAILBOX_SLOT, "ITEMS_SLOT": _ITEMS_SLOT},
                **{"EVENT_BYTES": BRANCH_EVENT.itemsize, "WRITE_BIT": _WRITE_BIT},
                **offsets(_MAILBOX) | offsets(BRANCH_EVENT) | dict(_Command.__members__),
            },
        ),
    )


def check_settings(config: ProfilerConfig, threshold: int, ageing_period: int) -> None:
    most = 1 << (config.count_bits - 1)  # where a count stops
    if not 1 <= threshold <= most:
        raise InputError(f"the threshold must be from 1 to {most}, not {threshold}")
    if not 0 <= ageing_period <= most:
        raise InputError(f"the ageing period must be from 0 to {most}, not {ageing_period}")


class ProfilerDriver:
    """`transfers` counts the words that have crossed its bus. A wait counts as one poll."""

    def __init__(self, dut: Any, config: ProfilerConfig) -> None:
        self._config = config
        self.transfers = 0
        self._port = ShellPort(dut, _NAME)
        self._mailbox = np.zeros(1, _MAILBOX)
        self._port.share(_MAILBOX_SLOT, self._mailbox)

    async def start(
        self,
        threshold: int = Register.THRESHOLD.value.reset,
        ageing_period: int = Register.AGEING_PERIOD.value.reset,
        count_calls: bool = False,
    ) -> None:
        """Empty the tables and counters, and begin to count."""
        check_settings(self._config, threshold, ageing_period)
        await self.write(Register.THRESHOLD, threshold)
        await self.write(Register.AGEING_PERIOD, ageing_period)
        calls = Control.COUNT_CALLS if count_calls else 0
        await self.write(Register.CONTROL, Control.INTERRUPT_ENABLE | calls)
        await self.write(Register.CLEAR, 0)
        await self._settle()

    async def feed(self, events: NDArray[np.void]) -> None:
        """Play `BRANCH_EVENT`s into the tap, each at its guest cycle."""
        if events.dtype != BRANCH_EVENT:
            raise ValueError(f"events must have the type {BRANCH_EVENT}, not {events.dtype}")
        if len(events):
            await self._request(_Command.FEED, np.ascontiguousarray(events))

    async def hot_heads(self) -> list[int]:
        """The heads raised since the last call. Each can be raised again after the next ageing."""
        heads = []
        while self._mailbox["interrupt"][0]:
            heads.append(await self.read(Register.HOT_HEAD))
        return list(dict.fromkeys(heads))

    async def read_tables(self) -> BranchTables:
        """Both tables, with every event so far in them."""
        edge_fields = (
            Register.EDGE_START,
            Register.EDGE_SOURCE,
            Register.EDGE_TARGET,
            Register.EDGE_KIND,
            Register.EDGE_COUNT,
        )
        head_fields = (Register.HEAD_ADDRESS, Register.HEAD_COUNT)
        async with self._frozen():
            edges = await self._rows(Register.EDGE_INDEX, self._config.edge_entries, edge_fields)
            heads = await self._rows(Register.HEAD_INDEX, self._config.head_entries, head_fields)
        return BranchTables(
            tuple(Edge(bsa, bia, bta, Kind(kind), n) for bsa, bia, bta, kind, n in sorted(edges)),
            {row[0]: row[1] for row in sorted(heads)},
        )

    async def counters(self) -> ProfilerCounters:
        async with self._frozen():
            events = await self.read(Register.EVENTS)
            evicted = await self.read(Register.EVICTED)
            return ProfilerCounters(events, evicted, await self.read(Register.DROPPED))

    async def walk(self, head: int) -> Route:
        """Have the hardware find the hot path from a head."""
        async with self._frozen():
            await self.write(Register.WALK, head)
            await self._settle()
        steps = np.arange(await self.read(Register.PATH_LENGTH))
        blocks = await self._select(Register.PATH_INDEX, steps, [Register.PATH_BLOCK])
        closed = await self.read(Register.STATUS) & Status.PATH_CLOSED
        return Route(tuple(blocks[:, 0].tolist()), bool(closed))

    async def read(self, register: Register) -> int:
        access = np.array([register.address, 0], np.uint32)
        await self._request(_Command.ACCESS, access)
        return int(access[1])

    async def write(self, register: Register, value: int) -> None:
        access = np.array([_WRITE | register.address, value], np.uint32)
        await self._request(_Command.ACCESS, access)

    @asynccontextmanager
    async def _frozen(self) -> AsyncIterator[None]:
        control = await self.read(Register.CONTROL)
        await self.write(Register.CONTROL, control | Control.FREEZE)
        await self._settle()
        yield
        await self.write(Register.CONTROL, control)

    async def _rows(
        self, index: Register, entries: int, fields: Sequence[Register]
    ) -> list[list[int]]:
        """The rows of a table that are in use. The last field is the count."""
        counts = await self._select(index, np.arange(entries), fields[-1:])
        rows: list[list[int]] = (await self._select(index, np.flatnonzero(counts), fields)).tolist()
        return rows

    async def _select(
        self, index: Register, values: NDArray[np.integer], fields: Sequence[Register]
    ) -> NDArray[np.uint32]:
        """Write each value to `index`, and read the fields after each."""
        accesses = np.zeros((len(values), 1 + len(fields), 2), np.uint32)
        accesses[:, :, 0] = [_WRITE | index.address, *(field.address for field in fields)]
        accesses[:, 0, 1] = values
        await self._request(_Command.ACCESS, accesses.reshape(-1))
        return accesses[:, 1:, 1]

    async def _settle(self) -> None:
        await self._request(_Command.SETTLE, np.zeros(0, np.uint32))

    async def _request(self, command: _Command, items: NDArray[Any]) -> None:
        if command is not _Command.FEED:
            self.transfers += len(items) // 2 if command is _Command.ACCESS else 1
        self._mailbox["command"] = command
        self._port.share(_ITEMS_SLOT, items)
        await self._port.request()
