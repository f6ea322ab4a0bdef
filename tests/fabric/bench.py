"""Clock-by-clock benches for the fabric's blocks. They run on Icarus, so that an X fails."""

import inspect
import re
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import pytest
from cocotb.triggers import Timer

from systemorph.rtl import dna_fabric
from systemorph.rtl.dna_fabric.geometry import SMALL
from systemorph.sim.harness.block import Block, verilog_file
from systemorph.sim.harness.build import Simulator, build
from systemorph.sim.harness.job import run_job
from systemorph.sw.synthesis.image.configuration import pack

# Several of everything, and some counts that are not powers of two.
GEOMETRY = replace(SMALL, banks=3, load_lanes=3, store_lanes=2, load_history=3, probes=3)
SHARED = replace(GEOMETRY, slots=4, write_ports=4, multiplier_bits=32, load_latency=3)
each_kind = pytest.mark.parametrize("geometry", [GEOMETRY, SHARED], ids=["unshared", "shared"])
MASK = 0xFFFF_FFFF


def run_block(job, argument, component, *arguments, **options):
    """Await `job(pins, argument)` on `component(*arguments, **options)`."""
    name = component.__name__.lower()
    block = Block(
        name=name,
        module=name,
        make=partial(component, *arguments, **options),
        sources=(Path(dna_fabric.__file__).parent, Path(inspect.getfile(component))),
        parameters=(arguments, options),
    )
    top = verilog_file(block).read_text().partition(f"module {name}(")[2].partition("endmodule")[0]
    inputs = re.findall(r"^ *input (?:\S+ )?\\?(\w+) ?;", top, re.MULTILINE)
    return run_job(build([block], Simulator.ICARUS), _start, (job, argument, inputs))


async def _start(dut, request):
    job, argument, inputs = request
    return await job(Pins(dut, inputs), argument)


def ports(prefix, **values):
    return {f"{prefix}__{name}": value for name, value in values.items()}


class Pins:
    """A block's ports, inside a job. An input that a clock does not name is zero."""

    def __init__(self, dut, inputs):
        self._dut = dut
        self._clocked = "clk" in inputs
        self._driven = dict.fromkeys(inputs)

    def __getitem__(self, name):
        return int(self._dut[name].value)

    async def apply(self, inputs):
        for name in self._driven.keys() | inputs.keys():
            if inputs.get(name, 0) != self._driven.get(name, 0):
                self._dut[name].value = int(inputs.get(name, 0))
        self._driven = dict(inputs)
        await Timer(1, "ns")

    async def tick(self):
        if self._clocked:
            self._dut.clk.value = 1
            await Timer(1, "ns")
            self._dut.clk.value = 0


class Partly(NamedTuple):
    """An expected value of which only the bits in `mask` are defined."""

    value: int
    mask: int = -1


def some_fields(layout, **fields):
    """An expected word, of which only these fields are defined."""
    mask = sum((1 << layout[name].width) - 1 << layout[name].offset for name in fields)
    return Partly(pack(layout, fields), mask)


class Script:
    """Inputs for each clock, with the outputs that are expected just before its rising edge."""

    def __init__(self, geometry=GEOMETRY):
        self.geometry = geometry
        self._clocks = []
        self.subject = None  # what a failure is reported with

    def clock(self, inputs, expected=None):
        self._clocks.append((dict(inputs), dict(expected or {}), self.subject))

    def load(self, bank, entries, clear=True):
        """Each entry is a unit, its index, a layout and that layout's fields."""
        loader = ports("loader", busy=1, bank=bank)
        if clear:
            self.clock(loader | ports("loader", clear=1))
        for (unit, index), group in groupby(entries, key=lambda entry: entry[:2]):
            payloads = [pack(layout, fields) for _, _, layout, fields in group]
            for slot, payload in enumerate(payloads):
                word = {"unit": unit.value, "index": index, "slot": slot % 64, "payload": payload}
                last = slot == len(payloads) - 1
                self.clock(loader | ports("loader", write=1, last=last, **word))

    def switch(self, bank, inputs=None):
        if self.geometry.shared:
            self.clock(ports("timing", select=1, bank=bank))
        timing = ports("timing", select=not self.geometry.shared, switch=1, bank=bank)
        self.clock(timing | (inputs or {}))

    def check(self, component, *arguments, **options):
        assert any(expected for _, expected, _ in self._clocks)
        failure = run_block(_play, self._clocks, component, *arguments, **options)
        assert failure is None, failure


async def _play(pins, clocks):
    for number, (inputs, expected, subject) in enumerate(clocks):
        await pins.apply(inputs)
        for name, wanted in expected.items():
            value, mask = wanted if isinstance(wanted, Partly) else Partly(int(wanted))
            if (pins[name] ^ value) & mask:
                return f"clock {number}: {name} is {pins[name]:#x}, not {value:#x}, in {subject}"
        await pins.tick()
    return None


def timings(rng, bank, interval, clocks):
    """The time, whether it advances, and the sequencer's broadcast, with stalls at random."""
    for time in range(clocks):
        newest, phase = divmod(time, interval)
        timing = ports(
            "timing", running=1, bank=bank, phase=phase, newest=newest % 64, started=min(newest, 32)
        )
        timing |= ports("timing", next_phase=(phase + 1) % interval)
        while rng.random() < 0.25:
            yield time, False, timing
        yield time, True, timing | ports("timing", advance=1)


def time_fields(time, interval):
    return {"stage": time // interval, "phase": time % interval}


def token(value):
    """A value with its own N and Z, as loads, tables and products give it."""
    return value | (value == 0) << 34 | value >> 31 << 35


def signed(value, bits=32):
    value %= 1 << bits
    return value - (value >> bits - 1 << bits)
