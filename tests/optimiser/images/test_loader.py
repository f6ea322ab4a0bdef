from dataclasses import replace

from systemorph.rtl.dna_fabric.geometry import SMALL
from systemorph.sw.optimiser.images.file import encode_region
from systemorph.sw.optimiser.records import Reason
from tests.optimiser.fakes import GAINING, LOSING, FakeSystem, with_tables
from tests.optimiser.images.shipping import Shipped, image_of


def shipped(system, labels):
    for label in labels:
        system.patch(label)
    return Shipped(system)


def test_every_word_is_paid_for_before_the_guest_begins():
    system = shipped(FakeSystem(), ["first", "second"])
    words = sum(len(encode_region(region)) // 4 for region in system.image.regions)
    assert set(system.guest.patches) == {system.head("first"), system.head("second")}
    assert system.guest.cycles == system.loader.accounts.ledger.image_cycles > 2 * words


def test_every_later_cycle_is_booked_to_its_region():
    system = shipped(with_tables(a=0), "a")
    system.enter("a")
    system.act()
    ledger = system.loader.accounts.ledger
    assert system.guest.cycles == ledger.overhead_cycles + ledger.dna_cycles
    assert system.guest.cycles == system.record("a").cycles > ledger.image_cycles + 5 * 256


def test_changed_code_is_not_entered_until_it_is_as_it_was():
    system = shipped(FakeSystem(), ["first"])
    at = system.head("first") + 5
    (original,) = system.guest.read(at, 1)
    for _ in "before its first entry", "after it":
        system.guest.write(at, original ^ 1)
        assert not system.enter("first")
        assert (system.record("first").reason, system.guest.patches) == (Reason.CHANGED, {})
        system.guest.write(at, original)
        system.act(after=2 * system.guest.cycles)
        assert system.enter("first")


def test_a_changed_literal_is_not_entered():
    system = shipped(with_tables(a=0), "a")
    system.guest.write(system.guest.program.symbol("table") - 1, 1)
    assert not system.enter("a")


def test_a_table_is_filled_with_this_runs_data_once_for_all_and_again_after_a_write():
    system = shipped(with_tables(a=0, b=0), "ab")
    table = system.guest.program.symbol("table")
    system.guest.write(table + 8, 1)
    assert all(map(system.enter, "abab"))
    system.guest.write(table + 8, 2)
    assert all(map(system.enter, "baba"))
    first, second = system.array.fills
    assert [n for n in range(256) if first[n] != second[n]] == [2]


def test_a_table_that_is_rewritten_before_each_short_run_is_soon_given_up():
    def entered(run):
        system = shipped(with_tables(a=0, patch_all=False), "a")
        for value in range(20):
            system.guest.write(system.guest.program.symbol("table"), value)
            if not system.enter("a", run):
                break
        return len(system.array.fills), system.record("a").reason

    assert entered(GAINING) == (20, Reason.RUNNING)
    assert entered(GAINING._replace(replaced=1100)) == (3, Reason.UPKEEP)


def test_tables_that_do_not_fit_together_take_turns():
    system = shipped(with_tables(a=0, b=1024, c=2048), "abc")
    copies = {region.head: region.tables[0] for region in system.image.regions}
    assert len(copies) == 3
    held = {}
    for label in "abcabcacb":
        copy, fills = copies[system.head(label)], len(system.array.fills)
        assert system.enter(label)
        assert len(system.array.fills) - fills == (held.get(copy.base) != copy)
        held[copy.base] = copy


def test_a_region_that_loses_on_this_input_is_withdrawn_and_tried_again():
    system = shipped(FakeSystem(), ["first", "second"])
    for _ in range(2):
        system.enter("first", LOSING)
        system.enter("second", GAINING)
    system.act()
    assert (system.enter("first"), system.enter("second")) == (False, True)
    assert system.record("first").reason is Reason.SLOWER
    system.act(after=2 * system.guest.cycles)
    assert system.enter("first")


def test_a_region_that_paid_is_shipped_though_it_was_removed():
    system = FakeSystem()
    for label, run in ("first", GAINING), ("second", LOSING):
        system.patch(label)
        system.enter(label, run)
        system.guest.write(system.head(label), 0)
    system.run(1)
    assert not system.guest.patches
    assert [region.head for region in image_of(system).regions] == [system.head("first")]
    assert Shipped(system).enter("first")


def test_the_loops_that_saved_most_get_the_contexts():
    loop = "{0}: add r5, r5, r2; eor r7, r7, r5; subs r2, r2, #1; bne {0}; mrs r3, cpsr\n"
    system = FakeSystem("".join(map(loop.format, "abcde")), geometry=replace(SMALL, contexts=4))
    for label, times in zip("abcde", (5, 4, 1, 3, 2), strict=True):
        system.patch(label)
        system.enter(label, GAINING, times)
    assert [region.head for region in image_of(system).regions] == list(map(system.head, "abde"))
