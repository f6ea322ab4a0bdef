# amaranth: UnusedElaboratable=no
"""A user's program, written for release 0.1: every public name, by its import path of that time.

Add to it, but change nothing that it imports, passes or reads. Each `use_` function writes one
command's files into `out`. Run as a script, it writes them all under the folder that it is given.
"""

import io
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from systemorph.cli.cc import cc
from systemorph.cli.fpga import FpgaResult, build_for_fpga
from systemorph.cli.fpga_design import Design, write_sources
from systemorph.cli.geometry_file import load_geometry
from systemorph.cli.profile import profile_program, profile_trace
from systemorph.cli.run import RunResult, run_program
from systemorph.cli.select import SelectResult, select
from systemorph.cli.simulate import SimResult, simulate
from systemorph.cli.sweep import sweep
from systemorph.rtl.profiler.config import PRESETS, ProfilerConfig
from systemorph.rtl.profiler.profiler import Profiler
from systemorph.rtl.profiler.rvfi import RvfiProfiler
from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.dap.memory import Device
from systemorph.sim.dap.target import load_target
from systemorph.sw.errors import GuestError, InputError, SystemorphError, ToolError
from systemorph.sw.toolchain.elf import read_elf

STORED = Path(__file__).with_name("v1")
GUEST = STORED / "guest.c"
GCC = ["arm-none-eabi-gcc", "-mcpu=arm7tdmi", "--specs=rdimon.specs", "-O2"]
FIRMWARE = """
    .global _start
    _start: ldr r1, =0x40000000     @ 0x8000
            ldr r2, [r1]
            ldr r3, =word
    loop:   str r2, [r3]            @ 0x800c
            subs r2, r2, #1
            bne loop
            str r2, [r1, #4]
    idle:   b idle
    .section .word, "aw"
    word:   .word 0
"""


def plain_build(out):
    out.mkdir(parents=True, exist_ok=True)
    subprocess.run([*GCC, GUEST, "-o", out / "plain.elf"], check=True)
    return out / "plain.elf"


def read_report(out):
    return json.loads((out / "report.json").read_text())


