"""From data flow to tasks: each element takes a shift, an operation and a predicate at once."""

from systemorph.rtl.dna_fabric import latencies
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.words import (
    ALL_FLAGS,
    FLAGS_REGISTER,
    LOAD,
    TARGET_PORT,
    Condition,
    Opcode,
    Shift,
)
from systemorph.sw.isa.ir import signed
from systemorph.sw.synthesis.graph.balance import RECURRENT, Balance
from systemorph.sw.synthesis.graph.dataflow import Access, Dataflow, Probe, Write
from systemorph.sw.synthesis.graph.nodes import COMMUTATIVE, SHIFTS, Node, Op, Product, Table
from systemorph.sw.synthesis.graph.predicates import Decision, Predicate, holds_when_all_false
from systemorph.sw.synthesis.mapping.netlist import (
    COMPUTING,
    ZERO,
    Constant,
    Netlist,
    Operand,
    Register,
    Role,
    Task,
    Wire,
)
from systemorph.sw.synthesis.mapping.work import Lookup, Operation, Test, Transfer

_LARGEST_SCALE = (1 << LOAD["scale"].width) - 1
_TAME_SIGNS = 16  # of an index; fewer lets more loads start early, and more of them stray
_BINARY = (*COMMUTATIVE, Op.SUB, Op.BIC)
_MOVE, _PASS = Operation(Opcode.MOVE), Operation(Opcode.PASS, ALL_FLAGS)

_Unpredicated = tuple[Operand, Operand, Operation]  # an ALU's a, b and work


def lower(flow: Dataflow, geometry: Geometry, *, careful: bool, split_products: bool) -> Netlist:
    """With `split_products`, a wide product takes several AMAMs rather than several clocks."""
    return _Lowering(flow, geometry, careful, split_products).run()


