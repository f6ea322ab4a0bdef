"""Register files at their limits, which random loops seldom reach."""

from systemorph.rtl.dna_fabric.geometry import FPGA
from systemorph.rtl.dna_fabric.words import REGISTER_FILE, Opcode
from systemorph.sw.synthesis.mapping.netlist import Role, Task
from systemorph.sw.synthesis.mapping.sites import sites_of
from systemorph.sw.synthesis.mapping.temporal.reservations import Reservations
from systemorph.sw.synthesis.mapping.work import Operation

INTERVAL = 4
PRODUCER, READER = sites_of(FPGA).by_role[Role.ALU][:2]
LONGEST = REGISTER_FILE * INTERVAL


def produced():
    """A value that is on its wire from clock 1."""
    table, task = Reservations(INTERVAL), Task(Role.ALU, Operation(Opcode.ADD), {}, latency=1)
    table.occupy(task, PRODUCER, 0)
    return table, task


def test_a_value_lasts_its_time_on_the_wire_and_one_turn_of_the_file():
    table, value = produced()
    assert table.connect(value, READER, "a", INTERVAL + LONGEST + 1) is None
    assert table.connect(value, READER, "a", INTERVAL + LONGEST).buffered


def test_a_capture_is_not_put_off_past_a_read_that_relies_on_it():
    table, value = produced()
    assert table.connect(value, READER, "a", 2).buffered
    table.connect(value, READER, "a", 2 + LONGEST)
    assert table.binding.captures[READER, "a", value].clock < 2
