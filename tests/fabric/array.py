"""The whole array in Amaranth's own simulator, which needs no build and shows every signal."""

from amaranth.hdl import Fragment
from amaranth.sim import Simulator

from systemorph.rtl.dna_fabric.fabric import Fabric
from systemorph.rtl.dna_fabric.registers import Register
from systemorph.rtl.dna_fabric.words import CONTEXT_WORDS, LINE_BYTES

_MOST_CLOCKS = 1000


class Array:
    """`memory` is the guest's, from address 0."""

    def __init__(self, geometry, memory):
        self.memory = bytearray(memory)
        self._registers = None
        self._fabric = Fabric(geometry)
        self.port = self._fabric.port
        top = Fragment.get(self._fabric, None)
        self.units = {name: part.origins[0] for part, name, _ in top.subfragments}
        self._simulator = Simulator(top)
        self._simulator.add_clock(1e-6)
        self._simulator.add_testbench(self._bench)

    def run(self, contexts, registers, signals, tables=()):
        """From reset, run the first of `contexts`, which are lists of words.

        Returns the values of `signals`, by name, in each clock of the run, and the last registers.
        """
        self._private = {
            CONTEXT_WORDS * number + offset: word
            for number, words in enumerate([*contexts, tables])
            for offset, word in enumerate(words)
        }
        fill = {Register.FILL: CONTEXT_WORDS * len(contexts)} if tables else {}
        self._writes = {**fill, Register.WINDOW + 1: len(self.memory), **registers, Register.RUN: 0}
        self._signals = signals
        if self._registers:
            self._simulator.reset()
        self._simulator.run()
        return self._trace, self._registers

    async def _bench(self, sim):
        fabric = self._fabric
        for address, value in self._writes.items():
            self._trace = []
            sim.set(fabric.address, address)
            sim.set(fabric.write_data, value)
            sim.set(fabric.write, 1)
            await self._clock(sim)
            sim.set(fabric.write, 0)
            while sim.get(fabric.busy):
                assert len(self._trace) < _MOST_CLOCKS, "the run does not end"
                await self._clock(sim)
        self._registers = [sim.get(register) for register in self.units["commit"].registers]

    async def _clock(self, sim):
        port, answer = self.port, 0
        self._trace.append({name: sim.get(signal) for name, signal in self._signals.items()})
        line = sim.get(port.line)
        span = slice(LINE_BYTES * line, LINE_BYTES * (line + 1))
        if sim.get(port.valid) and sim.get(port.private):
            answer = self._private[line]
        elif sim.get(port.valid):
            answer = int.from_bytes(self.memory[span], "little")
            mask = sim.get(port.write_mask) * sim.get(port.write)
            for byte, value in enumerate(sim.get(port.write_data).to_bytes(LINE_BYTES, "little")):
                if mask >> byte & 1:
                    self.memory[span.start + byte] = value
        await sim.tick()
        sim.set(port.read_data, answer)
