"""Reading a `plan.json` that people may have edited or merged."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from systemorph.sw.errors import InputError
from systemorph.sw.selector.plan import MAX_PLAN_BYTES, PLAN_VERSION, SECTION_NAME, Plan
from systemorph.sw.toolchain.gcc import Mode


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


class _Function(_Entry):
    mode: _Mode
    region: _Region | None = None
    pinned: str | None = None


class _File(_Entry):
    mode: _Mode
    functions: dict[str, _Function]


class _Plan(_Entry):
    plan_version: Literal[1]
    library: _Mode | None = None
    sections: dict[_Region, Annotated[str, Field(pattern=SECTION_NAME)]] = {}
    library_regions: dict[str, _Region] = {}
    unused_files: tuple[str, ...] = ()
    files: dict[str, _File]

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
        return TypeAdapter(Plan).validate_python(_Plan.model_validate(fields).model_dump())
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
