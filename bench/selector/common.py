"""What the selector's benchmarks share."""

import subprocess
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from systemorph.cli.bench.suite import find_suite
from systemorph.sw.selector.search.exact import solve_exactly
from systemorph.sw.selector.search.problem import Choices, Problem

ROOT = Path(__file__).resolve().parents[2]
OUT = ROOT / "build/bench-selector"
SUITE = [program.source for program in find_suite(ROOT).values()]


def under_qemu(program: bytes) -> tuple[int, bytes]:
    elf = OUT / "program.elf"
    elf.write_bytes(program)
    elf.chmod(0o755)
    result = subprocess.run(["qemu-arm", "-cpu", "ti925t", elf], capture_output=True, check=False)
    return result.returncode, result.stdout


def gaps(problem: Problem, budget: int, choices: Iterable[Choices]) -> tuple[list[float], bool]:
    """Each choice's distance from HiGHS's bound, and whether that bound is the optimum.

    A distance is a share of the cycles between all Thumb and all ARM, or the bound if it is lower.
    """
    choices = list(choices)
    proof = solve_exactly(problem, budget, min(choices, key=lambda c: problem.rank(c, budget)))
    assert proof.bound is not None
    ends = [problem.cost(np.full(len(problem), mode))[1] for mode in (False, True)]
    span = max(max(ends) - min(*ends, proof.bound), 1)
    costs = [problem.cost(choice) for choice in choices]
    assert all(size <= budget for size, _ in costs)
    closed = problem.cost(proof.choice)[1] - proof.bound <= 1e-4 * span
    return [(time - proof.bound) / span for _, time in costs], closed
