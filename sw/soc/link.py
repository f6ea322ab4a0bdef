"""All that the SoC's RAM holds when its core starts: the firmware, an image and the program."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from systemorph.rtl.dna_fabric import words
from systemorph.rtl.dna_fabric.registers import FENCES, Register
from systemorph.rtl.soc.memory_map import RAM_BYTES, UNTRANSLATED, Device, System, near, system
from systemorph.sw.optimiser.images.image import ImageRegion
from systemorph.sw.processes.batch import run_tools
from systemorph.sw.soc.program import SocProgram
from systemorph.sw.soc.stubs import PADS, image_assembly
from systemorph.sw.toolchain.elf import Program, read_elf
from systemorph.sw.toolchain.riscv_gcc import RISCV_GCC

_HERE = Path(__file__).parent
_FLAGS = (
    *("-O2", "-march=rv32im", "-misa-spec=2.2", "-mabi=ilp32", "-mno-relax"),
    *("-ffreestanding", "-nostdlib", "-fno-tree-loop-distribute-patterns", "-fno-strict-aliasing"),
)


def link_firmware(
    program: SocProgram, regions: Sequence[ImageRegion], command_line: bytes
) -> Program:
    """It may come out too large: see `fits`."""
    assembly = (_HERE / "entry.S").read_text() + image_assembly(program, regions, command_line)
    defines = [f"-D{name}={value:#x}" for name, value in _constants(program).items()]
    with TemporaryDirectory(prefix="systemorph-") as name:
        folder = Path(name)
        (folder / "stubs.S").write_text(assembly)
        sources = [folder / "stubs.S", _HERE / "loader.c", _HERE / "semihosting.c"]
        script = [f"-Wl,--defsym=PADS={PADS}", "-T", str(_HERE / "firmware.ld")]
        run_tools([[RISCV_GCC, *_FLAGS, *defines, *script, *sources, "-o", "firmware.elf"]], folder)
        return read_elf(folder / "firmware.elf")


def fits(firmware: Program, program: SocProgram) -> bool:
    return firmware.segments[-1].end <= program.spill_area


def contents(firmware: Program, program: SocProgram) -> dict[int, bytes]:
    """Whole words, by address. The program's own start-up code copies and clears its data."""
    memory, spans = bytearray(RAM_BYTES), []
    for part in firmware, program.elf:
        loaded = [each for each in part.segments if each.data]
        for each in loaded:
            memory[each.load_address : each.load_address + len(each.data)] = each.data
        start = min(each.load_address for each in loaded)
        end = max(each.load_address + len(each.data) for each in loaded)
        spans.append((start // 4 * 4, -(-end // 4) * 4))
    return {start: bytes(memory[start:end]) for start, end in spans}


def _constants(program: SocProgram) -> dict[str, int]:
    word, payload = words.WORD, words.WORD["payload"].offset
    return {
        **{register.name: near(register) for register in Register if register < Register.TOTALS},
        **{register.name: system(register) for register in System},
        **{"DIRECTORY": Device.DIRECTORY, "RAM_BYTES": RAM_BYTES, "UNTRANSLATED": UNTRANSLATED},
        **{"PROGRAM_ENTRY": program.elf.entry, "PROGRAM_STACK": program.elf.symbols["__stack"]},
        **{"WINDOW_START": program.spill_area, "FENCES": FENCES},
        "TABLE_UNIT": words.Unit.TABLE.value << word["unit"].offset,
        "LAST_AND_FINAL": 1 << word["last"].offset | 1 << word["final"].offset,
        "INDEX_BIT": word["index"].offset,
        "ADDRESS_BIT": payload + words.TABLE_ENTRY["address"].offset,
        "VALUE_BIT": payload + words.TABLE_ENTRY["value"].offset,
    }
