"""GTKWave's save file for a co-simulation: grouped signals, names for codes, and markers."""

import io
from collections.abc import Collection
from pathlib import Path
from string import ascii_lowercase

from vcd.gtkw import GTKWSave, make_translation_filter

from systemorph.cli.output import write_file
from systemorph.cli.simulate.wave_names import name_tables
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.monitor import EXIT
from systemorph.rtl.dna_fabric.topology import Kind, elements
from systemorph.rtl.dna_fabric.unit import ITERATION_BITS
from systemorph.rtl.dna_fabric.words import FLAGS_REGISTER
from systemorph.sim.fabric.annotations import annotated_units
from systemorph.sim.runtime.recorder import Marker, Recording
from systemorph.sw.optimiser.records import ContextRecord
from systemorph.sw.toolchain.elf import Program

WAVE_FILE = "waves.fst"
SAVE_FILE = "waves.gtkw"

# GTKWave looks for files as if they had moved with the save file, so any folder's name will do.
_HERE = "/here/"
_SHELL, _DNA, _PROFILER = "top.fabric", "top.fabric.dna", "top.profiler"
_ZOOM = -3.6  # about 7 clocks on the screen, each with room for an instruction
_MOST_PATCHES = len(ascii_lowercase) // 2


def write_view(folder: Path, geometry: Geometry, recording: Recording, program: Program) -> None:
    """Write the save file and its tables of names into the folder that holds the waves."""
    contexts = [context for context, _ in recording.contexts]
    locations = {at for each in contexts for at in (*each.branches, *(s[2] for s in each.slots))}
    tables = name_tables(program, locations)
    for table, names in tables.items():
        text = make_translation_filter(list(names.items()), datafmt="dec")
        write_file(folder / _table_file(table), f"{text}\n".encode())
    text_file = io.StringIO()
    view = _View(GTKWSave(text_file), geometry, tables)
    view.save.dumpfile(_HERE + WAVE_FILE)
    view.save.savefile(_HERE + SAVE_FILE)
    view.save.size(1500, 900)
    view.save.sst_expanded(False)
    view.save.signals_width(360)
    if recording.contexts:
        view.save.timestart(recording.contexts[0][1].first_time)
    markers = dict(zip(ascii_lowercase, _chosen(recording.markers), strict=False))
    times = {letter: marker.nanoseconds for letter, marker in markers.items()}
    view.save.zoom_markers(_ZOOM, -1, **times)  # type: ignore[arg-type]
    text_file.writelines(f"[markername] {key.upper()}{m.text}\n" for key, m in markers.items())
    view.add_groups(contexts[0] if contexts else None)
    write_file(folder / SAVE_FILE, text_file.getvalue().encode())


def _chosen(markers: list[Marker]) -> list[Marker]:
    """GTKWave has a marker for each letter."""
    patches = [marker for marker in markers if marker.is_patch][:_MOST_PATCHES]
    exits = [marker for marker in markers if not marker.is_patch]
    return sorted((patches + exits)[: len(ascii_lowercase)])


def _table_file(table: str) -> str:
    return f"waves.{table}.txt"


