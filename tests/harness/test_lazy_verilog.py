"""Lazy Verilog under Verilator against Yosys's Verilog under Icarus, clock by clock."""

import operator
import random
from functools import partial
from pathlib import Path

import pytest
from amaranth import Array, Cat, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out
from cocotb.triggers import Timer

from systemorph.sim.harness.block import Block
from systemorph.sim.harness.build import Simulator, build
from systemorph.sim.harness.job import run_job
from systemorph.sim.harness.lazy_verilog import lazy_verilog

INPUTS = {"a": 70, "b": 70, "x": 8, "y": 8, "s": 4, "t": 4}
OUTPUT_BITS = 1536  # Verilator's VPI reads no more than 2,048

ARITHMETIC = (operator.add, operator.sub, operator.mul, operator.and_, operator.or_, operator.xor)
COMPARISONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)


def binary(left, right):
    return Cat(apply(left, right) for apply in (*ARITHMETIC, *COMPARISONS))


def narrow_operators(m, p):
    x, y = p.x.as_signed(), p.y[:5].as_signed()
    unary = [(-v, ~v, abs(v), v.any(), v.all(), v.xor(), v.bool()) for v in (p.x, y)]
    return Cat(binary(p.x, p.y), binary(x, y), binary(x, p.y), binary(p.s[0], p.t[0]), unary)


def wide_operators(m, p):
    return Cat(binary(p.a, p.b), binary(p.a.as_signed(), p.b[:40].as_signed()), -p.a, p.a.xor())


def nested_operators(m, p):
    """A result with one use is written inline, where Verilog's rules of width and sign differ."""
    x, y = (p.x ^ p.t).as_signed(), (p.y ^ p.s).as_signed()
    return Cat(
        (x >> p.s[:3]) ^ p.y,
        ((x + p.s)[:8] >> p.t[:2]) + 1,
        ((p.x - p.t)[:8] < p.y) + (~p.s == p.t),
        (x * y)[5:12].as_signed() < -y,
        Mux(p.t, x - 3, -(~y)) >> 2,
        (p.a + p.x)[30:69].replicate(2),
    )


def shifts_and_parts(m, p):
    values = (p.x, p.x.as_signed(), p.a, p.a.as_signed())
    return Cat(
        [(value << p.s, value >> p.s, value >> p.y, value.rotate_left(3)) for value in values],
        p.a.bit_select(p.y[:6], 7),
        p.a.word_select(p.s[:3], 8),
        p.x.bit_select(p.s[:2], 3),
        Array([p.x, p.y, 7, p.a[:8]])[p.t[:2]],
    )


def nested_conditions(m, p):
    out, shared, flag = Signal(16, init=0x1234), Signal(9), Signal()
    m.d.comb += shared.eq(p.x + p.y)
    with m.If(p.t[3]):
        m.d.comb += flag.eq(p.x[0])
    with m.If(p.s[0] & ~p.s[1]):
        m.d.comb += out.eq(shared)
        with m.Switch(p.t):
            with m.Case(1, 2, 9):
                m.d.comb += out[4:12].eq(p.y)
            with m.Case(2, 3):
                with m.If(flag | p.y[0]):
                    m.d.comb += out.eq(p.x * p.y)
                with m.Else():
                    m.d.comb += out[15].eq(1)
            with m.Case(3):
                m.d.comb += out.eq(0xDEAD)
            with m.Case(7):
                pass
            with m.Case(8):
                m.d.comb += out[:4].eq(p.s)
            with m.Default():
                m.d.comb += out[8:].eq(shared)
    with m.Elif(p.x > p.y):
        m.d.comb += out.eq(~shared)
    with m.Elif(flag):
        pass
    with m.Elif(~(p.s[2] | p.t[0])):
        m.d.comb += out.word_select(p.t[1:3], 4).eq(p.x)
    with m.Else():
        m.d.comb += out.bit_select(p.t, 3).eq(p.y)
    with m.If(p.y[:3] == 0):
        m.d.comb += Cat(out[14:], out[:2]).eq(p.t)
    return out


def registers(m, p):
    left, right = Signal(8, init=1), Signal(8, init=2)
    toggle, follower = Signal(), Signal(8)
    total = Signal(signed(70), init=-5, reset_less=True)
    with m.If(p.s[0]):
        m.d.sync += [left.eq(right), right.eq(left)]
    with m.Elif(p.s[1]):
        m.d.sync += [left[2:6].eq(p.t), right.bit_select(p.t[:3], 1).eq(p.x[0])]
    with m.If(toggle):
        m.d.sync += [toggle.eq(0), follower.eq(left)]
    with m.Else():
        m.d.sync += [toggle.eq(p.t[0]), total.eq(total + p.a)]
    with m.FSM() as fsm:
        for state, following in ("AB", "BC", "CA"):
            with m.State(state), m.If(p.y[0] ^ toggle):
                m.next = following
                m.d.sync += follower.eq(follower + ord(state))
    delayed = Signal(8)
    m.d.sync += delayed.eq(follower)
    return Cat(left, right, toggle, follower, delayed, total, fsm.ongoing("B"))


def memories(m, p):
    m.submodules.words = words = Memory(shape=64, depth=8, init=[1, 2, 0, 0xFFFF_FFFF])
    by_byte, whole = words.write_port(granularity=8), words.write_port()
    at_once, clocked = words.read_port(domain="comb"), words.read_port()
    chased = words.read_port(domain="comb")
    has_read = Signal()  # until then, Yosys's port holds X
    m.d.sync += has_read.eq(has_read | clocked.en)
    last_read = Mux(has_read, clocked.data, 0)
    m.d.comb += [
        by_byte.addr.eq(Cat(last_read[:2], 0)),
        by_byte.data.eq(p.a),
        by_byte.en.eq(p.x & p.y),
        whole.addr.eq(Cat(p.s[:2], 1)),
        whole.data.eq(at_once.data),
        whole.en.eq(p.s[2] & p.s[3]),
        at_once.addr.eq(p.t),
        clocked.addr.eq(p.y),
        clocked.en.eq(p.t[3]),
        chased.addr.eq(at_once.data),
    ]
    return Cat(at_once.data, last_read, chased.data)


