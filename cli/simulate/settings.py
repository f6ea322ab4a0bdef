"""The options that `sim` and `sweep` share, as the settings of a co-simulation."""

from pathlib import Path

from systemorph.cli.profiler_config import profiler_config
from systemorph.rtl.profiler.config import PRESETS, ProfilerConfig
from systemorph.sim.dap.target import Target, load_target
from systemorph.sim.runtime.settings import Settings
from systemorph.sw.errors import InputError

# A count stops at half of its range, and must be able to reach the ageing period.
_LEAST_COUNT_BITS = (Settings.ageing_period - 1).bit_length() + 1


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
