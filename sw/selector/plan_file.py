"""Reading a `plan.json` that people may have edited or merged.

`cc` reads it for every command, so it is checked here, without a library that is slow to load.
"""

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from systemorph.sw.errors import InputError
from systemorph.sw.selector.plan import (
    MAX_PLAN_BYTES,
    PLAN_VERSION,
    SECTION_NAME,
    FilePlan,
    FunctionPlan,
    Plan,
)
from systemorph.sw.toolchain.mode import Mode

_MODES = {mode.value: mode for mode in Mode}


def load_plan(path: Path) -> Plan:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_PLAN_BYTES + 1)
        if len(content) > MAX_PLAN_BYTES:
            raise ValueError(f"it is longer than {MAX_PLAN_BYTES >> 20} MB")
        fields = json.loads(content, object_pairs_hook=_without_repeats)
        named = (
            {k.strip().lower(): v for k, v in fields.items()} if isinstance(fields, dict) else {}
        )
        if (version := named.get("plan_version")) != PLAN_VERSION:
            found = "no plan_version" if version is None else f"plan_version {version!r}"
            raise ValueError(f"it has {found}, and this systemorph reads {PLAN_VERSION}")
        return _plan(fields)
    except OSError as error:
        raise InputError(f"cannot read the plan {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"the plan {path} is not valid: {error}") from None


def _plan(value: object) -> Plan:
    fields = _entry(value, "", ("plan_version", *Plan._fields), required=("files",))
    sections = {}
    for region, section in _table(fields.get("sections", {}), "sections").items():
        if not re.fullmatch(SECTION_NAME, _text(section, f"sections > {region}")):
            raise ValueError(f"sections > {region}: {section!r} cannot be a section's name")
        sections[region.strip().lower()] = section
    members = _table(fields.get("library_regions", {}), "library_regions")
    if not isinstance(unused := fields.get("unused_files", []), list):
        raise ValueError("unused_files: Input should be a list")
    library = fields.get("library")
    return Plan(
        library=None if library is None else _mode(library, "library"),
        sections=sections,
        library_regions={m: _word(to, f"library_regions > {m}") for m, to in members.items()},
        unused_files=tuple(_text(name, "unused_files") for name in unused),
        files={
            path: _file(file, path, sections)
            for path, file in _table(fields["files"], "files").items()
        },
    )


def _file(value: object, path: str, regions: Collection[str]) -> FilePlan:
    fields = _entry(value, f"files > {path}", FilePlan._fields, required=("mode", "functions"))
    functions = {}
    for name, each in _table(fields["functions"], f"files > {path} > functions").items():
        where = f"files > {path} > functions > {_text(name, path)}"
        entry = _entry(each, where, FunctionPlan._fields, required=("mode",))
        region, pinned = entry.get("region"), entry.get("pinned")
        if region is not None and (region := _word(region, f"{where} > region")) not in regions:
            raise ValueError(
                f'{name} in {path} is in the region "{region}", which "sections" does not list'
            )
        reason = None if pinned is None else _text(pinned, f"{where} > pinned")
        functions[name] = FunctionPlan(_mode(entry["mode"], f"{where} > mode"), region, reason)
    if not isinstance(varies := fields.get("varies", False), bool):
        raise ValueError(f"files > {path} > varies: Input should be true or false")
    return FilePlan(_mode(fields["mode"], f"files > {path} > mode"), functions, varies)


def _entry(
    value: object, where: str, known: Collection[str], required: Collection[str]
) -> dict[str, Any]:
    """Its keys are taken in any letter case."""
    pairs = _table(value, where).items()
    fields = _without_repeats([(key.strip().lower(), each) for key, each in pairs])
    prefix = where and f"{where} > "
    for key in fields:
        if key not in known:
            raise ValueError(f"{prefix}{key}: there is no such key, only {', '.join(known)}")
    for key in required:
        if key not in fields:
            raise ValueError(f"{prefix}{key}: Field required")
    return fields


def _table(value: object, where: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{where}: Input should be an object")
    return value


def _text(value: object, where: str) -> str:
    if not isinstance(value, str) or not value.isprintable():
        raise ValueError(f"{where}: Input should be one line of text")
    return value


def _word(value: object, where: str) -> str:
    return _text(value.strip().lower() if isinstance(value, str) else value, where)


def _mode(value: object, where: str) -> Mode:
    if not isinstance(value, str) or (mode := _MODES.get(value.strip().lower())) is None:
        raise ValueError(f"{where}: Input should be 'arm' or 'thumb'")
    return mode


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A merge can leave two entries for one function, and JSON would silently keep the last."""
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f'"{key}" is given twice')
        table[key] = value
    return table
