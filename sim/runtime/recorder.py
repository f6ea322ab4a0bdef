"""Choosing what goes into a waveform, telling it of the contexts, and placing its markers."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cocotb.handle import Immediate
from cocotb.simtime import get_sim_time
from cocotb.triggers import Timer

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.monitor import EXIT
from systemorph.rtl.dna_fabric.registers import Cause
from systemorph.sim.dap.machine import Machine
from systemorph.sim.fabric.annotations import Annotations, Sighting
from systemorph.sim.fabric.driver import FabricDriver
from systemorph.sim.runtime.settings import WaveWindow
from systemorph.sw.optimiser.records import ContextRecord, RegionRecord
from systemorph.sw.synthesis.image.stub import TRAP_CYCLES

_NEVER = (1 << 64) - 1
_CAUSE_NAMES = {
    Cause.ADDRESS: "replay: refused address",
    Cause.ORDER: "replay: load passed own store",
    Cause.RESTART: "restart: load passed earlier store",
    Cause.INTERRUPT: "interrupt",
}


def exit_name(code: int) -> str:
    """Of the monitor's `EXIT`."""
    fields = EXIT.from_bits(code)
    if not fields.leave:
        return "-"
    probe = f"exit {fields.cause}" if fields.commit else f"replay: guard {fields.cause}"
    return _CAUSE_NAMES.get(fields.cause, probe)


class Marker(NamedTuple):
    nanoseconds: int  # of the simulator's time
    text: str
    is_patch: bool


@dataclass
class Recording:
    markers: list[Marker] = field(default_factory=list)  # each patch, and the first of each exit
    # Those that the window names come first, and then the busiest.
    contexts: list[tuple[ContextRecord, Sighting]] = field(default_factory=list)
    clocks_left: int = 0  # before the limit on a recording's length


class Recorder:
    def __init__(
        self,
        dut: Any,
        machine: Machine,
        fabric: FabricDriver,
        geometry: Geometry,
        window: WaveWindow,
    ) -> None:
        self._dut, self._machine, self._fabric, self._window = dut, machine, fabric, window
        self._recording = Recording()
        self._marked: set[str] = set()
        self._turn_began = 0
        self._annotations = Annotations(geometry)
        self._described: dict[int, ContextRecord] = {}
        fabric.share_annotations(self._annotations)

    async def start(self) -> None:
        if not self._dut.recording.value.is_resolvable:
            await Timer(1)  # Icarus loses a value that is written before its logic has started
        self._dut.record_to.value = Immediate(min(self._window.last, _NEVER))
        self._allow(self._window.region is None)

    def before_run(self, region: RegionRecord) -> None:
        machine = self._machine
        self._fabric.show_guest(machine.cycles + TRAP_CYCLES, machine.pc)
        if self._window.region is not None and self._window.covers(region):
            self._allow(True)

    def after_run(self, region: RegionRecord) -> None:
        if self._window.region is not None:
            self._allow(False)
        if recorded := self._fabric.take_exit():
            time, code = recorded
            text = f"{exit_name(code)}, from {region.head:#x} to {self._machine.pc:#x}"
            if text not in self._marked:
                self._marked.add(text)
                self._recording.markers.append(Marker(time, text, is_patch=False))

    def before_optimiser(self) -> None:
        self._fabric.show_guest(self._machine.cycles, self._machine.pc)
        self._turn_began = self._machine.cycles

    def after_optimiser(self, regions: list[RegionRecord]) -> None:
        for region in regions:
            for context in region.contexts:
                self._describe(context)
            cycle = region.patched_at or 0
            recorded = self._window.region is None and int(self._dut.clocks_left.value)
            if recorded and cycle >= self._turn_began and self._window.holds(cycle):
                marker = Marker(_now(), f"patch {region.head:#x}", is_patch=True)
                self._recording.markers.append(marker)

    def finish(self) -> Recording:
        for number in self._described:
            self._note_sighting(number)
        self._recording.contexts.sort(
            key=lambda seen: (not self._window.names(seen[0]), -seen[1].clocks)
        )
        self._recording.clocks_left = int(self._dut.clocks_left.value)
        return self._recording

    def _describe(self, context: ContextRecord) -> None:
        if (number := context.number) is not None and self._described.get(number) is not context:
            self._note_sighting(number)
            self._described[number] = context
            self._annotations.describe(number, context.interval, context.slots, context.branches)

    def _note_sighting(self, number: int) -> None:
        if (sighting := self._annotations.sighting(number)).clocks:
            self._recording.contexts.append((self._described[number], sighting))

    def _allow(self, allowed: bool) -> None:
        first = min(self._window.first, _NEVER) if allowed else _NEVER
        self._dut.record_from.value = Immediate(first)


def _now() -> int:
    return int(get_sim_time("ns"))
