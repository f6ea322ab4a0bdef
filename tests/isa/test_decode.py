from itertools import combinations

import pytest

from systemorph.sw.isa.arm import ARM
from systemorph.sw.isa.decode import decode
from systemorph.sw.isa.idioms import flow_in_context
from systemorph.sw.isa.ir import Access, Const, Flags, Flow, Op, Reg, Temp, Uop
from systemorph.sw.isa.listing import disassemble
from systemorph.sw.isa.riscv.compressed import COMPRESSED
from systemorph.sw.isa.riscv.standard import STANDARD
from systemorph.sw.isa.thumb import THUMB
from systemorph.sw.isa.version5 import ARM_ADDITIONS, THUMB_ADDITIONS, UNCONDITIONAL


@pytest.mark.parametrize(
    ("tables", "width"),
    [
        *(((ARM, ARM_ADDITIONS), 28), ((UNCONDITIONAL,), 28), ((THUMB, THUMB_ADDITIONS), 16)),
        *(((STANDARD,), 32), ((COMPRESSED,), 16)),
    ],
)
def test_patterns_have_the_right_width_and_never_overlap(tables, width):
    patterns = [pattern for table in tables for pattern in table.patterns]
    for pattern in patterns:
        assert sum(character not in " []" for character in pattern.text) == width, pattern.text
    for one, other in combinations(patterns, 2):
        assert (one.bits ^ other.bits) & one.mask & other.mask, (one.text, other.text)


@pytest.mark.parametrize(
    ("encoding", "text", "uops"),
    [
        (
            0xE0810102,
            "add r0, r1, r2, lsl #2",
            [Uop(Op.LSL, Temp(0), (Reg(2), Const(2))), Uop(Op.ADD, Reg(0), (Reg(1), Temp(0)))],
        ),
        (0xE1500001, "cmp r0, r1", [Uop(Op.SUB, None, (Reg(0), Reg(1)), Flags.NZCV)]),
        (
            0xE59F0004,
            "ldr r0, [pc, #4]",
            [Uop(Op.LOAD, Reg(0), (Const(0x800C),), access=Access.WORD)],
        ),
        (
            0xEE612F13,
            "mcr p15, #3, r2, c1, c3, #0",
            [Uop(Op.TO_COPROCESSOR, None, tuple(map(Const, (15, 3, 1, 3, 2))))],
        ),
        (
            0xEE712713,
            "mrc p7, #3, r2, c1, c3, #0",
            [Uop(Op.FROM_COPROCESSOR, None, tuple(map(Const, (7, 3, 1, 3, 2))))],
        ),
        (
            0xEE912703,
            "cdp p7, #9, c2, c1, c3, #0",
            [Uop(Op.COPROCESSOR_OPERATION, None, tuple(map(Const, (7, 9, 1, 3, 2))))],
        ),
    ],
)
def test_instructions_decode_plainly(encoding, text, uops):
    instruction = decode(0x8000, encoding, False)
    assert list(instruction.uops) == uops
    assert disassemble(instruction) == text


@pytest.mark.parametrize(
    ("encoding", "thumb"),
    [
        pytest.param(0xE12FFF33, False, id="blx r3"),
        pytest.param(0xFA000000, False, id="blx label"),
        pytest.param(0xE16F0F11, False, id="clz"),
        pytest.param(0xE1C200D0, False, id="ldrd"),
        pytest.param(0xE3000001, False, id="movw"),
        pytest.param(0x4798, True, id="thumb blx r3"),
        pytest.param(0xE800, True, id="thumb blx suffix"),
        pytest.param(0xB2C0, True, id="uxtb"),
        pytest.param(0xBF08, True, id="it"),
    ],
)
def test_later_architectures_are_undefined(encoding, thumb):
    instruction = decode(0x8000, encoding, thumb)
    assert [uop.op for uop in instruction.uops] == [Op.UNDEFINED]
    assert disassemble(instruction).startswith(".inst")


@pytest.mark.parametrize(
    ("encodings", "thumb", "flow"),
    [
        pytest.param([0xE1A0E00F, 0xE12FFF13], False, Flow.CALL, id="mov lr, pc; bx r3"),
        pytest.param([0xE1A0E00F, 0xE49DF004], False, Flow.CALL, id="mov lr, pc; pop {pc}"),
        pytest.param([0xE1A0E000, 0xE12FFF13], False, Flow.BRANCH, id="mov lr, r0; bx r3"),
        pytest.param([0xBC02, 0x4708], True, Flow.RETURN, id="pop {r1}; bx r1"),
        pytest.param([0xBC08, 0xB004, 0x4718], True, Flow.RETURN, id="pop {r3}; add sp; bx r3"),
        pytest.param([0xBC02, 0x4718], True, Flow.BRANCH, id="pop {r1}; bx r3"),
    ],
)
def test_calls_and_returns_of_several_instructions(encodings, thumb, flow):
    size = 2 if thumb else 4
    *before, branch = (decode(0x8000 + size * i, word, thumb) for i, word in enumerate(encodings))
    assert flow_in_context(branch, before[::-1]) is flow
