"""Loads a program over the serial line, as a host loads a board, and waits for its end."""

from ctypes import Structure, c_uint32
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from cocotb.handle import Immediate

import systemorph.rtl
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.soc.system import Soc
from systemorph.rtl.soc.uart import LEAST_DIVISOR
from systemorph.rtl.soc.vexriscv import vexriscv_verilog
from systemorph.sim.fabric.driver import fabric_block
from systemorph.sim.harness.block import Block, Shell, verilog_file
from systemorph.sim.harness.build import SimulatorBuild, build
from systemorph.sim.harness.cache import cached, digest
from systemorph.sim.harness.shell_port import ShellPort, offsets
from systemorph.sw.errors import InputError
from systemorph.sw.ranges import Range
from systemorph.sw.soc import serial

MOST_OUTPUT = 16 << 20
MOST_CLOCKS = 0xFFFF_FFFF  # that the firmware can count
_SLOTS = {"MAILBOX": 0, "SENT": 1, "RECEIVED": 2}


class _Mailbox(Structure):
    _fields_ = tuple((name, c_uint32) for name in ("to_send", "limit", "received", "array_clocks"))


@dataclass(frozen=True, kw_only=True)
class SocJob:
    loading: bytes
    most_clocks: int
    read_back: list[Range]  # of whole words, once the program has exited
    recorded: Range = (1, MOST_CLOCKS)  # its clocks, with both ends


@dataclass(frozen=True, kw_only=True)
class SocRun:
    ending: serial.Ending
    array_clocks: int
    memory: dict[int, bytes]


def require_banks(geometry: Geometry) -> None:
    if geometry.resident:
        raise InputError(
            f"the SoC's firmware cannot fill the pools of the {geometry.name} array; "
            "use one with banks, such as fpga"
        )


def soc_block(geometry: Geometry, divisor: int, shell: Shell | None = None) -> Block:
    require_banks(geometry)
    return Block(
        name="soc",
        module="soc",
        make=partial(Soc, geometry, divisor),
        sources=(Path(systemorph.rtl.__file__).parent,),
        parameters=(geometry, divisor),
        shell=shell,
    )


def core_file() -> Path:
    # Public signals would keep Verilator from flattening the design, as the harness expects it to.
    name, text = "VexRiscv.v", vexriscv_verilog().replace("/* verilator public */", "")

    def fill(folder: Path) -> None:
        (folder / name).write_text(text)

    return cached("verilog", f"vexriscv-{digest(text)}", fill) / name


def build_soc(geometry: Geometry) -> SimulatorBuild:
    """Only its baud rate differs from a board's."""
    array = verilog_file(fabric_block(geometry, monitor=False), lazy=True)
    slots = {f"{name}_SLOT": slot for name, slot in _SLOTS.items()}
    shell = Shell(
        module="soc_shell",
        files=(Path(__file__).with_name("soc_shell.sv"), array, core_file()),
        defines={"SYNTHESIS": 1},  # leaves out the core's names for its own enumerations
        constants={**slots, **offsets(_Mailbox), "DIVISOR": LEAST_DIVISOR},
    )
    return build([soc_block(geometry, LEAST_DIVISOR, shell)], waves=True)


class SerialLine:
    def __init__(self, dut: Any) -> None:
        self._port, self.mailbox = ShellPort(dut, "soc"), _Mailbox()
        self._received = bytearray(MOST_OUTPUT)
        self._port.share(_SLOTS["MAILBOX"], self.mailbox)
        self._port.share(_SLOTS["RECEIVED"], self._received)

    async def exchange(self, sent: bytes, most_clocks: int = MOST_CLOCKS) -> bytes:
        """All that the SoC sends until its core has stopped, or has run for so many clocks."""
        self._port.share(_SLOTS["SENT"], bytearray(sent + bytes(4)))  # the shell reads words
        self.mailbox.to_send, self.mailbox.limit = len(sent), min(most_clocks, MOST_CLOCKS)
        await self._port.request()
        return bytes(self._received[: self.mailbox.received])

    async def read(self, start: int, end: int) -> bytes:
        answers = [await self.exchange(command) for command in serial.reads(start, end - start)]
        return serial.swapped(b"".join(answers))


async def run_on_soc(dut: Any, job: SocJob) -> SocRun:
    line = SerialLine(dut)
    dut.record_from.value, dut.record_to.value = (
        Immediate(min(clock, MOST_CLOCKS)) for clock in job.recorded
    )
    ending = serial.ending(await line.exchange(job.loading, job.most_clocks))
    array_clocks, spans = line.mailbox.array_clocks, job.read_back * (ending.clocks is not None)
    memory = {start: await line.read(start, end) for start, end in spans}
    return SocRun(ending=ending, array_clocks=array_clocks, memory=memory)
