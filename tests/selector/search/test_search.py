"""The search against brute force and against HiGHS."""

from dataclasses import replace
from itertools import islice, pairwise, product

import numpy as np
import pytest

from bench.selector.graphs import budget_at, random_problem
from systemorph.sw.selector.search import exact, linear
from systemorph.sw.selector.search.cut import PricedCut
from systemorph.sw.selector.search.exact import solve_exactly
from systemorph.sw.selector.search.front import fill_front
from systemorph.sw.selector.search.greedy import greedy_choice
from systemorph.sw.selector.search.hybrid import PAPER_SETTINGS, SearchSettings, hybrid_search
from systemorph.sw.selector.search.nsga2 import breed, crowded_order, front_numbers
from systemorph.sw.selector.search.problem import Problem
from systemorph.sw.selector.search.tabu import TabuSearch, TabuSettings, span_schedule
from systemorph.sw.selector.search.walk import Walk
from tests.selector.search.equations import every_cost, plain_cost


@pytest.fixture(params=["HiGHS", "enumeration"])
def either_solver(request, monkeypatch):
    if request.param == "HiGHS":
        monkeypatch.setattr(exact, "MOST_ENUMERATED", 0)


def optimum(problem, budget):
    return min(time for size, time in every_cost(problem) if size <= budget)


def knapsack(sizes, savings):
    return Problem(0, 1000, np.array(sizes), -np.array(savings))


@pytest.mark.parametrize("seed", range(4))
def test_evaluation_follows_the_equations(seed):
    problem = random_problem(25, seed)
    population = np.random.default_rng(seed).random((19, 25)) < 0.5
    costs = list(zip(*problem.evaluate(population), strict=True))
    assert costs == [plain_cost(problem, choice) for choice in population]


@pytest.mark.parametrize("seed", range(4))
def test_a_walk_knows_the_cost_of_every_flip(seed):
    problem = random_problem(40, seed)
    walk = Walk(problem)
    for variable in np.random.default_rng(seed).integers(40, size=200):
        walk.flip(variable)
        assert (walk.size, walk.time) == plain_cost(problem, walk.choice)
        sizes, times = problem.evaluate(walk.choice ^ np.eye(40, dtype=bool))
        assert np.array_equal(sizes - walk.size, walk.size_step)
        assert np.array_equal(times - walk.time, walk.time_step)


@pytest.mark.parametrize("seed", range(12))
def test_hybrid_search_finds_the_optimum_of_small_programs(seed):
    problem = random_problem(10, seed, switch_cycles=(6, 40)[seed % 2])
    budget = budget_at(problem, (0.1, 0.3, 0.6)[seed % 3])
    size, time = plain_cost(problem, hybrid_search(problem, budget, SearchSettings()).choice)
    assert size <= budget
    assert time == optimum(problem, budget)


@pytest.mark.parametrize("seed", range(8))
def test_a_cut_is_the_best_choice_at_its_price(seed):
    problem, random = random_problem(9, seed, switch_cycles=40), np.random.default_rng(seed)
    everything = np.array(list(product([False, True], repeat=9)))
    sizes, times = np.array([plain_cost(problem, choice) for choice in everything]).T
    for price, held_share in product((0.01, 3, 200, 1e9), (0, 0.4)):
        others, free = random.random(9) < 0.5, random.random(9) >= held_share
        choice = PricedCut(problem).best(price, others, free)
        allowed = (everything == others)[:, ~free].all(axis=1)
        size, time = plain_cost(problem, choice)
        assert (choice == others)[~free].all()
        assert time + price * size == pytest.approx((times + price * sizes)[allowed].min(), abs=0.1)


def test_the_papers_parameters_find_the_optimum_too():
    problem = random_problem(10, 1)
    budget = budget_at(problem, 0.3)
    result = hybrid_search(problem, budget, PAPER_SETTINGS)
    assert plain_cost(problem, result.choice)[1] == optimum(problem, budget)
    assert result.evaluations > 100 * 1000


def test_the_front_is_the_true_one():
    problem = random_problem(8, 3)
    true_front = []
    for size, time in sorted(every_cost(problem)):
        if not true_front or time < true_front[-1][1]:
            true_front.append((size, time))
    found = hybrid_search(problem, budget_at(problem, 0.5), SearchSettings(patience=None)).front
    assert list(found) == true_front


@pytest.mark.parametrize("seed", range(4))
def test_the_exact_solvers_agree_with_brute_force(either_solver, seed):
    problem = random_problem(11, seed, switch_cycles=40)
    budget = budget_at(problem, 0.3)
    result = solve_exactly(problem, budget, np.zeros(11, dtype=bool))
    size, time = plain_cost(problem, result.choice)
    assert size <= budget
    assert time == optimum(problem, budget)
    assert time * 0.9999 <= result.bound <= time


def test_there_is_no_bound_where_nothing_fits(either_solver):
    problem = random_problem(6, 0)
    budget = min(every_cost(problem))[0] - 1
    assert solve_exactly(problem, budget, np.zeros(6, dtype=bool)).bound is None


