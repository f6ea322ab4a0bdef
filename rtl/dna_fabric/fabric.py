"""The DNA (Yoshida, section 3): fixed hardware that is configured at run time."""

from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.alu import Alu
from systemorph.rtl.dna_fabric.buffers import PORT, Buffers
from systemorph.rtl.dna_fabric.commit import CommitUnit
from systemorph.rtl.dna_fabric.counters import Counters
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.interconnect import Interconnect
from systemorph.rtl.dna_fabric.lanes import SCOPE, LoadLane, StoreLane
from systemorph.rtl.dna_fabric.load_queue import LoadQueue
from systemorph.rtl.dna_fabric.registers import OUTCOME, Register
from systemorph.rtl.dna_fabric.sequencer import Sequencer
from systemorph.rtl.dna_fabric.shadow import ShadowRegisters
from systemorph.rtl.dna_fabric.storage import Delay, Ram
from systemorph.rtl.dna_fabric.store_queue import StoreQueue
from systemorph.rtl.dna_fabric.topology import Element, Kind, edge_sources, elements
from systemorph.rtl.dna_fabric.words import FRAME_REGISTER


class Fabric(wiring.Component):
    """The array as a coprocessor.

    `address`, `write` and `write_data` reach the registers of `registers.py`, one a clock, and
    `read_data` answers in the same clock. A write to RUN or FILL raises `busy` from the next clock
    until `outcome` is valid and every store is in memory. `interrupt` ends a run at its next
    commit. Memory too slow for `port` stretches the clock, and says by how much in `waited`.
    `head` is the guest address of the context that is running, or else 0.
    """

    address: Signal
    write: Signal
    write_data: Signal
    read_data: Signal
    interrupt: Signal
    busy: Signal
    head: Signal
    outcome: Any
    port: Any
    waited: Signal

    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        super().__init__(
            {
                "address": In(16),
                "write": In(1),
                "write_data": In(32),
                "read_data": Out(32),
                "interrupt": In(1),
                "busy": Out(1),
                "head": Out(32),
                "outcome": Out(OUTCOME),
                "port": Out(PORT),
                "waited": In(7),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        geometry = self._geometry
        m.submodules.sequencer = sequencer = Sequencer(geometry)
        m.submodules.commit = commit = CommitUnit(geometry)
        m.submodules.counters = counters = Counters(geometry)
        units = [self._build(element) for element in elements(geometry)]
        for element, unit in zip(elements(geometry), units, strict=True):
            m.submodules[element.name] = unit
            m.d.comb += Signal(32, name=f"{element.name}_value").eq(unit.out)  # for waveforms
        loads = units[: geometry.load_lanes]
        stores = [StoreLane(geometry, lane) for lane in range(geometry.store_lanes)]
        for lane, store in enumerate(stores):
            m.submodules[f"st{lane}"] = store

        for unit in (*units, *stores, commit):
            wiring.connect(m, sequencer.timing, unit.timing)
            wiring.connect(m, sequencer.loader, unit.loader)
        wiring.connect(m, commit.verdict, sequencer.verdict, counters.verdict)
        shadow = self._shadow(m, sequencer, commit) if geometry.shadow_registers else None
        m.submodules.interconnect = self._interconnect(units, stores, commit, shadow)
        self._memory_system(m, loads, stores, sequencer, commit, counters)
        self._bus(m, sequencer, commit, counters)
        return m

    def _build(self, element: Element) -> Any:
        geometry, banks, index = self._geometry, self._geometry.banks, element.index
        match element.kind:
            case Kind.LD:
                return LoadLane(geometry, index)
            case Kind.SMA | Kind.AMAM:
                return Alu(banks, index, multiplier=element.kind is Kind.AMAM)
            case Kind.DEL:
                return Delay(banks, index, geometry.delay_depth)
            case Kind.BRIDGE:
                return Delay(banks, index, 1)
            case Kind.RAM:
                return Ram(banks, index, geometry.ram_words)

    def _shadow(self, m: Module, sequencer: Sequencer, commit: CommitUnit) -> ShadowRegisters:
        m.submodules.shadow = shadow = ShadowRegisters()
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
        stores: list[StoreLane],
        commit: CommitUnit,
        shadow: ShadowRegisters | None,
    ) -> Interconnect:
        layout = elements(self._geometry)
        interconnect = Interconnect([unit.out for unit in units], commit.registers, shadow)
        for element, unit in zip(layout, units, strict=True):
            for name, choices in zip("abc", element.inputs, strict=False):
                interconnect.serve(getattr(unit, name), choices)
        edge_taps = [*commit.values, commit.flags, *commit.enables, *commit.probes]
        edge_taps += [store.value for store in stores]
        for lane in (*units[: self._geometry.load_lanes], *stores):
            edge_taps += [lane.base, lane.index, lane.condition]
        for tap in edge_taps:
            interconnect.serve(tap, edge_sources(self._geometry))
        return interconnect

    def _memory_system(
        self,
        m: Module,
        loads: list[LoadLane],
        stores: list[StoreLane],
        sequencer: Sequencer,
        commit: CommitUnit,
        counters: Counters,
    ) -> None:
        m.submodules.buffers = buffers = Buffers(self._geometry)
        m.submodules.store_queue = store_queue = StoreQueue(self._geometry)
        m.submodules.load_queue = load_queue = LoadQueue(self._geometry)
        timing = sequencer.timing

        scope: Any = SCOPE.create(path=("scope",))
        entry_sp = Signal(32)
        with m.If(timing.switch):
            m.d.sync += scope.first_store.eq(commit.committed_stores)
            m.d.sync += entry_sp.eq(commit.registers[FRAME_REGISTER])
        m.d.comb += [
            scope.ending.eq(commit.ending),
            scope.last_iteration.eq(commit.last_iteration),
            scope.stores.eq(commit.header.stores),
            scope.frame.start.eq(entry_sp + commit.header.frame_start),
            scope.frame.end.eq(entry_sp + commit.header.frame_end),
        ]
        for first, ranges in ((Register.WINDOW, scope.windows), (Register.FENCE, scope.fences)):
            bounds = [bound for span in ranges for bound in (span.start, span.end)]
            for offset, bound in enumerate(bounds):
                with m.If(self._written(first + offset)):
                    m.d.sync += bound[2:].eq(self.write_data[2:])

        for lane, load in enumerate(loads):
            wiring.connect(m, scope, load.scope)
            wiring.connect(m, load.fetch, buffers.fetches[lane])
            wiring.connect(m, load.forward, store_queue.forwards[lane])
            wiring.connect(m, load.access, load_queue.loads[lane])
        for lane, store in enumerate(stores):
            wiring.connect(m, scope, store.scope)
            wiring.connect(m, store.insert, store_queue.inserts[lane])
            wiring.connect(m, store.access, load_queue.stores[lane])
        wiring.connect(m, store_queue.drain, buffers.drain)
        wiring.connect(m, load_queue.violations, commit.violations)
        wiring.connect(m, buffers.port, wiring.flipped(self.port))
        m.d.comb += [
            load_queue.ahead.eq(Cat(load.ahead for load in loads)),
            load_queue.advance.eq(timing.advance),
            load_queue.clear.eq(timing.switch),
            counters.conflict.eq(load_queue.conflict),
            store_queue.advance.eq(timing.advance),
            store_queue.committed.eq(commit.committed_stores),
            store_queue.squash.eq(timing.switch),
            buffers.flush.eq(sequencer.run),  # the DAP may have written anything since the last run
            buffers.running.eq(timing.running),
            buffers.port_taken.eq(sequencer.fetching),
            sequencer.stall.eq(buffers.stall | store_queue.stall),
            sequencer.drained.eq(store_queue.empty),
            sequencer.read_data.eq(self.port.read_data),
        ]
        with m.If(sequencer.fetching):
            m.d.comb += [self.port.valid.eq(1), self.port.private.eq(1)]
            m.d.comb += self.port.line.eq(sequencer.line)

    def _bus(self, m: Module, sequencer: Sequencer, commit: CommitUnit, counters: Counters) -> None:
        register = Array(commit.registers)[self.address[:4]]
        m.d.comb += [
            sequencer.run.eq(self._written(Register.RUN)),
            sequencer.fill.eq(self._written(Register.FILL)),
            sequencer.forget.eq(self._written(Register.FORGET)),
            sequencer.argument.eq(self.write_data),
            sequencer.interrupt.eq(self.interrupt),
            sequencer.interval.eq(commit.header.interval),
            commit.interrupt.eq(self.interrupt),
            commit.context.eq(sequencer.context),
            commit.begin.eq(sequencer.run),
            commit.set_register.valid.eq(self.write & (self.address < 16)),
            commit.set_register.number.eq(self.address),
            commit.set_register.value.eq(self.write_data),
            counters.clocks.eq(Mux(sequencer.active, self.waited + 1, 0)),
            counters.context.eq(sequencer.context),
            counters.address.eq(self.address),
            self.read_data.eq(Mux(self.address < 16, register, counters.read_data)),
            self.busy.eq(sequencer.busy),
            self.head.eq(Mux(sequencer.timing.running, commit.header.head, 0)),
        ]

        verdict = commit.verdict
        resume, replay = Signal(32), Signal()
        instructions, replaced, loading = Signal(32), Signal(32), Signal(32)
        with m.If(sequencer.run | sequencer.fill):
            m.d.sync += [instructions.eq(0), replaced.eq(0), loading.eq(0)]
        with m.If(sequencer.loader.busy):
            m.d.sync += loading.eq(loading + 1)
        with m.If(verdict.commit):
            m.d.sync += instructions.eq(instructions + verdict.instructions)
            m.d.sync += replaced.eq(replaced + verdict.cycles)
        with m.If(verdict.leave):
            m.d.sync += [resume.eq(verdict.resume), replay.eq(~verdict.commit)]
        m.d.comb += [
            self.outcome.resume.eq(resume),
            self.outcome.instructions.eq(instructions),
            self.outcome.replaced.eq(replaced),
            self.outcome.loading.eq(loading),
            self.outcome.written.eq(commit.written),
            self.outcome.flags_written.eq(commit.flags_written),
            self.outcome.replay.eq(replay),
        ]

    def _written(self, register: int) -> Value:
        return self.write & (self.address == register)
