"""SMA and AMAM elements against plain arithmetic and the ARM manual's shifter and conditions."""

import itertools
import random
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import pytest

from systemorph.rtl.dna_fabric.alu import Alu
from systemorph.rtl.dna_fabric.words import ALU, Condition, Mode, Opcode, Shift, Unit
from tests.fabric.bench import (
    GEOMETRY,
    MASK,
    SHARED,
    Partly,
    Script,
    each_kind,
    ports,
    signed,
    time_fields,
    timings,
    token,
)

BANKS, INDEX = GEOMETRY.banks, 9
CARRY, ENABLED = 1 << 33, 1 << 36
OPCODES = [opcode for opcode in Opcode if opcode is not Opcode.MUL]
EDGES = [0, 1, 31, 32, 33, 64, 255, 256, 0x7FFF, 0x8000, 0xFFFF, 0x7FFF_FFFF, 0x8000_0000, MASK]


def random_value(rng):
    return rng.choice([rng.choice(EDGES), rng.getrandbits(32), rng.getrandbits(32) & ~0xE0])


def random_test(rng):
    return {"condition": rng.choice(list(Condition)), "table": rng.randrange(16)}


def passes(test, status):
    v, c, z, n, enabled = (bool(status >> bit & 1) for bit in range(5))
    condition = {
        Condition.EQ: z,
        Condition.CS: c,
        Condition.MI: n,
        Condition.VS: v,
        Condition.HI: c and not z,
        Condition.GE: n == v,
        Condition.GT: not z and n == v,
    }[test["condition"]]
    return test["table"] >> 2 * enabled + condition & 1


def shifted(value, kind, amount):
    """A bit at a time. The carry is None if no bit left."""
    carry = None
    for _ in range(amount):
        if kind is Shift.LSL:
            carry, value = value >> 31, value << 1 & MASK
        else:
            carry = value & 1
            top = {Shift.LSR: 0, Shift.ASR: value >> 31, Shift.ROR: carry}[kind]
            value = top << 31 | value >> 1
    return value, carry


def added(x, y, carry):
    value = x + y + carry & MASK
    overflow = signed(x) + signed(y) + carry != signed(value)
    return token(value) | overflow << 32 | (x + y + carry > MASK) << 33


def subtracted(x, y, borrow):
    value = x - y - borrow & MASK
    overflow = signed(x) - signed(y) - borrow != signed(value)
    return token(value) | overflow << 32 | (x >= y + borrow) << 33


def operation_result(word, a, b, c):
    enabled, x = passes(word["test"], c >> 32), a & MASK
    y, carry = shifted(b & MASK, word["shift"], a & 0xFF if word["shift_by_a"] else word["amount"])
    logic = {
        Opcode.AND: x & y,
        Opcode.OR: x | y,
        Opcode.XOR: x ^ y,
        Opcode.BIC: x & ~y,
        Opcode.MOVE: y,
    }
    opcode, defined = word["opcode"], -1
    if word["conditional"] and not enabled:
        result = a % (1 << 36)
    elif opcode in logic:
        result = token(logic[opcode]) | CARRY * (carry or 0)
        defined = ~CARRY if carry is None else -1
    elif opcode in (Opcode.PASS, Opcode.COPY):
        sources = [b if word["detail"]["flags"] >> flag & 1 else a for flag in range(4)]
        result = y | sum(source & 1 << 32 + flag for flag, source in enumerate(sources))
    elif opcode is Opcode.TEST:
        result, defined = passes(word["detail"]["test"], a >> 32) << 34, ~MASK
    else:
        result = {
            Opcode.ADD: added(x, y, 0),
            Opcode.ADC: added(x, y, enabled),
            Opcode.SUB: subtracted(x, y, 0),
            Opcode.SBC: subtracted(x, y, 1 - enabled),
            Opcode.RSB: subtracted(y, x, 0),
        }[opcode]
    if opcode is Opcode.COPY:
        return Partly(result | (a if word["conditional"] else b) & ENABLED)
    return Partly(result | enabled * ENABLED, defined)


def random_operands(rng):
    return {
        name: {
            "mode": rng.choice([*Mode, Mode.WIRE, Mode.WIRE]),
            "source": rng.randrange(32),
            "register": rng.randrange(16),
        }
        for name in "abc"
    } | {"constant": random_value(rng)}


def requests(word):
    """What the taps must ask for."""
    fields = itertools.product("abc", ("source", "register"))
    return {f"{name}__{field}": word[name][field] for name, field in fields}


