"""The tables through which GTKWave shows a code as its name (docs/waveforms.md)."""

from collections.abc import Collection
from contextlib import suppress

from systemorph.cli.places import find_sources
from systemorph.rtl.dna_fabric.monitor import EXIT
from systemorph.rtl.dna_fabric.registers import Spent
from systemorph.rtl.dna_fabric.sequencer import STATES
from systemorph.rtl.dna_fabric.words import Opcode
from systemorph.sim.fabric.annotations import HELPER
from systemorph.sim.runtime.recorder import exit_name
from systemorph.sw.errors import InputError
from systemorph.sw.hotpath.tables import Kind
from systemorph.sw.isa.listing import disassemble
from systemorph.sw.isa.location import Location
from systemorph.sw.toolchain.elf import Program

Tables = dict[str, dict[int, str]]

_ACTS, _IN_RUN = 1 << 4, 1 << 3  # in an element's `operation`, and in the shell's `clock_use`
_NOTHING = "-"
_FIXED: Tables = {
    "operations": {
        **dict.fromkeys(range(_ACTS), _NOTHING),
        **{_ACTS | opcode.value: opcode.name for opcode in Opcode},
    },
    "states": dict(enumerate(STATES)),
    "uses": {
        0: _NOTHING,
        **{_IN_RUN | use: use.name.lower() for use in Spent if use < _IN_RUN},
        _IN_RUN | Spent.USEFUL: "running",
    },
    "exits": {code: exit_name(code) for code in range(1 << EXIT.size)},
    "branches": {kind.value: kind.name for kind in Kind},
}


def name_tables(program: Program, locations: Collection[int]) -> Tables:
    """`locations` are those of the guest's instructions that the recording may show."""
    places = [Location(at) for at in sorted(locations) if at]
    sources = {}
    with suppress(InputError):  # damaged debugging information spoils nothing else
        sources = find_sources(program.path, [place.address for place in places])
    instructions, lines = {0: _NOTHING, HELPER: "helper"}, {0: _NOTHING, HELPER: _NOTHING}
    for place in places:
        instruction, source = program.isa.fetch(place, program.read), sources.get(place.address)
        instructions[place] = f"{place.address:x} {disassemble(instruction) if instruction else ''}"
        lines[place] = _one_line(f"{source[0].name}:{source[1]}") if source else "no line"
    return _FIXED | {"instructions": instructions, "lines": lines}


def _one_line(text: str) -> str:
    """GTKWave takes a name that starts with ? for a colour."""
    return "".join(each if each.isprintable() and each != "?" else "_" for each in text)
