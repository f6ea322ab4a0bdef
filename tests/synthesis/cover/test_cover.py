"""Planning a cover without any hardware: the DAP runs the program, and its branches are counted."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from systemorph.rtl.dna_fabric.geometry import DEEP
from systemorph.rtl.dna_fabric.resident.pools import dispatch_entries
from systemorph.sim.dap.machine import Machine
from systemorph.sim.dap.target import load_target
from systemorph.sim.runtime.model import guest_view
from systemorph.sw.hotpath.census import Census
from systemorph.sw.hotpath.superblock import Prices, Surroundings
from systemorph.sw.hotpath.tables import Edge, Kind
from systemorph.sw.synthesis.cover.contexts import ContextMaker
from systemorph.sw.synthesis.cover.planner import plan_cover
from systemorph.sw.synthesis.image.dispatch import dispatch_ways
from systemorph.sw.synthesis.image.pool_space import fullness, pool_use
from systemorph.sw.synthesis.image.ram_space import RamSpace, table_uses
from systemorph.sw.toolchain.elf import read_elf
from tests.guests import build_assembly
from tests.synthesis.loops import BUFFERS, counted


def surveyed(source, keeps=lambda edge: edge):
    machine = Machine(
        read_elf(build_assembly(f"{source}\n.ltorg\n{BUFFERS}")),
        load_target("dap"),
        trace_branches=True,
    )
    machine.run()
    counts, start = Counter(), machine.program.entry
    for source, target, kind in machine.take_branches()[["source", "target", "kind"]].tolist():
        counts[start, source, target, Kind(kind)] += 1
        start = target
    view = guest_view(machine)
    edges = [keeps(Edge(*key, count)) for key, count in counts.items()]
    return machine.program, view, Census(edges, view.isa, view.read)


def covered(source, geometry=DEEP):
    program, view, census = surveyed(source)
    return program, plan_cover(ContextMaker(census, view, geometry, {}, program.is_constant))


def straight(length):
    chance = random.Random(length)
    registers = [[chance.randrange(3, 12) for _ in range(3)] for _ in range(length)]
    body = "\n".join("eor r{}, r{}, r{}, ror #5; add r{}, #1".format(*r, r[0]) for r in registers)
    return f"mov r2, #200\n loop: {body}\n subs r2, #1; bne loop; exit"


def test_a_long_body_is_cut_into_contexts_that_chain():
    _, cover = covered(straight(400))
    busy = [each for head, each in cover.contexts.items() if cover.entries[head] > 100]
    assert 5 <= len(busy) <= 8
    leaving = sum(
        cover.entries[head] * share
        for head, each in cover.contexts.items()
        for target, share in each.footprint.exits.items()
        if target not in cover.contexts
    )
    assert leaving < 2


def test_more_equally_hot_code_than_fits_still_fills_the_array():
    geometry = replace(DEEP, pool_words=32)
    _, cover = covered(straight(600), geometry)
    used = pool_use(each.mapping for each in cover.contexts.values())
    assert 0.6 < fullness(used, geometry) <= 1


def test_a_loop_of_fixed_trips_is_unrolled_with_one_exit_and_a_fallback():
    inner = "ldrh r3, [r0], #2; ldrh r4, [r1], #2; mla r5, r3, r4, r5; subs r2, #1; bne loop"
    program, cover = covered(
        f"mov r6, #400\n 1: ldr r0, =source; add r1, r0, #256; mov r2, #32\n"
        f"loop: {inner}; subs r6, #1; bne 1b; exit"
    )
    loop = cover.contexts[program.symbol("loop")]
    actions = Counter(probe.action.name for probe in loop.mapping.flow.probes)
    assert (loop.mapping.body.copies, loop.mapping.interval, actions["EXIT"]) == (2, 1, 1)
    assert not loop.fallback.body.loops


def looking_up(section, trips, count=1):
    """Loops that each wait for a table of their own, of 1,024 words."""
    code = "".join(
        f"mov r2, #{trips}\n loop{n}: ldr r4, =table{n}; lsr r3, r5, #22; "
        "ldr r3, [r4, r3, lsl #2]; "
        f"eor r5, r3, r5, ror #9; subs r2, #1; bne loop{n}\n"
        for n in range(count)
    )
    tables = "".join(f"table{n}: .fill 1024, 4, {n + 77}\n" for n in range(count))
    source = f"ldr r6, ={4000 // trips}\n 1: {code} subs r6, #1; bne 1b; exit\n .ltorg\n"
    _, cover = covered(f"{source} .section {section}\n {tables} .text")
    return [table_uses([each.mapping]) for each in cover.contexts.values()]


def test_only_as_many_tables_as_fit_go_into_the_ram_elements():
    uses = looking_up(".rodata", 200, count=7)
    assert sum(map(bool, uses)) == DEEP.rams * DEEP.ram_words // 1024
    assert RamSpace(DEEP.ram_words).fits(use for each in uses for use in each)


@pytest.mark.parametrize(("trips", "uses_it"), [(1000, True), (20, False)])
def test_a_table_that_may_change_is_used_only_by_a_loop_that_repays_two_stubs(trips, uses_it):
    uses = looking_up(".data", trips, count=2)  # one alone would take in the loop around it
    assert uses
    assert any(uses) == uses_it


def test_an_early_exit_leaves_before_the_rest_is_done():
    chain = "mul r5, r4, r5; eor r4, r4, r5, lsr #3;" * 6
    source = counted(
        f"ldr r3, [r0], #4; tst r3, #0x100; bne 1f; {chain} mrs r7, cpsr\n 1: mrs r7, cpsr"
    )
    program, view, census = surveyed(source)
    maker = ContextMaker(census, view, DEEP, {}, program.is_constant)
    context = maker.superblock(
        program.locate(program.symbol("loop")), 500, Surroundings((), ()), Prices(0, 0)
    )
    early, late = sorted(context.mapping.early_exits.values())
    assert early <= 5
    assert late >= 6 * 3


def test_edges_that_the_profiler_evicted_are_made_good():
    calls = "bl leaf\n" * 5
    source = f"mov r2, #100\n 1: {calls} subs r2, #1; bne 1b; exit\n leaf: add r3, #1; bx lr"

    def loses_returns(edge):
        return replace(edge, count=edge.target % 23 + 1) if edge.kind == Kind.RETURN else edge

    program, _, census = surveyed(source, loses_returns)
    assert census.runs[program.symbol("leaf")] == 500


@pytest.mark.parametrize("seed", range(5))
def test_the_dispatch_table_holds_nearly_every_head_and_all_of_the_busiest(seed):
    heads = random.Random(seed).sample(range(0x8000, 0x40000, 4), DEEP.contexts)
    ways = dispatch_ways(heads, DEEP)
    assert len({(way, dispatch_entries(DEEP, head)[way]) for head, way in ways.items()}) == len(
        ways
    )
    assert set(heads[:200]) <= set(ways)
    assert len(ways) > 0.95 * len(heads)
