"""Reading a user's small TOML file, in which case does not matter."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from systemorph.sw.errors import InputError

_MOST_BYTES = 64 << 10
_Parsed = TypeVar("_Parsed")


def read_toml(
    path: str | Path, what: str, version: int, parse: Callable[[dict[str, Any]], _Parsed]
) -> _Parsed:
    """`parse` gets all but the version, and raises ValueError with the cause."""
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = file.read(_MOST_BYTES + 1)
        if max(len(text), Path(path).stat().st_size) > _MOST_BYTES:
            raise ValueError(f"it is longer than {_MOST_BYTES >> 10} KB")
        table = tomllib.loads(text.lower())
        found = table.pop("version", None)
        if type(found) is not int or found != version:
            raise ValueError(f"it must begin with `version = {version}`, the format that we read")
        return parse(table)
    except OSError as error:
        problem = error.strerror
    except UnicodeDecodeError:
        problem = "it is not UTF-8 text"
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        problem = f"it is not TOML: {error}"
    except ValueError as error:
        problem = str(error)
    raise InputError(f"cannot use the {what} {path}: {problem}")
