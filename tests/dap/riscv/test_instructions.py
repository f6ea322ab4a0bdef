"""Random RV32IMAC instructions of every class: interpreted, translated, and in Unicorn."""

import random

import pytest
from capstone import CS_ARCH_RISCV, CS_MODE_RISCV32, CS_MODE_RISCVC, Cs
from unicorn import UC_ARCH_RISCV, UC_HOOK_INTR, UC_MODE_RISCV32, Uc, UcError, riscv_const

from systemorph.sim.dap.machine import Stop
from systemorph.sw.isa.ir import MASK, Flow, Op, Reg
from systemorph.sw.isa.listing import disassemble
from systemorph.sw.isa.riscv.builder import size_of
from systemorph.sw.isa.riscv.compressed import COMPRESSED
from systemorph.sw.isa.riscv.rv32 import RV32, decode
from systemorph.sw.isa.riscv.standard import STANDARD
from tests.dap.bare import (
    CODE,
    DATA,
    DATA_SIZE,
    blank_machine,
    interpreted,
    random_word,
    small_target,
)

HERE = CODE + 0x800
REGISTERS = range(riscv_const.UC_RISCV_REG_X1, riscv_const.UC_RISCV_REG_X31 + 1)
# test_traps.py has these.
SYSTEM = "_fence_or_wait", "_call_environment", "_return_from_trap", "_access_csr"
PATTERNS = [
    pattern
    for pattern in (*STANDARD.patterns, *COMPRESSED.patterns)
    if pattern.handler.__name__ not in SYSTEM
]


def random_instruction(rng, pattern, address):
    encoding = rng.getrandbits(32)
    if rng.random() < 0.3:  # x0, equal registers and small immediates
        encoding &= rng.getrandbits(32) & rng.getrandbits(32)
    encoding = encoding & ~pattern.mask | pattern.bits
    return decode(address, encoding % (1 << 8 * size_of(encoding)))


def code_of(instruction):
    return instruction.encoding.to_bytes(instruction.size, "little")


def unicorn(data):
    """Also returns the list that its exceptions go into."""
    oracle, exceptions = Uc(UC_ARCH_RISCV, UC_MODE_RISCV32), []
    oracle.mem_map(CODE, 0x1000)
    oracle.mem_map(DATA, DATA_SIZE)
    oracle.mem_write(DATA, data)
    oracle.hook_add(
        UC_HOOK_INTR, lambda _, cause, __: exceptions.append(cause) or oracle.emu_stop()
    )
    return oracle, exceptions


def step_unicorn(oracle, instruction, registers):
    oracle.mem_write(instruction.address, code_of(instruction) + b"\1\0" * 2)
    oracle.ctl_remove_cache(CODE, CODE + 0x1000)
    for register, value in zip(REGISTERS, registers[1:], strict=True):
        oracle.reg_write(register, value)
    try:
        oracle.emu_start(instruction.address, MASK, count=1)
    except UcError:  # it fetches from a jump's target before it stops
        assert instruction.flow is not Flow.NEXT, disassemble(instruction)


def step(machine, instruction, registers):
    machine.memory.write(instruction.address, code_of(instruction))
    machine.pc, machine.registers, machine.fault = instruction.address, registers, None
    return machine.run(instruction_limit=machine.instructions + 1)


