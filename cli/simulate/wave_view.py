"""GTKWave's save file for a co-simulation: grouped signals, names for codes, and markers."""

import io
from collections.abc import Callable, Iterable
from pathlib import Path
from string import ascii_lowercase

from vcd.gtkw import GTKWSave, make_translation_filter

from systemorph.cli.output import write_file
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.registers import Cause
from systemorph.rtl.dna_fabric.sequencer import STATES
from systemorph.rtl.dna_fabric.topology import Kind, elements
from systemorph.rtl.dna_fabric.unit import ITERATION_BITS
from systemorph.rtl.dna_fabric.words import FLAGS_REGISTER, Opcode
from systemorph.sim.runtime.recorder import Marker, Recording
from systemorph.sw.hotpath import tables
from systemorph.sw.optimiser.records import RegionRecord

WAVE_FILE = "waves.fst"
SAVE_FILE = "waves.gtkw"

# GTKWave looks for files as if they had moved with the save file, so any folder's name will do.
_HERE = "/here/"
_DNA, _PROFILER = "top.fabric.dna", "top.profiler"
_USED = 1 << 4  # in an element's `operation`
_NAMES: dict[str, dict[int, str]] = {
    "operations": {
        **dict.fromkeys(range(_USED), "idle"),
        **{_USED | opcode.value: opcode.name for opcode in Opcode},
    },
    "states": dict(enumerate(STATES)),
    "causes": {
        **{probe: f"branch {probe}" for probe in range(min(Cause))},
        **{cause.value: cause.name for cause in Cause},
    },
    "branches": {kind.value: kind.name for kind in tables.Kind},
}
_ZOOM = -5.0  # about 15 clocks on the screen
_MOST_PATCHES = len(ascii_lowercase) // 2


def write_view(
    folder: Path, geometry: Geometry, recording: Recording, regions: list[RegionRecord]
) -> None:
    """Write the save file and its tables of names into the folder that holds the waves."""
    for table, names in _NAMES.items():
        text = make_translation_filter(list(names.items()), datafmt="dec")
        write_file(folder / _table_file(table), f"{text}\n".encode())
    text_file = io.StringIO()
    view = _View(GTKWSave(text_file))
    view.save.dumpfile(_HERE + WAVE_FILE)
    view.save.savefile(_HERE + SAVE_FILE)
    view.save.size(1500, 900)
    view.save.sst_expanded(False)
    view.save.signals_width(300)
    if recording.first_run is not None:
        view.save.timestart(recording.first_run)
    markers = dict(zip(ascii_lowercase, _chosen(recording.markers), strict=False))
    times = {letter: marker.nanoseconds for letter, marker in markers.items()}
    view.save.zoom_markers(_ZOOM, -1, **times)  # type: ignore[arg-type]
    text_file.writelines(f"[markername] {key.upper()}{m.text}\n" for key, m in markers.items())
    view.add_groups(geometry, regions)
    write_file(folder / SAVE_FILE, text_file.getvalue().encode())


def _chosen(markers: list[Marker]) -> list[Marker]:
    """GTKWave has a marker for each letter."""
    patches = [marker for marker in markers if marker.is_patch][:_MOST_PATCHES]
    exits = [marker for marker in markers if not marker.is_patch]
    return sorted((patches + exits)[: len(ascii_lowercase)])


def _table_file(table: str) -> str:
    return f"waves.{table}.txt"


class _View:
    def __init__(self, save: GTKWSave) -> None:
        self.save = save

    def add_groups(self, geometry: Geometry, regions: list[RegionRecord]) -> None:
        group, add, busiest = self.save.group, self._add, _sites(regions)
        with group("Guest"):
            add("cycle", "top.guest_cycle", 64, "dec")
            add("pc", "top.guest_pc", 32)
            add("recording", "top.recording")
        with group("Sequencer"):
            add("clk", "top.fabric.clk")
            add("state", f"{_DNA}.sequencer.sequencer_state", 3, "states")
            add("context", f"{_DNA}.sequencer.context", 8, "dec")
            add("iteration", f"{_DNA}.sequencer.timing__newest", ITERATION_BITS, "dec")
            add("phase", f"{_DNA}.sequencer.timing__phase", 7, "dec")
            add("advance", f"{_DNA}.sequencer.timing__advance")
        with group("Commit"):
            add("commit", f"{_DNA}.commit.verdict__commit")
            add("leave", f"{_DNA}.commit.verdict__leave")
            add("cause, at leave", f"{_DNA}.commit.verdict__cause", 5, "causes")
        with group("Busiest context"):
            self._add_elements(geometry, lambda name: name in busiest)
        with group("Registers", closed=True):
            for number in range(FLAGS_REGISTER + 1):
                name = "NZCV" if number == FLAGS_REGISTER else f"r{number}"
                add(name, f"{_DNA}.commit.registers__{number}", 32)
        with group("Memory port", closed=True):
            add("valid", "top.fabric.port_valid")
            add("ready", "top.fabric.port_ready")
            add("write", "top.fabric.port_write")
            add("private", "top.fabric.port_private")
            add("address", "top.fabric.line", 32)
            add("write data", "top.fabric.line_out", geometry.port_bits)
            add("write mask", "top.fabric.line_mask", geometry.line_bytes)
            add("response", "top.fabric.answer_valid")
            add("read data", "top.fabric.line_in", geometry.port_bits)
        with group("Profiler"):
            add("clk", f"{_PROFILER}.clk")
            add("branch", f"{_PROFILER}.tap_valid")
            add("kind", f"{_PROFILER}.tap_kind", 2, "branches")
            add("source", f"{_PROFILER}.tap_source", 32)
            add("target", f"{_PROFILER}.tap_target", 32)
            add("hot loop", f"{_PROFILER}.interrupt")
        with group("Other elements", closed=True):
            self._add_elements(geometry, lambda name: name not in busiest)

    def _add_elements(self, geometry: Geometry, wanted: Callable[[str], bool]) -> None:
        kinds = {element.name: element.kind for element in elements(geometry)}
        names = [*kinds, *(f"st{lane}" for lane in range(geometry.store_lanes))]
        for name in filter(wanted, names):
            self._add_element(name, kinds.get(name))

    def _add_element(self, name: str, kind: Kind | None) -> None:
        scope = f"{_DNA}.{name}"
        if kind in (Kind.SMA, Kind.AMAM):
            self._add(f"{name} op", f"{scope}.operation", 5, "operations")
        if kind in (Kind.LD, None):
            self._add(f"{name} address", f"{scope}.address", 32)
        if kind is None:
            self._add(f"{name} data", f"{scope}.stored", 32)
        else:
            self._add(f"{name} value", f"{scope}_value", 32)

    def _add(self, label: str, signal: str, width: int = 1, shown_as: str = "hex") -> None:
        table = _HERE + _table_file(shown_as) if shown_as in _NAMES else None
        self.save.trace(
            signal + f"[{width - 1}:0]" * (width > 1),
            alias=label,
            datafmt="dec" if table else shown_as,
            translate_filter_file=table,
        )


def _sites(regions: Iterable[RegionRecord]) -> set[str]:
    contexts = [context for region in regions for context in region.contexts]
    busiest = max(contexts, key=lambda context: context.cycles, default=None)
    return {task.unit for task in busiest.tasks} if busiest else set()
