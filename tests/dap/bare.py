"""Machines for a few instructions."""

from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from systemorph.sim.dap.machine import Machine
from systemorph.sim.dap.target import Target, load_target
from systemorph.sw.isa.armv4t import ARMV4T
from systemorph.sw.isa.version5 import UNCONDITIONAL
from systemorph.sw.toolchain.board import Board, Region
from systemorph.sw.toolchain.elf import Program, Segment, read_elf
from tests.guests import build_assembly

CODE = 0x10000
DATA, DATA_SIZE = 0x20000, 0x10000
SEAM = 0x8100
EDGE_VALUES = [0, 1, 2, 31, 32, 33, 255, 256, 2**15, 2**30, 2**31 - 1, 2**31, 2**32 - 1]


def small_board(rng):
    """Code with any timing, and data that straddles two regions."""

    def region(name, start, size, **options):
        s_waits = rng.randrange(3)
        timing = {"s_waits": s_waits, "n_waits": s_waits + rng.randrange(3)}
        width = rng.choice([8, 16, 32])
        return Region(name=name, start=start, size=size, bus_width=width, **timing, **options)

    regions = (
        region("rom", CODE, 0x1000, read_only=True, prefetch=rng.random() < 0.7),
        region("low", DATA, SEAM),
        region("high", DATA + SEAM, DATA_SIZE - SEAM),
    )
    board = Board(name="small", regions=regions, code="rom", data="low", stack="high")
    return Target(name="small", bus_cycles=True, board=board)


def small_target(target, caches=False):
    if isinstance(target, Target):
        return target
    return replace(load_target(target, caches=caches), heap_bytes=0x1000, stack_bytes=0x1000)


def assemble(source, *flags, target="dap", **options):
    return Machine(read_elf(build_assembly(source, *flags)), small_target(target), **options)


def blank_machine(code, data, target="dap", isa=ARMV4T, **options):
    segments = (
        Segment(CODE, code, 0x1000, CODE, writable=False, executable=True),
        Segment(DATA, data[:SEAM], SEAM, DATA, writable=True, executable=False),
        Segment(DATA + SEAM, data[SEAM:], DATA_SIZE - SEAM, DATA + SEAM, True, False),
    )
    program = Program(Path("blank"), CODE, segments, (), {}, (), isa)
    return Machine(program, small_target(target), **options)


@contextmanager
def interpreted(machine):
    """Collects the locations of the instructions that translated code does not run."""
    locations, interpreter = [], machine._interpreter
    execute = interpreter.execute
    interpreter.execute = lambda step: locations.append(step.location) or execute(step)
    yield locations
    del interpreter.execute


def random_encoding(rng, pattern, thumb):
    encoding = rng.getrandbits(16 if thumb else 28)
    if rng.random() < 0.3:  # small offsets, low registers and shifts by zero
        encoding &= rng.getrandbits(28)
    encoding = encoding & ~pattern.mask | pattern.bits
    if pattern in UNCONDITIONAL.patterns:
        return encoding | 15 << 28
    return encoding if thumb else encoding | rng.choice([14, rng.randrange(15)]) << 28


def random_word(rng):
    return rng.choice([rng.choice(EDGE_VALUES), rng.getrandbits(32), rng.randrange(70)])
