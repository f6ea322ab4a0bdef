"""The signals of a lazy block for waveforms, under the names that Yosys's Verilog gives them."""

from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from systemorph.sim.harness.lazy_netlist import Bits

_Path = tuple[str, ...]


class View(NamedTuple):
    samples: list[str]  # untraced declarations
    sampling: list[str]  # statements, for when a clock is computed and its state not yet stepped
    scopes: list[str]  # traced declarations


def view(signals: Mapping[_Path, Bits], expression: Callable[[Bits], str]) -> View:
    names = {bits: f"shown{number}" for number, bits in enumerate(dict.fromkeys(signals.values()))}

    def scope(paths: list[_Path], depth: int) -> Iterator[str]:
        for name, group in groupby(paths, key=lambda path: path[depth]):
            members = list(group)
            if inner := [path for path in members if len(path) > depth + 1]:
                yield from (f"if (1) begin : \\{name} ", *scope(inner, depth + 1), "end")
            else:
                bits = signals[members[0]]
                shape = f"[{len(bits) - 1}:0] " * (len(bits) > 1)
                yield f"wire {shape}\\{name} = {names[bits]};"

    return View(
        [f"reg [{len(bits) - 1}:0] {name} = 0;" for bits, name in names.items()],
        [f"{name} = {expression(bits)};" for bits, name in names.items()],
        list(scope(sorted(signals), 0)),
    )
