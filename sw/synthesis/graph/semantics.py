"""Running micro-ops on nodes instead of numbers."""

from systemorph.rtl.dna_fabric.words import FLAGS_REGISTER
from systemorph.sw.isa import ir
from systemorph.sw.isa.ir import Cond, Flags, Instruction
from systemorph.sw.synthesis.errors import UnmappableError
from systemorph.sw.synthesis.graph.builder import FLAG_BITS, C, Graph, N, V, Z
from systemorph.sw.synthesis.graph.dataflow import Site
from systemorph.sw.synthesis.graph.memory_model import MemoryModel
from systemorph.sw.synthesis.graph.nodes import ARITHMETIC, SHIFTS, Node, Op
from systemorph.sw.synthesis.graph.predicates import Predicate
from systemorph.sw.synthesis.graph.renaming import Renaming

State = list[Node]  # the array's registers, the status that each flag comes from, and any spills

_BINARY = {ir.Op[op.name]: op for op in ARITHMETIC}


def initial_state(graph: Graph) -> State:
    numbers = *range(FLAGS_REGISTER), *[FLAGS_REGISTER] * len(FLAG_BITS)
    return [graph.register(number) for number in numbers]


def flags_of(state: State) -> list[Node]:
    return state[FLAGS_REGISTER : FLAGS_REGISTER + len(FLAG_BITS)]


class Execution:
    """The effect of one instruction, given that it runs. `known` is all that holds on the way."""

    def __init__(
        self, graph: Graph, memory: MemoryModel, renaming: Renaming, state: State, known: Predicate
    ) -> None:
        self._graph = graph
        self._memory = memory
        self._known = known
        self._when: Predicate = True
        self._renaming = renaming
        self._temps: dict[int, Node] = {}
        self.state = list(state)
        self.jump: tuple[Node, int, int] | None = None  # goes to (node & mask) | bits

    def condition(self, instruction: Instruction) -> Predicate:
        graph = self._graph
        if instruction.compares:
            holds = graph.compare(instruction.cond, *map(self._read, instruction.compares))
        else:
            holds = graph.condition(instruction.cond, flags_of(self.state))
        return graph.logic.given(holds, self._known)

    def run(self, instruction: Instruction, runs: Predicate, when: Predicate) -> None:
        """`runs` is its condition, and `when` enables its memory accesses."""
        self._known, self._when = self._graph.logic.both(self._known, runs), when
        for number, uop in enumerate(instruction.uops):
            sources = [self._read(source) for source in uop.sources]
            if uop.access:
                self._access(uop, uop.access, sources, Site(instruction.location, number))
            elif uop.op is ir.Op.JUMP:
                self.jump = sources[0], *instruction.jump_bits
            elif uop.op is ir.Op.EXCHANGE:
                self.jump = sources[0], ir.MASK, 0
            else:
                self._compute(uop, sources)

    def _read(self, operand: ir.Operand) -> Node:
        match operand:
            case ir.Const(value):
                return self._graph.constant(value)
            case ir.Temp(number):
                return self._temps[number]
            case ir.Reg(number):
                return self._graph.under(self.state[self._renaming[number]], self._known)

    def _write(self, target: ir.Reg | ir.Temp | None, value: Node) -> None:
        if isinstance(target, ir.Reg):
            self.state[self._renaming[target.number]] = value
        elif target is not None:
            self._temps[target.number] = value

    def _access(self, uop: ir.Uop, access: ir.Access, sources: list[Node], site: Site) -> None:
        # An unaligned address fails the iteration, so rotation is left to the DAP.
        if uop.op is ir.Op.STORE:
            self._memory.store(site, sources[0], sources[1], access.size, self._when)
            return
        at = uop.sources[0]
        value = self._memory.literal(at.value, access) if isinstance(at, ir.Const) else None
        self._write(uop.target, value or self._memory.load(site, sources[0], access, self._when))

    def _carry(self) -> Predicate:
        carry = self._graph.condition(Cond.CS, flags_of(self.state))
        return self._graph.logic.given(carry, self._known)

    def _compute(self, uop: ir.Uop, sources: list[Node]) -> None:
        graph = self._graph
        a, b = sources[0], sources[-1]
        status: Node | None = None  # where C and V come from
        match uop.op:
            case ir.Op.MOV:
                value = a
            case op if op in _BINARY:
                value = graph.apply(_BINARY[op], a, b)
                if uop.flags & Flags.C and _BINARY[op] in SHIFTS:
                    status = self._shifter_carry(_BINARY[op], a, b)
                elif uop.flags & (Flags.C | Flags.V):
                    status = graph.flags(_BINARY[op], a, b)
            case ir.Op.ADC | ir.Op.SBC:
                status = graph.flags(Op[uop.op.name], a, b, self._carry())
                value = status.arguments[0]
            case ir.Op.RRX:
                top = graph.select(self._carry(), graph.constant(1 << 31), graph.constant(0))
                value = graph.apply(Op.OR, graph.apply(Op.LSR, a, 1), top)
                status = graph.flags(Op.LSR, a, graph.constant(1))
            case ir.Op.MUL:
                value = graph.multiply(a, b)
            case ir.Op.UMULH | ir.Op.SMULH:
                value = graph.multiply_high(a, b, is_signed=uop.op is ir.Op.SMULH)
            case ir.Op.CARRY:
                carries = graph.holds(Cond.CS, graph.flags(Op.ADD, a, b))
                value = graph.select(carries, graph.constant(1), graph.constant(0))
            case ir.Op.LESS | ir.Op.LESS_UNSIGNED:
                less = graph.compare(Cond.LT if uop.op is ir.Op.LESS else Cond.CC, a, b)
                value = graph.select(less, graph.constant(1), graph.constant(0))
            case ir.Op.SET_CARRY:
                self.state[FLAGS_REGISTER + C] = graph.constant(a.number << C)
                return
            case ir.Op.TEST64:
                self.state[FLAGS_REGISTER + N] = graph.sign(b)
                self.state[FLAGS_REGISTER + Z] = graph.sign(graph.apply(Op.OR, a, b))
                return
            case _:
                raise UnmappableError(f"only the DAP can run {uop.op.name}")
        self._write(uop.target, value)
        # An adder gives all four flags from one element.
        sign = status if status and uop.flags & Flags.V else None
        for flag in FLAG_BITS:
            if uop.flags & Flags(1 << flag):
                source = status if flag in (V, C) else sign or graph.sign(value)
                assert source
                self.state[FLAGS_REGISTER + flag] = source

    def _shifter_carry(self, op: Op, value: Node, by: Node) -> Node:
        graph = self._graph
        amount = graph.apply(Op.AND, by, 0xFF)
        moved = graph.flags(op, value, by if by.constant is None else amount)
        return graph.select(graph.is_zero(amount), self.state[FLAGS_REGISTER + C], moved)
