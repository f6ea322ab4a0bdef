"""What the ARM7TDMI manual says where oracles differ or are silent, and its cycle counts."""

import pytest

from systemorph.sim.dap.machine import Stop
from systemorph.sim.dap.processor import Mode
from tests.dap.bare import assemble


@pytest.mark.parametrize("translate_after", [None, 0])
@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("ldr r4, [r2, #1]", 0x11448322),
        ("ldrh r4, [r2, #1]", 0x11000022),
        ("ldrsh r4, [r2, #3]", 0x44),
        ("add r2, #2; ldm r2, {r4}", 0x44832211),
        ("str r3, [r2, #3]; ldr r4, [r2]", 7),
        ("add r2, #1; swp r4, r3, [r2]", 0x11448322),
        ("mov r5, #0; 1: .inst 0xe1a0451f; adr r5, 1b; sub r4, r5", 12),  # lsl r4, pc, r5
        ("1: str pc, [r2]; ldr r4, [r2]; adr r5, 1b; sub r4, r5", 12),
        ("1: stm r2, {pc}; ldr r4, [r2]; adr r5, 1b; sub r4, r5", 12),
        ("mov r4, r2; .inst 0xe8b40030", 0x44832211),  # ldm r4!, {r4, r5}
        ("mov r4, r2; .inst 0xe8a40030; ldr r4, [r2]; sub r4, r2", 0),  # stm r4!, {r4, r5}
        ("mov r4, r2; .inst 0xe8a40018; ldr r4, [r2, #4]; sub r4, r2", 8),  # stm r4!, {r3, r4}
        ("mov r4, r2; .inst 0xe9240000; sub r4, r2, r4", 64),  # stmdb r4!, {}
        ("add r4, r2, #64; 1: .inst 0xe9040000; ldr r4, [r2]; adr r5, 1b; sub r4, r5", 12),
        ("add r4, r2, #60; 1: .inst 0xe8040000; ldr r4, [r2]; adr r5, 1b; sub r4, r5", 12),  # da
        ("msr spsr_fc, #0xd3; mov r4, #0; .inst 0xe331f000; add r4, #1; add r4, #2", 3),  # teqp
        ("adr r5, 1f + 1; push {r5}; pop {pc}; 1: mov r4, #5", 5),
        (
            "adr r5, 1f + 1; adr r6, 2f; adr r7, 3f; bx r5; .thumb; 1: push {r6}; pop {pc};"
            "2: movs r4, #6; bx r7; .arm; 3:",
            6,
        ),
    ],
)
def test_corner_cases(code, expected, translate_after):
    machine = assemble(
        f"ldr r2, =words; mov r3, #7; {code}; exit; .data; .align 2; words: .word 0x44832211, 0",
        translate_after=translate_after,
    )
    assert machine.run() is Stop.EXITED, machine.fault
    assert machine.registers[4] == expected


def test_exceptions_bank_registers_and_return():
    machine = assemble(
        """
            b reset; b undefined; b supervisor
        undefined:
            mrs r5, spsr; mov r6, lr; movs pc, lr
        supervisor:
            push {lr}; stmdb sp, {sp}^; ldr r7, [sp, #-4]; mrs r4, cpsr; ldm sp!, {pc}^
        reset:
            msr cpsr_c, #0xd1; mov r8, #1
            msr cpsr_c, #0x10; mov sp, #0x40
            msr cpsr_c, #0x13
            msr cpsr_f, #0x60000000
            adr r0, 1f + 1; adr r1, 2f; bx r0
            .thumb
        1:  .inst.n 0xde00
        after: svc 1
            bx r1
            .arm
        2:  exit
        """,
        "-Wl,-Ttext=0",
    )
    assert machine.run() is Stop.EXITED, machine.fault
    after = machine.program.symbol("after")
    assert machine.registers[4:9] == [0x6000_0093, 0x6000_0030, after, 0x40, 0]
    assert machine.mode is Mode.USR
    assert machine.all_registers()["r8_fiq"] == 1


@pytest.mark.parametrize(
    ("code", "multiplier", "dap", "arm7tdmi"),
    [
        ("add r0, r1, r2, lsl #2", 0, 1, 1),
        ("add r0, r1, r2, lsl r3", 0, 1, 2),
        ("add pc, pc, #0", 0, 1, 3),
        ("ldr r0, [sp]", 0, 1, 3),
        ("ldreq r0, [sp]", 0, 1, 1),
        ("ldr pc, [sp]", 0, 1, 5),
        ("str r0, [sp]", 0, 1, 2),
        ("ldm sp, {r0-r3}", 0, 4, 6),
        ("ldm sp, {r0-r2, pc}", 0, 4, 8),
        ("push {r0-r3}", 0, 4, 5),
        ("swp r0, r1, [sp]", 0, 1, 4),
        ("b .", 0, 1, 3),
        ("beq .", 0, 1, 1),
        ("mul r0, r1, r2", 0xFF, 1, 2),
        ("mul r0, r1, r2", 0xFFFF_FF00, 1, 2),
        ("mul r0, r1, r2", 0x100, 1, 3),
        ("mla r0, r1, r2, r3", 0xFF00_0000, 1, 5),
        ("smull r0, r3, r1, r2", 0xFFFF_FFFF, 1, 3),
        ("umull r0, r3, r1, r2", 0xFFFF_FFFF, 1, 6),
        ("smlal r0, r3, r1, r2", 0x0100_0000, 1, 7),
        (".thumb; muls r2, r1", 0x1_0000, 1, 4),
        (".thumb; lsls r2, r1", 0, 1, 2),
    ],
)
def test_cycles(code, multiplier, dap, arm7tdmi):
    for target, cycles in ("dap", dap), ("arm7tdmi", arm7tdmi):
        machine = assemble(code, target=target)
        machine.registers[2], machine.thumb = multiplier, "thumb" in code
        assert machine.run(instruction_limit=1) is Stop.LIMIT
        assert machine.cycles == cycles
