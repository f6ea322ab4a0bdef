"""The search's speed beside pymoo's NSGA-II, and on 10,000 functions. Times are CPU time."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from typing import Any

import numpy as np
import pymoo.core.problem
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.indicators.hv import HV
from pymoo.operators.crossover.pntx import TwoPointCrossover
from pymoo.operators.mutation.bitflip import BitflipMutation
from pymoo.optimize import minimize

from bench.selector.common import gaps
from bench.selector.graphs import budget_at, random_problem
from bench.tables import heading, row
from systemorph.sw.selector.search.front import non_dominated
from systemorph.sw.selector.search.hybrid import SearchSettings, hybrid_search
from systemorph.sw.selector.search.problem import Integers, Problem

# With its flips, about as many evaluations as the paper's 100 individuals for 1,000 generations.
_LONG_SEARCH = SearchSettings(population=100, generations=500, patience=None)
_EARLY_STOPS = (0, 8, 32, 64, 125, 250, 500)
_GRAPHS = 3


class _Peer(pymoo.core.problem.Problem):
    """It uses our evaluation, and like our search is credited with every point that it tried."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(n_var=len(problem), n_obj=2, xl=0, xu=1, vtype=bool)
        self._problem = problem
        self.tried: list[Integers] = []

    def _evaluate(self, x: Any, out: dict[str, Any], *_: Any, **__: Any) -> None:
        self.tried.append(np.column_stack(self._problem.evaluate(x.astype(np.bool_))))
        out["F"] = self.tried[-1].astype(np.float64)


def beside_pymoo() -> None:
    heading(
        *("Functions", "Evaluations", "Our hypervolume", "pymoo's", "At least as good"),
        *("Sooner to pymoo's front", "Sooner to finish"),
    )
    for count in (50, 200, 1000, 2000):
        races = [_race(random_problem(count, 3000 + index)) for index in range(_GRAPHS)]
        evaluations, ours, theirs, to_front, to_finish = np.array(races).T
        volumes = (f"{each.mean():.4f}" for each in (ours, theirs))
        ranges = (f"{each.min():.1f}–{each.max():.1f}×" for each in (to_front, to_finish))
        as_good = f"{sum(ours >= theirs)} of {_GRAPHS}"
        row(count, round(evaluations.mean()), *volumes, as_good, *ranges)


def _race(problem: Problem) -> tuple[int, float, float, float, float]:
    """A front that we never reach counts as 0× sooner."""
    front, evaluations, seconds = _ours(problem, _LONG_SEARCH)
    peer_front, peer_seconds = _pymoo(problem, evaluations)
    volume, peer_volume = (_hypervolume(problem, each) for each in (front, peer_front))
    sooner = 0.0
    for generations in _EARLY_STOPS:
        early, _, early_seconds = _ours(problem, replace(_LONG_SEARCH, generations=generations))
        if _hypervolume(problem, early) >= peer_volume:
            sooner = peer_seconds / early_seconds
            break
    return evaluations, volume, peer_volume, sooner, peer_seconds / seconds


def large() -> None:
    heading("Functions", "Switch cycles", "Search", "HiGHS", "Memory of both", "Gap")
    for cycles in (6, 40):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            row(10_000, cycles, *fresh.submit(_solve_large, cycles).result())


def _solve_large(cycles: int) -> list[str]:
    problem = random_problem(10_000, 4000, cycles)
    budget = budget_at(problem, 0.1)
    start = time.process_time()
    choice = hybrid_search(problem, budget, SearchSettings()).choice
    seconds = time.process_time() - start
    (distance,), _ = gaps(problem, budget, [choice])
    own, highs = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    memory = f"{(own.ru_maxrss + highs.ru_maxrss) >> 10} MB"
    return [
        f"{seconds:.0f} s",
        f"{highs.ru_utime + highs.ru_stime:.0f} s",
        memory,
        f"{distance:.2%}",
    ]


def _ours(problem: Problem, settings: SearchSettings) -> tuple[Integers, int, float]:
    """A single flip counts as an evaluation, though it is far cheaper."""
    start = time.process_time()
    result = hybrid_search(problem, budget_at(problem, 0.3), settings)
    return np.array(result.front), result.evaluations + result.moves, time.process_time() - start


def _pymoo(problem: Problem, evaluations: int) -> tuple[Integers, float]:
    """It starts with all Thumb and all ARM too, and is spared its search for duplicates."""
    first = np.random.default_rng(0).random((100, len(problem))) < 0.5
    first[0], first[1] = False, True
    algorithm = NSGA2(
        pop_size=len(first),
        sampling=first,
        crossover=TwoPointCrossover(),
        mutation=BitflipMutation(),
        eliminate_duplicates=False,
    )
    peer, start = _Peer(problem), time.process_time()
    minimize(peer, algorithm, ("n_eval", evaluations), seed=0, copy_algorithm=False)
    return non_dominated(np.vstack(peer.tried)), time.process_time() - start


def _hypervolume(problem: Problem, front: Integers) -> float:
    """In the square between all Thumb and all ARM, with its worst corner moved out by a tenth."""
    ends = np.column_stack(problem.evaluate(np.repeat([[False], [True]], len(problem), axis=1)))
    scaled = (front - ends.min(axis=0)) / np.ptp(ends, axis=0)
    return float(HV(ref_point=np.array([1.1, 1.1]))(scaled))