def wide_initial_contents(m, p):
    m.submodules.table = table = Memory(shape=70, depth=4, init=[1 << 69, 1 << 31, 3 << 32, 7])
    read = table.read_port(domain="comb")
    m.d.comb += read.addr.eq(p.s)
    return read.data


def switch(m, selector, *cases):
    out = Signal(4)
    with m.Switch(selector):
        for number, patterns in enumerate(cases, start=1):
            with m.Case(*patterns):
                m.d.comb += out.eq(number)
        with m.Default():
            m.d.comb += out.eq(15)
    return out


def cases_that_ignore_the_same_bits(m, p):
    return switch(m, p.s, ["1--0"], ["0--1", "0--0"])


def cases_that_ignore_different_bits(m, p):
    return switch(m, p.s, ["11--"], ["--11"], ["0-0-"])


def one_case_whose_patterns_ignore_different_bits(m, p):
    return switch(m, p.s, ["11--", "--11"])


def a_case_with_both_values_of_one_bit(m, p):
    return switch(m, p.s[0], [0, 1])


def a_signed_part(m, p):
    return p.x.as_signed().bit_select(p.s[:3], 4)


def division(m, p):
    return Cat(p.x // p.s, p.x % p.s)


def a_transparent_read_port(m, p):
    m.submodules.through = words = Memory(shape=8, depth=2, init=[])
    write = words.write_port()
    read = words.read_port(transparent_for=[write])
    m.d.comb += [write.addr.eq(p.s), write.data.eq(p.x), write.en.eq(p.y), read.addr.eq(p.t)]
    return read.data


SUPPORTED = (
    narrow_operators,
    wide_operators,
    nested_operators,
    shifts_and_parts,
    nested_conditions,
    registers,
    memories,
    wide_initial_contents,
    cases_that_ignore_the_same_bits,
)
# The emitter may refuse these, but must not get them wrong.
OPTIONAL = (
    cases_that_ignore_different_bits,
    one_case_whose_patterns_ignore_different_bits,
    a_case_with_both_values_of_one_bit,
    a_signed_part,
    division,
    a_transparent_read_port,
)


class Sampler(wiring.Component):
    """One output for each circuit."""

    def __init__(self, circuits):
        self._circuits = circuits
        super().__init__(
            {name: In(width) for name, width in INPUTS.items()}
            | {circuit.__name__: Out(OUTPUT_BITS) for circuit in circuits}
        )

    def elaborate(self, platform):
        m = Module()
        for circuit in self._circuits:
            value = circuit(m, self)
            assert len(value) <= OUTPUT_BITS
            m.d.comb += getattr(self, circuit.__name__).eq(value)
        return m


def is_accepted(circuit):
    try:
        lazy_verilog(Sampler([circuit]), "sampler")
    except (NotImplementedError, ValueError):
        return False
    return True


def random_inputs(rng):
    inputs = {}
    for name, width in INPUTS.items():
        edge = rng.choice([0, 1 << width - 1, (1 << width) - 1])
        inputs[name] = edge if rng.random() < 0.15 else rng.getrandbits(width)
    return inputs | ({"b": inputs["a"], "y": inputs["x"]} if rng.random() < 0.05 else {})


async def trace(dut, argument):
    names, lazy = argument
    rng, seen = random.Random(1), {name: [] for name in names}
    dut.rst.value = 0
    dut.clk.value = 0
    for _ in range(1000):
        for name, value in random_inputs(rng).items():
            dut[name].value = value
        await Timer(1, "ns")
        for level in (1, 0):
            # A lazy block computes a clock at the edge that begins it, the other before its end.
            if level != lazy:
                for name in names:
                    seen[name].append(str(dut[name].value))
            dut.clk.value = level
            await Timer(1, "ns")
    return seen


@pytest.fixture(scope="module")
def traces():
    circuits = [*SUPPORTED, *filter(is_accepted, OPTIONAL)]
    names = [circuit.__name__ for circuit in circuits]
    block = Block(
        name="sampler",
        module="sampler",
        make=partial(Sampler, circuits),
        sources=(Path(__file__),),
        lazy=True,
    )
    return [
        run_job(build([block], simulator), trace, (names, simulator is Simulator.VERILATOR))
        for simulator in (Simulator.VERILATOR, Simulator.ICARUS)
    ]


def assert_same_outputs(traces, circuit):
    lazy, plain = (each[circuit.__name__] for each in traces)
    for clock, (ours, theirs) in enumerate(zip(lazy, plain, strict=True)):
        difference = int(ours, 2) ^ int(theirs, 2)
        assert not difference, f"in clock {clock}, bits {difference:#x} differ"


@pytest.mark.parametrize("circuit", SUPPORTED)
def test_lazy_verilog_computes_what_yosys_verilog_does(traces, circuit):
    assert len(set(traces[0][circuit.__name__])) > 2
    assert_same_outputs(traces, circuit)


@pytest.mark.parametrize("circuit", OPTIONAL)
def test_an_awkward_circuit_is_refused_or_right(traces, circuit):
    if circuit.__name__ in traces[0]:
        assert_same_outputs(traces, circuit)
