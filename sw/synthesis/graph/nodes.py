"""Nodes of the data-flow graph, and what is known of their bits."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from systemorph.sw.isa.ir import MASK, Cond, signed
from systemorph.sw.isa.location import Location
from systemorph.sw.synthesis.graph.predicates import Predicate, atoms


class Op(Enum):
    CONSTANT = auto()
    REGISTER = auto()  # register `detail` as the iteration begins
    ADD = auto()
    SUB = auto()
    ADC = auto()  # the carry is the predicate
    SBC = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    BIC = auto()
    LSL = auto()
    LSR = auto()
    ASR = auto()
    ROR = auto()
    PRODUCT = auto()  # `detail` is a Product
    SELECT = auto()  # of two values, or of two statuses
    LOAD = auto()  # `detail` numbers the access
    LOOKUP = auto()  # `detail` is a Table, and the argument an index
    # Statuses: NZCV rather than a value.
    FLAGS = auto()  # of the operation that is its argument
    SIGN = auto()  # N and Z of a value
    MERGE = auto()  # the flags in `detail` from the second status, the others from the first


SHIFTS = (Op.LSL, Op.LSR, Op.ASR, Op.ROR)
COMMUTATIVE = (Op.ADD, Op.AND, Op.OR, Op.XOR)
ARITHMETIC = (*COMMUTATIVE, *SHIFTS, Op.SUB, Op.BIC)


class Product(NamedTuple):
    """The fields of the AMAM's PRODUCT word."""

    partials: int
    a_low_signed: bool = False
    b_low_signed: bool = False
    highs_signed: bool = False
    upper_word: bool = False

    @property
    def parts(self) -> int:
        return self.partials.bit_count()


class Table(NamedTuple):
    """GuestView memory held in a RAM element: entry i is the value at `address + i * stride`."""

    address: int
    stride: int
    entries: int
    size: int
    signed: bool

    @property
    def end(self) -> int:
        return self.address + (self.entries - 1) * self.stride + self.size


Detail = int | Product | Table


@dataclass(eq=False, slots=True)
class Node:
    op: Op
    arguments: tuple["Node", ...]
    detail: Detail
    predicate: Predicate
    serial: int
    origin: Location | None  # the instruction that first needed it
    possible: int = MASK  # bits that may be 1
    signs: int = 1  # top bits that are known to be equal

    @property
    def number(self) -> int:
        assert isinstance(self.detail, int)
        return self.detail

    @property
    def constant(self) -> int | None:
        return self.number if self.op is Op.CONSTANT else None

    def inputs(self) -> list["Node"]:
        return [*self.arguments, *statuses(self.predicate)]


class Atom(NamedTuple):
    status: Node
    condition: Cond  # an even code


def statuses(predicate: Predicate) -> list[Node]:
    return [] if isinstance(predicate, bool) else [atom.status for atom in atoms(predicate)]


def evaluate(op: Op, a: int, b: int) -> int:
    if op is Op.LSL:
        return a << (b & 0xFF) & MASK
    if op in SHIFTS:
        extended = {Op.LSR: a, Op.ASR: signed(a), Op.ROR: a | a << 32}[op]
        return extended >> (b % 32 if op is Op.ROR else b & 0xFF) & MASK
    results = {Op.ADD: a + b, Op.SUB: a - b, Op.AND: a & b, Op.OR: a | b, Op.XOR: a ^ b}
    return results.get(op, a & ~b) & MASK


def _up_to(largest: int) -> int:
    return (1 << largest.bit_length()) - 1 if largest <= MASK else MASK


def _low_zeros(possible: int) -> int:
    return (possible & -possible).bit_length() - 1 if possible else 32


def infer_bits(node: Node) -> None:
    """Set `possible` and `signs` from the arguments'."""
    possible, signs = MASK, 1
    if node.op is Op.CONSTANT:
        possible = node.number
        signs = 32 - (node.number ^ MASK if node.number >> 31 else node.number).bit_length()
    elif len(node.arguments) == 2:
        a, b = node.arguments
        common = min(a.signs, b.signs)
        if node.op in (Op.ADD, Op.SUB):
            possible = _up_to(a.possible + b.possible) if node.op is Op.ADD else MASK
            possible &= MASK << _low_zeros(a.possible | b.possible)
            signs = common - 1
        elif node.op in (Op.OR, Op.XOR, Op.SELECT):
            possible, signs = a.possible | b.possible, common
        elif node.op is Op.AND:
            possible, signs = a.possible & b.possible, common
        elif node.op is Op.BIC:
            possible, signs = a.possible, common
        elif node.op in SHIFTS and b.constant is not None:
            possible = evaluate(node.op, a.possible, b.constant)
            signs = {Op.ASR: a.signs + b.constant, Op.LSL: a.signs - b.constant}.get(node.op, 1)
        elif node.op is Op.LSR:
            possible = _up_to(a.possible)
        elif isinstance(node.detail, Product) and not node.detail.upper_word:
            possible, signs = _up_to(a.possible * b.possible), a.signs + b.signs - 33
    node.possible = possible
    node.signs = min(32, max(1, signs, 32 - possible.bit_length()))
