"""Stubs on the DAP's interpreter, against an array that only answers."""

import asyncio
from types import SimpleNamespace

import pytest

from systemorph.rtl.dna_fabric.registers import Register
from systemorph.sim.fabric.driver import Response
from systemorph.sim.runtime.accelerate import make_machine
from systemorph.sim.runtime.model import ModelGuest
from systemorph.sim.runtime.settings import Settings
from systemorph.sw.errors import InputError
from systemorph.sw.isa.instruction_set import Stub
from systemorph.sw.optimiser.system import BREAKPOINTS, PATCHES, WATCHES
from tests.guests import build_assembly, build_riscv_assembly


def guest_of(elf, access=None):
    machine = make_machine(Settings(elf=elf), trace_branches=False)
    array = SimpleNamespace(fabric=SimpleNamespace(access=access), fences=[])
    return machine, ModelGuest(machine, array)


@pytest.mark.parametrize(
    ("build", "renamed"), [(build_assembly, {}), (build_riscv_assembly, {3: 20})]
)
def test_a_stub_is_one_request_and_takes_a_cycle_for_each_instruction(build, renamed):
    requests = []

    async def access(writes, reads, limit):
        requests.append((list(writes), reads))
        return Response(50, 0, [111, 222], head + 8, 9, 9, 0, 1 << 3, 0, 0)

    machine, guest = guest_of(build("nop; nop; nop; exit"), access)
    head, third = machine.location, renamed.get(3, 3)
    machine.registers[third], machine.registers[5] = 30, 50
    guest.set_patch(head, Stub([3, 5], 0xA7, [3, 5], renamed))
    run = asyncio.run(guest.run_stub(1000))

    assert requests == [([(3, 30), (5, 50), (Register.RUN, 0xA7)], [3, 5])]
    assert (machine.registers[third], machine.registers[5]) == (111, 50)  # 5 was not written
    assert (machine.location, machine.instructions) == (head + 8, 9)
    assert run.stub_cycles == machine.cycles - 50 == 1 + 2 + 2 + 2 + 1


def test_breakpoints_watches_and_patches_run_out():
    machine, guest = guest_of(build_assembly("exit"))
    at = machine.location.plus
    for most, take in (
        (BREAKPOINTS, lambda n: guest.set_breakpoint(at(4 * n), True)),
        (WATCHES, lambda n: guest.watch(at(4 * n), at(4 * n + 4))),
        (PATCHES, lambda n: guest.set_patch(at(4 * n), Stub([], 0, []))),
    ):
        for number in range(most):
            take(number)
        with pytest.raises(InputError, match=f"than the processor's {most}"):
            take(most)
