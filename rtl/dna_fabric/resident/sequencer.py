"""A resident array's sequencer, which has no bank to find or to fill."""

from amaranth import Module, Mux

from systemorph.rtl.dna_fabric.sequencer import STATES, Sequencer


class ResidentSequencer(Sequencer):
    """Contexts come by `fill`. The units read the next one's first words as the last commits."""

    def elaborate(self, platform: object) -> Module:
        m = Module()
        timing, verdict = self.timing, self.verdict
        with m.FSM(name="sequencer") as fsm:
            ongoing = {state: fsm.ongoing(state) for state in STATES}
            with m.State("IDLE"):
                with m.If(self.run):
                    m.d.sync += self.context.eq(self.argument)
                    m.next = "START"
                with m.Elif(self.fill):
                    m.d.comb += self.load.start.eq(1)
                    m.next = "LOAD"
            with m.State("FIND"):  # it only keeps the states' codes
                m.next = "IDLE"
            with m.State("LOAD"), m.If(self.loaded):
                m.next = "IDLE"
            with m.State("START"), m.If(~self.hold):
                m.d.comb += timing.switch.eq(1)
                m.d.sync += timing.running.eq(1)
                m.next = "RUN"
            with m.State("RUN"), m.If(verdict.leave):
                m.d.sync += [self.context.eq(verdict.context), timing.running.eq(0)]
                m.next = "IDLE"
                with m.If(verdict.chain & ~self.interrupt):
                    m.next = "START"

        m.d.comb += [
            self.load.first.eq(self.argument),
            timing.select.eq(self.run | verdict.leave),
            timing.bank.eq(Mux(self.idle, self.argument, verdict.context)),
            timing.advance.eq(timing.running & ~self.stall.any()),
            self.idle.eq(ongoing["IDLE"]),
            self.active.eq(self.run | ongoing["START"] | ongoing["RUN"]),
            self.wraps.eq(timing.phase + 1 == self.interval),
        ]
        self._count_clocks(m)
        return m
