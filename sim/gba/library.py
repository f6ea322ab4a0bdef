"""stepper.c, built against the system's libmgba on first use, and its records."""

import ctypes
from ctypes import POINTER, c_bool, c_char, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from enum import IntEnum, auto
from functools import cache
from pathlib import Path

from systemorph.sim.harness.cache import cached, digest
from systemorph.sw.errors import ToolError
from systemorph.sw.processes.child import run_captured
from systemorph.sw.toolchain.tools import require_tool

WIDTH, HEIGHT = 240, 160

_MAX_TRAPS = 8
_SOURCE = Path(__file__).with_name("stepper.c")
_MAX_NOTES = 32


class Event(IntEnum):
    LIMIT = 1
    FRAME = auto()
    TRAP = auto()
    SEMIHOSTING = auto()
    HOST_PORT = auto()
    MESSAGE = auto()
    UNDEFINED = auto()
    WILD_JUMP = auto()
    NEW_STATE = auto()  # a function is entered in a state for the first time


class Note(ctypes.Structure):
    """The first of mGBA's complaints of one kind, and where the guest was."""

    _fields_ = (
        ("format", c_void_p),
        ("count", c_uint64),
        ("address", c_uint32),
        ("level", c_uint32),
        ("text", c_char * 128),
    )


class Shared(ctypes.Structure):
    _fields_ = (
        *((name, c_uint64) for name in ("cycles", "idle_cycles", "bios_cycles", "dma_cycles")),
        ("instructions", c_uint64),
        ("registers", POINTER(c_uint32)),
        *((name, c_uint32) for name in ("next_address", "last_address", "value", "host_port")),
        *((name, c_uint32) for name in ("lowest_sp", "stack_floor", "waited", "bypass")),
        ("interrupts", c_uint32),
        ("note_count", c_uint32),
        ("trap_count", c_uint32),
        ("traps", c_uint32 * _MAX_TRAPS),
        ("fast_start", c_uint32),
        ("fast_size", c_uint32),
        ("fast_waits", c_uint32 * 4),
        ("notes", Note * _MAX_NOTES),
        ("message", c_char * 260),
        ("pixels", c_uint32 * (WIDTH * HEIGHT)),
    )


_CONSOLE = POINTER(Shared)
_SIGNATURES: dict[str, tuple[type | None, list[type]]] = {
    "open": (_CONSOLE, [c_char_p, c_size_t, c_uint32, c_char_p, c_size_t, c_void_p, c_uint32]),
    "start": (None, [_CONSOLE, c_uint32]),
    "run": (c_int, [_CONSOLE, c_uint64]),
    "close": (None, [_CONSOLE]),
    "set_keys": (None, [_CONSOLE, c_uint32]),
    "draw_settled": (None, [_CONSOLE]),
    "is_stuck": (c_bool, [_CONSOLE]),
    "memory": (c_void_p, [_CONSOLE, c_uint32, c_uint32, c_bool]),
    "profile": (c_size_t, [_CONSOLE, c_void_p, c_size_t]),
    "save": (c_size_t, [_CONSOLE, c_void_p, c_size_t]),
}


@cache
def load_library() -> ctypes.CDLL:
    compiler = require_tool("g++")
    mgba = Path(run_captured([compiler, "-print-file-name=libmgba.so"]).stdout.strip())
    if not mgba.is_absolute():
        raise ToolError(
            "this program needs a whole Game Boy Advance, and libmgba is missing; on Debian or "
            "Ubuntu, run `systemorph setup --gba` or `sudo apt-get install libmgba-dev`"
        )

    def build(folder: Path) -> None:
        flags = ["-O2", "-shared", "-fPIC", "-lmgba", "-o", str(folder / "stepper.so")]
        result = run_captured([compiler, "-x", "c", str(_SOURCE), "-x", "none", *flags])
        if result.returncode:
            raise ToolError(f"cannot build against this libmgba; 0.10 works:\n{result.stderr}")

    library = ctypes.CDLL(str(cached("gba", digest(_SOURCE, mgba), build) / "stepper.so"))
    for name, (result, arguments) in _SIGNATURES.items():
        function = getattr(library, f"console_{name}")
        function.restype, function.argtypes = result, arguments
    return library
