"""The options that `sim`, `map` and `sweep` share, as the settings of a co-simulation."""

from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TypeVar

from systemorph.cli.geometry_file import load_geometry
from systemorph.cli.profiler_config import profiler_config
from systemorph.rtl.profiler.config import PRESETS, ProfilerConfig
from systemorph.sim.dap.target import Target, load_target
from systemorph.sim.harness.build import Simulator
from systemorph.sim.runtime.settings import Settings
from systemorph.sw.energy.table import load_energy_table
from systemorph.sw.errors import InputError
from systemorph.sw.selector.measuring.workloads import read_input
from systemorph.sw.synthesis.planning.planner import RegionStyle

_Choice = TypeVar("_Choice", bound=StrEnum)
# A count stops at half of its range, and must be able to reach the ageing period.
_LEAST_COUNT_BITS = (Settings.ageing_period - 1).bit_length() + 1


def run_settings(
    *,
    geometry: str | Path,
    profiler: str,
    regions: str,
    synthesis_latency: int,
    max_cycles: int | None,
    caches: bool,
    host_folder: Path | None,
    arguments: Sequence[str],
    stdin: Path | None,
    heap: str | None,
    target: str,
    energy_table: Path | None = None,
) -> Settings:
    """With no program yet."""
    surroundings = parse_target(target, heap)
    if host_folder and not host_folder.is_dir():
        raise InputError(f"the host folder {host_folder} is not a folder")
    return replace(
        timed_settings(synthesis_latency, max_cycles),
        geometry=load_geometry(geometry),
        profiler=parse_profiler(profiler),
        regions=_choice("kind of region", regions, RegionStyle),
        caches=caches,
        energy=load_energy_table(energy_table),
        board=surroundings.board,
        heap_bytes=surroundings.heap_bytes,
        host_folder=host_folder,
        arguments=tuple(arguments),
        stdin=b"" if stdin is None else read_input(Path(stdin)),
    )


def parse_simulator(name: str) -> Simulator:
    return _choice("simulator", name, Simulator)


def _choice(what: str, value: str, choices: type[_Choice]) -> _Choice:
    if value not in list(choices):
        raise InputError(f"unknown {what} {value!r}; choose one of {', '.join(choices)}")
    return choices(value)


def timed_settings(synthesis_latency: int, max_cycles: int | None) -> Settings:
    """With no program yet. A guest may reach a limit that was given, but not the default one."""
    limit, must_exit = (Settings.max_cycles, True) if max_cycles is None else (max_cycles, False)
    if synthesis_latency < 0 or limit < 1:
        raise InputError("the synthesis latency cannot be negative, nor the cycle limit below 1")
    return Settings(
        elf=Path(), synthesis_latency=synthesis_latency, max_cycles=limit, must_exit=must_exit
    )


def parse_target(name: str, heap: str | None) -> Target:
    target = load_target(name, heap=heap)
    if target.board.console if target.board else target.name != "dap":
        raise InputError(
            f"the array works beside the DAP, not on {target.name}; give dap or a board's file"
        )
    return target


def parse_profiler(text: str) -> ProfilerConfig:
    """A preset, NAME=VALUE changes to the default, or a preset and changes, between commas."""
    words = [word.strip() for word in text.split(",")]
    preset = "default" if "=" in words[0] else words.pop(0)
    if preset not in PRESETS:
        raise InputError(
            f"unknown profiler {preset!r}; give {' or '.join(PRESETS)}, "
            "or changes such as edge_sets=64,head_sets=16"
        )
    # The DAP's addresses have 32 bits, whatever processor a preset was meant for.
    config = profiler_config(preset, ["address_bits=32", *words])
    if config.address_bits != 32 or config.count_bits < _LEAST_COUNT_BITS:
        raise InputError(
            f"beside the array, the profiler needs address_bits=32 "
            f"and count_bits of {_LEAST_COUNT_BITS} or more"
        )
    return config
