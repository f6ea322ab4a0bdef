"""The default block's accuracy on whole programs."""

from collections import Counter
from dataclasses import asdict

import pytest

from systemorph.cli.profile import profile_program
from tests.guests import BENCH_PROGRAMS, EXAMPLES, build_program


@pytest.mark.long
def test_the_block_drops_nothing_and_finds_the_suites_loops_and_paths(tmp_path):
    ours, net = Counter(), Counter()
    for name in [*EXAMPLES, *BENCH_PROGRAMS]:
        profile = profile_program(build_program(name), tmp_path)
        assert profile.findings.counters.dropped == 0, name
        accuracy = profile.accuracy()
        ours.update(asdict(accuracy["method2"]))
        net.update(asdict(accuracy["net"]))
    assert ours["found"] >= 0.99 * ours["weight"] > 0
    assert ours["right"] >= 0.9 * ours["weight"]
    assert ours["several_right"] >= 0.9 * ours["several_weight"] > net["several_right"]
