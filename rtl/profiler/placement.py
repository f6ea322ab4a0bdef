"""The shapes of the two tables, and which set an address belongs to."""

from functools import reduce
from operator import xor

from amaranth import Cat, Const, Value

from systemorph.rtl.profiler.config import SPREAD_BITS, ProfilerConfig
from systemorph.rtl.profiler.events import edge_layout
from systemorph.rtl.profiler.table import TableShape


def edge_table_shape(config: ProfilerConfig) -> TableShape:
    return TableShape(
        key_bits=edge_layout(config).size,
        amount_bits=config.amount_bits,
        count_bits=config.count_bits,
        sets=config.edge_sets,
        ways=config.edge_ways,
        ram_latency=config.ram_latency,
    )


def head_table_shape(config: ProfilerConfig) -> TableShape:
    return TableShape(
        key_bits=config.address_bits,
        amount_bits=config.amount_bits,
        count_bits=config.count_bits,
        sets=config.head_sets,
        ways=config.head_ways,
        ram_latency=config.ram_latency,
    )


def block_group(config: ProfilerConfig, block_start: Value) -> Value:
    """The upper bits of the set of every edge out of a block, which is where the walker looks."""
    return _fold(block_start, edge_table_shape(config).set_bits - SPREAD_BITS)


def edge_set(config: ProfilerConfig, block_start: Value, target: Value) -> Value:
    # A jump table, or the return of a popular function, has more targets than a set has ways.
    return Cat(_fold(target, SPREAD_BITS), block_group(config, block_start))


def head_set(config: ProfilerConfig, head: Value) -> Value:
    return _fold(head, head_table_shape(config).set_bits)


def _fold(address: Value, bits: int) -> Value:
    pieces = [address[start : start + bits] for start in range(0, len(address), bits)]
    return reduce(xor, pieces, Value.cast(Const(0, bits)))
