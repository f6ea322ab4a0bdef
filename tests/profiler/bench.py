"""Clock-by-clock benches for the profiler's parts. They run on Icarus, so that an X fails."""

from functools import partial
from pathlib import Path

from cocotb.triggers import Timer

from systemorph.rtl import profiler, wishbone
from systemorph.sim.harness.block import Block
from systemorph.sim.harness.build import Simulator, build
from systemorph.sim.harness.job import run_job


def run_part(job, argument, component, *arguments, **options):
    name = component.__name__.lower()
    block = Block(
        name=name,
        module=name,
        make=partial(component, *arguments, **options),
        sources=(Path(profiler.__file__).parent, Path(wishbone.__file__)),
        parameters=(arguments, options),
    )
    return run_job(build([block], Simulator.ICARUS), job, argument)


async def clock(dut, inputs, outputs=()):
    """Apply the inputs, and return the outputs as they are just before the rising edge."""
    for name, value in {"rst": 0, "clk": 0, **inputs}.items():
        dut[name].value = value
    await Timer(5, "ns")
    seen = {name: int(dut[name].value) for name in outputs}
    dut.clk.value = 1
    await Timer(5, "ns")
    return seen


async def play(dut, script):
    clocks, outputs = script
    for _ in range(2):  # what a block RAM gives is X until it has been clocked
        await clock(dut, dict.fromkeys(clocks[0], 0) | {"rst": 1})
    return [await clock(dut, inputs, outputs) for inputs in clocks]
