"""What a stub hands over."""

from systemorph.sw.synthesis.image.stub import transferred_registers
from tests.synthesis.loops import Profiled, counted


def test_the_stub_moves_only_the_registers_that_matter():
    program = Profiled(counted("ldr r3, [r0], #4\n add r4, r4, r3"))
    sent, taken = transferred_registers(program.head, program.plan().mappings)
    assert (sent, taken) == ([0, 2, 4], [0, 2, 3, 4, 15])
