import random
from collections import Counter

from systemorph.rtl.dna_fabric.counters import Counters
from systemorph.rtl.dna_fabric.registers import CAUSES, CONFLICT, Cause, Register, Total
from tests.fabric.bench import GEOMETRY, Script, ports

CONTEXTS = (0, 1, GEOMETRY.contexts - 1)
REASONS = (0, 2, *Cause)


def total(context, which):
    return Register.TOTALS + 4 * context + which


def leaves(context, cause):
    return Register.LEAVES + CAUSES * context + cause


def test_each_visit_is_added_to_its_own_context_even_when_visits_follow_at_once():
    rng, script, registers = random.Random(1), Script(), Counter()
    addresses = [total(context, which) for context in CONTEXTS for which in Total]
    addresses += [leaves(context, cause) for context in CONTEXTS for cause in REASONS]
    for _ in range(15):
        late, updating = {}, [0, 0]  # inputs that follow a verdict by a clock
        for _ in range(rng.randint(1, 8)):
            context, cause = rng.choice(CONTEXTS), rng.choice(REASONS)
            for left in reversed(range(rng.randint(2, 7))):
                inputs = ports("verdict", leave=not left, cause=cause) | late
                script.clock(
                    inputs | {"active": 1, "context": context}, {"updating": any(updating)}
                )
                commit, cycles = rng.randrange(2), rng.getrandbits(12)
                conflict = rng.getrandbits(CONFLICT.size)
                late = ports("tally", valid=commit, cycles=cycles) | {"conflict": conflict}
                updating = [updating[1], not left]
                registers[total(context, Total.CLOCKS)] += 1
                registers[total(context, Total.COMMITS)] += commit
                registers[total(context, Total.REPLACED)] += commit * cycles
            registers[leaves(context, cause)] += 1
            if cause in (Cause.ORDER, Cause.RESTART):
                registers[total(context, Total.CONFLICT)] = conflict
        script.clock(late, {"updating": 1})
        script.clock({}, {"updating": 1})
        answer = {}
        for address in [*addresses, 0]:
            script.clock({"address": address}, answer | {"updating": 0})
            script.subject, answer = f"register {address:#x}", {"read_data": registers[address]}
    script.check(Counters, GEOMETRY)
