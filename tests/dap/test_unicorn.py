"""Random instructions of every class, one at a time: interpreted, translated, and in Unicorn.

Where the real cores differ from Unicorn, or the result is unpredictable, test_manual.py decides.
"""

import random
import struct
from contextlib import suppress

import pytest
from unicorn import (
    UC_ARCH_ARM,
    UC_ERR_FETCH_UNMAPPED,
    UC_HOOK_INTR,
    UC_HOOK_MEM_READ,
    UC_HOOK_MEM_WRITE,
    UC_MODE_ARM,
    Uc,
    UcError,
    arm_const,
)

from systemorph.sim.dap.machine import Stop
from systemorph.sim.dap.processor import Mode
from systemorph.sw.isa.arm import ARM
from systemorph.sw.isa.decode import decode
from systemorph.sw.isa.ir import Op
from systemorph.sw.isa.listing import disassemble
from systemorph.sw.isa.thumb import THUMB
from systemorph.sw.isa.version5 import ARM_ADDITIONS, THUMB_ADDITIONS, UNCONDITIONAL
from tests.dap.bare import (
    CODE,
    DATA,
    DATA_SIZE,
    blank_machine,
    interpreted,
    random_encoding,
    random_word,
)

CASES = 100
TRANSLATED_EVERY = 4  # cases; each takes a module of its own
FLAG_BITS = {4: 0xF000_0000, 5: 0xF800_0000}
CORES = {4: ("dap", arm_const.UC_CPU_ARM_TI925T), 5: ("arm9", arm_const.UC_CPU_ARM_926)}
SPANS = [(CODE, 0x1000), (DATA, DATA_SIZE + 0x1000)]
REGISTERS = [getattr(arm_const, f"UC_ARM_REG_R{number}") for number in range(15)]
# These raise exceptions, or are halves of a BL, which Unicorn treats as one instruction.
LEFT_OUT = (
    "_software_interrupt",
    "_coprocessor_transfer",
    "_coprocessor_operation",
    "_call_high",
    "_call_low",
    "_call_arm_low",
)
CHANGED_IN_VERSION_5 = ("_transfer_immediate", "_block_transfer", "_push_pop", "_write_status")
CLASSES = [
    pytest.param(
        pattern,
        thumb,
        version,
        id=f"v{version} {name[1:]} {pattern.text}",
        marks=() if version == since or name.startswith(CHANGED_IN_VERSION_5) else pytest.mark.long,
    )
    for table, thumb, since in (
        *((ARM, False, 4), (THUMB, True, 4)),
        *((ARM_ADDITIONS, False, 5), (UNCONDITIONAL, False, 5), (THUMB_ADDITIONS, True, 5)),
    )
    for version in range(since, 6)
    for pattern in table.patterns
    if (name := pattern.handler.__name__) not in LEFT_OUT
]


def is_comparable(instruction, name):
    encoding, ops = instruction.encoding, {uop.op for uop in instruction.uops}
    rn, rd, rs, rm = (encoding >> shift & 15 for shift in (16, 12, 8, 0))
    if Op.UNDEFINED in ops:
        return False
    if name in ("_block_transfer", "_push_pop"):
        listed = 0xFFFF if not instruction.thumb else 0x1FF if name == "_push_pop" else 0xFF
        if not encoding & listed:
            return False
    if instruction.thumb:
        if name == "_block_transfer":
            return not encoding >> (rs & 7) & 1
        return name != "_high_register" or encoding & 0xC0 != 0
    if name.startswith("_alu"):
        opcode = encoding >> 21 & 15
        if (opcode in (13, 15) and rn) or (8 <= opcode <= 11 and rd):  # should-be-zero fields
            return False
        if Op.RETURN_FROM_EXCEPTION in ops and opcode not in (2, 13):
            return False  # Unicorn restores the CPSR only for SUBS and MOVS
        return name != "_alu_shift_by_register" or 15 not in (rn, rd, rs, rm)
    if name.startswith(("_transfer", "_halfword")):
        writes_back = encoding >> 21 & 1 or not encoding >> 24 & 1
        loads_word = instruction.uops[-1].op is Op.JUMP and name.startswith("_transfer")
        return not (writes_back and rn in (rd, 15)) and (rd != 15 or loads_word)
    if name == "_block_transfer":
        stores_pc = not encoding >> 20 & 1 and encoding >> 15 & 1
        user_bank = bool(ops & {Op.READ_USER, Op.WRITE_USER})
        return not stores_pc and not (encoding >> 21 & 1 and (encoding >> rn & 1 or user_bank))
    if name.startswith("_pair"):
        writes_back = encoding >> 21 & 1 or not encoding >> 24 & 1
        loads_offset = name == "_pair_register" and rm & ~1 == rd
        return not (writes_back and rn & ~1 == rd) and not loads_offset
    if name == "_multiply_halves":
        opcode = encoding >> 21 & 3
        accumulates = opcode in (0, 2) or (opcode == 1 and not encoding >> 5 & 1)
        return (opcode != 2 or rn != rd) if accumulates else rd == 0
    if name == "_multiply":
        return encoding >> 21 & 1 or rd == 0
    return name != "_multiply_long" or rn != rd


