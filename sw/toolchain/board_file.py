"""Reading a board from its TOML file (docs/boards.md)."""

import dataclasses
import re
import tomllib
from collections.abc import Iterator
from itertools import pairwise, product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from systemorph.sw.errors import InputError
from systemorph.sw.toolchain.board import (
    BUILT_IN,
    GRANULE,
    MAX_REGION_BYTES,
    Board,
    ByteWrites,
    Mirror,
    Region,
)
from systemorph.sw.toolchain.peripherals import LINES, SLOTS, InterruptController, Timer, Uart

FORMAT_VERSION = 2
MAX_FILE_BYTES = 64 << 10
MAX_REGIONS = 16
MAX_DEVICES = 64
MAX_PARTS = 8
"""Of each of mirrors, timers and UARTs."""
MAX_WAITS = 30
MAX_ACCESS_PJ = 1_000_000

_ADDRESS_SPACE = 0xFFF0_0000
_SINCE_VERSION_2 = {
    *("mirrors", "timers", "uarts", "interrupt_controller", "sleep", "console"),
    *("byte_writes", "access_pj"),
}
_TABLE_BYTES = {"handlers": 4 * LINES, "handler_lines": 4 * SLOTS}
_KEY_PROBLEMS = {"missing": "is missing", "extra_forbidden": "is not a known key"}


def _byte_count(value: object) -> object:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"(0x[0-9a-f]+|[0-9]{1,10}) *(?:([km])i?)?b?", value.strip().lower())
    if not match:
        raise ValueError(f"{value!r} is not a number such as 0x8000, 32768 or '32K'")
    number = int(match[1], 16 if match[1].startswith("0x") else 10)
    return number << {None: 0, "k": 10, "m": 20}[match[2]]


def _whole_granules(value: int) -> int:
    if value % GRANULE:
        raise ValueError(f"{value:#x} is not a multiple of {GRANULE} bytes")
    return value


def _region_name(value: str) -> str:
    name = value.strip().lower()
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,31}", name):
        raise ValueError(f"{value!r} is not a name of up to 32 letters, digits and underscores")
    return name


