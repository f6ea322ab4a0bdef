"""Choosing among many, in trees. A chain of `If`s would be as deep in gates as it is long.

Pass signals: Amaranth builds an expression again for each bit that is taken of it.
"""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Mux, Value


def before(bits: Value) -> Value:
    """For each bit, whether a lower one is set."""
    return Cat(0, *(bits[:number].any() for number in range(1, len(bits))))


def lowest(bits: Value) -> Value:
    return bits & (-bits)[: len(bits)]


def of_lowest(bits: Value, flags: Value) -> Value:
    """The flag in the place of the lowest set bit, or else 0. A carry chain is quickest at this."""
    return ((bits & flags)[::-1] + (~bits | flags)[::-1])[-1]


def several(bits: Value) -> Value:
    """Whether more than one bit is set."""
    if len(bits) < 2:
        return Const(0)
    low, high = bits[: len(bits) // 2], bits[len(bits) // 2 :]
    return several(low) | several(high) | low.any() & high.any()


def select(one_hot: Value, values: Sequence[Any]) -> Value:
    """Zero if no bit is set."""
    if len(values) == 1:
        return Mux(one_hot, values[0], 0)
    half = len(values) // 2
    return select(one_hot[:half], values[:half]) | select(one_hot[half:], values[half:])


def encode(one_hot: Value) -> Value:
    """The number of the bit that is set."""
    places = range(len(one_hot))
    return Cat(
        Cat(0, *(one_hot[place] for place in places if place >> bit & 1)).any()
        for bit in range(max(1, places[-1].bit_length()))
    )
