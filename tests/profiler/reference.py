"""What the profiler should find, worked out with no regard for clocks or capacity."""

from collections import Counter

BRANCH, CALL, RETURN, RESUME = range(4)


def edges_of(branches):
    """(BSA, BIA, BTA, kind) for each (source, target, kind)."""
    start = 0
    for source, target, kind in branches:
        if kind != RESUME:
            yield start, source, target, kind
        start = target


def exact_profile(branches, count_calls=False):
    edges = Counter(edges_of(branches))
    heads = Counter()
    for (_, source, target, kind), count in edges.items():
        if (kind == BRANCH and target <= source) or (kind == CALL and count_calls):
            heads[target] += count
    return edges, heads


class ReferenceTable:
    """Sets of [key, count, raised], in which a new key displaces the first of the lowest."""

    def __init__(self, sets, ways, limit, threshold):
        self.sets = [[[None, 0, False] for _ in range(ways)] for _ in range(sets)]
        self.limit, self.threshold = limit, threshold
        self.lost = 0
        self.raised = []

    def add(self, index, key, amount):
        entry = next((entry for entry in self.sets[index] if entry[0] == key), None)
        if entry is None:
            entry = min(self.sets[index], key=lambda entry: entry[1])
            self.lost += entry[1]
            entry[:] = key, 0, False
        if entry[1] >= self.limit:
            self.lost += amount
        else:
            entry[1] += amount
        if entry[1] >= self.threshold and not entry[2]:
            entry[2] = True
            self.raised.append(key)

    def age(self):
        for entries in self.sets:
            for entry in entries:
                self.lost += entry[1] // 2
                entry[1:] = entry[1] - entry[1] // 2, False

    def contents(self):
        return {key: count for entries in self.sets for key, count, _ in entries if count}