def random_taps(rng):
    taps = {
        f"{name}__{origin}": random_value(rng) | rng.getrandbits(5) << 32
        for name in "abc"
        for origin in ("wire", "guest")
    }
    return taps | ({"b__wire": taps["a__wire"]} if rng.random() < 0.15 else {})


def operands(word, taps, iteration, accumulates):
    for name in "abc":
        mode, constant = word[name]["mode"], word["constant"]
        if mode is Mode.CONSTANT and name != "c":
            yield constant | constant % 16 << 32
        elif mode is Mode.CONSTANT and accumulates:
            yield constant
        elif mode is Mode.REGISTER or (mode is Mode.CARRIED and iteration == 0):
            yield taps[f"{name}__guest"]
        else:
            yield taps[f"{name}__wire"]


class Job(NamedTuple):
    start: int
    word: dict
    reference: Callable
    latency: int = 1


def exercise(script, rng, interval, jobs, *, accumulates, iterations=4):
    """Run an element's slots. The taps carry noise in every clock, and only one clock's counts."""
    bank, by_phase = rng.randrange(BANKS), {job.start % interval: job for job in jobs}
    script.subject = slots = [
        job.word | {"time": time_fields(job.start, interval)} for _, job in sorted(by_phase.items())
    ]
    neighbour = (Unit.ELEMENT, INDEX + 1, ALU, {})
    own = [(Unit.ELEMENT, INDEX, ALU, word) for word in slots]
    script.load(bank, [*own, neighbour], clear=False)
    script.switch(bank)
    results, out = {}, {}
    for time, advance, timing in timings(rng, bank, interval, (iterations + 1) * interval + 1):
        taps, job = random_taps(rng), by_phase.get(time % interval)
        statuses = {name: taps[name] >> 32 for name in ("c__wire", "c__guest")}
        out = results.get(time, out)
        asked = requests(job.word) if job else {}
        script.clock(timing | taps | ({} if accumulates else statuses), out | asked)
        if job and advance and not job.word.get("idle"):
            iteration = (time - job.start) // interval
            result = job.reference(job.word, *operands(job.word, taps, iteration, accumulates))
            results[time + job.latency] = {"out": result}


def exercise_one(script, rng, word, reference, *, accumulates, latency=1, issue=1):
    interval = issue + rng.randrange(2)
    job = Job(rng.randrange(2 * interval), word, reference, latency)
    exercise(script, rng, interval, [job], accumulates=accumulates)


def random_operation(rng, opcode, shift, by_a, plain):
    return random_operands(rng) | {
        "opcode": opcode,
        "shift": shift,
        "shift_by_a": by_a,
        "amount": 0 if plain else rng.choice([1, 31, rng.randrange(32)]),
        "test": random_test(rng),
        "conditional": rng.random() < 0.3,
        "detail": {"test": random_test(rng)}
        if opcode is Opcode.TEST
        else {"flags": rng.randrange(16)},
    }


@pytest.mark.parametrize(
    ("geometry", "multiplier"),
    [(GEOMETRY, False), (GEOMETRY, True), (SHARED, False), (SHARED, True)],
    ids=["sma", "amam", "sma with no variable shift", "amam with two shifters"],
)
def test_every_operation_and_shift(geometry, multiplier):
    rng, script = random.Random(multiplier), Script(geometry)
    accumulates = multiplier and geometry.accumulates
    for shape in itertools.product(OPCODES, Shift, range(1 + geometry.smas_shift_by_a), (0, 1)):
        word = random_operation(rng, *shape)
        exercise_one(script, rng, word, operation_result, accumulates=accumulates)
    for shift in [*Shift] * 20 * (multiplier or geometry.smas_shift_by_a):
        word = random_operation(rng, Opcode.MOVE, shift, 1, True) | {"conditional": 0}
        exercise_one(script, rng, word, operation_result, accumulates=accumulates)
    script.check(Alu, geometry, INDEX, multiplier=multiplier)


def test_a_copy_passes_on_a_whole_token_from_either_input():
    rng, script = random.Random(5), Script()
    wires = {name: {"mode": Mode.WIRE, "source": 1, "register": 0} for name in "abc"}
    copy = wires | {"opcode": Opcode.COPY, "constant": 0}
    for fields, reference in (
        ({"conditional": 1}, lambda word, a, b, c: a),
        ({"detail": {"flags": 0xF}}, lambda word, a, b, c: b),
    ):
        exercise(
            script, rng, 1, [Job(0, copy | fields, reference)], accumulates=False, iterations=30
        )
    script.check(Alu, GEOMETRY, INDEX, multiplier=False)


