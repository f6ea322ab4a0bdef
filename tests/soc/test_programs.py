"""Programs on the SoC's RTL, with every region loaded, against the model."""

import json
import random
import struct
from dataclasses import replace

import pytest

from systemorph.cli.soc.api import run_soc
from systemorph.rtl.dna_fabric.geometry import FPGA
from systemorph.rtl.profiler.registers import Register
from systemorph.rtl.soc.memory_map import Device
from systemorph.sim.harness.job import run_job
from systemorph.sim.soc.check import first_difference
from systemorph.sim.soc.compare import compare_on_soc, run_model
from systemorph.sim.soc.driver import SerialLine, build_soc
from systemorph.sw.errors import InputError
from systemorph.sw.soc import serial
from systemorph.sw.soc.choice import Verdict
from systemorph.sw.toolchain.elf import read_elf
from tests.cli.commands import systemorph
from tests.cli.simulate.test_waves import as_vcd, declared
from tests.guests import EXAMPLES, build_assembly, build_riscv_assembly, source_of
from tests.runtime.test_hazards import quick_settings
from tests.runtime.test_riscv import CROWDED, DATA, random_nest

long = pytest.mark.long


def linked(source, start=0xC000):
    symbols = "-Wl,--defsym=__stack=0x18000,--defsym=__stack_size=0x400"
    return build_riscv_assembly(source, "-march=rv32im_zifencei", f"-Wl,-Ttext={start:#x}", symbols)


def checked(source):
    settings = quick_settings(linked(source), {"geometry": FPGA})
    comparison = compare_on_soc(replace(settings, patch_all=True), ())
    assert comparison.mismatch is None
    return comparison


def loaded(comparison):
    return [record for record, verdict in comparison.regions if verdict is Verdict.LOADED]


@long
@pytest.mark.parametrize("seed", range(6))
def test_random_loops_keep_their_results(seed):
    rng = random.Random(seed)
    code = "".join(random_nest(rng, number, 10, misaligned=0) for number in range(12))
    comparison = checked(f"{code} exit\n {DATA} results: .space {128 * 12}")
    assert len(loaded(comparison)) >= 8
    assert comparison.accelerated.run.array_clocks > 10_000


@long
def test_registers_beyond_the_arrays_15_come_back():
    saved = "; ".join(f"sw x{n}, {4 * n}(x1)" for n in range(4, 32))
    assert checked(CROWDED.replace("exit", f"{saved}; exit")).speedup > 1.5


@long
@pytest.mark.parametrize(
    "head",
    [
        "beq s3, s0, 3f; addi s2, s2, 1; 3:",
        "jal t1, 3f; nop; 3:",
        "auipc t1, 0xfffff",
        "add s2, s2, s0",
    ],
)
def test_a_failed_iteration_is_replayed_from_the_instruction_under_the_patch(head):
    # The rare path divides, so the array must give it up.
    comparison = checked(f"""
            li s0, 3000; li s3, 1024; li s4, 7; la s1, buffer
        1:  {head}
            add s2, s2, t1; andi t0, s0, 511; bnez t0, 2f; div s2, s2, s4
        2:  addi s0, s0, -1; bnez s0, 1b
            sw s2, (s1); sw t1, 4(s1); exit
        {DATA}
    """)
    assert sum(record.replays for record in loaded(comparison)) > 0


def test_the_core_reads_what_the_array_wrote_though_it_had_the_lines_cached():
    comparison = checked(f"""
            li s0, 40; li s4, 3
        1:  la s1, buffer; li t0, 100
        2:  lw t1, (s1); add t1, t1, s0; sw t1, (s1); addi s1, s1, 4; addi t0, t0, -1; bnez t0, 2b
            lw t1, -4(s1); div t1, t1, s4; lw t2, -400(s1); add t1, t1, t2; sw t1, -400(s1)
            addi s0, s0, -1; bnez s0, 1b
            exit
        {DATA}
    """)
    assert comparison.speedup > 1.5


@long
@pytest.mark.parametrize("rewrites", [3, 20], ids=["refilled", "withdrawn"])
def test_a_table_that_the_core_rewrites_is_not_read_stale(rewrites):
    # The image is made from the first argument, and the rewriting is asked for by the second.
    source = f"""
            la a1, block; li a0, 0x15; semihost; lbu s5, line; addi s5, s5, -'a'
            li s0, {rewrites}; la s1, buffer; li s4, 1
        1:  li t0, 1500
        2:  andi t1, s2, 63; slli t1, t1, 2; add t1, t1, s1; lw t1, (t1)
            add s2, s2, t1; xor s2, s2, t0; addi t0, t0, -1; bnez t0, 2b
            beqz s5, 3f; div t1, s2, s4; sw t1, 252(s1)
        3:  addi s0, s0, -1; bnez s0, 1b
            sw s2, 1024(s1); exit
        {DATA}
        block: .word line, 8
        line: .space 8
    """
    settings = replace(quick_settings(linked(source), {"geometry": FPGA}), arguments=("b",))
    comparison = compare_on_soc(settings, ("a",))
    assert comparison.mismatch is None
    assert any(region.tables for region in comparison.image.regions)
    assert comparison.accelerated.run.array_clocks > 2 * 1500


