"""Which registers a patch's stub moves, and what that costs. `sw/isa` has its code.

The sequencer fetches configurations and switches banks itself, so the stub has no code for that.
"""

from collections.abc import Collection, Iterable

from systemorph.rtl.dna_fabric.words import ALL_FLAGS, FLAGS_REGISTER, TARGET_PORT, Action
from systemorph.sw.isa.instruction_set import FIRST_SPILL, SPILL_BYTES, Stub
from systemorph.sw.isa.location import Location
from systemorph.sw.synthesis.mapping.mapper import Contexts, Mapping
from systemorph.sw.synthesis.mapping.netlist import Register, Wire
from systemorph.sw.toolchain.elf import Program

TRAP_CYCLES = 1
_FIXED_CYCLES = 3  # to start the run, read its status and return
_PAGE = 0x1000


def spill_area(program: Program) -> int | None:
    """Just below the program's first page, so that it needs no window of its own."""
    area = program.segments[0].address // _PAGE * _PAGE - SPILL_BYTES
    return area if area >= _PAGE else None


def stub_cycles(entry: Location, mappings: Contexts) -> int:
    sent, taken = transferred_registers(entry, mappings)
    return TRAP_CYCLES + len(sent) + len(taken) + _FIXED_CYCLES


def stub_for(entry: Location, mappings: Contexts, context: int) -> Stub:
    return _stub(mappings.values(), context, *transferred_registers(entry, mappings))


def shared_stub(mappings: Collection[Mapping]) -> Stub:
    """One that serves for a run from any of them, once it is given that context's number."""
    taken = set[int]().union(*map(_writes, mappings))
    spills = {place for place in taken if place >= FIRST_SPILL}
    return _stub(mappings, 0, sorted(spills.union(*map(_reads, mappings))), sorted(taken))


def _stub(mappings: Iterable[Mapping], context: int, sent: list[int], taken: list[int]) -> Stub:
    renamed = {
        held_in: register
        for mapping in mappings
        for register, held_in in mapping.flow.renaming.items()
        if held_in != register and held_in in (*sent, *taken)
    }
    return Stub(sent, context, taken, renamed)


def transferred_registers(entry: Location, mappings: Contexts) -> tuple[list[int], list[int]]:
    """The registers that a run from `entry` may read before it writes them, and may write."""
    chains = [
        (head, number, probe.target)
        for head, mapping in mappings.items()
        for number, probe in enumerate(mapping.flow.probes)
        if probe.action is Action.EXIT and probe.target in mappings
    ]
    needs = {head: _reads(mapping) for head, mapping in mappings.items()}
    changes = {head: _writes(mapping) for head, mapping in mappings.items()}
    for _ in mappings:
        for head, number, target in chains:
            needs[head] |= needs[target] - _surely_written(mappings[head], number)
            changes[head] |= changes[target]
    # Nothing tells whether a spill was written, so each must hold its register beforehand.
    spills = {place for place in changes[entry] if place >= FIRST_SPILL}
    return sorted(needs[entry] | spills), sorted(changes[entry])


def _writes(mapping: Mapping) -> set[int]:
    registers = {write.register for write in mapping.flow.writes} - {TARGET_PORT}
    return registers.union(*mapping.flow.spills.stored)


def _reads(mapping: Mapping) -> set[int]:
    operands = [operand for task in mapping.binding.times for operand in task.inputs.values()]
    registers = {operand.number for operand in operands if isinstance(operand, Register)}
    registers |= mapping.flow.spills.loaded
    carried = (operand.register for operand in operands if isinstance(operand, Wire))
    return registers | {register for register in carried if register is not None}


def _surely_written(mapping: Mapping, exit_probe: int) -> set[int]:
    return {
        write.register
        for write in mapping.flow.writes
        if write.predicate is True
        and write.holds_at(exit_probe)
        and (write.register != FLAGS_REGISTER or write.flags == ALL_FLAGS)
    }
