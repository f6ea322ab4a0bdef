"""Load and store lanes: schedules, addresses, refusals, and the bytes that they move."""

import random
from collections import Counter
from typing import NamedTuple

from systemorph.rtl.dna_fabric.lanes import LoadLane, StoreLane
from systemorph.rtl.dna_fabric.words import LOAD, STORE, Condition, Unit
from tests.fabric.bench import GEOMETRY, MASK, Partly, Script, ports, timings, token

LANE = 1
WINDOWS = [(0x1000, 0x1040), (0x1080, 0x10C0), (0x8000_0000, 0x8000_0040)]
FENCES = [(0x1004, 0x1008), (0x1030, 0x1034), (0x10A0, 0x10A8), (0x8000_0010, 0x8000_0014)]
FRAME = (0x1088, 0x1098)
FIRST_STORE, STORES = 4090, 5  # so that the numbers wrap
IF_ZERO = {"test": {"condition": Condition.EQ, "table": 0b1010}}
SCOPE = ports("scope", first_store=FIRST_STORE, stores=STORES, frame=FRAME[0] | FRAME[1] << 32) | {
    f"scope__{name}__{number}": start | end << 32
    for name, ranges in (("windows", WINDOWS), ("fences", FENCES))
    for number, (start, end) in enumerate(ranges)
}


class Access(NamedTuple):
    slot: int
    word: dict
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
        return (FIRST_STORE + self.iteration * STORES + self.word["position"]) % 4096

    def report(self, label):
        return ports(
            "access",
            valid=1,
            refused=self.fate not in ("made", "unwanted"),
            address=self.address // 4,
            mask=self.mask,
            number=self.number,
            iteration=self.iteration,
            label=label,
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
        script.subject = slots = [
            {
                "time": {"phase": phase, "stage": rng.randrange(3)},
                "last": phase == phases[-1],
                "scale": rng.randrange(8),
                "offset": rng.getrandbits(32),
                "size": rng.randrange(3),
                "predicate": IF_ZERO,
                "position": rng.randrange(STORES),
                **own_fields(),
            }
            for phase in phases
        ]
        own = [(unit, 16 * LANE + slot, layout, word) for slot, word in enumerate(slots)]
        script.load(bank, [*own, (unit, 16 * (LANE - 1), layout, {})])
        script.switch(bank)
        clocks, last_iteration = [], rng.randrange(4, 9)
        for time, advance, timing in timings(rng, bank, interval, 10 * interval):
            newest, phase = divmod(time, interval)
            ending = newest >= last_iteration
            inputs = (
                timing
                | SCOPE
                | ports("scope", ending=ending, last_iteration=ending * last_iteration)
            )
            access = None
            if phase in phases and newest >= (word := slots[phases.index(phase)])["time"]["stage"]:
                address = rng.choice(WINDOWS)[0] + rng.randrange(-8, 72)
                address -= address % (1 << word["size"]) * (rng.random() < 0.8)
                index, wanted = rng.getrandbits(32), rng.random() < 0.85
                base = address - (index << word["scale"]) - word["offset"] & MASK
                inputs |= {"base__data": base, "index__data": index, "condition__data": wanted << 2}
                iteration = newest - word["time"]["stage"]
                slot, wanted = phases.index(phase), wanted and iteration <= last_iteration
                access = Access(slot, word, iteration, address, wanted, forbidden(word))
                fates[access.fate] += 1
            clocks.append((inputs, advance, access))
        yield clocks
    assert min(fates[fate] for fate in ("made", "unwanted", "unaligned", "outside")) > 10


def prefetch(access):
    """The line that a stream wants next, once it is half-way through this one."""
    stream, in_upper_half = access.word["stream"], access.address % 16 >= 8
    line = access.address // 16 + stream
    due = stream and in_upper_half == (stream > 0)
    return line if access.mask and due and inside(16 * line, WINDOWS) else None


def loaded(access, buffered, forwarded, forwarded_mask):
    content = bytes(
        (forwarded if forwarded_mask >> byte % 4 & 1 else buffered) >> 8 * (byte % 4) & 0xFF
        for byte in access.touched
    )
    return token(int.from_bytes(content, "little", signed=access.word["signed"]) & MASK)


def test_a_load_lane_fetches_merges_and_extends():
    rng, script = random.Random(1), Script()

    def fields():
        return {"signed": rng.randrange(2), "ahead": rng.randrange(2), "stream": rng.randint(-1, 1)}

    for clocks in random_runs(rng, script, Unit.LOAD, LOAD, fields, lambda word: []):
        second, just_issued, value, out = None, False, {}, {}
        for inputs, advance, access in clocks:
            answer = rng.choice([0, MASK, rng.getrandbits(32)]), rng.getrandbits(32)
            mask = rng.choice([0, rng.randrange(16)])
            inputs |= {"fetch__word": answer[0]} | ports("forward", data=answer[1], mask=mask)
            line = prefetch(access) if access and advance else None
            expected = out | ports("fetch", valid=bool(access and access.mask), prefetch=bool(line))
            expected |= {"forward__valid": just_issued, "access__valid": bool(second)}
            if access and access.mask:
                expected["fetch__address"] = access.address // 4
            if line:
                expected["fetch__line"] = line
            if second:
                expected |= second.report(second.slot) | {"ahead": second.word["ahead"]}
            if just_issued:
                expected |= ports("forward", number=second.number, address=second.address // 4)
                value = {"out": loaded(second, *answer, mask)} if second.mask else {}
            script.clock(inputs, expected)
            just_issued = bool(advance and access)
            if advance:
                out, second = value if second else out, access
    script.check(LoadLane, GEOMETRY, LANE)


def test_a_store_lane_places_its_bytes_and_keeps_out_of_fences_and_the_frame():
    rng, script = random.Random(2), Script()

    def fields():
        return {"outside_frame": rng.randrange(2)}

    def forbidden(word):
        return FENCES + [FRAME] * word["outside_frame"]

    for clocks in random_runs(rng, script, Unit.STORE, STORE, fields, forbidden):
        second = None
        for inputs, advance, access in clocks:
            value = rng.getrandbits(32)
            expected = {"insert__valid": bool(access), "access__valid": bool(second)}
            if access:
                expected |= ports("insert", number=access.number, mask=access.mask)
            if access and access.mask:
                shift, bits = 8 * (access.address % 4), (1 << 8 * len(access.touched)) - 1
                data = Partly(value << shift, bits << shift)
                expected |= ports("insert", address=access.address // 4, data=data)
            if second:
                expected |= second.report(second.word["position"])
            script.clock(inputs | {"value__data": value}, expected)
            second = access if advance else second
    script.check(StoreLane, GEOMETRY, LANE)
