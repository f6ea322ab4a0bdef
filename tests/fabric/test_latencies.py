"""Each of `latencies.py`, measured on the whole array as the least gap that works."""

import pytest

from systemorph.rtl.dna_fabric import latencies, words
from systemorph.rtl.dna_fabric.words import FLAGS_REGISTER, Action, Mode, Opcode, Unit
from systemorph.sw.synthesis.image.configuration import pack_words
from tests.fabric.array import ELEMENTS, IF_ZERO, TINY, Context, array_of, each_tiny

START, LATE = 4, 10  # the clock of the unit under test, and one by which all is done
IN_R0, IN_MEMORY, IN_TABLE = 0x0003_0005, 0x1234_5678, 77
R0 = {"mode": Mode.REGISTER, "register": 0}
PRODUCTS = {1: 5 * 5, 3: IN_R0**2 % 2**32, 4: IN_R0**2 >> 32}  # by their number of parts


def once(geometry, commit=LATE + 3, **header):
    """A context of one iteration."""
    return Context(geometry, commit, **header).probe(1, 0, Action.EXIT)


def r1_after(geometry, context, r0=IN_R0, tables=()):
    """If the iteration fails, r1 stays zero."""
    memory = IN_MEMORY.to_bytes(4, "little") * 4
    return array_of(geometry).run([context.words()], {0: r0}, tables, memory=memory)[1]


def least_gap(works):
    """`works` takes the clock of the second of two events. The first is at START."""
    return next(clock for clock in range(START - 2, LATE) if works(clock)) - START


def latency(geometry, name, add, value, **options):
    """Of the element that `add` gives a context."""

    def arrives(clock):
        return r1_after(geometry, add(once(geometry)).write(1, clock, name), **options) == value

    return least_gap(arrives)


@each_tiny
def test_through_an_alu(geometry):
    measured = latency(
        geometry, "sma0", lambda c: c.element("sma0", words.ALU, START, a=R0, b=R0), 2 * IN_R0
    )
    assert measured == latencies.ALU


@each_tiny
def test_through_a_ram(geometry):
    entry = {"address": 1, "value": IN_TABLE}
    tables = pack_words([(Unit.TABLE, ELEMENTS["ram0"].index, words.TABLE_ENTRY, entry)])

    def add(context):
        return context.element("ram0", words.LOOKUP, START, a=R0, mask=1)

    assert latency(geometry, "ram0", add, IN_TABLE, tables=tables) == latencies.LOOKUP


@each_tiny
def test_through_a_del(geometry):
    measured = latency(
        geometry, "del0", lambda c: c.element("del0", words.DELAY, START, a=R0), IN_R0
    )
    assert measured == latencies.DELAY


def test_each_step_of_a_dels_depth_adds_an_interval():
    def arrives(clock):
        context = once(TINY, interval=2).element("del0", words.DELAY, START, a=first_r0, depth=2)
        return r1_after(TINY, context.write(1, clock, "del0")) == IN_R0

    first_r0 = {"mode": Mode.CARRIED, "register": 0}
    assert least_gap(arrives) == latencies.DELAY + 2 * 2


@each_tiny
def test_through_a_load(geometry):
    measured = latency(geometry, "ld0", lambda c: c.access(Unit.LOAD, START), IN_MEMORY)
    assert measured == geometry.load_latency


@each_tiny
@pytest.mark.parametrize("parts", PRODUCTS)
def test_through_a_product_and_until_the_next_can_begin(geometry, parts):
    detail = {"product": {"partials": (1 << parts) - 1, "upper_word": parts == 4}}
    r0, clocks = 5 if parts == 1 else IN_R0, latencies.product(geometry, parts)

    def add(context, clock=START):
        fields = {"a": R0, "b": R0, "opcode": Opcode.MUL, "detail": detail}
        return context.element("amam0", words.ALU, clock, **fields)

    def keeps_up(interval):
        context = add(once(geometry, clocks + 1, interval=interval), 0).write(1, clocks, "amam0")
        return r1_after(geometry, context, r0) == PRODUCTS[parts]

    assert latency(geometry, "amam0", add, PRODUCTS[parts], r0=r0) == clocks
    assert next(filter(keeps_up, range(1, LATE))) == latencies.product_issue(geometry, parts)


