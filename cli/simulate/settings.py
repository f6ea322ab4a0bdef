"""The size of the profiler in a co-simulation, as `--profiler` gives it."""

from systemorph.cli.profiler_config import profiler_config
from systemorph.rtl.profiler.config import PRESETS, ProfilerConfig
from systemorph.sim.runtime.settings import Settings
from systemorph.sw.errors import InputError

# A count stops at half of its range, and must be able to reach the ageing period.
_LEAST_COUNT_BITS = (Settings.ageing_period - 1).bit_length() + 1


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
