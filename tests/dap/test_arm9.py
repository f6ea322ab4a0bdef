"""ARMv5TE where Unicorn is no guide, the ARM9E-S's cycle counts, and whole programs."""

import pytest

from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.dap.target import load_target
from systemorph.sw.errors import InputError
from systemorph.sw.toolchain.elf import read_elf
from tests.dap.bare import assemble
from tests.guests import build_assembly, build_c, run_qemu

ARM9 = "-mcpu=arm946e-s"


@pytest.mark.parametrize("translate_after", [None, 0])
def test_corner_cases(translate_after):
    cases = [
        ("ldrh r4, [r2, #1]", 0x2211),
        ("ldrsh r4, [r2, #3]", 0x4483),
        ("ldr r4, [r2, #1]", 0x11448322),
        ("mov r4, r2; .inst 0xe8b40030; sub r4, r2", 8),  # ldm r4!, {r4, r5}
        ("mov r4, r2; .inst 0xe8b40018", 0),  # ldm r4!, {r3, r4}
        ("mov r4, r2; .inst 0xe8b40010; sub r4, r2", 4),  # ldm r4!, {r4}
        ("mov r4, r2; .inst 0xe8b40000; sub r4, r2", 64),  # ldm r4!, {}
        ("mov r4, r2; .inst 0xe8a40018; ldr r4, [r2, #4]; sub r4, r2", 0),  # stm r4!, {r3, r4}
        ("mvn r4, #1 << 31; qadd r4, r4, r4; msr cpsr_c, #0xd3; mrs r4, cpsr; lsr r4, #27", 1),
        ("mrc p15, 0, r4, c0, c0, 0", 0x41059461),
        ("mov r3, #9; mcr p15, 0, r3, c9, c1, 1; mrc p15, 0, r4, c9, c1, 1", 9),
        ("1: mrc p15, 0, pc, c7, c14, 3; bne 1b; mov r4, #2", 2),
    ]
    code = "".join(f"{case}; str r4, [r8], #4\n" for case, _ in cases)
    machine = assemble(
        f"ldr r2, =words; ldr r8, =results\n {code} exit\n"
        ".data; .align 2; words: .word 0x44832211, 0; results: .space 100",
        ARM9,
        target="arm9",
        translate_after=translate_after,
    )
    assert machine.run(1000) is Stop.EXITED, machine.fault
    results = memoryview(machine.memory.read(machine.program.symbol("results"), 100)).cast("I")
    assert [(case, result) for (case, _), result in zip(cases, results, strict=False)] == cases


def test_cycles_are_the_manuals():
    cases = {
        "add r0, r1, r2, lsl #2": 1,
        "add r0, r1, r2, lsl r3": 2,
        "clz r0, r1": 1,
        "b 1f; 1:": 3,
        "adr r3, 1f; blx r3; 1:": 1 + 3,
        "ldr r0, [sp]": 1,
        "ldr r0, [sp, r7, lsl #2]": 2,
        "ldr r0, [sp]; add r1, r0": 2 + 1,
        "ldr r0, [sp]; str r0, [sp]": 2 + 1,
        "ldr r0, [sp]; mov r2, r3; add r1, r0": 3,
        "ldrb r0, [sp]; add r1, r0": 3 + 1,
        "ldrh r0, [sp]; mov r2, r3; add r1, r0": 2 + 2,
        "ldrb r0, [sp]; mul r2, r3, r4; add r1, r0": 1 + 2 + 1,
        "adr r3, 1f; str r3, [sp]; ldr pc, [sp]; 1:": 2 + 5,
        "ldrd r0, r1, [sp]": 2,
        "ldrd r0, r1, [sp]; add r2, r1": 3 + 1,
        "ldm sp, {r0}": 2,
        "ldm sp, {r0-r3}; add r4, r0": 4 + 1,
        "ldm sp, {r0-r3}; add r4, r3": 5 + 1,
        "adr r3, 1f; push {r2, r3}; pop {r2, pc}; 1:": 1 + 2 + 6,
        "swp r0, r1, [sp]": 2,
        "mul r0, r1, r2": 2,
        "mul r0, r1, r2; add r3, r0": 3 + 1,
        "mla r0, r1, r2, r0; mla r0, r3, r4, r0": 2 + 2,
        "muls r0, r1, r2": 4,
        "smull r0, r3, r1, r2": 3,
        "umlals r0, r3, r1, r2": 5,
        "smlabb r0, r1, r2, r3": 1,
        "smulwt r0, r1, r2; add r3, r0": 2 + 1,
        "smlaltb r0, r3, r1, r2": 2,
        "qadd r0, r1, r2; add r3, r0": 2 + 1,
        "mrs r0, cpsr": 2,
        "msr cpsr_f, #0": 1,
        "msr cpsr_c, #0xd3": 3,
    }
    apart = "mov r9, #0; mov r9, #0"
    code = "".join(f"start{n}: {case}\n end{n}: {apart}\n" for n, case in enumerate(cases))
    machine = assemble(code, ARM9, target="arm9")

    def cycles(number):
        end, before = machine.program.symbol(f"end{number}"), machine.cycles
        machine.pc = machine.program.symbol(f"start{number}")
        machine.patch(end, False)
        assert machine.run(before + 100) is Stop.TRAP
        return machine.cycles - before

    assert {case: cycles(number) for number, case in enumerate(cases)} == cases


SIGNAL = """
#include <stdio.h>
#define OTHER_STATE __attribute__((noipa, target(OTHER)))
OTHER_STATE int scale(long long wide) { return __builtin_clz((wide >> 20) | 1); }
int (*volatile pointer)(long long) = scale;
short taps[64];
int main(void)
{
    volatile long long sum = 0;
    for (int i = 0; i < 3000; i++) {
        taps[i % 64] += i * 77;
        sum += taps[i % 64] * taps[i * 7 % 64] + scale(sum) * pointer(sum + i);
    }
    printf("%d %d\\n", (int)(sum >> 32), (int)sum);
}
"""


@pytest.mark.parametrize("thumb", [False, True])
def test_a_program_prints_what_qemus_arm946_prints(thumb):
    elf = build_c(SIGNAL, ARM9, f'-DOTHER="{"arm" if thumb else "thumb"}"', thumb=thumb)
    expected = run_qemu(elf, "arm946")
    for target in "arm9", "dap":
        machine = Machine(read_elf(elf), load_target(target))
        assert machine.run() is Stop.EXITED, machine.fault
        assert (machine.exit_code, machine.stdout) == expected


@pytest.mark.parametrize("target", ["arm7tdmi", "gba"])
def test_an_arm7_refuses_the_program(target):
    with pytest.raises(InputError, match=f"ARMv5, but {target} is ARMv4T.*--target arm9"):
        Machine(read_elf(build_assembly("clz r0, r0", ARM9)), load_target(target))
