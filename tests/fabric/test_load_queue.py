"""The load queue against a search of each lane's latest loads, in unwrapped program order."""

import random
from collections import Counter, deque
from typing import NamedTuple

from systemorph.rtl.dna_fabric.load_queue import LoadQueue
from systemorph.rtl.dna_fabric.registers import CONFLICT
from systemorph.sw.synthesis.image.configuration import pack
from tests.fabric.bench import GEOMETRY, Script, ports

STORES = 3  # in an iteration


class Access(NamedTuple):
    iteration: int
    position: int  # stores before it in its iteration
    address: int
    mask: int
    refused: bool
    label: int

    def inputs(self, prefix, first_store):
        fields = self._asdict() | {"iteration": self.iteration % 64, "valid": 1}
        number = first_store + STORES * self.iteration + fields.pop("position")
        return ports(prefix, number=number % 4096, **fields)

    def spoils(self, load):
        is_older = (self.iteration, self.position) < (load.iteration, load.position)
        return is_older and self.address == load.address and self.mask & load.mask


def random_accesses(rng, lanes, first_iteration):
    accesses = {}
    for lane in range(lanes):
        if rng.random() < 0.5:
            refused = rng.random() < 0.03
            accesses[lane] = Access(
                iteration=first_iteration + rng.randrange(3),
                position=rng.randrange(STORES),
                address=rng.choice([5, 6, 5 | 1 << 29]),
                mask=0 if refused else rng.choice([0, 1, 2, 4, 8, 3, 12, 15]),
                refused=refused,
                label=rng.randrange(16),
            )
    return accesses


def test_a_store_marks_its_iteration_if_a_younger_load_of_its_bytes_ran_ahead():
    rng, script, seen = random.Random(1), Script(), Counter()
    for _ in range(120):
        script.clock({"clear": 1})
        first_iteration = rng.choice([0, 62, rng.randrange(200)])
        first_store = rng.choice([rng.randrange(4096), -STORES * (first_iteration + 1)])
        histories = [deque(maxlen=GEOMETRY.load_history) for _ in range(GEOMETRY.load_lanes)]
        marks, conflict = ports("violations", refused=0, misordered=0, restart=0), {}

        for _ in range(14):
            loads = random_accesses(rng, GEOMETRY.load_lanes, first_iteration)
            stores = random_accesses(rng, GEOMETRY.store_lanes, first_iteration)
            ahead, advance = rng.getrandbits(3) | rng.getrandbits(3), rng.random() < 0.8
            inputs = {"ahead": ahead, "advance": advance}
            for side, accesses in (("loads", loads), ("stores", stores)):
                for lane, access in accesses.items():
                    inputs |= access.inputs(f"{side}__{lane}", first_store)
            script.clock(inputs, marks | conflict)

            violations = [("refused", a) for a in (*loads.values(), *stores.values()) if a.refused]
            clashes = [
                (lane, load, store)
                for lane, history in enumerate(histories)
                for load in history
                for store in stores.values()
                if advance and store.spoils(load)
            ]
            for lane, load, store in clashes:
                distance = load.iteration - store.iteration
                violations.append(("restart" if distance else "misordered", store))
                fields = {"lane": lane, "slot": load.label, "store": store.label}
                named = {"conflict": pack(CONFLICT, fields | {"distance": distance})}
                conflict = named if len(clashes) == 1 else {}
            for name, access in violations:
                marks[f"violations__{name}"] |= 1 << access.iteration % GEOMETRY.iterations
                seen[name] += 1
            for lane, load in loads.items():
                if advance and ahead >> lane & 1:
                    histories[lane].append(load)
    assert min(seen["refused"], seen["misordered"], seen["restart"]) > 30
    script.check(LoadQueue, GEOMETRY)
