from systemorph.sw.optimiser.records import Reason, Status
from systemorph.sw.optimiser.system import BREAKPOINTS
from tests.optimiser.fakes import LATENCY, QUANTUM, FakeSystem, many_loops


def test_a_hot_loop_is_sampled_once_and_patched_after_the_latency():
    system = FakeSystem()
    record = system.patch("first")
    assert record.status is Status.PATCHED
    assert 0 < record.patched_at - (record.found_at + LATENCY) < QUANTUM
    assert not system.guest.breakpoints


def test_a_loop_that_no_breakpoint_catches_is_never_synthesised():
    system = FakeSystem()
    system.run(1, first=200)
    system.run(30)
    assert system.guest.breakpoints == {system.head("first")}
    assert system.reasons("first") == [Reason.NO_TURN]


def test_the_hotter_loop_goes_first_and_the_other_waits_for_it():
    system = FakeSystem()
    system.run(30, first=50, second=200)
    (first,), (second,) = system.records("first"), system.records("second")
    assert second.found_at + LATENCY <= first.found_at < first.patched_at


def test_a_loop_with_a_tiny_share_of_the_time_is_left_alone():
    system = FakeSystem()
    system.run(30, first=1, second=200)
    assert system.reasons("first") == [Reason.NO_TURN]
    assert set(system.guest.patches) == {system.head("second")}


def test_a_far_hotter_loop_preempts_a_synthesis_which_keeps_its_progress():
    system = FakeSystem()
    system.run(4, first=50)
    system.run(30, first=50, second=1000)
    (first,), (second,) = system.records("first"), system.records("second")
    assert first.found_at < second.found_at
    assert second.patched_at < first.patched_at < second.patched_at + LATENCY


def test_an_unmappable_loop_is_tried_ever_more_rarely_and_then_given_up():
    system = FakeSystem(synthesis_latency=0)
    system.run(600, unmappable=200)
    records = system.records("unmappable")
    assert [record.reason for record in records] == [Reason.UNMAPPABLE] * 4
    assert all(records[n + 1].found_at >= 3 * records[n].found_at for n in range(3))
    assert 3 * records[-1].found_at < system.guest.cycles


def test_edges_are_read_only_as_a_synthesis_begins_and_ends_and_every_transfer_is_paid_for():
    system = FakeSystem()
    system.run(30, first=50, second=200)
    assert system.profiler.blocks_read == 2 * [system.head("second")] + 2 * [system.head("first")]
    records = system.records("first") + system.records("second")
    paid = system.guest.cycles - 30 * QUANTUM - sum(record.cycles for record in records)
    assert paid == system.profiler.transfers + 3 * 3  # three breakpoints: set, hit and cleared


def test_loops_that_have_stopped_do_not_keep_the_breakpoints_from_one_that_runs():
    system = many_loops(2 * BREAKPOINTS + 1)
    system.run(1, **{f"loop{n}": 1000 for n in range(1, 2 * BREAKPOINTS + 1)})
    assert len(system.guest.breakpoints) == BREAKPOINTS
    system.run(20, loop0=10)
    assert system.head("loop0") in system.guest.patches


def test_the_threshold_falls_while_there_is_nothing_to_do_and_then_comes_back():
    system = FakeSystem()
    system.run(100)
    system.run(3, first=500)
    assert system.profiler.thresholds == [48, 24, 12, 6, 96]


def test_a_refused_loop_is_not_tried_again_while_its_path_and_count_stay_the_same():
    system = FakeSystem(synthesis_latency=0)
    system.run(5, unmappable=2000)
    system.run(40, unmappable=1)
    assert system.reasons("unmappable") == [Reason.UNMAPPABLE]
