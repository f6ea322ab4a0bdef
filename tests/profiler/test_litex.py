"""The LiteX core, and examples/litex built and run as its user would."""

import json
import subprocess
import sys
from contextlib import contextmanager

import pytest
from litex.build.generic_platform import GenericPlatform
from litex.soc.cores.cpu.vexriscv.core import CPU_VARIANTS
from litex.soc.integration.soc_core import SoCCore

from systemorph import PRESETS, InputError, add_litex_profiler, read_elf
from systemorph.rtl.soc.vexriscv import tapped_verilog
from tests.guests import ROOT
from tests.profiler.reference import assert_counts_are_the_models

EXAMPLE = ROOT / "examples/litex"
BOARDS = {
    "standard": [],
    "lite": ["SOC=--cpu-variant lite"],
    "imac": ["ISA=rv32imac", "SOC=--cpu-variant imac"],
}
UNAGED = f"""
    #define main work
    #include "{EXAMPLE}/firmware.c"
    #undef main
    void main(void) {{ *(volatile uint32_t *)0x90000010 = 0; work(); }}
"""
# A branch leads to each ECALL, and the timer's interrupts come anywhere.
TRAPPING = """
    .section .start, "ax"; .globl _start
    _start:
        la t0, handler; csrw mtvec, t0; j begin
        .balign 4
    handler:
        csrr t0, mcause; bltz t0, 1f
        csrr t0, mepc; addi t0, t0, 4; csrw mepc, t0; mret
    1:  li t0, 1; sw t0, 0x18(s0); lw t0, 0x18(s0); nop; nop; nop
    timer_end:
        beqz zero, 2f; nop
    2:  mret
    begin:
        li s0, 0xf0000800; li t0, 307; sw t0, 4(s0); li t0, 1; sw t0, 8(s0); sw t0, 0x1c(s0)
        csrw 0xbc0, t0; li t0, 0x800; csrw mie, t0; csrsi mstatus, 8
    outer:
        li t1, 20
    inner:
        addi t1, t1, -1; bnez t1, inner
        ecall
        j outer
"""


def make(*arguments):
    result = subprocess.run(["make", *arguments], cwd=EXAMPLE, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def profiled(out, *variables):
    make(f"{out}/obj_dir/Vboard", f"OUT={out}", *variables)
    with running(out):
        printed = make("profile", f"OUT={out}", "ARGS=--timeout 30 --threshold 100")
    return json.loads((out / "profile/report.json").read_text()), printed


@contextmanager
def running(out):
    with subprocess.Popen([out / "obj_dir/Vboard"], cwd=out, stdout=subprocess.PIPE) as board:
        try:
            assert b"running" in board.stdout.readline()
            yield
        finally:
            board.terminate()


def soc_with(cpu):
    return SoCCore(
        GenericPlatform("", []), 10**6, cpu_type=cpu, integrated_rom_size=64, with_uart=False
    )


def test_the_core_brings_its_sources_in_place_of_the_packages(tmp_path):
    soc = soc_with("vexriscv")
    add_litex_profiler(soc, tmp_path, config=PRESETS["small"], address=0xA000_0000)
    soc.finalize()
    sources = {source[0] for source in soc.platform.sources}
    assert sources == {str(tmp_path / name) for name in ("VexRiscv.v", "rvfi_profiler.v")}
    assert soc.bus.regions["profiler"].origin == 0xA000_0000
    for unfit in soc, soc_with(None):
        with pytest.raises(InputError, match="variants of `vexriscv`"):
            add_litex_profiler(unfit, tmp_path)


def test_every_variant_that_litex_offers_can_be_tapped():
    for name in CPU_VARIANTS.values():
        text = tapped_verilog(name)
        for signal in "lastStageIsFiring", "CsrPlugin_hadException", "CsrPlugin_interruptJump":
            assert f" {signal} /* verilator public */" in text


def test_the_front_door_opens_without_litex():
    script = "import sys; from systemorph import add_litex_profiler; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"litex", "migen"}.intersection(loaded)


@pytest.mark.long
@pytest.mark.parametrize("board", BOARDS)
def test_the_running_examples_counts_are_the_models(board, tmp_path):
    (tmp_path / "unaged.c").write_text(UNAGED)
    report, printed = profiled(tmp_path, f"FIRMWARE={tmp_path}/unaged.c", *BOARDS[board])
    assert_counts_are_the_models(report, tmp_path / "firmware.elf")
    assert {loop["function"] for loop in report["loops"]} >= {"sieve"}
    assert "sieve firmware.c:" in printed


@pytest.mark.long
def test_a_trap_is_never_taken_for_a_branch(tmp_path):
    (tmp_path / "traps.S").write_text(TRAPPING)
    report, _ = profiled(tmp_path, f"FIRMWARE={tmp_path}/traps.S", "SOC=--preset small")
    symbols = read_elf(tmp_path / "firmware.elf").symbols
    counts = {(edge["source"], edge["target"]): edge["count"] for edge in report["edges"]}
    assert counts[symbols["timer_end"], symbols["timer_end"] + 8] > 10
    assert symbols["handler"] not in {target for _, target in counts}
    assert {loop["head"] for loop in report["loops"]} - {symbols["outer"]} == {symbols["inner"]}
