"""The options of `sim` that choose what is recorded, and what it says of the recording."""

from pathlib import Path

from systemorph.cli.simulate.wave_view import SAVE_FILE
from systemorph.sim.harness.design import MOST_RECORDED_CLOCKS
from systemorph.sim.runtime.recorder import Recording
from systemorph.sim.runtime.settings import WaveWindow
from systemorph.sw.errors import InputError
from systemorph.sw.isa.ir import MASK
from systemorph.sw.isa.location import Location
from systemorph.sw.toolchain.cxx_names import answers_to
from systemorph.sw.toolchain.elf import Program


def wave_window(waves: bool, cycles: str | None, region: str | None) -> WaveWindow | None:
    if not waves and cycles is None and region is None:
        return None
    try:
        first, last = (part.replace(",", "").strip() for part in (cycles or ":").split(":"))
        window = WaveWindow(
            first=int(first or WaveWindow.first),
            last=int(last or WaveWindow.last),
            region=Location(int(region, 16)).address if region and region[0].isdigit() else region,
        )
    except ValueError:
        raise InputError(
            "waves are chosen as in --waves-cycles 120000:130000, and --waves-region 0x8070 "
            "or --waves-region main"
        ) from None
    if not 0 <= window.first <= window.last:
        raise InputError(f"the cycles {cycles} do not run from a first to a last")
    return window


def require_region(window: WaveWindow, program: Program) -> None:
    """Before a run that would record nothing, and replace an earlier recording."""
    region = window.region
    if isinstance(region, int) and region > MASK:  # any other may come to hold code
        raise InputError(f"--waves-region {region:#x} is no 32-bit address")
    if isinstance(region, str) and not any(answers_to(f.name, region) for f in program.functions):
        raise InputError(
            f"the program has no function {region!r}, or it was inlined; "
            "give --waves-region a function or a head from the report"
        )


def describe_recording(recording: Recording, out: Path) -> list[str]:
    lines = [f"Waves: open {out / SAVE_FILE} in GTKWave"]
    if not recording.contexts:
        lines.append("  the array did not run in the cycles or the region that were recorded")
    if not recording.clocks_left:
        lines.append(
            f"  recording stopped at its limit of {MOST_RECORDED_CLOCKS:,} clocks; "
            "choose later ones with --waves-cycles"
        )
    return lines
