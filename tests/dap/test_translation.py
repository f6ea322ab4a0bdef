"""Random programs give the same state, counts and branches whether interpreted or translated."""

import random

import pytest

from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.dap.target import load_target
from systemorph.sim.dap.translation import runner
from systemorph.sw.isa.arm import ARM
from systemorph.sw.isa.decode import decode
from systemorph.sw.isa.ir import SP, Flow, Op, Reg
from systemorph.sw.isa.thumb import THUMB
from systemorph.sw.isa.version5 import ARM_ADDITIONS
from systemorph.sw.toolchain.elf import read_elf
from tests.dap.bare import (
    CODE,
    DATA,
    DATA_SIZE,
    blank_machine,
    random_encoding,
    random_word,
    small_board,
    small_target,
)
from tests.guests import build_assembly, build_c

POINTERS = (Reg(6), Reg(7), Reg(SP))
LEFT_OUT = {Op.UNDEFINED, Op.SOFTWARE_INTERRUPT, Op.WRITE_STATUS, Op.WRITE_USER}
LEFT_OUT |= {Op.TO_COPROCESSOR, Op.FROM_COPROCESSOR, Op.COPROCESSOR_OPERATION}
WRITE_FLAGS = 0xE128F000  # msr cpsr_f, r0


def keeps_running(instruction):
    """Whether it leaves the pointers pointing at data, and accesses memory only through them."""
    uops = instruction.uops
    if instruction.flow is not Flow.NEXT or any(uop.op in LEFT_OUT for uop in uops):
        return False
    if not any(uop.access for uop in uops):
        return not any(uop.target in POINTERS for uop in uops)
    addressing = [
        source
        for uop in uops
        for source in (uop.sources[:1] if uop.access else uop.sources)
        if isinstance(source, Reg)
    ]
    masked = any(uop.op is Op.LSR and uop.sources[1].value > 24 for uop in uops)
    loads_pointer = any(uop.target in POINTERS and uop.op is Op.LOAD for uop in uops)
    strays = {source for source in addressing if source not in POINTERS}
    plain = not strays and len(set(addressing)) <= 1
    return not loads_pointer and (plain or (masked and len(strays) == 1 < len(set(addressing))))


def branch(source, target, cond, thumb):
    offset = target - source - 2
    if not thumb:
        return cond << 28 | 0x0A000000 | offset & 0xFFFFFF
    return 0xE000 | offset & 0x7FF if cond == 14 else 0xD000 | cond << 8 | offset & 0xFF


def load_constant(rng, thumb):
    """movs in Thumb; mov or mvn, with any rotation, in ARM."""
    register, byte = rng.randrange(4), rng.choice([0, 1, 2, 32, 128, 255])
    if thumb:
        return 0x2000 | register << 8 | byte
    rotation = rng.choice([0, 0, 1, rng.randrange(16)])
    return rng.choice([0xE3A00000, 0xE3E00000]) | register << 12 | rotation << 8 | byte


def random_loop(rng, thumb, version):
    patterns = (THUMB if thumb else ARM).patterns
    if version == 5 and not thumb:
        patterns = patterns + 2 * ARM_ADDITIONS.patterns
    length, words = rng.randrange(4, 50), []
    few_registers = rng.choice([0xFFFFFFFF, 0xFFDB if thumb else 0xFFF33FF3])
    constants = rng.choice([0, 0.3])  # for shifts by 0 and 32, and equal operands
    while len(words) < length:
        if rng.random() < 0.15:
            target = rng.randrange(0 if rng.random() < 0.2 else len(words), length + 1)
            if target != len(words):
                words.append(branch(len(words), target, rng.randrange(14), thumb))
        elif not thumb and rng.random() < 0.01:
            words.append(WRITE_FLAGS)
        elif rng.random() < constants:
            words.append(load_constant(rng, thumb))
        else:
            encoding = random_encoding(rng, rng.choice(patterns), thumb) & few_registers
            if keeps_running(decode(CODE, encoding, thumb, version)):
                words.append(encoding)
    words.append(branch(length, 0, 14, thumb))
    return b"".join(word.to_bytes(2 if thumb else 4, "little") for word in words)


def compare(seed):
    """Returns whether any of the program was translated."""
    rng = random.Random(seed)
    thumb = rng.random() < 0.4
    target = rng.choice(
        ["dap", "arm7tdmi", "arm9", small_target("dap", caches=True), small_board(rng)]
    )
    code, data = random_loop(rng, thumb, 5 if target == "arm9" else 4), rng.randbytes(DATA_SIZE)
    slow, fast = machines = [
        blank_machine(code, data, target, trace_branches=True, translate_after=threshold)
        for threshold in (None, rng.choice([0, 1, 1, 16]))
    ]
    for _ in range(6):
        registers, flags = [random_word(rng) for _ in range(15)], rng.randrange(16)
        for pointer in POINTERS:
            registers[pointer.number] = DATA + 0x8000 + rng.choice([4, 4, 4, 1]) * rng.randrange(64)
        limits = slow.cycles + rng.randrange(4000), slow.instructions + rng.randrange(500)
        stops = []
        for machine in machines:
            machine.registers, machine.flags = registers, flags
            machine.pc, machine.thumb = CODE, thumb
            stops.append(machine.run(*limits))
        assert slow.snapshot().first_difference(fast.snapshot()) is None, seed
        assert (slow.cycles, slow.instructions) == (fast.cycles, fast.instructions), seed
        assert slow.take_branches().tolist() == fast.take_branches().tolist(), seed
        if stops != [Stop.LIMIT] * 2:
            break
    return fast.translation_version > 0