def _folded(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


_Bytes = Annotated[int, BeforeValidator(_byte_count), Field(strict=True, ge=0)]
_Word = Annotated[_Bytes, Field(lt=1 << 32)]
_Count = Annotated[_Word, Field(ge=1)]
_Line = Annotated[_Bytes, Field(lt=LINES)]
_Aligned = Annotated[_Word, Field(multiple_of=4)]
_Waits = Annotated[int, Field(strict=True, ge=0, le=MAX_WAITS)]
_Name = Annotated[str, AfterValidator(_region_name)]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def _require(self, **needs: str) -> None:
        for key, needed in needs.items():
            if key in self.model_fields_set and needed not in self.model_fields_set:
                raise ValueError(f"{key} is of no use without {needed}")


class _Region(_Table):
    name: _Name
    start: Annotated[_Bytes, AfterValidator(_whole_granules)]
    size: Annotated[_Bytes, AfterValidator(_whole_granules)]
    bus_width: Literal[8, 16, 32]
    n_waits: _Waits = 0
    s_waits: _Waits = 0
    read_only: bool = False
    prefetch: bool = False
    byte_writes: Annotated[ByteWrites, BeforeValidator(_folded)] = ByteWrites.STORED
    access_pj: Annotated[float, Field(strict=True, ge=0, le=MAX_ACCESS_PJ)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not 0 < self.size <= MAX_REGION_BYTES:
            raise ValueError(f"the size must be from {GRANULE} bytes to {MAX_REGION_BYTES >> 20}M")
        if (end := self.start + self.size) > _ADDRESS_SPACE:
            raise ValueError(f"it ends at {end:#x}, and the limit is {_ADDRESS_SPACE:#x}")
        if self.s_waits > self.n_waits:
            raise ValueError("s_waits cannot be more than n_waits")
        if self.prefetch and not self.read_only:
            raise ValueError("only a read-only region can have prefetch")
        return self


class _Device(_Table):
    name: _Name
    start: _Bytes
    size: Annotated[_Bytes, Field(ge=1, le=1 << 30)] = 4
    reads: Annotated[tuple[_Word, ...], BeforeValidator(_listed)] = ()
    counts_to: _Count | None = None
    output: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (end := self.start + self.size) > 1 << 32:
            raise ValueError(f"it ends at {end:#x}, past the address space")
        if self.reads and self.counts_to:
            raise ValueError("give reads or counts_to, not both")
        return self


class _Mirror(_Table):
    name: _Name
    region: _Name
    start: Annotated[_Word, AfterValidator(_whole_granules)]
    size: Annotated[_Count, AfterValidator(_whole_granules)] | None = None


class _Timer(_Table):
    name: _Name
    period: _Count = Timer.period
    cycles_per_count: _Count = Timer.cycles_per_count
    line: _Line = Timer.line
    load: _Word | None = None
    load_mask: _Count = Timer.load_mask
    prescaler: _Word | None = None
    control: _Word | None = None
    run_mask: _Count = Timer.run_mask
    interrupt_mask: _Word = Timer.interrupt_mask
    count: _Word | None = None
    counts_down: bool = False
    status: _Word | None = None
    acknowledge: _Word | None = None
    acknowledge_by_read: _Word | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.period and self.load is None:
            raise ValueError("give its period, or the load register that sets it")
        self._require(run_mask="control", interrupt_mask="control", load_mask="load")
        return self


class _Uart(_Table):
    name: _Name
    data: _Word
    receive: _Word | None = None
    status: _Word | None = None
    can_send: _Word = 0
    has_input: _Word = 0
    no_input: _Word = 0
    cycles_per_byte: _Count = Uart.cycles_per_byte
    line: _Line = Uart.line
    interrupt_enable: _Word | None = None
    interrupt_on_input: _Word = 0
    interrupt_on_send: _Word = 0
    line_control: _Word | None = None
    divisor_latch: _Word = Uart.divisor_latch

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._require(can_send="status", has_input="status", no_input="status")
        self._require(interrupt_on_input="interrupt_enable", interrupt_on_send="interrupt_enable")
        self._require(divisor_latch="line_control")
        return self


class _InterruptController(_Table):
    enable: _Word | None = None
    enable_set: _Word | None = None
    enable_clear: _Word | None = None
    status: _Word | None = None
    raw_status: _Word | None = None
    acknowledge: _Word | None = None
    request: _Word | None = None
    fiq_select: _Word | None = None
    vector: _Word | None = None
    handlers: _Aligned | None = None
    handler_lines: _Aligned | None = None
    default_handler: _Word | None = None
    end_of_interrupt: _Word | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._require(handlers="vector", handler_lines="handlers", end_of_interrupt="vector")
        self._require(default_handler="vector", request="acknowledge")
        return self


class _Waitcnt(_Table):
    address: Annotated[_Bytes, Field(multiple_of=4, lt=_ADDRESS_SPACE)]
    region: _Name
    startup_value: Annotated[_Bytes, Field(le=0xFFFF)]


class _Board(_Table):
    name: str
    regions: tuple[_Region, ...]
    code: _Name
    data: _Name
    stack: _Name
    stack_top: Annotated[_Bytes, Field(multiple_of=8)] | None = None
    waitcnt: _Waitcnt | None = None
    devices: Annotated[tuple[_Device, ...], Field(max_length=MAX_DEVICES)] = ()
    mirrors: Annotated[tuple[_Mirror, ...], Field(max_length=MAX_PARTS)] = ()
    timers: Annotated[tuple[_Timer, ...], Field(max_length=MAX_PARTS)] = ()
    uarts: Annotated[tuple[_Uart, ...], Field(max_length=MAX_PARTS)] = ()
    interrupt_controller: _InterruptController | None = None
    sleep: _Word | None = None
    console: Annotated[Literal["gba"], BeforeValidator(_folded)] | None = None

    @field_validator("regions")
    @classmethod
    def _sort(cls, regions: tuple[_Region, ...]) -> tuple[_Region, ...]:
        if not 0 < len(regions) <= MAX_REGIONS:
            raise ValueError(f"there must be from 1 to {MAX_REGIONS}")
        return tuple(sorted(regions, key=lambda region: region.start))


def load_board(name: str | Path) -> Board:
    """A built-in board by its name, or else a TOML file by its path."""
    path = BUILT_IN.get(str(name).lower(), Path(name))
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise ValueError(f"it is longer than {MAX_FILE_BYTES >> 10} KB")
        return _parse(path.stem, _fold_keys(tomllib.loads(content.decode("utf-8-sig"))))
    except OSError as error:
        raise InputError(f"cannot read the board {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"the board {path} is not UTF-8 text") from None
    except RecursionError:
        raise InputError(f"the board {path} is not valid: it is nested too deeply") from None
    except ValueError as error:
        raise InputError(f"the board {path} is not valid: {error}") from None


def _fold_keys(table: dict[str, Any]) -> dict[str, Any]:
    folded = {}
    for key, value in table.items():
        name = key.strip().lower().replace("-", "_")
        if name in folded:
            raise ValueError(f"{name} is given twice")
        folded[name] = _fold_keys(value) if isinstance(value, dict) else value
    return folded


def _parse(name: str, table: dict[str, Any]) -> Board:
    version = table.pop("version", None)
    if type(version) is not int or not 1 <= version <= FORMAT_VERSION:
        found = "it has no version" if version is None else f"its version is {version!r}"
        raise ValueError(f"{found}; this systemorph reads `version = {FORMAT_VERSION}` and earlier")
    listed = {}
    for kind in "regions", "devices", "mirrors", "timers", "uarts":
        parts = table.get(kind, None if kind == "regions" else {})
        if not isinstance(parts, dict) or not all(isinstance(p, dict) for p in parts.values()):
            raise ValueError(f"it needs a table [{kind}.NAME] for each {kind[:-1]}")
        listed[kind] = [{**part, "name": key} for key, part in parts.items()]
    keys = {*table, *(key for region in listed["regions"] for key in region)}
    if version == 1 and (newer := sorted(keys & _SINCE_VERSION_2)):
        raise ValueError(f"{newer[0]} needs `version = 2`")
    try:
        fields = _Board.model_validate({"name": name, **table, **listed}).model_dump()
    except ValidationError as error:
        raise ValueError("; ".join(_describe(each, listed) for each in error.errors())) from None
    regions = {region["name"]: region for region in fields["regions"]}
    for mirror in fields["mirrors"]:
        if (original := regions.get(mirror["region"])) is None:
            raise ValueError(
                f"mirrors.{mirror['name']}.region is {mirror['region']!r}, "
                f"but the regions are {', '.join(regions)}"
            )
        mirror |= {"original": original["start"], "period": original["size"]}
        mirror["size"] = mirror["size"] or original["size"]
    board = _checked(TypeAdapter(Board).validate_python(fields))
    _check_peripherals(board)
    return board


def _describe(problem: ErrorDetails, listed: dict[str, list[dict[str, Any]]]) -> str:
    keys = [str(key) for key in problem["loc"][:3]]
    if len(keys) > 1 and keys[0] in listed:
        keys[1] = listed[keys[0]][int(keys[1])]["name"]
    known = _KEY_PROBLEMS.get(problem["type"])
    words = known or problem["msg"].removeprefix("Value error, ")
    place = ".".join(keys) + ("" if known else ":")
    return f"{place} {words[0].lower()}{words[1:]}".removeprefix(": ")


def _checked(board: Board) -> Board:
    """What no single table shows."""
    roles = {"code": board.code, "data": board.data, "stack": board.stack}
    if board.waitcnt:
        roles["waitcnt.region"] = board.waitcnt.region
        if region := board.region_at(board.waitcnt.address):
            raise ValueError(f"waitcnt.address lies in {region.name}")
    names = [region.name for region in board.regions]
    for role, name in roles.items():
        if name not in names:
            raise ValueError(f"{role} is {name!r}, but the regions are {', '.join(names)}")
        if role in ("data", "stack") and board.region(name).read_only:
            raise ValueError(f"{role} is in {name}, which is read-only")
        if role in ("data", "stack") and board.region(name).byte_writes is not ByteWrites.STORED:
            raise ValueError(f"{role} is in {name}, which cannot store bytes")
    if board.waitcnt and not board.region(board.waitcnt.region).read_only:
        raise ValueError("waitcnt.region must be read-only")
    for device, region in product(board.devices, board.regions):
        if device.start < region.end and region.start < device.end:
            raise ValueError(f"the device {device.name} and the region {region.name} overlap")
    stack = board.region(board.stack)
    if board.stack_top is not None and not stack.start < board.stack_top <= stack.end:
        raise ValueError(f"stack_top, {board.stack_top:#x}, is not in {stack.name}")
    return board


def _check_peripherals(board: Board) -> None:
    memories: list[Region | Mirror] = [*board.regions, *board.mirrors]
    memories.sort(key=lambda each: each.start)
    for low, high in pairwise(memories):
        if low.end > high.start:
            raise ValueError(f"{low.name} and {high.name} overlap")
    spans = {f"the device {each.name}": (each.start, each.end) for each in board.devices}
    spans |= {place: (start, start + size) for place, start, size in _registers(board)}
    for (place, (start, end)), memory in product(spans.items(), memories):
        if start < memory.end and memory.start < end:
            raise ValueError(f"{place} lies in {memory.name}")
    for place, (_, end) in spans.items():
        if end > 1 << 32:
            raise ValueError(f"{place} ends at {end:#x}, past the address space")
    if (controller := board.interrupt_controller) and controller.acknowledge is None:
        for timer in board.timers:
            if timer.acknowledge is None and timer.acknowledge_by_read is None:
                raise ValueError(
                    f"nothing ends the request of timers.{timer.name}; "
                    "give it or the interrupt controller an acknowledge register"
                )


def _registers(board: Board) -> Iterator[tuple[str, int, int]]:
    parts: dict[str, Timer | Uart | InterruptController] = {
        **{f"timers.{timer.name}": timer for timer in board.timers},
        **{f"uarts.{uart.name}": uart for uart in board.uarts},
        "interrupt_controller": board.interrupt_controller or InterruptController(),
    }
    for place, part in parts.items():
        for field in dataclasses.fields(part):
            address = getattr(part, field.name)
            if address is not None and (field.default is None or field.name == "data"):
                yield f"{place}.{field.name}", address, _TABLE_BYTES.get(field.name, 1)
    if board.sleep is not None:
        yield "sleep", board.sleep, 1
