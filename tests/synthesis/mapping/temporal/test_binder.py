"""Whatever the temporal binder returns for random loops on random arrays must replay correctly."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from systemorph.rtl.dna_fabric.geometry import FPGA
from systemorph.rtl.dna_fabric.topology import Kind
from systemorph.sw.synthesis.errors import ShortageError
from systemorph.sw.synthesis.graph.lift import lift
from systemorph.sw.synthesis.mapping.dependences import find_dependences
from systemorph.sw.synthesis.mapping.lower import lower
from systemorph.sw.synthesis.mapping.netlist import Role
from systemorph.sw.synthesis.mapping.sites import KINDS
from systemorph.sw.synthesis.mapping.temporal.binder import TemporalBinder
from systemorph.sw.synthesis.mapping.work import Operation
from tests.synthesis.loops import Profiled, counted
from tests.synthesis.mapping.replay import check_binding

STATEMENTS = (
    "add {d}, {a}, {b}",
    "sub {d}, {a}, {b}",
    "eor {d}, {a}, {b}, ror #{n}",
    "orr {d}, {a}, #{n}",
    "mov {d}, {a}",
    "mov {d}, {a}, lsr {b}",
    "mul r12, {a}, {b}\n add {d}, {d}, r12",
    "umull r12, lr, {a}, {b}\n eor {d}, r12, lr",
    "cmp {a}, {b}\n addhi {d}, {d}, {a}",
    "tst r2, #1\n beq 1f\n tst r2, #2\n beq 1f\n eor {d}, {a}, {b}\n 1:",
    "ldr {d}, [r0], #4",
    "ldrb {d}, [r1, #{n}]",
    "and r12, {a}, #63\n ldr {d}, [r1, r12, lsl #2]",
    "strb {a}, [r1, #{n}]",
)


def random_loop(rng):
    def statement():
        d, a, b = (f"r{rng.randint(3, 9)}" for _ in range(3))
        return rng.choice(STATEMENTS).format(d=d, a=a, b=b, n=rng.randint(1, 6))

    body = [statement() for _ in range(rng.randint(2, 14))]
    while sum("[r0]" in line for line in body) > 4:  # more would run off the buffer
        body.pop()
    return "\n".join(body)


def random_geometry(rng):
    segments = rng.choice([1, 1, 2, 3])
    return replace(
        FPGA,
        segments=segments,
        bridges=rng.randint(1, 3) * (segments > 1),
        smas=rng.randint(2, 12),
        amams=rng.randint(1, 3),
        delays=rng.choice([0, 0, 3]),
        input_sources=rng.choice([8, 8, 16]),
        load_lanes=rng.randint(1, 3),
        store_lanes=rng.randint(1, 2),
        lane_slots=rng.choice([4, 32]),
        slots=rng.choice([2, 4, 8, 32]),
        write_ports=rng.choice([1, 4, 16]),
        multiplier_bits=rng.choice([16, 32]),
        load_latency=rng.choice([2, 3]),
    )


def check_tightest_binding(program, geometry):
    """Returns it, if there is one."""
    flow = lift(program.body, program.guest, program.assumptions, geometry)
    netlist = lower(flow, geometry, careful=False, split_products=False)
    dependences, _ = find_dependences(netlist, program.assumptions)
    binder = TemporalBinder(netlist, dependences, geometry)
    for interval in (1, 2, 3, 4, 6, 8, 12, 20):
        if interval < max(task.issue for task in netlist.tasks):
            continue
        try:
            binding = binder.bind(interval)
        except ShortageError:
            continue
        assert {task for task in binding.times if not task.passes_on} == set(netlist.tasks)
        for task, site in binding.sites.items():
            assert site.kind in KINDS.get(task.role, [None])
            if (
                isinstance(work := task.work, Operation)
                and work.shift is not None
                and not work.amount
            ):
                assert site.kind is Kind.AMAM or geometry.smas_shift_by_a
        for before, after, latency, distance, _ in dependences:
            assert binding.times[after] + distance * interval >= binding.times[before] + latency
        check_binding(binding, geometry)
        return binding
    return None


@pytest.mark.parametrize(
    "seeds", [range(12), pytest.param(range(12, 300), marks=pytest.mark.long)], ids=["few", "many"]
)
def test_every_input_gets_its_producers_value_and_nothing_is_used_twice(seeds):
    seen = Counter()
    for seed in seeds:
        print("seed", seed)
        rng = random.Random(seed)
        program = Profiled(counted(random_loop(rng)))
        for _ in range(5):
            if binding := check_tightest_binding(program, random_geometry(rng)):
                seen.update({"bound", *(task.role for task in binding.times if task.passes_on)})
                lives = [capture.last_read - capture.clock for capture in binding.captures.values()]
                seen["outlives an interval"] += max(lives, default=0) > binding.interval
    print(seen)
    assert seen["bound"] > 2.5 * len(seeds)
    assert (
        min(seen[case] for case in (Role.ALU, Role.DELAY, Role.BRIDGE, "outlives an interval")) > 1
    )
