"""Where the array may not follow the guest."""

import pytest

from systemorph.sw.hotpath.branches import BranchProfile
from systemorph.sw.hotpath.flow import FlowGraph, Point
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
        (build_assembly, "1: nop; add r0, #1; last: b 1b", False),
        (build_assembly, "1: movs r0, r0; last: b 1b", False),
        (build_assembly, "last: b 1f; 1: nop", False),
        (build_riscv_assembly, "1: sw zero, 4(a0); last: j 1b", False),
    ],
)
def test_a_loop_of_no_work_is_left_to_the_processor(build, source, spins):
    program = read_elf(build(source))
    graph = FlowGraph(BranchProfile(), program.isa, program.read)
    assert len(graph.arcs(Point(program.locate(program.symbol("last"))))) == (not spins)
