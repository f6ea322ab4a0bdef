"""Load and store lanes: schedules, addresses, refusals, and the bytes that they move."""

import random
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import pytest

from systemorph.rtl.dna_fabric.memory.lanes import LoadLane, StoreLane
from systemorph.rtl.dna_fabric.memory.load_queue import ACCESS
from systemorph.rtl.dna_fabric.words import LOAD, STORE, Condition, Unit
from tests.fabric.bench import (
    GEOMETRY,
    MASK,
    SHARED,
    Partly,
    Script,
    each_kind,
    ports,
    some_fields,
    timings,
    token,
)

LANE = 1
WINDOWS = [(0x1000, 0x1040), (0x1080, 0x10C0), (0x8000_0000, 0x8000_0040)]
FENCES = [(0x1004, 0x1008), (0x1030, 0x1034), (0x10A0, 0x10A8), (0x8000_0010, 0x8000_0014)]
FRAME = (0x1088, 0x1098)
FIRST_STORE, STORES = 4090, 5  # so that the numbers wrap
IF_ZERO = {"test": {"condition": Condition.EQ, "table": 0b1010}}
SCOPE = {
    f"scope__{name}": start // 4 | end // 4 << 30
    for name, (start, end) in [
        *((f"windows__{number}", span) for number, span in enumerate(WINDOWS)),
        *((f"fences__{number}", span) for number, span in enumerate(FENCES)),
        ("frame", FRAME),
    ]
}


