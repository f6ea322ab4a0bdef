"""The sequencer: finds or loads a context, counts its clocks, and moves on to the next.

The banks are a cache of contexts. An exit can name another context, so a loop nest, or a body too
large for one bank, runs without the DAP.
"""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.buffers import LINE_BITS
from systemorph.rtl.dna_fabric.commit import VERDICT
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.unit import LOADER, TIMING, broadcast
from systemorph.rtl.dna_fabric.words import CONTEXT_WORDS, WORD

STATES = ("IDLE", "FIND", "REQUEST", "LOAD", "RUN")  # in the order of their codes


class Sequencer(wiring.Component):
    """`run`, `fill` and `forget` are one-clock commands on `argument`, taken while not `busy`.

    While `fetching`, the sequencer owns the memory port and reads private memory at `line`.
    """

    run: Signal
    fill: Signal
    forget: Signal
    argument: Signal
    interrupt: Signal
    stall: Signal
    hold: Signal
    drained: Signal
    interval: Signal
    verdict: Any
    timing: Any
    loader: Any
    context: Signal
    active: Signal
    busy: Signal
    fetching: Signal
    line: Signal
    read_data: Signal

    def __init__(self, geometry: Geometry) -> None:
        self._banks = geometry.banks
        super().__init__(
            {
                **{name: In(1) for name in ("run", "fill", "forget", "interrupt")},
                "argument": In(LINE_BITS),
                "stall": In(1),
                "hold": In(1),  # no context may begin
                "drained": In(1),
                "interval": In(7),
                "verdict": In(broadcast(VERDICT)),
                "timing": Out(broadcast(TIMING)),
                "loader": Out(broadcast(LOADER)),
                "context": Out(8),
                "active": Out(1),  # working for `context`
                "busy": Out(1),
                "fetching": Out(1),
                "line": Out(LINE_BITS),
                "read_data": In(128),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        timing, loader, verdict, banks = self.timing, self.loader, self.verdict, self._banks
        tags = [Signal(8, name=f"tag{bank}") for bank in range(banks)]
        resident = Signal(banks)
        # Rank 0 is the bank that ran last.
        rank_shape = range(max(banks, 2))
        ranks = [Signal(rank_shape, init=bank, name=f"rank{bank}") for bank in range(banks)]
        running_bank, filling_tables = Signal(3), Signal()

        wanted, found, holder, victim = Signal(8), Signal(), Signal(3), Signal(3)
        m.d.comb += wanted.eq(Mux(self.run, self.argument, self.context))
        for bank in range(banks):
            with m.If(resident[bank] & (tags[bank] == wanted)):
                m.d.comb += [found.eq(1), holder.eq(bank)]
            with m.If(ranks[bank] == banks - 1):
                m.d.comb += victim.eq(bank)
        m.d.comb += timing.bank.eq(Mux(timing.running, running_bank, holder))

        def enter() -> None:
            m.d.sync += [self.context.eq(wanted), filling_tables.eq(0)]
            with m.If(found & self.hold):
                m.next = "FIND"
            with m.Elif(found):
                m.d.comb += timing.switch.eq(1)
                m.next = "RUN"
            with m.Else():
                offset = Const(0, (CONTEXT_WORDS - 1).bit_length())
                m.d.sync += [self.line.eq(Cat(offset, wanted)), loader.bank.eq(victim)]
                m.d.sync += resident.bit_select(victim, 1).eq(1)
                for bank in range(banks):
                    with m.If(victim == bank):
                        m.d.sync += tags[bank].eq(wanted)
                m.next = "REQUEST"

        word: Any = data.View(WORD, self.read_data)
        m.d.comb += [loader.word.eq(word), loader.busy.eq(self.fetching | loader.write)]
        with m.FSM(name="sequencer") as fsm:
            ongoing = {state: fsm.ongoing(state) for state in STATES}
            with m.State("IDLE"):
                with m.If(self.run):
                    enter()
                with m.Elif(self.fill):
                    m.d.sync += [self.line.eq(self.argument), filling_tables.eq(1)]
                    m.next = "REQUEST"
                with m.Elif(self.forget):
                    m.d.sync += resident.eq(0)
            with m.State("FIND"):
                enter()
            with m.State("REQUEST"):
                m.d.comb += [self.fetching.eq(1), loader.clear.eq(~filling_tables)]
                m.next = "LOAD"
            with m.State("LOAD"):
                m.d.comb += [self.fetching.eq(~word.final), loader.write.eq(1)]
                with m.If(word.final & filling_tables):
                    m.next = "IDLE"
                with m.Elif(word.final):
                    m.next = "FIND"
            with m.State("RUN"):
                with m.If(verdict.leave & verdict.chain & ~self.interrupt):
                    m.d.sync += self.context.eq(verdict.context)
                    m.next = "FIND"
                with m.Elif(verdict.leave):
                    m.next = "IDLE"
        with m.If(self.fetching):
            m.d.sync += self.line.eq(self.line + 1)
        m.d.comb += [
            timing.running.eq(ongoing["RUN"]),
            timing.advance.eq(timing.running & ~self.stall),
            self.active.eq(self.run | ~ongoing["IDLE"] & ~filling_tables),
            self.busy.eq(~ongoing["IDLE"] | ~self.drained),
        ]

        with m.If(timing.switch):
            m.d.sync += [running_bank.eq(holder), timing.phase.eq(0)]
            m.d.sync += [timing.newest.eq(0), timing.started.eq(0)]
            rank_of_holder = Cat(ranks).word_select(holder, len(ranks[0]))
            for bank, rank in enumerate(ranks):
                with m.If(holder == bank):
                    m.d.sync += rank.eq(0)
                with m.Elif(rank < rank_of_holder):
                    m.d.sync += rank.eq(rank + 1)
        with m.Elif(timing.advance):
            m.d.sync += timing.phase.eq(timing.phase + 1)
            with m.If(timing.phase + 1 == self.interval):
                m.d.sync += [timing.phase.eq(0), timing.newest.eq(timing.newest + 1)]
                m.d.sync += timing.started.eq(timing.started + ~timing.started[5])
        return m
