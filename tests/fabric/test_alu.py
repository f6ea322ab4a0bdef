"""SMA and AMAM elements against plain arithmetic and the ARM manual's shifter and conditions."""

import itertools
import random

import pytest

from systemorph.rtl.dna_fabric.alu import Alu
from systemorph.rtl.dna_fabric.words import ALU, Condition, Mode, Opcode, Shift, Unit
from tests.fabric.bench import MASK, Partly, Script, ports, signed, time_fields, timings, token

BANKS, INDEX = 3, 9
CARRY = 1 << 33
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
    elif opcode is Opcode.PASS:
        sources = [b if word["detail"]["flags"] >> flag & 1 else a for flag in range(4)]
        result = y | sum(source & 1 << 32 + flag for flag, source in enumerate(sources))
    elif opcode is Opcode.TEST:
        result = passes(word["detail"]["test"], a >> 32) << 34
    else:
        result = {
            Opcode.ADD: added(x, y, 0),
            Opcode.ADC: added(x, y, enabled),
            Opcode.SUB: subtracted(x, y, 0),
            Opcode.SBC: subtracted(x, y, 1 - enabled),
            Opcode.RSB: subtracted(y, x, 0),
        }[opcode]
    return Partly(result | enabled << 36, defined)


def random_operands(rng):
    return {
        name: {
            "mode": rng.choice([*Mode, Mode.WIRE, Mode.WIRE]),
            "source": rng.randrange(32),
            "register": rng.randrange(16),
        }
        for name in "abc"
    } | {"constant": random_value(rng)}


def requests(word, iteration):
    """What the taps must ask for."""
    expected = {}
    for name in "abc":
        mode = word[name]["mode"]
        if mode is not Mode.CONSTANT:
            register = mode is Mode.REGISTER or (mode is Mode.CARRIED and iteration == 0)
            index = word[name]["register" if register else "source"]
            expected |= ports(name, enable=1, from_register=register, index=index)
    return expected


def exercise(script, rng, word, reference, *, multiplier, clocks=1, iterations=4):
    """Run one word. The taps carry noise in every clock, and only one clock's may count."""
    bank, interval = rng.randrange(BANKS), clocks + rng.randrange(2)
    start = rng.randrange(2 * interval)
    script.subject = word = word | {"time": time_fields(start, interval)}
    neighbour = (Unit.ELEMENT, INDEX + 1, ALU, {})
    script.load(bank, [(Unit.ELEMENT, INDEX, ALU, word), neighbour], clear=False)
    script.switch(bank)
    results, out = {}, {}
    for time, advance, timing in timings(rng, bank, interval, start + iterations * interval + 1):
        taps = {name: random_value(rng) | rng.getrandbits(5) << 32 for name in "abc"}
        if rng.random() < 0.15:
            taps["b"] = taps["a"]
        inputs = {f"{name}__data": value for name, value in taps.items()}
        inputs["c__data"] >>= 0 if multiplier else 32
        iteration, offset = divmod(time - start, interval)
        due = iteration >= 0 and offset == 0
        out = {"out": results[time]} if time in results else out
        script.clock(timing | inputs, out | (requests(word, iteration) if due else {}))
        if due and advance:
            constant = word["constant"] | word["constant"] % 16 << 32
            a, b = (
                constant if word[name]["mode"] is Mode.CONSTANT else taps[name] for name in "ab"
            )
            results[time + clocks] = reference(word, a, b, taps["c"])


@pytest.mark.parametrize("multiplier", [False, True], ids=["sma", "amam"])
def test_every_operation_and_shift(multiplier):
    rng, script = random.Random(multiplier), Script()
    opcodes = [opcode for opcode in Opcode if opcode is not Opcode.MUL]
    for opcode, shift, by_a, plain in itertools.product(opcodes, Shift, (0, 1), (0, 1)):
        word = random_operands(rng) | {
            "opcode": opcode,
            "shift": shift,
            "shift_by_a": by_a,
            "amount": 0 if plain else rng.choice([1, 31, rng.randrange(32)]),
            "test": random_test(rng),
            "conditional": rng.random() < 0.3,
            "detail": {"flags": rng.randrange(16)}
            if opcode is Opcode.PASS
            else {"test": random_test(rng)},
        }
        exercise(script, rng, word, operation_result, multiplier=multiplier)
    script.check(Alu, BANKS, INDEX, multiplier=multiplier)


def test_every_condition_of_every_status():
    script = Script()
    for condition, table in itertools.product(Condition, (0b0001, 0b0010, 0b0100, 0b1000)):
        script.subject = test = {"condition": condition, "table": table}
        script.load(0, [(Unit.ELEMENT, INDEX, ALU, {"test": test})])
        script.switch(0)
        expected = {}
        for status in [*range(32), 0]:
            script.clock(ports("timing", running=1, advance=1) | {"c__data": status}, expected)
            expected = {"out": Partly(passes(test, status) << 36, 1 << 36)}
    script.check(Alu, BANKS, INDEX, multiplier=False)


def product_result(a_bits, a_signed, b_bits, b_signed, upper):
    def reference(word, a, b, c):
        x = signed(a, a_bits) if a_signed else a % (1 << a_bits)
        y = signed(b, b_bits) if b_signed else b % (1 << b_bits)
        addend = word["constant"] if word["c"]["mode"] is Mode.CONSTANT else c & MASK
        return token(x * y + addend >> 32 * upper & MASK)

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
            exercise(script, rng, word, product_result(*shape), multiplier=True, clocks=clocks)
    script.check(Alu, BANKS, INDEX, multiplier=True)


def test_each_bank_keeps_its_word_and_a_cleared_bank_leaves_the_element_idle():
    def move(constant):
        word = {"opcode": Opcode.MOVE, "b": {"mode": Mode.CONSTANT}, "constant": constant}
        return [(Unit.ELEMENT, INDEX, ALU, word)]

    script = Script()
    for bank in range(BANKS):
        script.load(bank, move(100 + bank))
    script.load(1, [(Unit.PROBE, INDEX, ALU, {})])
    for bank, value in ((2, 102), (0, 100), (1, 100), (2, 102)):
        script.switch(bank)
        script.clock(ports("timing", running=1, advance=1, bank=bank), {"a__enable": bank != 1})
        script.clock({}, {"out": Partly(value, MASK)})
    script.check(Alu, BANKS, INDEX, multiplier=False)
