"""What the profiler should find, worked out with no regard for clocks or capacity."""

from collections import Counter

from systemorph import Device, Machine, Stop, load_target, read_elf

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


def assert_counts_are_the_models(report, elf):
    """A block that has counted since reset, with no ageing, against the model."""
    program, events = read_elf(elf), report["profiler"]["events"]
    machine = Machine(program, load_target("dap"), trace_branches=True)
    for start in 0x9000_0000, 0xFFFF_FF00:  # the block; the SoC's console
        machine.memory.attach(Device(start, start + 0x80, lambda *_: 0, lambda *_: None))
    branches = [(0, program.entry, RESUME)]
    while len(branches) <= events:
        assert machine.run(machine.cycles + 100_000) is Stop.LIMIT, machine.problem
        branches += machine.take_branches()[["source", "target", "kind"]].tolist()
    edges, heads = exact_profile(branches[: events + 1])
    kinds = {"branch": BRANCH, "call": CALL, "return": RETURN}
    most = 1 << report["profiler"]["parameters"]["count_bits"] - 1  # where a count stops
    assert events > 100
    assert {key: min(count, most) for key, count in edges.items()} == {
        (e["block_start"], e["source"], e["target"], kinds[e["kind"]]): min(e["count"], most)
        for e in report["edges"]
    }
    hot = {head: min(n, most) for head, n in heads.items() if n >= report["profiler"]["threshold"]}
    assert hot == {loop["head"]: min(loop["back_edges"], most) for loop in report["loops"]}
