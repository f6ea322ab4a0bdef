"""Building the data-flow graph, with constant folding and common subexpressions (Yoshida, 5).

Renaming needs no pass of its own: a node is a value, never a register.
"""

from collections.abc import Sequence

from systemorph.sw.isa.ir import MASK, Cond, Flags, signed
from systemorph.sw.isa.location import Location
from systemorph.sw.synthesis.graph.nodes import (
    ARITHMETIC,
    COMMUTATIVE,
    SHIFTS,
    Atom,
    Detail,
    Node,
    Op,
    Product,
    evaluate,
    infer_bits,
)
from systemorph.sw.synthesis.graph.predicates import Logic, Predicate, holds_when_all_false

V, C, Z, N = FLAG_BITS = range(len(Flags))  # of a status, as the IR numbers them
_SINGLE_FLAG = {Cond.EQ: Z, Cond.CS: C, Cond.MI: N, Cond.VS: V}
_FLAGS_READ = {Cond.HI: (C, Z), Cond.GE: (N, V), Cond.GT: (N, V, Z)}
_SPECIALISED_DEPTH = 8  # deeper removes more selects, and copies more shared operations


class Graph:
    def __init__(self) -> None:
        self.logic = Logic()
        self.origin: Location | None = None  # of the nodes that are made next
        self._nodes: dict[object, Node] = {}
        self._selected: dict[tuple[Cond, Node], Predicate] = {}

    def intern(
        self, op: Op, *arguments: Node, detail: Detail = 0, predicate: Predicate = True
    ) -> Node:
        """The node exactly as asked for, made only once."""
        key = (op, arguments, detail, predicate)
        node = self._nodes.get(key)
        if node is None:
            node = Node(op, arguments, detail, predicate, len(self._nodes), self.origin)
            self._nodes[key] = node
            infer_bits(node)
        return node

    def constant(self, value: int) -> Node:
        return self.intern(Op.CONSTANT, detail=value & MASK)

    def register(self, number: int) -> Node:
        return self.intern(Op.REGISTER, detail=number)

    def read(self, op: Op, detail: Detail, size: int, signed: bool, *index: Node) -> Node:
        """A LOAD or LOOKUP of `size` bytes."""
        node = self.intern(op, *index, detail=detail)
        node.signs = max(1, 32 - 8 * size + signed)
        node.possible = MASK if signed else (1 << 8 * size) - 1
        return node

    def apply(self, op: Op, a: Node, b: Node | int) -> Node:
        """The simplest node with the value of `a op b`."""
        if isinstance(b, int):
            b = self.constant(b)
        if op in SHIFTS:
            return self._shifted(op, a, b)
        a, b = self._ordered(op, a, b)
        x, y = a.constant, b.constant
        if x is not None and y is not None:
            return self.constant(evaluate(op, x, y))
        if a is b and op is not Op.ADD:
            return a if op in (Op.AND, Op.OR) else self.constant(0)
        if a is b:
            return self.apply(Op.LSL, a, 1)
        if y is None:
            return self.intern(op, a, b)
        if op is Op.SUB:
            return self.apply(Op.ADD, a, -y)
        if op is Op.BIC:
            return self.apply(Op.AND, a, ~y)
        if a.op is op and a.arguments[1].constant is not None:
            return self.apply(op, a.arguments[0], self.apply(op, a.arguments[1], b))
        if op is Op.AND and a.possible & y == 0:
            return self.constant(0)
        changes_nothing = a.possible & ~y == 0 if op is Op.AND else y == 0
        return a if changes_nothing else self.intern(op, a, b)

    def multiply(self, a: Node, b: Node) -> Node:
        """The low word. An operand known to fit 16 bits saves a partial product."""
        a, b = self._ordered(Op.ADD, a, b)
        if b.constant is not None:
            if a.constant is not None or b.constant == 0:
                return self.constant((a.constant or 0) * b.constant)
            if b.constant.bit_count() == 1:
                return self.apply(Op.LSL, a, b.constant.bit_length() - 1)
        a_wide, b_wide = (node.signs <= 16 and node.possible > 0xFFFF for node in (a, b))
        product = Product(1 | a_wide << 1 | b_wide << 2, a.signs > 16, b.signs > 16)
        return self.intern(Op.PRODUCT, a, b, detail=product)

    def multiply_high(self, a: Node, b: Node, *, is_signed: bool) -> Node:
        if is_signed and a.signs > 16 and b.signs > 16:
            return self.apply(Op.ASR, self.multiply(a, b), 31)
        product = Product(0b1111, highs_signed=is_signed, upper_word=True)
        return self.intern(Op.PRODUCT, a, b, detail=product)

    def extend(self, value: Node, size: int, is_signed: bool) -> Node:
        unused = 32 - 8 * size
        at_top = self.apply(Op.LSL, value, unused)
        return self.apply(Op.ASR if is_signed else Op.LSR, at_top, unused)

    def select(self, predicate: Predicate, then: Node, otherwise: Node) -> Node:
        if isinstance(predicate, bool):
            return then if predicate else otherwise
        opposite = self.logic.negate(predicate)
        then, otherwise = self.under(then, predicate), self.under(otherwise, opposite)
        if then is otherwise:
            return then
        if holds_when_all_false(predicate):
            predicate, then, otherwise = opposite, otherwise, then
        return self.intern(Op.SELECT, then, otherwise, predicate=predicate)

    def under(self, node: Node, known: Predicate) -> Node:
        """`node`, without the selects that `known` decides."""
        while node.op is Op.SELECT:
            decided = self.logic.given(node.predicate, known)
            if not isinstance(decided, bool):
                break
            node = node.arguments[0 if decided else 1]
        return node

    def specialised(self, nodes: Sequence[Node], known: Predicate) -> list[Node]:
        """Like `under`, but also for the selects that lie deeper."""
        done: dict[Node, Node] = {}

        def visit(original: Node, depth: int) -> Node:
            node = self.under(original, known)
            if node not in done and depth and node.op in (*ARITHMETIC, Op.SELECT):
                a, b = (visit(argument, depth - 1) for argument in node.arguments)
                self.origin = node.origin
                if (a, b) == node.arguments:
                    done[node] = node
                elif node.op is Op.SELECT:
                    done[node] = self.select(node.predicate, a, b)
                else:
                    done[node] = self.apply(node.op, a, b)
            return done.get(node, node)

        found = [visit(node, _SPECIALISED_DEPTH) for node in nodes]
        self.origin = None
        return found

    def flags(self, op: Op, a: Node, b: Node, carry: Predicate = True) -> Node:
        """The status of an operation, which folding its value would lose."""
        if op is Op.SUB and b.constant not in (None, 0, 1 << 31):
            op, b = Op.ADD, self.constant(-b.number)  # the same flags, and shared with the value
        a, b = self._ordered(op, a, b)
        if op in (Op.ADD, Op.SUB) and a.constant is not None and b.constant is not None:
            addend, carry_in = (b.number, 0) if op is Op.ADD else (b.number ^ MASK, 1)
            total = a.number + addend + carry_in
            result = total & MASK
            overflow = signed(a.number) + signed(addend) + carry_in != signed(result)
            return self.constant(_sign_flags(result) | total >> 32 << C | overflow << V)
        return self.intern(Op.FLAGS, self.intern(op, a, b, predicate=carry))

    def sign(self, value: Node) -> Node:
        if value.constant is not None:
            return self.constant(_sign_flags(value.constant))
        return self.intern(Op.SIGN, value)

    def is_zero(self, value: Node) -> Predicate:
        return self.holds(Cond.EQ, self.sign(value))

    def compare(self, cond: Cond, a: Node, b: Node) -> Predicate:
        """Whether `cond` holds for the flags of a - b."""
        if a.op is Op.SELECT and all(each.op is Op.CONSTANT for each in (*a.arguments, b)):
            then, otherwise = (self.compare(cond, arm, b) for arm in a.arguments)
            return self.logic.choose(a.predicate, then, otherwise)  # a branch on a compare's result
        return self.holds(cond, self.flags(Op.SUB, a, b))

    def holds(self, cond: Cond, status: Node) -> Predicate:
        return self.condition(cond, [status] * len(FLAG_BITS))

    def condition(self, cond: Cond, flags: Sequence[Node]) -> Predicate:
        """Whether `cond` holds, given the status that each of V, C, Z and N comes from."""
        logic = self.logic
        if cond is Cond.AL:
            return True
        if cond & 1:
            return logic.negate(self.condition(Cond(cond - 1), flags))
        sources = {flags[flag] for flag in _FLAGS_READ.get(cond) or (_SINGLE_FLAG[cond],)}
        status = next(iter(sources))
        if len(sources) == 1 and (found := self._test(cond, status)) is not None:
            return found
        if cond is Cond.GE:
            negative, overflow = self.condition(Cond.MI, flags), self.condition(Cond.VS, flags)
            return logic.choose(negative, overflow, logic.negate(overflow))
        at_least = self.condition(Cond.CS if cond is Cond.HI else Cond.GE, flags)
        return logic.both(at_least, self.condition(Cond.NE, flags))

    def _test(self, cond: Cond, status: Node) -> Predicate | None:
        """A condition on one status, or None if it is better taken flag by flag."""
        if status.op is Op.SELECT:
            if (cond, status) not in self._selected:
                arms = [self.holds(cond, arm) for arm in status.arguments]
                self._selected[cond, status] = self.logic.choose(status.predicate, *arms)
            return self._selected[cond, status]
        if status.op is Op.CONSTANT:
            return bool(status.number >> _SINGLE_FLAG[cond] & 1) if cond in _SINGLE_FLAG else None
        if status.op is Op.FLAGS and status.arguments[0].op in (Op.ADD, Op.SUB):
            operation = status.arguments[0]
            if cond in (Cond.EQ, Cond.MI):
                return self._test(cond, self.sign(self.apply(operation.op, *operation.arguments)))
            if operation.op is Op.SUB and operation.arguments[1].constant == 0:
                # A compare with zero needs only the flags that the value's own element gives.
                known = {Cond.CS: True, Cond.VS: False, Cond.HI: None, Cond.GE: None}
                if cond in known:
                    return known[cond]
        return self.logic.atom(Atom(status, cond))

    def _ordered(self, op: Op, a: Node, b: Node) -> tuple[Node, Node]:
        if op in COMMUTATIVE and (a.op is Op.CONSTANT, a.serial) > (b.op is Op.CONSTANT, b.serial):
            return b, a
        return a, b

    def _shifted(self, op: Op, value: Node, by: Node) -> Node:
        if by.constant is None:
            return self.intern(op, value, by)
        amount = by.constant & 0xFF
        if op is Op.ROR:
            amount %= 32
        elif op is Op.ASR:
            op, amount = (op, min(amount, 31)) if value.possible >> 31 else (Op.LSR, amount)
        if amount == 0:
            return value
        if value.constant is not None or evaluate(op, value.possible, amount) == 0:
            return self.constant(evaluate(op, value.constant or 0, amount))
        if value.op in SHIFTS and (before := value.arguments[1].constant) is not None:
            inner = value.arguments[0]
            if value.op is op:
                return self.apply(op, inner, before + amount)
            if before == amount and {value.op, op} == {Op.LSL, Op.LSR}:
                return self.apply(Op.AND, inner, evaluate(op, MASK, amount))
            if before == amount and (value.op, op) == (Op.LSL, Op.ASR) and inner.signs > amount:
                return inner
        return self.intern(op, value, self.constant(amount))


def _sign_flags(value: int) -> int:
    return value >> 31 << N | (value == 0) << Z
