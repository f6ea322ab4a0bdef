"""Geometries, wiring and word layouts, against the paper's table 1 and the design's limits."""

from collections import Counter
from dataclasses import replace

import networkx as nx
import pytest

from systemorph.rtl.dna_fabric import words
from systemorph.rtl.dna_fabric.geometry import FPGA, GEOMETRIES, PAPER, SMALL
from systemorph.rtl.dna_fabric.registers import Cause
from systemorph.rtl.dna_fabric.topology import Kind, edge_sources, elements, write_ports
from systemorph.rtl.dna_fabric.unit import SLOT_BITS

each_geometry = pytest.mark.parametrize("geometry", GEOMETRIES.values(), ids=GEOMETRIES)


def wires(geometry):
    layout = elements(geometry)
    return [(layout[source], to) for to in layout for port in to.inputs for source in port]


def test_the_paper_geometry_has_the_148_elements_of_table_1():
    counts = Counter(element.kind for element in elements(PAPER))
    inner = [counts[kind] for kind in (Kind.SMA, Kind.AMAM, Kind.DEL, Kind.RAM)]
    assert inner == [62, 12, 44, 6]
    assert counts[Kind.LD] == PAPER.store_lanes == 4
    assert sum(inner) + 3 * (PAPER.load_lanes + PAPER.store_lanes) == 148
    assert {element.segment for element in elements(PAPER)} == {None, 0, 1, 2}
    assert PAPER.banks == 3


@each_geometry
def test_an_input_has_at_most_32_distinct_sources_with_zero(geometry):
    for element in elements(geometry):
        for choices in element.inputs:
            assert 1 < len(set(choices)) == len(choices) < geometry.input_sources <= 32


@each_geometry
def test_a_value_changes_segment_by_a_bridge_and_in_no_other_way(geometry):
    for source, to in wires(geometry):
        crosses = source.segment not in (None, to.segment)
        assert crosses == (to.kind is Kind.BRIDGE), (source.name, to.name)


@each_geometry
def test_every_element_can_reach_every_other(geometry):
    graph = nx.DiGraph((source.index, to.index) for source, to in wires(geometry))
    inner = [element.index for element in elements(geometry) if element.kind is not Kind.LD]
    assert set(inner) <= set(graph)
    assert nx.is_strongly_connected(graph.subgraph(inner))


@each_geometry
def test_every_alu_input_sees_its_own_output_and_the_load_lanes(geometry):
    lanes = {element.index for element in elements(geometry) if element.kind is Kind.LD}
    for element in elements(geometry):
        if element.kind in (Kind.SMA, Kind.AMAM):
            assert [lanes | {element.index} <= set(port) for port in element.inputs] == [True] * 3


def test_every_word_fits_its_payload_or_that_and_an_extension():
    assert words.WORD.size == 8 * words.WORD_BYTES
    assert words.EXTENSION_BITS <= words.PAYLOAD_BITS
    for name in ("WRITE_BACK", "WRITE_ENABLE", "PROBE", "HEADER", "TABLE_ENTRY"):
        assert getattr(words, name).size <= words.PAYLOAD_BITS, name
    for layout in (words.ALU, words.DELAY, words.LOOKUP, words.LOAD, words.STORE):
        assert layout.size <= words.PAYLOAD_BITS + words.EXTENSION_BITS


@pytest.mark.parametrize("count", [1, 2, 4, 8, 16])
def test_registers_share_write_ports_evenly_and_the_flags_have_the_last(count):
    *ports, flags = write_ports(replace(FPGA, write_ports=count)).values()
    assert flags == [words.FLAGS_REGISTER]
    assert sorted(register for port in ports for register in port) == list(range(15))
    assert max(map(len, ports)) == -(-15 // count)


@each_geometry
def test_the_words_can_name_everything_in_a_geometry(geometry):
    slots = (geometry.load_lanes + geometry.store_lanes) * geometry.lane_slots
    assert 1 + len(elements(geometry)) + slots + 16 + geometry.probes <= words.CONTEXT_WORDS
    assert len(elements(geometry)) <= 1 << words.WORD["index"].width
    assert len(edge_sources(geometry)) < 1 << words.OPERAND["source"].width
    assert geometry.delay_depth <= 1 << words.DELAY["depth"].width
    assert geometry.iterations <= 1 << words.TIME["stage"].width
    assert geometry.ram_words <= 1 << words.TABLE_ENTRY["address"].width
    assert geometry.probes <= min(Cause)
    assert max(geometry.slots, geometry.lane_slots) <= 1 << SLOT_BITS


@pytest.mark.parametrize(
    "bad",
    [
        {"smas": 0},
        {"banks": 17},
        {"store_queue": 12},
        {"bridges": 1},
        {"slots": 3},
        {"port_bits": 16},
        {"delays": 0},
        {"write_ports": 8},
    ],
)
def test_a_bad_parameter_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        replace(SMALL, **bad)
