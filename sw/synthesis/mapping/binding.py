"""Where and when each task runs, and how each of its inputs reaches it."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from systemorph.sw.synthesis.mapping.netlist import Port, Task
from systemorph.sw.synthesis.mapping.sites import OPPOSITE, Site


class Feed(NamedTuple):
    """The task whose output an input takes: its producer, or one that passes the value on."""

    source: Task
    buffered: bool = False  # from the input's register file, rather than straight off the wire


class Capture(NamedTuple):
    """A value in an input's register file. Clocks are those of its producer's iteration."""

    clock: int
    last_read: int
    entry: int  # of iteration 0; each later one takes the next


Input = tuple[Site, Port]


@dataclass
class Slot:
    """What a site does in one phase."""

    task: Task | None = None
    captures: dict[Port, Task] = field(default_factory=dict)


@dataclass
class Binding:
    interval: int
    times: dict[Task, int] = field(default_factory=dict)
    sites: dict[Task, Site] = field(default_factory=dict)
    mirrored: dict[Task, bool] = field(default_factory=dict)
    feeds: dict[tuple[Task, Port], Feed] = field(default_factory=dict)
    captures: dict[tuple[Site, Port, Task], Capture] = field(default_factory=dict)

    def port(self, task: Task, port: Port) -> Port:
        """The site's own name for one of a task's inputs."""
        return OPPOSITE.get(port, port) if self.mirrored.get(task) else port

    def slots(self) -> dict[Site, dict[int, Slot]]:
        """Each busy site's, by phase, and in its order."""
        found: dict[Site, dict[int, Slot]] = defaultdict(lambda: defaultdict(Slot))
        for task, site in self.sites.items():
            found[site][self.times[task] % self.interval].task = task
        for (site, port, source), capture in self.captures.items():
            found[site][capture.clock % self.interval].captures[port] = source
        return {site: dict(sorted(slots.items())) for site, slots in found.items()}
