"""Selector, compressor and tables, joined as in Yoshida's figure 3."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.profiler import placement
from systemorph.rtl.profiler.compare import below
from systemorph.rtl.profiler.compressor import Compressor
from systemorph.rtl.profiler.config import ProfilerConfig
from systemorph.rtl.profiler.events import Kind, message_layout, tap_signature
from systemorph.rtl.profiler.queue import Queue
from systemorph.rtl.profiler.selector import Selector
from systemorph.rtl.profiler.table import CountTable, read_signature


class ProfilerCore(wiring.Component):
    """The counting half of the profiler. The register map gives each port's meaning.

    Whenever it is frozen and idle, `events` equals the edge table's counts plus `evicted` plus
    `dropped`, modulo 2**32.
    """

    tap: Any
    freeze: Signal
    count_calls: Signal
    filter_low: Signal
    filter_high: Signal
    threshold: Signal
    ageing_period: Signal
    edges: Any
    heads: Any
    hot_valid: Signal
    hot_head: Signal
    hot_taken: Signal
    events: Signal
    evicted: Signal
    dropped: Signal
    idle: Signal

    def __init__(self, config: ProfilerConfig) -> None:
        self._config = config
        super().__init__(
            {
                "tap": In(tap_signature(config)),
                "freeze": In(1),
                "count_calls": In(1),
                "filter_low": In(config.address_bits),
                "filter_high": In(config.address_bits),
                "threshold": In(config.count_bits),
                "ageing_period": In(config.count_bits),
                "edges": In(read_signature(placement.edge_table_shape(config))),
                "heads": In(read_signature(placement.head_table_shape(config))),
                "hot_valid": Out(1),
                "hot_head": Out(config.address_bits),
                "hot_taken": In(1),
                "events": Out(32),
                "evicted": Out(32),
                "dropped": Out(32),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        config = self._config
        edge_shape = placement.edge_table_shape(config)
        head_shape = placement.head_table_shape(config)
        # These are worked out before the queue, where there is time for it.
        queued = data.StructLayout(
            {
                "message": message_layout(config),
                "edge_set": edge_shape.set_bits,
                "head_set": head_shape.set_bits,
                "to_head": 1,
            }
        )
        m.submodules.selector = selector = Selector(config)
        m.submodules.compressor = compressor = Compressor(config)
        m.submodules.queue = queue = Queue(queued.size, config.queue_depth, config.ram_latency)
        m.submodules.edge_table = edges = CountTable(edge_shape)
        m.submodules.head_table = heads = CountTable(head_shape, raises=True)
        m.submodules.hot = hot = Queue(config.address_bits, config.hot_depth, config.ram_latency)
        wiring.connect(m, wiring.flipped(self.tap), selector.tap)
        wiring.connect(m, wiring.flipped(self.edges), edges.read)
        wiring.connect(m, wiring.flipped(self.heads), heads.read)

        entering: Any = queued(queue.w_data)
        sent = compressor.message.edge
        m.d.comb += [
            selector.enable.eq(~self.freeze),
            selector.low.eq(self.filter_low),
            selector.high.eq(self.filter_high),
            compressor.valid.eq(selector.valid),
            compressor.edge.eq(selector.edge),
            compressor.flush.eq(self.freeze),
            queue.w_en.eq(compressor.message_valid),
            entering.message.eq(compressor.message),
            entering.edge_set.eq(placement.edge_set(config, sent.block_start, sent.target)),
            entering.head_set.eq(placement.head_set(config, sent.target)),
            entering.to_head.eq(sent.backward | (self.count_calls & (sent.kind == Kind.CALL))),
        ]

        # A message enters both tables in the same clock, so they never disagree about it.
        leaving: Any = queued(queue.r_data)
        message, edge = leaving.message, leaving.message.edge
        m.d.comb += [
            queue.r_en.eq(edges.ready & heads.ready),
            edges.valid.eq(queue.r_rdy),
            edges.hold.eq(~heads.ready),
            edges.key.eq(edge),
            edges.set.eq(leaving.edge_set),
            edges.amount.eq(message.amount),
            heads.valid.eq(queue.r_rdy & leaving.to_head),
            heads.hold.eq(~edges.ready),
            heads.key.eq(edge.target),
            heads.set.eq(leaving.head_set),
            heads.amount.eq(message.amount),
            heads.threshold.eq(self.threshold),
            heads.may_raise.eq(hot.w_rdy),
            hot.w_en.eq(heads.raised),
            hot.w_data.eq(heads.raised_key),
            hot.r_en.eq(self.hot_taken),
            self.hot_valid.eq(hot.r_rdy),
            self.hot_head.eq(hot.r_data),
        ]

        # Ageing counts events, not clocks, so a sleeping processor forgets nothing.
        since_ageing = Signal(config.count_bits, init=1)
        age = Signal()
        m.d.comb += [edges.age.eq(age), heads.age.eq(age)]
        m.d.sync += age.eq(0)
        with m.If(selector.valid):
            m.d.sync += [self.events.eq(self.events + 1), since_ageing.eq(since_ageing + 1)]
            with m.If(~below(since_ageing, self.ageing_period)):
                m.d.sync += [since_ageing.eq(1), age.eq(self.ageing_period.any())]

        m.d.sync += self.evicted.eq(self.evicted + edges.lost)
        with m.If(compressor.message_valid & ~queue.w_rdy):
            m.d.sync += self.dropped.eq(self.dropped + compressor.message.amount)

        quiet = ~(selector.valid | age) & queue.empty & (hot.empty | hot.r_rdy)
        m.d.comb += self.idle.eq(quiet & compressor.idle & edges.idle & heads.idle)
        return m