class _Lowering:
    def __init__(
        self, flow: Dataflow, geometry: Geometry, careful: bool, split_products: bool
    ) -> None:
        self._geometry = geometry
        self._flow = flow
        self._logic = flow.graph.logic
        self._careful = careful
        self._split_products = split_products
        self._balance = Balance(flow, geometry)
        self._netlist = Netlist(flow)
        self._operands: dict[Node, Operand] = {}
        self._shared: dict[object, Wire] = {}
        self._tests: dict[Decision, tuple[Operand, Test]] = {}

    def run(self) -> Netlist:
        flow = self._flow
        for store in flow.stores:
            task = self._access(Role.STORE, store, store.predicate)
            task.inputs["value"] = self._not_constant(self._value(store.value))
            self._netlist.tasks.append(task)
        for probe in flow.probes:
            self._netlist.tasks.append(task := self._gated(Role.PROBE, probe, probe.predicate))
            task.origin = probe.location
        for load in flow.loads:
            self._value(load.value)  # unused or not, its address must be checked
        needed = flow.recurrences()
        for write in flow.writes:
            value, enable = write.value, write.predicate
            if write.whole in needed:
                value, enable = write.whole, True
            operand = self._written(value)
            if write.register == TARGET_PORT:
                operand = self._not_constant(operand)
            self._netlist.tasks.append(Task(Role.WRITE, write, {"value": operand}))
            if enable is not True:
                self._netlist.tasks.append(self._gated(Role.WRITE_ENABLE, write, enable))
        self._close_loop()
        return self._netlist

    def _written(self, node: Node) -> Operand:
        """A shared write-back port cannot read the guest's registers."""
        operand = self._value(node)
        from_guest = isinstance(operand, Register) and operand.number != FLAGS_REGISTER
        return self._copy(operand) if from_guest and self._geometry.shared else operand

    def _close_loop(self) -> None:
        """Wire each changing register's readers to its producer in the previous iteration."""
        flow = self._flow
        for task in self._netlist.tasks:  # which grows as producers are lowered
            for port, operand in task.inputs.items():
                if isinstance(operand, Register) and flow.carried and flow.changes(operand.number):
                    following = self._value(flow.carried[operand.number])
                    producer = following if isinstance(following, Wire) else self._copy(following)
                    task.inputs[port] = Wire(producer.task, operand.number)
            task.invariant = task.role in COMPUTING and all(
                wire.task.invariant and not wire.distance for _, wire in task.wires()
            )

    def _value(self, node: Node) -> Operand:
        if node not in self._operands:
            self._operands[node] = self._lower(self._balance.best(node))
        return self._operands[node]

    def _lower(self, node: Node) -> Operand:
        match node.op:
            case Op.CONSTANT:
                return Constant(node.number)
            case Op.REGISTER:
                return Register(node.number)
            case Op.LOAD:
                return self._load(self._flow.loads[node.number])
            case Op.LOOKUP:
                return self._lookup(node)
            case Op.PRODUCT:
                return self._product(node, ZERO)
            case Op.SELECT:
                return self._select(node)
            case Op.FLAGS:
                return self._exactly(node.arguments[0])
            case Op.SIGN:
                value = self._value(node.arguments[0])
                has_sign = isinstance(value, Wire) and not _passes_status_on(value.task)
                return value if has_sign else self._alu(node, ZERO, value, _MOVE)
            case Op.MERGE:
                a, b = map(self._value, node.arguments)
                return a if a == b else self._alu(node, a, b, Operation(Opcode.PASS, node.number))
            case Op.ADD:
                fused = self._geometry.accumulates and self._accumulated_product(node)
                return fused or self._exactly(node)
            case _:
                return self._exactly(node)

    def _exactly(self, node: Node) -> Wire:
        """One element that does this very operation, and so has its flags."""
        return self._alu(node, *self._operation(node), node.predicate)

    def _operation(self, node: Node) -> _Unpredicated:
        a, b = node.arguments
        if node.op in SHIFTS and not _is_plain_shift(node):
            return self._value(b), self._value(a), _MOVE._replace(shift=Shift[node.op.name])
        if node.op in SHIFTS:
            return ZERO, *self._shifted(node, _MOVE)
        arrival = self._balance.arrival
        shift_a = _is_plain_shift(a) and (not _is_plain_shift(b) or arrival(a) > arrival(b))
        return self._binary(node, swap=shift_a and node.op in (*COMMUTATIVE, Op.SUB))

    def _binary(self, node: Node, swap: bool) -> _Unpredicated:
        a, b = reversed(node.arguments) if swap else node.arguments
        opcode = Opcode.RSB if swap and node.op is Op.SUB else Opcode[node.op.name]
        return self._value(a), *self._shifted(b, Operation(opcode))

    def _shifted(self, node: Node, operation: Operation) -> tuple[Operand, Operation]:
        if not _is_plain_shift(node):
            return self._value(node), operation
        value, by = node.arguments
        return self._value(value), operation._replace(shift=Shift[node.op.name], amount=by.number)

    def _select(self, node: Node) -> Wire:
        then, otherwise = node.arguments
        arms = [
            (node.predicate, then, otherwise),
            (self._logic.negate(node.predicate), otherwise, then),
        ]
        for predicate, changed, kept in arms:
            updated = changed.arguments[: 1 if changed.op is Op.BIC else 2]
            if changed.op in _BINARY and kept in updated:
                a, b, operation = self._binary(changed, swap=kept is not changed.arguments[0])
                return self._alu(changed, a, b, operation._replace(conditional=True), predicate)
        predicate, changed, kept = arms[_is_plain_shift(otherwise)]
        b, operation = self._shifted(changed, _PASS._replace(conditional=True))
        named = node if node.origin is not None else changed  # paths that join have no instruction
        return self._alu(named, self._value(kept), b, operation, predicate)

    def _accumulated_product(self, node: Node) -> Wire | None:
        arrival = self._balance.arrival
        for product, addend in (node.arguments, reversed(node.arguments)):
            if not isinstance(product.detail, Product) or product.detail.upper_word:
                continue
            # The addend is read in the first clock of a product, so a late one would delay it.
            early = arrival(addend) <= min(max(map(arrival, product.arguments)), RECURRENT - 1)
            fits = product.detail.parts == 1 or (early and not self._split_products)
            if fits and self._balance.users[product] == 1:
                return self._product(product, self._value(addend))
        return None

    def _product(self, node: Node, addend: Operand) -> Wire:
        product = node.detail
        assert isinstance(product, Product)
        a, b = map(self._value, node.arguments)

        def multiply(partials: int) -> Wire:
            part = product._replace(partials=partials)
            task = Task(Role.PRODUCT, Operation(Opcode.MUL, part), {"a": a, "b": b})
            if self._geometry.accumulates:
                task.inputs["c"] = addend
            task.issue = latencies.product_issue(self._geometry, part.parts)
            return self._element(node, task, latencies.product(self._geometry, part.parts))

        if not self._split_products or product.upper_word:
            return multiply(product.partials)
        total, *parts = (multiply(part) for part in (4, 2, 1) if product.partials & part)
        for part in parts:
            total = self._alu(node, total, part, Operation(Opcode.ADD))
        return total

    def _lookup(self, node: Node) -> Wire:
        table, (index,) = node.detail, node.arguments
        assert isinstance(table, Table)
        amount = (index.possible & -index.possible).bit_length() - 1
        # The RAM picks a bit field, so a mask and a shift before it are free.
        field_mask = table.entries - 1 << amount
        if index.op is Op.AND and (index.arguments[1].constant or 0) & field_mask == field_mask:
            index = index.arguments[0]
        if index.op is Op.LSR and 0 < (by := index.arguments[1].constant or 0) < 32 - amount:
            index, amount = index.arguments[0], amount + by
        a = self._not_constant(self._value(index))
        task = Task(Role.LOOKUP, Lookup(table, amount), {"a": a})
        return self._element(node, task, latencies.LOOKUP)

    def _load(self, load: Access) -> Wire:
        # A load off the guest's path is harmless unless its address is wild, so it need not wait.
        when = load.predicate if self._careful or self._may_be_wild(load) else True
        stride = signed(self._flow.stride(load) or 0) if self._flow.carried else 0
        stream = (1 if stride > 0 else -1) if 0 < abs(stride) <= self._geometry.line_bytes else 0
        task = self._access(Role.LOAD, load, when, stream)
        task.latency = self._geometry.load_latency
        self._netlist.tasks.append(task)
        return Wire(task)

    def _may_be_wild(self, load: Access) -> bool:
        flow = self._flow
        if flow.carried or not self._geometry.resident:
            indices = [term for term, _ in load.sum.terms if flow.step(term) is None]
            return any(index.signs < _TAME_SIGNS for index in indices)
        # Nothing is known of a pointer here, unless the guest is sure to use it anyway.
        tame = load.in_frame or all(term.signs >= _TAME_SIGNS for term, _ in load.sum.terms)
        return not tame and not any(
            other.predicate is True and other.after <= load.after
            for other in (*flow.loads, *flow.stores)
            if other.sum.terms == load.sum.terms
        )

    def _access(self, role: Role, access: Access, when: Predicate, stream: int = 0) -> Task:
        base, index, scale, offset = _address_parts(access)
        task = self._gated(role, Transfer(access, scale, offset, stream), when)
        task.origin = access.site.location
        task.inputs["base"] = self._not_constant(self._value(base)) if base else ZERO
        task.inputs["index"] = self._not_constant(self._value(index)) if index else ZERO
        return task

    def _gated(self, role: Role, work: Transfer | Probe | Write, when: Predicate) -> Task:
        status, test = self._test(when)
        return Task(role, work, {"predicate": status}, test)

    def _test(self, predicate: Predicate) -> tuple[Operand, Test]:
        """A predicate as a unit reads it: a status, and what to ask of it."""
        if isinstance(predicate, bool):
            return ZERO, Test(table=0b1111 * predicate)
        if holds_when_all_false(predicate):
            status, test = self._test(self._logic.negate(predicate))
            return status, test._replace(table=test.table ^ 0b1111)
        if predicate not in self._tests:
            self._tests[predicate] = self._decide(predicate)
        return self._tests[predicate]

    def _decide(self, decision: Decision) -> tuple[Operand, Test]:
        logic = self._logic
        status, condition = decision.atom.status, Condition[decision.atom.condition.name]
        arms = decision.otherwise, decision.then
        rests = {
            logic.negate(arm) if holds_when_all_false(arm) else arm
            for arm in arms
            if isinstance(arm, Decision)
        }
        if not rests:
            return self._value(status), Test(condition, 0b1010)
        if len(rests) == 2:
            atom = logic.atom(decision.atom)
            first, test = self._test(logic.both(atom, decision.then))
            second = logic.both(logic.negate(atom), decision.otherwise)
            either = self._alu(None, first, ZERO, Operation(Opcode.TEST, test), second)
            return either, Test(table=0b1110)

        # The compare runs with the rest of the predicate as its own, and reports both.
        (rest,) = rests
        table = 0
        for enabled in (False, True):
            for met, arm in enumerate(arms):
                holds = arm if isinstance(arm, bool) else (arm is rest) == enabled
                table |= holds << (2 * enabled + met)
        return self._alu(status, *self._compare(status), rest), Test(condition, table)

    def _compare(self, status: Node) -> _Unpredicated:
        """An operation with the flags of `status`, whose predicate is still free."""
        if status.op in (Op.FLAGS, Op.SIGN):
            (value,) = status.arguments
            if value.op in (*_BINARY, *SHIFTS):
                return self._operation(value)
            if status.op is Op.SIGN:
                return ZERO, self._value(value), _MOVE
        return ZERO, self._value(status), _PASS

    def _alu(
        self,
        node: Node | None,
        a: Operand,
        b: Operand,
        operation: Operation,
        when: Predicate = True,
    ) -> Wire:
        c, test = self._test(when)
        task = Task(Role.ALU, operation, {"a": a, "b": b, "c": c}, test)
        return self._element(node, task, latencies.ALU)

    def _copy(self, operand: Operand) -> Wire:
        return self._alu(None, ZERO, operand, _PASS)

    def _not_constant(self, operand: Operand) -> Operand:
        return self._copy(operand) if isinstance(operand, Constant) and operand != ZERO else operand

    def _element(self, node: Node | None, task: Task, latency: int) -> Wire:
        """Add a task for the node unless it exists. Constants but one get a copy."""
        own = next((o for o in task.inputs.values() if isinstance(o, Constant) and o != ZERO), None)
        for port, operand in task.inputs.items():
            if operand != own:
                task.inputs[port] = self._not_constant(operand)
        key = (tuple(task.inputs.values()), task.work, task.test)
        if key not in self._shared:
            task.latency, task.origin = latency, node.origin if node else None
            self._shared[key] = Wire(task)
            self._netlist.tasks.append(task)
        return self._shared[key]


