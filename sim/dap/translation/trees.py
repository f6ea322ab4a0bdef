"""Cutting a region into trees: sets of blocks with one way in, which nested `if`s can express."""

from collections import Counter
from collections.abc import Container, Iterator

from systemorph.sim.dap.translation.regions import Block, Node

_MAX_TREE_LENGTH = 48  # bounds both the nesting and the interpreted stretch before a limit
_MAX_TREE_DEPTH = 30


def tree_roots(blocks: dict[Node, Block]) -> list[Node]:
    """The head, the blocks where paths join, and enough others to keep trees small."""
    order = _reverse_postorder(blocks)
    ways_in = Counter(successor for block in blocks.values() for successor in block.successors)
    ways_in[order[0]] += 2
    roots = []
    reached: dict[Node, tuple[int, int]] = {}
    for node in order:
        block = blocks[node]
        length, depth = reached.get(node, (0, 0))
        too_long = length + len(block.steps) > _MAX_TREE_LENGTH
        if ways_in[node] > 1 or too_long or depth > _MAX_TREE_DEPTH:
            roots.append(node)
            length = depth = 0
        for successor in block.successors:
            reached[successor] = length + len(block.steps), depth + len(block.successors)
    return roots


def tree_nodes(blocks: dict[Node, Block], roots: Container[Node], node: Node) -> Iterator[Node]:
    """The node and all below it in its tree, parents first."""
    yield node
    for successor in blocks[node].successors:
        if successor in blocks and successor not in roots:
            yield from tree_nodes(blocks, roots, successor)


def _reverse_postorder(blocks: dict[Node, Block]) -> list[Node]:
    """Higher addresses are searched first, which tends to keep each loop in one piece."""
    head = next(iter(blocks))
    seen, order = {head}, []
    stack = [(head, sorted(blocks[head].successors))]
    while stack:
        node, waiting = stack[-1]
        if not waiting:
            order.append(node)
            stack.pop()
        elif (successor := waiting.pop()) in blocks and successor not in seen:
            seen.add(successor)
            stack.append((successor, sorted(blocks[successor].successors)))
    return order[::-1]
