"""Wu and Li's experiment: four programs at eleven budgets, against their greedy baseline."""

from pathlib import Path
from statistics import fmean

from matplotlib.figure import Figure

from bench.selector.common import OUT
from bench.tables import heading, row
from systemorph.cli.select.runner import ModelRunner
from systemorph.sim.dap.target import load_target
from systemorph.sw.selector.budget import parse_budget
from systemorph.sw.selector.job import SelectionJob, Sources, profile_program
from systemorph.sw.selector.result import Selection
from systemorph.sw.selector.search.hybrid import SearchSettings
from systemorph.sw.toolchain.gcc import Mode

PROGRAMS = ("fft1", "fft1k", "fir", "lms")
NUMBERS = {"float": [], "fixed point": ["-DFIXED"]}
SHARES = range(0, 101, 10)
# The paper's compiler kept every function that is called.
FLAGS = ["-fno-inline", "-ffunction-sections", "-Wl,--gc-sections"]


def main() -> None:
    figure = Figure(figsize=(12, 5.6), layout="constrained")
    heading("Program", "Numbers", "Functions", "All Thumb", "All ARM", "Mean gain", "Best gain")
    for (numbers, flags), line in zip(NUMBERS.items(), figure.subplots(2, 4), strict=True):
        every_gain = []
        for name, axes in zip(PROGRAMS, line, strict=True):
            selections = _select(name, flags)
            gains = [1 - each.selected.cycles / each.greedy.cycles for each in selections]
            every_gain += gains
            last = selections[-1]
            ends = last.all_thumb.cycles, last.all_arm.cycles
            row(f"`{name}`", numbers, len(last.functions), *ends, *_summary(gains))
            greedy = [each.greedy.cycles / 1000 for each in selections]
            axes.plot(SHARES, greedy, "s--", color="tab:orange", label="greedy")
            selected = [each.selected.cycles / 1000 for each in selections]
            axes.plot(SHARES, selected, "o-", color="tab:blue", markersize=4, label="selected")
            axes.set(title=f"{name}, {numbers}", xlabel="budget (%)", ylabel="thousand cycles")
        row("All four", numbers, "", "", "", *_summary(every_gain))
    figure.axes[0].legend()
    figure.savefig(OUT / "selector-results.png", dpi=80)


def _select(name: str, flags: list[str]) -> list[Selection]:
    source = Path(__file__).parent / "programs" / f"{name}.c"
    program = Sources([source], [*FLAGS, *flags], Mode.THUMB)
    job = SelectionJob(program=program, runner=ModelRunner(load_target("arm7tdmi")))
    with profile_program(job) as it:
        return [it.select(parse_budget(f"{share}%"), SearchSettings()) for share in SHARES]


def _summary(gains: list[float]) -> tuple[str, str]:
    return f"{fmean(gains):.1%}", f"{max(gains):.1%}"
