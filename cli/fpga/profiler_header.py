"""What software needs to drive the profiler: its registers, constants and a few C functions."""

from dataclasses import asdict

from systemorph.cli.fpga.registers import RegisterMap, Row
from systemorph.rtl.profiler.config import ProfilerConfig
from systemorph.rtl.profiler.events import Kind
from systemorph.rtl.profiler.registers import Control, Register, Status

_FUNCTIONS = """\
/* Stops counting, and waits until every branch so far is in the tables. */
static inline void profiler_freeze(profiler_registers *block) {
    block->control |= PROFILER_CONTROL_FREEZE;
    while (block->status & PROFILER_STATUS_BUSY) {}
}

/* Empties the tables and counters, and begins to count. */
static inline void profiler_start(profiler_registers *block) {
    block->control |= PROFILER_CONTROL_FREEZE;
    block->clear = 0;
    while (block->status & PROFILER_STATUS_BUSY) {}
    block->control &= ~PROFILER_CONTROL_FREEZE;
}

/* Gives the head with the most back edges, and returns their number: 0 if there is no loop. */
static inline uint32_t profiler_hottest(profiler_registers *block, uint32_t *head) {
    uint32_t most = 0;
    *head = 0;
    for (uint32_t entry = 0; entry < PROFILER_HEAD_ENTRIES; entry++) {
        block->head_index = entry;
        if (block->head_count > most) {
            most = block->head_count;
            *head = block->head_address;
        }
    }
    return most;
}

/* Gives the start of each block on the hot path from a head, and returns their number. */
static inline uint32_t profiler_walk(profiler_registers *block, uint32_t head,
                                     uint32_t path[PROFILER_PATH_LENGTH]) {
    block->walk = head;
    while (block->status & PROFILER_STATUS_WALKING) {}
    uint32_t length = block->path_length;
    for (uint32_t step = 0; step < length; step++) {
        block->path_index = step;
        path[step] = block->path_block;
    }
    return length;
}
"""


def profiler_registers(config: ProfilerConfig) -> RegisterMap:
    sizes = ("address_bits", "count_bits", "edge_entries", "head_entries", "path_length")
    constants = {name.upper(): getattr(config, name) for name in sizes}
    constants["VERSION"] = Register.VERSION.value.reset
    for group in (Control, Status, Kind):
        prefix = group.__name__.upper()
        constants |= {f"{prefix}_{name}": int(each) for name, each in group.__members__.items()}
    rows = [Row(name=register.name, **asdict(register.value)) for register in Register]
    return RegisterMap(name="profiler", rows=rows, constants=constants, functions=_FUNCTIONS)
