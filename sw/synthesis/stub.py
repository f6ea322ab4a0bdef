"""The stub: the ARM code that a patch's trap enters (Yoshida, section 5, the last six steps).

The DNA is coprocessor 7. The stub runs with private link and status registers.

    MCR p7, 0, Rd, cN, c0    send Rd to the fabric's register N; r15 stands for the flags
    CDP p7, 0, c0, cH, cL    run context 16 * H + L, and wait until the fabric is done
    MRC p7, 0, Rd, cN, c0    take register N back if the run changed it; r15 stands for the flags
    MRC p7, 1, r15, c0, c0   return to where the run ended

The sequencer fetches configurations and switches banks itself, so the stub has no code for that.
"""

from collections.abc import Mapping as Map

from systemorph.rtl.dna_fabric.words import FLAGS_REGISTER, Action
from systemorph.sw.synthesis.mapper import Mapping
from systemorph.sw.synthesis.netlist import Register, Wire

COPROCESSOR = 7
RETURN_OPCODE = 1
TRAP_CYCLES = 1

_ALWAYS = 0xEE00_0000 | COPROCESSOR << 8


def _transfer(register: int, *, back: bool, opcode: int = 0, source: int | None = None) -> int:
    source = register if source is None else source
    return _ALWAYS | opcode << 21 | back << 20 | source << 16 | register << 12 | 1 << 4


def stub_words(entry: int, context: int, mappings: Map[int, Mapping]) -> list[int]:
    """`mappings` are the region's contexts by head, and `context` numbers the one at `entry`."""
    sent, taken = transferred_registers(entry, mappings)
    return [
        *(_transfer(register, back=False) for register in sent),
        _ALWAYS | context >> 4 << 16 | context & 0xF,
        *(_transfer(register, back=True) for register in taken),
        _transfer(15, back=True, opcode=RETURN_OPCODE, source=0),
    ]


def stub_cycles(entry: int, mappings: Map[int, Mapping]) -> int:
    return TRAP_CYCLES + len(stub_words(entry, 0, mappings))


def transferred_registers(entry: int, mappings: Map[int, Mapping]) -> tuple[list[int], list[int]]:
    """The registers that a run from `entry` may read before it writes them, and may write."""
    onward = {
        head: [
            (number, probe.target)
            for number, probe in enumerate(mapping.flow.probes)
            if probe.action is Action.EXIT and probe.target in mappings
        ]
        for head, mapping in mappings.items()
    }
    needs = {head: _reads(mapping) for head, mapping in mappings.items()}
    changes = {
        head: {w.register for w in mapping.flow.writes} for head, mapping in mappings.items()
    }
    for _ in mappings:
        for head, exits in onward.items():
            for number, target in exits:
                needs[head] |= needs[target] - _surely_written(mappings[head], number)
                changes[head] |= changes[target]
    return sorted(needs[entry]), sorted(changes[entry])


def _reads(mapping: Mapping) -> set[int]:
    operands = [operand for task in mapping.wiring.times for operand in task.inputs.values()]
    registers = {operand.number for operand in operands if isinstance(operand, Register)}
    carried = (operand.register for operand in operands if isinstance(operand, Wire))
    return registers | {register for register in carried if register is not None}


def _surely_written(mapping: Mapping, exit_probe: int) -> set[int]:
    return {
        write.register
        for write in mapping.flow.writes
        if write.predicate is True
        and write.after <= exit_probe
        and (write.register != FLAGS_REGISTER or write.flags == 0xF)
    }
