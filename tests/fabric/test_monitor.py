import random
from collections import Counter

from systemorph.rtl.dna_fabric.monitor import Monitor
from systemorph.rtl.dna_fabric.registers import SPENT, SPENT_COUNTERS, Cause, Spent
from tests.fabric.bench import GEOMETRY, Script, ports

CONTEXTS = (0, 1, GEOMETRY.contexts - 1)
# A cause, whether its iteration commits, and what the unclaimed clocks of the visit then went on.
ENDINGS = [
    (2, True, Spent.FILL_AND_DRAIN),
    (Cause.INTERRUPT, True, Spent.FILL_AND_DRAIN),
    (Cause.RESTART, True, Spent.REPLAY_RESTART),
    (1, False, Spent.REPLAY_GUARD),
    (Cause.ADDRESS, False, Spent.REPLAY_ADDRESS),
    (Cause.ORDER, False, Spent.REPLAY_ORDER),
]
WAITS = {
    Spent.CONTEXT_SWITCH: {},
    Spent.CONFIGURATION: ports("state", loading=1),
    Spent.MEMORY_STALL_LOAD: ports("timing", running=1),
    Spent.MEMORY_STALL_STORE: ports("timing", running=1) | ports("state", waits_for_store=1),
}


def test_each_clock_of_a_visit_goes_to_one_cause_of_its_context():
    rng, script, expected = random.Random(1), Script(), Counter()
    for _ in range(120):
        context, (cause, commits, loss) = rng.choice(CONTEXTS), rng.choice(ENDINGS)
        interval, latency, iterations = rng.randint(1, 6), rng.randint(1, 12), rng.randint(1, 4)
        latency = max(latency, interval)
        visit = {"context": context} | ports("state", counted=1, interval=interval)
        clocks = latency + interval * (iterations - 1)
        for left in reversed(range(clocks)):
            while rng.random() < 0.3:
                wait = rng.choice(list(WAITS))
                script.clock(visit | WAITS[wait], ports("trace", spent=wait, exit=0))
                expected[context, wait] += 1
            retires = left % interval == 0 and left < interval * iterations
            commit = retires and (commits or left > 0)
            verdict = ports("verdict", commit=commit, leave=not left, cause=cause)
            exit_code = 0 if left else cause | commit << 5 | 1 << 6
            script.clock(
                visit | verdict | ports("timing", running=1, advance=1),
                ports("trace", spent=Spent.USEFUL, exit=exit_code),
            )
        useful = interval * (iterations - (not commits))
        expected[context, Spent.USEFUL] += useful
        expected[context, loss] += clocks - useful
        if rng.random() < 0.5:  # the sequencer has moved on while the stores leave
            script.clock({"context": 2} | ports("state", counted=1, idle=1, waits_for_store=1))
            expected[context, Spent.MEMORY_STALL_STORE] += 1
    script.clock({})
    for context in (*CONTEXTS, 2):
        for cause in Spent:
            script.subject = f"{cause.name} of context {context}"
            script.clock({"address": SPENT + SPENT_COUNTERS * context + cause})
            script.clock({}, {"read_data": expected[context, cause]})
    script.check(Monitor, GEOMETRY)