class _View:
    def __init__(self, save: GTKWSave, geometry: Geometry, tables: Collection[str]) -> None:
        self.save, self._geometry, self._tables = save, geometry, tables
        self._kinds = {element.name: element.kind for element in elements(geometry)}
        self._units = annotated_units(geometry)

    def add_groups(self, busiest: ContextRecord | None) -> None:
        group, add, geometry = self.save.group, self._add, self._geometry
        with group("Guest"):
            add("cycle", "top.guest_cycle", 64, "dec")
            add("pc", "top.guest_pc", 32)
            add("recording", "top.recording")
        with group("Sequencer"):
            add("clk", f"{_SHELL}.clk")
            add("clock spent on", f"{_SHELL}.clock_use", 4, "uses")
            add("state", f"{_DNA}.sequencer.sequencer_state", 3, "states")
            add("context", f"{_SHELL}.context_number", geometry.context_bits, "dec")
            add("iteration", f"{_DNA}.sequencer.timing__newest", ITERATION_BITS, "dec")
            add("phase", f"{_SHELL}.phase", 7, "dec")
        with group("Commit"):
            add("commit", f"{_DNA}.commit.verdict__commit")
            add("leaves by", f"{_SHELL}.exit", EXIT.size, "exits")
            add("at branch", f"{_SHELL}.branch", 32, "instructions")
        self._add_elements(busiest)
        with group("Registers", closed=True):
            for number in range(FLAGS_REGISTER + 1):
                name = "NZCV" if number == FLAGS_REGISTER else f"r{number}"
                add(name, f"{_DNA}.commit.registers__{number}", 32)
        with group("Memory port", closed=True):
            add("valid", f"{_SHELL}.port_valid")
            add("ready", f"{_SHELL}.port_ready")
            add("write", f"{_SHELL}.port_write")
            add("private", f"{_SHELL}.port_private")
            add("address", f"{_SHELL}.line", 32)
            add("write data", f"{_SHELL}.line_out", geometry.port_bits)
            add("write mask", f"{_SHELL}.line_mask", geometry.line_bytes)
            add("response", f"{_SHELL}.answer_valid")
            add("read data", f"{_SHELL}.line_in", geometry.port_bits)
        with group("Profiler", closed=busiest is not None):
            add("clk", f"{_PROFILER}.clk")
            add("branch", f"{_PROFILER}.tap_valid")
            add("kind", f"{_PROFILER}.tap_kind", 2, "branches")
            add("source", f"{_PROFILER}.tap_source", 32)
            add("target", f"{_PROFILER}.tap_target", 32)
            add("hot loop", f"{_PROFILER}.interrupt")

    def _add_elements(self, busiest: ContextRecord | None) -> None:
        """The busiest context's come first, in the order in which they begin."""
        slots = sorted(busiest.slots if busiest else [], key=lambda slot: slot[1])
        used = [name for name in dict.fromkeys(name for name, _, _ in slots) if name in self._units]
        if busiest:
            with self.save.group(f"Context {busiest.number} at {busiest.head:#x}"):
                for name in used:
                    self._add(name, self._annotation(name), 32, "instructions")
            with self.save.group("Its elements"):
                for name in used:
                    self._add_element(name)
        with self.save.group("Other elements", closed=True):
            for name in dict.fromkeys([*self._units, *self._kinds]):
                if name not in used:
                    self._add_element(name)

    def _add_element(self, name: str) -> None:
        scope, kind = f"{_DNA}.{name}", self._kinds.get(name)
        if name in self._units:
            self._add(f"{name} instruction", self._annotation(name), 32, "instructions")
            self._add(f"{name} line", self._annotation(name), 32, "lines")
        if kind in (Kind.SMA, Kind.AMAM):
            self._add(f"{name} op", f"{scope}.operation", 5, "operations")
            for port in "abc":
                self._add(f"{name} {port}", f"{scope}.used_{port}", 32)
        if kind is Kind.RAM:
            self._add(f"{name} a", f"{scope}.a_operand", 32)
        if kind in (Kind.LD, None):
            self._add(f"{name} address", f"{scope}.address", 32)
        if kind is None:
            self._add(f"{name} data", f"{scope}.stored", 32)
        else:
            self._add(f"{name} value", f"{scope}_value", 32)

    def _annotation(self, name: str) -> str:
        return f"{_SHELL}.units[{self._units.index(name)}].runs"

    def _add(self, label: str, signal: str, width: int = 1, shown_as: str = "hex") -> None:
        table = _HERE + _table_file(shown_as) if shown_as in self._tables else None
        self.save.trace(
            signal + f"[{width - 1}:0]" * (width > 1),
            alias=label,
            datafmt="dec" if table else shown_as,
            translate_filter_file=table,
        )
