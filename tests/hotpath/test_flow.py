"""Where the array may not follow the guest."""

import pytest

from systemorph.sw.hotpath.branches import BranchProfile
from systemorph.sw.hotpath.flow import FlowGraph, Point
from systemorph.sw.hotpath.tables import BranchTables, Edge, Kind
from systemorph.sw.toolchain.elf import read_elf
from tests.guests import build_assembly, build_riscv_assembly

THUMB = ".thumb\n.thumb_func\n"


@pytest.mark.parametrize(
    ("build", "source", "spins"),
    [
        (build_assembly, "last: b last", True),
        (build_assembly, "1: nop; nop; last: b 1b", True),
        (build_assembly, f"{THUMB}1: nop\n{THUMB}last: b 1b", True),
        (build_riscv_assembly, "1: nop; last: j 1b", True),
        (build_assembly, "last: beq last", True),
        (build_assembly, "1: b 2f; nop; 2: ldr r0, [r1]; last: b 1b", True),
        (build_assembly, "1: ldr r0, [r1]; cmp r0, r2; last: beq 1b", True),
        (build_assembly, "1: ldr r0, [r1]; tst r0, #1; bne 2f; last: b 1b; 2: nop", True),
        (build_assembly, "2: ldr r0, [r1]; bx lr; 1: bl 2b; cmp r0, r4; last: beq 1b", True),
        (build_assembly, f"{THUMB}f: ldr r0, [r1]; bx lr; 1: bl f\n{THUMB}last: b 1b", True),
        (build_riscv_assembly, "f: lw a0, 0(a1); ret; 1: call f; last: beqz a0, 1b", True),
        (build_riscv_assembly, "1: lw a0, 0(a1); last: beq a0, a2, 1b", True),
        (build_assembly, "1: cmp r3, #9; bgt 2f; cmp r3, #2; last: bne 1b; 2: nop", False),
        (build_riscv_assembly, "1: beq a0, a1, 2f; last: bne a0, a2, 1b; 2: nop", False),
        (build_assembly, "1: ldr r0, [r0]; cmp r0, #0; last: bne 1b", False),
        (build_assembly, "1: ldrb r0, [r1], #1; cmp r0, #0; last: bne 1b", False),
        (build_assembly, "2: add r0, #1; bx lr; 1: bl 2b; cmp r0, r4; last: bne 1b", False),
        (build_riscv_assembly, "1: addi a0, a0, -1; last: bnez a0, 1b", False),
        (build_assembly, "1: nop; add r0, #1; last: b 1b", False),
        (build_assembly, "1: movs r0, r0; last: b 1b", False),
        (build_assembly, "last: b 1f; 1: nop", False),
        (build_riscv_assembly, "1: sw zero, 4(a0); last: j 1b", False),
    ],
)
def test_a_loop_that_only_waits_is_left_to_the_processor(build, source, spins):
    program = read_elf(build(source))
    last, profile = program.locate(program.symbol("last")), BranchProfile()
    profile.absorb(BranchTables((Edge(last, last, last, Kind.BRANCH, 9),), {}), ())
    assert (FlowGraph(profile, program.isa, program.read).arcs(Point(last)) == []) == spins


def test_a_switchs_bounds_check_that_never_went_round_is_no_wait():
    program = read_elf(build_assembly("1: ldr r3, [sp]; cmp r3, #5; last: bhi 1b; nop"))
    last, profile = program.locate(program.symbol("last")), BranchProfile()
    profile.absorb(BranchTables((Edge(last, last, last.plus(4), Kind.BRANCH, 9),), {}), ())
    usual = FlowGraph(profile, program.isa, program.read).arcs(Point(last))[0]
    assert usual.point == Point(last.plus(4))
