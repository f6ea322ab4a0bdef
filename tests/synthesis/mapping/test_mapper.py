"""What the mapper makes of small loops whose best mapping can be worked out on paper."""

from dataclasses import replace

import pytest

from systemorph.rtl.dna_fabric.geometry import FPGA, PAPER, SMALL
from systemorph.rtl.dna_fabric.topology import elements
from systemorph.rtl.dna_fabric.words import CONTEXT_WORDS, Unit
from systemorph.sw.synthesis.errors import Limit, TooLargeError
from systemorph.sw.synthesis.image.configuration import context_words
from systemorph.sw.synthesis.mapping.netlist import COMPUTING, Role
from tests.synthesis.loops import Profiled, counted
from tests.synthesis.mapping.replay import check_binding

STENCIL = "mov r4, #0\n" + "".join(
    f"ldrb r3, [r0, #{offset}]\n add r4, r4, r3\n" for offset in (0, 1, 2, 32, 33, 34, 64, 65, 66)
)
CHAIN = "ldr r3, [r0], #4\n" + "eor r4, r4, r3, ror #3\n add r4, r4, r4, lsr #5\n" * 2
SPARSE = replace(SMALL, segments=2, smas=10, delays=6, bridges=3, input_sources=12)


def mapped(body, geometry=PAPER):
    return Profiled(counted(body)).mapping(geometry)


@pytest.mark.parametrize(
    ("body", "interval", "limit"),
    [
        ("ldr r3, [r0], #4\n str r3, [r1], #4", 1, Limit.CLOCK),
        (STENCIL + "strb r4, [r1], #1\n add r0, r0, #1", 3, Limit.LOAD_LANES),
        (CHAIN, 4, Limit.RECURRENCE),
        ("ldr r3, [r0], #4\n umull r4, r5, r3, r3\n stmia r1!, {r4, r5}", 4, Limit.MULTIPLIERS),
    ],
    ids=["copy", "stencil", "chain", "long product"],
)
def test_the_interval_meets_its_lower_bound(body, interval, limit):
    mapping = mapped(body)
    assert (mapping.interval, mapping.lower_bound, mapping.limit) == (interval, interval, limit)


def test_a_reduction_is_rebalanced_to_one_clock():
    terms = "".join(f"ldr r3, [r0, #{4 * n}]\n add r4, r4, r3\n" for n in range(4))
    assert mapped(terms + "add r0, r0, #4").interval == 1


def test_a_spill_is_forwarded_to_its_reload_past_another_store():
    mapping = mapped("""
        ldr r3, [r0], #4
        str r3, [sp, #-8]
        str r2, [r1], #4
        ldr r5, [sp, #-8]
        add r4, r4, r5
    """)
    assert (mapping.census[Role.LOAD], mapping.interval) == (1, 1)


def test_an_invariant_is_computed_outside_the_recurrence():
    mapping = mapped("mul r5, r6, r7\n eor r5, r5, r6, lsl #3\n add r4, r5, r4, ror #1")
    assert mapping.interval == 1


def test_a_narrow_product_takes_one_clock_of_one_multiplier():
    mapping = mapped("ldrsh r3, [r0], #2\n ldrsh r5, [r0, #64]\n mla r4, r3, r5, r4")
    assert (mapping.census[Role.PRODUCT], mapping.interval) == (1, 1)


def test_a_small_table_moves_into_a_ram_element():
    mapping = mapped("and r3, r4, #255\n ldr r4, [r0, r3, lsl #2]\n eor r4, r4, r2")
    assert (mapping.census[Role.LOOKUP], mapping.census[Role.LOAD]) == (1, 0)


def test_a_load_waits_for_the_store_that_it_is_known_to_read():
    mapping = mapped("ldr r3, [r1]\n eor r3, r2, r3, ror #7\n str r3, [r1, #4]!")
    assert mapping.limit is Limit.MEMORY_RECURRENCE
    assert not mapping.ahead


def test_a_body_that_is_too_large_names_what_it_lacks():
    with pytest.raises(TooLargeError, match=r"needs \d+ ALUs, and the array has 8"):
        mapped(CHAIN * 4, SMALL)


def test_a_guest_with_other_registers_than_the_arrays_has_them_renamed():
    program = Profiled(counted(CHAIN))
    program.guest = replace(program.guest, isa=replace(program.guest.isa, stack_pointer=2))
    renaming = program.mapping().flow.renaming
    assert len(set(renaming.values())) == len(renaming) > 1
    assert any(place != register for register, place in renaming.items())


@pytest.mark.parametrize(
    ("geometry", "repeats"), [(SPARSE, 2), (PAPER, 12)], ids=["sparse", "paper"]
)
def test_every_wire_of_a_crowded_array_exists(geometry, repeats):
    mapping = mapped(CHAIN * repeats, geometry)
    binding, layout = mapping.binding, elements(geometry)
    placed = {
        task: layout[site.index]
        for task, site in binding.sites.items()
        if site.unit is Unit.ELEMENT
    }
    assert len(set(placed.values())) == len(placed) > 4 * repeats
    assert len({element.segment for element in placed.values()}) > 1
    for task, element in placed.items():
        ports = "bac" if binding.mirrored.get(task) else "abc"
        for port, _ in task.wires():
            source = binding.sites[binding.feeds[task, port].source]
            assert source.index in element.inputs[ports.index(port)]


def test_a_context_of_the_fpga_preset_holds_at_least_64_operations():
    mixing = "".join(
        f"{operation} r{4 + n}, r{4 + (n + 1) % 6}, r{4 + n}, ror #{n + 1}\n"
        for operation in ("add", "eor") * 6
        for n in range(6)
    )
    mapping = mapped(mixing, FPGA)
    operations = [t for t in mapping.binding.times if t.role in COMPUTING and not t.passes_on]
    assert len(operations) >= 72
    assert mapping.interval <= 2 * mapping.lower_bound
    assert len(context_words(mapping, {}, None)) <= CONTEXT_WORDS
    check_binding(mapping.binding, FPGA)


def test_registers_that_share_a_write_back_port_take_turns():
    counters = "".join(f"add r{n}, r{n}, #{n}\n" for n in (4, 5, 6))
    mapping = mapped(counters, replace(FPGA, write_ports=1))
    assert (mapping.interval, mapping.limit) == (4, Limit.WRITE_PORTS)
