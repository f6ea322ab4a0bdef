"""Wu and Li's section 4: NSGA-II in control, with tabu search at the end of each generation."""

from dataclasses import dataclass

import numpy as np

from systemorph.sw.selector.search.front import fill_front, non_dominated
from systemorph.sw.selector.search.nsga2 import breed, crowded_order
from systemorph.sw.selector.search.problem import Choices, Problem
from systemorph.sw.selector.search.seeds import along_front, near_budget
from systemorph.sw.selector.search.tabu import TabuSearch, TabuSettings
from systemorph.sw.selector.search.walk import Walk


@dataclass(frozen=True, kw_only=True)
class SearchSettings:
    """Each count buys a better answer and a fuller front with time."""

    population: int = 60
    generations: int = 200
    crossover: float = 0.9
    mutation: float | None = None
    """The chance for each bit; None means one in the number of variables."""
    patience: int | None = 40
    """Stop after this many generations without a gain, or twice the variables if that is fewer."""
    seeded: bool = True
    """Add the choices of `seeds.py` to the random first generation."""
    tabu: TabuSettings | None = TabuSettings()  # noqa: RUF009 (it is frozen)
    swings: int = 2
    """Swings of the tabu search in each generation."""
    neighbours: int = 500_000
    """How many neighbours of the final front are looked at, to fill its gaps."""
    seed: int = 0


PAPER_SETTINGS = SearchSettings(
    population=100, generations=1000, mutation=0.5, patience=None, seeded=False, neighbours=0
)


@dataclass(frozen=True, eq=False)
class SearchResult:
    choice: Choices
    """The fastest choice found within the budget or, failing that, the smallest."""
    front: tuple[tuple[int, int], ...]
    """The (size, time) pairs that nothing else that was tried dominates, smallest first."""
    evaluations: int
    """Individuals evaluated in full."""
    moves: int
    """Single flips, evaluated by their difference."""


def hybrid_search(problem: Problem, budget: int, settings: SearchSettings) -> SearchResult:
    walk = Walk.smallest(problem)
    best = walk.choice.copy()
    if not len(problem):
        return SearchResult(best, (problem.cost(best),), 1, 0)
    random = np.random.default_rng(settings.seed)
    mutation = settings.mutation or min(1 / len(problem), 0.5)
    patience = min(settings.patience, 2 * len(problem)) if settings.patience else None
    tabu = TabuSearch(walk, budget, settings.tabu) if settings.tabu else None

    population = random.random((settings.population, len(problem))) < 0.5
    if settings.seeded:
        seeds = along_front(walk, settings.population) + near_budget(walk, budget)
        population = np.vstack([population, *seeds])
    population = np.vstack([population, best])
    sizes, times = problem.evaluate(population)
    best_rank, last_gain = problem.rank(best, budget), 0
    searched: set[tuple[int, int]] = set()
    seen = [np.column_stack([sizes, times])]

    for generation in range(settings.generations + 1):
        excess = np.maximum(sizes - budget, 0)
        ranking = np.lexsort((sizes, times, excess))
        leader = ranking[0]
        rank = int(excess[leader]), int(times[leader]), int(sizes[leader])
        if rank < best_rank:
            best, best_rank, last_gain = population[leader], rank, generation
        if generation == settings.generations or (patience and generation - last_gain > patience):
            break

        # Local search starts from the best solution that it has not started from before.
        fresh = (index for index in ranking if (sizes[index], times[index]) not in searched)
        start = next(fresh, leader)
        searched.add((sizes[start], times[start]))
        improved = tabu.search(population[start], settings.swings) if tabu else []

        kept = crowded_order(sizes, times)[: settings.population]
        children = breed(population[kept], settings.crossover, mutation, random)
        newcomers = np.vstack([children, *improved, best])
        new_sizes, new_times = problem.evaluate(newcomers)
        seen.append(np.column_stack([new_sizes, new_times]))
        population = np.vstack([population[kept], newcomers])
        sizes = np.concatenate([sizes[kept], new_sizes])
        times = np.concatenate([times[kept], new_times])

    if steps := settings.neighbours // len(problem):
        population = fill_front(walk, np.vstack([best, population]), steps)
        sizes, times = problem.evaluate(population)
        seen.append(np.column_stack([sizes, times]))
        best = population[np.lexsort((sizes, times, np.maximum(sizes - budget, 0)))[0]]
    trail = np.array(walk.trail, dtype=np.int64).reshape(-1, 2)
    front = non_dominated(np.vstack([*seen, trail]))
    return SearchResult(best, tuple(map(tuple, front.tolist())), sum(map(len, seen)), len(trail))
