"""Choices that the user makes by hand: `--pin [FILE:]FUNCTION=MODE[@REGION]`."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from systemorph.sw.errors import InputError
from systemorph.sw.selector.building.binary import FunctionId
from systemorph.sw.selector.building.sources import CFile
from systemorph.sw.toolchain.gcc import Mode


@dataclass(frozen=True)
class Pin:
    """With no `file` it holds for every function of that name. With no `region`, that is chosen."""

    file: str | None
    name: str
    mode: Mode
    region: str | None = None


def parse_pin(text: str) -> Pin:
    match = re.fullmatch(r"(?:(.+):)?([\w$]+) *= *(?i:(arm|thumb))(?: *@ *(\w+))?", text.strip())
    if not match:
        raise InputError(
            f"'{text}' is not a pin; write mix=arm, util.c:step=thumb or mix=arm@iwram"
        )
    return Pin(match[1], match[2], Mode(match[3].lower()), match[4].lower() if match[4] else None)


def resolve_pins(pins: Sequence[Pin], files: Mapping[str, CFile]) -> dict[FunctionId, Pin]:
    """A later pin overrides an earlier one."""
    functions = [FunctionId(path, name) for path, file in files.items() for name in file.modes]
    resolved = {}
    for pin in pins:
        ending = PurePath(pin.file or "").parts
        matches = [
            function
            for function in functions
            if function.name == pin.name
            and (not ending or PurePath(function.file).parts[-len(ending) :] == ending)
        ]
        if not matches:
            close = difflib.get_close_matches(pin.name, {f.name for f in functions} - {pin.name}, 1)
            hint = f"did you mean {close[0]}?" if close else "it may have been inlined"
            raise InputError(f"cannot pin {pin.name}: {pin.file or 'the C code'} has none; {hint}")
        for function in matches:
            file = files[function.file]
            forced = file.restrictions.get(pin.name)
            if forced and file.modes[pin.name] != pin.mode:
                raise InputError(f"{pin.name} cannot be {pin.mode.label}: it {forced}")
            if forced and pin.region and forced.fixes_region:
                raise InputError(f"{pin.name} cannot move to {pin.region}: it {forced}")
            resolved[function] = pin
    return resolved
