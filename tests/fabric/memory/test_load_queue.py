"""The load queue against a search of each lane's latest loads, in unwrapped program order."""

import random
from collections import Counter, deque
from typing import NamedTuple

from systemorph.rtl.dna_fabric.memory.load_queue import ACCESS, LoadQueue
from systemorph.rtl.dna_fabric.registers import CONFLICT
from systemorph.sw.synthesis.image.configuration import pack
from tests.fabric.bench import GEOMETRY, Script, ports

STORES = 3  # in an iteration
LANES = GEOMETRY.load_lanes + GEOMETRY.store_lanes


class Access(NamedTuple):
    iteration: int
    position: int  # stores before it in its iteration
    address: int
    mask: int
    slot: int

    def packed(self, first_store, valid):
        fields = self._asdict() | {"iteration": self.iteration % 64, "valid": valid}
        number = first_store + STORES * self.iteration + fields.pop("position")
        return pack(ACCESS, fields | {"number": number % 4096})

    def spoils(self, load):
        is_older = (self.iteration, self.position) < (load.iteration, load.position)
        return is_older and self.address == load.address and self.mask & load.mask


def random_accesses(rng, lanes, first_iteration):
    return [
        Access(
            iteration=first_iteration + rng.randrange(3),
            position=rng.randrange(STORES),
            address=rng.choice([5, 6, 5 | 1 << 29]),
            mask=rng.choice([0, 1, 2, 4, 8, 3, 12, 15]),
            slot=rng.randrange(64),
        )
        for _ in range(lanes)
    ]


def test_a_store_marks_its_iteration_if_a_younger_load_of_its_bytes_ran_ahead():
    rng, script, seen = random.Random(1), Script(), Counter()
    for _ in range(120):
        script.clock({"clear": 1})
        first_iteration = rng.choice([0, 62, rng.randrange(200)])
        first_store = rng.choice([rng.randrange(4096), -STORES * (first_iteration + 1)])
        histories = [deque(maxlen=GEOMETRY.load_history) for _ in range(GEOMETRY.load_lanes)]
        marks, conflict = ports("violations", refused=0, misordered=0, restart=0), {}

        for _ in range(14):
            advance, loads, stores, violations = rng.random() < 0.8, {}, {}, []
            inputs = {"advance": advance}
            for side, made, lanes in (
                ("loads", loads, GEOMETRY.load_lanes),
                ("stores", stores, GEOMETRY.store_lanes),
            ):
                for lane, access in enumerate(random_accesses(rng, lanes, first_iteration)):
                    if valid := rng.random() < 0.45:
                        made[lane] = access
                    inputs[f"{side}__{lane}"] = access.packed(first_store, valid)
            for lane, access in enumerate(random_accesses(rng, LANES, first_iteration)):
                if valid := rng.random() < 0.015:
                    violations.append(("refused", access))
                inputs |= ports(f"refusals__{lane}", valid=valid, iteration=access.iteration % 64)
            script.clock(inputs, marks | conflict)

            clashes = [
                (lane, load, store_lane, store)
                for lane, history in enumerate(histories)
                for load in history
                for store_lane, store in stores.items()
                if store.spoils(load)
            ]
            for lane, load, store_lane, store in clashes:
                distance = load.iteration - store.iteration
                violations.append(("restart" if distance else "misordered", store))
                fields = {"load_lane": lane, "load_slot": load.slot}
                fields |= {"store_lane": store_lane, "store_slot": store.slot}
                named = {"conflict": pack(CONFLICT, fields | {"distance": distance})}
                conflict = named if len(clashes) == 1 else {}
            for name, access in violations:
                marks[f"violations__{name}"] |= 1 << access.iteration % GEOMETRY.iterations
                seen[name] += 1
            for lane, load in loads.items():
                if advance:
                    histories[lane].append(load)
    assert min(seen["refused"], seen["misordered"], seen["restart"]) > 30
    script.check(LoadQueue, GEOMETRY)