class Access(NamedTuple):
    slot: int
    word: dict
    position: int  # stores before it in its iteration
    iteration: int
    address: int
    wanted: bool
    forbidden: list

    @property
    def touched(self):
        return range(self.address, self.address + (1 << self.word["size"]))

    @property
    def fate(self):
        if not self.wanted:
            return "unwanted"
        if self.address % len(self.touched):
            return "unaligned"
        if not all(inside(byte, WINDOWS) for byte in self.touched):
            return "outside"
        return "forbidden" if any(inside(byte, self.forbidden) for byte in self.touched) else "made"

    @property
    def mask(self):
        return sum(1 << byte % 4 for byte in self.touched) if self.fate == "made" else 0

    @property
    def number(self):
        return (FIRST_STORE + self.iteration * STORES + self.position) % 4096

    def report(self, valid=True):
        """What a refused access touches does not matter, as its iteration fails."""
        fields = {name: getattr(self, name) for name in ("number", "iteration", "slot")}
        fields |= {} if self.refused else {"mask": self.mask}
        return some_fields(ACCESS, valid=valid, address=self.address // 4, **fields)

    @property
    def refused(self):
        return self.fate not in ("made", "unwanted")


NO_ACCESS = some_fields(ACCESS, valid=0)


def refusal(access):
    refused = access and access.refused
    return (
        ports("refusal", valid=1, iteration=access.iteration) if refused else {"refusal__valid": 0}
    )


def inside(address, ranges):
    return any(start <= address < end for start, end in ranges)


def random_runs(rng, script, unit, layout, own_fields, forbidden):
    """Loads schedules, and yields each clock's inputs with the access that is due in it, if any.

    The clocks of one run come as one list.
    """
    fates = Counter()
    for _ in range(25):
        bank, count = rng.randrange(GEOMETRY.banks), rng.choice([1, 2, 3, GEOMETRY.lane_slots])
        interval = count + rng.randrange(3)
        phases = sorted(rng.sample(range(interval), count))
        stages = [rng.randrange(3) for _ in phases]
        positions = [rng.randrange(STORES) for _ in phases]
        script.subject = slots = [
            {
                "time": {"phase": phase, "stage": stage},
                "scale": rng.randrange(8),
                "offset": rng.getrandbits(32),
                "size": rng.randrange(3),
                "predicate": IF_ZERO,
                "order": position - stage * STORES,
                "idle": script.geometry.shared and rng.random() < 0.2,
                **own_fields(),
            }
            for phase, stage, position in zip(phases, stages, positions, strict=True)
        ]
        own = [(unit, LANE, layout, word) for word in slots]
        script.load(bank, [*own, (unit, LANE - 1, layout, {})])
        script.switch(bank, {"scope__next_first_store": FIRST_STORE})
        clocks, last_iteration = [], rng.randrange(4, 9)
        for time, advance, timing in timings(rng, bank, interval, 10 * interval):
            newest, phase = divmod(time, interval)
            ending = newest >= last_iteration
            inputs = timing | SCOPE | {"scope__first_store": (FIRST_STORE + newest * STORES) % 4096}
            inputs["scope__next_first_store"] = (FIRST_STORE + (newest + 1) * STORES) % 4096
            inputs |= ports("scope", ending=ending, last_iteration=ending * last_iteration)
            access, slot = None, phases.index(phase) if phase in phases else None
            if slot is not None and newest >= stages[slot] and not (word := slots[slot])["idle"]:
                address = rng.choice(WINDOWS)[0] + rng.randrange(-8, 72)
                address -= address % (1 << word["size"]) * (rng.random() < 0.8)
                index, wanted = rng.getrandbits(32), rng.random() < 0.85
                base = address - (index << word["scale"]) - word["offset"] & MASK
                inputs |= {
                    "base__wire": base,
                    "index__wire": index,
                    "predicate_tap__wire": wanted << 2,
                }
                iteration = newest - word["time"]["stage"]
                wanted = wanted and iteration <= last_iteration
                access = Access(
                    slot, word, positions[slot], iteration, address, wanted, forbidden(word)
                )
                fates[access.fate] += 1
            clocks.append((inputs, advance, access))
        yield clocks
    assert min(fates[fate] for fate in ("made", "unwanted", "unaligned", "outside")) > 10


def prefetch(access, line_bytes):
    """The line that a stream wants next, once it is half-way through this one."""
    stream, in_upper_half = access.word["stream"], access.address % line_bytes >= line_bytes // 2
    due = stream and (line_bytes == 4 or in_upper_half == (stream > 0))
    return access.address // line_bytes + stream if due else None


def loaded(access, buffered, forwarded, forwarded_mask):
    content = bytes(
        (forwarded if forwarded_mask >> byte % 4 & 1 else buffered) >> 8 * (byte % 4) & 0xFF
        for byte in access.touched
    )
    return token(int.from_bytes(content, "little", signed=access.word["signed"]) & MASK)


@pytest.mark.parametrize(
    "geometry", [GEOMETRY, replace(SHARED, port_bits=32)], ids=["two clocks", "three, and shared"]
)
def test_a_load_lane_fetches_merges_and_extends(geometry):
    rng, script = random.Random(1), Script(geometry)

    def fields():
        return {"signed": rng.randrange(2), "ahead": rng.randrange(2), "stream": rng.randint(-1, 1)}

    for clocks in random_runs(rng, script, Unit.LOAD, LOAD, fields, lambda word: []):
        on_the_way, taking, fresh, out = [None] * (geometry.load_latency - 2), None, False, {}
        buffered, forwarded = None, {}
        for inputs, advance, access in clocks:
            asking = [*on_the_way, access][0]
            fetches = bool(asking and asking.mask)
            line = prefetch(asking, geometry.line_bytes) if fetches and advance else None
            expected = out | refusal(asking) | ports("fetch", valid=fetches, prefetch=bool(line))
            expected |= {"fetch__address": asking.address // 4} if fetches else {}
            expected |= {"fetch__line": line} if line else {}
            searching = asking if on_the_way else taking  # the one that issued a clock ago
            expected["access"] = (
                searching.report(searching.word["ahead"]) if searching else NO_ACCESS
            )
            forwards = bool(searching and searching.wanted and (fresh or on_the_way))
            expected["forward__valid"] = forwards

            # The queue answers at once, and the buffers in any clock until the array advances.
            word, data = rng.choice([0, MASK, rng.getrandbits(32)]), rng.getrandbits(32)
            mask = rng.choice([0, rng.randrange(16)]) * forwards
            if forwards:
                expected |= ports(
                    "forward", number=searching.number, address=searching.address // 4
                )
                forwarded[searching.iteration, searching.slot] = data, mask
            buffered = None if fresh else buffered
            awaited = taking and taking.mask and buffered is None
            if arrives := bool(awaited and (advance or rng.random() < 0.5)):
                buffered = word
            inputs |= ports("fetch", word=word, arrives=arrives) | ports(
                "forward", data=data, mask=mask
            )
            script.clock(inputs, expected)
            if advance and taking:
                queued = forwarded.get((taking.iteration, taking.slot))
                out = {"out": loaded(taking, buffered, *queued)} if taking.mask else {}
            if fresh := advance:
                taking, *on_the_way = *on_the_way, access
    script.check(LoadLane, geometry, LANE)


@each_kind
def test_a_store_lane_places_its_bytes_and_keeps_out_of_fences_and_the_frame(geometry):
    rng, script = random.Random(2), Script(geometry)

    def fields():
        return {"outside_frame": rng.randrange(2)}

    def forbidden(word):
        return FENCES + [FRAME] * word["outside_frame"]

    for clocks in random_runs(rng, script, Unit.STORE, STORE, fields, forbidden):
        second = None
        for inputs, advance, access in clocks:
            value = rng.getrandbits(32)
            expected = {"insert__valid": bool(access)} | refusal(second)
            expected["access"] = second.report() if second else NO_ACCESS
            if access:
                expected["insert__number"] = access.number
            if access and not access.refused:
                expected["insert__mask"] = access.mask
            if access and access.mask:
                shift, bits = 8 * (access.address % 4), (1 << 8 * len(access.touched)) - 1
                data = Partly(value << shift, bits << shift)
                expected |= ports("insert", address=access.address // 4, data=data)
            script.clock(inputs | {"value__wire": value}, expected)
            second = access if advance else second
    script.check(StoreLane, geometry, LANE)
