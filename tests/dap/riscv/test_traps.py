"""Machine-mode CSRs and traps, by the privileged manual and beside QEMU; and faults, in words."""

import struct

import pytest

from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.dap.target import load_target
from systemorph.sw.toolchain.elf import read_elf
from tests.guests import build_riscv_assembly, run_riscv_qemu

# Each leaves a word in s0. The handler leaves mcause there, mtval in s1 and mstatus in s2.
CASES = {
    "ecall": 11,
    "ebreak": 3,
    ".word 0xffffffff": 2,
    "csrr t0, 0x7c0": 2,
    "csrw mhartid, zero": 2,
    "csrr s0, mhartid": 0,
    "li t0, 0x1234; csrw 0xc00, t0": 2,
    "li t1, 0xf00; lw t0, 4(t1); add s0, s0, s1": 5 + 0xF04,
    "li t1, 0xf00; sh t0, 2(t1); add s0, s0, s1": 7 + 0xF02,
    "li t1, 0xf00; li t0, 9; lw t0, 0(t1); mv s0, t0": 9,
    "la t1, word + 2; lr.w t0, (t1)": 4,
    "la t1, word; li t0, 7; sc.w s0, t0, (t1)": 1,
    "la t1, word; lr.w t0, (t1); addi t0, t0, 7; sc.w s0, t0, (t1); lw t0, (t1); or s0, s0, t0": 7,
    "1: ecall; la t0, 1b + 4; csrr s0, mepc; sub s0, s0, t0": 0,
    "csrsi mstatus, 8; ecall; csrrci s0, mstatus, 8; andi s0, s0, 0x88": 0x88,
    "csrsi mstatus, 8; ecall; csrci mstatus, 8; mv s0, s2": 0x1880,
    "csrwi mscratch, 21; csrs mscratch, s0; csrci mscratch, 4; csrr s0, mscratch": 2**32 - 5,
    "csrwi mscratch, 5; csrrw s0, mscratch, s0; csrr t0, mscratch; add s0, s0, t0": 4,
    "fence; fence.i; li s0, 1": 1,
    "csrr s0, misa; li t0, 0xc0001105; and s0, s0, t0": 0x40001105,
}
PROGRAM = """
        la t0, handler; csrw mtvec, t0; la s3, results
        {}
        la s0, results
    1:  li a0, 3; mv a1, s0; semihost; addi s0, s0, 1; bne s0, s3, 1b
        exit
        .balign 4
    handler:
        csrr s0, mcause; csrr s1, mtval; csrr s2, mstatus
        csrr t6, mepc; addi t6, t6, 4; csrw mepc, t6; mret
        .data; word: .word 0, 0; results: .space 256
"""


def start(code, **options):
    return Machine(read_elf(build_riscv_assembly(code)), load_target("dap"), **options)


def all_cases():
    steps = (f".option norvc; li s0, -1; {case}; sw s0, (s3); addi s3, s3, 4" for case in CASES)
    return PROGRAM.format("\n".join(steps))


def results(output):
    return dict(zip(CASES, struct.unpack(f"<{len(CASES)}I", output), strict=True))


@pytest.mark.parametrize("threshold", [None, 0])
def test_csrs_and_traps_follow_the_manual(threshold):
    machine = start(all_cases(), translate_after=threshold)
    assert machine.run(10_000) is Stop.EXITED, machine.problem
    assert results(machine.stdout) == CASES


@pytest.mark.long
def test_qemu_reads_the_manual_as_we_do():
    assert results(run_riscv_qemu(build_riscv_assembly(all_cases(), "-Wl,-N"))[1]) == CASES


def test_the_counters_follow_the_instructions_and_can_be_set():
    machine = start("""
        nop; nop; rdinstret s0; rdcycle s1; rdtime s2
        li t0, -2; csrw minstret, t0; nop; csrr s3, minstret; rdinstreth s4; rdcycleh s5; exit
    """)
    assert machine.run() is Stop.EXITED
    found = machine.all_registers()
    assert [found[f"s{number}"] for number in range(6)] == [2, 3, 4, 2**32 - 1, 1, 0]


@pytest.mark.parametrize(
    ("code", "problem"),
    [
        ("ecall", "in _start: ecall, but there is no operating system or trap handler"),
        ("c.ebreak", "in _start: ebreak; GCC puts it"),
        (".word 0x00b57553", "illegal instruction 0x00b57553; it is data, or code for more than"),
        ("csrr t0, satp", "CSR 0x180 does not exist here"),
        ("sw t0, 8(zero)", "write to 0x00000008, which is not mapped (null pointer)"),
        ("li t0, 0x4000; jr t0", "in _start: jump to 0x00004000, which is not mapped"),
        ("addi t1, sp, -2; amoadd.w t0, t0, (t1)", "which is misaligned"),
        ("1: addi sp, sp, -2048; sw ra, (sp); j 1b", "stack overflow"),
        ("la t0, 1f; csrw mtvec, t0; .balign 4; 1: unimp", "illegal instruction"),
        ("la t0, _start; csrw mtvec, t0; li a0, 4; li a1, 0; semihost", "read from 0x00000000"),
        ("1: wfi; j 1b", "endless loop, and needs --oslib=semihost"),
        ("li t1, -1; 1: rdcycle t0; sltu t0, t0, t1; bnez t0, 1b", "raise --max-cycles"),
    ],
)
def test_what_goes_wrong_is_named(code, problem):
    machine = start(code)
    machine.run(2000)
    assert problem in machine.problem


def test_a_program_that_expects_interrupts_is_warned():
    machine = start("li t0, 0x80; csrs mie, t0; csrsi mstatus, 8; exit")
    machine.run()
    assert "for RISC-V there are no devices" in machine.peripherals.warnings()[0]
