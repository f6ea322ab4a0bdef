"""Proofs that stores leave in program order, and that an iteration that fails writes nothing.

proof_contract.py states them, and the ABC inside Yosys checks them. Every promise is proved of
every loop for `CLOCKS` clocks. For the simplest loop, property-directed reachability also finds
invariants, which prove for runs of any length that a failed iteration writes nothing.
"""

import shutil
import subprocess
import sys

import pytest

from systemorph.cli.fpga.tools import run_yosys
from tests.fabric.proof_contract import LOOPS, PROMISES, WITNESSES
from tests.guests import ROOT

pytestmark = pytest.mark.long

CLOCKS = 22  # the first 8 or so load the context; each further one nearly doubles the cost
BOUNDED, UNBOUNDED = f"bmc3 -F {CLOCKS}", "pdr -q"
# Edits to a copy of the RTL. These counters are as wide as the largest geometry needs. Cut to what
# the tiny one needs they wrap sooner, and an invariant can be found.
NARROW_COUNTERS = [
    ("words.py", "SERIAL_BITS = 12", "SERIAL_BITS = 3"),
    ("unit.py", "ITERATION_BITS = 6", "ITERATION_BITS = 3"),
    ("sequencer.py", "~timing.started[5]", "~timing.started[2]"),
]
FAULTS = {
    "stores drain before their commit": (
        "uncommitted_store",
        ("memory/unit.py", "eq(commit.committed_stores),", "eq(self.scope.first_store),"),
    ),
    "an exit commits the stores after it": (
        "uncommitted_store",
        ("commit.py", 'of_decisive("stores")', "header.stores"),
    ),
    "stores are numbered as they run": (
        "out_of_order",
        ("memory/lanes.py", "eq(self._number(m, slot))", "eq(scope.first_store + slot.number)"),
    ),
    "the port forgets a request that memory refused": (
        "lost_store",
        ("memory/port.py", "eq(outside.valid & ~outside.ready)", "eq(0)"),
    ),
    "a refused store fails nothing": (
        "bad_commit",
        ("memory/lanes.py", "eq(checked.wanted & forbidden)", "eq(0)"),
    ),
    "a failure writes registers": (
        "bad_register",
        ("commit.py", "self.verdict.commit & takes", "self.verdict.commit | self.verdict.leave"),
    ),
}

_ELABORATE = """
import sys, systemorph.rtl
systemorph.rtl.__path__[:] = ["rtl"]
sys.path.append(sys.argv[1])
from amaranth.back import rtlil
from tests.fabric.proof_contract import LOOPS, Contract
print(rtlil.convert(Contract(*LOOPS[sys.argv[2]]), emit_src=False))
"""
_TO_GATES = [
    *("read_rtlil contract.il", "hierarchy -top top", "proc", "flatten", "opt_clean -purge"),
    *("memory -nordff", "opt_expr", "techmap", "opt_clean -purge", "dffunmap"),
    *("setundef -zero -init", "aigmap", "write_aiger -zinit contract.aig"),
]


def elaborate(loop, edits, folder):
    shutil.copytree(ROOT / "rtl", folder / "rtl", ignore=shutil.ignore_patterns("__pycache__"))
    for name, old, new in edits:
        file = folder / "rtl/dna_fabric" / name
        assert file.read_text().count(old) == 1, f"{name} no longer has {old}"
        file.write_text(file.read_text().replace(old, new))
    with (folder / "contract.il").open("w") as out:
        command = [sys.executable, "-c", _ELABORATE, ROOT, loop]
        subprocess.run(command, cwd=folder, stdout=out, check=True)


def can_rise(loop, outputs, folder, *faults, engine=BOUNDED):
    """For each of the contract's outputs, whether any run raises it."""
    elaborate(loop, [*NARROW_COUNTERS, *faults], folder)
    checks = [
        f"&r contract.aig; &cone -O {(*PROMISES, *WITNESSES).index(output)}; &put; "
        f"scleanup; scorr; dc2; {engine}; write_status {output}.status"
        for output in outputs
    ]
    # Yosys runs ABC only to map a design, so it gets a gate, which is put aside meanwhile.
    script = ["write_blif gate.blif", *checks, "read_blif gate.blif; strash; map", ""]
    (folder / "checks.abc").write_text("\n".join(script))
    (folder / "gate.v").write_text("module gate (input a, b, output y); and (y, a, b); endmodule")
    check = ["design -reset", "read_verilog gate.v", "techmap", "abc -script checks.abc"]
    run_yosys("proof", [*_TO_GATES, *check], folder)
    rises = {}
    for output in outputs:
        verdict, last_clock, *_ = (folder / f"{output}.status").read_text().split()
        rises[output] = verdict == "snl_SAT"
        if verdict not in ("snl_SAT", "snl_UNSAT"):
            assert (engine, int(last_clock)) == (BOUNDED, CLOCKS - 1), f"{output} is undecided"
    return rises


@pytest.mark.parametrize("loop", LOOPS)
def test_stores_leave_in_order_and_a_failed_iteration_writes_nothing(loop, tmp_path):
    expected = dict.fromkeys(PROMISES, False) | dict.fromkeys(WITNESSES, True)
    assert can_rise(loop, expected, tmp_path) == expected


def test_a_failed_iteration_writes_nothing_however_long_the_run(tmp_path):
    expected = dict.fromkeys(("bad_commit", "bad_register", "uncommitted_store"), False)
    assert can_rise("overlapped", expected, tmp_path, engine=UNBOUNDED) == expected


@pytest.mark.parametrize("fault", FAULTS)
def test_the_proof_finds_a_fault(fault, tmp_path):
    promise, edit = FAULTS[fault]
    assert can_rise("reversed", [promise], tmp_path, edit) == {promise: True}
