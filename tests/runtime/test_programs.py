"""The examples and the third-party programs on the paper's array, against QEMU."""

import pytest

from systemorph.cli.simulate import simulate
from tests.guests import BENCH_PROGRAMS, EXAMPLES, ROOT, build_program, run_qemu

QUICK = {("fir", "selected"), ("crc32", "thumb"), ("xxhash", "arm")}
CASES = [(name, build) for name in EXAMPLES for build in ("arm", "thumb", "selected")]
CASES += [(name, build) for name in BENCH_PROGRAMS for build in ("arm", "thumb")]


@pytest.mark.parametrize(
    ("name", "build"),
    [pytest.param(*case, marks=() if case in QUICK else pytest.mark.long) for case in CASES],
)
def test_a_program_is_verified_and_no_slower(name, build, tmp_path):
    program = ROOT / "examples" / f"{name}.c"
    if build != "selected":
        program = build_program(name, thumb=build == "thumb")
    result = simulate([program], out=tmp_path)
    assert result.verified, result.mismatch
    assert (result.exit_code, result.stdout.encode()) == run_qemu(result.elf)
    run = result.report["accelerated"]
    assert sum(run["dna_cycles_by_cause"].values()) == run["dna_cycles"]
    assert result.speedup >= (2 if (name, build) in QUICK else 0.98)
