"""The events that cost energy, and the user's file that prices them."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cache
from pathlib import Path
from typing import Any

from systemorph.sw.toml_file import read_toml

FORMAT_VERSION = 1
MOST_PJ = 1_000_000  # for one event

_DEFAULT = Path(__file__).with_name("default.toml")


class Event(StrEnum):
    FETCH = auto()  # 32 bits of code
    CONTROL = auto()  # steering an instruction, or committing an iteration
    REGISTER = auto()  # a read or a write
    OPERATION = auto()
    MULTIPLY = auto()
    MEMORY = auto()  # 32 bits of data
    TABLE = auto()  # an entry of a small RAM
    CONFIGURATION = auto()  # a unit reads a word
    IDLE_CLOCK = auto()  # the processor retires nothing
    IDLE_ELEMENT = auto()  # one element of the array, in any clock


Events = Mapping[Event, float]


@dataclass(frozen=True)
class EnergyTable:
    picojoules: Events

    def price(self, events: Events) -> float:
        return sum(self.picojoules[event] * count for event, count in events.items())


@cache
def default_table() -> EnergyTable:
    return EnergyTable(_read(_DEFAULT))


def load_energy_table(path: Path | None) -> EnergyTable:
    """What a file leaves out is as in the default one."""
    if path is None:
        return default_table()
    return EnergyTable({**default_table().picojoules, **_read(Path(path))})


def _read(path: Path) -> Events:
    return read_toml(path, "energy table", FORMAT_VERSION, _parse)


def _parse(table: dict[str, Any]) -> Events:
    for key, value in table.items():
        if key not in list(Event):
            raise ValueError(f"{key!r} is not one of {', '.join(Event)}")
        if type(value) not in (int, float) or not 0 <= value <= MOST_PJ:
            raise ValueError(f"{key} must be a number from 0 to {MOST_PJ:,} pJ, not {value!r}")
    return {Event(key): float(value) for key, value in table.items()}
