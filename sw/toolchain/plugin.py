"""Our GCC plugin, `plugin.cpp`: building it, giving it orders, and reading its reports."""

import fcntl
import os
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from systemorph.sw.errors import InputError, ToolError
from systemorph.sw.processes.child import run_captured
from systemorph.sw.toolchain.command_line import CommandLine, ask_plugin_folder
from systemorph.sw.toolchain.mode import Mode
from systemorph.sw.toolchain.tools import missing_tool, require_tool

_SOURCE = Path(__file__).with_suffix(".cpp")


class Orders(NamedTuple):
    """For one source. A function has its demangled name, and a missing mode is the command's."""

    flag: Mode | None = None
    """Takes the place of the command's -marm or -mthumb, which macros follow."""
    modes: Mapping[str, Mode] = {}
    unlisted: Mode | None = None
    sections: Mapping[str, str] = {}
    checks_macros: bool = False
    """Stop with fingerprints if the source or a header mentions a macro such as `__thumb__`."""
    only_fingerprints: bool = False
    dependent: Collection[str] = ()
    """The functions that such macros change."""
    isolates: bool = False
    """Under -flto, keep the link from inlining those, and the functions that hold assembly."""


class Report(NamedTuple):
    """What the plugin saw of one source."""

    own: Mode
    flag: Mode
    modes: Mapping[str, Mode]
    """The functions that got code, clones under their function's name."""
    defined: Collection[str]
    """Those in the orders that the source has, even if they were inlined."""
    symbols: Mapping[str, str]
    """For each symbol, alias and thunk, its function."""
    shared: Collection[str]
    """Inline functions and template instances, of which the linker keeps one copy."""
    attributes: Mapping[str, str]
    assembly: Mapping[str, list[str]]
    """Each function's `asm` statements, with those inlined into it. An intrinsic is a blank one."""
    dependent: Collection[str]
    """Those of the orders, and the functions that they were inlined into."""
    has_top_level_assembly: bool
    has_lto: bool
    stopped: bool
    fingerprints: Mapping[str, list[str]]
    failed: Collection[str]
    """The function for which GCC could not make code, or all if the processor lacks a mode."""


def write_orders(folder: Path, orders: Mapping[str, Orders], own: Mode | None) -> None:
    """`orders` are by real path. `own` holds in place of the command's mode."""
    records = [("own", "", own or "")]
    for source, each in orders.items():
        records += [("source", source, ""), *_records(each)]
    fields = (field for record in records for field in record)
    (folder / "orders").write_bytes(os.fsencode("\0".join([*fields, ""])))


def _records(orders: Orders) -> Iterator[tuple[str, str, str]]:
    yield "flag", "", orders.flag or ""
    yield "unlisted", "", orders.unlisted or ""
    yield "check macros", "", "yes" * orders.checks_macros
    yield "fingerprints", "", "yes" * orders.only_fingerprints
    yield "isolate", "", "yes" * orders.isolates
    yield from (("mode", name, mode) for name, mode in orders.modes.items())
    yield from (("section", name, section) for name, section in orders.sections.items())
    yield from (("dependent", name, "") for name in orders.dependent)


def take_reports(folder: Path) -> dict[str, Report]:
    """By the source's real path. With `-save-temps` one source has two, which are joined."""
    fields: defaultdict[str, list[str]] = defaultdict(list)
    for name in os.listdir(folder):  # noqa: PTH208 (glob would compile a pattern)
        if name.startswith("report-"):
            *found, _ = os.fsdecode((folder / name).read_bytes()).split("\0")
            (folder / name).unlink()
            fields[found[1]] += found[: len(found) // 3 * 3]
    return {source: _report(source, found) for source, found in sorted(fields.items())}


def _report(source: str, fields: list[str]) -> Report:
    facts: defaultdict[str, dict[str, list[str]]] = defaultdict(dict)
    for kind, name, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        facts[kind].setdefault(name, []).append(value)

    def last(kind: str) -> dict[str, str]:
        return {name: values[-1] for name, values in facts[kind].items()}

    unfinished = set(last("compiling").values()) - {""}
    return Report(
        own=Mode(last("source")[source]),
        flag=Mode(last("flag")[""]),
        modes={name: Mode(mode) for name, mode in last("function").items()},
        defined=set(facts["defined"]),
        symbols=last("symbol"),
        shared=set(facts["shared"]),
        attributes=last("attribute"),
        assembly=facts["assembly"],
        dependent=set(facts["dependent"]),
        has_top_level_assembly=bool(facts["top-level assembly"]),
        has_lto=bool(facts["lto"]),
        stopped=bool(facts["stopped"]),
        fingerprints=facts["fingerprint"],
        failed=set(facts["function"]) if facts["mode refused"] else unfinished,
    )


def plugin_flags(command: CommandLine, folder: Path, *, mixed: bool) -> list[str]:
    """`mixed` says that the program has functions in both modes, or in sections of ours."""
    arguments = [f"folder={folder}", *["mixed"] * mixed]
    flags = [f"-fplugin-arg-systemorph-{argument}" for argument in arguments]
    return [f"-fplugin={ensure_plugin(command)}", *flags]


def ensure_plugin(command: CommandLine) -> Path:
    """Built for the command's GCC at first use, and kept in the user's cache folder."""
    headers = command.folder / (command.plugin_folder or ask_plugin_folder(command)) / "include"
    try:
        version = (headers / "plugin-version.h").read_bytes() + (headers / "tm.h").read_bytes()
    except OSError:
        version = b""
    if b"config/arm/arm.h" not in version:
        raise _unusable(command)
    # Importing platformdirs would take as long as the rest of `cc` does.
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cache = Path(os.environ.get("SYSTEMORPH_CACHE") or caches / "systemorph").absolute()
    key = f"{zlib.crc32(version):08x}{zlib.crc32(_SOURCE.read_bytes()):08x}"
    plugin = cache / "gcc-plugin" / key / "systemorph.so"
    if not plugin.exists():
        try:
            plugin.parent.mkdir(parents=True, exist_ok=True)
            with plugin.with_suffix(".lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)  # a parallel build starts many of us at once
                if not plugin.exists():
                    _build(headers, plugin.with_suffix(".partial")).rename(plugin)
        except OSError as error:
            raise ToolError(
                f"cannot write to the cache folder {cache}: {error.strerror}; "
                "name another with SYSTEMORPH_CACHE"
            ) from None
    return plugin


def _unusable(command: CommandLine) -> Exception:
    name = " ".join(command.driver)
    machine = run_captured([*command.driver, "-dumpmachine"], command.environment, command.folder)
    if not machine.stdout.startswith("arm"):
        return InputError(f"{name} does not compile for ARM; name arm-none-eabi-gcc")
    return ToolError(
        f"{name} was installed without the headers for GCC plugins; "
        "use a toolchain that has them, such as Debian's gcc-arm-none-eabi"
    )


def has_gmp() -> bool:
    """GCC's plugin headers include GMP's, which Debian keeps in a folder for each architecture."""
    return any(Path("/usr/include").glob("*/gmp.h")) or Path("/usr/include/gmp.h").exists()


def _build(headers: Path, output: Path) -> Path:
    flags = ["-shared", "-fPIC", "-fno-rtti", "-w", f"-I{headers}"]
    result = run_captured([require_tool("g++"), *flags, _SOURCE, "-o", output])
    if result.returncode == 0:
        return output
    if "gmp.h" in result.stderr and not has_gmp():
        raise missing_tool("gmp.h", "libgmp-dev")
    raise ToolError(f"cannot build our plugin for this GCC:\n{result.stderr[:2000].rstrip()}")
