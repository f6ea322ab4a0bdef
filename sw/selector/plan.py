"""`plan.json`: every decision behind a build, sorted, and with no figure that drifts."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from systemorph.sw.toolchain.gcc import Mode


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class FunctionPlan(_Entry):
    mode: Mode
    pinned: str | None = None
    """Why the mode was not the selector's to choose."""


class FilePlan(_Entry):
    mode: Mode
    """The file's -marm or -mthumb, which macros and unlisted functions follow."""
    functions: dict[str, FunctionPlan]


class Plan(_Entry):
    plan_version: Literal[1] = 1
    library: Mode
    """Which build of newlib and libgcc is linked."""
    files: dict[str, FilePlan]

    def to_json(self) -> str:
        return self.model_dump_json(indent=2, exclude_none=True) + "\n"
