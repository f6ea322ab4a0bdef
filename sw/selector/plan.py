"""`plan.json`: every decision behind a build, sorted, and with no figure that drifts."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from systemorph.sw.toolchain.mode import Mode

PLAN_VERSION = 1
MAX_PLAN_BYTES = 16 << 20
SECTION_NAME = r"^[A-Za-z0-9_.$-]+$"


class FunctionPlan(NamedTuple):
    mode: Mode
    region: str | None = None
    """Where it runs, if that is not with the rest of the code."""
    pinned: str | None = None
    """Why the mode was not the selector's to choose."""


class FilePlan(NamedTuple):
    mode: Mode
    """The file's -marm or -mthumb, which macros follow."""
    functions: Mapping[str, FunctionPlan] = {}
    """By name, which for C++ is demangled."""
    varies: bool = False
    """The build compiles it in several ways, each of which defines only some of the functions."""


class Plan(NamedTuple):
    library: Mode | None = None
    """Which build of newlib and libgcc is linked. With none, the user's link command decides."""
    sections: Mapping[str, str] = {}
    """For each region, the section that the linker script sends there."""
    library_regions: Mapping[str, str] = {}
    """Archive members that our own linker script moves."""
    unused_files: tuple[str, ...] = ()
    """Sources that the build compiles, but not for this program. They are left as they are."""
    files: Mapping[str, FilePlan] = {}

    @property
    def is_mixed(self) -> bool:
        """Whether functions differ in mode, or any has a region. A link with -flto must know."""
        functions = [each for file in self.files.values() for each in file.functions.values()]
        return len({f.mode for f in functions}) > 1 or any(f.region for f in functions)

    def to_json(self) -> str:
        return json.dumps({"plan_version": PLAN_VERSION, **_fields(self)}, indent=2) + "\n"

    def sections_in(self, file: FilePlan) -> dict[str, str]:
        """The section of each function that moves."""
        functions = file.functions.items()
        return {name: self.sections[each.region] for name, each in functions if each.region}

    def name_of(self, source: Path) -> str | None:
        """The longest ending of the path that the plan lists, so that a project can move."""
        parts = source.resolve().parts
        matches = {}
        for name in (*self.unused_files, *self.files):
            ending = tuple(
                p for p in name.replace("\\", "/").split("/") if p not in ("", ".", "..")
            )
            if ending and parts[-len(ending) :] == ending:
                matches[len(ending)] = name
        return matches[max(matches)] if matches else None


def _fields(entry: Plan | FilePlan | FunctionPlan) -> dict[str, object]:
    """Without those that are blank."""
    fields: dict[str, object] = {}
    for key, value in entry._asdict().items():
        if key in ("files", "functions"):
            fields[key] = {name: _fields(each) for name, each in value.items()}
        elif value:
            fields[key] = value
    return fields
