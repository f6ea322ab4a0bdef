"""The hot-path walker: Yoshida's method 2, steps (5)' to (8)', in hardware.

It follows the same rules as `systemorph.sw.hotpath.path`. It reads one entry at a time, since a
walk is rare and area matters more than its few thousand clocks.
"""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from systemorph.rtl.profiler.compare import below
from systemorph.rtl.profiler.config import SPREAD_BITS, ProfilerConfig
from systemorph.rtl.profiler.events import LONGEST_CALL, Kind, edge_layout
from systemorph.rtl.profiler.placement import block_group, edge_table_shape
from systemorph.rtl.profiler.ram import block_ram
from systemorph.rtl.profiler.table import read_signature


class Walker(wiring.Component):
    """A pulse on `start` walks from `head`, which must hold still while `busy` is high.

    Afterwards the path has `length` blocks, and `closed` says whether the last leads back to the
    head. `block` gives the start of block number `step`, two clocks after it is asked for.
    """

    start: Signal
    head: Signal
    busy: Signal
    closed: Signal
    length: Signal
    step: Signal
    block: Signal
    table: Any

    def __init__(self, config: ProfilerConfig) -> None:
        self._config = config
        super().__init__(
            {
                "start": In(1),
                "head": In(config.address_bits),
                "busy": Out(1),
                "closed": Out(1),
                "length": Out(range(config.path_length + 1)),
                "step": In(range(config.path_length)),
                "block": Out(config.address_bits),
                "table": Out(read_signature(edge_table_shape(config))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        config, bits = self._config, self._config.address_bits

        # A context is the length of the path just after the innermost open call, or 0. It tells
        # two calls of one function from a loop.
        block = Signal(bits)
        context = Signal.like(self.length)
        visit = Cat(block, context)
        path_reader, path_writer = block_ram(m, "path", len(visit), config.path_length)
        searched = Signal.like(self.length)
        earlier_context = Signal.like(context)
        earlier_visit = Cat(self.block, earlier_context)
        m.d.sync += earlier_visit.eq(path_reader.data)
        m.d.comb += [
            path_reader.addr.eq(Mux(self.busy, searched, self.step)),
            path_writer.addr.eq(self.length),
            path_writer.data.eq(visit),
        ]

        # `call_site` and `context` follow the innermost open call, one clock after `depth` does.
        depth = Signal(range(config.call_depth + 1))
        call_site = Signal(bits)
        frame = Cat(call_site, context)
        calls: Any = memory.Memory(shape=len(frame), depth=config.call_depth, init=[])
        m.submodules.calls = calls
        innermost, pushed = calls.read_port(domain="comb"), calls.write_port()
        m.d.comb += [innermost.addr.eq(depth - 1), pushed.addr.eq(depth)]
        m.d.sync += frame.eq(Mux(depth.any(), innermost.data, 0))

        edge: Any = edge_layout(config)(self.table.key)
        best: Any = Signal(edge_layout(config))
        m.d.comb += pushed.data.eq(Cat(best.source, self.length))
        best_count = Signal(config.count_bits)
        probe = Signal(range(config.edge_ways << SPREAD_BITS))
        group = block_group(config, block)
        m.d.comb += self.table.entry.eq(Cat(probe[:SPREAD_BITS], group, probe[SPREAD_BITS:]))
        distance = Signal(bits)
        leaves_block = Signal()
        heavier = Signal()

        with m.FSM() as fsm:
            with m.State("IDLE"):
                with m.If(self.start):
                    m.d.sync += [block.eq(self.head), depth.eq(0)]
                    m.d.sync += [self.length.eq(0), self.closed.eq(0), best_count.eq(0)]
                    m.next = "PROBE"
            with m.State("PROBE"):
                with m.If(~self.table.busy):
                    m.d.comb += self.table.start.eq(1)
                    m.next = "WEIGH"
            with m.State("WEIGH"):
                with m.If(~self.table.busy):
                    # The targets are crossed, so that of equal counts the lower target wins.
                    ranks = Cat(edge.target, best_count), Cat(best.target, self.table.count)
                    m.d.sync += [
                        leaves_block.eq((edge.block_start == block) & self.table.count.any()),
                        heavier.eq(below(*ranks)),
                        distance.eq(call_site - edge.target),
                    ]
                    m.next = "KEEP"
            with m.State("KEEP"):
                after_call = distance[exact_log2(LONGEST_CALL) :].all()  # from -LONGEST_CALL to -1
                strays = (edge.kind == Kind.RETURN) & depth.any() & ~after_call
                with m.If(leaves_block & heavier & ~strays):
                    m.d.sync += [best.eq(edge), best_count.eq(self.table.count)]
                m.d.sync += probe.eq(probe + 1)
                m.next = "PROBE"
                with m.If(probe.all()):
                    m.next = "STEP"
            with m.State("STEP"):
                m.next = "IDLE"
                with m.If(best_count.any()):
                    m.d.comb += path_writer.en.eq(1)
                    m.d.sync += self.length.eq(self.length + 1)
                    m.next = "FOLLOW"
            with m.State("FOLLOW"):
                m.d.sync += [block.eq(best.target), best_count.eq(0), searched.eq(0)]
                m.next = "ARRIVE"
                with m.If(best.kind == Kind.CALL):
                    with m.If(depth == config.call_depth):
                        m.next = "IDLE"
                    with m.Else():
                        m.d.comb += pushed.en.eq(1)
                        m.d.sync += depth.eq(depth + 1)
                with m.Elif(best.kind == Kind.RETURN):
                    with m.If(depth == 0):
                        m.next = "IDLE"
                    with m.Else():
                        m.d.sync += depth.eq(depth - 1)
            with m.State("ARRIVE"):
                m.next = "RECALL"
            with m.State("RECALL"):
                m.next = "SEARCH"
            with m.State("SEARCH"):
                m.d.sync += searched.eq(searched + 1)
                with m.If(searched == self.length):
                    m.next = "PROBE"
                    with m.If(self.length == config.path_length):
                        m.next = "IDLE"
                with m.Elif(earlier_visit == visit):
                    m.d.sync += self.closed.eq(searched == 0)
                    m.next = "IDLE"
                with m.Else():
                    m.next = "ARRIVE"
        m.d.comb += self.busy.eq(~fsm.ongoing("IDLE"))
        return m
