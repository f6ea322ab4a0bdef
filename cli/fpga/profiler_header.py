"""The profiler's register table, written out as a C header and for the manual."""

from systemorph.rtl.profiler.config import ProfilerConfig
from systemorph.rtl.profiler.events import Kind
from systemorph.rtl.profiler.registers import Access, Control, Register, Status

_HEADER = """\
/* The systemorph profiler. Generated with its Verilog; do not edit. */
#ifndef SYSTEMORPH_PROFILER_H
#define SYSTEMORPH_PROFILER_H

#include <stdint.h>

{constants}

/* Point one of these at the block's base address. */
typedef struct {{
{members}
}} profiler_registers;

/* Stops counting, and waits until every branch so far is in the tables. */
static inline void profiler_freeze(profiler_registers *block) {{
    block->control |= PROFILER_CONTROL_FREEZE;
    while (block->status & PROFILER_STATUS_BUSY) {{}}
}}

/* Empties the tables and counters, and begins to count. */
static inline void profiler_start(profiler_registers *block) {{
    block->control |= PROFILER_CONTROL_FREEZE;
    block->clear = 0;
    while (block->status & PROFILER_STATUS_BUSY) {{}}
    block->control &= ~PROFILER_CONTROL_FREEZE;
}}

/* Gives the head with the most back edges, and returns their number: 0 if there is no loop. */
static inline uint32_t profiler_hottest(profiler_registers *block, uint32_t *head) {{
    uint32_t most = 0;
    *head = 0;
    for (uint32_t entry = 0; entry < PROFILER_HEAD_ENTRIES; entry++) {{
        block->head_index = entry;
        if (block->head_count > most) {{
            most = block->head_count;
            *head = block->head_address;
        }}
    }}
    return most;
}}

/* Gives the start of each block on the hot path from a head, and returns their number. */
static inline uint32_t profiler_walk(profiler_registers *block, uint32_t head,
                                     uint32_t path[PROFILER_PATH_LENGTH]) {{
    block->walk = head;
    while (block->status & PROFILER_STATUS_WALKING) {{}}
    uint32_t length = block->path_length;
    for (uint32_t step = 0; step < length; step++) {{
        block->path_index = step;
        path[step] = block->path_block;
    }}
    return length;
}}

#endif
"""


def c_header(config: ProfilerConfig) -> str:
    sizes = ("address_bits", "count_bits", "edge_entries", "head_entries", "path_length")
    constants = {name.upper(): getattr(config, name) for name in sizes}
    constants["VERSION"] = Register.VERSION.value.reset
    for group in (Control, Status, Kind):
        prefix = group.__name__.upper()
        constants |= {f"{prefix}_{name}": int(each) for name, each in group.__members__.items()}

    members = []
    for register in Register:
        qualifier = "const " * (register.value.access == Access.READ)
        members += [
            f"    /* {4 * register.address:#04x}: {register.value.meaning} */",
            f"    {qualifier}volatile uint32_t {register.name.lower()};",
        ]
    return _HEADER.format(
        constants="\n".join(f"#define PROFILER_{name} {n}u" for name, n in constants.items()),
        members="\n".join(members),
    )


def markdown_table() -> str:
    rows = ["| Byte offset | Name | Access | Reset | Meaning |", "|---|---|---|--:|---|"]
    for register in Register:
        about = register.value
        reset = f"{about.reset:#x}" if about.reset or about.access == Access.BOTH else ""
        cells = f"{4 * about.address:#04x}", f"`{register.name}`", about.access.value, reset
        rows.append(f"| {' | '.join(cells)} | {about.meaning} |")
    return "\n".join([*rows, ""])
