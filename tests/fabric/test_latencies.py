"""Each of `latencies.py`, measured on the whole array as the least gap that works."""

from dataclasses import replace

import pytest

from systemorph.rtl.dna_fabric import latencies, words
from systemorph.rtl.dna_fabric.geometry import SMALL
from systemorph.rtl.dna_fabric.topology import edge_sources, elements
from systemorph.rtl.dna_fabric.words import FLAGS_REGISTER, Action, Mode, Opcode, Unit
from systemorph.sw.synthesis.image.configuration import pack_words
from tests.fabric.array import Array

GEOMETRY = replace(
    SMALL, segments=2, bridges=1, smas=1, amams=1, delays=2, load_lanes=1, shadow_registers=0
)
ELEMENTS = {element.name: element for element in elements(GEOMETRY)}
START, LATE = 3, 10  # the clock of the unit under test, and one by which all is done
IN_R0, IN_MEMORY, IN_TABLE, ADDRESS = 0x0003_0005, 0x1234_5678, 77, 16
R0 = {"mode": Mode.REGISTER, "register": 0}
ALWAYS = {"test": {"table": 0xF}}


@pytest.fixture(scope="module")
def array():
    return Array(GEOMETRY, IN_MEMORY.to_bytes(4, "little") * 16)


def element(name, layout, clock=START, **fields):
    return Unit.ELEMENT, ELEMENTS[name].index, layout, {"time": {"phase": clock}, **fields}


def access(unit, clock, offset=ADDRESS, **fields):
    fields |= {"time": {"phase": clock}, "last": 1, "size": 2, "predicate": ALWAYS}
    return unit, 0, getattr(words, unit.name), {"offset": offset, **fields}


def probe(number, clock, action, predicate=ALWAYS, **fields):
    fields |= {"time": {"phase": clock}, "action": action, "predicate": predicate}
    return Unit.PROBE, number, words.PROBE, fields


def write_r1(clock, source=None):
    """From an element's output, or else from r0."""
    value = {"source": 1 + edge_sources(GEOMETRY).index(ELEMENTS[source].index)} if source else R0
    fields = {"time": {"phase": clock}, "value": value, "predicate": ALWAYS}
    return Unit.WRITE_BACK, 1, words.WRITE_BACK, fields


def header(commit):
    return Unit.HEADER, 0, words.HEADER, {"interval": 100, "commit": {"phase": commit}}


def r1_after(array, *entries, commit=LATE + 3):
    """One iteration. If it fails, r1 stays zero."""
    context = pack_words([header(commit), probe(1, 0, Action.EXIT), *entries])
    entry = {"address": 1, "value": IN_TABLE}
    table = pack_words([(Unit.TABLE, ELEMENTS["ram0"].index, words.TABLE_ENTRY, entry)])
    return array.run([context], {0: IN_R0}, {}, table)[1][1]


def least_gap(works):
    """`works` takes the clock of the second of two events. The first is at START."""
    return next(clock for clock in range(START - 1, LATE) if works(clock)) - START


def product(partials):
    fields = {"a": R0, "b": R0, "opcode": Opcode.MUL, "detail": {"product": {"partials": partials}}}
    return element("amam0", words.ALU, **fields)


OUTPUTS = {
    "ALU": ("sma0", element("sma0", words.ALU, a=R0, b=R0), 2 * IN_R0, latencies.ALU),
    "narrow product": ("amam0", product(0b1), 25, latencies.PARTIAL_PRODUCT),
    "wide product": ("amam0", product(0b111), IN_R0**2 % 2**32, 3 * latencies.PARTIAL_PRODUCT),
    "lookup": ("ram0", element("ram0", words.LOOKUP, a=R0, mask=1), IN_TABLE, latencies.LOOKUP),
    "delay": ("del0", element("del0", words.DELAY, a=R0), IN_R0, latencies.DELAY),
    "load": ("ld0", access(Unit.LOAD, START), IN_MEMORY, latencies.LOAD),
}


@pytest.mark.parametrize(("name", "entry", "value", "latency"), OUTPUTS.values(), ids=OUTPUTS)
def test_from_a_units_inputs_to_its_output(array, name, entry, value, latency):
    assert least_gap(lambda at: r1_after(array, entry, write_r1(at, name)) == value) == latency


def test_across_a_bridge(array):
    source = {"source": 1 + ELEMENTS["del1"].inputs[0].index(ELEMENTS["bridge1"].index)}
    ends = element("bridge1", words.DELAY, a=R0), write_r1(LATE, "del1")

    def arrives(clock):
        return r1_after(array, element("del1", words.DELAY, clock, a=source), *ends) == IN_R0

    assert least_gap(arrives) == latencies.BRIDGE


def test_from_a_store_to_a_load_that_reads_it(array):
    ends = access(Unit.STORE, START, value=R0), write_r1(LATE, "ld0")

    def forwards(clock):
        return r1_after(array, access(Unit.LOAD, clock, position=1), *ends) == IN_R0

    assert least_gap(forwards) == latencies.STORE_TO_LOAD


def test_from_a_load_to_a_store_that_catches_it(array):
    ends = access(Unit.LOAD, START, position=1, ahead=1), write_r1(0)

    def fails(clock):
        return r1_after(array, access(Unit.STORE, clock), *ends) == 0

    assert least_gap(fails) == latencies.LOAD_TO_STORE


FAILURES = {
    "refused load": ([access(Unit.LOAD, START, offset=1)], latencies.ACCESS_TO_COMMIT),
    "misordered store": (
        [access(Unit.LOAD, 0, position=1, ahead=1), access(Unit.STORE, START)],
        latencies.ACCESS_TO_COMMIT,
    ),
    "guard": ([probe(0, START, Action.FAIL)], latencies.SAMPLE_TO_COMMIT),
}


@pytest.mark.parametrize(("entries", "latency"), FAILURES.values(), ids=FAILURES)
def test_from_a_failure_to_a_commit_that_knows_of_it(array, entries, latency):
    assert least_gap(lambda at: r1_after(array, *entries, write_r1(0), commit=at) == 0) == latency


def test_from_a_write_back_to_its_commit(array):
    gap = least_gap(lambda at: r1_after(array, write_r1(START), commit=at) == IN_R0)
    assert gap == latencies.SAMPLE_TO_COMMIT


@pytest.mark.parametrize("following", [0, 1], ids=["in a bank", "in none"])
def test_from_one_context_to_the_next(array, following):
    """The first visit sets Z and chains; the second sees Z and ends the run."""
    set_z = {"value": {"mode": Mode.CONSTANT}, "constant": 4, "flags": 4, "predicate": ALWAYS}
    context = pack_words(
        [
            header(START),
            probe(0, 0, Action.EXIT, {"mode": Mode.REGISTER, "test": {"table": 0b1010}}),
            probe(1, 0, Action.EXIT, chain=1, context=following),
            (Unit.WRITE_BACK, FLAGS_REGISTER, words.WRITE_BACK, set_z),
        ]
    )
    sequencer = array.units["sequencer"]
    signals = {"leave": sequencer.verdict.leave, "running": sequencer.timing.running}
    trace, _ = array.run([context, context], {}, signals)
    left = [clock["leave"] for clock in trace].index(1)
    resumed = [clock["running"] for clock in trace].index(1, left + 1)
    assert resumed - left == latencies.SWITCH + following * (latencies.CONFIGURE + len(context))
