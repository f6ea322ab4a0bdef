"""The `gba` target against mGBA, on kernels and corner cases. `-s` shows docs/boards.md's rows."""

import subprocess
from pathlib import Path

import pytest

from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.dap.target import load_target
from systemorph.sw.toolchain.elf import read_elf
from tests.guests import EXAMPLES, ROOT, build_assembly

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


THUMB = "adr r0, 1f + 1; bx r0; .thumb; 1:"
SAVE = "mov r0, #0xd3; orr r0, #0xa0000000; sub r0, #1; msr spsr_fc, r0; mov lr, #77"
# test_manual.py has those in which mGBA departs from the manual.
CORNERS = {
    "teqp": f"{SAVE}; .inst 0xe331f000; nop; mrs r3, cpsr; mov r4, lr",
    "cmpp": f"{SAVE}; .inst 0xe151f001; nop; mrs r3, cpsr; mov r4, lr",
    "cmpp without an spsr": "msr cpsr_c, #0xdf; .inst 0xe151f001; nop; mrs r3, cpsr",
    "ldmia {}": "adr r0, 2f; str r0, [r2]; .inst 0xe8b20000; mov r3, #1; 2: mov r4, #2",
    "stmia {}": "mov r5, r2; .inst 0xe8a20000; ldm r5, {r3, r4}",
    "thumb ldmia {}": f"adr r3, 2f; str r3, [r2]; {THUMB} .inst.n 0xca00; movs r4, #1; .align; 2:",
    "thumb stmia {}": f"mov r5, r2; {THUMB} .inst.n 0xc200; ldr r3, [r5]",
    "stm with its base first": "mov r5, r2; .inst 0xe8a2000c; ldm r5, {r3, r4}",
    "ldm with its base": "str r1, [r2]; .inst 0xe8b2000c",
    "unaligned loads": "str r1, [r2]; ldr r3, [r2, #1]; ldrh r4, [r2, #1]; ldrsh r5, [r2, #3]",
    **{
        f"store {distance} ahead": f"""
            ldr r6, =0xe2833010 @ add r3, #16
            mov r7, #3
        2:  str r6, [pc, #{4 * distance - 8}]; .rept 3; add r3, #1; .endr
            add r6, #16; subs r7, #1; bne 2b
        """
        for distance in (1, 2, 3)
    },
    **{
        f"thumb store {distance} ahead": f"""
            ldr r6, =0x3310 @ adds r3, #16
            mov r7, #3; adr r5, 2f; {THUMB} 2:
            strh r6, [r5, #{2 * distance}]; .rept 3; adds r3, #1; .endr
            adds r6, #16; subs r7, #1; bne 2b
        """
        for distance in (1, 2, 3)
    },
    "stm over the pipeline": """
        ldr r6, =0xe2833010; mov r7, r6; mov r8, r6; adr r5, 2f
        stm r5, {r6-r8}; 2: .rept 3; add r3, #1; .endr
    """,
    "two stores into the pipeline": """
        ldr r6, =0xe2833010; str r6, [pc]; str r6, [pc]; .rept 3; add r3, #1; .endr
    """,
    "a jump refills the pipeline": "ldr r6, =0xe2833010; str r6, [pc]; b 2f; 2: add r3, #1",
}


@pytest.mark.parametrize("name", CORNERS)
def test_corner_cases_leave_the_same_registers(host, tmp_path, name):
    """Each is copied to IWRAM, and starts with a value in r1 and free memory at r2."""
    source = f"""
            b 1f; .space 0xbc
        1:  msr cpsr_c, #0xd2; mov sp, #0; mov lr, #0; msr cpsr_c, #0xdf; mov sp, #0; mov lr, #0
            msr cpsr_c, #0xd3; mov sp, #0; mov lr, #0
            adr r0, case; mov r2, #0x3000000; mov r4, #40
        1:  ldr r3, [r0], #4; str r3, [r2], #4; subs r4, #1; bne 1b
            ldr r1, =0x84832211; mov r2, #0x2000000; mov r3, #0; mov pc, #0x3000000
            .pool
        case:
            {CORNERS[name]}
            b .
            .pool; .space 160
    """
    program = read_elf(build_assembly(source, "-Wl,-Ttext=0x8000000,-N"))
    (tmp_path / "case.gba").write_bytes(program.segments[0].data)
    answer = subprocess.run([host, tmp_path / "case.gba", "300"], capture_output=True, check=True)
    for threshold in None, 0:
        machine = Machine(program, load_target("gba"), translate_after=threshold)
        assert machine.run(instruction_limit=300) is Stop.LIMIT, machine.fault
        assert machine.registers == list(map(int, answer.stdout.split()[1:]))
