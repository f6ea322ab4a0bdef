"""`plan.json`: every decision behind a build, sorted, and with no figure that drifts."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePath

from systemorph.sw.toolchain.gcc import Mode

PLAN_VERSION = 1
MAX_PLAN_BYTES = 16 << 20
SECTION_NAME = r"^[A-Za-z0-9_.$-]+$"


@dataclass(frozen=True, kw_only=True)
class FunctionPlan:
    mode: Mode
    region: str | None = None
    """Where it runs, if that is not with the rest of the code."""
    pinned: str | None = None
    """Why the mode was not the selector's to choose."""


@dataclass(frozen=True, kw_only=True)
class FilePlan:
    mode: Mode
    """The file's -marm or -mthumb, which macros follow."""
    functions: Mapping[str, FunctionPlan]


@dataclass(frozen=True, kw_only=True)
class Plan:
    library: Mode | None = None
    """Which build of newlib and libgcc is linked. With none, the user's link command decides."""
    sections: Mapping[str, str] = field(default_factory=dict)
    """For each region, the section that the linker script sends there."""
    library_regions: Mapping[str, str] = field(default_factory=dict)
    """Archive members that our own linker script moves."""
    unused_files: tuple[str, ...] = ()
    """C files that the build compiles, but not for this program. They are left as they are."""
    files: Mapping[str, FilePlan]

    def to_json(self) -> str:
        fields = asdict(self, dict_factory=_without_blanks)
        return json.dumps({"plan_version": PLAN_VERSION, **fields}, indent=2) + "\n"

    def sections_in(self, file: FilePlan) -> dict[str, str]:
        """The section of each function that moves."""
        functions = file.functions.items()
        return {name: self.sections[each.region] for name, each in functions if each.region}

    def name_of(self, source: Path) -> str | None:
        """The longest ending of the path that the plan lists, so that a project can move."""
        parts = source.resolve().parts
        matches = {}
        for name in (*self.unused_files, *self.files):
            ending = tuple(part for part in PurePath(name.replace("\\", "/")).parts if part != "..")
            if parts[-len(ending) :] == ending:
                matches[len(ending)] = name
        return matches[max(matches)] if matches else None


def _without_blanks(fields: list[tuple[str, object]]) -> dict[str, object]:
    return {key: value for key, value in fields if value or key in ("files", "functions")}
