"""The best choice when a byte has a price in cycles, which is a minimum cut of the call graph.

ARM is the source's side. A switch is an edge, and shared code is a node that its users drag along.
"""

import numpy as np

from systemorph.sw.selector.search.problem import Choices, Problem

_EPSILON = 1e-6  # less flow than this is rounding error


class PricedCut:
    def __init__(self, problem: Problem) -> None:
        self._count = len(problem)
        node_bytes = problem.arm_bytes.tolist()
        # From, to, and the cycles and bytes paid while the first is ARM and the second is Thumb.
        edges: list[tuple[int, int, float, int]] = []
        edges += [(each.arm, each.thumb, each.cycles, 0) for each in problem.switches]
        for code in problem.shared:
            node = len(node_bytes)
            if code.callee is not None and len(code.users) == 1:
                links = [(code.users[0], code.callee, 0.0, code.bytes)]
            else:
                # To leave one user behind costs as much as to link the code for all of them.
                links = [(user, node, 0, code.bytes) for user in code.users]
                if code.callee is None:
                    node_bytes.append(code.bytes if code.arm else -code.bytes)
                else:
                    node_bytes.append(0)
                    links.append((node, code.callee, 0, code.bytes))
            edges += links if code.arm else [(b, a, cycles, size) for a, b, cycles, size in links]
        table = np.array(edges, dtype=np.float64).reshape(-1, 4).T
        self._tails, self._heads = table[:2].astype(np.intp)
        self._edge_cycles, self._edge_bytes = table[2:]
        self._node_bytes = np.array(node_bytes, dtype=np.float64)
        self._node_cycles = np.pad(problem.arm_cycles, (0, len(node_bytes) - self._count))

    def best(self, price: float, others: Choices, free: Choices) -> Choices:
        """Only the `free` variables may differ from `others`."""
        nodes, tails, heads = len(self._node_bytes), self._tails, self._heads
        is_free = np.pad(free, (0, nodes - self._count), constant_values=True)
        is_arm = np.pad(others, (0, nodes - self._count)) & ~is_free
        capacities = self._edge_cycles + price * self._edge_bytes
        pull = -(self._node_cycles + price * self._node_bytes)
        while True:
            pull += np.bincount(heads, capacities * is_arm[tails], nodes)
            pull -= np.bincount(tails, capacities * ~(is_arm | is_free)[heads], nodes)
            inner = is_free[tails] & is_free[heads]
            tails, heads, capacities = tails[inner], heads[inner], capacities[inner]
            # Most nodes pull harder than all their edges together, which settles them.
            to_arm = is_free & (pull > np.bincount(tails, capacities, nodes))
            settled = to_arm | is_free & (-pull >= np.bincount(heads, capacities, nodes))
            if not settled.any():
                break
            is_arm |= to_arm
            is_free &= ~settled

        ends = (np.cumsum(is_free) - 1)[np.array([tails, heads])]
        edges = list(zip(*ends.tolist(), capacities.tolist(), strict=True))
        is_arm[is_free] = _source_side(pull[is_free].tolist(), edges)
        return is_arm[: self._count]


def _source_side(excess: list[float], edges: list[tuple[int, int, float]]) -> list[bool]:
    """Push and relabel, in waves: all excess runs downhill, towards the nearest shortfall."""
    arcs: list[list[tuple[int, int]]] = [[] for _ in excess]
    room: list[float] = []
    for tail, head, capacity in edges:
        arcs[tail].append((head, len(room)))
        arcs[head].append((tail, len(room) + 1))
        room += capacity, 0
    while True:
        heights = [0 if amount < -_EPSILON else -1 for amount in excess]
        reached = [node for node, height in enumerate(heights) if height == 0]
        for node in reached:
            for other, arc in arcs[node]:
                if heights[other] < 0 and room[arc ^ 1] > _EPSILON:
                    heights[other] = heights[node] + 1
                    reached.append(other)
        pushed = False
        for node in reversed(reached):
            if excess[node] > _EPSILON:
                pushed = True
                for other, arc in arcs[node]:
                    if heights[other] == heights[node] - 1 >= 0 and room[arc] > _EPSILON:
                        amount = min(excess[node], room[arc])
                        room[arc] -= amount
                        room[arc ^ 1] += amount
                        excess[node] -= amount
                        excess[other] += amount
        if not pushed:
            return [height < 0 for height in heights]
