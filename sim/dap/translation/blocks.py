"""One basic block as WebAssembly, with its exits left open for `units` to link.

A block starts only if no limit can fall inside it. Its fixed cycles and its instructions are
counted as it ends. If it stops before an access, the cache counts them from the `Site`.

The code stands in `block loop … end end`: depth 0 starts it again, and depth 1 stops it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from systemorph.sim.dap.fetch import Step
from systemorph.sim.dap.memory import Memory
from systemorph.sim.dap.semantics import jump_target
from systemorph.sim.dap.trace import Kind
from systemorph.sim.dap.translation import accesses, wasm
from systemorph.sim.dap.translation.charges import Charges
from systemorph.sim.dap.translation.frame import (
    ADDRESS,
    AT,
    LEFT,
    LOWEST_SP,
    REGISTERS,
    RETIRED,
    SITE,
    STACK_FLOOR,
    spend,
)
from systemorph.sim.dap.translation.operations import (
    FLAGS_TESTED,
    READS_CARRY,
    compute,
    condition,
    flags_read,
    read,
    variable,
)
from systemorph.sim.dap.translation.polling import Polls
from systemorph.sim.dap.translation.recording import Recorder, record_branch
from systemorph.sim.dap.translation.wasm import AND, END, EQZ, IF, branch_if, const
from systemorph.sw.isa.ir import Access, Cond, Const, Flags, Op, Uop

_ALL_FLAGS = 0xF
_STOP_IF = branch_if(1), branch_if(2)  # outside and inside a condition
# Quicker than an enum's look-up.
_ALWAYS, _NO_FLAGS, _JUMP, _EXCHANGE = Cond.AL, Flags.NONE, Op.JUMP, Op.EXCHANGE


@dataclass(slots=True)
class Exit:
    """A target of None is in `AT`. `depth` counts the `if`s around it."""

    code_before: bytes
    source: int
    target: int | None
    depth: int


@dataclass(slots=True)
class Site:
    """An instruction before which a block may stop, and what the block has yet to count there."""

    step: Step
    cycles: int
    instructions: int


@dataclass(slots=True, eq=False)
class Block:
    exits: Sequence[Exit]
    size: int
    lead: int
    """The most cycles that can pass before its last instruction starts."""
    sites: Sequence[int]


class BlockWriter:
    """With `stack_pointer`, the code follows that register down."""

    def __init__(
        self,
        memory: Memory,
        charges: Charges,
        recorders: Sequence[Recorder],
        polls: Polls,
        stack_pointer: int | None,
    ) -> None:
        self.sites: dict[int, Site] = {}
        self._free_sites: list[int] = []
        self._memory = memory
        self._charges = charges
        self._recorders = recorders
        self._polls = polls
        self._track_stack = b""
        if stack_pointer is not None:
            sp = REGISTERS[stack_pointer].get
            is_lower = sp + LOWEST_SP.get + wasm.LT_U + sp + STACK_FLOOR.get + wasm.GT_U + AND
            self._track_stack = sp + LOWEST_SP.get + is_lower + wasm.SELECT + LOWEST_SP.set

    def write(self, steps: Sequence[Step]) -> Block:
        lead = sum([step.price.most for step in steps]) - steps[-1].price.most
        sites: list[int] = []
        code = [
            self._site(sites, Site(steps[0], 0, 0)),
            LEFT.get,
            const(lead),
            wasm.LE_S,
            _STOP_IF[0],
        ]
        exits = []
        cycles, previous = 0, None
        for number, (step, live) in enumerate(zip(steps, _live_flags(steps), strict=True)):
            price, cond = step.price, step.instruction.cond
            conditional = cond is not _ALWAYS
            if number and step.instruction.accesses:
                code.append(self._site(sites, Site(step, cycles, number)))
            if conditional:
                code += condition(step.instruction), IF
            target = self._execute(code, step, live, conditional)
            fetch, previous = self._charges.fetch(step, previous), step
            if step.kind is not None:
                code += fetch, self._charges.jump(step, target)
                code.append(_count(cycles + price.executed, number + 1))
                code.append(record_branch(self._recorders, step.location, target, step.kind))
                exits.append(Exit(b"".join(code), step.location, target, conditional))
                if not conditional:
                    return Block(exits, _size(exits), lead, sites)
                code = []
            elif conditional and price.executed != price.skipped:
                code.append(spend(const(price.executed - price.skipped)))
            code.append(END + fetch if conditional else fetch)
            cycles += price.skipped if conditional else price.executed
        last = steps[-1]
        code.append(_count(cycles, len(steps)))
        if last.kind is not None:
            code.append(record_branch(self._recorders, last.location, last.following, Kind.BRANCH))
        exits.append(Exit(b"".join(code), -1, last.following, 0))
        return Block(exits, _size(exits), lead, sites)

    def forget(self, block: Block) -> None:
        for number in block.sites:
            del self.sites[number]
        self._free_sites += block.sites

    def _site(self, numbers: list[int], site: Site) -> bytes:
        number = self._free_sites.pop() if self._free_sites else len(self.sites)
        self.sites[number] = site
        numbers.append(number)
        return const(number) + SITE.set

    def _execute(self, code: list[bytes], step: Step, live: int, depth: int) -> int | None:
        """Returns where the instruction jumps, if that is known. If it is not, it is in `AT`."""
        instruction, target = step.instruction, None
        if step.price.multiplier:
            code.append(self._charges.multiply(step))
        offsets: list[int] = []
        accessed = 0
        for uop in instruction.uops:
            op, sources, access = uop.op, uop.sources, uop.access
            if access:
                if not access.in_block:
                    code.append(self._access(step, uop, access, depth))
                else:
                    if not accessed:
                        offsets = accesses.burst_offsets(instruction)
                        code += read(sources[0]), const(~3), AND, const(offsets[0]), wasm.SUB
                        code += ADDRESS.set, accesses.burst_is_refused(op, len(offsets))
                        code.append(_STOP_IF[depth])
                    code.append(accesses.transfer(uop, offsets[accessed]))
                accessed += 1
            elif op is not _JUMP and op is not _EXCHANGE:
                code.append(compute(uop, uop.flags._value_ & live))
            elif type(operand := sources[0]) is Const:
                target = jump_target(instruction, operand.value)
            elif op is _JUMP:
                mask, bits = instruction.jump_bits
                code += read(operand), const(mask), AND, const(bits), wasm.OR, AT.set
            else:
                value = read(operand)
                code += value, value, const(~3), AND, value, const(1), AND, wasm.SELECT, AT.set
        if accessed:
            code.append(
                self._charges.access(step, offsets or [0], step.location in self._polls.sites)
            )
        if step.may_push:
            code.append(self._track_stack)
        return target

    def _access(self, step: Step, uop: Uop, access: Access, depth: int) -> bytes:
        address, size = uop.sources[0], access.size
        if uop.target and type(address) is Const and address.value % size == 0:
            literal = self._memory.resolve(address.value)
            if self._memory.is_ram(literal, size):
                return const(literal) + ADDRESS.set + accesses.transfer(uop)
        code = read(address) + accesses.is_permitted(uop.op, size)
        if uop.target and step.location in self._polls.sites and step.instruction.accesses == 1:
            from_memory = ADDRESS.get + accesses.load(access)
            from_device = self._polls.read(access, stop_depth=depth + 2)
            code += wasm.IF_VALUE + from_memory + wasm.ELSE + from_device + END
            return code + variable(uop.target).set
        return code + EQZ + _STOP_IF[depth] + accesses.transfer(uop)


def _size(exits: Sequence[Exit]) -> int:
    return sum([len(each.code_before) for each in exits])


@lru_cache(1 << 10)
def _count(cycles: int, instructions: int) -> bytes:
    return spend(const(cycles)) + RETIRED.get + const(instructions) + wasm.ADD + RETIRED.set


def _live_flags(steps: Sequence[Step]) -> list[int]:
    """For each step, the flags that may be read after it. Where the block may stop, all may."""
    live, after = _ALL_FLAGS, []
    for step in reversed(steps):
        after.append(live)
        instruction = step.instruction
        if instruction.accesses:
            live = _ALL_FLAGS
            continue
        written = needed = 0
        for uop in instruction.uops:
            if uop.flags is not _NO_FLAGS or uop.op in READS_CARRY:
                written |= uop.flags._value_
                needed |= flags_read(uop)
        if instruction.cond is _ALWAYS:
            live &= ~written
        live |= needed | FLAGS_TESTED[instruction.cond]
    return after[::-1]
