"""Addresses as sums of nodes, which tell whether two accesses can touch the same bytes."""

from typing import NamedTuple

from systemorph.sw.isa.ir import MASK, signed
from systemorph.sw.synthesis.graph.nodes import Node, Op

_DEPTH = 6  # of an expression; deeper tells more accesses apart, and takes longer


class Linear(NamedTuple):
    """The sum of `offset` and of each node times its factor, modulo 2 ** 32."""

    terms: tuple[tuple[Node, int], ...]
    offset: int


def linear(value: Node, depth: int = _DEPTH) -> Linear:
    factors: dict[Node, int] = {}
    offset = 0
    pending = [(value, 1, depth)]
    while pending:
        node, factor, depth = pending.pop()
        if node.op is Op.CONSTANT:
            offset += factor * node.number
        elif depth and node.op in (Op.ADD, Op.SUB):
            a, b = node.arguments
            left = depth if b.op is Op.CONSTANT else depth - 1
            pending += [(a, factor, left), (b, factor if node.op is Op.ADD else -factor, left)]
        elif depth and node.op is Op.LSL and (amount := node.arguments[1].constant) is not None:
            pending.append((node.arguments[0], factor << amount, depth - 1))
        else:
            factors[node] = factors.get(node, 0) + factor
    terms = [(node, factor & MASK) for node, factor in factors.items() if factor & MASK]
    return Linear(tuple(sorted(terms, key=lambda term: term[0].serial)), offset & MASK)


def overlap(first_offset: int, first_size: int, second_offset: int, second_size: int) -> bool:
    return -second_size < signed(second_offset - first_offset & MASK) < first_size
