# amaranth: UnusedElaboratable=no
"""The public interface as plain data. Run as a script, it prints what `v1/interface.json` holds."""

import inspect
import json
from enum import Enum
from pkgutil import resolve_name

from amaranth import Value
from typer.main import get_command

from systemorph.cli.main import make_app
from systemorph.rtl.profiler.config import PRESETS
from systemorph.rtl.profiler.profiler import Profiler
from systemorph.rtl.profiler.registers import Control, Register, Status
from systemorph.rtl.profiler.rvfi import RvfiProfiler

CALLABLES = {
    "cli.simulate": "simulate",
    "cli.select": "select",
    "cli.cc": "cc",
    "cli.run": "run_program",
    "cli.profile": "profile_program profile_trace",
    "cli.sweep": "sweep",
    "cli.fpga": "build_for_fpga",
    "cli.fpga_design": "Design write_sources",
    "cli.geometry_file": "load_geometry",
    "rtl.profiler.config": "ProfilerConfig",
    "rtl.profiler.profiler": "Profiler",
    "rtl.profiler.rvfi": "RvfiProfiler",
    "sim.dap.machine": "Machine Machine.run Machine.patch Machine.unpatch Machine.watch "
    "Machine.unwatch",
    "sim.dap.memory": "Device",
    "sim.dap.target": "load_target",
    "sw.toolchain.elf": "read_elf",
}


def _default(value):
    if isinstance(value, Enum):
        return value.value
    if value is inspect.Parameter.empty:
        return "(required)"
    return value if isinstance(value, int | str | None) else str(value)


def signatures():
    """Each parameter's position, if it can be given by one, and its default."""
    found = {}
    for module, names in CALLABLES.items():
        for name in names.split():
            parameters = inspect.signature(resolve_name(f"systemorph.{module}:{name}")).parameters
            for position, each in enumerate(parameters.values()):
                place = "keyword" if each.kind is each.KEYWORD_ONLY else f"position {position}"
                found[f"{module}:{name}({each.name})"] = f"{place}, {_default(each.default)}"
    return found


def flags():
    found = {}
    for name, command in get_command(make_app()).commands.items():
        for position, each in enumerate(command.params):
            default = "(required)" if each.required else _default(each.default)
            if each.param_type_name == "argument":
                position = sum(p.param_type_name == "argument" for p in command.params[:position])
                found[f"{name} argument {position}"] = f"nargs {each.nargs}, {default}"
                continue
            kind = "switch" if each.is_flag else "repeated" if each.multiple else "value"
            for flag in (*each.opts, *each.secondary_opts):
                found[f"{name} {flag}"] = f"{kind}, {default}"
    return found


def ports():
    blocks = [make(PRESETS["default"]) for make in (Profiler, RvfiProfiler)]
    return {
        f"{type(block).__name__}.{'__'.join(path)}": f"{member.flow.name} {len(Value.cast(signal))}"
        for block in blocks
        for path, member, signal in block.signature.flatten(block)
    }


def registers():
    found = {
        each.name: f"{4 * each.address:#x}, {each.value.access.value}, {each.value.reset:#x}"
        for each in Register
    }
    for group in (Control, Status):
        found |= {f"{group.__name__}.{name}": int(bit) for name, bit in group.__members__.items()}
    return found


def presets():
    return {
        f"{name}.{key}": value for name in PRESETS for key, value in vars(PRESETS[name]).items()
    }


PARTS = {part.__name__: part for part in (signatures, flags, ports, registers, presets)}

if __name__ == "__main__":
    print(json.dumps({name: part() for name, part in PARTS.items()}, indent=2))
