"""A sweep's rows, and the files that hold them."""

import csv
import io
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from systemorph.cli.output import prepare_folder, write_file
from systemorph.cli.sweep.axes import SweepPoint
from systemorph.cli.sweep.point import PointResult, PointStatus

FORMAT_VERSION = 1

_AXES = ("program", "geometry", "profiler", "budget")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class SweepRow:
    point: SweepPoint
    outcome: PointResult

    def cells(self) -> dict[str, object]:
        return {axis: getattr(self.point, axis) for axis in _AXES} | asdict(self.outcome)


class ResultStore:
    """Builds and outcomes, each in a file that is named by a hash of all that it depends on."""

    def __init__(self, out: Path) -> None:
        self._folder = prepare_folder(out / "sweep-points")

    def elf(self, key: str) -> Path:
        return self._folder / f"{key}.elf"

    def save(self, key: str, outcome: PointResult) -> None:
        record = {"version": FORMAT_VERSION, "outcome": asdict(outcome)}
        write_file(self._folder / f"{key}.json", json.dumps(record).encode())

    def load(self, key: str) -> PointResult | None:
        try:
            record = json.loads((self._folder / f"{key}.json").read_bytes())
            cells = record["outcome"] | {"status": PointStatus(record["outcome"]["status"])}
            return PointResult(**cells) if record["version"] == FORMAT_VERSION else None
        except (OSError, ValueError, LookupError, TypeError):
            return None


def write_csv(path: Path, rows: Sequence[SweepRow]) -> None:
    text = io.StringIO()
    columns = [*_AXES, *(field.name for field in fields(PointResult))]
    columns.insert(columns.index("message") + 1, "version")  # where readers first found it
    writer = csv.DictWriter(text, columns)
    writer.writeheader()
    for row in rows:
        cells = {column: _inert(cell) for column, cell in row.cells().items()}
        writer.writerow(cells | {"version": FORMAT_VERSION})
    write_file(path, text.getvalue().encode(errors="replace"))


def _inert(cell: object) -> object:
    """A spreadsheet would run text that looks like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
