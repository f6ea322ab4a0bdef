"""Early and computed exits, clock by clock."""

import pytest

from systemorph.rtl.dna_fabric import latencies, words
from systemorph.rtl.dna_fabric.words import FLAGS_REGISTER, TARGET_PORT, Mode, Opcode, Unit
from tests.fabric.array import IF_ZERO, array_of
from tests.fabric.resident.tiny import LAST_CLOCK, TINY_RESIDENT, Once, filling

IF_Z_WAS_SET = IF_ZERO | {"mode": Mode.REGISTER}
Z = 4


def run(*contexts, registers=None, dispatch=()):
    """The registers, the clocks in which a context was left, and those in which one began."""
    array = array_of(TINY_RESIDENT)
    sequencer = array.units["sequencer"]
    signals = {"leave": sequencer.verdict.leave, "running": sequencer.timing.running}
    after = array.run([], registers or {}, filling(*contexts, dispatch=dispatch), signals=signals)
    running = [clock["running"] for clock in array.trace]
    left = [n for n, clock in enumerate(array.trace) if clock["leave"]]
    return after, left, [n for n in range(1, len(running)) if running[n] > running[n - 1]]


@pytest.mark.parametrize(("flags", "r1", "r2", "clocks"), [(Z, 7, 0, 5), (0, 8, 9, LAST_CLOCK)])
def test_each_exit_has_its_own_clock_and_its_own_values(flags, r1, r2, clocks):
    context = Once(0).exit(0, 1, IF_Z_WAS_SET, leaves=5).exit(1, 2)
    context.version(1, 0, 8, after=1, until=2).version(1, 3, 7, after=0, until=1)
    context.version(2, 1, 9, after=1, until=2)
    registers, (left,), (began,) = run(context, registers={FLAGS_REGISTER: flags})
    assert (registers[1], registers[2], left - began) == (r1, r2, clocks)


def test_from_one_context_to_the_next():
    first = Once(0).exit(0, 0, leaves=1, chain=1, context=9)
    second = Once(9).exit(0, 0, leaves=3).version(1, 0, 5, after=0, until=1)
    registers, left, began = run(second, first)
    assert (registers[1], began[1] - left[0]) == (5, latencies.switch(TINY_RESIDENT))


def jumps(target, way, gap=latencies.TARGET_TO_COMMIT):
    """Whether a jump to `target` goes on in the context at 0x8010."""
    r0 = {"mode": Mode.REGISTER, "register": 0}
    first = Once(0).element("sma0", words.ALU, 0, opcode=Opcode.MOVE, b=r0)
    first.version(TARGET_PORT, 1, "sma0", after=0, until=1, flags=0b1011)
    first.exit(0, 0, leaves=1 + gap, chain=1, computed=1)
    second = Once(3).exit(0, 0, leaves=1).version(1, 0, 5, after=0, until=1)
    entry = Unit.DISPATCH, way, words.DISPATCH, {"location": 0x8010, "context": 3, "valid": 1}
    return run(first, second, registers={0: target}, dispatch=[entry])[0][1] == 5


@pytest.mark.parametrize("way", [0, 1])
def test_a_computed_exit_goes_on_only_at_the_location_in_the_table(way):
    assert jumps(0x8010, way)
    assert jumps(0x8012, way)
    assert not jumps(0x8011, way)
    assert not jumps(0x4000_8010, way)


def test_from_a_target_to_its_commit():
    assert not jumps(0x8010, 0, gap=latencies.TARGET_TO_COMMIT - 1)
