"""The profiler as a block that stands alone: a tap, a Wishbone port and an interrupt."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, ResetInserter, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.profiler.config import ProfilerConfig
from systemorph.rtl.profiler.core import ProfilerCore
from systemorph.rtl.profiler.events import edge_layout, tap_signature
from systemorph.rtl.profiler.placement import edge_table_shape, head_table_shape
from systemorph.rtl.profiler.register_port import WISHBONE, RegisterPort
from systemorph.rtl.profiler.registers import Control, Register
from systemorph.rtl.profiler.walker import Walker


class Profiler(wiring.Component):
    """Finds a processor's hot loops from its branches, without ever stalling it.

    `interrupt` is high while it is enabled and a raised head waits to be read. `idle` says that
    the clock may stop until the next branch or bus request.
    """

    tap: Any
    bus: Any
    interrupt: Signal
    idle: Signal

    def __init__(self, config: ProfilerConfig) -> None:
        self._config = config
        super().__init__(
            {
                "tap": In(tap_signature(config)),
                "bus": In(WISHBONE),
                "interrupt": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        config = self._config
        m.submodules.registers = port = RegisterPort(self.bus, _register_widths(config))
        stored = port.stored
        clear = Signal()
        m.d.sync += clear.eq(port.accessed(Register.CLEAR))
        core, walker = ProfilerCore(config), Walker(config)
        m.submodules.core = ResetInserter(clear)(core)
        m.submodules.walker = ResetInserter(clear)(walker)
        wiring.connect(m, wiring.flipped(self.tap), core.tap)

        control = stored[Register.CONTROL]
        m.d.comb += [
            core.freeze.eq((control & int(Control.FREEZE)).any()),
            core.count_calls.eq((control & int(Control.COUNT_CALLS)).any()),
            core.filter_low.eq(stored[Register.FILTER_LOW]),
            core.filter_high.eq(stored[Register.FILTER_HIGH]),
            core.threshold.eq(stored[Register.THRESHOLD]),
            core.ageing_period.eq(stored[Register.AGEING_PERIOD]),
            core.heads.start.eq(port.accessed(Register.HEAD_INDEX)),
            core.heads.entry.eq(stored[Register.HEAD_INDEX]),
            walker.start.eq(port.accessed(Register.WALK)),
            walker.head.eq(stored[Register.WALK]),
            walker.step.eq(stored[Register.PATH_INDEX]),
            self.interrupt.eq(core.hot_valid & (control & int(Control.INTERRUPT_ENABLE)).any()),
            self.idle.eq(core.idle & ~(walker.busy | clear | self.bus.ack)),
        ]

        # The walker borrows the edge table's read port, and with it the EDGE registers.
        fetch = port.accessed(Register.EDGE_INDEX)
        m.d.comb += [
            core.edges.start.eq(Mux(walker.busy, walker.table.start, fetch)),
            core.edges.entry.eq(Mux(walker.busy, walker.table.entry, stored[Register.EDGE_INDEX])),
            walker.table.busy.eq(core.edges.busy),
            walker.table.key.eq(core.edges.key),
            walker.table.count.eq(core.edges.count),
        ]

        # The bus waits for a fetch, so that software need not poll.
        selecting = Signal()
        m.d.sync += selecting.eq(port.accessed(Register.PATH_INDEX))
        fetching = (core.edges.busy & ~walker.busy) | core.heads.busy
        m.d.comb += port.hold.eq(fetching | selecting | clear)

        # A head that arrives just after the empty queue was read must not be removed.
        head_shown = Signal()
        m.d.sync += head_shown.eq(core.hot_valid)
        m.d.comb += core.hot_taken.eq(port.accessed(Register.HOT_HEAD) & head_shown)

        busy = Signal(init=1)
        m.d.sync += busy.eq(~core.idle | clear)

        edge: Any = edge_layout(config)(core.edges.key)
        port.shown = {
            Register.STATUS: Cat(core.hot_valid, busy, walker.busy, walker.closed),
            Register.HOT_HEAD: core.hot_head,
            Register.EVENTS: core.events,
            Register.EVICTED: core.evicted,
            Register.DROPPED: core.dropped,
            Register.EDGE_START: edge.block_start,
            Register.EDGE_SOURCE: edge.source,
            Register.EDGE_TARGET: edge.target,
            Register.EDGE_KIND: edge.kind,
            Register.EDGE_COUNT: core.edges.count,
            Register.HEAD_ADDRESS: core.heads.key,
            Register.HEAD_COUNT: core.heads.count,
            Register.PATH_LENGTH: walker.length,
            Register.PATH_BLOCK: walker.block,
            Register.VERSION: Const(Register.VERSION.value.reset),
        }
        return m


def _register_widths(config: ProfilerConfig) -> dict[Register, int]:
    return {
        Register.CONTROL: len(Control),
        Register.CLEAR: 0,
        Register.THRESHOLD: config.count_bits,
        Register.AGEING_PERIOD: config.count_bits,
        Register.FILTER_LOW: config.address_bits,
        Register.FILTER_HIGH: config.address_bits,
        Register.EDGE_INDEX: edge_table_shape(config).entry_bits,
        Register.HEAD_INDEX: head_table_shape(config).entry_bits,
        Register.WALK: config.address_bits,
        Register.PATH_INDEX: (config.path_length - 1).bit_length(),
    }
