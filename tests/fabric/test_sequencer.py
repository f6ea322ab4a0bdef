"""The sequencer against a least-recently-used cache of contexts."""

import random
from collections import Counter

from systemorph.rtl.dna_fabric.sequencer import Sequencer
from systemorph.rtl.dna_fabric.words import CONTEXT_WORDS, WORD
from systemorph.sw.synthesis.image.configuration import pack
from tests.fabric.bench import GEOMETRY, Script, ports, run_block

CONTEXTS = (0, 1, 2, 17, 255)
TABLE_LINE = 256 * CONTEXT_WORDS


def image(first_line, length):
    lines = range(first_line, first_line + length)
    return {line: pack(WORD, {"payload": line, "final": line == lines[-1]}) for line in lines}


IMAGES = {context: image(context * CONTEXT_WORDS, 1 + context % 4) for context in CONTEXTS}
TABLE = image(TABLE_LINE, 3)


class Surroundings:
    """The private memory, and banks that take the loader's words."""

    def __init__(self, pins):
        self.pins = pins
        self.banks = [[] for _ in range(GEOMETRY.banks)]
        self.tables = None  # a list, while words go to the RAM elements
        self.clears = 0
        self._memory = {k: v for words in (*IMAGES.values(), TABLE) for k, v in words.items()}
        self._answer = 0

    async def clock(self, inputs, *outputs):
        pins = self.pins
        await pins.apply({"read_data": self._answer, "drained": 1} | inputs)
        if pins["loader__clear"]:
            assert pins["loader__busy"]
            self.banks[pins["loader__bank"]] = []
            self.clears += 1
        if pins["loader__write"]:
            assert pins["loader__busy"]
            taker = self.banks[pins["loader__bank"]] if self.tables is None else self.tables
            taker.append(pins["loader__word"])
        self._answer = self._memory[pins["line"]] if pins["fetching"] else 0
        seen = [pins[name] for name in outputs]
        await pins.tick()
        return seen

    async def until_switch(self, inputs):
        """Returns the bank, and the clocks that came before the switch."""
        for waited in range(10):
            outputs = ("timing__switch", "timing__bank", "timing__running", "active")
            switch, bank, running, active = await self.clock({} if waited else inputs, *outputs)
            assert active and not running
            if switch:
                return bank, waited
        raise AssertionError("no bank was switched to")

    async def fill_tables(self):
        self.tables, clears = [], self.clears
        await self.clock({"fill": 1, "argument": TABLE_LINE})
        for _ in range(1 + len(TABLE)):
            assert await self.clock({}, "busy", "active") == [1, 0]
        assert (self.tables, self.clears) == (list(TABLE.values()), clears)
        self.tables = None


async def random_visits(pins, seed):
    rng, world, seen = random.Random(seed), Surroundings(pins), Counter()
    resident, chained = [], False  # the latest last
    context = rng.choice(CONTEXTS)
    for _ in range(300):
        clears, hit = world.clears, context in resident
        bank, waited = await world.until_switch({} if chained else {"run": 1, "argument": context})
        assert (world.clears - clears, waited == 0) == (not hit, hit)
        assert world.banks[bank] == list(IMAGES[context].values())
        resident = [*(other for other in resident if other != context), context][-GEOMETRY.banks :]
        seen[hit, chained] += 1

        running = await world.clock({}, "timing__running", "timing__bank", "context", "busy")
        assert running == [1, bank, context, 1]
        context, chain, interrupt = rng.choice(CONTEXTS), rng.random() < 0.6, rng.random() < 0.2
        verdict = ports("verdict", leave=1, chain=chain, context=context)
        await world.clock(verdict | {"interrupt": interrupt})
        chained = chain and not interrupt
        if not chained:
            assert await world.clock({"drained": 0}, "busy", "active", "timing__running") == [
                1,
                0,
                0,
            ]
            if rng.random() < 0.1:
                await world.fill_tables()
            forget = rng.random() < 0.1
            assert await world.clock({"forget": forget}, "busy") == [0]
            resident = [] if forget else resident
    return seen


def test_banks_hold_the_latest_contexts_and_exits_chain_unless_interrupted():
    seen = run_block(random_visits, 1, Sequencer, GEOMETRY)
    assert len(seen) == 4
    assert min(seen.values()) > 20


def test_the_timing_counts_phases_and_iterations_and_stands_still_in_a_stall():
    rng, script = random.Random(2), Script()
    run = {"run": 1, "argument": 0}
    for inputs in (run, {}, {"read_data": IMAGES[0][0]}, {}):
        script.clock(inputs)
    for interval, clocks in ((1, 80), (3, 20), (127, 260)):
        script.subject, time = f"an interval of {interval}", 0
        while time < clocks:
            stall = rng.random() < 0.2
            newest, phase = divmod(time, interval)
            timing = ports(
                "timing", advance=not stall, phase=phase, newest=newest, started=min(newest, 32)
            )
            script.clock({"interval": interval, "stall": stall}, timing)
            time += not stall
        script.clock({"verdict__leave": 1})
        script.clock(run, {"timing__switch": 1, "timing__advance": 0})
    script.check(Sequencer, GEOMETRY)
