"""Whether a schedule stays within the queues that keep iterations and memory in order."""

from collections import defaultdict
from collections.abc import Mapping

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.words import CONTEXT_WORDS
from systemorph.sw.synthesis.errors import Limit, ShortageError
from systemorph.sw.synthesis.mapping.binding import Binding
from systemorph.sw.synthesis.mapping.dependences import Dependence
from systemorph.sw.synthesis.mapping.netlist import Role, Task
from systemorph.sw.synthesis.mapping.schedule import commit_time


def leads(may_alias: list[Dependence], binding: Binding) -> dict[Task, int]:
    """The loads that run ahead of a store that they may overlap, and by how many clocks."""
    found: dict[Task, int] = defaultdict(int)
    for d in may_alias:
        lead = binding.times[d.before] + d.gap(binding.interval) - binding.times[d.after]
        if lead > 0:
            found[d.after] = max(found[d.after], lead)
    return dict(found)


def early_stores(binding: Binding, geometry: Geometry) -> dict[Task, int]:
    """The stores that would find the queue full of uncommitted ones, and when they would not."""
    commit = commit_time(binding.times)
    stores = [task for task in binding.times if task.role is Role.STORE]
    found = {}
    for store in stores:
        iterations = (geometry.store_queue - 1 - store.access.position) // len(stores) + 1
        if binding.times[store] < (time := commit + 1 - iterations * binding.interval):
            found[store] = time
    return found


def check_queues(binding: Binding, ahead: Mapping[Task, int], geometry: Geometry) -> None:
    times, interval = binding.times, binding.interval
    commit = commit_time(times)
    if commit // interval >= geometry.iterations:
        raise ShortageError(Limit.COMMIT_QUEUE)
    if early_stores(binding, geometry):
        raise ShortageError(Limit.STORE_QUEUE)
    for load, lead in ahead.items():
        in_lane = (other for other in ahead if binding.sites[other] is binding.sites[load])
        offsets = ((times[other] - times[load]) % interval for other in in_lane)
        if sum(len(range(offset, lead, interval)) for offset in offsets) > geometry.load_history:
            raise ShortageError(Limit.LOAD_QUEUE)
    if 2 * (len(times) + len(binding.captures)) >= CONTEXT_WORDS:  # each may need an extension
        raise ShortageError(Limit.WORDS)
