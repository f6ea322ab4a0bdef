import re
import subprocess
import sys

import pytest

from systemorph.cli.fpga.design import Design, write_sources
from systemorph.cli.fpga.fabric_header import fabric_registers
from systemorph.cli.fpga.flow import ICE40_HX8K, Area, check_fit
from systemorph.cli.main import main
from systemorph.cli.profiler_config import profiler_config
from systemorph.rtl.dna_fabric.geometry import FPGA, SMALL
from systemorph.rtl.dna_fabric.memory.port import request_layout
from systemorph.rtl.dna_fabric.registers import STATUS_WORD
from systemorph.rtl.dna_fabric.registers import Register as FabricRegister
from systemorph.rtl.profiler.config import PRESETS
from systemorph.rtl.profiler.registers import Register
from systemorph.sw.errors import InputError
from tests.guests import ROOT

FABRIC_MANUAL = (ROOT / "docs/array-block.md").read_text()


def check_claims(header, claims):
    source = f'#include <stddef.h>\n#include "{header}"\n'
    source += "".join(f'static_assert({claim}, "");\n' for claim in claims)
    command = ["g++", "-xc++", "-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def test_the_header_puts_each_register_at_its_address(tmp_path):
    verilog, header, _ = write_sources(Design(PRESETS["small"], rvfi=True), tmp_path)
    assert "//   edge_sets = 128" in verilog.read_text()
    claims = [
        f"offsetof(profiler_registers, {each.name.lower()}) == {4 * each.address}"
        for each in Register
    ]
    claims += ["PROFILER_EDGE_ENTRIES == 256", "PROFILER_STATUS_WALKING == 4"]
    check_claims(header, claims)


def test_the_fabrics_header_puts_each_register_and_field_in_its_place(tmp_path):
    header = tmp_path / "dna.h"
    header.write_text(fabric_registers(FPGA).c_header())
    words = {each.name.lower(): each.value for each in FabricRegister}
    words["private_base"] = words.pop("private")
    words |= {"guest[15]": 15, "fence[3][1]": 0x37, "totals[2][1]": 0x4009, "leaves[2][1]": 0x8041}
    claims = [f"offsetof(dna_registers, {name}) == {4 * word}" for name, word in words.items()]
    status = STATUS_WORD.const({"replay": 1, "flags_written": 9, "written": 0x4001}).as_bits()
    fields = {"BUSY": 0, "REPLAY": 1, "FLAGS_WRITTEN": 9, "WRITTEN": 0x4001}
    claims += [f"DNA_FIELD({status}, DNA_STATUS_{name}) == {n}" for name, n in fields.items()]
    check_claims(header, [*claims, f"DNA_CONTEXTS == {FPGA.contexts}"])

    example = re.search(r"```c\n(.*?)```", FABRIC_MANUAL, re.DOTALL)[1]
    command = ["arm-none-eabi-gcc", "-xc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-c", "-"]
    subprocess.run(command, input=example, text=True, check=True, cwd=tmp_path)


def test_the_fabrics_manual_has_its_registers_and_their_bits():
    assert fabric_registers(FPGA).markdown_table() in FABRIC_MANUAL
    for layouts in ([STATUS_WORD], [request_layout(bits) for bits in (32, 64, 128)]):
        for name, _ in layouts[0]:
            fields = [layout[name] for layout in layouts]
            bits = [f"{f.offset + f.width - 1}:" * (f.width > 1) + str(f.offset) for f in fields]
            assert f"| `{name}` | {' | '.join(bits)} |" in FABRIC_MANUAL


@pytest.mark.parametrize(
    "design",
    [Design(PRESETS["default"]), Design(SMALL), Design(SMALL, monitor=True)],
    ids=["tap", "fabric", "monitor"],
)
def test_the_exported_verilog_elaborates_with_every_name_declared(design, tmp_path):
    verilog = [path for path in write_sources(design, tmp_path) if path.suffix == ".v"]
    command = ["iverilog", "-g2005", "-Wimplicit", "-tnull", *verilog]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_parameters_change_a_preset():
    config = profiler_config("small", ["edge_sets=64", "count_bits = 12"])
    assert (config.edge_sets, config.count_bits, config.address_bits) == (64, 12, 16)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("profiler --set edges=4", "no parameter 'edges'"),
        ("profiler --set edge_sets", "needs a whole number"),
        ("profiler --set edge_sets=100", "power of two"),
        ("profiler --set address_bits=64", "from 8 to 32"),
        ("fabric --rvfi", "for the profiler"),
        ("soc --monitor", "for the fabric"),
        ("profiler --geometry fpga", "for the fabric"),
        ("fabric --geometry huge", "no geometry 'huge'"),
        ("fabric --device ice40", "no iCE40 holds"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_written(
    arguments, cause, tmp_path, monkeypatch, capsys
):
    out = tmp_path / "out"
    monkeypatch.setattr(sys, "argv", ["systemorph", "fpga", *arguments.split(), "--out", str(out)])
    with pytest.raises(SystemExit, match="2"):
        main()
    assert cause in capsys.readouterr().err
    assert not out.exists()


def test_a_design_that_is_too_large_is_told_what_it_lacks():
    area = Area(lut4=10, logic_lut4=10, flip_flops=10, block_rams=33, multipliers=0)
    with pytest.raises(InputError, match="33 block RAMs"):
        check_fit(area, ICE40_HX8K)


def test_the_manual_holds_the_generated_register_table(tmp_path):
    *_, table = write_sources(Design(PRESETS["small"], rvfi=True), tmp_path)
    assert table.read_text().count("\n| 0x") == len(Register)
    assert table.read_text() in (ROOT / "docs/profiler-block.md").read_text()
