"""`plan.json`: every decision behind a build, sorted, and with no figure that drifts."""

import json
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from systemorph.sw.errors import InputError
from systemorph.sw.toolchain.gcc import Mode

PLAN_VERSION = 1
MAX_PLAN_BYTES = 16 << 20
SECTION_NAME = r"^[A-Za-z0-9_.$-]+$"


def _folded(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


_Mode = Annotated[Mode, BeforeValidator(_folded)]
_Region = Annotated[str, BeforeValidator(_folded)]


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _fold_keys(cls, fields: object) -> object:
        if isinstance(fields, dict):
            return _without_repeats([(key.strip().lower(), value) for key, value in fields.items()])
        return fields


class FunctionPlan(_Entry):
    mode: _Mode
    region: _Region | None = None
    """Where it runs, if that is not with the rest of the code."""
    pinned: str | None = None
    """Why the mode was not the selector's to choose."""


class FilePlan(_Entry):
    mode: _Mode
    """The file's -marm or -mthumb, which macros follow."""
    functions: dict[str, FunctionPlan]


class Plan(_Entry):
    plan_version: Literal[1] = 1
    library: _Mode | None = None
    """Which build of newlib and libgcc is linked. With none, the user's link command decides."""
    sections: dict[_Region, Annotated[str, Field(pattern=SECTION_NAME)]] = {}
    """For each region, the section that the linker script sends there."""
    library_regions: dict[str, _Region] = {}
    """Archive members that our own linker script moves."""
    unused_files: tuple[str, ...] = ()
    """C files that the build compiles, but not for this program. They are left as they are."""
    files: dict[str, FilePlan]

    def to_json(self) -> str:
        fields = self.model_dump(exclude_defaults=True)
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

    @model_validator(mode="after")
    def _check_regions(self) -> Self:
        for path, file in self.files.items():
            for name, function in file.functions.items():
                if function.region is not None and function.region not in self.sections:
                    raise ValueError(
                        f'{name} in {path} is in the region "{function.region}", '
                        'which "sections" does not list'
                    )
        return self


def load_plan(path: Path) -> Plan:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_PLAN_BYTES + 1)
        if len(content) > MAX_PLAN_BYTES:
            raise ValueError(f"it is longer than {MAX_PLAN_BYTES >> 20} MB")
        fields = json.loads(content, object_pairs_hook=_without_repeats)
        named = {_folded(k): v for k, v in fields.items()} if isinstance(fields, dict) else {}
        if (version := named.get("plan_version")) != PLAN_VERSION:
            found = "no plan_version" if version is None else f"plan_version {version!r}"
            raise ValueError(f"it has {found}, and this systemorph reads {PLAN_VERSION}")
        return Plan.model_validate(fields)
    except OSError as error:
        raise InputError(f"cannot read the plan {path}: {error.strerror}") from None
    except ValidationError as error:
        problem = error.errors()[0]
        words = [" > ".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")]
        raise InputError(
            f"the plan {path} is not valid: {': '.join(filter(None, words))}"
        ) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"the plan {path} is not valid: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A merge can leave two entries for one function, and JSON would silently keep the last."""
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f'"{key}" is given twice')
        table[key] = value
    return table