@long
def test_code_that_the_program_rewrites_leaves_the_array():
    source = f"""
            la a1, block; li a0, 0x15; semihost; lbu s5, line; addi s5, s5, -'a'
            li s0, 4; la s1, buffer
        1:  li t0, 1500
        2:  xor s2, s2, t0
        3:  addi s2, s2, 1
            addi t0, t0, -1; bnez t0, 2b
            beqz s5, 4f; la t1, 3b; lw t2, (t1); lui t3, 0x100; add t2, t2, t3; sw t2, (t1); fence.i
        4:  addi s0, s0, -1; bnez s0, 1b
            sw s2, (s1); exit
        {DATA}
        block: .word line, 8
        line: .space 8
    """
    settings = replace(quick_settings(linked(source), {"geometry": FPGA}), arguments=("b",))
    comparison = compare_on_soc(settings, ("a",))
    assert comparison.mismatch is None
    assert 0 < comparison.accelerated.run.array_clocks < 3 * 1500


async def hot_head(dut, loading):
    line = SerialLine(dut)
    await line.exchange(loading)
    address = Device.PROFILER + 4 * Register.HOT_HEAD.address
    return struct.unpack("<I", await line.read(address, address + 4))[0]


@long
def test_the_profiler_finds_the_cores_loop_and_a_wrong_result_is_noticed():
    source = f"li s0, 9000; loop: addi s0, s0, -1; bnez s0, loop; exit\n {DATA}"
    comparison, elf = checked(source), linked(source)
    found = run_job(build_soc(FPGA), hot_head, comparison.baseline.loading)
    assert found == read_elf(elf).symbol("loop")
    run, model = comparison.accelerated.run, run_model(quick_settings(elf, {}))
    ((start, content),) = run.memory.items()
    for change, words in (
        ({"memory": {start: content[:9] + b"?" + content[10:]}}, f"memory at {start + 9:#010x}"),
        ({"ending": run.ending._replace(stdout=b"x")}, "its output"),
        ({"ending": run.ending._replace(exit_code=3)}, "exit status: 3 against 0"),
        ({"ending": serial.ending(b"")}, "did not exit"),
    ):
        assert words in first_difference(replace(run, **change), model)


@long
def test_the_command_runs_c_with_arguments_and_records_waves(tmp_path):
    (tmp_path / "my.c").write_text("""
        #include <stdio.h>
        #include <stdlib.h>
        int main(int count, char **arguments) {
            unsigned n = atoi(arguments[count - 1]), *data = calloc(n, 4);
            for (unsigned round = 0; round < 60; round++)
                for (unsigned i = 0; i < n; i++) data[i] += data[i] >> 3 ^ i ^ round;
            printf("%u\\n", data[n - 1]);
            return 7;
        }
    """)
    options = "--args", "900", "--training-args", "500", "--waves-cycles", "30000:31000"
    result = systemorph("soc", tmp_path / "my.c", *options, "--out", tmp_path)
    report = json.loads((tmp_path / "report.json").read_text())
    assert (result.returncode, report["verified"], report["exit_code"]) == (0, True, 7)
    assert report["speedup"] == report["baseline"]["cycles"] / report["accelerated"]["cycles"] > 2
    shown = [line.split()[-1] for line in (tmp_path / "waves.gtkw").read_text().splitlines()]
    recorded = declared(as_vcd(tmp_path / "waves.fst")[0])
    assert {name.partition("[")[0] for name in shown if name.startswith("top.")} <= set(recorded)


@long
def test_a_program_that_keeps_handles_for_input_and_errors_is_verified(tmp_path):
    (tmp_path / "my.c").write_text("""
        #include <stdio.h>
        int main(void) { fprintf(stderr, "%d\\n", getchar()); return 0; }
    """)
    report = run_soc([tmp_path / "my.c"], out=tmp_path).report
    assert (report["mismatch"], report["stdout"]) == (None, "-1\n")


@long
def test_a_misaligned_access_is_named_and_no_speed_up_is_claimed(tmp_path):
    (tmp_path / "my.c").write_text("""
        int words[2];
        volatile int offset = 1;
        int main(void) { return *(volatile int *)((char *)words + offset); }
    """)
    result = systemorph("soc", tmp_path / "my.c", "--out", tmp_path)
    assert result.returncode == 1 and "trapped on a misaligned access" in result.stdout
    assert "Speed-up" not in result.stdout


@long
@pytest.mark.parametrize("name", [*EXAMPLES, "jsmn", "qsort", "softfloat", "strings", "xxhash"])
def test_a_program_of_the_suite_is_verified_and_no_slower(name, tmp_path):
    result = run_soc([source_of(name)], out=tmp_path)
    assert result.verified and result.report["speedup"] >= 0.98


@long
def test_the_soc_closes_40_mhz_and_has_a_bitstream(tmp_path):
    assert systemorph("fpga", "soc", "--device", "ecp5", "--out", tmp_path).returncode == 0
    assert json.loads((tmp_path / "report.json").read_text())["fmax_mhz"] >= 40
    assert b"LFE5U-85F" in (tmp_path / "soc.bit").read_bytes()[:100]


def test_a_program_that_the_soc_cannot_run_is_refused_before_any_build(tmp_path):
    (tmp_path / "large.c").write_text("char data[80000]; int main(void) { return data[9]++; }")
    for program, message in (
        (build_assembly("exit"), "runs RV32IM"),
        (build_riscv_assembly("exit"), "runs RV32IM"),
        (linked("exit", start=0x1000), "must lie between 0x2000 and 0x18000"),
        (tmp_path / "large.c", r"needs 10\d,\d+ bytes with its stack, and the SoC has 73,728"),
    ):
        with pytest.raises(InputError, match=message):
            run_soc([program], out=tmp_path / "out")