@pytest.mark.parametrize(
    "seeds", [range(150), pytest.param(range(150, 10_000), marks=pytest.mark.long)], ids=str
)
def test_translation_changes_nothing(seeds):
    assert sum(map(compare, seeds)) > 0.8 * len(seeds)


def assert_alike(program, target, limits, **options):
    """Returns the translated machine."""
    slow, fast = (
        Machine(program, target, trace_branches=True, translate_after=threshold, **options)
        for threshold in (None, 1)
    )
    profiles = slow.profile_functions(), fast.profile_functions()
    for limit in limits:
        assert slow.run(limit) is fast.run(limit)
        assert (slow.cycles, slow.instructions) == (fast.cycles, fast.instructions)
        assert (slow.all_registers(), slow.lowest_sp) == (fast.all_registers(), fast.lowest_sp)
        assert slow.take_branches().tolist() == fast.take_branches().tolist()
    assert slow.snapshot().first_difference(fast.snapshot()) is None
    assert profiles[0].cycles() == profiles[1].cycles()
    assert profiles[0].calls() == profiles[1].calls()
    assert fast.translation_version > 0
    return fast


def random_limits(seed, last, longest):
    rng, limit = random.Random(seed), 0
    while limit < last:
        limit += rng.choice([1, rng.randrange(1, 40), rng.randrange(1, longest)])
        yield limit


@pytest.mark.parametrize(
    ("start", "body", "turn"),
    [
        ("ldr r2, =table", "ldr r3, [r2], #4; add r4, r3", "add r2, #1"),
        ("ldr r2, =table", "strh r5, [r2], #2", "ldr r2, =spare"),
        ("ldr r2, =spare + 2000", "str r6, [r2, #-4]!", "ldr r2, =last + 4"),
        ("sub r2, sp, #2000", "ldrb r3, [r2], #16; add r4, r3", ""),
        ("sub r2, sp, #2000", "ldm r2!, {r0, r1, r3, r4, r9}", ""),
        ("ldr r2, =table", "ldr r3, [r2, r7, lsl #2]; add r4, r3; add r7, #1", "mvn r7, #40"),
    ],
    ids=["unaligned", "moved", "into code", "off the end", "half off the end", "index"],
)
def test_a_hot_access_may_stop_being_plain(start, body, turn):
    """`turn` runs once the inner loop has been translated."""
    code = f"""
            ldr r6, last; add r6, #1; {start}
        outer:
            mov r5, #16
        inner:
            {body}; subs r5, #1; bne inner
        last:
            add r8, #1
            cmp r8, #10; bne 1f; {turn}
        1:  cmp r8, #40; blo outer
            exit
            .ltorg
        spare: .space 4000
            .data
        table: .rept 2000; .word . - table; .endr
    """
    assert_alike(read_elf(build_assembly(code)), small_target("dap"), range(97, 8000, 397))


REWRITER = """
        ldr r2, =store; ldr r3, =0xe2844000 @ add r4, r4, #0
        ldr r7, =1664525
    again:
        mla r6, r7, r6, r7; orr r1, r3, r6, lsr #24
        lsl r0, r6, #6; asrs r0, #29; moveq r0, #-1 @ from -4 to 3, but never the store itself
        tst r6, #0xf0000
        .rept 4; add r4, #1; .endr
    store:
        streq r1, [r2, r0, lsl #2]
        .rept 3; add r4, #1; .endr
        b again
"""


@pytest.mark.parametrize("target", ["dap", "arm7tdmi", "arm9"])
def test_code_that_rewrites_itself_runs_alike_in_slices_that_end_anywhere(target):
    fast = assert_alike(
        read_elf(build_assembly(REWRITER)), small_target(target), random_limits(target, 20_000, 900)
    )
    assert fast.fault is None


def test_the_optimising_compiler_changes_nothing(monkeypatch):
    monkeypatch.setattr(runner, "_OPTIMISE_AFTER", 0.01)
    compilers, store = [], runner.Store
    monkeypatch.setattr(
        runner, "Store", lambda *given: compilers.append(given[-1]) or store(*given)
    )
    assert sum(map(compare, range(12))) >= compilers.count(True) / 2 >= 4
    compilers.clear()
    assert_alike(read_elf(build_assembly(REWRITER)), small_target("dap"), [6000])
    assert compilers[:3] == [False, True, False]


CALLS = """
    int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
    __attribute__((target("arm"))) int mix(int n) { return n * 0x01234567 >> 9; }
    int (*const table[])(int) = {fib, mix};
    void _start(void)
    {
        static volatile short sums[8];
        for (unsigned i = 0;; i++)
            sums[i % 8] += table[i & 1](i % 7);
    }
"""


@pytest.mark.parametrize("target", ["gba", "caches", "arm9"])
def test_calls_are_timed_and_profiled_alike_in_slices_that_end_anywhere(target):
    places = "-Wl,-Ttext=0x8000000,-Tdata=0x2000000"
    program = read_elf(build_c(CALLS, "-O1", "-nostartfiles", places, thumb=True))
    target = load_target("dap", caches=True) if target == "caches" else load_target(target)
    assert_alike(program, target, random_limits(1, 20_000, 900), track_stack=True)