def random_state(rng, instruction):
    accesses = [uop.access for uop in instruction.uops if uop.access]
    registers = [random_word(rng) for _ in range(15)]
    if accesses:
        size = accesses[0].size
        registers = [
            rng.choice([DATA + 0x8000, DATA + 0x8000, 0, -64]) + size * rng.randrange(32)
            & 2**32 - 1
            for _ in range(15)
        ]
    elif any(uop.op is Op.WRITE_STATUS for uop in instruction.uops):
        registers = [rng.getrandbits(5) << 27 | rng.choice(list(Mode)) for _ in range(15)]
    return registers


def run_one(machine, instruction, cpsr, spsr, registers):
    """Returns every register as it was before, or None after a fault."""
    machine.fault = None
    machine.cpsr, machine.pc, machine.registers = cpsr, instruction.address, registers
    machine.write_status(True, spsr, 0xFFFF_FFFF)
    banked = machine.all_registers()
    return None if machine.run(instruction_limit=machine.instructions + 1) is Stop.FAULT else banked


def is_translated_alike(fast, slow, instruction, state, memory):
    """Returns whether translated code ran the instruction."""
    fast.drop_translations()
    for start, content in memory.items():
        fast.memory.write(start, content)
        fast.memory.load(start, 4)
    fast.patch(instruction.following.address, instruction.thumb)
    with interpreted(fast) as locations:
        assert run_one(fast, instruction, *state)
    fast.unpatch(instruction.following.address, instruction.thumb)
    context = f"{disassemble(instruction)} ({instruction.encoding:#x})"
    assert (fast.cpsr, fast.pc) == (slow.cpsr, slow.pc), context
    if not locations:
        assert fast.registers == slow.registers, context
        for start, size in SPANS:
            assert fast.memory.read(start, size) == slow.memory.read(start, size), context
    return not locations


