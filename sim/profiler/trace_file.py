"""A branch trace from any processor, as CSV, read a batch at a time."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from systemorph.sim.dap.trace import BRANCH_EVENT
from systemorph.sw.errors import InputError
from systemorph.sw.hotpath.tables import Kind

_FORMAT_VERSION = 1
BATCH_ROWS = 50_000
_LONGEST_LINE = 10_000
_MOST_TITLE_LINES = 50
UNTIMED_GAP = 8  # clocks; the tables never need more for one event

_NAMES = {
    "source": ("source", "src", "from", "pc", "bia"),
    "target": ("target", "dst", "dest", "destination", "to", "next", "nextpc", "bta"),
    "kind": ("kind",),
    "cycle": ("cycle", "cycles"),
}
_KINDS = {kind.name.lower(): int(kind) for kind in Kind}
_NUMBER = re.compile(r"[-+]?(\d|[a-f]+\d)[\w.+]*", re.IGNORECASE)
# A spreadsheet's #VALUE! or #N/A is a damaged row, not a comment.
_COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?]|N/A)")
_VERSION = re.compile(r"\s*#\s*systemorph trace (\d+)", re.IGNORECASE)
_HEXADECIMAL = re.compile("[0-9a-f]+", re.IGNORECASE)
_FORM = "each row must be source,target[,kind], or a header must name those columns"


@dataclass(frozen=True)
class _Columns:
    source: int = 0
    target: int = 1
    kind: int | None = 2
    cycle: int | None = None


@dataclass(frozen=True)
class TraceFile:
    path: Path
    hexadecimal: bool = False  # how to read an address without 0x

    def batches(self) -> Iterator[NDArray[np.void]]:
        """`BRANCH_EVENT`s. The first says where the trace starts."""
        if self.path.exists() and not self.path.is_file():
            raise InputError(f"{self.path} is not a regular file")
        try:
            with self.path.open(encoding="utf-8-sig") as file:
                yield from self._batches(file)
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}") from None
        except UnicodeError:
            raise InputError(f"{self.path} is not UTF-8 text; save it as CSV in UTF-8") from None

    def _batches(self, file: TextIO) -> Iterator[NDArray[np.void]]:
        lines = self._lines(file)
        skipped, first, delimiter, columns = self._find_start(lines)
        rest = ("" if _COMMENT.match(line) else line for line in lines)
        rows = csv.reader(chain(first, rest), delimiter=delimiter, skipinitialspace=True)
        batch: list[tuple[int, int, int, int]] = []
        cycle = None
        try:
            for row in rows:
                if "".join(row).strip():
                    event = self._event(row, columns, cycle or 0)
                    if cycle is None:
                        batch.append((0, 0, event[1], Kind.RESUME))
                    cycle = event[0]
                    batch.append(event)
                    if len(batch) == BATCH_ROWS:
                        yield np.array(batch, BRANCH_EVENT)
                        batch.clear()
        except UnicodeError:
            raise
        except (ValueError, csv.Error) as error:
            raise InputError(f"{self.path}, line {skipped + rows.line_num}: {error}") from None
        if cycle is None:
            raise InputError(f"{self.path} holds no branches")
        yield np.array(batch, BRANCH_EVENT)

    def _lines(self, file: TextIO) -> Iterator[str]:
        while line := file.readline(_LONGEST_LINE + 1):
            if len(line) > _LONGEST_LINE:
                raise InputError(f"{self.path} has a line of over {_LONGEST_LINE:,} characters")
            yield line

    def _find_start(self, lines: Iterator[str]) -> tuple[int, list[str], str, _Columns]:
        """Pass the title and header: their lines, a row read too soon, and the rows' form."""
        titles, bad_line = 0, None
        # What a comment or a line of plain words names; the latter may yet prove to be a title.
        commented = spaced = _Columns()
        for number, line in enumerate(lines, 1):
            delimiter = next((each for each in ",;\t" if each in line), " ")
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if (version := _VERSION.match(line)) and version[1] != str(_FORMAT_VERSION):
                raise InputError(
                    f"{self.path} is a trace of version {version[1]}, "
                    f"and this systemorph reads version {_FORMAT_VERSION}"
                )
            if _COMMENT.match(line):
                words = re.findall(r"\w+", line)
                if len(_named_columns(words)) == len(words):
                    commented = spaced = _header(words) or commented
                continue
            if not "".join(cells).strip():
                continue
            if header := _header(cells):
                if delimiter != " ":
                    return number, [], delimiter, header
                spaced, bad_line = header, None
                continue
            columns = spaced if delimiter == " " else commented
            source, target = _cell(cells, columns.source), _cell(cells, columns.target)
            if self._is_number(source) and self._is_number(target):
                if bad_line:
                    raise InputError(f"{self.path}, line {bad_line}: an address is missing or bad")
                return number - 1, [line], delimiter, columns
            if self._is_number(source) or (delimiter != " " and self._is_number(target)):
                bad_line = bad_line or number  # a title only if a header follows
            titles += 1
            half_header = delimiter != " " and _named_columns(cells).keys() & {"source", "target"}
            if half_header or titles > _MOST_TITLE_LINES:
                raise InputError(f"{self.path}, line {bad_line or number}: {_FORM}")
        raise InputError(f"{self.path} holds no branches; {_FORM}")

    def _is_number(self, text: str) -> bool:
        """A bad number counts too, so that its row is refused and not taken for a title."""
        return bool(_NUMBER.fullmatch(text) or (self.hexadecimal and _HEXADECIMAL.fullmatch(text)))

    def _event(self, row: list[str], columns: _Columns, before: int) -> tuple[int, int, int, int]:
        word = _cell(row, columns.kind).lower() or "branch"
        if word not in _KINDS:
            raise ValueError(f"the kind {word!r} is not one of {', '.join(_KINDS)}; {_FORM}")
        cycle = before + UNTIMED_GAP
        if columns.cycle is not None:
            text = _cell(row, columns.cycle).removesuffix(".0")
            if not text.isdecimal() or not before <= (cycle := int(text)) < 1 << 63:
                raise ValueError(f"the cycle {text!r} is not a whole number from {before} to 2^63")
        source, target = _cell(row, columns.source), _cell(row, columns.target)
        return cycle, self._address(source, "source"), self._address(target, "target"), _KINDS[word]

    def _address(self, text: str, column: str) -> int:
        if not text:
            raise ValueError(f"the {column} is missing")
        try:
            address = int(text, 16) if self.hexadecimal else int(text.removesuffix(".0"), 0)
        except ValueError:
            is_hex = _HEXADECIMAL.fullmatch(text)
            cure = "for hexadecimal without 0x, use --hex" if is_hex else "write it as 0x8000"
            raise ValueError(f"the {column} {text!r} is not an address; {cure}") from None
        if not 0 <= address < 1 << 32:
            raise ValueError(f"the {column} {text} is outside the profiler's 32-bit addresses")
        return address


def _cell(row: Sequence[str], column: int | None) -> str:
    return row[column].strip() if column is not None and column < len(row) else ""


def _header(cells: Sequence[str]) -> _Columns | None:
    named = _named_columns(cells)
    if "source" not in named or "target" not in named:
        return None
    return _Columns(named["source"], named["target"], named.get("kind"), named.get("cycle"))


def _named_columns(cells: Sequence[str]) -> dict[str, int]:
    words = [re.sub(r"address|addr|[\W_]", "", cell.lower()) for cell in cells]
    named = {}
    for column, names in _NAMES.items():
        if present := [name for name in names if name in words]:
            named[column] = words.index(present[0])
    return named
