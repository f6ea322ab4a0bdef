"""Choosing ARM or Thumb for each function of a C program, and reporting the choice."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from systemorph.cli.output import prepare_folder, write_file, write_report
from systemorph.sim.dap.measure import measure
from systemorph.sim.dap.target import load_target
from systemorph.sw.errors import InputError
from systemorph.sw.selector.budget import parse_budget
from systemorph.sw.selector.hybrid import PAPER_SETTINGS, SearchSettings
from systemorph.sw.selector.result import Selection
from systemorph.sw.selector.selection import select_modes
from systemorph.sw.selector.sources import MODE_NAMES
from systemorph.sw.toolchain.gcc import Mode

DEFAULT_BUDGET = "50%"
"""For `sim`: the busy functions become ARM, while the C library stays Thumb."""

_LIBRARIES: dict[str, Mode | None] = {"auto": None, "arm": "arm", "thumb": "thumb"}
_LISTED_FUNCTIONS = 12


@dataclass(frozen=True)
class SelectResult:
    elf: Path
    selection: Selection


def select(
    sources: Sequence[Path],
    *,
    budget: str,
    out: Path,
    target: str = "dap",
    flags: Sequence[str] = (),
    max_cycles: int | None = None,
    library: str = "auto",
    paper_parameters: bool = False,
) -> SelectResult:
    """Writes program.elf, plan.json and report.json into `out`."""
    result = compile_selected(
        sources,
        budget=budget,
        out=out,
        target=target,
        flags=flags,
        max_cycles=max_cycles,
        library=library,
        paper_parameters=paper_parameters,
    )
    write_report(out, "select", {"target": target, **report_fields(result.selection)})
    return result


def compile_selected(
    sources: Sequence[Path],
    *,
    out: Path,
    budget: str = DEFAULT_BUDGET,
    target: str = "dap",
    flags: Sequence[str] = (),
    max_cycles: int | None = None,
    library: str = "auto",
    paper_parameters: bool = False,
) -> SelectResult:
    """The compile step alone: writes program.elf and plan.json into `out`."""
    limit = parse_budget(budget)
    timing = load_target(target)
    if library not in _LIBRARIES:
        raise InputError(f"unknown library {library!r}; choose one of {', '.join(_LIBRARIES)}")
    prepare_folder(out)
    selection = select_modes(
        [Path(source) for source in sources],
        limit,
        partial(measure, target=timing, max_cycles=max_cycles),
        flags=flags,
        library=_LIBRARIES[library],
        settings=PAPER_SETTINGS if paper_parameters else SearchSettings(),
    )
    elf = out / "program.elf"
    write_file(elf, selection.program)
    elf.chmod(elf.stat().st_mode | 0o111)  # qemu-arm runs only executable files
    write_file(out / "plan.json", selection.plan.to_json().encode())
    return SelectResult(elf, selection)


def report_fields(selection: Selection) -> dict[str, object]:
    fields = asdict(selection)
    del fields["program"], fields["plan"]
    lists = {key: fields.pop(key) for key in ("functions", "front")}
    return {"library": selection.plan.library, **fields, **lists}


def describe_modes(selection: Selection) -> list[str]:
    """Lines that give the modes chosen, the busiest functions first, then pins and warnings."""
    functions = selection.functions
    arm = sum(function.mode == "arm" for function in functions)
    lines = [
        f"Modes: {arm} ARM, {len(functions) - arm} Thumb, "
        f"{MODE_NAMES[selection.plan.library]} C library; "
        f"{selection.selected.code_bytes:,} bytes of code in a budget of {selection.budget_bytes:,}"
    ]
    listed = [f for index, f in enumerate(functions) if index < _LISTED_FUNCTIONS or f.pinned]
    several_files = len(selection.plan.files) > 1
    names = [f"{f.file}:{f.name}" if several_files else f.name for f in listed]
    width = max(map(len, names), default=0)
    for name, function in zip(names, listed, strict=True):
        lines.append(
            f"  {MODE_NAMES[function.mode]:5}  {name:{width}}  {function.code_bytes:6,} bytes"
            f"  {function.cycles:12,} cycles"
            + (f"  pinned: {function.pinned}" if function.pinned else "")
        )
    if len(listed) < len(functions):
        lines.append(f"  and {len(functions) - len(listed)} more in plan.json")
    if selection.fixed_files:
        lines.append(f"  linked as they are: {', '.join(selection.fixed_files)}")
    return lines + [f"Warning: {warning}" for warning in selection.warnings]


def describe_builds(selection: Selection) -> list[str]:
    """Lines that set the selected build beside its three baselines."""
    builds = {
        "selected": selection.selected,
        "greedy": selection.greedy,
        "all ARM": selection.all_arm,
        "all Thumb": selection.all_thumb,
    }
    return [
        f"{'Build':10}{'code bytes':>12}{'cycles':>15}",
        *(
            f"{name:10}{figures.code_bytes:12,}{figures.cycles:15,}"
            + ("  over budget" if figures.code_bytes > selection.budget_bytes else "")
            for name, figures in builds.items()
        ),
        f"Optimality gap: {selection.optimality_gap:.2%}",
    ]