@pytest.mark.parametrize("cases", [40, pytest.param(3000, marks=pytest.mark.long)])
@pytest.mark.parametrize("pattern", PATTERNS, ids=lambda p: f"{p.handler.__name__[1:]} {p.text}")
def test_agrees_with_unicorn(pattern, cases):
    rng = random.Random(pattern.text)
    data = rng.randbytes(DATA_SIZE)
    slow, fast = (blank_machine(b"", data, isa=RV32, translate_after=n) for n in (None, 0))
    oracle, exceptions = unicorn(data)
    compared = translated = 0
    while compared < cases:
        instruction = random_instruction(rng, pattern, HERE + 2 * rng.randrange(64))
        context, first = (
            f"{disassemble(instruction)} ({instruction.encoding:#x})",
            instruction.uops[0],
        )
        is_atomic = first.op in (Op.RESERVE, Op.STORE_CONDITIONAL, Op.BEGIN_ATOMIC)
        registers = [0, *(random_word(rng) for _ in REGISTERS)]
        if instruction.accesses or is_atomic:
            if type(first.sources[0]) is not Reg:
                continue
            offset = rng.randrange(64) * (4 if is_atomic else rng.choice([1, 4, 4]))
            offset -= first.sources[1].value % 4 if first.op is Op.ADD else 0
            registers[first.sources[0].number] = DATA + 0x8000 + offset
        if first.op in (Op.UNDEFINED, Op.SOFTWARE_INTERRUPT):
            continue
        if first.op is Op.STORE_CONDITIONAL and rng.random() < 0.5:
            reserve = decode(HERE - 4, 0x1000202F | first.sources[0].number << 15)
            step_unicorn(oracle, reserve, registers)
            assert step(slow, reserve, registers) is step(fast, reserve, registers)

        step_unicorn(oracle, instruction, registers)
        assert not exceptions, context
        expected = [0, *map(oracle.reg_read, REGISTERS)], oracle.mem_read(DATA, DATA_SIZE)
        fast.drop_translations()
        fast.patch(instruction.following, False)
        with interpreted(fast) as locations:
            for machine in slow, fast:
                assert step(machine, instruction, registers) is Stop.LIMIT, context
                assert (machine.registers, machine.memory.read(DATA, DATA_SIZE)) == expected, (
                    context
                )
                assert machine.pc == oracle.reg_read(riscv_const.UC_RISCV_REG_PC), context
        fast.unpatch(instruction.following, False)
        compared, translated = compared + 1, translated + (not locations)
    assert is_atomic or translated > cases / 3


@pytest.mark.parametrize("caches", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_random_loops_run_alike_translated_in_slices_that_end_anywhere(seed, caches):
    rng, pointers = random.Random(seed), (Reg(2), Reg(8))
    code = b""
    while len(code) < 400:
        instruction = random_instruction(rng, rng.choice(PATTERNS), CODE)
        uops = instruction.uops
        if instruction.compares and instruction.size == 4:  # over two compressed additions
            code += code_of(decode(0, instruction.encoding & 0x01FFF07F | 0x400)) + b"\x85\x05" * 2
        elif (
            instruction.flow is Flow.NEXT
            and uops[0].op not in (Op.UNDEFINED, Op.SOFTWARE_INTERRUPT, Op.STORE_CONDITIONAL)
            and not any(uop.target in (*pointers, Reg(9)) for uop in uops)
            and (not instruction.accesses or uops[0].sources[0] in pointers)
        ):
            code += code_of(instruction)
    code += b"\x82\x84"  # jr s1
    data, target = rng.randbytes(DATA_SIZE), small_target("dap", caches)
    slow, fast = machines = [
        blank_machine(code, data, target, RV32, trace_branches=True, translate_after=threshold)
        for threshold in (None, 1)
    ]
    for _ in range(8):
        registers = [0, *(random_word(rng) for _ in REGISTERS)]
        registers[2], registers[8], registers[9] = DATA + 0x8000, DATA + 0x4000, CODE
        limit = slow.cycles + rng.randrange(1000)
        for machine in machines:
            machine.registers = registers
            assert machine.run(limit) is Stop.LIMIT, machine.fault
        assert slow.snapshot().first_difference(fast.snapshot()) is None
        assert (slow.cycles, slow.instructions) == (fast.cycles, fast.instructions)
        assert slow.take_branches().tolist() == fast.take_branches().tolist()
    assert fast.translation_version > 0


@pytest.mark.long
def test_capstone_has_no_integer_instruction_for_a_compressed_encoding_that_we_refuse():
    """Unicorn is no judge of this: it raises nothing for many that are reserved."""
    capstone = Cs(CS_ARCH_RISCV, CS_MODE_RISCV32 | CS_MODE_RISCVC)
    for encoding in range(1 << 16):
        if size_of(encoding) == 2 and decode(HERE, encoding).uops[0].op is Op.UNDEFINED:
            for _, _, name, operands in capstone.disasm_lite(encoding.to_bytes(2, "little"), 0):
                shifts_by_32 = name in ("c.slli", "c.srli", "c.srai") and encoding & 0x1000
                adds_nothing = name in ("c.lui", "c.addi16sp") and not encoding & 0x107C
                assert name.startswith(("c.f", "c.unimp")) or shifts_by_32 or adds_nothing, operands