@each_tiny
def test_across_a_bridge(geometry):
    source = {"source": 1 + ELEMENTS["del1"].inputs[0].index(ELEMENTS["bridge1"].index)}

    def arrives(clock):
        context = once(geometry).element("bridge1", words.DELAY, START, a=R0)
        context.element("del1", words.DELAY, clock, a=source).write(1, LATE, "del1")
        return r1_after(geometry, context) == IN_R0

    assert least_gap(arrives) == latencies.BRIDGE


@each_tiny
def test_from_a_store_to_a_load_that_reads_it(geometry):
    def forwards(clock):
        context = once(geometry).access(Unit.STORE, START, value=R0).write(1, LATE, "ld0")
        return r1_after(geometry, context.access(Unit.LOAD, clock, position=1)) == IN_R0

    assert least_gap(forwards) == latencies.STORE_TO_LOAD


@each_tiny
def test_from_a_load_to_a_store_that_catches_it(geometry):
    def fails(clock):
        context = once(geometry).access(Unit.LOAD, START, position=1, ahead=1).write(1, 0, 1)
        return r1_after(geometry, context.access(Unit.STORE, clock)) == 0

    assert least_gap(fails) == latencies.LOAD_TO_STORE


FAILURES = {
    "refused load": (lambda c: c.access(Unit.LOAD, START, offset=1), latencies.ACCESS_TO_COMMIT),
    "refused store": (lambda c: c.access(Unit.STORE, START, offset=1), latencies.ACCESS_TO_COMMIT),
    "misordered store": (
        lambda c: c.access(Unit.LOAD, 0, position=1, ahead=1).access(Unit.STORE, START),
        latencies.ACCESS_TO_COMMIT,
    ),
    "guard": (lambda c: c.probe(0, START, Action.FAIL), latencies.SAMPLE_TO_COMMIT),
}


@each_tiny
@pytest.mark.parametrize("failure", FAILURES)
def test_from_a_failure_to_a_commit_that_knows_of_it(geometry, failure):
    add, stated = FAILURES[failure]
    if failure == "refused load":
        stated -= 3 - geometry.load_latency  # the quicker load is checked in its first clock
    assert (
        least_gap(lambda at: r1_after(geometry, add(once(geometry, at)).write(1, 0, 1)) == 0)
        == stated
    )


@each_tiny
def test_from_a_write_back_to_its_commit(geometry):
    gap = least_gap(lambda at: r1_after(geometry, once(geometry, at).write(1, START, 7)) == 7)
    assert gap == latencies.SAMPLE_TO_COMMIT


@each_tiny
@pytest.mark.parametrize("following", [0, 1], ids=["in a bank", "in none"])
def test_from_one_context_to_the_next(geometry, following):
    """The first visit sets Z and chains; the second sees Z and ends the run."""
    context = Context(geometry, START).write(FLAGS_REGISTER, 0, 4, flags=4)
    context.probe(0, 0, Action.EXIT, IF_ZERO | {"mode": Mode.REGISTER})
    image = context.probe(1, 0, Action.EXIT, chain=1, context=following).words()
    array = array_of(geometry)
    sequencer = array.units["sequencer"]
    signals = {"leave": sequencer.verdict.leave, "running": sequencer.timing.running}
    array.run([image, image], {}, signals=signals)
    left = [clock["leave"] for clock in array.trace].index(1)
    resumed = [clock["running"] for clock in array.trace].index(1, left + 1)
    transfers = len(image) * words.WORD.size // geometry.port_bits
    assert resumed - left == latencies.switch(geometry) + following * (
        latencies.CONFIGURE + transfers
    )
