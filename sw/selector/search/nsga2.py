"""The operators of NSGA-II (Deb, 2002; Wu and Li's section 4.1), for two objectives."""

from bisect import bisect_right

import numpy as np

from systemorph.sw.selector.search.problem import Choices, Integers, Reals


def front_numbers(sizes: Integers, times: Integers) -> Integers:
    """Non-dominated sorting in one sweep. Of equal points, each counts as dominating the next."""
    order = np.lexsort((times, sizes))
    best_times = [1 << 63] * len(order)
    in_order = []
    for time in times[order].tolist():
        number = bisect_right(best_times, time)
        best_times[number] = time
        in_order.append(number)
    numbers = np.empty_like(order)
    numbers[order] = in_order
    return numbers


def crowding_distances(sizes: Integers, times: Integers, fronts: Integers) -> Reals:
    """How much room each point has between its neighbours on its front; the ends have infinity."""
    order = np.lexsort((sizes, fronts))
    room = np.zeros(len(order))
    for objective in (sizes[order], times[order]):
        span = max(objective.max() - objective.min(), 1)
        room[1:-1] += np.abs(objective[2:] - objective[:-2]) / span
    numbers = fronts[order]
    room[1:-1][numbers[2:] != numbers[:-2]] = room[0] = room[-1] = np.inf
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
    children: Choices = population[mothers]
    # A memoryview copies a short run several times quicker than numpy does.
    genes, parents = children.reshape(-1).data, population.reshape(-1).data
    own, given = (cuts + length * rows[:, None] for rows in (np.arange(count), fathers))
    for start, stop, source, source_stop in np.hstack([own, given]).tolist():
        genes[start:stop] = parents[source:source_stop]
    mutations = random.binomial(children.size, mutation)
    children.reshape(-1)[random.choice(children.size, mutations, replace=False)] ^= True
    return children
