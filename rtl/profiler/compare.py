"""An unsigned comparison that costs a carry chain and nothing more."""

from amaranth import Value


def below(first: Value, second: Value) -> Value:
    """`first < second`. For the operator, Yosys often builds a test for equality as well."""
    return (first - second)[-1]