@pytest.mark.parametrize(("pattern", "thumb", "version"), CLASSES)
def test_agrees_with_unicorn(pattern, thumb, version):
    rng = random.Random(pattern.text)
    data, code, (target, core) = rng.randbytes(DATA_SIZE), rng.randbytes(0x1000), CORES[version]
    machine, fast = (blank_machine(code, data, target, translate_after=n) for n in (None, 0))
    oracle = Uc(UC_ARCH_ARM, UC_MODE_ARM)
    oracle.ctl_set_cpu_model(core)
    for start, end in machine.memory.ram_ranges():
        oracle.mem_map(start, end - start)
    oracle.hook_add(UC_HOOK_INTR, lambda *_: pytest.fail("Unicorn raised an exception"))
    unaligned = []  # Unicorn has no rotating loads
    oracle.hook_add(
        UC_HOOK_MEM_READ | UC_HOOK_MEM_WRITE,
        lambda _uc, _kind, address, size, *_: unaligned.append(address % size),
    )

    compared, translated, flags = 0, 0, FLAG_BITS[version]
    for _ in range(40_000):
        address = CODE + 0x800 + rng.randrange(64) * (2 if thumb else 4)
        instruction = decode(address, random_encoding(rng, pattern, thumb), thumb, version)
        if not is_comparable(instruction, pattern.handler.__name__):
            continue
        registers = random_state(rng, instruction)
        cpsr = rng.getrandbits(32) & flags | 0xC0 | thumb << 5 | Mode.SVC
        spsr = rng.getrandbits(32) & flags | rng.getrandbits(3) << 5 | rng.choice(list(Mode))

        machine.memory.write(address, instruction.encoding.to_bytes(instruction.size, "little"))
        before = {start: machine.memory.read(start, size) for start, size in SPANS}
        if not (banked := run_one(machine, instruction, cpsr, spsr, registers)):
            continue

        for start, content in before.items():
            oracle.mem_write(start, content)
        oracle.ctl_remove_cache(CODE, CODE + 0x1000)
        load_oracle(oracle, banked, cpsr, spsr, registers)
        unaligned.clear()
        try:
            oracle.emu_start(address | thumb, 0, count=1)
        except UcError as error:  # it fetches from a jump's target before it stops
            assert error.errno == UC_ERR_FETCH_UNMAPPED, disassemble(instruction)
        if any(unaligned):
            continue

        theirs = oracle.reg_read(arm_const.UC_ARM_REG_CPSR) & (flags | 0xFF)
        their_pc = oracle.reg_read(arm_const.UC_ARM_REG_PC) & (~1 if theirs & 0x20 else ~3)
        context = f"{disassemble(instruction)} ({instruction.encoding:#x})"
        assert (machine.cpsr, machine.pc) == (theirs, their_pc), context
        assert machine.registers == [oracle.reg_read(register) for register in REGISTERS], context
        if machine.mode is Mode.SVC:
            assert machine.spsr == oracle.reg_read(arm_const.UC_ARM_REG_SPSR) & (flags | 0xFF), (
                context
            )
        for start, size in SPANS:
            assert machine.memory.read(start, size) == oracle.mem_read(start, size), context
        if compared % TRANSLATED_EVERY == 0:
            state = cpsr, spsr, registers
            translated += is_translated_alike(fast, machine, instruction, state, before)
        compared += 1
        if compared == CASES:
            assert translated or "status" in pattern.handler.__name__
            return
    pytest.fail(f"only {compared} cases could be compared")


@pytest.mark.parametrize(("version", "suffix", "offsets"), [(4, 0xF800, 0x7FF), (5, 0xE800, 0x7FE)])
def test_thumb_calls_agree_with_unicorn(version, suffix, offsets):
    rng, (target, core) = random.Random(1), CORES[version]
    for case in range(CASES // 2):
        halves = 0xF000 | rng.getrandbits(11), suffix | rng.getrandbits(11) & offsets
        code = struct.pack("<2H", *halves)
        machine = blank_machine(code, b"", target, translate_after=0 if case % 2 else None)
        machine.thumb = True
        machine.run(instruction_limit=2)
        oracle = Uc(UC_ARCH_ARM, UC_MODE_ARM)
        oracle.ctl_set_cpu_model(core)
        oracle.mem_map(CODE, 0x1000)
        oracle.mem_write(CODE, code)
        with suppress(UcError):  # the target is not mapped
            oracle.emu_start(CODE | 1, 0, count=1)
        assert machine.pc == oracle.reg_read(arm_const.UC_ARM_REG_PC)
        assert machine.thumb == bool(oracle.reg_read(arm_const.UC_ARM_REG_CPSR) & 0x20)
        assert machine.registers[14] == oracle.reg_read(arm_const.UC_ARM_REG_LR)


def load_oracle(oracle, banked, cpsr, spsr, registers):
    for mode in Mode:
        oracle.reg_write(arm_const.UC_ARM_REG_CPSR, 0xC0 | mode)
        for number in range(8, 15):
            value = banked.get(f"r{number}_{mode.name.lower()}", banked[f"r{number}"])
            oracle.reg_write(REGISTERS[number], value)
    oracle.reg_write(arm_const.UC_ARM_REG_CPSR, cpsr)
    oracle.reg_write(arm_const.UC_ARM_REG_SPSR, spsr)
    for register, value in zip(REGISTERS, registers, strict=True):
        oracle.reg_write(register, value)
