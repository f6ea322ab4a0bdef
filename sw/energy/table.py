"""The events that cost energy, and the user's file that prices them."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cache
from pathlib import Path
from typing import Any

from systemorph.sw.errors import InputError

FORMAT_VERSION = 1
MOST_PJ = 1_000_000  # for one event

_MOST_BYTES = 64 << 10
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
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise ValueError(f"it is longer than {_MOST_BYTES >> 10} KB")
        return _parse(tomllib.loads(content.decode("utf-8-sig").lower()))
    except OSError as error:
        problem = error.strerror
    except UnicodeDecodeError:
        problem = "it is not UTF-8 text"
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        problem = f"it is not TOML: {error}"
    except ValueError as error:
        problem = str(error)
    raise InputError(f"cannot use the energy table {path}: {problem}")


def _parse(table: dict[str, Any]) -> Events:
    version = table.pop("version", None)
    if type(version) is not int or version != FORMAT_VERSION:
        raise ValueError(
            f"it must begin with `version = {FORMAT_VERSION}`, the format that we read"
        )
    for key, value in table.items():
        if key not in list(Event):
            raise ValueError(f"{key!r} is not one of {', '.join(Event)}")
        if type(value) not in (int, float) or not 0 <= value <= MOST_PJ:
            raise ValueError(f"{key} must be a number from 0 to {MOST_PJ:,} pJ, not {value!r}")
    return {Event(key): float(value) for key, value in table.items()}
