"""The operators of NSGA-II (Deb, 2002; Wu and Li's section 4.1), for two objectives."""

from bisect import bisect_right

import numpy as np

from systemorph.sw.selector.problem import Choices, Integers, Reals


def front_numbers(sizes: Integers, times: Integers) -> Integers:
    """Non-dominated sorting in one sweep. Of equal points, each counts as beating the next."""
    numbers = np.empty(len(sizes), dtype=np.int64)
    best_times: list[int] = []
    order = np.lexsort((times, sizes))
    for index, time in zip(order.tolist(), times[order].tolist(), strict=True):
        number = bisect_right(best_times, time)
        best_times[number : number + 1] = [time]
        numbers[index] = number
    return numbers


def crowding_distances(sizes: Integers, times: Integers, fronts: Integers) -> Reals:
    """How much room each point has between its neighbours on its front; the ends have infinity."""
    order = np.lexsort((sizes, fronts))
    room = np.zeros(len(order))
    for objective in (sizes[order], times[order]):
        room[1:-1] += np.abs(objective[2:] - objective[:-2]) / max(int(np.ptp(objective)), 1)
    is_first = np.diff(fronts[order], prepend=-1) != 0
    room[is_first | np.roll(is_first, -1)] = np.inf
    distances = np.empty_like(room)
    distances[order] = room
    return distances


def crowded_order(sizes: Integers, times: Integers) -> Integers:
    """Indices from the fittest down: by front, and within a front the least crowded first."""
    fronts = front_numbers(sizes, times)
    return np.lexsort((-crowding_distances(sizes, times, fronts), fronts))


def breed(
    population: Choices, crossover: float, mutation: float, random: np.random.Generator
) -> Choices:
    """Children of a population that is in `crowded_order`, one for each parent."""
    count, length = population.shape
    # In a sorted population, the lower index wins a binary tournament.
    mothers, fathers = random.integers(count, size=(2, 2, count)).min(axis=0)
    cuts = np.sort(random.integers(length + 1, size=(count, 2)), axis=1)
    cuts[random.random(count) >= crossover] = 0
    genes = np.arange(length)
    from_father = (genes >= cuts[:, :1]) & (genes < cuts[:, 1:])
    children: Choices = np.where(from_father, population[fathers], population[mothers])
    mutations = random.binomial(children.size, mutation)
    children.reshape(-1)[random.choice(children.size, mutations, replace=False)] ^= True
    return children
