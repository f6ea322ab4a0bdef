"""Runs a shared array's `Binding` clock by clock, on names of values instead of numbers.

It knows the hardware, and nothing of how the binder reserves it.
"""

from collections import Counter, defaultdict

from systemorph.rtl.dna_fabric.topology import address_sources, edge_sources, elements
from systemorph.rtl.dna_fabric.words import REGISTER_FILE, Unit


def check_binding(binding, geometry):
    _check_slots(binding)
    _check_wires(binding, geometry)
    _replay(binding)


def _only(table, key, value):
    assert table.setdefault(key, value) == value, f"{key} is used twice"


def _check_slots(binding):
    issued, results, phases = {}, {}, defaultdict(set)
    for task, site in binding.sites.items():
        time = binding.times[task]
        assert time >= 0 and task.issue <= binding.interval
        for clock in range(time, time + task.issue):
            _only(issued, (site, clock % binding.interval), task)
        if task.latency:
            _only(results, (site, (time + task.latency) % binding.interval), task)
        phases[site].add(time % binding.interval)
    for (site, _, _), capture in binding.captures.items():
        assert site.unit in (Unit.ELEMENT, Unit.LOAD, Unit.STORE), "it has no register files"
        phases[site].add(capture.clock % binding.interval)
    assert all(len(used) <= site.slots for site, used in phases.items())


def _check_wires(binding, geometry):
    """In a phase, an input's wire picks zero or one output, which it must be able to see."""
    picks = [
        (site, port, capture.clock, binding.sites[source])
        for (site, port, source), capture in binding.captures.items()
    ]
    captured = Counter((site, port, clock % binding.interval) for site, port, clock, _ in picks)
    assert set(captured.values()) <= {1}
    for task, site in binding.sites.items():
        sources = dict.fromkeys(task.zeros())
        for port, _ in task.wires():
            if not (feed := binding.feeds[task, port]).buffered:
                sources[port] = binding.sites[feed.source]
        picks += [(site, binding.port(task, p), binding.times[task], s) for p, s in sources.items()]
    wires = {}
    for site, port, clock, source in picks:
        _only(wires, (site, port, clock % binding.interval), source)
        if source and site.unit is Unit.ELEMENT:
            assert source.index in elements(geometry)[site.index].inputs["abc".index(port)]
        elif source and port != "value" and site.unit in (Unit.LOAD, Unit.STORE):
            assert source.index in address_sources(geometry)
        elif source:
            assert source.index in edge_sources(geometry)


def _replay(binding):
    """As in hardware, slots act from clock 0, for iterations before the first too."""
    interval = binding.interval
    outputs, files, arriving = {}, {}, defaultdict(dict)

    def due(clock, time):
        return (clock - time) % interval == 0

    def take(task, port, iteration):
        site, (source, buffered) = binding.sites[task], binding.feeds[task, port]
        if not buffered:
            return outputs.get(binding.sites[source])
        name = binding.port(task, port)
        entry = binding.captures[site, name, source].entry + iteration
        return files.get((site, name, entry % REGISTER_FILE))

    for clock in range(max(binding.times.values()) + (REGISTER_FILE + 3) * interval):
        outputs |= arriving.pop(clock, {})
        for task, time in binding.times.items():
            if not due(clock, time):
                continue
            iteration = (clock - time) // interval
            result = task, iteration
            for port, wire in task.wires():
                wanted = iteration - wire.distance
                taken = take(task, port, wanted)
                assert wanted < 0 or taken == (wire.task, wanted), (clock, task.role, port)
                result = taken if task.passes_on else result
            if task.latency:
                arriving[clock + task.latency][binding.sites[task]] = result
        for (site, port, source), capture in binding.captures.items():
            if due(clock, capture.clock):
                entry = capture.entry + (clock - capture.clock) // interval
                files[site, port, entry % REGISTER_FILE] = outputs.get(binding.sites[source])
