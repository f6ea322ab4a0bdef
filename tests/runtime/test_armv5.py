"""The array runs ARMv5TE's new instructions rightly, or leaves them to the processor."""

from systemorph.rtl.dna_fabric.geometry import FPGA
from systemorph.sim.runtime.cosimulate import cosimulate
from systemorph.sw.toolchain.elf import read_elf
from tests.runtime.test_hazards import assemble, checked, quick_settings

LOOPS = {
    "pairs": "ldrd r4, r5, [r0], #8; pld [r0]; add r4, r5; strd r4, r5, [r1, #8]!",
    "halves": "ldr r4, [r0], #4; smultb r5, r4, r4; smulwt r6, r5, r4; eor r7, r6",
    "long": "ldr r4, [r0], #4; smlalbt r8, r9, r4, r4",
    "calls": "ldr r4, [r0], #4; blx in_thumb",
    "refused": "ldr r4, [r0], #4; clz r5, r4; qadd r10, r4, r10; smlabb r11, r4, r5, r11",
}


def test_each_loop_keeps_its_result():
    code = "".join(
        f"""
            ldr r0, =noise; ldr r1, =scratch; mov r2, #400
        {name}:
            {body}; subs r2, #1; bne {name}
        """
        for name, body in LOOPS.items()
    )
    helper = ".thumb; .type in_thumb, %function; in_thumb: push {lr}; adds r3, r4; pop {pc}; .arm"
    elf = assemble(f"{code} exit\n {helper}", "-mcpu=arm946e-s")
    run = checked(cosimulate(quick_settings(elf, {"geometry": FPGA})))
    heads = {region.head for region in run.regions if region.instructions}
    symbol = read_elf(elf).symbol
    assert [name for name in LOOPS if symbol(name) not in heads] == ["refused"]
