from dataclasses import replace

from systemorph.rtl.dna_fabric.geometry import SMALL
from systemorph.rtl.dna_fabric.registers import Cause
from systemorph.sw.optimiser.records import Reason
from systemorph.sw.optimiser.system import WATCHES
from tests.optimiser.fakes import GAINING, LATENCY, QUANTUM, FakeSystem, many_loops, with_tables


def test_the_stub_names_the_stored_context_and_moves_the_loop_s_registers():
    system = FakeSystem()
    system.patch("first")
    stub = system.guest.patches[system.head("first")]
    assert system.array.contexts.keys() == {stub.context}
    assert stub.sent == [2, 5, 7]
    assert stub.taken == [2, 5, 7, system.guest.program.isa.flags_register]


def test_a_patch_is_not_entered_once_the_guest_has_written_to_its_code():
    system = FakeSystem()
    record, head = system.patch("first"), system.head("first")
    system.guest.write(head + 4)
    assert system.optimiser.trapped(head) is None
    assert record.reason is Reason.OVERWRITTEN
    assert not system.guest.patches
    assert not system.guest.watches


def test_code_that_changes_during_its_synthesis_is_not_patched():
    system = FakeSystem()
    system.run(3, first=200)
    system.guest.write(system.head("first"))
    system.run(2 * LATENCY // QUANTUM)
    assert system.reasons("first") == [Reason.OVERWRITTEN]
    assert not system.array.contexts


def test_the_region_that_has_idled_longest_gives_up_its_context():
    system = FakeSystem(geometry=replace(SMALL, contexts=4))
    records = [system.patch(label) for label in ("first", "second", "third", "fourth")]
    system.enter("first", GAINING)
    system.patch("loading")
    assert [record.reason is Reason.EVICTED for record in records] == [False, True, False, False]


def looks_up(record):
    return "lookup" in record.contexts[0].elements


def test_regions_share_a_table():
    system = with_tables(a=0, b=0, c=0, d=0)
    records = [system.patch(label) for label in "abcd"]
    assert all(looks_up(record) and record.reason is Reason.RUNNING for record in records)


def test_the_table_that_has_idled_longest_is_evicted_and_its_loop_comes_back_without_it():
    system = with_tables(a=0, b=1024, c=2048)
    a, b = system.patch("a"), system.patch("b")
    system.enter("a", GAINING)
    assert looks_up(system.patch("c"))
    assert (a.reason, b.reason) == (Reason.RUNNING, Reason.TABLES_EVICTED)
    assert not looks_up(system.patch("b"))


def test_a_table_in_use_is_not_evicted():
    system = with_tables(a=0, b=1024, c=2048)
    a, b = system.patch("a"), system.patch("b")
    system.run(4, c=200)
    system.enter("a", GAINING)
    system.enter("b", GAINING)
    assert not looks_up(system.patch("c"))
    assert a.reason is b.reason is Reason.RUNNING


def test_every_cycle_of_a_region_is_booked_and_unchanged_fences_are_paid_for_once():
    system = FakeSystem()
    record = system.patch("first")
    installing = record.cycles
    system.patch("second")
    system.enter("first", GAINING, times=2)
    system.patch("third")
    installing += 2  # its counters were read once
    system.enter("first", GAINING._replace(loading=30, replay=True))
    (text,) = system.guest.program.segments
    assert system.array.fences == [[(text.address, text.end)]]
    assert (record.entries, record.replays, record.configuration_cycles) == (3, 1, 30)
    assert record.cycles == installing + 14 + 3 * (1000 + 1)  # and each run's outcome is read
    assert record.cycles_saved == 3 * GAINING.replaced - record.cycles
    assert system.optimiser.accounts.ledger.dna_cycles == 3 * 990


def test_installing_pays_for_each_word_that_it_writes_or_reads():
    system = with_tables(a=0)
    record, stub = system.patch("a"), system.guest.patches[system.head("a")]
    (words,), (fill,) = system.array.contexts.values(), system.array.fills
    context, table = 4 * len(words), 5 * 256 + 1 + len(fill)
    patch = len(system.guest.program.isa.assemble_stub(stub)) + 1
    watches, banks, counters = 2 * len(system.guest.watches), 1, 3 + 2 + len(Cause)
    probes = sum(task.role == "probe" for task in record.contexts[0].tasks)
    assert record.cycles == context + table + patch + watches + banks + counters + probes


def test_regions_share_watches_and_only_the_one_whose_code_changed_is_removed():
    count = WATCHES + 4
    system = many_loops(count, synthesis_latency=0, patch_all=True)
    records = [system.patch(f"loop{n}") for n in range(count)]
    assert len(system.guest.watches) == WATCHES

    system.guest.write(system.head("loop1") - 4, 0xFF)  # between two regions
    system.run(1)
    assert all(record.reason is Reason.RUNNING for record in records)
    assert not any(system.head("loop1") - 4 in span for span in system.guest.watches.values())

    for number, record in enumerate(records):
        system.guest.write(system.head(f"loop{number}") + 4, 0xFF)
        assert system.optimiser.trapped(record.location) is None
        assert [each.reason for each in records].count(Reason.OVERWRITTEN) == number + 1
