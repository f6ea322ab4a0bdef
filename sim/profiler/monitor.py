"""Runs the paper's software profiler, monitor.c, on the DAP, and counts what it costs.

It has a machine of its own, so that the guest needs no relinking. Without caches that changes no
cycle: the guest stands still while the handler or the task runs, and the two counts add up.
"""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from systemorph.rtl.profiler.config import ProfilerConfig
from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.dap.target import Target
from systemorph.sw.hotpath.path import Route
from systemorph.sw.hotpath.tables import Edge, Kind
from systemorph.sw.isa.ir import LR
from systemorph.sw.toolchain.elf import Program, read_elf
from systemorph.sw.toolchain.gcc import build_uniform

_SIZES = (
    *("compressor_depth", "compressor_window", "queue_depth", "path_length", "call_depth"),
    *("edge_sets", "edge_ways", "head_sets", "head_ways"),
)
_EDGE_WORDS = 5
_HEAD_WORDS = 5  # before its blocks
_BATCH_EVENTS = 1024


@dataclass(frozen=True, kw_only=True)
class MonitorResult:
    cycles: int
    edges: tuple[Edge, ...]
    routes: dict[int, Route]  # each as it was walked when its head was last raised


def build_monitor(config: ProfilerConfig, threshold: int, ageing_period: int) -> Program:
    constants = {name: getattr(config, name) for name in _SIZES}
    constants |= {"threshold": threshold, "ageing_period": ageing_period}
    flags = [f"-D{name.upper()}={value}" for name, value in constants.items()]
    sources = [Path(__file__).with_name(name) for name in ("monitor.c", "monitor_entry.s")]
    with tempfile.TemporaryDirectory(prefix="systemorph-") as folder:
        elf = Path(folder) / "monitor.elf"
        build_uniform(sources, elf, thumb=False, flags=[*flags, "-nostartfiles", "-Wl,-e,finished"])
        return read_elf(elf)


class Monitor:
    def __init__(self, program: Program, target: Target, config: ProfilerConfig) -> None:
        self._config = config
        self._symbols = program.symbols
        self._machine = Machine(program, target)
        self._machine.patch(self._symbols["finished"], False)
        self._call("create_task")
        self._cycles = 0
        # The replay loop is no part of the paper's system, so its cycles are taken off.
        one, two = (self._replay("replay_unhandled", np.zeros((n, 3), "<u4")) for n in (1, 2))
        self._loop_cycles, self._batch_cycles = two - one, 2 * one - two

    def feed(self, events: NDArray[np.void]) -> None:
        words = np.stack([events[field] for field in ("source", "target", "kind")], axis=1)
        for start in range(0, len(words), _BATCH_EVENTS):
            batch = words[start : start + _BATCH_EVENTS]
            replaying = self._batch_cycles + self._loop_cycles * len(batch)
            self._cycles += self._replay("replay", batch) - replaying

    def finish(self) -> MonitorResult:
        self._cycles += self._call("flush")
        config = self._config
        edges = self._table("edges", config.edge_entries, _EDGE_WORDS)
        heads = self._table("heads", config.head_entries, _HEAD_WORDS + config.path_length)
        return MonitorResult(
            cycles=self._cycles,
            edges=tuple(
                Edge(bsa, bia, bta, Kind(kind), n) for bsa, bia, bta, kind, n in sorted(edges) if n
            ),
            routes={
                head: Route(tuple(blocks[:length]), bool(closed))
                for head, _, _, closed, length, *blocks in heads
                if length
            },
        )

    def _table(self, name: str, rows: int, words: int) -> list[list[int]]:
        content = self._machine.memory.read(self._symbols[name], 4 * rows * words)
        table: list[list[int]] = np.frombuffer(content, "<u4").reshape(rows, words).tolist()
        return table

    def _replay(self, loop: str, batch: NDArray[np.uint32]) -> int:
        machine = self._machine
        start = machine.layout.stack[0]  # the far end of a stack that the monitor hardly uses
        machine.memory.write(start, batch.tobytes())
        machine.registers[4:7] = start, start + batch.nbytes, self._symbols["finished"]
        return self._call(loop)

    def _call(self, function: str) -> int:
        machine = self._machine
        before = machine.cycles
        machine.pc, machine.registers[LR] = self._symbols[function], self._symbols["finished"]
        if machine.run() is not Stop.TRAP:
            raise RuntimeError(f"the software profiler faulted at {machine.fault}")
        return machine.cycles - before
