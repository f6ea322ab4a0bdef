"""Choices that the user makes by hand: `--pin [FILE:]FUNCTION=MODE[@REGION]`."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from systemorph.sw.errors import InputError
from systemorph.sw.selector.building.sources import FunctionId, FunctionTable
from systemorph.sw.toolchain.cxx_names import spellings
from systemorph.sw.toolchain.gcc import Mode


@dataclass(frozen=True)
class Pin:
    """With no `file` it holds for every function of that name. With no `region`, that is chosen."""

    file: str | None
    name: str
    mode: Mode
    region: str | None = None


def parse_pin(text: str) -> Pin:
    match = re.fullmatch(
        r"(?:([^:]+\.[\w+]+):(?!:))?([\w$(].*?) *= *(?i:(arm|thumb))(?: *@ *(\w+))?", text.strip()
    )
    if not match:
        raise InputError(
            f"'{text}' is not a pin; write mix=arm, util.c:step=thumb or mix=arm@iwram"
        )
    return Pin(match[1], match[2], Mode(match[3].lower()), match[4].lower() if match[4] else None)


def resolve_pins(pins: Sequence[Pin], table: FunctionTable) -> dict[FunctionId, Pin]:
    """A later pin overrides an earlier one."""
    written = {copy: spellings(copy[1]) for copy in table.ids} if pins else {}
    for path, file in table.files.items() if pins else ():
        for symbol, name in file.symbols.items():
            written.get((path, name), set()).add(symbol)
    resolved = {}
    for pin in pins:
        ending = PurePath(pin.file or "").parts
        matches = [
            table.ids[path, name]
            for (path, name), names in written.items()
            if pin.name.replace(" ", "") in names
            and (not ending or PurePath(path).parts[-len(ending) :] == ending)
        ]
        if not matches:
            known = set().union(*written.values()) - {pin.name}
            close = difflib.get_close_matches(pin.name, known, 1)
            hint = f"did you mean {close[0]}?" if close else "it may have been inlined"
            raise InputError(f"cannot pin {pin.name}: {pin.file or 'the program'} has none; {hint}")
        for function in matches:
            file = table.files[function.file]
            forced = file.restrictions.get(function.name)
            if forced and file.modes[function.name] != pin.mode:
                raise InputError(f"{pin.name} cannot be {pin.mode.label}: it {forced}")
            if forced and pin.region and forced.fixes_region:
                raise InputError(f"{pin.name} cannot move to {pin.region}: it {forced}")
            resolved[function] = pin
    return resolved
