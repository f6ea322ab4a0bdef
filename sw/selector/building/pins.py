"""Choices that the user makes by hand: `--pin [FILE:]FUNCTION=MODE[@REGION]`."""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from systemorph.sw.errors import InputError
from systemorph.sw.selector.building.sources import FunctionId, FunctionTable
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
    spellings = {copy: set(_spellings(copy[1])) for copy in table.ids} if pins else {}
    for path, file in table.files.items() if pins else ():
        for symbol, name in file.symbols.items():
            spellings.get((path, name), set()).add(symbol)
    resolved = {}
    for pin in pins:
        ending = PurePath(pin.file or "").parts
        matches = [
            table.ids[path, name]
            for (path, name), names in spellings.items()
            if pin.name.replace(" ", "") in names
            and (not ending or PurePath(path).parts[-len(ending) :] == ending)
        ]
        if not matches:
            known = set().union(*spellings.values()) - {pin.name}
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


def _spellings(name: str) -> Iterator[str]:
    """A C++ name, then without each of its result, parameters and template arguments in turn."""
    name = re.sub(r"\[abi:\w+\]", "", full := name)
    yield full.replace(" ", "")
    # Blanking out whatever is in brackets leaves the outline, with every place as it was.
    outline = re.sub(r"operator(\(\)|[^\w(\s]+ ?| [^(]+)", lambda m: "_" * len(m[0]), name)
    outline = outline.replace("(anonymous namespace)", "_" * len("(anonymous namespace)"))
    depth, blanked = 0, ""
    for letter in outline:
        depth -= letter in ">)}"
        blanked += "_" if depth else letter
        depth += letter in "<({"
    end = blanked.rfind("(") if "(" in blanked else len(name)
    start = blanked.rfind(" ", 0, end) + 1
    pieces = re.compile(r"<_*>|([^<]+)").finditer(blanked, start, end)
    plain = "".join(name[piece.start() : piece.end()] for piece in pieces if piece[1])
    for spelling in name, name[start:], name[start:end], plain:
        yield spelling.replace(" ", "")
        yield spelling.replace("(anonymous namespace)::", "").replace(" ", "")
