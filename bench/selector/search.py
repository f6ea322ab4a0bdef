"""The search on seeded call graphs: its distance from HiGHS's bound, and what each part adds."""

from dataclasses import replace
from itertools import product
from statistics import fmean

from bench.selector.common import gaps
from bench.selector.graphs import budget_at, random_problem
from bench.tables import heading, row
from systemorph.sw.selector.search.hybrid import PAPER_SETTINGS, SearchSettings, hybrid_search

SWITCH_CYCLES = (6, 40)
SHARES = (0.03, 0.1, 0.3, 0.5)
GRAPHS_OF_SIZE = {50: 2, 200: 2, 500: 1, 2000: 1}
_RANDOM_START = SearchSettings(seeded=False, patience=None, neighbours=0)
PARTS = {
    "NSGA-II alone, with the paper's settings": replace(PAPER_SETTINGS, tabu=None),
    "With tabu search: `--paper-parameters`": PAPER_SETTINGS,
    "NSGA-II alone, mutating one bit in *n*": replace(_RANDOM_START, tabu=None),
    "With tabu search": _RANDOM_START,
    "With first guesses and Pareto local search too: the default": SearchSettings(),
}


def main() -> None:
    heading("Functions", "Cases", "Optimum proven", "Within 1%", "Mean gap", "Worst gap")
    for count, graphs in GRAPHS_OF_SIZE.items():
        distances, proven = [], 0
        for index, (_, cycles, share) in enumerate(product(range(graphs), SWITCH_CYCLES, SHARES)):
            problem = random_problem(count, 5000 + index, cycles)
            budget = budget_at(problem, share)
            choice = hybrid_search(problem, budget, SearchSettings()).choice
            (distance,), closed = gaps(problem, budget, [choice])
            distances.append(distance)
            proven += closed
        within = sum(distance <= 0.01 for distance in distances)
        row(count, len(distances), proven, within, *_summary(distances))


def parts() -> None:
    cases = []
    for index, (cycles, share) in enumerate(product(SWITCH_CYCLES, SHARES)):
        problem = random_problem(200, 2000 + index, cycles)
        budget = budget_at(problem, share)
        choices = [hybrid_search(problem, budget, each).choice for each in PARTS.values()]
        cases.append(gaps(problem, budget, choices)[0])
    heading("Search", *(f"Switches of {cycles} cycles" for cycles in SWITCH_CYCLES))
    for name, distances in zip(PARTS, zip(*cases, strict=True), strict=True):
        halves = distances[: len(SHARES)], distances[len(SHARES) :]
        row(name, *("{} (worst {})".format(*_summary(list(half))) for half in halves))


def _summary(distances: list[float]) -> tuple[str, str]:
    return f"{fmean(distances):.2%}", f"{max(distances):.2%}"