def test_every_condition_of_every_status():
    script = Script()
    for condition, table in itertools.product(Condition, (0b0001, 0b0010, 0b0100, 0b1000)):
        script.subject = test = {"condition": condition, "table": table}
        script.load(0, [(Unit.ELEMENT, INDEX, ALU, {"test": test})])
        script.switch(0)
        expected = {}
        for status in [*range(32), 0]:
            script.clock(ports("timing", running=1, advance=1) | {"c__wire": status}, expected)
            expected = {"out": Partly(passes(test, status) * ENABLED, ENABLED)}
    script.check(Alu, GEOMETRY, INDEX, multiplier=False)


def product_result(a_bits, a_signed, b_bits, b_signed, upper, accumulates=True):
    def reference(word, a, b, c):
        x = signed(a, a_bits) if a_signed else a % (1 << a_bits)
        y = signed(b, b_bits) if b_signed else b % (1 << b_bits)
        return token(x * y + (c & MASK) * accumulates >> 32 * upper & MASK)

    return reference


def test_products_of_every_width_and_sign():
    rng, script = random.Random(3), Script()
    for shape in itertools.product((16, 32), (0, 1), (16, 32), (0, 1), (0, 1)):
        a_bits, a_signed, b_bits, b_signed, upper = shape
        wide_a, wide_b = a_bits == 32, b_bits == 32
        if wide_a and wide_b and a_signed != b_signed:
            continue  # the high halves share one sign bit
        product = {
            "partials": 1 | wide_a << 1 | wide_b << 2 | (wide_a and wide_b and upper) << 3,
            "a_low_signed": a_signed and not wide_a,
            "b_low_signed": b_signed and not wide_b,
            "highs_signed": (wide_a and a_signed) or (wide_b and b_signed),
            "upper_word": upper,
        }
        for _ in range(2):
            word = random_operands(rng) | {"opcode": Opcode.MUL, "detail": {"product": product}}
            clocks = product["partials"].bit_count()
            timing = {"latency": clocks, "issue": clocks}
            exercise_one(script, rng, word, product_result(*shape), accumulates=True, **timing)
    script.check(Alu, GEOMETRY, INDEX, multiplier=True)


def wide_product(rng):
    is_signed, upper = rng.randrange(2), rng.randrange(2)
    product = {"partials": 0xF, "highs_signed": is_signed, "upper_word": upper}
    word = random_operands(rng) | {"opcode": Opcode.MUL, "detail": {"product": product}}
    return word, product_result(32, is_signed, 32, is_signed, upper, accumulates=False)


def test_a_wide_multiplier_begins_a_product_in_every_clock():
    rng, script = random.Random(4), Script()
    for _ in range(40):
        exercise_one(script, rng, *wide_product(rng), accumulates=False, latency=2)
    script.check(Alu, replace(GEOMETRY, multiplier_bits=32), INDEX, multiplier=True)


def test_a_shared_element_steps_through_products_operations_and_idle_slots():
    rng, script = random.Random(6), Script(SHARED)
    for _ in range(60):
        count = rng.randint(1, SHARED.slots)
        interval, jobs = count + rng.randrange(3), {}  # by the phase of the result
        for phase in rng.sample(range(interval), count):
            start = phase + interval * rng.randrange(2)
            if rng.random() < 0.4:
                job = Job(start, *wide_product(rng), latency=2)
            else:
                word = random_operation(rng, rng.choice(OPCODES), rng.choice(list(Shift)), 0, 0)
                job = Job(start, word, operation_result)
            result = (phase + job.latency) % interval
            if result in jobs or rng.random() < 0.1:
                jobs["idle", phase] = job._replace(word=job.word | {"idle": 1})
            else:
                jobs[result] = job
        exercise(script, rng, interval, jobs.values(), accumulates=False)
    script.check(Alu, SHARED, INDEX, multiplier=True)


@each_kind
def test_each_bank_keeps_its_word_and_a_cleared_bank_leaves_the_element_idle(geometry):
    def move(constant):
        word = {"opcode": Opcode.MOVE, "b": {"mode": Mode.CONSTANT}, "constant": constant}
        return [(Unit.ELEMENT, INDEX, ALU, word)]

    script = Script(geometry)
    for bank in range(BANKS):
        script.load(bank, move(100 + bank))
    script.load(1, [(Unit.PROBE, INDEX, ALU, {})])
    for bank, value in ((2, 102), (0, 100), (1, 100), (2, 102)):
        script.switch(bank)
        script.clock(ports("timing", running=1, advance=1, bank=bank))
        script.clock({}, {"out": Partly(value, MASK)})
    script.check(Alu, geometry, INDEX, multiplier=geometry.shared)
