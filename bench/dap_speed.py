"""The DAP model beside Unicorn with a Python block hook, as a ratio of processor times.

Run `python bench/dap_speed.py [PROGRAM...]`. Both sides run the same all-ARM builds from a cold
start. The model counts cycles and delivers every branch; the hook only counts blocks' bytes.
"""

import ctypes
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean

import unicorn
from unicorn import arm_const

from systemorph.sim.dap.loader import load_program
from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.dap.processor import Processor
from systemorph.sim.dap.semihosting import Console, Host
from systemorph.sim.dap.target import load_target
from systemorph.sw.isa.decode import forget_decodings
from systemorph.sw.toolchain.elf import Program, read_elf
from systemorph.sw.toolchain.gcc import build_uniform

ROOT = Path(__file__).resolve().parent.parent
SLICE_CYCLES = 200_000
REPEATS = 3


def run_model(program: Program) -> tuple[bytes, int]:
    forget_decodings()
    machine = Machine(program, load_target("dap"), trace_branches=True)
    stop = Stop.LIMIT
    while stop is Stop.LIMIT:
        stop = machine.run(machine.cycles + SLICE_CYCLES)
        machine.take_branches()
    return machine.stdout, machine.instructions


def run_unicorn(program: Program) -> bytes:
    memory, layout = load_program(program, load_target("dap"))
    processor, stdout = Processor(), Console(None)
    host = Host(
        processor, memory, layout, folder=None, stdin=None, stdout=stdout, stderr=Console(None)
    )
    engine = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_ARM)
    engine.ctl_set_cpu_model(arm_const.UC_CPU_ARM_TI925T)
    base = ctypes.addressof(ctypes.c_char.from_buffer(memory.buffer))
    for start, end in memory.ram_ranges():
        engine.mem_map_ptr(start, end - start, unicorn.UC_PROT_ALL, base + start)
    code_bytes = 0

    def on_block(engine: unicorn.Uc, address: int, size: int, _: object) -> None:
        nonlocal code_bytes
        code_bytes += size

    def on_interrupt(engine: unicorn.Uc, number: int, _: object) -> None:
        processor.registers[0] = engine.reg_read(arm_const.UC_ARM_REG_R0)
        processor.registers[1] = engine.reg_read(arm_const.UC_ARM_REG_R1)
        host.call()
        engine.reg_write(arm_const.UC_ARM_REG_R0, processor.registers[0])
        if host.exit_code is not None:
            engine.emu_stop()

    engine.hook_add(unicorn.UC_HOOK_BLOCK, on_block)
    engine.hook_add(unicorn.UC_HOOK_INTR, on_interrupt)
    engine.reg_write(arm_const.UC_ARM_REG_SP, layout.stack[1])
    engine.emu_start(program.entry, 0)
    return bytes(stdout.kept)


def compare(source: Path, elf: Path) -> tuple[float, float]:
    """The model's instructions a second, and its speed over Unicorn's. Each side's best counts."""
    build_uniform([source], elf, thumb=False)
    program, ours, theirs = read_elf(elf), [], []
    for _ in range(REPEATS):
        start = time.process_time()
        output, instructions = run_model(program)
        middle = time.process_time()
        if run_unicorn(program) != output:
            sys.exit(f"{source.stem}: the two outputs differ")
        ours.append(middle - start)
        theirs.append(time.process_time() - middle)
    return instructions / min(ours), min(theirs) / min(ours)


def main() -> None:
    sources = {
        path.stem: path
        for folder in ("examples", "bench/programs")
        for path in sorted((ROOT / folder).glob("*.c"))
    }
    if unknown := set(sys.argv[1:]) - set(sources):
        sys.exit(f"no program {', '.join(unknown)}; choose from {', '.join(sources)}")

    def show(name: str, rate: float, ratio: float) -> None:
        print(f"{name:<16}{rate / 1e6:6.1f} M instructions/s {ratio:6.2f}x Unicorn", flush=True)

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or sources:
            rows.append(compare(sources[name], Path(folder, "program.elf")))
            show(name, *rows[-1])
    show("geometric mean", *map(geometric_mean, zip(*rows, strict=True)))


if __name__ == "__main__":
    main()
