"""systemorph's public functions, results and errors: `from systemorph import simulate`.

Every command starts by importing this package, so a name's module is loaded on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

_EXPORTS = {
    "cli.cc.api": ["cc"],
    "cli.fpga.api": ["FpgaResult", "build_for_fpga"],
    "cli.fpga.design": ["Design", "write_sources"],
    "cli.fpga.litex_core": ["add_litex_profiler"],
    "cli.geometry_file": ["load_geometry"],
    "cli.map.api": ["MapResult", "map_program"],
    "cli.profile.api": ["profile_program", "profile_serial", "profile_trace"],
    "cli.profile.report": ["ProfileResult"],
    "cli.run.api": ["RunResult", "run_program"],
    "cli.select.api": ["SelectResult", "select"],
    "cli.simulate.api": ["SimResult", "simulate"],
    "cli.sweep.api": ["sweep"],
    "cli.sweep.results": ["SweepRow"],
    "rtl.profiler.config": ["PRESETS", "ProfilerConfig"],
    "rtl.profiler.profiler": ["Profiler"],
    "rtl.profiler.rvfi": ["RvfiProfiler"],
    "sim.dap.machine": ["Machine", "Stop"],
    "sim.dap.memory": ["Device"],
    "sim.dap.target": ["load_target"],
    "sw.errors": ["GuestError", "InputError", "SystemorphError", "ToolError"],
    "sw.toolchain.elf": ["read_elf"],
}

if TYPE_CHECKING:
    from systemorph.cli.cc.api import cc as cc
    from systemorph.cli.fpga.api import FpgaResult as FpgaResult
    from systemorph.cli.fpga.api import build_for_fpga as build_for_fpga
    from systemorph.cli.fpga.design import Design as Design
    from systemorph.cli.fpga.design import write_sources as write_sources
    from systemorph.cli.fpga.litex_core import add_litex_profiler as add_litex_profiler
    from systemorph.cli.geometry_file import load_geometry as load_geometry
    from systemorph.cli.map.api import MapResult as MapResult
    from systemorph.cli.map.api import map_program as map_program
    from systemorph.cli.profile.api import profile_program as profile_program
    from systemorph.cli.profile.api import profile_serial as profile_serial
    from systemorph.cli.profile.api import profile_trace as profile_trace
    from systemorph.cli.profile.report import ProfileResult as ProfileResult
    from systemorph.cli.run.api import RunResult as RunResult
    from systemorph.cli.run.api import run_program as run_program
    from systemorph.cli.select.api import SelectResult as SelectResult
    from systemorph.cli.select.api import select as select
    from systemorph.cli.simulate.api import SimResult as SimResult
    from systemorph.cli.simulate.api import simulate as simulate
    from systemorph.cli.sweep.api import sweep as sweep
    from systemorph.cli.sweep.results import SweepRow as SweepRow
    from systemorph.rtl.profiler.config import PRESETS as PRESETS
    from systemorph.rtl.profiler.config import ProfilerConfig as ProfilerConfig
    from systemorph.rtl.profiler.profiler import Profiler as Profiler
    from systemorph.rtl.profiler.rvfi import RvfiProfiler as RvfiProfiler
    from systemorph.sim.dap.machine import Machine as Machine
    from systemorph.sim.dap.machine import Stop as Stop
    from systemorph.sim.dap.memory import Device as Device
    from systemorph.sim.dap.target import load_target as load_target
    from systemorph.sw.errors import GuestError as GuestError
    from systemorph.sw.errors import InputError as InputError
    from systemorph.sw.errors import SystemorphError as SystemorphError
    from systemorph.sw.errors import ToolError as ToolError
    from systemorph.sw.toolchain.elf import read_elf as read_elf
else:
    __all__ = [name for names in _EXPORTS.values() for name in names]

    def __getattr__(name: str) -> object:
        for module, names in _EXPORTS.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
