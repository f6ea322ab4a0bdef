"""An array's geometry, by name or from a user's TOML file, with changes (docs/sweep.md)."""

import re
from dataclasses import MISSING, fields, replace
from pathlib import Path
from typing import Any

from systemorph.rtl.dna_fabric.geometry import GEOMETRIES, Geometry, as_preset
from systemorph.sw.errors import InputError
from systemorph.sw.toml_file import read_toml

FORMAT_VERSION = 1
PARAMETERS = [field.name for field in fields(Geometry) if field.name != "name"]

_REQUIRED = [field.name for field in fields(Geometry)[1:] if field.default is MISSING]
_PRESETS = " or ".join(", ".join(GEOMETRIES).rsplit(", ", 1))


def load_geometry(name: str | Path) -> Geometry:
    """A preset, or else a file, and then any changes, as in "fpga,smas=4".

    Only its figures name a geometry, so equal files share a build.
    """
    base, changes = str(name), dict[str, Any]()
    while not Path(base).is_file() and (change := re.fullmatch(r"(.+),([^,=]*)=([^,]*)", base)):
        base, key, value = change[1], change[2].strip().lower(), change[3].strip()
        changes.setdefault(key, int(value) if re.fullmatch(r"[-+]?\d+", value) else value)
    if not changes:
        return _preset_or_file(name)
    try:
        _check(changes, PARAMETERS)
        return as_preset(_changed(_preset_or_file(base), changes))
    except ValueError as error:
        raise InputError(f"cannot use the geometry {name}: {error}") from None


def _preset_or_file(name: str | Path) -> Geometry:
    if isinstance(name, str) and name.lower() in GEOMETRIES:
        return GEOMETRIES[name.lower()]
    if not Path(name).is_file():
        raise InputError(f"there is no geometry {str(name)!r}; give {_PRESETS}, or a TOML file")
    return read_toml(name, "geometry", FORMAT_VERSION, _parse)


def _parse(table: dict[str, Any]) -> Geometry:
    base = table.pop("base", None)
    _check(table, ["version", "base", *PARAMETERS])
    if base is None:
        if missing := [key for key in _REQUIRED if key not in table]:
            raise ValueError(f"it lacks {', '.join(missing)}; give them, or a `base` of {_PRESETS}")
        geometry = Geometry(name="custom", **table)
    elif isinstance(base, str) and base in GEOMETRIES:
        geometry = _changed(GEOMETRIES[base], table)
    else:
        raise ValueError(f"base must be {_PRESETS}, not {base!r}")
    return as_preset(geometry)


def _check(table: dict[str, Any], keys: list[str]) -> None:
    for key, value in table.items():
        if key not in keys:
            raise ValueError(f"{key!r} is not one of {', '.join(keys)}")
        if type(value) is not int:
            raise ValueError(f"{key} must be a whole number without quotes, not {value!r}")


def _changed(base: Geometry, table: dict[str, Any]) -> Geometry:
    """A rule may be broken by a figure that the user never wrote, so the error shows those."""
    try:
        return replace(base, name="custom", **table)
    except ValueError as error:
        named = [key for key in PARAMETERS if re.search(rf"\b{key}\b", str(error))]
        inherited = [f"{key} = {getattr(base, key)}" for key in named if key not in table]
        if not inherited:
            raise
        raise ValueError(
            f"{error}; the base gives {' and '.join(inherited)}, which you can change"
        ) from None
