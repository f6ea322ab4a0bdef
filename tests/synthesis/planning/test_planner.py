"""Which paths, calls and surrounding code a region takes in."""

from dataclasses import replace

import pytest

from systemorph.rtl.dna_fabric.geometry import FPGA, SMALL
from systemorph.sw.synthesis.errors import UnmappableError
from systemorph.sw.synthesis.planning.planner import RegionStyle
from tests.synthesis.loops import Profiled, counted

FORK = """
        ldr r3, [r0], #4
        tst r3, #0x3000
        beq 1f
        add r4, r4, r3
        b 2f
    1:  eor r5, r5, r3
    2:
"""
NEST = """
        ldr r1, =target
        mov r6, #60
    outer:
        ldr r0, =source
        mov r2, #8
        mov r4, #0
    loop:
        ldr r3, [r0], #4
        add r4, r4, r3, ror r6
        subs r2, r2, #1
        bne loop
        str r4, [r1], #4
        subs r6, r6, #1
        bne outer
        exit
"""


def addresses(plan):
    steps = [step for mapping in plan.mappings.values() for step in mapping.body.steps]
    return {step.instruction.address for step in steps}


def test_a_fork_is_a_predicate_but_a_way_out_of_the_single_path():
    program = Profiled(counted(FORK))
    assert len(addresses(program.plan(style=RegionStyle.SINGLE_PATH))) == 7
    assert len(addresses(program.plan())) == 8


def test_a_small_call_is_followed_inline():
    callee = "\ncallee: add r4, r4, r3\n bx lr"
    program = Profiled(counted("ldr r3, [r0], #4\n bl callee") + callee)
    assert program.program.symbol("callee") in addresses(program.plan())


def test_the_code_around_a_short_inner_loop_stays_on_the_array():
    program = Profiled(NEST)
    assert program.program.symbol("outer") in addresses(program.plan())
    assert len(program.plan(style=RegionStyle.SINGLE_PATH).mappings) == 1


def test_a_loop_is_unrolled_where_lanes_are_free():
    (mapping,) = Profiled(counted("ldrb r3, [r0], #1\n add r4, r4, r3")).plan().mappings.values()
    assert mapping.body.copies > mapping.interval


def test_a_body_too_large_for_one_bank_is_cut_over_several():
    program = Profiled(counted("eor r4, r2, r4, ror #3\n add r5, r4, r5, lsr #1\n" * 8))
    plan = program.plan(replace(SMALL, smas=10))
    assert len(plan.mappings) > 1
    assert len(addresses(plan)) == 18


def test_a_loop_with_a_system_instruction_stays_on_the_dap():
    with pytest.raises(UnmappableError, match="no path that the array can run"):
        Profiled(counted("mrs r3, cpsr")).plan()


def test_a_loop_that_would_not_pay_says_so():
    chase = "ldr r0, =loop_pointer\n mov r2, #200\n loop: ldr r0, [r0]\n ldr r0, [r0]\n"
    chase += "ldr r0, [r0]\n subs r2, r2, #1\n bne loop\n exit\n loop_pointer: .word loop_pointer"
    with pytest.raises(UnmappableError, match="would not pay"):
        Profiled(chase).plan().require_gain()


def test_a_loop_pays_however_long_a_patched_loop_after_it_runs():
    source = """
            mov r6, #8
        again:
            mov r2, #100
        loop:
            add r4, r4, r2; eor r5, r5, r2; add r7, r7, r2, lsl #1; subs r2, r2, #1; bne loop
            mov r2, #900
        long:
            mul r3, r4, r3; mul r3, r5, r3; mul r3, r7, r3; subs r2, r2, #1; bne long
            subs r6, r6, #1; bne again
            exit
    """
    program = Profiled(source)
    plan = program.plan(FPGA, patched=["long"])
    assert program.program.symbol("long") in plan.mappings
    assert plan.pays


def test_an_inner_loop_gets_the_registers_though_the_region_begins_outside_it():
    def adds(registers):
        return "; ".join(f"add x{n}, x{n}, x{n - 1}" for n in registers)

    source = f"""
            li x3, 100
        loop:
            {adds(range(16, 32))}; li x2, 40
        inner:
            {adds(range(5, 13))}; addi x2, x2, -1; bnez x2, inner
            addi x3, x3, -1; bnez x3, loop
            exit
    """
    program = Profiled(source, riscv=True)
    mappings = program.plan(FPGA).mappings
    inner = mappings[program.program.symbol("inner")]
    assert inner.body.loops
    assert (len(inner.flow.stores), bool(mappings[program.head].flow.stores)) == (0, True)
