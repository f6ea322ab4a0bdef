"""QEMU's logs give the branches that the DAP sees, and Spike's format gives the same as QEMU's."""

import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from systemorph.cli.profile import profile_trace
from systemorph.sim.dap.machine import Machine
from systemorph.sim.dap.target import load_target
from systemorph.sim.profiler.instruction_log import is_instruction_log, record_log
from systemorph.sim.profiler.logged_jumps import arm_ending
from systemorph.sw.errors import InputError
from systemorph.sw.hotpath.tables import Kind
from systemorph.sw.toolchain.elf import read_elf
from tests.guests import build_c

SOURCE = """
__attribute__((noipa)) int step(int x) {
    switch (x & 7) { case 0: return x * 5; case 1: return x + 7; case 2: return x ^ 5;
                     case 3: return x >> 2; case 4: return x - 9; case 5: return x << 4; }
    return 0;
}
int (*volatile pointer)(int) = step;
__attribute__((noipa)) int work(void) {
    int sum = 0;
    for (int i = 0; i < 40; i++) sum += i % 4 ? step(i) : pointer(sum);
    return sum;
}
#ifdef __riscv
void _start(void) { work(); asm volatile("li a7, 93; ecall"); }
#else
int main(void) { return work(); }
#endif
"""
OURS = ("work", "step")


def qemu_log(machine, elf, *options, items="in_asm,exec,nochain"):
    return subprocess.run(
        [f"qemu-{machine}", *options, "-d", items, elf], capture_output=True
    ).stderr


def events(log, folder):
    recorded = record_log(io.BytesIO(log), Path("run.log"), folder / "events")
    return [tuple(each)[1:] for each in np.concatenate(list(recorded.batches())).tolist()]


@pytest.mark.parametrize("options", [[], pytest.param(["-singlestep"], marks=pytest.mark.long)])
@pytest.mark.parametrize("thumb", [False, True])
def test_qemus_arm_log_has_the_daps_branches(thumb, options, tmp_path):
    elf = build_c(SOURCE, thumb=thumb)
    program = read_elf(elf)
    machine = Machine(program, load_target("dap"), trace_branches=True)
    machine.run()

    def in_our_code(found):
        functions = ((program.function_at(each[0] & ~1), each) for each in found)
        return [each for function, each in functions if function and function.name in OURS]

    ours = [each[1:] for each in machine.take_branches().tolist()]
    logged = events(qemu_log("arm", elf, "-cpu", "ti925t", *options), tmp_path)
    assert in_our_code(logged) == in_our_code(ours)
    assert len(in_our_code(ours)) > 200


@pytest.mark.parametrize(
    ("kind", "texts"),
    [
        (Kind.BRANCH, ["bls #0x10", "blt.w #0x10", "cbz r0, #0x10", "tbb [pc, r1]"]),
        (Kind.CALL, ["blls #0x10", "blx r3"]),
        (Kind.RETURN, ["pop.w {r4, pc}", "ldr pc, [sp], #4", "bxeq lr"]),
        (None, ["bic r0, r0, #0x10", "ldr r0, [pc, #8]", "str pc, [r0]", "bkpt #0xab"]),
    ],
)
def test_later_arm_architectures_are_read_too(kind, texts):
    assert {arm_ending(0x100, 4, [text]).kind for text in texts} == {kind}


@pytest.fixture(scope="module", params=["rv32i", "rv32imc"])
def riscv(request, tmp_path_factory):
    elf = tmp_path_factory.mktemp("riscv") / "guest.elf"
    gcc = ["riscv64-unknown-elf-gcc", "-O2", f"-march={request.param}", "-mabi=ilp32", "-nostdlib"]
    subprocess.run([*gcc, "-xc", "-", "-o", elf], input=SOURCE, text=True, check=True)
    return elf


def as_spike(log):
    """A log of single steps in Spike's format, with -l and --log-commits."""
    words = dict(re.findall(r"0x([0-9a-f]{8}): +([0-9a-f]+)", log.decode()))
    lines = ["core   0: >>>>  _start"]
    for pc in re.findall(r"Trace 0: \S+ \[\w+/(\w+)", log.decode()):
        lines += [
            f"core   0: 0x{pc} (0x{words[pc]:0>8}) text",
            "core   1: 0x00001000 (0x0000006f) text",
        ]
        lines.append(f"core   0: 3 0x{pc} (0x{words[pc]}) x5  0x00000001")
    return [f"{line}\r\n".encode() for line in lines]


def test_riscv_logs_agree_in_every_form(riscv, tmp_path):
    expected = events(qemu_log("riscv32", riscv), tmp_path)
    kinds = [kind for *_, kind in expected]
    assert [kinds.count(kind) for kind in (Kind.CALL, Kind.RETURN, Kind.RESUME)] == [41, 41, 1]
    steps = qemu_log("riscv32", riscv, "-singlestep")
    both = as_spike(steps)
    for log in (steps, b"".join(both), b"".join(each for each in both if b"text" not in each)):
        assert events(log, tmp_path) == expected


@pytest.mark.parametrize("riscv", ["rv32imc"], indirect=True)
def test_a_piped_log_gives_the_loop_with_its_name(riscv, tmp_path, monkeypatch):
    log = qemu_log("riscv32", riscv)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(log)))
    profile_trace(Path("-"), tmp_path, elf=riscv, threshold=20)
    assert json.loads((tmp_path / "report.json").read_text())["loops"][0]["function"] == "work"
    (tmp_path / "run.log").write_bytes(log)
    (tmp_path / "trace.csv").write_text("Trace of core 0: by hand\n0x10,0x8\n")
    assert is_instruction_log(tmp_path / "run.log")
    assert not is_instruction_log(tmp_path / "trace.csv")


def test_a_trap_is_no_jump(tmp_path):
    log = b"""core   0: 0xffffffff80000100 (0xfe000ee3) beqz zero, pc - 4
core   0: 0xffffffff80000010 (0x00008067) ret
core   0: exception interrupt #7, epc 0xffffffff80000200
core   0: 0xffffffff80000020 (0x30200073) mret
core   0: 0xffffffff80000200 (0x0000be42) cm.popret {ra}, 16
core   0: 0xffffffff80000300 (0x0000be42) c.fsdsp fa6, 312(sp)
core   0: 0xffffffff80000302 (0x00000013) nop
"""
    assert [(target & 0xFFF, kind) for _, target, kind in events(log, tmp_path)] == [
        *[(target, Kind.RESUME) for target in (0x100, 0x10, 0x20, 0x200)],
        (0x300, Kind.RETURN),
    ]


@pytest.mark.parametrize(
    ("items", "message"),
    [("in_asm", "holds no branches"), ("exec,nochain", "not listed"), ("in_asm,exec", "linked")],
)
def test_a_log_that_lacks_something_is_told_the_flags(items, message, tmp_path):
    with pytest.raises(InputError, match=f"{message}.*-d in_asm,exec,nochain"):
        events(qemu_log("arm", build_c(SOURCE), items=items), tmp_path)


def test_an_address_of_more_than_32_bits_is_refused_with_its_line(tmp_path):
    with pytest.raises(InputError, match=r"run\.log, line 2: 0x100000000 is outside"):
        events(b"\ncore   0: 0x100000000 (0x00000013) nop\n", tmp_path)
