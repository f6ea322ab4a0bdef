"""The DNA (Yoshida, section 3): fixed hardware that is configured at run time."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.alu import Alu
from systemorph.rtl.dna_fabric.commit import CommitUnit
from systemorph.rtl.dna_fabric.counters import Counters
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.interconnect import Interconnect
from systemorph.rtl.dna_fabric.loader import Loader
from systemorph.rtl.dna_fabric.memory.port import memory_port
from systemorph.rtl.dna_fabric.memory.unit import MemoryUnit
from systemorph.rtl.dna_fabric.monitor import Monitor, trace_signals
from systemorph.rtl.dna_fabric.register_port import RegisterPort
from systemorph.rtl.dna_fabric.registers import ADDRESS_BITS
from systemorph.rtl.dna_fabric.resident.commit import ResidentCommitUnit
from systemorph.rtl.dna_fabric.resident.sequencer import ResidentSequencer
from systemorph.rtl.dna_fabric.sequencer import LOAD, Sequencer
from systemorph.rtl.dna_fabric.shadow import ShadowRegisters
from systemorph.rtl.dna_fabric.storage import Delay, Ram
from systemorph.rtl.dna_fabric.topology import (
    Element,
    Kind,
    address_sources,
    edge_sources,
    elements,
)
from systemorph.rtl.wishbone import wishbone


class Fabric(wiring.Component):
    """The array as a block: registers on `bus`, and data and configuration through `memory`.

    A write to RUN or FILL raises `busy` from the next clock, until the outcome is in the registers
    and memory has taken every store. `interrupt` ends a run at its next commit, as STOP does.
    `head` is the guest address of the context that is running, or else 0.
    With a `monitor` it also counts its clocks by cause, and has the port `trace`.
    """

    bus: Any
    memory: Any
    interrupt: Signal
    busy: Signal
    head: Signal
    trace: Any

    def __init__(self, geometry: Geometry, *, monitor: bool = False) -> None:
        self._geometry, self._has_monitor = geometry, monitor
        super().__init__(
            {
                "bus": In(wishbone(ADDRESS_BITS)),
                "memory": Out(memory_port(geometry.port_bits)),
                "interrupt": In(1),
                "busy": Out(1),
                "head": Out(32),
                **({"trace": Out(trace_signals(geometry))} if monitor else {}),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        geometry = self._geometry
        sequencer = (ResidentSequencer if geometry.resident else Sequencer)(geometry)
        m.submodules.sequencer = sequencer
        m.submodules.loader = loader = Loader(geometry)
        commit = (ResidentCommitUnit if geometry.resident else CommitUnit)(geometry)
        m.submodules.commit = commit
        m.submodules.counters = counters = Counters(geometry)
        memory = MemoryUnit(geometry)
        memory.build(m, sequencer, commit)
        units = [self._build(element, memory) for element in elements(geometry)]
        for element, unit in zip(elements(geometry), units, strict=True):
            m.submodules[element.name] = unit
            m.d.comb += Signal(32, name=f"{element.name}_value").eq(unit.out)  # for waveforms
        for unit in (*units, *memory.stores, commit):
            wiring.connect(m, sequencer.timing, unit.timing)
            wiring.connect(m, loader.words, unit.loader)
        shadow = self._shadow(m, sequencer, commit) if geometry.shadow_registers else None
        m.submodules.interconnect = self._interconnect(units, memory, commit, shadow)
        m.submodules.registers = RegisterPort(
            self.bus,
            busy=self.busy,
            interrupt=self.interrupt,
            sequencer=sequencer,
            loader=loader,
            commit=commit,
            counters=counters,
            monitor=self._monitor(m, sequencer, loader, commit, memory),
            windows=memory.scope.windows,
            fences=memory.scope.fences,
        )

        wiring.connect(m, commit.verdict, sequencer.verdict, counters.verdict)
        wiring.connect(m, commit.tally, counters.tally)
        wiring.connect(m, loader.reads, memory.buffers.private)
        wiring.connect(m, memory.buffers.memory, wiring.flipped(self.memory))
        m.d.comb += [
            *(getattr(loader, name).eq(getattr(sequencer.load, name)) for name in LOAD),
            sequencer.loaded.eq(loader.done),
            sequencer.interval.eq(commit.header.interval),
            commit.context.eq(sequencer.context),
            counters.active.eq(sequencer.active),
            counters.context.eq(sequencer.context),
            counters.conflict.eq(memory.load_queue.conflict),
            self.busy.eq(~sequencer.idle | ~memory.store_queue.empty | memory.buffers.holding),
            self.head.eq(Mux(sequencer.timing.running, commit.header.head, 0)),
        ]
        if geometry.resident:
            m.d.comb += loader.forget.eq(sequencer.forget)
        return m

    def _build(self, element: Element, memory: MemoryUnit) -> Any:
        geometry, index = self._geometry, element.index
        match element.kind:
            case Kind.LD:
                return memory.loads[index]
            case Kind.SMA | Kind.AMAM:
                multiplier = element.kind is Kind.AMAM
                return Alu(geometry, index, multiplier=multiplier, traced=self._has_monitor)
            case Kind.DEL:
                return Delay(geometry, index, 1 if geometry.shared else geometry.delay_depth)
            case Kind.BRIDGE:
                return Delay(geometry, index, 1)
            case Kind.RAM:
                return Ram(geometry, index)

    def _monitor(
        self,
        m: Module,
        sequencer: Sequencer,
        loader: Loader,
        commit: CommitUnit,
        memory: MemoryUnit,
    ) -> Monitor | None:
        if not self._has_monitor:
            return None
        m.submodules.monitor = monitor = Monitor(self._geometry)
        wiring.connect(m, sequencer.timing, monitor.timing)
        wiring.connect(m, monitor.trace, wiring.flipped(self.trace))
        state, idle = monitor.state, sequencer.idle
        m.d.comb += [
            *(
                getattr(monitor.verdict, name).eq(getattr(commit.verdict, name))
                for name in commit.verdict.signature.members
            ),
            monitor.context.eq(sequencer.context),
            monitor.address.eq(self.bus.adr),
            state.counted.eq(self.busy & (sequencer.active | idle)),
            state.idle.eq(idle),
            state.loading.eq(loader.words.busy),
            state.waits_for_store.eq(Mux(idle, ~memory.store_queue.empty, ~memory.buffers.stall)),
            state.interval.eq(commit.header.interval),
        ]
        return monitor

    def _shadow(self, m: Module, sequencer: Sequencer, commit: CommitUnit) -> ShadowRegisters:
        m.submodules.shadow = shadow = ShadowRegisters(self._geometry.shadow_registers)
        for copied, register in zip(shadow.registers, commit.registers, strict=True):
            m.d.comb += copied.eq(register)
        m.d.comb += [
            shadow.changed.eq(commit.changed),
            shadow.frozen.eq(sequencer.timing.running),
            sequencer.hold.eq(shadow.behind),
        ]
        return shadow

    def _interconnect(
        self,
        units: list[Any],
        memory: MemoryUnit,
        commit: CommitUnit,
        shadow: ShadowRegisters | None,
    ) -> Interconnect:
        interconnect = Interconnect([unit.out for unit in units], commit.registers, shadow)
        for element, unit in zip(elements(self._geometry), units, strict=True):
            for name, choices in zip("abc", element.inputs, strict=False):
                interconnect.serve(getattr(unit, name), choices)
        edge_taps = [commit.flags, *commit.enables, *commit.probes]
        edge_taps += [store.value for store in memory.stores]
        for lane in (*memory.loads, *memory.stores):
            for tap in (lane.base, lane.index, lane.predicate_tap):
                interconnect.serve(tap, address_sources(self._geometry))
        for tap in edge_taps:
            interconnect.serve(tap, edge_sources(self._geometry))
        for tap in commit.values:
            shared = self._geometry.shared
            interconnect.serve(tap, edge_sources(self._geometry), reads_registers=not shared)
        return interconnect
