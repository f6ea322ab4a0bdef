"""Values that wait where there are too few DELs."""

import struct
from dataclasses import replace

from systemorph.rtl.dna_fabric.geometry import SMALL
from systemorph.sw.synthesis.image.configuration import context_words
from systemorph.sw.synthesis.mapping.netlist import Role
from tests.fabric.array import Array
from tests.synthesis.loops import Profiled, counted

ONE_DEL = replace(SMALL, smas=9, amams=0, delays=1, rams=0, probes=3, shadow_registers=0)
# The second test's predicate is the first's outcome. The load takes both at once, and the store
# takes them later.
NESTED = """
        ldr r3, [r0], #4
        tst r3, #1
        beq 1f
        tst r3, #2
        beq 1f
        ldrb r5, [r6, r3, lsr #15]
        eor r5, r5, r3
        strb r5, [r1, r2]
    1:  mov r5, #0
"""


def test_an_alu_that_stands_in_for_a_del_keeps_the_state_of_a_predicate():
    mapping = Profiled("ldr r6, =source" + counted(NESTED)).mapping(ONE_DEL)
    binding = mapping.binding
    (store,) = (task for task in binding.times if task.role is Role.STORE)
    holder = binding.feeds[store, "predicate"].source
    assert holder.passes_on and holder.role is Role.ALU
    assert store.test.table >> 2 != store.test.table & 3, "it must depend on that state"

    array, memory = Array(ONE_DEL), struct.pack("<5I", 0, 1, 2, 3, 0x40).ljust(32, b"\0")
    array.run([context_words(mapping, {}, None)], {0: 0, 1: 24, 2: 4, 6: 16}, memory=memory)
    assert array.memory.guest[24:] == bytes([0, 0x43, 0, 0, 0, 0, 0, 0])