def _is_plain_shift(node: Node) -> bool:
    return node.op in SHIFTS and 0 < (node.arguments[1].constant or 0) < 32


def _passes_status_on(task: Task) -> bool:
    work = task.work
    return isinstance(work, Operation) and (work.conditional or work.opcode is Opcode.PASS)


def _address_parts(access: Access) -> tuple[Node | None, Node | None, int, int]:
    """Base, index, scale and offset."""
    terms = sorted(access.sum.terms, key=lambda term: term[1])
    base = terms.pop(0)[0] if terms and terms[0][1] == 1 else None
    if not terms:
        return base, None, 0, access.sum.offset
    index, factor = terms[0]
    if len(terms) == 1 and factor.bit_count() == 1 and factor <= 1 << _LARGEST_SCALE:
        return base, index, factor.bit_length() - 1, access.sum.offset

    address, offset = access.address, 0
    if address.op is Op.ADD and address.arguments[1].constant is not None:
        address, offset = address.arguments[0], address.arguments[1].number
    if address.op is not Op.ADD:
        return address, None, 0, offset
    base, index = sorted(address.arguments, key=lambda node: node.op is Op.LSL)
    if index.op is Op.LSL and 0 < (index.arguments[1].constant or 0) <= _LARGEST_SCALE:
        return base, index.arguments[0], index.arguments[1].number, offset
    return base, index, 0, offset
