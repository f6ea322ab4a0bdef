"""`soc` as a Python function."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from vcd.gtkw import GTKWSave

from systemorph.cli.geometry_file import load_geometry
from systemorph.cli.output import claim_folder, write_file, write_report
from systemorph.cli.simulate.api import given_elf, unchanged
from systemorph.cli.simulate.settings import timed_settings
from systemorph.cli.simulate.wave_view import SAVE_FILE, WAVE_FILE
from systemorph.cli.simulate.waves import wave_window
from systemorph.sim.harness.progress import progress
from systemorph.sim.runtime.settings import Settings
from systemorph.sim.soc.compare import SocComparison, compare_on_soc
from systemorph.sw.errors import InputError
from systemorph.sw.optimiser.images.file import encode, read_image
from systemorph.sw.soc.choice import Verdict
from systemorph.sw.soc.program import build_for_soc
from systemorph.sw.toolchain.cxx_names import short_name

_MISALIGNED = re.compile(rb"mcause: +0x0+[46]\b")  # in picolibc's account of a trap
_SHOWN = {
    "clock": "top.guest_cycle[63:0]",
    "clk": "top.soc.clk",
    "retired": "top.soc.system.core.retired",
    "pc": "top.soc.system.core.pc[31:0]",
    "array busy": "top.soc.array_busy",
    "array's head": "top.soc.system.array.head[31:0]",
    "tx": "top.soc.tx",
}


@dataclass(frozen=True, kw_only=True)
class SocResult:
    verified: bool
    report: dict[str, object]  # the contents of report.json
    summary: str  # what the command prints


def run_soc(
    inputs: Sequence[Path],
    *,
    out: Path,
    flags: Sequence[str] = (),
    geometry: str | Path | None = None,
    image: Path | None = None,
    arguments: Sequence[str] = (),
    training_arguments: Sequence[str] | None = None,
    max_cycles: int | None = None,
    waves: bool = False,
    waves_cycles: str | None = None,
) -> SocResult:
    """Run one ELF, or sources, and write report.json and what a board is to be sent into `out`."""
    if geometry and image:
        raise InputError("an image brings its own geometry, so leave out --geometry")
    loaded = read_image(Path(image)) if image else None
    settings = replace(
        timed_settings(Settings.synthesis_latency, max_cycles),
        geometry=loaded.geometry if loaded else load_geometry(geometry or "fpga"),
        image=loaded,
        arguments=tuple(arguments),
        waves=wave_window(waves, waves_cycles, None),
    )
    training = tuple(arguments if training_arguments is None else training_arguments)
    with claim_folder(Path(out)) as out:
        elf = _program([Path(name) for name in inputs], flags, out)
        with unchanged(elf):
            recording = out / WAVE_FILE if settings.waves else None
            comparison = compare_on_soc(replace(settings, elf=elf), training, recording)
        write_file(out / "program.dna", encode(comparison.image))
        write_file(out / "program.load", comparison.accelerated.loading)
        write_file(out / "baseline.load", comparison.baseline.loading)
        if recording:
            _write_view(out)
        report = _report(comparison)
        write_report(out, "soc", report)
    return SocResult(verified=not comparison.mismatch, report=report, summary=_summary(comparison))


def _program(inputs: Sequence[Path], flags: Sequence[str], out: Path) -> Path:
    if elf := given_elf(inputs, flags):
        return elf
    with progress("Compiling"), TemporaryDirectory(prefix="systemorph-") as folder:
        build_for_soc(inputs, built := Path(folder, "program.elf"), flags)
        write_file(out / built.name, built.read_bytes())
    return out / built.name


def _write_view(out: Path) -> None:
    save = GTKWSave(text := io.StringIO())
    for label, signal in _SHOWN.items():
        save.trace(signal, alias=label, datafmt="dec" if label == "clock" else "hex")
    write_file(out / SAVE_FILE, text.getvalue().encode())


def _report(comparison: SocComparison) -> dict[str, object]:
    helped = comparison.accelerated.run
    return {
        "stdout": helped.ending.stdout.decode(errors="replace"),
        "exit_code": helped.ending.exit_code,
        "verified": not comparison.mismatch,
        "mismatch": comparison.mismatch,
        "speedup": comparison.speedup,
        "geometry": comparison.image.geometry.name,
        "instructions": comparison.instructions,
        "baseline": {"cycles": comparison.baseline.run.ending.clocks},
        "accelerated": {"cycles": helped.ending.clocks, "dna_cycles": helped.array_clocks},
        "regions": [
            {"head": record.head, "function": record.function}
            | {"loaded": verdict is Verdict.LOADED, "reason": verdict}
            for record, verdict in comparison.regions
        ],
    }


def _summary(comparison: SocComparison) -> str:
    alone, helped = comparison.baseline.run, comparison.accelerated.run
    output = helped.ending.stdout.decode(errors="replace").splitlines()
    lines = ["Output:", *(f"  {line}" for line in output[-20:]), "Regions:"]
    lines += [
        f"  {record.head:#x} in {short_name(record.function or 'no function')}: {verdict}"
        for record, verdict in comparison.regions
    ] or ["  none"]
    if comparison.speedup and not comparison.mismatch:
        lines.append(
            f"Clocks: {alone.ending.clocks:,} on the core alone, {helped.ending.clocks:,} with the "
            f"array, which was busy for {helped.array_clocks:,}"
        )
        lines.append(f"Speed-up: {comparison.speedup:.2f}x, with the image's loading paid for")
    if comparison.mismatch:
        lines.append(f"MISMATCH with the model: {comparison.mismatch}")
        if _MISALIGNED.search(alone.ending.stdout):
            lines.append("The core trapped on a misaligned access, which only the model allows.")
        return "\n".join(lines)
    status = f"exit status ({helped.ending.exit_code})"
    return "\n".join([*lines, f"verified: output, {status} and data of both equal the model's"])
