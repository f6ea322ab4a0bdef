"""The `gba` target against mGBA, on compiled kernels. `-s` shows each row of docs/boards.md."""

import subprocess
from pathlib import Path

import pytest

from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.dap.target import load_target
from systemorph.sw.toolchain.elf import read_elf
from tests.guests import EXAMPLES, ROOT

FILES = Path(__file__).parent / "gba"
PLACES = [("rom", 0x4317), ("rom", 0), ("iwram", 0x4317)]
QUICK = ("adpcm", "fft", "matmul")
QUICK_INSTRUCTIONS = 400_000


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    path = tmp_path_factory.mktemp("mgba") / "host"
    subprocess.run(["gcc", "-O2", FILES / "mgba_host.c", "-lmgba", "-o", path], check=True)
    return path


def build(folder, name, mode, code, waitcnt):
    script, elf, rom = folder / "gba.ld", folder / "kernel.elf", folder / "kernel.gba"
    script.write_text(f"""
        MEMORY {{
            ewram : ORIGIN = 0x02000000, LENGTH = 256K
            iwram : ORIGIN = 0x03000000, LENGTH = 32K
            rom : ORIGIN = 0x08000000, LENGTH = 32M
        }}
        REGION_ALIAS("CODE", {code});
        {(FILES / "kernel.ld").read_text()}
    """)
    sources = [FILES / "runtime.c", ROOT / "examples" / f"{name}.c"]
    flags = ["-O2", "-mcpu=arm7tdmi", f"-m{mode}", f"-DWAITCNT={waitcnt}", "-nostartfiles"]
    subprocess.run(["arm-none-eabi-gcc", *flags, *sources, "-T", script, "-o", elf], check=True)
    subprocess.run(["arm-none-eabi-objcopy", "-O", "binary", elf, rom], check=True)
    return read_elf(elf), rom


@pytest.mark.parametrize(("code", "waitcnt"), PLACES)
@pytest.mark.parametrize("mode", ["arm", "thumb"])
@pytest.mark.parametrize(
    ("name", "limit"),
    [(name, QUICK_INSTRUCTIONS) for name in QUICK]
    + [pytest.param(name, None, marks=pytest.mark.long) for name in EXAMPLES],
)
def test_cycles_are_within_2_percent(host, tmp_path, name, limit, mode, code, waitcnt):
    program, rom = build(tmp_path, name, mode, code, waitcnt)
    machine = Machine(program, load_target("gba"))
    machine.patch(program.symbol("done"), False)
    assert machine.run(instruction_limit=limit) is (Stop.LIMIT if limit else Stop.TRAP)

    answer = subprocess.run([host, rom, str(machine.instructions)], capture_output=True, check=True)
    cycles, *registers = map(int, answer.stdout.split())
    print(f"\n{name} {mode} {code} {waitcnt:#x} {cycles} {machine.cycles / cycles - 1:+.4%}")
    assert machine.registers == registers
    assert machine.cycles == pytest.approx(cycles, rel=0.02)
