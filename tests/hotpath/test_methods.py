"""The exact profile, NET and the score, against references that take one branch at a time."""

import random
from collections import Counter, defaultdict

import numpy as np
import pytest

from systemorph.sw.hotpath.accuracy import Accuracy, score
from systemorph.sw.hotpath.exact import ExactProfile
from systemorph.sw.hotpath.net import NextExecutingTail
from systemorph.sw.hotpath.path import Route, Trail
from tests.profiler.reference import BRANCH
from tests.profiler.streams import loop, random_program, timed


def iterations(branches):
    """The head and the route that follow each back edge, in order."""
    for position, (source, head, kind) in enumerate(branches):
        if kind == BRANCH and head <= source:
            trail, rest = Trail.at(head), iter(branches[position + 1 : position + 100])
            while not trail.ended and (branch := next(rest, None)):
                trail = trail.after_branch(*branch)
            yield head, trail.path.route


@pytest.mark.parametrize("batches", [1, 200])
@pytest.mark.parametrize("seed", range(3))
def test_the_exact_profile_and_net_do_not_depend_on_batches(seed, batches):
    branches = list(random_program(random.Random(seed), 1500))
    paths, tails = defaultdict(Counter), {}
    for head, route in iterations(branches):
        paths[head][route] += 1
        if paths[head].total() == 10:
            tails[head] = route

    exact, net = ExactProfile(), NextExecutingTail(10)
    for batch in np.array_split(timed(branches), batches):
        exact.feed(batch)
        net.feed(batch)
    assert exact.paths() == paths
    assert net.routes() == tails != {}


def test_both_stop_growing_at_their_limits():
    events = timed([each for n in range(20) for each in loop(0x100 + 16 * n, 3)])
    exact, net = ExactProfile(most_steps=10), NextExecutingTail(2, most_heads=5)
    exact.feed(events)
    net.feed(events)
    assert exact.paths() is None
    assert len(net.routes()) == 5


def test_a_score_weighs_the_top_ten_loops_by_their_back_edges():
    common, rare = Route((1,), True), Route((2,), True)
    truth = {head: Counter({common: 100}) for head in range(8)}
    truth |= {8: Counter({common: 120, rare: 80}), 9: Counter({common: 200, rare: 100})}
    truth[10] = Counter({common: 99})
    routes = {0: common, 1: rare, 8: common, 9: rare, 10: common}
    assert score(routes, truth) == Accuracy(
        weight=1300, found=700, right=300, several_weight=500, several_right=200
    )
