"""The sequencer: finds or loads a context, counts its clocks, and moves on to the next.

The banks are a cache of contexts. An exit can name another context, so a loop nest, or a body too
large for one bank, runs without the DAP.
"""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.commit import verdict_signals
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.one_hot import encode
from systemorph.rtl.dna_fabric.unit import broadcast, timing_signals
from systemorph.rtl.dna_fabric.words import CONTEXT_WORDS

STATES = ("IDLE", "FIND", "LOAD", "START", "RUN")  # in the order of their codes
LOAD = {"start": 1, "is_context": 1, "first": 28, "bank": 4}  # see Loader


class Sequencer(wiring.Component):
    """`run`, `fill` and `forget` are one-clock commands on `argument`, taken while `idle`."""

    run: Signal
    fill: Signal
    forget: Signal
    argument: Signal
    interrupt: Signal
    stall: Signal
    hold: Signal
    interval: Signal
    verdict: Any
    load: Any
    loaded: Signal
    timing: Any
    wraps: Signal
    context: Signal
    active: Signal
    idle: Signal

    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        super().__init__(
            {
                **{name: In(1) for name in ("run", "fill", "forget", "interrupt")},
                "stall": In(2),  # for a load, and for a store
                "argument": In(28),
                "hold": In(1),  # no context may begin
                "interval": In(7),
                "verdict": In(verdict_signals(geometry)),
                "load": Out(broadcast(LOAD)),
                "loaded": In(1),
                "timing": Out(timing_signals(geometry)),
                "wraps": Out(1),  # this is the interval's last phase
                "context": Out(geometry.context_bits),
                "active": Out(1),  # working for `context`
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        timing, verdict, load, geometry = self.timing, self.verdict, self.load, self._geometry
        wanted = Signal(range(geometry.contexts))
        m.d.comb += wanted.eq(Mux(self.idle, self.argument, self.context))
        found, holder = self._look_up(m, wanted)
        running_bank, filling_tables = Signal(4), Signal()

        with m.If(self.idle):
            m.d.sync += filling_tables.eq(self.fill)

        def enter() -> None:
            m.d.sync += [self.context.eq(wanted), running_bank.eq(holder)]
            with m.If(~found):
                m.d.comb += [load.start.eq(1), load.is_context.eq(1)]
                m.next = "LOAD"
            if geometry.shared:
                with m.Else():
                    m.next = "START"
                return
            with m.Elif(self.hold):
                m.next = "FIND"
            with m.Else():
                m.d.comb += [timing.select.eq(1), timing.switch.eq(1)]
                m.next = "RUN"

        with m.FSM(name="sequencer") as fsm:
            ongoing = {state: fsm.ongoing(state) for state in STATES}
            with m.State("IDLE"):
                with m.If(self.run):
                    enter()
                with m.Elif(self.fill):
                    m.d.comb += load.start.eq(1)
                    m.next = "LOAD"
            with m.State("FIND"):
                enter()
            with m.State("LOAD"):
                with m.If(self.loaded & filling_tables):
                    m.next = "IDLE"
                with m.Elif(self.loaded):
                    m.next = "FIND"
            with m.State("START"):
                with m.If(~self.hold):
                    m.d.comb += timing.switch.eq(geometry.shared)
                    m.next = "RUN"
            with m.State("RUN"):
                with m.If(verdict.leave):
                    m.d.sync += self.context.eq(verdict.context)
                    m.next = "IDLE"
                    with m.If(verdict.chain & ~self.interrupt):
                        m.next = "FIND"
        if geometry.shared:  # reading a bank does no harm, so it need not wait for the look-up
            m.d.comb += timing.select.eq(ongoing["IDLE"] | ongoing["FIND"])
        with m.If(timing.switch):
            m.d.sync += timing.running.eq(1)
        with m.Elif(verdict.leave):
            m.d.sync += timing.running.eq(0)
        m.d.comb += [
            load.first.eq(Mux(self.fill, self.argument, wanted * CONTEXT_WORDS)),
            timing.bank.eq(Mux(timing.running | ongoing["START"], running_bank, holder)),
            timing.advance.eq(timing.running & ~self.stall.any()),
            self.idle.eq(ongoing["IDLE"]),
            self.active.eq(self.run | ~self.idle & ~filling_tables),
            self.wraps.eq(timing.phase + 1 == self.interval),
        ]

        self._count_clocks(m)
        self._age(m, running_bank)
        return m

    def _count_clocks(self, m: Module) -> None:
        timing = self.timing
        with m.If(timing.running & ~self.wraps):
            m.d.comb += timing.next_phase.eq(timing.phase + 1)
        with m.If(timing.switch | timing.advance):
            m.d.sync += timing.phase.eq(timing.next_phase)
        with m.If(timing.switch):
            m.d.sync += [timing.newest.eq(0), timing.started.eq(0)]
        with m.Elif(timing.advance & self.wraps):
            m.d.sync += timing.newest.eq(timing.newest + 1)
            m.d.sync += timing.started.eq(timing.started + ~timing.started[5])

    def _look_up(self, m: Module, wanted: Signal) -> tuple[Signal, Signal]:
        """Whether a bank holds the context, and which."""
        banks = self._geometry.banks
        resident, matches, found, holder = Signal(banks), Signal(banks), Signal(), Signal(4)
        tags = [Signal.like(wanted, name=f"tag{bank}") for bank in range(banks)]
        m.d.comb += [
            matches.eq(resident & Cat(tag == wanted for tag in tags)),
            found.eq(matches.any()),
            holder.eq(encode(matches)),
        ]
        with m.If(self.load.is_context):
            for bank, tag in enumerate(tags):
                with m.If(self.load.bank == bank):
                    m.d.sync += [resident[bank].eq(1), tag.eq(wanted)]
        with m.If(self.forget):
            m.d.sync += resident.eq(0)
        return found, holder

    def _age(self, m: Module, running_bank: Signal) -> None:
        """The next load replaces the bank that ran longest ago. Rank 0 ran last."""
        banks = self._geometry.banks
        ranks = [Signal(range(max(banks, 2)), init=n, name=f"rank{n}") for n in range(banks)]
        m.d.comb += self.load.bank.eq(encode(Cat(rank == banks - 1 for rank in ranks)))
        began = Signal()
        m.d.sync += began.eq(self.timing.switch)
        with m.If(began):
            running_rank = Cat(ranks).word_select(running_bank, len(ranks[0]))
            for bank, rank in enumerate(ranks):
                with m.If(running_bank == bank):
                    m.d.sync += rank.eq(0)
                with m.Elif(rank < running_rank):
                    m.d.sync += rank.eq(rank + 1)
