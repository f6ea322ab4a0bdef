"""Limits, patches, watches, the branch trace and faults."""

import gc
import re
import sys

import pytest

from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.dap.memory import Device
from systemorph.sim.dap.target import load_target
from systemorph.sim.dap.translation import wasm
from systemorph.sw.toolchain.elf import read_elf
from tests.dap.bare import assemble
from tests.guests import build_c

FILL = """
        ldr r2, =table; mov r4, #0
    loop:
        str r4, [r2], #4; add r4, #1; cmp r4, #1000; bne loop
        exit
    .bss; .align 2
    table: .space 4000
"""


def test_limits_are_exact_in_hot_code():
    machine = assemble(FILL, target="arm7tdmi")
    assert machine.run(instruction_limit=2 + 4 * 500 + 2) is Stop.LIMIT
    assert (machine.registers[4], machine.cycles) == (501, 4 + 7 * 500 + 3)
    assert machine.translated_ranges()
    assert machine.run(cycle_limit=4 + 7 * 900 + 5) is Stop.LIMIT
    assert (machine.instructions, machine.cycles) == (2 + 4 * 901, 4 + 7 * 901)
    assert machine.run() is machine.run() is Stop.EXITED


def test_counts_beyond_32_bits():
    machine = assemble(FILL, trace_branches=True)
    machine.cycles = machine.instructions = start = 1 << 33
    assert machine.run() is Stop.EXITED
    assert machine.take_branches()["cycle"].tolist() == [start + 6 + 4 * i for i in range(1000)]


def test_a_patch_traps_fetch_until_it_is_bypassed_or_removed():
    machine = assemble(FILL)
    loop = machine.program.symbol("loop")
    code = machine.memory.read(loop, 4)
    machine.run(instruction_limit=2 + 4 * 500 + 1)
    machine.patch(loop, False)
    for iteration in range(501, 700):
        assert machine.run() is machine.run() is Stop.TRAP
        assert (machine.pc, machine.instructions) == (loop, 2 + 4 * iteration)
        machine.bypass_once()
    assert machine.memory.read(loop, 4) == code
    machine.unpatch(loop, False)
    assert machine.run() is Stop.EXITED

    plain = assemble(FILL)
    plain.run()
    assert machine.snapshot() == plain.snapshot()


def test_a_patch_elsewhere_keeps_translations():
    machine = assemble(FILL)
    machine.run(2000)
    version = machine.translation_version
    machine.patch(machine.program.entry, False)
    assert machine.translation_version == version > 0


def test_a_watch_sees_exactly_its_own_bytes():
    machine = assemble(FILL)
    table = machine.program.symbol("table")
    machine.run(instruction_limit=1000)
    written = machine.watch(table + 4 * 600 + 3, table + 4 * 600 + 4)
    machine.watch(table + 4000, table + 4004)
    machine.unwatch(machine.watch(table, table + 4000))
    machine.run(instruction_limit=2 + 4 * 600)
    assert machine.triggered_watches == []
    machine.run()
    assert machine.triggered_watches == [written]


@pytest.mark.parametrize(
    ("victim", "replacement", "added"),
    [("increment", "add r4, #3", 3 + 1), ("literal", ".word 5", 1 + 5)],
)
def test_a_guest_may_rewrite_hot_code(victim, replacement, added):
    machine = assemble(f"""
            ldr r2, ={victim}; ldr r3, replacement
        increment:
            add r4, #1
            ldr r6, literal; add r4, r6
            add r5, #1; cmp r5, #200; streq r3, [r2]
            cmp r5, #400; bne increment
            exit
        literal: .word 1
        replacement: {replacement}
    """)
    assert machine.run() is Stop.EXITED
    assert machine.registers[4] == 200 * 2 + 200 * added


def test_a_longer_run_holds_no_more_objects():
    """The guest rewrites one hot loop again and again, and another is patched and unpatched."""
    machine = assemble(
        """
            ldr r2, =literal
        outer:
            mov r5, #60
        1:  ldr r6, literal; subs r5, #1; bne 1b
            eor r6, #1; str r6, [r2]; mov r5, #60
        patched:
            subs r5, #1; bne patched
            b outer
        literal: .word 0
        """,
        trace_branches=True,
        translate_after=0,
    )
    patched = machine.program.symbol("patched")

    def objects_after(rounds):
        for _ in range(rounds):
            assert machine.run(machine.cycles + 305) is Stop.LIMIT
            machine.take_branches()
            machine.patch(patched, False)
            machine.unpatch(patched, False)
        wasm.const.cache_clear()  # it has a bound of its own
        gc.collect()
        return sys.getallocatedblocks()

    early, version = objects_after(20), machine.translation_version
    assert objects_after(120) - early < 100
    assert machine.translation_version > version + 120


