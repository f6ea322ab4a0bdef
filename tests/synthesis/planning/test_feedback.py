"""What a remapping learns from the counters."""

from collections import Counter

from systemorph.rtl.dna_fabric.geometry import FPGA
from systemorph.rtl.dna_fabric.registers import CONFLICT, Cause
from systemorph.sw.hotpath.branches import BranchProfile
from systemorph.sw.synthesis.graph.assumptions import Feedback
from systemorph.sw.synthesis.planning.feedback import Activity, diagnose
from systemorph.sw.synthesis.planning.planner import RegionStyle
from tests.synthesis.loops import Profiled, counted


def test_one_conflict_makes_each_word_of_a_wide_value_wait_for_its_own_store():
    body = "ldr r4, [r0]; ldr r5, [r0, #4]; add r0, r0, #8; str r4, [r1], #4; str r5, [r1], #4"
    program = Profiled(counted(body))
    plan = program.plan(FPGA, RegionStyle.SINGLE_PATH)

    def learnt(store_slot):
        conflict = CONFLICT.const({"distance": 1, "store_slot": store_slot}).as_bits()
        activities = {plan.head: Activity(500, Counter({Cause.RESTART: 500}), conflict)}
        waits = diagnose(plan, activities, 5000, 0, Feedback(), BranchProfile()).feedback.waits
        return sorted((w.load[0] - plan.head, w.store[0] - plan.head, w.trips) for w in waits)

    # The first load, against the low word's store and against the high word's.
    assert sorted(map(learnt, range(2))) == [[(0, 12, 1), (4, 16, 1)], [(0, 16, 1)]]
