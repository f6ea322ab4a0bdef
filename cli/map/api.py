"""`map` as a Python function."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from systemorph.cli.map.graphs import context_dot, contexts_json
from systemorph.cli.output import claim_folder, write_file, write_report
from systemorph.cli.simulate.api import is_source, unchanged
from systemorph.cli.simulate.page import write_sim_page
from systemorph.cli.simulate.report import region_fields, report_fields
from systemorph.cli.simulate.settings import parse_simulator, run_settings
from systemorph.cli.simulate.summary import summarise
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.sim.runtime.settings import Settings
from systemorph.sim.runtime.stopwatch import Stopwatch
from systemorph.sim.runtime.training import train
from systemorph.sw.errors import GuestError, InputError
from systemorph.sw.optimiser.images.file import encode
from systemorph.sw.optimiser.records import RegionRecord

IMAGE_FILE = "program.dna"


@dataclass(frozen=True, kw_only=True)
class MapResult:
    image: Path
    report: dict[str, object]  # the contents of report.json
    summary: str  # what the command prints


def map_program(
    elf: Path,
    *,
    out: Path,
    geometry: str | Path = "paper",
    profiler: str = "default",
    regions: str = "full",
    max_cycles: int | None = None,
    caches: bool = False,
    host_folder: Path | None = None,
    arguments: Sequence[str] = (),
    stdin: Path | None = None,
    heap: str | None = None,
    target: str = "dap",
    energy_table: Path | None = None,
    simulator: str = "verilator",
) -> MapResult:
    """Profile and optimise a run of `elf`, and write its image and the reports into `out`.

    A guest that faults, or a run that is not verified, raises GuestError and writes nothing.
    """
    elf = Path(elf)
    if is_source(elf):
        raise InputError(
            f"an image belongs to one linked program, so give an ELF file, not {elf}; "
            "`systemorph select` builds one"
        )
    settings = run_settings(
        geometry=geometry,
        profiler=profiler,
        regions=regions,
        synthesis_latency=Settings.synthesis_latency,
        max_cycles=max_cycles,
        caches=caches,
        host_folder=host_folder,
        arguments=arguments,
        stdin=stdin,
        heap=heap,
        target=target,
        energy_table=energy_table,
    )
    settings, stopwatch = replace(settings, elf=elf), Stopwatch()
    chosen_simulator = parse_simulator(simulator)
    with claim_folder(Path(out)) as out:
        with unchanged(elf):
            image, trial, left_out = train(settings, chosen_simulator, stopwatch)
        if image is None:
            mismatch = trial.mismatch and f"a run differs from the plain run, in {trial.mismatch}"
            raise GuestError(f"no image was made: {mismatch or trial.accelerated.problem}")

        settings, content = replace(settings, image=image), encode(image)
        write_file(out / IMAGE_FILE, content)
        graphs = _write_graphs(out, trial.accelerated.regions, image.geometry)
        write_sim_page(out, elf.name, trial, settings, None, stopwatch.seconds, command="map")
        report = report_fields(trial, settings, None, stopwatch.seconds)
        report["left_out"] = [region_fields(region) for region in left_out]
        write_report(out, "map", report)
    summary = [
        summarise(trial, settings, None),
        f"Image for the {image.geometry.name} array: {len(content):,} bytes; "
        f"regions: {len(image.regions)}, contexts: {graphs}, hot loops left out: {len(left_out)}",
        "That speed-up is on the input that it was made from; measure it on another.",
    ]
    return MapResult(image=out / IMAGE_FILE, report=report, summary="\n".join(summary))


def _write_graphs(out: Path, regions: Sequence[RegionRecord], geometry: Geometry) -> int:
    """Numbered in the report's order. Returns how many there are."""
    contexts = [each for region in regions for each in region.contexts]
    write_file(out / "contexts.json", contexts_json(contexts, geometry).encode())
    graphs = list(map(context_dot, contexts))
    for number, graph in enumerate(graphs):
        write_file(out / f"context-{number:03}.dot", graph.encode())
    for earlier in sorted(out.glob("context-[0-9][0-9][0-9].dot"))[len(graphs) :]:
        earlier.unlink()
    return len(graphs)
