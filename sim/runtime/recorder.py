"""Choosing what goes into a waveform, and noting where its markers belong."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cocotb.handle import Immediate
from cocotb.simtime import get_sim_time

from systemorph.sim.dap.machine import Machine
from systemorph.sim.fabric.driver import FabricDriver
from systemorph.sim.runtime.settings import WaveWindow
from systemorph.sw.optimiser.records import RegionRecord
from systemorph.sw.synthesis.image.stub import TRAP_CYCLES

_NEVER = (1 << 64) - 1
_LOADING_NS, _LEAVING_NS = 1500, 160  # more than a run takes to start, and to end


class Marker(NamedTuple):
    nanoseconds: int  # of the simulator's time
    text: str
    is_patch: bool


@dataclass
class Recording:
    markers: list[Marker] = field(default_factory=list)  # each patch, and the first of each exit
    first_run: int | None = None  # a time at which the first recorded run of the array is at work
    clocks_left: int = 0  # before the limit on a recording's length


class Recorder:
    def __init__(
        self, dut: Any, machine: Machine, fabric: FabricDriver, window: WaveWindow
    ) -> None:
        self._dut, self._machine, self._fabric, self._window = dut, machine, fabric, window
        self._recording = Recording()
        self._marked: set[tuple[int, int]] = set()
        self._started = 0, 0
        dut.record_to.value = Immediate(min(window.last, _NEVER))
        self._allow(window.region is None)

    def before_run(self, region: RegionRecord) -> None:
        machine = self._machine
        self._fabric.show_guest(machine.cycles + TRAP_CYCLES, machine.pc)
        self._started = machine.cycles, _now()
        if self._window.region is not None and self._window.covers(region):
            self._allow(True)

    def after_run(self, region: RegionRecord) -> None:
        machine, window, recording = self._machine, self._window, self._recording
        if window.region is not None:
            self._allow(False)
        if not window.covers(region) or not int(self._dut.clocks_left.value):
            return
        cycle, time = self._started
        if recording.first_run is None and cycle <= window.last and machine.cycles >= window.first:
            recording.first_run = max(time, min(time + _LOADING_NS, _now() - _LEAVING_NS))
        if window.holds(machine.cycles) and (region.head, machine.pc) not in self._marked:
            self._marked.add((region.head, machine.pc))
            text = f"exit {region.head:#x} to {machine.pc:#x}"
            recording.markers.append(Marker(_now(), text, is_patch=False))

    def before_optimiser(self) -> None:
        self._fabric.show_guest(self._machine.cycles, self._machine.pc)
        self._started = self._machine.cycles, _now()

    def after_optimiser(self, regions: list[RegionRecord]) -> None:
        for region in regions:
            cycle = region.patched_at or 0
            recorded = self._window.region is None and int(self._dut.clocks_left.value)
            if recorded and cycle >= self._started[0] and self._window.holds(cycle):
                marker = Marker(_now(), f"patch {region.head:#x}", is_patch=True)
                self._recording.markers.append(marker)

    def finish(self) -> Recording:
        self._recording.clocks_left = int(self._dut.clocks_left.value)
        return self._recording

    def _allow(self, allowed: bool) -> None:
        first = min(self._window.first, _NEVER) if allowed else _NEVER
        self._dut.record_from.value = Immediate(first)


def _now() -> int:
    return int(get_sim_time("ns"))