def raised(function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except SystemorphError as error:
        return error
    return None


def use_sim(out):
    result = simulate(
        [GUEST],
        out=out,
        budget="100%",
        flags=["-O2"],
        geometry="small",
        profiler="default",
        regions="full",
        synthesis_latency=0,
        max_cycles=10_000_000,
        caches=False,
        host_folder=None,
        simulator="verilator",
        waves=False,
        waves_cycles=None,
        waves_region=None,
    )
    assert isinstance(result, SimResult)
    assert (result.elf, result.exit_code, result.stdout) == (out / "program.elf", 3, "done\n")
    assert (result.verified, result.mismatch, result.problem) == (True, None, None)
    assert result.speedup > 1
    assert f"{result.speedup:.2f}x" in result.summary
    assert set(result.report) == set(read_report(out)) - {"schema_version", "command"}
    assert json.loads(json.dumps(result.report)).items() <= read_report(out).items()
    regions = [(region["function"], region["status"]) for region in result.report["regions"]]
    assert ("halve", "patched") in regions


def use_select(out):
    result = select(
        [GUEST],
        budget="sram=1k",
        out=out,
        target=str(STORED / "board.toml"),
        flags=["-O2"],
        library="thumb",
        build=None,
        elf=None,
        compiler="arm-none-eabi-gcc",
        sections=(),
        pins=["main=thumb"],
        workloads=(),
        max_cycles=10_000_000,
        until=None,
        paper_parameters=False,
    )
    assert isinstance(result, SelectResult)
    assert result.elf == out / "program.elf"
    selection, report = result.selection, read_report(out)
    assert selection.selected.code_bytes <= selection.budget_bytes
    assert selection.optimality_gap == report["optimality_gap"]
    for name in ("selected", "greedy", "all_arm", "all_thumb"):
        build = getattr(selection, name)
        assert report[name] == {"code_bytes": build.code_bytes, "cycles": build.cycles}


def use_cc(out):
    command = [*GCC, "-c", str(GUEST), "-o", str(out / "guest.o")]
    assert cc(plan=STORED / "plan.json", command=command) == 0
    assert b".sram\0" in (out / "guest.o").read_bytes()
    assert cc(STORED / "plan.json", [*command, "-Dround=-"]) == 1


def use_run(out):
    printed = []
    result = run_program(
        plain_build(out),
        target="dap",
        caches=True,
        out=out,
        max_cycles=10_000_000,
        host_folder=out,
        stdin=io.BytesIO(),
        stdout_sink=printed.append,
        stderr_sink=printed.append,
    )
    assert isinstance(result, RunResult)
    assert (result.exit_code, result.stdout, b"".join(printed)) == (3, "done\n", b"done\n")
    for key in ("target", "caches", "exit_code", "problem", "cycles", "instructions", "stdout"):
        assert getattr(result, key) == read_report(out)[key]


def use_profile(out):
    profile = profile_program(
        plain_build(out),
        out,
        target="dap",
        max_cycles=20_000,
        software=True,
        config=ProfilerConfig(),
        threshold=2000,
        ageing_period=0,
        waves=False,
    )
    assert set(profile.methods) == {"method1", "method2", "net", "software"}
    ((head, route),) = profile.methods["method2"].items()
    assert (profile.place(head).function, list(route.blocks), route.closed) == (
        "halve",
        [head],
        True,
    )
    assert hex(route.blocks[0]) == hex(read_report(out)["loops"][0]["head"])


def use_trace(out):
    profile = profile_trace(
        STORED / "trace.csv",
        out,
        elf=None,
        hexadecimal=False,
        config=PRESETS["default"],
        threshold=2,
        ageing_period=0,
        waves=False,
    )
    route = profile.methods["method2"][0x8000]
    assert (list(route.blocks), route.closed) == ([0x8000, 0x9000, 0x8014], True)
    assert profile.place(0x8000).function is None
    assert [edge["count"] for edge in read_report(out)["edges"]] == [4, 4, 4]


def use_sweep(out):
    (row,) = sweep(
        [plain_build(out)],
        out=out,
        geometries=["small"],
        profilers=["default"],
        budgets=["50%"],
        flags=[],
        synthesis_latency=0,
        max_cycles=10_000_000,
        jobs=1,
        scheduler=None,
    )
    assert [row.cells()] == read_report(out)["points"]
    for column, value in row.cells().items():
        is_axis = column in ("program", "geometry", "profiler", "budget")
        assert getattr(row.point if is_axis else row.outcome, column) == value
    assert (row.outcome.status, row.outcome.exit_code) == ("verified", 3)


def use_fpga(out):
    design = Design(parameters=PRESETS["small"], rvfi=False)
    result = build_for_fpga(design, "ice40", out, route=True, seed=1)
    assert isinstance(result, FpgaResult)
    assert result.sources[0] == out / "profiler.v"
    for key in ("lut4", "logic_lut4", "flip_flops", "block_rams", "multipliers"):
        assert getattr(result.area, key) == read_report(out)[key]
    for key in ("logic_cells", "fmax_mhz"):
        assert getattr(result.placement, key) == read_report(out)[key]


def use_designs(out):
    written = write_sources(Design(PRESETS["small"], rvfi=True), out)
    assert [path.name for path in written] == ["rvfi_profiler.v", "profiler.h", "registers.md"]
    assert Design(load_geometry("small")).parameters == load_geometry(name="small")
    config = replace(PRESETS["small"], address_bits=20)
    assert len(Profiler(config).tap.source) == 20
    assert len(RvfiProfiler(config).rvfi.insn) == 32


def use_machine(out):
    elf, word, loop = out / "firmware.elf", 0x20000, 0x800C
    command = [*GCC, "-nostdlib", f"-Wl,--section-start=.word={word:#x}", "-xassembler", "-"]
    subprocess.run([*command, "-o", elf], input=FIRMWARE, text=True, check=True)
    machine = Machine(read_elf(elf), load_target("dap"), trace_branches=True)
    other = Machine(read_elf(path=elf), load_target(name="dap", caches=False))
    assert machine.snapshot().first_difference(other.snapshot()) is None

    written = []
    device = Device(
        start=0x4000_0000,
        end=0x4000_0008,
        read=lambda address, size: 5,
        write=lambda address, size, value: written.append((address, size, value)),
    )
    machine.memory.attach(device)
    watch = machine.watch(word, word + 4)
    machine.patch(loop, False)
    assert (machine.run(), machine.cycles, machine.triggered_watches) == (Stop.TRAP, 3, [])
    machine.bypass_once()
    assert (machine.run(), machine.triggered_watches) == (Stop.TRAP, [watch])
    assert machine.memory.buffer[word] == 5
    machine.unwatch(watch)
    machine.unpatch(loop, False)
    (event,) = machine.take_branches()
    assert event.dtype.names == ("cycle", "source", "target", "kind")
    assert (event["source"], event["target"]) == (loop + 8, loop)

    assert machine.run(cycle_limit=machine.cycles + 100, instruction_limit=None) is Stop.LIMIT
    assert written == [(0x4000_0004, 4, 0)]
    assert (machine.exit_code, machine.stdout, machine.is_stuck()) == (None, b"", True)
    assert "endless" in machine.problem
    assert any(start <= word < end for start, end in machine.memory.ram_ranges())
    machine.memory.write(word, b"\x07")
    assert machine.memory.buffer[word] == 7
    assert machine.snapshot().first_difference(other.snapshot())
    assert other.run() is Stop.FAULT
    assert Machine(read_elf(plain_build(out)), load_target("arm7tdmi")).run() is Stop.EXITED


def use_errors(out):
    assert isinstance(raised(run_program, out / "missing.elf"), InputError)
    missing = ["no-such-arm-none-eabi-gcc", "-c", str(GUEST)]
    assert isinstance(raised(cc, STORED / "plan.json", missing), ToolError)
    (out / "wild.c").write_text("int main(void) { return *(volatile int *)0x40001000; }")
    assert isinstance(raised(select, [out / "wild.c"], budget="50%", out=out), GuestError)


def use_bench(out):
    (out / "examples").mkdir(parents=True, exist_ok=True)
    (out / "examples/guest.c").write_text(GUEST.read_text().replace("round < 40", "round < 150"))
    options = ["--variant", "small", "--checkout", out, "--out", out]
    subprocess.run([Path(sys.executable).with_name("systemorph"), "bench", *options], check=True)


if __name__ == "__main__":
    for name in sys.argv[2:] or [name[4:] for name in list(globals()) if name.startswith("use_")]:
        Path(sys.argv[1], name).mkdir(parents=True, exist_ok=True)
        globals()[f"use_{name}"](Path(sys.argv[1], name))
