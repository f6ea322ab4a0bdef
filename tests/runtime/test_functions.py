"""Hot code with no loop in it."""

import pytest

from systemorph.rtl.dna_fabric.geometry import FPGA
from systemorph.sim.runtime.cosimulate import cosimulate
from systemorph.sim.runtime.settings import Settings
from systemorph.sw.toolchain.elf import read_elf
from tests.guests import build_assembly


# The longer chain is called too rarely for its count ever to reach the usual threshold.
@pytest.mark.parametrize("tests", [40, pytest.param(600, marks=pytest.mark.long)])
def test_a_long_chain_of_ifs_in_a_hot_function_raises_a_region(tests):
    elf = build_assembly(f"""
        .rept 600
            add r4, r4, #1
            bl chain
            mrs r3, cpsr
        .endr
        exit
        .ltorg
    chain:
        .set n, 0
        .rept {tests}
            add r5, r5, r4, lsl #(n % 7)
            eor r6, r6, r4, ror #(n % 5 + 1)
            cmp r4, #(n % 200 + 1) << 16
            blo 1f
            add r7, r7, #1
        1:  .set n, n + 1
        .endr
        bx lr
    """)
    comparison = cosimulate(Settings(elf=elf, geometry=FPGA, synthesis_latency=10_000))
    assert comparison.mismatch is None
    (region,) = [region for region in comparison.accelerated.regions if region.entries]
    assert region.head == read_elf(elf).symbol("chain")
    assert comparison.speedup > 1.1
