"""Which programs our own model can run as a Game Boy Advance would, and which need mGBA.

The model is far quicker, and has the console's memory and its timing. A program is tried there on
a board that refuses all else.
"""

from collections.abc import Sequence
from dataclasses import replace

from systemorph.sim.dap.machine import Machine
from systemorph.sim.dap.memory import BusError, RefusedWrite
from systemorph.sim.dap.target import Target
from systemorph.sim.gba.play import FRAME, Play
from systemorph.sw.isa.decode import decode
from systemorph.sw.isa.ir import Op
from systemorph.sw.selector.measuring.measurement import StopPoint
from systemorph.sw.toolchain.board import ByteWrites
from systemorph.sw.toolchain.elf import Program

_DECODED = range(0x0200_0000, 0x1000_0000)  # where the console has something, if only a mirror
_REGISTERS = range(0x0400_0000, 0x0500_0000)


def trial_target(target: Target, program: Program, play: Play) -> Target | None:
    """None if the run needs mGBA whatever the program does.

    A program that leaves the hardware alone has no frames, so there `frame` may be a function.
    Otherwise a stand-in may answer a read of a register, which does nothing to the console.
    """
    target.isa_for(program)  # refuses code for another processor
    board, reads_registers = target.board, play.frames is None
    has_function = any(function.name == FRAME for function in program.functions)
    if not program.segments or play.keys.presses or play.save:
        return None
    if play.frames is not None and not has_function:
        return None
    assert board
    regions = tuple(
        each
        if each.byte_writes is ByteWrites.STORED
        else replace(each, byte_writes=ByteWrites.FAULT)
        for each in board.regions
    )
    devices = tuple(
        replace(each, read_only=each.start in _REGISTERS)
        for each in board.devices
        if each.start not in _DECODED or (reads_registers and each.start in _REGISTERS)
    )
    return replace(target, board=replace(board, regions=regions, devices=devices))


def without_frames(until: Sequence[StopPoint]) -> list[StopPoint]:
    return [each for each in until if each.symbol != FRAME]


def needs_console(machine: Machine) -> bool:
    """Whether a run on `trial_target` ended at something that the console would have done."""
    match machine.fault_cause:
        case None:
            return False
        case RefusedWrite():
            return True
        case BusError(address=address):
            overflowed = machine.lowest_sp < machine.layout.stack[0]
            return address in _DECODED and not (overflowed and address < _REGISTERS.start)
    size = 2 if machine.thumb else 4
    encoding = int.from_bytes(machine.memory.read(machine.pc, size), "little")
    return decode(machine.pc, encoding, machine.thumb).uops[-1].op is Op.SOFTWARE_INTERRUPT
