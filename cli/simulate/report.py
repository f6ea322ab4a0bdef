"""The keys of `sim`'s report.json, which `map`'s has too."""

from collections.abc import Mapping
from dataclasses import asdict

from systemorph.cli.select.api import report_fields as selection_fields
from systemorph.sim.runtime.cosimulate import Comparison
from systemorph.sim.runtime.settings import Settings
from systemorph.sw.isa.armv4t import THUMB_STATE
from systemorph.sw.optimiser.images.file import VERSION, encode
from systemorph.sw.optimiser.images.image import Image
from systemorph.sw.optimiser.records import RegionRecord
from systemorph.sw.selector.result import Selection


def region_fields(region: RegionRecord) -> dict[str, object]:
    return {
        "head": region.head,
        "thumb": region.state == THUMB_STATE,
        **_fields_except(region, "location", "state", "detail", "activities"),
        "status": region.status,
        "reason": region.explanation,
        "hot_path": [block.address for block in region.hot_path],
        "contexts": [_fields_except(context, "code", "tasks") for context in region.contexts],
    }


def _fields_except(record: object, *names: str) -> dict[str, object]:
    return {name: value for name, value in vars(record).items() if name not in names}


def _image_fields(image: Image) -> dict[str, object]:
    return {"version": VERSION, "bytes": len(encode(image)), "program_sha256": image.program.hex()}


def report_fields(
    comparison: Comparison,
    settings: Settings,
    selection: Selection | None,
    host_seconds: Mapping[str, float],
) -> dict[str, object]:
    run, image = comparison.accelerated, settings.image
    return {
        "exit_code": run.snapshot.exit_code,
        "problem": run.problem,
        "warnings": run.warnings,
        "stdout": run.snapshot.stdout.text,
        "stderr": run.snapshot.stderr.text,
        "verified": comparison.mismatch is None,
        "mismatch": comparison.mismatch,
        "first_bad_run": asdict(comparison.bad_run) if comparison.bad_run else None,
        "speedup": comparison.speedup,
        "geometry": settings.geometry.name,
        "geometry_parameters": asdict(settings.geometry),
        "caches": settings.caches,
        "assumptions": {"synthesis_latency_cycles": None if image else settings.synthesis_latency},
        "image": _image_fields(image) if image else None,
        "baseline": {
            "cycles": comparison.baseline_cycles,
            "instructions": comparison.baseline_instructions,
            "idle_cycles": comparison.baseline_idle_cycles,
        },
        "accelerated": {
            "cycles": run.cycles,
            "instructions": run.instructions,
            "dap_cycles": run.dap_cycles,
            "idle_cycles": run.idle_cycles,
            **asdict(run.ledger),
        },
        "interrupts": {**asdict(run.interrupts), "worst_array_delay": run.array_delay},
        "profiler": {**asdict(run.profiler), "parameters": asdict(settings.profiler)},
        "regions": [region_fields(region) for region in run.regions],
        "selection": selection_fields(selection) if selection else None,
        "host_seconds": {part: round(time, 3) for part, time in host_seconds.items()},
    }
