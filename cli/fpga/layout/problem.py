"""The cells that nextpnr has packed and placed, as our tools read them: see problem.h."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any

from networkx.utils import UnionFind

from systemorph.cli.fpga.layout.sites import KINDS, Place, place_of, sites, wire_of

_NONE = -1
_CLOCKS = ("CLK", "CLKA", "CLKB", "WCK")
# Inputs on wires of their own, which tie a cell to its driver.
_DEDICATED = {
    "TRELLIS_COMB": {"FCI", "F1", "FXA", "FXB", "WD", "WAD0", "WAD1", "WAD2", "WAD3"},
    "TRELLIS_FF": {"DI"},
}
# Delays in ns at speed grade 6, near enough to rank paths. The reported clock is nextpnr's own.
# The carry is twice the part's, as nextpnr has it for a design that it reads back.
_LAUNCH = {"TRELLIS_FF": 0.52, "DP16KD": 5.6}
_SETUP, _LUT, _CARRY, _INTO_CARRY, _MULTIPLIER = 0.15, 0.24, 0.071, 0.44, 3.9

# How freely a LUT's inputs may trade places, by its mode: see chip.h.
_SWAPS: dict[str | None, int] = {"LOGIC": 2, "CCU2": 1}

Row = Sequence[float | str]


@dataclass(frozen=True)
class Problem:
    text: str
    nets: list[int]  # nextpnr's number for each


@dataclass(frozen=True)
class _Cell:
    type: str
    place: Place
    parameters: dict[str, str]
    inputs: dict[str, int]
    outputs: dict[str, int]

    def is_routed(self, port: str) -> bool:
        return port not in _DEDICATED.get(self.type, ())

    def routed_nets(self) -> set[int]:
        return {net for port, net in self.inputs.items() if self.is_routed(port)}


def describe(placed: Sequence[dict[str, Any]]) -> Problem:
    """`placed` has cells of nextpnr's JSON, of the types in `KINDS`. They keep their order."""
    cells = [_read(cell) for cell in placed]
    drivers = {net: number for number, cell in enumerate(cells) for net in cell.outputs.values()}
    clusters, nets = _clusters(cells, drivers), _topological_order(cells, drivers)
    tables: list[Sequence[Row]] = [
        sites(),
        [_cluster_row([cells[number] for number in cluster]) for cluster in clusters],
        _cell_rows(cells, clusters),
        *_timing_graph(cells, drivers, nets),
    ]
    rows = (row for table in tables for row in [[len(table)], *table])
    return Problem("".join(" ".join(map(str, row)) + "\n" for row in rows), nets)


def _read(cell: dict[str, Any]) -> _Cell:
    nets = {port: bits[0] for port, bits in cell["connections"].items() if bits}
    outputs = {p: net for p, net in nets.items() if cell["port_directions"][p] == "output"}
    inputs = {p: net for p, net in nets.items() if p not in outputs and p not in _CLOCKS}
    place = place_of(cell["attributes"]["NEXTPNR_BEL"])
    return _Cell(cell["type"], place, cell["parameters"], inputs, outputs)


def _clusters(cells: list[_Cell], drivers: dict[int, int]) -> list[list[int]]:
    joined = UnionFind(range(len(cells)))
    writers = {cell.place[:2]: n for n, cell in enumerate(cells) if cell.type == "TRELLIS_RAMW"}
    for number, cell in enumerate(cells):
        tied = [drivers[net] for port, net in cell.inputs.items() if not cell.is_routed(port)]
        if cell.parameters.get("MODE") == "RAMW_BLOCK":  # a LUT that the write port displaces
            tied.append(writers[cell.place[:2]])
        joined.union(number, *tied)
    return sorted(sorted(cluster) for cluster in joined.to_sets())


def _cluster_row(cells: list[_Cell]) -> Row:
    """A multiplexer tree is aligned to its size. Carry chains and RAMs begin at a tile's start."""
    luts = [cell for cell in cells if cell.type == "TRELLIS_COMB"]
    is_rigid = any(cell.parameters.get("MODE") in ("CCU2", "DPRAM") for cell in luts)
    return KINDS[cells[0].type], 8 if is_rigid else max(len(luts), 1)


def _cell_rows(cells: list[_Cell], clusters: list[list[int]]) -> list[Row]:
    cluster_of = {cell: number for number, cluster in enumerate(clusters) for cell in cluster}
    numbers: dict[object, int] = {}

    def control(cell: _Cell, port: str) -> int:
        signal = cell.inputs.get(port), cell.parameters.get(f"{port}MUX")
        return numbers.setdefault(signal, len(numbers))

    return [
        (
            *(*cell.place, cluster_of[number], len(cell.routed_nets())),
            *(control(cell, "CE"), control(cell, "LSR"), int("M" in cell.inputs)),
        )
        for number, cell in enumerate(cells)
    ]


def _topological_order(cells: list[_Cell], drivers: dict[int, int]) -> list[int]:
    order = TopologicalSorter[int](dict.fromkeys(drivers, ()))
    for cell in cells:
        for port, output, _ in _arcs(cell):
            if cell.inputs[port] in drivers and output != _NONE:
                order.add(output, cell.inputs[port])
    return list(order.static_order())


def _timing_graph(cells: list[_Cell], drivers: dict[int, int], nets: list[int]) -> list[list[Row]]:
    """The sinks, the nets, and the arcs between nets."""
    sink_rows: list[Row] = []
    sinks, arcs = defaultdict(list), defaultdict(list)
    for number, cell in enumerate(cells):
        sink_of = {}
        for port, net in cell.inputs.items():
            if cell.is_routed(port) and net in drivers:
                sink_of[port] = len(sink_rows)
                sinks[net].append(len(sink_rows))
                swaps = _SWAPS.get(cell.parameters.get("MODE"), 0)
                sink_rows.append((number, wire_of(cell.type, cell.place, port), swaps))
        for port, output, delay in _arcs(cell):
            arcs[cell.inputs[port]].append((output, sink_of.get(port, _NONE), delay))
    index = {net: number for number, net in enumerate([*nets, _NONE])}
    net_rows: list[Row] = []
    arc_rows: list[Row] = []
    timed: set[int] = set()  # which leaves out constants
    for net in nets:
        driver = cells[drivers[net]]
        port = next(port for port, output in driver.outputs.items() if output == net)
        wire, launch = wire_of(driver.type, driver.place, port), _LAUNCH.get(driver.type, _NONE)
        net_rows.append((drivers[net], wire, launch, len(sinks[net]), *sinks[net]))
        for output, sink, delay in arcs[net] if launch > 0 or net in timed else ():
            arc_rows.append((index[net], index[output], sink, delay))
            timed.add(output)
    return [sink_rows, net_rows, arc_rows]


def _arcs(cell: _Cell) -> Iterator[tuple[str, int, float]]:
    """Each input, the net that it reaches within the clock, if any, and after how long."""
    for port in cell.inputs:
        if cell.type == "MULT18X18D":
            yield from ((port, net, _MULTIPLIER) for net in cell.outputs.values())
        elif cell.type != "TRELLIS_COMB" or port.startswith("W"):
            yield port, _NONE, _SETUP
        else:
            for output, net in cell.outputs.items():
                if port in ("M", "F1", "FXA", "FXB"):
                    if output == "OFX":
                        yield port, net, _LUT
                elif output == "OFX":
                    if "F1" in cell.inputs:
                        yield port, net, 2 * _LUT
                elif port == "FCI":
                    yield port, net, _CARRY if output == "FCO" else _INTO_CARRY
                else:
                    yield port, net, _INTO_CARRY if output == "FCO" else _LUT
