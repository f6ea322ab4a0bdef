"""Planning a loop without any hardware: the DAP runs it, and its branches are counted here."""

from collections import Counter

from systemorph.rtl.dna_fabric.geometry import PAPER
from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.dap.target import load_target
from systemorph.sw.hotpath.branches import BranchProfile
from systemorph.sw.hotpath.flow import FlowGraph, Point
from systemorph.sw.hotpath.growth import AcyclicSubgraph
from systemorph.sw.hotpath.tables import BranchTables, Edge, Kind
from systemorph.sw.synthesis.graph.assumptions import Feedback, GuestView
from systemorph.sw.synthesis.image.stub import spill_area
from systemorph.sw.synthesis.mapping.mapper import map_body
from systemorph.sw.synthesis.planning.estimate import Neighbours
from systemorph.sw.synthesis.planning.planner import Planner, RegionStyle
from systemorph.sw.toolchain.elf import read_elf
from tests.guests import build_assembly, build_riscv_assembly

BUFFERS = """
    .data
    .align 4
    source:
    .set seed, 1
    .rept 2048
        .set seed, (seed * 1103515245 + 12345) & 0xffffffff
        .word seed ^ (seed >> 15)
    .endr
    target: .space 8192
"""


def counted(body):
    """A loop of 500 trips, with r0 at `source`, r1 at `target` and r2 counting down."""
    return f"""
            ldr r0, =source
            ldr r1, =target
            mov r2, #500
        loop:
            {body}
            subs r2, r2, #1
            bne loop
            exit
    """


class Profiled:
    """A program as the optimiser knows it at the label `loop`, with a whole run's profile."""

    def __init__(self, source, riscv=False):
        elf = (
            build_riscv_assembly(source)
            if riscv
            else build_assembly(f"{source}\n.ltorg\n{BUFFERS}")
        )
        self.program = read_elf(elf)
        self.head = self.program.locate(self.program.symbol("loop"))
        target = load_target("dap")

        whole = Machine(self.program, target, trace_branches=True)
        assert whole.run(1_000_000) is Stop.EXITED, whole.problem
        counts = Counter(whole.take_branches()[["source", "target", "kind"]].tolist())
        edges = [Edge(at, at, to, Kind(kind), n) for (at, to, kind), n in counts.items()]
        profile = BranchProfile()
        profile.absorb(BranchTables(tuple(edges), {}), ())

        machine = Machine(self.program, target)
        machine.patch(self.head & ~1, bool(self.head & 1))
        assert machine.run() is Stop.TRAP
        memory = machine.memory
        self.registers = dict(enumerate(machine.registers))
        self.graph = FlowGraph(profile, self.program.isa, self.program.read)
        self.guest = GuestView(
            lambda at, size: memory.read(at, size) if memory.is_ram(at, size) else None,
            target.nominal_cycles,
            self.program.isa,
            spill_area=spill_area(self.program) if riscv else None,
        )

    @property
    def body(self):
        """The loop with all its paths, not unrolled."""
        return AcyclicSubgraph(self.graph, Point(self.head), (), 0.004).loop().body

    @property
    def assumptions(self):
        return Feedback().about(self.head, self.registers)

    def mapping(self, geometry=PAPER):
        return map_body(self.body, self.guest, self.assumptions, geometry)

    def plan(self, geometry=PAPER, style=RegionStyle.FULL, patched=()):
        others = Neighbours(frozenset(map(self.program.symbol, patched)))
        planner = Planner(self.graph, self.guest, geometry, Feedback(), style, others)
        return planner.plan(self.head, self.registers)
