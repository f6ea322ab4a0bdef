"""Firmware for a board with every kind of device, and the scheduler of examples/."""

import re
from functools import cache

from systemorph.sim.dap.machine import Machine
from systemorph.sim.dap.target import load_target
from systemorph.sw.toolchain.elf import read_elf
from tests.guests import ROOT, build_assembly, build_c

BOARD = ROOT / "tests/compatibility/v2/board.toml"
SCHEDULER = ROOT / "examples/scheduler"

# Offsets from r12, which every mode but FIQ has pointing at the devices.
REGISTERS = {
    "ENABLE": 0x000, "SET": 0x004, "CLEAR": 0x008, "STATUS": 0x00C, "RAW": 0x010, "ACK": 0x014,
    "REQUEST": 0x018, "FIQ": 0x01C, "VECTOR": 0x020, "END": 0x024, "HANDLERS": 0x080,
    "LOAD": 0x100, "PRESCALE": 0x104, "CONTROL": 0x108, "COUNT": 0x10C, "FIRED": 0x110,
    "TICK_ACK": 0x114, "CONTROL2": 0x120, "COUNT2": 0x124, "READ_ACK2": 0x128,
    "SEND": 0x200, "RECEIVE": 0x204, "UART": 0x208, "UART_ENABLE": 0x20C, "LINE": 0x210,
    "SLEEP": 0x300, "GPIO": 0x400,
}  # fmt: skip
COUNT_TICKS = "add r11, #1; put TICK_ACK, 1; subs pc, lr, #4"
START_TICKS = "put SET, 2; put CONTROL, 3; msr cpsr_c, #0x1F"


@cache
def target(path=BOARD):
    return load_target(str(path))


def firmware(main, irq=COUNT_TICKS, fiq="b ."):
    """`put REGISTER, VALUE` and `get rN, REGISTER` reach the devices. `put` changes r10."""
    names = "".join(f".equ {name}, {offset}\n" for name, offset in REGISTERS.items())
    source = f"""{names}
        .macro put register, value; ldr r10, =\\value; str r10, [r12, #\\register]; .endm
        .macro get to, register; ldr \\to, [r12, #\\register]; .endm
        b main; .rept 5; b .; .endr; b irq
        {fiq}
        .global irq, main
        irq: {irq}
        main: mov r12, #0x40000000
        {main}
    """
    return build_assembly(source.replace(";", "\n"), "-Wl,-Ttext=0")


def boot(*code, board=BOARD, **options):
    return Machine(read_elf(firmware(*code)), target(board), **options)


def scheduler(*flags, thumb=False):
    start = re.sub(r"@.*", "", (SCHEDULER / "start.s").read_text())
    lines = "".join(f'"{line}\\n"\n' for line in start.replace('"', '\\"').splitlines())
    source = f'asm({lines} ".{"thumb" if thumb else "arm"}");{(SCHEDULER / "main.c").read_text()}'
    script = SCHEDULER / "link.ld"
    source += f"/* {script.read_text().replace('*', '')} */"  # so that a change builds it again
    return build_c(source, "-nostartfiles", "-T", str(script), *flags, thumb=thumb)
