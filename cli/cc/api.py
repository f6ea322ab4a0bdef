"""`cc` as a Python function."""

import sys
from collections.abc import Sequence
from pathlib import Path

from systemorph.sw.errors import InputError
from systemorph.sw.selector.building.apply import compile_with_plan
from systemorph.sw.selector.plan_file import load_plan


def cc(plan: Path, command: Sequence[str]) -> int:
    """Runs a GCC command under the plan, warns if that is stale, and returns GCC's exit status."""
    if not command or command[0].startswith("-"):
        raise InputError(
            "name the compiler after --, as in: cc --plan plan.json -- arm-none-eabi-gcc"
        )
    status, warnings = compile_with_plan(load_plan(Path(plan)), command)
    for warning in warnings:
        print(f"systemorph: warning: {warning}", file=sys.stderr)
    return status