def test_a_polled_device_is_read_once_for_each_load():
    machine = assemble(
        "mov r2, #0x40000000; 1: ldr r4, [r2]; cmp r4, #300; bne 1b; strb r4, [r2, #4]; exit"
    )
    reads, writes = iter(range(1000)), []
    machine.memory.attach(
        Device(0x4000_0000, 0x4000_0008, lambda *_: next(reads), lambda *args: writes.append(args))
    )
    assert machine.run() is Stop.EXITED
    assert (next(reads), machine.instructions) == (301, 1 + 3 * 301 + 1 + 3)
    assert writes == [(0x4000_0004, 1, 300 & 0xFF)]


def test_branch_events():
    machine = assemble(
        """
            adr r3, callee + 1; mov lr, pc
        call: bx r3
        skipped: beq _start
        done: exit
            .thumb
        callee: push {lr}; pop {r1}
        back: bx r1
        """,
        trace_branches=True,
    )
    machine.run()
    at = machine.program.symbol
    assert machine.take_branches().tolist() == [
        (3, at("call"), at("callee") | 1, 1),
        (6, at("back") | 1, at("skipped"), 2),
        (7, at("skipped"), at("done"), 0),
    ]
    assert len(machine.take_branches()) == 0


def test_snapshots_name_their_first_difference():
    one, other = assemble(FILL), assemble(FILL)
    table = one.program.symbol("table")
    other.memory.buffer[table + 9] = 7
    difference = one.snapshot().first_difference(other.snapshot())
    assert difference == f"memory at {table + 9:#010x}: 0x00 against 0x07"
    other.write_user(13, 4)
    assert one.snapshot().first_difference(other.snapshot()).startswith("r13: ")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return *(volatile int *)(n + 7);", r"in bad: read from 0x00000008.*null pointer"),
        ("for (volatile int *p = &data;; p += 64) *p = n;", r"in bad: write to .*wild pointer"),
        ("volatile int a[50]; a[0] = n; return bad(n + 1) + a[0];", r"in bad: .*stack overflow"),
        ("volatile char a[3 << 20]; a[0] = n; return a[n];", r"in bad: .*stack overflow"),
        ('asm(".inst 0xe12fff33"); return n;', r"in bad: undefined instruction 0xe12fff33"),
        ("return ((int (*)(void))(n - 1))() + 1;", r"in bad: jump to .*null pointer"),
        ("return ((int (*)(void))sbrk(999))() + 1;", r"in bad: jump to .*only zeros"),
        ("char a[8]; memset(a, 65, n * 64); return puts(a);", r"in bad: jump to 0x41414140"),
        ("__builtin_trap();", r"in bad: undefined instruction .*__builtin_trap"),
        ('asm("svc 0"); return n;', r"in bad: software interrupt 0x0.*no operating system"),
        ("return ((int (*)(void))((int)thumb & ~n))();", r"in thumb: .*lost its Thumb bit"),
    ],
)
def test_faults_say_where_and_why(body, message):
    elf = build_c(f"""
        #include <stdio.h>
        #include <string.h>
        #include <unistd.h>
        int data;
        __attribute__((target("thumb"))) int thumb(void) {{ return 1; }}
        __attribute__((noipa)) int bad(int n) {{ {body} }}
        int main(void) {{ return bad(1); }}
    """)
    machine = Machine(read_elf(elf), load_target("dap"))
    assert machine.run(10_000_000) is Stop.FAULT
    assert f"{machine.pc:#010x}" in machine.fault
    assert re.search(message, machine.fault), machine.fault


@pytest.mark.parametrize("jump", ["bxeq r5", "beq 0x700000"])
def test_a_wild_jump_from_hot_code_names_its_source(jump):
    code = f"mov r5, #0x700000; 1: add r4, #1; cmp r4, #500; guilty: {jump}; b 1b"
    slow, fast = assemble(code, translate_after=None), assemble(code)
    assert slow.run() is fast.run() is Stop.FAULT
    assert slow.fault == fast.fault
    assert fast.fault.startswith(f"pc {fast.program.symbol('guilty'):#010x}")


@pytest.mark.parametrize(
    ("loop", "stuck"),
    [
        ("", True),
        ("ldr r0, [sp]; cmp r0, #0; bne 2f", True),
        ("str r2, [sp]; str r3, [sp]", True),
        ("add r0, #1", False),
        ("ldr r0, [sp]; add r0, #1; str r0, [sp]; mov r0, #0", False),
        ("ldr r0, [r2]", False),
        ("mov r0, #0x10; svc 0x123456", False),
    ],
)
def test_only_a_loop_that_changes_and_asks_nothing_is_stuck(loop, stuck):
    machine = assemble(f"mov r2, #0x40000000; 1: {loop}; b 1b; 2: exit")
    machine.memory.attach(Device(0x4000_0000, 0x4000_0004, lambda *_: 0, print))
    for limit in range(100, 106):
        assert machine.run(limit) is Stop.LIMIT
        before = machine.snapshot()
        assert machine.is_stuck() == stuck
        assert machine.snapshot() == before
