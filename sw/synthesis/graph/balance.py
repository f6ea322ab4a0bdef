"""Rebalancing chains of associative operations, so that late values join last.

A reduction then costs its recurrence one operation however many terms it has.
"""

import heapq

from systemorph.rtl.dna_fabric import latencies
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.sw.synthesis.errors import Limit, TooLargeError
from systemorph.sw.synthesis.graph.addresses import linear
from systemorph.sw.synthesis.graph.dataflow import Dataflow
from systemorph.sw.synthesis.graph.nodes import COMMUTATIVE, SHIFTS, Node, Op, Product

RECURRENT = 1000  # a value that waits for the previous iteration counts as this late
_DEEPEST = 100  # levels of logic; lowering recurses through them, so more risks Python's stack
_MOST_LEAVES = 24  # of one tree; more finds a shallower one, and repeats more shared work
_LONG_CHAIN = 4  # clocks of a recurrence from which a product is tried in place of adds
_DEEPEST_SUM = 12  # levels searched for that product's terms; more takes longer
_MOST_PRODUCTS = 1  # in place of one chain; more shortens it further, but AMAMs are few
_SHIFT_CLOCKS = 0.25  # usually free in the element that uses it, but a tie goes to no shift


class Balance:
    """Estimates when each node's value arrives, and offers better nodes of equal value."""

    def __init__(self, flow: Dataflow, geometry: Geometry) -> None:
        self._geometry = geometry
        self._latencies = {Op.LOAD: geometry.load_latency, Op.LOOKUP: latencies.LOOKUP}
        self._flow = flow
        self.users = flow.users
        self._arrivals: dict[Node, float] = {}
        self._better: dict[Node, Node] = {}
        depths: dict[Node, int] = {}
        for node in sorted(self.users, key=lambda node: node.serial):
            depths[node] = 1 + max((depths[used] for used in flow.inputs(node)), default=0)
            if depths[node] > _DEEPEST:
                raise TooLargeError(Limit.LOGIC_LEVELS, 2 * _DEEPEST, _DEEPEST)
            self._arrivals[node], flow.graph.origin = self._estimate(node), node.origin
            if node.op in (*COMMUTATIVE, Op.SUB):
                self._rebalance(node)
            if node.op in (Op.ADD, Op.SUB):
                self._collect_terms(node)

    def best(self, node: Node) -> Node:
        return self._better.get(node, node)

    def arrival(self, node: Node) -> float:
        if node not in self._arrivals:
            self._arrivals[node] = self._estimate(node)
        return self._arrivals[node]

    def _estimate(self, node: Node) -> float:
        if node.op is Op.REGISTER:
            return RECURRENT if self._flow.step(node) is None else 0
        latest = max(map(self.arrival, self._flow.inputs(node)), default=0)
        if node.op in (Op.CONSTANT, Op.FLAGS, Op.SIGN):
            return latest
        if node.op in SHIFTS and node.arguments[1].op is Op.CONSTANT:
            return latest + _SHIFT_CLOCKS
        if isinstance(node.detail, Product):
            return latest + latencies.product(self._geometry, node.detail.parts)
        return latest + self._latencies.get(node.op, latencies.ALU)

    def _rebalance(self, root: Node) -> None:
        family = (Op.ADD, Op.SUB) if root.op in (Op.ADD, Op.SUB) else (root.op,)
        leaves: list[tuple[Node, bool]] = []
        pending = [(root, False)]
        while pending:
            node, negative = pending.pop()
            # Opening a shared node repeats its work, which only a recurrence is worth.
            opens = node is root or self.users[node] == 1 or self._arrivals[node] >= RECURRENT
            if node.op in family and opens and len(leaves) + len(pending) < _MOST_LEAVES:
                a, b = node.arguments
                pending += [(a, negative), (b, negative != (node.op is Op.SUB))]
            else:
                leaves.append((node, negative))
        if len(leaves) > 2:
            self._offer(root, family[0], leaves)

    def _collect_terms(self, root: Node) -> None:
        """A compiler multiplies by a constant with a chain of adds, which an AMAM does sooner."""
        if self._arrivals[root] >= RECURRENT + _LONG_CHAIN:
            graph, (terms, offset) = self._flow.graph, linear(root, _DEEPEST_SUM)
            products = [graph.multiply(term, graph.constant(factor)) for term, factor in terms]
            if 0 < sum(product.op is Op.PRODUCT for product in products) <= _MOST_PRODUCTS:
                leaves = [*products, *([graph.constant(offset)] if offset else [])]
                self._offer(root, Op.ADD, [(leaf, False) for leaf in leaves])

    def _offer(self, root: Node, op: Op, leaves: list[tuple[Node, bool]]) -> None:
        """Join the earliest two leaves until one is left. Those marked are subtracted."""
        heap = [
            (self.arrival(node), order, node, minus) for order, (node, minus) in enumerate(leaves)
        ]
        heapq.heapify(heap)
        for order in range(len(leaves), 2 * len(leaves) - 1):
            first, second = sorted((heapq.heappop(heap), heapq.heappop(heap)), key=lambda e: e[3])
            joined = self._flow.graph.apply(
                Op.SUB if first[3] != second[3] else op, first[2], second[2]
            )
            heapq.heappush(heap, (self.arrival(joined), order, joined, first[3]))
        arrival, _, tree, _ = heap[0]
        if arrival <= self._arrivals[root] - 1 and tree.op in (*COMMUTATIVE, Op.SUB, Op.PRODUCT):
            self._better[root], self._arrivals[root] = tree, arrival
