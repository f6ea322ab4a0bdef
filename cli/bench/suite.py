"""The programs that `systemorph bench` measures, and the form of its tables."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from systemorph.sw.errors import InputError

KERNELS, THIRD_PARTY = "kernels", "third-party"
GROUPS = {KERNELS: "examples", THIRD_PARTY: "bench/programs"}
TRAINING = ("training",)  # the arguments that give each program its second input
_Program = TypeVar("_Program")


class SuiteProgram(NamedTuple):
    group: str
    source: Path


def find_suite(checkout: Path, names: Sequence[str] = ()) -> dict[str, SuiteProgram]:
    """The named programs of a checkout, or all of them."""
    suite = {
        source.stem: SuiteProgram(group, source)
        for group, folder in GROUPS.items()
        for source in sorted((checkout / folder).glob("*.c"))
    }
    if not suite:
        raise InputError(f"{checkout} has no examples/ folder; run this in a systemorph checkout")
    return choose_programs(suite, names)


def choose_programs(programs: Mapping[str, _Program], names: Sequence[str]) -> dict[str, _Program]:
    if unknown := [name for name in names if name not in programs]:
        raise InputError(f"unknown program {unknown[0]!r}; choose from {', '.join(programs)}")
    return {name: programs[name] for name in names or programs}


def markdown_table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Names in the first column, figures in the rest. A row may stop short."""
    lines = [titles, ["---", *["---:"] * (len(titles) - 1)], *rows]
    return "".join(markdown_row([*line, *[""] * (len(titles) - len(line))]) for line in lines)


def markdown_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |\n"
