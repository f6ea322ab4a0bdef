"""The static check finds a hazard in just those programs that go wrong on QEMU's ARMv4T core."""

from dataclasses import replace

import pytest

from systemorph.sw.toolchain.elf import read_elf
from systemorph.sw.toolchain.interworking import Defect, find_hazards
from tests.guests import build_assembly, build_c, run_qemu

# The word after each call is undefined in the other state.
PROGRAM = """
    ldr r0, =caller; bx r0
    .pool
    .macro function name, state
        .\\state; .balign 4; .global \\name; .type \\name, %function; \\name:
    .endm
    .macro only_arm
        .inst 0x0280de00
    .endm
    .macro only_thumb
        .inst.n 0x46f0, 0xe7ff
    .endm
    function caller, {caller}
    {call}
    only_{caller}
    ldr r0, =done; bx r0
    .pool
    function done, arm
    exit
    .pool
    {helper}
"""
ARM, THUMB = "function helper, arm; ", "function helper, thumb; "
BL = ".balign 4; bl helper"
BY_POINTER = "ldr r3, =helper; b 2f; 1: bx r3; .balign 4; 2: bl 1b"
TAIL = "function tail, arm; mov pc, lr"
RETURN, JUMP, UNTYPED = Defect

CASES = [
    ("thumb", BL, ARM + "bx lr", None),
    ("thumb", BL, ARM + "mov pc, lr", RETURN),
    ("arm", BL, ARM + "mov pc, lr", None),
    ("thumb", BL, ARM + "push {r4, lr}; pop {r4, pc}", RETURN),
    ("thumb", BL, ARM + "push {lr}; ldr pc, [sp], #4", RETURN),
    ("thumb", BL, ARM + "cmp r0, r0; moveq pc, lr; nop; bx lr", RETURN),
    ("thumb", BL, ARM + "tst lr, #1; moveq pc, lr; bx lr", None),
    ("thumb", BL, ARM + "mov r2, lr; .rept 9; nop; .endr; mov pc, r2", RETURN),
    ("thumb", BL, ARM + "bx lr; .word 0xe1a0f00e", None),
    ("thumb", BL, ARM + "mov r0, #0; add pc, pc, r0, lsl #2; nop; bx lr", None),
    ("thumb", BL, ARM + "mov r0, #0; ldr pc, [pc, r0, lsl #2]; nop; .word 1f; 1: bx lr", None),
    ("thumb", BL, ARM + f"b tail; {TAIL}", RETURN),
    ("thumb", BL, ARM + f"mov r0, #1; {TAIL}", RETURN),
    ("thumb", BL, ARM + f"push {{lr}}; bl tail; pop {{lr}}; bx lr; {TAIL}", None),
    ("thumb", BY_POINTER, ARM + "mov pc, lr", RETURN),
    ("arm", BL, THUMB + "push {lr}; pop {pc}", RETURN),
    ("arm", BL, THUMB + "push {lr}; pop {r1}; mov pc, r1", RETURN),
    ("arm", BL, THUMB + "push {lr}; pop {r1}; bx r1", None),
    ("arm", BL, THUMB + "bx pc; nop; .arm; mov pc, lr", None),
    ("arm", "mov lr, pc; ldr pc, =helper", THUMB + "only_thumb; bx lr", JUMP),
    ("arm", "mov lr, pc; ldr pc, =helper", ARM + "bx lr", None),
    ("arm", "ldr r1, =1f; ldr r1, [r1]; mov lr, pc; mov pc, r1; .data; 1: .word helper; .text",
     THUMB + "only_thumb; bx lr", JUMP),
    ("thumb", BL, ".arm; .global helper; helper: only_arm; bx lr", UNTYPED),
]  # fmt: skip


def build(caller, call, helper):
    return build_assembly(PROGRAM.format(caller=caller, call=call, helper=helper))


@pytest.mark.parametrize(("caller", "call", "helper", "defect"), CASES)
def test_a_hazard_is_found_where_qemu_goes_wrong(caller, call, helper, defect):
    elf = build(caller, call, helper)
    certain_first = sorted(find_hazards(read_elf(elf)), key=lambda each: not each.certain)
    assert [each.defect for each in certain_first[:1]] == [defect] * bool(defect)
    assert (run_qemu(elf)[0] != 0) == bool(defect)
    for hazard in certain_first:
        assert hazard.partner.name == ("helper" if defect is JUMP else "caller")
        assert hazard.partner.thumb != hazard.thumb


@pytest.mark.parametrize(
    ("caller", "helper", "is_safe"),
    [
        ("thumb", ARM + "push {r4, lr}; pop {r4, pc}", True),
        ("thumb", ARM + "push {lr}; ldr pc, [sp], #4", True),
        ("arm", THUMB + "push {lr}; pop {pc}", True),
        ("thumb", ARM + "mov pc, lr", False),
    ],
)
def test_from_armv5_on_a_load_of_the_pc_changes_state(caller, helper, is_safe):
    program = replace(read_elf(build(caller, BL, helper)), architecture=4)
    assert (find_hazards(program) == []) == is_safe


@pytest.mark.long
@pytest.mark.parametrize("thumb", [False, True])
def test_the_whole_of_newlib_and_libgcc_is_safe(thumb):
    flags = ["-Wl,--whole-archive,-lc,-lm,-lgcc,--no-whole-archive,-z,muldefs"]
    elf = build_c("int main(void) {}", *flags, "-Wl,--unresolved-symbols=ignore-all", thumb=thumb)
    program = read_elf(elf)
    assert len(program.functions) > 2000
    assert find_hazards(program) == []
