"""The `fpga` array under Icarus, as RTL and as an ECP5's cells: no X, and Verilator's results.

It starts as the FPGA does, with its RAMs and flip-flops set by the bitstream, and is then reset.
"""

import re
from dataclasses import replace

import pytest

from systemorph.cli.fpga import build_for_fpga
from systemorph.cli.fpga.design import Design
from systemorph.cli.fpga.tools import run_yosys
from systemorph.rtl.dna_fabric.geometry import FPGA
from systemorph.sim.fabric.driver import fabric_block
from systemorph.sim.harness.build import Simulator, build
from systemorph.sim.harness.job import JobError, run_job
from systemorph.sim.runtime.accelerate import accelerate
from systemorph.sim.runtime.cosimulate import cosimulate, system_blocks
from systemorph.sim.runtime.settings import Settings
from tests.fabric.ecp5_cells import cell_models, followed_by
from tests.guests import build_assembly
from tests.profiler.netlist import Nothing

PROGRAM = """
        ldr r0, =samples
        ldr r1, =table
        mov r2, #180  @ the profiler first hears of it after 128 branches
    1:  ldrsh r3, [r0], #2
        and r4, r3, #7
        ldr r4, [r1, r4, lsl #2]
        smull r6, r7, r3, r4
        eor r5, r6, r5, ror #3
        adds r5, r5, r7
        strbmi r5, [r0, #2]
        str r5, [r0, #254]
        add r0, r0, #2
        subs r2, r2, #1
        bne 1b
        exit
        .ltorg
    .macro noise words
        .rept \\words
            .set seed, (seed * 1103515245 + 12345) & 0xffffffff
            .word seed ^ (seed >> 15)
        .endr
    .endm
    .set seed, 1
    table: noise 8
    .data
    samples: noise 256
"""

# The shell's first clock only fetches a command, so the reset can take it.
_RESET = "reg resetting = 1; always @(posedge clk) resetting <= 0;"
_WATCH = """
  always @(posedge clk)
    if (^{acknowledge, read_data, busy, head, port_valid, port_request} === 1'bx)
      $fatal(1, "X at a port");
"""


def short_run():
    return Settings(
        elf=build_assembly(PROGRAM),
        geometry=FPGA,
        synthesis_latency=0,
        patch_all=True,
        jitter=1,
        threshold=8,
        quantum=256,
    )


def run_under_icarus(settings, folder, *netlist, monitor=True, spoil=lambda shell: shell):
    """With the files of a `netlist`, that takes the place of the RTL."""
    fabric, profiler = system_blocks(settings)
    (shell,) = (file.read_text() for file in fabric.shell.files)
    if not monitor:
        fabric = fabric_block(settings.geometry, monitor=False)
        shell = re.sub(r"\.trace__\w+\(\w+\),", "", shell)
    assert ".rst(1'b0)" in shell
    shell = followed_by(shell, "wire clk;", _RESET).replace(".rst(1'b0)", ".rst(resetting)")
    (folder / "shell.sv").write_text(spoil(shell.replace("endmodule", f"{_WATCH}endmodule")))
    fabric = replace(fabric, shell=replace(fabric.shell, files=(folder / "shell.sv", *netlist)))
    if netlist:
        fabric = replace(fabric, module="nothing", make=Nothing)
    return run_job(build([fabric, profiler], Simulator.ICARUS), accelerate, settings)


def verified_run(settings):
    comparison = cosimulate(settings)
    assert comparison.mismatch is None
    run = comparison.accelerated
    assert run.ledger.dna_instructions > run.instructions / 10
    elements = run.regions[0].contexts[0].elements
    assert all(elements.get(role) for role in ("load", "store", "product", "lookup"))
    return run


def with_single_wires(folder):
    """Icarus wakes every reader of a bus when one of its bits changes."""
    script = ["read_verilog -lib +/ecp5/cells_sim.v +/ecp5/cells_bb.v", "read_verilog netlist.v"]
    script += ["splitnets", "opt_clean -purge", "write_verilog -noattr wires.v"]
    run_yosys("wires", script, folder)
    return folder / "wires.v"


def test_the_rtl_has_no_x_after_reset_and_agrees_with_verilator(tmp_path):
    settings = short_run()
    assert verified_run(settings) == run_under_icarus(settings, tmp_path)


@pytest.mark.long
def test_an_x_is_noticed(tmp_path):
    def spoil(shell):
        return shell.replace(".interrupt,", ".interrupt(1'bx),")

    with pytest.raises(JobError, match="X at a port"):
        run_under_icarus(short_run(), tmp_path, spoil=spoil)


@pytest.mark.long
def test_the_netlist_has_no_x_after_reset_and_agrees_with_the_rtl(tmp_path):
    settings = short_run()
    expected = run_under_icarus(settings, tmp_path, monitor=False)  # as it is synthesised
    monitored = verified_run(settings)
    for part in "snapshot", "cycles", "instructions", "ledger", "profiler", "timeline":
        assert getattr(expected, part) == getattr(monitored, part)
    build_for_fpga(Design(FPGA), "ecp5", tmp_path, route=False)
    (tmp_path / "cells.sv").write_text(cell_models())
    netlist = with_single_wires(tmp_path), tmp_path / "cells.sv"
    assert run_under_icarus(settings, tmp_path, *netlist, monitor=False) == expected
