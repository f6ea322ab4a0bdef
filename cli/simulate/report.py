"""The keys of `sim`'s report.json, which `map`'s has too."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict

from systemorph.cli.select.api import report_fields as selection_fields
from systemorph.rtl.dna_fabric.registers import Spent
from systemorph.sim.runtime.cosimulate import Comparison
from systemorph.sim.runtime.settings import Settings
from systemorph.sw.energy.table import Events
from systemorph.sw.isa.armv4t import THUMB_STATE
from systemorph.sw.optimiser.images.file import VERSION, encode
from systemorph.sw.optimiser.images.image import Image
from systemorph.sw.optimiser.records import ContextRecord, RegionRecord
from systemorph.sw.selector.result import Selection


def region_fields(region: RegionRecord) -> dict[str, object]:
    return {
        "head": region.head,
        "thumb": region.state == THUMB_STATE,
        **_fields_except(
            region, "location", "state", "detail", "activities", "fill_clocks", "late_clocks"
        ),
        "dna_cycles": region.spent.total(),
        "dna_cycles_by_cause": _by_cause(region.spent),
        "status": region.status,
        "reason": region.explanation,
        "hot_path": [block.address for block in region.hot_path],
        "contexts": list(map(_context_fields, region.contexts)),
    }


def _context_fields(context: ContextRecord) -> dict[str, object]:
    fields = _fields_except(context, "code", "tasks", "slots", "branches", "spent")
    return fields | {"dna_cycles_by_cause": _by_cause(context.spent)}


def _by_cause(spent: Mapping[Spent, int]) -> dict[str, int]:
    return {cause.name.lower(): spent.get(cause, 0) for cause in Spent}


def _energy_fields(events: Events, settings: Settings) -> dict[str, object]:
    return {"energy_pj": round(settings.energy.price(events)), "energy_events": dict(events)}


def _leftover_fields(comparison: Comparison) -> Iterator[dict[str, object]]:
    for each in comparison.accelerated.leftovers:
        likely, limit = comparison.speedups_without(each.cycles)
        yield asdict(each) | {"speedup_if_moved": likely, "speedup_at_most": limit}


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
        "assumptions": {
            "synthesis_latency_cycles": None if image else settings.synthesis_latency,
            "energy_table_pj": dict(settings.energy.picojoules),
        },
        "image": _image_fields(image) if image else None,
        "baseline": {
            "cycles": comparison.baseline_cycles,
            "instructions": comparison.baseline_instructions,
            "idle_cycles": comparison.baseline_idle_cycles,
            **_energy_fields(comparison.baseline_events, settings),
        },
        "accelerated": {
            "cycles": run.cycles,
            "instructions": run.instructions,
            "dap_cycles": run.dap_cycles,
            "idle_cycles": run.idle_cycles,
            **asdict(run.ledger),
            "dna_cycles_by_cause": _by_cause(run.spent),
            **_energy_fields(run.events, settings),
        },
        "interrupts": {**asdict(run.interrupts), "worst_array_delay": run.array_delay},
        "profiler": {**asdict(run.profiler), "parameters": asdict(settings.profiler)},
        "regions": [region_fields(region) for region in run.regions],
        "left_on_dap": list(_leftover_fields(comparison)),
        "selection": selection_fields(selection) if selection else None,
        "host_seconds": {part: round(time, 3) for part, time in host_seconds.items()},
    }
