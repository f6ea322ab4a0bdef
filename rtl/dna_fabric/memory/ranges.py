"""Ranges of word addresses, against which accesses are checked."""

from collections.abc import Iterable
from typing import Any

from amaranth import Cat, Value
from amaranth.lib import data

RANGE = data.StructLayout({"start": 30, "end": 30})


def within(address: Value, ranges: Iterable[Any]) -> Value:
    return Value.cast(Cat((address >= span.start) & (address < span.end) for span in ranges).any())
