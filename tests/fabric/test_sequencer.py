"""The sequencer against a least-recently-used cache of contexts."""

import random
from collections import Counter

from systemorph.rtl.dna_fabric.sequencer import Sequencer
from systemorph.rtl.dna_fabric.words import CONTEXT_WORDS
from tests.fabric.bench import GEOMETRY, Script, each_kind, ports

CONTEXTS = (0, 1, 2, 9, GEOMETRY.contexts - 1)
TABLE_WORD = GEOMETRY.contexts * CONTEXT_WORDS
QUIET = ports("timing", switch=0, running=0, advance=0) | {"load__start": 0}


def wait_for_loader(rng, script, *, active):
    for left in reversed(range(rng.randint(1, 4))):
        script.clock({"loaded": not left}, QUIET | {"idle": 0, "active": active})


def begin(rng, script, inputs, bank):
    """From a clock that finds its context in `bank`, through any that shadow registers hold."""
    found = QUIET | {"active": 1, "timing__bank": bank}
    shared = script.geometry.shared
    if shared:
        script.clock(inputs | {"hold": rng.randrange(2)}, found | {"timing__select": 1})
        inputs = {}
    while rng.random() < 0.3:
        script.clock(inputs | {"hold": 1}, found | {"timing__select": 0})
        inputs = {}
    script.clock(inputs, found | ports("timing", select=not shared, switch=1))


def rest(rng, script):
    """Between runs. Returns whether the banks were emptied."""
    if rng.random() < 0.1:
        load = ports("load", start=1, is_context=0, first=TABLE_WORD)
        script.clock({"fill": 1, "argument": TABLE_WORD}, QUIET | load | {"active": 0})
        wait_for_loader(rng, script, active=0)
    forget = rng.random() < 0.1
    script.clock({"forget": forget}, QUIET | {"idle": 1, "active": 0})
    return forget


@each_kind
def test_banks_hold_the_latest_contexts_and_exits_chain_unless_interrupted(geometry):
    rng, script, seen = random.Random(1), Script(geometry), Counter()
    banks, holders = list(range(geometry.banks)), {}  # the bank that ran last is first
    context, chained = rng.choice(CONTEXTS), False
    for _ in range(300):
        inputs, hit = {} if chained else {"run": 1, "argument": context}, context in holders
        seen[hit, chained] += 1
        if not hit:
            holders = {c: bank for c, bank in holders.items() if bank != banks[-1]}
            holders[context] = banks[-1]
            load = ports(
                "load", start=1, is_context=1, first=context * CONTEXT_WORDS, bank=banks[-1]
            )
            script.clock(inputs, QUIET | load | {"active": 1})
            wait_for_loader(rng, script, active=1)
        bank = holders[context]
        begin(rng, script, inputs if hit else {}, bank)
        banks = [bank, *(other for other in banks if other != bank)]

        running = ports("timing", running=1, bank=bank) | {"context": context, "idle": 0}
        for _ in range(rng.randrange(2)):
            script.clock({}, running)
        context, chain, interrupt = rng.choice(CONTEXTS), rng.random() < 0.6, rng.random() < 0.2
        verdict = ports("verdict", leave=1, chain=chain, context=context)
        script.clock(verdict | {"interrupt": interrupt}, running)
        chained = chain and not interrupt
        if not chained and rest(rng, script):
            holders = {}
    assert len(seen) == 4
    assert min(seen.values()) > 20
    script.check(Sequencer, geometry)


def test_the_timing_counts_phases_and_iterations_and_stands_still_in_a_stall():
    rng, script = random.Random(2), Script()
    run = {"run": 1, "argument": 0}
    for inputs in (run, {"loaded": 1}, {}):
        script.clock(inputs)
    for interval, clocks in ((1, 80), (3, 20), (127, 260)):
        script.subject, time = f"an interval of {interval}", 0
        while time < clocks:
            stall = rng.random() < 0.2
            newest, phase = divmod(time, interval)
            timing = ports(
                "timing",
                advance=not stall,
                phase=phase,
                newest=newest % 64,
                started=min(newest, 32),
            ) | {"wraps": phase == interval - 1}
            script.clock({"interval": interval, "stall": stall}, timing)
            time += not stall
        script.clock({"verdict__leave": 1})
        script.clock(run, {"timing__switch": 1, "timing__advance": 0})
    script.check(Sequencer, GEOMETRY)
