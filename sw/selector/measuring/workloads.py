"""Several runs of one program, weighted: `--workload 'WEIGHT:NAME=VALUE,... -- WORDS < FILE'`.

Firmware has no command line, so a workload may set its variables before reset, as a debugger would.
"""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import TypeVar

from systemorph.sw.errors import InputError
from systemorph.sw.selector.measuring.measurement import Invocation, Measurement
from systemorph.sw.toolchain.objects import find_variables

MAX_FILE_BYTES = 32 << 20
MAX_WEIGHT = 10_000

_WORKLOAD = re.compile(
    r"(?:([0-9]{1,9}(?:\.[0-9]{1,9})?) *(?::|$|(?=--|<)))?"
    r"(.*?)\s*((?:(?<![^\s:0-9])--(?!\S)|<).*)?",
    re.DOTALL,
)
_Key = TypeVar("_Key")


@dataclass(frozen=True)
class Workload:
    weight: Fraction
    values: Mapping[str, int | bytes]
    arguments: tuple[str, ...] | None = None
    stdin: bytes | None = None

    def invocation(self, common: Invocation) -> Invocation:
        return Invocation(
            common.arguments if self.arguments is None else self.arguments,
            common.stdin if self.stdin is None else self.stdin,
        )


def parse_workload(text: str) -> Workload:
    match = _WORKLOAD.fullmatch(text.strip())
    assert match
    weight = Fraction(match[1] or 1)
    if not 0 < weight <= MAX_WEIGHT:
        raise InputError(f"the weight in '{text}' must be above 0 and at most {MAX_WEIGHT}")
    values: dict[str, int | bytes] = {}
    for setting in filter(None, re.split(r",(?= *[\w$]+ *=)", match[2])):
        parts = re.fullmatch(
            r" *([\w$]+) *= *(?:@(.+)|(-?(?i:0x[0-9a-f]{1,16}|0|[1-9][0-9]{0,19}))) *", setting
        )
        if not parts:
            raise InputError(
                f"'{text}' is not a workload; write a weight, and the variables to set or the "
                "arguments and input, as in 3:scene=2,map=@level.bin or '3: -- fast < input.txt'"
            )
        values[parts[1]] = read_input(Path(parts[2])) if parts[2] else int(parts[3], 0)
    return Workload(weight, values, *_parse_command(match[3] or "", text))


def _parse_command(command: str, text: str) -> tuple[tuple[str, ...] | None, bytes | None]:
    """`-- WORDS < FILE`, quoted as for a shell. Either part may be missing."""
    parts = re.fullmatch(r"""(--(?:[^<'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")*)?(<.*)?""", command)
    try:
        if parts is None:
            raise ValueError("no closing quotation")
        arguments = tuple(shlex.split(parts[1][2:])) if parts[1] else None
        files = shlex.split(parts[2][1:]) if parts[2] else None
    except ValueError as error:
        raise InputError(f"cannot read the workload '{text}': {str(error).lower()}") from None
    if files is not None and len(files) != 1:
        raise InputError(f"in the workload '{text}', one file must follow the <, and come last")
    return arguments, read_input(Path(files[0])) if files else None


def workload_programs(elf: Path, workloads: Sequence[Workload]) -> Iterator[Path]:
    """For each workload in turn, a copy of the program with its variables set."""
    if not workloads:
        yield elf
    for workload in workloads:
        image = bytearray(elf.read_bytes())
        for name, value in workload.values.items():
            offset, content = _initial_value(elf, name, value)
            image[offset : offset + len(content)] = content
        copy = elf.with_suffix(".workload")
        copy.write_bytes(image)
        yield copy


def weighted_sum(runs: Sequence[Measurement], workloads: Sequence[Workload]) -> Measurement:
    """Cycles and calls become weighted sums, and output and exit status are kept for each run."""
    weights = [workload.weight for workload in workloads]
    return Measurement(
        exit_code=runs[-1].exit_code,
        idles_in=" and ".join(dict.fromkeys(run.idles_in for run in runs if run.idles_in)) or None,
        output=repr([(run.exit_code, run.output) for run in runs if not run.cut_short]).encode(),
        frames=tuple(frame for run in runs if not run.cut_short for frame in run.frames),
        last_frame=next((run.last_frame for run in runs if run.last_frame), None),
        fault=next((run.fault for run in runs if run.fault), None),
        cut_short=any(run.cut_short for run in runs),
        cycles=_weighted(weights, ({0: run.cycles} for run in runs))[0],
        function_cycles=_weighted(weights, (run.function_cycles for run in runs)),
        function_energy=None
        if runs[0].function_energy is None
        else _weighted(weights, (run.function_energy or {} for run in runs)),
        calls=_weighted(weights, (run.calls for run in runs)),
        files=b"".join(run.files for run in runs if not run.cut_short),
        warnings=tuple(warning for run in runs for warning in run.warnings),
    )


def _weighted(weights: Sequence[Fraction], tables: Iterable[Mapping[_Key, int]]) -> dict[_Key, int]:
    sums: defaultdict[_Key, Fraction] = defaultdict(Fraction)
    for weight, table in zip(weights, tables, strict=True):
        for key, count in table.items():
            sums[key] += weight * count
    return {key: max(round(total), 1) for key, total in sums.items()}


def read_input(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path} is longer than {MAX_FILE_BYTES >> 20} MB")
    return content


def _initial_value(elf: Path, name: str, value: int | bytes) -> tuple[int, bytes]:
    found = find_variables(elf, name)
    if len(found) != 1:
        count = "several variables" if found else "no variable"
        raise InputError(f"a workload sets {name}, but the program has {count} of that name")
    offset, size = found[0].file_offset, found[0].size
    if offset is None:
        raise InputError(
            f"a workload sets {name}, which start-up code clears; give it an initial value but 0"
        )
    if isinstance(value, int):
        if size > 8 or not -(1 << 8 * size - 1) <= value < 1 << 8 * size:
            raise InputError(f"{name} has {size} bytes, so it cannot be set to {value}")
        return offset, value.to_bytes(size, "little", signed=value < 0)
    if len(value) > size:
        raise InputError(f"{name} has {size} bytes, too few for a file of {len(value)}")
    return offset, value.ljust(size, b"\0")
