"""The suite on zero-wait memory: the guarantees, the gain over greedy, and the model's error."""

from statistics import fmean

from bench.selector.common import OUT, SUITE, gaps, under_qemu
from bench.tables import heading, row
from systemorph.cli.select.runner import ModelRunner
from systemorph.sim.dap.target import load_target
from systemorph.sw.selector.budget import parse_budget
from systemorph.sw.selector.job import SelectionJob, Sources, profile_program
from systemorph.sw.selector.result import Selection
from systemorph.sw.selector.search.hybrid import SearchSettings, hybrid_search
from systemorph.sw.toolchain.gcc import Mode, build_uniform

SHARES = range(0, 101, 10)


def main() -> None:
    heading(
        *("Program", "Functions", "Guarantees kept", "Mean gain", "Best gain"),
        *("Worst gap of the search", "Mean error", "Worst error"),
    )
    everything: list[tuple[bool, float, float, float]] = []
    for source in SUITE:
        build_uniform([source], OUT / "plain.elf", thumb=False)
        behaviour = under_qemu((OUT / "plain.elf").read_bytes())
        job = SelectionJob(
            program=Sources([source], (), Mode.THUMB), runner=ModelRunner(load_target("arm7tdmi"))
        )
        results = []
        with profile_program(job) as session:
            problem = session.selector.models[Mode.THUMB].problem
            for share in SHARES:
                chosen = session.select(parse_budget(f"{share}%"), SearchSettings())
                alone = hybrid_search(problem, chosen.budget_bytes, SearchSettings()).choice
                # The model may hold the smallest build to be a few bytes larger than it is.
                budget = max(chosen.budget_bytes, problem.cost(alone)[0])
                results.append(
                    (
                        keeps_guarantees(chosen) and under_qemu(chosen.program) == behaviour,
                        1 - chosen.selected.cycles / chosen.greedy.cycles,
                        gaps(problem, budget, [alone])[0][0],
                        abs(chosen.predicted_cost / chosen.selected.cycles - 1),
                    )
                )
        row(f"`{source.stem}`", len(chosen.functions), *_summary(results))
        everything += results
    row("All", "", *_summary(everything))


def keeps_guarantees(selection: Selection) -> bool:
    budget, selected = selection.budget_bytes, selection.selected
    baselines = filter(None, (selection.greedy, selection.all_arm, selection.all_thumb))
    return (
        selected.code_bytes <= budget
        and all(use.code_bytes <= use.budget_bytes for use in selection.regions.values())
        and all(selected.cycles <= each.cycles for each in baselines if each.code_bytes <= budget)
    )


def _summary(results: list[tuple[bool, float, float, float]]) -> list[str]:
    kept, gains, distances, errors = zip(*results, strict=True)
    return [
        f"{sum(kept)} of {len(kept)}",
        *(f"{each:.1%}" for each in (fmean(gains), max(gains))),
        *(f"{each:.2%}" for each in (max(distances), fmean(errors), max(errors))),
    ]