def test_a_stopped_solver_leaves_a_valid_bound(monkeypatch):
    monkeypatch.setattr(linear, "STALL_SECONDS", 0)
    problem = random_problem(13, 0)
    budget, start = budget_at(problem, 0.2), np.zeros(13, dtype=bool)
    result = solve_exactly(problem, budget, start)
    assert result.bound < optimum(problem, budget)
    assert result.choice is start


@pytest.mark.parametrize(
    ("count", "switch_cycles", "share"),
    [
        (200, 6, 0.1),
        (200, 40, 0.05),
        (200, 40, 0.5),
        pytest.param(2000, 6, 0.03, marks=pytest.mark.long),
        pytest.param(2000, 6, 0.3, marks=pytest.mark.long),
        pytest.param(2000, 40, 0.03, marks=pytest.mark.long),
        pytest.param(2000, 40, 0.3, marks=pytest.mark.long),
    ],
)
def test_hybrid_search_ends_within_one_percent_of_the_bound(count, switch_cycles, share):
    problem = random_problem(count, 1, switch_cycles)
    budget = budget_at(problem, share)
    choice = hybrid_search(problem, budget, SearchSettings()).choice
    size, time = plain_cost(problem, choice)
    slowest, fastest = (plain_cost(problem, [mode] * count)[1] for mode in (False, True))
    assert size <= budget
    assert time - solve_exactly(problem, budget, choice).bound <= 0.01 * (slowest - fastest)


@pytest.mark.parametrize("seed", range(3))
def test_no_flip_adds_to_a_filled_front(seed):
    problem = random_problem(14, seed)
    choices = fill_front(Walk(problem), np.zeros((1, 14), dtype=bool), steps=10_000)
    front = [plain_cost(problem, choice) for choice in choices]
    assert all(a[0] < b[0] and a[1] > b[1] for a, b in pairwise(front))
    for choice, flip in product(choices, np.eye(14, dtype=bool)):
        size, time = plain_cost(problem, choice ^ flip)
        assert any(each[0] <= size and each[1] <= time for each in front)


def test_tabu_search_adds_to_nsga2_alone():
    problem = random_problem(150, 2)
    budget = budget_at(problem, 0.1)
    settings = SearchSettings(seeded=False, generations=30, neighbours=0)
    alone, hybrid = (
        hybrid_search(problem, budget, replace(settings, tabu=tabu))
        for tabu in (None, TabuSettings())
    )
    assert problem.rank(hybrid.choice, budget) < problem.rank(alone.choice, budget)


def test_tabu_search_leaves_the_best_ratio_behind():
    # The best ratio belongs to the first function, but taking it shuts out the other two.
    problem = knapsack([6, 5, 5], [66, 50, 50])
    found = TabuSearch(Walk(problem), 10, TabuSettings()).search(np.arange(3) == 0, 10)
    assert all(problem.cost(choice)[0] <= 10 for choice in found)
    assert [False, True, True] in [choice.tolist() for choice in found]


def test_the_span_widens_and_narrows():
    spans = list(islice(span_schedule(TabuSettings(p1=2, p2=3)), 27))
    widening = [1] * 3 + [2] * 6 + [3] * 3
    assert spans == widening + widening[::-1] + [1] * 3


def test_search_is_repeatable():
    problem = random_problem(80, 5)
    first, second = (
        hybrid_search(problem, budget_at(problem, 0.2), SearchSettings()) for _ in range(2)
    )
    assert np.array_equal(first.choice, second.choice)
    assert first.front == second.front


def test_greedy_goes_by_calls_and_passes_over_what_does_not_fit():
    problem = knapsack([4, 9, 5, 4], [500, 1, 1, 1])
    choice = greedy_choice(problem, 10, call_counts=np.array([1, 20, 30, 10]))
    assert choice.tolist() == [False, False, True, True]


def test_fronts_match_their_definition():
    points = np.unique(np.random.default_rng(0).integers(12, size=(80, 2)), axis=0)
    remaining, expected = {tuple(point) for point in points}, {}
    for number in range(len(points)):
        dominated = {p for p in remaining for q in remaining - {p} if q[0] <= p[0] and q[1] <= p[1]}
        front = remaining - dominated
        expected |= dict.fromkeys(front, number)
        remaining -= front
    assert front_numbers(*points.T).tolist() == [expected[tuple(point)] for point in points]


def test_crowding_keeps_the_ends_and_drops_the_crowded():
    sizes, times = np.array([[0, 100], [10, 90], [11, 89], [60, 40], [100, 0], [70, 95]]).T
    assert crowded_order(sizes, times).tolist() == [0, 4, 3, 2, 1, 5]


def test_mutation_flips_bits_at_its_rate():
    children = breed(np.zeros((100, 200), dtype=bool), 0.9, 0.05, np.random.default_rng(0))
    assert 0.04 < children.mean() < 0.06
