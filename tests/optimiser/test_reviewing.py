from systemorph.rtl.dna_fabric.registers import Cause
from systemorph.sw.optimiser.records import Reason
from tests.optimiser.fakes import GAINING, LOSING, FakeSystem


def after(runs, **changes):
    """The record of a region that has made the runs, with a turn of the optimiser after each."""
    system = FakeSystem(**changes)
    record = system.patch("first")
    for run in runs:
        system.enter("first", run)
        system.run(1)
    return record


def test_a_small_loss_is_forgiven_and_a_larger_one_is_not():
    assert after([LOSING]).reason is Reason.RUNNING
    assert after([LOSING] * 2).reason is Reason.SLOWER
    assert after([LOSING] * 2, patch_all=True).reason is Reason.RUNNING


def test_past_gains_cover_a_bad_phase_only_so_far():
    assert after([GAINING] * 50 + [LOSING] * 11).reason is Reason.RUNNING
    assert after([GAINING] * 50 + [LOSING] * 12).reason is Reason.SLOWER


def test_a_loop_that_lost_is_not_tried_again_at_once():
    system = FakeSystem()
    lost = system.patch("first")
    system.enter("first", LOSING, times=2)
    system.run(1)
    assert system.patch("first").found_at >= 3 * lost.ended_at


def test_a_region_whose_counters_show_waste_is_remapped_and_a_sound_one_is_not():
    system = FakeSystem(patch_all=True)
    system.patch("loading")
    system.enter("loading", GAINING, times=20)
    system.run(30)
    assert system.reasons("loading") == [Reason.RUNNING]

    system.array.leaves[Cause.ADDRESS] += 1000
    system.enter("loading", GAINING, times=40)  # each review waits twice as long as the last
    system.run(30)
    assert system.reasons("loading") == [Reason.SUPERSEDED, Reason.RUNNING]
    head = system.head("loading")
    assert system.records("loading")[0].explanation == f"by the region at {head:#x}"


def remapped(*source):
    system = FakeSystem(*source)
    system.patch("loading")
    system.array.leaves[Cause.ADDRESS] += 1000
    system.array.commits = 10**6  # so that a new plan seems to gain more in each
    for _ in range(22):
        system.enter("loading", GAINING)
        system.run(1)
    system.run(15)
    return system


def remapped_and_then(run):
    system = remapped()
    for _ in range(40):
        system.enter("loading", run)
        system.run(1)
    return system.reasons("loading")


def test_a_region_is_put_back_if_its_successor_saves_far_less():
    assert remapped_and_then(GAINING) == [Reason.SUPERSEDED, Reason.RUNNING]
    worse = remapped_and_then(GAINING._replace(replaced=2000))
    assert worse == [Reason.SUPERSEDED, Reason.WORSE, Reason.RUNNING]


def test_what_spoilt_a_successor_is_known_to_the_next_one():
    system = remapped("loading: str r5, [r1], #4; ldr r5, [r0], #4; subs r2, #1; bne loading")
    system.array.leaves[Cause.ORDER] += 1000
    system.enter("loading", LOSING, times=2)
    system.run(1)
    assert system.reasons("loading")[1] is Reason.WORSE
    assert system.optimiser._seen.feedback.in_order == {system.head("loading")}
