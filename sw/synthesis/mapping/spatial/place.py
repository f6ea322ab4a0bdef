"""Placement and routing (Yoshida, section 5, steps 3 and 4).

Tasks are placed in order of rank. A wire is routed if the reader's input can pick its source. Where
one cannot, an end of it moves to a free element, or swaps with another task.
"""

import random
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.topology import elements
from systemorph.sw.synthesis.errors import Limit, ShortageError
from systemorph.sw.synthesis.mapping.netlist import Role, Task
from systemorph.sw.synthesis.mapping.sites import KINDS, can_mirror
from systemorph.sw.synthesis.mapping.spatial.delays import Wiring
from systemorph.sw.synthesis.mapping.spatial.lanes import Lanes

_REPAIRS = 1500  # more routes more crowded arrays, and is slower to give up
_TABU = 4  # repairs for which a moved task stays; more breaks longer cycles, but bars good swaps
_UPHILL = 0.1  # the chance of a move for the worse; more leaves dead ends sooner, and settles later


@dataclass
class Placement:
    elements: dict[Task, int]
    mirrored: set[Task]


@cache
def _blind(geometry: Geometry) -> list[list[list[bool]]]:
    """For each element and input, which outputs it cannot pick."""
    layout = elements(geometry)
    return [
        [[other.index not in choices for other in layout] for choices in map(set, element.inputs)]
        for element in layout
    ]


class ElementPlacer:
    def __init__(self, wiring: Wiring, load_lanes: Lanes, geometry: Geometry) -> None:
        self._blind = _blind(geometry)
        self._tasks = sorted(
            wiring.segments, key=lambda task: (task.role is not Role.PRODUCT, wiring.times[task])
        )
        self._at = {task: number for number, lane in enumerate(load_lanes) for task in lane}
        self._holder: dict[int, Task] = {}
        self._sites = {
            task: [
                element.index
                for element in elements(geometry)
                if element.segment == segment and element.kind in KINDS[task.role]
            ]
            for task, segment in wiring.segments.items()
        }
        self._wires: dict[Task, list[tuple[int, int, Task]]] = {}  # input, mirrored input, source
        # A task's own wires and those of its readers change when it moves.
        self._concerned: dict[Task, dict[Task, None]] = defaultdict(dict)
        for task in self._tasks:
            sources, mirror = wiring.sources[task], "bac" if can_mirror(task) else "abc"
            self._wires[task] = [("abc".index(p), mirror.index(p), sources[p]) for p in sources]
            for end in (task, *sources.values()):
                self._concerned[end][task] = None

    def run(self) -> Placement:
        for task in self._tasks:
            site = self._best_free_site(task)
            self._at[task], self._holder[site] = site, task

        chance = random.Random(0)
        moved_at: dict[Task, int] = {}
        missing = {task: self._missing([task]) for task in self._tasks}
        for repair in range(_REPAIRS):
            unrouted = [task for task in self._tasks if missing[task]]
            if not unrouted:
                mirrored = {task for task in self._tasks if self._missing([task], may_mirror=False)}
                return Placement(self._at, mirrored)
            reader = chance.choice(unrouted)
            ends = [reader, *(end for *_, end in self._wires[reader] if end in self._sites)]
            task = chance.choice(ends)
            options = [
                (change, chance.random(), site)
                for site in self._sites[task]
                if (change := self._change(task, site, missing)) is not None
                and (
                    change < 0
                    or repair - moved_at.get(self._holder.get(site, task), -_TABU) >= _TABU
                )
            ]
            if options and (min(options)[0] <= 0 or chance.random() < _UPHILL):
                site = min(options)[2]
                moved = self._concerned[task] | self._concerned[self._holder.get(site, task)]
                self._swap(task, site)
                missing |= {each: self._missing([each]) for each in moved}
                moved_at[task] = repair
        raise ShortageError(Limit.WIRES)

    def _missing(self, tasks: Iterable[Task], *, may_mirror: bool = True) -> int:
        """How many of these tasks' wires have both ends placed, and no route."""
        at, total = self._at, 0
        for task in tasks:
            if task in at:
                blind, straight, crossed = self._blind[at[task]], 0, 0
                for port, mirrored_port, end in self._wires[task]:
                    if end in at:
                        straight += blind[port][at[end]]
                        crossed += blind[mirrored_port][at[end]]
                total += crossed if may_mirror and crossed < straight else straight
        return total

    def _best_free_site(self, task: Task) -> int:
        """The first of those that leave the fewest wires missing."""
        concerned, options = self._concerned[task], []
        least = self._missing(concerned)
        for site in self._sites[task]:
            if site not in self._holder:
                self._at[task] = site
                options.append((self._missing(concerned), site))
                if options[-1][0] == least:
                    break
        return min(options)[1]

    def _change(self, task: Task, site: int, missing: dict[Task, int]) -> int | None:
        """How many more wires would be missing after a swap; None if it cannot be made."""
        home, other = self._at[task], self._holder.get(site)
        if other is task or (other and home not in self._sites[other]):
            return None
        concerned = self._concerned[task] | self._concerned[other or task]
        before = sum(map(missing.__getitem__, concerned))
        self._swap(task, site)
        after = self._missing(concerned)
        self._swap(task, home)
        return after - before

    def _swap(self, task: Task, site: int) -> None:
        home, other = self._at[task], self._holder.get(site)
        del self._holder[home]
        self._at[task], self._holder[site] = site, task
        if other:
            self._at[other], self._holder[home] = home, other
