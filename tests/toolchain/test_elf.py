import random
from itertools import pairwise

import pytest

from systemorph.sw.errors import InputError
from systemorph.sw.toolchain.elf import read_elf
from tests.guests import build_assembly, build_c, build_riscv_assembly

DIVIDES = """
volatile int divisor = 7;
volatile double scale = 1.5;
__attribute__((noipa, target("arm"))) static int helper(int x) { return x / divisor; }
int main(void) { return helper(100) + (int)(scale - 0.5); }
"""


def test_functions_cover_each_byte_once():
    program = read_elf(build_c(DIVIDES, thumb=True))
    assert all(one.end <= other.address for one, other in pairwise(program.functions))
    functions = {function.name: function for function in program.functions}
    assert (functions["main"].thumb, functions["main"].source) == (True, None)
    assert (functions["helper"].thumb, functions["helper"].source) == (False, "guest.c")
    assert functions["__helper_from_thumb"].is_veneer
    assert functions["__aeabi_idiv"].aliases == ("__divsi3",)
    assert functions["__aeabi_idiv"].size > 100
    assert functions["__aeabi_dsub"].end == functions["__aeabi_dadd"].address
    assert program.function_at(program.symbol("main") + 2) == functions["main"]
    assert program.function_at(program.symbol("divisor")) is None


def test_an_attribute_from_a_later_toolchain_is_no_damage():
    assert read_elf(build_assembly("nop\n.eabi_attribute 100, 1")).architecture == 2
    assert {"m", "a", "c"} <= read_elf(build_riscv_assembly(".attribute 100, 1\nnop")).extensions
    with pytest.raises(InputError, match=r"\(Cortex-M\), but the processor is"):
        read_elf(build_assembly(".cpu cortex-m33\n.thumb\nnop\n.eabi_attribute 100, 1"))


def test_random_damage_gives_a_program_or_a_message(tmp_path):
    original = build_assembly("nop\n.data\n.word 1", "-Wl,-n").read_bytes()
    rng, path, refused = random.Random(1), tmp_path / "damaged.elf", 0
    for _ in range(500):
        data = bytearray(original)
        for _ in range(4):
            data[rng.randrange(len(data))] = rng.randrange(256)
        path.write_bytes(data)
        try:
            read_elf(path)
        except InputError:
            refused += 1
    assert 50 < refused < 450
