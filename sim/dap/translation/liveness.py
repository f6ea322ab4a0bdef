"""Which registers a region may read before it writes them."""

from systemorph.sim.dap.translation.regions import Block, Node
from systemorph.sw.isa.ir import Cond, Reg


def live_registers(blocks: dict[Node, Block]) -> dict[Node, int]:
    """A bit for each register, at the start of each block. Leaving the region reads none."""
    live, effects = {}, []
    for node, block in reversed(blocks.items()):
        read = written = 0
        for step in block.steps:
            for uop in step.instruction.uops:
                for source in uop.sources:
                    if type(source) is Reg:
                        read |= 1 << source.number & ~written
                if type(uop.target) is Reg and step.instruction.cond is Cond.AL:
                    written |= 1 << uop.target.number
        live[node] = read
        effects.append((node, ~written, [each for each in block.successors if each in blocks]))

    changed = True
    while changed:
        changed = False
        for node, kept, successors in effects:
            for successor in successors:
                if live[successor] & kept & ~live[node]:
                    live[node] |= live[successor] & kept
                    changed = True
    return live
