"""Folding, known bits and predicates, against plain arithmetic and truth tables."""

import itertools
import random

import pytest

from systemorph.sw.synthesis.graph.addresses import linear, overlap
from systemorph.sw.synthesis.graph.builder import Graph
from systemorph.sw.synthesis.graph.nodes import Op
from systemorph.sw.synthesis.graph.predicates import Logic

MASK = 0xFFFF_FFFF
EDGES = [0, 1, 2, 8, 16, 24, 31, 32, 33, 255, 256, 0xFFFF, 1 << 31, MASK]


def signed(word):
    return word - (word >> 31 << 32)


MEANINGS = {
    Op.ADD: lambda a, b: a + b,
    Op.SUB: lambda a, b: a - b,
    Op.AND: lambda a, b: a & b,
    Op.OR: lambda a, b: a | b,
    Op.XOR: lambda a, b: a ^ b,
    Op.BIC: lambda a, b: a & ~b,
    Op.LSL: lambda a, b: a << b % 256,
    Op.LSR: lambda a, b: a >> b % 256,
    Op.ASR: lambda a, b: signed(a) >> b % 256,
    Op.ROR: lambda a, b: a >> b % 32 | a << 32 - b % 32,
    Op.PRODUCT: lambda a, b: a * b,
}


def value_of(node, registers):
    if node.op is Op.CONSTANT:
        return node.number
    if node.op is Op.REGISTER:
        return registers[node.number]
    return MEANINGS[node.op](*(value_of(each, registers) for each in node.arguments)) & MASK


def random_expressions(seed):
    """Nodes, each with the value that it had before any simplification."""
    rng, graph = random.Random(seed), Graph()
    registers = [rng.choice([rng.getrandbits(32), rng.choice(EDGES)]) for _ in range(3)]
    pool = [(graph.register(number), value) for number, value in enumerate(registers)]
    for _ in range(12):
        op, (a, x), (b, y) = rng.choice(list(MEANINGS)), rng.choice(pool[-3:]), rng.choice(pool)
        if rng.random() < 0.7:
            y = rng.choice(EDGES)
            b = graph.constant(y)
        node = graph.multiply(a, b) if op is Op.PRODUCT else graph.apply(op, a, b)
        pool.append((node, MEANINGS[op](x, y) & MASK))
    return registers, pool


def test_folding_keeps_values_and_known_bits_are_true():
    for seed in range(1500):
        registers, pool = random_expressions(seed)
        for node, value in pool:
            assert value_of(node, registers) == value, seed
            assert value & ~node.possible == 0, seed
            assert signed(value) >> 32 - node.signs in (0, -1), seed


def test_an_address_equals_its_linear_form():
    for seed in range(500):
        registers, pool = random_expressions(seed)
        for node, value in pool:
            terms, offset = linear(node)
            assert offset + sum(value_of(n, registers) * k for n, k in terms) & MASK == value, seed


def test_common_subexpressions_are_one_node():
    graph = Graph()
    a, b = graph.register(0), graph.register(1)
    assert graph.apply(Op.ADD, a, b) is graph.apply(Op.ADD, b, a)
    assert graph.apply(Op.SUB, graph.apply(Op.ADD, a, 7), 7) is a


@pytest.mark.parametrize("start", [0, 100, MASK - 1])
def test_overlap_is_sharing_a_byte(start):
    for gap, first, second in itertools.product(range(-6, 7), (1, 2, 4), (1, 2, 4)):
        shared = set(range(first)) & set(range(gap, gap + second))
        assert overlap(start, first, start + gap & MASK, second) == bool(shared)


def truth_table(predicate):
    def holds(decision, row):
        while not isinstance(decision, bool):
            decision = decision.then if row >> decision.atom & 1 else decision.otherwise
        return decision

    return sum(holds(predicate, row) << row for row in range(16))


def test_predicates_are_canonical_and_restriction_keeps_what_is_cared_for():
    rng, logic = random.Random(0), Logic()
    pool = [logic.atom(number) for number in range(4)]
    by_table = {}
    for _ in range(1000):
        p, q = rng.choices(pool, k=2)
        x, y = truth_table(p), truth_table(q)
        made, table = rng.choice(
            [(logic.both(p, q), x & y), (logic.either(p, q), x | y), (logic.negate(p), x ^ 0xFFFF)]
        )
        assert truth_table(made) == table
        assert by_table.setdefault(table, made) is made
        assert truth_table(logic.restrict(p, q)) & y == x & y
        assert truth_table(logic.given(p, q)) & y == x & y
        pool += [] if made in pool else [made]
